"""Places in source text, and edits to it."""

import re
from bisect import bisect_right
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

    @property
    def key(self) -> tuple[str, int, int]:
        """Sorts in reading order, and is equal across readings of the same text."""
        return self.file.path, self.start, self.end


class Edit(Struct, frozen=True):
    span: Span
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`text` with edits made that do not overlap."""
    for edit in sorted(edits, key=lambda edit: edit.span.key, reverse=True):
        text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    return text
