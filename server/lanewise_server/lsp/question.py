"""A request about one document, with the analyses that can answer it."""

from enum import IntEnum

from msgspec import Struct

from lanewise.queries.origins import Tracer
from lanewise.queries.view import View
from lanewise.queries.workspace import Workspace
from lanewise.source.spans import Span
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.wire import Wire


class Turn(IntEnum):
    """When a request is answered. Work of a later turn pauses for the requests of an earlier one."""

    AT_ONCE = 0
    SOON = 1
    AFTER_LAUNCHES = 2
    LAST = 3


class Postponed(Exception):
    def __init__(self, turn: Turn, fallback: Json | None = None) -> None:
        self.turn = turn
        self.fallback = fallback  # The result to give if the real one takes too long.


class Question(Struct, frozen=True):
    workspace: Workspace
    view: View
    wire: Wire
    params: Json
    turn: Turn

    def wait_for(self, turn: Turn) -> None:
        """Raises `Postponed`, to be asked again then."""
        if self.turn < turn or self.view.awaits_launches:
            raise Postponed(max(turn, self.turn))

    def tracer(self) -> Tracer:
        """A trace may take seconds, so none is run in the turn that all other requests wait for."""
        tracer = self.workspace.tracer(self.view)
        tracer.is_hurried = self.turn is Turn.AT_ONCE
        return tracer

    def wait_for_launches(self) -> None:
        if self.view.awaits_launches:
            self.wait_for(Turn.AFTER_LAUNCHES)

    @property
    def offset(self) -> int:
        return self._offset(self.params["position"])

    @property
    def span(self) -> Span:
        ends = self.params["range"]
        return Span(self.view.file, self._offset(ends["start"]), self._offset(ends["end"]))

    def _offset(self, position: Json) -> int:
        return self.wire.positions.offset(self.view.file, position["line"], position["character"])
