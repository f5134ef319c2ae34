"""Who last wrote and read each part of shared memory, and whether a new access is ordered after them.

A mark packs a time, a component of the clocks and an instruction. Ordinary accesses are kept for each unit of the
storage, and asynchronous ones for each chunk.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lanewise.emulate.numbers import Array
from lanewise.emulate.pipelines.clocks import Clocks, Part
from lanewise.emulate.pipelines.record import Agent, Excuse, Hazard, Party, Record, Source, Spot, Who
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.storage import Shared
from lanewise.hardware.tensor_maps import CHUNK
from lanewise.ir.nodes import Access, Region
from lanewise.ir.pipelines import WARP

_TIME, _COMPONENT, _LOW = 34, 14, (1 << 14) - 1
_COMPONENTS = (1 << _TIME - _COMPONENT) - 1


class Marks:
    """Of one array, in all blocks of the cluster."""

    def __init__(self, region: Region, storage: Shared, warps: int) -> None:
        self.region = region
        self.storage = storage
        self.units_a_chunk = CHUNK // storage.unit
        units, chunks = len(storage.data) // storage.unit, len(storage.data) // CHUNK
        self.stores = np.zeros(units, np.int64)
        self._warps = warps
        self.was_stored, self.was_loaded = np.zeros(chunks, bool), np.zeros(chunks, bool)
        self.bulk_stores = np.zeros(chunks, np.int64)
        self.bulk_loads: dict[int, Array] = {}  # By component.
        self.origins = np.zeros(chunks, np.int64)  # Where in its box a tensor copy had each chunk: see `tiles`.

    @cached_property
    def loads(self) -> Array:
        """Of the lanes of a warp, the last stands for all. It takes megabytes, and `wgmma` needs no loads."""
        return np.zeros((self._warps, len(self.stores)), np.int64)

    def spot(self, byte: int) -> Spot:
        rank, offset = divmod(byte, self.storage.pitch)
        return Spot(self.region, offset, rank)


class Watch:
    def __init__(self, clocks: Clocks, record: Record, block: int) -> None:
        """`block`: the lanes of one."""
        self.clocks = clocks
        self.record = record
        self.block = block
        self.barriers: dict[int, Spot] = {}  # By their components.
        self._kinds: dict[tuple[Source, Agent, bool], int] = {}
        self._parties: list[tuple[Source, Agent, bool]] = []
        self._atomics: list[int] = []

    def ordinary(
        self,
        marks: Marks,
        node: Source,
        team: Team,
        lanes: Array,
        units: Array,
        new: Callable[[], tuple[Any, Any]] | None,
    ) -> None:
        """`lanes` has one for each row of `units`. `new` gives each row's number as it is stored, and as it was."""
        clocks, kind = self.clocks, node.kind if isinstance(node, Access) else "store"
        is_copy, writes, chunks = (
            isinstance(node, Access) and node.asynchronous,
            kind != "load",
            units // marks.units_a_chunk,
        )
        later, lanes = (node, Agent.COPY if is_copy else Agent.LANE, writes), lanes[:, None]
        earlier = [marks.stores.take(units), marks.bulk_stores.take(chunks)]
        if writes:
            earlier += [loads.take(chunks) for loads in marks.bulk_loads.values()]
            earlier += [marks.loads[:, units]] if marks.was_loaded.take(chunks).any() else []
        for old in filter(np.count_nonzero, earlier):
            unordered = clocks.unknown_to(team, lanes, old >> _COMPONENT & _COMPONENTS, old >> _TIME)
            if not np.count_nonzero(unordered):
                continue
            if kind == "atomic":
                unordered &= ~np.isin(old & _LOW, self._atomics)
            if old is earlier[0] and new:
                unordered &= _changes(*new()) & ~(is_copy & (clocks.lane_of[old >> _COMPONENT & _COMPONENTS] == lanes))
            if unordered.any():
                self._report_lanes(marks, old, unordered, later, team, lanes, units)
        own = self._mark(later, (Part.COPY if is_copy else Part.ACCESS) * clocks.lanes + lanes)
        if not is_copy:
            clocks.own[Part.ACCESS, team.where] = clocks.now
        if not writes:
            marks.loads[lanes // WARP, units], marks.was_loaded[chunks] = own, True
            return
        marks.stores[units], marks.was_stored[chunks], marks.origins[chunks] = own, True, 0
        if new and (lost := (kept := marks.stores.take(units)) != own).any():  # Lanes of this very store meet.
            numbers, order = new()[0], np.argsort(units[:, 0], kind="stable")
            last = order[np.searchsorted(units[order, 0], units[:, 0], "right") - 1]
            if (lost := lost & _changes(numbers, numbers[last])).any():
                self._report_lanes(marks, kept, lost, later, team, lanes, units)

    def is_unknown_to(self, team: Team, mark: int) -> bool:
        """To any of its lanes."""
        if all(known[mark >> _COMPONENT & _COMPONENTS] >= mark >> _TIME for _, known in self.clocks.views_of(team)):
            return False
        marks = np.full(len(team.numbers), mark)
        return bool(self.clocks.unknown_to(team, team.numbers, marks >> _COMPONENT & _COMPONENTS, marks >> _TIME).any())

    def is_ordered(self, marks: Marks, chunks: Array, known: Array) -> bool:
        """Whether an asynchronous read would be, for an issuer that knows this."""
        return next(self._unordered(marks, chunks, known, writes=False), None) is None

    def check(self, marks: Marks, later: Party, chunks: Array, known: Array, excuse: Excuse | None = None) -> None:
        """An asynchronous access, whose issuer knows this."""
        for mark, byte, lacks_only_fence in self._unordered(marks, chunks, known, writes=later.writes):
            self._report(mark, later, marks.spot(byte), known, lacks_only_fence, excuse)

    def note(self, marks: Marks, party: Party, chunks: Array, component: int) -> None:
        """An asynchronous access, which is over once the component is known past now."""
        own = self._mark((party.node, party.agent, party.writes), component)
        if party.writes:
            marks.bulk_stores[chunks] = own
            if np.count_nonzero(marks.was_stored.take(chunks)):  # What it replaces has been checked against it.
                marks.stores.reshape(len(marks.was_stored), -1)[chunks], marks.was_stored[chunks] = 0, False
        elif component in marks.bulk_loads:
            marks.bulk_loads[component][chunks] = own
        else:
            marks.bulk_loads.setdefault(component, np.zeros_like(marks.bulk_stores))[chunks] = own

    def _unordered(self, marks: Marks, chunks: Array, known: Array, *, writes: bool) -> Iterator[tuple[int, int, bool]]:
        """For each kind of earlier access: a mark, its byte, and whether only a proxy fence is lacking."""
        for table in (marks.bulk_stores, *(marks.bulk_loads.values() if writes else ())):
            old = table.take(chunks)
            if not _are_all_known(old, known, has_one_component=table is not marks.bulk_stores):
                late = _late(old, known)
                yield int(old.flat[late.argmax()]), int(chunks.flat[late.argmax()]) * CHUNK, False
        for flags in (marks.was_stored, marks.was_loaded)[: 1 + writes]:
            if not np.count_nonzero(touched := flags.take(chunks)):
                continue
            table = marks.stores if flags is marks.was_stored else marks.loads
            units = (chunks[touched][:, None] * marks.units_a_chunk + np.arange(marks.units_a_chunk)).ravel()
            old = table.take(units, -1)
            late = _late(old, known)
            is_unfenced = table is marks.stores and not late.any()
            if not is_unfenced and (apart := late & ~self._in_lock_step(old, known)).any():
                late = apart
            if is_unfenced:
                late = _late(old + (Part.FENCED_ACCESS * self.clocks.lanes << _COMPONENT), known)
                by_lanes = late & (old >> _COMPONENT & _COMPONENTS < Part.COPY * self.clocks.lanes)
                late = by_lanes if by_lanes.any() else late
            if late.any():
                yield (
                    int(old.flat[late.argmax()]),
                    int(units[late.argmax() % len(units)]) * marks.storage.unit,
                    is_unfenced,
                )

    def _in_lock_step(self, marks: Any, known: Array) -> Any:
        """Another lane of the same warp is known to have come past these ordinary accesses."""
        warps = self.clocks.lane_of[marks >> _COMPONENT & _COMPONENTS] // WARP
        return known[self.clocks.first_warp + warps] >= marks >> _TIME

    def _mark(self, kind: tuple[Source, Agent, bool], components: Any) -> Any:
        if kind not in self._kinds:
            self._kinds[kind] = len(self._parties)
            self._atomics += [len(self._parties)] * (getattr(kind[0], "kind", "") == "atomic")
            self._parties.append(kind)
        return self.clocks.tick() << _TIME | self._kinds[kind] | components << _COMPONENT

    def party(self, mark: int) -> Party:
        component = mark >> _COMPONENT & _COMPONENTS
        lane = int(self.clocks.lane_of[component])
        return Party(*self._parties[mark & _LOW], self._who(lane) if lane >= 0 else None, self.barriers.get(component))

    def _who(self, lane: int) -> Who:
        return Who(lane // self.block, (lane % self.block,))

    def _report_lanes(
        self, marks: Marks, old: Array, unordered: Array, later: tuple[Source, Agent, bool], team: Team, lanes: Array,
        units: Array,
    ) -> None:  # fmt: skip
        """A pair from different warps says more than one from the same."""
        apart = unordered & (self.clocks.lane_of[old >> _COMPONENT & _COMPONENTS] // WARP != lanes // WARP)
        at = np.unravel_index((apart if apart.any() else unordered).argmax(), unordered.shape)
        lane, byte = int(lanes[at[-2], 0]), int(units[at[-2:]]) * marks.storage.unit
        known = next(vector for bits, vector in self.clocks.views if bits >> lane & 1).copy()
        known[self.clocks.first_warp + lane // WARP] = self.clocks.now
        self._report(int(old[at]), Party(*later, self._who(lane)), marks.spot(byte), known, False)

    def _report(
        self,
        mark: int,
        later: Party,
        spot: Spot,
        known: Array,
        lacks_only_fence: bool,
        excuse: Excuse | None = None,
    ) -> None:
        earlier = self.party(mark)
        if earlier.agent is Agent.LANE and not lacks_only_fence and self._in_lock_step(mark, known):
            excuse = Excuse.LOCK_STEP
        elif lacks_only_fence and (earlier.agent, later.agent) == (Agent.COPY, Agent.PRODUCT):
            excuse = Excuse.COPY
        old = self.record.hazards.get((earlier.node, later.node))
        if old is None or (old.excuse and not excuse):
            self.record.hazards[earlier.node, later.node] = Hazard(earlier, later, spot, lacks_only_fence, excuse)


def time_of(mark: int) -> int:
    return mark >> _TIME


def _late(marks: Array, known: Array) -> Array:
    return np.asarray(known.take(marks >> _COMPONENT & _COMPONENTS) < marks >> _TIME)


def _are_all_known(marks: Array, known: Array, *, has_one_component: bool) -> bool:
    """The latest stands for all of its component, and one copy has mostly made them all."""
    if not marks.size:
        return True
    latest = marks.item(marks.argmax())
    if not has_one_component and latest != marks.item(marks.argmin()):
        return not _late(marks, known).any()
    return bool(known.item(latest >> _COMPONENT & _COMPONENTS) >= latest >> _TIME)


def _changes(new: Array, old: Array) -> Array:
    """By their bits, with an axis for the units."""
    bits = f"u{new.dtype.itemsize}"
    return np.asarray(new.view(bits) != old.view(bits))[:, None]
