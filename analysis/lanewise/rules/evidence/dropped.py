"""Whether a faulty read can change nothing, since the trips and lanes that are at fault drop its value."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lanewise.ir.nodes import Access, Region
from lanewise.memory.hazards import Hazards, Race
from lanewise.rules.core.grading import Harmless
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.geometry import lies_within
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import Event, Run, Touch

FEW_TRIPS, SMALLER = 3, 16
NEAR_BYTES = 256  # Past an array. A read that is further out may well trap.
DROPPED = Harmless("The value read there is never used.")


def races_are_dropped(kernel: Kernel, races: Sequence[Race]) -> bool:
    """One race hides those that follow it, so none may come to light in its place."""
    pairs = {(race.earlier.node, race.later.node) for race in races}
    if not all(any(may_be_dropped(kernel, node) for node in pair) for pair in pairs):
        return False

    def shown(run: Run) -> set[object]:
        found = kernel.hazards_of(run).races
        return {(race.earlier, race.later) for race in found if (race.earlier.node, race.later.node) in pairs}

    for run in _distinct(kernel, shown):
        if (left := kernel.hazards_that_matter(run)) is None:
            return False
        others = {(race.earlier.node, race.later.node) for race in kernel.hazards_of(run).races} - pairs
        here = (race for race in left.races if race.later.region is races[0].later.region)
        if left.exhausted or any((race.earlier.node, race.later.node) not in others for race in here):
            return False
    return True


def unwritten_is_dropped(kernel: Kernel, region: Region) -> bool:
    def reads(hazards: Hazards) -> set[object]:
        return {(each.read, each.missing) for each in hazards.unwritten if each.read.region is region}

    left = map(kernel.hazards_that_matter, _distinct(kernel, lambda run: reads(kernel.hazards_of(run))))
    return all(hazards is not None and not reads(hazards) for hazards in left)


def overrun_is_dropped(kernel: Kernel, node: Access) -> bool:
    """Only lanes that drop the value read outside the array."""

    def overruns(events: Iterable[Event]) -> set[object]:
        return {each for each in events if isinstance(each, Touch) and each.node is node and not each.fits}

    touches = kernel.simulation.touches[node]
    is_near = all(lies_within(each, (each.region.size or 0) + NEAR_BYTES, kernel.program) for each in touches)
    if not is_near or not may_be_dropped(kernel, node):
        return False
    left = map(kernel.events_that_matter, _distinct(kernel, lambda run: overruns(kernel.events_of(run, node))))
    return all(events is not None and not overruns(events) for events in left)


def may_be_dropped(kernel: Kernel, node: Access) -> bool:
    """Spares the slow run for a value that goes straight to a buffer, an address or a test."""
    relevance = kernel.simulation.relevance
    unit = relevance.units[node]
    holder = unit.parent
    if node.kind != "load" or holder is None or unit in holder.reads:
        return False
    return (
        not isinstance(holder.node, Access) or bool(relevance.shared_targets(holder.node)) or holder.node.region is None
    )


def _distinct(kernel: Kernel, shown: Callable[[Run], set[object]]) -> Iterator[Run]:
    """The runs that show a fault in a new way, or with a new outcome of a test. Others only go on for longer."""
    seen: set[object] = set()
    # A real fault shows in the shortest, and then no other need be followed.
    for run in sorted(kernel.simulation.runs, key=lambda run: len(run.events)):
        if marks := shown(run):
            marks |= _outcomes(run)
            if not marks <= seen:
                seen |= marks
                yield run if kernel.events_that_matter(run) is not None else _shorter(kernel, run, shown)


def _shorter(kernel: Kernel, run: Run, shown: Callable[[Run], set[object]]) -> Run:
    """Loops that count up to a round size are too long to follow. Dozens of trips may show the same."""
    runner = kernel.simulation.runner
    if runner is None or kernel.uses is None:
        return run
    world, tests = run.world, (visits.first.term for branch, visits in run.visits.items() if branch.trip == 0)
    bounds = {each.family for test in tests for each in test.inputs if each.origin <= Origin.DATA}
    smaller = {
        each: size // SMALLER for each in bounds if isinstance(size := world.value_of(each), int) and size >= world.size
    }
    other = runner.run(world.having({**world.chosen, **smaller}))
    is_alike = not (other.ruled_out or other.exhausted) and shown(other) >= shown(run)
    return other if is_alike and _outcomes(other) >= _outcomes(run) else run


def _outcomes(run: Run) -> set[object]:
    tests = (each for each in run.visits.items() if (each[0].trip or 0) < FEW_TRIPS)
    return {(branch, outcome) for branch, visits in tests for outcome in visits.outcomes}
