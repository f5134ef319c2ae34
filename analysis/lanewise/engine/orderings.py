"""Runs a pipelined kernel for its ordering alone, with sizes that are just large enough to repeat its loops."""

from collections.abc import Callable, Iterable, Mapping
from math import lcm, prod

from lanewise.emulate.faults import OutOfBounds
from lanewise.emulate.launch import emulate
from lanewise.emulate.machine import OutOfSteps
from lanewise.emulate.pipelines.record import Fatal
from lanewise.emulate.schedules import Schedule
from lanewise.emulate.setups import Setup, Unfit
from lanewise.emulate.statements import Broken
from lanewise.explore import sizes
from lanewise.explore.coverage import outline
from lanewise.explore.sizes import Choice
from lanewise.ir.build import with_arguments
from lanewise.ir.nodes import Node
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.launches.grounds import rests_on_guesses
from lanewise.rules.launches.pipelines import depth, schedules
from lanewise.simulate.relevance import Relevance

# To begin with: a size that bounds an innermost loop, and one that bounds a loop around that.
INNER_SIZE, OUTER_SIZE = 512, 2048
FEW_GROUPS, OUTER_SIZE_OF_FEW = 64, 256  # Each of them has more tiles to take.
MAX_GROWTHS = 8
MAX_SIZE, MAX_GROUPS = 1 << 24, 1 << 12


def orderings(kernel: Kernel, limit: float, cancelled: Callable[[], bool]) -> list[Trial]:
    """Of the first cluster and perhaps the last, unless the launches so far have shown as much."""
    first = kernel.trials[0] if kernel.trials else None
    if first and _is_enough(kernel, first):
        return []
    first_runner = _Runner(limit, cancelled)
    if reduced := first_runner.reduced(kernel):
        return [reduced]
    choice = next(sizes.choices(kernel.program))[0]
    tied = choice.arguments.keys() - choice.free
    starts = {
        name: lcm(sizes.round_size(kernel.program.launch), size)
        for name, size in _starts(kernel, choice.arguments).items()
        if name in tied
    }
    choice = sizes.allowed(kernel.simulation, Choice(choice.arguments | starts, free=choice.free))
    trial = _Runner(limit, cancelled).deepened(kernel, choice, {})
    trial.steps += first_runner.steps  # The file pays for a run that was of no use, too.
    return [trial]


class _Runner:
    def __init__(self, limit: float, cancelled: Callable[[], bool]) -> None:
        self.limit = limit
        self.cancelled = cancelled
        self._fitting: list[Schedule] = []  # It is likely to fit larger sizes too.
        self.steps = 0.0

    def deepened(self, kernel: Kernel, choice: Choice, most: Mapping[str, float]) -> Trial:
        trial = self._run(kernel, choice, is_reduced=bool(most))
        for _ in range(MAX_GROWTHS):
            given, growths = trial.choice.arguments, depth.growths(kernel, trial)
            grown = {name: min(given[name] * times, most.get(name, MAX_SIZE)) for name, times in growths.items()}
            if given | grown == given or _has_outgrown(trial, grown) or self.steps > 2 * self.limit:
                break
            larger = self._run(
                kernel,
                Choice(_past_the_grid(kernel, given, given | grown, most), choice.ragged, choice.free),
                is_reduced=bool(most),
            )
            if not _shows_more(larger, trial):
                break
            trial = larger
        trial.steps = self.steps
        return trial

    def reduced(self, kernel: Kernel) -> Trial | None:
        """The host's own sizes may take minutes. Halving them keeps what they leave over a count of stages."""
        launch = kernel.program.launch
        if (program := launch.with_open_sizes and launch.with_open_sizes()) is None:
            return None
        twin = Kernel(outline(Relevance(program)), kernel.target, kernel.sources, kernel.inactive)
        given = {name: value for name, value in launch.passed.items() if name not in program.launch.passed}
        choice = next(sizes.choices(program))[0]
        least = _starts(twin, choice.arguments)
        starts = {name: _halved(int(given[name]), size) for name, size in least.items() if name in given}
        if given | starts == given or depth.trips_follow_position(twin):
            return None
        free = tuple([name for name in choice.free if name not in given])
        trial = self.deepened(twin, Choice(choice.arguments | given | starts, free=free), given)
        if trial.outcome is None or isinstance(trial.outcome.stop, Broken):
            return None
        trial.is_reduced, kernel.reduced, twin.trials = True, twin, [trial]
        return trial

    def _run(self, kernel: Kernel, choice: Choice, *, is_reduced: bool) -> Trial:
        """A fault may come of a schedule that the kernel reads otherwise than we meant, so it waits for the others."""
        faulty, began = None, self.steps
        for schedule in dict.fromkeys([*self._fitting, *schedules.candidates(kernel)]):
            trial = self._run_with(kernel, choice, schedule, is_reduced=is_reduced)
            if trial.outcome is None or self.steps - began > self.limit:
                break
            if isinstance(trial.outcome.stop, Broken) and trial.outcome.stop.node in kernel.program.body:
                return trial  # By the arguments alone, before any data is read.
            if not trial.outcome.stop and not schedules.short_loops(kernel, trial):
                self._fitting = [schedule]
                return trial
            faulty = faulty or (trial if _is_fatal(trial) else None)
            if faulty and trial.outcome.setup.cluster == (1, 1, 1):
                break  # It takes several blocks to disagree on their counts.
        return faulty or self._run_with(kernel, choice, None, is_reduced=is_reduced)

    def _run_with(self, kernel: Kernel, choice: Choice, schedule: Schedule | None, *, is_reduced: bool) -> Trial:
        """With reduced sizes, the grid is still the host's, so its last cluster means nothing."""
        try:
            setup = Setup(kernel.program, choice.arguments, is_pipelined=True, is_sample=True, schedule=schedule)
        except Unfit as error:
            trial = Trial(choice, None, self.cancelled, str(error))
        else:
            launch = kernel.program.launch
            ends_differ = bool(launch.views or launch.allocations) or kernel.once(depth.follows_position)
            x, y, z = (size - 1 if ends_differ and not is_reduced else 0 for size in setup.grid)
            trial = Trial(
                choice,
                emulate(setup, self.limit, self.cancelled, only=[(0, 0, 0), (x, y, z)], flow=kernel.dataflow),
                self.cancelled,
            )
        trial.is_for_ordering = True
        self.steps += trial.steps
        return trial


