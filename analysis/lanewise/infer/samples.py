"""A kernel's first workgroup, traced, and what that tells of its buffers."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
from msgspec.structs import replace

from lanewise.config.description import ELEMENTS
from lanewise.emulate.faults import Stop
from lanewise.emulate.launch import Outcome
from lanewise.emulate.machine import Grid
from lanewise.emulate.numbers import Array, dtype_of
from lanewise.emulate.setups import Setup, Unfit
from lanewise.emulate.shadows import Shadow
from lanewise.emulate.statements import Broken
from lanewise.emulate.storage import PAGE, Buffer
from lanewise.emulate.trails import Trail
from lanewise.infer.arguments import Arguments, choices_for
from lanewise.ir import nodes as ir
from lanewise.ir import types
from lanewise.ir.build import ONE
from lanewise.ir.launch import Launch, View
from lanewise.ir.layout import element_of
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.rules.core.kernel import Kernel

TRACE_STEPS = 1_500_000
MAX_NUMBERS = 1 << 22  # Of one buffer.
KEPT = 2  # Traces are large.
ANY_GROUPS = 1024  # On each axis of a grid that is yet to be found.
_ELEMENTS = sorted(ELEMENTS.values(), key=lambda each: each.name[0] in "be")  # Those of ml_dtypes take time to load.
FIRST: Grid = 0, 0, 0


class Unbounded(Setup):
    """Its buffers have no ends, so one run serves for whichever shapes are tried."""

    def __init__(
        self, program: Program, arguments: Mapping[str, float], grid: Grid | None, views: Sequence[View]
    ) -> None:
        """Without a grid, the program's own. Raises `Unfit`."""
        x, y, z = map(ir.Const, grid) if grid else program.launch.grid or (ir.Const(ANY_GROUPS),) * 2 + (ONE,)
        super().__init__(replace(program, launch=Launch(grid=(x, y, z), views=tuple(views))), arguments)

    def buffers(self, units: Mapping[ir.Region, int], shadow: Shadow) -> dict[ir.Region, Buffer]:
        found = super().buffers(units, shadow)
        self.initial = {buffer.number: buffer.initial for buffer in found.values()}
        for buffer in set(found.values()):
            buffer.size, buffer.initial = None, partial(_within_limit, buffer, buffer.initial)
        return found


def _within_limit(buffer: Buffer, initial: Callable[[Array], Array], starts: Array) -> Array:
    """Each number that is touched takes several words of ours, and nobody asked for this launch."""
    if (len(buffer.pages) + len(starts)) * PAGE > MAX_NUMBERS * buffer.unit:
        raise Stop(f"it touches more of `{buffer.name}` than the limit of {MAX_NUMBERS:,} numbers")
    return initial(starts)


class Sample:
    def __init__(self, kernel: Kernel, program: Program, arguments: Arguments, cancelled: Callable[[], bool]) -> None:
        """Raises `Unfit`."""
        self.is_steered = is_steered_by_data(kernel)
        self.program = program
        self.arguments = arguments
        self.cancelled = cancelled
        self.setup = Unbounded(program, arguments.values, None, program.launch.views)
        self.trail = Trail(self.setup, [FIRST], cancelled, TRACE_STEPS)

    @cached_property
    def views(self) -> dict[int, View]:
        """By a buffer's number: the shape that it was given, or else its name and element with a size of 1."""
        trail, found = self.trail, dict[int, View]()
        used = [move.region for move in trail.shadow.moves if move.region in trail.buffers]
        for region in (*used, *trail.buffers):
            if (buffer := trail.buffers[region]).number not in found:
                given = self.setup.views_of(region)
                found[buffer.number] = given[0].view if given else self._flat(region, buffer)
        return found

    @cached_property
    def outputs(self) -> list[int]:
        return [number for number, view in self.views.items() if len(written(self.trail.outcome, view))]

    def reads(self, builtin: str, axis: int) -> bool:
        return (builtin, axis) in self._builtins

    @cached_property
    def _builtins(self) -> set[tuple[str, int]]:
        return {(node.name, node.axis) for node in walk(self.program.body) if isinstance(node, ir.Builtin)}

    def _flat(self, region: ir.Region, buffer: Buffer) -> View:
        name, type, offset = array_in(region)
        declared, shadow = element_of(type), self.trail.shadow
        dtype = shadow.uses.get(buffer.number)
        if dtype is None and buffer.marks and shadow.latest is not None:
            is_plain = declared and declared.kind == "float" and declared.size <= shadow.latest.itemsize
            dtype = None if is_plain else shadow.latest
        return View(name, region, _element(dtype, declared), (ONE,), None, offset)


def sample_of(
    kernel: Kernel, given: Mapping[str, float], cancelled: Callable[[], bool], probed: Program | None = None
) -> Sample | str:
    """Or a clause that says why there is none. `given`: the arguments that are set. `probed` runs in its place."""
    taken = frozenset(given.values())
    return _sample(kernel, probed, taken, cancelled) if probed else _kept(kernel, kernel.program, taken, cancelled)


def _sample(kernel: Kernel, program: Program, taken: frozenset[float], cancelled: Callable[[], bool]) -> Sample | str:
    found: list[Sample | str] = []
    for arguments in choices_for(kernel, taken):
        try:
            found.append(sample := Sample(kernel, program, arguments, cancelled))
        except Unfit as error:
            found.append(str(error))
            continue
        if not isinstance(sample.trail.outcome.stop, Broken):
            return sample
    return found[0]


_kept = lru_cache(KEPT)(_sample)
forget_samples = _kept.cache_clear


def is_steered_by_data(kernel: Kernel) -> bool:
    """What it loads decides where it goes, and we make that up."""
    accesses = (node for node in kernel.dataflow.nodes if isinstance(node, ir.Access))
    return any(isinstance(each, ir.Access) for node in accesses for each in kernel.behind(node))


def written(outcome: Outcome, view: View) -> Array:
    """The numbers of the elements, in order."""
    buffer, size = outcome.memory.buffers[view.region], view.element.size
    marks = [buffer.marks[kind] != 0 for kind in ("store", "atomic") if kind in buffer.marks]
    offsets = buffer.offsets_of(np.flatnonzero(np.logical_or.reduce(marks))) if marks else np.zeros(0, np.int64)
    offsets = (np.sort(offsets)[:, None] + np.arange(0, buffer.unit, size)).ravel() - view.offset
    return offsets[offsets % size == 0] // size  # type: ignore[no-any-return]


def array_in(region: ir.Region) -> tuple[str, types.Type, int]:
    """What a description calls a buffer, its type, and the bytes before it in its block."""
    block = region.type
    if not isinstance(block, types.Record) or len(block.fields) < 2:
        return region.name, block, 0
    last = block.fields[-1]
    return last.name if region.name == block.name else f"{region.name}.{last.name}", last.type, last.offset


def _element(dtype: np.dtype[np.generic] | None, declared: types.Scalar | None) -> types.Scalar:
    fitting = (each for each in (declared, *_ELEMENTS) if each and each.bits >= 8)
    return next((each for each in fitting if dtype is None or dtype_of(each) == dtype), types.U8)
