"""Constructs and copies objects: their bases, their members, and then their own constructor's body."""

from functools import partial
from itertools import pairwise

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Class
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values import conversions, places, pointers, projections, storage
from lanewise.frontends.cfamily.values.operands import AUTO, Operand, Reference, Value, opaque
from lanewise.frontends.cfamily.walkers import copying, expressions, members, overloads, typenames
from lanewise.ir.nodes import Assign, Const, Declare
from lanewise.ir.types import Array, Pointer, Scalar, Type


def construct(lo: Lowering, type: Class, arguments: list[Operand], nodes: list[Node], node: Node) -> Value:
    """`T(...)`. With no arguments it starts as zeros, unless the source has written that constructor."""
    if len(arguments) == 1 and arguments[0].type is type:
        return copied(lo, arguments[0], nodes[0])
    made = Call(type.name, node, lo.site(node), arguments, nodes)
    best = None if arguments else overloads.choose(lo, members.own_methods(type, CONSTRUCTOR), made)
    return build(lo, type, made, zeroed=not arguments and not (best and best.function.body))


def fresh(lo: Lowering, type: Type, node: Node, *, zeroed: bool) -> Value:
    """`T x;`, of a type that needs construction. Unless it is `zeroed` first, what nothing sets is unwritten."""
    if isinstance(type, Class):
        return build(lo, type, Call(type.name, node, lo.site(node), [], []), zeroed=zeroed)
    assert isinstance(type, Array)
    make = partial(fresh, lo, type.element, node, zeroed=zeroed)
    mark, count = len(lo.out), type.count or 0
    first = storage.reusable(lo, make())
    is_alike = not storage.changed_by(lo.out[mark:])
    return conversions.aggregate(type, [first, *[first if is_alike else make() for _ in range(count - 1)]])


def build(lo: Lowering, type: Class, made: Call, *, zeroed: bool = False) -> Value:
    zeroed |= not lo.language.has_pointers or not type.fields
    if zeroed and not members.needs_construction(type):
        return Value(conversions.zero(type), type)
    mark = len(lo.out)
    made.receiver = this = storage.temporary(lo, type, conversions.zero(type) if zeroed else None)
    own = members.own_methods(type, CONSTRUCTOR)
    is_implicit = overloads.overloaded(lo, own, made) is None
    if is_implicit and [each.type for each in made.nodes] == ["initializer_list"]:  # `T({a, b})` is a copy.
        return lo.initial_value(type, made.nodes[0])
    if is_implicit and made.arguments:
        inherited = next((base for base, _ in type.bases if members.has_constructor(base)), None)
        if inherited is None:
            return opaque(type, f"a constructor of `{type.name}` that is not followed", varying=True)
        base = construct(lo, inherited, made.arguments, made.nodes, made.node)
        _initialize(lo, this, type, {inherited: base}, made.node, zeroed=zeroed)
    elif is_implicit:
        _initialize(lo, this, type, {}, made.node, zeroed=zeroed)
    if this.variable.escaped and any(isinstance(part.type, Pointer) for part in type.fields):
        storage.halt(lo, f"it cannot follow this `{type.name}`, which may point into itself", made.site)  # We move it.
    value, effects = places.load(lo, this, made.site), lo.out[mark:]
    is_simple = is_implicit and all(isinstance(each, Declare | Assign) for each in effects)
    if is_simple and isinstance((settled := evaluation.settle(effects, value)).expr, Const):
        del lo.out[mark:]
        return settled
    return value


def initialize_members(lo: Lowering, this: Operand, listed: Node | None, node: Node) -> None:
    """What a constructor does before its body. `listed` follows its colon."""
    type = this.type
    assert isinstance(type, Class)
    given: dict[object, Node | Value] = {}
    for item in listed.named_children if listed else ():
        name = item.named_children[0]
        is_field = projections.has_field(type, lo.word(name))
        given[lo.word(name) if is_field else typenames.specified(lo, name)] = item.named_children[-1]
    if isinstance(delegated := given.get(type), Node):
        places.store(lo, this, lo.initial_value(type, delegated), lo.site(node))
    else:
        _initialize(lo, this, type, given, node, zeroed=not lo.language.has_pointers)


