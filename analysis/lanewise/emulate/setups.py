"""A launch with a number for each of its sizes, and what its buffers hold before it begins."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import prod
from operator import mul

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from lanewise.emulate.bits import bytes_of
from lanewise.emulate.ignored_barriers import IgnoredBarriers
from lanewise.emulate.machine import Grid
from lanewise.emulate.numbers import Array, dtype_of
from lanewise.emulate.schedules import Schedule
from lanewise.emulate.shadows import Shadow
from lanewise.emulate.storage import PAGE, Buffer
from lanewise.hardware.tensor_maps import TensorMap, refusals
from lanewise.ir import nodes as ir
from lanewise.ir.addresses import BETWEEN_BUFFERS, is_array_of_blocks
from lanewise.ir.build import with_arguments
from lanewise.ir.launch import Encoding, View
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.program import Program
from lanewise.ir.types import U8, Record, Scalar, Type

# Small integers keep sums exact in any float, and with no zero among them every term shows.
_SIGNED, _UNSIGNED = (-2, -1, 1, 2), (1, 2, 3, 4)
_PERIOD, _SEED_STEP = 65_521, 20_011  # Primes, so that no stride comes round to the same numbers.


class Unfit(Exception):
    """The sizes make no launch. Its message is a clause."""


class Shaped(Struct, eq=False):
    view: View
    sizes: tuple[int, ...]
    pitches: tuple[int, ...]
    seed: int

    @property
    def end(self) -> int:
        """The bytes that its buffer needs."""
        last = sum((size - 1) * pitch for size, pitch in zip(self.sizes, self.pitches, strict=True))
        return self.view.offset + (last + 1) * self.view.element.size

    def offset_of(self, cell: tuple[int, ...]) -> int:
        return self.view.offset + self.view.element.size * sum(map(mul, cell, self.pitches))

    def name(self, cell: tuple[int, ...]) -> str:
        return f"{self.view.name}[{','.join(map(str, cell))}]"

    def places(self, axes: Sequence[Array]) -> Array:
        """The number of each element of a block, counted from the first."""
        steps = (axis * pitch for axis, pitch in zip(np.ix_(*axes), self.pitches, strict=True))
        return np.asarray(sum(steps))

    def coordinates(self, offsets: Array) -> tuple[list[Array], Array]:
        """Of the elements at these bytes, and which of them there are."""
        rest, found = (offsets - self.view.offset) // self.view.element.size, {}
        for axis in sorted(range(len(self.sizes)), key=lambda axis: (-self.pitches[axis], self.sizes[axis] > 1)):
            found[axis] = rest // self.pitches[axis] if self.pitches[axis] and self.sizes[axis] > 1 else rest * 0
            rest = rest - found[axis] * self.pitches[axis]
        axes = [found[axis] for axis in range(len(self.sizes))]
        inside = [(each >= 0) & (each < size) for each, size in zip(axes, self.sizes, strict=True)]
        return axes, np.logical_and.reduce([rest == 0, *inside])

    def invented(self, places: Array) -> Array:
        return invented(self.seed, self.view.element, places)


class Refused(Unfit):
    """The encoder would not make one of the tensor maps."""


class Mapped(Struct, frozen=True):
    name: str
    map: TensorMap
    element: Scalar
    offset: int = 0  # Of the tensor, in its buffer.


class Setup:
    def __init__(
        self,
        program: Program,
        arguments: Mapping[str, float],
        contents: Mapping[str, Array] | None = None,
        *,
        is_pipelined: bool = False,
        is_sample: bool = False,
        schedule: Schedule | None = None,
    ) -> None:
        """`contents`: by the name of a view. Without them, each buffer is filled with small integers.

        `is_pipelined`: it is to be run as a pipeline, even if its instructions do not call for that.
        `is_sample`: only its ordering is asked for, so bulk copies and `wgmma` need move no numbers.
        `schedule`: other contents for the buffers that say which tiles to take.
        """
        launch = program.launch
        self.is_pipelined = is_pipelined or launch.is_pipelined
        self.is_sample = is_sample
        self.schedule = schedule
        self.ignored_barriers: IgnoredBarriers | None = None
        self.cluster: Grid = launch.cluster or (1, 1, 1)
        self.program = program
        self.arguments = arguments
        self.contents = contents
        self.roles: Array | None = None  # Of each lane, once a run has shown that they differ: see `roles`.
        x, y, z = (self._size(size, "the grid") for size in launch.grid) if launch.grid else self.cluster
        if any(size % side for size, side in zip((x, y, z), self.cluster, strict=True)):
            raise Unfit(
                f"its grid of {x} x {y} x {z} is not made of whole clusters of {' x '.join(map(str, self.cluster))}"
            )
        self.grid: Grid = x, y, z
        self.views = {view: self._shaped(view, seed) for seed, view in enumerate(launch.views, 1)}
        self.maps = {region: self._mapped(region, each) for region, each in launch.maps.items()}

    def number(self, expr: ir.Expr) -> float | None:
        value = with_arguments(expr, self.arguments)
        return value.value if isinstance(value, ir.Const) and not isinstance(value.value, tuple) else None

    def views_of(self, region: ir.Region) -> list[Shaped]:
        """Its own first, and then those of other regions that are the same bytes."""
        found = [shaped for view, shaped in self.views.items() if binding_of(view.region) == binding_of(region)]
        return sorted(found, key=lambda each: each.view.region is not region)

    def element_at(self, region: ir.Region, offset: int) -> tuple[Shaped, tuple[int, ...]] | None:
        for shaped in self.views_of(region):
            axes, inside = shaped.coordinates(np.array([offset]))
            if inside[0]:
                return shaped, tuple([int(axis[0]) for axis in axes])
        return None

    def buffers(self, units: Mapping[ir.Region, int], shadow: Shadow) -> dict[ir.Region, Buffer]:
        """`units`: the size of the smallest number that is moved, for each region."""
        by_binding: dict[object, list[ir.Region]] = {}
        for region in self.program.memory.buffers:
            by_binding.setdefault(binding_of(region), []).append(region)
        found: dict[ir.Region, Buffer] = {}
        for number, regions in enumerate(by_binding.values()):
            first, views = regions[0], self.views_of(regions[0])
            unit = min([*(units[region] for region in regions), *(each.view.element.size for each in views)])
            name, initial = views[0].view.name if views else first.name, partial(self._initial, first, -number, views)
            found |= dict.fromkeys(regions, Buffer(number, name, self._bytes(first, views), unit, shadow, initial))
            if views and any(map(is_array_of_blocks, regions)):
                found[first].block_sizes = _block_sizes(views)
            elif views and self.contents is not None and not isinstance(first.type, Record):
                found[first].start = min(each.view.offset for each in views)
        return found

    def _size(self, expr: ir.Expr, of: str, least: int = 1) -> int:
        size = self.number(expr)
        if not isinstance(size, int) or size < least:
            raise Unfit(f"a size of {of} is {'not known' if size is None else size}")
        return size

    def _shaped(self, view: View, seed: int) -> Shaped:
        sizes = tuple([self._size(size, f"`{view.name}`") for size in view.sizes])
        if view.pitches is None:
            return Shaped(view, sizes, tuple([prod(sizes[axis + 1 :]) for axis in range(len(sizes))]), seed)
        return Shaped(view, sizes, tuple([self._size(pitch, f"`{view.name}`", 0) for pitch in view.pitches]), seed)

    def _mapped(self, region: ir.Region, encoding: Encoding) -> Mapped:
        name, lists = region.name, (encoding.sizes, encoding.strides, encoding.box, encoding.steps)
        sizes, strides, box, steps = (tuple([self._size(each, f"`{name}`", 0) for each in exprs]) for exprs in lists)
        map = TensorMap(encoding.element.size, sizes, strides, box, steps, encoding.swizzle, encoding.fills_nan)
        if why := next(refusals(map, is_float=encoding.element.kind == "float", address=encoding.start), None):
            raise Refused(f"the encoder would refuse `{name}`, as {why}")
        return Mapped(name, map, encoding.element, next((v.offset for v in self.views if v.region is region), 0))

    def _bytes(self, region: ir.Region, views: list[Shaped]) -> int | None:
        if views:
            return max(region.type.size, *[each.end for each in views])
        if region.contents is not None:
            return region.type.size
        allocated = self.program.launch.allocations.get(region)
        size = None if allocated is None else self.number(allocated)
        if isinstance(size, int) and size >= 0:
            return size
        return None if self.contents is None else 0

    def _initial(self, region: ir.Region, seed: int, views: list[Shaped], starts: Array) -> Array:
        data = np.zeros((len(starts), PAGE), np.uint8)
        if region.contents is not None and not views:
            return bytes_of(region.contents, region.type).take(starts[:, None] + np.arange(PAGE), mode="clip").ravel()
        if self.schedule and region in self.schedule.buffers:
            element = views[0].view.element if views else _element(region.type)
            places = starts[:, None] // element.size + np.arange(PAGE // element.size)
            return self.schedule.numbers(element, places).view(np.uint8).ravel()
        if self.contents is None and not views:
            element = _element(region.type)
            data = invented(seed, element, starts // element.size, PAGE // element.size)
        for shaped in sorted(views, key=lambda each: each.view.offset):
            view, count = shaped.view, PAGE // shaped.view.element.size
            firsts = (starts - view.offset) // view.element.size
            is_inside = np.arange(count) >= -firsts[:, None] if view.offset else np.True_
            if self.contents is None:
                numbers = invented(shaped.seed, view.element, firsts, count)
            else:
                given = self.contents[view.name].ravel().view(dtype_of(view.element))
                places = firsts[:, None] + np.arange(count)
                numbers, is_inside = given.take(places, mode="clip"), is_inside & (places < len(given))
            np.copyto(data.view(numbers.dtype), numbers, where=is_inside)
        return data.view(np.uint8).ravel()


def invented(seed: int, element: Scalar, places: Array, run: int | None = None) -> Array:
    """`run`: that many elements from each place on, along a new axis."""
    starts, table = (places + seed * _SEED_STEP) % _PERIOD, _table(element)
    return np.asarray(table.take(starts) if run is None else sliding_window_view(table, run)[starts])


@cache
def _table(element: Scalar) -> Array:
    mixed = (np.arange(_PERIOD + PAGE) % _PERIOD + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    choices = np.array(_UNSIGNED if element.kind == "uint" else _SIGNED).astype(dtype_of(element))
    return np.asarray(choices.take((mixed >> np.uint64(62)).astype(np.intp)))


def _block_sizes(views: list[Shaped]) -> Array:
    numbers, ends = np.divmod([each.end for each in views], BETWEEN_BUFFERS)
    sizes = np.zeros(numbers.max() + 2, np.int64)
    np.maximum.at(sizes, numbers, ends)
    return sizes


def binding_of(region: ir.Region) -> object:
    return region.binding or region


def _element(type: Type) -> Scalar:
    """Of a buffer that has no shape."""
    type = innermost(type)
    if isinstance(type, Record):
        elements = {_element(field.type) for field in type.fields}
        return elements.pop() if len(elements) == 1 else U8
    element = scalar_of(type)
    return element if element and element.bits >= 16 else U8
