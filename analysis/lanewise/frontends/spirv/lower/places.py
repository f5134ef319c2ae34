"""Operands as values and as pointers: loads, stores and access chains."""

from typing import Any, Literal

from msgspec.structs import replace

from lanewise.frontends.spirv.computation import LANE_SHARE, Malformed, cast, held, part_type, read_as, scalar
from lanewise.frontends.spirv.grammar import Decoration, MemoryAccess, Op, opcodes
from lanewise.frontends.spirv.lower.functions import CHAINS
from lanewise.frontends.spirv.lower.interface import global_variable, pointee
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Operand, Place, Step, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir import build
from lanewise.ir.build import NO_DEFAULTS, ZERO, Typed, known
from lanewise.ir.layout import is_complete
from lanewise.ir.nodes import (
    FLOAT,
    Access,
    Assign,
    Checked,
    Const,
    Evaluate,
    Expr,
    Opaque,
    Read,
    Region,
    Space,
    Variable,
)
from lanewise.ir.types import S64, U64, VOID, Array, Matrix, Pointer, Record, Scalar, Type, Vector

_UNTYPED_CHAINS = opcodes(
    "UntypedAccessChainKHR UntypedInBoundsAccessChainKHR UntypedPtrAccessChainKHR UntypedInBoundsPtrAccessChainKHR"
)
_POINTER_CHAINS = opcodes(
    "PtrAccessChain InBoundsPtrAccessChain UntypedPtrAccessChainKHR UntypedInBoundsPtrAccessChainKHR"
)


def operand(lo: Lowering, id: Id) -> Operand:
    if (found := lo.take(id)) is not None:
        return found
    definition = lo.module[id]
    if definition.opcode in (Op.Variable, Op.UntypedVariableKHR):
        lo.globals[id] = global_variable(lo, definition)
        return lo.globals[id]
    return Typed(varying(f"`{id}`, which is not modelled"), lo.declarations.type(definition.type))


def value(lo: Lowering, id: Id) -> Typed:
    found = operand(lo, id)
    return found if isinstance(found, Typed) else Typed(address_of(lo, found), Pointer(VOID))


def number(lo: Lowering, id: Id) -> int | None:
    return known(value(lo, id))


def place(lo: Lowering, id: Id) -> Place:
    found = operand(lo, id)
    if isinstance(found, Place):
        return found
    type = lo.declarations.type(pointee(lo, lo.module[id].type))
    address = known(found)
    if address is not None and (region := lo.memory.find(address)) and region.base == address:
        return Place(region, type)
    return Place(found.expr, type)


def offset_of(lo: Lowering, place: Place) -> Expr:
    return _address(lo, place, checked=0)


def address_of(lo: Lowering, place: Place) -> Expr:
    root = place.root
    if isinstance(root, Variable):
        root.escaped = True
    if isinstance(root, (Variable, Typed)):
        return varying("the address of a variable")
    offset = offset_of(lo, place)
    if not isinstance(root, Region):
        return offset
    return build.binary("+", U64, Const(root.base), build.convert(offset, S64, U64))


def access(
    lo: Lowering, kind: Literal["load", "store", "atomic"], place: Place, type: Type, *, is_start: bool = False
) -> Access:
    """`is_start`: the place is the first of several elements, whose extent the rules judge."""
    if isinstance(place.root, (Variable, Typed)):
        raise Malformed
    address = _address(lo, place, checked=len(place.steps) - is_start)
    if not is_complete(type):
        address = Opaque((address,), "a type whose size is not known")
    mask = lo.instruction.find("MemoryAccess")
    return Access(
        site=lo.site,
        context=lo.context,
        kind=kind,
        region=place.root if isinstance(place.root, Region) else None,
        address=address,
        type=type,
        volatile=mask is not None and bool(lo.instruction.operands[mask] & MemoryAccess.Volatile),
    )


def _address(lo: Lowering, place: Place, checked: int) -> Expr:
    """From the region's start, or else a pointer. The first `checked` indices must stay within their arrays."""
    root = place.root
    offset: Expr = ZERO
    for position, step in enumerate(place.steps):
        container, index = step.container, step.index
        if isinstance(container, Record):
            offset = build.binary("+", S64, offset, Const(container.fields[_field(index)].offset))
            continue
        if not isinstance(container, (Array, Vector)) or not is_complete(container.element):
            return Opaque((offset, index.expr), "a type whose size is not known")
        # An overrun of the outermost array leaves the region, which is checked anyway.
        if isinstance(root, Region) and root.space is Space.SHARED and 0 < position < checked:
            index = Typed(_checked(lo, step, root.name, place, root), index.type)
        stride = container.stride if isinstance(container, Array) else container.element.size
        offset = build.binary("+", S64, offset, build.binary("*", S64, cast(index, S64), Const(stride)))
    if isinstance(root, (Region, Variable, Typed)):
        return offset
    return build.binary("+", U64, root, build.convert(offset, S64, U64))


def _field(index: Typed) -> int:
    if (found := known(index)) is None or found < 0:
        raise Malformed
    return found


def _checked(lo: Lowering, step: Step, name: str, place: Place, region: Region | None = None) -> Expr:
    count, index = getattr(step.container, "count", None), known(step.index)
    if count is None or (index is not None and 0 <= index < count):
        return step.index.expr
    return Checked(step.index.expr, count, name, lo.site, region, place.defaults)


