"""A file's tokens as they are written, with their brackets matched across the arms of each `#if`."""

from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property
from itertools import compress, count
from typing import Any, TypeAlias

from msgspec import Struct

from lanewise.source.macros import Macro, Malformed, parse_definition
from lanewise.source.outline import ALTERNATIVES, CODE, OPENERS, Outline, Segment
from lanewise.source.spans import SourceFile, Span

Arms: TypeAlias = tuple[tuple[int, int], ...]  # The conditionals around a place, each with the number of its arm.

_CLOSERS = {")": "(", "]": "[", "}": "{"}
_BRACKETS = frozenset("()[]{}")
_WITHOUT_NAMES = frozenset(
    {"include", "include_next", "import", "version", "extension", "error", "warning", "line", "endif", ""}
)
_FIRST_OPERAND = 2


class Stream:
    """All of a file's code, or the operands of one directive."""

    def __init__(self, file: SourceFile, keyword: str = CODE, site: "Place | None" = None) -> None:
        self.file = file
        self.keyword = keyword
        self.site = site  # Of a directive: the code that follows it.
        self.macro: Macro | None = None
        self.tokens: list[str] = []
        self._parents: dict[int, int] = {}  # At the tokens where it changes.
        self.partners: dict[int, int] = {}
        self.exhaustive: dict[int, int] = {}  # How many arms each conditional has that ends in `#else`.
        self.known: dict[Hashable, Any] = {}  # What has been worked out of it, which goes when it does.
        self._starts: list[int] = []
        self._pieces: list[tuple[Segment, int, Arms]] = []

    def add(self, segment: Segment, first: int, arms: Arms, opened: list[list[int]]) -> None:
        """`opened` has the open brackets. Several arms may each open the same one."""
        start, tokens = len(self.tokens), segment.fragment.tokens[first:]
        self._starts.append(start)
        self._pieces.append((segment, first, arms))
        self.tokens += tokens
        stream, partners, parents = self.tokens, self.partners, self._parents
        parents[start] = opened[-1][0] if opened else -1
        for index in compress(count(start), map(_BRACKETS.__contains__, tokens)):
            if (wanted := _CLOSERS.get(stream[index])) is None:
                opened.append([index])
                parents[index + 1] = index
                continue
            while wanted == "{" and opened and stream[opened[-1][0]] != "{":  # It also ends open parentheses.
                partners |= dict.fromkeys(opened.pop(), index - 1)
            if opened and stream[opened[-1][0]] == wanted:
                partners[index] = opened[-1][0]
                for opener in opened.pop():
                    partners[opener] = index
            parents[index] = opened[-1][0] if opened else -1

    def at(self, index: int) -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def parent(self, index: int) -> int:
        """The innermost bracket that is open at a token, or -1."""
        if not 0 <= index < len(self.tokens):
            return -1
        changes = self._changes
        return self._parents[changes[bisect_right(changes, index) - 1]]

    @cached_property
    def _changes(self) -> list[int]:
        return list(self._parents)

    def end_of(self, opener: int) -> int:
        return self.partners.get(opener, len(self.tokens))

    def brace_around(self, index: int) -> int:
        while (index := self.parent(index)) >= 0 and self.tokens[index] != "{":
            pass
        return index

    def arms(self, index: int) -> Arms:
        return self._pieces[bisect_right(self._starts, index) - 1][2] if self._pieces else ()

    def is_sure_of_one(self, places: set[Arms], seen_from: Arms) -> bool:
        """Whether every build that has the one place has one of the others."""

        def is_covered(arms: Arms) -> bool:
            inner = {each[len(arms)][0] for each in places if len(each) > len(arms) and each[: len(arms)] == arms}
            chains = ((chain, self.exhaustive[chain]) for chain in inner if chain in self.exhaustive)
            return arms in places or any(
                all(is_covered((*arms, (chain, n))) for n in range(total)) for chain, total in chains
            )

        return any(is_covered(seen_from[:depth]) for depth in range(len(seen_from) + 1))

    def span(self, index: int) -> Span:
        number = bisect_right(self._starts, index) - 1
        segment, first, _ = self._pieces[number]
        return segment.token_span(first + index - self._starts[number])


class Place(Struct, frozen=True):
    stream: Stream
    index: int

    @property
    def text(self) -> str:
        return self.stream.at(self.index)

    @property
    def span(self) -> Span:
        return self.stream.span(self.index)

    @property
    def arms(self) -> Arms:
        return self.stream.arms(self.index)

    def moved(self, by: int) -> "Place":
        return Place(self.stream, self.index + by)


class Text:
    def __init__(self, outline: Outline) -> None:
        self.file = file = outline.file
        self.code = Stream(file)
        self.directives: list[Stream] = []
        self.includes: list[tuple[Segment, Place]] = []
        opened: list[list[int]] = []
        chains: list[tuple[list[list[int]], list[list[list[int]]]]] = []  # What was open before, and after each arm.
        arms: Arms = ()
        for number, segment in enumerate(outline.segments):
            if segment.keyword == CODE:
                self.code.add(segment, 0, arms, opened)
                continue
            self._read_directive(segment, arms)
            if segment.keyword in OPENERS:
                chains.append(([*opened], []))
                arms = (*arms, (number, 0))
            elif segment.keyword in ALTERNATIVES:
                chains[-1][1].append(opened)
                opened, arms = [*chains[-1][0]], (*arms[:-1], (arms[-1][0], arms[-1][1] + 1))
                self.code.exhaustive |= {arms[-1][0]: arms[-1][1] + 1} if segment.keyword == "else" else {}
            elif segment.keyword == "endif":
                opened, arms = _joined([*chains.pop()[1], opened]), arms[:-1]

    def places(self, name: str) -> list[Place]:
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[Place]]:
        found: dict[str, list[Place]] = {}
        for stream in (self.code, *self.directives):
            for index, token in enumerate(stream.tokens):
                if token[0].isalpha() or token[0] == "_":
                    found.setdefault(token, []).append(Place(stream, index))
        return found

    def _read_directive(self, segment: Segment, arms: Arms) -> None:
        site = Place(self.code, len(self.code.tokens))
        if segment.keyword.startswith("include"):
            self.includes.append((segment, site))
        if segment.keyword in _WITHOUT_NAMES:
            return
        stream = Stream(self.file, segment.keyword, site)
        stream.add(segment, _FIRST_OPERAND + (segment.keyword == "pragma"), arms, [])
        try:
            stream.macro = parse_definition(segment) if segment.keyword == "define" else None
        except Malformed:
            return
        self.directives.append(stream)


def body_start(stream: Stream) -> int:
    return stream.macro.body_start - _FIRST_OPERAND if stream.macro else 0


def are_exclusive(one: Arms, other: Arms) -> bool:
    return any(a[0] == b[0] and a != b for a, b in zip(one, other, strict=False))


def _joined(endings: list[list[list[int]]]) -> list[list[int]]:
    """What is open after a conditional: as its deepest arm left it, each bracket with its twins in the others."""
    deepest = max(endings, key=len)
    return [
        list(dict.fromkeys(index for ending in endings if depth < len(ending) for index in ending[depth]))
        for depth in range(len(deepest))
    ]
