"""Runs a launch, a batch of workgroups at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from lanewise.emulate.accesses import unit_of
from lanewise.emulate.faults import Fault, Stop, Tainted
from lanewise.emulate.indexing import indexing
from lanewise.emulate.machine import LANES_A_STEP, Grid, Machine
from lanewise.emulate.memory import Memory, shared_size
from lanewise.emulate.numbers import Array, Unsupported
from lanewise.emulate.roles import Pipelined, Roles, Split
from lanewise.emulate.setups import Setup
from lanewise.emulate.shadows import Flaw, Shadow
from lanewise.emulate.statements import Idle, Statements, steps_of
from lanewise.emulate.storage import MAX_BYTES, Buffer
from lanewise.ir import nodes as ir
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.walk import within_callbacks

if TYPE_CHECKING:
    from lanewise.emulate.pipelines.record import Record

BATCH_LANES = 1 << 15  # More would leave the processor's cache.
BATCH_SHARED_BYTES = 1 << 24
STEPS_TO_COMPILE = 4  # A node.
# Of a launch that is run whole: on the caller's own arrays, and on made-up ones.
MAX_GIVEN_LANES, MAX_LANES = 1 << 26, 1 << 24
MAX_OUTPUTS, MAX_ELEMENTS = 1 << 22, 1 << 24
WHOLE_BYTES = 1 << 24  # A buffer up to this size is filled before it is touched.


class Outcome(Struct, eq=False):
    setup: Setup
    memory: Memory
    faults: list[Fault]
    stop: Stop | None  # Why it did not run to the end.
    groups: int  # That were run: all, or the first and the last of each axis.
    steps: float
    pipeline: "Record | None" = None

    @property
    def is_whole(self) -> bool:
        return self.groups == prod(self.setup.grid)

    def differs_from(self, other: "Outcome") -> bool:
        """In any byte that this one is sure of. The other is the same launch of an edited kernel."""
        if self.stop or self.groups != other.groups:
            return self.stop is None and other.stop is not None
        twins = {buffer.name: buffer for buffer in other.memory.written}
        return any(each.name in twins and each.differs_from(twins[each.name]) for each in self.memory.written)


def emulate(
    setup: Setup,
    limit: float,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    shadow: Shadow | None = None,
    only: list[Grid] | None = None,
    flow: Dataflow | None = None,
) -> Outcome:
    """Within `limit` steps, each of about a microsecond. `only`: run just these workgroups.

    `flow`: the program's, with what earlier runs have worked out.
    """
    shadow, flow = shadow or Shadow(), flow or Dataflow(setup.program)
    while True:
        try:
            return _attempt(setup, flow, limit, cancelled, shadow, only)
        except Split as split:
            setup.roles = split.roles
        except Pipelined:
            setup.is_pipelined, setup.roles = True, None
        shadow.begin_again()


def _attempt(
    setup: Setup, flow: Dataflow, limit: float, cancelled: Callable[[], bool], shadow: Shadow, only: list[Grid] | None
) -> Outcome:
    program = setup.program
    machine = Machine(program, setup.grid, setup.arguments, shadow, cancelled)
    machine.limit, machine.steps = limit, STEPS_TO_COMPILE * len(flow.nodes)
    hidden = (node for node in within_callbacks(flow.all_of(ir.Computed)) if isinstance(node, ir.Access))
    accesses, pipeline = [*flow.all_of(ir.Access), *hidden], None
    if setup.is_pipelined:
        from lanewise.emulate.pipelines.steps import Pipeline  # Few kernels need it, and it takes time to load.

        pipeline = Pipeline(setup, machine, flow, partial(_storage, setup, machine, accesses))
    memory = pipeline.memory if pipeline else Memory(machine, *_storage(setup, machine, accesses))
    # In buffers that are known to be small, an index that overflows shows as an overrun or as a wrong result.
    is_small = setup.is_sample or all(memory.buffers[region].is_whole for region in program.memory.buffers)
    roles = Roles(machine, setup.roles)
    body = Statements(machine, memory, roles, {} if is_small else indexing(flow, program.dialect), pipeline).sequence(
        program.body
    )
    stop, count, outside_loops = None, 0, steps_of(program.body)
    try:
        with np.errstate(all="ignore"):
            for groups in (
                _clusters(setup, machine, only) if pipeline else [np.array(only)] if only else _batches(setup, machine)
            ):
                _run(machine, memory, partial((pipeline or roles).run, body), groups, outside_loops)
                count += len(groups)
    except Stop as error:
        stop = error.with_traceback(None)  # Its frames would keep all the closures.
    except Unsupported as error:
        stop = Stop(f"it cannot compute {error}")
    memory.shared.clear()
    machine.slots.clear()
    tainted = _tainted(machine, memory) if machine.shadow.follows_doubts else ()
    return Outcome(
        setup,
        memory,
        [*machine.faults.values(), *tainted],
        stop,
        count,
        machine.steps,
        pipeline.record if pipeline else None,
    )


def _run(machine: Machine, memory: Memory, body: Callable[[], None], groups: Array, steps: int) -> None:
    while len(groups):
        machine.begin(groups)
        memory.shared.clear()
        try:
            machine.spend(steps, None)
            return body()
        except Idle as idle:
            groups = groups[idle.busy]
    return None


def _batches(setup: Setup, machine: Machine) -> Iterator[Array]:
    """What the corners of a large grid take tells whether the rest is within the limit."""
    grid, total = setup.grid, prod(setup.grid)
    shared = sum(map(shared_size, setup.program.memory.shared))
    size = max(1, min(BATCH_LANES // machine.lanes, BATCH_SHARED_BYTES // max(shared, 1)))
    corners = np.array(sorted(set(product(*[(0, count - 1) for count in grid]))))
    if total * machine.lanes <= LANES_A_STEP * 2 and total <= size:
        yield _groups(np.arange(total), grid)
        return
    before = machine.steps
    yield corners
    dispatches = (machine.steps - before) / machine.pace
    expected = dispatches * (-(-total // size) + total * machine.lanes / LANES_A_STEP)
    if machine.steps + expected > machine.limit or not _fits_memory(setup, total * machine.lanes):
        return
    machine.limit *= 2  # Workgroups differ, and a launch that is left half done shows nothing.
    done = np.ravel_multi_index(tuple(corners.T[::-1]), grid[::-1])
    for start in range(0, total, size):
        yield _groups(np.setdiff1d(np.arange(start, min(start + size, total)), done), grid)


def _clusters(setup: Setup, machine: Machine, only: list[Grid] | None) -> Iterator[Array]:
    """One at a time."""
    sides = np.array(setup.cluster)
    counts, members = tuple(setup.grid // sides), _groups(np.arange(sides.prod()), setup.cluster)
    firsts = [tuple(each // sides) for each in only or ()] or list(product(*[(0, count - 1) for count in counts]))
    firsts = list(dict.fromkeys(firsts))
    before, total = machine.steps, prod(counts)
    yield from (members + first * sides for first in firsts)
    expected = (machine.steps - before) * total / len(firsts)
    if only or expected > machine.limit or not _fits_memory(setup, prod(setup.grid) * machine.lanes):
        return
    machine.limit *= 2
    yield from (members + first * sides for first in _groups(np.arange(total), counts) if tuple(first) not in firsts)


def _fits_memory(setup: Setup, lanes: int) -> bool:
    """Marks and a formula's arrays take some tens of bytes for each element."""
    if setup.contents is not None:
        return lanes <= MAX_GIVEN_LANES
    formula = setup.program.launch.formula
    limits = (
        (each, MAX_OUTPUTS if formula and view is formula.output.view else MAX_ELEMENTS)
        for view, each in setup.views.items()
    )
    return lanes <= MAX_LANES and all(
        each.end - each.view.offset <= min(most * each.view.element.size, MAX_BYTES) for each, most in limits
    )


