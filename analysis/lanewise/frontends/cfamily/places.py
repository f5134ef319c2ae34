"""Reading and writing places."""

from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import folding, pointers, projections
from lanewise.frontends.cfamily.layout import is_complete
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import (
    ZERO,
    BitField,
    Local,
    Memory,
    Operand,
    Punned,
    Swizzle,
    Value,
    opaque,
)
from lanewise.ir.nodes import (
    Access,
    Alignment,
    Assign,
    Const,
    Declare,
    Demand,
    Evaluate,
    Expr,
    Extract,
    Opaque,
    Read,
    Region,
    Space,
    Variable,
)
from lanewise.ir.operations import PrivateOperand
from lanewise.ir.types import S64, U64, Array, Record, Scalar, Type, Unknown

PUNNED = "a variable that is read as another type"


def whole(region: Region, type: Type, *, volatile: bool = False) -> Memory:
    return Memory(type, region, ZERO, ZERO, volatile=volatile)


def is_assignable(operand: Operand) -> bool:
    return isinstance(operand, Local) and not operand.variable.read_only


def load(lo: Lowering, operand: Operand, node: Node) -> Value:
    """`node` is where the place is written."""
    type = operand.type
    if isinstance(operand, Value):
        return operand
    if isinstance(type, BitField):
        type = type.whole
    if isinstance(type, Array) and lo.language.has_pointers:
        return pointers.decay(lo, operand, type)
    if isinstance(operand, Local):
        return Value(_read(operand), type, operand.region)
    if isinstance(operand, Memory):
        return Value(access(lo, "load", operand, node), type)
    if isinstance(operand, Punned):
        _check(lo, operand)
        if operand.variable.escaped:
            return opaque(type, "a value that is not tracked", varying=True)
        return Value(Opaque((_read(operand),), PUNNED), type)
    return projections.load_swizzle(lo, operand, node)


def _check(lo: Lowering, place: Punned) -> None:
    if place.last is not None:
        lo.out.append(Evaluate(replace(place.last)))


def _read(place: Local | Punned) -> Expr:
    expr: Expr = Read(place.variable)
    for index in place.path:
        expr = Extract(expr, index)
    return expr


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


def store(lo: Lowering, place: Operand, value: Value, node: Node) -> None:
    """`value` has the place's type."""
    # A launch's configuration points to its own attributes, and nothing on the host writes its sizes that way.
    if not (lo.is_host and isinstance(place, Local) and value.target and value.target.variable is place.variable):
        escape(value)
    if isinstance(place, Punned):
        _check(lo, place)
    if isinstance(place, Local):
        if place.region is not None and value.region is not place.region:
            lo.unit.roaming.add(place.declaration)
        lo.out.append(Assign(place.variable, value.expr, place.path))
    elif isinstance(place, Memory):
        lo.out.append(Evaluate(access(lo, "store", place, node, value.expr)))
    elif isinstance(place, Punned) and place.variable.escaped:
        discard(lo, value)
    elif isinstance(place, Punned):
        lo.out.append(Assign(place.variable, Opaque((_read(place), value.expr), PUNNED), place.path))
    elif isinstance(place, Swizzle):
        projections.store_swizzle(lo, place, value, node)
    else:
        if place.declaration is not None:
            lo.unit.assigned.add(place.declaration)
        discard(lo, value)


def access(
    lo: Lowering, kind: Literal["load", "store", "atomic"], place: Memory, node: Node, value: Expr | None = None
) -> Access:
    lo.touches_shared |= place.region is not None and place.region.space is Space.SHARED
    type, address, alignment = place.type, place.checked, None
    if not is_complete(type):
        address = Opaque((address,), "a type whose size is not known")
    elif place.through_pointer and type.alignment > 1:
        what = f"a {type.size}-byte access" if type.size == type.alignment else "the type"
        alignment = Alignment(type.alignment, what.replace("a 8", "an 8"))
    return Access(
        site=lo.site(node),
        context=lo.context,
        kind=kind,
        region=place.region,
        address=address,
        type=type,
        value=value,
        alignment=alignment,
        demand=place.demand,
        indices=() if lo.library_call else place.indices,
        volatile=place.volatile,
        any_lane=lo.any_lane,
    )


def demanding(lo: Lowering, place: Operand, space: Space, node: Node, instruction: str) -> Operand:
    """For an instruction that takes only this kind of memory."""
    refuse_private(lo, place, node, instruction)
    return replace(place, demand=Demand(space, instruction)) if isinstance(place, Memory) else place


def refuse_private(lo: Lowering, place: Operand, node: Node, instruction: str) -> None:
    """A place without a name is one that we lost track of."""
    if isinstance(place, (Local, Punned)) and place.variable.name and not isinstance(place.variable.type, Unknown):
        lo.operation(node, PrivateOperand(instruction, place.variable.name))


def discard(lo: Lowering, value: Value) -> None:
    if not isinstance(value.expr, Read) and not folding.is_plain(value.expr):
        lo.out.append(Evaluate(value.expr))


def escape(value: Value) -> None:
    """A pointer goes where we cannot follow it."""
    if value.target is not None:
        value.target.variable.escaped = True


def snapshot(lo: Lowering, expr: Expr, type: Type) -> Expr:
    """Evaluates now, and returns what can be evaluated again and again."""
    if folding.is_plain(expr):
        return expr
    variable = Variable("", type)
    lo.out.append(Declare(variable, expr))
    return Read(variable)


def reusable(lo: Lowering, value: Value) -> Value:
    """For use several times over, with no assignment between."""
    if isinstance(value.expr, (Read, Const)) or value.declaration is not None:
        return value
    return replace(value, expr=snapshot(lo, value.expr, value.type))


def pin(lo: Lowering, place: Operand, *, checked: bool = True) -> Operand:
    """Evaluates the subscripts now, so that the place can be used several times and stays the same."""
    if isinstance(place, Local):
        return replace(place, path=tuple([snapshot(lo, index, S64) for index in place.path])) if place.path else place
    if isinstance(place, Memory):
        offset = snapshot(lo, place.checked if checked else place.offset, S64 if place.region else U64)
        return replace(place, offset=offset, checked=offset)
    if isinstance(place, Swizzle):
        return replace(place, vector=pin(lo, place.vector))
    if isinstance(place, Value) and not folding.is_plain(place.expr):
        return replace(place, expr=snapshot(lo, place.expr, place.type))
    return place


def temporary(lo: Lowering, type: Type, value: Expr | None = None) -> Local:
    variable = Variable("", type)
    lo.out.append(Declare(variable, value))
    return Local(type, variable)


def untracked(type: Type) -> Punned:
    """A private place whose contents we do not follow, such as a lane's share of a matrix."""
    return Punned(type, Variable("", type, escaped=True))
