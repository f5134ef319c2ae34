"""Wave and quad intrinsics."""

import re
from collections.abc import Callable

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, storage
from lanewise.frontends.cfamily.values.operands import Value, integer, opaque
from lanewise.frontends.hlsl.maths import by_rows
from lanewise.ir import ballots, build, inputs
from lanewise.ir.arithmetic import identity
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.functions import AcrossLanes
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Assign, Builtin, Conditional, Const, Expr, Label, Loop, Read, Stmt, SubgroupOp
from lanewise.ir.types import BOOL, U32, Record

_SCAN = re.compile(r"Wave(Active|Prefix|MultiPrefix)(Sum|Product|Min|Max|BitAnd|BitOr|BitXor|CountBits)")
_OPERATORS = {"Sum": "+", "Product": "*", "Min": "min", "Max": "max", "BitAnd": "&", "BitOr": "|", "BitXor": "^"}


def function(name: str) -> Intrinsic | None:
    match = _SCAN.fullmatch(name)
    if match is None:
        return _FUNCTIONS.get(name)
    form, counts, operator = match[1], match[2] == "CountBits", _OPERATORS.get(match[2], "+")

    def scan(lo: Lowering, call: Call) -> Value:
        value = (
            conversions.convert(lo, value_at(lo, call, 0, BOOL), U32, call.site) if counts else value_at(lo, call, 0)
        )
        if form == "MultiPrefix":
            return _multi_prefix(lo, call, operator, value)
        return exchange(lo, f"{'reduce' if form == 'Active' else 'exclusive'}_{operator}", value)

    return by_rows(scan)


