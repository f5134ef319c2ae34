"""Completion and signature help. They are wanted in the middle of typing, so they wait for no analysis."""

from lsprotocol import types

from lanewise.queries.builtins import Builtin, call_at, parameters_of
from lanewise.queries.completion import complete
from lanewise.source.files import FileStore
from lanewise.source.spans import Span
from lanewise_server.lsp.documents import Document
from lanewise_server.lsp.positions import Json, Positions

KINDS = {
    "variable": types.CompletionItemKind.Variable,
    "constant": types.CompletionItemKind.Constant,
    "field": types.CompletionItemKind.Field,
    "function": types.CompletionItemKind.Function,
    "type": types.CompletionItemKind.Struct,
    "namespace": types.CompletionItemKind.Module,
    "macro": types.CompletionItemKind.Constant,
    "keyword": types.CompletionItemKind.Keyword,
    "word": types.CompletionItemKind.Text,
}


def completions(
    document: Document, params: types.CompletionParams, files: FileStore, positions: Positions, markdown: bool
) -> Json | None:
    """As JSON, because lsprotocol takes longer over a long list than finding it does."""
    file, language = document.file, document.language
    offset = positions.offset(file, params.position.line, params.position.character)
    found = language and complete(files, file.path, offset, language, document.headers, document.defines)
    by_character = params.context and params.context.trigger_kind == types.CompletionTriggerKind.TriggerCharacter
    if not found or (by_character and not found.is_member):  # `a >` and `case 1:` may well end a line.
        return None
    typed = positions.range(Span(file, offset - len(found.typed), offset))
    items = [
        {"label": name.text, "kind": KINDS[name.kind], "sortText": f"{rank:04}"}
        | {"textEdit": {"range": typed, "newText": name.text}}
        | ({"detail": name.detail} if name.detail else {})
        | ({"documentation": _documentation(name.documentation, markdown)} if name.documentation else {})
        for rank, name in enumerate(found.names)
    ]
    # Given a complete list, an editor would match later keys against it loosely, and in either case.
    return {"isIncomplete": True, "items": items}


def signature_help(document: Document, offset: int, markdown: bool) -> types.SignatureHelp | None:
    call = call_at(document.language, document.file, offset)
    if not call:
        return None
    signatures = [_signature(call.builtin, text, markdown) for text in call.builtin.signatures]
    counts = [len(signature.parameters or ()) for signature in signatures]
    active = next((number for number, count in enumerate(counts) if count > call.argument), len(counts) - 1)
    argument = min(call.argument, max(counts[active] - 1, 0))
    return types.SignatureHelp(signatures=signatures, active_signature=active, active_parameter=argument)


def _signature(builtin: Builtin, text: str, markdown: bool) -> types.SignatureInformation:
    parameters = [
        types.ParameterInformation(place, _documentation(builtin.parameters.get(name, ""), markdown))
        for name, place in parameters_of(text)
    ]
    return types.SignatureInformation(text, _documentation(builtin.about, markdown), parameters)


def _documentation(text: str, markdown: bool) -> types.MarkupContent | str:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if markdown else text
