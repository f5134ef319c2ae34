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


class _Form(Struct):
    """What a term's operators alone tell."""

    chooses: bool  # It holds a test.
    pools: bool  # It holds an exchange between lanes, of something that holds a test.
    loose: frozenset[Input]  # What moves it without a bound. The workgroup's number is as good as a lane's.
    wraps: bool  # It is bounded if remainders count.


_KNOWN = _Form(False, False, frozenset(), True)


class _Traits(Struct):
    """What holds of a term in any world."""

    samples: list[Known]  # With arbitrary values that share no factor with a tile.
    pooled: bool  # A count of the lanes that pass a test on arguments rests on how the arguments relate to each other.
    form: _Form


class Judge:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._probes = [World(size, {}, group=group) for size, group in ((1021, 3), (5, 2))]
        self._traits = Table("", self._traits_of)
        self._forms = Table("", self._form_of)

    def trust(self, term: Term, node: Node) -> Trust:
        """Also notes a term that picks one of several values, so that the others can be tried."""
        if term.scattered:
            return Trust.DATA
        machine, world = self.machine, self.machine.world
        traits: _Traits = self._traits[term,]
        value, form = world[term], traits.form
        steady = all(other == value for other in traits.samples)
        is_limited = not form.loose or (
            form.wraps and all(_pattern(each) is _pattern(value) for each in traits.samples)
        )
        if term.cause is not None:
            is_known = all(source.source in (None, Source.LOADED, Source.SHARED) for source in term.inputs)
            if not ((steady and not form.chooses) or (is_known and is_limited)):
                return Trust.DATA
        is_exact = term.cause is not None or ((steady or is_limited) and not traits.pooled)
        if form.chooses or (is_exact and not steady):
            machine.run.picks.setdefault(node, Pick(term, machine.guard, machine.mask))
        if is_exact:
            return Trust.EXACT
        if not world.steers(term.inputs if traits.pooled else form.loose):
            return Trust.GUARDED if form.wraps and not traits.pooled else Trust.ASSUMED
        return Trust.GUARDED if self._is_guarded(term) else Trust.ARBITRARY

    def _is_guarded(self, term: Term) -> bool:
        """Whether tests that round values fail have limited all its arguments."""
        base = self.machine.world.base
        failed = (guard.condition for guard in self.machine.guards() if base[guard.condition] == (not guard.passed))
        limited = {source for test in failed for source in test.inputs}
        return all(source in limited for source in term.inputs if source.origin is Origin.ARGUMENT)

    def _traits_of(self, term: Term) -> _Traits:
        form: _Form = self._forms[term,]
        return _Traits(
            samples=[probe[term] for probe in self._probes],
            pooled=form.pools and any(source.origin is not Origin.GROUP_ID for source in term.inputs),
            form=form,
        )

    def _form_of(self, term: Term) -> _Form:
        """From those of its operands, since the terms of one trip are mostly made of the last trip's."""
        if (source := term.input) is not None:
            is_loose = source.high > 1 and source.origin is not Origin.GROUP_ID
            return _Form(False, False, term.inputs if is_loose else frozenset(), not is_loose)
        name, is_test = term.operator, term.operator in COMPARISONS
        forms = [self._forms[each,] if each.__class__ is Term else _KNOWN for each in term.operands]
        chooses = is_test or any(each.chooses for each in forms)
        pools = (chooses and name == "exchange") or any(each.pools for each in forms)
        is_bounded = name in ("min", "%", "mod", "&") and _is_limit(term.operands[1])
        moving = () if is_test or (is_bounded and name == "min") else forms[name == "select" :]
        loose = frozenset[Input]().union(*[each.loose for each in moving])
        return _Form(chooses, pools, loose, is_bounded or all(each.wraps for each in moving))


def tests_in(term: Term) -> list[Term]:
    return [each for each in subterms(term) if each.operator in COMPARISONS]


def _pattern(value: Known) -> object:
    return None if isinstance(value, int) else value.pattern


def _is_limit(value: object) -> bool:
    return isinstance(value, int) and 0 < value <= 1 << 16
