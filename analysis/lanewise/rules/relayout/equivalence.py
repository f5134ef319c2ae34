"""Whether two kernels differ only in where they keep things in shared memory."""

import numpy as np

from lanewise.hardware.requests import Ints
from lanewise.ir.nodes import Region, Space
from lanewise.ir.program import Program
from lanewise.rules.relayout.dataflow import Dataflow
from lanewise.simulate.geometry import run_bytes, runs
from lanewise.simulate.trace import Event, Run, Simulation, Touch

MAX_REGION_BYTES = 1 << 20


def equivalent(old: Simulation, new: Simulation) -> bool:
    """Every read of shared memory sees the same write, and no constant has changed that reaches anything else."""
    if old.program.workgroup_size != new.program.workgroup_size or len(old.runs) != len(new.runs):
        return False
    if len(old.shared_accesses) != len(new.shared_accesses):
        return False
    behaviours = [Dataflow(each.program).behaviour(each.shared_accesses) for each in (old, new)]
    if behaviours[0] != behaviours[1]:
        return False
    return all(_same_reads(before, after, old, new) for before, after in zip(old.runs, new.runs, strict=True))


def fully_known(simulation: Simulation, region: Region) -> bool:
    """Whether the trace shows everything that is done to the region."""
    unresolved = (node for node in simulation.shared_accesses if node in simulation.unresolved)
    return not simulation.unmodelled and not any(node.region in (region, None) for node in unresolved)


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
        size = min(touch.region.size or MAX_REGION_BYTES, MAX_REGION_BYTES)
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
