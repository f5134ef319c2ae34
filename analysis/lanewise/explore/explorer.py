"""Runs a program with round sizes, and then works through the goals that its runs leave."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import product

from lanewise.explore.coverage import Simulation, covered
from lanewise.explore.goals import (
    AllLanes,
    Arm,
    Goal,
    Lead,
    RoundCount,
    Together,
    condition_of,
    hidden_by,
    leads,
    orders,
)
from lanewise.explore.misses import behind_loops, leftovers
from lanewise.explore.nests import outer_counts, reaching_counts
from lanewise.explore.runner import FILE_STEPS, LATE_STEPS, MAX_REPAIRS, MAX_STEPS, Runner
from lanewise.explore.solver import Condition
from lanewise.ir.nodes import Access
from lanewise.simulate.relevance import BARRIER, SHARED, Relevance
from lanewise.simulate.slices import is_alike_in_all_lanes
from lanewise.simulate.terms import Input, Origin
from lanewise.simulate.trace import SKIPPED, SPLIT, TAKEN, Branch, Event, Run, Touch
from lanewise.simulate.world import World

MAX_RUNS = 256
MAX_LEADS = 4  # That are followed to one goal.
FEWEST_RUNS = 8  # That the budget must allow for.
LONG_RUN = 100_000  # Steps. A run that takes more is not finished only to be made again, with stores followed.
PLAIN_SIZE = 32  # A value that is no multiple of this is a ragged size.


def explore(
    relevance: Relevance,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    quick: bool = False,
    spent: int = 0,
    followed: Iterable[Access] = (),
) -> Simulation:
    """`quick`: stop after the round sizes, and say nothing of what is left. `spent`: on the file's other kernels.

    `followed`: the stores whose values `relevance` keeps.
    """
    steps = steps_after(spent)
    stores = set(followed)
    if sure := _sure_to_collide(relevance) - stores:
        stores |= sure
        relevance = Relevance(relevance.program, stores)
    while True:
        try:
            return _Explorer(Runner(relevance, cancelled, steps), stores).explore(quick)
        except _Collision as collision:
            stores |= collision.stores
            relevance = Relevance(relevance.program, stores)


def steps_after(spent: int) -> int:
    """The budget of a file's next kernel."""
    return MAX_STEPS if spent < FILE_STEPS else LATE_STEPS


def first_run(relevance: Relevance, steps: int) -> tuple[Run, int]:
    """At round sizes, and with no stored value followed. Also the steps that it took."""
    runner = Runner(relevance, lambda: False, steps)
    return _Explorer(runner, None).settle(), runner.meter.steps


def _sure_to_collide(relevance: Relevance) -> set[Access]:
    """Following these from the start saves the runs before their collisions are seen."""
    nodes = (unit.node for unit in relevance.order if unit.holds == SHARED and relevance.program.lanes > 1)
    stores = (node for node in nodes if isinstance(node, Access) and node.kind == "store" and node.shape is None)
    return {store for store in stores if is_alike_in_all_lanes(relevance, store)}


class _Collision(Exception):
    """Lanes collide in stores. Following stored values costs time, so it waits until that is seen."""

    def __init__(self, stores: set[Access]) -> None:
        self.stores = stores


