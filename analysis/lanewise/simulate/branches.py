"""Sends lanes through the arms of a test, and remembers which outcomes no run has had yet."""

from collections.abc import Iterator
from typing import Any

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.nodes import If, Leave, Loop
from lanewise.simulate.lanes import Known, Lanes
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import BARRIER, GLOBAL, OPERATION, SHARED, Unit
from lanewise.simulate.solver import Goal, Guard, Outcome
from lanewise.simulate.terms import Origin, Term, subterms

TAKEN, SKIPPED, SPLIT = Outcome.TAKEN, Outcome.SKIPPED, Outcome.SPLIT


class Steering:
    """Lets the tests that leave a loop end it, once further trips would show nothing new."""

    __slots__ = ("done", "previous", "ripe", "test")

    def __init__(self) -> None:
        self.ripe = self.done = False
        self.test: Term | None = None  # The latest such test, if it follows from inputs.
        self.previous: Term | None = None


class Branch:
    """A test whose outcome follows from inputs."""

    def __init__(self, wanted: list[Outcome], hides: dict[Outcome, tuple[int, int]], *, uniform: bool) -> None:
        self.wanted = wanted  # Outcomes that no run has had.
        self.hides = hides  # The units that may be reached only through an outcome.
        self.uniform = uniform  # It guards a barrier, so data that only may vary is taken not to.
        self.orders = False  # Shared accesses or barriers hang on it.
        self.exclusive = False  # Flipping it changes which barriers lie between other accesses.
        self.arms = [range(0), range(0)]  # The numbers of their units.
        self.always_leaves = (False, False)  # For the arm of a test that passes, and for the other.
        self.steering: Steering | None = None  # Of the loop that it can leave,
        self.leaves_on = False  # and on which outcome.
        self.arms_run = 0  # On a test that was plainly true (1), or false (2).
        self.usual: set[Outcome] = set()  # With round sizes.
        self.first: tuple[Any, ...] | None = None
        self.last: tuple[Any, ...] | None = None
        self.attempts: dict[Outcome, int] = {}

    def switches(self) -> Iterator[str]:
        """The arguments that it tests for being equal to something."""
        for test in subterms(self.first[0]) if self.first else ():
            for side in test.operands if test.operator in ("==", "!=") else ():
                while isinstance(side, Term) and side.operator in ("convert", "&"):
                    side = side.operands[0]
                if isinstance(side, Term) and side.input is not None:
                    yield side.input.name

    def goals(self, outcome: Outcome) -> Iterator[Goal]:
        for sample in (self.first, self.last) if self.last is not self.first else (self.first,):
            if sample is not None and (outcome is not SPLIT or (sample[0].varies and not sample[0].scattered)):
                yield Goal(sample[0], outcome, *sample[1:])


def branch_of(machine: Machine, unit: Unit) -> Branch:
    """For an `If` or a `Conditional`."""
    relevance = machine.relevance
    targets = [relevance.constructs[label] for label in unit.escapes]
    skips_barrier = any(_barrier_follows(machine, unit, target) for target in targets)
    end = max([unit.last, *(target.last for target in targets)])
    orders = any(each.holds & SHARED for each in (unit, *targets))
    steers = orders or unit.writes
    wanted, hides = [], {}
    for outcome, arm, other in zip((TAKEN, SKIPPED), unit.arms, unit.arms[::-1], strict=True):
        if steers or other.escapes or arm.holds & (GLOBAL | OPERATION) or not arm.holds | other.holds:
            wanted.append(outcome)
        hides[outcome] = (arm.first, end if other.escapes else arm.last)
    if unit.holds & (SHARED | OPERATION) or any(target.holds & (SHARED | OPERATION) for target in targets):
        wanted.insert(0, SPLIT)
    branch = Branch(wanted, hides, uniform=skips_barrier or bool(unit.holds & BARRIER))
    branch.orders, branch.exclusive = orders, skips_barrier
    branch.arms = [range(arm.first, arm.last + 1) for arm in unit.arms]
    if isinstance(unit.node, If):
        then, otherwise = (bool(arm) and isinstance(arm[-1], Leave) for arm in (unit.node.then, unit.node.otherwise))
        branch.always_leaves = (then, otherwise)
    return branch


def _barrier_follows(machine: Machine, unit: Unit, target: Unit) -> bool:
    if not target.holds & BARRIER:
        return False
    start, outer = unit.last + 1, unit.parent
    while outer is not None and outer.first >= target.first:
        if isinstance(outer.node, Loop):
            start = outer.first
        outer = outer.parent
    return any(
        each.holds & BARRIER and each.first == each.last for each in machine.relevance.order[start : target.last + 1]
    )


