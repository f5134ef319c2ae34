"""The built-in functions that lanes make together: exchanges, atomics and barriers."""

import re
from collections.abc import Callable

from tree_sitter import Node

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, opaque
from lanewise.ir import build
from lanewise.ir.functions import AcrossLanes
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Assign, Barrier, Expr, Label, Loop, Read, Stmt, SubgroupOp
from lanewise.ir.types import U32, Scope, Vector

# By a part of the name, which is much the same in every language. The first that fits holds.
_ATOMICS = {"comp|cas": "compare", "exch|store|^=$": "exchange", "add": "+", "sub": "-", "mul": "*"}
_ATOMICS |= {"min": "min", "max": "max", "xor": "^", "and": "&", r"or(\b|_|64)": "|", "inc": "inc", "dec": "dec"}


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
    return lambda lo, call: exchange(
        lo, operator, intrinsics.value_at(lo, call, 0), intrinsics.value_at(lo, call, 1, U32).expr
    )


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
