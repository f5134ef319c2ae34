"""Reading and writing places, and finding their parts and addresses."""

from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import conversions, folding
from lanewise.frontends.cfamily.layout import is_complete, scalar_of
from lanewise.frontends.cfamily.scopes import Class, Closure
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import (
    NO_DEFAULTS,
    ZERO,
    Local,
    Memory,
    Operand,
    Punned,
    Reference,
    Swizzle,
    Value,
    VolatilePointer,
    opaque,
)
from lanewise.ir.nodes import (
    Access,
    Alignment,
    Assign,
    Binary,
    Checked,
    Const,
    Convert,
    Declare,
    Evaluate,
    Expr,
    Extract,
    Opaque,
    Read,
    Region,
    Space,
    Variable,
)
from lanewise.ir.types import S32, S64, U64, Array, Matrix, Pointer, Record, Scalar, Type, Unknown, Vector

_PUNNED = "a variable that is read as another type"
_COMPONENTS = {letter: index for letters in ("xyzw", "rgba", "stpq") for index, letter in enumerate(letters)}


def whole(region: Region, type: Type, *, volatile: bool = False) -> Memory:
    return Memory(type, region, ZERO, ZERO, volatile=volatile)


def load(lo: Lowering, operand: Operand, node: Node) -> Value:
    """`node` is where the place is written."""
    type = operand.type
    if isinstance(operand, Value):
        return operand
    if isinstance(type, Array) and lo.language.has_pointers:
        return decay(lo, operand, type)
    if isinstance(operand, Local):
        expr: Expr = Read(operand.variable)
        for index in operand.path:
            expr = Extract(expr, index)
        return Value(expr, type, operand.region)
    if isinstance(operand, Memory):
        return Value(access(lo, "load", operand, node), type)
    if isinstance(operand, Punned):
        if operand.variable.escaped:
            return opaque(type, "a value that is not tracked", varying=True)
        return Value(Opaque((Read(operand.variable),), _PUNNED), type)
    return _load_swizzle(lo, operand, node)


def store(lo: Lowering, place: Operand, value: Value, node: Node) -> None:
    """`value` has the place's type."""
    escape(value)
    if isinstance(place, Local):
        if place.region is not None and value.region is not place.region:
            lo.unit.roaming.add(place.declaration)
        if isinstance(value.type, Closure):
            lo.callees.setdefault(place.variable, []).append(value.type)
        lo.out.append(Assign(place.variable, value.expr, place.path))
    elif isinstance(place, Memory):
        lo.out.append(Evaluate(access(lo, "store", place, node, value.expr)))
    elif isinstance(place, Punned) and place.variable.escaped:
        discard(lo, value)
    elif isinstance(place, Punned):
        lo.out.append(Assign(place.variable, Opaque((Read(place.variable), value.expr), _PUNNED)))
    elif isinstance(place, Swizzle):
        _store_swizzle(lo, place, value, node)
    else:
        if place.declaration is not None:
            lo.unit.assigned.add(place.declaration)
        discard(lo, value)


def access(
    lo: Lowering, kind: Literal["load", "store", "atomic"], place: Memory, node: Node, value: Expr | None = None
) -> Access:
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
        indices=place.indices,
        volatile=place.volatile,
    )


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


# Parts


def element(lo: Lowering, operand: Operand, index: Value, node: Node, subscript: Node) -> Operand:
    """`node` is what is subscripted."""
    type = operand.type
    if isinstance(type, Pointer):
        pointer = load(lo, operand, node)
        place = dereference(lo, advance(lo, pointer, index))
        if isinstance(place, Memory):
            is_first = isinstance(index.expr, Const) and index.expr.value == 0
            place.indices = pointer.indices if is_first and pointer.indices else (lo.site(subscript),)
        return place
    if isinstance(operand, Swizzle):
        operand = load(lo, operand, node)
    if isinstance(type, Matrix):
        discard(lo, index)
        return untracked(type.component)
    if not isinstance(type, (Array, Vector)):
        return _unknown_part(lo, operand, node, index)
    if isinstance(operand, Punned):
        discard(lo, index)
        return Punned(type.element, operand.variable)
    if not isinstance(index.type, Scalar) or index.type.kind == "float":
        index = conversions.convert(lo, index, S32, subscript)
    if isinstance(operand, Memory):
        return _element_in_memory(lo, operand, type, index, node, subscript)
    if isinstance(operand, Local):
        checked = _checked(lo, index.expr, type.count, operand.variable.name, subscript, None, operand.defaults)
        return Local(type.element, operand.variable, (*operand.path, checked), defaults=operand.defaults)
    assert isinstance(operand, Value)
    return _part(lo, operand, _checked(lo, index.expr, type.count, lo.word(node), subscript), type.element)


