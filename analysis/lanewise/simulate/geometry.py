"""Which bytes one execution of an access covers."""

import numpy as np

from lanewise.ir.nodes import Access, Rows, TensorTile, Tile
from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.simulate.lanes import Ints, Known, Lanes, active, spread
from lanewise.simulate.trace import Touch

ROW_BYTES = 16


def scope_of(access: Access) -> Scope:
    """The lanes that must make the access together."""
    shape = access.shape
    if shape is None:
        return Scope.LANE
    return Scope.SUBGROUP if isinstance(shape, Rows) else shape.matrix.scope


def scope_width(scope: Scope, program: Program) -> int:
    return (1, program.subgroup_size, program.lanes)[scope]


def tile_lines(tile: Tile) -> tuple[int, int]:
    """How many rows (or columns) the stride separates, and the bytes in each."""
    matrix = tile.matrix
    count, length = (matrix.columns, matrix.rows) if tile.column_major else (matrix.rows, matrix.columns)
    return count, (length * matrix.component.bits + 7) // 8


def run_bytes(access: Access) -> int:
    """The length of each run of adjacent bytes."""
    shape = access.shape
    if shape is None:
        return max(access.type.size, 1)
    if isinstance(shape, TensorTile):
        return shape.matrix.component.size
    return ROW_BYTES if isinstance(shape, Rows) else tile_lines(shape)[1]


def addressing_lanes(shape: Tile | TensorTile | Rows | None, mask: Known, program: Program) -> Ints:
    """The lanes whose addresses count: for a matrix, the first of each scope."""
    lanes = active(mask, program.lanes)
    if shape is None:
        return lanes
    if isinstance(shape, Rows):
        return lanes[lanes % program.subgroup_size < 8 * shape.matrices]
    groups = lanes // scope_width(shape.matrix.scope, program)
    return lanes[np.concatenate(([True], groups[1:] != groups[:-1]))]


def runs(touch: Touch, program: Program) -> tuple[Ints, Ints]:
    """The addressing lanes, and for each a row holding the first byte of each of its runs."""
    lanes, shape = addressing_lanes(touch.node.shape, touch.mask, program), touch.node.shape
    starts = spread(touch.address, program.lanes)[lanes, None]
    if isinstance(shape, Tile):
        return lanes, starts + spread(touch.stride, program.lanes)[lanes, None] * np.arange(tile_lines(shape)[0])
    if isinstance(shape, TensorTile):
        offsets = np.array(touch.cells or (), np.int64)
        return lanes, starts + offsets[offsets != -1]
    return lanes, starts


def lies_within(touch: Touch, size: int, program: Program) -> bool:
    address, stride, shape = touch.address, touch.stride, touch.node.shape
    low, high = (address.low, address.high) if isinstance(address, Lanes) else (address, address)
    length = run_bytes(touch.node)
    if isinstance(stride, int) and stride >= 0 and not isinstance(shape, TensorTile):
        last = stride * (tile_lines(shape)[0] - 1) if isinstance(shape, Tile) else 0
        if low >= 0 and high + last + length <= size:
            return True
    starts = runs(touch, program)[1]
    return bool(((starts >= 0) & (starts <= size - length)).all())


def colliding_lanes(
    address: Known, mask: Known, rows: Rows | None, width: int, program: Program
) -> tuple[int, int] | None:
    present = addressing_lanes(rows, mask, program)
    starts = spread(address, program.lanes)[present]
    order = starts.argsort(kind="stable")
    starts = starts[order]
    close = np.flatnonzero(starts[1:] - starts[:-1] < width)
    return (int(present[order[close[0]]]), int(present[order[close[0] + 1]])) if len(close) else None
