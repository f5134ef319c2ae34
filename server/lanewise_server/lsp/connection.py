"""The event loop's state: the editor on one side, and the analysis process on the other."""

import asyncio
import gc
import logging
import os
import sys
import threading
from asyncio.subprocess import Process
from typing import Any

import msgspec
from lsprotocol import types
from msgspec.structs import replace
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

from lanewise.compiling.orders import Compiler
from lanewise.source.files import FileStore
from lanewise_server import __version__
from lanewise_server.lsp.compiler import Compiling
from lanewise_server.lsp.documents import Document
from lanewise_server.lsp.messages import Analysed, Busy, Client, Closed, InlayHints, Wanted
from lanewise_server.lsp.positions import Json, Positions
from lanewise_server.lsp.progress import SlowWork
from lanewise_server.lsp.protocol import Protocol
from lanewise_server.lsp.publisher import Publisher
from lanewise_server.lsp.stdin import Stdin
from lanewise_server.lsp.supervisor import Supervisor
from lanewise_server.lsp.uris import document_key, path_of

# pygls would keep a second copy of each text, and exit without stopping the analysis process.
HANDLED_BY_US_ALONE = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.EXIT,
)
# What an editor can be told to ask for again, by the name of its capability.
REFRESHES = {
    "diagnostics": types.WORKSPACE_DIAGNOSTIC_REFRESH,
    "inlay_hint": types.WORKSPACE_INLAY_HINT_REFRESH,
    "code_lens": types.WORKSPACE_CODE_LENS_REFRESH,
    "semantic_tokens": types.WORKSPACE_SEMANTIC_TOKENS_REFRESH,
}
REFUSALS = types.LSPErrorCodes.ContentModified, types.LSPErrorCodes.RequestFailed, types.ErrorCodes.InvalidParams
REFRESH_DELAY_SECONDS = 0.05  # Gathers the documents that one change affects.


class Options(msgspec.Struct, rename="camel"):
    """The initialization options, or the `lanewise` section of the editor's settings."""

    variants: tuple[str, ...] = ()
    target: str | None = None
    inlay_hints: InlayHints = "costly"
    companion: bool = False
    compile: bool = False
    compiler: str = ""
    compiler_flags: tuple[str, ...] = ()


