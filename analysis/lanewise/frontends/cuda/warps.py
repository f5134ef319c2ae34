"""The built-in functions for barriers, shuffles and votes."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.library import between_lanes
from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, fixed
from lanewise.frontends.cuda.architectures import require
from lanewise.frontends.cuda.types import PLAIN
from lanewise.ir import build, inputs
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.functions import Agreeing
from lanewise.ir.nodes import (
    Barrier,
    Builtin,
    Conditional,
    Const,
    Expr,
    Extract,
    Make,
    SubgroupOp,
)
from lanewise.ir.operations import MaskedExchange
from lanewise.ir.pipelines import WARP
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, F32, F64, S32, S64, U32, U64, Record, Scalar, Scope

SHUFFLES = {"shfl": "shuffle", "shfl_xor": "shuffle_xor", "shfl_up": "shuffle_up", "shfl_down": "shuffle_down"}


def mask_type(lo: KernelEmitter) -> Scalar:
    """It has a bit for each lane."""
    return U32 if lo.subgroup_size <= WARP else S64


def joined(words: Sequence[Expr]) -> Expr:
    """Two U32 as a U64, the low one first."""
    low, high = (build.convert(each, U32, U64) for each in words)
    return build.binary("|", U64, low, build.binary("<<", U64, high, Const(U32.bits)))


def ballot(lo: KernelEmitter, flag: Expr) -> Value:
    if mask_type(lo) is U32:
        return vote("ballot", flag)
    votes = storage.snapshot(lo, SubgroupOp("ballot", BOOL, (flag,)), PLAIN["uint4"])
    return Value(build.convert(joined([Extract(votes, ZERO), Extract(votes, ONE)]), U64, S64), S64)


def barrier(
    lo: KernelEmitter,
    site: Site,
    scope: Scope,
    participants: Expr | None = None,
    half: Literal["arrive", "wait"] | None = None,
    name: Expr | None = None,
) -> Value:
    if scope is Scope.SUBGROUP and participants is None:
        participants = Const(build.converted(-1, mask_type(lo)))
    lo.out.append(
        Barrier(
            site=site,
            context=lo.context,
            waits=scope,
            orders=scope,
            half=half,
            participants=participants,
            counted=True,
            name=name,
        )
    )
    return NOTHING


def name_lanes(lo: KernelEmitter, site: Site, name: str, mask: Value, *, is_exact: bool = False) -> None:
    """The mask of an exchange. That of `__activemask()` is right by definition.

    `is_exact`: its result is computed even where parts of a warp make it at once.
    """
    match mask.expr:
        case Extract(SubgroupOp("ballot", _, (Const(1),))):
            return
    named = mask.expr if is_exact or isinstance(mask.expr, Const) else storage.reusable(lo, mask).expr
    lo.operation(site, MaskedExchange(name), named)
    if not is_exact and not isinstance(named, Const):
        storage.halt(lo, f"it cannot compute `{name}` for several parts of a warp at once", site, named)


def _masked(exchange: Intrinsic) -> Intrinsic:
    """The `_sync` form, which takes a mask first."""

    def lower(lo: Lowering, call: Call) -> Operand:
        name_lanes(lo, call.site, call.name, value_at(lo, call, 0, mask_type(lo)), is_exact="shfl" in call.name)
        return exchange(lo, replace(call, arguments=call.arguments[1:], nodes=call.nodes[1:]))

    return lower


def launch_vector(lo: KernelEmitter, name: str) -> Value | None:
    """`threadIdx` and its kin."""
    built_ins = {"threadIdx": "local_id", "blockIdx": "group_id", "gridDim": "group_count"}
    sizes = {"blockDim": lo.workgroup_size, "gridDim": lo.grid_size}.get(name)
    if sizes is None and name in built_ins:
        sizes = tuple([Builtin(built_ins[name], axis) for axis in range(3)])  # type: ignore[arg-type]
    return None if sizes is None else fixed(Make(sizes), PLAIN["uint3"])


def shuffled(lo: Lowering, operator: str, value: Value, source: Expr, width: Expr) -> Value:
    if not isinstance(value.type, Record):
        return exchange(lo, operator, value, source, width)
    whole = build.maths("same", U32, value.expr)
    return Value(SubgroupOp(operator, U32, (whole, source, width)), value.type)


def _shuffle(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        value, source = value_at(lo, call, 0), value_at(lo, call, 1, U32).expr
        width = value_at(lo, call, 2, U32).expr if len(call.arguments) > 2 else Const(lo.subgroup_size)
        return shuffled(lo, operator, value, source, width)

    return lower


def vote(operator: str, flag: Expr) -> Value:
    votes = SubgroupOp(operator, BOOL, (flag,))
    return Value(Extract(votes, ZERO), U32) if operator == "ballot" else Value(build.convert(votes, BOOL, S32), S32)


def matched(lo: KernelEmitter, value: Value, cause: str) -> tuple[Expr, Expr]:
    """The mask of the lanes that have the same bits, and whether that is all of them."""
    bits, mask = value.expr, mask_type(lo)
    if value.type in (F32, F64):
        bits = build.bit_cast(bits, value.type, U64 if value.type.size == 8 else U32)
    peers = storage.snapshot(lo, build.computed(Agreeing(True), mask, bits, cause=cause, varying=True), mask)
    return peers, storage.snapshot(lo, build.binary("==", mask, peers, ballot(lo, ONE).expr), BOOL)


def match(lo: Lowering, call: Call) -> Value:
    """`__match_all_sync` also writes a flag through its last argument."""
    value, *flags = values(lo, call, 1)
    value, cause = storage.reusable(lo, value), f"the result of `{call.name}`"
    result, agree = matched(lo, value, cause)
    if "any" not in call.name:
        for place in (pointers.dereference(lo, flag) for flag in flags):
            flag = storage.obscured(lo, Value(agree, BOOL), cause, value, varying=True)
            places.store(lo, place, conversions.convert(lo, flag, place.type, call.site), call.site)
        result = Conditional(agree, result if flags else ONE, ZERO)
    return storage.obscured(lo, Value(result, mask_type(lo)), cause, value, varying=True)


def tally(lo: KernelEmitter, operator: str, flag: Expr, of: str) -> Value:
    """What a barrier that has just been passed makes of each lane's flag: "count", "and" or "or"."""
    lanes = inputs.lanes(lo.sizes)
    alike = storage.snapshot(lo, build.computed(Agreeing(False), U32, flag, varying=True), U32)
    count: Expr = Conditional(flag, alike, build.binary("-", U32, lanes, alike))
    if operator != "count":
        count = build.binary("==", U32, count, lanes) if operator == "and" else build.binary("!=", U32, count, ZERO)
    number = build.convert(count, U32 if operator == "count" else BOOL, S32)
    return storage.obscured(lo, Value(number, S32), f"the result of `{of}`")


