"""Runs the kernels of one variant, and gives them to the rules."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct, structs

from lanewise.config.settings import Settings
from lanewise.engine.analysis import Examined, Variant
from lanewise.engine.status import over_launches, status_of
from lanewise.engine.widths import at_both_sizes
from lanewise.explore.coverage import outline
from lanewise.explore.explorer import explore, steps_after
from lanewise.findings import Finding
from lanewise.frontends.translation import Entry, Translation
from lanewise.rules import registry
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.dispatch import quick_runs
from lanewise.rules.needs_configuration import placeholders
from lanewise.simulate.machine import Cancelled
from lanewise.simulate.relevance import Relevance

MAX_LANES = 4096


class Effort(Struct):
    cancelled: Callable[[], bool]
    quick: bool = False
    spent: int = 0  # Steps, on the kernels so far.
    rules: Sequence[str] = registry.RULE_NAMES


class Spent(Struct, frozen=True):
    """Steps that count against a file's budgets."""

    quick: int = 0
    launches: float = 0

    @classmethod
    def on(cls, examined: Examined) -> "Spent":
        kernel = examined.kernel
        return cls(kernel.simulation.steps, sum(trial.steps for trial in kernel.trials)) if kernel else cls()

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.quick + other.quick, self.launches + other.launches)

    def leaves_as_much(self, other: "Spent") -> bool:
        """For the next kernel."""
        if self.launches != other.launches:
            from lanewise.engine.emulation import Budget

            if Budget.after(self.launches) != Budget.after(other.launches):
                return False
        return steps_after(self.quick) == steps_after(other.quick)


def go_on(cancelled: Callable[[], bool]) -> bool:
    if cancelled():
        raise Cancelled
    return True


def run(variant: Variant, effort: Effort) -> Variant:
    settings, translation = variant.settings, variant.translation
    examined = []
    for each in variant.examined or map(Examined, translation.entries):
        if (program := each.entry.program) and go_on(effort.cancelled):
            spent = effort.spent = max(effort.spent, each.steps_before)
            kernel, findings, ran = _kernel(variant.slice_of(program), settings, translation, effort)
            each = structs.replace(each, kernel=kernel, findings=findings, ran=ran, steps_before=spent)
        examined.append(each)
    examined = at_both_sizes(Variant(settings, translation, examined), partial(run, effort=effort))
    return with_statuses(variant, examined)


def launched(variant: Variant, cancelled: Callable[[], bool]) -> Variant:
    from lanewise.engine.emulation import with_launches  # Few kernels need it, and it takes time to load.

    examined, spent = [], 0.0
    for each in variant.examined:
        if each.kernel and each.has_launch and go_on(cancelled):
            spent = max(spent, each.launch_steps_before)
            findings = with_launches(each.kernel, each.findings, cancelled, spent)
            examined.append(structs.replace(each, findings=findings, launch_steps_before=spent))
            spent += Spent.on(each).launches
        else:
            examined.append(each)
    examined = at_both_sizes(
        structs.replace(variant, examined=examined),
        lambda other: launched(run(other, Effort(cancelled)), cancelled),
    )
    return with_statuses(variant, examined)


def run_and_launch(variant: Variant, cancelled: Callable[[], bool]) -> list[Examined]:
    ran = run(variant, Effort(cancelled))
    return (launched(ran, cancelled) if any(each.has_launch for each in ran.examined) else ran).examined


def alone(variant: Variant, entry: Entry, spent: Spent, cancelled: Callable[[], bool]) -> Examined:
    """One kernel, with its whole launches."""
    waiting = Examined(entry, steps_before=spent.quick, launch_steps_before=spent.launches)
    return run_and_launch(structs.replace(variant, examined=[waiting]), cancelled)[0]


def with_statuses(variant: Variant, examined: list[Examined]) -> Variant:
    statuses = over_launches(status_of(each.entry, each.findings, ran=each.ran) for each in examined)
    return structs.replace(variant, examined=examined, statuses=statuses)


def _kernel(
    relevance: Relevance, settings: Settings, translation: Translation, effort: Effort
) -> tuple[Kernel, list[Finding], bool]:
    """Also whether it ran."""
    program = relevance.program
    inactive = translation.expansion.inactive if translation.expansion else ()
    kernel = Kernel(outline(relevance), settings.target, translation.sources, inactive)
    if request := placeholders(kernel.simulation):
        return kernel, [request], False
    if not program.workgroup_size_known:
        return kernel, [], False
    if not 0 < program.lanes <= MAX_LANES:
        return kernel, list(quick_runs.check(kernel, ["workgroup-size"])), False
    simulation = explore(relevance, effort.cancelled, quick=effort.quick, spent=effort.spent)
    effort.spent += simulation.steps
    kernel = Kernel(simulation, settings.target, translation.sources, inactive)
    return kernel, list(quick_runs.check(kernel, effort.rules)), True
