"""Holds a launch's output to its formula."""

from collections.abc import Iterable, Mapping
from math import prod

import numpy as np
from msgspec import Struct

from lanewise.emulate.launch import MAX_ELEMENTS, Outcome
from lanewise.emulate.machine import first_place
from lanewise.emulate.numbers import Array, data_of, note_of
from lanewise.emulate.setups import Setup, Shaped, Unfit
from lanewise.emulate.storage import Buffer
from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import bounds
from lanewise.ir.functions import Maths, Product
from lanewise.ir.launch import Formula, Term
from lanewise.ir.layout import scalar_of
from lanewise.ir.types import Matrix, Scalar
from lanewise.ir.walk import walk

SPREAD = 8  # Standard deviations that a partial sum may lie from the whole.
_PRECISIONS = {"f64": 53, "f32": 24, "tf32": 11, "f16": 11, "bf16": 8, "e4m3": 4, "e5m2": 3}  # Bits.

Cell = tuple[int, ...]


class Comparison(Struct, eq=False):
    output: Shaped
    axes: list[Array]  # The block of the output that the arrays below cover.
    found: Array
    expected: Array
    is_written: Array
    is_wrong: Array
    between_rows: Array  # Offsets that were written, and that belong to no element.

    def cell(self, flags: Array) -> tuple[Cell, Cell]:
        """The first that is flagged: its place in the block, and in the output."""
        at = first_place(flags)
        return at, tuple([int(axis[index]) for axis, index in zip(self.axes, at, strict=True)])


def compare(outcome: Outcome, formula: Formula) -> Comparison:
    """Of a launch that was sampled, in the part that its workgroups wrote. Raises `Unfit`."""
    setup, view = outcome.setup, formula.output.view
    output, buffer, element = setup.views[view], outcome.memory.buffers[view.region], view.element
    is_plain = outcome.is_whole and view.pitches is None  # So every byte is an element's, and all are compared.
    written = buffer.offsets_of(np.flatnonzero(_marks(buffer, outcome)[: 0 if is_plain else None]))
    coordinates, inside = output.coordinates(written)
    axes = (
        [np.arange(size) for size in output.sizes] if outcome.is_whole else [np.unique(c[inside]) for c in coordinates]
    )
    _require_room(map(len, axes))
    places = buffer.locate(view.offset + output.places(axes) * element.size) // element.size
    number = buffer.read(places, element)
    is_written = np.asarray(_marks(buffer, outcome).take(buffer.units(places, element)).all(-1))
    found = data_of(number).astype(np.float64)
    expected, tolerance = _expected(setup, formula, dict(zip(formula.output.indices, axes, strict=True)))
    is_wrong = is_written & (note_of(number) == 0) & ~(abs(found - expected) <= tolerance)
    if element.kind != "float":  # Whether a sum that does not fit wraps or saturates is the kernel's to choose.
        is_wrong &= (expected >= bounds(element)[0]) & (expected <= bounds(element)[1])
    between_rows = (
        written[~inside] if len(setup.views_of(view.region)) == 1 and not view.region.type.size else written[:0]
    )
    return Comparison(output, axes, found, expected, is_written, is_wrong, between_rows)


def summed(setup: Setup, term: Term, fixed: Mapping[str, object]) -> dict[str, int]:
    """The size of each index that a term is summed over. Raises `Unfit`."""
    sizes: dict[str, int] = {}
    for factor in term.factors:
        for index, size in zip(factor.indices, setup.views[factor.view].sizes, strict=True):
            if sizes.setdefault(index, size) != size:
                raise Unfit(f"`{index}` runs to {sizes[index]:,} in one place and to {size:,} in `{factor.view.name}`")
    return {index: size for index, size in sizes.items() if index not in fixed}


def coefficient(setup: Setup, term: Term) -> float:
    values = {name: setup.number(expr) for name, expr in term.scalars}
    if missing := [name for name, value in values.items() if value is None]:
        raise Unfit(f"`{missing[0]}` has no value")
    return term.coefficient * prod(values[name] or 0 for name, _ in term.scalars)


def _marks(buffer: Buffer, outcome: Outcome) -> Array:
    """Workgroups that were not run may add to what atomics wrote."""
    stores, atomics = buffer.marks_of("store") != 0, buffer.marks_of("atomic") != 0
    return stores | atomics if outcome.is_whole else stores & ~atomics  # type: ignore[no-any-return]


def _require_room(sizes: Iterable[int]) -> None:
    if prod(sizes) > MAX_ELEMENTS:
        raise Unfit(f"it has an array past the limit of {MAX_ELEMENTS:,} elements")


def _expected(setup: Setup, formula: Formula, block: dict[str, Array]) -> tuple[Array, Array]:
    """The values, and how far rounding may take the kernel's from them."""
    shape = tuple(map(len, block.values()))
    total, squares, count, is_integral = np.zeros(shape), np.zeros(shape), 0, True
    for term in formula.terms:
        scale, sizes = coefficient(setup, term), summed(setup, Term(1, (), (formula.output, *term.factors)), block)
        _require_room([max(sizes.values(), default=0)])
        axes = block | {index: np.arange(size) for index, size in sizes.items()}
        numbers = {index: number for number, index in enumerate(axes)}
        plain: list[object] = []
        squared: list[object] = []
        for factor in term.factors:
            shaped, own = setup.views[factor.view], [axes[index] for index in factor.indices]
            _require_room(map(len, own))
            values, labels = (
                shaped.invented(shaped.places(own)).astype(np.float64),
                [numbers[i] for i in factor.indices],
            )
            plain += values, labels
            squared += values * values, labels
        present = [numbers[index] for index in block if any(index in factor.indices for factor in term.factors)]
        spread = [size if number in present else 1 for number, size in enumerate(shape)]
        total += scale * (np.einsum(*plain, present, optimize=True).reshape(spread) if plain else 1)  # type: ignore[call-overload]
        squares += scale**2 * (np.einsum(*squared, present, optimize=True).reshape(spread) if plain else 1)  # type: ignore[call-overload]
        count, is_integral = count + prod(sizes.values()), is_integral and scale % 1 == 0
    reach, tolerance = abs(total) + SPREAD * np.sqrt(squares), np.zeros(shape)
    summing, narrowed = _rounding_types(setup)
    for types, roundings in ((summing, count), ({formula.output.view.element, *narrowed}, 0)):
        unit = 2.0 ** -min((_PRECISIONS.get(type.name, 1) for type in types if type.kind == "float"), default=53)
        tolerance += np.where(is_integral & (reach * unit <= 1), 0, reach * unit * (1 + roundings**0.5))
    return total, tolerance + (formula.output.view.element.kind != "float" and not is_integral)


def _rounding_types(setup: Setup) -> tuple[set[Scalar], set[Scalar]]:
    """Those in which sums are made, and those that a sum may be narrowed to."""
    summing, narrowed = set(), set()
    for node in walk(setup.program.body):
        function = getattr(node, "function", None)
        name = function.name if isinstance(function, Maths) else getattr(node, "operator", None) or ""
        type = node.target if isinstance(node, ir.Convert) else getattr(node, "type", None)
        if element := type.component if isinstance(type, Matrix) else type and scalar_of(type):
            if isinstance(function, Product) or name.endswith(("+", "-", "fma")):
                summing.add(element)
            elif element.bits > 8:  # Floats of 8 bits are operands, unless they are the output.
                narrowed.add(element)
    return summing, narrowed