def _element_in_memory(
    lo: Lowering, place: Memory, type: Array | Vector, index: Value, node: Node, subscript: Node
) -> Memory:
    assert isinstance(index.type, Scalar)
    stride = type.stride if isinstance(type, Array) else type.element.size
    region = place.region
    step = _scaled(index.expr, index.type, stride, type.element)
    offset = checked = _moved(place.offset, step, region)
    if region is not None and region.space is Space.SHARED and _is_inner(lo, place, region):
        inside = _checked(lo, index.expr, type.count, region.name, subscript, region, region.defaults)
        checked = _moved(place.checked, _scaled(inside, index.type, stride, type.element), region)
    elif place.checked is not place.offset:
        checked = _moved(place.checked, step, region)
    indices = (*place.indices, lo.site(subscript))
    return Memory(type.element, region, offset, checked, indices, place.volatile, place.through_pointer)


def _is_inner(lo: Lowering, place: Memory, region: Region) -> bool:
    """An overrun of this array may stay inside the region, where the rule for regions would not see it."""
    if place.type is region.type:
        return False
    # `tile[0][i]` is how C code walks over all of an array.
    return not (lo.language.has_pointers and isinstance(place.offset, Const) and place.offset.value == 0)


def _checked(
    lo: Lowering,
    index: Expr,
    count: int | None,
    name: str,
    node: Node,
    region: Region | None = None,
    defaults: frozenset[str] = NO_DEFAULTS,
) -> Expr:
    if count is None or (isinstance(index, Const) and isinstance(index.value, int) and 0 <= index.value < count):
        return index
    return Checked(index, count, name, lo.site(node), region, defaults)


def _scaled(index: Expr, type: Scalar, stride: int, element: Type) -> Expr:
    if not is_complete(element):
        return Opaque((index,), "a type whose size is not known")
    return folding.binary("*", S64, folding.convert(index, type, S64), Const(stride))


def _moved(offset: Expr, step: Expr, region: Region | None) -> Expr:
    if region is None:
        return folding.binary("+", U64, offset, folding.convert(step, S64, U64))
    return folding.binary("+", S64, offset, step)


def _part(lo: Lowering, value: Value, index: Expr, type: Type) -> Value:
    expr = folding.extract(value.expr, index, pure=value.declaration is not None)
    region = None
    if isinstance(type, Pointer) and isinstance(expr, Const) and isinstance(expr.value, int):
        region = lo.memory.find(expr.value)
    if value.declaration is not None and not isinstance(index, Const):
        expr = snapshot(lo, expr, type)
    return Value(expr, type, region, declaration=value.declaration)


def _unknown_part(lo: Lowering, operand: Operand, node: Node, *indices: Value) -> Operand:
    """A part of something whose type we do not know."""
    type = Unknown(operand.type.name if isinstance(operand.type, Unknown) else "")
    cause = f"`{type.name}`, which is not modelled" if type.name else "a type that is not known"
    if isinstance(operand, Memory):
        offset = Opaque((operand.offset, *[index.expr for index in indices]), cause)
        return Memory(type, operand.region, offset, offset)
    if isinstance(operand, (Local, Punned)):
        for index in indices:
            discard(lo, index)
        return Punned(type, operand.variable)
    return opaque(type, cause, load(lo, operand, node), *indices)


def member(lo: Lowering, operand: Operand, name: str, node: Node) -> Operand:
    """A field, or a swizzle. `node` is what it is taken from."""
    type = operand.type
    if isinstance(type, Record):
        for number, field in enumerate(type.fields):
            if field.name == name:
                place = field_at(lo, operand, type, number)
                return dereference(lo, load(lo, place, node)) if isinstance(field.type, Reference) else place
            if not field.name and isinstance(field.type, Record) and has_field(field.type, name):
                return member(lo, field_at(lo, operand, type, number), name, node)
    elif isinstance(type, (Vector, Scalar)):
        count = type.count if isinstance(type, Vector) else 1
        components = tuple([_COMPONENTS.get(letter, count) for letter in name])
        if components and max(components) < count:
            return _swizzle(lo, operand, type, components, node)
    return _unknown_part(lo, operand, node)