class Connection(LanguageServer):
    protocol: Protocol

    def __init__(self, process: Process) -> None:
        super().__init__("lanewise", __version__, protocol_cls=Protocol)
        for method in HANDLED_BY_US_ALONE:
            del self.protocol.fm.builtin_features[method]
        self._documents: dict[str, Document] = {}
        self.files = FileStore()
        self.client = Client()
        self.positions = Positions(self.client.encoding)
        self.supervisor = Supervisor(process, self._on_report, self.warn)
        self.publisher = Publisher(self._push)
        self._slow_work = SlowWork(self, "analysing")
        self._compiling = Compiling(self.supervisor.tell, SlowWork(self, "compiling").update)
        self._chosen = Options()
        self._refresh_timer: asyncio.TimerHandle | None = None
        self.exit_status = 1
        self.stopped = threading.Event()

    async def run(self) -> int:
        self.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
        # pygls logs a traceback for each refused request, and a warning for each late cancellation.
        logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unusual)
        gc.freeze()  # lsprotocol's many classes would lengthen every collection.
        supervising = asyncio.create_task(self.supervisor.run())
        try:
            await run_async(self.stopped, Stdin(), self.protocol, error_handler=self.protocol.refuse_unparsed)
        finally:
            supervising.cancel()
            await self._compiling.close()
            await asyncio.wait([supervising])
        return self.exit_status

    def supports(self, capability: str) -> Any:
        """The value of a dotted capability of the editor's, or False."""
        part: Any = self.client_capabilities
        for name in capability.split("."):
            part = getattr(part, name, None)
        return part or False

    def configure(self, options: object = None) -> None:
        """Tells the analysis process about the editor. Without options, the user's choices stay as they are."""
        if options is not None:
            try:
                self._chosen = msgspec.convert(options or {}, Options)  # Lua sends an empty table as a list.
            except msgspec.ValidationError as error:
                self.warn(f"The editor's lanewise settings are ignored: {error}")
        earlier, chosen = self.client, self._chosen
        edits = "workspace.workspace_edit"
        diagnostics = "text_document.publish_diagnostics"
        uris = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri or ""]
        self.client = Client(
            encoding=types.PositionEncodingKind(self.workspace.position_encoding).value,
            markdown="markdown" in (self.supports("text_document.hover.content_format") or ()),
            code_descriptions=self.supports(f"{diagnostics}.code_description_support"),
            versioned_edits=self.supports(f"{edits}.document_changes"),
            creates_files="create" in (self.supports(f"{edits}.resource_operations") or ()),
            resolves_edits="edit" in (self.supports("text_document.code_action.resolve_support.properties") or ()),
            nested_symbols=self.supports("text_document.document_symbol.hierarchical_document_symbol_support"),
            companion=self.client.companion or chosen.companion,
            folders=tuple(filter(None, map(path_of, uris))),
            variants=chosen.variants,
            target=chosen.target,
            inlay_hints=chosen.inlay_hints,
            compiler=Compiler(os.path.expanduser(chosen.compiler), chosen.compiler_flags) if chosen.compile else None,
        )
        if self._documents and self.client.inlay_hints != earlier.inlay_hints:
            self._refresh()
        self.positions = Positions(self.client.encoding)
        self.supervisor.tell(self.client)

    def open(self, item: types.TextDocumentItem) -> None:
        self.close(item.uri)
        document = Document(item, next(iter(self.client.folders), os.getcwd()))
        self.changed(document)
        self._documents[document_key(item.uri)] = document
        self.publisher.open(item.uri)

    def changed(self, document: Document) -> None:
        self.supervisor.tell(document.snapshot())
        self.files.overlay.keep_apart(document.file.path, document.file.text)

    def document(self, uri: str) -> Document | None:
        return self._documents.get(document_key(uri))

    def close(self, uri: str) -> None:
        if document := self._documents.pop(document_key(uri), None):
            self.supervisor.tell(Closed(document.uri))
            self.files.overlay.pop(document.file.path, None)
            self.publisher.close(document.uri)

    async def ask(self, method: str, uri: str, params: Json | None = None) -> Any:
        """Parameters refer to the text as it is now, so their answer is void after an edit."""
        document = self.document(uri)
        if not document:
            return None
        try:
            answer = await self.supervisor.ask(method, document.uri, document.version if params else None, params or {})
        except (UnicodeEncodeError, OverflowError) as error:  # JSON can hold what MessagePack cannot.
            raise JsonRpcInvalidParams.of(error) from error
        if answer.outdated:
            raise JsonRpcException("the document has changed", types.LSPErrorCodes.ContentModified)
        if answer.refusal:
            raise JsonRpcException(answer.refusal, types.LSPErrorCodes.RequestFailed)
        if answer.failure:
            raise JsonRpcInternalError(answer.failure)
        return answer.result

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(type=types.MessageType.Warning, message=message))

    def _on_report(self, report: Busy | Analysed | Wanted) -> None:
        if isinstance(report, Wanted):
            # The setting may have changed since it was asked for, and then it is asked for again.
            self._compiling.want(report if report.compiler == self.client.compiler else replace(report, orders=[]))
            return
        if isinstance(report, Busy):
            document = self.document(report.uri or "")
            self._slow_work.update(os.path.basename(document.file.path) if document else None)
            return
        document = self.document(report.uri)
        if not document or document.uri != report.uri:
            return
        document.language = report.language or document.language
        document.headers, document.defines = report.headers, report.defines
        if document.version != report.version:
            return
        is_correction = self.publisher.update(report)
        if self.client.companion and not report.is_provisional:
            self.protocol.notify("lanewise/analysed", {"uri": report.uri})
        if (report.unprompted or is_correction) and not self._refresh_timer:
            self._refresh_timer = asyncio.get_running_loop().call_later(REFRESH_DELAY_SECONDS, self._refresh)

    def _refresh(self) -> None:
        self._refresh_timer = None
        for capability, method in REFRESHES.items():
            if self.supports(f"workspace.{capability}.refresh_support"):
                self.protocol.send_request(method)

    def _push(self, params: Json) -> None:
        self.protocol.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


def _is_unusual(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return record.levelno > logging.WARNING and getattr(error, "code", None) not in REFUSALS
