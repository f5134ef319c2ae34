"""How far an address that follows from inputs can be believed once we have chosen them."""

from enum import Enum

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.types import S64
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Machine
from lanewise.simulate.solver import Goal, Outcome
from lanewise.simulate.terms import Origin, Term, subterms
from lanewise.simulate.world import World


class Trust(Enum):
    EXACT = "any arguments give this pattern, or one of a few that the kernel picks from"
    GUARDED = "the kernel itself limits it, or its arguments, and ours are within the limits"
    ASSUMED = "it follows round arguments, which the host may never pass"
    ARBITRARY = "it follows values that were picked to steer the run, such as a pitch of zero"
    DATA = "it follows data"


class Judge:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        # Arbitrary values that share no factor with a tile.
        self._probes = [World(size, {}, group=group) for size, group in ((1021, 3), (5, 2))]
        self._asked: set[object] = set()

    def trust(self, term: Term, asker: object) -> Trust:
        """Also asks for runs in which the term picks its other values."""
        if term.scattered:
            return Trust.DATA
        machine = self.machine
        value = machine.world[term]
        others = [probe[term] for probe in self._probes]
        steady = all(other == value for other in others)
        if term.cause is not None:
            return Trust.EXACT if steady and not _tests_in(term) else Trust.DATA
        by_group = all(source.origin is Origin.GROUP_ID for source in term.inputs)
        slides = all(_pattern(other) is _pattern(value) for other in others)
        # A count of the lanes that pass a test on arguments rests on how the arguments relate to each other.
        pooled = any(each.operator == "exchange" and _tests_in(each) for each in subterms(term))
        if by_group or (not pooled and (steady or _bounded(term, wrapping=slides))):
            if asker not in self._asked:
                self._asked.add(asker)
                # Most grids are one workgroup deep, and kernels count on it.
                only_depth = [source.name for source in term.inputs] == ["workgroup z"]
                for test in _tests_in(term) or (
                    [] if steady or only_depth else [machine.algebra.binary("==", S64)[term, value]]
                ):
                    outcome = Outcome.SKIPPED if machine.world[test] else Outcome.TAKEN
                    machine.requests.append(Goal(test, outcome, machine.guard, machine.mask, machine.world))
            return Trust.EXACT
        if not machine.steers(term):
            return Trust.GUARDED if not pooled and _bounded(term, wrapping=True) else Trust.ASSUMED
        limited = {
            source
            for guard in machine.guards()
            if machine.large[guard.condition] == (not guard.passed)
            for source in guard.condition.inputs
        }
        return (
            Trust.GUARDED if all(s in limited for s in term.inputs if s.origin is Origin.ARGUMENT) else Trust.ARBITRARY
        )


def _tests_in(term: Term) -> list[Term]:
    return [each for each in subterms(term) if each.operator in COMPARISONS]


def _pattern(value: Known) -> object:
    return None if isinstance(value, int) else value.pattern


def _bounded(term: Term, wrapping: bool) -> bool:
    stack, seen = [term], set()
    while stack:
        current = stack.pop()
        if current in seen or current.operator in COMPARISONS:
            continue
        seen.add(current)
        if current.input is not None and current.input.high > 1:
            return False
        operands = current.operands[1:] if current.operator == "select" else current.operands
        limit = (
            operands[1] if current.operator == "min" or (wrapping and current.operator in ("%", "mod", "&")) else None
        )
        if not (isinstance(limit, int) and 0 < limit <= 1 << 16):
            stack += [operand for operand in operands if isinstance(operand, Term)]
    return True
