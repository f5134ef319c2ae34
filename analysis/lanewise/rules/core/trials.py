"""One launch that was run, as the rules see it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from lanewise.emulate.comparison import Comparison, compare
from lanewise.emulate.faults import Fault, Lane, Tainted
from lanewise.emulate.launch import Outcome
from lanewise.emulate.setups import Shaped, Unfit
from lanewise.emulate.shadows import Doubt, Flaw
from lanewise.explore.sizes import Choice
from lanewise.ir.nodes import Access, Node, Region

F = TypeVar("F", bound=Fault)

MAX_CHOSEN = 6  # Values that a message names.


class Trial:
    def __init__(self, choice: Choice, outcome: Outcome | None, cancelled: Callable[[], bool], unfit: str = "") -> None:
        self.choice = choice
        self.outcome = outcome
        self.steps = outcome.steps if outcome else 0.0  # With those of the runs that led to it.
        self.cancelled = cancelled
        self.unfit = unfit  # Why it was not run, or not compared with its formula.
        self.is_explained = False  # It ended early, or never began, at a fault of a pipeline that has been reported.
        self.is_for_ordering = False  # It is one cluster of a pipeline.
        self.is_reduced = False  # It ran with smaller sizes than the host's: see `Kernel.as_run_in`.
        self.only_unwritten = False  # Its arguments were chosen to leave memory unwritten, and may fit no real launch.

    def faults(self, kind: type[F]) -> Iterator[F]:
        return (each for each in (self.outcome.faults if self.outcome else ()) if isinstance(each, kind))

    def uses(self, flaw: Flaw) -> Iterator[tuple[Doubt, Node | None]]:
        """Each doubtful number that was stored for good or that steered a lane, and where."""
        yield from ((each.doubt, each.node) for each in self.faults(Tainted) if each.doubt.flaw is flaw)
        stop = self.outcome and self.outcome.stop
        if stop and stop.doubt and stop.doubt.flaw is flaw:
            yield stop.doubt, stop.node

    @cached_property
    def comparison(self) -> Comparison | None:
        outcome = self.outcome
        formula = outcome and outcome.setup.program.launch.formula
        if outcome is None or outcome.stop or not formula or outcome.setup.contents is not None:
            return None
        if outcome.setup.is_sample or (outcome.pipeline and outcome.pipeline.is_faulty):
            return None
        try:
            return compare(outcome, formula)
        except Unfit as error:
            self.unfit = str(error)
            return None

    def author(self, region: Region, offset: int) -> tuple[Access, Lane] | None:
        """Who wrote a byte last."""
        assert self.outcome is not None
        buffer = self.outcome.memory.buffers[region]
        unit = int(buffer.locate(np.array([offset]))[0]) // buffer.unit
        return self.outcome.memory.races.author_of(buffer, unit)

    def views_of(self, region: Region) -> list[Shaped]:
        return self.outcome.setup.views_of(region) if self.outcome else []

    def place(self, region: Region, offset: int) -> str:
        """An element such as `C[3,8]`, or failing that a byte."""
        if found := self.outcome and self.outcome.setup.element_at(region, offset):
            return found[0].name(found[1])
        return f"byte {offset:,} of `{region.name}`"

    def sizes(self) -> str:
        """A sentence for the round values that we chose."""
        chosen = [
            f"{name} = {value:g}"
            for name, value in self.choice.arguments.items()
            if name not in self.choice.ragged + self.choice.free
        ]
        chosen[MAX_CHOSEN:] = [f"and {len(chosen) - MAX_CHOSEN} more"] * (len(chosen) > MAX_CHOSEN)
        return f" We chose {', '.join(chosen)}." if chosen and not self.only_unwritten else ""


def lane_name(lane: Lane) -> str:
    x, y, z = lane.group
    return f"lane {lane.number} of workgroup ({x}, {y}{f', {z}' if z else ''})"
