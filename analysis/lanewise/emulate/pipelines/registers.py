"""Takes the matrices of `wgmma` from a warpgroup's registers, and back."""

from functools import cache

import numpy as np

from lanewise.emulate.bits import seen_as
from lanewise.emulate.machine import Machine
from lanewise.emulate.numbers import Array, Noted, Number, Value, data_of, dtype_of, rearranged, stack
from lanewise.hardware.descriptors import ROWS, accumulator_cells
from lanewise.ir.pipelines import WARPGROUP, WarpgroupProduct
from lanewise.ir.types import Scalar


def matrix_in(
    machine: Machine, registers: tuple[Value, ...], held: Scalar, type: Scalar, cells: Array, first: int
) -> Number:
    """`first`: the warpgroup's first lane."""

    def placed(numbers: Array) -> Array:
        matrix = np.empty((ROWS, cells[..., 0].size // ROWS), numbers.dtype)
        own = numbers[0, first : first + WARPGROUP] if numbers.shape[1] > 1 else numbers[0]
        matrix[cells[..., 0], cells[..., 1]] = own
        return matrix

    return rearranged(seen_as(machine.shadow, stack(registers, held), held, type), placed)


def fill(machine: Machine, step: WarpgroupProduct, registers: tuple[Noted, ...], matrix: Number) -> None:
    """Without a matrix, with numbers that differ between lanes, so that no two stores pass for the same."""
    if matrix is None:
        numbers = (machine.index + 1).astype(dtype_of(step.register))
        for register in registers:
            register.data, register.note = numbers, 0
        return
    number = rearranged(matrix, lambda whole: _for_all_lanes(whole.take(_places(step.columns)), machine.lanes))
    if step.sum != step.register:
        number = seen_as(
            machine.shadow, rearranged(number, lambda each: each.transpose(1, 2, 0)), step.sum, step.register
        )
        number = rearranged(number, lambda each: each.transpose(2, 0, 1))
    notes = number.note if number.__class__ is Noted else [0] * len(registers)
    for register, data, note in zip(registers, data_of(number), notes, strict=True):
        register.data, register.note = data, note


def has_notes(registers: tuple[Value, ...]) -> bool:
    notes = (each.note for each in registers if each.__class__ is Noted)
    return any(note if note.__class__ is int else note.any() for note in notes)


@cache
def _places(columns: int) -> Array:
    """In the accumulator: by slot, and then as for any number of one warpgroup."""
    cells = accumulator_cells(columns)
    return np.ascontiguousarray((cells[..., 0] * columns + cells[..., 1]).T[:, None])


def _for_all_lanes(numbers: Array, lanes: int) -> Array:
    return np.concatenate([numbers] * -(-lanes // WARPGROUP), 2)[..., :lanes]
