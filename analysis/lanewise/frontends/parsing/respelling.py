"""Rewrites tokens into what a grammar can parse.

The lowering reads every name, number and qualifier from the original token, so a respelling need only have the right
grammatical role: any qualifier can be spelled `volatile`, and any number `0`.
"""

import re
from collections.abc import Callable, Mapping
from typing import TypeAlias

QUALIFIER = "volatile"
NAME = "_"
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

_PLAIN_NUMBER = re.compile(r"(0x[0-9a-fA-F]+|\d+)[uU]?|\d+\.\d+f?")


class Respeller:
    """One spelling for each token, and the bracketed ranges that are parsed apart from the text around them."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.spellings = tokens.copy()
        self.insertions: dict[int, str] = {}
        self.lifts: list[tuple[int, int, int]] = []

    def at(self, index: int) -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def is_name(self, index: int) -> bool:
        return self.at(index).isidentifier()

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
        for index in range(opener, len(self.tokens)):
            token = self.tokens[index]
            brackets += (token in ("(", "[")) - (token in (")", "]"))
            if brackets < 0 or token in (";", "{", "}"):
                break
            if not brackets:
                angles += {"<": 1, ">": -1, ">>": -2}.get(token, 0)
                if angles <= 0:
                    return index
        return None

    def square_opener(self, closer: int) -> int | None:
        depth = 0
        for index in range(closer, -1, -1):
            token = self.tokens[index]
            depth += (token == "]") - (token == "[")
            if not depth:
                return index
            if token == ";":
                break
        return None


# A new spelling, or a function that is given the token's index.
Respelling: TypeAlias = str | Callable[[Respeller, int], None]


def respell(tokens: list[str], table: Mapping[str, Respelling]) -> Respeller:
    rules: dict[str, Respelling] = {token: "0" for token in set(tokens) if _is_odd_number(token)}
    rules.update(table)
    respeller = Respeller(tokens)
    spellings = respeller.spellings
    for index in [index for index, token in enumerate(tokens) if token in rules]:
        if not spellings[index]:
            continue
        rule = rules[tokens[index]]
        if isinstance(rule, str):
            spellings[index] = rule
        else:
            rule(respeller, index)
    return respeller


def _is_odd_number(token: str) -> bool:
    return token.removeprefix(".")[:1].isdigit() and not _PLAIN_NUMBER.fullmatch(token)


def qualifier_with_arguments(respeller: Respeller, index: int) -> None:
    """`layout(...)`, `__align__(16)`."""
    if respeller.at(index + 1) == "(" and respeller.lift(index, index + 1) is not None:
        respeller.spellings[index] = QUALIFIER


def type_with_arguments(respeller: Respeller, index: int) -> None:
    """`coopmat<...>`, in a grammar without templates."""
    if respeller.at(index + 1) == "<":
        respeller.lift(index, index + 1)


def drop_with_arguments(respeller: Respeller, index: int) -> None:
    closer = respeller.closer(index + 1) if respeller.at(index + 1) == "(" else None
    respeller.blank(index, index if closer is None else closer)


def drop_attribute(respeller: Respeller, index: int) -> None:
    """`[[unroll]]`."""
    if respeller.at(index + 1) == "[" and (closer := respeller.closer(index)) is not None:
        respeller.blank(index, closer)
