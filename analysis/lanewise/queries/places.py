"""Where a kernel's barriers and pipeline instructions stand: each itself, and the calls of functions that wrap it."""

from typing import TypeAlias

from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import ClusterBarrier, Converge, InBlock, Step, Wait, site_of
from lanewise.ir.types import Scope
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.wrappers import wrapping_calls
from lanewise.source.spans import Span

Instruction: TypeAlias = ir.Barrier | ir.Computed


def spans(kernel: Kernel) -> dict[Instruction, list[Span]]:
    """The outermost call first."""
    nodes = kernel.dataflow.nodes if kernel.is_pipelined else kernel.simulation.live
    return {
        node: [*(call.site.span for call in wrapping_calls(kernel, node)), site_of(node).span]
        for node in nodes
        if isinstance(node, Instruction) and (is_barrier(node) or _is_step(node))
    }


def places(kernel: Kernel) -> dict[Span, list[Instruction]]:
    found: dict[Span, list[Instruction]] = {}
    for node, own in kernel.once(spans).items():
        for span in set(own):
            found.setdefault(span, []).append(node)
    return found


def is_barrier(node: Instruction) -> bool:
    """A fence, at which nobody waits, is none."""
    if isinstance(node, ir.Barrier):
        return node.waits is not Scope.LANE
    return isinstance(node.function, Wait | ClusterBarrier)


def _is_step(node: Instruction) -> bool:
    step = getattr(node, "function", None)
    return isinstance(step, Step) and not isinstance(step, Converge | InBlock)
