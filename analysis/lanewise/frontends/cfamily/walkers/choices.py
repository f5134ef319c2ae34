"""Lowers the expressions that choose: `&&`, `||`, `?:` and selection by component."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class, Closure
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import FUNCTION_POINTER, Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import class_operators, expressions, typenames
from lanewise.frontends.problems import Problems
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Conditional, Const, Do, Expr, Stmt
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, F64, VOID, Pointer, Scalar, Type, Vector

Arm: TypeAlias = tuple[list[Stmt], Operand]


def logical(lo: Lowering, name: str, left_node: Node, right_node: Node) -> Value:
    first = expressions.value(lo, left_node)
    if isinstance(first.type, Class) and class_operators.has_operator(lo, first.type, name):
        sides = [first, expressions.operand(lo, right_node)]
        if (overloaded := class_operators.operator(lo, name, sides, [left_node, right_node], left_node)) is None:
            raise Unreadable(f"this `{name}` on a class")
        return places.load(lo, overloaded, lo.site(left_node))
    if isinstance(first.type, Vector):  # Component by component, and both sides are evaluated.
        flags = lo.language.vector(BOOL, first.type.count)
        one, other = (
            conversions.convert(lo, side, flags, lo.site(left_node))
            for side in (first, expressions.value(lo, right_node))
        )
        return Value(build.binary(name[0], BOOL, one.expr, other.expr), flags)
    left = conversions.condition(lo, first, lo.site(left_node))
    return short_circuit(lo, name, left, lambda: expressions.condition(lo, right_node), right_node)


def short_circuit(
    lo: Lowering, name: str, left: Expr, lower_right: Callable[[], Expr], right_node: Node | None
) -> Value:
    decided = int(name == "||")
    if isinstance(left, Const) and left.value == decided:
        lo.drop(left, right_node)
        return Value(left, BOOL)
    effects, right = lo.apart(lower_right)
    if isinstance(left, Const):
        lo.out += effects
        return Value(Const(right.value, left.defaults | right.defaults) if isinstance(right, Const) else right, BOOL)
    if isinstance(right, Const) and not effects:
        if right.value != decided:
            return Value(left, BOOL)
        storage.discard(lo, Value(left, BOOL))
        return Value(right, BOOL)
    right = after(effects, right)
    return Value(Conditional(left, ONE, right) if decided else Conditional(left, right, ZERO), BOOL)


def after(effects: list[Stmt], result: Expr) -> Expr:
    return Do(effects, result) if effects else result


def conditional(lo: Lowering, node: Node) -> Operand:
    test_node, sides = field(node, "condition"), (field(node, "consequence"), field(node, "alternative"))
    test = expressions.value(lo, test_node)
    if isinstance(test.type, Vector):
        return select(lo, test, expressions.value(lo, sides[0]), expressions.value(lo, sides[1]), lo.site(node))
    chooser = conversions.condition(lo, test, lo.site(test_node))
    if isinstance(chooser, Const):
        lo.drop(chooser, sides[bool(chooser.value)])
        chosen = _in_common_type(lo, expressions.operand(lo, sides[not chooser.value]), sides, bool(chooser.value))
        if isinstance(chosen, Value) and isinstance(chosen.expr, Const) and chooser.defaults:
            return Value(Const(chosen.expr.value, chosen.expr.defaults | chooser.defaults), chosen.type)
        return chosen
    lowered = [lo.apart(partial(expressions.operand, lo, side)) for side in sides]
    (first_effects, first), (second_effects, second) = map(partial(_loaded, lo), lowered, sides)
    type = _common_type(lo, first.type, second.type)
    arms = []
    for effects, side in ((first_effects, first), (second_effects, second)):
        side = side if side.target is None else Value(storage.escape(side), side.type)
        more, converted = lo.apart(partial(conversions.convert, lo, side, type, lo.site(node)))
        arms.append(after(effects + more, converted.expr))
    result = Value(Conditional(chooser, *arms), type, first.region if first.region is second.region else None)
    are_places = all(
        not isinstance(each, Value) or each.declaration is not None or each.expr in lo.choices for _, each in lowered
    )
    if lo.language.has_pointers and are_places and lowered[0][1].type == lowered[1][1].type == type:
        lo.choices[result.expr] = partial(_chosen_place, lo, chooser, lowered, type)
    return result


def _loaded(lo: Lowering, arm: Arm, node: Node) -> tuple[list[Stmt], Value]:
    more, value = lo.apart(partial(places.load, lo, arm[1], lo.site(node)))
    return arm[0] + more, value


def _chosen_place(lo: Lowering, chooser: Expr, arms: list[Arm], type: Type) -> Operand:
    addresses, regions = [], set()
    for effects, place in arms:
        more, address = lo.apart(lambda: pointers.address_of(lo, places.chosen(lo, place)))  # noqa: B023
        addresses.append(after(effects + more, storage.escape(address)))
        regions.add(address.region)
    pointer = Value(Conditional(chooser, *addresses), Pointer(type), regions.pop() if len(regions) == 1 else None)
    return pointers.dereference(lo, storage.held(lo, pointer))


def _in_common_type(lo: Lowering, chosen: Operand, sides: tuple[Node, Node], is_first: bool) -> Operand:
    """The side that a constant rules out still has a say in the type, unless it would take inlining to learn it."""
    own, other = sides if is_first else sides[::-1]
    if not lo.language.has_pointers or not isinstance(chosen.type, Scalar) or chosen.type is F64:
        return chosen
    if _may_inline(lo, other):
        return chosen
    saved = lo.problems, lo.touches_shared
    lo.problems = Problems()
    try:
        type = typenames.type_of(lo, other)
    except Unreadable:
        return chosen
    finally:
        lo.problems, lo.touches_shared = saved
    if not isinstance(type, Scalar) or (common := _common_type(lo, chosen.type, type)) == chosen.type:
        return chosen
    return conversions.convert(lo, places.load(lo, chosen, lo.site(own)), common, lo.site(own))


def _may_inline(lo: Lowering, node: Node) -> bool:
    if node.type == "call_expression":
        callee = field(node, "function")
        if callee.type not in ("identifier", "template_function", "primitive_type") or lo.scope.find(lo.word(callee)):
            return True
    return any(_may_inline(lo, child) for child in node.named_children)


def select(lo: Lowering, test: Value, then: Value, otherwise: Value, site: Site) -> Value:
    """Component by component, with both sides evaluated."""
    type = _common_type(lo, then.type, otherwise.type)
    element = scalar_of(type)
    if element is None:
        return opaque(type, FLOAT, test, then, otherwise)
    if isinstance(test.type, Vector):
        type = lo.language.vector(element, test.type.count)
    first, second = (storage.reusable(lo, conversions.convert(lo, side, type, site)) for side in (then, otherwise))
    if not isinstance(test.type, Vector):
        return Value(Conditional(conversions.condition(lo, test, site), first.expr, second.expr), type)
    columns = zip(*(conversions.components(lo, side, site) for side in (test, first, second)), strict=True)
    parts = [Conditional(conversions.condition(lo, flag, site), one.expr, other.expr) for flag, one, other in columns]
    return Value(build.make(parts), type)


def _common_type(lo: Lowering, one: Type, other: Type) -> Type:
    if isinstance(one, Scalar) and isinstance(other, Scalar):
        return one if one == other else conversions.common_scalar(lo, one, other)
    if (
        isinstance(one, Vector)
        and isinstance(other, Vector)
        and one.count == other.count
        and one.element != other.element
    ):
        return one if conversions.common_scalar(lo, one.element, other.element) == one.element else other
    if isinstance(one, Closure) or isinstance(other, Closure):
        return one if one == other else FUNCTION_POINTER
    return other if isinstance(one, Scalar) or one == Pointer(VOID) else one
