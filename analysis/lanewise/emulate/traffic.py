"""The accesses of a loop whose trips run at once. Its stores wait until no trip is seen to depend on another."""

import numpy as np
from msgspec import Struct

from lanewise.emulate.memory import Memory, shared_size
from lanewise.emulate.numbers import Array, Noted, Number, Value
from lanewise.ir.nodes import Access, Region, Space
from lanewise.ir.types import Scalar


class Unfit(Exception):
    """The loop is run trip by trip after all. So far, nothing has changed."""


class _Move(Struct):
    node: Access
    region: Region
    type: Scalar
    offsets: Array
    bytes: range  # From the first to the last that an active lane touches.
    stored: Array | None


class Traffic:
    def __init__(self, memory: Memory, *, has_stores: bool) -> None:
        self.memory = memory
        self.machine = memory.machine
        self.has_stores = has_stores
        self.moves: list[_Move] = []

    def load(self, node: Access, region: Region, type: Scalar, offsets: Array) -> Number:
        """`offsets` has an axis for each loop."""
        if self.has_stores and (same := self._note(node, region, type, offsets, None)) is not None:
            return same
        flat = offsets.reshape(*offsets.shape[:2], -1)
        number = plain(self.memory.read(node, region, flat, type, self.machine.mask))
        return number.reshape(*number.shape[:2], *offsets.shape[2:])

    def store(self, node: Access, region: Region, type: Scalar, offsets: Array, number: Array) -> None:
        self._note(node, region, type, offsets, number)
        groups = len(offsets) if region.space is Space.SHARED else self.machine.shape[0]
        places = np.broadcast_to(offsets, (groups, self.machine.lanes, offsets.shape[2]))
        if region.space is Space.SHARED:  # Each workgroup has its own.
            places = places + np.arange(groups)[:, None, None] * shared_size(region)
        places = np.sort(self._active(places), None)
        if (places[1:] == places[:-1]).any():
            raise Unfit

    def commit(self) -> None:
        for move in self.moves:
            if move.stored is not None:
                self.memory.write(move.node, move.region, move.offsets, move.type, self.machine.mask, move.stored)

    def _note(self, node: Access, region: Region, type: Scalar, offsets: Array, stored: Array | None) -> Array | None:
        """A store may meet another access only lane for lane and trip for trip. Returns what was last stored there."""
        buffers, active, latest = self.memory.buffers, self._active(offsets), None
        bytes = range(int(active.min()), int(active.max()) + type.size)
        size = shared_size(region) if region.space is Space.SHARED else buffers[region].size
        if bytes.start < 0 or (size is not None and bytes.stop > size):
            raise Unfit  # The first trip to go wrong is the one to report.
        for other in self.moves:
            is_apart = other.bytes.stop <= bytes.start or bytes.stop <= other.bytes.start
            if is_apart or (stored is None and other.stored is None):
                continue
            if buffers.get(other.region, other.region) is buffers.get(region, region):
                if other.type != type or not np.array_equal(other.offsets, offsets):
                    raise Unfit
                latest = latest if other.stored is None else other.stored
        self.moves.append(_Move(node, region, type, offsets, bytes, stored))
        return latest

    def _active(self, array: Array) -> Array:
        if (mask := self.machine.mask) is None:
            return array
        mask, array = np.broadcast_arrays(mask.reshape(*mask.shape, *[1] * (array.ndim - 2)), array)
        return np.extract(mask, array)


def plain(number: Value) -> Number:
    if number.__class__ is Noted or number.__class__ is tuple:
        raise Unfit
    return number
