"""Conversions, casts, constructors and initializer lists."""

from collections.abc import Iterator

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import classes, expressions, folding, matrices, places, pointers, projections
from lanewise.frontends.cfamily.layout import innermost, scalar_of
from lanewise.frontends.cfamily.scopes import Class, Closure
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import (
    AUTO,
    ZERO,
    BitField,
    BuiltInFunction,
    Columns,
    Memory,
    Operand,
    Reference,
    Special,
    Value,
    known,
    opaque,
    unmodelled,
)
from lanewise.ir.nodes import FLOAT, Access, Const, Constant, Expr, Make, Opaque, Unmodelled
from lanewise.ir.types import BOOL, S32, U64, VOID, Array, Matrix, Pointer, Record, Scalar, Type, Unknown, Vector

MAX_TRACKED_ELEMENTS = 1 << 16


def convert(lo: Lowering, value: Value, to: Type, node: Node) -> Value:
    source = value.type
    if source is to or to is AUTO or (isinstance(source, (Closure, BuiltInFunction)) and not isinstance(to, Scalar)):
        return value
    if isinstance(to, Pointer) and to.target is AUTO and isinstance(source, Pointer):
        return value
    if isinstance(to, BitField):
        return Value(_truncated(convert(lo, value, to.whole, node).expr, to), to)
    if isinstance(to, Scalar) and isinstance(source, Scalar):
        return Value(folding.convert(value.expr, source, to), to, value.region, None, value.indices)
    if isinstance(source, Matrix) and isinstance(to, Matrix):
        return matrices.assign(lo, value, to, node)
    if source == to:
        return value
    if isinstance(source, Class) and (converted := classes.converted(lo, value, source, to, node)) is not None:
        return converted
    if isinstance(source, Pointer) or isinstance(to, Pointer):
        return _convert_pointer(lo, value, to, node)
    if isinstance(to, Class) and not isinstance(source, (Record, Unknown)) and classes.has_constructor(to):
        return places.load(lo, classes.construct(lo, to, [value], [node], node), node)
    if isinstance(to, Special) and isinstance(source, Special) and to.name == source.name:
        return value  # It knows more than a declared type does.
    is_built_in = isinstance(to, Record) and not isinstance(to, Class) and not isinstance(source, Record)
    if is_built_in and (built := lo.language.construct(lo, to, [value], node)) is not None:
        return built
    if isinstance(to, (Scalar, Vector)) and isinstance(source, (Scalar, Vector)):
        return _convert_vector(lo, value, to, node)
    if isinstance(to, (Array, Record)) and known(value) == 0:
        return Value(zero(to), to)
    if isinstance(to, Record if isinstance(source, Record) else Array) and isinstance(source, (Array, Record)):
        return replace(value, type=to)
    return unmodelled(to, value)


def _truncated(expr: Expr, field: BitField) -> Expr:
    type, spare = field.whole, Const(field.bits - field.width)
    return folding.binary(">>", type, folding.binary("<<", type, expr, spare), spare)


def _convert_pointer(lo: Lowering, value: Value, to: Type, node: Node) -> Value:
    if isinstance(value.type, Array) and isinstance(to, Pointer):
        return convert_pointer_type(pointers.decay(lo, value, value.type), to)
    if isinstance(value.type, Pointer) and isinstance(to, Pointer):
        return convert_pointer_type(value, to)
    if to == BOOL:
        return Value(pointers.is_set(value), BOOL)
    places.escape(value)
    if isinstance(to, (Unknown, Record)) and value.region is not None:
        value = places.reusable(lo, value)
        lo.out.append(
            Unmodelled(site=lo.site(node), what=f"what `{to.name}` does with a pointer", pointers=(value.expr,))
        )
    source, target = (U64 if isinstance(type, Pointer) else type for type in (value.type, to))
    if isinstance(source, Scalar) and isinstance(target, Scalar):
        return Value(folding.convert(value.expr, source, target), to, value.region, None, value.indices)
    return unmodelled(to, value)


def convert_pointer_type(pointer: Value, to: Pointer) -> Value:
    return replace(pointer, type=to, declaration=None)


def _convert_vector(lo: Lowering, value: Value, to: Scalar | Vector, node: Node) -> Value:
    source, target = scalar_of(value.type), scalar_of(to)
    assert source is not None and target is not None
    if isinstance(value.type, Vector) and isinstance(to, Vector) and value.type.count == to.count:
        return Value(folding.convert(value.expr, source, target), to)
    return _fill(lo, to, [value], node)


def condition(lo: Lowering, value: Value, node: Node) -> Expr:
    return value.expr if isinstance(value.type, Unknown) else convert(lo, value, BOOL, node).expr


