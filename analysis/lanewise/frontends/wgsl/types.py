"""WGSL's built-in types, their layout in memory, and their constructors."""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import field, qualifiers
from lanewise.frontends.cfamily.values import conversions, matrices, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import AUTO, Columns, Special, Value
from lanewise.frontends.cfamily.walkers import classes, expressions, typenames
from lanewise.frontends.glsl.types import matrix_of
from lanewise.frontends.wgsl import numbers, pointers
from lanewise.ir import types
from lanewise.ir.build import known
from lanewise.ir.functions import Filled
from lanewise.ir.layout import Packing, array_of, round_up, vector_of
from lanewise.ir.sites import Site
from lanewise.ir.types import Array, Field, Matrix, Record, Scalar, Type, Unknown, Vector

_SCALARS = {
    "bool": types.BOOL,
    **{type.name: type for type in (types.F16, types.F32, types.F64)},
    **{f"i{type.bits}": type for type in (types.S8, types.S16, types.S32, types.S64)},
    **{f"u{type.bits}": type for type in (types.U8, types.U16, types.U32, types.U64)},
}
_SUFFIXES = {"f": types.F32, "h": types.F16, "i": types.S32, "u": types.U32}
_SHAPE = re.compile(r"(?:vec|mat([234])x)([234])([fhiu]?)")
_HANDLE = re.compile(r"texture_\w+|sampler(_comparison)?|acceleration_structure|ray_query")


def template_list(lo: Lowering, name: Node) -> list[Node]:
    return next(iter(lo.document.lifted(name, "(")), [])


def built_in(lo: Lowering, name: str, node: Node) -> Type | None:
    """None also for a constructor that takes its type from its arguments."""
    if name in _SCALARS or name == "auto":
        return _SCALARS.get(name, AUTO)
    shape, written = _SHAPE.fullmatch(name), template_list(lo, node)
    if shape and (shape[3] or written):
        element = _SUFFIXES.get(shape[3]) or typenames.specified(lo, written[0])
        return _shaped(shape, element) if isinstance(element, Scalar) else element
    if _HANDLE.fullmatch(name):
        return Special(name, arguments=tuple(map(lo.word, written[:1])))
    if not written:
        return None
    if name in ("array", "binding_array"):
        count = known(expressions.size(lo, written[1])) if written[1:] else None
        return array_of(typenames.specified(lo, written[0]), count and max(count, 0))
    if name == "atomic":
        return typenames.specified(lo, written[0])
    return pointers.POINTER if name == "ptr" else None


def _shaped(shape: re.Match[str], element: Scalar) -> Vector | Columns:
    rows = int(shape[2])
    return matrix_of(element, int(shape[1]), rows) if shape[1] else vector_of(element, rows, Packing.STD430)


def lengths(lo: Lowering, specifier: Node) -> Iterator[Node]:
    """Those that an array's type is written with, outermost first."""
    while lo.word(specifier) == "array" and len(written := template_list(lo, specifier)) == 2:
        specifier, length = written
        yield length


def structure(lo: Lowering, node: Node) -> Record:
    """With the room that `@align` and `@size` ask for."""
    record = classes.define(lo, node, lo.scope)
    attributes = [qualifiers(lo.document, each) for each in field(node, "body").named_children]
    if not any(each.keys() & {"align", "size"} for each in attributes) or len(attributes) != len(record.fields):
        return record
    fields, end, alignment = [], 0, 1
    for member, written in zip(record.fields, attributes, strict=True):
        own = attribute(lo, written, "align") or member.type.alignment
        fields.append(Field(member.name, member.type, round_up(end, own)))
        end, alignment = fields[-1].offset + (attribute(lo, written, "size") or member.type.size), max(alignment, own)
    return replace(record, fields=tuple(fields), size=round_up(end, alignment), alignment=alignment)


def attribute(lo: Lowering, written: dict[str, list[Node]], name: str) -> int | None:
    """The number in `@name(number)`."""
    return known(expressions.constant(lo, written[name][0])) if written.get(name) else None


def zero(lo: Lowering, type: Type) -> Value:
    if isinstance(type, Matrix):
        return matrices.computed(Filled(), type, numbers.number("0"))
    if isinstance(type, Array | Record) and _holds_matrices(type) and conversions.element_count(type):
        return conversions.aggregate(type, [zero(lo, part) for part in conversions.part_types(type)])
    return Value(conversions.zero(type), type)


def _holds_matrices(type: Type) -> bool:
    if isinstance(type, Record):
        return any(_holds_matrices(each.type) for each in type.fields)
    return _holds_matrices(type.element) if isinstance(type, Array) else isinstance(type, Matrix)


def inferred(lo: Lowering, call: Call, given: list[Value]) -> Type:
    """Of a constructor that has no template list, such as `vec3(x, y, 0)`."""
    elements = [numbers.element_in(each.type) for each in numbers.alike(given)] or [numbers.ABSTRACT_INT]
    if call.name == "array":
        call.need(1)
        return array_of(numbers.alike(given)[0].type, len(given))
    if (element := elements[0]) is None or (shape := _SHAPE.fullmatch(call.name)) is None:
        return Unknown(call.name)
    return _shaped(shape, numbers.ABSTRACT_FLOAT if shape[1] and element.kind != "float" else element)


def is_inferred(name: str) -> bool:
    return name == "array" or _SHAPE.fullmatch(name) is not None


def columns(lo: Lowering, type: Columns, given: list[Value], site: Site) -> Value:
    """An ordinary matrix, from its elements, its columns or another matrix."""
    column = type.element
    assert isinstance(column, Vector)
    parts = [part for value in given for part in conversions.leaves(lo, storage.reusable(lo, value), site)]
    if len(parts) != column.count * (type.count or 0):
        raise Unreadable("a matrix constructor with the wrong number of elements")
    starts = range(0, len(parts), column.count)
    return conversions.aggregate(
        type, [conversions.fill(lo, column, parts[at : at + column.count], site) for at in starts]
    )
