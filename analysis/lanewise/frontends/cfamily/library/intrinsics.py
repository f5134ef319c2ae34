"""What built-in functions share across languages: reading arguments, integer arithmetic, atomics, barriers."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias

from tree_sitter import Node

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Columns, Memory, Operand, Value, opaque
from lanewise.ir import bitfields, build
from lanewise.ir.arithmetic import FLOAT_BINARY
from lanewise.ir.build import known
from lanewise.ir.functions import AcrossLanes
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.nodes import (
    FLOAT,
    Assign,
    Assume,
    Barrier,
    Expr,
    Label,
    Loop,
    Read,
    Stmt,
    SubgroupOp,
)
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, F32, S32, U32, Scalar, Scope, Type, Vector

Intrinsic: TypeAlias = Callable[[Lowering, Call], Operand]
# By a part of the name, which is much the same in every language. The first that fits holds.
_ATOMICS = {"comp|cas": "compare", "exch|store|^=$": "exchange", "add": "+", "sub": "-", "mul": "*"}
_ATOMICS |= {"min": "min", "max": "max", "xor": "^", "and": "&", r"or(\b|_|64)": "|", "inc": "inc", "dec": "dec"}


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


def exchange(lo: KernelEmitter, operator: str, value: Value, *others: Expr) -> Value:
    """A `SubgroupOp` that gives a value of its first operand's type, component by component."""
    type = scalar_of(value.type)
    if type is None or type.kind == "float" or isinstance(value.type, Vector):
        # The quick run does not compute the lanes' values, but still tells whether they agree afterwards.
        return Value(SubgroupOp(operator, type or U32, (build.hidden(value.expr, value.type), *others)), value.type)
    return Value(SubgroupOp(operator, type, (value.expr, *others)), type, value.region)


def across_lanes(call: Call, operator: str, value: Value, *others: Expr) -> Value:
    """Like `exchange`, for what only the emulator computes: see `AcrossLanes`."""
    function, cause = AcrossLanes(operator, scalar_of(value.type) or U32), f"`{call.name}`"
    return Value(build.computed(function, value.type, value.expr, *others, cause=cause, varying=True), value.type)


def shuffle(operator: str) -> Intrinsic:
    """It takes a value, then a lane or a distance."""
    return lambda lo, call: exchange(lo, operator, value_at(lo, call, 0), value_at(lo, call, 1, U32).expr)


def atomic(lo: Lowering, call: Call, place: Operand, *operands: Value) -> Value:
    """The old value. It is made now, whether or not anyone reads it."""
    operand = opaque(place.type, "an atomic operation", *operands, varying=True)
    if not isinstance(place, Memory):
        places.store(lo, place, operand, call.site)
        return opaque(place.type, "an atomic operation", varying=True)
    name = call.name.lower()
    operator = next((operator for pattern, operator in _ATOMICS.items() if re.search(pattern, name)), None)
    count, value = 1 + (operator == "compare"), operand.expr
    if operator and len(operands) >= count and scalar_of(place.type):
        for ordering in operands[count:]:
            storage.discard(lo, ordering)
        given = [conversions.convert(lo, each, place.type, call.site).expr for each in operands[:count]]
        value = build.make(given) if count > 1 else given[0]
    access = places.access(lo, "atomic", place, lo.site(call.nodes[0] if call.nodes else call.node), value)
    access.operator = None if value is operand.expr else operator
    access.replaces = operator == "exchange"
    access.value = None if name.endswith("load") else access.value
    return Value(storage.snapshot(lo, access, place.type), place.type)


def barrier(waits: Scope, orders: Scope) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        lo.out.append(Barrier(site=call.site, context=lo.context, waits=waits, orders=orders))
        return NOTHING

    return lower


def assume(lo: Lowering, call: Call) -> Value:
    lo.out.append(Assume(conversions.condition(lo, value_at(lo, call, 0), call.site)))
    return NOTHING


def ignore(lo: Lowering, call: Call) -> Value:
    """Reads its arguments, and does nothing that we model."""
    for value in values(lo, call):
        storage.give_away(lo, value)
    return NOTHING


def share_out(lo: Lowering, count: Expr, rank: Expr, lanes: Expr, work: Callable[[Value], object], node: Node) -> None:
    """A loop in which `lanes` lanes take turns at `count` items. Who really takes which is not ours to know."""
    counter = storage.temporary(lo, U32, rank).variable
    outer, lo.any_lane = lo.any_lane, True
    try:
        body, _ = lo.apart(lambda: work(Value(Read(counter), U32)))
    finally:
        lo.any_lane = outer
    test = build.binary("<", U32, Read(counter), count)
    step: list[Stmt] = [Assign(counter, build.binary("+", U32, Read(counter), lanes))]
    lo.out.append(Loop(label=Label(), start=[], condition=test, body=body, step=step, site=lo.site(node)))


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