def _groups(numbers: Array, grid: Grid) -> Array:
    return np.stack(np.unravel_index(numbers, grid[::-1])[::-1], axis=1)


def _storage(
    setup: Setup,
    machine: Machine,
    accesses: list[ir.Access],
    least: Mapping[ir.Region, int] = {},
    copied_to: Iterable[ir.Region | None] = (),
) -> tuple[dict[ir.Region, Buffer], dict[ir.Region, int], set[Buffer]]:
    """What a `Memory` is made of. `least` and `copied_to`: the units and the targets of other instructions."""
    space = setup.program.memory
    units = {region: least.get(region, 8) for region in (*space.shared, *space.buffers)}
    for node in accesses:
        for region in [node.region] if node.region else units:
            units[region] = min(units[region], unit_of(node))
    buffers = setup.buffers(units, machine.shadow)
    for buffer in dict.fromkeys(buffers.values()):
        if (
            machine.shadow.follows_doubts
            and not setup.is_sample
            and buffer.size is not None
            and buffer.size <= WHOLE_BYTES
        ):
            buffer.load_whole()
    stored = {node.region for node in accesses if node.kind != "load"}.union(copied_to)
    return buffers, units, {buffer for region, buffer in buffers.items() if stored & {region, None}}


def _tainted(machine: Machine, memory: Memory) -> Iterator[Tainted]:
    named: dict[Buffer, ir.Region] = {buffer: region for region, buffer in memory.buffers.items()}
    for buffer, region in named.items():
        if buffer.notes is None:
            continue
        units = np.flatnonzero(buffer.notes)
        for unit in units[np.unique(buffer.notes[units] >> 8, return_index=True)[1]].tolist():
            doubt = machine.shadow.doubt(int(buffer.notes[unit]))
            if doubt.flaw is not Flaw.WRAPPED and (author := memory.races.author_of(buffer, unit)):
                yield Tainted(author[0], region, author[1], int(buffer.offsets_of(unit)), doubt)
