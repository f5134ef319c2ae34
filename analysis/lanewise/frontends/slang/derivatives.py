"""Automatic differentiation. What the compiler generates touches no memory, but a derivative written by hand may.

So `bwd_diff(f)` runs `f`, and at each call in it that has a `[BackwardDerivativeOf]`, that derivative too.
That shows what it touches, and gives no numbers.
"""

from functools import partial

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call, Match
from lanewise.frontends.cfamily.scopes import Closure, Function, Scope
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values import conversions, places, projections, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import inlining, overloads, templates, typenames
from lanewise.frontends.hlsl.handles import Handle, handle
from lanewise.ir import build
from lanewise.ir.nodes import FLOAT
from lanewise.ir.types import Type

ATTRIBUTE = "BackwardDerivativeOf"
_PAIR = "DifferentialPair"


def pair_type(type: Type) -> Type:
    """A value and its derivative."""
    return handle(_PAIR, (("p", type), ("d", type)), type)


def pair(lo: Lowering, call: Call) -> Value:
    value, *rest = values(lo, call, 1)
    derivative = conversions.convert(lo, rest[0] if rest else integer(0), value.type, call.site)
    return Value(build.make([value.expr, build.hidden(derivative.expr, value.type)]), pair_type(value.type))


def _paired(value: Value) -> Value:
    return Value(build.make([value.expr, opaque(value.type, FLOAT).expr]), pair_type(value.type))


def _is_pair(type: Type) -> bool:
    return isinstance(type, Handle) and type.name == _PAIR


def run_primal(lo: Lowering, call: Call) -> Operand | None:
    """The call is `bwd_diff(f, arguments...)` or `fwd_diff(f, arguments...)`."""
    call.need(1)
    closure, nodes = call.arguments[0].type, call.nodes[1:]
    if not isinstance(closure, Closure):
        return None
    storage.halt(lo, f"it cannot follow the derivative that `{call.name}` generates", call.site)
    given = [
        projections.member(lo, storage.pin(lo, each), "p", lo.site(node)) if _is_pair(each.type) else each
        for each, node in zip(call.arguments[1:], nodes, strict=True)
    ]
    for count in len(given), len(given) - 1:  # The last may be the derivative of the result.
        made = Call(closure.name, call.node, call.site, given[:count], nodes[:count], template=closure.arguments)
        if (result := overloads.overloaded(lo, closure.functions, made)) is not None:
            return NOTHING if call.name == "bwd_diff" else _paired(places.load(lo, result, call.site))
    return None


def run_backward(lo: Lowering, primal: Function, call: Call) -> None:
    """Inlines the derivative that is declared beside a function, if there is one."""
    derivative = next((each for each in _neighbours(primal) if _is_derivative_of(lo, each, primal)), None)
    if derivative is None:
        return
    scope: Scope | None = Scope(derivative.scope)
    if derivative.template is not None:
        scope = templates.bind(lo, derivative.template, derivative.scope, call.template or (), {})
    if scope is None:
        return
    parameters = [lo.within(scope, partial(typenames.describe, lo, node)) for node in derivative.parameters]
    call.arguments[:] = [storage.pin(lo, each) for each in call.arguments]
    given: list[Operand] = [opaque(each.type, FLOAT, varying=True) for each in parameters]
    for number, (operand, node) in enumerate(zip(call.arguments[: len(given)], call.nodes, strict=False)):
        if not isinstance(operand.type, Closure) and _is_pair(type := parameters[number].type):
            operand = storage.temporary(lo, type, _paired(places.load(lo, operand, lo.site(node))).expr)
        given[number] = operand
    made = replace(call, arguments=given, nodes=[*call.nodes, *[call.node] * len(given)][: len(given)])
    inlining.inline(lo, Match(derivative, scope, parameters, 0), made)


def _neighbours(function: Function) -> list[Function]:
    closures = [each.type for each in function.scope.names.values() if isinstance(each, Value)]
    return [other for each in closures if isinstance(each, Closure) for other in each.functions if other.body]


def _is_derivative_of(lo: Lowering, function: Function, primal: Function) -> bool:
    named = qualifiers(lo.document, function.node).get(ATTRIBUTE, ())
    return any(lo.word(name) == primal.name for name in named) and len(function.parameters) - len(primal.parameters) < 2
