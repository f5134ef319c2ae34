"""Names the elements behind a trace's notes: `A[16..31, 0..15]`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from math import prod

import numpy as np

from lanewise.emulate.numbers import Array, note_of
from lanewise.emulate.provenance import COMPUTED, UNKNOWN, Move, NoPolynomial, origin, place_of
from lanewise.emulate.setups import Shaped
from lanewise.infer.patterns import pitches_of, sums_of
from lanewise.infer.samples import Sample, written
from lanewise.ir.nodes import Access, Tile

ZERO, CONSTANT = 0, 1  # Notes for numbers that come from no buffer. No origin is this low.
OPAQUE = "computed"
MAX_TERMS = 20_000  # Of the sums that are spelled out for one place in the source.
MAX_RUNS = 4
MIN_ROW = 8  # A shorter gap is more likely between lanes.
MAX_ROWS = 1 << 40


class Notation:
    def __init__(self, sample: Sample, arguments: Mapping[str, float]) -> None:
        """`arguments`: those that a row's length may be called by."""
        self.sample = sample
        self.arguments = {
            name: value for name, value in arguments.items() if isinstance(value, int) and value >= MIN_ROW
        }
        self.terms_left = MAX_TERMS
        self._shapes: dict[int, Shaped] = {}
        self.cell = cache(self._cell)
        self._factors: dict[int, list[Array] | None] = {}

    def spell(self, notes: Iterable[int], gap: str = "") -> str:
        """All that they hold, in any order. Empty: nothing that a buffer gave."""
        own = np.unique(np.fromiter(notes, np.int64))
        parts = self._blocks(own[(own > CONSTANT) & (own < UNKNOWN)], gap)
        if computed := own[own >= COMPUTED].tolist():
            stored = np.array([self._destinations.get(note, 0) for note in computed])
            parts += [f"→{each}" for each in self._blocks(stored, gap)] if stored.all() else [self.sums(computed, gap)]
        return (" and " if gap else "+").join(parts)

    def label(self, notes: Sequence[int]) -> str:
        """Of one place."""
        return self.spell(notes) or {ZERO: "0", CONSTANT: "const"}.get(max(notes, default=UNKNOWN), "-")

    def sums(self, notes: Sequence[int], gap: str) -> str:
        """The elements in their longest products."""
        found = [self._factors_of(note) for note in notes]
        known = [each for each in found if each is not None]
        if len(known) < len(found) or len(set(map(len, known))) != 1 or not known[0]:
            return OPAQUE
        blocks = ("+".join(self._blocks(np.unique(np.concatenate(each)), gap)) for each in zip(*known, strict=True))
        return f"Σ{gap}" + f"{gap}*{gap}".join(blocks)

    def _cell(self, note: int) -> tuple[str, tuple[int, ...]] | None:
        """The element that it is, or else the one that it is stored as."""
        note = self._destinations.get(note, 0) if note >= COMPUTED else note
        if not CONSTANT < note < UNKNOWN:
            return None
        number, offset = place_of(note)
        shaped = self._shaped(number)
        place, cell = (offset - shaped.view.offset) // shaped.view.element.size, [0] * len(shaped.sizes)
        for axis in sorted(range(len(cell)), key=lambda axis: -shaped.pitches[axis]):
            if shaped.sizes[axis] > 1 and shaped.pitches[axis]:
                cell[axis], place = divmod(place, shaped.pitches[axis])
        is_inside = not place and all(0 <= index < size for index, size in zip(cell, shaped.sizes, strict=True))
        return (shaped.view.name, tuple(cell)) if is_inside else None

    def step(self, note: int, after: int) -> int | None:
        """The axis along which one element is the next after another."""
        one, other = self.cell(note), self.cell(after)
        if not one or not other or one[0] != other[0]:
            return None
        steps = [b - a for a, b in zip(one[1], other[1], strict=True)]
        return steps.index(1) if 1 in steps and steps.count(0) == len(steps) - 1 else None

    def rows(self, text: str) -> list[tuple[str, str]]:
        """For each buffer in a text whose rows are our own reading of its addresses: their length."""
        guessed = [each for each in self._shapes.values() if each.view not in self.sample.setup.views]
        named = {value: f"{name} = {value}" for name, value in reversed(self.arguments.items())}
        shown = (each for each in guessed if len(each.sizes) > 1 and f"{each.view.name}[" in text)
        return [(each.view.name, named.get(each.pitches[0], str(each.pitches[0]))) for each in shown]

    def _blocks(self, origins: Array, gap: str) -> list[str]:
        numbers, offsets = place_of(origins)  # type: ignore[arg-type]
        return [self._block(self._shaped(n), offsets[numbers == n], gap) for n in np.unique(numbers).tolist()]  # type: ignore[index]

    def _block(self, shaped: Shaped, offsets: Array, gap: str) -> str:
        name, size = shaped.view.name, shaped.view.element.size
        offsets = np.unique((offsets - shaped.view.offset) // size) * size + shaped.view.offset
        axes, inside = shaped.coordinates(offsets)
        if not inside.all():
            outside = f"{(~inside).sum()} outside {name}"
            return f"{self._block(shaped, offsets[inside], gap)}, {outside}" if inside.any() else outside
        sides = [np.unique(axis) for axis in axes]
        if prod(map(len, sides)) == len(offsets):
            return f"{name}[{f',{gap}'.join(_indices(side) for side in sides)}]"
        return f"{len(offsets)} of {name}[{f',{gap}'.join(_span(side[0], side[-1]) for side in sides)}]"

    def _factors_of(self, note: int) -> list[Array] | None:
        if note not in self._factors:
            if self.terms_left <= 0:
                return None
            try:
                sums = sums_of(self.sample.trail.shadow.polynomial(note))
            except NoPolynomial:
                sums = []
            self.terms_left -= 32 + sum(len(each.origins) for each in sums)
            self._factors[note] = list(sums[0].origins.T) if sums else None
        return self._factors[note]

    @cached_property
    def _destinations(self) -> dict[int, int]:
        """For each result that an output ends up with: that element."""
        trail, found = self.sample.trail, dict[int, int]()
        for number in self.sample.outputs:
            view = self.sample.views[number]
            offsets = view.offset + written(trail.outcome, view) * view.element.size
            notes = np.broadcast_to(note_of(trail.read(view, offsets)), offsets.shape)
            found |= zip(notes[::-1].tolist(), origin(number, offsets[::-1]).tolist(), strict=True)
        return found

    def _shaped(self, number: int) -> Shaped:
        if number not in self._shapes:
            view = self.sample.views[number]
            given = self.sample.setup.views.get(view)
            pitch = None if given else self._pitch(number)
            sizes, pitches = ((MAX_ROWS, pitch), (pitch, 1)) if pitch else ((MAX_ROWS,), (1,))
            self._shapes[number] = given or Shaped(view, sizes, pitches, 0)
        return self._shapes[number]

    def _pitch(self, number: int) -> int | None:
        """The gaps in what the workgroup moves show the rows of a buffer that has no shape."""
        trail, view = self.sample.trail, self.sample.views[number]
        moves = [each for each in trail.shadow.moves if getattr(trail.buffers.get(each.region), "number", -1) == number]
        firsts: dict[Access, Move] = {each.node: each for each in reversed(moves)}
        blocks = [
            _places(group, view.element.size) for group in (moves, *([each] for each in firsts.values())) if group
        ]
        gaps = sorted({pitch for block in blocks for pitch in pitches_of(block) if pitch >= MIN_ROW})
        values = sorted(self.arguments.values(), reverse=True)
        named = [*(gap for gap in gaps if gap in values), *(v for gap in gaps for v in values if gap % v == 0)]
        tiles = (node.shape for node in firsts if isinstance(node.shape, Tile))
        lines = [tile.matrix.rows if tile.column_major else tile.matrix.columns for tile in tiles]
        return next(iter([*named, *gaps, *lines]), None)


def _places(moves: Sequence[Move], size: int) -> Array:
    parts = []
    for move in moves:
        active = True if move.mask is None else move.mask[..., None]
        offsets = np.extract(*np.broadcast_arrays(active, move.offsets))
        parts.append((offsets[:, None] + np.arange(0, move.type.size, size)).ravel() // size)
    return np.unique(np.concatenate(parts))


def _indices(side: Array) -> str:
    """As in "0..7", "{0..1,8..9}" or "{0,8,…56}"."""
    breaks = np.flatnonzero(np.diff(side) != 1) + 1
    runs = [_span(run[0], run[-1]) for run in np.split(side, breaks)]
    if len(runs) > MAX_RUNS:
        runs = [*runs[:2], f"…{runs[-1]}"]
    return runs[0] if len(runs) == 1 else f"{{{','.join(runs)}}}"


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}..{high}"
