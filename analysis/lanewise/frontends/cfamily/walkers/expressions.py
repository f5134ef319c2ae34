"""Lowers an expression of any form, as what its user needs: a place, a value, a test or a constant."""

import re
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, places, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import (
    Local,
    Memory,
    Operand,
    Punned,
    Value,
)
from lanewise.frontends.cfamily.walkers import names, ordering
from lanewise.frontends.literals import literal
from lanewise.ir.nodes import Const, Expr, Opaque, Read
from lanewise.ir.operations import Probe
from lanewise.ir.types import Scalar

_BEFORE_SWIZZLE = re.compile(r"\.(?=[xyzwrgba]+\b)")


def operand(lo: Lowering, node: Node) -> Operand:
    handler = lo.expression_handlers.get(node.type)
    if handler is None:
        raise Unreadable
    result = handler(lo, node)
    return probe(lo, result, node) if lo.unit.probed and node.id in lo.unit.probed else result


def value(lo: Lowering, node: Node) -> Value:
    result = operand(lo, node)
    return result if type(result) is Value else places.load(lo, result, lo.site(node))


def for_arithmetic(lo: Lowering, found: Operand, node: Node) -> Value:
    """Most operands are plain numbers, which need no site."""
    if type(found.type) is Scalar:
        if type(found) is Value:
            return found
        if type(found) is Local:
            return places.of_local(found, found.type)
    return conversions.for_arithmetic(lo, found, lo.site(node))


def condition(lo: Lowering, node: Node) -> Expr:
    return conversions.condition(lo, value(lo, node), lo.site(node))


def constant(lo: Lowering, node: Node) -> Value:
    """An expression that the language wants constant. It emits nothing, and gives a `Const` if it can."""
    effects, result = lo.apart(lambda: value(lo, node))
    return evaluation.settle(effects, result)


def size(lo: Lowering, node: Node) -> Value:
    """A `constant` that is a length, or a side of the workgroup."""
    result = constant(lo, node)
    lo.sizing += () if isinstance(result.expr, Const) else lo.document.tokens(node)
    return result


def arguments(lo: Lowering, node: Node) -> tuple[list[Operand], list[Node]]:
    operands: list[Operand] = []
    nodes: list[Node] = []
    for item in node.named_children:
        if item.type == "parameter_pack_expansion":
            pattern = field(item, "pattern")
            expanded = _expand(lo, pattern)
        else:
            mark = len(lo.out)
            expanded = [operand(lo, item)]
            if node.type == "initializer_list" or not lo.language.has_pointers:
                operands = ordering.held(lo, mark, operands, nodes)
        operands += expanded
        nodes += [item] * len(expanded)
    return operands, nodes


def expanded_values(lo: Lowering, expansion: Node) -> list[Value]:
    pattern = field(expansion, "pattern")
    return [storage.held(lo, lo.within(scope, partial(value, lo, pattern))) for scope in names.pack_scopes(lo, pattern)]


def _expand(lo: Lowering, pattern: Node) -> list[Operand]:
    return [lo.within(scope, partial(operand, lo, pattern)) for scope in names.pack_scopes(lo, pattern)]


def probe(lo: Lowering, result: Operand, node: Node) -> Operand:
    """The innermost integer expression that the user points at shows its value."""
    if lo.unit.request.probes_variable:
        return _probe_variable(lo, result, node)
    type = result.type
    if lo.probe not in (None, node.id) or not isinstance(type, Scalar) or type.kind == "float":
        return result
    lo.probe = node.id
    if isinstance(result, Memory):
        lo.operation(lo.site(node), Probe(), Opaque((), "loaded data", True))
        return result
    result = storage.reusable(lo, result) if isinstance(result, Value) else storage.pin(lo, result)
    lo.operation(lo.site(node), Probe(), places.load(lo, result, lo.site(node)).expr)
    return result


def _probe_variable(lo: Lowering, result: Operand, node: Node) -> Operand:
    """A name may stand for a part of a variable, or point into one."""
    place = (result.target or result.expr) if isinstance(result, Value) else result
    if node.child_count == 0 and isinstance(place, Local | Punned | Read):
        lo.operation(lo.site(node), Probe(), Read(place.variable))
    return result


def named_or_flag(lo: Lowering, node: Node) -> Operand:
    """What the parser took for a type's name."""
    return number_or_flag(lo, node) if lo.word(node) in ("true", "false") else names.operand(lo, node)


def number_or_flag(lo: Lowering, node: Node) -> Operand:
    # The preprocessor takes the swizzle of `0.5.xx` for part of the number.
    written = lo.word(node)
    number, *swizzles = _BEFORE_SWIZZLE.split(written) if "." in written else (written,)
    result = literal(number, lo.language.plain_float, lo.language.promotes)
    if result is None:
        raise Unreadable(f"the number `{written}`")
    value: Operand = Value(result.expr, result.type)
    for swizzle in swizzles:
        value = projections.member(lo, value, swizzle, lo.site(node))
    return value
