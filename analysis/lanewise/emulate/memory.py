"""Reads and writes numbers at byte offsets, and notes what goes wrong on the way."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lanewise.emulate.faults import NEAR, OutOfBounds, Stop
from lanewise.emulate.machine import Machine, first_place
from lanewise.emulate.numbers import Array, Mask, Noted, Number, data_of, dtype_of, note_of, noted, rearranged, select
from lanewise.emulate.races import Races
from lanewise.emulate.shadows import Flaw
from lanewise.emulate.storage import Buffer, Shared
from lanewise.ir.addresses import BETWEEN_BUFFERS
from lanewise.ir.nodes import Access, Region, Space
from lanewise.ir.types import Scalar
from lanewise.simulate.touches import MAX_SHARED_BYTES

MOST_DYNAMIC_BYTES = 232_448  # Of any device, for an array whose size nobody gave.


class Memory:
    """Offsets have three axes: workgroups, lanes, and the numbers that a lane moves."""

    def __init__(
        self, machine: Machine, buffers: Mapping[Region, Buffer], units: Mapping[Region, int], written: set[Buffer]
    ) -> None:
        self.machine = machine
        self.buffers = buffers
        self.units = units
        self.written = written  # The buffers that the program may change.
        self.races = Races(machine)
        self.shared: dict[Region, Shared] = {}  # Of this batch.

    def read(self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask) -> Number:
        shadow = self.machine.shadow
        storage, places, outside = self._locate(node, region, offsets, type, mask)
        if self._is_watched(storage):
            self._mark(node, region, places, type, _inside(mask, outside))
        number = self._load(node, storage, places, type)
        if outside is not None:
            number = select(
                outside, shadow.doubtful(Flaw.OUT_OF_BOUNDS, f"a read outside `{region.name}`", node), number
            )
        shadow.moved(node, region, offsets, number, type, mask)
        return number

    def write(self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask, number: Number) -> None:
        storage, places, outside = self._locate(node, region, offsets, type, mask)
        self.machine.shadow.moved(node, region, offsets, number, type, mask)
        mask = _inside(mask, outside)
        flat = self._flattener(places, mask)
        number = rearranged(number, flat)
        if self._is_watched(storage):
            self._mark(node, region, places, type, mask, data_of(number))
        storage.write(flat(places), type, number)

    def update(
        self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask,
        change: Callable[[Number, Callable[[Array], Array]], Number],
    ) -> Number:  # fmt: skip
        """Lane after lane. `change` is given old numbers, and what picks those lanes' operands."""
        storage, places, outside = self._locate(node, region, offsets, type, mask)
        mask = _inside(mask, outside)
        if self._is_watched(storage):
            self._mark(node, region, places, type, mask)
        flat, shape = self._flattener(places, mask), (*self.machine.shape, places.shape[2])
        targets, cells = flat(places), flat(np.arange(np.prod(shape)).reshape(shape))
        datas, notes = np.zeros(shape, dtype_of(type)), np.zeros(shape, np.int64)
        for turn in _turns(targets) if len(targets) else ():
            self.machine.spend(40 / self.machine.pace, node.site)
            at = np.unravel_index(cells[turn], shape)
            old = self._load(node, storage, targets[turn], type)
            new = change(old, lambda operand, at=at: np.broadcast_to(operand, shape)[at])  # type: ignore[misc]
            storage.write(targets[turn], type, new)
            datas[at], notes[at] = data_of(old), note_of(old)
        return noted(datas, notes)

    def _load(self, node: Access, storage: Shared | Buffer, places: Array, type: Scalar) -> Number:
        number = storage.read(places, type)
        if number.__class__ is Noted and isinstance(storage, Shared):
            return Noted(number.data, self.machine.shadow.of_load(node, number.note))
        return number

    def _storage(self, region: Region) -> Shared | Buffer:
        if region.space is not Space.SHARED:
            return self.buffers[region]
        if region not in self.shared:
            self.shared[region] = self._new_shared(region, self.machine.shape[0])
        return self.shared[region]

    def _new_shared(self, region: Region, groups: int) -> Shared:
        if (size := shared_size(region)) > MAX_SHARED_BYTES:
            raise Stop(f"`{region.name}` is larger than the limit of {MAX_SHARED_BYTES:,} bytes", region.site)
        return Shared(size, groups, self.units[region], self.machine.shadow, is_cleared=region.initialized)

    def _is_watched(self, storage: Shared | Buffer) -> bool:
        """For races."""
        return storage in self.written

    def _locate(
        self, node: Access, region: Region, offsets: Array, type: Scalar, mask: Mask
    ) -> tuple[Shared | Buffer, Array, Array | None]:
        """The places of the numbers, and which active lanes' lie outside."""
        storage, outside = self._storage(region), None
        start, size = storage.start, storage.size
        if isinstance(storage, Buffer) and storage.block_sizes is not None:
            offsets = _within_blocks(node, region, storage.block_sizes - type.size, offsets, mask)
        if size is None or offsets.min() < start or offsets.max() > size - type.size:
            if mask is not None:  # An idle lane's address means nothing.
                offsets = np.where(mask[..., None], offsets, start)
            if size is not None and (beyond := (offsets < start) | (offsets > size - type.size)).any():
                outside = beyond if mask is None else beyond & mask[..., None]
                self._note_overrun(node, region, offsets, outside, size)
                offsets = np.where(beyond, 0, offsets)
        is_odd = np.bitwise_or.reduce(offsets, None) & type.size - 1
        if is_odd and (mask is None or ((offsets & type.size - 1).any(2) & mask).any()):
            raise Stop("this access is not aligned to its numbers", node.site, node)
        return storage, storage.locate(offsets) >> type.size.bit_length() - 1, outside

    def _note_overrun(self, node: Access, region: Region, offsets: Array, outside: Array, size: int) -> None:
        if not outside.any():
            return
        distances = np.maximum(-offsets, offsets - size + 1).clip(1) * outside
        at = first_place(distances if distances.max() > NEAR else outside)
        overrun = OutOfBounds(
            node, region, self.machine.lane_at(at), int(np.broadcast_to(offsets, outside.shape)[at]), size
        )
        known = self.machine.faults.setdefault((OutOfBounds, node), overrun)
        if isinstance(known, OutOfBounds) and known.is_near and not overrun.is_near:
            self.machine.faults[OutOfBounds, node] = overrun
        if node.kind != "load" or not overrun.is_near:
            raise Stop(f"this access leaves `{region.name}`", node.site, node)

    def _flattener(self, places: Array, mask: Mask) -> Callable[[Array], Array]:
        """What lists the active lanes' numbers."""
        shape = (*self.machine.shape, places.shape[2])
        if mask is None:
            return lambda array: _with_shape(array, shape).ravel()
        chosen = np.flatnonzero(_with_shape(mask, shape))
        return lambda array: _with_shape(array, shape).take(chosen)

    def _mark(self, node: Access, region: Region, places: Array, type: Scalar, mask: Mask, new: Any = None) -> None:
        buffer, flat = self.buffers[region], self._flattener(places, mask)
        self.machine.has_stored = True
        who = flat(self.machine.serials()[..., None])
        self.races.note(node, region, buffer, buffer.units(flat(places), type), who, new)


