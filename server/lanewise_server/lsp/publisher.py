"""Hands diagnostics to the editor: pushed, unless it pulls them."""

from collections.abc import Callable, Container, Iterable

from msgspec import json

from lanewise_server.lsp.messages import Analysed
from lanewise_server.lsp.positions import Json


class Publisher:
    """An open document shows its own analysis. Any other file shows what the open documents found in it."""

    def __init__(self, push: Callable[[Json], None], open_documents: Container[str]) -> None:
        self._push = push
        self._open = open_documents
        self._analysed: dict[str, Analysed] = {}
        self._pushed: dict[str, list[Json]] = {}
        self._pulled: set[str] = set()

    def update(self, analysed: Analysed) -> None:
        earlier = self._analysed.get(analysed.uri)
        self._analysed[analysed.uri] = analysed
        if analysed.uri not in self._pulled:
            self._send(analysed.uri, self.of(analysed.uri), analysed.version)
        self._update_closed({*analysed.diagnostics, *(earlier.diagnostics if earlier else ())})

    def close(self, uri: str) -> None:
        self._pulled.discard(uri)
        analysed = self._analysed.pop(uri, None)
        self._update_closed({uri, *(analysed.diagnostics if analysed else ())})

    def stop_pushing(self, uri: str) -> None:
        """An editor that pulls would show pushed diagnostics a second time."""
        self._pulled.add(uri)
        if uri in self._pushed:
            self._send(uri, [], None)

    def of(self, uri: str) -> list[Json]:
        if uri in self._open:
            return self._analysed[uri].diagnostics.get(uri, []) if uri in self._analysed else []
        found = (each for analysed in self._analysed.values() for each in analysed.diagnostics.get(uri, ()))
        return list({json.encode(diagnostic): diagnostic for diagnostic in found}.values())

    def _update_closed(self, uris: Iterable[str]) -> None:
        for uri in uris:
            if uri not in self._open and (diagnostics := self.of(uri)) != self._pushed.get(uri, []):
                self._send(uri, diagnostics, None)

    def _send(self, uri: str, diagnostics: list[Json], version: int | None) -> None:
        self._push({"uri": uri, "diagnostics": diagnostics} | ({} if version is None else {"version": version}))
        if diagnostics:
            self._pushed[uri] = diagnostics
        else:
            self._pushed.pop(uri, None)
