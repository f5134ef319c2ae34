"""What every rule is given."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from types import UnionType
from typing import TYPE_CHECKING, Any

from lanewise.explore.coverage import Simulation
from lanewise.hardware.figures import Target
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.nodes import Access, Node, Operation, Region
from lanewise.ir.program import Routine
from lanewise.memory.hazards import Hazards
from lanewise.memory.ordering import Ordering
from lanewise.memory.reaches import cleared
from lanewise.memory.uniformity import Divergence, divergence_of
from lanewise.memory.uses import Uses
from lanewise.simulate.slices import behind
from lanewise.simulate.trace import Event, Run, Touch
from lanewise.source.remembering import Remembering
from lanewise.source.scanning import code_in
from lanewise.source.spans import SourceFile, Span

if TYPE_CHECKING:
    from lanewise.rules.core.trials import Trial


class Kernel(Remembering):
    """One simulated entry point, and the device that it is meant for."""

    def __init__(
        self,
        simulation: Simulation,
        target: Target | None,
        sources: Sequence[SourceFile] = (),
        inactive: Sequence[Span] = (),
    ) -> None:
        self.simulation = simulation
        self.program = simulation.program
        self.target = target
        self.sources = sources
        self.inactive = inactive  # What the preprocessor left out.
        self.trials: list[Trial] = []  # Its whole launches.
        self.reduced: Kernel | None = None  # The same with the host's large sizes left open, if a trial ran that.
        self.covered: set[Span] = set()  # Loops and accesses that those checked, where the quick run could not.
        self._divergences: dict[object, Divergence | None] = {}

    def as_run_in(self, trial: "Trial") -> "Kernel":
        return self.reduced if self.reduced and trial.is_reduced else self

    @cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.program)

    @cached_property
    def touches_by_region(self) -> dict[Region, dict[Access, list[Touch]]]:
        found: dict[Region, dict[Access, list[Touch]]] = {}
        for node, touches in self.simulation.touches.items():
            for touch in touches:
                found.setdefault(touch.region, {}).setdefault(node, []).append(touch)
        return found

    def left_out_of(self, routines: Iterable[Routine]) -> list[Span]:
        """The code in these functions that the preprocessor or a constant switched off. Another build may have it."""
        extents = [routine.site.span for routine in routines]
        spans = (*self.inactive, *(each.site.span for each in self.program.dropped))
        return [span for span in spans if any(extent.holds(span) for extent in extents) and code_in(span).strip()]

    def operations(self, kind: type | UnionType) -> Iterator[Operation]:
        """The live operations whose subject is of this kind."""
        return (node for node in self.simulation.live if isinstance(node, Operation) and isinstance(node.subject, kind))

    def sound_touches(self, access: Access) -> list[Touch]:
        """Those whose lanes agree on the access: the addresses of the others mean nothing."""
        return [touch for touch in self.simulation.touches.get(access, ()) if not self.divergence(touch)]

    def divergence(self, touch: Touch) -> Divergence | None:
        return divergence_of(touch, self.program, self._divergences) if touch.node.shape else None

    def behind(self, node: Node) -> list[Node]:
        """The arguments, built-ins, defaulted constants and loads that decide whether and where a node runs."""
        return self.once(_behind, node)

    @cached_property
    def events(self) -> list[Event]:
        """The distinct ones of all runs, but for samples of global accesses."""
        return list(dict.fromkeys(event for run in self.simulation.runs for event in run.events))

    def events_of(self, run: Run, node: Node) -> Sequence[Any]:
        """Its distinct executions."""
        return self.once(_by_node, run).get(node, ())

    @cached_property
    def ordering(self) -> Ordering:
        return Ordering(self.program)

    @property
    def hazards(self) -> list[Hazards]:
        """For each run."""
        return [self.hazards_of(run) for run in self.simulation.runs]

    def hazards_of(self, run: Run) -> Hazards:
        return Hazards([]) if self.syncs_unseen else self.once(_hazards, run)

    @cached_property
    def cleared(self) -> set[Access]:
        """Their addresses follow data, and no data can make them a fault."""
        simulation = self.simulation
        unresolved = (
            [] if self.syncs_unseen else [each for each in simulation.shared_accesses if each in simulation.unresolved]
        )
        return cleared(unresolved, simulation.runs, self.ordering.footprints) if unresolved else set()

    @cached_property
    def uses(self) -> Uses | None:
        """None: code that we did not get to may use any value."""
        simulation = self.simulation
        return (
            Uses(simulation.runner)
            if simulation.runner and not (simulation.shortfalls or simulation.is_quick)
            else None
        )

    def events_that_matter(self, run: Run) -> tuple[Event, ...] | None:
        """Without the reads whose values are dropped. None: we cannot tell."""
        return self.once(_events_that_matter, run)

    def hazards_that_matter(self, run: Run) -> Hazards | None:
        events = self.events_that_matter(run)
        return None if events is None else self.once(_hazards_in, events)

    @cached_property
    def syncs_unseen(self) -> bool:
        """Something that the quick run does not follow may order its lanes."""
        return self.program.launch.is_pipelined or any(node.synchronizes for node in self.simulation.unmodelled)

    @cached_property
    def is_pipelined(self) -> bool:
        """Only the emulator can order its accesses."""
        return self.program.launch.is_pipelined or any(each.unpaired for each in self.hazards)


def _behind(kernel: Kernel, node: Node) -> list[Node]:
    return behind(kernel.simulation.relevance, node)


def _by_node(kernel: Kernel, run: Run) -> dict[object, list[Event]]:
    found: dict[object, list[Event]] = {}
    for event in dict.fromkeys((*run.events, *run.samples)):
        found.setdefault(getattr(event, "node", None), []).append(event)
    return found


def _hazards(kernel: Kernel, run: Run) -> Hazards:
    """Many runs differ only in what they do to global memory."""
    return kernel.once(_hazards_in, tuple(run.events))


def _events_that_matter(kernel: Kernel, run: Run) -> tuple[Event, ...] | None:
    events = kernel.uses.events(run) if kernel.uses else None
    return None if events is None else tuple(events)


def _hazards_in(kernel: Kernel, events: tuple[Event, ...]) -> Hazards:
    spoiled = {each for each in set(events) if isinstance(each, Touch) and kernel.divergence(each)}
    return kernel.ordering.hazards(list(events), spoiled)
