"""The elements, fields and components of places and values."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import conversions, folding, places, pointers
from lanewise.frontends.cfamily.layout import is_complete, scalar_of
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import (
    NO_DEFAULTS,
    ZERO,
    Extent,
    Local,
    Memory,
    Operand,
    Punned,
    Reference,
    Swizzle,
    Value,
    opaque,
)
from lanewise.ir.nodes import (
    Checked,
    Const,
    Expr,
    Opaque,
    Region,
    Space,
)
from lanewise.ir.types import S32, S64, U64, Array, Matrix, Pointer, Record, Scalar, Type, Unknown, Vector

_COMPONENTS = {letter: index for letters in ("xyzw", "rgba", "stpq") for index, letter in enumerate(letters)}


def element(lo: Lowering, operand: Operand, index: Value, node: Node, subscript: Node) -> Operand:
    """`node` is what is subscripted."""
    type = operand.type
    if isinstance(type, Pointer):
        pointer = places.load(lo, operand, node)
        place = pointers.dereference(lo, pointers.advance(lo, pointer, index))
        if isinstance(place, Memory):
            is_first = isinstance(index.expr, Const) and index.expr.value == 0
            place.indices = pointer.indices if is_first and pointer.indices else (lo.site(subscript),)
        return place
    if isinstance(operand, Swizzle):
        operand = places.load(lo, operand, node)
    if isinstance(type, Matrix):
        places.discard(lo, index)
        return places.untracked(type.component)
    if not isinstance(type, (Array, Vector)):
        return _unknown_part(lo, operand, node, index)
    if isinstance(operand, Punned):
        places.discard(lo, index)
        return places.punned(operand, type.element)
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
    step = scaled(index.expr, index.type, stride, type.element)
    offset = checked = moved(place.offset, step, region)
    if region is not None and region.space is Space.SHARED and _is_inner(lo, place, region):
        name = place.extent.name if place.extent else region.name
        inside = _checked(lo, index.expr, type.count, name, subscript, region, region.defaults)
        checked = moved(place.checked, scaled(inside, index.type, stride, type.element), region)
    elif place.checked is not place.offset:
        checked = moved(place.checked, step, region)
    return replace(
        place, type=type.element, offset=offset, checked=checked, indices=(*place.indices, lo.site(subscript))
    )


def _is_inner(lo: Lowering, place: Memory, region: Region) -> bool:
    """An overrun of this array may stay inside the region, where the rule for regions would not see it."""
    if place.type is region.type:
        return False
    if not lo.language.has_pointers or (place.extent is not None and place.type is place.extent.type):
        return True
    # `tile[0][i]` is how C code walks over all of an array.
    start = place.extent.start if place.extent else ZERO
    return not (isinstance(place.offset, Const) and isinstance(start, Const) and place.offset.value == start.value)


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


def scaled(index: Expr, type: Scalar, stride: int, element: Type) -> Expr:
    if not is_complete(element):
        return Opaque((index,), "a type whose size is not known")
    return folding.binary("*", S64, folding.convert(index, type, S64), Const(stride))


def moved(offset: Expr, step: Expr, region: Region | None) -> Expr:
    if region is None:
        return folding.binary("+", U64, offset, folding.convert(step, S64, U64))
    return folding.binary("+", S64, offset, step)


def _part(lo: Lowering, value: Value, index: Expr, type: Type) -> Value:
    expr = folding.extract(value.expr, index, pure=value.declaration is not None)
    region = None
    if isinstance(type, Pointer) and isinstance(expr, Const) and isinstance(expr.value, int):
        region = lo.memory.find(expr.value)
    if value.declaration is not None and not isinstance(index, Const):
        expr = places.snapshot(lo, expr, type)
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
            places.discard(lo, index)
        return places.punned(operand, type)
    return opaque(type, cause, places.load(lo, operand, node), *indices)


def member(lo: Lowering, operand: Operand, name: str, node: Node) -> Operand:
    """A field, or a swizzle. `node` is what it is taken from."""
    type = operand.type
    if isinstance(type, Record):
        for number, field in enumerate(type.fields):
            if field.name == name:
                place = field_at(lo, operand, type, number)
                return (
                    pointers.dereference(lo, places.load(lo, place, node))
                    if isinstance(field.type, Reference)
                    else place
                )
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
        place = displaced(operand, field.offset, field.type)
        place.through_pointer &= record.alignment >= field.type.alignment  # A packed field needs none.
        if isinstance(field.type, Array) and place.region is not None and place.region.space is Space.SHARED:
            # `T rest[1];` at the end is how C gives a structure a tail of any length.
            is_tail = lo.language.has_pointers and number == len(record.fields) - 1 and (field.type.count or 0) <= 1
            place.type = replace(field.type, count=None) if is_tail else field.type
            place.extent = None if is_tail else Extent(f"{place.region.name}.{field.name}", field.type, place.offset)
        return place
    is_union = isinstance(record, Class) and record.is_union
    if isinstance(operand, Local) and not is_union:
        return Local(field.type, operand.variable, (*operand.path, Const(number)), defaults=operand.defaults)
    if isinstance(operand, (Local, Punned)):
        return places.punned(operand, field.type)
    assert isinstance(operand, Value)
    if is_union:
        return Value(Opaque((operand.expr,), places.PUNNED), field.type, declaration=operand.declaration)
    return _part(lo, operand, Const(number), field.type)


def stepped(place: Memory, index: Value, stride: int, type: Type) -> Memory:
    """`index` times `stride` bytes further on, unchecked."""
    step = scaled(index.expr, index.type if isinstance(index.type, Scalar) else S64, stride, type)
    offset = moved(place.checked, step, place.region)
    return replace(place, type=type, offset=offset, checked=offset)


def displaced(place: Memory, bytes: int, type: Type) -> Memory:
    offset = moved(place.offset, Const(bytes), place.region)
    checked = offset if place.checked is place.offset else moved(place.checked, Const(bytes), place.region)
    return replace(place, type=type, offset=offset, checked=checked)


def component(lo: Lowering, vector: Operand, number: int, node: Node) -> Operand:
    type = vector.type
    if not isinstance(type, Vector):
        return vector
    if isinstance(vector, Memory):
        return displaced(vector, number * type.element.size, type.element)
    if isinstance(vector, Local):
        return Local(type.element, vector.variable, (*vector.path, Const(number)))
    if isinstance(vector, Punned):
        return places.punned(vector, type.element)
    if isinstance(vector, Swizzle) and vector.entries:
        return vector.entries[number]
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


def load_swizzle(lo: Lowering, swizzle: Swizzle, node: Node) -> Value:
    vector, components, element = swizzle.vector, swizzle.components, scalar_of(swizzle.type)
    assert element is not None
    if swizzle.entries:
        return Value(folding.make([places.load(lo, entry, node).expr for entry in swizzle.entries]), swizzle.type)
    if isinstance(vector, Memory) and isinstance(vector.type, Vector):
        first, count = min(components), max(components) - min(components) + 1
        if len(set(components)) < count:
            pinned = places.pin(lo, vector)
            loaded = [places.load(lo, component(lo, pinned, number, node), node).expr for number in components]
            return Value(folding.make(loaded), swizzle.type)
        vector = displaced(vector, first * element.size, lo.language.vector(element, count))
        components = tuple([number - first for number in components])
    value = places.load(lo, vector, node)
    if isinstance(value.expr, Opaque):
        return Value(value.expr, swizzle.type)
    value = places.reusable(lo, value)
    return Value(
        folding.make([places.load(lo, component(lo, value, at, node), node).expr for at in components]), swizzle.type
    )


def store_swizzle(lo: Lowering, swizzle: Swizzle, value: Value, node: Node) -> None:
    value = replace(value, expr=places.snapshot(lo, value.expr, value.type))
    pinned = places.pin(lo, swizzle)
    for number in range(len(swizzle.entries or swizzle.components)):
        places.store(
            lo, component(lo, pinned, number, node), places.load(lo, component(lo, value, number, node), node), node
        )
