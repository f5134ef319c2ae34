"""Known findings. Each is told by its file, its rule and its line's text, so it is still known when lines move."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from lanewise.config.document import Level
from lanewise.config.resolver import ALWAYS_SHOWN
from lanewise.findings import Severity
from lanewise.source.files import FileStore, UnreadableFile
from lanewise_server.cli.report import Diagnostic, FileReport
from lanewise_server.cli.terminal import UsageError
from lanewise_server.cli.writing import write_atomically

DEFAULT_NAME = "lanewise-baseline.json"

Fingerprint: TypeAlias = tuple[str, str, str]  # The path, the rule, and the line without its white space.


class _Entry(Struct):
    path: str  # Relative to the baseline file, with forward slashes.
    rule: str
    severity: Level
    code: str
    count: Annotated[int, Meta(gt=0)] = 1


class _Document(Struct):
    version: Literal[1]
    findings: list[_Entry]


class Baseline:
    def __init__(self, path: str, may_be_absent: bool = False) -> None:
        self.path = path
        self._folder = os.path.dirname(path)
        self._counts: Counter[tuple[Fingerprint, Severity]] = Counter()
        self._codes: dict[Fingerprint, str] = {}
        for entry in [] if may_be_absent and not os.path.lexists(path) else self._read():
            key = os.path.normpath(os.path.join(self._folder, entry.path)), entry.rule, _squeezed(entry.code)
            self._counts[key, Severity[entry.severity.upper()]] += entry.count
            self._codes[key] = entry.code
        self.fingerprints = frozenset(self._codes)

    def remove_known(self, files: Sequence[FileReport]) -> int:
        """Takes out the findings that are recorded and have grown no graver, and counts them."""
        unknown = set(map(id, self.unknown(each for file in files for each in file.diagnostics)))
        total = sum(len(file.diagnostics) for file in files)
        for file in files:
            file.diagnostics = [each for each in file.diagnostics if id(each) in unknown]
        return total - len(unknown)

    def unknown(self, diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
        used: Counter[tuple[Fingerprint, Severity]] = Counter()
        for diagnostic in diagnostics:
            keys = ((fingerprint(diagnostic), severity) for severity in Severity if severity >= diagnostic.severity)
            if key := next((key for key in keys if used[key] < self._counts[key]), None):
                used[key] += 1
            else:
                yield diagnostic

    def update(self, files: Sequence[FileReport], folders: Sequence[str]) -> int:
        """Records these files' findings. What is recorded outside them and these folders stays, while its file does."""
        renewed = {file.path for file in files}
        failed = {file.path for file in files if file.failure}
        prefixes = tuple(os.path.join(folder, "") for folder in folders)

        def stays(path: str) -> bool:
            return path in failed or (path not in renewed and not path.startswith(prefixes) and os.path.exists(path))

        found = [each for file in files for each in file.diagnostics if not _is_notice(each)]
        self._codes |= {fingerprint(each): each.place.code.strip() for each in found}
        self._counts = Counter({key: count for key, count in self._counts.items() if stays(key[0][0])})
        self._counts |= Counter((fingerprint(each), each.severity) for each in found)
        self._write()
        return len(found)

    def _read(self) -> list[_Entry]:
        try:
            return msgspec.json.decode(FileStore().read(self.path).text, type=_Document).findings
        except UnreadableFile as error:
            raise UsageError(f"{error}; `lanewise check --update-baseline` writes a baseline") from error
        except (msgspec.MsgspecError, RecursionError) as error:
            raise UsageError(f"{self.path} is not a baseline that this release can read: {error}") from error

    def _write(self) -> None:
        entries = [
            {
                "path": os.path.relpath(key[0], self._folder).replace(os.sep, "/"),
                "rule": key[1],
                "severity": severity.label,
                "code": self._codes[key],
                "count": count,
            }
            for (key, severity), count in sorted(self._counts.items())
        ]
        text = msgspec.json.format(msgspec.json.encode({"version": 1, "findings": entries}))
        write_atomically({self.path: text + b"\n"})


def fingerprint(diagnostic: Diagnostic) -> Fingerprint:
    return diagnostic.place.path, diagnostic.rule, _squeezed(diagnostic.place.code)


def _squeezed(code: str) -> str:
    """Neither formatting a line nor commenting on it makes its finding new."""
    return "".join(code.partition("//")[0].split())


def _is_notice(diagnostic: Diagnostic) -> bool:
    """What could not be analysed stays in sight, unless the user made it fail the run."""
    return diagnostic.rule in ALWAYS_SHOWN and diagnostic.severity is Severity.HINT