class _Explorer:
    def __init__(self, runner: Runner, followed: set[Access] | None) -> None:
        self._relevance = runner.relevance
        self._followed = followed
        self._runner = runner
        self._solver = self._runner.solver
        self._runs: dict[Run, None] = {}
        self._queue: deque[Lead] = deque()
        self._starts: dict[Goal, set[object]] = {}  # Of the leads to each goal so far.
        self._met: set[Goal] = set()
        self._had: set[Arm] = set()  # By any run, for whatever reason.
        self._switches: list[tuple[Arm, Condition, World]] = []  # Outcomes that got a run of their own.
        self._varying: set[Branch] = set()  # Their tests may part the lanes, as at an edge.
        self._contract: dict[Input, int] = {}

    def explore(self, quick: bool) -> Simulation:
        first = self.settle() if quick else self._affordable()
        for run in () if quick else dict.fromkeys([self._within_bounds(first) or first, first]):
            self._take_goals(run)
        for more in (tuple, self._round_counts, self._detours, self._pairs):
            self._queue += more()
            while self._queue and len(self._runs) < MAX_RUNS and not self._runner.is_spent:
                self._pursue(self._queue.popleft())
        given_up = list(dict.fromkeys(lead.goal for lead in self._queue if self._is_open(lead.goal)))
        runs = list(self._runs)
        return covered(
            self._runner, runs, leftovers(self._runner, runs, given_up, self._missed()), self._contract, quick
        )

    def _missed(self) -> list[Arm]:
        return [goal for goal in self._starts if isinstance(goal, Arm) and goal not in self._had]

    def _detours(self) -> Iterator[Lead]:
        return (lead for arm in self._missed() for lead in behind_loops(self._runner, arm))

    def _round_counts(self) -> Iterator[Lead]:
        runner = self._runner
        reaching = reaching_counts(self._runs, self._relevance) if runner.lowered else ()
        return (
            Lead(RoundCount(each), runner.base.given(each, runner.base.size))
            for each in runner.lowered
            if each in reaching
        )

    def _affordable(self) -> Run:
        """Starts afresh with fewer trips if round sizes would leave no steps for anything else."""
        runner, run = self._runner, self.settle()
        if runner.meter.steps * FEWEST_RUNS > runner.meter.limit and (counts := outer_counts(run)):
            runner.lower(counts)
            for found in (self._runs, self._met, self._had, self._varying):
                found.clear()
            return self.settle()
        return run

    def settle(self) -> Run:
        """Finds the base: round values that meet the kernel's assumptions, and that send no lanes home early."""
        runner, waived = self._runner, frozenset[object]()

        def as_base(world: World) -> World:
            runner.base = world.as_base(waived)
            return runner.base

        world = runner.base
        for _ in range(MAX_REPAIRS):
            run = self._repaired(world, as_base)
            if run.ruled_out:
                waived |= {node for node, decision in run.assumptions.items() if decision.outcome is not TAKEN}
                self._solver.assumptions.clear()
                continue
            self._keep(run)
            if (better := next(self._going_on(run), None)) is None:
                break
            world = better
        if run.ruled_out:
            self._keep(run)
        return run

    def _going_on(self, run: Run) -> Iterator[World]:
        """Worlds in which lanes that all left at a test stay, by other data, a switch, or another round size."""
        for branch, visits in run.visits.items():
            first = visits.first
            if (
                first.outcome is SPLIT
                or not branch.always_leaves[first.outcome is SKIPPED]
                or all(branch.always_leaves)
            ):
                continue
            stay = Arm(branch, SKIPPED if first.outcome is TAKEN else TAKEN)
            ends_kernel = self._relevance.program.exit in branch.unit.escapes
            if stay not in self._had and (ends_kernel or first.term.cause) and orders(branch, self._relevance):
                world = self._solver.solve(condition_of(first, stay.outcome), run.world)
                changed = (
                    {each: value for each, value in world.chosen.items() if run.world.value_of(each) != value}
                    if world
                    else {}
                )
                if world is not None and changed and all(_is_plain(each, value) for each, value in changed.items()):
                    yield world

    def _within_bounds(self, run: Run) -> Run | None:
        """An overrun hides what else is wrong with its array, so the counts that cause one are lowered."""
        inputs = (each for limit in run.outgrown.values() for each in limit.inputs)
        counts = sorted({each.family for each in inputs if each.origin <= Origin.DATA}, key=lambda each: each.number)
        found = self._runner.largest(run, counts, lambda other: any(limit.inputs for limit in other.outgrown.values()))
        if found is None:
            return None
        self._contract = dict.fromkeys(counts, found[0])
        self._keep(found[1])
        return found[1]

    def _repaired(self, world: World, prepare: Callable[[World], World] = lambda world: world) -> Run:
        runner = self._runner
        runner.meter.alarm = runner.meter.steps + LONG_RUN, lambda: self._look_for_collisions(runner.executor.events)
        run = runner.repaired(world, prepare)
        runner.meter.alarm = None
        return run

    def _look_for_collisions(self, events: list[Event]) -> None:
        stores = {each.node for each in set(events) if each.__class__ is Touch and each.collision}
        if self._followed is not None and not stores <= self._followed:
            raise _Collision(stores)

    def _keep(self, run: Run) -> None:
        self._look_for_collisions(run.events)
        self._runs[run] = None
        for branch, visits in run.visits.items():
            if visits.first.term.varies and not visits.first.term.scattered:
                self._varying.add(branch)
            if TAKEN in visits.outcomes:
                self._met.add(AllLanes(branch))
            outcomes = (TAKEN, SKIPPED, SPLIT) if SPLIT in visits.outcomes else visits.outcomes
            self._had.update(Arm(branch, outcome) for outcome in outcomes)

    def _take_goals(self, run: Run) -> None:
        if run.world is self._runner.base:
            self._met |= {Arm(branch, each) for branch, visits in run.visits.items() for each in visits.outcomes}
        for lead in leads(run, self._relevance, self._solver, self._is_open):
            self._offer(lead)

    def _offer(self, lead: Lead) -> None:
        """A test that cannot be solved from one world may be from another, in which its inputs differ."""
        starts = self._starts.setdefault(lead.goal, set())
        tests = (each.test for each in lead.conditions)
        start = tuple((test, *map(lead.world.value_of, test.inputs)) for test in tests)
        if start not in starts and len(starts) < MAX_LEADS:
            starts.add(start)
            self._queue.append(lead)

    def _is_open(self, goal: Goal) -> bool:
        return goal not in self._met and (goal not in self._had or self._is_switch(goal))

    def _is_switch(self, goal: Goal) -> bool:
        """It changes what all lanes do to shared memory. In one run, such changes might hide each other's faults."""
        if not isinstance(goal, Arm) or goal.outcome is SPLIT:
            return False
        return goal.branch not in self._varying and (
            orders(goal.branch, self._relevance) or bool(goal.branch.unit.writes)
        )

    def _pursue(self, lead: Lead) -> None:
        if not self._is_open(lead.goal) or (world := self._runner.solved(lead.conditions, lead.world)) is None:
            return
        if isinstance(lead.goal, Arm) and not self._is_switch(lead.goal) and lead.goal.branch.trip is None:
            world = self._merged(world, list(lead.conditions))
        run = self._repaired(world)
        if run.ruled_out:
            return
        is_new = run not in self._runs
        self._keep(run)
        if not isinstance(lead.goal, Arm) or lead.goal in self._had:
            self._met.add(lead.goal)
        if isinstance(lead.goal, Arm) and self._is_switch(lead.goal) and lead.goal in self._met:
            self._switches.append((lead.goal, lead.conditions[0], run.world))
        if is_new:
            fuller = self._won_back(lead.goal, list(lead.conditions), run) if isinstance(lead.goal, Arm) else None
            for each in (fuller, run) if fuller else (run,):
                self._take_goals(each)

    def _won_back(self, goal: Arm, kept: list[Condition], run: Run) -> Run | None:
        """The value that met a goal may also have turned off other code, in which its effect would show."""
        for branch, usual in self._runner.run(self._runner.base).visits.items():
            visits, outcome = run.visits.get(branch), usual.first.outcome
            if visits is None or branch.unit is goal.branch.unit or visits.outcomes & {outcome, SPLIT}:
                continue
            hidden = hidden_by(Arm(branch, outcome), self._relevance)
            units = self._relevance.order[hidden.start : hidden.stop]
            if any(isinstance(unit.node, Access) and unit.holds & SHARED for unit in units):
                both = self._runner.solved((condition_of(visits.first, outcome),), run.world, kept)
                if both is None or (fuller := self._repaired(both)).ruled_out or fuller in self._runs:
                    return None
                self._keep(fuller)
                return fuller
        return None

    def _merged(self, world: World, kept: list[Condition]) -> World:
        """Takes along whichever other edges fit. One that changes which barriers run has a run to itself."""
        taken = set()
        for lead in self._queue:
            goal = lead.goal
            if isinstance(goal, Arm) and goal not in taken and self._is_open(goal) and not self._is_switch(goal):
                is_light = goal.branch.trip is None and not goal.branch.skips_barrier
                if is_light and (both := self._runner.solved(lead.conditions, world, kept)) is not None:
                    world = both
                    kept += lead.conditions
                    taken.add(goal)
        return world

    def _pairs(self) -> Iterator[Lead]:
        switches = [each for each in self._switches if each[0].branch.trip is None]
        barriers = [each for each in switches if each[0].branch.unit.holds & BARRIER or each[0].branch.skips_barrier]
        # Loops count too: a barrier may be missed only after a second trip, or at one turn of a ring of buffers.
        for (barrier, first, world), (other, second, _) in product(barriers, self._switches):
            is_apart = barrier.branch is not other.branch and first.test.inputs.isdisjoint(second.test.inputs)
            if is_apart and (both := self._runner.solved((second,), world, [first])) is not None:
                yield Lead(Together(barrier, other), both)


def _is_plain(source: Input, value: object) -> bool:
    is_round = isinstance(value, int) and (value % PLAIN_SIZE == 0 or value == 1)
    return source.origin is Origin.DATA or (source.origin is Origin.ARGUMENT and is_round)
