"""Reading and writing places."""

from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.values import offsets, pointers, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import (
    STORED_BOOL,
    Columns,
    Local,
    Memory,
    Operand,
    Proxy,
    Punned,
    Swizzle,
    Value,
    ValueArray,
    opaque,
)
from lanewise.ir import build
from lanewise.ir.arithmetic import wrap
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Bits, WithBits
from lanewise.ir.layout import Packing, is_complete, scalar_of, vector_of
from lanewise.ir.nodes import (
    Access,
    Alignment,
    Assign,
    Const,
    Demand,
    Evaluate,
    Expr,
    Extract,
    Opaque,
    Read,
    Region,
    Space,
)
from lanewise.ir.operations import PrivateOperand
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, Array, BitField, Pointer, Scalar, Strided, Type, Unknown, Vector


def whole(region: Region, type: Type, *, volatile: bool = False) -> Memory:
    return Memory(type, region, ZERO, ZERO, volatile=volatile)


def is_assignable(operand: Operand) -> bool:
    return isinstance(operand, Local) and not operand.variable.read_only


def load(lo: Emitter, operand: Operand, site: Site) -> Value:
    """`site` is where the place is written."""
    if type(operand) is Value:
        return operand
    if lo.rules.has_pointers and isinstance(operand.type, Array) and decays(lo, operand.type):
        return pointers.decay(lo, operand, operand.type)
    return contents(lo, operand, site)


def decays(lo: Emitter, type: Type) -> bool:
    return isinstance(type, Array) and lo.rules.has_pointers and not isinstance(type, ValueArray | Columns)


def chosen(lo: Emitter, operand: Operand) -> Operand:
    """For `c ? a : b`, the place in place of its value."""
    place = lo.choices.pop(operand.expr, None) if isinstance(operand, Value) else None
    return place() if place else operand


def contents(lo: Emitter, operand: Operand, site: Site) -> Value:
    """Even of an array."""
    if isinstance(operand, Value):
        return operand
    type = operand.type.whole if operand.type.__class__ is BitField else operand.type
    if isinstance(operand, Local):
        return of_local(operand, type)
    if (unit := _unit_of(operand)) is not None and isinstance(operand.type, BitField):
        return Value(_bit_field(contents(lo, unit, site).expr, operand.type), type)
    if isinstance(operand, Memory):
        return _as_held(lo, access(lo, "load", operand, site), type)
    if isinstance(operand, Punned):
        _check(lo, operand)
        if operand.offset is not None:
            bits = Bits(storage.type_at(operand.variable.type, operand.path))
            return Value(build.computed(bits, operand.type, _read(operand), operand.offset, cause=storage.PUNNED), type)
        if operand.variable.escaped:
            return opaque(type, "a value that is not tracked", varying=True)
        return Value(Opaque((_read(operand),), storage.PUNNED), type)
    return operand.read() if isinstance(operand, Proxy) else _load_swizzle(lo, operand, site)


def _unit_of(place: Operand) -> Memory | Punned | None:
    """The whole number that a bit field lies in. In shared memory, the quick run follows the field's own value."""
    field = place.type
    if not isinstance(field, BitField) or field.start + field.width > field.bits or field.kind == "bool":
        return None
    if isinstance(place, Memory) and place.region is not None and place.region.space is not Space.SHARED:
        return replace(place, type=field.whole)
    return replace(place, type=field.whole) if isinstance(place, Punned) else None


def _bit_field(unit: Expr, field: BitField) -> Expr:
    raised = build.binary("<<", field.whole, unit, Const(field.bits - field.width - field.start))
    return build.binary(">>", field.whole, raised, Const(field.bits - field.width))


def _as_held(lo: Emitter, loaded: Expr, type: Type) -> Value:
    if scalar_of(type) is STORED_BOOL:
        flags = lo.rules.vector(BOOL, type.count) if isinstance(type, Vector) else BOOL
        return Value(build.convert(loaded, STORED_BOOL, BOOL), flags)
    return Value(loaded, unstrided(lo, type) if isinstance(type, Strided) else type)


