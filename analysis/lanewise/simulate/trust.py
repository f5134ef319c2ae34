"""How far an address that follows from inputs can be believed once we have chosen them."""

from enum import Enum

from msgspec import Struct

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.nodes import Node
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import Origin, Source, Table, Term, subterms
from lanewise.simulate.trace import Pick
from lanewise.simulate.world import World


class Trust(Enum):
    EXACT = "any inputs give this pattern, or one of a few that the kernel picks from"
    GUARDED = "the kernel itself limits it, or its arguments, and ours are within the limits"
    ASSUMED = "it follows round arguments, which the host may never pass"
    ARBITRARY = "it follows values that were picked to steer the run, such as a pitch of zero"
    DATA = "it follows data"


class _Traits(Struct):
    """What holds of a term in any world."""

    samples: list[Known]  # With arbitrary values that share no factor with a tile.
    by_group: bool
    pooled: bool  # A count of the lanes that pass a test on arguments rests on how the arguments relate to each other.
    chooses: bool
    bounded: bool
    wraps: bool  # It is bounded if remainders count.


class Judge:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._probes = [World(size, {}, group=group) for size, group in ((1021, 3), (5, 2))]
        self._traits = Table("", self._traits_of)

    def trust(self, term: Term, node: Node) -> Trust:
        """Also notes a term that picks one of several values, so that the others can be tried."""
        if term.scattered:
            return Trust.DATA
        machine, world = self.machine, self.machine.world
        traits: _Traits = self._traits[term,]
        value = world[term]
        steady = all(other == value for other in traits.samples)
        is_limited = traits.bounded or (
            traits.wraps and all(_pattern(each) is _pattern(value) for each in traits.samples)
        )
        if term.cause is not None:
            is_known = all(source.source in (None, Source.LOADED, Source.SHARED) for source in term.inputs)
            if not ((steady and not traits.chooses) or (is_known and is_limited)):
                return Trust.DATA
        elif not traits.by_group and (traits.pooled or not (steady or is_limited)):
            if not world.steers(term):
                return Trust.GUARDED if traits.wraps and not traits.pooled else Trust.ASSUMED
            return Trust.GUARDED if self._is_guarded(term) else Trust.ARBITRARY
        if traits.chooses or not steady:
            machine.run.picks.setdefault(node, Pick(term, machine.guard, machine.mask))
        return Trust.EXACT

    def _is_guarded(self, term: Term) -> bool:
        """Whether tests that round values fail have limited all its arguments."""
        base = self.machine.world.base
        failed = (guard.condition for guard in self.machine.guards() if base[guard.condition] == (not guard.passed))
        limited = {source for test in failed for source in test.inputs}
        return all(source in limited for source in term.inputs if source.origin is Origin.ARGUMENT)

    def _traits_of(self, term: Term) -> _Traits:
        return _Traits(
            samples=[probe[term] for probe in self._probes],
            by_group=all(source.origin is Origin.GROUP_ID for source in term.inputs),
            pooled=any(each.operator == "exchange" and tests_in(each) for each in subterms(term)),
            chooses=bool(tests_in(term)),
            bounded=_bounded(term, wrapping=False),
            wraps=_bounded(term, wrapping=True),
        )


def tests_in(term: Term) -> list[Term]:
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
