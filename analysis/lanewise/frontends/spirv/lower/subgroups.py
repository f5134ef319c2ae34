"""Votes, shuffles and scans. Others of their class give a value that is not known."""

from typing import Any

from lanewise.frontends.spirv.computation import cast, parts, read_as, scalar
from lanewise.frontends.spirv.grammar import Names, Op, enumerants, opcodes
from lanewise.frontends.spirv.lower.places import value
from lanewise.frontends.spirv.lower.state import Handler, Lowering, varying
from lanewise.ir import ballots, build
from lanewise.ir.build import ONE, ZERO, Typed
from lanewise.ir.functions import AcrossLanes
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
_FINDS = opcodes("GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB")
# The operator, and whether it works within four lanes.
_IN_CLUSTERS = {
    Op.GroupNonUniformRotateKHR: ("rotate", False),
    Op.GroupNonUniformQuadBroadcast: ("shuffle", True),
    Op.GroupNonUniformQuadSwap: ("shuffle_xor", True),
    Op.GroupNonUniformQuadAllKHR: ("clustered_&", True),
    Op.GroupNonUniformQuadAnyKHR: ("clustered_|", True),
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
    own = build.hidden(first.expr, first.type) if type.kind == "float" else cast(first, type)
    return SubgroupOp(operator, type, (own, *[other.expr for other in others]))


def _exchange(lo: Lowering, operands: list[Any]) -> None:
    operator, given = _EXCHANGES[lo.instruction.opcode], _given(lo, operands)
    lo.define_now(_pooled(operator, scalar(given[0].type), *given) if given else SubgroupOp(operator, BOOL, ()))


def _scan(lo: Lowering, operands: list[Any]) -> None:
    (operator, kind), given = _SCANS[lo.instruction.opcode], _given(lo, operands)
    own = read_as(scalar(lo.type), kind)
    if operands[1] in _FORMS:
        lo.define_now(build.convert(_pooled(f"{_FORMS[operands[1]]}_{operator}", own, given[0]), own, scalar(lo.type)))
    elif operands[1] == Group.ClusteredReduce:
        _across(lo, f"clustered_{operator}", own, given[0], given[1].expr)
    else:
        lo.define_now(varying("a reduction over part of a subgroup", given[0].expr))


def _all_equal(lo: Lowering, operands: list[Any]) -> None:
    compared = lo.pin(_given(lo, operands)[0])
    type = scalar(compared.type)
    same: Expr = ONE
    for part in parts(compared):
        first = lo.snapshot(_pooled("first", type, Typed(part, type)), type)
        same = build.choose(same, build.binary("==", type, part, first), ZERO)
    lo.define_now(SubgroupOp("all", BOOL, (same,)))


def _across(lo: Lowering, operator: str, type: Scalar, first: Typed, *others: Expr) -> None:
    """What only the emulator computes."""
    function, cause = AcrossLanes(operator, type), "an exchange within part of a subgroup"
    expr = build.computed(function, lo.type, cast(first, type), *others, cause=cause, varying=True)
    lo.define_now(build.convert(expr, type, scalar(lo.type)))


def _in_clusters(lo: Lowering, operands: list[Any]) -> None:
    (operator, is_in_quads), (first, *others) = _IN_CLUSTERS[lo.instruction.opcode], _given(lo, operands)
    numbers = [cast(each, U32) for each in others]
    if lo.instruction.opcode == Op.GroupNonUniformQuadSwap:  # Its directions count from 0.
        numbers = [build.binary("+", U32, numbers[0], ONE)]
    _across(lo, operator, scalar(first.type), first, *numbers, *[Const(4)] * is_in_quads)


def _of_ballot(lo: Lowering, operands: list[Any]) -> None:
    opcode, size, (ballot, *others) = lo.instruction.opcode, lo.subgroup_size, map(lo.pin, _given(lo, operands))
    if opcode == Op.GroupNonUniformBallotBitCount:
        expr = ballots.counted(parts(ballot), size, _COUNTED_BITS.get(operands[1]))
    elif opcode in _FINDS:
        expr = ballots.first_bit(parts(ballot), size, lowest=opcode == Op.GroupNonUniformBallotFindLSB)
    else:
        expr = ballots.bit(parts(ballot), size, cast(others[0], U32) if others else Builtin("lane"))
    lo.define(lo.instruction.result, Typed(expr, lo.type))


HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(_EXCHANGES, _exchange),
    **dict.fromkeys(_SCANS, _scan),
    **dict.fromkeys(opcodes("GroupNonUniformAllEqual SubgroupAllEqualKHR"), _all_equal),
    **dict.fromkeys(_FINDS | opcodes("GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract"), _of_ballot),
    Op.GroupNonUniformBallotBitCount: _of_ballot,
    **dict.fromkeys(_IN_CLUSTERS, _in_clusters),
}
