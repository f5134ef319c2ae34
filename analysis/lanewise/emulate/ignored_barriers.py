"""For a run in which some barriers still wait but order nothing, so that what they order shows as hazards."""

from collections.abc import Iterator

from lanewise.emulate.faults import Stop
from lanewise.ir.nodes import Node

Seen = list[tuple[int, int]]  # For the lanes of one wait, as bits: how many phases they know to be over.


class IgnoredBarriers:
    """Which phase a wait is for follows from what its lanes know, so that is taken from a run that ignored none.

    No fault of protocol that rests on what lanes know ends either run.
    """

    def __init__(self, nodes: frozenset[Node] = frozenset(), whole: "IgnoredBarriers | None" = None) -> None:
        self.nodes = nodes
        self._whole = whole
        self._log: list[Seen] = []
        self._replay: Iterator[Seen] = iter(())

    def begin(self) -> None:
        self._log, self._replay = [], iter(self._whole._log if self._whole else ())

    def seen(self, own: Seen) -> Seen:
        if self._whole is None:
            self._log.append(own)
            return own
        if (found := next(self._replay, None)) is None:
            raise Stop("it goes further than the run that ignored none")
        return found
