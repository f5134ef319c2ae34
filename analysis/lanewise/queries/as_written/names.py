"""The names that can be offered, and the places that take them."""

from collections.abc import Iterable
from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from lanewise.source.spans import SourceFile

Kind: TypeAlias = Literal[
    "variable", "constant", "field", "function", "type", "namespace", "macro", "keyword", "word", "using"
]
Path: TypeAlias = tuple[str, ...]  # `a.b[i]->c` and `a::b<T>::c` are both (a, b, c).


class Body(Protocol):
    @property
    def names(self) -> "list[Name]": ...


class Name(Struct, frozen=True):
    """One of kind `using` is never offered. Without a text, it brings the members of its types into scope."""

    text: str
    kind: Kind
    detail: str = ""
    types: tuple[Path, ...] = ()  # Whatever may give it members: its type and that type's arguments, or its bases.
    body: Body | None = None
    documentation: str = ""  # Markdown.

    @property
    def may_begin_declaration(self) -> bool:
        return self.kind in ("type", "namespace", "macro", "keyword")


class Place(Struct, frozen=True):
    typed: str
    names: Iterable[Name]  # Nearest first.
    is_member: bool = False
    wants_type: bool = False
    takes_any_word: bool = False  # A line may well end here with a word that nothing declares.


def line_before(file: SourceFile, offset: int) -> str:
    return file.text[max(file.text.rfind(end, 0, offset) for end in "\r\n") + 1 : offset]
