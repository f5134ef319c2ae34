"""Guesses the stride that a tile's author meant, and writes it as they would."""

from collections.abc import Iterator

from lanewise.findings import Fix, Proposal, anything
from lanewise.ir.nodes import Region, Space, Tile
from lanewise.ir.types import Array
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.equivalence import keeps_behaviour
from lanewise.simulate.geometry import tile_lines
from lanewise.simulate.trace import Touch
from lanewise.source import scanning
from lanewise.source.spans import Edit, Span

GUESS = "a guess at the stride that was meant"


def likely_strides(kernel: Kernel, touch: Touch, preferred: int = 0) -> list[int]:
    """Legal strides, in the access's own units, that its author may have meant. `preferred` is in bytes."""
    tile = touch.node.shape
    if not isinstance(tile, Tile) or not isinstance(touch.stride, int):
        return []
    _, length = tile_lines(tile)
    units = touch.stride * 8 // tile.unit
    others = kernel.once(_strides_in_use, touch.region)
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
    tile = touch.node.shape
    assert isinstance(tile, Tile)
    span = tile.stride_site.editable if tile.stride_site else None
    if span is None or not isinstance(touch.stride, int):
        return
    old, shared = touch.stride * 8 // tile.unit, touch.region.space is Space.SHARED
    for new in likely_strides(kernel, touch, preferred):
        edits = list(_respellings(span, old, new))
        # The host laid a buffer out, so a name that says how is not ours to overrule.
        if shared:
            edits += _by_names(kernel, touch, span, old, new)
        for edit in dict.fromkeys(edits):
            fix = Fix(_title(span, edit, new), (edit,), GUESS)
            claims = frozenset([touch.region] if edit.span == span else [])
            yield Proposal(
                fix,
                keeps=keeps_behaviour if shared else anything,
                family="stride",
                kind="stride",
                claims=claims,
            )


def _strides_in_use(kernel: Kernel, region: Region) -> dict[int, Tile]:
    """In bytes, each with a tile that has it."""
    return {
        touches[0].stride: node.shape
        for node, touches in kernel.touches_by_region[region].items()
        if isinstance(node.shape, Tile) and isinstance(touches[0].stride, int)
    }


def _respellings(span: Span, old: int, new: int) -> Iterator[Edit]:
    """Of a number, or of one that scales a name."""
    if scanning.LITERAL.fullmatch(span.text):
        yield Edit(span, scanning.plus(span.text, new - old))
    sides = scanning.operands(span)
    for number, name in (sides, sides[::-1]) if sides else ():
        if (factor := scanning.LITERAL.fullmatch(number.text)) and old and int(factor[1]) * new % old == 0:
            scale = int(factor[1]) * new // old
            yield Edit(span, name.text) if scale == 1 else Edit(number, f"{scale}{factor[2]}")


def _by_names(kernel: Kernel, touch: Touch, span: Span, old: int, new: int) -> Iterator[Edit]:
    """Another tile's stride; then the constant that holds this one, which keeps its other users in step."""
    tile = touch.node.shape
    assert isinstance(tile, Tile)
    twin = kernel.once(_strides_in_use, touch.region).get(new * tile.unit // 8)
    if twin and twin.unit == tile.unit and twin.stride_site and (written := twin.stride_site.editable):
        yield Edit(span, written.text)
    if not scanning.NAME.search(span.text):
        yield Edit(span, str(new))
    elif old > new > 0 and old % new == 0:
        yield Edit(span, f"{scanning.grouped(span.text)} / {old // new}")
    elif new > old > 0 and new % old == 0:
        yield Edit(span, f"{scanning.grouped(span.text)} * {new // old}")
    elif scanning.NAME.fullmatch(span.text):
        for value in scanning.definitions(span.text, span, kernel.sources)[:1]:
            yield scanning.increased(value, new - old)
    else:
        yield Edit(span, scanning.plus(span.text, new - old))


def _title(span: Span, edit: Edit, new: int) -> str:
    subject = "the stride" if span.holds(edit.span) else f"`{span.text}`"
    is_named = edit.span == span and scanning.NAME.search(edit.text)
    return f"Change {subject} to {f'`{edit.text}`, which is ' if is_named else ''}{new}"
