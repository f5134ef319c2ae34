"""The functions that HIP and clang's AMDGPU target add to CUDA's, but for those on matrices."""

import re
from functools import partial

from msgspec.structs import replace

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, operands_as, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, fixed, integer, opaque
from lanewise.frontends.cfamily.walkers import calls
from lanewise.frontends.cuda import builtins, data, floats, warps
from lanewise.frontends.cuda.types import vector
from lanewise.frontends.hip import barriers, moves, vectors
from lanewise.frontends.hip.architectures import Architecture
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO
from lanewise.ir.nodes import Builtin, Const, Expr
from lanewise.ir.types import F32, S32, U8, U32, U64, Pointer, Scalar

_AMD = "__builtin_amdgcn_"
_ATOMIC = re.compile(
    r"__(hip|scoped)_atomic_(load|store|exchange|fetch_\w+)|(un)?safeAtomic(Add|Min|Max)|atomicAddNoRet"
)


def call(lo: Lowering, made: Call, architecture: Architecture) -> Operand | None:
    name = made.name
    if made.receiver is not None:
        return None
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](lo, made)
    if name == f"{_AMD}s_waitcnt":
        return barriers.wait_for_counts(lo, made, architecture.generation)
    if _ATOMIC.fullmatch(name):
        return builtins.atomic(lo, made)
    if not name.startswith(_AMD):
        maths = floats.function(name.removeprefix("__builtin_")) if name.startswith("__builtin_") else None
        return maths(lo, made) if maths else None
    if function := floats.function(name.removeprefix(_AMD).replace("rsq", "rsqrt")):
        # The instruction's logarithm is to base 2, and its sine and cosine take turns.
        return None if re.search("log|sin|cos", name) else function(lo, made)
    if "lds" in name or any(isinstance(each.type, Pointer) for each in made.arguments):
        return calls.unknown(lo, made, anything="lds" in name)
    if "buffer_store" in name or "buffer_atomic" in name:
        storage.halt(lo, f"it cannot follow `{name}`", made.site)
    result = intrinsics.uncomputed()(lo, made)
    return opaque(result.type, f"the result of `{name}`", places.load(lo, result, made.site), varying=True)


def _as(type: Scalar, function: Intrinsic) -> Intrinsic:
    return lambda lo, made: conversions.convert(lo, places.load(lo, function(lo, made), made.site), type, made.site)


def _lanes_below(word: int, lo: Lowering, made: Call) -> Value:
    """Counts the bits of one word of a mask that belong to earlier lanes."""
    mask, start = operands_as(lo, made, U32, 2)
    below = build.binary("&", U32, mask, inputs.lane_mask("Lt", word, lo.subgroup_size))
    return Value(build.binary("+", U32, start, build.unary("popcount", U32, below)), U32)


def _lane_mask(relation: str, lo: Lowering, made: Call) -> Value:
    return Value(warps.joined([inputs.lane_mask(relation, word, lo.subgroup_size) for word in (0, 1)]), U64)


def _from_address(lo: Lowering, made: Call) -> Value:
    """`ds_bpermute` names a lane by four times its number."""
    lane = build.binary(">>", U32, value_at(lo, made, 0, U32).expr, Const(2))
    return exchange(lo, "shuffle", value_at(lo, made, 1, S32), lane)


def _load(lo: Lowering, made: Call) -> Value:
    return places.load(lo, pointers.dereference(lo, value_at(lo, made, 0)), made.site)


def _store(lo: Lowering, made: Call) -> Value:
    place = pointers.dereference(lo, value_at(lo, made, 1))
    places.store(lo, place, value_at(lo, made, 0, place.type), made.site)
    return NOTHING


def _byte_dot(signs: str, lo: Lowering, made: Call) -> Operand:
    """`signs`: of the two words. Empty: a flag comes before each. The last argument asks for saturation."""
    words = (0, 1, 2) if signs else (1, 3, 4)
    flags = [] if signs else [constant_at(lo, made, number) for number in (0, 2)]
    type = U32 if signs == "uu" else S32
    if None in flags or constant_at(lo, made, words[-1] + 1) != 0:
        return intrinsics.uncomputed(type)(lo, made)
    signs = signs or "".join("s" if flag else "u" for flag in flags)
    return data.maths(made.name, f"dp4a.{signs}", type, *[value_at(lo, made, at, U32).expr for at in words])


