"""Sets of lanes. A lane's number counts through all the blocks of its cluster."""

import numpy as np

from lanewise.emulate.machine import Machine
from lanewise.emulate.numbers import Array, Mask
from lanewise.ir.pipelines import WARP


class Team:
    """Some lanes of one block, in each form that is asked of them."""

    __slots__ = ("bits", "flags", "lanes", "mates", "numbers", "rank", "warps", "where")

    def __init__(self, rank: int, flags: Array) -> None:
        self.rank = rank
        self.flags = flags[None]
        self.lanes = np.flatnonzero(flags)  # Within the block.
        self.numbers = self.lanes + rank * len(flags)
        self.bits = int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little") << rank * len(flags)
        self.warps = np.flatnonzero(np.bincount(self.numbers // WARP))
        self.where = _index(self.numbers)
        self.mates = _index((self.warps[:, None] * WARP + np.arange(WARP)).ravel())


def _index(numbers: Array) -> slice | Array:
    is_run = len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1
    return slice(int(numbers[0]), int(numbers[-1]) + 1) if is_run else numbers


class Teams:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._known: dict[tuple[int, bytes], Team] = {}

    def of(self, rank: int, mask: Mask) -> Team:
        if mask is None or mask is False or mask.size == 1:
            mask = np.full(self.machine.lanes, mask is None or bool(mask))
        key = rank, mask.tobytes()
        if key not in self._known:
            self._known[key] = Team(rank, mask.ravel().copy())
        return self._known[key]

    def single(self, rank: int, lane: int) -> Team:
        return self.of(rank, self.machine.index == lane)

    def warp(self, team: Team, warp: int) -> Team:
        """Its lanes in one of its warps."""
        return self.of(team.rank, team.flags & (self.machine.index // WARP == warp % (self.machine.lanes // WARP)))
