"""Arithmetic on the offsets of places in memory."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.values.operands import Memory, Value
from lanewise.ir import build
from lanewise.ir.layout import is_complete
from lanewise.ir.nodes import (
    Const,
    Expr,
    Opaque,
    Region,
)
from lanewise.ir.types import S64, U64, Scalar, Type


def scaled(index: Expr, type: Scalar, stride: int, element: Type) -> Expr:
    if not is_complete(element):
        return Opaque((index,), "a type whose size is not known")
    return build.binary("*", S64, build.convert(index, type, S64), Const(stride))


def moved(offset: Expr, step: Expr, region: Region | None) -> Expr:
    if region is None:
        return build.binary("+", U64, offset, build.convert(step, S64, U64))
    return build.binary("+", S64, offset, step)


def stepped(place: Memory, index: Value, stride: int, type: Type) -> Memory:
    """`index` times `stride` bytes further on, unchecked."""
    step = scaled(index.expr, index.type if isinstance(index.type, Scalar) else S64, stride, type)
    offset = moved(place.checked, step, place.region)
    return replace(place, type=type, offset=offset, checked=offset)


def displaced(place: Memory, bytes: int, type: Type) -> Memory:
    offset = moved(place.offset, Const(bytes), place.region)
    checked = offset if place.checked is place.offset else moved(place.checked, Const(bytes), place.region)
    return replace(place, type=type, offset=offset, checked=checked)
