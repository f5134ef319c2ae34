"""Which lane holds each element of a matrix."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from lanewise.hardware.figures import Basis, Layouts
from lanewise.hardware.requests import Ints
from lanewise.ir.pipelines import WARP
from lanewise.ir.types import Matrix, Scope, Use

MAX_ELEMENTS = 64 * 64
MAX_OWN_ELEMENTS = 256 * 256
WIDEST_RUN_BYTES = 16
WMMA_HALF_SLOTS = 16  # Every f16 A or B fragment has this many, repeating its share if need be.


class Layout(Struct, frozen=True, eq=False):
    cells: Ints  # By lane and slot: the row and the column.
    basis: Basis
    source: str

    def holders(self) -> dict[tuple[int, int], list[int]]:
        """The lanes that hold each element."""
        found: dict[tuple[int, int], list[int]] = {}
        for lane, slots in enumerate(self.cells.tolist()):
            for cell in dict.fromkeys((row, column) for row, column in slots):
                found.setdefault(cell, []).append(lane)
        return found


@lru_cache(256)
def matrix_layout(layouts: Layouts | None, matrix: Matrix, subgroup_size: int) -> Layout | None:
    """None where the layout is not known."""
    if matrix.layout_model:
        cells = own_cells(matrix, subgroup_size)
        basis: Basis = "estimated" if matrix.family == "rocwmma" else "documented"
        return None if cells is None else Layout(cells, basis, "AMD's matrix instruction calculator")
    if layouts is None:
        return None
    if layouts.model == "apple":
        cells = apple_cells(matrix) if subgroup_size == WARP else None
        return None if cells is None else Layout(cells, layouts.basis, layouts.source)
    if matrix.scope is not Scope.SUBGROUP or matrix.use is None or not 0 < matrix.rows * matrix.columns <= MAX_ELEMENTS:
        return None
    if layouts.model != "nvidia":
        cells = _amd(layouts.model, matrix, subgroup_size)
        return None if cells is None else Layout(cells, layouts.basis, layouts.source)
    cells = nvidia_cells(matrix) if subgroup_size == WARP else None
    if cells is None:
        return None
    if matrix.family == "mma":
        return Layout(cells, "documented", "PTX ISA 9.1, fragments of mma")
    return Layout(cells, layouts.basis if _observed(matrix) else "estimated", layouts.source)


def ldmatrix_layout(matrices: int, transposed: bool) -> Layout:
    """Row r is the one whose address lane r gave. `stmatrix` is the same in reverse."""
    block = _flip(_block(2)) if transposed else _block(2)
    cells = np.concatenate([block + np.array([8 * number, 0]) for number in range(matrices)], axis=1)
    return Layout(cells, "documented", "PTX ISA 9.1, ldmatrix")


@lru_cache(256)
def own_cells(matrix: Matrix, wave: int) -> Ints | None:
    """Of a type that has one of AMD's layouts on any device. None: it has none, or not in this shape."""
    if not matrix.layout_model or not 0 < matrix.rows * matrix.columns <= MAX_OWN_ELEMENTS:
        return None
    return _cdna(matrix, wave) if matrix.layout_model == "cdna" else _amd(matrix.layout_model, matrix, wave)


def nvidia_cells(matrix: Matrix) -> Ints | None:
    """Every layout repeats one block. The APIs differ in the order of the blocks."""
    rows, columns, use = matrix.rows, matrix.columns, matrix.use
    # 8x32x16 is computed as the transpose of 32x8x16.
    mirrored = matrix.family == "wmma" and matrix.product is not None and matrix.product[:2] == (8, 32)
    flipped = mirrored if use is Use.ACCUMULATOR else use is Use.B
    if flipped:
        rows, columns = columns, rows
    run = 2 if use is Use.ACCUMULATOR else max(1, 32 // matrix.component.bits)
    if min(rows, columns) <= 0 or rows % 8 or columns % (4 * run):
        return None
    corners = [(row, column) for row in range(0, rows, 8) for column in range(0, columns, 4 * run)]
    if matrix.family in ("wmma", "mma") and (use is not Use.B or mirrored):
        corners.sort(key=lambda corner: (corner[0] // 16, corner[1], corner[0]))
    cells = np.concatenate([_block(run) + np.array(corner) for corner in corners], axis=1)
    if matrix.family == "wmma" and use is not Use.ACCUMULATOR and matrix.component.name == "f16":
        cells = np.tile(cells, (1, max(1, WMMA_HALF_SLOTS // cells.shape[1]), 1))
    return _flip(cells) if flipped else cells


def apple_cells(matrix: Matrix) -> Ints | None:
    """Of `thread_elements()`: two neighbours in a row, in 4x4 quarters of eight lanes each."""
    if matrix.family != "simdgroup" or (matrix.rows, matrix.columns) != (8, 8):
        return None
    lane, slot = np.indices((WARP, 2))
    return np.stack([lane >> 2 & 4 | lane >> 1 & 3, lane >> 1 & 4 | (lane & 1) << 1 | slot], axis=2)


def _block(run: int) -> Ints:
    """Eight rows, each shared by four lanes that hold `run` neighbouring elements apiece."""
    lane, slot = np.indices((WARP, run))
    return np.stack([lane >> 2, (lane & 3) * run + slot], axis=2)


def _flip(cells: Ints) -> Ints:
    return cells[:, :, ::-1]


def _observed(matrix: Matrix) -> bool:
    name = matrix.component.name
    if matrix.family == "wmma":
        return name in ("f16", "f32")
    native = max(matrix.rows, matrix.columns) <= (32 if name == "s8" else 16)
    return matrix.family == "coopmat" and native and name in ("f16", "f32", "s8", "s32")


def _cdna(matrix: Matrix, wave: int) -> Ints | None:
    """MFMA's, repeated for a larger matrix. Neighbouring lanes take a row of A each, or a column of B or C."""
    side, length = (matrix.rows, matrix.columns) if matrix.use is Use.A else (matrix.columns, matrix.rows)
    across = min(side, wave)
    groups = wave // across
    is_sum, size = matrix.use is Use.ACCUMULATOR, matrix.component.size
    run = (1 if size == 8 else 4) if is_sum else min(length // groups, WIDEST_RUN_BYTES // size)
    if not run or wave % across or side % across or length % (groups * run):
        return None
    lane, slot = np.indices((wave, side * length // wave))
    repeat, step = np.divmod(slot, length // groups)
    along = (step // run * groups + lane // across) * run + step % run
    cells = np.stack([repeat * across + lane % across, along], axis=2)
    return cells if matrix.use is Use.A else _flip(cells)


def _amd(model: str, matrix: Matrix, wave: int) -> Ints | None:
    """The WMMA instruction's own layout. A lane keeps to one row of A, or one column of B or C."""
    if (matrix.rows, matrix.columns) != (16, 16) or wave not in (32, 64):
        return None
    groups = wave // 16
    operand = matrix.use is not Use.ACCUMULATOR
    lane, slot = np.indices((wave, 16 if operand and model == "rdna3" else 16 // groups))
    group = lane // 16
    if model == "rdna3":
        along = slot if operand else slot * groups + group
    elif operand and matrix.component.bits == 16:
        along = 8 * (slot // 4) + 4 * group + slot % 4
    else:
        along = 8 * (group % 2) + 4 * (group // 2) + slot
    cells = np.stack([lane % 16, along], axis=2)
    return cells if matrix.use is Use.A else _flip(cells)
