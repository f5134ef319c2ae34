"""How far an address that follows from inputs can be believed once we have chosen them."""

from enum import Enum

from msgspec import Struct

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.nodes import Node
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import Input, Origin, Source, Table, Term, subterms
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
    pooled: bool  # A count of the lanes that pass a test on arguments rests on how the arguments relate to each other.
    chooses: bool
    loose: set[Input]  # What moves it without a bound. The workgroup's number is as good as a lane's.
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
        is_limited = not traits.loose or (
            traits.wraps and all(_pattern(each) is _pattern(value) for each in traits.samples)
        )
        if term.cause is not None:
            is_known = all(source.source in (None, Source.LOADED, Source.SHARED) for source in term.inputs)
            if not ((steady and not traits.chooses) or (is_known and is_limited)):
                return Trust.DATA
        is_exact = term.cause is not None or ((steady or is_limited) and not traits.pooled)
        if traits.chooses or (is_exact and not steady):
            machine.run.picks.setdefault(node, Pick(term, machine.guard, machine.mask))
        if is_exact:
            return Trust.EXACT
        if not world.steers(term.inputs if traits.pooled else traits.loose):
            return Trust.GUARDED if traits.wraps and not traits.pooled else Trust.ASSUMED
        return Trust.GUARDED if self._is_guarded(term) else Trust.ARBITRARY

    def _is_guarded(self, term: Term) -> bool:
        """Whether tests that round values fail have limited all its arguments."""
        base = self.machine.world.base
        failed = (guard.condition for guard in self.machine.guards() if base[guard.condition] == (not guard.passed))
        limited = {source for test in failed for source in test.inputs}
        return all(source in limited for source in term.inputs if source.origin is Origin.ARGUMENT)

    def _traits_of(self, term: Term) -> _Traits:
        return _Traits(
            samples=[probe[term] for probe in self._probes],
            pooled=any(each.operator == "exchange" and tests_in(each) for each in subterms(term))
            and any(source.origin is not Origin.GROUP_ID for source in term.inputs),
            chooses=bool(tests_in(term)),
            loose=_loose(term, wrapping=False),
            wraps=not _loose(term, wrapping=True),
        )


def tests_in(term: Term) -> list[Term]:
    return [each for each in subterms(term) if each.operator in COMPARISONS]


def _pattern(value: Known) -> object:
    return None if isinstance(value, int) else value.pattern


def _loose(term: Term, wrapping: bool) -> set[Input]:
    stack, seen, found = [term], set(), set()
    while stack:
        current = stack.pop()
        if current in seen or current.operator in COMPARISONS:
            continue
        seen.add(current)
        if current.input is not None and current.input.high > 1 and current.input.origin is not Origin.GROUP_ID:
            found.add(current.input)
        operands = current.operands[1:] if current.operator == "select" else current.operands
        limit = (
            operands[1] if current.operator == "min" or (wrapping and current.operator in ("%", "mod", "&")) else None
        )
        if not (isinstance(limit, int) and 0 < limit <= 1 << 16):
            stack += [operand for operand in operands if isinstance(operand, Term)]
    return found