def _counting_barrier(lo: Lowering, call: Call) -> Value:
    flag = storage.snapshot(lo, value_at(lo, call, 0, BOOL).expr, BOOL)
    barrier(lo, call.site, Scope.WORKGROUP)
    return tally(lo, call.name.rpartition("_")[2], flag, call.name)


def _block_barrier(lo: Lowering, call: Call) -> Value:
    name, *count = (value_at(lo, call, at, U32).expr for at in range(1 + call.name.endswith("count")))
    return barrier(lo, call.site, Scope.WORKGROUP, next(iter(count), None), name=name)


def _warp_barrier(lo: Lowering, call: Call) -> Value:
    mask = value_at(lo, call, 0, mask_type(lo)).expr if call.arguments else None
    return barrier(lo, call.site, Scope.SUBGROUP, mask)


def _voter(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        flag = value_at(lo, call, 0, BOOL).expr
        return ballot(lo, flag) if operator == "ballot" else vote(operator, flag)

    return lower


def _reducer(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        require(lo, call.site, "redux", written=call.name)
        return exchange(lo, f"reduce_{operator}", value_at(lo, call, 0))

    return lower


REDUCTIONS = {"add": "+", "min": "min", "max": "max", "and": "&", "or": "|", "xor": "^"}

FUNCTIONS: dict[str, Intrinsic] = {
    "__syncthreads": lambda lo, call: barrier(lo, call.site, Scope.WORKGROUP),
    **{f"__syncthreads_{name}": _counting_barrier for name in ("count", "and", "or")},
    **dict.fromkeys(("__barrier_sync", "__barrier_sync_count"), _block_barrier),
    "__syncwarp": _warp_barrier,
    **{
        f"__threadfence{name}": between_lanes.barrier(Scope.LANE, Scope.WORKGROUP) for name in ("", "_block", "_system")
    },
    **{f"__{name}_sync": _masked(_shuffle(operator)) for name, operator in SHUFFLES.items()},
    **{f"__{name}": _shuffle(operator) for name, operator in SHUFFLES.items()},
    **{f"__{name}_sync": _masked(_voter(name)) for name in ("any", "all", "ballot")},
    **{f"__{name}": _voter(name) for name in ("any", "all", "ballot")},
    **{f"__reduce_{name}_sync": _masked(_reducer(operator)) for name, operator in REDUCTIONS.items()},
    **dict.fromkeys(("__match_any_sync", "__match_all_sync", "__uni_sync"), _masked(match)),
    "__activemask": lambda lo, call: ballot(lo, ONE),
    # PyTorch's, whose mask comes last.
    **{f"WARP_{name.upper()}": _shuffle(operator) for name, operator in SHUFFLES.items()},
}
