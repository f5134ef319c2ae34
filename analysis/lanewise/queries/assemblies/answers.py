"""What an editor can ask of a language that compilers write."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from lanewise.frontends.translation import Symbol
from lanewise.queries.as_written.names import Place
from lanewise.source.spans import SourceFile, Span


class Assembly(Struct, frozen=True, kw_only=True):
    """Each function takes a file and an offset."""

    comment: str
    definitions: Callable[[SourceFile, int], list[Span]]
    references: Callable[[SourceFile, int], list[Span]]  # In reading order, with the definitions.
    # The word there if it holds a value, with its symbol. That has the same span where the value is made.
    variable: Callable[[SourceFile, int], tuple[Span, Symbol] | None]
    # Markdown, given the settings' values too. None: the value in each lane is shown instead.
    describe: Callable[[SourceFile, int, Mapping[str, str]], tuple[Span, str] | None] | None = None
    completion_place: Callable[[SourceFile, int], Place | None] = lambda file, offset: None
    has_ids: bool = False  # Each `%name` means one thing in the whole file, so it can be renamed.
