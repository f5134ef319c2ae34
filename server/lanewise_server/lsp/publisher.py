"""Hands diagnostics to the editor: pushed, unless it pulls them."""

import asyncio
from collections.abc import Callable

from msgspec import json

from lanewise_server.lsp.messages import Analysed
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.uris import file_key


class Publisher:
    """An open document shows its own analysis. Any other file shows what the open documents found in it."""

    def __init__(self, push: Callable[[Json], None]) -> None:
        self._push = push
        self._open: dict[str, str] = {}  # Each document's file key, by its URI.
        self._analysed: dict[str, Analysed] = {}
        self._pushed: dict[str, list[Json]] = {}
        self._pulled: set[str] = set()
        self._updated = asyncio.Event()

    def open(self, uri: str) -> None:
        self._open[uri] = file_key(uri)
        self._update_closed()

    def update(self, analysed: Analysed) -> bool:
        """True: it corrects a provisional report that the editor may have pulled."""
        uri, shown = analysed.uri, self.of(analysed.uri)
        follows_provisional = self._has_provisional(uri, analysed.version)
        self._analysed[uri] = analysed
        is_news = not follows_provisional or self.of(uri) != shown
        if uri not in self._pulled and is_news:
            self._send(uri, self.of(uri), analysed.version)
        self._update_closed()
        self._updated.set()
        return follows_provisional and is_news and uri in self._pulled

    async def provisional_report(self, uri: str, version: int) -> None:
        """Waits for one, which may never come."""
        while not self._has_provisional(uri, version):
            self._updated.clear()
            await self._updated.wait()

    def _has_provisional(self, uri: str, version: int) -> bool:
        latest = self._analysed.get(uri)
        return latest is not None and latest.is_provisional and latest.version == version

    def close(self, uri: str) -> None:
        del self._open[uri]
        self._pulled.discard(uri)
        self._analysed.pop(uri, None)
        self._update_closed()

    def stop_pushing(self, uri: str) -> None:
        """An editor that pulls would show pushed diagnostics a second time."""
        self._pulled.add(uri)
        if uri in self._pushed:
            self._send(uri, [], None)

    def of(self, uri: str) -> list[Json]:
        if uri in self._open:
            return self._analysed[uri].diagnostics.get(uri, []) if uri in self._analysed else []
        return next((found for other, found in self._closed().items() if file_key(other) == file_key(uri)), [])

    def _update_closed(self) -> None:
        """Clears before it pushes, since the editor may take the old spelling of a URI and the new for one file."""
        closed = self._closed()
        for uri in self._pushed.keys() - closed.keys() - self._open.keys():
            self._send(uri, [], None)
        for uri, diagnostics in closed.items():
            if diagnostics != self._pushed.get(uri):
                self._send(uri, diagnostics, None)

    def _closed(self) -> dict[str, list[Json]]:
        """What was found in files that are not open, each under one of its URIs."""
        uris: dict[str, str] = {}
        found: dict[str, dict[bytes, Json]] = {}
        for analysed in self._analysed.values():
            for uri, diagnostics in analysed.diagnostics.items():
                if uri not in self._open and (key := file_key(uri)) not in self._open.values():
                    found.setdefault(uris.setdefault(key, uri), {}).update({json.encode(d): d for d in diagnostics})
        return {uri: list(unique.values()) for uri, unique in found.items()}

    def _send(self, uri: str, diagnostics: list[Json], version: int | None) -> None:
        self._push({"uri": uri, "diagnostics": diagnostics} | ({} if version is None else {"version": version}))
        if diagnostics:
            self._pushed[uri] = diagnostics
        else:
            self._pushed.pop(uri, None)
