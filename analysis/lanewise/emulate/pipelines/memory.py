"""The memory of a cluster: each block's shared arrays, with their marks, and what moves whole chunks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lanewise.emulate.faults import Stop
from lanewise.emulate.machine import Machine
from lanewise.emulate.memory import Memory, shared_size
from lanewise.emulate.numbers import Array, Mask, Noted, Number, data_of, dtype_of, noted
from lanewise.emulate.pipelines.marks import Marks, Watch
from lanewise.emulate.pipelines.record import Breach, Kind, Spot, used_early
from lanewise.emulate.pipelines.tasks import Tasks, who
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.pipelines.visits import Visits
from lanewise.emulate.shadows import Flaw
from lanewise.emulate.storage import Buffer, Shared, Storage
from lanewise.hardware.tensor_maps import CHUNK
from lanewise.ir.nodes import Access, Region, Space
from lanewise.ir.pipelines import MAX_CLUSTER, RANK_SHIFT, WARP, WINDOW
from lanewise.ir.types import Scalar

_WHOLE_CHUNK = np.dtype((np.void, CHUNK))


class ClusterMemory(Memory):
    def __init__(
        self, machine: Machine, buffers: Mapping[Region, Buffer], units: Mapping[Region, int], written: set[Buffer]
    ) -> None:
        super().__init__(machine, buffers, units, written)
        self.tasks: Tasks
        self.watch: Watch
        self.visits: Visits
        self.blocks = 1
        self.ignored: set[Region] = set()  # Buffers of which nothing can be told: stores to them are dropped.
        self.has_remote_addresses = False
        self._marks: dict[Region, Marks] = {}

    def begin(self, watch: Watch, visits: Visits) -> None:
        self.watch, self.visits, self._marks = watch, visits, {}

    def marks_of(self, region: Region) -> Marks:
        if region not in self._marks:
            storage = self.shared[region] = self._new_shared(region, self.blocks)
            self._marks[region] = Marks(region, storage, self.blocks * self.machine.lanes // WARP)
        return self._marks[region]

    def spot(self, address: int) -> Spot | None:
        """None: it is not in shared memory. An address of the bare window will do."""
        space = self.machine.program.memory
        if address <= WINDOW:
            region = next(
                (each for each in sorted(space.shared, key=_window, reverse=True) if _window(each) <= address), None
            )
            return Spot(region, address - _window(region), self.tasks.rank) if region else None
        region = space.find(address)
        if region is None or region.space is not Space.SHARED:
            return None
        rank, offset = (address - region.base >> RANK_SHIFT) - 1, address - region.base & WINDOW
        if not self.has_remote_addresses or not 0 <= rank <= MAX_CLUSTER:
            rank, offset = self.tasks.rank, address - region.base
        return Spot(region, offset, rank)

    def first_byte(self, spot: Spot) -> int:
        """In the storage of its array."""
        return spot.rank * self.marks_of(spot.region).storage.pitch + spot.offset

    def write(self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask, number: Number) -> None:
        shadow = self.machine.shadow
        note = 0
        if number.__class__ is Noted and shadow.follows_doubts and number.note.any():
            note = int(np.max(number.note if mask is None else number.note * mask[..., None]))
            if note and (doubt := shadow.doubt(note)).flaw is Flaw.IN_FLIGHT:
                self.watch.record.note(used_early(node, doubt))
        if note or region not in self.ignored:
            super().write(node, region, offsets, type, mask, number)

    def _storage(self, region: Region) -> Shared | Buffer:
        return self.marks_of(region).storage if region.space is Space.SHARED else self.buffers[region]

    def _is_watched(self, storage: Shared | Buffer) -> bool:
        return isinstance(storage, Shared) or storage in self.written

    def _locate(
        self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask
    ) -> tuple[Shared | Buffer, Array, Array | None]:
        if region.space is Space.SHARED:
            storage, ranks = self.marks_of(region).storage, np.asarray(self.tasks.rank)
            if self.has_remote_addresses and offsets.max() > WINDOW:
                is_remote = (offsets > WINDOW) & (offsets >> RANK_SHIFT <= self.blocks)
                ranks, offsets = np.where(
                    is_remote, [(offsets >> RANK_SHIFT) - 1, offsets & WINDOW], [0 * offsets + ranks, offsets]
                )
            storage.starts = ranks * storage.pitch
        return super()._locate(node, region, offsets, type, mask)

    def _mark(self, node: Access, region: Region, places: Array, type: Scalar, mask: Mask, new: Any = None) -> None:
        if region.space is not Space.SHARED:
            return super()._mark(node, region, places, type, mask, new)
        marks, flat, team = self.marks_of(region), self._flattener(places, mask), self.tasks.active()
        lanes, places = flat(self.machine.index[..., None]) + team.rank * self.machine.lanes, flat(places)
        numbers = None if new is None else lambda: (new, marks.storage.data.view(new.dtype).take(places))
        if len(places):
            self.watch.record.reached.add(node)
            self.watch.ordinary(marks, node, team, lanes, marks.storage.units(places, type), numbers)
        if self.has_remote_addresses and node.region is None:
            self._note_visits(node, marks, lanes % self.machine.lanes, places * type.size)
        return None

    def _note_visits(self, node: Access, marks: Marks, lanes: Array, bytes: Array) -> None:
        for rank in range(self.blocks):
            if (there := bytes // marks.storage.pitch == rank).any():
                visitors = self.tasks.teams.of(self.tasks.rank, np.isin(self.machine.index, lanes[there]))
                spot = marks.spot(int(bytes[there][0]))
                if rank != visitors.rank and node.demand and not node.demand.spans_cluster:
                    text = f"For {{who}}, this is {{spot}}, and {node.demand.source} reaches only its own block."
                    raise self.watch.record.fatal(Breach(Kind.WRONG_SPACE, node, text, who(visitors), spot))
                self.visits.note(node, visitors, spot)

    def mark_chunks(self, node: Access, region: Region, chunks: Array, team: Team, new: Number | None) -> None:
        """A bulk copy's end in a buffer. The numbers are of the buffer's unit."""
        buffer, count = self.buffers[region], CHUNK // self.buffers[region].unit
        if buffer in self.written and chunks.size:
            units = (chunks.reshape(-1, 1) * count + np.arange(count)).reshape(-1, 1)
            lanes = np.full(len(units), self.machine.first_serial + team.lanes[0])
            self.races.note(node, region, buffer, units, lanes, None if new is None else data_of(new).ravel())


def _window(region: Region) -> int:
    return region.base & WINDOW


def address_in_window(spot: Spot) -> int:
    return _window(spot.region) + spot.offset


def size_of(spot: Spot) -> int:
    return shared_size(spot.region)


def read_chunks(storage: Storage, chunks: Array, type: Scalar) -> Number:
    """Their numbers, along a new last axis."""
    data = storage.data.view(_WHOLE_CHUNK).take(chunks)[..., None].view(dtype_of(type))
    if storage.notes is None or not np.count_nonzero(
        notes := storage.notes.reshape(-1, CHUNK // storage.unit).take(chunks, 0)
    ):
        return data
    if type.size > storage.unit:
        notes = storage.shadow.joined(notes.reshape(*data.shape, -1), storage.unit)
    elif type.size < storage.unit:
        notes = storage.shadow.split(notes, storage.unit, type.size).reshape(data.shape)
    return noted(data, notes)


def write_chunks(storage: Storage, chunks: Array, type: Scalar, number: Number) -> None:
    if number.__class__ is Noted:
        if type.size < storage.unit:
            raise Stop("a bulk copy moves numbers that are smaller than we follow")
        count = CHUNK // type.size
        return storage.write(chunks[..., None] * count + np.arange(count), type, number)
    storage.data.view(_WHOLE_CHUNK)[chunks] = number.view(_WHOLE_CHUNK)[..., 0]
    return clear_chunks(storage, chunks)


def clear_chunks(storage: Storage, chunks: Array) -> None:
    """Of their notes."""
    if storage.notes is not None:
        storage.notes.view((np.void, storage.notes.itemsize * CHUNK // storage.unit))[chunks] = b""


def has_notes(storage: Storage, chunks: Array) -> bool:
    notes = storage.notes
    return notes is not None and bool(np.count_nonzero(notes.reshape(-1, CHUNK // storage.unit).take(chunks, 0)))
