"""Tensor layouts and views (GL_NV_cooperative_matrix2), held as tuples so that they are values like any other."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from lanewise.ir.types import U32, Matrix
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.terms import Value

UNDEFINED, CONSTANT, CLAMP_TO_EDGE, REPEAT, MIRROR_REPEAT = range(5)
WHOLE = 0xFFFFFFFF


class Outside(Struct, frozen=True):
    """A coordinate of a layout that has no clamp mode."""

    axis: int
    coordinate: int
    size: int


class ShortStride(Struct, frozen=True):
    axis: int
    stride: int
    least: int


class Placement(Struct, frozen=True):
    cells: tuple[int, ...]  # Each element's byte offset in row-major order, or -1 where it touches no memory.
    breach: Outside | ShortStride | None = None


class Located(NamedTuple):
    """Where elements of a matrix lie in a tensor. Its arrays broadcast."""

    index: Any  # In blocks from the tensor's start.
    coordinates: list[Any]  # By axis, once they are clamped.
    inside: list[Any]  # By axis: whether they lay inside before that.


def change_tensor(algebra: Algebra, operator: str, operands: tuple[Any, ...]) -> Value:
    """The clamp value steers no address, so it must not make a layout unknown."""
    operands = (operands[0], 0) if operator == "clamp_value" else operands
    new = changed(operator, operands, lambda name, left, right: algebra.binary(name, U32)[left, right])
    return algebra.unknown("a tensor layout that we could not follow", operands) if new is None else new


def changed(operator: str, operands: Sequence[Any], apply: Callable[[str, Any, Any], Any]) -> tuple[Any, ...] | None:
    """`apply` is an operator on U32, component by component. None: the operands do not fit."""
    old, values = operands[0], tuple(operands[1:])
    if operator.startswith("create") and isinstance(old, int) and 0 < old <= 5:
        zeros = (0,) * old
        if operator == "create_layout":
            return (values[0] if values else UNDEFINED, (1,) * old, zeros, zeros, zeros, zeros, 0)
        order = values[1:] if len(values) == old + 1 else tuple(range(old))
        return (values[0] if values else 0, order, zeros, zeros, (0, WHOLE, 0, WHOLE))
    rank = len(old[1]) if isinstance(old, tuple) and len(old) > 1 and isinstance(old[1], tuple) else None
    expected = {"view_clip": 4, "clamp_value": 1, "slice": 2 * (rank or 0)}.get(operator, rank)
    if rank is None or len(values) != expected or len(old) != (5 if operator.startswith("view") else 7):
        return None
    if operator.startswith("view"):
        has_sizes, order, sizes, strides, clip = old
        if operator == "view_dimension":
            return (has_sizes, order, values, _dense(values, apply), clip)
        return (has_sizes, order, sizes, *((values, clip) if operator == "view_stride" else (strides, values)))
    mode, blocks, sizes, spans, offsets, strides, bits = old
    if operator == "dimension":
        counts = apply("/", apply("+", values, apply("-", blocks, 1)), blocks)
        sizes, spans, offsets, strides = values, values, (0,) * rank, _dense(counts, apply)
    elif operator == "slice":
        spans, offsets = values[1::2], apply("+", offsets, values[::2])
    elif operator == "block_size":
        blocks = values
    elif operator == "stride":
        strides = values
    else:
        bits = values[0]
    return (mode, blocks, sizes, spans, offsets, strides, bits)


def _dense(sizes: Sequence[Any], apply: Callable[[str, Any, Any], Any]) -> tuple[Any, ...]:
    strides = [1]
    for size in sizes[:0:-1]:
        strides.insert(0, apply("*", strides[0], size))
    return tuple(strides)


def divisors(layout: Any, view: Any) -> list[Any] | None:
    """`locate` needs these to be other than zero. None: the view does not go with the layout."""
    _, blocks, sizes, spans, *_ = layout
    if view is not None and (sorted(view[1]) != list(range(len(spans))) or len(view[2]) != len(spans)):
        return None
    return [*blocks, *sizes, *spans, *(view[2] if view is not None and view[0] else ())]


def unclipped(rows: Any, columns: Any, view: Any) -> Any:
    if view is None:
        return np.ones(np.shape(rows), bool)
    top, height, left, width = view[4]
    return (rows >= top) & (rows < top + height) & (columns >= left) & (columns < left + width)


def locate(matrix: Matrix, rows: Any, columns: Any, layout: Any, view: Any) -> Located:
    """The mode and the view's order are integers. The other values may be arrays."""
    mode, blocks, sizes, spans, offsets, strides, _ = layout
    index = rows * matrix.columns + columns
    if view is not None:
        has_sizes, order, view_sizes, view_strides, (top, _, left, width) = view
        linear, index = (rows - top) * np.minimum(matrix.columns, width) + columns - left, 0
        if not has_sizes:
            view_sizes, view_strides = spans, [prod(spans[axis + 1 :]) for axis in range(len(spans))]
        for axis in reversed(order):
            linear, coordinate = np.divmod(linear, view_sizes[axis])
            index = index + coordinate * view_strides[axis]
    coordinates: list[Any] = []
    for axis in reversed(range(len(spans))):
        index, coordinate = np.divmod(index, spans[axis])
        coordinates.insert(0, (coordinate + offsets[axis]).astype(np.int32).astype(np.int64))
    inside = [(each >= 0) & (each < size) for each, size in zip(coordinates, sizes, strict=True)]
    clamped = [_clamp(each, size, mode) for each, size in zip(coordinates, sizes, strict=True)]
    steps = (each // block * stride for each, block, stride in zip(clamped, blocks, strides, strict=True))
    return Located(sum(steps), clamped, inside)


def skips_outside(mode: int, store: bool) -> bool:
    """An element outside the tensor touches no memory."""
    return mode == CONSTANT or (mode != UNDEFINED and store)


def place(matrix: Matrix, store: bool, layout: Any, view: Any = None) -> Placement | None:
    """All values are integers."""
    mode, blocks, sizes, _, _, strides, _ = layout
    if 0 in (divisors(layout, view) or [0]):
        return None
    rows, columns = np.divmod(np.arange(matrix.rows * matrix.columns), matrix.columns)
    found, touched = locate(matrix, rows, columns, layout, view), unclipped(rows, columns, view)
    breach = _short_stride(blocks, sizes, strides)
    for axis in reversed(range(len(sizes))):
        if skips_outside(mode, store):
            touched &= found.inside[axis]
        elif mode == UNDEFINED and len(outside := found.coordinates[axis][touched & ~found.inside[axis]]):
            breach = Outside(axis, int(outside[abs(outside).argmax()]), sizes[axis])
    return Placement(tuple(np.where(touched, found.index * matrix.component.size, -1).tolist()), breach)


def _short_stride(blocks: Any, sizes: Any, strides: Any) -> Outside | ShortStride | None:
    for axis in range(len(sizes) - 1):
        least = strides[axis + 1] * -(-sizes[axis + 1] // blocks[axis + 1])
        if sizes[axis] > 1 and strides[axis] < least:
            return ShortStride(axis, strides[axis], least)
    return None


def _clamp(coordinate: Any, size: Any, mode: int) -> Any:
    if mode == CLAMP_TO_EDGE:
        return np.clip(coordinate, 0, size - 1)
    if mode == REPEAT:
        return coordinate % size
    if mode == MIRROR_REPEAT:
        period = np.maximum(2 * size - 2, 1)
        return np.minimum(coordinate % period, period - coordinate % period)
    return coordinate
