"""Whether a launch that was run has a result that can be handed back."""

from collections.abc import Collection
from math import prod

from lanewise.api.errors import CannotRun, KernelFault, problems
from lanewise.config.resolver import Resolution
from lanewise.emulate.faults import OutOfBounds, Tainted
from lanewise.emulate.launch import Outcome
from lanewise.emulate.shadows import Flaw
from lanewise.engine import Analysis
from lanewise.findings import Finding, Severity
from lanewise.ir.nodes import Space
from lanewise.rules.core.trials import Trial
from lanewise.rules.registry import COVERAGE_RULES

# The numbers would be those of the one order in which we happen to run the lanes, so a warning is enough.
ORDERING_RULES = ("missing-barrier", "missing-async-wait", "global-race", "overlapping-store", "missing-proxy-fence")


def sure_outcome(
    name: str, analysis: Analysis, resolution: Resolution, limit: int, ordering_rules: Collection[str] = ORDERING_RULES
) -> Outcome:
    """Of the analysis's one launch. Raises `KernelFault`, also for a warning of those rules, and `CannotRun`."""
    findings = resolution.reported(analysis.findings)
    trials = [trial for each in analysis.kernels for trial in each.trials]
    _require_given(trials)
    if faults := [each for each in findings if _is_fault(each, resolution, ordering_rules)]:
        raise KernelFault(f"`{name}` has {'a fault' if len(faults) == 1 else 'faults'}.", problems(faults))
    if not trials or (outcome := trials[0].outcome) is None:
        raise CannotRun(f"`{name}` was not run.", problems(findings))
    if why := _doubt(trials[0], outcome, limit):
        telling = [each for each in findings if each.rule in COVERAGE_RULES or each.severity > Severity.HINT]
        raise CannotRun(f"`{name}` has no sure result: {why}.", problems(telling))
    return outcome


def _require_given(trials: list[Trial]) -> None:
    """A buffer that the caller left out has no bytes, and that is not the kernel's fault."""
    for trial in trials:
        for overrun in trial.faults(OutOfBounds):
            is_used = overrun.node.kind != "load" or any(trial.uses(Flaw.OUT_OF_BOUNDS))
            if overrun.region.space is not Space.SHARED and not trial.views_of(overrun.region) and is_used:
                raise CannotRun(f"The kernel uses the buffer `{overrun.region.name}`: give it in `args`.")


def _is_fault(finding: Finding, resolution: Resolution, ordering_rules: Collection[str]) -> bool:
    if finding.rule in COVERAGE_RULES:
        return False  # They speak of the checks, and `_doubt` of the numbers.
    is_ordering = finding.rule in ordering_rules and finding.rule not in resolution.severities
    return finding.severity >= (Severity.WARNING if is_ordering else Severity.ERROR)


def _doubt(trial: Trial, outcome: Outcome, limit: int) -> str:
    """Why the buffers may not be what a device would leave. No setting or comment silences these."""
    tainted = next(trial.faults(Tainted), None)
    doubt = outcome.stop.doubt if outcome.stop else tainted and tainted.doubt
    if doubt and doubt.flaw is Flaw.OPEN:
        return f"it needs `{doubt.cause}`, so give that in `args`"
    if outcome.stop:
        return outcome.stop.why
    if not outcome.is_whole:
        groups = prod(outcome.setup.grid)
        return f"its {groups:,} workgroups are past the limit on lanes, or on steps (`max_steps={limit:_}`)"
    if tainted:
        unwritten = " that nothing wrote" * (tainted.doubt.flaw is Flaw.UNWRITTEN)
        return f"{trial.place(tainted.region, tainted.offset)} depends on {tainted.doubt.cause}{unwritten}"
    return ""
