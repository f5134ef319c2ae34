"""Taking addresses, following pointers, and moving them."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.values import offsets, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import (
    Callee,
    Local,
    Memory,
    Operand,
    Proxy,
    Punned,
    Swizzle,
    Value,
    VolatilePointer,
)
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.nodes import (
    Binary,
    Checked,
    Const,
    Convert,
    Expr,
    Opaque,
    Unary,
)
from lanewise.ir.types import S64, U64, Array, Pointer, Scalar, Type, Unknown


def address_of(lo: Emitter, place: Operand) -> Value:
    type = Pointer(place.type)
    if isinstance(place, Memory):
        expr = place.offset
        if place.region is not None:
            expr = build.binary("+", U64, Const(place.region.base), build.convert(expr, S64, U64))
        type = VolatilePointer(place.type) if place.volatile else type
        return Value(expr, type, place.region, None, place.indices, extent=place.extent)
    if isinstance(place, Value):
        if isinstance(place.type, Callee):
            return place
        if place.declaration is not None:
            lo.doubts.assigned.add(place.declaration)
        place = storage.temporary(lo, place.type, place.expr)
    elif isinstance(place, Swizzle | Proxy):
        place = storage.temporary(lo, place.type)
    if isinstance(place, Local) and place.path and isinstance(last := place.path[-1], Checked):
        place = replace(place, path=(*place.path[:-1], last.index))  # One past the end is a valid address.
    if isinstance(place, Punned):
        place = replace(place, last=None)
    return Value(Opaque((), storage.ADDRESS), type, target=place)


def is_set(pointer: Value) -> Expr:
    """Whether it is not null. The address that we give a kernel's argument says nothing of that."""
    if pointer.target is not None:
        return ONE
    if known(pointer) == 0 or (isinstance(pointer.expr, Const) and pointer.region and not pointer.region.nullable):
        return build.unary("nonnull", U64, pointer.expr)
    return Unary("nonnull", U64, pointer.expr)


def decay(lo: Emitter, array: Operand, type: Array) -> Value:
    """A pointer to the first element."""
    if isinstance(array, Local):
        return address_of(lo, Local(type.element, array.variable, (*array.path, ZERO)))
    if isinstance(array, Value):
        if array.declaration is not None and array.declaration in lo.doubts.writable:
            lo.doubts.assigned.add(array.declaration)
        return decay(lo, storage.temporary(lo, type, array.expr), type)
    return address_of(lo, replace(array, type=type.element))


def dereference(lo: Emitter, pointer: Value) -> Operand:
    type = pointer.type.target if isinstance(pointer.type, Pointer) else Unknown("")
    if (target := pointer.target) is not None:
        return _private(lo, target, type)
    if isinstance(pointer.type, Callee):
        return pointer
    if lo.is_host or not isinstance(pointer.type, Pointer):
        storage.discard(lo, pointer)
        return storage.untracked(type)
    offset, region = pointer.expr, pointer.region
    if region is not None:
        offset = _from_base(offset, region.base)
    volatile = isinstance(pointer.type, VolatilePointer)
    return Memory(type, region, offset, offset, pointer.indices, volatile, lo.rules.has_pointers, pointer.extent)


def _private(lo: Emitter, target: Local | Punned, type: Type) -> Local | Punned:
    """In a plain array, what a pointer reaches is checked."""
    array = target.variable.type
    if not isinstance(target, Local) or not _ends_in_subscript(target) or lo.context is None:
        return target if target.type == type else storage.punned(target, type)
    assert isinstance(array, Array)
    last = build.binary("+", S64, target.path[0], Const(max(type.size - 1, 0) // max(array.stride, 1)))
    if array.count is not None and not (isinstance(last, Const) and last.value in range(array.count)):
        last = Checked(last, array.count, target.variable.name, lo.context.site)
    if target.type == type:
        return replace(target, path=(last,))
    return replace(storage.punned(target, type), last=last if isinstance(last, Checked) else None)


def _from_base(pointer: Expr, base: int) -> Expr:
    if isinstance(pointer, Binary) and pointer.operator == "+" and pointer.type == U64:
        step = pointer.right
        signed = step.operand if isinstance(step, Convert) and step.source == S64 else None
        return build.binary("+", S64, _from_base(pointer.left, base), signed or build.convert(step, U64, S64))
    return build.binary("-", S64, build.convert(pointer, U64, S64), Const(base))


def advance(lo: Emitter, pointer: Value, count: Value, *, backward: bool = False) -> Value:
    assert isinstance(pointer.type, Pointer)
    element = pointer.type.target
    steps = build.convert(count.expr, count.type, S64) if isinstance(count.type, Scalar) else count.expr
    if backward:
        steps = build.unary("-", S64, steps)
    if isinstance(steps, Const) and steps.value == 0:
        return replace(pointer, declaration=None)
    if (target := pointer.target) is None:
        size = 1 if isinstance(element, Unknown) and element.name == "void" else element.size
        step = offsets.scaled(steps, S64, size, element) if element.size or not size else steps
        return Value(offsets.moved(pointer.expr, step, None), pointer.type, pointer.region, extent=pointer.extent)
    if isinstance(target, Local) and _ends_in_subscript(target) and (each := _elements_in(element, target.type)):
        steps = build.binary("*", S64, steps, Const(each))
        index = storage.snapshot(lo, build.binary("+", S64, target.path[-1], steps), S64)
        return Value(pointer.expr, pointer.type, target=replace(target, path=(*target.path[:-1], index)))
    step = storage.snapshot(lo, build.binary("*", S64, steps, Const(element.size)), S64)
    moved = storage.punned(target, element, step if element.size else None)
    return Value(pointer.expr, pointer.type, target=moved)


def _elements_in(pointed: Type, element: Type) -> int:
    """0: no whole number of them."""
    if pointed == element:
        return 1
    return pointed.size // element.size if element.size and pointed.size % element.size == 0 else 0


def _ends_in_subscript(place: Local) -> bool:
    """It is an element of a variable that is a plain array, so its neighbours have the next indices."""
    type = place.variable.type
    return len(place.path) == 1 and isinstance(type, Array) and type.element == place.type
