"""Finds values of the inputs that send a run where none has been.

The search is incomplete, and that is safe: a world that it finds is simply run.
"""

from collections.abc import Callable, Iterator
from enum import Enum
from itertools import count, islice

from msgspec import Struct

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Known, active
from lanewise.simulate.terms import Input, Origin, Term, Value, subterms
from lanewise.simulate.world import World

MAX_WORLDS_PER_LANE = 12
MAX_INPUTS = 8
MAX_GUARDS = 48
MAX_REPAIRS = 3
MAX_GUESSES, MERGING_GUESSES = 160, 32  # Values tried in one search.
MAX_LOOKAHEAD_TRIPS = 8
BIT_PATTERNS = (0x55555555, 0x2AAAAAAA, 0x7FFFFFFF, 0xAAAAAAAA, 0xFFFFFFFF)


class Outcome(Enum):
    TAKEN = "some lane passes the test"
    SKIPPED = "some lane fails it"
    SPLIT = "both"
    HOLDS = "every lane passes it"


class Guard(Struct, eq=False):
    """A test that lanes passed (or failed) on their way, after those of `outer`."""

    condition: Term
    passed: bool
    outer: "Guard | None"
    arm: range = range(0)  # The units in the arm that it led into.


class Goal(Struct, eq=False):
    condition: Term
    outcome: Outcome
    guard: Guard | None
    mask: Known
    world: World  # One that gets as far as the test.


