"""Finds out what a fault depends on, by running the kernel again with less of its witness."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from lanewise.explore.roles import switches
from lanewise.explore.runner import Runner
from lanewise.ir import nodes as ir
from lanewise.rules.core.grading import Avoidable, Contract, Data, Default, Null, OtherThan, Premise, Value
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.lanes import Known
from lanewise.simulate.relevance import Unit
from lanewise.simulate.slices import tests_behind
from lanewise.simulate.terms import Input, Origin
from lanewise.simulate.trace import Event, Idle, Overrun, Run, Touch

T = TypeVar("T")

ROUND_SIZE, CONTRACT_SIZE = 256, 32
LARGER = 4
MAX_REVERTED = 8
# A size that leaves a pipeline's main loop without a trip upsets its tail, which is written for one or more.
NEEDS_A_TRIP = Contract("the main loop gets a trip")


class Witness(Struct, Generic[T]):
    found: T
    run: Run
    premises: list[Premise]
    ragged: bool  # It takes a size that is not round.


def witness(
    kernel: Kernel,
    find: Callable[[Run], T | None],
    nodes: Callable[[T], Sequence[ir.Node]],
    *,
    at_any_size: bool = False,
) -> Witness[T]:
    """`find` gives the fault as a run shows it, and some run of the kernel must. `nodes` are those that it involves.

    `at_any_size`: a larger round size cannot cure it, so that need not be tried.
    """
    runner = kernel.simulation.runner
    assert runner is not None
    showing = [run for run in kernel.simulation.runs if find(run) is not None]
    run = min(showing, key=lambda run: (len(_chosen(kernel, run)), len(runner.steering(run))))
    run = _least(runner, run, find)
    found = find(run)
    assert found is not None
    chosen = _chosen(kernel, run)
    premises = [_premise(source, value) for source, value in sorted(chosen.items(), key=lambda each: each[0].origin)]
    premises += _counts_that_spare(runner, run, find)
    if not premises:
        premises += _switches_that_spare(kernel, runner, run, showing)
    if not premises and not at_any_size:
        premises += _sizes_that_spare(kernel, runner, run, find, nodes(found))
    sizes = chosen.keys() - kernel.once(_switches)
    return Witness(found, run, premises + defaults_behind(kernel, nodes(found)), bool(sizes))


def witness_among(kernel: Kernel, node: ir.Node, is_faulty: Callable[[Any], object]) -> Witness[Any]:
    """For a fault that lies in one execution of a node."""
    result = witness(kernel, lambda run: next(filter(is_faulty, kernel.events_of(run, node)), None), lambda _: [node])
    result.premises += of_events([result.found])
    return result


def faulty_touch(kernel: Kernel, node: ir.Access, is_faulty: Callable[[Touch], object]) -> Witness[Touch] | None:
    """Among the executions of an access that its lanes agree on."""

    def counts(event: object) -> bool:
        return isinstance(event, Touch) and not kernel.divergence(event) and bool(is_faulty(event))

    return witness_among(kernel, node, counts) if any(map(counts, kernel.simulation.touches[node])) else None


def of_events(events: Iterable[Event]) -> Iterator[Premise]:
    for event in events:
        if getattr(event, "maybe", None) is not None:
            yield Data()
        if isinstance(event, Touch) and event.assumed:
            yield Avoidable("This takes the values that we chose for the arguments in its address.")


def after_idle_loop(found: Witness[Any], event: Event) -> list[Premise]:
    events = found.run.events
    is_after = found.ragged and any(isinstance(each, Idle) for each in events[: events.index(event)])
    return [NEEDS_A_TRIP] if is_after else []


def inputs_tested(run: Run, units: Collection[Unit]) -> list[Input]:
    visits = (each for branch, each in run.visits.items() if branch.unit in units)
    tested = {source for each in visits for decision in (each.first, each.last) for source in decision.term.inputs}
    return sorted(tested, key=lambda source: source.number)


def data_between(kernel: Kernel, run: Run, first: ir.Node, second: ir.Node) -> list[Premise]:
    """A test on data that only one of two nodes is under: real data may never let both run."""
    own = kernel.once(_tests_behind, first) ^ kernel.once(_tests_behind, second)
    tested = inputs_tested(run, {unit for unit in own if not isinstance(unit.node, ir.Loop)})
    return [Data()] if any(source.origin is Origin.DATA for source in tested) else []


def _tests_behind(kernel: Kernel, node: ir.Node) -> set[Unit]:
    return tests_behind(kernel.simulation.relevance, node)


def defaults_behind(kernel: Kernel, nodes: Iterable[ir.Node]) -> list[Premise]:
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ir.Checked):
            names |= node.defaults
        elif isinstance(node, ir.Access) and isinstance(node.shape, ir.Tile):
            names |= node.shape.matrix.defaults
        for each in kernel.behind(node) if kernel.program.defaults else ():
            if isinstance(each, ir.Const | ir.Builtin):
                names |= each.defaults if isinstance(each, ir.Const) else kernel.program.workgroup_size_defaults
    return defaults(kernel, names)


def defaults(kernel: Kernel, names: Iterable[str]) -> list[Premise]:
    known = kernel.program.defaults
    return [Default(name, known[name][1]) for name in sorted(names) if name in known]


def arguments_behind(kernel: Kernel, nodes: Iterable[ir.Node]) -> list[str]:
    return list(
        dict.fromkeys(each.name for node in nodes for each in kernel.behind(node) if isinstance(each, ir.Argument))
    )


def scaled(kernel: Kernel, run: Run) -> Run | None:
    """The same run with every size that we are free to choose made larger."""
    runner, modes = kernel.simulation.runner, kernel.once(_switches)
    assert runner is not None
    steering = {
        source: min(value * LARGER, source.high) if isinstance(value, int) and source.family not in modes else value
        for source, value in runner.steering(run).items()
    }
    kept = {source: run.world.value_of(source) for source in modes}
    return runner.attempt(kept | steering, LARGER) if runner.has_inputs else None


def _switches(kernel: Kernel) -> set[Input]:
    return switches(kernel.simulation.runs)


def _least(runner: Runner, run: Run, find: Callable[[Run], object]) -> Run:
    """One run tries many things at once. This gives back each value that the fault does not need."""
    steering = runner.steering(run)
    for source in list(steering)[:MAX_REVERTED]:
        rest = {each: value for each, value in steering.items() if each is not source}
        if (other := runner.attempt(rest)) is not None and find(other) is not None:
            run, steering = other, rest
    return run


def _chosen(kernel: Kernel, run: Run) -> dict[Input, Known]:
    """The values that steered a run and that the host may never pass."""
    simulation = kernel.simulation
    assert simulation.runner is not None

    def is_given(source: Input, value: Known) -> bool:
        if source.origin is Origin.GROUP_ID:
            return kernel.program.grid[source.axis] is not None
        if source.origin is Origin.POINTER or source.family in kernel.once(_switches) or not isinstance(value, int):
            return False
        return value > 0 and value % (CONTRACT_SIZE if simulation.contract.get(source) == value else ROUND_SIZE) == 0

    return {source: value for source, value in simulation.runner.steering(run).items() if not is_given(source, value)}


def _premise(source: Input, value: Known) -> Premise:
    if source.origin is Origin.DATA or not isinstance(value, int):
        return Data(by_lane=not isinstance(value, int))
    return Null(source.name) if source.origin is Origin.POINTER else Value(source.name, value)


def _counts_that_spare(runner: Runner, run: Run, find: Callable[[Run], object]) -> Iterator[Premise]:
    """We lowered them for our own sake."""
    steering = runner.steering(run)
    for count in (each for each in runner.lowered if each not in steering):
        if (other := runner.attempt(steering | {count: run.world.value_of(count) * LARGER})) is not None and find(
            other
        ) is None:
            yield Value(count.name, run.world.value_of(count))


def _switches_that_spare(kernel: Kernel, runner: Runner, run: Run, showing: list[Run]) -> Iterator[Premise]:
    """Our round value is no typical one for a mode. A run that only leaves early spares nothing."""
    own, modes = runner.steering(run), kernel.once(_switches)
    for other in (each for each in kernel.simulation.runs if each not in showing and not each.exhausted):
        changed = {source: value for source, value in runner.steering(other).items() if own.get(source) != value}
        if changed and all(source.family in modes for source in changed) and _does_work(other):
            source, value = next(iter(changed.items()))
            if source.origin is Origin.POINTER:
                yield Avoidable(f"This takes `{source.name}` not to be null.")
            else:
                yield (
                    Data()
                    if source.origin is Origin.DATA or not isinstance(value, int)
                    else OtherThan(source.name, value)
                )
            return


def _sizes_that_spare(
    kernel: Kernel, runner: Runner, run: Run, find: Callable[[Run], object], nodes: Sequence[ir.Node]
) -> Iterator[Premise]:
    """Our round size may be a small one for this kernel."""
    larger = scaled(kernel, run)
    if larger is None or find(larger) is not None or not all(kernel.events_of(larger, node) for node in nodes):
        return
    if not any(isinstance(each, Overrun) or (isinstance(each, Touch) and not each.fits) for each in larger.events):
        sizes = {each.name: each for each in runner.solver.algebra.inputs(Origin.ARGUMENT, Origin.GROUP_COUNT)}
        tested = inputs_tested(run, {unit for node in nodes for unit in kernel.once(_tests_behind, node)})
        names = (*arguments_behind(kernel, nodes), *(each.name for each in tested), *sizes)
        size = next((sizes[name] for name in names if name in sizes), None)
        yield _premise(size, run.world.value_of(size)) if size else Data()


def _does_work(run: Run) -> bool:
    return any(isinstance(event, Touch) for event in run.events)
