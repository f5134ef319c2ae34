"""Faults around an access whose address is data. They are claimed only where any data would show them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, groupby

from msgspec import Struct

from lanewise.ir.nodes import Region
from lanewise.ir.types import Scope
from lanewise.memory.footprints import Footprints
from lanewise.simulate.lanes import active
from lanewise.simulate.trace import Arrival, Event, Gap, Scatter, Touch


class ScatterRace(Struct, frozen=True):
    """The other accesses cover the whole region, so the scatter meets one of them wherever it lands."""

    scatter: Scatter
    other: Touch
    scatter_first: bool


def scatter_races(events: Sequence[Event], footprints: Footprints) -> list[ScatterRace]:
    fences = {
        each
        for each in set(events)
        if (isinstance(each, Arrival) and each.node.waits is not Scope.LANE) or (isinstance(each, Gap) and each.barrier)
    }
    stretches = (tuple(stretch) for is_fence, stretch in groupby(events, fences.__contains__) if not is_fence)
    return [race for stretch in dict.fromkeys(stretches) for race in _within(stretch, footprints)]


def unwritten_scatters(events: list[Event]) -> list[Scatter]:
    """Those that read a region before anything at all has written to it."""
    written: set[Region] = set()
    found = []
    for event in dict.fromkeys(events):
        if isinstance(event, Scatter) and event.node.kind != "store" and not event.node.replaces:
            found += [event] if event.region not in written and not event.region.initialized else []
        elif isinstance(event, Touch) and event.node.kind != "load":
            written.add(event.region)
        elif isinstance(event, Gap):
            written.update(event.written)
    return found


def _within(stretch: Sequence[Event], footprints: Footprints) -> list[ScatterRace]:
    races: list[ScatterRace] = []
    if Scatter not in map(type, stretch):
        return races
    times = dict(zip(dict.fromkeys(stretch), count()))
    touches: defaultdict[Region, list[Touch]] = defaultdict(list)
    for event in times:
        if isinstance(event, Touch) and event.fits and event.maybe is None:
            touches[event.region].append(event)
    for scatter in (event for event in times if isinstance(event, Scatter)):
        kind, region = scatter.node.kind, scatter.region
        rivals = [touch for touch in touches[region] if kind == "store" or touch.node.kind != kind]
        for scatter_first in (False, True) if rivals else ():
            side = [touch for touch in rivals if (times[touch] > times[scatter]) == scatter_first]
            covered = 0
            for touch in side:
                covered |= footprints[touch]
            alone = all(touch.mask == scatter.mask for touch in side) and _is_one_lane(scatter, footprints)
            if region.size and covered.bit_count() == region.size and not alone:
                races.append(ScatterRace(scatter, side[0 if scatter_first else -1], scatter_first))
    return races


def _is_one_lane(scatter: Scatter, footprints: Footprints) -> bool:
    return len(active(scatter.mask, footprints.program.lanes)) == 1
