"""The handlers. Each passes its request to the analysis process, unless the text alone answers it."""

import asyncio
import hashlib
from asyncio.subprocess import Process
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from lsprotocol import types
from msgspec import json
from pygls.exceptions import JsonRpcInvalidParams

from lanewise_server.lsp import assistance
from lanewise_server.lsp.connection import Connection
from lanewise_server.lsp.messages import FIX_ALL, PIN, REWRITE, SHOW, DiskChanged
from lanewise_server.lsp.parameters import LAYOUT, STATUS, as_json, read_parameters
from lanewise_server.lsp.positions import Json

Handler = TypeVar("Handler", bound=Callable[..., Any])
_handlers: list[tuple[str, object, Callable[..., Any]]] = []

INACTIVE_LEGEND = types.SemanticTokensLegend(token_types=["comment"], token_modifiers=[])
ACTIONS = types.CodeActionOptions(
    code_action_kinds=[types.CodeActionKind.QuickFix, FIX_ALL, REWRITE], resolve_provider=True
)

# Requests that the analysis process answers as they are: each one's options, and the parameters that it needs.
FORWARDED: dict[str, tuple[object, tuple[str, ...]]] = {
    types.TEXT_DOCUMENT_HOVER: (None, ("position",)),
    types.TEXT_DOCUMENT_DEFINITION: (None, ("position",)),
    types.TEXT_DOCUMENT_REFERENCES: (None, ("position", "context")),
    types.TEXT_DOCUMENT_PREPARE_RENAME: (None, ("position",)),
    types.TEXT_DOCUMENT_RENAME: (types.RenameOptions(prepare_provider=True), ("position", "new_name")),
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: (types.DocumentSymbolOptions(label="lanewise"), ()),
    types.TEXT_DOCUMENT_INLAY_HINT: (None, ("range",)),
    types.TEXT_DOCUMENT_CODE_LENS: (types.CodeLensOptions(resolve_provider=True), ()),
    types.TEXT_DOCUMENT_CODE_ACTION: (ACTIONS, ("range", "context")),
    STATUS: (None, ()),
    LAYOUT: (None, ("position",)),
}


def create_server(process: Process) -> Connection:
    server = Connection(process)
    for method, options, handler in _handlers:
        server.feature(method, options)(handler)
    for method, (options, fields) in FORWARDED.items():
        server.feature(method, options)(_forward(method, fields))
    server.command(PIN)(pin_formula)
    server.command(SHOW)(show_place)
    return server


def feature(method: str, options: object = None) -> Callable[[Handler], Handler]:
    def note(handler: Handler) -> Handler:
        _handlers.append((method, options, handler))
        return handler

    return note


def _forward(method: str, fields: tuple[str, ...] = ()) -> Callable[[Connection, Any], Awaitable[Any]]:
    async def handler(ls: Connection, params: Any) -> Any:
        needed = {field: as_json(getattr(params, field)) for field in fields}
        needed.get("context", {}).pop("diagnostics", None)  # Other servers' among them may hold any data.
        return await ls.ask(method, params.text_document.uri, needed)

    return handler


@feature(types.INITIALIZE)
def initialize(ls: Connection, params: types.InitializeParams) -> None:
    ls.configure(params.initialization_options)
    if not ls.client.companion:  # Our extension dims inactive code itself.
        tokens = types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL
        ls.feature(tokens, INACTIVE_LEGEND)(_forward(tokens))


@feature(types.SHUTDOWN)
def shutdown(ls: Connection, params: None) -> None:
    ls.exit_status = 0


@feature(types.EXIT)
def leave(ls: Connection, params: None) -> None:
    ls.stopped.set()


@feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_configuration(ls: Connection, params: types.DidChangeConfigurationParams) -> None:
    ls.configure(params.settings.get("lanewise") if isinstance(params.settings, dict) else None)


@feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def did_change_folders(ls: Connection, params: types.DidChangeWorkspaceFoldersParams) -> None:
    ls.configure()


@feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
@feature(types.TEXT_DOCUMENT_DID_SAVE)
def disk_changed(ls: Connection, params: object) -> None:
    ls.supervisor.tell(DiskChanged())


@feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(ls: Connection, params: types.DidOpenTextDocumentParams) -> None:
    ls.open(params.text_document)


@feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(ls: Connection, params: types.DidChangeTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        document.edit(params, ls.positions)
        ls.changed(document)


@feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(ls: Connection, params: types.DidCloseTextDocumentParams) -> None:
    ls.close(params.text_document.uri)


@feature(
    types.TEXT_DOCUMENT_DIAGNOSTIC,
    types.DiagnosticOptions(identifier="lanewise", inter_file_dependencies=True, workspace_diagnostics=False),
)
async def diagnostic(ls: Connection, params: types.DocumentDiagnosticParams) -> Any:
    document = ls.document(params.text_document.uri)
    uri = document.uri if document else params.text_document.uri
    if document and ls.supports("text_document.diagnostic"):
        ls.publisher.stop_pushing(uri)
    sources = [asyncio.ensure_future(ls.ask(types.TEXT_DOCUMENT_DIAGNOSTIC, uri))]
    if document and ls.supports("workspace.diagnostics.refresh_support"):  # It can be told to pull again.
        sources.append(asyncio.ensure_future(ls.publisher.provisional_report(uri, document.version)))
    try:
        await next(asyncio.as_completed(sources))
    finally:
        for each in sources:
            each.cancel()
    items = ls.publisher.of(uri)
    result_id = hashlib.sha256(json.encode(items)).hexdigest()
    if result_id == params.previous_result_id:
        return {"kind": "unchanged", "resultId": result_id}
    return {"kind": "full", "resultId": result_id, "items": items}


@feature(types.CODE_ACTION_RESOLVE)
async def resolve_action(ls: Connection, action: types.CodeAction) -> Any:
    if action.edit or not isinstance(action.data, dict):
        return action
    if not isinstance(action.data.get("uri"), str):
        raise JsonRpcInvalidParams("this is not one of lanewise's actions")
    params = {"supplies": str(action.data["supplies"])} if "supplies" in action.data else None
    return as_json(action) | {"edit": await ls.ask(types.CODE_ACTION_RESOLVE, action.data["uri"], params)}


@feature(types.CODE_LENS_RESOLVE)
async def resolve_lens(ls: Connection, lens: types.CodeLens) -> Any:
    if lens.command:
        return lens
    uri, kernel = _kernel_named(lens.data)
    command = await ls.ask(types.CODE_LENS_RESOLVE, uri, kernel)
    return as_json(lens) | {"command": command or {"title": "", "command": ""}}


async def pin_formula(ls: Connection, *arguments: Any) -> None:
    outcome = await ls.ask(PIN, *_kernel_named(arguments[0] if arguments else None))
    if isinstance(outcome, dict):
        params = read_parameters(types.WORKSPACE_APPLY_EDIT, {"label": "Pin formula", "edit": outcome})
        ls.workspace_apply_edit(params)
    else:
        ls.warn(outcome or "The file is no longer open.")


def show_place(ls: Connection, *arguments: Any) -> None:
    """Takes a location, which may have a `message` to go with it."""
    place = arguments[0] if arguments and isinstance(arguments[0], dict) else {}
    target = {"uri": place.get("uri"), "selection": place.get("range"), "takeFocus": True}
    params = read_parameters(types.WINDOW_SHOW_DOCUMENT, target)
    if ls.supports("window.show_document.support"):
        ls.window_show_document(params)
    if isinstance(message := place.get("message"), str):
        ls.window_show_message(types.ShowMessageParams(type=types.MessageType.Info, message=message))


def _kernel_named(data: object) -> tuple[str, Json]:
    if not (isinstance(data, dict) and isinstance(data.get("uri"), str) and isinstance(data.get("kernel"), str)):
        raise JsonRpcInvalidParams("a `uri` and a `kernel` are needed")
    return data["uri"], {"kernel": data["kernel"]}


@feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", ">", ":"]))
def completion(ls: Connection, params: types.CompletionParams) -> Json | None:
    document = ls.document(params.text_document.uri)
    if not document:
        return None
    return assistance.completions(document, params, ls.files, ls.positions, ls.client.markdown)


@feature(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(trigger_characters=["(", ",", "<"]))
def signature_help(ls: Connection, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    document = ls.document(params.text_document.uri)
    if not document:
        return None
    offset = ls.positions.offset(document.file, params.position.line, params.position.character)
    return assistance.signature_help(document, offset, ls.client.markdown)
