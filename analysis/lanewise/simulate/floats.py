"""Floats that follow from constants, lane and workgroup numbers alone. Each is held as an integer in the same order."""

import struct
from collections.abc import Callable

import numpy as np

from lanewise.simulate.lanes import Ints, Known, spread


def hold_float(value: float) -> int:
    magnitude: int = struct.unpack("<q", struct.pack("<d", abs(value)))[0]
    return -magnitude if value < 0 else magnitude


def release_float(held: int) -> float:
    magnitude: float = struct.unpack("<d", struct.pack("<q", min(abs(held), (1 << 63) - 1)))[0]
    return -magnitude if held < 0 else magnitude


def by_lane(function: Callable[..., int | None], operands: tuple[Known, ...], lanes: int) -> int | Ints | None:
    """None if the function has no result for some lane."""
    if all(isinstance(operand, int) for operand in operands):
        return function(*operands)
    rows = list(zip(*(spread(operand, lanes).tolist() for operand in operands), strict=True))
    results = {row: function(*row) for row in set(rows)}
    return None if None in results.values() else np.array([results[row] for row in rows], np.int64)
