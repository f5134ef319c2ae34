"""Edits that several rules propose."""

from collections.abc import Iterator
from itertools import zip_longest

from lanewise.findings import Fix, Proposal
from lanewise.ir.nodes import Access, Tile
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import Array
from lanewise.rules.kernel import Kernel
from lanewise.simulate.geometry import tile_lines
from lanewise.simulate.trace import Touch
from lanewise.source.spans import LINE_END, Edit, Span


def replace(site: Site | None, text: str, title: str, family: str = "") -> Iterator[Proposal]:
    if site is not None and (span := site.editable) is not None:
        yield Proposal(Fix(title, (Edit(span, text),)), family=family)


def insert_statement(context: Context, statement: str) -> Edit:
    """Before the statement of `context`, on a line of its own if that one is."""
    span = context.site.span
    file, start = span.file, span.start
    line_start = file.line_starts[span.line - 1]
    lead = file.text[line_start:start]
    indent = lead[: len(lead) - len(lead.lstrip())]
    # Attributes and pragmas belong to the statement that follows them.
    if lead.strip() and not lead.strip().startswith("["):
        return Edit(Span(file, start, start), f"{statement} ")
    line = span.line
    while line > 1 and file.line(line - 1).lstrip().startswith(("#pragma unroll", "_Pragma", "[[", "[unroll", "[loop")):
        if ";" in file.line(line - 1) or "{" in file.line(line - 1):
            break
        line -= 1
    start = file.line_starts[line - 1]
    ending = match[0] if (match := LINE_END.search(file.text, start)) else "\n"
    return Edit(Span(file, start, start), f"{indent}{statement}{ending}")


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


def likely_strides(kernel: Kernel, touch: Touch) -> list[int]:
    """Legal strides, in the access's own units, that its author may have meant."""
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
    candidates = [units * tile.matrix.component.bits // 8, units, *rows, *others, length]
    alignment = tile.stride_alignment.bytes if tile.stride_alignment else 1
    legal = (
        size
        for size in candidates
        if isinstance(size, int) and size >= length and size != touch.stride and size % alignment == 0
    )
    return list(dict.fromkeys(size * 8 // tile.unit for size in legal if size * 8 % tile.unit == 0))


def restride(kernel: Kernel, touch: Touch) -> Iterator[Proposal]:
    assert isinstance(touch.node.shape, Tile)
    for stride in likely_strides(kernel, touch):
        yield from replace(touch.node.shape.stride_site, str(stride), f"Change the stride to {stride}", "stride")
