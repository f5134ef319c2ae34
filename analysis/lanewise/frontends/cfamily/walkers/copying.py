"""Assigns objects whose class, or a member's, says how, and finds the ways that it gives to copy."""

from collections.abc import Iterator

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Class, Function
from lanewise.frontends.cfamily.values import places, projections, storage
from lanewise.frontends.cfamily.values.operands import Operand, Value, integer
from lanewise.frontends.cfamily.walkers import members, overloads
from lanewise.ir.layout import innermost
from lanewise.ir.types import Array, Type

ASSIGNMENT = "operator="


def is_custom(lo: Lowering, type: Type, method: str = CONSTRUCTOR) -> bool:
    """Copying it runs code of the source's."""
    if not isinstance(type := innermost(type), Class) or not lo.language.has_pointers:
        return False
    if (type, method) not in lo.unit.customs:
        lo.unit.customs[type, method] = any(each.body for each in _declared(lo, type, method)) or any(
            is_custom(lo, inner, method) for inner in members.subobjects(type)
        )
    return lo.unit.customs[type, method]


def _declared(lo: Lowering, type: Class, method: str) -> tuple[Function, ...]:
    """Those that take the class itself, by its name or by one that it declares."""
    plain = (each for each in members.own_methods(type, method) if each.template is None and each.parameters)
    likely = (each for each in plain if not type.scope.names.keys().isdisjoint(lo.document.tokens(each.parameters[0])))
    return tuple([each for each in likely if overloads.parameter_types(lo, each)[0] is type])


def assign(lo: Lowering, place: Operand, source: Operand, node: Node, type: Type | None = None) -> Operand:
    """Of two operands of one type."""
    type, site = type or place.type, lo.site(node)
    if isinstance(type, Class) and (found := written(lo, type, ASSIGNMENT, source, node)):
        return overloads.overloaded(lo, found, Call(ASSIGNMENT, node, site, [source], [node], receiver=place)) or place
    if not is_custom(lo, type, ASSIGNMENT) and type is place.type:
        places.store(lo, place, places.contents(lo, source, site), site)
        return place
    assert isinstance(type, Class | Array)
    ours, theirs = (parts(lo, storage.pin(lo, each), type, node) for each in (place, source))
    for (part, base), (new, _) in zip(ours, theirs, strict=True):
        assign(lo, part, new, node, base)
    return place


def written(lo: Lowering, type: Class, method: str, source: Operand, node: Node) -> tuple[Function, ...]:
    """The class's own ways to copy, if the one that suits this source has a body."""
    found = _declared(lo, type, method)
    best = overloads.choose(lo, found, Call(method, node, lo.site(node), [source], [node]))
    return found if best and best.function.body else ()


def parts(lo: Lowering, whole: Operand, type: Class | Array, node: Node) -> Iterator[tuple[Operand, Class | None]]:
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
    yield from ((projections.field_at(lo, whole, whole.type, first + at), None) for at, _ in members.own_fields(type))