def common_scalar(lo: Lowering, left: Scalar, right: Scalar) -> Scalar:
    """The type that arithmetic on the two is done in."""
    if lo.language.promotes:
        left, right = promoted(left), promoted(right)
    if left is right:
        return left
    return max(
        left, right, key=lambda type: (type.kind == "float", type.kind != "bool", type.bits, type.kind == "uint")
    )


def promoted(type: Scalar) -> Scalar:
    return S32 if type.kind != "float" and type.bits < 32 else type


def cast(lo: Lowering, operand: Operand, to: Type, node: Node, source: Node) -> Operand:
    """`(T) x`, where `source` is x."""
    if to is VOID:
        if isinstance(operand, Value):
            places.discard(lo, operand)
        return Value(ZERO, VOID)
    if isinstance(operand.type, Class) and operand.type is not to:
        converted = classes.converted(lo, operand, operand.type, to, node)
        if converted is not None:
            return converted
    value = places.load(lo, narrowed(lo, operand, to), source)
    if isinstance(value.type, Vector) and isinstance(to, (Array, Class)) and not lo.language.has_pointers:
        return _take(lo, to, [*reversed(components(lo, value, node))], node, is_outermost=True)
    return lo.language.construct(lo, to, [value], node) or convert(lo, value, to, node)


def narrowed(lo: Lowering, operand: Operand, to: Type) -> Operand:
    """A vector in memory that is converted to a shorter one is read only that far."""
    if not isinstance(operand, Memory) or not isinstance(type := operand.type, Vector):
        return operand
    if isinstance(to, Vector) and to.count < type.count:
        return replace(operand, type=lo.language.vector(type.element, to.count))
    return replace(operand, type=type.element) if isinstance(to, Scalar) else operand


def construct(lo: Lowering, type: Type, arguments: list[Operand], nodes: list[Node], node: Node) -> Operand:
    """`T(...)`."""
    if isinstance(type, Class) and (classes.has_constructor(type) or not arguments):
        return classes.construct(lo, type, arguments, nodes, node)
    if len(arguments) == 1 and isinstance(type, (Scalar, Pointer)):
        return cast(lo, arguments[0], type, node, nodes[0])
    if isinstance(type, Unknown) and lo.language.has_pointers and not lo.is_host:
        # It may keep a reference and write through it, as `cuda::atomic_ref` does.
        kept = tuple([pointers.address_of(lo, each).expr for each in arguments if isinstance(each, Memory)])
        lo.out += [Unmodelled(site=lo.site(node), what=f"`{type.name}`", pointers=kept, reported=True)] if kept else []
    arguments = [narrowed(lo, arguments[0], type)] if len(arguments) == 1 else arguments
    values = [places.load(lo, argument, at) for argument, at in zip(arguments, nodes, strict=True)]
    if (built := lo.language.construct(lo, type, values, node)) is not None:
        return built
    if len(values) == 1 and (values[0].type == type or type is AUTO):
        return values[0]
    if not values:
        return Value(zero(type), type)
    if isinstance(type, (Vector, Columns)):
        return _fill(lo, type, values, node)
    if isinstance(type, (Array, Record)):
        if isinstance(type, Array) and type.count is None:
            type = replace(type, count=len(values))
        parts = [convert(lo, value, part, node) for value, part in zip(values, _part_types(type), strict=False)]
        return _aggregate(type, parts)
    return unmodelled(type, *values)


def _fill(lo: Lowering, type: Scalar | Vector | Columns, values: list[Value], node: Node) -> Value:
    """Takes the components of the arguments in order; one scalar is repeated."""
    element = scalar_of(innermost(type))
    is_numeric = all(isinstance(value.type, (Scalar, Vector)) for value in values)
    is_lost = any(isinstance(value.expr, (Opaque, Access)) for value in values)
    if element is None or isinstance(type, Columns) or not is_numeric or (element.kind == "float" and is_lost):
        return opaque(type, FLOAT if is_numeric else "a value that is not modelled", *values)
    count = type.count if isinstance(type, Vector) else 1
    if len(values) == 1 and isinstance(values[0].type, Scalar):
        return Value(folding.make([places.reusable(lo, convert(lo, values[0], element, node)).expr] * count), type)
    if sum(value.type.count if isinstance(value.type, Vector) else 1 for value in values) < count:
        return opaque(type, "a constructor that lacks arguments", *values)
    parts = [convert(lo, part, element, node).expr for value in values for part in components(lo, value, node)]
    return Value(folding.make(parts[:count]) if isinstance(type, Vector) else parts[0], type)


def components(lo: Lowering, value: Value, node: Node) -> list[Value]:
    if not isinstance(value.type, Vector):
        return [value]
    vector = places.reusable(lo, value)
    return [places.load(lo, projections.component(lo, vector, at, node), node) for at in range(value.type.count)]


