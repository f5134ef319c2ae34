"""A request about one document, with the analyses that can answer it."""

from msgspec import Struct

from lanewise.queries.view import View
from lanewise.queries.workspace import Workspace
from lanewise.source.spans import Span
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.wire import Wire


class Question(Struct, frozen=True):
    workspace: Workspace
    view: View
    wire: Wire
    params: Json

    @property
    def offset(self) -> int:
        return self._offset(self.params["position"])

    @property
    def span(self) -> Span:
        ends = self.params["range"]
        return Span(self.view.file, self._offset(ends["start"]), self._offset(ends["end"]))

    def _offset(self, position: Json) -> int:
        return self.wire.positions.offset(self.view.file, position["line"], position["character"])
