"""Runs a program in the world that it is given, and reports what happened. It chooses no input."""

from lanewise.simulate.machine import Machine, Meter, OutOfSteps
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.statements import RuledOut, Statements
from lanewise.simulate.trace import Event, Run
from lanewise.simulate.world import World


class Executor:
    def __init__(self, relevance: Relevance, meter: Meter) -> None:
        self._machine = Machine(relevance, meter)
        self._body = Statements(self._machine).sequence(relevance.program.body)
        self.algebra = self._machine.algebra

    @property
    def events(self) -> list[Event]:
        """Of the run that is under way."""
        return self._machine.events

    def run(self, world: World) -> Run:
        machine = self._machine
        machine.begin(world)
        run = machine.run
        try:
            machine.meter.steps += machine.relevance.root.weight
            machine.meter.poll(None)
            self._body()
        except RuledOut:
            run.ruled_out = True
        except OutOfSteps as stop:
            run.exhausted = stop.site or machine.program.site
        run.events = machine.events.copy()
        return run