def _path(lo: Lowering, place: Place, name: str) -> tuple[list[Expr], Type | None]:
    """The indices into a private value, and the container of the last if that is no array, vector or structure."""
    path = [_checked(lo, step, name, place) for step in place.steps]
    last = place.steps[-1].container if place.steps else None
    return path, None if isinstance(last, (Array, Vector, Record)) else last


def load(lo: Lowering, place: Place, type: Type) -> Expr:
    root = place.root
    if not isinstance(root, (Variable, Typed)):
        node = access(lo, "load", place, _as_laid_out(place, type))
        # Compilers load a whole vector for a swizzle, whose other components need never have been written.
        node.replaces = isinstance(type, Vector) and lo.instruction.result in lo.frame.function.taken_apart
        return lo.snapshot(node, type)
    whole = root.expr if isinstance(root, Typed) else lo.settled.get(root) or Read(root)
    path, other = _path(lo, place, root.name if isinstance(root, Variable) else "")
    for index in path if other is None else path[:-1]:
        whole = build.extract(whole, index, pure=True)
    if isinstance(other, Matrix):
        whole = held(whole, path[-1], type)
    elif other is not None:
        whole = varying(FLOAT if isinstance(type, Scalar) and type.kind == "float" else LANE_SHARE, whole)
    if any(isinstance(index, Checked) for index in path):
        return lo.snapshot(whole, type)  # The check is an effect.
    return whole


def _as_laid_out(place: Place, type: Type) -> Type:
    """An ordinary matrix and its columns have their strides from the structure that holds them."""
    is_laid_out = isinstance(place.type, Array) and isinstance(type, (Array, Vector)) and place.type.count == type.count
    return place.type if is_laid_out else type


def store(lo: Lowering, place: Place, stored: Typed) -> None:
    root = place.root
    if isinstance(root, Typed):
        raise Malformed
    if not isinstance(root, Variable):
        node = access(lo, "store", place, _as_laid_out(place, stored.type))
        node.value = stored.expr
        lo.out.append(Evaluate(node))
        return
    path, other = _path(lo, place, root.name)
    if root in lo.settled and build.is_plain(stored.expr):
        lo.settled[root] = stored.expr
    lo.flush()
    if other is None or isinstance(other, Matrix):
        lo.out.append(Assign(root, stored.expr, tuple(path)))
    else:
        lo.out.append(Assign(root, Opaque((), LANE_SHARE), tuple(path[:-1])))


def _load(lo: Lowering, operands: list[Any]) -> None:
    lo.define(lo.instruction.result, Typed(load(lo, place(lo, operands[0]), lo.type), lo.type))


def _store(lo: Lowering, operands: list[Any]) -> None:
    target, stored = place(lo, operands[0]), value(lo, operands[1])
    if pointee(lo, lo.module[operands[0]].type) not in ("", lo.module[operands[1]].type):
        stored = Typed(varying("a value of the wrong type"), target.type)
    store(lo, target, stored)


def _copy(lo: Lowering, operands: list[Any]) -> None:
    target, source = place(lo, operands[0]), place(lo, operands[1])
    store(lo, target, Typed(load(lo, source, source.type), source.type))


def _variable(lo: Lowering, operands: list[Any]) -> None:
    id, type_id = lo.instruction.result, pointee(lo, lo.instruction.type)
    variable = Variable(lo.module.name(id), lo.declarations.type(type_id))
    if id in lo.unit.written_once:
        lo.settled[variable] = None
    found = Place(variable, variable.type, defaults=lo.declarations.sized_by.get(type_id, NO_DEFAULTS))
    lo.frame.operands[id] = found
    if len(operands) > 1:
        store(lo, found, value(lo, operands[1]))


def _chain(lo: Lowering, operands: list[Any]) -> None:
    opcode = lo.instruction.opcode
    is_untyped = opcode in _UNTYPED_CHAINS
    base_id, *indices = operands[is_untyped:]
    base = place(lo, base_id)
    type, steps = lo.declarations.type(operands[0]) if is_untyped else base.type, list(base.steps)
    if opcode in _POINTER_CHAINS:
        stride = lo.module.decoration(lo.module[base_id].type, Decoration.ArrayStride)
        element = value(lo, indices.pop(0))
        signed = read_as(scalar(element.type), "int")
        steps.append(Step(Typed(cast(element, signed), signed), Array(type, None, stride[0] if stride else type.size)))
    for id in indices:
        index = value(lo, id)
        if not isinstance(index.type, Scalar):
            raise Malformed
        steps.append(Step(index, type))
        if isinstance(type, (Array, Vector, Record)):
            type = part_type(type, _field(index) if isinstance(type, Record) else 0)
        else:
            type = lo.declarations.type(pointee(lo, lo.instruction.type))
    lo.define(lo.instruction.result, replace(base, type=type, steps=tuple(steps)))


def _copy_object(lo: Lowering, operands: list[Any]) -> None:
    lo.define(lo.instruction.result, operand(lo, operands[0]))


HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(CHAINS | _UNTYPED_CHAINS, _chain),
    Op.Load: _load,
    Op.Store: _store,
    Op.CopyMemory: _copy,
    Op.Variable: _variable,
    Op.CopyObject: _copy_object,
}
