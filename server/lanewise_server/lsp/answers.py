"""Answers each kind of request from the kept analyses, in the protocol's JSON."""

import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from lanewise.engine.status import KernelStatus
from lanewise.hardware.targets import known_targets
from lanewise.queries import annotations, navigation, pages
from lanewise.queries.hover import Hover, hover_at
from lanewise.queries.names import renaming
from lanewise.queries.outline import Entry, outline
from lanewise.queries.statuses import headline, statuses
from lanewise.source.spans import Span
from lanewise.views.html import as_html
from lanewise.views.text import as_markdown, as_text
from lanewise_server.lsp import formulas
from lanewise_server.lsp.code_actions import code_actions, resolved_edit
from lanewise_server.lsp.messages import PIN, SHOW
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.question import Postponed, Question, Turn
from lanewise_server.lsp.wire import Wire

# The protocol's SymbolKind, for each of ours.
SYMBOL_KINDS = {
    "namespace": 3,
    "field": 8,
    "function": 12,
    "kernel": 12,
    "constant": 14,
    "macro": 14,
    "shared": 18,
    "type": 23,
}
VARIABLE = 13
STILL_TRACING = "What each lane holds is still being worked out. Hover again in a moment."


def hover(question: Question) -> Json | None:
    tracer, has_markers = question.tracer(), question.wire.client.companion
    found = hover_at(question.workspace, question.view, tracer, question.offset, has_markers=has_markers)
    is_lacking = tracer.is_hurried and tracer.was_asked
    result = _hover(question, found, [STILL_TRACING] * is_lacking) if found else None
    if is_lacking or tracer.has_deferred:
        raise Postponed(Turn.AFTER_LAUNCHES if tracer.wants_launches else Turn.SOON, result)
    return result


def _hover(question: Question, found: Hover, notes: list[str]) -> Json:
    kind, render = ("markdown", as_markdown) if question.wire.client.markdown else ("plaintext", as_text)
    contents = {
        "kind": kind,
        "value": "\n\n".join(part if isinstance(part, str) else render(part) for part in (*found.parts, *notes)),
    }
    return {"contents": contents, "range": question.wire.positions.range(found.span)}


def definition(question: Question) -> list[Json]:
    return question.wire.locations(navigation.definitions(question.view, question.offset))


def references(question: Question) -> list[Json]:
    with_declaration = question.params["context"]["includeDeclaration"]
    return question.wire.locations(
        renaming.references(question.workspace, question.view, question.offset, with_declaration)
    )


def prepare_rename(question: Question) -> Json:
    return question.wire.positions.range(renaming.prepare(question.workspace, question.view, question.offset))


def rename(question: Question) -> Json:
    new = question.params["new_name"]
    return question.wire.edit(renaming.rename(question.workspace, question.view, question.offset, new))


def document_symbols(question: Question) -> list[Json]:
    return list(_symbols(question.wire, outline(question.view, question.workspace.files)))


def _symbols(wire: Wire, entries: list[Entry], container: str | None = None) -> Iterator[Json]:
    for entry in entries:
        symbol: Json = {"name": entry.name, "kind": SYMBOL_KINDS.get(entry.kind, VARIABLE)}
        members = list(_symbols(wire, entry.children, entry.name))
        if wire.client.nested_symbols:
            ranges = {"range": wire.positions.range(entry.extent), "selectionRange": wire.positions.range(entry.span)}
            yield symbol | ranges | {"children": members}
        else:
            yield (
                symbol | {"location": wire.location(entry.extent)} | ({"containerName": container} if container else {})
            )
            yield from members


def inlay_hints(question: Question) -> list[Json]:
    file, shown, wanted = question.view.file, question.span, question.wire.client.inlay_hints
    costs = [] if wanted == "none" else annotations.costs(question.view, everything=wanted == "all")
    return [
        {"position": question.wire.positions.position(file, offset), "label": label, "paddingLeft": True}
        for offset, label in costs
        if shown.start <= offset <= shown.end
    ]