def unstrided(lo: Emitter, type: Strided) -> Vector | Columns:
    """As a variable holds it."""
    if isinstance(type.element, Scalar):
        return lo.rules.vector(type.element, type.count or 0)
    assert isinstance(type.element, Strided)
    column = unstrided(lo, type.element)
    return Columns(column, type.count, column.alignment)


def _check(lo: Emitter, place: Punned) -> None:
    if place.last is not None:
        lo.out.append(Evaluate(replace(place.last)))


def of_local(place: Local, type: Type) -> Value:
    return Value(_read(place) if place.path else Read(place.variable), type, place.region)


def _read(place: Local | Punned) -> Expr:
    expr: Expr = Read(place.variable)
    for index in place.path:
        expr = Extract(expr, index)
    return expr


def store(lo: Emitter, place: Operand, value: Value, site: Site) -> None:
    """`value` has the place's type."""
    # A launch's configuration points to its own attributes, and nothing on the host writes its sizes that way.
    if not (lo.is_host and isinstance(place, Local) and value.target and value.target.variable is place.variable):
        value = value if value.target is None else replace(value, expr=storage.escape(value))
    if lo.rules.has_pointers and _is_lost(lo, place):
        storage.halt(lo, "it cannot tell where this store goes", site)
    if isinstance(place, Punned):
        _check(lo, place)
    if isinstance(field := place.type, BitField) and isinstance(unit := _unit_of(place), Punned):
        place, value = unit, _with_bit_field(contents(lo, unit, site).expr, field, value.expr)
    if isinstance(place, Local):
        if place.region is not None and value.region is not place.region:
            lo.doubts.multi_region.add(place.declaration)
        lo.out.append(Assign(place.variable, value.expr, place.path))
    elif isinstance(place, Memory):
        lo.out.append(Evaluate(access(lo, "store", place, site, value.expr)))
    elif isinstance(place, Punned) and place.offset is not None:
        holder, operands = storage.type_at(place.variable.type, place.path), (_read(place), place.offset, value.expr)
        function = WithBits(place.type, site, "" if place.path else place.variable.name)
        changed = build.computed(function, holder, *operands, cause=storage.PUNNED)
        lo.out.append(Assign(place.variable, changed, place.path))
    elif isinstance(place, Punned) and place.variable.escaped and not place.variable.name:
        storage.give_away(lo, value)
    elif isinstance(place, Punned):
        lo.out.append(Assign(place.variable, Opaque((_read(place), value.expr), storage.PUNNED), place.path))
    elif isinstance(place, Swizzle):
        _store_swizzle(lo, place, value, site)
    elif isinstance(place, Proxy):
        place.write(value)
    else:
        if place.declaration is not None:
            lo.doubts.assigned.add(place.declaration)
        storage.give_away(lo, value)


def _with_bit_field(unit: Expr, field: BitField, new: Expr) -> Value:
    type, mask = field.whole, (1 << field.width) - 1 << field.start
    kept = build.binary("&", type, unit, Const(wrap(~mask, type)))
    put = build.binary("&", type, build.binary("<<", type, new, Const(field.start)), Const(wrap(mask, type)))
    return Value(build.binary("|", type, kept, put), type)


def _is_lost(lo: Emitter, place: Operand) -> bool:
    """It stands for a place that we lost: one of a choice, or memory that is seen through a type that we lack."""
    if isinstance(place, Value):
        return place.declaration is None
    if (
        isinstance(place, Punned)
        and place.offset is None
        and (isinstance(place.type, Unknown) or not place.variable.name)
    ):
        return True
    return isinstance(place, Local | Punned) and place.variable in lo.copies


