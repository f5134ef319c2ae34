"""What a name stands for in the builds that were analysed: through macros and includes."""

import re
from bisect import bisect_right
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

from lanewise.frontends.translation import Symbol
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.view import Checked, View
from lanewise.source.macros import Macro
from lanewise.source.spans import SourceFile, Span
from lanewise.source.tokenizer import BLOCK_COMMENT

Meaning: TypeAlias = Macro | Symbol

# Comments and strings are matched only so that the names in them are passed over.
_NO_CODE = rf'//[^\r\n]*|{BLOCK_COMMENT}|"(?:[^"\\\r\n]|\\.)*"'
_SEMICOLONS = re.compile(f"{_NO_CODE}|;")
_NAMES = re.compile(rf"{_NO_CODE}|\d\w*|(?P<member>(?:\.|->)\s*)?(?P<name>\w+)")


class Name(Struct, frozen=True):
    span: Span
    is_member: bool


def name_at(view: View, offset: int) -> Name | None:
    """The name at an offset, or else the one that ends there."""
    starts = _statement_ends(view.file)
    for match in _NAMES.finditer(view.file.text, starts[bisect_right(starts, offset) - 1]):
        if match["name"] and match.end() >= offset:
            start = match.start("name")
            return Name(Span(view.file, start, match.end()), bool(match["member"])) if start <= offset else None
    return None


def definitions(view: View, offset: int) -> list[Span]:
    if assembly := assembly_of(view.language):
        return assembly.definitions(view.file, offset)
    for checked in view.checked:
        for include in (include for expansion in checked.expansions for include in expansion.includes):
            if _holds(include.span, checked.as_read(view.file), offset) and include.path in checked.sources:
                return [Span(checked.sources[include.path], 0, 0)]
    name = name_at(view, offset)
    found = (meaning for checked in view.checked for meaning in meanings(checked, name)) if name else ()
    return list({meaning.span.key: meaning.span for meaning in found if _is_written(meaning)}.values())


def named_at(view: View, checked: Checked, offset: int) -> tuple[Name, list[Meaning]] | None:
    """In an assembly language, only what holds a value."""
    if assembly := assembly_of(view.language):
        found = assembly.variable(view.file, offset)
        return (Name(found[0], is_member=False), [found[1]]) if found else None
    return (name, meanings(checked, name)) if (name := name_at(view, offset)) else None


def meanings(checked: Checked, name: Name) -> list[Meaning]:
    """Several where a function is overloaded, or where variants or the uses of a macro differ."""
    name = Name(Span(checked.as_read(name.span.file), name.span.start, name.span.end), name.is_member)
    if macros := _macros(checked, name.span):
        return [*macros]
    named = checked.symbols_by_name.get(name.span.text, [])
    if declared := [symbol for symbol in named if symbol.span.key == name.span.key]:
        return [declared[0]]
    if name.is_member:
        members = [symbol for symbol in named if symbol.kind in ("field", "function")]
        return [*(members or (symbol for symbol in named if not symbol.scope))]
    found = (symbol for place in _places(checked, name.span) for symbol in _visible(named, place))
    return list({symbol.span.key: symbol for symbol in found}.values())


def _is_in_macro(checked: Checked, use: Span) -> bool:
    return (use.file.path, use.line) in checked.macro_lines


@lru_cache(4)
def _statement_ends(file: SourceFile) -> list[int]:
    """Places outside comments and strings, from which names can be read."""
    return [0, *(match.end() for match in _SEMICOLONS.finditer(file.text) if match[0] == ";")]


def _macros(checked: Checked, use: Span) -> list[Macro]:
    """For each variant, the definition in force: the last one above the use, or else the last one read."""
    found = []
    text = use.text
    for expansion in checked.expansions:
        defined = [macro for macro in expansion.definitions if macro.name == text]
        above = [macro for macro in defined if macro.span.file is use.file and macro.span.start <= use.start]
        elsewhere = [macro for macro in defined if macro.span.file is not use.file]
        given = [expansion.macros[text]] if text in expansion.macros else []
        found += (above or elsewhere or given)[-1:]
    return list({(macro.span.key, macro.body): macro for macro in found}.values())


def _places(checked: Checked, use: Span) -> list[Span]:
    """Where a name is looked up. For one in a macro's body, that is wherever the macro is used."""
    if not _is_in_macro(checked, use):
        return [use]
    expansion = checked.expansions[0]
    return [expansion.span(index, index + 1) for index in expansion.indices_at(use.file.path, use.start)] or [use]


def _visible(named: list[Symbol], place: Span) -> list[Symbol]:
    """The innermost declaration that has come into scope, or else those that are global."""
    local = [
        symbol
        for symbol in named
        if symbol.scope
        and symbol.span.file is place.file
        and symbol.span.start <= place.start
        and _holds(symbol.scope.span, place.file, place.start)
    ]
    if local:
        return [max(local, key=lambda symbol: symbol.span.start)]
    everywhere = [symbol for symbol in named if not symbol.scope]
    return [symbol for symbol in everywhere if symbol.kind != "field"] or everywhere


def _is_written(meaning: Meaning) -> bool:
    return not isinstance(meaning, Macro) or meaning.origin == "source"


def _holds(span: Span, file: SourceFile, offset: int) -> bool:
    return span.file is file and span.start <= offset <= span.end
