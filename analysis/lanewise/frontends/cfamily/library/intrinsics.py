"""What built-in functions share across languages: reading arguments, and arithmetic."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Columns, Operand, Value, opaque
from lanewise.ir import bitfields, build
from lanewise.ir.arithmetic import FLOAT_BINARY
from lanewise.ir.build import known
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.nodes import (
    FLOAT,
    Assume,
    Expr,
)
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, F32, S32, Scalar, Type, Vector

Intrinsic: TypeAlias = Callable[[Lowering, Call], Operand]


def values(lo: Lowering, call: Call, least: int = 0) -> list[Value]:
    call.need(least)
    return [places.load(lo, argument, lo.site(node)) for argument, node in zip(call.arguments, call.nodes, strict=True)]


def value_at(lo: Lowering, call: Call, number: int, type: Type | None = None) -> Value:
    call.need(number + 1)
    value = places.load(lo, call.arguments[number], lo.site(call.nodes[number]))
    return value if type is None else conversions.convert(lo, value, type, lo.site(call.nodes[number]))


def operands_as(lo: Lowering, call: Call, type: Type, count: int) -> list[Expr]:
    return [value_at(lo, call, number, type).expr for number in range(count)]


def constant_at(lo: Lowering, call: Call, number: int) -> int | None:
    return known(value_at(lo, call, number))


def shaped_like(lo: Lowering, type: Type, element: Scalar) -> Type:
    return lo.language.vector(element, type.count) if isinstance(type, Vector) else element


def uncomputed(result: Type | Callable[[Lowering, Type], Type] | None = None) -> Intrinsic:
    """A function without effects that we do not compute. Its type is given, or follows from its widest argument's."""

    def lower(lo: Lowering, call: Call) -> Value:
        given = values(lo, call)
        widest = max((value.type for value in given), key=lambda type: isinstance(type, Vector), default=F32)
        type = widest if result is None else result(lo, widest) if callable(result) else result
        element = scalar_of(type)
        return opaque(
            type, FLOAT if element is None or element.kind == "float" else f"the result of `{call.name}`", *given
        )

    return lower


def uncomputed_of(element: Scalar) -> Intrinsic:
    """Its result has the shape of its first argument, and this element."""
    return uncomputed(lambda lo, type: shaped_like(lo, type, element))


def computing(
    name: str,
    count: int,
    result: Type | Callable[[Lowering, Type], Type] | None = None,
    *,
    takes_integers: bool = False,
) -> Intrinsic:
    """A function that only the emulator computes: see `build.called`. Its type is given, or follows from the common
    type of its `count` arguments.
    """

    def lower(lo: Lowering, call: Call) -> Value:
        given = values(lo, call, count)
        common = common_type(lo, given, takes_integers=takes_integers)
        type = common if result is None else result(lo, common) if callable(result) else result
        return called(call, name, common, type, given)

    return lower


def common_type(lo: Lowering, given: Sequence[Value], *, takes_integers: bool = False) -> Type:
    """The shape of the widest, with the element that arithmetic on them all is done in."""
    widest = max((value.type for value in given), key=lambda type: isinstance(type, (Vector, Columns)))
    elements = [element for value in given if (element := element_of(value.type))]
    if len(elements) < len(given) or isinstance(widest, Columns):
        return widest
    element = reduce(partial(conversions.common_scalar, lo), elements)
    return shaped_like(lo, widest, element if takes_integers or element.kind == "float" else lo.language.plain_float)


def element_of(type: Type) -> Scalar | None:
    """Of a scalar, a vector or an ordinary matrix."""
    return scalar_of(innermost(type) if isinstance(type, Columns) else type)


def one_element(lo: Lowering, type: Type) -> Type:
    """The result of a function such as `distance`, for `computing`."""
    return element_of(type) or F32


def called(call: Call, name: str, within: Type, result: Type, given: Sequence[Value]) -> Value:
    """It is computed in the element of `within`."""
    element, own = element_of(within), element_of(result)
    cause = FLOAT if own is None or own.kind == "float" else f"the result of `{call.name}`"
    if element is None or not all(element_of(value.type) for value in given):
        return opaque(result, cause, *given)
    return Value(build.called(name, element, result, given, cause), result)


