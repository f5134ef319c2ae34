"""Runs a program with round sizes, then with whatever arguments reach the rest of it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, product

from lanewise.ir import nodes as ir
from lanewise.simulate.branches import SKIPPED, TAKEN, Branch
from lanewise.simulate.machine import MAX_STEPS, Machine, OutOfSteps, RuledOut
from lanewise.simulate.relevance import Relevance, Unit
from lanewise.simulate.solver import Goal
from lanewise.simulate.statements import Statements
from lanewise.simulate.terms import Input, Origin
from lanewise.simulate.trace import Executed, Run, Simulation, Touch, Unresolved
from lanewise.simulate.world import World

MAX_RUNS = 24
MAX_ATTEMPTS = 2  # To solve for one outcome.
MAX_REPAIRS = 16  # Of the arguments, to satisfy assumptions.
# Once every arm was seen, tests are flipped one at a time while all runs together stay within these.
SPARE_STEPS, SPARE_RUNS = 4_000, 24
SOLVING_STEPS = 40  # What one search is charged.
ROUND_SIZE = 256


def simulate(relevance: Relevance, cancelled: Callable[[], bool] = lambda: False) -> Simulation:
    simulation = _Explorer(relevance, cancelled).explore()
    # Following stored values costs time, so it waits until lanes are seen to collide.
    colliding = [node for node, touches in simulation.touches.items() if any(touch.collision for touch in touches)]
    return _Explorer(Relevance(relevance.program, colliding), cancelled).explore() if colliding else simulation


def outline(relevance: Relevance) -> Simulation:
    """What a program holds, for one that cannot be run as configured."""
    simulation = _empty(relevance)
    simulation.unresolved = dict.fromkeys(simulation.shared_accesses, Unresolved("settings are missing", reached=False))
    return simulation


def _empty(relevance: Relevance) -> Simulation:
    kinds = (ir.Access, ir.Barrier, ir.Operation, ir.Unmodelled)
    live = [unit for unit in relevance.order if unit.kept and isinstance(unit.node, kinds)]
    return Simulation(
        program=relevance.program,
        live=[unit.node for unit in live],
        shared_accesses=[u.node for u in live if isinstance(u.node, ir.Access) and relevance.shared_targets(u.node)],
        settings_behind=cache(relevance.settings_behind),
        is_pooled_into=relevance.is_pooled_into,
    )


class _Explorer:
    def __init__(self, relevance: Relevance, cancelled: Callable[[], bool]) -> None:
        self.relevance = relevance
        self.machine = Machine(relevance, cancelled)
        statements = Statements(self.machine)
        self.body = statements.sequence(relevance.program.body)
        self.branches: list[Branch] = statements.expressions.branches
        self.ifs = statements.ifs
        self.skippers: set[Branch] = set()
        self.starts: list[tuple[World, list[Goal]]] = []  # Each run's world, and the goals that it was found for.
        self.met: list[Goal] = []
        self.runs: list[Run] = []
        self.tried: list[dict[Input, int]] = []

    def explore(self) -> Simulation:
        machine = self.machine
        try:
            self._run(machine.large)
            while len(self.tried) < MAX_RUNS:
                self._skip_barriers()
                if (world := self._next_world()) is None:
                    break
                self._run(world)
            self._try_combinations()
        except OutOfSteps as stop:
            machine.limits.append((stop.site or machine.program.site, f"{MAX_STEPS:,} simulation steps"))
            machine.skipped.append((0, len(self.relevance.order)))
            self._keep_run()
        return self._simulation()

    def _run(self, world: World, again: bool = False) -> None:
        machine = self.machine
        for _ in range(MAX_REPAIRS):
            if world.chosen in self.tried and not again:
                return
            machine.begin(world, frozenset(world.chosen) - world.shortened if self.runs else frozenset())
            self.tried.append(world.chosen)
            machine.steps += self.relevance.root.weight
            machine.poll(None)
            try:
                self.body()
            except RuledOut as broken:
                for memo in machine.memos:
                    memo.clear()
                repaired = machine.solver.solve(broken.goal, machine.world, []) if broken.goal else None
                if repaired is None and self.runs:
                    return
                if repaired is None:
                    machine.waived.add(broken.assumption)
                    machine.solver.assumptions.clear()
                    self.tried.pop()
                    continue
                world = repaired
                if not self.runs:
                    machine.large = World(
                        world.size, {s: v for s, v in world.chosen.items() if s not in world.shortened}
                    )
            else:
                self._keep_run()
                return

    def _keep_run(self) -> None:
        machine, world = self.machine, self.machine.world
        machine.directions.clear()
        self.starts.append((world, self.met))
        steered = {
            source: value
            for source, value in world.chosen.items()
            if source not in world.shortened and machine.large.chosen.get(source) != value
        }
        sizes = all(s.origin is not Origin.GROUP_ID and v > 0 and v % ROUND_SIZE == 0 for s, v in steered.items())
        ragged = machine.ragged or not machine.starved <= machine.fed
        is_round = sizes and not ragged
        chosen = {source.name: value for source, value in steered.items()}
        self.runs.append(Run(list(machine.events), chosen, machine.samples, ragged, is_round, machine.outgrown, world))

    def _skip_barriers(self) -> None:
        """Where data can skip the rest of a trip and its barriers, it does: on the first trip, then on all."""
        machine = self.machine
        for branch in self.branches:
            first = branch.first
            if first is None or first is branch.last or first[0].cause is None or branch in self.skippers:
                continue
            if branch.exclusive and any(branch.always_leaves) and branch.steering is None:
                self.skippers.add(branch)
                for insistent in (False, True):
                    machine.insistent = insistent
                    machine.directions[branch] = branch.always_leaves[0]
                    self._run(first[-1], again=True)
                machine.insistent = False

    def _try_combinations(self) -> None:
        """Flips one test at a time in each run so far, since a race may need one switch on and another off."""
        machine = self.machine
        branches = sorted((each for each in self.branches if each.orders), key=lambda each: not each.uniform)
        goals = [goal for branch in branches for outcome in (TAKEN, SKIPPED) for goal in branch.goals(outcome)]
        for (world, kept), goal in product(list(self.starts), goals):
            if machine.steps > SPARE_STEPS or len(self.tried) >= SPARE_RUNS:
                return
            machine.steps += SOLVING_STEPS
            others = [each for each in kept if each.condition is not goal.condition]
            flipped = machine.solver.solve(goal, world, others) if others else None
            if flipped is not None or (flipped := machine.solver.solve(goal, world, [])) is not None:
                self._run(flipped)

    def _next_world(self) -> World | None:
        """Arguments that give as many of the wanted outcomes as go together."""
        solver = self.machine.solver
        world: World | None = None
        met = self.met = []
        exclusive = False
        for branch in self.branches:
            for outcome in branch.wanted if branch.first else ():
                if branch.attempts.get(outcome, 0) >= MAX_ATTEMPTS or (exclusive and branch.exclusive):
                    continue
                found = self._solve(branch.goals(outcome), world, met)
                if found is not None or world is None:
                    branch.attempts[outcome] = branch.attempts.get(outcome, 0) + (1 if found else MAX_ATTEMPTS)
                if found is not None:
                    exclusive |= branch.exclusive
                    if found[1].condition.cause is not None and outcome in (TAKEN, SKIPPED):
                        self.machine.directions[branch] = outcome is TAKEN
                    world = found[0]
                    met.append(found[1])
                    break
        while world is None and self.machine.requests:
            goal = self.machine.requests.pop(0)
            world = solver.solve(goal, goal.world, [])
        return world

    def _solve(self, goals: Iterable[Goal], world: World | None, keep: list[Goal]) -> tuple[World, Goal] | None:
        for goal in goals:
            found = self.machine.solver.solve(goal, goal.world if world is None else world, keep)
            if found is not None:
                return found, goal
        return None

    def _simulation(self) -> Simulation:
        machine, simulation = self.machine, _empty(self.relevance)
        simulation.runs, simulation.limits = self.runs, list(dict.fromkeys(machine.limits))
        for event in dict.fromkeys(chain.from_iterable(chain(run.events, run.samples) for run in self.runs)):
            if isinstance(event, Touch):
                simulation.touches.setdefault(event.node, []).append(event)
            elif isinstance(event, Executed):
                simulation.executions.setdefault(event.node, []).append(event)
        simulation.unresolved, simulation.steps = machine.unresolved, machine.steps
        simulation.switches = {name for branch in self.branches for name in branch.switches()}
        hidden = list(self._hidden())
        live = []
        # Another call of the same function has shown what the access does.
        shown = {node.site for node in machine.reached if isinstance(node, ir.Access)}
        for access in simulation.shared_accesses:
            if access.site not in shown and self._may_be_live(self.relevance.units[access], hidden):
                simulation.unresolved[access] = Unresolved("we found no arguments that reach it", reached=False)
            touches = simulation.touches.get(access, ())
            if access in simulation.unresolved or any(touch.region.space is ir.Space.SHARED for touch in touches):
                live.append(access)
        simulation.shared_accesses = live
        simulation.unmodelled = [
            node
            for node in simulation.live
            if isinstance(node, ir.Unmodelled)
            and node in machine.reached
            and (
                node.synchronizes or node in self.relevance.targets or (node.anything and machine.program.memory.shared)
            )
        ]
        simulation.unmodelled += [
            ir.Unmodelled(site=loop.site or machine.program.site, what="waiting on a shared flag", synchronizes=True)
            for loop in self.relevance.spin_loops()
        ]
        return simulation

    def _may_be_live(self, unit: Unit, hidden: list[tuple[int, int]]) -> bool:
        if any(first <= unit.first <= last for first, last in self.machine.skipped):
            return True
        arm = unit
        while arm.parent is not None:
            branch = self.ifs.get(arm.parent)
            if (
                branch
                and branch.first is None
                and arm in arm.parent.arms
                and branch.arms_run == 2 - arm.parent.arms.index(arm)
            ):
                return False
            arm = arm.parent
        return any(first <= unit.first <= last for first, last in hidden)

    def _hidden(self) -> Iterator[tuple[int, int]]:
        """Ranges of units that arguments we did not find might reach. What else no run reached is dead."""
        for branch in self.branches:
            if branch.first is not None:
                yield from (branch.hides[outcome] for outcome in branch.wanted if outcome in branch.hides)
