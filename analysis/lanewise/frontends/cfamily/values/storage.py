"""A lane's own variables: temporaries, and holding a value or a place still."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Local, Memory, Operand, Punned, Swizzle, Value
from lanewise.ir import build
from lanewise.ir.nodes import (
    Const,
    Declare,
    Evaluate,
    Expr,
    Read,
    Variable,
)
from lanewise.ir.types import S64, U64, Array, Record, Scalar, Type

PUNNED = "a variable that is read as another type"


def temporary(lo: Emitter, type: Type, value: Expr | None = None) -> Local:
    variable = Variable("", type)
    lo.out.append(Declare(variable, value))
    return Local(type, variable)


def untracked(type: Type) -> Punned:
    """A private place whose contents we do not follow, such as a lane's share of a matrix."""
    return Punned(type, Variable("", type, escaped=True))


def punned(place: Local | Punned, type: Type) -> Punned:
    """Its bytes may reach into neighbouring elements, but are taken to stay within the field."""
    inner, length = place.variable.type, 0
    for depth, index in enumerate(place.path, 1):
        if not isinstance(index, Const) or not isinstance(index.value, int):
            break
        if isinstance(inner, Record):
            inner = inner.fields[index.value].type
            length = length if isinstance(inner, Scalar) else depth
        elif isinstance(inner, Array):
            inner = inner.element
    return Punned(type, place.variable, place.path[:length])


def snapshot(lo: Emitter, expr: Expr, type: Type) -> Expr:
    """Evaluates now, and returns what can be evaluated again and again."""
    if build.is_plain(expr):
        return expr
    variable = Variable("", type)
    lo.out.append(Declare(variable, expr))
    return Read(variable)


def reusable(lo: Emitter, value: Value) -> Value:
    """For use several times over, with no assignment between."""
    if isinstance(value.expr, (Read, Const)) or value.declaration is not None:
        return value
    return replace(value, expr=snapshot(lo, value.expr, value.type))


def pin(lo: Emitter, place: Operand, *, checked: bool = True) -> Operand:
    """Evaluates the subscripts now, so that the place can be used several times and stays the same."""
    if isinstance(place, Local):
        return replace(place, path=tuple([snapshot(lo, index, S64) for index in place.path])) if place.path else place
    if isinstance(place, Memory):
        offset = snapshot(lo, place.checked if checked else place.offset, S64 if place.region else U64)
        return replace(place, offset=offset, checked=offset)
    if isinstance(place, Swizzle):
        return replace(place, vector=pin(lo, place.vector))
    if isinstance(place, Value) and not build.is_plain(place.expr):
        return replace(place, expr=snapshot(lo, place.expr, place.type))
    return place


def discard(lo: Emitter, value: Value) -> None:
    if not isinstance(value.expr, Read) and not build.is_plain(value.expr):
        lo.out.append(Evaluate(value.expr))


def escape(value: Value) -> None:
    """A pointer goes where we cannot follow it."""
    if value.target is not None:
        value.target.variable.escaped = True
