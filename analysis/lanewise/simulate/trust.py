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
    ASSUMED = "other arguments would give any other pattern, and the host may never pass ours"


class Judge:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        # Arbitrary values that share no factor with a tile.
        self._probes = [World(size, {}, group=group) for size, group in ((1021, 3), (2551, 2))]
        self._asked: set[object] = set()

    def trust(self, term: Term, asker: object) -> Trust:
        """Also asks for runs in which the term picks its other values."""
        machine = self.machine
        value = machine.world[term]
        others = [probe[term] for probe in self._probes]
        if all(other == value for other in others):
            return Trust.EXACT
        by_group = all(source.origin is Origin.GROUP_ID for source in term.inputs)
        slides = all(_pattern(other) is _pattern(value) for other in others)
        if not (by_group or _bounded(term, wrapping=slides)):
            return Trust.ASSUMED
        if asker not in self._asked:
            self._asked.add(asker)
            tests = [each.operands[0] for each in subterms(term) if each.table is machine.algebra.select]
            for test in (*tests, machine.algebra.binary("==", S64)[term, value]):
                if isinstance(test, Term):
                    outcome = Outcome.SKIPPED if machine.world[test] else Outcome.TAKEN
                    machine.requests.append(Goal(test, outcome, machine.guard, machine.mask, machine.world))
        return Trust.EXACT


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
        modulus = operands[1] if current.operator in ("%", "mod", "&") else None
        if wrapping and isinstance(modulus, int) and 0 < modulus <= 1 << 16:
            continue
        stack += [operand for operand in operands if isinstance(operand, Term)]
    return True