def decide(machine: Machine, test: Term, branch: Branch) -> Known | None:
    """The active lanes that pass. None: it depends on data that may differ between them."""
    if test.scattered:
        if branch.uniform:
            machine.decided |= test.inputs
        elif not all(source in machine.decided for source in test.inputs if source.origin is Origin.DATA):
            return None
    mask, both = machine.mask, machine.algebra.both
    steering = branch.steering
    if steering is not None:
        steering.previous, steering.test = steering.test, test
        if steering.ripe and not steering.done and both[mask, machine.world[test]] != (mask if branch.leaves_on else 0):
            steering.done = True
            world = machine.solver.shorten(machine.world, test, steering.previous, mask, machine.log, machine.pinned)
            machine.world = machine.world if world is None else world
    if test.cause is not None:
        machine.data_tests += steering is None
        _pick_data(machine, test, branch)
    taken: Known = both[mask, machine.evaluate(test)]
    branch.last = (test, machine.guard, mask, machine.world)
    if branch.first is None:
        branch.first = branch.last
    if taken != 0 and taken != mask:
        branch.wanted = []
        machine.ragged = machine.ragged or _cuts_by_argument(machine, test)
        return taken
    outcome = TAKEN if taken else SKIPPED
    if outcome in branch.wanted:
        branch.wanted.remove(outcome)
    if not machine.pinned:
        branch.usual.add(outcome)
    elif test.varies and branch.usual and outcome not in branch.usual and steering is None:
        machine.ragged = True
    return taken


def _pick_data(machine: Machine, test: Term, branch: Branch) -> None:
    """Data that has steered nothing yet is free: it goes as this run was directed, or else keeps the lanes going."""
    want = machine.directions.get(branch) if machine.insistent else machine.directions.pop(branch, None)
    directed = want is not None
    if want is None:
        if not any(branch.always_leaves) or (branch.steering is not None and branch.steering.ripe):
            return
        want = not branch.always_leaves[0]
    if (machine.algebra.both[machine.mask, machine.world[test]] != 0) != want:
        world = machine.solver.nudge(machine.world, test, want, machine.mask, machine.log, machine.pinned)
        if world is not None:
            world.shortened = machine.world.shortened if directed else world.shortened
            machine.world = world


def _cuts_by_argument(machine: Machine, test: Term) -> bool:
    for term in subterms(test):
        if term.operator in COMPARISONS and any(source.origin is not Origin.GROUP_ID for source in term.inputs):
            passed = machine.algebra.both[machine.mask, machine.world[term]]
            if passed != 0 and passed != machine.mask:
                return True
    return False


def possible(machine: Machine, whole: Any) -> tuple[Known, Known]:
    """The lanes that may pass a test on data, and those that may fail it."""
    algebra = machine.algebra
    both, either = algebra.both, algebra.either
    known: dict[Term, tuple[Known, Known]] = {}  # A flag that a loop carries shares its parts many times over.

    def outcomes(test: Any) -> tuple[Known, Known]:
        if not isinstance(test, Term) or not test.scattered:
            truth = machine.evaluate(algebra.as_test(test)) if isinstance(test, Term) else test
            return truth, algebra.negate[truth,]
        if test.operator == "!":
            return outcomes(test.operands[0])[::-1]
        if test not in known and (arms := algebra.as_choice(test)):
            (yes, no), then, otherwise = map(outcomes, (test.operands[0], *arms))
            passes, fails = (either[both[yes, then[side]], both[no, otherwise[side]]] for side in (0, 1))
            known[test] = passes, fails
        return known.get(test, (1, 1))

    return outcomes(whole)


def fork(machine: Machine, test: Any, branch: Branch, depth: int, then: Code, otherwise: Code) -> tuple[Any, Any]:
    """Runs each arm with its lanes, and gives their results. `depth` is that of the arms."""
    algebra = machine.algebra
    mask, guard = machine.mask, machine.guard
    if test.__class__ is Lanes:
        taken = algebra.both[mask, test]
        if taken == mask:
            return then(), algebra.unset
        if not taken:
            return algebra.unset, otherwise()
    else:
        test = algebra.as_test(test if isinstance(test, Term) else algebra.data["a test of several values", test])
        taken = decide(machine, test, branch)
        if taken == mask or taken == 0:
            inner = machine.guard = Guard(test, taken != 0, guard, branch.arms[taken == 0])
            result = then() if taken else otherwise()
            # What follows is reached only this way if the other arm leaves, or something in this one could have.
            if machine.guard is inner and not branch.always_leaves[taken != 0]:
                machine.guard = guard
            return (result, algebra.unset) if taken else (algebra.unset, result)

    fences = machine.fences()
    masks = possible(machine, test) if taken is None else (taken, algebra.negate[taken,])
    results, survivors = [], []
    for passed, lanes, arm in zip((True, False), masks, (then, otherwise), strict=True):
        machine.mask = algebra.both[mask, lanes]
        machine.fence, machine.maybe, machine.maybe_fence = depth, *fences[1:]
        if taken is None:
            machine.maybe, machine.maybe_fence = test if passed else algebra.negate[test,], depth
        elif isinstance(test, Term):
            machine.guard = Guard(test, passed, guard, branch.arms[not passed])
        results.append(arm() if machine.mask else algebra.unset)
        survivors.append(machine.mask)
    machine.mask = algebra.either[survivors[0], survivors[1]]
    decided_exit = taken is not None and isinstance(test, Term) and not all(survivors)
    machine.guard = Guard(test, survivors[0] != 0, guard) if decided_exit else guard
    machine.restore(fences)
    return results[0], results[1]
