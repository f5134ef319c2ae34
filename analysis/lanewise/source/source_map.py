"""The preprocessor's output, and the way back from each token to what the user wrote."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from lanewise.source.macros import Call, Macro, Token
from lanewise.source.outline import Segment
from lanewise.source.spans import SourceFile, Span

ProblemKind = Literal["missing-include", "unreadable-include", "error", "bad-directive", "limit"]
_DECLARED = re.compile(r"[ \t](?:(?<=define.)|(?<=\w.)(?<!return.)(?<!else.)(?=[ \t]*\w+\s*[=;([{]))(?=[ \t]*(\w+))")


class Problem(Struct, frozen=True):
    kind: ProblemKind
    message: str
    span: Span
    header: str = ""  # Of an include: its name, with the quotes or angle brackets.


class Directive(Struct, frozen=True):
    """A `#version`, `#extension` or `#pragma`."""

    keyword: str
    text: str  # What follows the keyword, without comments: "GL_KHR_cooperative_matrix : enable".
    index: int  # Of the token that follows it.
    span: Span


class Include(Struct, frozen=True):
    header: str  # With its quotes or angle brackets.
    span: Span
    path: str | None  # None: it was not found, or not looked for.


class Result(Struct):
    """What a macro call gives."""

    words: list[str]
    _tokens: list[Token] | Callable[[], list[Token]]

    @property
    def tokens(self) -> list[Token]:
        if not isinstance(self._tokens, list):
            self._tokens = self._tokens()
        return self._tokens


class Expansion:
    """Ranges of tokens are half-open, as in a slice."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.tokens: list[str] = []
        self.problems: list[Problem] = []
        self.directives: list[Directive] = []
        self.includes: list[Include] = []
        self.macros: dict[str, Macro] = {}  # As they stand at the end.
        self.definitions: list[Macro] = []  # Every `#define` that was read, in order.
        self.inactive: list[Span] = []  # From the end of one conditional directive to the start of the next.
        self.sources: list[SourceFile] = []
        self.stand_ins: list[SourceFile] = []  # Our own files, read in place of a library's headers.
        self.undefined_conditions: dict[str, Span] = {}  # Names that a conditional tested and nothing ever defines.
        self.undefined_values: dict[str, Span] = {}  # Those of them that were taken as 0, as in `#if N > 1`.
        self.overridable: set[str] = set()  # Macros that are defined only after a test for being defined.
        self._skipped: list[Segment] = []  # The directive before each inactive span.
        # The tokens come in pieces: copied from a segment, starting at an index, or made by a macro call.
        self._starts: list[int] = []
        self._uses: dict[int, tuple[Token, int | None]] = {}  # For each of the second kind, by its start.
        self._pieces: list[tuple[Segment, int] | Result] = []

    def copy(self, segment: Segment, first: int, end: int) -> None:
        if first < end:
            self._starts.append(len(self.tokens))
            self._pieces.append((segment, first))
            self.tokens += segment.fragment.tokens[first:end]

    def extend(self, result: Result, name: Token, last: int | None) -> None:
        """`last`: the index of the call's last token, unless that lies past a directive."""
        if result.words:
            self._uses[len(self.tokens)] = name, last
            self._starts.append(len(self.tokens))
            self._pieces.append(result)
            self.tokens += result.words

    def skip(self, branch: Segment, end: int) -> None:
        self._skipped.append(branch)
        self.inactive.append(Span(branch.span.file, branch.span.end, end))

    def span(self, start: int, end: int) -> Span:
        """Where to show these tokens: inside a macro's argument if they came from one, else the macro's use."""
        if not self.tokens:
            return Span(self.file, 0, 0)
        start = min(start, len(self.tokens) - 1)
        end = min(max(end, start + 1), len(self.tokens))
        spans = [shown_span(token) for token in self._telling_tokens(start, end)]
        spans = [span for span in spans if span.file is spans[0].file]
        return Span(spans[0].file, min(span.start for span in spans), max(span.end for span in spans))

    def editable(self, start: int, end: int) -> Span | None:
        """The one run of written text that produces exactly these tokens: in the code, or else in a macro's body."""
        if not 0 <= start < end <= len(self.tokens):
            return None
        inside = [list(_producers(token)) for token in self._telling_tokens(start, end)]
        beside = [
            producer
            for index in (start - 1, end)
            if 0 <= index < len(self.tokens)
            for producer in _producers(self._token(index))
        ]
        candidates = [
            (call, _join(first, last))
            for call, first in inside[0]
            for last_call, last in inside[-1]
            if call is last_call and first.file is last.file and (call is None or call.macro.origin == "source")
        ]
        for call, span in sorted(candidates, key=lambda pair: (_depth(pair[0]), pair[1].end - pair[1].start)):
            if all(_any_within(producers, call, span) for producers in inside) and not _any_within(beside, call, span):
                return span
        return None

    def spelling(self, index: int) -> Span | None:
        """Where a token's own text is written: the `17` of `#define PITCH 17`, wherever `PITCH` is used."""
        token = _unwrapped(self._token(index))
        return None if token.made or (token.call and token.call.macro.origin != "source") else token.span

    def left_out(self) -> Iterator[tuple[Span, list[str]]]:
        """Each inactive span, with the tokens of the directive that begins it."""
        return ((span, branch.fragment.tokens) for branch, span in zip(self._skipped, self.inactive, strict=True))

    def switches_for(self, name: str) -> list[str]:
        """The undefined names whose conditions left out code that seems to define or declare this one."""
        spans = ((span, tokens) for span, tokens in self.left_out() if name in span.text)
        tested = (token for span, tokens in spans if name in _declared_in(span.text) for token in tokens)
        return [token for token in dict.fromkeys(tested) if token in self.undefined_conditions and token != name]

    def indices_at(self, path: str, offset: int) -> list[int]:
        """The tokens written at a place, or else those of the macro that is used there."""
        written: list[int] = []
        expanded: list[int] = []
        is_in_macro = any(macro.segment.span.has(path, offset) for macro in self.definitions)
        for start, end, piece in zip(self._starts, [*self._starts[1:], len(self.tokens)], self._pieces, strict=False):
            if isinstance(piece, Result):
                may_be_here = is_in_macro or self._is_use(start, path, offset)
                for index, token in enumerate(piece.tokens, start) if may_be_here else ():
                    if _unwrapped(token).span.has(path, offset):
                        written.append(index)
                    elif shown_span(token).has(path, offset):
                        expanded.append(index)
            elif piece[0].span.has(path, offset):
                found = piece[0].fragment.index_at(offset - piece[0].span.start)
                if found is not None and 0 <= found - piece[1] < end - start:
                    written.append(start + found - piece[1])
        return written or expanded

    def _is_use(self, start: int, path: str, offset: int) -> bool:
        """Whether the macro call that gave a piece may be written around a place."""
        name, last = self._uses[start]
        if last is None:
            return True
        segment = name.segment
        return segment.span.has(path, offset) and _join(name.span, segment.token_span(last)).has(path, offset)

    def _token(self, index: int) -> Token:
        number = bisect_right(self._starts, index) - 1
        piece, within = self._pieces[number], index - self._starts[number]
        if isinstance(piece, Result):
            return piece.tokens[within]
        return Token(self.tokens[index], False, piece[0], piece[1] + within)

    def _telling_tokens(self, start: int, end: int) -> list[Token]:
        """The tokens that decide where a range lies: its first and last, with all that the same macro calls gave."""
        indices = {start, end - 1}
        for index in (start, end - 1):
            number = bisect_right(self._starts, index) - 1
            piece, first = self._pieces[number], self._starts[number]
            if isinstance(piece, Result):
                indices.update(range(max(start, first), min(end, first + len(piece.words))))
        return [self._token(index) for index in sorted(indices)]


