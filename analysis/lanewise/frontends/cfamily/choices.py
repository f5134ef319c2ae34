"""Lowers the expressions that choose: `&&`, `||`, `?:` and selection by component."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import expressions
from lanewise.frontends.cfamily.scopes import Closure
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.operands import FUNCTION_POINTER, Operand, Value, opaque
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Conditional, Const, Do, Expr, Stmt
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, VOID, Pointer, Scalar, Type, Vector


def logical(lo: Lowering, name: str, left_node: Node, right_node: Node) -> Value:
    first = expressions.value(lo, left_node)
    if isinstance(first.type, Vector):  # Component by component, and both sides are evaluated.
        flags = lo.language.vector(BOOL, first.type.count)
        one, other = (
            conversions.convert(lo, side, flags, lo.site(left_node))
            for side in (first, expressions.value(lo, right_node))
        )
        return Value(build.binary(name[0], BOOL, one.expr, other.expr), flags)
    left = conversions.condition(lo, first, lo.site(left_node))
    decided = int(name == "||")
    if isinstance(left, Const) and left.value == decided:
        lo.drop(left, right_node)
        return Value(left, BOOL)
    effects, right = lo.apart(lambda: expressions.condition(lo, right_node))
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
        chosen = expressions.operand(lo, sides[not chooser.value])
        if isinstance(chosen, Value) and isinstance(chosen.expr, Const) and chooser.defaults:
            return Value(Const(chosen.expr.value, chosen.expr.defaults | chooser.defaults), chosen.type)
        return chosen
    (first_effects, first), (second_effects, second) = (
        lo.apart(partial(expressions.value, lo, side)) for side in sides
    )
    type = _common_type(lo, first.type, second.type)
    arms = []
    for effects, side in ((first_effects, first), (second_effects, second)):
        side = side if side.target is None else Value(storage.escape(side), side.type)
        more, converted = lo.apart(partial(conversions.convert, lo, side, type, lo.site(node)))
        arms.append(after(effects + more, converted.expr))
    return Value(Conditional(chooser, *arms), type, first.region if first.region is second.region else None)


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
