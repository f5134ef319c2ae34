"""Which names belong at a place in GLSL, HLSL, Slang or CUDA."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from lanewise.queries.as_written.blocks import Block, Reader, read_statement
from lanewise.queries.as_written.brackets import ACCESSORS, Group, Item, at, is_group, is_word, nest, paths
from lanewise.queries.as_written.names import Name, Path, Place, line_before
from lanewise.queries.as_written.statements import MAX_DETAIL
from lanewise.queries.as_written.vocabulary import Vocabulary, vocabulary
from lanewise.queries.builtins import builtins
from lanewise.queries.completion.scope import Scope
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.limits import LimitExceeded
from lanewise.source.macros import Malformed, parse_definition
from lanewise.source.outline import CODE, Outline, Segment
from lanewise.source.spans import SourceFile
from lanewise.source.tokenizer import Fragment, is_name

_CURSOR = "__lanewise_cursor"  # Stands for the word being typed.
_TESTS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "undef")
_WORD_CHARACTERS = re.compile(r"[\w$]*")


class _File(Struct):
    """What a file declares."""

    top: Block
    macros: list[Name]
    tested: list[Name]  # By its conditions, whether or not anything defines them.


class _Cursor(Struct):
    block: Block
    statement: str  # Up to the word being typed.
    directive: Segment | None = None


def place_at(
    files: FileStore, path: str, offset: int, language: str, headers: Sequence[str], defines: Mapping[str, str]
) -> Place | None:
    file, words = files.read(path), vocabulary(language)
    typed = next(_WORD_CHARACTERS.finditer(line_before(file, offset)[::-1]))[0][::-1]
    start = offset - len(typed)
    try:
        own, cursor = _read(files.outline(file), words, start)
    except LimitExceeded:
        return None
    if not cursor or typed[:1].isdigit():
        return None
    read = [own, *_read_headers(files, headers, words)]
    given = [_macro(name, body) for name, body in defines.items()]
    macros = [*(macro for each in read for macro in each.macros), *given]

    parameters: list[Name] = []
    if directive := cursor.directive:
        written = Fragment(file.text[directive.span.start : start] + _CURSOR)
        if written.tokens[-1] != _CURSOR or len(written.tokens) <= 2:
            return None
        if directive.keyword in _TESTS:
            operator = [Name("defined", "keyword")] if directive.keyword in ("if", "elif") else []
            tested = (name for each in read for name in each.tested)
            return Place(typed, [*macros, *tested, *operator], takes_any_word=True)
        entered = _enter_definition(cursor.block, file, written) if directive.keyword == "define" else None
        if not entered:
            return None
        cursor, parameters = entered

    statement = read_statement(cursor.statement + _CURSOR, cursor.block.content, words)
    *before, last = statement.innermost
    if last != _CURSOR or _CURSOR in statement.new_words or _follows_a_type(before, words):
        return None
    near = [name for name in (*statement.declared, *statement.inner) if name.text != _CURSOR]
    ahead = language in ("slang", "wgsl") or directive is not None
    outside = (name for each in read[1:] for name in each.top.names)
    visible = [*near, *parameters, *_visible(cursor.block, ahead), *own.macros, *outside, *macros[len(own.macros) :]]
    scope = Scope(visible, builtins(language, file).values())
    if at(before, len(before) - 1) in ACCESSORS:
        owner = _owner(before)
        return Place(typed, scope.members(owner) if owner else [], is_member=True)
    wants_type = _CURSOR in statement.type_words
    return Place(typed, [*scope.names, *words.names], wants_type=wants_type, takes_any_word=directive is not None)


def _read(outline: Outline, words: Vocabulary, offset: int = -1) -> tuple[_File, _Cursor | None]:
    """No cursor if the offset is in a comment or a string of the code."""
    found = _File(Block(words), [], [])
    reader, cursor, passed = Reader(found.top), None, offset < 0
    for segment in outline.segments:
        text, before = segment.fragment.text, offset - segment.span.start
        is_here = not passed and before <= len(text)
        passed = passed or is_here
        if segment.keyword == CODE:
            is_code = reader.read_code(text[: max(before, 0)] if is_here else text)
            if is_here:
                cursor = _Cursor(*reader.pass_cursor()) if is_code else None
                reader.read_code(text[max(before, 0) :])
            continue
        if is_here:
            cursor = _Cursor(*reader.pass_cursor(), segment if before > 0 else None)
        reader.read_directive(segment.keyword)
        if not (is_here and before > 0):
            _note_directive(found, segment)
    if not passed:
        cursor = _Cursor(*reader.pass_cursor())
    reader.flush()
    return found, cursor


def _note_directive(found: _File, segment: Segment) -> None:
    if segment.keyword in _TESTS:
        found.tested += [Name(word, "macro") for word in segment.fragment.tokens[2:] if is_name(word)]
    elif segment.keyword == "define":
        with suppress(Malformed):
            macro = parse_definition(segment)
            found.macros.append(_macro(macro.name, macro.body))


@lru_cache(maxsize=2**13)
def _macro(name: str, body: str) -> Name:
    return Name(name.partition("(")[0], "macro", body[:MAX_DETAIL], tuple(paths(nest(Fragment(body).tokens))))


def _read_headers(files: FileStore, headers: Sequence[str], words: Vocabulary) -> Iterator[_File]:
    for path in headers:
        with suppress(UnreadableFile, LimitExceeded):
            yield _read_header(files.outline(files.read(path)), words)


@lru_cache(maxsize=256)
def _read_header(outline: Outline, words: Vocabulary) -> _File:
    return _read(outline, words)[0]


def _enter_definition(block: Block, file: SourceFile, written: Fragment) -> tuple[_Cursor, list[Name]] | None:
    """The cursor in a macro's body, and the macro's parameters. None while its name or parameters are being typed."""
    try:
        macro = parse_definition(Segment(file, 0, written, "define"))
    except Malformed:
        return None
    if not macro.body or written.tokens[-2] == "##":
        return None
    body = macro.body.removesuffix(_CURSOR)
    inner = Block(block.vocabulary, block)
    inner.content = "code" if ";" in body or "{" in body else "values"  # `A * B` is more likely a product.
    reader = Reader(inner)
    reader.read_code(body)
    return _Cursor(*reader.pass_cursor()), [Name(name, "variable") for name in macro.parameters or ()]


def _follows_a_type(before: list[Item], words: Vocabulary) -> bool:
    """Two names in a row are a type and a new name, or a `goto` and its label."""
    last = at(before, len(before) - 1)
    if is_word(last):
        return last not in words.keywords and last not in words.qualifiers and before[-2:] != ["using", "namespace"]
    return is_group(last, "<")


def _owner(before: list[Item]) -> Path:
    """The chain that ends in an accessor. Empty if it does not begin with a name."""
    chain = [item for item in before if not isinstance(item, Group)]
    owner: list[str] = []
    while len(chain) > 1 and chain.pop() in ACCESSORS and is_word(chain[-1]):
        owner.insert(0, chain.pop())
    return tuple(owner)


def _visible(block: Block | None, ahead: bool) -> Iterator[Name]:
    """`ahead`: what is declared further down outside functions is in scope too."""
    while block:
        yield from reversed(block.declared(block.content == "members" or (ahead and block.content != "code")))
        yield from block.head.inner
        block = block.parent
