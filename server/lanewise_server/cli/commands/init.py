"""`lanewise init`: checks a folder, and writes a lanewise.toml that lists what was missing."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable

from lanewise.config.document import FILE_NAME
from lanewise.config.resolver import NO_OVERRIDES
from lanewise.config.supply import HEADER, files_entry, supplying_lines
from lanewise.findings import Missing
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
# What the kernels need to be told. Complete each commented line as your build has it, and take away its `#`.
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
    reports = Selection([folder], files, NO_OVERRIDES).check(check_files)
    for report in reports:
        if report.failure:
            complain(f"{shown_path(report.path, os.getcwd())}: {report.failure}", report.traceback)
    needs = {report.path: [item for each in report.diagnostics for item in each.missing] for report in reports}
    needs = {path: missing for path, missing in needs.items() if missing}
    text = HEADER + _TEMPLATE + (_ADVICE + _entries(folder, needs) if needs else "")
    write_atomically({path: text.encode(errors="replace")})
    advice = f" Complete it: {len(needs)} of {counted(len(reports), 'file')} lack settings." if needs else ""
    print(f"Wrote {printable(shown_path(path, os.getcwd()))}.{advice}")
    return FAILURE if any(report.failure for report in reports) else CLEAN


def _entries(folder: str, needs: dict[str, list[Missing]]) -> str:
    """Macros and folders that many files lack come first, once. Then an entry for each group with the same needs."""
    counts = Counter(item for missing in needs.values() for item in dict.fromkeys(missing))
    places = _places_of_headers(folder, counts)
    common = [item for item, count in counts.most_common() if count >= _MANY and item.key in _PROJECT_WIDE]
    groups: dict[frozenset[Missing], list[str]] = {}
    for path, missing in needs.items():
        if own := frozenset(missing).difference(common):
            groups.setdefault(own, []).append(path)

    def completed(missing: Iterable[Missing]) -> list[Missing]:
        return [places.get(item, item) for item in missing]

    top = _FOR_EVERY_FILE + supplying_lines(folder, completed(common)) if common else ""
    return top + "".join(
        files_entry(folder, paths, completed(item for item in needs[paths[0]] if item in own))
        for own, paths in groups.items()
    )


def _places_of_headers(folder: str, missing: Iterable[Missing]) -> dict[Missing, Missing]:
    """For each missing header that just one folder of the project would supply: the same, with that folder."""
    found: dict[Missing, list[str]] = {item: [] for item in missing if item.key == "include-dirs"}
    for parent, folders, _ in os.walk(folder) if found else ():
        folders[:] = [name for name in folders if not name.startswith(".")]
        for item, places in found.items():
            if os.path.isfile(os.path.join(parent, item.name.replace("\\", "/"))):
                places.append(parent)
    return {item: Missing(item.key, item.name, places[0]) for item, places in found.items() if len(places) == 1}
