"""Finds and rewrites small pieces of C-family source. It only suggests: every edit is checked by simulation."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from lanewise.source.spans import SourceFile, Span

NAME = re.compile(r"\b[A-Za-z_]\w*")
LITERAL = re.compile(r"(\d+)([uU]?)")
COMMENT_OR_STRING = re.compile(r'//[^\r\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\r\n])*"', re.DOTALL)


@lru_cache(16)
def code_of(file: SourceFile) -> str:
    """The text with comments and strings blanked out."""
    return COMMENT_OR_STRING.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]), file.text)


def mentions(name: str, within: Iterable[Span]) -> Iterator[Span]:
    pattern = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
    for span in within:
        yield from (
            Span(span.file, *match.span()) for match in pattern.finditer(code_of(span.file), span.start, span.end)
        )


def scope_of(declaration: Span, sources: Iterable[SourceFile]) -> list[Span]:
    """Where a name can be used: the rest of its block, or if it has none the rest of its file and all others."""
    file = declaration.file
    end = _scan(code_of(file), declaration.end, "")
    others = [Span(each, 0, len(each.text)) for each in sources if each.path != file.path and end == len(file.text)]
    return [Span(file, declaration.end, end), *others]


def statement_before(span: Span) -> str:
    code = code_of(span.file)
    return code[max(code.rfind(end, 0, span.start) for end in ";{}") + 1 : span.start]


def subscripts(after: Span) -> list[Span]:
    """What is inside each of the `[...]` that follow."""
    code, at, found = code_of(after.file), after.end, []
    while opening := re.compile(r"\s*\[").match(code, at):
        at = _scan(code, opening.end(), "") + 1
        found.append(_trimmed(after.file, opening.end(), at - 1))
    return found


def addend(after: Span) -> Span | None:
    """In `x + rest`, the rest of the sum that follows."""
    code = code_of(after.file)
    plus = re.compile(r"\s*\+(?![+=])").match(code, after.end)
    in_macro = after.file.line(after.line).lstrip().startswith("#")
    return plus and _trimmed(after.file, plus.end(), _scan(code, plus.end(), ",;:?|^&<>=" + "\r\n" * in_macro))


def operands(product: Span) -> tuple[Span, Span] | None:
    """The two sides of the last `*` that no bracket encloses."""
    file, start, end = product.file, product.start, product.end
    code = code_of(file)
    while code[start] == "(" and _scan(code, start + 1, "") == end - 1:
        start, end = start + 1, end - 1
    star, at = None, _scan(code, start, "*", end)
    while at < end:
        star, at = at, _scan(code, at + 1, "*", end)
    return None if star is None else (_trimmed(file, start, star), _trimmed(file, star + 1, end))


def definitions(name: str, near: Span, sources: Iterable[SourceFile]) -> list[Span]:
    """The values given by `#define name` or `type name =`. The nearest one before `near` comes first."""
    pattern = re.compile(rf"#[ \t]*define[ \t]+{name}[ \t]+(?=\S)|\w[ \t]+{name}\s*=(?!=)")
    found = []
    for file in {file.path: file for file in (near.file, *sources) if name in file.text}.values():
        code = code_of(file)
        for match in pattern.finditer(code):
            stops = "\r\n" if match[0].startswith("#") else ",;>"
            found.append(_trimmed(file, match.end(), _scan(code, match.end(), stops)))
    return sorted(
        found, key=lambda span: (span.file is not near.file, span.start > near.start, abs(span.start - near.start))
    )


def plus(text: str, amount: int) -> str:
    """The text of a sum, folded into a literal where the expression is one or ends by adding one."""
    if match := re.fullmatch(r"(\(?(?:[^<>&|^?]*\+\s*)?)(\d+)([uU]?\)?)", text):
        opens, closes = match[1].count("("), match[1].count(")") + match[3].count(")")
        if opens == closes and (")" not in match[3] or is_atom(text)) and not re.match(r"0\d", match[2]):
            return f"{match[1]}{int(match[2]) + amount}{match[3]}"
    return f"{grouped(text) if re.search(r'[<>&|^?]', text) else text} + {amount}"


def grouped(text: str) -> str:
    """Safe as the operand of any operator."""
    return text if is_atom(text) else f"({text})"


def is_atom(text: str) -> bool:
    return _scan(text, 0, "+-*/%<>&|^?~!= \t\r\n") == len(text)


def _scan(code: str, start: int, stops: str, end: int | None = None) -> int:
    """Where the first stop outside brackets is, or the bracket that closes around `start`, or the end."""
    end = len(code) if end is None else end
    depth = 0
    for match in re.compile(rf"[()\[\]{{}}{re.escape(stops)}]").finditer(code, start, end):
        if match[0] in "([{":
            depth += 1
        elif depth == 0:
            return match.start()
        elif match[0] in ")]}":
            depth -= 1
    return end


def _trimmed(file: SourceFile, start: int, end: int) -> Span:
    text = code_of(file)[start:end]
    start += len(text) - len(text.lstrip())
    return Span(file, start, start + len(text.strip()))
