"""Reads the indices of a formula off the offsets in a few elements' sums. It proposes, and `formulas` verifies."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from lanewise.emulate.numbers import Array
from lanewise.emulate.provenance import Polynomial, place_of

MAX_AXES = 4  # Of the output, and of one sum.


class Axis(Struct, frozen=True):
    size: int
    steps: tuple[int, ...]  # From one index to the next, in each column of what was measured.


class Sum(Struct, eq=False):
    """An element's terms that have their factors from the same buffers."""

    buffers: tuple[int, ...]
    scale: float
    origins: Array  # By term, in order, and by factor.

    @property
    def first_steps(self) -> list[Axis]:
        """As if it went on as it begins."""
        steps = self.origins[1:] - self.origins[0]
        return [Axis(len(self.origins), tuple(steps[steps.all(1).argmax()].tolist()))] if len(steps) else []


def sums_of(polynomial: Polynomial) -> list[Sum]:
    """Those with most factors first."""
    terms = sorted((-len(term), tuple([place_of(note)[0] for note in term]), term) for term in polynomial)
    groups = ((key[1], [each[2] for each in group]) for key, group in groupby(terms, lambda each: each[:2]))
    return [Sum(buffers, polynomial[own[0]], np.array(own, np.int64)) for buffers, own in groups]


def lattice(points: Array) -> list[Axis] | None:
    """The axes of which these sorted rows are every combination, innermost first."""
    axes = []
    while len(points) > 1:
        step = points[1] - points[0]
        size = _run(points)
        if len(points) % size or (np.diff(points.reshape(-1, size, len(step)), axis=1) != step).any():
            return None
        axes.append(Axis(size, tuple(step.tolist())))
        points = points[::size]
    return axes


def pitches_of(places: Array) -> list[int]:
    """Of the block that these sorted elements begin, innermost first."""
    pitches: list[int] = []
    while len(places) > 1 and len(pitches) < MAX_AXES:
        pitches.append(int(places[1] - places[0]))
        places = places[:: _run(places[:, None])]
    return pitches


def sizes_of(places: Array, pitches: Sequence[int]) -> list[int]:
    """Of the least block that holds them."""
    sizes = []
    for pitch in pitches[::-1]:
        indices, places = np.divmod(places, pitch)
        sizes.append(int(indices.max()) + 1)
    return sizes[::-1]


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """Two are one if the outer goes on where the inner ends, in every column."""
    found: list[Axis] = []
    for axis in (each for each in axes if each.size > 1):
        if found and axis.steps == tuple([found[-1].size * step for step in found[-1].steps]):
            found[-1] = Axis(found[-1].size * axis.size, found[-1].steps)
        else:
            found.append(axis)
    return found


def searched_pitches(places: Array, starts: Callable[[int], Array], cheap: Array, likely: Sequence[int]) -> list[int]:
    """Where a dense output's rows end shows only in its sums: their `starts` no longer move on as they did.

    Asking about an element that is not among the `cheap` ones takes another trace.
    """
    pitches: list[int] = places[1:2].tolist()
    while pitches and len(pitches) < MAX_AXES:
        if (end := _end_of_line(places[places % pitches[-1] == 0], starts, cheap, likely)) is None:
            break
        pitches.append(end)
    return pitches


def _end_of_line(line: Array, starts: Callable[[int], Array], cheap: Array, likely: Sequence[int]) -> int | None:
    """A binary search that tries the best places first."""
    pitch, first, hints = int(line[1]), starts(0), np.searchsorted(line, sorted(likely))
    if (second := starts(pitch)).shape != first.shape:
        return None
    step, low, high = second - first, 1, len(line)
    for pool in (np.flatnonzero(np.isin(line, cheap)), None, np.union1d(hints - 1, hints), np.arange(len(line))):
        pool = np.array([high - 1]) if pool is None else pool
        while len(pool := pool[(pool > low) & (pool < high)]):
            at = int(pool[len(pool) // 2])
            goes_on = np.array_equal(starts(int(line[at])), first + line[at] // pitch * step)
            low, high = (at, high) if goes_on else (low, at)
    return int(line[high]) if high < len(line) else None


def _run(points: Array) -> int:
    """How many rows are evenly spaced, from the first on."""
    is_uneven = (np.diff(points, axis=0) != points[1] - points[0]).any(1)
    return int(is_uneven.argmax()) + 1 if is_uneven.any() else len(points)
