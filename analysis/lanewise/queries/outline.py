"""What a file declares outside functions, as a tree."""

from collections.abc import Iterator

from msgspec import Struct

from lanewise.frontends.translation import Symbol
from lanewise.queries.as_written.vocabulary import vocabulary
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.names.declarations import Declaration, content_of, declaration_at, statement_around
from lanewise.queries.names.streams import Place, Text
from lanewise.queries.view import View
from lanewise.source.files import FileStore
from lanewise.source.limits import LimitExceeded
from lanewise.source.spans import Span
from lanewise.source.tokenizer import is_name

_SHARED = frozenset({"shared", "groupshared", "__shared__", "threadgroup"})


class Entry(Struct):
    name: str
    kind: str  # As in `Symbol`, or "macro" or "namespace".
    span: Span  # The name.
    extent: Span
    children: "list[Entry]" = []


def outline(view: View, files: FileStore) -> list[Entry]:
    """In reading order. A block, a type or a namespace has its members, and a function its shared arrays."""
    if assembly_of(view.language):
        symbols: list[Symbol] = [each for checked in view.checked[:1] for each in checked.symbols]
        return [Entry(each.name, each.kind, each.span, each.span) for each in symbols]
    try:
        entries = sorted(_entries(view, files), key=lambda each: (each.extent.start, -each.extent.end))
    except LimitExceeded:
        return []
    top: list[Entry] = []
    around: list[Entry] = []
    for entry in entries:
        while around and not (around[-1].extent.holds(entry.extent) and around[-1].extent != entry.extent):
            around.pop()
        (around[-1].children if around else top).append(entry)
        around.append(entry)
    return top


def _entries(view: View, files: FileStore) -> Iterator[Entry]:
    if not view.language:
        return
    text, words = Text(files.outline(view.file)), vocabulary(view.language)
    for macro in filter(None, (each.macro for each in text.directives)):
        yield Entry(macro.name, "macro", macro.span, macro.segment.span)
    code, index = text.code, 0
    while index < len(code.tokens):
        token = code.tokens[index]
        if token in ("(", "[") or (token == "{" and content_of(code, index, words) in ("code", "values")):
            end = code.end_of(index)
            marks = (at for at in range(index, end) if token == "{" and code.tokens[at] in _SHARED)
            for at in (at for mark in marks for at in range(*statement_around(Place(code, mark), words))):
                yield from _declared(Place(code, at), view.language)
            index = max(end, index)
        else:
            yield from _declared(Place(code, index), view.language)
        index += 1


def _declared(place: Place, language: str) -> Iterator[Entry]:
    words, stream = vocabulary(language), place.stream
    is_word = is_name(place.text) and place.text not in words.qualifiers
    declaration = declaration_at(place, words) if is_word else None
    if not declaration or declaration.reach == "key":
        return
    start, end = statement_around(place, words)
    tokens = stream.tokens[start:end]
    is_shared = not _SHARED.isdisjoint(tokens) or {"var", "workgroup"} <= set(tokens)
    if declaration.reach != "local" or is_shared:
        end = stream.end_of(end) if stream.at(end) == "{" else end
        first, last = stream.span(start), stream.span(min(end, len(stream.tokens) - 1))
        yield Entry(place.text, _kind(declaration, is_shared), place.span, Span(first.file, first.start, last.end))


def _kind(declaration: Declaration, is_shared: bool) -> str:
    return "shared" if is_shared and declaration.kind != "type" else declaration.kind
