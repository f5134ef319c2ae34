"""What is parsed, and the way back from each token to the source."""

from collections.abc import Iterable
from typing import Protocol

from lanewise.ir.sites import Locator
from lanewise.source.spans import Span


class Tokens(Locator, Protocol):
    """An `Expansion`, or what a language makes of one."""

    tokens: list[str]

    def indices_at(self, path: str, offset: int) -> Iterable[int]: ...

    def spelling(self, index: int) -> Span | None: ...


class Joined:
    """The tokens of one text, and then those of another. No range lies in both."""

    def __init__(self, first: Tokens, second: Tokens) -> None:
        self.tokens = first.tokens + second.tokens
        self._first, self._second, self._seam = first, second, len(first.tokens)

    def span(self, start: int, end: int) -> Span:
        part, shift = self._part(start)
        return part.span(start - shift, end - shift)

    def editable(self, start: int, end: int) -> Span | None:
        part, shift = self._part(start)
        return part.editable(start - shift, end - shift)

    def spelling(self, index: int) -> Span | None:
        part, shift = self._part(index)
        return part.spelling(index - shift)

    def indices_at(self, path: str, offset: int) -> Iterable[int]:
        return [self._seam + index for index in self._second.indices_at(path, offset)]

    def _part(self, index: int) -> tuple[Tokens, int]:
        return (self._first, 0) if index < self._seam else (self._second, self._seam)
