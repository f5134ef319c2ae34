"""What the runs of a kernel showed between them, and what they left unchecked."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from lanewise.explore.goals import Goal, hidden_by
from lanewise.explore.misses import Leftovers
from lanewise.explore.runner import Runner
from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.simulate.loops import MAX_TRIPS
from lanewise.simulate.relevance import SHARED, Relevance
from lanewise.simulate.terms import Input
from lanewise.simulate.trace import Arrival, Ending, Executed, Run, Touch, Unresolved

_UNREACHED = Unresolved("we found no arguments that reach it", reached=False)


class Shortfall(Struct, frozen=True):
    """Something that was left to try."""

    site: Site
    text: str  # Sentences that say what, and what to supply.
    is_open_end: bool = False  # Of a loop.


class Simulation(Struct, eq=False, kw_only=True):
    relevance: Relevance
    runner: Runner | None = None  # None: it could not be run.
    runs: list[Run] = []
    live: list[ir.Node] = []  # Accesses, barriers, operations and unmodelled code that constants do not switch off.
    shared_accesses: list[ir.Access] = []  # Those of `live` that touch shared memory, or would if they were reached.
    # Distinct executions, earliest run first. For global memory: a sample, with pitches taken as large and aligned.
    touches: dict[ir.Access, list[Touch]] = {}
    executions: dict[ir.Node, list[Executed]] = {}
    unresolved: dict[ir.Access, Unresolved] = {}  # Shared and global.
    unmodelled: list[ir.Unmodelled] = []  # Those that were reached and may matter to shared memory.
    contract: dict[Input, int] = {}  # Counts, with the most that they can be without an overrun.
    shortfalls: list[Shortfall] = []
    steps: int = 0
    is_quick: bool = False  # Only round sizes were run.

    @property
    def program(self) -> Program:
        return self.relevance.program


def outline(relevance: Relevance) -> Simulation:
    """What a program holds, for one that cannot be run as configured."""
    simulation = _empty(relevance)
    simulation.unresolved = dict.fromkeys(simulation.shared_accesses, Unresolved("settings are missing", reached=False))
    return simulation


def covered(
    runner: Runner,
    runs: list[Run],
    left: Leftovers,
    contract: dict[Input, int],
    quick: bool,
) -> Simulation:
    relevance, simulation = runner.relevance, _empty(runner.relevance)
    simulation.runner, simulation.runs, simulation.contract, simulation.steps = (
        runner,
        runs,
        contract,
        runner.meter.steps,
    )
    simulation.is_quick = quick
    barriers = set()
    for event in dict.fromkeys(chain.from_iterable(chain(run.events, run.samples) for run in runs)):
        if isinstance(event, Touch):
            simulation.touches.setdefault(event.node, []).append(event)
        elif isinstance(event, Executed):
            simulation.executions.setdefault(event.node, []).append(event)
        elif isinstance(event, Arrival):
            barriers.add(event.node.site)
    for node, why in (each for run in runs for each in run.unresolved.items()):
        if not (why.excused and node in simulation.touches):
            simulation.unresolved.setdefault(node, why)
    cut = {} if quick else _unfinished_loops(runs, relevance)
    stops = [run.exhausted for run in runs if run.exhausted]
    hidden = [hidden_by(arm, relevance) for arm in left.missed]
    hidden += [
        range(unit.first, unit.last + 1)
        for unit in (*map(relevance.units.__getitem__, cut), *[relevance.root] * len(stops))
    ]
    # Another call of the same function has shown what it does. What nothing hides and no run reached is dead.
    shown = barriers | {node.site for node in (*simulation.touches, *simulation.unresolved)}
    unreached = [
        node
        for node in simulation.live
        if isinstance(node, ir.Access | ir.Barrier) and node.site not in shown
        if any(relevance.units[node].first in units for units in hidden)
    ]
    simulation.unresolved |= dict.fromkeys(set(simulation.shared_accesses).intersection(unreached), _UNREACHED)
    simulation.shared_accesses = [
        access
        for access in simulation.shared_accesses
        if access in simulation.unresolved
        or any(touch.region.space is ir.Space.SHARED for touch in simulation.touches.get(access, ()))
    ]
    simulation.unmodelled = _unmodelled(simulation)
    simulation.shortfalls = [
        *_out_of_budget(runner, stops, left.given_up, len(runs)),
        *(
            Shortfall(loop.site or relevance.program.site, _ENDINGS[ending], ending is Ending.CUT_OFF)
            for loop, ending in cut.items()
        ),
    ]
    if not simulation.shortfalls and not any(
        isinstance(node, ir.Access) and node in simulation.unresolved for node in unreached
    ):
        text = "We found no arguments that reach this barrier. Give some that do with `--set`."
        simulation.shortfalls = [Shortfall(node.site, text) for node in unreached if isinstance(node, ir.Barrier)]
    if not unreached:
        text = "We found no arguments that send this test the other way. Give some that do with `--set`."
        simulation.shortfalls += [Shortfall(_site_of(arm, relevance), text) for arm in left.unsolved]
    runner.meter.limit = runner.meter.steps + runner.meter.limit // 2  # To find out what faults depend on.
    return simulation


_ENDINGS = {
    Ending.SKIPPED: "This loop is too long to run, and its addresses do not repeat, so its middle was not checked.",
    Ending.CUT_OFF: "We could not tell where this loop ends, so only its first trips were checked.",
    Ending.TOO_LONG: f"The analysis stopped here, at its limit of {MAX_TRIPS:,} trips of one loop.",
}


def _empty(relevance: Relevance) -> Simulation:
    kinds = (ir.Access, ir.Barrier, ir.Operation, ir.Unmodelled)
    live: list[ir.Node] = [unit.node for unit in relevance.order if unit.kept and isinstance(unit.node, kinds)]
    shared = [node for node in live if isinstance(node, ir.Access) and relevance.shared_targets(node)]
    return Simulation(relevance=relevance, live=live, shared_accesses=shared)


def _unfinished_loops(runs: list[Run], relevance: Relevance) -> dict[ir.Loop, Ending]:
    """Those with shared accesses in trips that no run made. For one that inputs bound, a shorter run stands in."""
    reports = [each for run in runs for each in run.loops.items() if relevance.units[each[0]].holds & SHARED]
    whole = {loop for loop, report in reports if report.is_open and report.ending is Ending.WHOLE and report.trips > 1}
    whole |= set(relevance.spin_loops())
    return {
        loop: report.ending
        for loop, report in reports
        if report.ending in _ENDINGS and loop not in whole and not (report.repeated and report.ending is Ending.CUT_OFF)
    }


def _out_of_budget(runner: Runner, stops: list[Site], given_up: Sequence[Goal], runs: int) -> list[Shortfall]:
    sites = [_site_of(goal, runner.relevance) for goal in given_up]
    budget = f"{runner.meter.limit:,} simulation steps" if runner.is_spent else f"{runs:,} runs"
    left = f", with {len(sites):,} cases left to try" if sites else ""
    text = f"The analysis stopped here, at its limit of {budget}{left}. Fix some arguments with `--set`."
    return [Shortfall(site, text) for site in dict.fromkeys([*stops, *sites])]


def _site_of(goal: Goal, relevance: Relevance) -> Site:
    return getattr(goal.node, "site", None) or relevance.program.site


def _unmodelled(simulation: Simulation) -> list[ir.Unmodelled]:
    relevance, program = simulation.relevance, simulation.program
    reached = set().union(*(run.unmodelled for run in simulation.runs))
    nodes = [
        node
        for node in simulation.live
        if isinstance(node, ir.Unmodelled) and node in reached
        if node.synchronizes or node in relevance.targets or (node.anything and program.memory.shared)
    ]
    return nodes + [
        ir.Unmodelled(site=loop.site or program.site, what="waiting on a shared flag", synchronizes=True)
        for loop in relevance.spin_loops()
    ]
