"""Conversions between types, and values that are made of parts."""

from collections.abc import Iterator

from msgspec.structs import replace

from lanewise.frontends.cfamily.values import matrices, places, pointers, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import (
    AUTO,
    Aggregate,
    Callee,
    Columns,
    Memory,
    Operand,
    Special,
    Value,
    opaque,
    unmodelled,
)
from lanewise.ir import build
from lanewise.ir.build import ZERO, known
from lanewise.ir.functions import WithBits
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.nodes import FLOAT, Const, Constant, Expr, Make, Opaque, Unmodelled
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BOOL,
    S32,
    U64,
    Array,
    BitField,
    Matrix,
    Pointer,
    Record,
    Scalar,
    Strided,
    Type,
    Unknown,
    Vector,
)

MAX_TRACKED_ELEMENTS = 1 << 16


def convert(lo: Emitter, value: Value, to: Type, site: Site) -> Value:
    source = value.type
    if source is to or to is AUTO:
        return value
    if to.__class__ is BitField:
        return Value(_truncated(convert(lo, value, to.whole, site).expr, to), to.whole)
    if isinstance(to, Scalar):
        if isinstance(source, Scalar):
            return Value(lo.rules.convert(value.expr, source, to), to, value.region, None, value.indices)
    elif isinstance(source, Callee) or (isinstance(to, Pointer) and to.target is AUTO and isinstance(source, Pointer)):
        return value
    if isinstance(to, Strided):
        return replace(convert(lo, value, places.unstrided(lo, to), site), type=to)
    if isinstance(source, Matrix) and isinstance(to, Matrix):
        return matrices.assign(lo, value, to, site)
    if source == to:
        return value
    if isinstance(source, Aggregate | Pointer) and (relative := lo.as_relative(value, to, site)) is not None:
        return relative
    if isinstance(source, Aggregate) and (converted := lo.converted_from(value, to, site)) is not None:
        return converted
    if isinstance(to, Aggregate) and (built := lo.constructed(value, to, site)):
        return built
    if isinstance(source, Pointer) or isinstance(to, Pointer):
        return _convert_pointer(lo, value, to, site)
    is_raw = (
        lo.rules.has_pointers
        and isinstance(source, Record)
        and not isinstance(source, Aggregate)
        and scalar_of(to) is not None
    )
    is_made = is_raw or (isinstance(to, Record) and not isinstance(source, Record))
    if is_made and (built := lo.constructed(value, to, site)):
        return built
    if isinstance(to, Special) and isinstance(source, Special) and to.name == source.name:
        return value  # It knows more than a declared type does.
    if isinstance(to, (Scalar, Vector)) and isinstance(source, (Scalar, Vector)):
        own = lo.rules.reshaped(lo, value, to, site) if isinstance(to, Scalar) else None
        return own or _convert_vector(lo, value, to, site)
    if (reshaped := lo.rules.reshaped(lo, value, to, site)) is not None:
        return reshaped
    if isinstance(to, (Array, Record)) and known(value) == 0:
        return Value(zero(to), to)
    if isinstance(to, Record if isinstance(source, Record) else Array) and isinstance(source, (Array, Record)):
        return replace(value, type=to)
    return unmodelled(to, value)


def _truncated(expr: Expr, field: BitField) -> Expr:
    type, spare = field.whole, Const(field.bits - field.width)
    if type.kind == "bool":
        return expr
    return build.binary(">>", type, build.binary("<<", type, expr, spare), spare)


def _convert_pointer(lo: Emitter, value: Value, to: Type, site: Site) -> Value:
    if isinstance(value.type, Array) and isinstance(to, Pointer):
        return convert_pointer_type(pointers.decay(lo, value, value.type), to)
    if isinstance(value.type, Pointer) and isinstance(to, Pointer):
        return convert_pointer_type(value, to)
    if to == BOOL:
        return Value(pointers.is_set(value), BOOL)
    storage.escape(value)
    if isinstance(to, (Unknown, Record)) and value.target is not None:
        storage.halt(lo, f"it cannot follow what `{to.name}` does with a pointer", site)
    if isinstance(to, (Unknown, Record)) and value.region is not None:
        value = storage.reusable(lo, value)
        lo.out.append(Unmodelled(site=site, what=f"what `{to.name}` does with a pointer", pointers=(value.expr,)))
    source, target = (U64 if isinstance(type, Pointer) else type for type in (value.type, to))
    if isinstance(source, Scalar) and isinstance(target, Scalar):
        return Value(build.convert(value.expr, source, target), to, value.region, None, value.indices)
    return unmodelled(to, value)


def convert_pointer_type(pointer: Value, to: Pointer) -> Value:
    return replace(pointer, type=to, declaration=None)


def _convert_vector(lo: Emitter, value: Value, to: Scalar | Vector, site: Site) -> Value:
    source, target = scalar_of(value.type), scalar_of(to)
    assert source is not None and target is not None
    if isinstance(value.type, Vector) and isinstance(to, Vector) and value.type.count == to.count:
        return Value(lo.rules.convert(value.expr, source, target), to)
    return fill(lo, to, [value], site)


def condition(lo: Emitter, value: Value, site: Site) -> Expr:
    return value.expr if isinstance(value.type, Unknown) else convert(lo, value, BOOL, site).expr


