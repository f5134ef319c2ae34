"""Lowers assignments, `++` and `--`."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import BRACES, Local, Operand, integer
from lanewise.frontends.cfamily.walkers import class_operators, copying, expressions, initializers, ordering
from lanewise.ir.nodes import Stmt


def update(lo: Lowering, node: Node, *, keeps_old: bool = True) -> Operand:
    target, name = field(node, "argument"), lo.word(field(node, "operator"))
    place = storage.pin(lo, _place(lo, target))
    if isinstance(place.type, Class):
        operands = [place, integer(0)] if target.start_byte == node.start_byte else [place]
        if overloaded := class_operators.operator(lo, name, operands, [target] * len(operands), node):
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
    name, start = lo.word(sign), len(lo.out)
    place = _place(lo, target)
    if isinstance(place.type, Class) and (result := _of_object(lo, name, place, place.type, node)):
        return result
    # C++17 evaluates the right side first, and the shading languages the left.
    later: list[Stmt] = []
    if lo.language.has_pointers and len(lo.out) > start and storage.changed_by(lo.out[start:]):
        later, lo.out[start:] = lo.out[start:], []
    mark = len(lo.out)
    given = initializers.initial_value(lo, place.type, source) if name == "=" else expressions.operand(lo, source)
    if later:
        given = storage.held(lo, places.load(lo, given, lo.site(source)))
        lo.out += later
    place = place if lo.language.has_pointers else ordering.pinned(lo, mark, place)
    place = storage.pin(lo, place) if name != "=" or is_used else place
    if name != "=" and class_operators.vector_operator(lo, name, [place, given], [target, source], node):
        return place
    new = places.load(lo, given, lo.site(source)) if name == "=" else class_operators.as_number(lo, given, source)
    if name != "=":
        old = conversions.for_arithmetic(lo, place, lo.site(target))
        new = conversions.convert(
            lo, operators.binary(lo, name[:-1], old, new, lo.site(node)), place.type, lo.site(node)
        )
    if is_used and not isinstance(place, Local):
        new = storage.reusable(lo, new)
    places.store(lo, place, new, lo.site(target))
    return place if isinstance(place, Local) else new


def _place(lo: Lowering, node: Node) -> Operand:
    return places.chosen(lo, expressions.operand(lo, node))


def _of_object(lo: Lowering, name: str, place: Operand, type: Class, node: Node) -> Operand | None:
    """None: its class has no say in it, and nothing has been lowered."""
    target, _, source = node.children
    is_declared = class_operators.has_operator(lo, type, name)
    is_custom = name == "=" and (copying.is_custom(lo, type) or copying.is_custom(lo, type, copying.ASSIGNMENT))
    if not is_declared and not is_custom:
        return None
    given = expressions.operand(lo, source)
    if given.type is BRACES:
        given = initializers.from_braces(lo, type, source) if name == "=" else given
    is_copy = name == "=" and given.type is type and lo.language.has_pointers
    if (
        is_declared
        and not is_copy
        and (result := class_operators.operator(lo, name, [place, given], [target, source], node))
    ):
        return result
    if name != "=":
        storage.halt(lo, f"it cannot tell which `operator{name}` is meant", lo.site(node))
        return place
    if given.type is not type:
        given = conversions.convert(lo, places.load(lo, given, lo.site(source)), type, lo.site(source))
    return copying.assign(lo, storage.pin(lo, place), given, source)
