"""Tensor layouts and views (GL_NV_cooperative_matrix2), held as tuples so that they are values like any other."""

from typing import Any

import numpy as np
from msgspec import Struct

from lanewise.ir.types import U32, Matrix
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Ints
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


def change_tensor(algebra: Algebra, operator: str, operands: tuple[Any, ...]) -> Value:
    old, values = operands[0], operands[1:]
    if operator.startswith("create") and isinstance(old, int) and 0 < old <= 5:
        zeros = (0,) * old
        if operator == "create_layout":
            return (values[0] if values else UNDEFINED, (1,) * old, zeros, zeros, zeros, zeros)
        order = values[1:] if len(values) == old + 1 else tuple(range(old))
        return (values[0] if values else 0, order, zeros, zeros, (0, WHOLE, 0, WHOLE))
    rank = len(old[1]) if isinstance(old, tuple) and len(old) > 1 and isinstance(old[1], tuple) else None
    expected = {"view_clip": 4, "slice": 2 * (rank or 0)}.get(operator, rank)
    if rank is None or len(values) != expected or len(old) != (5 if operator.startswith("view") else 6):
        return algebra.unknown("a tensor layout that we could not follow", operands)
    if operator.startswith("view"):
        has_sizes, order, sizes, strides, clip = old
        if operator == "view_dimension":
            return (has_sizes, order, values, _dense(algebra, values), clip)
        return (has_sizes, order, sizes, *((values, clip) if operator == "view_stride" else (strides, values)))
    mode, blocks, sizes, spans, offsets, strides = old
    add = algebra.binary("+", U32)
    if operator == "dimension":
        counts = algebra.binary("/", U32)[add[values, algebra.binary("-", U32)[blocks, 1]], blocks]
        return (mode, blocks, values, values, (0,) * rank, _dense(algebra, counts))
    if operator == "slice":
        return (mode, blocks, sizes, values[1::2], add[offsets, values[::2]], strides)
    return (mode, *((values, sizes, spans, offsets, strides) if operator == "block_size" else (*old[1:5], values)))


def _dense(algebra: Algebra, sizes: tuple[Value, ...]) -> tuple[Value, ...]:
    strides: list[Value] = [1]
    for size in sizes[:0:-1]:
        strides.insert(0, algebra.binary("*", U32)[strides[0], size])
    return tuple(strides)


def place(matrix: Matrix, store: bool, layout: Any, view: Any = None) -> Placement | None:
    """All values are integers."""
    mode, blocks, sizes, spans, offsets, strides = layout
    if 0 in spans or 0 in blocks or 0 in sizes:
        return None
    rows, columns = np.divmod(np.arange(matrix.rows * matrix.columns), matrix.columns)
    index = rows * matrix.columns + columns
    touched = np.ones(len(index), bool)
    if view is not None:
        has_sizes, order, view_sizes, view_strides, (top, height, left, width) = view
        touched = (rows >= top) & (rows < top + height) & (columns >= left) & (columns < left + width)
        linear, index = (rows - top) * min(matrix.columns, width) + columns - left, np.zeros_like(index)
        if not has_sizes:
            view_sizes, view_strides = spans, [int(np.prod(spans[axis + 1 :])) for axis in range(len(spans))]
        if 0 in view_sizes or sorted(order) != list(range(len(spans))) or len(view_sizes) != len(spans):
            return None
        for axis in reversed(order):
            linear, coordinate = np.divmod(linear, view_sizes[axis])
            index += coordinate * view_strides[axis]
    offset, breach = np.zeros_like(index), _short_stride(blocks, sizes, strides)
    for axis in reversed(range(len(spans))):
        index, coordinate = np.divmod(index, spans[axis])
        coordinate = (coordinate + offsets[axis]).astype(np.int32).astype(np.int64)
        inside = (coordinate >= 0) & (coordinate < sizes[axis])
        if mode == CONSTANT or (mode != UNDEFINED and store):
            touched &= inside
        elif mode == UNDEFINED and len(outside := coordinate[touched & ~inside]):
            breach = Outside(axis, int(outside[abs(outside).argmax()]), sizes[axis])
        offset += _clamp(coordinate, sizes[axis], mode) // blocks[axis] * strides[axis]
    return Placement(tuple(np.where(touched, offset * matrix.component.size, -1).tolist()), breach)


def _short_stride(blocks: Any, sizes: Any, strides: Any) -> Outside | ShortStride | None:
    for axis in range(len(sizes) - 1):
        least = strides[axis + 1] * -(-sizes[axis + 1] // blocks[axis + 1])
        if sizes[axis] > 1 and strides[axis] < least:
            return ShortStride(axis, strides[axis], least)
    return None


def _clamp(coordinate: Ints, size: int, mode: int) -> Ints:
    if mode == CLAMP_TO_EDGE:
        return np.clip(coordinate, 0, size - 1)
    if mode == REPEAT:
        return coordinate % size
    if mode == MIRROR_REPEAT:
        period = max(2 * size - 2, 1)
        return np.minimum(coordinate % period, period - coordinate % period)
    return coordinate