def has_field(record: Record, name: str) -> bool:
    return any(
        field.name == name or (not field.name and isinstance(field.type, Record) and has_field(field.type, name))
        for field in record.fields
    )


def field_at(lo: Lowering, operand: Operand, record: Record, number: int) -> Operand:
    field = record.fields[number]
    if isinstance(operand, Memory):
        if not all(is_complete(earlier.type) for earlier in record.fields[:number]):
            unknown = Opaque((operand.offset,), "a type whose size is not known")
            return Memory(field.type, operand.region, unknown, unknown)
        return displaced(operand, field.offset, field.type)
    is_union = isinstance(record, Class) and record.is_union
    if isinstance(operand, Local) and not is_union:
        return Local(field.type, operand.variable, (*operand.path, Const(number)), defaults=operand.defaults)
    if isinstance(operand, (Local, Punned)):
        return Punned(field.type, operand.variable)
    assert isinstance(operand, Value)
    if is_union:
        return Value(Opaque((operand.expr,), _PUNNED), field.type, declaration=operand.declaration)
    return _part(lo, operand, Const(number), field.type)


def stepped(place: Memory, index: Value, stride: int, type: Type) -> Memory:
    """`index` times `stride` bytes further on, unchecked."""
    step = _scaled(index.expr, index.type if isinstance(index.type, Scalar) else S64, stride, type)
    offset = _moved(place.checked, step, place.region)
    return Memory(type, place.region, offset, offset, place.indices, place.volatile, place.through_pointer)


def displaced(place: Memory, bytes: int, type: Type) -> Memory:
    offset = _moved(place.offset, Const(bytes), place.region)
    checked = offset if place.checked is place.offset else _moved(place.checked, Const(bytes), place.region)
    return Memory(type, place.region, offset, checked, place.indices, place.volatile, place.through_pointer)


def component(lo: Lowering, vector: Operand, number: int, node: Node) -> Operand:
    type = vector.type
    if not isinstance(type, Vector):
        return vector
    if isinstance(vector, Memory):
        return displaced(vector, number * type.element.size, type.element)
    if isinstance(vector, Local):
        return Local(type.element, vector.variable, (*vector.path, Const(number)))
    if isinstance(vector, Punned):
        return Punned(type.element, vector.variable)
    if isinstance(vector, Swizzle):
        return component(lo, vector.vector, vector.components[number], node)
    return _part(lo, vector, Const(number), type.element)


def _swizzle(lo: Lowering, operand: Operand, type: Vector | Scalar, components: tuple[int, ...], node: Node) -> Operand:
    if len(components) == 1:
        return component(lo, operand, components[0], node)
    element = type.element if isinstance(type, Vector) else type
    result = lo.language.vector(element, len(components))
    first = components[0]
    if isinstance(operand, Memory) and components == tuple(range(first, first + len(components))):
        return displaced(operand, first * element.size, result)
    return Swizzle(result, operand, components)


def _load_swizzle(lo: Lowering, swizzle: Swizzle, node: Node) -> Value:
    vector, components, element = swizzle.vector, swizzle.components, scalar_of(swizzle.type)
    assert element is not None
    if isinstance(vector, Memory) and isinstance(vector.type, Vector):
        first, count = min(components), max(components) - min(components) + 1
        if len(set(components)) < count:
            pinned = pin(lo, vector)
            parts = [load(lo, component(lo, pinned, number, node), node).expr for number in components]
            return Value(folding.make(parts), swizzle.type)
        vector = displaced(vector, first * element.size, lo.language.vector(element, count))
        components = tuple([number - first for number in components])
    value = load(lo, vector, node)
    if isinstance(value.expr, Opaque):
        return Value(value.expr, swizzle.type)
    value = reusable(lo, value)
    return Value(folding.make([load(lo, component(lo, value, at, node), node).expr for at in components]), swizzle.type)


