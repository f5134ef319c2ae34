"""`lanewise init`: checks a folder, and writes a lanewise.toml that lists what was missing."""

import os
from argparse import Namespace
from collections import Counter

from lanewise.config.document import FILE_NAME
from lanewise.config.resolver import NO_OVERRIDES
from lanewise.config.supply import HEADER, files_entry, supplying_lines
from lanewise.engine import Engine
from lanewise.findings import Missing
from lanewise.queries.suggestions import Suggester
from lanewise.source.files import FileStore
from lanewise_server.cli.checking import check_files
from lanewise_server.cli.selection import Selection
from lanewise_server.cli.terminal import CLEAN, FAILURE, UsageError, complain, counted, printable, shown_path
from lanewise_server.cli.writing import write_atomically

_MANY = 4
_PROJECT_WIDE = ("defines", "include-dirs")
_TEMPLATE = """
# The devices that the code must run on: see `lanewise target`. With none, any known device will do.
# target = ["nvidia-ampere", "amd-rdna3"]

# exclude = ["third_party/"]
"""
_ADVICE = """
# What the kernels need to be told. Make each commented line as your build has it, and take away its `#`.
# For a file that is built in several ways, put each way's lines under a heading such as [files.variants.large].
"""
_FOR_EVERY_FILE = "\n# For every file. An entry below may give one of these another value.\n"


def run(arguments: Namespace) -> int:
    folder = os.path.abspath(arguments.folder)
    path = os.path.join(folder, FILE_NAME)
    if not os.path.isdir(folder):
        raise UsageError(f"{arguments.folder} is not a folder")
    if os.path.lexists(path):
        raise UsageError(f"{shown_path(path, os.getcwd())} already exists")
    files = FileStore()
    files.overlay[path] = HEADER  # It will hide any lanewise.toml further up.
    selection = Selection([folder], files, NO_OVERRIDES)
    reports = selection.check(check_files)
    for report in reports:
        if report.failure:
            complain(f"{shown_path(report.path, os.getcwd())}: {report.failure}", report.traceback)
    needs = {report.path: [item for each in report.diagnostics for item in each.missing] for report in reports}
    suggester = Suggester(Engine(files), folder)
    needs = {
        path: suggester.completed(files.read(path), selection.job(path).resolution.settings[0], missing)
        for path, missing in needs.items()
        if missing
    }
    text = HEADER + _TEMPLATE + (_ADVICE + _entries(folder, needs) if needs else "")
    write_atomically({path: text.encode(errors="replace")})
    advice = f" Complete it: settings are missing for {len(needs)} of {counted(len(reports), 'file')}." if needs else ""
    print(f"Wrote {printable(shown_path(path, os.getcwd()))}.{advice}")
    return FAILURE if any(report.failure for report in reports) else CLEAN


def _entries(folder: str, needs: dict[str, list[Missing]]) -> str:
    """Macros and folders that many files lack come first, once. Then an entry for each group with the same needs."""
    counts = Counter(item for missing in needs.values() for item in dict.fromkeys(missing))
    usual = {(item.key, item.name): item for item, _ in reversed(counts.most_common())}
    common = [
        item
        for item, count in counts.most_common()
        if count >= _MANY and item.key in _PROJECT_WIDE and usual[item.key, item.name] == item
    ]
    groups: dict[frozenset[Missing], list[str]] = {}
    for path, missing in needs.items():
        if own := frozenset(missing).difference(common):
            groups.setdefault(own, []).append(path)
    top = _FOR_EVERY_FILE + supplying_lines(folder, common) if common else ""
    return top + "".join(
        files_entry(folder, paths, (item for item in needs[paths[0]] if item in own)) for own, paths in groups.items()
    )
