"""Replays an execution of a loop that starts as an earlier one did, in place of running it again."""

from typing import Any

from msgspec import Struct

from lanewise.ir import nodes as ir
from lanewise.simulate.contents import Contents
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import Unit
from lanewise.simulate.terms import Input, Value
from lanewise.simulate.trace import Event, Run, Touch
from lanewise.simulate.world import Questioned


def replayed(machine: Machine, loop: Unit, results: list[int], run: Code) -> Code:
    """`results`: the slots that outlive the loop and that it may change."""
    if loop.escapes:
        return run
    inputs = sorted({*results, *map(machine.slot, _read_from_outside(machine, loop))})
    run = _whatever_the_world(machine, inputs, results, run)
    return run if _is_in_a_loop(loop) else _AcrossRuns(machine, inputs, results, run).run


def _read_from_outside(machine: Machine, loop: Unit) -> set[ir.Variable]:
    relevance = machine.relevance
    reads = (read for each in relevance.order[loop.first : loop.last + 1] for read in each.reads + each.value_reads)
    return {
        read
        for read in reads
        if read.__class__ is ir.Variable and read in relevance.needed and relevance.depths.get(read, 0) <= loop.depth
    }


def _is_in_a_loop(unit: Unit) -> bool:
    return unit.parent is not None and (unit.parent.node.__class__ is ir.Loop or _is_in_a_loop(unit.parent))


def _whatever_the_world(machine: Machine, inputs: list[int], results: list[int], code: Code) -> Code:
    """For executions that follow from variables and masks alone, as those of most inner loops do."""
    slots, events = machine.slots, machine.events
    done: dict[tuple[Any, ...], tuple[list[Event], list[Touch], list[Value]]] = {}

    def run() -> None:
        key = (machine.mask, machine.fence, machine.maybe, machine.maybe_fence, *[slots[slot] for slot in inputs])
        samples = machine.run.samples
        if (earlier := done.get(key)) is not None:
            events.extend(earlier[0])
            samples.extend(earlier[1])
            machine.meter.steps += len(earlier[0])
            for slot, value in zip(results, earlier[2], strict=True):
                slots[slot] = value
            return
        consulted, first, first_sample = machine.consulted, len(events), len(samples)
        code()
        if consulted == machine.consulted and machine.watch is None:
            done[key] = (events[first:], samples[first_sample:], [slots[slot] for slot in results])

    return run


class _Recording(Struct):
    answers: dict[Input, Known]  # All that it asked of its world.
    part: Run
    results: list[Value]
    contents: Contents


class _AcrossRuns:
    """For an outermost loop, which a run makes once. Most worlds differ from another in what only one loop asks."""

    def __init__(self, machine: Machine, inputs: list[int], results: list[int], code: Code) -> None:
        self._machine = machine
        self._inputs = inputs
        self._results = results
        self._code = code
        self._recordings: dict[tuple[object, ...], list[_Recording]] = {}

    def run(self) -> None:
        machine = self._machine
        recordings, value_of = self._recordings.setdefault(self._start(), []), machine.world.value_of
        for each in recordings:
            if all(value_of(source) == value for source, value in each.answers.items()):
                self._replay(each)
                break
        else:
            machine.begin_stretch(self)
            recordings.append(self._record())
        machine.begin_stretch(self._code)

    def _start(self) -> tuple[object, ...]:
        """All that an execution can tell of what came before it."""
        machine, run, base = self._machine, self._machine.run, self._machine.world.base
        return (
            *[machine.slots[slot] for slot in self._inputs],
            (machine.mask, machine.guard, machine.parked, *machine.fences(), *machine.doubts.items()),
            (frozenset(run.decided), run.may_have_left, run.missed_barrier),
            machine.contents.state(),
            (base.size, base.waived, *base.chosen.items()),
        )

    def _record(self) -> _Recording:
        machine = self._machine
        whole, world, first = machine.run, machine.world, len(machine.events)
        part = machine.run = whole.next_part()
        questioned = machine.world = Questioned(world)
        try:
            self._code()
        finally:
            machine.run, machine.world = whole, world
            whole.add(part)
        part.events = machine.events[first:]
        results = [machine.slots[slot] for slot in self._results]
        return _Recording(questioned.answers, part, results, machine.contents.copy())

    def _replay(self, recording: _Recording) -> None:
        machine, part = self._machine, recording.part
        machine.events.extend(part.events)
        machine.meter.steps += len(part.events)
        machine.run.add(part)
        machine.contents = recording.contents.copy()
        for slot, value in zip(self._results, recording.results, strict=True):
            machine.slots[slot] = value
