"""Decides which launches of a kernel are run whole, and how far."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from lanewise.emulate.faults import Misaligned
from lanewise.emulate.launch import STEPS_TO_COMPILE, emulate
from lanewise.emulate.setups import Setup, Unfit
from lanewise.emulate.statements import Broken
from lanewise.explore import sizes
from lanewise.explore.sizes import Choice
from lanewise.findings import Finding, Severity
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.dispatch import launches

DECLARED_STEPS = 20_000_000
# For a launch that only the source gives, and for all such launches of a file.
FOUND_STEPS, FILE_STEPS = 100_000, 400_000
PIPELINE_STEPS, FILE_PIPELINE_STEPS = 4_000_000, 30_000_000  # Likewise, where no other run can order the accesses.


class Budget(Struct):
    """For the launches of one kernel."""

    has_found: bool  # Whether those that only the source gives are run.
    pipeline_steps: float

    @classmethod
    def after(cls, spent: float) -> "Budget":
        return cls(spent < FILE_STEPS, min(PIPELINE_STEPS, max(FILE_PIPELINE_STEPS - spent, FOUND_STEPS)))


def with_launches(kernel: Kernel, quick: list[Finding], cancelled: Callable[[], bool], spent: float) -> list[Finding]:
    """`spent`: steps, on the file's kernels so far."""
    is_endless = any(each.rule == "endless-loop" and each.severity is Severity.ERROR for each in quick)
    most = FOUND_STEPS if is_endless else DECLARED_STEPS
    budget = Budget.after(spent)
    kernel.trials = list(_trials(kernel, cancelled, budget, most))
    if kernel.is_pipelined:
        from lanewise.engine.orderings import orderings  # Few kernels need it, and it takes time to load.
        from lanewise.rules.launches.pipelines.schedules import covered

        kernel.trials += orderings(kernel, min(most, budget.pipeline_steps), cancelled)
        kernel.covered = {span for each in kernel.trials for span in covered(kernel.as_run_in(each), each)}
    return launches.added_to(quick, kernel)


def with_contents(setup: Setup, limit: int, kernel: Kernel, quick: list[Finding]) -> list[Finding]:
    """For the one launch that a caller gives whole."""
    setup = Setup(setup.program, setup.arguments, setup.contents, is_pipelined=kernel.is_pipelined)
    kernel.trials = [Trial(Choice({}), emulate(setup, limit, flow=kernel.dataflow), lambda: False)]
    return launches.added_to(quick, kernel)


def _trials(kernel: Kernel, cancelled: Callable[[], bool], budget: Budget, most: int) -> Iterator[Trial]:
    launch = kernel.program.launch
    if launch.is_declared and launch.grid and not sizes.lacking(launch):
        limit = most
    elif not launch.is_declared and sizes.is_worth_running(launch) and budget.has_found and _is_small(kernel):
        limit = FOUND_STEPS
    else:
        return
    for alternatives in sizes.choices(kernel.program):
        tried = (_trial(kernel, choice, limit, cancelled) for choice in alternatives)
        if trial := next((each for each in tried if not (each.choice.ragged and _is_ruled_out(each))), None):
            yield trial
    if not launch.views and not kernel.is_pipelined and (choice := _leaving_unwritten(kernel)):
        trial = _trial(kernel, choice, limit, cancelled)
        trial.only_unwritten = True
        yield trial


def _is_small(kernel: Kernel) -> bool:
    """One with tensor maps has tiles that are too large."""
    return not kernel.program.launch.maps and STEPS_TO_COMPILE * len(kernel.dataflow.nodes) < FOUND_STEPS


def _trial(kernel: Kernel, choice: Choice, limit: int, cancelled: Callable[[], bool]) -> Trial:
    try:
        setup = Setup(kernel.program, choice.arguments, is_pipelined=kernel.is_pipelined)
        return Trial(choice, emulate(setup, limit, cancelled, flow=kernel.dataflow), cancelled)
    except Unfit as error:
        return Trial(choice, None, cancelled, str(error))


def _is_ruled_out(trial: Trial) -> bool:
    """A kernel that nobody described, and that moves vectors, is plainly meant for sizes that keep them aligned."""
    if trial.outcome is None or isinstance(trial.outcome.stop, Broken):
        return True
    return not trial.outcome.setup.program.launch.is_declared and any(trial.faults(Misaligned))


def _leaving_unwritten(kernel: Kernel) -> Choice | None:
    """Arguments with which the quick run read shared memory that nothing wrote. Where does that value go?"""
    runner = kernel.simulation.runner
    run = next((run for run in kernel.simulation.runs if kernel.hazards_of(run).unwritten), None)
    if runner is None or run is None:
        return None
    arguments = sizes.found_in(runner, run)
    steered = tuple([source.name for source in runner.steering(run) if source.name in arguments])
    return Choice(arguments, steered) if steered else None
