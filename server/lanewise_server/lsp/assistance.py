"""Completion and signature help. They are wanted in the middle of typing, so they wait for no analysis."""

from lsprotocol import types

from lanewise.queries.builtins import Builtin, builtins, call_at, parameters_of
from lanewise_server.lsp.documents import Document

KINDS = {
    "function": types.CompletionItemKind.Function,
    "type": types.CompletionItemKind.Struct,
    "constant": types.CompletionItemKind.Constant,
}


def completions(document: Document, markdown: bool) -> list[types.CompletionItem]:
    return [
        types.CompletionItem(
            label=name,
            kind=KINDS[builtin.kind],
            detail=next(iter(builtin.signatures), None),
            documentation=_documentation(builtin.markdown, markdown),
        )
        for name, builtin in builtins(document.language, document.file).items()
    ]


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
