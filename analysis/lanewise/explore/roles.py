"""Tells an input that picks what a kernel does from one that says how much of it."""

from collections.abc import Iterable

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.simulate.terms import Input, Origin, Term, subterms
from lanewise.simulate.trace import Run


def switches(runs: Iterable[Run]) -> set[Input]:
    """Modes, flags and pointers, for which no value is a typical one. Data stands as its family."""
    tested: set[Input] = set()
    sizes: set[Input] = set()
    tests = {(visits.first.term, branch.trip is not None) for run in runs for branch, visits in run.visits.items()}
    for whole, bounds_loop in tests | {(pick.term, False) for run in runs for pick in run.picks.values()}:
        for test in (each for each in subterms(whole) if each.operator in COMPARISONS):
            families = {source.family for source in test.inputs}
            (sizes if bounds_loop or _measures(test) else tested).update(families)
    return {source for source in tested - sizes if source.origin <= Origin.DATA}


def _measures(test: Term) -> bool:
    """Whether a comparison takes its inputs as amounts."""
    if test.operator not in ("==", "!="):
        is_position = test.varies and not test.scattered
        return is_position or any(source.origin is not Origin.DATA for source in test.inputs)
    parts = (each for side in test.operands if isinstance(side, Term) for each in subterms(side))
    return any(each.operator not in ("", "convert", "&", ">>", "select", "==", "!=") for each in parts)
