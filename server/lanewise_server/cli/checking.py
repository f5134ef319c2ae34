"""Checks files, each on its own: a crash on one is that file's report."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.resolver import NO_OVERRIDES, Overrides, Resolution
from lanewise.engine import Analysis, Engine
from lanewise.engine.unused_settings import usage_of
from lanewise.findings import Finding, Severity
from lanewise.frontends.dispatch import language_of
from lanewise.source.files import FileStore, FileTooLarge, UnreadableFile
from lanewise_server.cli.baseline import Fingerprint, fingerprint
from lanewise_server.cli.parallel import run_all
from lanewise_server.cli.report import Diagnostic, FileReport, Place, Remedy, placed

if TYPE_CHECKING:
    from lanewise.engine.surroundings import Surroundings

# One fix may serve every access to an array, and edit them all. Listing it with each would take the square of the room.
MAX_REPEATED_EDITS = 16

_surroundings: dict[bytes, "Surroundings"] = {}


class Job(Struct, frozen=True):
    path: str
    resolution: Resolution
    overlay: dict[str, str] = {}
    overrides: Overrides = NO_OVERRIDES
    run: bytes = b""  # Tells the jobs of one run from those of another.
    allowance: int | None = 0  # The work that may go into verifying fixes. None: as much as it takes.
    known: frozenset[Fingerprint] = frozenset()  # Findings that will not be shown, and so need no fixes.


def check_files(
    jobs: Sequence[Job], workers: int | None = None, on_report: Callable[[FileReport], None] = lambda report: None
) -> list[FileReport]:
    portable = [replace(job, resolution=replace(job.resolution, project=None)) for job in jobs]
    return run_all(check_file, portable, _died, workers, on_report)


def check_file(job: Job) -> FileReport:
    try:
        return _analyse(job)
    except FileTooLarge as error:
        place = Place(job.path, 1, 1, 1, 1, "")
        severity = job.resolution.severities.get("incomplete-analysis", Severity.HINT)
        message = f"This file was not checked: {error.reason}."
        notice = Diagnostic("incomplete-analysis", severity, message, message, place)
        return FileReport(path=job.path, diagnostics=[notice], failure=error.reason)
    except UnreadableFile as error:
        return FileReport(path=job.path, failure=error.reason)
    except Exception as error:
        return crash_report(job.path, error)


def crash_report(path: str, error: Exception) -> FileReport:
    import traceback

    failure = f"lanewise crashed ({type(error).__name__}: {error}); this is a bug in lanewise"
    return FileReport(path=path, failure=failure, traceback="".join(traceback.format_exception(error, limit=-8)))


def _analyse(job: Job) -> FileReport:
    engine = Engine(_files().with_text(job.overlay))
    if not job.resolution.settings[0].language and not language_of(job.path, engine.files.read(job.path).text):
        return FileReport(path=job.path, failure="cannot tell its language; name it with --language")
    analysis = engine.analyse(job.path, job.resolution.settings)
    findings = job.resolution.reported([*analysis.findings, *analysis.unused_suppressions])
    diagnostics = [Diagnostic.of(finding) for finding in findings]
    borrowed = {(finding.rule, finding.span): place for finding, place in analysis.borrowed.items()}
    for finding, diagnostic in zip(findings, diagnostics, strict=True):
        if (place := borrowed.get((finding.rule, finding.span))) is not None:
            diagnostic.borrowed = Place.of(place)
    wanted = {
        finding: diagnostic
        for finding, diagnostic in zip(findings, diagnostics, strict=True)
        if finding.propose and fingerprint(diagnostic) not in job.known
    }
    if wanted and (job.allowance is None or job.allowance > 2 * analysis.work):
        _add_fixes(job, engine, analysis, wanted)
    translations = [variant.translation for variant in analysis.variants]
    return FileReport(
        path=job.path,
        diagnostics=diagnostics,
        failure=next((f"it is past a limit. {each.message}" for each in analysis.findings if each.past_limit), None),
        accesses=analysis.accesses,
        resolved=analysis.resolved,
        kernels=_kernel_count(analysis),
        statuses=[placed(row) for row in analysis.statuses],
        usage=usage_of(analysis.variants, [name for each in job.resolution.settings for name in each.values]),
        sources=sorted({job.path, *(file.path for translation in translations for file in translation.sources)}),
    )


def _kernel_count(analysis: Analysis) -> int:
    """Of the variant that has most. The builds that a source names for itself add up."""
    counts: dict[tuple[str, ...], int] = {}
    for variant in analysis.variants:
        key = variant.settings.entry_points
        counts[key] = max(counts.get(key, 0), len(variant.translation.programs))
    return sum(counts.values())


def _add_fixes(job: Job, engine: Engine, analysis: Analysis, wanted: dict[Finding, Diagnostic]) -> None:
    from lanewise.engine.verification import verify

    listed: set[object] = set()
    verified = verify(engine, analysis, wanted, surroundings(job), allowance=job.allowance)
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


def _died(job: Job) -> FileReport:
    return FileReport(path=job.path, failure="the process that was checking it died, perhaps for want of memory")
