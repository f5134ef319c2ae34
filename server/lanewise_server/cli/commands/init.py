"""`lanewise init`: checks a folder, and writes a lanewise.toml that lists what was missing."""

import os
from argparse import Namespace

from lanewise.config.document import FILE_NAME
from lanewise.config.resolver import NO_OVERRIDES
from lanewise.config.supply import HEADER, files_entry
from lanewise.findings import Missing
from lanewise.source.files import FileStore
from lanewise_server.cli.checking import check_files
from lanewise_server.cli.selection import Selection
from lanewise_server.cli.terminal import CLEAN, FAILURE, UsageError, complain, counted, printable, shown_path
from lanewise_server.cli.writing import write_atomically

_TEMPLATE = """
# The devices that the code must run on: see `lanewise target`. With none, any known device will do.
# target = ["nvidia-ampere", "amd-rdna3"]

# exclude = ["third_party/"]
"""
_ADVICE = """
# What these files need to be told. Complete each commented line as your build has it, and take away its `#`.
# For a file that is built in several ways, put each way's lines under a heading such as [files.variants.large].
"""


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
    needs: dict[tuple[Missing, ...], list[str]] = {}
    for report in reports:
        if report.failure:
            complain(f"{shown_path(report.path, os.getcwd())}: {report.failure}", report.traceback)
        if missing := tuple(item for diagnostic in report.diagnostics for item in diagnostic.missing):
            needs.setdefault(missing, []).append(report.path)
    places = _places_of_headers(folder, {item.name for missing in needs for item in missing if _is_header(item)})
    entries = [
        files_entry(folder, paths, [places.get(item.name, item) if _is_header(item) else item for item in missing])
        for missing, paths in needs.items()
    ]
    text = HEADER + _TEMPLATE + _ADVICE * bool(entries) + "".join(entries)
    write_atomically({path: text.encode(errors="replace")})
    wanting = sum(map(len, needs.values()))
    print(f"Wrote {printable(shown_path(path, os.getcwd()))}.", end=" ")
    print(
        f"{wanting} of {counted(len(reports), 'file')} need settings" + (": complete them there." if wanting else ".")
    )
    return FAILURE if any(report.failure for report in reports) else CLEAN


def _is_header(item: Missing) -> bool:
    return item.key == "include-dirs" and bool(item.name)


def _places_of_headers(folder: str, names: set[str]) -> dict[str, Missing]:
    """For each header that just one folder of the project would supply: that folder."""
    found: dict[str, list[str]] = {name: [] for name in names}
    for parent, folders, _ in os.walk(folder) if names else ():
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if os.path.isfile(os.path.join(parent, name.strip('"<>').replace("\\", "/"))):
                found[name].append(parent)
    return {name: Missing("include-dirs", name, places[0]) for name, places in found.items() if len(places) == 1}
