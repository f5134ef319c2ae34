"""A statement's tokens, nested by their brackets. Those that are still open hold the rest of it."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias, TypeGuard

from msgspec import Struct

from lanewise.queries.as_written.names import Path
from lanewise.source.tokenizer import is_name

ACCESSORS = (".", "->", "::")
_MAX_DEPTH = 50
# After one of these, a `<` was a comparison.
_NOT_IN_ARGUMENTS = frozenset({")", "]", ";", "=", "&&", "||", "?"})


class Group(Struct, eq=False):
    opener: str
    items: "list[Item]"
    is_open: bool = True


Item: TypeAlias = str | Group


def nest(tokens: Sequence[str]) -> list[Item]:
    stack = [Group("", [])]
    for previous, token in zip(["", *tokens], tokens, strict=False):
        while token in _NOT_IN_ARGUMENTS and stack[-1].opener == "<" and stack[-2].items[-2] != "template":
            compared = stack.pop()
            stack[-1].items[-1:] = ["<", *compared.items]
        if (token in ("(", "[") or (token == "<" and is_name(previous))) and len(stack) < _MAX_DEPTH:
            stack[-1].items.append(group := Group(token, []))
            stack.append(group)
        elif token in (")", "]") and len(stack) > 1:
            stack.pop().is_open = False
        elif token in (">", ">>", ">>>") and stack[-1].opener == "<":
            for _ in token:
                if stack[-1].opener == "<":
                    stack.pop().is_open = False
        else:
            stack[-1].items.append(token)
    return stack[0].items


def is_group(item: Item, opener: str) -> TypeGuard[Group]:
    return isinstance(item, Group) and item.opener == opener


def is_word(item: Item) -> TypeGuard[str]:
    return isinstance(item, str) and is_name(item)


def at(items: Sequence[Item], index: int) -> Item:
    return items[index] if 0 <= index < len(items) else ""


def split(items: Sequence[Item], separator: str) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item == separator:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts


def open_levels(items: list[Item]) -> Iterator[list[Item]]:
    """The statement, and then the contents of each bracket that is open at its end."""
    yield items
    while items and isinstance(last := items[-1], Group) and last.is_open:
        yield (items := last.items)


def paths(items: Sequence[Item]) -> list[Path]:
    """The chains of names, and then those in their angle brackets."""
    found: list[Path] = []
    for previous, item in zip(["", *items], items, strict=False):
        if is_word(item):
            found.append((*found.pop(), item) if found and previous in ACCESSORS else (item,))
    return found + [path for item in items if is_group(item, "<") for path in paths(item.items)]