def _half_dot(lo: Lowering, made: Call) -> Operand:
    if constant_at(lo, made, 3) != 0:
        return intrinsics.uncomputed(F32)(lo, made)
    left, right = (value_at(lo, made, at, vector(F32, 2)) for at in (0, 1))
    products = intrinsics.sum_of_products(lo, left, right, made.site)
    return operators.binary(lo, "+", products, value_at(lo, made, 2, F32), made.site)


def _permute_bytes(lo: Lowering, made: Call) -> Value:
    """A selector from 8 to 11 gives the sign of an odd byte, 12 gives zero, and any above that all ones."""
    high, low, selectors = (storage.snapshot(lo, each, U32) for each in operands_as(lo, made, U32, 3))

    def byte(number: int) -> Expr:
        selector = build.binary("&", U32, build.binary(">>", U32, selectors, Const(8 * number)), Const(0xFF))
        is_below = partial(build.binary, "<", U32, selector)
        sign = build.binary("-", U32, build.binary("*", U32, selector, Const(2)), Const(7))
        picked = build.maths("prmt", U32, low, high, build.choose(is_below(Const(8)), selector, sign))
        return build.choose(is_below(Const(12)), picked, build.choose(is_below(Const(13)), ZERO, Const(0xFF)))

    parts = build.make([build.convert(byte(number), U32, U8) for number in range(4)])
    return Value(build.bit_cast(parts, vector(U8, 4), U32, f"the result of `{made.name}`"), U32)


def _given(number: Builtin) -> Intrinsic:
    return lambda lo, made: fixed(number, U32)


def _like(name: str) -> Intrinsic:
    """One of CUDA's."""
    return lambda lo, made: builtins.call(lo, replace(made, name=name)) or NOTHING


_BALLOT = warps.FUNCTIONS["__ballot"]
_HINTS = "sched_barrier", "sched_group_barrier", "iglp_opt", "s_setprio", "s_sleep", "s_nop"
_FUNCTIONS: dict[str, Intrinsic] = {
    **barriers.FUNCTIONS,
    **moves.FUNCTIONS,
    **vectors.FUNCTIONS,
    # A mask has 64 bits, whatever the wave.
    **{name: _as(U64, warps.FUNCTIONS[name]) for name in ("__ballot", "__ballot_sync", "__activemask")},
    **dict.fromkeys(("__ballot64", f"{_AMD}ballot_w64"), _as(U64, _BALLOT)),
    f"{_AMD}ballot_w32": _as(U32, _BALLOT),
    **{f"__match_{name}": warps.match for name in ("any", "all")},
    **{f"__lanemask_{name.lower()}": partial(_lane_mask, name) for name in ("Lt", "Gt", "Eq")},
    **dict.fromkeys(("__lane_id", "__ockl_lane_u32"), _given(Builtin("lane"))),
    f"{_AMD}wavefrontsize": lambda lo, made: integer(lo.subgroup_size, U32),
    **{
        f"{_AMD}{name}_id_{letter}": _given(Builtin(ours, axis))  # type: ignore[arg-type]
        for name, ours in (("workitem", "local_id"), ("workgroup", "group_id"))
        for axis, letter in enumerate("xyz")
    },
    f"{_AMD}mbcnt_lo": partial(_lanes_below, 0),
    f"{_AMD}mbcnt_hi": partial(_lanes_below, 1),
    f"{_AMD}readfirstlane": lambda lo, made: exchange(lo, "first", value_at(lo, made, 0)),
    f"{_AMD}readlane": between_lanes.shuffle("shuffle"),
    f"{_AMD}ds_bpermute": _from_address,
    **{f"{_AMD}{name}dot4": partial(_byte_dot, signs) for name, signs in (("s", "ss"), ("u", "uu"), ("su", ""))},
    f"{_AMD}fdot2": _half_dot,
    f"{_AMD}perm": _permute_bytes,
    **{f"{_AMD}{name}": intrinsics.ignore for name in _HINTS},
    "__builtin_nontemporal_load": _load,
    "__builtin_nontemporal_store": _store,
    "__ldg": _load,  # It is a plain load, of any memory.
    "__builtin_bit_cast": _like("bit_cast"),
    "__builtin_popcountll": _like("__popcll"),
    "__builtin_trap": _like("__trap"),
    **{f"__builtin_elementwise_{name}": intrinsics.binary(name) for name in ("min", "max")},
}
