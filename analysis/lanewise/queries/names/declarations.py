"""Whether a token declares its name, and where that name can then be used."""

from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import Struct

from lanewise.queries.as_written.blocks import SPILLING, read_statement
from lanewise.queries.as_written.names import Kind, Path
from lanewise.queries.as_written.statements import Content, Statement
from lanewise.queries.as_written.vocabulary import Vocabulary
from lanewise.queries.names.streams import Place, Stream, are_exclusive, body_start
from lanewise.source.tokenizer import is_name

T = TypeVar("T")
POINTER_MARKS = ("*", "&", "&&")

_MARK = "$this$"  # Stands for the one token that is asked about.
_BEFORE_A_NEW_NAME = frozenset(["*", "&", "&&", "...", ">", ">>", ">>>", ",", "]", ")", "}", "{", "<", "(", "["])
_MAX_STATEMENT_TOKENS = 2000


class Declaration(Struct, frozen=True):
    place: Place
    kind: Kind
    reach: Literal["global", "member", "local", "key"]  # A key, as in `layout(set = 0)`, declares nothing.
    end: int = 0  # The token at which a local's scope ends, or the body of a member's type.
    types: tuple[Path, ...] = ()  # As in `Name`.
    body: int | None = None  # The brace of its own body, or of that of its unnamed type.
    start: int = 0  # The token at which a local's scope begins, if that is not its name.

    @property
    def scope(self) -> tuple[Stream, int]:
        return self.place.stream, self.end


def _kept(compute: Callable[[Stream, int, Vocabulary], T]) -> Callable[[Stream, int, Vocabulary], T]:
    def recall(stream: Stream, index: int, words: Vocabulary) -> T:
        if (key := (compute, index, words)) not in stream.known:
            stream.known[key] = compute(stream, index, words)
        result: T = stream.known[key]
        return result

    return recall


def declaration_at(place: Place, words: Vocabulary) -> Declaration | None:
    return _declaration(place.stream, place.index, words)


@_kept
def _declaration(stream: Stream, index: int, words: Vocabulary) -> Declaration | None:
    place = Place(stream, index)
    if macro := stream.macro:
        if index == 0:
            return Declaration(place, "macro", "global")
        if index < body_start(stream):
            return Declaration(place, "variable", "local", len(stream.tokens) + 1) if macro.parameters else None
    elif stream.site:
        return None
    before = stream.at(index - 1)
    opener = stream.parent(index)
    if before in ("[", ",") and stream.at(opener) == stream.at(opener - 1) == "[":
        return Declaration(place, "word", "key")  # An attribute's name.
    if not (is_name(before) or before in _BEFORE_A_NEW_NAME or before in (":", "@")):
        return None
    is_product = before in POINTER_MARKS and words.language in ("glsl", "hlsl")
    if is_product or "operator" in (before, place.text) or place.text in words.qualifiers:
        return None
    brace = stream.brace_around(index)
    if content_of(stream, brace, words) == "values":
        return None
    start, end = statement_around(place, words)
    statement, instance_of = _read(place, start, end, words)
    body = end if stream.at(end) == "{" else instance_of
    # So `var x = x;` reads an outer `x`.
    ends = (at for at in range(index, end + 1) if stream.at(at) in (";", "{"))
    first = next(ends, end) if words.language == "wgsl" else 0
    for name in (name for name in statement.inner if name.text == _MARK):
        scope_end = _end_of_statement(stream, end)
        is_leaked = (
            stream.macro and scope_end >= len(stream.tokens) and stream.at(end) != "{" and stream.at(start) == "for"
        )
        return None if is_leaked else Declaration(place, name.kind, "local", scope_end, name.types, start=first)
    for name in (name for name in statement.declared if name.text == _MARK):
        if stream.macro and brace < 0:  # It is declared wherever the macro is used.
            return None
        reach, scope_end = _reach(stream, brace, words)
        return Declaration(place, name.kind, reach, scope_end, name.types, body, first)
    return Declaration(place, "word", "key") if _MARK in statement.new_words and _is_key(place) else None


