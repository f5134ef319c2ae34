"""Whether two kernels differ only in where they keep things in shared memory."""

import numpy as np

from lanewise.explore.coverage import Simulation
from lanewise.findings import Outcome
from lanewise.hardware.requests import Ints
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Region, Space
from lanewise.ir.program import Program
from lanewise.ir.walk import children
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.geometry import run_bytes, runs
from lanewise.simulate.touches import MAX_SHARED_BYTES
from lanewise.simulate.trace import Event, Run, Touch


def equivalent(outcome: Outcome) -> bool:
    """Every read of shared memory sees the same write, and no constant has changed that reaches anything else."""
    return keeps_behaviour(outcome) and bool(outcome.after.once(_keeps_reads, outcome.before))


def keeps_behaviour(outcome: Outcome) -> bool:
    """The edit reaches no more than shared addresses, as a longer array would through its `.length()`."""
    return bool(outcome.after.once(_behaves_as, outcome.before))


def _behaves_as(kernel: Kernel, other: Kernel) -> bool:
    return kernel.once(_behaviour) == other.once(_behaviour)


def _behaviour(kernel: Kernel) -> list[ir.Constant]:
    """The constants that reach anything but the addresses of shared accesses, in the program's order."""
    flow, hidden = kernel.dataflow, set(kernel.simulation.shared_accesses)

    def shown(node: ir.Node) -> tuple[ir.Node, ...]:
        return (
            children(node)[: node.value is not None]
            if isinstance(node, ir.Access) and node in hidden
            else children(node)
        )

    effects = [node for node in flow.nodes if isinstance(node, ir.Access | ir.Operation | ir.Barrier | ir.WaitCopies)]
    tests = [node.condition for node in flow.nodes if isinstance(node, ir.If | ir.Loop)]
    reached = flow.sources([*tests, *(part for node in effects for part in shown(node))]).union(effects)
    # By parent, since one constant node may stand in an address as well.
    parts = (part for node in flow.nodes if node in reached for part in shown(node))
    return [kernel.program.workgroup_size, *(part.value for part in parts if isinstance(part, ir.Const))]


def _keeps_reads(kernel: Kernel, other: Kernel) -> bool:
    old, new = other.simulation, kernel.simulation
    if (len(old.runs), len(old.shared_accesses)) != (len(new.runs), len(new.shared_accesses)):
        return False
    return all(_same_reads(before, after, old, new) for before, after in zip(old.runs, new.runs, strict=True))


def _same_reads(before: Run, after: Run, old: Simulation, new: Simulation) -> bool:
    pairs = _shared(before.events), _shared(after.events)
    if len(pairs[0]) != len(pairs[1]):
        return False
    memories = _Writers(old.program), _Writers(new.program)
    for touches in zip(*pairs, strict=True):
        first, second = (memory.access(touch) for memory, touch in zip(memories, touches, strict=True))
        if not np.array_equal(first, second):
            return False
    return True


def _shared(events: list[Event]) -> list[Touch]:
    return [event for event in events if isinstance(event, Touch) and event.region.space is Space.SHARED]


class _Writers:
    """Shared memory in which every byte written gets the next number. Equal numbers are the same write."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._bytes: dict[Region, Ints] = {}
        self._written = 0

    def access(self, touch: Touch) -> Ints:
        """What a read sees, or what a store leaves. For one that strays outside the region, where it goes."""
        offsets: Ints = (runs(touch, self._program)[1][..., None] + np.arange(run_bytes(touch.node))).ravel()
        size = min(touch.region.size or MAX_SHARED_BYTES, MAX_SHARED_BYTES)
        if offsets.size and not 0 <= offsets.min() <= offsets.max() < size:
            return ~abs(offsets)
        if touch.region not in self._bytes:
            self._bytes[touch.region] = np.zeros(size, np.int64)
        memory = self._bytes[touch.region]
        seen = memory[offsets]
        if touch.node.kind == "load":
            return seen
        memory[offsets] = self._written + 1 + np.arange(offsets.size)
        self._written += offsets.size
        return seen if touch.node.kind == "atomic" else memory[offsets]