def shared_size(region: Region) -> int:
    return MOST_DYNAMIC_BYTES if region.size is None else region.size


def _with_shape(array: Array, shape: tuple[int, ...]) -> Array:
    """Broadcasting takes microseconds, even where it has nothing to do."""
    return array if getattr(array, "shape", ()) == shape else np.broadcast_to(array, shape)


def _within_blocks(node: Access, region: Region, lasts: Array, offsets: Array, mask: Mask) -> Array:
    numbers, within = np.divmod(offsets, BETWEEN_BUFFERS)
    is_outside = (numbers < 0) | (within > lasts.take(numbers, mode="clip"))
    if (is_outside if mask is None else is_outside & mask[..., None]).any():
        raise Stop(f"this access leaves the blocks of `{region.name}` that have shapes", node.site, node)
    return np.where(is_outside, 0, offsets)


def _inside(mask: Mask, outside: Array | None) -> Mask:
    """With the third axis."""
    mask = None if mask is None else mask[..., None]
    return mask if outside is None else ~outside if mask is None else mask & ~outside


def _turns(targets: Array) -> list[Array]:
    """Positions in the list, in groups that hold no target twice."""
    order = np.argsort(targets, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    by_rank = np.argsort(ranks, kind="stable")
    return np.split(order[by_rank], np.flatnonzero(np.diff(ranks[by_rank])) + 1)
