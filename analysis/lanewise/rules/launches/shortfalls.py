"""Says how far a launch that the user described was not checked."""

from collections.abc import Iterator
from math import prod

from lanewise.emulate.faults import Stop, Tainted
from lanewise.emulate.machine import OutOfSteps
from lanewise.emulate.shadows import Flaw
from lanewise.emulate.statements import Broken
from lanewise.explore.sizes import lacking
from lanewise.findings import Finding, Missing
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.launches.grounds import is_steered_by_data, rests_on_free_arguments, steering_buffer
from lanewise.source.spans import Span


def of_description(kernel: Kernel) -> Iterator[Finding]:
    launch, name = kernel.program.launch, kernel.program.name.partition("<")[0]
    if launch.is_declared and launch.grid is None:
        yield _request(kernel, f"Nothing gives the grid of `{name}`: give it with --grid.", Missing("grid"))
    elif launch.is_declared and (names := lacking(launch)):
        listed = ", ".join(f"`{each}`" for each in names)
        message = (
            f"The grid of `{name}` is made for some {listed}: give them with --set, or give the grid in their terms."
        )
        yield _request(kernel, message, *[Missing("set", each) for each in names])


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    program, outcome = kernel.program, trial.outcome
    formula, compared = program.launch.formula, trial.comparison
    if not program.launch.is_declared and not trial.is_for_ordering:
        return
    if trial.is_explained:
        return
    if outcome is None or trial.unfit:
        yield _request(kernel, f"The launch of `{program.name}` was not checked: {trial.unfit}.")
    elif stop := outcome.stop:
        if stop.doubt and stop.doubt.flaw is Flaw.OPEN:
            yield _open(kernel, stop.doubt.cause)
        elif trial.choice.free and (isinstance(stop, Broken | OutOfSteps) or _is_their_doing(kernel, trial, stop)):
            yield _open(kernel, *trial.choice.free)
        elif isinstance(stop, Broken):
            yield _request(kernel, f"The launch of `{program.name}` was not run: {stop.why}.{trial.sizes()}")
        else:
            effect = ", so its synchronisation was not checked" * trial.is_for_ordering
            advice = " Give smaller sizes with --set." * (kernel.is_pipelined and isinstance(stop, OutOfSteps))
            yield _notice(
                f"The launch was not run to its end{effect}: {stop.why}.{advice}", (stop.site or program.site).span
            )
    elif not outcome.is_whole and not trial.is_for_ordering:
        counts = f"{outcome.groups:,} of its {prod(outcome.setup.grid):,}"
        message = (
            f"The launch is too large to run whole, so only the first and last workgroups of each axis ran ({counts})."
        )
        yield _notice(message, program.site.span)
    if formula is None or compared is None:
        return
    for each in trial.faults(Tainted):
        if compared.output in trial.views_of(each.region) and each.doubt.flaw is Flaw.OPEN:
            yield _open(kernel, each.doubt.cause)
        elif compared.output in trial.views_of(each.region):
            place = trial.place(each.region, each.offset)
            yield _notice(
                f"{place} was not held to the formula: it depends on {each.doubt.cause}.", each.node.site.span
            )
    if (compared.is_wrong.any() or not compared.is_written.all()) and (region := steering_buffer(kernel, trial)):
        message = f"The formula was not compared: the contents of `{region.name}`, which we made up, steer the kernel."
        yield _notice(message, program.site.span)


def _is_their_doing(kernel: Kernel, trial: Trial, stop: Stop) -> bool:
    """The values that we gave to arguments that nothing ties down may have led to it."""
    return (
        stop.node is not None
        and rests_on_free_arguments(kernel, trial, stop.node)
        and not is_steered_by_data(kernel, trial, stop.node)
    )


def _open(kernel: Kernel, *names: str) -> Finding:
    listed = ", ".join(f"`{each}`" for each in names)
    message = f"The launch of `{kernel.program.name}` needs {listed}: give {'them' if names[1:] else 'it'} with --set."
    return _request(kernel, message, *[Missing("set", each) for each in names])


def _request(kernel: Kernel, message: str, *missing: Missing) -> Finding:
    return graded("needs-configuration", message, kernel.program.site.span, [Notice()], missing=missing)


def _notice(message: str, span: Span) -> Finding:
    return graded("incomplete-analysis", message, span, [Notice()], cause=message)
