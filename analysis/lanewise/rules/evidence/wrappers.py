"""Functions that only wrap one kind of instruction, as most code has for its PTX."""

from collections import defaultdict

from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import Commit, Converge, InBlock, ProxyFence, RegisterFence, Step, WaitGroups, context_of
from lanewise.ir.sites import Context, Site, chain
from lanewise.rules.core.circumstances import calls_around
from lanewise.rules.core.kernel import Kernel

_ASIDES = (Commit, Converge, InBlock, ProxyFence, RegisterFence, WaitGroups)  # A wrapper may have these too.


def wrapping_calls(kernel: Kernel, node: ir.Node) -> list[Context]:
    """Outermost first."""
    return [each for each in calls_around(kernel, context_of(node)) if is_wrapper(kernel, each)]


def is_wrapped_kind(node: ir.Node) -> bool:
    """It is what a wrapper is for, and no aside of one."""
    return not isinstance(node, ir.Access) and not isinstance(getattr(node, "function", None), _ASIDES)


def is_wrapper(kernel: Kernel, call: Context) -> bool:
    return len(kernel.once(_kinds_under)[call.site]) <= 1


def _kinds_under(kernel: Kernel) -> dict[Site, set[type]]:
    """For each statement around an instruction of a pipeline: the kinds of effect in it."""
    found: defaultdict[Site, set[type]] = defaultdict(set)
    for node in kernel.dataflow.nodes:
        kind = type(getattr(node, "function", node))
        if issubclass(kind, Step | ir.Barrier | ir.Access) and not issubclass(kind, _ASIDES):
            for each in chain(context_of(node)):
                found[each.site].add(kind)
    return found