def initial_value(lo: Lowering, type: Type, node: Node) -> Value:
    """What follows the `=` of a declaration, or stands for an argument, as this type."""
    if node.type == "initializer_list":
        return from_braces(lo, type, node)
    if node.type == "argument_list":
        arguments, nodes = expressions.arguments(lo, node)
        return places.load(lo, construct(lo, type, arguments, nodes, node), node)
    operand = expressions.operand(lo, node)
    if isinstance(operand.type, Class) and operand.type is not type and type is not AUTO:
        converted = classes.converted(lo, operand, operand.type, type, node)
        if converted is not None:
            return converted
    value = places.load(lo, narrowed(lo, operand, type), node)
    if isinstance(type, Array) and type.count is None and isinstance(value.type, Array):
        type = replace(type, count=value.type.count)
    return convert(lo, value, type, node)


def from_braces(lo: Lowering, type: Type, node: Node) -> Value:
    items = node.named_children
    is_aggregate = not classes.has_constructor(type) if isinstance(type, Class) else isinstance(type, (Array, Vector))
    if not is_aggregate:
        arguments, nodes = expressions.arguments(lo, node)
        return places.load(lo, construct(lo, type, arguments, nodes, node), node)
    assert isinstance(type, (Array, Vector, Record))
    if any(item.type == "initializer_pair" for item in items):
        return _designated(lo, type, items)
    pending: list[Node | Value] = list(reversed(items))
    return _take(lo, type, pending, node, is_outermost=True)


def _take(lo: Lowering, type: Type, pending: list[Node | Value], node: Node, *, is_outermost: bool = False) -> Value:
    """Initializes one part from the end of `pending`. Where inner braces are left out, that takes several items."""
    if not is_outermost:
        item = pending.pop()
        if isinstance(item, Node) and item.type == "initializer_list":
            return from_braces(lo, type, item)
        if isinstance(item, Node) and isinstance(type, Reference):
            return pointers.address_of(lo, expressions.operand(lo, item))
        value = expressions.value(lo, item) if isinstance(item, Node) else item
        if isinstance(type, Scalar) and isinstance(value.type, Vector):  # HLSL flattens it.
            value, *rest = components(lo, value, node)
            pending += reversed(rest)
        has_parts = isinstance(type, (Array, Vector, Record))
        if not has_parts or not isinstance(value.type, (Scalar, Pointer)):
            return convert(lo, value, type, node)
        pending.append(value)
    assert isinstance(type, (Array, Vector, Record))
    parts = []
    for part in _part_types(type):
        if not pending:
            break
        parts.append(_take(lo, part, pending, node))
    if is_outermost and len(parts) == 1 and isinstance(type, Record) and parts[0].type is type:
        return parts[0]
    if isinstance(type, Array) and type.count is None:
        type = replace(type, count=len(parts))
    if isinstance(type, Class):
        parts += [classes.default_of(lo, type, field.name, field.type) for field in type.fields[len(parts) :]]
    return _aggregate(type, parts)


def _designated(lo: Lowering, type: Array | Vector | Record, items: list[Node]) -> Value:
    if not isinstance(type, Record):
        return opaque(type, "an initializer with designators")
    given = {lo.document.tokens(item)[1]: item.named_children[-1] for item in items if item.type == "initializer_pair"}
    parts = [
        initial_value(lo, field.type, given[field.name]) if field.name in given else Value(zero(field.type), field.type)
        for field in type.fields
    ]
    return _aggregate(type, parts)


def _part_types(type: Array | Vector | Record) -> Iterator[Type]:
    if isinstance(type, Record):
        yield from (field.type for field in type.fields)
    else:
        yield from (type.element for _ in range(MAX_TRACKED_ELEMENTS if type.count is None else type.count))


def _aggregate(type: Array | Vector | Record, parts: list[Value]) -> Value:
    """Parts that are not given are zero."""
    for part in parts:
        places.escape(part)
    if _element_count(type) > MAX_TRACKED_ELEMENTS:
        return opaque(type, "an array that is too large to track", *parts)
    rest = [zero(part) for part in list(_part_types(type))[len(parts) :]]
    items = [part.expr for part in parts] + rest
    # An address folded into a constant tuple could no longer be told from a number.
    return Value(Make(tuple(items)) if any(part.region for part in parts) else folding.make(items), type)


def _element_count(type: Type) -> int:
    if isinstance(type, Record):
        return sum(_element_count(field.type) for field in type.fields)
    return (type.count or 0) * _element_count(type.element) if isinstance(type, (Array, Vector)) else 1


def zero(type: Type) -> Expr:
    return (
        Opaque((), "an array that is too large to track")
        if _element_count(type) > MAX_TRACKED_ELEMENTS
        else Const(_zero(type))
    )


def _zero(type: Type) -> Constant:
    if isinstance(type, Record):
        return tuple([_zero(field.type) for field in type.fields])
    if isinstance(type, (Array, Vector)):
        return (_zero(type.element),) * (type.count or 0)
    return 0.0 if isinstance(type, Scalar) and type.kind == "float" else 0
