"""Puts a statement beside another, laid out as its neighbours are."""

import re
from collections.abc import Iterable, Iterator

from lanewise.findings import Fix
from lanewise.ir.sites import Context
from lanewise.source.outline import ALTERNATIVES, OPENERS
from lanewise.source.scanning import DIRECTIVE, code_of
from lanewise.source.spans import LINE_END, Edit, SourceFile, Span

_ATTRIBUTE = re.compile(r"(?<![\w\])])\[\[?[^][;{}]*\]\]?\s*\Z|_Pragma\s*\([^()]*\)\s*\Z|\b[A-Z_][A-Z\d_]+\s*\Z")
_LABEL = re.compile(r"(?<!:):(?!:)")
MAX_PREFIX_LINES = 40


def insert_before(context: Context, statement: str, earlier: Iterable[Span] = ()) -> Fix:
    """On a line of its own if the statement of `context` is, and with braces if that one is a bare body.

    It goes after those of the `earlier` statements that precede it, even if a macro hides their semicolons.
    """
    span = context.site.span
    file, title = span.file, f"Insert `{statement}` before line {span.line}"
    floor = max((each.end for each in earlier if each.file is file and each.end <= span.start), default=0)
    start = _start_with_prefix(span, floor, context.in_braces)
    indent = _indent(file, start)
    gap = " " if indent is None else _line_end(file, start) + indent
    if context.in_braces:
        # A pragma is often not indented as its statement is.
        deeper = (_indent(file, span.start) or "").removeprefix(indent or "") if indent is not None else ""
        return Fix(title, (Edit(Span(file, start, start), deeper + statement + gap),))
    header_end = len(file.text[:start].rstrip())
    outer = _indent(file, context.parent.site.span.start) if context.parent and indent is not None else None
    if re.search("//|#", file.line(file.position(header_end)[0])):
        header_end = start
    opening = f"{' ' * (header_end < start)}{{{file.text[header_end:start] or ' '}{statement}{gap}"
    closing = " }" if outer is None else f"{_line_end(file, start)}{outer}}}"
    return Fix(title, (Edit(Span(file, header_end, start), opening), Edit(Span(file, span.end, span.end), closing)))


def insert_after(context: Context, statement: str) -> Fix:
    span = context.site.span
    file, indent = span.file, _indent(span.file, span.start)
    gap = " " if indent is None else _line_end(file, span.start) + indent
    title = f"Insert `{statement}` after line {file.position(span.end)[0]}"
    # A comment at the end of the line stays with its statement.
    comment = re.compile(r"[ \t]*//[^\r\n]*").match(file.text, span.end) if indent is not None else None
    end = comment.end() if comment else span.end
    return Fix(title, (Edit(Span(file, end, end), gap + statement),))


def _start_with_prefix(span: Span, floor: int, in_braces: bool) -> int:
    """Where a statement begins with all that belongs to it: attributes, pragmas, and macros that may stand for them.

    That is whatever follows the previous statement. A conditional group is taken whole or not at all.
    """
    start, depth, pending = span.start, 0, False
    skipping = 0  # Of the groups whose other branches are being passed over.
    for offset, keyword, text in _pieces_backwards(span, floor):
        if skipping:
            skipping += (keyword == "endif") - (keyword in OPENERS)
        elif keyword == "endif":
            depth += 1
        elif keyword in OPENERS or keyword in ALTERNATIVES:
            skipping = int(not depth and keyword in ALTERNATIVES)
            depth -= depth > 0 and keyword in OPENERS
        elif keyword == "pragma":
            pending = True
        elif keyword is None:
            lead = _statement_end(text, in_braces)
            if lead and depth:
                break
            if text[lead:].strip():
                offset, pending = offset + len(text) - len(text[lead:].lstrip()), True
            if lead:
                return offset if pending else start
        if pending and not depth:
            start, pending = offset, False
    return start


def _statement_end(text: str, in_braces: bool) -> int:
    """Where the last statement, label or header in a line of code ends. 0: it has none."""
    if in_braces:
        end = max(map(text.rfind, ";{}")) + 1
        return max([end, *(label.end() for label in _LABEL.finditer(text, end))])
    while attribute := _ATTRIBUTE.search(text):
        text = text[: attribute.start()]
    return len(text.rstrip())


def _pieces_backwards(span: Span, floor: int) -> Iterator[tuple[int, str | None, str]]:
    """The directives and lines of code before a place: where each starts, a directive's keyword, and its text."""
    file = span.file
    start = max(floor, file.line_starts[max(span.line - 1 - MAX_PREFIX_LINES, 0)])
    pieces = re.compile(rf"{DIRECTIVE.pattern}|[^\r\n]+").finditer(code_of(file), start, span.start)
    for piece in reversed(list(pieces)):
        text = piece[0].lstrip()
        yield piece.end() - len(text), piece[1], text


def _indent(file: SourceFile, offset: int) -> str | None:
    """None if other text stands before the place on its line."""
    line, column = file.position(offset)
    lead = file.line(line)[: column - 1]
    return None if lead.strip() else lead


def _line_end(file: SourceFile, offset: int) -> str:
    return match[0] if (match := LINE_END.search(file.text, offset)) else "\n"
