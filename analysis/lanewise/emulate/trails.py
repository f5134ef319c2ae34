"""Runs a few workgroups again to tell which elements went where."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from lanewise.emulate.comparison import Cell, coefficient, summed
from lanewise.emulate.launch import emulate
from lanewise.emulate.machine import Grid
from lanewise.emulate.numbers import Array, Noted, Number, data_of, dtype_of, note_of
from lanewise.emulate.provenance import MAX_TERMS, Move, NoPolynomial, Polynomial, Provenance, origin, place_of
from lanewise.emulate.setups import Setup, Shaped
from lanewise.ir.launch import Formula, View

MAX_STEPS = 4_000_000


class Trail:
    def __init__(self, setup: Setup, groups: list[Grid], cancelled: Callable[[], bool], limit: int = MAX_STEPS) -> None:
        self.setup = setup
        self.shadow = Provenance()
        self.outcome = emulate(setup, limit, cancelled, shadow=self.shadow, only=groups)
        self.buffers = self.outcome.memory.buffers
        self._regions = {buffer.number: region for region, buffer in self.buffers.items()}

    def held(self, shaped: Shaped, cell: Cell) -> tuple[float, Polynomial]:
        """What an element ends up with. Raises `NoPolynomial`."""
        value, note = self.final(shaped, cell)
        return value, self.shadow.polynomial(note, value)

    def final(self, shaped: Shaped, cell: Cell) -> tuple[float, int]:
        """An element's value and its origin."""
        return self.final_at(shaped.view, shaped.offset_of(cell))

    def final_at(self, view: View, offset: int) -> tuple[float, int]:
        number = self.read(view, np.array([offset]))
        return float(data_of(number)[0]), int(np.max(note_of(number)))

    def read(self, view: View, offsets: Array) -> Number:
        """What the elements at these bytes end up with. They may be smaller than anything that the kernel moves."""
        buffer, size = self.buffers[view.region], view.element.size
        places = buffer.locate(offsets)
        if size >= buffer.unit or buffer.notes is None:
            return buffer.read(places // size, view.element)
        parts = self.shadow.split(buffer.notes[places // buffer.unit], buffer.unit, size)
        notes = parts[np.arange(len(places)), places % buffer.unit // size]
        return Noted(buffer.data.view(dtype_of(view.element))[places // size], notes)

    def due(self, formula: Formula, cell: Cell) -> Polynomial:
        """What the formula gives an element. Raises `NoPolynomial`."""
        fixed, total = dict(zip(formula.output.indices, cell, strict=True)), Polynomial()
        for term in formula.terms:
            sizes, scale = summed(self.setup, term, fixed), coefficient(self.setup, term)
            if np.prod(list(sizes.values())) > MAX_TERMS:
                raise NoPolynomial
            for values in product(*map(range, sizes.values())):
                indices = fixed | dict(zip(sizes, values, strict=True))
                cells = (
                    (self.setup.views[each.view], tuple(map(indices.__getitem__, each.indices)))
                    for each in term.factors
                )
                key = tuple(sorted(self.origin_of(*each) for each in cells))
                total[key] = total.get(key, 0.0) + scale
        return {term: scale for term, scale in total.items() if scale}

    def origin_of(self, shaped: Shaped, cell: Cell) -> int:
        return int(origin(self.buffers[shaped.view.region].number, shaped.offset_of(cell)))

    def element_at(self, note: int) -> tuple[Shaped, Cell] | None:
        number, offset = place_of(note)
        return self.setup.element_at(self._regions[number], offset)

    def name(self, note: int) -> str:
        """Of an element: "A[0,8]"."""
        if found := self.element_at(note):
            return found[0].name(found[1])
        number, offset = place_of(note)
        return f"byte {offset:,} of {self.buffers[self._regions[number]].name}"

    def carriers(self, note: int, size: int) -> Iterator[Move]:
        """The executions that moved an element of this many bytes, in order."""
        for move in self.shadow.moves:
            flags = (self.elements(move, size) == note).any((2, 3))
            if (flags if move.mask is None else flags & move.mask).any():
                yield move

    def elements(self, move: Move, size: int) -> Array:
        """The origins of what it moved, with a fourth axis for the elements of this many bytes in each number."""
        return self.shadow.split(move.notes, move.type.size, min(size, move.type.size))