def _store_swizzle(lo: Lowering, swizzle: Swizzle, value: Value, node: Node) -> None:
    value = replace(value, expr=snapshot(lo, value.expr, value.type))
    vector = pin(lo, swizzle.vector)
    for source, number in enumerate(swizzle.components):
        store(lo, component(lo, vector, number, node), load(lo, component(lo, value, source, node), node), node)


# Pointers


def address_of(lo: Lowering, place: Operand) -> Value:
    type = Pointer(place.type)
    if isinstance(place, Memory):
        expr = place.offset
        if place.region is not None:
            expr = folding.binary("+", U64, Const(place.region.base), folding.convert(expr, S64, U64))
        return Value(expr, VolatilePointer(place.type) if place.volatile else type, place.region, None, place.indices)
    if isinstance(place, Value):
        if isinstance(place.type, Closure):
            return place
        if place.declaration is not None:
            lo.unit.assigned.add(place.declaration)
        place = temporary(lo, place.type, place.expr)
    elif isinstance(place, Swizzle):
        place = temporary(lo, place.type)
    if isinstance(place, Local) and place.path and isinstance(last := place.path[-1], Checked):
        place = replace(place, path=(*place.path[:-1], last.index))  # One past the end is a valid address.
    return Value(Opaque((), "the address of a variable"), type, target=place)


def decay(lo: Lowering, array: Operand, type: Array) -> Value:
    """A pointer to the first element."""
    if isinstance(array, Local):
        return address_of(lo, Local(type.element, array.variable, (*array.path, ZERO)))
    if isinstance(array, Value):
        return decay(lo, temporary(lo, type, array.expr), type)
    return address_of(lo, replace(array, type=type.element))


def dereference(lo: Lowering, pointer: Value) -> Operand:
    type = pointer.type.target if isinstance(pointer.type, Pointer) else Unknown("")
    if (target := pointer.target) is not None:
        return target if target.type == type else Punned(type, target.variable)
    if isinstance(pointer.type, Closure):
        return pointer
    if lo.is_host or not isinstance(pointer.type, Pointer):
        discard(lo, pointer)
        return untracked(type)
    offset, region = pointer.expr, pointer.region
    if region is not None:
        offset = _from_base(offset, region.base)
    volatile = isinstance(pointer.type, VolatilePointer)
    return Memory(type, region, offset, offset, pointer.indices, volatile, lo.language.has_pointers)


def _from_base(pointer: Expr, base: int) -> Expr:
    if isinstance(pointer, Binary) and pointer.operator == "+" and pointer.type == U64:
        step = pointer.right
        signed = step.operand if isinstance(step, Convert) and step.source == S64 else None
        return folding.binary("+", S64, _from_base(pointer.left, base), signed or folding.convert(step, U64, S64))
    return folding.binary("-", S64, folding.convert(pointer, U64, S64), Const(base))


def advance(lo: Lowering, pointer: Value, count: Value, *, backward: bool = False) -> Value:
    assert isinstance(pointer.type, Pointer)
    element = pointer.type.target
    steps = folding.convert(count.expr, count.type, S64) if isinstance(count.type, Scalar) else count.expr
    if backward:
        steps = folding.unary("-", S64, steps)
    if isinstance(steps, Const) and steps.value == 0:
        return Value(pointer.expr, pointer.type, pointer.region, pointer.target, pointer.indices)
    if (target := pointer.target) is None:
        size = 1 if isinstance(element, Unknown) and element.name == "void" else element.size
        step = _scaled(steps, S64, size, element) if element.size or not size else steps
        return Value(_moved(pointer.expr, step, None), pointer.type, pointer.region)
    if isinstance(target, Local) and target.type == element and _ends_in_subscript(target):
        index = folding.binary("+", S64, target.path[-1], steps)
        return Value(pointer.expr, pointer.type, target=replace(target, path=(*target.path[:-1], index)))
    discard(lo, count)
    return Value(pointer.expr, pointer.type, target=Punned(element, target.variable))


def _ends_in_subscript(place: Local) -> bool:
    """It is an element of a variable that is a plain array, so its neighbours have the next indices."""
    type = place.variable.type
    return len(place.path) == 1 and isinstance(type, Array) and type.element == place.type
