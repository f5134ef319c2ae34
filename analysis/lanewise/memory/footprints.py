"""The bytes that an access touches, as the bits of an integer: testing two for overlap is then one `&`."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.simulate.geometry import run_bytes, runs, scope_of
from lanewise.simulate.lanes import Ints, Lanes
from lanewise.simulate.trace import Touch

# A footprint takes room for every byte before it. Keeping all those of a large array would take the square of its size.
MAX_KEPT_OFFSET = 1 << 16


class Split(Struct, eq=False):
    """The bytes of each subgroup that has any, as bits from the first of them, and where that is."""

    parts: dict[int, tuple[int, int]]


class Footprints(dict[Touch, int]):
    """Subscripting gives the footprint of a touch that fits its region."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._shapes: dict[tuple[object, ...], tuple[int, int]] = {}
        self._split_shapes: dict[tuple[object, ...], Split] = {}
        self._splits: dict[Touch, tuple[Split, int]] = {}

    def __missing__(self, touch: Touch) -> int:
        key, low = _shape_key(touch)
        if key not in self._shapes:
            self._shapes[key] = _bits(runs(touch, self.program)[1] - low, run_bytes(touch.node))
        bits, first = self._shapes[key]
        footprint = bits << first + low if bits else 0
        if first + low < MAX_KEPT_OFFSET:
            self[touch] = footprint
        return footprint

    def by_subgroup(self, touch: Touch) -> dict[int, int]:
        split, low = self.split(touch)
        return {number: bits << first + low for number, (bits, first) in split.parts.items()}

    def split(self, touch: Touch) -> tuple[Split, int]:
        """The same object for all touches of one shape, and where this one has it."""
        if touch not in self._splits:
            key, low = _shape_key(touch)
            if key not in self._split_shapes:
                self._split_shapes[key] = Split({n: part for n, part in self._parts(touch, low) if part[0]})
            self._splits[touch] = self._split_shapes[key], low
        return self._splits[touch]

    def _parts(self, touch: Touch, low: int) -> Iterator[tuple[int, tuple[int, int]]]:
        program, length = self.program, run_bytes(touch.node)
        lanes, starts = runs(touch, program)
        if scope_of(touch.node) is Scope.WORKGROUP:
            return zip(range(-(-program.lanes // program.subgroup_size)), repeat(_bits(starts - low, length)))
        owners = lanes // program.subgroup_size
        return ((number, _bits(starts[owners == number] - low, length)) for number in sorted(set(owners.tolist())))


def lane_at(touch: Touch, byte: int, program: Program, among: range | None = None, but: int = -1) -> int | None:
    """An addressing lane whose access covers the byte."""
    lanes, starts = runs(touch, program)
    covering = lanes[((starts <= byte) & (byte < starts + run_bytes(touch.node))).any(axis=1)].tolist()
    return next((lane for lane in covering if lane != but and (among is None or lane in among)), None)


def lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def as_bits(flags: ArrayLike) -> int:
    return int.from_bytes(np.packbits(np.asarray(flags), axis=None, bitorder="little").tobytes(), "little")


def _shape_key(touch: Touch) -> tuple[tuple[object, ...], int]:
    address = touch.address
    pattern, low = (address.pattern, address.low) if isinstance(address, Lanes) else (None, address)
    return (pattern, touch.mask, touch.stride, touch.cells, touch.node.shape, touch.node.type.size), low


def _bits(starts: Ints, length: int) -> tuple[int, int]:
    """The bytes of runs of one length, counted from the first of them, and where that is."""
    if not starts.size:
        return 0, 0
    first = int(starts.min())
    flags = np.zeros(int(starts.max()) - first + 1, bool)
    flags[starts - first] = True
    return repeated(as_bits(flags), 1, length), first


def repeated(bits: int, pitch: int, count: int) -> int:
    made = 1
    while made < count:
        more = min(made, count - made)
        bits |= bits << more * pitch
        made += more
    return bits


class Folds(dict[Touch, int]):
    """Footprints wrapped round a short length. Two that share no bit here share no byte, and that is quick to see."""

    LENGTH = 4096  # A multiple of most pitches, so that different columns stay apart.

    def __init__(self, footprints: Footprints) -> None:
        self._footprints = footprints

    def __missing__(self, touch: Touch) -> int:
        bits = self._footprints[touch]
        while bits.bit_length() > self.LENGTH:
            half = self.LENGTH * ((bits.bit_length() // self.LENGTH + 1) // 2)
            bits = bits >> half | bits & (1 << half) - 1
        self[touch] = bits
        return bits
