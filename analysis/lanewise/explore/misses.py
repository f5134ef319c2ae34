"""The outcomes that no run had: which are impossible, which were beyond us, and which another way may reach."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanewise.explore.goals import Arm, Goal, Lead, condition_of
from lanewise.explore.runner import Runner
from lanewise.explore.solver import Solver
from lanewise.simulate.relevance import SHARED
from lanewise.simulate.slices import tests_behind
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import SKIPPED, SPLIT, TAKEN, Run


class Leftovers(Struct):
    given_up: Sequence[Goal]  # When a budget ended.
    missed: Sequence[Arm]
    unsolved: Sequence[Arm]  # Those that were missed and may well be possible.


def leftovers(runner: Runner, runs: list[Run], given_up: Sequence[Goal], missed: Sequence[Arm]) -> Leftovers:
    missed = [arm for arm in missed if not _is_outside_grid(runner, runs, arm)]
    return Leftovers(given_up, missed, [arm for arm in missed if _is_beyond_us(runner, runs, arm)])


def behind_loops(runner: Runner, arm: Arm) -> Iterator[Lead]:
    """Loops may use up the count that a later test needs, and they do so in a way that no term shows."""
    if not arm.branch.unit.holds & SHARED:
        return
    run, earlier = runner.run(runner.base), tests_behind(runner.relevance, arm.node)
    while arm.branch in run.visits and not runner.is_spent:
        condition = condition_of(run.visits[arm.branch].first, arm.outcome)
        if (world := runner.solved([condition], run.world)) is not None:
            yield Lead(arm, world, (condition,))
            return
        ran = (branch for branch, visits in run.visits.items() if branch.trip == 0 and visits.first.outcome is TAKEN)
        loop = next((branch for branch in ran if branch.unit in earlier), None)
        if loop is None or (world := runner.solved([condition_of(run.visits[loop].first, SKIPPED)], run.world)) is None:
            return
        run, earlier = runner.repaired(world), earlier - {loop.unit}


def _is_outside_grid(runner: Runner, runs: list[Run], arm: Arm) -> bool:
    """Only another workgroup could have it, and we have tried the grid from end to end."""
    inputs = {source for run in runs if arm.branch in run.visits for source in run.visits[arm.branch].first.term.inputs}
    return all(each.origin is Origin.GROUP_ID and runner.relevance.program.grid[each.axis] for each in inputs)


def _is_beyond_us(runner: Runner, runs: list[Run], arm: Arm) -> bool:
    """A barrier's test that we could not turn with nothing else to meet. Other misses are mostly impossible."""
    if not arm.branch.uniform or arm.branch.trip is not None or arm.outcome is SPLIT:
        return False
    run = next(run for run in runs if arm.branch in run.visits)
    alone = replace(condition_of(run.visits[arm.branch].first, arm.outcome), guard=None)
    has_arguments = any(source.origin is Origin.ARGUMENT for source in alone.test.inputs)
    return has_arguments and Solver(runner.solver.algebra).solve(alone, run.world) is None
