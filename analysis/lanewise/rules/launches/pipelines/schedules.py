"""Loops whose trips are loaded from a buffer: which data may run them, and what such a run has checked."""

from collections.abc import Iterable, Iterator

from lanewise.emulate.pipelines.survey import synchronising_loops
from lanewise.emulate.schedules import Schedule
from lanewise.ir import nodes as ir
from lanewise.ir.layout import element_of
from lanewise.ir.pipelines import Step, site_of
from lanewise.ir.types import Scope
from lanewise.ir.walk import walk
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.evidence.influences import operands_feeding, tests_of
from lanewise.rules.launches.pipelines import depth
from lanewise.source.spans import Span

# A list is read from a place and with a stride that we do not know, so these give periods with few common factors.
LIST_TRIPS = (2, 3, 4, 12, 28)
COUNTED_TRIPS, SCALES = (2, 12, 28), (1, 32, 256)
SENTINELS = (-1, (1 << 31) - 1)  # Where no test names one.


def loaded_loops(kernel: Kernel) -> dict[ir.Loop, set[ir.Region]]:
    """Those that synchronise, each with the buffers that decide its trips."""
    loops = kernel.dataflow.once(synchronising_loops)
    found = {loop: set(filter(_holds_integers, _buffers_behind(kernel, tests_of(kernel, loop)))) for loop in loops}
    return {loop: buffers for loop, buffers in found.items() if buffers}


def candidates(kernel: Kernel) -> Iterator[Schedule]:
    """The shortest first. A load within the loop reads a list, and one before it a count."""
    loops = kernel.once(loaded_loops)
    given = frozenset[ir.Region]().union(*loops.values()), frozenset(loops)
    read = {loop: kernel.dataflow.sources(tests_of(kernel, loop)) for loop in loops}
    if any(
        isinstance(each, ir.Access) and each in read[loop]
        for loop in loops
        for each in walk([loop.condition, *loop.body, *loop.step])
    ):
        sentinels = sorted({each for nodes in read.values() for each in _compared(kernel, nodes)}) or SENTINELS
        yield from (Schedule(*given, trips, sentinel) for trips in LIST_TRIPS for sentinel in sentinels)
    for trips in COUNTED_TRIPS if loops else ():
        yield from (Schedule(*given, trips, None, scale, adds) for scale in SCALES for adds in (False, True))


def short_loops(kernel: Kernel, trial: Trial) -> list[ir.Loop]:
    """Those that its data did not repeat enough. Where an argument bounds a loop within, that makes up the laps."""
    record = trial.outcome.pipeline if trial.outcome else None
    loops, bounded = kernel.once(loaded_loops), kernel.once(depth.bounded_loops).keys()
    if record is None:
        return list(loops)
    return [
        loop
        for loop in loops
        if (count := record.trips.get(loop)) is not None
        if count < 2 or (bounded.isdisjoint(walk(loop.body)) and depth.is_shallow(record, count))
    ]


def steered(kernel: Kernel) -> list[ir.Node]:
    """The instructions whose shared addresses or counts follow from a schedule. No one run speaks for those."""
    buffers = set[ir.Region]().union(*kernel.once(loaded_loops).values())
    steps = (node for node in kernel.dataflow.nodes if isinstance(getattr(node, "function", None), Step))
    nodes = (*steps, *kernel.simulation.shared_accesses) if buffers else ()
    return [node for node in nodes if buffers & _buffers_placing(kernel, node)]


def covered(kernel: Kernel, trial: Trial) -> set[Span]:
    """The loops and the shared accesses that the quick run may have lost track of, and that this one has checked."""
    outcome = trial.outcome
    if not outcome or not outcome.setup.schedule or outcome.stop or not outcome.pipeline or short_loops(kernel, trial):
        return set()
    reached, found = outcome.pipeline.reached, set()
    for loop in outcome.setup.schedule.loops.intersection(outcome.pipeline.trips):
        inside = set(walk([loop])).intersection(kernel.simulation.live)
        accesses = inside.intersection(kernel.simulation.shared_accesses)
        placed = {each for each in accesses & reached if not _buffers_placing(kernel, each)}
        found |= {site_of(each).span for each in placed} - {site_of(each).span for each in accesses - placed}
        if loop.site and not any(map(_is_block_barrier, inside - reached)):
            found.add(loop.site.span)
    return found


def _is_block_barrier(node: ir.Node) -> bool:
    return isinstance(node, ir.Barrier) and node.waits is Scope.WORKGROUP


def _buffers_placing(kernel: Kernel, node: ir.Node) -> set[ir.Region]:
    """Behind its shared addresses and its counts, also by way of a branch that sets them."""
    operands, choices = operands_feeding(node, in_buffers=False), kernel.once(_choices)
    tests = [test for each in kernel.dataflow.sources(operands) for test in choices.get(each, ())]
    return _buffers_behind(kernel, [*operands, *tests])


def _choices(kernel: Kernel) -> dict[ir.Node, list[ir.Expr]]:
    """For each assignment, the tests that choose whether it is made, but for those that end a loop."""
    endings = {test for loop in kernel.once(loaded_loops) for test in tests_of(kernel, loop)}
    found: dict[ir.Node, list[ir.Expr]] = {}
    for branch in (each for each in kernel.dataflow.nodes if isinstance(each, ir.If) and each.condition not in endings):
        inside = list(walk([*branch.then, *branch.otherwise]))
        own = {each.variable for each in inside if isinstance(each, ir.Declare)}
        for each in inside:
            if isinstance(each, ir.Assign) and each.variable not in own:
                found.setdefault(each, []).append(branch.condition)
    return found


def _buffers_behind(kernel: Kernel, roots: Iterable[ir.Node]) -> set[ir.Region]:
    """Those whose contents nobody gave. They may come by way of shared memory."""
    flow, pending, regions = kernel.dataflow, list(roots), set[ir.Region | None]()
    while pending:
        new = {each.region for each in flow.sources(pending) if isinstance(each, ir.Access)} - regions
        regions |= new
        shared = {each for each in new if each is None or each.space is ir.Space.SHARED}
        accesses = (each for each in (flow.nodes if shared else ()) if isinstance(each, ir.Access))
        pending = [each.value for each in accesses if each.value and (each.region in shared or None in shared)]
    return {each for each in regions if each and each.space is not ir.Space.SHARED and each.contents is None}


def _holds_integers(buffer: ir.Region) -> bool:
    return (element := element_of(buffer.type)) is None or element.kind != "float"


def _compared(kernel: Kernel, nodes: Iterable[ir.Node]) -> Iterator[int]:
    """The constants that loaded numbers are tested for."""
    for test in (each for each in nodes if isinstance(each, ir.Binary) and each.operator in ("==", "!=")):
        for side, other in ((test.left, test.right), (test.right, test.left)):
            if isinstance(side, ir.Const) and isinstance(side.value, int) and _buffers_behind(kernel, [other]):
                yield side.value - (side.value >> 63 > 0) * (1 << 64)