def code_lenses(question: Question) -> list[Json]:
    question.wait_for_launches()
    wire, own = question.wire, annotations.lenses(question.view) if question.view.language else []
    summaries = [{"range": wire.positions.range(each.span), "command": _lens_command(wire, each)} for each in own]
    return [*summaries, *formulas.lenses(question)]


def _lens_command(wire: Wire, lens: annotations.Lens) -> Json:
    if wire.client.companion:
        return {"title": lens.text, "command": "lanewise.showStatus" if lens.reason else "lanewise.pickVariant"}
    if not lens.reason:
        return {"title": lens.text, "command": ""}
    span, message = lens.reason
    return {"title": lens.text, "command": SHOW, "arguments": [wire.location(span) | {"message": message}]}


def semantic_tokens(question: Question) -> Json:
    """Inactive lines as comments, which every colour scheme dims."""
    ranges = _inactive_ranges(question)
    lines = pairwise([0, *(each["start"]["line"] for each in ranges)])
    data = []
    for (previous, line), each in zip(lines, ranges, strict=True):
        data += [line - previous, 0, each["end"]["character"], 0, 0]
    return {"data": data}


def status(question: Question) -> Json | None:
    if not (question.view.checked and question.view.language):
        return None
    question.wait_for_launches()
    checked = question.view.checked[0]
    names = checked.resolution.variant_names if checked.resolution else []
    targets = dict.fromkeys(variant.settings.target.name for variant in checked.variants if variant.settings.target)
    rows = statuses(question.view)
    return {
        "variants": names,
        "variant": next((name for name in question.workspace.variants if name in names), None),
        "targets": [{"name": target.name, "description": target.description} for target in known_targets()],
        "target": ", ".join(targets) or None,
        "accesses": checked.analysis.accesses if checked.analysis else 0,
        "resolved": checked.analysis.resolved if checked.analysis else 0,
        "kernels": [_kernel_status(question, row) for row in rows],
        "shortfall": headline(rows),
        "inactive": _inactive_ranges(question),
    }


def _kernel_status(question: Question, row: KernelStatus[Span]) -> Json:
    location = question.wire.location
    return {
        "name": row.name,
        "location": location(row.place),
        "status": row.status.label,
        "reasons": [{"location": location(span), "message": message} for span, message in row.reasons],
    }


def layout(question: Question) -> str | None:
    """The page that `lanewise inspect FILE:LINE:COLUMN --output-format html` writes."""
    file = question.view.file
    if question.turn is Turn.AT_ONCE:  # It may need a trace.
        raise Postponed(Turn.SOON)
    tracer = question.tracer()
    documents = pages.at(question.view, tracer, question.offset)
    if tracer.wants_launches:
        raise Postponed(Turn.AFTER_LAUNCHES)
    return as_html(documents, os.path.basename(file.path)) if documents else None


def _inactive_ranges(question: Question) -> list[Json]:
    """One for each line that is not empty."""
    file = question.view.file
    lines = ((file.line_starts[number - 1], file.line(number)) for number in annotations.inactive_lines(question.view))
    return [question.wire.positions.range(Span(file, start, start + len(text))) for start, text in lines if text]


NEED_ONLY_A_PART = frozenset({"textDocument/hover", "textDocument/definition", "textDocument/documentSymbol"})
ANSWERS: dict[str, Callable[[Question], Any]] = {
    "textDocument/hover": hover,
    "textDocument/definition": definition,
    "textDocument/references": references,
    "textDocument/prepareRename": prepare_rename,
    "textDocument/rename": rename,
    "textDocument/documentSymbol": document_symbols,
    "textDocument/inlayHint": inlay_hints,
    "textDocument/codeLens": code_lenses,
    "codeLens/resolve": formulas.resolved_lens,
    PIN: formulas.pin,
    "textDocument/codeAction": code_actions,
    "codeAction/resolve": resolved_edit,
    "textDocument/semanticTokens/full": semantic_tokens,
    "textDocument/diagnostic": Question.wait_for_launches,  # Asked only so that the document is reported on first.
    "lanewise/status": status,
    "lanewise/layout": layout,
}
