"""Copies and assigns objects whose class, or a member's, says how."""

from collections.abc import Iterator

from tree_sitter import Node

from lanewise.frontends.cfamily import calls, classes, objects
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Class, Function
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import unparenthesized
from lanewise.frontends.cfamily.values import conversions, places, projections, storage
from lanewise.frontends.cfamily.values.operands import AUTO, Operand, Value, integer
from lanewise.ir.layout import innermost
from lanewise.ir.types import Array, Type

ASSIGNMENT = "operator="


def is_custom(lo: Lowering, type: Type, method: str = CONSTRUCTOR) -> bool:
    """Copying it runs code of the source's."""
    if not isinstance(type := innermost(type), Class) or not lo.language.has_pointers:
        return False
    if (type, method) not in lo.unit.customs:
        lo.unit.customs[type, method] = any(each.body for each in _declared(lo, type, method)) or any(
            is_custom(lo, inner, method) for inner in classes.subobjects(type)
        )
    return lo.unit.customs[type, method]


def _declared(lo: Lowering, type: Class, method: str) -> tuple[Function, ...]:
    """Those that take the class itself, by its name or by one that it declares."""
    plain = (each for each in classes.own_methods(type, method) if each.template is None and each.parameters)
    likely = (each for each in plain if not type.scope.names.keys().isdisjoint(lo.document.tokens(each.parameters[0])))
    return tuple([each for each in likely if calls.parameter_types(lo, each)[0] is type])


def is_temporary(operand: Operand) -> bool:
    return isinstance(operand, Value) and operand.declaration is None


def is_movable(lo: Lowering, operand: Operand, node: Node) -> bool | None:
    """It binds to `T&&`. None: that depends on how a template's argument was deduced."""
    node = unparenthesized(node)
    head = node.child_by_field_name("type" if node.type == "cast_expression" else "function")
    tokens = lo.document.tokens(head) if head else []
    if is_temporary(operand) or "move" in tokens or "&&" in tokens:
        return True
    return None if "forward" in tokens else False


def value_of(lo: Lowering, operand: Operand, to: Type, node: Node) -> Value:
    """What a variable, a parameter or a result of this type is made from. An array decays."""
    if isinstance(operand.type, Class) and (to is AUTO or operand.type.start_of(to) is not None):
        return copied(lo, operand, node, None if to is AUTO else to)
    return places.load(lo, operand, lo.site(node))


def copied(lo: Lowering, operand: Operand, node: Node, type: Type | None = None) -> Value:
    """Even of an array. `type` may name a base, to copy that alone. A temporary is not copied, as in C++17."""
    type, site = type or operand.type, lo.site(node)
    if not is_custom(lo, type) or (is_temporary(operand := places.chosen(lo, operand)) and type is operand.type):
        return conversions.convert(lo, places.contents(lo, operand, site), type, site)
    if isinstance(type, Class) and _written(lo, type, CONSTRUCTOR, operand, node):
        return objects.build(lo, type, Call(type.name, node, site, [operand], [node]))
    assert isinstance(type, Class | Array)
    parts: list[Value] = []
    for part, base in _parts(lo, storage.pin(lo, operand), type, node):
        value = copied(lo, part, node, base)
        parts += conversions.fields_of(lo, value) if base else [storage.reusable(lo, value)]
    return conversions.aggregate(type, parts)


def assign(lo: Lowering, place: Operand, source: Operand, node: Node, type: Type | None = None) -> Operand:
    """Of two operands of one type."""
    type, site = type or place.type, lo.site(node)
    if isinstance(type, Class) and (found := _written(lo, type, ASSIGNMENT, source, node)):
        return calls.overloaded(lo, found, Call(ASSIGNMENT, node, site, [source], [node], receiver=place)) or place
    if not is_custom(lo, type, ASSIGNMENT) and type is place.type:
        places.store(lo, place, places.contents(lo, source, site), site)
        return place
    assert isinstance(type, Class | Array)
    ours, theirs = (_parts(lo, storage.pin(lo, each), type, node) for each in (place, source))
    for (part, base), (new, _) in zip(ours, theirs, strict=True):
        assign(lo, part, new, node, base)
    return place


def _written(lo: Lowering, type: Class, method: str, source: Operand, node: Node) -> tuple[Function, ...]:
    """The class's own ways to copy, if the one that suits this source has a body."""
    found = _declared(lo, type, method)
    best = calls.choose(lo, found, Call(method, node, lo.site(node), [source], [node]))
    return found if best and best.function.body else ()


def _parts(lo: Lowering, whole: Operand, type: Class | Array, node: Node) -> Iterator[tuple[Operand, Class | None]]:
    """Each element or field. For each base, the whole and that base."""
    site = lo.site(node)
    if isinstance(whole, Value) and whole.declaration is None:
        whole = storage.temporary(lo, whole.type, whole.expr)
    if isinstance(type, Array):
        yield from ((projections.element(lo, whole, integer(at), site, site), None) for at in range(type.count or 0))
        return
    assert isinstance(whole.type, Class)
    first = whole.type.start_of(type) or 0
    yield from ((whole, base) for base, _ in type.bases)
    yield from ((projections.field_at(lo, whole, whole.type, first + at), None) for at, _ in classes.own_fields(type))
