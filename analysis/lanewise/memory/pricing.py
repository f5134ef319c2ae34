"""The cost of each access of one kernel. Findings, views and fixes all ask here, so that they agree."""

from collections.abc import Callable, Iterable
from functools import cached_property

from lanewise.explore.coverage import Simulation
from lanewise.ir.nodes import Access, Space
from lanewise.memory.costs import Cost, CostModel, Merge
from lanewise.memory.neighbours import Neighbours
from lanewise.simulate.trace import Touch


class Prices:
    def __init__(
        self, simulation: Simulation, model: CostModel, sound_touches: Callable[[Access], list[Touch]]
    ) -> None:
        self.model = model
        self._simulation = simulation
        self._sound_touches = sound_touches
        self._alone: dict[Access, tuple[Touch, Cost] | None] = {}
        self._merged: dict[Access, tuple[Touch, Cost] | None] = {}

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self._simulation)

    def alone(self, access: Access) -> tuple[Touch, Cost] | None:
        """Its dearest execution as written. Merging does not take that further from the ideal."""
        if access not in self._alone:
            self._alone[access] = self.model.worst(self._sound(access))
        return self._alone[access]

    def worst(self, access: Access) -> tuple[Touch, Cost] | None:
        """Its dearest execution, together with the neighbours that it is costed with."""
        if access not in self._merged:
            alone = self.alone(access)
            self._merged[access] = alone and (self._together(*alone) or alone)
        return self._merged[access]

    def _together(self, touch: Touch, alone: Cost) -> tuple[Touch, Cost] | None:
        if touch.region.space is Space.SHARED:
            return self._with(touch.node, self.neighbours.merge(touch.node))
        # The devices that count half-warps have no cache.
        if not alone.excessive or not self.model.coalescing or self.model.coalescing.model != "sectors":
            return None
        together = self._with(touch.node, self.neighbours.merge(touch.node))
        return together if together and together[1].ratio < alone.ratio else None

    def _with(self, access: Access, merge: Merge | None) -> tuple[Touch, Cost] | None:
        return self.model.worst(self._sound(access), merge) if merge else None

    def _sound(self, access: Access) -> Iterable[Touch]:
        """An overrun, or a matrix access that lanes disagree on, is a fault and has no cost."""
        touches = self._sound_touches(access) if access.shape else self._simulation.touches.get(access, ())
        return [each for each in touches if each.fits]
