"""Macro definitions, and tokens that remember which macros they passed through."""

from typing import Literal

from msgspec import Struct

from lanewise.source.outline import Segment
from lanewise.source.spans import SourceFile, Span
from lanewise.source.tokenizer import Fragment, is_name

Origin = Literal["source", "settings", "predefined"]
_NAME_INDEX = 2  # After `#` and `define`.


class Malformed(Exception):
    """A directive or a macro call that cannot be understood."""


class Macro(Struct, frozen=True, eq=False):
    name: str
    origin: Origin  # Only "source" macros are written in a real file.
    segment: Segment
    body_start: int  # The index of the body's first token in the segment.
    parameters: tuple[str, ...] | None = None  # None: it is object-like.
    variadic: bool = False
    plain: bool = False  # Object-like and free of `##`, so its body is copied as it stands.

    @property
    def span(self) -> Span:
        """Its name in the definition."""
        return self.segment.token_span(_NAME_INDEX)

    @property
    def body(self) -> str:
        """On one line, without comments."""
        fragment = self.segment.fragment
        pairs = list(zip(fragment.gaps, fragment.tokens, strict=True))[self.body_start :]
        return "".join(f" {token}" if gap else token for gap, token in pairs).lstrip()


class Token(Struct, eq=False):
    text: str
    spaced: bool  # White space comes before it, which `#` preserves.
    segment: Segment
    index: int
    call: "Call | None" = None  # The call whose body it is written in. None: it is written in the code itself.
    argument: "Token | None" = None  # If a parameter is written there: the argument's token that took its place.
    painted: bool = False  # It named a macro inside that macro's own expansion, and is never expanded.
    made: bool = False  # By `#`, `##` or a built-in macro, so it is written nowhere.

    @property
    def span(self) -> Span:
        return self.segment.token_span(self.index)


class Call(Struct, frozen=True, eq=False):
    """One use of a macro."""

    macro: Macro
    name: Token
    last: Token  # The closing bracket, or the name again.


def written_tokens(segment: Segment, first: int, call: Call | None = None, end: int | None = None) -> list[Token]:
    tokens, gaps = segment.fragment.tokens, segment.fragment.gaps
    return [Token(tokens[index], gaps[index] != "", segment, index, call) for index in range(first, end or len(tokens))]


def parse_definition(segment: Segment, origin: Origin = "source") -> Macro:
    tokens = segment.fragment.tokens
    name = operand_name(segment)
    start = _NAME_INDEX + 1
    if tokens[start : start + 1] != ["("] or segment.fragment.gaps[start]:
        return Macro(name, origin, segment, start, plain="##" not in tokens)
    if ")" not in tokens:
        raise Malformed(f"the parameters of `{name}` lack a closing bracket")
    close = tokens.index(")")
    listed = tokens[start + 1 : close]
    variadic = listed[-1:] == ["..."]
    if variadic:
        listed[-1:] = ["__VA_ARGS__"] if len(listed) % 2 else []  # GNU C may name it: `rest...`.
    parameters = tuple(listed[::2])
    if not all(map(is_name, parameters)) or listed[1::2] != [","] * (len(parameters) - 1):
        raise Malformed(f"the parameters of `{name}` are not a list of names")
    return Macro(name, origin, segment, close + 1, parameters, variadic)


def external_definition(name: str, value: str, origin: Origin) -> Macro:
    """The macro of `-D name=value`. The name may have parameters."""
    text = f"#define {name} {value}"
    return parse_definition(Segment(SourceFile(f"<{origin}>", text), 0, Fragment(text), "define"), origin)


def operand_name(segment: Segment) -> str:
    """The name that follows a directive's keyword."""
    tokens = segment.fragment.tokens
    if len(tokens) <= _NAME_INDEX or not is_name(tokens[_NAME_INDEX]):
        raise Malformed(f"#{segment.keyword} needs a name")
    return tokens[_NAME_INDEX]
