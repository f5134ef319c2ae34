"""How a buffer holds what differs from a variable: column-major matrices, and Slang's named layouts."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values import offsets, places, projections, storage
from lanewise.frontends.cfamily.values.operands import Columns, Memory, Operand, Proxy, Value
from lanewise.ir.build import known
from lanewise.ir.layout import Packing, repack, row_major
from lanewise.ir.nodes import Expr
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, Array, Record, Type, Vector

_ORDERS = frozenset({"row_major", "column_major"})
_PRAGMA = re.compile(r"pack_matrix\s*\(\s*(\w+)")


class Unsure(Exception):
    """The source does not say how it lies in memory. Its message names it."""


def has_matrix(type: Type) -> bool:
    return any(isinstance(each, Columns) for each in within(type))


def within(type: Type) -> Iterator[Type]:
    """Itself, and the types of its parts."""
    yield type
    if isinstance(type, Record):
        yield from (inner for field in type.fields for inner in within(field.type))
    elif isinstance(type, Array | Vector):
        yield from within(type.element)


def stored(lo: Lowering, type: Type, packing: Packing) -> Type:
    """The type itself, if nothing differs. Raises `Unsure`."""
    if not has_matrix(type):
        return type if packing is Packing.SCALAR else repack(type, packing)
    if packing is not Packing.SCALAR:
        raise Unsure("a matrix in a buffer with a layout other than the scalar one")
    return _ordered(lo, type, None)


def seen_as(lo: Lowering, place: Memory, type: Type, site: Site) -> Operand:
    """The place has the type that `stored` gives for this one."""
    if place.type == type:
        return place
    pinned = storage.pin(lo, place)
    assert isinstance(pinned, Memory)

    def part(index: Expr, inner: Type) -> Operand:
        whole, at = pinned.type, Value(index, S64)
        if isinstance(whole, Record):
            found = projections.field_at(lo, pinned, whole, known(at) or 0)
        else:
            assert isinstance(whole, Array | Vector)
            found = offsets.stepped(pinned, at, getattr(whole, "stride", whole.element.size), whole.element)
        assert isinstance(found, Memory)
        return seen_as(lo, found, inner, site)

    return Proxy(
        type,
        lambda: Value(places.load(lo, pinned, site).expr, type),
        lambda value: places.store(lo, pinned, value, site),
        part,
    )


def _ordered(lo: Lowering, type: Type, order: str | None) -> Type:
    if isinstance(type, Columns) and isinstance(row := type.element, Vector) and type.count:
        if (order or _default_order(lo)) == "row_major":
            return type
        # What GLSL calls a row is a column here, since a subscript takes a row.
        return row_major(row.element, type.count, row.count, type.count * row.element.size)
    if isinstance(type, Array):
        element = _ordered(lo, type.element, order)
        return type if element is type.element else replace(type, element=element)
    if not isinstance(type, Record) or not has_matrix(type):
        return type
    fields = [replace(each, type=_ordered(lo, each.type, _order_of(lo, type, each.name))) for each in type.fields]
    return type if tuple(fields) == type.fields else replace(type, fields=tuple(fields))


def _order_of(lo: Lowering, record: Record, name: str) -> str | None:
    """What the field's declaration says."""
    body = record.node.child_by_field_name("body") if isinstance(record, Class) else None
    for member in body.named_children if body else ():
        declarators = member.children_by_field_name("declarator") if member.type == "field_declaration" else ()
        if name in map(lo.word, declarators):
            return next(iter(_ORDERS & qualifiers(lo.document, member).keys()), None)
    if isinstance(record, Class) and record.scope.using and not _ORDERS.isdisjoint(lo.document.source.tokens):
        raise Unsure("the order of a matrix that a structure inherits")
    return None


def _default_order(lo: Lowering) -> str:
    tokens = lo.document.source.tokens
    if any(word in _ORDERS and tokens[at - 1] in ("typedef", "<", "=") for at, word in enumerate(tokens)):
        raise Unsure("the order of a matrix in a buffer, where a type's name may carry it")
    orders = {match[1] for each in lo.document.expansion.directives if (match := _PRAGMA.match(each.text))}
    if len(orders) == 1:
        return orders.pop()
    # Slang's compiler starts from column-major, and its API from row-major.
    if orders or lo.language.name != "hlsl":
        raise Unsure("a matrix in a buffer that is declared neither `row_major` nor `column_major`")
    return "column_major"
