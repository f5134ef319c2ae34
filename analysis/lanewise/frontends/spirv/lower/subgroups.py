"""Votes, shuffles and scans. Others of their class give a value that is not known."""

from collections.abc import Callable
from typing import Any

from lanewise.frontends.spirv.computation import cast, parts, read_as, scalar, unknown
from lanewise.frontends.spirv.grammar import Names, Op, enumerants, opcodes
from lanewise.frontends.spirv.lower.places import value
from lanewise.frontends.spirv.lower.state import Handler, Lowering, varying
from lanewise.ir import build, inputs
from lanewise.ir.build import ONE, ZERO, Typed
from lanewise.ir.nodes import Builtin, Const, Expr, SubgroupOp
from lanewise.ir.types import BOOL, U32, Scalar

Group = Names(enumerants("GroupOperation").items())
_FORMS = {Group.Reduce: "reduce", Group.InclusiveScan: "inclusive", Group.ExclusiveScan: "exclusive"}
_COUNTED_BITS = {Group.InclusiveScan: "Le", Group.ExclusiveScan: "Lt"}
_EXCHANGES = {
    **dict.fromkeys(opcodes("GroupNonUniformElect"), "elect"),
    **dict.fromkeys(opcodes("GroupNonUniformAll SubgroupAllKHR"), "all"),
    **dict.fromkeys(opcodes("GroupNonUniformAny SubgroupAnyKHR"), "any"),
    **dict.fromkeys(opcodes("GroupNonUniformBallot SubgroupBallotKHR"), "ballot"),
    **dict.fromkeys(opcodes("GroupNonUniformBroadcastFirst SubgroupFirstInvocationKHR"), "first"),
    **dict.fromkeys(opcodes("GroupNonUniformBroadcast GroupNonUniformShuffle SubgroupReadInvocationKHR"), "shuffle"),
    Op.GroupNonUniformShuffleXor: "shuffle_xor",
    Op.GroupNonUniformShuffleUp: "shuffle_up",
    Op.GroupNonUniformShuffleDown: "shuffle_down",
}
# The operator, and how it reads integers.
_SCANS = {
    opcode: (operator, kind)
    for names, operator, kind in (
        ("IAdd FAdd", "+", ""),
        ("IMul FMul", "*", ""),
        ("SMin FMin", "min", "int"),
        ("SMax FMax", "max", "int"),
        ("UMin", "min", "uint"),
        ("UMax", "max", "uint"),
        ("BitwiseAnd LogicalAnd", "&", ""),
        ("BitwiseOr LogicalOr", "|", ""),
        ("BitwiseXor LogicalXor", "^", ""),
    )
    for opcode in opcodes(" ".join("GroupNonUniform" + name for name in names.split()))
}


def _given(lo: Lowering, operands: list[Any]) -> list[Typed]:
    return [value(lo, id) for at, id in enumerate(operands) if lo.instruction.role(at).kind == "IdRef"]


def _pooled(operator: str, type: Scalar, first: Typed, *others: Typed) -> Expr:
    """Floats are not computed, but whether lanes agree on them afterwards still is."""
    own = unknown(type, [first], "") if type.kind == "float" else cast(first, type)
    return SubgroupOp(operator, type, (own, *[other.expr for other in others]))


def _exchange(lo: Lowering, operands: list[Any]) -> None:
    operator, given = _EXCHANGES[lo.instruction.opcode], _given(lo, operands)
    lo.define_now(_pooled(operator, scalar(given[0].type), *given) if given else SubgroupOp(operator, BOOL, ()))


def _scan(lo: Lowering, operands: list[Any]) -> None:
    (operator, kind), given = _SCANS[lo.instruction.opcode], _given(lo, operands)
    if operands[1] not in _FORMS:
        lo.define_now(varying("a reduction over part of a subgroup", given[0].expr))
        return
    own = read_as(scalar(lo.type), kind)
    lo.define_now(build.convert(_pooled(f"{_FORMS[operands[1]]}_{operator}", own, given[0]), own, scalar(lo.type)))


def _all_equal(lo: Lowering, operands: list[Any]) -> None:
    compared = lo.pin(_given(lo, operands)[0])
    type = scalar(compared.type)
    same: Expr = ONE
    for part in parts(compared):
        first = lo.snapshot(_pooled("first", type, Typed(part, type)), type)
        same = build.choose(same, build.binary("==", type, part, first), ZERO)
    lo.define_now(SubgroupOp("all", BOOL, (same,)))


def _of_ballot(compute: Callable[[Lowering, list[Expr], list[Any]], Expr]) -> Handler:
    """`compute` is given the words of the ballot that hold the subgroup's bits."""

    def lower(lo: Lowering, operands: list[Any]) -> None:
        at = 2 if lo.instruction.opcode == Op.GroupNonUniformBallotBitCount else 1
        words = parts(lo.pin(value(lo, operands[at])))[: -(-lo.subgroup_size // 32)]
        lo.define(lo.instruction.result, Typed(compute(lo, words, operands), lo.type))

    return lower


def _bit_count(lo: Lowering, words: list[Expr], operands: list[Any]) -> Expr:
    total: Expr = ZERO
    for number, word in enumerate(words):
        if operands[1] in _COUNTED_BITS:
            word = build.binary("&", U32, word, inputs.lane_mask(_COUNTED_BITS[operands[1]], number, lo.subgroup_size))
        total = build.binary("+", U32, total, build.unary("popcount", U32, word))
    return total


def _bit(lo: Lowering, words: list[Expr], operands: list[Any]) -> Expr:
    index = cast(lo.pin(value(lo, operands[2])), U32) if len(operands) > 2 else Builtin("lane")
    word = build.extract(build.make(words), build.binary(">>", U32, index, Const(5)))
    shifted = build.binary(">>", U32, word, build.binary("&", U32, index, Const(31)))
    return build.binary("!=", U32, build.binary("&", U32, shifted, ONE), ZERO)


def _first_bit(lo: Lowering, words: list[Expr], operands: list[Any]) -> Expr:
    lowest = lo.instruction.opcode == Op.GroupNonUniformBallotFindLSB
    found: Expr = ZERO
    for number, word in sorted(enumerate(words), key=lambda each: each[0], reverse=lowest):
        bit = build.unary("lowest_bit" if lowest else "highest_bit", U32, word)
        found = build.choose(
            build.binary("!=", U32, word, ZERO), build.binary("+", U32, bit, Const(32 * number)), found
        )
    return found


HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(_EXCHANGES, _exchange),
    **dict.fromkeys(_SCANS, _scan),
    **dict.fromkeys(opcodes("GroupNonUniformAllEqual SubgroupAllEqualKHR"), _all_equal),
    **dict.fromkeys(opcodes("GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract"), _of_ballot(_bit)),
    **dict.fromkeys(opcodes("GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB"), _of_ballot(_first_bit)),
    Op.GroupNonUniformBallotBitCount: _of_ballot(_bit_count),
}
