"""Whether two kernels differ only in where they keep things in shared memory."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from lanewise.findings import Outcome
from lanewise.hardware.requests import Ints
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Region, Space
from lanewise.ir.program import Program
from lanewise.ir.walk import children
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.geometry import run_bytes, runs
from lanewise.simulate.touches import MAX_SHARED_BYTES
from lanewise.simulate.trace import Run, Touch

MAX_KEPT_TOUCHES = 1024  # Whose bytes are remembered, since a loop makes the same ones again.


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
    # Many runs differ only in what they do to global memory.
    pairs = dict.fromkeys(zip(map(_shared, old.runs), map(_shared, new.runs), strict=True))
    memories = _Writers(old.program), _Writers(new.program)
    return all(_same_reads(before, after, memories) for before, after in pairs)


def _same_reads(before: Sequence[Touch], after: Sequence[Touch], memories: Sequence["_Writers"]) -> bool:
    if len(before) != len(after):
        return False
    for memory in memories:
        memory.clear()
    for touches in zip(before, after, strict=True):
        first, second = (memory.access(touch) for memory, touch in zip(memories, touches, strict=True))
        if not np.array_equal(first, second):
            return False
    return True


def _shared(run: Run) -> tuple[Touch, ...]:
    return tuple([each for each in run.events if isinstance(each, Touch) and each.region.space is Space.SHARED])


class _Writers:
    """Shared memory in which every byte written gets the next number. Equal numbers are the same write."""

    def __init__(self, program: Program) -> None:
        self._offsets = lru_cache(MAX_KEPT_TOUCHES)(partial(_offsets, program))
        self.clear()

    def clear(self) -> None:
        self._bytes: dict[Region, Ints] = {}
        self._written = 0

    def access(self, touch: Touch) -> Ints:
        """What a read sees, or what a store leaves. For one that strays outside the region, where it goes."""
        offsets, fits = self._offsets(touch)
        if not fits:
            return ~abs(offsets)
        if touch.region not in self._bytes:
            self._bytes[touch.region] = np.zeros(_size(touch.region), np.int64)
        memory = self._bytes[touch.region]
        seen = memory[offsets]
        if touch.node.kind == "load":
            return seen
        memory[offsets] = self._written + 1 + np.arange(offsets.size)
        self._written += offsets.size
        return seen if touch.node.kind == "atomic" else memory[offsets]


def _offsets(program: Program, touch: Touch) -> tuple[Ints, bool]:
    """Also whether they all lie in its region."""
    offsets: Ints = (runs(touch, program)[1][..., None] + np.arange(run_bytes(touch.node))).ravel()
    return offsets, not offsets.size or bool(0 <= offsets.min() <= offsets.max() < _size(touch.region))


def _size(region: Region) -> int:
    return min(region.size or MAX_SHARED_BYTES, MAX_SHARED_BYTES)
