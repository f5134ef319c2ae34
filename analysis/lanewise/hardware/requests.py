"""What the cost models take: the memory instructions that subgroups issue."""

from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


class Requests(Struct, frozen=True, eq=False):
    """One row for each instruction, one column for each lane of the subgroup that issues it."""

    offsets: Ints  # Bytes.
    active: Bools
    width: int  # Bytes that each lane moves.
    plain_load: bool = False  # Not a store, and not `ldmatrix`.

    def rows(self, start: int, end: int) -> "Requests":
        return Requests(self.offsets[start:end], self.active[start:end], self.width, self.plain_load)


def distinct(values: Ints, active: Bools) -> tuple[Ints, Bools]:
    """Each row sorted, and a mask that picks every active value in it once."""
    idle = np.iinfo(np.int64).min
    ordered = np.sort(np.where(active, values, idle), axis=1)
    first = ordered != idle
    first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return ordered, first
