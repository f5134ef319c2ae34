"""Cuts a file into directives and the stretches of code between them, without tokenising either."""

import re
from functools import cached_property

from msgspec import Struct

from lanewise.source import limits
from lanewise.source.spans import SourceFile, Span
from lanewise.source.tokenizer import BLOCK_COMMENT, CONTINUATION, RAW_STRING, Fragment

CODE = "<code>"
OPENERS = frozenset({"if", "ifdef", "ifndef"})
ALTERNATIVES = frozenset({"elif", "elifdef", "elifndef", "else"})

# What can hide a `#` or a line's end. A quote between digits is a separator.
_OPAQUE = rf"""{BLOCK_COMMENT} | //(?:[^\\\r\n]+|{CONTINUATION}|\\)* | (?<=[0-9a-fA-F])'(?=[0-9a-fA-F])
    | "(?:[^"\\\r\n]+|\\\r\n|\\(?s:.))*"? | '(?:[^'\\\r\n]+|\\.)*'?"""
_CODE_THEN_DIRECTIVE = re.compile(
    rf"""(?: [^#/"']+ | (?<=R){RAW_STRING} | {_OPAQUE} | / )*
    (?P<directive> \#(?:[ \t]+|{CONTINUATION}|{BLOCK_COMMENT})* (?P<keyword>\w*)
        (?: [^/"'\\\r\n]+ | {CONTINUATION} | {_OPAQUE} | [/\\] )* )?""",
    re.VERBOSE,
)


class Segment:
    """One directive, whose tokens start with `#` and its keyword, or one stretch of code."""

    __slots__ = ("fragment", "keyword", "next_branch", "parsed", "span")

    def __init__(self, file: SourceFile, start: int, fragment: Fragment, keyword: str) -> None:
        self.span = Span(file, start, start + len(fragment.text))
        self.fragment = fragment
        self.keyword = keyword
        self.next_branch = 0  # Of a conditional directive: the index of the segment that ends its branch.
        self.parsed: object = None  # What the directive was found to say, kept for the next reading of the file.

    def token_span(self, index: int) -> Span:
        start, end = self.fragment.extent(index)
        return Span(self.span.file, self.span.start + start, self.span.start + end)


class Arm(Struct, frozen=True):
    directive: Segment  # Its `#if`, `#elif` or `#else`.
    body: Span


class Outline:
    """A file's segments. Those that an edit left alone keep the tokens they had in the previous outline."""

    def __init__(self, file: SourceFile, previous: "Outline | None" = None) -> None:
        self.file = file
        self.segments: list[Segment] = []
        self.unbalanced: list[tuple[Segment, str]] = []
        self._cut({segment.fragment.text: segment.fragment for segment in previous.segments} if previous else {})
        self._link_branches()

    @cached_property
    def chains(self) -> list[list[Arm]]:
        """The arms of each conditional, an outer one before those in it."""
        chains = []
        for segment in (each for each in self.segments if each.keyword in OPENERS):
            arms: list[Arm] = []
            branch: Segment | None = segment
            while branch and branch.keyword != "endif":
                following = self.segments[branch.next_branch] if branch.next_branch < len(self.segments) else None
                end = following.span.start if following else len(self.file.text)
                arms.append(Arm(branch, Span(self.file, branch.span.end, end)))
                branch = following
            chains.append(arms)
        return chains

    def has_tokens_of(self, other: "Outline") -> bool:
        """They differ only in comments, and in the white space of code."""
        texts = {segment.fragment.text for segment in self.segments}
        shared = texts.intersection(segment.fragment.text for segment in other.segments)
        return self._meaning(shared) == other._meaning(shared)

    def _meaning(self, as_written: set[str]) -> list[object]:
        """Those texts stand for themselves, so that only what changed is tokenised."""
        found: list[object] = []
        for segment in self.segments:
            fragment = segment.fragment
            if fragment.text in as_written:
                found.append(fragment.text)
            elif segment.keyword != CODE:
                found.append((fragment.tokens, list(map(bool, fragment.gaps))))
            elif fragment.tokens:
                found.append(fragment.tokens)
        return found

    def _cut(self, known: dict[str, Fragment]) -> None:
        def add(start: int, end: int, keyword: str) -> None:
            piece = text[start:end]
            if piece and not piece.isspace():
                self.segments.append(Segment(self.file, start, known.get(piece) or Fragment(piece), keyword))

        text = self.file.text
        done = 0
        for number, match in enumerate(_CODE_THEN_DIRECTIVE.finditer(text)):
            if number > limits.DIRECTIVES:
                raise limits.LimitExceeded(f"a file passes the limit of {limits.DIRECTIVES:,} directives")
            start, end = match.span("directive")
            if start >= 0 and _starts_line(text[match.start() : start]):
                add(done, start, CODE)
                add(start, end, match["keyword"])
                done = end
        add(done, len(text), CODE)

    def _link_branches(self) -> None:
        open_branches: list[Segment] = []
        for index, segment in enumerate(self.segments):
            keyword = segment.keyword
            if keyword in OPENERS:
                open_branches.append(segment)
            elif keyword in ALTERNATIVES or keyword == "endif":
                if not open_branches:
                    self.unbalanced.append((segment, f"#{keyword} without #if"))
                    segment.keyword = ""
                    continue
                branch = open_branches.pop()
                branch.next_branch = index
                if keyword != "endif":
                    open_branches.append(segment)
                    if branch.keyword == "else":
                        self.unbalanced.append((segment, f"#{keyword} after #else"))
        for segment in open_branches:
            segment.next_branch = len(self.segments)
            self.unbalanced.append((segment, f"#{segment.keyword} without #endif"))


def _starts_line(before: str) -> bool:
    before = before.rstrip(" \t\f\v\ufeff")
    return not before or before.endswith(("\n", "\r", "*/"))
