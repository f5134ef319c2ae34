"""Turns the axes that were found into a formula over views, and into the words that describe it."""

from collections.abc import Sequence
from itertools import permutations
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from lanewise.emulate.provenance import place_of
from lanewise.emulate.setups import Shaped
from lanewise.infer.grids import Stretch
from lanewise.infer.naming import Names, letters
from lanewise.infer.patterns import Axis, Sum
from lanewise.infer.samples import Sample
from lanewise.ir.launch import Formula, Indexed, Term, View
from lanewise.ir.nodes import Const


class NoFormula(Exception):
    """Its message is a clause."""


class _Index(Struct, eq=False):
    size: int
    letter: str = ""
    text: str = ""  # Of its size.


_Sides = list[tuple[_Index, int]]  # Of a buffer: each index with its pitch, outermost first.


class Proposal:
    def __init__(
        self, sample: Sample, names: Names, output: int, outer: Sequence[Axis], sums: Sequence[tuple[Sum, list[Axis]]]
    ) -> None:
        """The steps of an `outer` axis: the output's in elements, then each factor's in bytes. Raises `NoFormula`."""
        self._sample, self._names, self._output = sample, names, output
        self._summed: list[_Index] = []
        self._sides: dict[int, _Sides] = {}
        own = [(_Index(axis.size), axis.steps) for axis in outer[::-1]]
        self._left = self._indices(output, [(index, steps[0]) for index, steps in own])
        self._outer = self._left[:]
        self._summed.clear()  # An output's side of 1 is not summed.
        self._terms: list[tuple[float, list[tuple[int, list[_Index]]]]] = []
        column = 1
        for each, axes in sums:
            inner = [(_Index(axis.size), axis.steps) for axis in axes[::-1]]
            self._summed += [index for index, _ in inner]
            factors = []
            for at, number in enumerate(each.buffers):
                steps = [(index, steps[column + at]) for index, steps in own] + [(i, steps[at]) for i, steps in inner]
                factors.append((number, self._factor(number, place_of(int(each.origins[0, at]))[1], steps)))
            self._terms.append((each.scale, sorted(factors, key=lambda factor: factor[0])))
            column += len(each.buffers)
        self._terms.sort(key=lambda term: (-len(term[1]), [number for number, _ in term[1]] == [output]))
        self._name_indices()
        self.views = {number: self._view(number) for number in sample.views}

    @property
    def largest(self) -> int:
        """The elements of an operand."""
        return max(prod(index.size for index, _ in sides) for sides in self._sides.values())

    @property
    def sizes(self) -> set[str]:
        """The names in them."""
        return {name for index in (*self._outer, *self._summed) for name in index.text.split(" * ")}

    def formula(self, arguments: dict[str, float]) -> Formula:
        """With these values for its scalars, and else those that they were found by."""
        terms, values = [], self._names.values | arguments
        for scale, factors in self._terms:
            number, scalars = self._names.factors(scale)
            named = tuple([(name, Const(values[name])) for name in scalars])
            terms.append(Term(number, named, tuple([self._indexed(*factor) for factor in factors])))
        output = self._indexed(self._output, self._left)
        return Formula(_spelled(output, terms), output, tuple(terms))

    def shapes(self) -> list[tuple[View, str]]:
        """The sizes of each view that was not given."""
        given = self._sample.program.launch.views
        return [
            (view, self._shape(n)) for n, view in sorted(self.views.items()) if n in self._sides and view not in given
        ]

    def grid(self, stretches: Sequence[Stretch]) -> str:
        axes = [[self._count(each) for each in stretches if each.axis == axis] or ["1"] for axis in (0, 1)]
        texts = [counts[0] if len(counts) == 1 else " * ".join(f"({each})" for each in counts) for counts in axes]
        return ", ".join(texts).removesuffix(", 1")

    def _count(self, stretch: Stretch) -> str:
        for index, pitch in self._sides[self._output]:
            tile, rest = divmod(stretch.shift, pitch)
            if tile and not rest and not index.text.isdecimal() and -(-index.size // tile) == stretch.count:
                return index.text if tile == 1 else f"({index.text} + {tile - 1}) / {tile}"
        indices = [index for index, _ in self._sides[self._output]]
        is_flat = -(-prod(index.size for index in indices) // stretch.shift) == stretch.count
        if is_flat and not any(index.text.isdecimal() for index in indices):
            return f"({' * '.join(index.text for index in indices)} + {stretch.shift - 1}) / {stretch.shift}"
        return str(stretch.count)

    def _factor(self, number: int, start: int, steps: _Sides) -> list[_Index]:
        view = self._sample.views[number]
        if start != view.offset or any(step < 0 or step % view.element.size for _, step in steps):
            raise NoFormula(f"no shape can say how it reads `{view.name}`")
        return self._indices(number, [(index, step // view.element.size) for index, step in steps if step])

    def _indices(self, number: int, sides: _Sides) -> list[_Index]:
        view = self._sample.views[number]
        if shaped := self._sample.setup.views.get(view):
            sides = self._fitted(sides, shaped)
        else:
            sides = sorted(sides, key=lambda side: (-side[1], -side[0].size)) or [(self._single(), 1)]
        earlier = self._sides.setdefault(number, sides)
        if [(index.size, pitch) for index, pitch in earlier] != [(index.size, pitch) for index, pitch in sides]:
            raise NoFormula(f"no one shape can say how it uses `{view.name}`")
        return [(old if new.size == 1 else new) for (old, _), (new, _) in zip(earlier, sides, strict=True)]

    def _fitted(self, sides: _Sides, shaped: Shaped) -> _Sides:
        """A shape that was given stands, even where a faulty kernel steps through it otherwise."""
        given = list(zip(shaped.sizes, shaped.pitches, strict=True))
        long = [(size, pitch) for size, pitch in given if size > 1]
        if len(long) != len(sides):
            raise NoFormula(f"its indices do not fit the shape of `{shaped.view.name}`")

        def likeness(order: Sequence[tuple[_Index, int]]) -> tuple[int, int]:
            pairs = list(zip(order, long, strict=True))
            return sum(index.size == size for (index, _), (size, _) in pairs), sum(a[1] == b[1] for a, b in pairs)

        best = iter(max(permutations(sides), key=likeness))
        fitted = [(next(best)[0] if size > 1 else self._single(), pitch) for size, pitch in given]
        for (index, _), size in zip(fitted, shaped.sizes, strict=True):
            index.size = size
        return fitted

    def _single(self) -> _Index:
        self._summed.append(_Index(1))
        return self._summed[-1]

    def _name_indices(self) -> None:
        indices: list[_Index] = []
        for index in (*self._outer, *self._summed):
            index.text = self._names.size(index.size, [each.text for each in indices])
            indices.append(index)
        outer, summed = ([index.text for index in each] for each in (self._outer, self._summed))
        found = letters(outer, summed, {view.name for view in self._sample.views.values()})
        for index, letter in zip(indices, found, strict=True):
            index.letter = letter

    def _view(self, number: int) -> View:
        view, sides = self._sample.views[number], self._sides.get(number)
        if not sides or view in self._sample.setup.views:
            return view
        sizes, pitches = zip(*[(Const(index.size), Const(pitch)) for index, pitch in sides], strict=True)
        return replace(view, sizes=sizes, pitches=pitches)

    def _indexed(self, number: int, indices: list[_Index]) -> Indexed:
        return Indexed(self.views[number], tuple([index.letter for index in indices]))

    def _shape(self, number: int) -> str:
        texts, dense = [], 1
        taken = [index.text for index in (*self._outer, *self._summed)]
        for index, pitch in self._sides[number][::-1]:
            texts.append(index.text if pitch == dense else f"{index.text}@{self._names.size(pitch, taken)}")
            dense = pitch * index.size
        return ",".join(texts[::-1])


def _spelled(output: Indexed, terms: Sequence[Term]) -> str:
    def subscripted(each: Indexed) -> str:
        return f"{each.view.name}[{','.join(each.indices)}]"

    right = ""
    for term in terms:
        factors = [*(name for name, _ in term.scalars), *map(subscripted, term.factors)]
        number = [f"{abs(term.coefficient):.9g}"] if abs(term.coefficient) != 1 or not factors else []
        right += f" {'-' if term.coefficient < 0 else '+'} {' * '.join([*number, *factors])}"
    return f"{subscripted(output)} ={right.removeprefix(' +') or ' 0'}"
