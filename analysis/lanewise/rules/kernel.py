"""What every rule is given."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from types import UnionType
from typing import Any, TypeVar

from lanewise.hardware.targets import Target
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.nodes import Access, Operation, Region, Unmodelled
from lanewise.ir.program import Routine
from lanewise.memory.ordering import Hazards, Ordering
from lanewise.memory.uniformity import Divergence, divergence_of
from lanewise.simulate.trace import Event, Run, Simulation, Touch
from lanewise.source.scanning import code_in
from lanewise.source.spans import SourceFile, Span

T = TypeVar("T")


class Kernel:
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
        self._known: dict[Hashable, Any] = {}

    def once(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(kernel, *arguments)`, which many findings may ask for."""
        if (compute, arguments) not in self._known:
            self._known[compute, arguments] = compute(self, *arguments)
        result: T = self._known[compute, arguments]
        return result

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
        return [touch for touch in self.simulation.touches.get(access, ()) if touch not in self.divergences]

    @cached_property
    def divergences(self) -> dict[Touch, Divergence]:
        matrix_touches = (each for node, all in self.simulation.touches.items() if node.shape for each in all)
        known: dict[object, Divergence | None] = {}
        return {each: found for each in matrix_touches if (found := divergence_of(each, self.program, known))}

    @cached_property
    def ordering(self) -> Ordering:
        return Ordering(self.program)

    @cached_property
    def hazards(self) -> list[Hazards]:
        """For each run."""
        found = [self.ordering.hazards(run, set(self.divergences)) for run in self.simulation.runs]
        return [Hazards(each.run, []) for each in found] if self.syncs_unseen else found

    @cached_property
    def syncs_unseen(self) -> bool:
        """Something that we do not model may order its lanes."""
        return any(isinstance(node, Unmodelled) and node.synchronizes for node in self.simulation.unmodelled)

    @cached_property
    def _contents(self) -> dict[Run, set[object]]:
        contents: dict[Run, set[object]] = {}
        for run in self.simulation.runs:
            events: set[Event] = {*run.events, *run.samples}
            contents[run] = {*events, *(getattr(event, "node", None) for event in events)}
        return contents

    def runs_with(self, *items: object) -> list[Run]:
        """The runs that hold all these events, or executions of these nodes."""
        return [run for run, contents in self._contents.items() if contents.issuperset(items)]
