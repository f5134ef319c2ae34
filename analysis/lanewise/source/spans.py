"""Places in source text, and edits to it."""

import re
from bisect import bisect_right, insort
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

# Not str.splitlines: editors and compilers do not end a line at a form feed or U+2028.
LINE_END = re.compile(r"\r\n|\n|\r")


class SourceFile:
    """One version of a file's text, line ends as saved. Offsets count characters."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column, both counted from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        """The text of a line, counted from 1, without its line end."""
        starts = self.line_starts
        end = starts[number] if number < len(starts) else len(self.text)
        return self.text[starts[number - 1] : end].rstrip("\r\n")

    def with_own_line_ends(self, text: str) -> str:
        """Text to insert, its lines ending as this file's first line does."""
        own = LINE_END.search(self.text)
        return LINE_END.sub(own[0], text) if own else text


class Span(Struct, frozen=True):
    file: SourceFile
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.file.position(self.start)[0]

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end and self.file.path == other.file.path

    def has(self, path: str, offset: int) -> bool:
        return self.start <= offset < self.end and self.file.path == path

    @property
    def key(self) -> tuple[str, int, int]:
        """Sorts in reading order, and is equal across readings of the same text."""
        return self.file.path, self.start, self.end


class Edit(Struct, frozen=True):
    span: Span
    text: str


class Occupied:
    """Places that do not overlap. Two insertions at one place do."""

    def __init__(self) -> None:
        self._keys: list[tuple[str, int, int]] = []

    def is_free(self, span: Span) -> bool:
        path, start, end = span.key
        at = bisect_right(self._keys, span.key)
        nearest = (key for key in self._keys[max(at - 1, 0) : at + 1] if key[0] == path)
        return all(start != first and (last <= start or end <= first) for _, first, last in nearest)

    def take(self, span: Span) -> bool:
        """False if it is not free."""
        if free := self.is_free(span):
            insort(self._keys, span.key)
        return free


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`text` with edits made that do not overlap."""
    pieces: list[str] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: edit.span.key):
        pieces += text[done : edit.span.start], edit.text
        done = edit.span.end
    return "".join(pieces) + text[done:]
