"""Which different lanes meet in the bytes of two accesses."""

from functools import cache

import numpy as np
from msgspec import Struct

from lanewise.ir.nodes import Tile
from lanewise.ir.program import Program
from lanewise.memory.footprints import Footprints, Split, as_bits, lane_at, lowest
from lanewise.simulate.geometry import run_bytes
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Touch


class Conflict(Struct, frozen=True, gc=False):
    subgroups: tuple[int, int]  # Of the earlier access, and of the later.
    byte: int

    @property
    def within_subgroup(self) -> bool:
        return self.subgroups[0] == self.subgroups[1]


class Conflicts:
    def __init__(self, footprints: Footprints) -> None:
        self.footprints = footprints
        self.program = footprints.program
        self._overlaps: dict[tuple[Touch, Touch], list[Conflict]] = {}
        self._meetings = cache(_meetings)  # An unrolled loop has the same two shapes as far apart, again and again.
        self._placed: dict[object, list[Conflict]] = {}  # A load and a store of the same bytes meet others alike.
        self._lanes: dict[object, dict[int, int]] = {}

    def overlaps(self, earlier: Touch, later: Touch) -> list[Conflict]:
        """Pairs of subgroups with bytes in common, those of two different subgroups first."""
        found = self._overlaps.get((earlier, later))
        if found is None:
            found = self._overlaps[earlier, later] = self._between(earlier, later)
        return found

    def _between(self, earlier: Touch, later: Touch) -> list[Conflict]:
        if _keeps_to_its_lanes(earlier, later):
            return []
        (one, low), (other, other_low) = self.footprints.split(earlier), self.footprints.split(later)
        if (key := (one, other, low, other_low)) not in self._placed:
            self._placed[key] = [
                Conflict(pair, low + byte) for pair, byte in self._meetings(one, other, other_low - low)
            ]
        return self._placed[key]

    def lanes_within(self, earlier: Touch, later: Touch, conflict: Conflict) -> dict[int, int]:
        """Sets of one subgroup's lanes, as bits, that a barrier has to order, each with a byte at which they meet."""
        key = _lanes_key(earlier), _lanes_key(later), conflict.subgroups[0]
        if key not in self._lanes:
            self._lanes[key] = self._lanes_within(earlier, later, conflict)
        return self._lanes[key]

    def _lanes_within(self, earlier: Touch, later: Touch, conflict: Conflict) -> dict[int, int]:
        program, members = self.program, subgroup_lanes(conflict.subgroups[0], self.program)
        first, second, first_on, second_on = (
            spread(value, program.lanes)[members.start : members.stop]
            for value in (earlier.address, later.address, earlier.mask, later.mask)
        )
        if earlier.node.shape is not None or later.node.shape is not None:
            return (
                {}
                if _same_fragment(earlier, later)
                else {as_bits(first_on | second_on) << members.start: conflict.byte}
            )
        distance = second[None, :] - first[:, None]
        meet = (distance < run_bytes(earlier.node)) & (-distance < run_bytes(later.node))
        meet &= (first_on[:, None] & second_on[None, :]) != 0
        np.fill_diagonal(meet, False)
        ones, others = meet.nonzero()
        pairs = zip(ones.tolist(), others.tolist(), np.maximum(first[ones], second[others]).tolist(), strict=True)
        return {(1 << one | 1 << other) << members.start: byte for one, other, byte in pairs}


def _lanes_key(touch: Touch) -> object:
    """Equal where each lane has the same bytes."""
    return (touch.address, touch.mask, touch.node.type.size) if touch.node.shape is None else touch


def _meetings(one: Split, other: Split, distance: int) -> list[tuple[tuple[int, int], int]]:
    """Each pair of subgroups with its first common byte, where the other lies this far after the one."""
    found = []
    for first, (bits, start) in one.parts.items():
        for second, (theirs, their_start) in other.parts.items():
            shift = their_start + distance - start
            if common := bits >> shift & theirs if shift >= 0 else bits & theirs >> -shift:
                found.append(((first, second), start + max(shift, 0) + lowest(common)))
    return sorted(found, key=lambda each: each[0][0] == each[0][1])


def subgroup_lanes(number: int, program: Program) -> range:
    return range(number * program.subgroup_size, min((number + 1) * program.subgroup_size, program.lanes))


def witnesses(earlier: Touch, later: Touch, conflict: Conflict, program: Program) -> tuple[int | None, int | None]:
    """A lane of each access that covers the conflict's byte. None: the access is made by a whole scope."""

    def lane(touch: Touch, subgroup: int, but: int | None = None) -> int | None:
        if touch.node.shape is not None:
            return None
        return lane_at(touch, conflict.byte, program, subgroup_lanes(subgroup, program), -1 if but is None else but)

    first = lane(earlier, conflict.subgroups[0])
    second = lane(later, conflict.subgroups[1], but=first)
    if second is None and later.node.shape is None:
        return lane(earlier, conflict.subgroups[0], but=first), first
    return first, second


def _keeps_to_its_lanes(earlier: Touch, later: Touch) -> bool:
    if earlier.node.shape is not None or later.node.shape is not None or earlier.address != later.address:
        return False
    if earlier is later:
        return True  # Lanes that collide in one store are a fault of their own.
    store, other = (earlier, later) if earlier.node.kind == "store" else (later, earlier)
    if store.node.kind != "store" or store.mask != other.mask or other.node.type.size > store.node.type.size:
        return False
    # A lane that reads back the one value that all of them stored sees it, whoever was last.
    return store.collision is None or (
        store is earlier and store.same_value is not False and store.maybe is None and other.node.kind == "load"
    )


def _same_fragment(earlier: Touch, later: Touch) -> bool:
    """A fragment type whose lanes keep their elements, stored where it was loaded from or the other way round."""
    first, second = earlier.node.shape, later.node.shape
    if not isinstance(first, Tile) or not isinstance(second, Tile) or not first.is_fixed:
        return False
    same_type = (first.matrix, first.column_major) == (second.matrix, second.column_major)
    return same_type and (earlier.address, earlier.stride) == (later.address, later.stride)
