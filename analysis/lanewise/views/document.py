"""What a view says, before it is text, Markdown or HTML."""

import re
from typing import Literal, TypeAlias

from msgspec import Struct

Tone: TypeAlias = Literal["plain", "shaded", "conflict"]


class Cell(Struct, frozen=True):
    row: int
    column: int
    label: str
    lanes: tuple[int, ...]  # Pointing at any of them lights it up.
    width: int = 1
    tone: Tone = "plain"
    note: str = ""


class Drawing(Struct, frozen=True):
    """A grid, for where pictures can be shown."""

    title: str
    rows: list[str]
    columns: list[str]
    cells: list[Cell]
    secondary: bool = False  # Folded away at first.


class Table(Struct, frozen=True):
    """Of numbers and our own words: no text from the source."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    brief: int = 8  # How many rows to keep where room is short.


class Comparison(Struct, frozen=True):
    """Drawings to be seen side by side."""

    caption: str
    drawings: list[Drawing]


# A string is a paragraph, in which names from the source are wrapped by `code`.
Block: TypeAlias = str | Table | Drawing | Comparison


class Document(Struct, frozen=True):
    title: str
    blocks: list[Block]
    place: str = ""  # "gemm.cu:12:5".
    source: str = ""  # The text there, as written.
    badge: str = ""
    alarming: bool = False
    lanes: int = 0  # Of the subgroup that the drawings show.


def code(name: str) -> str:
    """Marks text from the source, which must not be able to end its own quotation."""
    return "`" + re.sub(r"[`\x00-\x1f\x7f-\x9f\u2028\u2029]", "?", name or "?") + "`"