def statement_around(place: Place, words: Vocabulary) -> tuple[int, int]:
    """Its first token, and the `;` or brace that ends it."""
    stream, outermost = place.stream, place.index
    while stream.at(parent := stream.parent(outermost)) in ("(", "["):
        outermost = parent
    is_loop = stream.at(outermost) == "(" and stream.at(outermost - 1) == "for"
    start, floor = outermost - is_loop, max(body_start(stream), place.index - _MAX_STATEMENT_TOKENS)
    while not is_loop and start > floor and (token := stream.at(start - 1)) not in (";", "{"):
        opener = stream.partners.get(start - 1, start - 1) if token in (")", "]", "}") else start - 1
        if token == "}" and stream.at(opener - 1) != "=" and stream.at(start) != ",":
            break
        start = min(opener, start - 1)
    end, ceiling = outermost, min(len(stream.tokens), place.index + _MAX_STATEMENT_TOKENS)
    while end < ceiling and (token := stream.at(end)) not in (";", "{", "}"):
        end = max(stream.end_of(end), end) + 1 if token in ("(", "[") else end + 1
    return start, min(end, len(stream.tokens))


def statement_at(place: Place, words: Vocabulary) -> Statement:
    return _read(place, *statement_around(place, words), words, is_marked=False)[0]


@_kept
def head_of(stream: Stream, brace: int, words: Vocabulary) -> Statement:
    return statement_at(Place(stream, brace), words)


@_kept
def content_of(stream: Stream, brace: int, words: Vocabulary) -> Content:
    if brace < 0:
        return "code" if stream.macro else "declarations"
    content = head_of(stream, brace, words).content
    return "values" if content == "code" and ";" not in stream.tokens[brace : stream.end_of(brace)] else content


def namespaces_around(place: Place, words: Vocabulary) -> tuple[str, ...]:
    stream, brace, names = place.stream, place.index, list[str]()
    while (brace := stream.brace_around(brace)) >= 0:
        if content_of(stream, brace, words) == "declarations":
            start, _ = statement_around(Place(stream, brace), words)
            names += (each for each in stream.tokens[start:brace] if is_name(each) and each not in words.qualifiers)
    return tuple(name for name in names if name != "namespace")


def _read(
    place: Place, start: int, end: int, words: Vocabulary, is_marked: bool = True
) -> tuple[Statement, int | None]:
    """Without the arms that exclude the place. Also the body of the type whose instances it names, if it does."""
    stream, arms = place.stream, place.arms
    kept = (index for index in range(start, end) if not are_exclusive(stream.arms(index), arms))
    tokens = [_MARK if is_marked and index == place.index else stream.tokens[index] for index in kept]
    if "operator" in tokens and "(" in tokens[(after := tokens.index("operator") + 1) + 1 :]:
        tokens[after : tokens.index("(", after + 1)] = []  # So that it reads as any other function.
    instance_of = None
    if stream.at(start - 1) == "}" and _names_instances(stream, start):
        opener = stream.partners.get(start - 1, -1)
        if opener >= 0 and (head := head_of(stream, opener, words)).content in ("members", "enumerators"):
            instance_of, tokens = opener, [*["typedef"] * (head.introducer == "typedef"), "type", *tokens]
    within = content_of(stream, stream.brace_around(place.index), words)
    return read_statement(" ".join(tokens), within, words, stream.at(end) == "{"), instance_of


def _names_instances(stream: Stream, start: int) -> bool:
    start += stream.at(start) == "*"
    return is_name(stream.at(start)) and stream.at(start + 1) in (";", ",", "[", "=")


def _reach(stream: Stream, brace: int, words: Vocabulary) -> tuple[Literal["global", "member", "local"], int]:
    content = content_of(stream, brace, words)
    if content == "declarations":
        return "global", 0
    if content not in ("members", "enumerators"):
        return "local", stream.end_of(brace)
    head, has_instance = head_of(stream, brace, words), _names_instances(stream, stream.end_of(brace) + 1)
    is_plain_enum = content == "enumerators" and head.introducer != "enum class"
    is_block = head.introducer in SPILLING and "buffer_reference" not in head.new_words
    if is_plain_enum or (not has_instance and (is_block or not head.declared)):
        return _reach(stream, stream.brace_around(brace), words)
    return "member", stream.end_of(brace)


def _end_of_statement(stream: Stream, end: int) -> int:
    """From the end of its head: on through its block, and any `else`."""
    while True:
        end = stream.end_of(end) if stream.at(end) == "{" else end
        if stream.at(end + 1) != "else":
            return end
        end += 1
        while stream.at(end) not in (";", "{", "}", ""):
            end = max(stream.end_of(end), end) + 1 if stream.at(end) in ("(", "[") else end + 1


def _is_key(place: Place) -> bool:
    return place.moved(-1).text in ("(", ",", "[", ":", "@")
