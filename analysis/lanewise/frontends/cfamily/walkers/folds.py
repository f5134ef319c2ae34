"""Lowers `(f(xs), ...)`, `(xs + ...)` and their kin."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class, Pack
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, integer
from lanewise.frontends.cfamily.walkers import choices, class_operators, expressions, names
from lanewise.ir.nodes import Expr
from lanewise.ir.types import BOOL


def fold(lo: Lowering, node: Node) -> Operand:
    name, site = lo.word(field(node, "operator")), lo.site(node)
    items: list[Callable[[], Operand]] = []
    for side in node.named_children:
        scopes = names.pack_scopes(lo, side) if _has_pack(lo, side) else [lo.scope]
        items += [partial(lo.within, scope, partial(expressions.operand, lo, side)) for scope in scopes]
    if name in ("&&", "||"):
        flag = integer(int(name == "&&"), BOOL)
        for item in items:
            test = partial(_condition, lo, item, node)
            flag = choices.short_circuit(lo, name, flag.expr, test, None)
        return flag
    values = [storage.pin(lo, places.load(lo, item(), site)) for item in items]
    if name == "," or not values:
        return values[-1] if values else NOTHING
    is_from_right = _has_pack(lo, node.children[1])
    total, *others = values[::-1] if is_from_right else values
    for other in others:
        total = _combined(lo, name, [other, total] if is_from_right else [total, other], node)
    return total


def _has_pack(lo: Lowering, side: Node) -> bool:
    return any(isinstance(lo.scope.find(token), Pack) for token in lo.document.tokens(side))


def _condition(lo: Lowering, item: Callable[[], Operand], node: Node) -> Expr:
    return conversions.condition(lo, places.load(lo, item(), lo.site(node)), lo.site(node))


def _combined(lo: Lowering, name: str, sides: list[Operand], node: Node) -> Operand:
    find = (
        class_operators.operator
        if any(isinstance(each.type, Class) for each in sides)
        else class_operators.vector_operator
    )
    if overloaded := find(lo, name, sides, [node, node], node):
        return overloaded
    left, right = (class_operators.as_number(lo, each, node) for each in sides)
    return operators.binary(lo, name, left, right, lo.site(node))