def _vote(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        type = lo.language.vector(U32, 4) if operator == "ballot" else BOOL
        return Value(SubgroupOp(operator, BOOL, (value_at(lo, call, 0, BOOL).expr,)), type)

    return lower


def _all_equal(lo: Lowering, call: Call) -> Value:
    value = storage.reusable(lo, value_at(lo, call, 0))
    same = operators.binary(lo, "==", value, exchange(lo, "first", value), call.site)
    return Value(SubgroupOp("all", BOOL, (same.expr,)), same.type)


def _moved(lo: Lowering, operator: str, value: Value, *others: Expr) -> Value:
    """Slang's take structures too."""
    if not isinstance(value.type, Record):
        return exchange(lo, operator, value, *others)
    return Value(SubgroupOp(operator, U32, (build.hidden(value.expr, value.type), *others)), value.type)


def _in_quad(mask: int | None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        _require_linear_quads(lo, call, mask)
        if mask is None:
            return _moved(lo, "shuffle", value_at(lo, call, 0), value_at(lo, call, 1, U32).expr, Const(4))
        return _moved(lo, "shuffle_xor", value_at(lo, call, 0), Const(mask))

    return by_rows(lower)


def _require_linear_quads(lo: Lowering, call: Call, mask: int | None) -> None:
    """In a group of several rows, Direct3D makes a quad of 2x2 threads, and numbers the lanes to suit."""
    width, height, _ = (known(Value(size, U32)) for size in lo.sizes)
    if height != 1 and width != 2 and mask != 1:
        storage.halt(lo, "it cannot follow a quad in a group of several rows", call.site)


def _quad_vote(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        _require_linear_quads(lo, call, None)
        operands = value_at(lo, call, 0, BOOL).expr, Const(4)
        vote = AcrossLanes(f"clustered_{operator}", BOOL)
        return Value(build.computed(vote, BOOL, *operands, cause=f"`{call.name}`", varying=True), BOOL)

    return lower


def _match(lo: Lowering, call: Call) -> Value:
    value, type = storage.reusable(lo, value_at(lo, call, 0)), lo.language.vector(U32, 4)
    if not lo.is_launched or scalar_of(value.type) is None:
        return opaque(type, f"`{call.name}`", value, varying=True)

    def step(total: Expr, lane: Expr, other: Value) -> Expr:
        same = operators.reduce(lo, "&", operators.binary(lo, "==", value, other, call.site), call.site)
        same = storage.reusable(lo, conversions.convert(lo, same, U32, call.site))
        word, place = (build.binary(sign, U32, lane, Const(32)) for sign in "/%")
        flags = build.convert(build.binary("==", U32, Const((0, 1, 2, 3)), word), BOOL, U32)
        return build.binary("|", U32, total, build.binary("*", U32, flags, build.binary("<<", U32, same.expr, place)))

    return _over_lanes(lo, call, value, Value(conversions.zero(type), type), step)


def _multi_prefix(lo: Lowering, call: Call, operator: str, value: Value) -> Value:
    element = scalar_of(value.type)
    if not lo.is_launched or element is None:
        return opaque(value.type, f"`{call.name}`", value, *values(lo, call)[1:], varying=True)
    mask = conversions.components(lo, value_at(lo, call, 1, lo.language.vector(U32, 4)), call.site)

    def step(total: Expr, lane: Expr, other: Value) -> Expr:
        is_named = ballots.bit([word.expr for word in mask], lo.subgroup_size, lane)
        counts = build.binary("&", BOOL, is_named, build.binary("<", U32, lane, Builtin("lane")))
        return Conditional(counts, build.maths(operator, element, total, other.expr), total)

    start = Value(Const(build.converted(identity(operator, element), element)), element)
    return _over_lanes(lo, call, value, conversions.convert(lo, start, value.type, call.site), step)


def _over_lanes(
    lo: Lowering, call: Call, value: Value, start: Value, step: Callable[[Expr, Expr, Value], Expr]
) -> Value:
    """Each lane folds the values of all active lanes: `step` is given the total so far, a lane, and its value."""
    value, type = storage.reusable(lo, value), lo.language.vector(U32, 4)
    active = conversions.components(lo, Value(SubgroupOp("ballot", BOOL, (ONE,)), type), call.site)
    total, counter = storage.temporary(lo, start.type, start.expr).variable, storage.temporary(lo, U32, ZERO).variable
    lane = Read(counter)

    def trip() -> None:
        new = step(Read(total), lane, storage.reusable(lo, exchange(lo, "shuffle", value, lane)))
        is_active = ballots.bit([word.expr for word in active], lo.subgroup_size, lane)
        lo.out.append(Assign(total, Conditional(is_active, new, Read(total))))

    test = build.binary("<", U32, lane, Const(lo.subgroup_size))
    onward: list[Stmt] = [Assign(counter, build.binary("+", U32, lane, ONE))]
    lo.out.append(Loop(label=Label(), start=[], condition=test, body=lo.apart(trip)[0], step=onward, site=call.site))
    return Value(Read(total), start.type)


READ_LANE = by_rows(lambda lo, call: _moved(lo, "shuffle", value_at(lo, call, 0), value_at(lo, call, 1, U32).expr))

_FUNCTIONS: dict[str, Intrinsic] = {
    "WaveGetLaneIndex": lambda lo, call: Value(Builtin("lane"), U32),
    "WaveGetLaneCount": lambda lo, call: integer(lo.subgroup_size, U32),
    "GetGroupWaveIndex": lambda lo, call: Value(Builtin("subgroup"), U32),
    "GetGroupWaveCount": lambda lo, call: Value(inputs.subgroup_count(lo.sizes, lo.subgroup_size), U32),
    "WaveIsFirstLane": lambda lo, call: Value(SubgroupOp("elect", BOOL, ()), BOOL),
    "WaveReadLaneFirst": by_rows(lambda lo, call: _moved(lo, "first", value_at(lo, call, 0))),
    "WaveReadLaneAt": READ_LANE,
    "WaveActiveAnyTrue": _vote("any"),
    "WaveActiveAllTrue": _vote("all"),
    "WaveActiveBallot": _vote("ballot"),
    "WaveActiveAllEqual": _all_equal,
    "WaveMatch": _match,
    "QuadReadAcrossX": _in_quad(1),
    "QuadReadAcrossY": _in_quad(2),
    "QuadReadAcrossDiagonal": _in_quad(3),
    "QuadReadLaneAt": _in_quad(None),
    "QuadAny": _quad_vote("|"),
    "QuadAll": _quad_vote("&"),
}
