"""What a fault of a whole launch rests on: the sizes that we chose, the data that we made up, or neither."""

from collections.abc import Sequence

from lanewise.ir.nodes import Access, Argument, Node, Region, Space
from lanewise.rules.core.grading import Premise, Value
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.core.witnesses import defaults_behind
from lanewise.rules.evidence.influences import deciding, feeding


def premises_of(kernel: Kernel, trial: Trial, nodes: Sequence[Node]) -> list[Premise]:
    ragged = [Value(name, int(trial.choice.arguments[name])) for name in trial.choice.ragged]
    return [*ragged, *defaults_behind(kernel, nodes)]


def is_steered_by_data(kernel: Kernel, trial: Trial, *nodes: Node) -> bool:
    """By the numbers that we filled the buffers with, which may be nothing like the real ones."""
    loads = (each for node in nodes for each in _behind(kernel, trial, node) if isinstance(each, Access))
    return trial.outcome is not None and trial.outcome.setup.contents is None and any(loads)


def rests_on_free_arguments(kernel: Kernel, trial: Trial, *nodes: Node) -> bool:
    """Those that need not fit the launch."""
    names = (each.name for node in nodes for each in _behind(kernel, trial, node) if isinstance(each, Argument))
    return not set(names).isdisjoint(trial.choice.free)


def _behind(kernel: Kernel, trial: Trial, node: Node) -> list[Node]:
    """An end of a bulk copy has what its instruction has."""
    origins = trial.outcome.pipeline.origins if trial.outcome and trial.outcome.pipeline else {}
    step = origins.get(node) if isinstance(node, Access) else None
    return kernel.behind(node) if step is None else [*deciding(kernel, step), *feeding(kernel, step)]


def rests_on_guesses(kernel: Kernel, trial: Trial, *nodes: Node) -> bool:
    return is_steered_by_data(kernel, trial, *nodes) or rests_on_free_arguments(kernel, trial, *nodes)


def steering_buffer(kernel: Kernel, trial: Trial) -> Region | None:
    """One whose contents decide what is accessed, and that the formula says nothing of."""
    assert trial.outcome is not None
    buffers, formula = trial.outcome.memory.buffers, kernel.program.launch.formula
    named = {buffers[each.view.region] for term in (formula.terms if formula else ()) for each in term.factors}
    accesses = (node for node in kernel.dataflow.nodes if isinstance(node, Access))
    loads = (each for node in accesses for each in kernel.behind(node) if isinstance(each, Access))
    regions = (each.region for each in loads if each.region and each.region.space is not Space.SHARED)
    return next((region for region in regions if buffers[region] not in named), None)
