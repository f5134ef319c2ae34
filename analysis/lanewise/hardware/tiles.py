"""The instructions that move a whole matrix between registers and shared memory."""

import numpy as np

from lanewise.hardware.figures import Layouts
from lanewise.hardware.layouts import matrix_layout
from lanewise.hardware.requests import Ints, Requests
from lanewise.ir.types import Matrix

ROW_BYTES = 16
MATRIX_ROWS = 8


def tile_requests(
    layouts: Layouts | None, matrix: Matrix, subgroup_size: int, column_major: bool, offset: int, stride: int
) -> Requests | None:
    """`offset` and `stride` are in bytes. None where the layout is not known, or the tile is not aligned for it."""
    layout = matrix_layout(layouts, matrix, subgroup_size)
    if layout is None:
        return None
    bits = matrix.component.bits
    if layouts and layouts.model == "nvidia" and not matrix.layout_model and bits == 16:
        # `ldmatrix.trans` and `movmatrix` transpose in registers, so either order moves 8 runs of 16 bytes at a time.
        lines, length = (matrix.columns, matrix.rows) if column_major else (matrix.rows, matrix.columns)
        starts = offset + np.arange(lines) * stride + np.arange(0, 2 * length, ROW_BYTES)[:, None]
        return None if (starts % ROW_BYTES).any() else _all_lanes(starts.reshape(-1, MATRIX_ROWS), ROW_BYTES)
    line, along = layout.cells[:, :, int(column_major)], layout.cells[:, :, int(not column_major)]
    return _merged(8 * (offset + line * stride) + along * bits, bits)


def _merged(positions: Ints, bits: int) -> Requests | None:
    """Each lane moves its elements in the widest aligned runs that all lanes have. Positions are in bits."""
    positions = positions[:, np.unique(positions[0], return_index=True)[1]]
    for width in (16, 8, 4, 2, 1):
        run = 8 * width // bits
        if not run or positions.shape[1] % run:
            continue
        runs = positions.reshape(len(positions), -1, run)
        if (np.diff(runs) == bits).all() and not (runs[:, :, 0] % (8 * width)).any():
            return _all_lanes(runs[:, :, 0].T // 8, width)
    return None


def _all_lanes(offsets: Ints, width: int) -> Requests:
    return Requests(offsets, np.ones(offsets.shape, bool), width)
