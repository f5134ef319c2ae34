"""Where the members of a block lie in memory."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field, qualifiers
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import STORED_BOOL, Columns
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.ir.build import known
from lanewise.ir.layout import Packing, array_of, extent_of, repack, round_up, row_major, vector_of
from lanewise.ir.types import BOOL, Array, Field, Pointer, Record, Strided, Type, Vector

Layout = Mapping[str, Node | None]

_PACKINGS = {"scalar": Packing.SCALAR, "std140": Packing.STD140, "std430": Packing.STD430}
_REFERENCE_ALIGNMENT = 16


def layout(lo: Lowering, items: list[Node]) -> dict[str, Node | None]:
    """The names in `layout(...)`, with their values."""
    return {lo.word(item): item.child_by_field_name("right") for item in items}


def laid_out(lo: Lowering, record: Record, specifier: Node, items: list[Node]) -> Record:
    """`items` are those of `layout(...) buffer;`, then the block's. Of two that conflict, the later one holds."""
    packing = next((_PACKINGS[name] for name in map(lo.word, items[::-1]) if name in _PACKINGS), Packing.STD430)
    # glslang ignores `align` unless the block itself names a packing.
    aligns = any(lo.word(item) in _PACKINGS for item in _items(lo, specifier.parent or specifier))
    own = list(_member_items(lo, specifier))
    if len(own) != len(record.fields):
        own = [[]] * len(record.fields)
    fields, end, alignment = [], 0, 1
    for member, written in zip(record.fields, own, strict=True):
        order = next((name for name in map(lo.word, (items + written)[::-1]) if name.endswith("_major")), "")
        type, names = repack(stored(member.type, packing, order == "row_major"), packing), layout(lo, items + written)
        least = max(16 if packing is Packing.STD140 and isinstance(type, Array) else 1, type.alignment)
        if aligns:
            least = max(least, _number(lo, names, "align", 1))
        fields.append(Field(member.name, type, round_up(_number(lo, names, "offset", end), least)))
        end, alignment = fields[-1].offset + type.size, max(alignment, least)
    size = round_up(max((each.offset + each.type.size for each in fields), default=0), alignment)
    return replace(record, fields=tuple(fields), size=size, alignment=alignment)


def reference(lo: Lowering, block: Record, names: Layout) -> Pointer:
    """Adding 1 to a buffer reference steps over the block, and on to the reference's alignment."""
    alignment = _number(lo, names, "buffer_reference_align", _REFERENCE_ALIGNMENT)
    return Pointer(replace(block, size=round_up(extent_of(block), max(alignment, 1))))


def _member_items(lo: Lowering, specifier: Node) -> Iterator[list[Node]]:
    for member in field(specifier, "body").named_children:
        yield from (_items(lo, member) for _ in member.children_by_field_name("declarator"))


def _items(lo: Lowering, declaration: Node) -> list[Node]:
    return qualifiers(lo.document, declaration).get("layout", [])


def _number(lo: Lowering, names: Layout, name: str, default: int) -> int:
    written = names.get(name)
    number = default if written is None else known(expressions.constant(lo, written))
    if number is None:
        raise Unreadable(f"an `{name}` that is not constant")
    return number


def stored(type: Type, packing: Packing, is_row_major: bool) -> Type:
    """Memory has no bools, and may hold a matrix by rows."""
    if isinstance(type, Columns) and isinstance(column := type.element, Vector) and is_row_major:
        rows = repack(array_of(vector_of(column.element, type.count or 0, packing), column.count), packing)
        assert isinstance(rows, Array)
        matrix: Strided = row_major(column.element, type.count or 0, column.count, rows.stride)
        return replace(matrix, least_alignment=rows.alignment)
    if isinstance(type, Record):
        fields = [replace(each, type=stored(each.type, packing, is_row_major)) for each in type.fields]
        return replace(type, fields=tuple(fields))
    if isinstance(type, Array):
        return replace(type, element=stored(type.element, packing, is_row_major))
    if isinstance(type, Vector) and type.element == BOOL:
        return replace(type, element=STORED_BOOL)
    return STORED_BOOL if type == BOOL else type