class Solver:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.assumptions: list[Goal] = []
        self._guesses_left = 0

    def solve(self, goal: Goal, start: World, keep: list[Goal]) -> World | None:
        """A change to `start` that meets the goal and still meets those to keep."""
        if self.meets(start, goal):
            return start
        mask = self.arriving(start, goal)
        lanes = active(mask, self.algebra.lanes).tolist()
        if not lanes:
            return None
        self._guesses_left = MERGING_GUESSES if keep else MAX_GUESSES
        # When goals are being merged, one that does not fit easily can wait for a run of its own.
        repairs = 0 if keep else MAX_REPAIRS
        # Just past the middle, so that a bound placed there is odd and cuts through a subgroup.
        tried = dict.fromkeys([lanes[min(len(lanes) * 5 // 8 + 1, len(lanes) - 1)], lanes[-1], lanes[0]])
        for lane in list(tried)[: 3 if goal.condition.varies else 1]:
            view = start.seen_by(lane)
            want = {Outcome.SKIPPED: 0, Outcome.SPLIT: int(not view[goal.condition])}.get(goal.outcome, 1)
            found = self._worlds(view, goal.condition, want, goal.outcome is not Outcome.SPLIT)
            tries = islice(found, MAX_WORLDS_PER_LANE)
            for candidate in (each for world in tries for each in self._past_guards(world, goal, want, repairs)):
                world = _adopt(start, candidate)
                if all(self.meets(world, each) for each in (goal, *keep)) and self.allows(world, but=goal):
                    return world
        return None

    def arriving(self, world: World, goal: Goal) -> Known:
        mask, guard, algebra = goal.mask, goal.guard, self.algebra
        for _ in range(MAX_GUARDS):
            if guard is None or not mask:
                break
            truth = world[guard.condition]
            mask = algebra.both[mask, truth if guard.passed else algebra.negate[truth,]]
            guard = guard.outer
        return mask

    def meets(self, world: World, goal: Goal) -> bool:
        mask = self.arriving(world, goal)
        if not mask:
            return False
        taken = self.algebra.both[mask, world[goal.condition]]
        some, every = taken != 0, taken == mask
        met = {Outcome.TAKEN: some, Outcome.SKIPPED: not every, Outcome.SPLIT: some and not every}
        return bool(met.get(goal.outcome, every)) and not world.undefined

    def allows(self, world: World, but: Goal | None = None) -> bool:
        return all(
            each is but or not self.arriving(world, each) or self.meets(world, each) for each in self.assumptions
        )

    def shorten(
        self,
        world: World,
        condition: Term,
        previous: Term | None,
        mask: Known,
        log: dict[Term, Known],
        pinned: frozenset[Input],
    ) -> World | None:
        """A world in which a loop's test flips now or soon, and all that was evaluated so far stays the same."""
        both = self.algebra.both
        now = both[mask, world[condition]]
        flipped = 0 if now else mask

        def limit(source: Input, test: Term) -> int | None:
            """The greatest value below today's at which the test flips."""

            def flips(value: int) -> bool:
                return bool(both[mask, world.given(source, value)[test]] == flipped)

            low = max(source.low, 0)
            return _boundary(flips, low, world.value_of(source)) if flips(low) else None

        for source in _by_preference(condition):
            if source in pinned or (last := limit(source, condition)) is None:
                continue
            before = limit(source, previous) if previous else None
            step = max(last - (before or 0), 1)
            for trips in range(MAX_LOOKAHEAD_TRIPS):
                value = _roundest(last + (trips - 1) * step + 1, last + trips * step)
                if not 0 < value < world.value_of(source):
                    break
                if _keeps(other := world.given(source, value), log, {source}):
                    other.shortened = world.shortened | {source}
                    return other
        return self.nudge(world, condition, not now, mask, log, pinned)

    def nudge(
        self, world: World, test: Term, want: bool, mask: Known, log: dict[Term, Known], pinned: frozenset[Input]
    ) -> World | None:
        """A world with other data, in which the test comes out as wanted and all that was evaluated stays the same."""
        if test.cause is None:
            return None
        self._guesses_left = MAX_GUESSES
        view = world.seen_by(int(active(mask, self.algebra.lanes)[0]))
        for candidate in islice(self._worlds(view, test, want, True, Origin.DATA), MAX_WORLDS_PER_LANE):
            changed = {source for source, value in candidate.chosen.items() if world.chosen.get(source) != value}
            if changed.isdisjoint(pinned) and _keeps(other := _adopt(world, candidate), log, changed):
                other.shortened |= changed
                return other
        return None

    def _past_guards(self, view: World, goal: Goal, want: int, repairs: int) -> Iterator[World]:
        """Changes under which one lane also still gets to the goal's test."""
        guard = goal.guard
        for _ in range(MAX_GUARDS):
            if guard is None or view[guard.condition] != guard.passed:
                break
            guard = guard.outer
        if guard is None or view[guard.condition] == guard.passed:
            yield view
        elif repairs:
            for other in islice(self._worlds(view, guard.condition, guard.passed, True), MAX_WORLDS_PER_LANE):
                if other[goal.condition] == want:
                    yield from self._past_guards(other, goal, want, repairs - 1)
                    return

    def _worlds(
        self, world: World, test: Value, want: int, prefer_round: bool, only: Origin | None = None
    ) -> Iterator[World]:
        """Worlds in which one lane's test comes out as wanted."""
        if bool(world[test]) == want:
            yield world
            return
        if not isinstance(test, Term):
            return
        operands = test.operands
        if test.operator == "!":
            yield from self._worlds(world, operands[0], 1 - want, prefer_round, only)
        elif arms := self.algebra.as_choice(test):
            for side, arm in ((1, arms[0]), (0, arms[1])):
                if isinstance(arm, Term) or bool(world[arm]) == want:
                    for chosen in islice(self._worlds(world, operands[0], side, prefer_round, only), 3):
                        yield from self._worlds(chosen, arm, want, prefer_round, only)
        else:
            for source in _by_preference(test, only):
                yield from islice(self._by_changing(source, world, test, want, prefer_round), 4)

    def _by_changing(self, source: Input, world: World, test: Term, want: int, prefer_round: bool) -> Iterator[World]:
        for value in _values(world, test, source, prefer_round) if self._guesses_left > 0 else ():
            self._guesses_left -= 1
            other = world.given(source, value)
            if bool(other[test]) == want and not other.undefined:
                yield other


def _adopt(world: World, choices: World) -> World:
    for source, value in choices.chosen.items():
        if world.chosen.get(source) != value:
            world = world.given(source, value)
    return world


def _keeps(world: World, log: dict[Term, Known], changed: set[Input]) -> bool:
    return all(world[term] == value for term, value in reversed(log.items()) if not changed.isdisjoint(term.inputs))


def _by_preference(term: Term, only: Origin | None = None) -> list[Input]:
    # The newest data first: older data has steered the run already.
    order = sorted(term.inputs, key=lambda s: (s.origin, -s.number if s.origin is Origin.DATA else s.number))
    return [source for source in order if only in (None, source.origin)][:MAX_INPUTS]


def _values(world: World, test: Term, source: Input, prefer_round: bool) -> Iterator[int]:
    seen = {world.value_of(source), 0}
    for value in _guesses(world, test, source, prefer_round):
        if value not in seen and max(source.low, 0) <= value <= source.high:
            seen.add(value)
            yield value
    # Last, since a size of zero seldom gets far. Only what the kernel itself tests for its sign may be negative.
    signed = source.origin is Origin.DATA or (
        test.operands[1:] in ((0,), (-1,)) and getattr(test.operands[0], "input", None) is source
    )
    yield from (value for value in ((0, -1) if signed else (0,)) if source.low <= value != world.value_of(source))


def _guesses(world: World, test: Term, source: Input, prefer_round: bool) -> Iterator[int]:
    current = world.value_of(source)
    terms = list(subterms(test))
    constants = sorted({item for term in terms for item in term.operands if isinstance(item, int)})[:8]
    if test.operator in COMPARISONS:
        left, right = test.operands

        def lead(value: int) -> int:
            other = world.given(source, value)
            return int(other[left] - other[right])

        here = world[left] - world[right]
        ends = [1, 0, 4 * current + 4, 64 * current + 4096, *(2 * item for item in constants if item > current)]
        for end in ends:
            if source.low <= end <= source.high and _sign(there := lead(end)) != _sign(here):
                edge = _crossing(lead, end, there, current, here)
                away = 1 if end > current else -1
                if prefer_round and source.origin is not Origin.GROUP_ID:
                    yield from (v for unit in (256, 32) if (v := -away * (-away * edge // unit) * unit) > 0)
                yield from (edge, edge + away, edge + 2 * away, end)
                if here != 0 or away > 0:
                    break
    yield from (current + 1, 1, 2, 3)
    for constant in constants:
        yield from (constant, constant + 1, constant - 1, current + constant, current + constant // 2)
    if any(term.operator == "&" for term in terms):
        yield from BIT_PATTERNS


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


def _crossing(lead: Callable[[int], int], far: int, far_lead: int, near: int, near_lead: int) -> int:
    """The value nearest to `near` whose lead has another sign. Most leads are linear, so we interpolate first."""
    for attempt in count():
        low, high = sorted((far, near))
        if high - low <= 1:
            break
        guess = far + (near - far) * far_lead // (far_lead - near_lead) if attempt % 3 < 2 else (low + high) // 2
        guess = min(max(guess, low + 1), high - 1)
        if _sign(found := lead(guess)) == _sign(near_lead):
            near, near_lead = guess, found
        else:
            far, far_lead = guess, found
    return far


def _boundary(holds: Callable[[int], bool], inside: int, outside: int) -> int:
    """The value nearest to `outside` that holds, given that `inside` does."""
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def _roundest(low: int, high: int) -> int:
    """The value in a range with the most trailing zero bits."""
    low = max(low, 1)
    while high & high - 1 >= low:
        high &= high - 1
    return high
