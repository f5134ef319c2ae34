"""Casts, constructors and initializer lists."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import (
    AUTO,
    BRACES,
    Columns,
    Memory,
    Operand,
    Reference,
    Value,
    ValueArray,
    opaque,
    unmodelled,
)
from lanewise.frontends.cfamily.walkers import (
    class_operators,
    deduction,
    expressions,
    inheritance,
    members,
    objects,
    typenames,
)
from lanewise.ir.build import ZERO
from lanewise.ir.nodes import Opaque, Unmodelled
from lanewise.ir.types import VOID, Array, Pointer, Record, Scalar, Type, Unknown, Vector


def cast(lo: Lowering, operand: Operand, to: Type, node: Node, source: Node) -> Operand:
    """`(T) x`, where `source` is x."""
    if to is VOID:
        if isinstance(operand, Value):
            storage.discard(lo, operand)
        return Value(ZERO, VOID)
    if isinstance(operand.type, Class) and operand.type is not to:
        converted = class_operators.converted(lo, operand, operand.type, to, node)
        if converted is not None:
            return converted
    value = objects.value_of(lo, conversions.narrowed(lo, operand, to), to, source)
    if isinstance(value.type, Vector) and isinstance(to, (Array, Class)) and not lo.language.has_pointers:
        return _take(lo, to, [*reversed(conversions.components(lo, value, lo.site(node)))], node, is_outermost=True)
    return lo.language.construct(lo, to, [value], node) or conversions.convert(lo, value, to, lo.site(node))


def construct(lo: Lowering, type: Type, arguments: list[Operand], nodes: list[Node], node: Node) -> Operand:
    """`T(...)`."""
    type = deduction.completed(lo, type, arguments, node)
    if isinstance(type, Array | Vector) and [each.type for each in arguments] == [BRACES]:
        return from_braces(lo, type, nodes[0])
    is_copy = len(arguments) == 1 and arguments[0].type is type
    if isinstance(type, Class) and (members.has_constructor(type) or not arguments or is_copy):
        return objects.construct(lo, type, arguments, nodes, node)
    if len(arguments) == 1 and isinstance(type, (Scalar, Pointer)):
        return cast(lo, arguments[0], type, node, nodes[0])
    if isinstance(type, Unknown) and lo.language.has_pointers and not lo.is_host:
        # It may keep a reference and write through it, as `cuda::atomic_ref` does.
        kept = tuple([pointers.address_of(lo, each).expr for each in arguments if isinstance(each, Memory)])
        lo.out += [Unmodelled(site=lo.site(node), what=f"`{type.name}`", pointers=kept, reported=True)] if kept else []
    arguments = [conversions.narrowed(lo, arguments[0], type)] if len(arguments) == 1 else arguments
    values = [places.load(lo, argument, lo.site(at)) for argument, at in zip(arguments, nodes, strict=True)]
    if (built := lo.language.construct(lo, type, values, node)) is not None:
        return built
    if len(values) == 1 and (values[0].type == type or type is AUTO):
        return values[0]
    if not values and isinstance(type, Array) and members.needs_construction(type):
        element = storage.reusable(lo, default_value(lo, type.element, node))  # Each is made the same way.
        return conversions.aggregate(type, [element] * (type.count or 0))
    if not values:
        return Value(conversions.zero(type), type)
    if isinstance(type, (Vector, Columns)):
        return conversions.fill(lo, type, values, lo.site(node))
    if isinstance(type, (Array, Record)):
        if isinstance(type, Array) and type.count is None:
            type = replace(type, count=len(values))
        parts = [
            conversions.convert(lo, value, part, lo.site(node))
            for value, part in zip(values, conversions.part_types(type), strict=False)
        ]
        return conversions.aggregate(type, parts)
    return unmodelled(type, *values)


def default_value(lo: Lowering, type: Type, node: Node) -> Value:
    return places.load(lo, construct(lo, type, [], [], node), lo.site(node))


def initial_value(lo: Lowering, type: Type, node: Node) -> Value:
    """What follows the `=` of a declaration, or stands for an argument, as this type."""
    kind = node.type
    if kind == "initializer_list":
        return from_braces(lo, type, node)
    if kind == "argument_list":
        arguments, nodes = expressions.arguments(lo, node)
        return places.load(lo, construct(lo, type, arguments, nodes, node), lo.site(node))
    operand = expressions.operand(lo, node)
    if operand.type is type and type.__class__ is Scalar and operand.__class__ is Value:
        return operand
    type = deduction.completed(lo, type, [operand], node)
    if isinstance(operand.type, Class) and operand.type is not type and type is not AUTO:
        converted = class_operators.converted(lo, operand, operand.type, type, node)
        if converted is not None:
            return converted
    value = objects.value_of(lo, conversions.narrowed(lo, operand, type), type, node)
    if isinstance(type, Array) and type.count is None and isinstance(value.type, Array):
        type = replace(type, count=value.type.count)
    return conversions.convert(lo, value, type, lo.site(node))


def from_braces(lo: Lowering, type: Type, node: Node) -> Value:
    items = node.named_children
    is_aggregate = not members.has_constructor(type) if isinstance(type, Class) else isinstance(type, (Array, Vector))
    if not is_aggregate:
        arguments, nodes = expressions.arguments(lo, node)
        return places.load(lo, construct(lo, type, arguments, nodes, node), lo.site(node))
    if isinstance(type, ValueArray) and [item.type for item in items] == ["initializer_list"]:
        items = items[0].named_children  # It is a structure around an array.
    assert isinstance(type, (Array, Vector, Record))
    if any(item.type == "initializer_pair" for item in items):
        return _designated(lo, type, items)
    pending: list[Node | Value] = []
    for item in items:
        is_pack = item.type == "parameter_pack_expansion"
        pending += expressions.expanded_values(lo, item) if is_pack else [item]
    return _take(lo, type, pending[::-1], node, is_outermost=True)


def _take(lo: Lowering, type: Type, pending: list[Node | Value], node: Node, *, is_outermost: bool = False) -> Value:
    """Initializes one part from the end of `pending`. Where inner braces are left out, that takes several items."""
    if not is_outermost:
        item = pending.pop()
        if isinstance(item, Node) and item.type == "initializer_list":
            return from_braces(lo, type, item)
        if isinstance(item, Node) and isinstance(type, Reference):
            return pointers.address_of(lo, expressions.operand(lo, item))
        value = objects.value_of(lo, expressions.operand(lo, item), type, item) if isinstance(item, Node) else item
        if _is_flattened(lo, value.type, type):
            value, *rest = conversions.leaves(lo, value, lo.site(node))
            pending += reversed(rest)
        has_parts = (
            not members.has_constructor(type) if isinstance(type, Class) else isinstance(type, (Array, Vector, Record))
        )
        if not has_parts or not isinstance(value.type, (Scalar, Pointer)):
            return conversions.convert(lo, value, type, lo.site(node))
        pending.append(value)
    assert isinstance(type, (Array, Vector, Record))
    parts: list[Value] = []
    for part in conversions.part_types(type):
        if not pending:
            break
        mark = len(lo.out)
        taken = _take(lo, part, pending, node)
        parts = storage.hold_before(lo, mark, parts)
        parts.append(taken)
    if is_outermost and len(parts) == 1 and isinstance(type, Record) and parts[0].type is type:
        return parts[0]
    if isinstance(type, Array) and type.count is None:
        type = replace(type, count=len(parts))
    if isinstance(type, Array) and members.needs_construction(type) and (left := (type.count or 0) - len(parts)):
        parts += [storage.reusable(lo, default_value(lo, type.element, node))] * left
    if isinstance(type, Class) and not type.is_union:
        parts += [_left_out(lo, type, field.name, field.type) for field in type.fields[len(parts) :]]
    return conversions.aggregate(type, parts)


def _is_flattened(lo: Lowering, item: Type, part: Type) -> bool:
    """As in HLSL, where an item gives its numbers to as many parts as they fill."""
    if isinstance(part, Scalar) and isinstance(item, Vector):
        return True
    is_plain = isinstance(part, (Scalar, Vector, Array)) or (
        isinstance(part, Class) and not members.has_constructor(part)
    )
    if lo.language.has_pointers or not is_plain or not isinstance(item, (Vector, Array, Class)):
        return False
    return 0 < conversions.element_count(item) != conversions.element_count(part) > 0


def _designated(lo: Lowering, type: Array | Vector | Record, items: list[Node]) -> Value:
    if not isinstance(type, Record):
        return opaque(type, "an initializer with designators")
    given = {lo.document.tokens(item)[1]: item.named_children[-1] for item in items if item.type == "initializer_pair"}
    if isinstance(type, Class) and type.is_union and (named := [each for each in type.fields if each.name in given]):
        return conversions.union_with(type, initial_value(lo, named[0].type, given[named[0].name]))
    parts = [
        initial_value(lo, field.type, given[field.name])
        if field.name in given
        else _left_out(lo, type, field.name, field.type)
        if isinstance(type, Class)
        else Value(conversions.zero(field.type), field.type)
        for field in type.fields
    ]
    return conversions.aggregate(type, parts)


def _left_out(lo: Lowering, owner: Class, name: str, type: Type) -> Value:
    """A field that the braces of an aggregate do not reach."""
    if name in owner.initializers:
        return objects.from_class(lo, Value(Opaque((), "another field"), owner), owner, name, type)
    if members.needs_construction(type):
        return default_value(lo, type, owner.node)
    return Value(conversions.zero(type), type)


def cast_to(lo: Lowering, descriptor: Node, source: Operand, node: Node, source_node: Node) -> Operand:
    declared = typenames.describe(lo, descriptor)
    if not declared.is_reference:
        return cast(lo, source, declared.type, node, source_node)
    if declared.type == source.type:
        return source
    inheritance.note_cast(lo, source.type, declared.type, lo.site(node))
    address = pointers.address_of(lo, places.chosen(lo, source))
    return pointers.dereference(lo, conversions.convert_pointer_type(address, Pointer(declared.type)))
