"""Adds what whole launches show to a kernel's findings."""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.rules import global_race, incomplete_analysis, index_overflow, unwritten_output, wrong_result
from lanewise.rules.core.circumstances import under_inference
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.launches import overruns, shortfalls, unwritten_data

_CHECKS = (
    overruns.in_launch,
    index_overflow.in_launch,
    unwritten_data.in_launch,
    global_race.in_launch,
    unwritten_output.in_launch,
    wrong_result.in_launch,
    shortfalls.in_launch,
)


def added_to(quick: list[Finding], kernel: Kernel) -> list[Finding]:
    """The quick run's findings and the launches' own, with one for what both show."""
    if kernel.covered:
        lapsed = {each.message for each in incomplete_analysis.check(kernel)}
        quick = [each for each in quick if each.message not in lapsed]
        quick += incomplete_analysis.check(kernel, kernel.covered)
    found = quick + list(shortfalls.of_description(kernel))
    for finding in (under_inference(kernel, each) for each in _findings(kernel)):
        twins = [each for each in found if each.rule == finding.rule and _places(each) & _places(finding)]
        if not any(each.severity >= finding.severity for each in twins):
            found = [*(each for each in found if each not in twins), finding]
    return found


def _findings(kernel: Kernel) -> Iterator[Finding]:
    for trial in kernel.trials:
        if kernel.is_pipelined or (trial.outcome and trial.outcome.pipeline):
            from lanewise.rules.dispatch import pipelines  # Few kernels need it, and it takes time to load.

            yield from pipelines.in_launch(kernel.as_run_in(trial), trial)
        checks = (shortfalls.in_launch,) if trial.is_reduced else _CHECKS
        for check in (unwritten_data.in_launch,) if trial.only_unwritten else checks:
            yield from check(kernel, trial)


def _places(finding: Finding) -> set[object]:
    return {span.key for span in (finding.span, *finding.echoes)}
