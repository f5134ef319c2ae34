"""Clears accesses whose addresses follow data, where no data could make them race or read what is unwritten.

It only ever clears. What it cannot clear stays unresolved, and is no fault.
"""

from collections.abc import Iterator
from typing import TypeAlias

from lanewise.ir.nodes import Access, Region
from lanewise.memory.footprints import Footprints, repeated
from lanewise.memory.phases import in_phases, stretches
from lanewise.simulate.lanes import active, spread
from lanewise.simulate.trace import Event, Reach, Run, Touch

_Use: TypeAlias = Reach | Touch


def cleared(accesses: list[Access], runs: list[Run], footprints: Footprints) -> set[Access]:
    """Of these shared accesses: those whose every execution, in every run, is harmless."""
    found = set(accesses).difference(*[run.unbounded for run in runs])
    unbounded = set().union(*[run.unbounded_subscripts for run in runs])
    widths: dict[Access, set[int]] = {node: set() for node in found}
    judge = _Judge(footprints)
    for events in dict.fromkeys(tuple(run.events) for run in runs) if found else ():
        reaches = [each for each in set(events) if isinstance(each, Reach) and each.node in found]
        for reach in reaches:
            widths[reach.node].add(reach.width)
        found -= {each.node for each in reaches if each.region in unbounded}
        if regions := {each.region for each in reaches if each.node in found}:
            found -= judge.doubted(list(events), regions)
    # One that widens from trip to trip may go on doing so in trips that were not run.
    return {node for node in found if len(widths[node]) == 1}


class _Judge:
    def __init__(self, footprints: Footprints) -> None:
        self._footprints = footprints
        self._lanes = footprints.program.lanes
        self._known: dict[_Use, tuple[dict[int, int], int, int]] = {}

    def doubted(self, events: list[Event], regions: set[Region]) -> set[Access]:
        phased = in_phases(events, self._footprints.program)
        by_stretch = [
            [each for each in dict.fromkeys(stretch) if isinstance(each, Reach | Touch) and each.region in regions]
            for _, stretch in stretches(phased.events)
        ]
        uses = [use for stretch in by_stretch for use in stretch]
        odd = {use.region for use in uses if isinstance(use, Touch) and (use.node.asynchronous or not use.fits)}
        odd = regions if phased.divergent else odd
        doubts = {use.node for use in uses if use.region in odd}
        doubts.update(self._unfed([use for use in uses if use.region not in odd]))
        for stretch in dict.fromkeys(map(tuple, by_stretch)):
            changed = {use.region for use in stretch if use.node.kind != "load"}
            for reach in (each for each in stretch if isinstance(each, Reach) and each.node not in doubts):
                rivals = (other for other in stretch if other.region is reach.region)
                if reach.region in changed and any(self._may_race(reach, other) for other in rivals):
                    doubts.add(reach.node)
        return doubts

    def _unfed(self, uses: list[_Use]) -> Iterator[Access]:
        """Those that may read what nothing wrote, or that another read may rely on to have written."""
        written = {use.region: -use.region.initialized for use in uses}
        writers: dict[Region, set[Access]] = {region: set() for region in written}
        for use in uses:
            node, bits = use.node, self._bits(use)
            if node.kind != "store" and not node.replaces and bits & ~written[use.region]:
                yield from (node, *writers[use.region])
            if node.kind != "load" and isinstance(use, Reach):
                writers[use.region].add(node)
            elif node.kind != "load" and isinstance(use, Touch) and use.maybe is None:
                written[use.region] |= bits

    def _may_race(self, reach: Reach, other: _Use) -> bool:
        if (reach.node.kind == other.node.kind != "store") or not self._bits(reach) & self._bits(other):
            return False
        if other.node.shape is not None:
            return True
        theirs, touched, crowded = self._by_lane(other)
        own = self._by_lane(reach)[0]
        return any(bits & (crowded | touched & ~theirs.get(lane, 0)) for lane, bits in own.items())

    def _bits(self, use: _Use) -> int:
        return self._footprints[use] if isinstance(use, Touch) else self._by_lane(use)[1]

    def _by_lane(self, use: _Use) -> tuple[dict[int, int], int, int]:
        """The bytes that each lane may touch, those that any may, and those that several may."""
        if use not in self._known:
            shape = (1 << use.node.type.size) - 1
            if isinstance(use, Reach):
                shape = repeated(shape, use.step, use.width // use.step + 1)
            lanes = active(use.mask, self._lanes)
            starts = spread(use.address, self._lanes)[lanes].tolist()
            shifted = {start: shape << start for start in set(starts)}
            each, touched, crowded = dict(zip(lanes.tolist(), map(shifted.__getitem__, starts), strict=True)), 0, 0
            for bits in each.values():
                touched, crowded = touched | bits, crowded | touched & bits
            self._known[use] = each, touched, crowded
        return self._known[use]
