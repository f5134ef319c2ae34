"""Asks for the value of a switch that nobody set, where that leaves a kernel without what there is to check."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lanewise.findings import Missing
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.problems import listed
from lanewise.ir.nodes import Loop
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.source.scanning import code_in
from lanewise.source.spans import Span

_WORD = re.compile(r"[A-Za-z_]\w*")
_LOOPS = frozenset({"for", "while"})


def open_switches(unit: Unit) -> Iterator[tuple[Span, list[str]]]:
    """What the preprocessor left out, with the undefined macros that could bring it in. `_X` is a compiler's own."""
    expansion, undefined = unit.document.expansion, unit.request.settings.undefined
    for span, tested in () if unit.request.settings.has_all_defines else expansion.left_out():
        names = [name for name in tested if name in expansion.undefined_conditions]
        if names := [name for name in names if not name.startswith("_") and name not in undefined]:
            yield span, names


def ask_for_values(lo: Lowering, program: Program) -> None:
    """A loop that a specialization constant's default ends at once is the rules' to find, in any language."""
    for test in (each.test.span for each in program.dropped if each.test is not None):
        if names := [word for word in _words(test) if _is_zero(lo, word)]:
            _ask(lo, test, "defines", names, "defaults to 0, which turns off this loop")
    lacks_shared = not lo.touches_shared and not lo.problems.undefined
    if not lacks_shared and any(isinstance(node, Loop) for node in walk(program.body)):
        return
    pieces = list(_switched_off(lo, program))
    shared = lo.document.once(_shared_names, lo.language.shared_mark) if pieces else set()
    for span, key, names, cause in pieces:
        words = set(_words(span))
        if not shared.isdisjoint(words) and (lacks_shared or not _LOOPS.isdisjoint(words)):
            lost = "all shared memory" if lacks_shared else "the kernel's only loop"
            _ask(lo, span, key, names, f"{cause}, which turns off {lost}")


def _ask(lo: Lowering, span: Span, key: str, names: list[str], effect: str) -> None:
    clause = f"{listed(names[:1])} {effect}: give its value with {'--set' if key == 'set' else '-D'}"
    clause += f", or set `defines.{names[0]} = false` if your build has none" if "not defined" in effect else ""
    start = span.start + len(span.text) - len(span.text.lstrip())
    line = Span(span.file, start, start + len(span.text.lstrip().partition("\n")[0].rstrip()))
    for name in names:
        lo.problems.needs.setdefault(Missing(key, name), (line, clause))


def _switched_off(lo: Lowering, program: Program) -> Iterator[tuple[Span, str, list[str], str]]:
    """The kernel's code that is off for want of a value, with the key and the names that would give one."""
    for each in program.dropped:
        if each.test is None and (names := program.zero_defaults(each.defaults)):
            yield each.site.span, "set", names, "defaults to 0"
    expansion = lo.document.expansion
    if not expansion.inactive:
        return
    extents = [routine.site.span for routine in program.routines]
    undefined = dict(open_switches(lo.unit))
    for span, tested in expansion.left_out():
        names = undefined.get(span) or [name for name in tested if _is_zero(lo, name)]
        if names and any(extent.holds(span) for extent in extents):
            yield span, "defines", names, "is not defined" if span in undefined else "defaults to 0"


def _is_zero(lo: Lowering, name: str) -> bool:
    """A macro that `#ifndef` gives the value 0."""
    expansion = lo.document.expansion
    return name in expansion.overridable and name in expansion.macros and expansion.macros[name].body == "0"


def _shared_names(document: Document, mark: str) -> set[str]:
    """The qualifier and what it declares, in the text that was left out too."""
    left_out = (code_in(span) for span in document.expansion.inactive if mark in span.text)
    declarations = (each for code in left_out for each in re.findall(rf"{mark}(?<!\w{mark})[^;]*;?", code))
    names = {mark}
    for tokens in (document.source.tokens, *[re.findall(r"\w+|\S", each) for each in declarations]):
        for start in (at for at, token in enumerate(tokens) if token == mark):
            depth = 0
            for name, after in pairwise(tokens[start : start + 64]):
                depth += (name in ("[", "(", "<")) - (name in ("]", ")", ">"))
                if not depth and after in ("[", ";", ",") and name.isidentifier():
                    names.add(name)
                if after == ";":
                    break
    return names


def _words(span: Span) -> list[str]:
    return _WORD.findall(code_in(span))
