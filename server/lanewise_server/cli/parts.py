"""Checks one part of a file. A crash is that part's report."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lanewise.engine import Analysis, Engine
from lanewise.engine.analysis import Variant, access_sites, add_sites
from lanewise.engine.dependencies import Dependencies, WatchedFiles
from lanewise.engine.equal_variants import meaning_of
from lanewise.engine.gathering import gathered
from lanewise.engine.unused_settings import usage_of
from lanewise.findings import Finding, Severity
from lanewise.frontends.dispatch import language_of
from lanewise.source.files import FileStore, FileTooLarge, UnreadableFile
from lanewise_server.cli.baseline import fingerprint
from lanewise_server.cli.garbage import LONG_WORK, collect_after
from lanewise_server.cli.jobs import Job, Part
from lanewise_server.cli.merging import labelled, merged
from lanewise_server.cli.report import Diagnostic, FileReport, Place, Remedy, placed
from lanewise_server.cli.sharing import Summary, can_share, examined_on

if TYPE_CHECKING:
    from lanewise.engine.surroundings import Surroundings

# One fix may serve every access to an array, and edit them all. Listing it with each would take the square of the room.
MAX_REPEATED_EDITS = 16
MAX_REMEMBERED = 256  # Reports of a file's variants, for others that lower to the same.

_surroundings: dict[bytes, "Surroundings"] = {}
_remembered: dict[tuple[bytes, str, bytes], FileReport] = {}


def check_part(part: Part, cores: int) -> tuple[FileReport, Dependencies]:
    """`cores`: how many it has to itself."""
    job, dependencies = part.job, Dependencies()
    try:
        engine = Engine(WatchedFiles(_files().with_text(job.overlay), dependencies), are_files_fixed=part.is_streamed)
        if not job.resolution.settings[0].language and not language_of(job.path, engine.files.read(job.path).text):
            return FileReport(path=job.path, failure="cannot tell its language; name it with --language"), dependencies
        if part.is_streamed:
            return merged(_streamed(part, engine)), dependencies
        return _together(part, engine, dependencies, 1 if job.allowance is None else cores), dependencies
    except FileTooLarge as error:
        place = Place(job.path, 1, 1, 1, 1, "")
        severity = job.resolution.severities.get("incomplete-analysis", Severity.HINT)
        notice = Diagnostic("incomplete-analysis", severity, f"This file was not checked: {error.reason}.", place)
        return FileReport(path=job.path, diagnostics=[notice], failure=error.reason), dependencies
    except UnreadableFile as error:
        return FileReport(path=job.path, failure=error.reason), dependencies
    except Exception as error:
        return crash_report(job.path, error), dependencies


def crash_report(path: str, error: Exception) -> FileReport:
    import traceback

    failure = f"lanewise crashed ({type(error).__name__}: {error}); this is a bug in lanewise"
    return FileReport(path=path, failure=failure, traceback="".join(traceback.format_exception(error, limit=-8)))


def _together(part: Part, engine: Engine, dependencies: Dependencies, cores: int) -> FileReport:
    job, file = part.job, engine.files.read(part.job.path)
    variants = engine.lowered(file, job.resolution.settings)
    if cores > 1 and can_share(variants):
        variants, summaries = examined_on(cores, file, variants)
        analysis = gathered(file, variants)
    else:
        analysis, summaries = engine.launched(engine.examined(file, variants)), []
    report, findings = _report(job, analysis, summaries)
    report.usage = usage_of(analysis.variants, part.names)
    wanted = {
        finding: each
        for finding, each in zip(findings, report.diagnostics, strict=True)
        if finding.propose and fingerprint(each) not in job.known
        if part.wanted is None or (each.rule, each.place.line, each.place.column) in part.wanted
    }
    if wanted and (job.allowance is None or job.allowance > 2 * report.work):
        if summaries:  # A fix is verified against the kernels themselves.
            return _together(part, engine, dependencies, 1)
        _add_fixes(job, engine, analysis, wanted, dependencies)
        report.work *= 2
    return report


def _streamed(part: Part, engine: Engine) -> Iterator[FileReport]:
    """Only plain reports outlive a variant."""
    job, lacking = part.job, frozenset(part.names)
    file = engine.files.read(job.path)
    for settings in job.resolution.settings:
        variants = engine.lowered(file, [settings])
        report = _alike(job, engine, variants)
        usage = usage_of(variants, lacking)
        lacking = usage.lacking
        del variants
        collect_after(report.work if report.work > LONG_WORK else 0)  # A short one leaves nothing for a full search.
        yield replace(labelled(report, settings.variant or ""), usage=usage)


def _alike(job: Job, engine: Engine, variants: list[Variant]) -> FileReport:
    key = job.run, job.path, (meaning := meaning_of(variants))
    if not meaning or key not in _remembered:
        if len(_remembered) >= MAX_REMEMBERED:
            del _remembered[next(iter(_remembered))]
        analysis = engine.launched(engine.examined(engine.files.read(job.path), variants))
        _remembered[key] = _report(job, analysis)[0]
    return _remembered[key]


def _report(job: Job, analysis: Analysis, summaries: Sequence[Summary] = ()) -> tuple[FileReport, list[Finding]]:
    """Also the finding behind each diagnostic."""
    findings = job.resolution.reported([*analysis.findings, *analysis.unused_suppressions])
    diagnostics = [Diagnostic.of(finding) for finding in findings]
    borrowed = {(finding.rule, finding.span): place for finding, place in analysis.borrowed.items()}
    for finding, diagnostic in zip(findings, diagnostics, strict=True):
        if (place := borrowed.get((finding.rule, finding.span))) is not None:
            diagnostic.borrowed = Place.of(place)
    programs: dict[tuple[str, ...], int] = {}
    for variant in analysis.variants:
        key = variant.settings.entry_points
        programs[key] = max(programs.get(key, 0), len(variant.translation.programs))
    sources = {file.path for variant in analysis.variants for file in variant.translation.sources}
    sites = access_sites(analysis.kernels)
    for summary in summaries:
        add_sites(sites, summary.sites.items())
    report = FileReport(
        path=job.path,
        diagnostics=diagnostics,
        failure=next((f"it is past a limit. {each.message}" for each in analysis.findings if each.past_limit), None),
        sites=sites,
        programs=programs,
        statuses=[placed(row) for row in analysis.statuses],
        sources=sorted({job.path, *sources}),
        work=analysis.work + sum(each.work for each in summaries),
    )
    return report, findings


def _add_fixes(
    job: Job, engine: Engine, analysis: Analysis, wanted: dict[Finding, Diagnostic], dependencies: Dependencies
) -> None:
    from lanewise.engine.verification import verify

    listed: set[object] = set()
    verified = verify(
        engine, analysis, wanted, surroundings(job).watched(dependencies), allowance=job.allowance, tidy=collect_after
    )
    for finding, fixes in verified.fixes.items():
        wanted[finding].fixes = [Remedy.of(fix) for fix in fixes if fix.edits not in listed]
        listed.update(fix.edits for fix in fixes if len(fix.edits) > MAX_REPEATED_EDITS)


def surroundings(job: Job) -> "Surroundings":
    """One for all the files of a run, so that the project is searched once."""
    from lanewise.engine.surroundings import Surroundings

    if job.run not in _surroundings:
        _surroundings.clear()
        _surroundings[job.run] = Surroundings(_files().with_text(job.overlay), job.overrides, os.getcwd())
    return _surroundings[job.run]


@cache
def _files() -> FileStore:
    """One store a process, so that a header is tokenised once however many files include it."""
    return FileStore()
