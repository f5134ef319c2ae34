"""Asks which arm of an `#if` a build takes, where taking none leaves out the kernel's use of shared memory."""

from collections.abc import Iterator
from functools import cached_property

from lanewise.findings import Missing
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.problems import listed
from lanewise.ir.nodes import Access, Region
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.source.outline import Arm
from lanewise.source.scanning import NAME, code_in
from lanewise.source.spans import Span


def ask_for_arms(lo: Lowering, program: Program) -> None:
    """One arm alone is an option, unless nothing else fills an array. Several that all use an array are a choice."""
    reach = _Reach(lo, program)
    for chain, names in _untaken(lo, program) if program.memory.shared else ():
        used = [reach.arrays(arm.body) for arm in chain]
        lacking = set.intersection(*used) if len(chain) > 1 else set()
        if any(used):
            lacking |= set().union(*used) & reach.never_written
        if lacking:
            program.written_elsewhere |= lacking
            arrays = listed(sorted(region.name for region in lacking))
            subject = f"{listed(names)} is not" if len(names) == 1 else f"none of {listed(names)} is"
            clause = (
                f"{subject} defined, which leaves out code that uses {arrays}: give your build's with -D, "
                f"or set `defines.{names[0]} = false` if it has none"
            )
            for name in names:
                lo.problems.needs.setdefault(Missing("defines", name), (chain[0].directive.span, clause))


def _untaken(lo: Lowering, program: Program) -> Iterator[tuple[list[Arm], list[str]]]:
    """The chains in its functions that no setting speaks of, each with the undefined names that it tests."""
    expansion = lo.document.expansion
    if not expansion.undefined_conditions:
        return
    inactive, extents = set(expansion.inactive), [routine.site.span for routine in program.routines]
    for file in dict.fromkeys(extent.file for extent in extents):
        for chain in lo.unit.request.files.outline(file).chains if file in expansion.sources else ():
            if all(arm.body in inactive for arm in chain) and any(each.holds(chain[0].body) for each in extents):
                tested = dict.fromkeys(token for arm in chain for token in arm.directive.fragment.tokens)
                names = [name for name in tested if name in expansion.undefined_conditions and name[0] != "_"]
                if names and lo.settings.undefined.isdisjoint(tested):
                    yield chain, names


class _Reach:
    """Code that was left out has no IR, so it is followed by its words."""

    def __init__(self, lo: Lowering, program: Program) -> None:
        self._lo = lo
        self._program = program

    def arrays(self, code: Span) -> set[Region]:
        """The shared arrays that it names, itself or through functions and macros."""
        known = self._lo.unit.words_reached
        if code not in known:
            known[code] = _words_from(self._lo.unit, code)
        return {region for region in self._program.memory.shared if region.name in known[code]}

    @cached_property
    def never_written(self) -> set[Region]:
        """Of those that are read. A store through a pointer may be to any."""
        accesses = [node for node in walk(self._program.body) if isinstance(node, Access)]
        written = {node.region for node in accesses if node.kind != "load"}
        return set() if None in written else {node.region for node in accesses if node.region} - written


def _words_from(unit: Unit, code: Span) -> set[str]:
    document = unit.document
    functions: dict[str, list[Function]] = {}
    for function in unit.functions:
        functions.setdefault(function.name, []).append(function)
    seen = set(NAME.findall(code_in(code)))
    waiting = list(seen)
    while waiting:
        macro = document.expansion.macros.get(name := waiting.pop())
        bodies = (document.tokens(function.node) for function in functions.get(name, ()))
        found = set(macro.segment.fragment.tokens if macro else ()).union(*bodies) - seen
        seen |= found
        waiting += found
    return seen
