"""Edits that several rules propose."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from lanewise.findings import Fix, Proposal
from lanewise.ir.nodes import Access, Tile
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import Array
from lanewise.rules.kernel import Kernel
from lanewise.simulate.geometry import tile_lines
from lanewise.simulate.trace import Touch
from lanewise.source.spans import LINE_END, Edit, SourceFile, Span

# These belong to the statement that follows them.
_ATTRIBUTES = re.compile(
    r"(?:(?:(?<![\w\])])\[\[?[\w:]+(?:\([^()]*\))?\]\]?"
    r"|#\s*pragma\s+unroll[^\r\n]*|_Pragma\([^()]*\))\s*)+\Z"
)
MAX_ATTRIBUTES_LENGTH = 200


def replace(site: Site | None, text: str, title: str, family: str = "") -> Iterator[Proposal]:
    if site is not None and (span := site.editable) is not None:
        yield Proposal(Fix(title, (Edit(span, text),)), family=family)


def insert_before(context: Context, statement: str) -> Fix:
    """On a line of its own if the statement of `context` is, and with braces if that one is a bare body."""
    span = context.site.span
    file, title = span.file, f"Insert `{statement}` before line {span.line}"
    attributes = _ATTRIBUTES.search(file.text, max(span.start - MAX_ATTRIBUTES_LENGTH, 0), span.start)
    start = attributes.start() if attributes else span.start
    indent = _indent(file, start)
    gap = " " if indent is None else _line_end(file, start) + indent
    if context.in_braces:
        # A pragma is often not indented as its statement is.
        deeper = (_indent(file, span.start) or "").removeprefix(indent or "") if indent is not None else ""
        return Fix(title, (Edit(Span(file, start, start), deeper + statement + gap),))
    header_end = len(file.text[:start].rstrip())
    outer = _indent(file, context.parent.site.span.start) if context.parent and indent is not None else None
    if "//" in file.line(file.position(header_end)[0]):
        header_end = start
    opening = f"{' ' * (header_end < start)}{{{file.text[header_end:start] or ' '}{statement}{gap}"
    closing = " }" if outer is None else f"{_line_end(file, start)}{outer}}}"
    return Fix(title, (Edit(Span(file, header_end, start), opening), Edit(Span(file, span.end, span.end), closing)))


def insert_after(context: Context, statement: str) -> Fix:
    span = context.site.span
    file, indent = span.file, _indent(span.file, span.start)
    gap = " " if indent is None else _line_end(file, span.start) + indent
    title = f"Insert `{statement}` after line {file.position(span.end)[0]}"
    return Fix(title, (Edit(Span(file, span.end, span.end), gap + statement),))


def _indent(file: SourceFile, offset: int) -> str | None:
    """None if other text stands before the place on its line."""
    line, column = file.position(offset)
    lead = file.line(line)[: column - 1]
    return None if lead.strip() else lead


def _line_end(file: SourceFile, offset: int) -> str:
    return match[0] if (match := LINE_END.search(file.text, offset)) else "\n"


def chain(context: Context | None) -> list[Context]:
    """The statements around a place, outermost first."""
    statements = []
    while context is not None:
        statements.append(context)
        context = context.parent
    return statements[::-1]


def parting(earlier: Access, later: Access) -> tuple[list[Context], list[Context]]:
    """The statements around each access, from the first one that does not hold both."""
    first, second = chain(earlier.context), chain(later.context)
    shared = next((n for n, (one, other) in enumerate(zip_longest(first, second)) if one is not other), len(first))
    shared = max(min(shared, len(first) - 1, len(second) - 1), 0)
    return first[shared:], second[shared:]


def likely_strides(kernel: Kernel, touch: Touch, preferred: int = 0) -> list[int]:
    """Legal strides, in the access's own units, that its author may have meant. `preferred` is in bytes."""
    tile = touch.node.shape
    if not isinstance(tile, Tile) or not isinstance(touch.stride, int):
        return []
    _, length = tile_lines(tile)
    units = touch.stride * 8 // tile.unit
    others = [
        touches[0].stride
        for node, touches in kernel.simulation.touches.items()
        if touches[0].region is touch.region and isinstance(node.shape, Tile)
    ]
    array = touch.region.type
    rows = [array.stride] if isinstance(array, Array) and isinstance(array.element, Array) else []
    # The number may count components, or bytes, where the API counts something else.
    candidates = [preferred, units * tile.matrix.component.bits // 8, units, *rows, *others, length]
    alignment = tile.stride_alignment.bytes if tile.stride_alignment else 1
    legal = (
        size
        for size in candidates
        if isinstance(size, int) and size >= length and size != touch.stride and size % alignment == 0
    )
    return list(dict.fromkeys(size * 8 // tile.unit for size in legal if size * 8 % tile.unit == 0))


def restride(kernel: Kernel, touch: Touch, preferred: int = 0) -> Iterator[Proposal]:
    assert isinstance(touch.node.shape, Tile)
    for stride in likely_strides(kernel, touch, preferred):
        yield from replace(touch.node.shape.stride_site, str(stride), f"Change the stride to {stride}", "stride")
