"""Which loaded values get to a buffer, an address or a test, be it by way of shared memory."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from lanewise.explore.runner import Runner
from lanewise.ir.nodes import Access, Region
from lanewise.memory.footprints import Footprints
from lanewise.simulate.flows import ALL, Flows, Transfer
from lanewise.simulate.following import Follower, is_too_long
from lanewise.simulate.geometry import lies_within, run_bytes
from lanewise.simulate.lanes import Ints, Known, active, spread
from lanewise.simulate.machine import Meter
from lanewise.simulate.trace import Event, Run, Touch
from lanewise.simulate.world import World

MAX_STEPS = 600_000  # For all the runs of a kernel that are followed.


class Uses:
    def __init__(self, runner: Runner) -> None:
        self._relevance, self._program = runner.relevance, runner.relevance.program
        self._follower = Follower(runner.relevance, Meter(MAX_STEPS, runner.meter.cancelled), runner.solver.algebra)
        self._footprints = Footprints(self._program)
        self._narrowed: dict[tuple[Touch, int], Touch | None] = {}

    def events(self, sliced: Run) -> list[Event] | None:
        """A run's events, with each read kept to the lanes whose values matter. None: we cannot tell.

        A place in the source whose reads never matter is kept whole: it was meant for a use that we do not see.
        """
        if is_too_long(sliced) or (followed := self._follower.run(sliced.world)) is None:
            return None
        run, flows = followed
        loads = [each for each in self._settled(flows) if each.node.kind == "load"]
        used = {each.node.site.span.key for each in loads if each.used}
        events: list[Event | None] = list(run.events)
        for load in (each for each in loads if each.node.site.span.key in used):
            for at, touch in (load.touches or {}).items():
                events[at] = self._within(touch, load.used)
        return [event for event in events if event is not None]

    def transfers(self, world: World, node: Access) -> list[Transfer] | None:
        """The executions of an access. None: we cannot tell."""
        followed = self._follower.run(world)
        return None if followed is None else [each for each in self._settled(followed[1]) if each.node is node]

    def _settled(self, flows: Flows) -> list[Transfer]:
        """Hands each use back to all that it follows from."""
        wanted: defaultdict[Region, int] = defaultdict(int)  # The bytes that later reads have a use for.
        transfers = []
        for flow in reversed(flows.made):
            if isinstance(flow, Transfer):
                self._through_memory(flow, wanted)
                transfers.append(flow)
            if used := flow.used & flow.lanes:
                used = flow.exchange(used) if flow.exchange else used
                for source in flow.sources:
                    source.used |= used
        return transfers

    def _through_memory(self, transfer: Transfer, wanted: defaultdict[Region, int]) -> None:
        node, touches = transfer.node, list((transfer.touches or {}).values())
        transfer.used &= transfer.lanes
        if transfer.touches is None:
            return
        is_known = bool(touches) and all(each.fits for each in touches)
        if node.kind == "store":
            for touch in touches if is_known else ():
                transfer.used |= self._lanes_storing(touch, wanted[touch.region])
            transfer.used |= 0 if is_known else ALL
        elif transfer.used and not is_known:
            wanted |= dict.fromkeys(self._relevance.shared_targets(node), ALL)
        elif transfer.used:
            for touch in filter(None, (self._within(each, transfer.used) for each in touches)):
                wanted[touch.region] |= self._footprints[touch]

    def _lanes_storing(self, touch: Touch, wanted: int) -> int:
        footprint, lanes = self._footprints[touch], self._program.lanes
        if touch.node.shape is not None or footprint & wanted in (0, footprint):
            return ALL if footprint & wanted else 0
        starts, width = spread(touch.address, lanes).tolist(), (1 << run_bytes(touch.node)) - 1
        return sum(1 << lane for lane in active(touch.mask, lanes).tolist() if wanted >> starts[lane] & width)

    def _within(self, touch: Touch, lanes: int) -> Touch | None:
        """Lanes read a matrix together."""
        if not lanes or touch.node.shape is not None:
            return touch if lanes else None
        if (touch, lanes) not in self._narrowed:
            algebra = self._follower.algebra
            mask: Known = algebra.both[touch.mask, algebra.pack(flags_of(lanes, self._program.lanes))]
            self._narrowed[touch, lanes] = self._masked(touch, mask)
        return self._narrowed[touch, lanes]

    def _masked(self, touch: Touch, mask: Known) -> Touch | None:
        if mask == 0 or mask == touch.mask:
            return touch if mask else None
        narrowed = replace(touch, mask=mask)
        narrowed.fits = touch.fits or lies_within(narrowed, touch.region.size or 0, self._program)
        return narrowed


def flags_of(bits: int, lanes: int) -> Ints:
    return np.array([bits >> lane & 1 for lane in range(lanes)], np.int64)