def _shows_more(larger: Trial, trial: Trial) -> bool:
    if _has_ended(trial) and (larger.outcome is None or isinstance(larger.outcome.stop, Broken)):
        return False
    if _is_fatal(trial) and (_is_fatal(larger) or not _has_ended(larger)):
        return False  # It was not for want of trips.
    return _stopping_place(trial) is None or _stopping_place(trial) is not _stopping_place(larger)


def _is_enough(kernel: Kernel, trial: Trial) -> bool:
    """Where a launch that nobody described has stopped short of a fault, no hint says so."""
    stop = trial.outcome.stop if trial.outcome else None
    overruns = {each.node for each in trial.faults(OutOfBounds) if not rests_on_guesses(kernel, trial, each.node)}
    is_silent = stop and not _is_fatal(trial) and stop.node not in overruns
    if not _has_ended(trial) or (is_silent and not kernel.program.launch.is_declared):
        return False
    return not depth.growths(kernel, trial) and not kernel.once(schedules.loaded_loops)


def _starts(kernel: Kernel, names: Iterable[str]) -> dict[str, int]:
    groups = _groups(kernel, dict.fromkeys(names, OUTER_SIZE))
    outer = OUTER_SIZE if groups >= FEW_GROUPS else OUTER_SIZE_OF_FEW
    loops = sorted(kernel.once(depth.bounded_loops).values(), key=lambda loop: not loop.is_innermost)
    return {name: INNER_SIZE if loop.is_innermost else outer for loop in loops for name in loop.arguments}


def _groups(kernel: Kernel, arguments: Mapping[str, float]) -> int:
    return prod(getattr(with_arguments(size, arguments), "value", 1) for size in kernel.program.launch.grid or ())


def _past_the_grid(
    kernel: Kernel, given: dict[str, float], grown: dict[str, float], most: Mapping[str, float]
) -> dict[str, float]:
    """While the grid grows as fast as the tiles do, no workgroup gets a second one, so those sizes need no run."""
    loops = kernel.once(depth.bounded_loops).values()
    outer, inner = (
        set[str]().union(*[each.arguments for each in loops if each.is_innermost is kind]) for kind in (False, True)
    )
    names = sorted((outer - inner).intersection(given, sizes.arguments_in(kernel.program.launch.grid or ())))
    larger = dict(grown)
    while (
        1
        < prod(larger[name] / given[name] for name in names)
        <= _groups(kernel, larger) / max(_groups(kernel, given), 1)
    ):
        name = min(names, key=larger.__getitem__)
        larger[name] *= 2
        if larger[name] > most.get(name, MAX_SIZE) or _groups(kernel, larger) > MAX_GROUPS:
            return grown
    return larger


def _halved(size: int, least: int) -> int:
    while size >= 2 * least and size % 2 == 0:
        size //= 2
    return size if size < 4 * least else size % least + least


def _has_outgrown(trial: Trial, grown: Mapping[str, float]) -> bool:
    """Its grid grows with these sizes, so no workgroup gets more to do."""
    if trial.outcome is None or prod(trial.outcome.setup.grid) < MAX_GROUPS:
        return False
    return set(grown) <= set(sizes.arguments_in(trial.outcome.setup.program.launch.grid or ()))


def _has_ended(trial: Trial) -> bool:
    """In a way that other sizes or more steps would not change."""
    return trial.outcome is not None and not isinstance(trial.outcome.stop, OutOfSteps | Broken)


def _stopping_place(trial: Trial) -> Node | None:
    """Where it met what we cannot follow."""
    return trial.outcome.stop.node if trial.outcome and trial.outcome.stop and _has_ended(trial) else None


def _is_fatal(trial: Trial) -> bool:
    return trial.outcome is not None and isinstance(trial.outcome.stop, Fatal)
