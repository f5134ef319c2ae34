"""Checks files, each on its own: a crash on one is that file's report."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.resolver import Resolution
from lanewise.engine import Engine
from lanewise.findings import Severity
from lanewise.fixing import with_own_line_ends
from lanewise.frontends.dispatch import language_of
from lanewise.source.files import FileStore, FileTooLarge, UnreadableFile
from lanewise_server.cli.baseline import Fingerprint, fingerprint
from lanewise_server.cli.parallel import run_all
from lanewise_server.cli.report import Diagnostic, FileReport, Place, Remedy


class Job(Struct, frozen=True):
    path: str
    resolution: Resolution
    overlay: dict[str, str] = {}
    with_fixes: bool = False
    known: frozenset[Fingerprint] = frozenset()  # Findings that will not be shown, and so need no fixes.


def check_files(jobs: Sequence[Job], workers: int | None = None) -> list[FileReport]:
    portable = [replace(job, resolution=replace(job.resolution, project=None)) for job in jobs]
    return run_all(check_file, portable, _died, workers)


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
    diagnostics = []
    for finding in job.resolution.reported([*analysis.findings, *analysis.unused_suppressions]):
        diagnostic = Diagnostic.of(finding)
        if job.with_fixes and diagnostic.may_have_fix and fingerprint(diagnostic) not in job.known:
            diagnostic.fixes.extend(Remedy.of(with_own_line_ends(fix)) for fix in engine.fixes(analysis, finding))
        diagnostics.append(diagnostic)
    translations = [variant.translation for variant in analysis.variants]
    return FileReport(
        path=job.path,
        diagnostics=diagnostics,
        failure=next((f"it is past a limit. {each.message}" for each in analysis.findings if each.past_limit), None),
        accesses=analysis.accesses,
        resolved=analysis.resolved,
        kernels=max((len(translation.programs) for translation in translations), default=0),
        sources=sorted({job.path, *(file.path for translation in translations for file in translation.sources)}),
    )


@cache
def _files() -> FileStore:
    """One store a process, so that a header is tokenised once however many files include it."""
    return FileStore()


def _died(job: Job) -> FileReport:
    return FileReport(path=job.path, failure="the process that was checking it died, perhaps for want of memory")
