"""Finds barriers that only some lanes reach, and lines up lanes that meet at different barriers."""

from collections.abc import Iterator
from itertools import compress, count, pairwise

import numpy as np
from msgspec import Struct, structs

from lanewise.ir.nodes import Barrier
from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.simulate.lanes import Known, spread
from lanewise.simulate.trace import Arrival, Event, Gap, Idle


class Phased(Struct):
    events: list[Event]  # In an order in which the workgroup could run them.
    divergent: list[Arrival]
    met: dict[Arrival, set[Barrier]] = {}  # Those in different arms that one event stands for.


def in_phases(events: list[Event], program: Program) -> Phased:
    partial = [event for event in events if event.__class__ is Arrival and event.mask != 1 and _for_all(event)]
    if not partial or not partial[0].node.counted:
        return Phased(events, [event for event in partial if event.maybe is None])

    # The trace ran one arm after the other, but lanes meet at their n-th barrier wherever it stands.
    counts = np.zeros(program.lanes, np.int64)
    subgroups = np.arange(program.lanes) // program.subgroup_size
    phases: dict[int, list[Event]] = {}
    barriers: dict[int, Arrival] = {}
    met: dict[Arrival, set[Barrier]] = {}
    divergent: list[Arrival] = []
    latest = partial[0]
    absent = np.zeros(program.lanes, bool)  # Their subgroup went through a barrier without them.
    reached: dict[Known, int] = {}  # The phase of each mask, until the counts change.
    phase = 0
    for event in events:
        if not isinstance(event, Gap | Idle):
            if event.mask not in reached:
                present = spread(event.mask, program.lanes) != 0
                if counts[present].max() != counts[present].min() or absent[present].any():
                    divergent.append(latest)
                    counts[:], absent[:] = counts.max(), False
                    reached.clear()
                reached[event.mask] = int(counts[present].max())
            phase = reached[event.mask]
            if isinstance(event, Arrival) and _for_all(event):
                present = spread(event.mask, program.lanes) != 0
                latest = latest if event.mask == 1 else event
                met.setdefault(barriers.setdefault(phase, structs.replace(event, mask=1)), set()).add(event.node)
                absent |= np.isin(subgroups, subgroups[present]) & ~present
                counts += present
                reached.clear()
                continue
        phases.setdefault(phase, []).append(event)
    ordered: list[Event] = []
    for phase in sorted({*phases, *barriers}):
        ordered += [*phases.get(phase, ()), *([barriers[phase]] if phase in barriers else ())]
    return Phased(ordered, [event for event in divergent if event.maybe is None], met)


def stretches(events: list[Event]) -> Iterator[tuple[int, tuple[Event, ...]]]:
    """Each with its time. All but the last end at a barrier that orders every lane."""
    full = {each for each in set(events) if isinstance(each, Arrival) and _orders_all(each)}
    ends = [*compress(count(1), map(full.__contains__, events)), len(events)]
    return ((start, tuple(events[start:end])) for start, end in pairwise([0, *ends]))


def _orders_all(arrival: Arrival) -> bool:
    node = arrival.node
    return _for_all(arrival) and node.orders >= Scope.WORKGROUP and node.half is None and node.name is None


def _for_all(arrival: Arrival) -> bool:
    return arrival.node.waits is Scope.WORKGROUP and arrival.node.participants is None