def common_scalar(lo: Emitter, left: Scalar, right: Scalar) -> Scalar:
    """The type that arithmetic on the two is done in."""
    if lo.rules.promotes:
        left, right = as_operand(lo, left), as_operand(lo, right)
    return left if left is right or _rank(left) >= _rank(right) else right


def _rank(type: Scalar) -> tuple[int, ...]:
    return type.kind == "float", type.kind != "bool", type.bits, type.kind == "uint"


def as_operand(lo: Emitter, type: Scalar) -> Scalar:
    is_promoted = lo.rules.promotes and (lo.rules.promotes_integers or type.kind == "bool")
    return promoted(type) if is_promoted else type


def promoted(type: Scalar) -> Scalar:
    return S32 if type.kind != "float" and (type.width if type.__class__ is BitField else type.bits) < 32 else type


def for_arithmetic(lo: Emitter, operand: Operand, site: Site) -> Value:
    """A narrow bit field is an `int`, even if it is declared unsigned."""
    value = places.load(lo, operand, site)
    is_narrow = isinstance(operand.type, BitField) and lo.rules.has_pointers and promoted(operand.type) is S32
    return convert(lo, value, S32, site) if is_narrow else value


def narrowed(lo: Emitter, operand: Operand, to: Type) -> Operand:
    """A vector in memory that is converted to a shorter one is read only that far."""
    if not isinstance(operand, Memory) or not isinstance(type := operand.type, Vector):
        return operand
    if isinstance(to, Vector) and to.count < type.count:
        return replace(operand, type=lo.rules.vector(type.element, to.count))
    return replace(operand, type=type.element) if isinstance(to, Scalar) else operand


def fill(lo: Emitter, type: Scalar | Vector | Columns, values: list[Value], site: Site) -> Value:
    """Takes the components of the arguments in order; one scalar is repeated."""
    element = scalar_of(innermost(type))
    is_numeric = all(isinstance(value.type, (Scalar, Vector)) for value in values)
    is_lost = any(build.is_lost(value.expr) for value in values)
    if element is None or isinstance(type, Columns) or not is_numeric or (element.kind == "float" and is_lost):
        return opaque(type, FLOAT if is_numeric else "a value that is not modelled", *values)
    count = type.count if isinstance(type, Vector) else 1
    if len(values) == 1 and isinstance(values[0].type, Scalar):
        return Value(build.make([storage.reusable(lo, convert(lo, values[0], element, site)).expr] * count), type)
    if sum(value.type.count if isinstance(value.type, Vector) else 1 for value in values) < count:
        return opaque(type, "a constructor that lacks arguments", *values)
    parts = [convert(lo, part, element, site).expr for value in values for part in components(lo, value, site)]
    return Value(build.make(parts[:count]) if isinstance(type, Vector) else parts[0], type)


def components(lo: Emitter, value: Value, site: Site) -> list[Value]:
    if not isinstance(value.type, Vector):
        return [value]
    vector = storage.reusable(lo, value)
    return [places.load(lo, places.component(lo, vector, at, site), site) for at in range(value.type.count)]


def leaves(lo: Emitter, value: Value, site: Site) -> list[Value]:
    """Its numbers, in order."""
    if not isinstance(value.type, (Array, Record)):
        return components(lo, value, site)
    return (
        [leaf for part in fields_of(lo, value) for leaf in leaves(lo, part, site)] if element_count(value.type) else []
    )


def fields_of(lo: Emitter, value: Value) -> list[Value]:
    """Or its elements."""
    assert isinstance(value.type, Array | Record)
    whole = storage.reusable(lo, value)
    return [places.part_of(lo, whole, Const(at), type) for at, type in enumerate(part_types(value.type))]


def part_types(type: Array | Vector | Record) -> Iterator[Type]:
    if isinstance(type, Record):
        yield from (field.type for field in type.fields)
    else:
        yield from (type.element for _ in range(MAX_TRACKED_ELEMENTS if type.count is None else type.count))


def aggregate(type: Array | Vector | Record, parts: list[Value]) -> Value:
    """Parts that are not given are zero."""
    given = [storage.escape(part) for part in parts]
    if isinstance(type, Aggregate) and type.is_union and parts:
        return union_with(type, Value(given[0], parts[0].type))
    if element_count(type) > MAX_TRACKED_ELEMENTS:
        return opaque(type, "an array that is too large to track", *parts)
    rest = [zero(part) for part in list(part_types(type))[len(parts) :]]
    items = given + rest
    # An address folded into a constant tuple could no longer be told from a number.
    return Value(Make(tuple(items)) if any(part.region for part in parts) else build.make(items), type)


def union_with(type: Aggregate, member: Value) -> Value:
    filled = build.computed(WithBits(member.type), type, zero(type), ZERO, member.expr, cause=storage.PUNNED)
    return Value(filled, type)


def element_count(type: Type) -> int:
    if isinstance(type, Record):
        return sum(element_count(field.type) for field in type.fields)
    return (type.count or 0) * element_count(type.element) if isinstance(type, (Array, Vector)) else 1


def zero(type: Type) -> Expr:
    return (
        Opaque((), "an array that is too large to track")
        if element_count(type) > MAX_TRACKED_ELEMENTS
        else Const(_zero(type))
    )


def _zero(type: Type) -> Constant:
    if isinstance(type, Record):
        return tuple([_zero(field.type) for field in type.fields])
    if isinstance(type, (Array, Vector)):
        return (_zero(type.element),) * (type.count or 0)
    return 0.0 if isinstance(type, Scalar) and type.kind == "float" else 0
