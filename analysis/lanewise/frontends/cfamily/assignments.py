"""Lowers assignments, `++` and `--`."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import classes, expressions, initializers, ordering
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Local, Operand, integer


def update(lo: Lowering, node: Node, *, keeps_old: bool = True) -> Operand:
    target, name = field(node, "argument"), lo.word(field(node, "operator"))
    place = storage.pin(lo, expressions.operand(lo, target))
    if isinstance(place.type, Class) and (overloaded := classes.operator(lo, name, [place], [target], node)):
        return overloaded
    old = places.load(lo, place, lo.site(target))
    is_postfix = keeps_old and target.start_byte == node.start_byte
    if is_postfix:
        old = replace(old, expr=storage.snapshot(lo, old.expr, old.type), declaration=None)
    changed = operators.binary(lo, name[0], old, integer(1), lo.site(node))
    places.store(lo, place, conversions.convert(lo, changed, place.type, lo.site(node)), lo.site(target))
    return old if is_postfix else place


def assignment(lo: Lowering, node: Node, *, is_used: bool = True) -> Operand:
    if node.child_count != 3:
        raise Unreadable
    target, sign, source = node.children
    name = lo.word(sign)
    place = expressions.operand(lo, target)
    if isinstance(place.type, Class) and classes.has_operator(lo, place.type, name):
        overloaded = classes.operator(lo, name, [place, expressions.operand(lo, source)], [target, source], node)
        return overloaded or place
    if name != "=" or is_used:
        place = storage.pin(lo, place)
    if name == "=":
        mark = len(lo.out)
        new = initializers.initial_value(lo, place.type, source)
        place = ordering.pinned(lo, mark, place)
    else:
        given = expressions.operand(lo, source)
        if classes.vector_operator(lo, name, [place, given], [target, source], node):
            return place
        right = classes.as_number(lo, given, source)
        changed = operators.binary(lo, name[:-1], places.load(lo, place, lo.site(target)), right, lo.site(node))
        new = conversions.convert(lo, changed, place.type, lo.site(node))
    if is_used and not isinstance(place, Local):
        new = storage.reusable(lo, new)
    places.store(lo, place, new, lo.site(target))
    return place if isinstance(place, Local) else new
