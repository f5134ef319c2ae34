"""Rewrites tokens into what a grammar can parse.

The lowering reads every name, number and qualifier from the original token, so a respelling need only have the right
grammatical role: any qualifier can be spelled `volatile`, and any number `0`.
"""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cached_property
from itertools import compress, count, takewhile
from typing import TypeAlias

QUALIFIER = "volatile"
NAME = "_"
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

_MARGIN = 16
_MAX_TEMPLATE_TOKENS = 600
_MAX_ANGLES = 16
_ANGLES = {"<": 1, ">": -1, ">>": -2, ">>>": -3}
_MAX_NESTED_ANGLES = 64
_DECLARE_TYPES = frozenset({"typedef", "using", "struct", "class", "union", "enum", "typename"})
_SPECIFIERS = frozenset({"inline", "constexpr", "explicit"})
_LIBRARY_TEMPLATE = re.compile(r"\w+_[tv]|conditional|enable_if|\w*constant|\w+_cast")
_ODD_NUMBER = re.compile(r"(?=\.?\d)(?!((0x[0-9a-fA-F]+|\d+)[uU]?|\d+\.\d+f?)\Z)")


class Respeller:
    """One spelling for each token, and the bracketed ranges that are parsed apart from the text around them."""

    def __init__(self, tokens: list[str], whole: "Respeller | None" = None) -> None:
        """`whole`: the text that declares the names, if this is only some statements."""
        self.tokens = tokens
        self._whole = whole
        self.spellings = tokens.copy()
        self.at: Callable[[int], str] = [*tokens, *[""] * _MARGIN].__getitem__  # Empty just outside the text.
        self.insertions: dict[int, str] = {}
        self.lifts: list[tuple[int, int, int]] = []

    def copy(self) -> "Respeller":
        other = Respeller(self.tokens)
        other.spellings, other.insertions, other.lifts = (
            self.spellings.copy(),
            self.insertions.copy(),
            self.lifts.copy(),
        )
        return other

    def places_of(self, wanted: Container[str]) -> Iterator[int]:
        return compress(count(), map(wanted.__contains__, self.tokens))

    def is_name(self, index: int) -> bool:
        return self.at(index).isidentifier()

    @cached_property
    def type_names(self) -> set[str]:
        """Names that the text declares as types, somewhere."""
        found = set(self._whole.type_names if self._whole else ())
        for index in self.places_of(_DECLARE_TYPES):
            if self.tokens[index] != "typedef":
                found.add(self.at(index + 1) if self.at(index + 2) != "::" else "")
                continue
            while self.at(index + 1) not in (";", "[", ""):
                index = (self.closer(index + 1) or index + 1) if self.at(index + 1) == "{" else index + 1
            found.add(self.at(index))
        return found

    @cached_property
    def template_names(self) -> set[str]:
        """The names in the heads of templates, which include the templates' own."""
        found = set(self._whole.template_names if self._whole else ())
        for index in self.places_of({"template"}):
            index = (self.closer(index + 1) or index) + 1
            while self.at(index) not in ("{", ";", "=", ""):
                if self.at(index + 1) in ("(", "{", "=", ":", ";"):
                    found.add(self.at(index))
                index += 1
        return found

    def blank(self, first: int, last: int) -> None:
        self.spellings[first : last + 1] = [""] * len(self.spellings[first : last + 1])

    def insert(self, before: int, text: str) -> None:
        """Adds text that stands for no token."""
        self.insertions[before] = text

    def lift(self, owner: int, opener: int) -> int | None:
        """Takes a bracketed list out of the text; `Document.lifted` finds it by `owner`. Returns the closer's index."""
        closer = self.closer(opener)
        if closer is not None:
            self.lifts.append((owner, opener, closer))
        return closer

    def closer(self, opener: int) -> int | None:
        """The token that closes a bracket. Only a brace is closed in a later statement."""
        opening = self.at(opener)
        if opening == "<":
            return self._closing_angle(opener)
        closing, depth = CLOSERS.get(opening), 0
        for index in range(opener, len(self.tokens) if closing else 0):
            token = self.tokens[index]
            if token == opening:
                depth += 1
            elif token == closing:
                depth -= 1
                if not depth:
                    return index
            elif token == ";" and opening != "{":
                break
        return None

    def _closing_angle(self, opener: int) -> int | None:
        angles = brackets = 0
        for index in range(opener, min(opener + _MAX_TEMPLATE_TOKENS, len(self.tokens))):
            token = self.tokens[index]
            brackets += (token in ("(", "[")) - (token in (")", "]"))
            if brackets < 0 or angles > _MAX_ANGLES or token in (";", "{", "}"):
                break
            if not brackets:
                angles += _ANGLES.get(token, 0)
                if angles <= 0:
                    return index
        return None

    def opener(self, closer: int) -> int | None:
        """Of a `)` or a `]`."""
        depth, opening = 0, "(" if self.at(closer) == ")" else "["
        for index in range(closer, -1, -1):
            token = self.tokens[index]
            depth += (token == CLOSERS[opening]) - (token == opening)
            if not depth:
                return index
            if token == ";":
                break
        return None


# A new spelling, or a function that is given the token's index.
Respelling: TypeAlias = str | Callable[[Respeller, int], None]