def access(
    lo: Emitter, kind: Literal["load", "store", "atomic"], place: Memory, site: Site, value: Expr | None = None
) -> Access:
    lo.touches_shared |= place.region is not None and place.region.space is Space.SHARED
    type, address, alignment = place.type, place.checked, None
    if not is_complete(type):
        address = Opaque((address,), "a type whose size is not known")
    elif place.through_pointer and type.alignment > 1:
        what = f"a {type.size}-byte access" if type.size == type.alignment else "the type"
        alignment = Alignment(type.alignment, what.replace("a 8", "an 8"), not lo.rules.bears_misalignment)
    return Access(
        site=site,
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


def demanding(
    lo: Emitter, place: Operand, space: Space, site: Site, instruction: str, *, spans_cluster: bool = False
) -> Operand:
    """For an instruction that takes only this kind of memory."""
    refuse_private(lo, place, site, instruction)
    return replace(place, demand=Demand(space, instruction, spans_cluster)) if isinstance(place, Memory) else place


def refuse_private(lo: Emitter, place: Operand, site: Site, instruction: str) -> None:
    """A place without a name is one that we lost track of."""
    if isinstance(place, (Local, Punned)) and place.variable.name and not isinstance(place.variable.type, Unknown):
        lo.operation(site, PrivateOperand(instruction, place.variable.name))


def component(lo: Emitter, vector: Operand, number: int, site: Site) -> Operand:
    type = vector.type
    if not isinstance(type, Vector):
        return vector
    if isinstance(vector, Memory):
        return offsets.displaced(vector, number * type.element.size, type.element)
    if isinstance(vector, Local):
        return Local(type.element, vector.variable, (*vector.path, Const(number)))
    if isinstance(vector, Punned):
        return storage.punned(vector, type.element, Const(number * type.element.size))
    if isinstance(vector, Swizzle) and vector.entries:
        return vector.entries[number]
    if isinstance(vector, Swizzle):
        return component(lo, vector.vector, vector.components[number], site)
    if isinstance(vector, Proxy):
        return vector.part(Const(number), type.element)
    return part_of(lo, vector, Const(number), type.element)


def part_of(lo: Emitter, value: Value, index: Expr, type: Type) -> Value:
    expr = build.extract(value.expr, index, pure=value.declaration is not None)
    region = None
    if isinstance(type, Pointer) and isinstance(expr, Const) and isinstance(expr.value, int):
        region = lo.memory.find(expr.value)
    if value.declaration is not None and not isinstance(index, Const):
        expr = storage.snapshot(lo, expr, type)
    return Value(expr, type, region, declaration=value.declaration)


def _load_swizzle(lo: Emitter, swizzle: Swizzle, site: Site) -> Value:
    vector, components, element = swizzle.vector, swizzle.components, scalar_of(swizzle.type)
    assert element is not None
    if swizzle.entries:
        return Value(build.make([load(lo, entry, site).expr for entry in swizzle.entries]), swizzle.type)
    if isinstance(vector, Memory) and isinstance(vector.type, Vector):
        first, count = min(components), max(components) - min(components) + 1
        if len(set(components)) < count:
            pinned = storage.pin(lo, vector)
            loaded = [load(lo, component(lo, pinned, number, site), site).expr for number in components]
            return Value(build.make(loaded), swizzle.type)
        vector = offsets.displaced(vector, first * element.size, vector_of(element, count, Packing.SCALAR))
        components = tuple([number - first for number in components])
    value = load(lo, vector, site)
    if build.is_lost(value.expr):
        return Value(value.expr, swizzle.type)
    value = storage.reusable(lo, value)
    return Value(build.make([load(lo, component(lo, value, at, site), site).expr for at in components]), swizzle.type)


def _store_swizzle(lo: Emitter, swizzle: Swizzle, value: Value, site: Site) -> None:
    value = replace(value, expr=storage.snapshot(lo, value.expr, value.type))
    pinned = storage.pin(lo, swizzle)
    for number in range(len(swizzle.entries or swizzle.components)):
        store(lo, component(lo, pinned, number, site), load(lo, component(lo, value, number, site), site), site)