def shown_span(token: Token) -> Span:
    """The token if it is written in the code, else the outermost macro call that gave it."""
    first = last = _unwrapped(token)
    while first.call:
        first = _unwrapped(first.call.name)
    while last.call:
        last = _unwrapped(last.call.last)
    return first.span if first is last else _join(first.span, last.span)


def _unwrapped(token: Token) -> Token:
    while token.argument:
        token = token.argument
    return token


def _producers(token: Token | None) -> Iterator[tuple[Call | None, Span]]:
    """Each piece of written text that this token comes from, with the call in whose body that text stands."""
    while token:
        if not token.made:
            yield token.call, token.span
        call = token.call
        while call:
            if call.name.call is call.last.call and not call.name.made:
                yield call.name.call, _join(call.name.span, call.last.span)
            call = call.name.call
        token = token.argument


def _any_within(producers: list[tuple[Call | None, Span]], call: Call | None, outer: Span) -> bool:
    return any(
        other is call and span.file is outer.file and outer.start <= span.start and span.end <= outer.end
        for other, span in producers
    )


def _depth(call: Call | None) -> int:
    depth = 0
    while call:
        depth, call = depth + 1, call.name.call
    return depth


def _join(first: Span, last: Span) -> Span:
    if first.file is not last.file:
        return first
    return Span(first.file, min(first.start, last.start), max(first.end, last.end))


@lru_cache(maxsize=256)
def _declared_in(text: str) -> frozenset[str]:
    """Files that share a header leave out the same parts of it."""
    return frozenset(_DECLARED.findall(text))