def respell(tokens: list[str], table: Mapping[str, Respelling], whole: Respeller | None = None) -> Respeller:
    rules: dict[str, Respelling] = dict.fromkeys(filter(_ODD_NUMBER.match, set(tokens)), "0")
    rules.update(table)
    respeller = Respeller(tokens, whole)
    spellings = respeller.spellings
    for index in respeller.places_of(rules):
        if not spellings[index]:
            continue
        rule = rules[tokens[index]]
        if isinstance(rule, str):
            spellings[index] = rule
        else:
            rule(respeller, index)
    return respeller


def qualifier_with_arguments(respeller: Respeller, index: int) -> None:
    """`layout(...)`, `__align__(16)`."""
    if respeller.at(index + 1) == "(" and respeller.lift(index, index + 1) is not None:
        respeller.spellings[index] = QUALIFIER


def type_with_arguments(respeller: Respeller, index: int) -> None:
    """`coopmat<...>`, in a grammar without templates."""
    if respeller.at(index + 1) == "<" and respeller.lift(index, index + 1) is None:
        respeller.spellings[index + 1] = "@"  # An error, where it might have passed for a comparison.


def drop_with_arguments(respeller: Respeller, index: int) -> None:
    closer = respeller.closer(index + 1) if respeller.at(index + 1) == "(" else None
    respeller.blank(index, index if closer is None else closer)


def drop_attribute(respeller: Respeller, index: int) -> None:
    """`[[unroll]]`."""
    if respeller.at(index + 1) == "[" and (closer := respeller.closer(index)) is not None:
        respeller.blank(index, closer)


def cast_or_operand(is_built_in_type: Callable[[str], bool] | None) -> Respelling:
    """For `)`. In `(a) * b` the parser has to guess whether `a` is a type, and a wrong guess changes precedence.

    None: the language has no such casts.
    """

    def rule(respeller: Respeller, index: int) -> None:
        if respeller.at(index + 1) not in ("*", "&", "&&", "-", "+"):
            return
        first = name = index - 1
        while respeller.at(first - 1) == "::":
            first -= 2
        is_call = respeller.is_name(first - 2) and respeller.at(first - 2) not in ("return", "else", "case")
        if (
            respeller.at(first - 1) != "("
            or is_call
            or not respeller.is_name(name)
            or not respeller.spellings[first - 1]
        ):
            return
        word = respeller.tokens[name]
        if is_built_in_type is not None and (is_built_in_type(word) or word in respeller.type_names):
            respeller.insert(index, QUALIFIER)
        else:
            respeller.insert(first, "(")
            respeller.insert(index, ")")

    return rule


def less_than_or_template(respeller: Respeller, index: int) -> None:
    """For `<`. Both `i < n && j > (k)` and `tile<32> t = u;` can be read as a template, and as two comparisons."""
    name = respeller.at(index - 1)
    if respeller.tokens[index : index + 2 * _MAX_NESTED_ANGLES : 2].count("<") == _MAX_NESTED_ANGLES:
        # The parser's time grows with the square of such a depth.
        end = next(
            (at for at in range(index, len(respeller.tokens)) if respeller.tokens[at] in ";{}"), len(respeller.tokens)
        )
        respeller.blank(index, end - 1)
        respeller.spellings[index] = "@"
        return
    if not name.isidentifier() or name in ("template", "operator") or respeller.at(index - 2) == "template":
        return
    closer = respeller.closer(index)
    if closer is None or _reads_as_comparison(respeller, index, closer):
        if not _LIBRARY_TEMPLATE.fullmatch(name) and name not in respeller.template_names:
            respeller.spellings[index] = "<="
        return
    first = index - 1
    while respeller.at(first - 1) == "::":
        first -= 2
    is_declaration = respeller.is_name(closer + 1) and respeller.at(closer + 2) in ("=", ";", "(", "[", ",")
    if is_declaration and respeller.at(first - 1) in (";", "{", "}"):
        respeller.insert(first, QUALIFIER)


def _reads_as_comparison(respeller: Respeller, opener: int, closer: int) -> bool:
    """`i < n && j > k`, and `i < n >> 2` where no other `<` is open."""
    depth = angles = 0
    for at, token in enumerate(respeller.tokens[opener : closer + 1], opener):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        angles += 0 if depth else _ANGLES.get(token, 0)
        if not depth and token in ("&&", "||", "?") and at < closer - 1:
            return True
    before = takewhile(
        lambda token: token not in (";", "{", "}"), reversed(respeller.tokens[max(opener - 200, 0) : opener])
    )
    return angles < 0 and not {"<", "<<<"}.intersection(before)


def operator_name(respeller: Respeller, index: int) -> None:
    """For `operator`. The grammar wants no space inside `()` and `[]`, and one specifier before a conversion."""
    if respeller.at(index - 1) in _SPECIFIERS:
        for at in takewhile(lambda at: respeller.at(at) in _SPECIFIERS, count(index - 2, -1)):
            respeller.blank(at, at)
    brackets = respeller.at(index + 1) + respeller.at(index + 2)
    if brackets in ("()", "[]"):
        respeller.spellings[index + 1 : index + 3] = ["", brackets]
