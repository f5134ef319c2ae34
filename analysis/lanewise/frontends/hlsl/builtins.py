"""HLSL's intrinsic functions and constants, other than those on resources and cooperative types."""

import math
import re

from msgspec.structs import replace

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.between_lanes import barrier
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Proxy, Value, integer, opaque
from lanewise.frontends.hlsl import maths, texels, waves
from lanewise.frontends.hlsl.respellings import INFINITY
from lanewise.ir import types
from lanewise.ir.nodes import Const
from lanewise.ir.types import F32, U32, Scalar, Scope, Unknown

_GROUP_SHARED_MEMORY, _GROUP_SYNC = 2, 1

CONSTANTS = {
    "UAV_MEMORY": 1,
    "GROUP_SHARED_MEMORY": _GROUP_SHARED_MEMORY,
    "NODE_INPUT_MEMORY": 4,
    "NODE_OUTPUT_MEMORY": 8,
    "ALL_MEMORY": 15,
    "GROUP_SYNC": _GROUP_SYNC,
    "GROUP_SCOPE": 2,
    "DEVICE_SCOPE": 4,
    "REORDER_SCOPE": 8,
}
_RAY_CONSTANT = re.compile(r"(RAY_FLAG|RAYQUERY_FLAG|COMMITTED|CANDIDATE|HIT_KIND|SAMPLER_FEEDBACK)_\w+")


def constant(name: str) -> Value | None:
    if name in CONSTANTS:
        return integer(CONSTANTS[name], U32)
    if name == INFINITY:
        return Value(Const(math.inf), F32)
    return opaque(U32, f"`{name}`") if _RAY_CONSTANT.fullmatch(name) else None


def function(name: str) -> Intrinsic | None:
    if found := _FUNCTIONS.get(name) or waves.function(name):
        return found
    if _INTERLOCKED.fullmatch(name):
        return lambda lo, call: interlocked(lo, call, call.arguments[0] if call.arguments else NOTHING)
    return _per_lane if _PER_LANE.fullmatch(name) else None


def interlocked(lo: Lowering, call: Call, place: Operand) -> Value:
    """After the destination come the operands, and then perhaps a place for the old value."""
    count = 3 if "Compare" in call.name else 2
    operands, type = [value_at(lo, call, number) for number in range(1, count)], place.type
    name = re.sub(r"[UIF]\d\d.*", "", call.name)
    if is_bitwise := "FloatBitwise" in name and type == F32:
        operands = [
            intrinsics.with_bits_of(call, conversions.convert(lo, each, F32, call.site), U32) for each in operands
        ]

    def change(memory: Operand) -> Value:
        memory = replace(memory, type=U32) if is_bitwise and isinstance(memory, Memory) else memory
        old = between_lanes.atomic(lo, replace(call, name=name), memory, *operands)
        return intrinsics.with_bits_of(call, old, F32) if is_bitwise else old

    old = texels.atomically(lo, place, change, call.site) if isinstance(place, Proxy) else change(place)
    for number in range(count, len(call.arguments)):
        maths.give(lo, call, number, old)
    return old


def consume(lo: Lowering, call: Call) -> None:
    """Reads the arguments. A structure may be a payload, which comes back changed."""
    for operand, value, node in zip(call.arguments, values(lo, call), call.nodes, strict=True):
        storage.give_away(lo, value)
        if isinstance(operand.type, types.Record) and call.name in ("TraceRay", "CallShader"):
            places.store(lo, operand, opaque(operand.type, "a ray's payload", varying=True), lo.site(node))


def _per_lane(lo: Lowering, call: Call) -> Value:
    consume(lo, call)
    is_like_argument = call.arguments and call.name.startswith(("dd", "fwidth", "WaveMulti", "Evaluate"))
    return opaque(call.arguments[0].type if is_like_argument else Unknown(""), f"`{call.name}`", varying=True)


def _flagged_barrier(lo: Lowering, call: Call) -> Operand:
    """`Barrier(memory, semantics)`, where the memory may be an object."""
    call.need(2)
    memory = intrinsics.constant_at(lo, call, 0) if isinstance(call.arguments[0].type, Scalar) else 0
    semantics = intrinsics.constant_at(lo, call, 1)
    waits = Scope.WORKGROUP if semantics is None or semantics & _GROUP_SYNC else Scope.LANE
    return barrier(waits, Scope.WORKGROUP if memory is None or memory & _GROUP_SHARED_MEMORY else Scope.LANE)(lo, call)


def _dispatch_mesh(lo: Lowering, call: Call) -> Operand:
    """It implies a group barrier. Its payload is handed on whole, however much of it was written."""
    counts = [value_at(lo, call, number) for number in range(3)]
    result = barrier(Scope.WORKGROUP, Scope.WORKGROUP)(lo, call)
    for count in counts:
        storage.discard(lo, count)
    return result


_INTERLOCKED = re.compile(r"Interlocked(Add|Min|Max|And|Or|Xor|Exchange|Compare)\w*")
_PER_LANE = re.compile(
    r"dd[xy](_\w+)?|fwidth|WaveMultiPrefix\w+|IsHelperLane|EvaluateAttribute\w+|TraceRay"
    r"|GetAttributeAtVertex|CallShader|ReportHit|IgnoreHit|AcceptHitAndEndSearch|DispatchRays\w+|(World|Object)Ray\w+"
    r"|RayT(Min|Current)|RayFlags|HitKind|(Instance|Primitive|Geometry)(Index|ID)|(ObjectToWorld|WorldToObject)\w*"
    r"|CheckAccessFullyMapped|GetRemainingRecursionLevels|GetRenderTargetSample\w+|MaybeReorderThread|tex[123]D\w*"
)

_FUNCTIONS: dict[str, Intrinsic] = {
    **maths.FUNCTIONS,
    "NonUniformResourceIndex": lambda lo, call: value_at(lo, call, 0),
    **dict.fromkeys(
        words("clip printf errorf abort SetMeshOutputCounts static_assert _Static_assert"), intrinsics.ignore
    ),
    "assert": intrinsics.assume,
    "GroupMemoryBarrier": barrier(Scope.LANE, Scope.WORKGROUP),
    "AllMemoryBarrier": barrier(Scope.LANE, Scope.WORKGROUP),
    "DeviceMemoryBarrier": barrier(Scope.LANE, Scope.LANE),
    "GroupMemoryBarrierWithGroupSync": barrier(Scope.WORKGROUP, Scope.WORKGROUP),
    "AllMemoryBarrierWithGroupSync": barrier(Scope.WORKGROUP, Scope.WORKGROUP),
    "DeviceMemoryBarrierWithGroupSync": barrier(Scope.WORKGROUP, Scope.LANE),
    "Barrier": _flagged_barrier,
    "DispatchMesh": _dispatch_mesh,
}
