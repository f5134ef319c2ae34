"""Checks files on all cores, a part at a time, and takes from the cache what it still can."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cache as remembered
from functools import partial
from itertools import islice

from lanewise.engine.dependencies import answer
from lanewise.source.files import FileStore
from lanewise_server.cli.cache import Cache, Entry
from lanewise_server.cli.garbage import collect_after
from lanewise_server.cli.jobs import Job, Part, fixing_parts, parts_of
from lanewise_server.cli.merging import merged
from lanewise_server.cli.parallel import cores, run_all
from lanewise_server.cli.parts import check_part, surroundings
from lanewise_server.cli.report import FileReport

WORTH_KEEPING = 50_000  # The work from which a run of one part is cached. Less is quicker to do again.


def check_files(
    jobs: Sequence[Job],
    workers: int | None = None,
    cache: Cache | None = None,
    on_report: Callable[[FileReport], None] = lambda report: None,
) -> list[FileReport]:
    """`on_report` is given each as soon as those before it are in."""
    parts = [list(parts_of(job)) for job in jobs]
    results = _reports([part for own in parts for part in own], workers, cache)
    reports = []
    for job, own in zip(jobs, parts, strict=True):
        reports.append(merged(islice(results, len(own))) if job.is_streamed else next(results))
        on_report(reports[-1])
    results.close()
    fixing = [
        (report, part)
        for job, report in zip(jobs, reports, strict=True)
        if job.is_streamed and job.allowance is None
        for part in fixing_parts(job, report)
    ]
    for (report, _), fixed in zip(fixing, _reports([part for _, part in fixing], workers, cache), strict=True):
        fixes = {(each.rule, each.place): each.fixes for each in fixed.diagnostics if each.fixes is not None}
        for each in report.diagnostics:
            each.fixes = fixes.get((each.rule, each.place), each.fixes)
    return reports


def _reports(parts: Sequence[Part], workers: int | None, cache: Cache | None) -> Generator[FileReport, None, None]:
    """In the parts' order."""
    if not parts:
        return
    files = FileStore()
    ask = remembered(lambda question: answer(question, files) or surroundings(parts[0].job).answer(question))
    known = [cache.load(part, ask) if cache else None for part in parts]
    missing = [part for part, report in zip(parts, known, strict=True) if report is None]
    check = partial(_checked, cache=cache, is_alone=len(parts) == 1, cores=(workers or cores()) // (len(missing) or 1))
    if cache and len(missing) > 1:
        cache.prune()
    with closing(run_all(check, missing, _died, workers)) as fresh:
        known.reverse()
        while known:
            yield known.pop() or next(fresh)


def _checked(part: Part, cache: Cache | None, is_alone: bool, cores: int) -> FileReport:
    report, dependencies = check_part(part, cores)
    if cache and report.failure is None and (not is_alone or report.work >= WORTH_KEEPING):
        cache.store(part, Entry(report, list(dependencies.items())))
    if not (is_alone or part.is_streamed):
        collect_after(report.work)
    return report


def _died(part: Part) -> FileReport:
    return FileReport(path=part.job.path, failure="the process that was checking it died, perhaps for want of memory")