def bit_cast(source: Type, target: Type) -> Intrinsic:
    """The argument is converted to `source` first. Between two scalar types, it may be a vector of them."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(1)
        before, after = source, target
        if isinstance(source, Scalar) and isinstance(target, Scalar):
            before, after = (shaped_like(lo, call.arguments[0].type, each) for each in (source, target))
        return with_bits_of(call, value_at(lo, call, 0, before), after)

    return lower


def with_bits_of(call: Call, value: Value, type: Type) -> Value:
    element = scalar_of(type)
    cause = FLOAT if element is None or element.kind == "float" else f"the result of `{call.name}`"
    if scalar_of(value.type) is None or value.type.size != type.size:
        return opaque(type, cause, value)
    return Value(build.bit_cast(value.expr, value.type, type, cause), type)


def binary(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        total, *others = values(lo, call, 2)
        for value in others:
            total = operators.binary(lo, operator, total, value, call.site)
        return total

    return lower


def unary(operator: str, result: Scalar | None = None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        value = value_at(lo, call, 0)
        element = scalar_of(value.type)
        if element is None:
            return opaque(result or value.type, f"the result of `{call.name}`", value)
        computed = Value(build.unary(operator, element, value.expr), value.type)
        return conversions.convert(lo, computed, shaped_like(lo, value.type, result or element), call.site)

    return lower


def clamp(lo: Lowering, call: Call) -> Value:
    value, low, high, *_ = values(lo, call, 3)
    return operators.binary(lo, "min", operators.binary(lo, "max", value, low, call.site), high, call.site)


def across_components(operator: str) -> Intrinsic:
    """`any` with "|", `all` with "&"."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = value_at(lo, call, 0)
        flags = conversions.convert(lo, value, shaped_like(lo, value.type, BOOL), call.site)
        return operators.reduce(lo, operator, flags, call.site)

    return lower


def reinterpreted(element: Scalar) -> Intrinsic:
    """The same bits as another type. Between integers that is a conversion."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = value_at(lo, call, 0)
        source, type = scalar_of(value.type), shaped_like(lo, value.type, element)
        if source is None or source.bits != element.bits:
            return opaque(type, FLOAT, value)
        if "float" in (source.kind, element.kind):
            return Value(build.bit_cast(value.expr, value.type, type), type)
        return conversions.convert(lo, value, type, call.site)

    return lower


def bit_field(inserts: bool) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        count = 1 + inserts
        call.need(count + 2)
        whole = call.arguments[0].type
        given = [storage.reusable(lo, value_at(lo, call, at, whole if at < count else S32)) for at in range(count + 2)]
        type, cause, exprs = scalar_of(whole), f"the result of `{call.name}`", [value.expr for value in given]
        if type is None or type.kind not in ("int", "uint"):
            return opaque(whole, cause, *given)
        expr = bitfields.inserted(type, *exprs) if inserts else bitfields.extracted(type, *exprs)
        # The quick run has no use for the rest, which take it several operations each.
        is_simple = known(given[-1]) is not None and (known(given[-2]) is not None if inserts else type.kind == "uint")
        return Value(expr if is_simple else build.hidden(expr, whole, cause), whole)

    return lower


def assume(lo: Lowering, call: Call) -> Value:
    lo.out.append(Assume(conversions.condition(lo, value_at(lo, call, 0), call.site)))
    return NOTHING


def ignore(lo: Lowering, call: Call) -> Value:
    """Reads its arguments, and does nothing that we model."""
    for value in values(lo, call):
        storage.give_away(lo, value)
    return NOTHING


def on_floats(operator: str) -> Intrinsic:
    """`ceil`, `pow` and the others that the IR computes. Integers are converted first."""

    def lower(lo: Lowering, call: Call) -> Value:
        given = values(lo, call, 1 + (operator in FLOAT_BINARY))
        element = scalar_of(given[0].type)
        if element is None:
            return opaque(given[0].type, FLOAT, *given)
        element = element if element.kind == "float" else lo.language.plain_float
        first = conversions.convert(lo, given[0], shaped_like(lo, given[0].type, element), call.site)
        if operator in FLOAT_BINARY:
            return operators.binary(lo, operator, first, given[1], call.site)
        return Value(build.unary(operator, element, first.expr), first.type)

    return lower


def dot(lo: Lowering, call: Call) -> Value:
    left, right, *_ = values(lo, call, 2)
    return sum_of_products(lo, left, right, call.site)


def sum_of_products(lo: Lowering, left: Value, right: Value, site: Site) -> Value:
    products = operators.binary(lo, "*", left, right, site)
    element = scalar_of(products.type)
    if element is None or build.is_lost(products.expr):
        return opaque(element or F32, FLOAT, products)
    return operators.reduce(lo, "+", products, site)


def length(lo: Lowering, call: Call) -> Value:
    vector = storage.reusable(lo, value_at(lo, call, 0))
    squared = sum_of_products(lo, vector, vector, call.site)
    element = scalar_of(squared.type)
    element = element if element is not None and element.kind == "float" else F32
    return Value(build.unary("sqrt", element, conversions.convert(lo, squared, element, call.site).expr), element)


FLOAT_FUNCTIONS = {name: on_floats(name) for name in ("floor", "ceil", "trunc", "sqrt", "log2", "exp2", "pow")}
