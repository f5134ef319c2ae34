"""The functions of GL_KHR_shader_subgroup, and of its forerunners."""

import re
from collections.abc import Callable

from lanewise.frontends.cfamily.library import between_lanes
from lanewise.frontends.cfamily.library.between_lanes import across_lanes, exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, storage
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.frontends.glsl.types import PLAIN_TYPES
from lanewise.ir import ballots, build
from lanewise.ir.nodes import Builtin, Const, Expr, SubgroupOp
from lanewise.ir.types import BOOL, U32, Type

_UVEC4 = PLAIN_TYPES["uvec4"]
_QUAD = Const(4)
_SCAN = re.compile(r"subgroup(Inclusive|Exclusive|Clustered)?(Add|Mul|Min|Max|And|Or|Xor)")
_SCAN_OPERATORS = {"Add": "+", "Mul": "*", "Min": "min", "Max": "max", "And": "&", "Or": "|", "Xor": "^"}
_OTHERS = re.compile(r"subgroupPartition\w*|\w+Invocations?\w*|ballotARB|dFd[xy]\w*|fwidth\w*")


def function(name: str) -> Intrinsic | None:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if match := _SCAN.fullmatch(name):
        operator = f"{(match[1] or 'reduce').lower()}_{_SCAN_OPERATORS[match[2]]}"
        if match[1] == "Clustered":
            return _across(operator, 1)
        return lambda lo, call: exchange(lo, operator, value_at(lo, call, 0))
    return _unknown if _OTHERS.fullmatch(name) else None


def _unknown(lo: Lowering, call: Call) -> Value:
    type = call.arguments[0].type if call.arguments else U32
    return opaque(type, f"`{call.name}`", *values(lo, call), varying=True)


def _across(operator: str, count: int, *constants: Expr) -> Intrinsic:
    """It takes a value and `count` numbers, which the constants follow."""

    def lower(lo: Lowering, call: Call) -> Value:
        value, numbers = value_at(lo, call, 0), [value_at(lo, call, 1 + at, U32).expr for at in range(count)]
        return across_lanes(call, operator, value, *numbers, *constants)

    return lower


def _vote(operator: str, result: Type) -> Intrinsic:
    return lambda lo, call: Value(SubgroupOp(operator, BOOL, (value_at(lo, call, 0, BOOL).expr,)), result)


def _all_equal(lo: Lowering, call: Call) -> Value:
    value = storage.reusable(lo, value_at(lo, call, 0))
    same = operators.binary(lo, "==", value, exchange(lo, "first", value), call.site)
    return Value(SubgroupOp("all", BOOL, (same.expr,)), BOOL)


def _words(lo: Lowering, call: Call) -> list[Expr]:
    return [word.expr for word in conversions.components(lo, value_at(lo, call, 0, _UVEC4), call.site)]


def _count(relation: str | None) -> Intrinsic:
    return lambda lo, call: Value(ballots.counted(_words(lo, call), lo.subgroup_size, relation), U32)


def _read(type: Type, read: Callable[[Lowering, Call], Expr]) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        is_own = call.name == "subgroupInverseBallot"
        return Value(build.hidden(read(lo, call), type, f"the result of `{call.name}`", varying=is_own), type)

    return lower


def _bit(lo: Lowering, call: Call) -> Expr:
    words = _words(lo, call)
    index = storage.reusable(lo, value_at(lo, call, 1, U32)).expr if len(call.arguments) > 1 else Builtin("lane")
    return ballots.bit(words, lo.subgroup_size, index)


def _first_bit(lo: Lowering, call: Call) -> Expr:
    return ballots.first_bit(_words(lo, call), lo.subgroup_size, lowest=call.name.endswith("LSB"))


_FUNCTIONS: dict[str, Intrinsic] = {
    "subgroupElect": lambda lo, call: Value(SubgroupOp("elect", BOOL, ()), BOOL),
    "subgroupBroadcastFirst": lambda lo, call: exchange(lo, "first", value_at(lo, call, 0)),
    **dict.fromkeys(("subgroupBroadcast", "subgroupShuffle"), between_lanes.shuffle("shuffle")),
    "subgroupShuffleXor": between_lanes.shuffle("shuffle_xor"),
    "subgroupShuffleUp": between_lanes.shuffle("shuffle_up"),
    "subgroupShuffleDown": between_lanes.shuffle("shuffle_down"),
    "subgroupAny": _vote("any", BOOL),
    "subgroupAll": _vote("all", BOOL),
    "subgroupAllEqual": _all_equal,
    "subgroupBallot": _vote("ballot", _UVEC4),
    "subgroupBallotBitCount": _count(None),
    "subgroupBallotInclusiveBitCount": _count("Le"),
    "subgroupBallotExclusiveBitCount": _count("Lt"),
    **dict.fromkeys(("subgroupBallotFindLSB", "subgroupBallotFindMSB"), _read(U32, _first_bit)),
    **dict.fromkeys(("subgroupBallotBitExtract", "subgroupInverseBallot"), _read(BOOL, _bit)),
    "subgroupRotate": _across("rotate", 1),
    "subgroupClusteredRotate": _across("rotate", 2),
    "subgroupQuadBroadcast": _across("shuffle", 1, _QUAD),
    **{
        f"subgroupQuadSwap{name}": _across("shuffle_xor", 0, Const(mask))
        for mask, name in enumerate(("Horizontal", "Vertical", "Diagonal"), 1)
    },
    "subgroupQuadAll": _across("clustered_&", 0, _QUAD),
    "subgroupQuadAny": _across("clustered_|", 0, _QUAD),
    "readInvocationARB": _across("shuffle", 1),
    "readFirstInvocationARB": _across("first", 0),
    **dict.fromkeys(("anyInvocation", "anyInvocationARB"), _across("any", 0)),
    **dict.fromkeys(("allInvocations", "allInvocationsARB"), _across("all", 0)),
}
