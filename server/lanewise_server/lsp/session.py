"""The analysis process's state: the open documents, and what was last reported on each."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lanewise.compiling.orders import Order
from lanewise.engine import Cancelled
from lanewise.queries import edited_kernel
from lanewise.queries.names.renaming import Refused
from lanewise.queries.origins import Tracer
from lanewise.queries.view import Checked, View, failure
from lanewise.queries.workspace import Workspace
from lanewise_server.lsp.answers import ANSWERS, NEED_ONLY_A_PART
from lanewise_server.lsp.messages import Analysed, Answer, Built, Busy, Client, Query, Report, Snapshot, Wanted
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.question import Postponed, Question, Turn
from lanewise_server.lsp.wire import Wire

logger = logging.getLogger(__name__)


class _Reported(Struct):
    snapshot: Snapshot
    checked: list[Checked]
    awaits_launches: bool


class Session:
    def __init__(
        self,
        send: Callable[[Report], None],
        cancelled: Callable[[], bool],
        after_edited_kernel: Callable[[], None] = lambda: None,
    ) -> None:
        self.documents: dict[str, Snapshot] = {}  # By URI, the one edited last at the end.
        self._send = send
        self._workspace = Workspace(cancelled)
        self._workspace.after_edited_kernel = after_edited_kernel
        self._workspace.compilations.ask = self._want
        self._uris: dict[str, str] = {}  # By path. An editor knows its documents only by its own spelling.
        self._client = Client()
        self._reported: dict[str, _Reported] = {}
        self._failed: dict[str, View] = {}  # Until the next edit.
        self._busy: str | None = None

    def configure(self, client: Client) -> None:
        self._client = client
        self._workspace.folders = client.folders
        self._workspace.variants = client.variants
        self._workspace.target = client.target
        self._workspace.compile_with(client.compiler)
        self.disk_changed()

    def edit(self, snapshot: Snapshot) -> None:
        self.documents.pop(snapshot.uri, None)
        self.documents[snapshot.uri] = snapshot
        self._uris[snapshot.path] = snapshot.uri
        self._workspace.edit(snapshot.path, snapshot.text, snapshot.language)
        self._failed.pop(snapshot.uri, None)
        if snapshot.fatal:
            self._give_up(snapshot, "its process ended twice")

    def close(self, uri: str) -> None:
        path = self.documents.pop(uri).path
        self._reported.pop(uri, None)
        self._failed.pop(uri, None)
        self._uris.pop(path, None)
        self._workspace.close(path)
        for other in [other for other in self.documents.values() if other.path == path]:
            self.edit(other)

    def disk_changed(self) -> None:
        self._workspace.disk_changed()

    def _want(self, path: str, stamp: bytes, orders: list[Order]) -> None:
        self._send(Wanted(path, stamp, orders, self._client.compiler))

    def built(self, built: Built) -> None:
        self._workspace.compilations.receive(built.path, built.stamp, built.outcomes)

    def prepare(self) -> None:
        """Lists the names of the document edited last, so that a hover there need not wait for them."""
        reported = self._reported.get(next(reversed(self.documents), ""))
        with contextlib.suppress(Exception):  # The request that needs them will report it.
            for checked in reported.checked[:1] if reported else ():
                if not edited_kernel.is_worthwhile(checked):  # Those of a large file would hold up the next edit.
                    checked.symbols  # noqa: B018

    def trace_ahead(self) -> None:
        """Likewise for the trace of its first kernel. Raises `Cancelled`."""
        reported = self._reported.get(next(reversed(self.documents), ""))
        for checked in reported.checked[:1] if reported else ():
            for kernel in checked.kernels[:1]:
                Tracer(self._workspace.engine, [checked], self._workspace.cancelled).prepare(kernel)

    def refresh(self, uri: str, *, is_in_use: bool = True) -> View | None:
        """Reports on a document if anything has changed for it. Raises `Cancelled`."""
        snapshot = self.documents.get(uri)
        if not snapshot:
            return None
        self._workspace.on_provisional = partial(self._report_provisional, snapshot)
        with self._working_on(uri):
            view = self._view(snapshot, self._workspace.view if is_in_use else self._workspace.background_view)
            earlier, now = self._reported.get(uri), _Reported(snapshot, view.checked, view.awaits_launches)
            is_same_text = earlier is not None and earlier.snapshot is snapshot
            if not is_same_text or earlier != now:
                self._reported[uri] = now
                unprompted = earlier is not None and is_same_text and earlier.checked != now.checked
                self._report(snapshot, view, unprompted=unprompted, is_provisional=view.awaits_launches)
            return view

    def put_away(self) -> bool:
        return self._workspace.put_away()

    def awaiting_launches(self) -> list[str]:
        """The document edited last comes first."""
        return [
            uri for uri in reversed(self.documents) if uri in self._reported and self._reported[uri].awaits_launches
        ]

    def run_launches(self, uri: str) -> None:
        """Raises `Cancelled`."""
        view = self.refresh(uri)
        with self._working_on(uri):
            for checked in view.checked if view else ():
                self._workspace.run_launches(checked)
            self.refresh(uri)

    def is_outdated(self, query: Query) -> bool:
        return query.uri in self.documents and query.version not in (None, self.documents[query.uri].version)

    def answer(self, query: Query, turn: Turn) -> Answer:
        """Raises `Cancelled` or `Postponed`."""
        view = self.refresh(query.uri)
        if not view:
            return Answer(query.id)
        try:
            with self._working_on(query.uri):
                question = Question(self._workspace, view, self._wire(query.uri, view), query.params, turn)
                return Answer(query.id, ANSWERS[query.method](question))
        except (Cancelled, Postponed):
            raise
        except Refused as refusal:
            return Answer(query.id, refusal=str(refusal))
        except Exception as error:
            logger.exception("%s failed on %s", query.method, query.uri)
            return Answer(query.id, failure=f"{type(error).__name__}: {error}")

    def answer_from_a_part(self, query: Query) -> Answer | None:
        """While its document's analysis is under way. None: it has to wait. Raises `Cancelled`."""
        if query.method not in NEED_ONLY_A_PART or self.is_outdated(query):
            return None
        path, place = self.documents[query.uri].path, query.params.get("position")
        try:
            bare = self._workspace.partial_view(path, None)
            asked = bare and Question(self._workspace, bare, self._wire(query.uri, bare), query.params, Turn.SOON)
            if not asked or not (view := self._workspace.partial_view(path, asked.offset) if place else bare):
                return None
            return Answer(query.id, ANSWERS[query.method](replace(asked, view=view)))
        except Cancelled:
            raise
        except Exception:  # It is asked again in its turn, which reports any failure.
            return None

    @contextlib.contextmanager
    def _working_on(self, uri: str) -> Iterator[None]:
        """Other work may have paused for this, and goes on afterwards."""
        busy, announce = self._busy, self._workspace.before_analysis
        self._workspace.before_analysis = lambda: self._set_busy(uri)
        try:
            yield
        finally:
            self._workspace.before_analysis = announce
            self._set_busy(busy)

    def _report(
        self, snapshot: Snapshot, view: View, *, unprompted: bool = False, is_provisional: bool = False
    ) -> None:
        diagnostics = _diagnostics(view, self._wire(snapshot.uri, view))
        around = view.other_paths(), view.defines(), is_provisional
        self._send(Analysed(snapshot.uri, snapshot.version, view.language, diagnostics, unprompted, *around))

    def _report_provisional(self, snapshot: Snapshot, view: View) -> None:
        if view.file.path == snapshot.path:
            self._report(snapshot, view, is_provisional=True)

    def _view(self, snapshot: Snapshot, look: Callable[[str], View]) -> View:
        if snapshot.uri not in self._failed:
            try:
                return look(snapshot.path)
            except Cancelled:
                raise
            except Exception as error:
                logger.exception("%s could not be analysed", snapshot.uri)
                self._give_up(snapshot, f"{type(error).__name__}: {error}")
        return self._failed[snapshot.uri]

    def _give_up(self, snapshot: Snapshot, cause: str) -> None:
        file = self._workspace.files.read(snapshot.path)
        checked = Checked(file, [failure(file, cause)])
        self._failed[snapshot.uri] = View(file, snapshot.language, [checked])

    def _wire(self, uri: str, view: View) -> Wire:
        """It names a file by the document that is asked about, or else by the one whose text was read."""
        uris = self._uris | {file.path: uri for file in view.readings}

        @cache
        def uri_of(path: str) -> str:
            given = path if path in uris else self._workspace.files.overlay.given_path(path)
            return uris[given] if given else Path(path).as_uri()

        return Wire(self._client, self.documents, uri_of)

    def _set_busy(self, uri: str | None) -> None:
        if self._busy != uri:
            self._busy = uri
            self._send(Busy(uri))


def _diagnostics(view: View, wire: Wire) -> dict[str, list[Json]]:
    by_uri: dict[str, list[Json]] = {}
    for _, finding in view.findings():
        by_uri.setdefault(wire.uri(finding.span.file.path), []).append(wire.diagnostic(finding))
    return by_uri
