"""`lanewise check`: finds the files, fixes them if asked, checks them, and prints a report."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

from msgspec.structs import replace

from lanewise.findings import Severity
from lanewise.frontends.dispatch import COMPILED, language_of
from lanewise.source.files import FileStore, UnreadableFile, decode
from lanewise_server.cli.arguments import wants_compiling
from lanewise_server.cli.baseline import DEFAULT_NAME, Baseline
from lanewise_server.cli.binaries import drop_compiled_repeats
from lanewise_server.cli.cache import Cache, default_folder
from lanewise_server.cli.checking import check_files
from lanewise_server.cli.formats import text
from lanewise_server.cli.jobs import Job, witnesses
from lanewise_server.cli.overrides import overrides_from
from lanewise_server.cli.parts import crash_report
from lanewise_server.cli.report import Diagnostic, FileReport, Place, Report, drop_repeats
from lanewise_server.cli.selection import Selection
from lanewise_server.cli.terminal import (
    CLEAN,
    FAILURE,
    FINDINGS,
    UsageError,
    complain,
    counted,
    display_base,
    printable,
    read_standard_input,
    shown_path,
    wants_colour,
)
from lanewise_server.cli.unused_settings import add_unused_settings
from lanewise_server.cli.writing import is_within

if TYPE_CHECKING:
    from lanewise_server.cli.rewriting import Rewriter

# The work that the default output spends on verifying fixes, in a whole run. It is less than starting up takes.
SPARE_WORK = 6_000


def run(arguments: Namespace) -> int:
    is_partial = arguments.select or arguments.variant or arguments.kernel
    if arguments.update_baseline and (arguments.fix or arguments.diff or is_partial):
        raise UsageError(
            "--update-baseline records a whole run, so it goes without --fix, --diff, --select, --variant or --kernel"
        )
    if wants_compiling(arguments) and (arguments.fix or arguments.diff):
        raise UsageError("fixes are found in the source and not in its PTX, so --fix and --diff go without --compile")
    if wants_compiling(arguments) and ("-" in arguments.paths or arguments.stdin_filename):
        raise UsageError("--compile needs a saved file, so it cannot check standard input")
    return _Check(arguments).run()


class _Check:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._base = display_base(arguments.paths)
        self._baselines: dict[str, Baseline] = {}
        self._fixed = 0
        self._printed: dict[tuple[str, Place], int] = {}
        self._failures: list[FileReport] = []  # Of fixing.
        files = FileStore()
        self._input = _standard_input(arguments, files)
        is_cached = not arguments.no_cache and self._input is None
        self._cache = Cache(os.path.abspath(arguments.cache_dir or default_folder())) if is_cached else None
        paths = list(files.overlay) or arguments.paths or ["."]
        self._selection = Selection(paths, files, overrides_from(arguments), arguments.exclude)
        if not self._selection.paths and not arguments.allow_empty:
            raise UsageError(
                f"nothing to check in {', '.join(paths)}: no GPU source is there, or all of it is excluded"
            )

    def run(self) -> int:
        arguments = self._arguments
        rewriting = arguments.fix or arguments.diff
        files = self._selection.check(lambda jobs: self._check(jobs, final=not rewriting))
        if rewriting:
            files = self._rewrite(files)
        drop_compiled_repeats(files)
        drop_repeats(files)
        add_unused_settings(files, self._selection)
        report = Report(files=files + self._failures, base=self._base, fixed=self._fixed)
        self._apply_baselines(report)
        self._print(report)
        if report.failed:
            return FAILURE
        return FINDINGS if any(map(self._fails, files)) else CLEAN

    def _check(self, jobs: list[Job], final: bool) -> list[FileReport]:
        arguments = self._arguments
        shown = final and not arguments.update_baseline
        allowances = {"full": SPARE_WORK // len(self._selection.paths or [""]), "json": None, "sarif": None}
        allowance = allowances.get(arguments.output_format, 0) if shown else 0
        baselines = [self._baseline(job) for job in jobs]
        jobs = [
            replace(job, allowance=allowance, known=baseline.fingerprints if baseline else frozenset())
            for job, baseline in zip(jobs, baselines, strict=True)
        ]
        failures: dict[str, str] = {}
        if wants_compiling(arguments):
            from lanewise_server.cli.compiling import compiled

            jobs, failures = compiled(jobs, self._selection.files, arguments)
        is_early = shown and arguments.output_format == "full" and not arguments.fix
        reports = check_files(jobs, arguments.jobs, self._cache, self._print_early if is_early else lambda file: None)
        return [replace(each, failure=failures.get(each.path, each.failure)) for each in reports]

    def _print_early(self, file: FileReport) -> None:
        """A file's own findings. Those in a header wait for its other includers, where they may be graver."""
        if language_of(file.path) in COMPILED:  # Its source may have the same.
            return
        own = [each for each in file.diagnostics if each.place.path == file.path and each.borrowed is None]
        baseline = self._baseline(self._selection.job(file.path)) if own else None
        self._print_full(sorted(baseline.unknown(own) if baseline else own, key=lambda each: each.order), sys.stdout)

    def _print_full(self, diagnostics: list[Diagnostic], stream: TextIO) -> None:
        new = [each for each in diagnostics if self._printed.get((each.rule, each.place), -1) < each.severity]
        self._printed |= {(each.rule, each.place): each.severity for each in new}
        stream.writelines(f"{line}\n" for line in text.full(new, self._base, wants_colour(stream)))
        stream.flush()

    def _rewrite(self, files: list[FileReport]) -> list[FileReport]:
        """Makes or shows the fixes, and returns the reports of the files as they then are."""
        from lanewise_server.cli.rewriting import Rewriter

        selection = self._selection
        rewriter = Rewriter(selection.files, self._arguments.unsafe_fixes, cache(self._may_edit))
        fixable = {file.path: file for file in files if any(each.may_have_fix for each in file.diagnostics)}
        for path, file in fixable.items():
            try:
                for job in _to_fix(selection.job(path), file):
                    rewriter.fix(job)
            except Exception as error:
                self._failures.append(crash_report(path, error))
        if self._arguments.diff:
            self._print_diff(rewriter)
            return files
        self._write(rewriter)
        stale = {*fixable, *(file.path for file in files if rewriter.changed.intersection(file.sources))}
        again = self._check([selection.job(path) for path in sorted(stale)], final=True)
        return sorted([*(file for file in files if file.path not in stale), *again], key=lambda file: file.path)

    def _may_edit(self, path: str) -> bool:
        if not self._selection.may_edit(path):
            return False
        if self._arguments.diff or self._input is not None or os.access(path, os.W_OK):
            return True
        self._failures.append(FileReport(path=path, failure="it is read-only, so it was not fixed"))
        return False

    def _write(self, rewriter: "Rewriter") -> None:
        if self._input is not None:
            (path,) = self._selection.files.overlay
            fixed = rewriter.edited(path, self._input)
            sys.stdout.buffer.write(fixed)
            self._selection.files.overlay[path] = decode(path, fixed)
            self._fixed = rewriter.count
            return
        try:
            rewriter.write()
            self._fixed = rewriter.count
        except UsageError as error:
            self._failures.append(FileReport(path=min(rewriter.changed), failure=str(error)))

    def _print_diff(self, rewriter: "Rewriter") -> None:
        from lanewise_server.cli.rewriting import unified_diff

        for path in sorted(rewriter.changed):
            old = rewriter.saved_bytes(path) if self._input is None else self._input
            for line in unified_diff(shown_path(path, os.getcwd()), old, rewriter.edited(path, old)):
                if sys.stdout.isatty():
                    print(printable(line.decode(errors="replace").rstrip("\r\n")))
                else:
                    sys.stdout.buffer.write(line)
        print(f"Would apply {counted(rewriter.count, 'fix', 'fixes')}.", file=sys.stderr)

    def _baseline(self, job: Job) -> Baseline | None:
        arguments, project = self._arguments, job.resolution.project
        path = os.path.abspath(arguments.baseline) if arguments.baseline else project and project.baseline
        if not path and arguments.update_baseline:
            raise UsageError(f'name the baseline: --baseline FILE, or `baseline = "{DEFAULT_NAME}"` in lanewise.toml')
        if (
            project
            and path
            and arguments.update_baseline
            and not arguments.baseline
            and not is_within(path, project.folder)
        ):
            raise UsageError(
                f"{project.file.path} names a baseline outside its folder, so it is not written; "
                "to write there, name it with --baseline"
            )
        if path and path not in self._baselines:
            self._baselines[path] = Baseline(path, may_be_absent=arguments.update_baseline)
        return self._baselines[path] if path else None

    def _apply_baselines(self, report: Report) -> None:
        for baseline in self._baselines.values():
            files = [file for file in report.files if self._baseline(self._selection.job(file.path)) is baseline]
            if self._arguments.update_baseline:
                recorded = counted(baseline.update(files, self._selection.folders), "finding")
                print(f"Recorded {recorded} in {printable(shown_path(baseline.path, self._base))}.", file=sys.stderr)
            report.baselined += baseline.remove_known(files)

    def _fails(self, file: FileReport) -> bool:
        if not file.diagnostics:
            return False
        project = self._selection.job(file.path).resolution.project
        level = self._arguments.fail_on or (project.document.fail_on if project else "error")
        return any(each.severity >= Severity[level.upper()] for each in file.diagnostics)

    def _print(self, report: Report) -> None:
        arguments = self._arguments
        for file in report.failed:
            complain(f"{shown_path(file.path, self._base)}: {file.failure}", file.traceback)
        # A diff, or source that was piped through, has standard output to itself.
        stream = sys.stderr if arguments.diff or (arguments.fix and self._input is not None) else sys.stdout
        if arguments.output_format == "full" and not arguments.diff:
            self._print_full(report.diagnostics, stream)
        for line in text.summary(report) if arguments.diff else _render(report, arguments.output_format, stream):
            print(line, file=stream)