def _initialize(
    lo: Lowering, this: Operand, type: Class, given: dict[object, Node | Value], node: Node, *, zeroed: bool
) -> None:
    """In the order of their declarations. `given` is by base, or by the name of a field."""
    site = lo.site(node)
    for base, first in type.bases:
        if base in given or members.needs_construction(base):
            value = _given(lo, base, given[base]) if base in given else fresh(lo, base, node, zeroed=zeroed)
            for number, part in enumerate(conversions.fields_of(lo, value), first):
                places.store(lo, projections.field_at(lo, this, type, number), part, site)
    for number, field in members.own_fields(type):
        if field.name in given:
            value = _given(lo, field.type, given[field.name])
        elif field.name in type.initializers and not (type.is_union and given):
            value = from_class(lo, this, type, field.name, field.type)
        elif members.needs_construction(field.type) and not type.is_union:
            value = fresh(lo, field.type, node, zeroed=zeroed)
        else:
            continue
        places.store(lo, projections.field_at(lo, this, type, number), value, site)
    direct = {field.name for field in type.fields}
    for name in [name for name in given if isinstance(name, str) and name not in direct]:  # In a nameless union.
        place = projections.member(lo, this, name, site)
        places.store(lo, place, _given(lo, place.type, given[name]), site)


def _given(lo: Lowering, type: Type, source: Node | Value) -> Value:
    if isinstance(source, Value):
        return source
    if isinstance(type, Reference) and source.named_child_count == 1:
        return pointers.address_of(lo, expressions.operand(lo, source.named_children[0]))
    return lo.initial_value(type, source)


def give_fixed_members(lo: Lowering, this: Operand, type: Class) -> None:
    """In an object that we did not see made: the `const` members whose initializers no constructor replaces."""
    written = [type.node, *[method.node for method in lo.unit.outside_methods.get(type.name, ())]]
    listed = {word for node in written for word, after in pairwise(lo.document.tokens(node)) if after in ("(", "{")}
    for number, field in members.own_fields(type) if _constructors_are_seen(lo, type) else ():
        initializer = type.initializers.get(field.name)
        if not (initializer and initializer.parent and isinstance(field.type, Scalar)) or field.name in listed:
            continue
        if "const" in qualifiers(lo.document, initializer.parent):
            value = from_class(lo, this, type, field.name, field.type)
            places.store(lo, projections.field_at(lo, this, type, number), value, lo.site(initializer))


def _constructors_are_seen(lo: Lowering, type: Class) -> bool:
    """Without one, braces may give any member a value."""
    declared = members.own_methods(type, CONSTRUCTOR)
    return bool(declared) and all(each.body is not None for each in declared)


def from_class(lo: Lowering, this: Operand, owner: Class, name: str, type: Type) -> Value:
    outer, lo.frame.this = lo.frame.this, this
    try:
        return lo.within(owner.scope, lambda: lo.initial_value(type, owner.initializers[name]))
    finally:
        lo.frame.this = outer


def value_of(lo: Lowering, operand: Operand, to: Type, node: Node) -> Value:
    """What a variable, a parameter or a result of this type is made from. An array decays."""
    if isinstance(operand.type, Class) and (to is AUTO or operand.type.start_of(to) is not None):
        return copied(lo, operand, node, None if to is AUTO else to)
    return places.load(lo, operand, lo.site(node))


def copied(lo: Lowering, operand: Operand, node: Node, type: Type | None = None) -> Value:
    """Even of an array. `type` may name a base, to copy that alone. A temporary is not copied, as in C++17."""
    type, site = type or operand.type, lo.site(node)
    if not copying.is_custom(lo, type) or (
        overloads.is_temporary(operand := places.chosen(lo, operand)) and type is operand.type
    ):
        return conversions.convert(lo, places.contents(lo, operand, site), type, site)
    if isinstance(type, Class) and copying.written(lo, type, CONSTRUCTOR, operand, node):
        return build(lo, type, Call(type.name, node, site, [operand], [node]))
    assert isinstance(type, Class | Array)
    parts: list[Value] = []
    for part, base in copying.parts(lo, storage.pin(lo, operand), type, node):
        value = copied(lo, part, node, base)
        parts += conversions.fields_of(lo, value) if base else [storage.reusable(lo, value)]
    return conversions.aggregate(type, parts)
