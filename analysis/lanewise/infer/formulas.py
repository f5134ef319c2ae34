"""Infers what a kernel computes from a few elements' sums, and holds the whole output to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import cycle, product
from math import prod
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lanewise.emulate.comparison import Comparison, compare
from lanewise.emulate.faults import Race, Stop, Tainted
from lanewise.emulate.launch import Outcome, emulate
from lanewise.emulate.numbers import Array
from lanewise.emulate.provenance import NoPolynomial
from lanewise.emulate.setups import Unfit
from lanewise.emulate.trails import Trail
from lanewise.explore.sizes import SCALES, is_fixed
from lanewise.infer import patterns
from lanewise.infer.grids import grid_of, stretches_of, writer_of
from lanewise.infer.naming import Names
from lanewise.infer.patterns import Axis, Sum
from lanewise.infer.proposals import NoFormula, Proposal
from lanewise.infer.samples import FIRST, TRACE_STEPS, Sample, Unbounded, is_steered_by_data, sample_of, written
from lanewise.ir.launch import Formula, View
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.launches.causes import cause_of

WHOLE_STEPS, WHOLE_LANES = 4_000_000, 1 << 20
MAX_OUTPUTS = 3
MAX_OPERAND = 1 << 24  # Elements. A wrong guess at an output's rows can give a factor very many.


class Inferred(Struct):
    """A formula that a launch was held to, with what it takes to describe that launch."""

    formula: str
    shapes: list[tuple[View, str]]  # Those that were not given.
    grid: str | None  # None: it was given.
    arguments: dict[str, float]  # Those that we chose.
    described: set[str]  # Those of them that are a size of a shape or a factor of the formula.
    conditions: list[str]  # What the launch was like, as far as nobody gave it.


class Parting(Struct):
    """The output begins as a formula says, and does not go on so."""

    formula: str
    clause: str  # "C[0,8] has ...".
    conditions: list[str]


Inference: TypeAlias = Inferred | Parting | str  # Or a clause that says why there is none.


def infer(
    kernel: Kernel, given: Mapping[str, float], constants: Mapping[str, float], cancelled: Callable[[], bool]
) -> Inference:
    """`given` and `constants` are the names that sizes may be called by."""
    if is_steered_by_data(kernel):
        return "what it loads decides what it accesses"
    sample = sample_of(kernel, given, cancelled)
    if isinstance(sample, str):
        return sample
    if stop := sample.trail.outcome.stop:
        return stop.why
    if sample.trail.shadow.has_compared:
        return "it compares the numbers that it loads"
    names = Names(sample.arguments.values, dict(given) | kernel.program.launch.passed, constants)
    found: list[Parting | str] = []
    for output in sample.outputs[:MAX_OUTPUTS]:
        try:
            if isinstance(outcome := _Inference(sample, names, output).outcome(), Inferred):
                return outcome
            found.append(outcome)
        except NoPolynomial:
            found.append(f"`{sample.views[output].name}` is no sum of products that we can follow")
        except (NoFormula, Unfit, Stop) as error:
            found.append(str(error))
    return min(found, key=lambda each: isinstance(each, str), default="its first workgroup writes nothing")


class _Inference:
    def __init__(self, sample: Sample, names: Names, output: int) -> None:
        self.sample, self.names, self.output = sample, names, output
        self.view = view = sample.views[output]
        self.tile = written(sample.trail.outcome, view)
        self.trails = {FIRST: sample.trail}
        self._first(sample.trail, int(self.tile[0]))  # Most kernels that have no formula end here, cheaply.
        is_open = sample.program.launch.grid is None
        self.stretches = stretches_of(sample, view, names.integers) if is_open else None
        self.grid = None if self.stretches is None else grid_of(self.stretches)
        if is_open and any(sample.reads("group_count", axis) for axis in range(3)):
            self.trails.clear()
        # Other factors than those that were traced, so that one which is named wrongly shows.
        floats = [name for name, value in sample.arguments.values.items() if isinstance(value, float)]
        self.arguments = sample.arguments.values | dict(zip(floats, cycle(map(float, SCALES))))
        setup = self._setup(sample.views)
        corners = sorted(set(product(*[(0, count - 1) for count in setup.grid])))
        only = [(x, y, z) for x, y, z in corners] if prod(setup.grid) * sample.program.lanes > WHOLE_LANES else None
        self.whole = emulate(setup, WHOLE_STEPS, sample.cancelled, only=only)

    def outcome(self) -> Inferred | Parting:
        """Raises `NoFormula`, `NoPolynomial` or `Unfit`."""
        self._require_a_clean_run()
        missed: tuple[Formula, Outcome, Comparison] | None = None
        refusal = NoFormula(f"no shape can say how it writes `{self.view.name}`")
        for outer, sums in self._patterns():
            try:
                proposal = Proposal(self.sample, self.names, self.output, outer, sums)
                if proposal.largest > MAX_OPERAND and self.whole.is_whole:
                    continue
                formula = proposal.formula(self.arguments)
                outcome = replace(self.whole, setup=self._setup(proposal.views))
                compared = compare(outcome, formula)
            except (NoFormula, Unfit) as error:
                refusal = NoFormula(str(error))
                continue
            if compared.is_written.all() and not compared.is_wrong.any() and not len(compared.between_rows):
                grid = None if self.stretches is None else proposal.grid(self.stretches)
                described = proposal.sizes | {name for term in formula.terms for name, _ in term.scalars}
                return Inferred(formula.text, proposal.shapes(), grid, self.arguments, described, self._conditions())
            missed = missed or (formula, outcome, compared)
        if missed is None:
            raise refusal
        scalars = {name: self.arguments.get(name) for term in missed[0].terms for name, _ in term.scalars}
        factors = ", ".join(f"{name} = {value:g}" for name, value in scalars.items() if value)
        return Parting(missed[0].text, self._parting(*missed), [*self._conditions(), *filter(None, [factors])])

    def _conditions(self) -> list[str]:
        grid = "x".join(map(str, self.grid or ())).removesuffix("x1").removesuffix("x1")
        sampled = "" if self.whole.is_whole else "in its first and last workgroups only"
        return list(filter(None, [self.sample.arguments.summary, grid and f"grid {grid}", sampled]))

    def _setup(self, views: Mapping[int, View]) -> Unbounded:
        """The views are always in one order, since their contents follow from it."""
        return Unbounded(self.sample.program, self.arguments, self.grid, [views[number] for number in sorted(views)])

    def _require_a_clean_run(self) -> None:
        if self.whole.stop:
            raise NoFormula(self.whole.stop.why)
        buffers = self.whole.memory.buffers
        for fault in self.whole.faults:
            if isinstance(fault, Race) and fault.changes:
                raise NoFormula(f"its lanes race for `{buffers[fault.region].name}`")
            if isinstance(fault, Tainted) and buffers[fault.region].number == self.output:
                raise NoFormula(f"`{self.view.name}` depends on {fault.doubt.cause}")
        if self.places[0] != 0:
            raise NoFormula(f"no shape can say how it writes `{self.view.name}`")

    @cached_property
    def places(self) -> Array:
        return written(self.whole, self.view)

    def _patterns(self) -> Iterator[tuple[list[Axis], list[tuple[Sum, list[Axis]]]]]:
        """The plainest first."""
        sums = self._sums(0)
        plain = [each.first_steps for each in sums]
        exact = [patterns.lattice(each.origins) or each.first_steps for each in sums]
        inners = [plain, exact] if exact != plain and max(map(len, exact)) <= patterns.MAX_AXES else [plain]
        for outer in self._outer_axes():
            yield from ((outer, list(zip(sums, inner, strict=True))) for inner in inners)

    def _outer_axes(self) -> Iterator[list[Axis]]:
        if shaped := self.sample.setup.views.get(self.view):
            sides = sorted(zip(shaped.pitches, shaped.sizes, strict=True))
            yield [self._axis(size, pitch) for pitch, size in sides if size > 1]
            return
        gaps = patterns.pitches_of(self.places) if self.whole.is_whole else []
        seen = sorted({*gaps, *patterns.pitches_of(self.tile)})
        if len(seen) > 1:
            yield self._axes(seen)
        searched = sorted(
            {*gaps, *patterns.searched_pitches(self.places, self._starts, self.tile, self.names.integers)}
        )
        if len(seen) <= 1 or searched != seen:
            yield self._axes(searched)

    def _axes(self, pitches: list[int]) -> list[Axis]:
        sides = zip(patterns.sizes_of(self.places, pitches), pitches, strict=True)
        return patterns.merged([self._axis(size, pitch) for size, pitch in sides if size > 1])

    def _axis(self, size: int, pitch: int) -> Axis:
        first, other = self._starts(0), self._starts(pitch)
        # If the two differ in kind, any steps will do: the comparison is about to say so.
        return Axis(size, (pitch, *(other - first if other.shape == first.shape else first * 0).tolist()))

    def _starts(self, place: int) -> Array:
        """The origins of the factors of each sum's first term."""
        return np.array([note for each in self._sums(place) for note in each.origins[0].tolist()], np.int64)

    def _sums(self, place: int) -> list[Sum]:
        if (group := writer_of(self.whole, self.view, place)) is None:
            return []
        if group not in self.trails:
            spent = sum(trail.outcome.steps for trail in self.trails.values())
            setup = Unbounded(self.sample.program, self.sample.arguments.values, self.grid, [*self.sample.setup.views])
            self.trails[group] = Trail(setup, [group], self.sample.cancelled, 2 * TRACE_STEPS - int(spent))
        if self.trails[group].outcome.stop:
            raise NoFormula("it takes too long to trace")
        return self._first(self.trails[group], place)

    def _first(self, trail: Trail, place: int) -> list[Sum]:
        value, note = trail.final_at(self.view, self.view.offset + place * self.view.element.size)
        return patterns.sums_of(trail.shadow.polynomial(note, value))

    def _parting(self, formula: Formula, outcome: Outcome, compared: Comparison) -> str:
        """Raises `NoFormula` where it may be our guess that is at fault, and not the outputs that differ."""
        output, unsure = compared.output, NoFormula(f"we found none that all of `{self.view.name}` follows")
        is_misfit = is_fixed(self.sample.program.launch) and self.sample.arguments.sizes  # The grid is made for others.
        if is_misfit or not any(term.factors for term in formula.terms):
            raise unsure
        if not compared.is_wrong.any():
            if compared.is_written.all() or not outcome.is_whole:
                raise unsure
            return f"{output.name(compared.cell(~compared.is_written)[1])} is never written"
        at, cell = compared.cell(compared.is_wrong)
        sums = self._sums(0)
        is_regular = all(patterns.lattice(each.origins) == each.first_steps for each in sums)
        if any(len(set(each.buffers)) < len(each.buffers) for each in sums) or (is_regular and not any(cell)):
            raise unsure
        group = writer_of(outcome, self.view, (output.offset_of(cell) - self.view.offset) // self.view.element.size)
        with suppress(NoPolynomial):
            trail = Trail(outcome.setup, [group or FIRST], self.sample.cancelled, TRACE_STEPS)
            if cause := cause_of(trail, formula, output, cell, float(compared.found[at])):
                return f"{output.name(cell)} {cause.clause}"
        raise unsure