def _to_fix(job: Job, report: FileReport) -> list[Job]:
    """Of many variants, one for each finding. A fix is tried on the others before it is called safe."""
    if not job.is_streamed:
        return [job]
    return [replace(job, resolution=replace(job.resolution, settings=[each])) for each, _ in witnesses(job, report)]


def _render(report: Report, name: str, stream: TextIO) -> Iterable[str]:
    if name == "full":
        return [*text.summary(report), *text.fixable(report)]
    if name == "concise":
        return text.concise(report, wants_colour(stream))
    lines: Iterable[str] = import_module(f"lanewise_server.cli.formats.{name}").render(report)
    return lines


def _standard_input(arguments: Namespace, files: FileStore) -> bytes | None:
    """Reads it, if it is asked for, and lays its text over the file that it stands for."""
    if "-" not in arguments.paths and not arguments.stdin_filename:
        return None
    if set(arguments.paths) - {"-"}:
        raise UsageError("standard input cannot be checked together with files")
    path = os.path.abspath(arguments.stdin_filename or "stdin")
    data = read_standard_input()
    try:
        files.overlay[path] = decode(path, data)
    except UnreadableFile as error:
        raise UsageError(str(error)) from error
    if b"\0" in data and not files.overlay[path]:
        raise UsageError("a SPIR-V binary cannot be read from standard input; give its path")
    return data
