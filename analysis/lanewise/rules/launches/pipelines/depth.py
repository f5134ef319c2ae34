"""Whether a run went far enough to show a pipeline's ordering."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from lanewise.emulate.pipelines.record import Fatal, Record
from lanewise.emulate.pipelines.survey import synchronising_loops
from lanewise.emulate.statements import Broken
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import Arrive, BulkCopy, Init, Step, Transact, Wait, site_of
from lanewise.ir.walk import walk
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.evidence.influences import bounding, deciding, feeding, guarding, striding, tests_of

LAPS = 3  # Of a ring of stages: with fewer, a parity is never seen twice.
TRIPS = 8  # Of an innermost loop, where there are no mbarriers to count laps by.


class Bounded(Struct):
    arguments: set[str]  # That decide its trips, and those of no loop within it.
    is_innermost: bool
    guards: set[str]  # The others, which may make it skip a trip's work.


def is_shallow(record: Record, trips: int) -> bool:
    """For an innermost loop."""
    return trips < 2 or (max(record.phases.values()) < LAPS if record.phases else trips < TRIPS)


def bounded_loops(kernel: Kernel) -> dict[ir.Loop, Bounded]:
    """Those that synchronise, and whose trips depend on arguments."""
    loops = kernel.dataflow.once(synchronising_loops)
    bounds = {loop: names for loop in loops if (names := _names(bounding(kernel, loop)))}
    found = {}
    for loop, names in bounds.items():
        inner = [bounds[each] for each in walk(loop.body) if isinstance(each, ir.Loop) and each in bounds]
        own = names.difference(*inner) or names
        guards = _names(guarding(kernel, loop)).difference(names, *inner)
        found[loop] = Bounded(own - _names(striding(kernel, loop)) or own, not inner, guards)
    return found


def follows_position(kernel: Kernel) -> bool:
    """Where a workgroup is in the grid bears on its synchronisation, beyond how many tiles a persistent one takes."""
    flow, loops = kernel.dataflow, kernel.dataflow.once(synchronising_loops)
    outer = {loop for loop, bounded in kernel.once(bounded_loops).items() if not bounded.is_innermost}
    tests: list[ir.Node] = []
    for node in flow.nodes:
        if isinstance(node, ir.Loop) and node not in outer and node in loops:
            tests += tests_of(kernel, node)
        elif isinstance(node, ir.If) and any(map(_is_event, walk([*node.then, *node.otherwise]))):
            tests.append(node.condition)
        elif isinstance(node, ir.Computed) and isinstance(node.function, Arrive | Transact | Wait | Init | BulkCopy):
            tests += node.operands[2:] if isinstance(node.function, BulkCopy) else node.operands[1:]
    sources = flow.sources(tests)
    ranks = {each.left for each in sources if isinstance(each, ir.Binary) and each.operator == "%"}  # In a cluster.
    places = filter(_is_position, sources)
    return any(each not in ranks or kernel.program.launch.cluster == (1, 1, 1) for each in places)


def trips_follow_position(kernel: Kernel) -> bool:
    """Those of an innermost loop do, as in causal attention."""
    loops = (loop for loop, bounded in kernel.once(bounded_loops).items() if bounded.is_innermost)
    return any(map(_is_position, kernel.dataflow.sources(test for loop in loops for test in tests_of(kernel, loop))))


def _is_position(node: ir.Node) -> bool:
    return isinstance(node, ir.Builtin) and node.name == "group_id"


def _is_event(node: ir.Node) -> bool:
    return isinstance(node, ir.Barrier) or isinstance(getattr(node, "function", None), Step)


def growths(kernel: Kernel, trial: Trial) -> dict[str, int]:
    """For the arguments that we chose too small to repeat a loop or to meet an assertion: how many times larger."""
    outcome, given = trial.outcome, trial.choice.arguments
    if outcome and isinstance(outcome.stop, Broken) and isinstance(assumption := outcome.stop.node, ir.Assume):
        return dict.fromkeys(chosen(trial, feeding(kernel, assumption)), 2)
    if outcome is None or not (record := outcome.pipeline) or not isinstance(outcome.stop, Fatal | None):
        return {}
    trips: dict[tuple[frozenset[str], bool], int] = {}  # An innermost loop speaks for its prologue and its tail.
    for loop, bounded in kernel.once(bounded_loops).items():
        if loop in record.trips or outcome.stop:
            key = frozenset(bounded.arguments.intersection(given)), bounded.is_innermost
            count = record.trips.get(loop, 0)
            trips[key] = (max if bounded.is_innermost else min)(trips.get(key, count), count)
    found: dict[str, int] = {}
    for (names, is_innermost), count in trips.items():
        if is_innermost and is_shallow(record, count):
            # Many a kernel needs as many trips as it has stages, so an early fault is tried again with more.
            found |= dict.fromkeys(names, 2 if count > 2 and not outcome.stop else 8)
        elif count < 2 and not outcome.stop:
            least_first = sorted(sorted(names), key=given.__getitem__)
            found = dict.fromkeys(least_first[: 1 if count else None], 2 if len(names) > 1 else 4) | found
    for loop, bounded in kernel.once(bounded_loops).items():
        if record.busy_trips.get(loop, 0) < 2 <= record.trips.get(loop, 0) and not outcome.stop:
            found = dict.fromkeys(bounded.guards.intersection(given), 4) | found
    return found


def unreached(kernel: Kernel, trials: list[Trial]) -> Iterator[tuple[ir.Node, list[ir.Node]]]:
    """The instructions that other arguments or data might reach, each with those. Another call may have run it."""
    reached = {
        site_of(node)
        for each in trials
        if each.outcome and each.outcome.pipeline
        for node in each.outcome.pipeline.reached
    }
    for node in kernel.dataflow.nodes:
        if isinstance(node, ir.Computed) and isinstance(node.function, Step) and site_of(node) not in reached:
            inputs: list[ir.Node] = [
                each for each in deciding(kernel, node) if isinstance(each, ir.Argument | ir.Access)
            ]
            if inputs:
                yield node, inputs


def chosen(trial: Trial, inputs: Iterable[ir.Node]) -> set[str]:
    return _names(inputs).intersection(trial.choice.arguments)


def _names(inputs: Iterable[ir.Node]) -> set[str]:
    return {each.name for each in inputs if isinstance(each, ir.Argument)}
