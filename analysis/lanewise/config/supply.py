"""Writes the entries of lanewise.toml that supply what an analysis found missing."""

import os
import re
from collections.abc import Iterable

import tomli_w

from lanewise.config.document import FILE_NAME, FORMAT_VERSION
from lanewise.config.patterns import exact_pattern
from lanewise.config.resolver import Resolution
from lanewise.findings import Missing
from lanewise.source.spans import Edit, SourceFile, Span

HEADER = f"version = {FORMAT_VERSION}\n"
_NUMBERS = ("workgroup-size", "subgroup-size", "dynamic-shared-bytes")
_TABLES = ("defines", "set")


def supplying_edit(path: str, missing: Iterable[Missing], resolution: Resolution, root: str) -> Edit:
    """Appends an entry for a file to its lanewise.toml. Where there is none, the edit is to a new one in `root`."""
    if resolution.project is None:
        folder = root if path.startswith(os.path.join(root, "")) else os.path.dirname(path)
        file = SourceFile(os.path.join(folder, FILE_NAME), "")
        return Edit(Span(file, 0, 0), HEADER + files_entry(folder, [path], missing))
    file = resolution.project.file
    text = "\n" * (not file.text.endswith("\n")) + files_entry(resolution.project.folder, [path], missing)
    return Edit(Span(file, len(file.text), len(file.text)), file.with_own_line_ends(text))


def files_entry(folder: str, paths: list[str], missing: Iterable[Missing]) -> str:
    patterns = [exact_pattern(folder, path) for path in paths]
    match = tomli_w.dumps({"match": patterns[0] if len(patterns) == 1 else patterns})
    return f"\n[[files]]\n{match}{supplying_lines(folder, missing)}"


def supplying_lines(folder: str, missing: Iterable[Missing]) -> str:
    """What has no suggested value is a comment, for the user to complete. So is a default: it may be a placeholder."""
    lines = []
    lists: dict[str, list[str]] = {}
    for item in {(item.key, item.name): item for item in missing}.values():
        if item.key in _TABLES:
            line = f"{item.key}.{tomli_w.dumps({item.name or 'NAME': _value(item.suggestion)})}"
        elif item.key in _NUMBERS:
            numbers = [int(digits) for digits in re.findall(r"\d{1,9}", item.suggestion)] or [0]
            line = f"{item.key} = {numbers[0] if len(numbers) == 1 else numbers}\n"
        elif item.suggestion:
            place = item.suggestion
            lists.setdefault(item.key, []).append(os.path.relpath(place, folder) if os.path.isabs(place) else place)
            continue
        else:
            line = f"{item.key} = []" + (f"  # For {item.name!r}.\n" if item.name else "\n")
        lines.append(line if item.suggestion and item.key != "set" else f"# {line}")
    return "".join(lines) + tomli_w.dumps({key: list(dict.fromkeys(values)) for key, values in lists.items()})


def _value(text: str) -> int | str:
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text
