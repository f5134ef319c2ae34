"""Finds a grid that covers a kernel's output, from where a few of its workgroups write."""

from collections.abc import Iterable
from itertools import combinations
from math import prod

import numpy as np
from msgspec import Struct

from lanewise.emulate.launch import Outcome, emulate
from lanewise.emulate.machine import Grid
from lanewise.infer.patterns import pitches_of
from lanewise.infer.samples import TRACE_STEPS, Sample, written
from lanewise.ir.launch import View

UNGUARDED = 2  # Workgroups, where nothing in the kernel ends them.
MAX_SIZES = 6
MAX_COUNT = 1 << 16
COUNTS_A_RUN = 4


class Stretch(Struct, frozen=True):
    """Workgroups along an axis, each of which writes `shift` elements further on than the one before."""

    axis: int
    shift: int
    count: int


def grid_of(stretches: Iterable[Stretch]) -> Grid:
    stretches = list(stretches)
    x, y, z = (prod(each.count for each in stretches if each.axis == axis) for axis in range(3))
    return x, y, z


def stretches_of(sample: Sample, output: View, known: Iterable[int]) -> list[Stretch]:
    """One batch: the third axis stays 1. `known`: sizes that are no open arguments."""
    search = _Search(sample, output, known)
    shifts = {axis: shift for axis in (0, 1) if sample.reads("group_id", axis) and (shift := search.shift(axis, 1))}
    found = [search.stretch(axis, 1, shift, shifts.values()) for axis, shift in shifts.items()]
    # One number may stand for a row and a column of tiles.
    if len(found) == 1 and (only := found[0]).count > 1:
        shift = search.shift(only.axis, only.count)
        if shift and shift != only.shift * only.count and search.is_within(shift):
            found.append(search.stretch(only.axis, only.count, shift, [only.shift]))
    return found


class _Search:
    def __init__(self, sample: Sample, output: View, known: Iterable[int]) -> None:
        self.sample, self.output = sample, output
        self.tile = written(sample.trail.outcome, output)
        self.pitches = pitches_of(self.tile)
        integers = sample.arguments.integers
        self.values = [value for value in (*integers.values(), *known) if value > 1]
        sizes = [integers[name] for name in sample.arguments.sizes][:MAX_SIZES]
        self.sizes = {*sizes, *map(prod, combinations(sizes, 2)), *sorted(set(known))[-MAX_SIZES:]}

    def shift(self, axis: int, group: int) -> int:
        """0: it writes nothing, or where the first does."""
        places = written(self._run(axis, [group]), self.output)
        return max(int(places[0]), 0) if len(places) else 0

    def is_within(self, shift: int) -> bool:
        """It is the next tile along an axis of the first, and not some other part of the buffer."""
        return shift <= int(self.tile[-1]) + max(self.pitches, default=1)

    def stretch(self, axis: int, step: int, shift: int, others: Iterable[int]) -> Stretch:
        bound = min((pitch for pitch in (*self.pitches, *others) if pitch > shift), default=None)
        units = {1, *(pitch for pitch in (*self.pitches, *self.values) if shift % pitch == 0)}
        counts = {-(-size * unit // shift) for size in self.sizes for unit in units}
        if bound:
            counts = {count for count in counts if count * shift < bound} | {max(bound // shift, 1)}
        ordered = sorted(count for count in counts if 1 < count <= MAX_COUNT)
        for batch in (ordered[at : at + COUNTS_A_RUN] for at in range(0, len(ordered), COUNTS_A_RUN)):
            tried = sorted(
                {each for count in batch for each in (count - 1, count) if not bound or each * shift < bound}
            )
            outcome = self._run(axis, [step * each for each in tried])
            placed = {each for each in tried if self._writer(outcome, each * shift, axis) == step * each}
            if end := next((count for count in batch if count not in placed), None):
                return Stretch(axis, shift, end if end - 1 in placed else max(placed, default=UNGUARDED - 1) + 1)
        return Stretch(axis, shift, UNGUARDED)

    def _run(self, axis: int, numbers: list[int]) -> Outcome:
        groups = [(number, 0, 0) if axis == 0 else (0, number, 0) for number in numbers]
        return emulate(self.sample.setup, TRACE_STEPS, self.sample.cancelled, only=groups)

    def _writer(self, outcome: Outcome, place: int, axis: int) -> int | None:
        group = writer_of(outcome, self.output, place)
        return group and group[axis]


def writer_of(outcome: Outcome, view: View, place: int) -> Grid | None:
    buffer = outcome.memory.buffers[view.region]
    unit = int(buffer.locate(np.array([view.offset + place * view.element.size]))[0]) // buffer.unit
    author = outcome.memory.races.author_of(buffer, unit)
    return author and author[1].group
