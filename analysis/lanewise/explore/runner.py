"""Runs a kernel in any world, once, for the explorer and for whoever wants to know what a fault depends on."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from lanewise.explore.solver import Condition, Solver, Want
from lanewise.simulate.executor import Executor
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Meter
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.terms import Input, Origin
from lanewise.simulate.trace import TAKEN, Run
from lanewise.simulate.world import World

MAX_STEPS = 1_500_000
# Once a file's kernels have taken this many steps between them, each further one gets the fewer.
FILE_STEPS, LATE_STEPS = 4_500_000, 150_000
MAX_REPAIRS = 16  # Of a world, to meet assumptions.
SOLVING_STEPS = 40  # What one search is charged.
ROUND_SIZE = 1024


class Runner:
    def __init__(self, relevance: Relevance, cancelled: Callable[[], bool], steps: int) -> None:
        self.relevance = relevance
        self.meter = Meter(steps, cancelled)
        self.executor = Executor(relevance, self.meter)
        self.solver = Solver(self.executor.algebra)
        self.base = World(ROUND_SIZE * relevance.odd_tile_factor, {})
        self.lowered: list[Input] = []  # Counts that are small in the base.
        self._runs: dict[object, Run] = {}

    def lower(self, counts: Mapping[Input, int]) -> None:
        """What was spent on the old base is not held against the new one."""
        self.lowered += counts
        self.base = self.base.having({**self.base.chosen, **counts}).as_base(self.base.waived)
        self.meter.steps = self.meter.checkpoint = 0

    @property
    def is_spent(self) -> bool:
        return self.meter.steps > self.meter.limit

    @property
    def has_inputs(self) -> bool:
        """Whether any world could give another run."""
        return any(run.visits or run.picks or run.unresolved for run in self._runs.values()) or bool(
            self.solver.algebra.inputs(Origin.ARGUMENT)
        )

    def run(self, world: World) -> Run:
        chosen = {source: value for source, value in world.chosen.items() if source.origin is not Origin.TRIP}
        key = world.size, frozenset(chosen.items()), world.base.waived, frozenset(world.base.chosen.items())
        if key not in self._runs:
            run = self._runs[key] = self.executor.run(world if chosen == world.chosen else world.having(chosen))
            for node, decision in run.assumptions.items():
                condition = Condition(decision.term, Want.ALL_PASS, decision.guard, decision.mask)
                self.solver.assumptions.setdefault(node, condition)
        return self._runs[key]

    def solved(self, conditions: Iterable[Condition], start: World, kept: Sequence[Condition] = ()) -> World | None:
        world: World | None = start
        for condition in conditions:
            self.meter.steps += SOLVING_STEPS
            world = None if world is None else self.solver.solve(condition, world, kept)
        return world if world is not None and self.solver.allows(world) else None

    def repaired(self, world: World, prepare: Callable[[World], World] = lambda world: world) -> Run:
        """The run in the nearest world that meets the kernel's assumptions. If there is none, it is `ruled_out`."""
        run = self.run(prepare(world))
        for _ in range(MAX_REPAIRS):
            broken = next((each for each in run.assumptions.items() if each[1].outcome is not TAKEN), None)
            if broken is None:
                break
            node, decision = broken
            condition = self.solver.assumptions[node] = Condition(
                decision.term, Want.ALL_PASS, decision.guard, decision.mask
            )
            if (better := self.solver.solve(condition, run.world)) is None:
                break
            run = self.run(prepare(better))
        return run

    def steering(self, run: Run) -> dict[Input, Known]:
        """How its world differs from the base."""
        world, base = run.world, self.base
        values = {source: world.value_of(source) for source in (*world.chosen, *base.chosen)}
        return {source: value for source, value in values.items() if value != base.value_of(source)}

    def attempt(self, steering: Mapping[Input, Known], scale: int = 1, *, trusted: bool = False) -> Run | None:
        """The base with these values, and its other sizes scaled. None: the run shows nothing, as it did not end.

        `trusted`: addresses may follow these values, as they do round ones.
        """
        world = self.base.having({**self.base.chosen, **steering}, self.base.size * scale)
        run = self.run(world.as_base(self.base.waived) if trusted else world)
        return None if run.ruled_out or run.exhausted else run

    def largest(
        self, run: Run, counts: Iterable[Input], fails: Callable[[Run], bool], *, trusted: bool = False
    ) -> tuple[int, Run] | None:
        """The greatest value of some counts that is below theirs in a run that fails, and at which it does not."""
        counts, steering = list(counts), self.steering(run)
        values = [value for each in counts if isinstance(value := run.world.value_of(each), int)]
        found, low, high = None, 0, max(values, default=0)
        while high - low > 1 and not self.is_spent:
            middle = (low + high) // 2
            other = self.attempt(steering | dict.fromkeys(counts, middle), trusted=trusted)
            if other is None or fails(other):
                high = middle
            else:
                found, low = (middle, other), middle
        return found
