"""Whether a race in a buffer can change nothing, since the lanes that read there drop the value."""

from collections.abc import Mapping

import numpy as np

from lanewise.emulate.faults import Lane, Race
from lanewise.ir.nodes import Access
from lanewise.memory.uses import flags_of
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.dropped import may_be_dropped
from lanewise.simulate.lanes import Ints, Known, spread
from lanewise.simulate.terms import Input, Origin
from lanewise.simulate.world import World


def buffer_race_is_dropped(kernel: Kernel, arguments: Mapping[str, float], race: Race) -> bool:
    """Within the workgroups that show it, no lane has a use for anything that another stores there."""
    sides = [(race.node, race.lane), (race.earlier, race.other)]
    (load, reader), (store, writer) = sorted(sides, key=lambda side: side[0].kind != "load")
    if load not in kernel.simulation.relevance.units or not may_be_dropped(kernel, load):
        return False
    if load.shape or store.shape or load.type.size != store.type.size:
        return False
    reads, writes = (_places(kernel, arguments, *side) for side in ((load, reader), (store, writer)))
    if reads is None or writes is None:
        return False
    if reader.group != writer.group:
        return not np.isin(reads[0], writes[0]).any()
    authors: dict[int, set[int]] = {}
    for address, lane in writes.T.tolist():
        authors.setdefault(address, set()).add(lane)
    return all(authors.get(address, {lane}) == {lane} for address, lane in reads.T.tolist())


def _places(kernel: Kernel, arguments: Mapping[str, float], node: Access, lane: Lane) -> Ints | None:
    """A row of addresses and one of lanes, for the executions in a lane's workgroup that matter. Some must."""
    transfers = kernel.uses.transfers(_world(kernel, arguments, lane), node) if kernel.uses else None
    lanes, found = kernel.program.lanes, []
    for each in (each for each in transfers or () if each.used):
        if each.address is None:
            return None
        used = np.flatnonzero(flags_of(each.used, lanes))
        found.append(np.stack([spread(each.address, lanes)[used], used]))
    return np.concatenate(found, axis=1) if found else None


def _world(kernel: Kernel, arguments: Mapping[str, float], lane: Lane) -> World:
    runner = kernel.simulation.runner
    assert runner is not None
    inputs = runner.solver.algebra.inputs
    chosen: dict[Input, Known] = {each: lane.group[each.axis] for each in inputs(Origin.GROUP_ID)}
    chosen |= {each: int(arguments[each.name]) for each in inputs(Origin.ARGUMENT) if each.name in arguments}
    return runner.base.having({**runner.base.chosen, **chosen})
