"""GLSL's built-in variables and constants, its atomics and its barriers."""

import re
from typing import Literal

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, fixed, integer, opaque
from lanewise.frontends.glsl import maths, subgroups
from lanewise.frontends.glsl.types import PLAIN_TYPES
from lanewise.ir import build, inputs
from lanewise.ir.build import known
from lanewise.ir.functions import Share
from lanewise.ir.nodes import Barrier, Builtin, Make, Unmodelled
from lanewise.ir.types import S32, U32, Array, Matrix, Scope, Unknown, Vector

_UVEC3, _UVEC4 = PLAIN_TYPES["uvec3"], PLAIN_TYPES["uvec4"]
_SHARED, _ACQUIRE, _RELEASE, _ACQUIRE_RELEASE = 0x100, 2, 4, 8


def _numbered(pattern: str, names: str, numbers: tuple[int, ...] | range = range(16)) -> dict[str, int]:
    return {pattern.format(word): number for word, number in zip(names.split(), numbers, strict=False)}


CONSTANTS = {
    **_numbered("gl_MatrixUse{}", "A B Accumulator"),
    "gl_MatrixOperandsSaturatingAccumulation": 0x10,
    **_numbered("gl_CooperativeMatrixLayout{}", "RowMajor ColumnMajor"),
    **_numbered("gl_CooperativeMatrixLayout{}BlockedInterleavedARM", "Row Column", (4202, 4203)),
    **_numbered("gl_Scope{}", "Device Workgroup Subgroup Invocation QueueFamily", range(1, 6)),
    **_numbered("gl_Semantics{}", "Relaxed Acquire Release AcquireRelease", (0, _ACQUIRE, _RELEASE, _ACQUIRE_RELEASE)),
    **_numbered("gl_Semantics{}", "MakeAvailable MakeVisible Volatile", (0x2000, 0x4000, 0x8000)),
    **_numbered("gl_StorageSemantics{}", "None Buffer Shared Image Output", (0, 0x40, _SHARED, 0x800, 0x1000)),
    **_numbered("gl_CooperativeMatrixReduce{}NV", "Row Column RowAndColumn 2x2", range(1, 5)),
    **_numbered("gl_CooperativeMatrixReduce{}EXT", "Row Column RowAndColumn 2x2", range(1, 5)),
    **_numbered("gl_CooperativeMatrixClampMode{}NV", "Undefined Constant ClampToEdge Repeat MirrorRepeat"),
}
_VECTORS = {
    "gl_LocalInvocationID": Make(tuple([Builtin("local_id", axis) for axis in range(3)])),
    "gl_WorkGroupID": Make(tuple([Builtin("group_id", axis) for axis in range(3)])),
    "gl_NumWorkGroups": Make(tuple([Builtin("group_count", axis) for axis in range(3)])),
}
_SCALARS = {
    "gl_LocalInvocationIndex": Builtin("local_index"),
    "gl_SubgroupInvocationID": Builtin("lane"),
    "gl_SubGroupInvocationARB": Builtin("lane"),
    "gl_SubgroupID": Builtin("subgroup"),
}


def variable(lo: Lowering, name: str) -> Value | None:
    if not name.startswith("gl_"):
        return None
    if name in CONSTANTS:
        return integer(CONSTANTS[name])
    if name in _SCALARS:
        return fixed(_SCALARS[name], U32)
    if name == "gl_NumWorkGroups" and lo.grid_size:
        return fixed(Make(lo.grid_size), _UVEC3)
    if name in _VECTORS:
        return fixed(_VECTORS[name], _UVEC3)
    if name in ("gl_SubgroupSize", "gl_SubGroupSizeARB"):
        return integer(lo.subgroup_size, U32)
    sizes = lo.sizes
    if name == "gl_WorkGroupSize":
        return fixed(Make(sizes), _UVEC3)
    if name == "gl_GlobalInvocationID":
        return fixed(Make(tuple(inputs.global_id(sizes))), _UVEC3)
    if name == "gl_NumSubgroups":
        return Value(inputs.subgroup_count(lo.sizes, lo.subgroup_size), U32)
    if match := re.fullmatch(r"gl_Subgroup(Lt|Le|Gt|Ge|Eq)Mask", name):
        return fixed(Make(tuple([inputs.lane_mask(match[1], word, lo.subgroup_size) for word in range(4)])), _UVEC4)
    return opaque(Unknown(name), f"`{name}`", varying=True)


def function(name: str) -> Intrinsic | None:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if _ATOMIC.fullmatch(name):
        return _atomic
    if _FOUR_BIT.fullmatch(name):
        return _four_bit
    return maths.function(name) or subgroups.function(name) or (_resource if _RESOURCE.fullmatch(name) else None)


def length(lo: Lowering, call: Call) -> Value:
    assert call.receiver is not None
    type = call.receiver.type
    if isinstance(type, (Array, Vector)) and type.count is not None:
        return integer(type.count)
    if isinstance(type, Matrix):
        return Value(build.computed(Share(type), S32, cause="a lane's share of a matrix"), S32)
    region, offset = (call.receiver.region, call.receiver.offset) if isinstance(call.receiver, Memory) else (None, None)
    return Value(inputs.length(region, offset, type, S32), S32)


def _atomic(lo: Lowering, call: Call) -> Value:
    call.need(1)
    given = [value_at(lo, call, number) for number in range(1, len(call.arguments))]
    ordering = known(given[-1]) if len(given) >= 3 else 0
    result = between_lanes.atomic(lo, call, call.arguments[0], *given)
    if ordering is None or ordering & (_ACQUIRE | _RELEASE | _ACQUIRE_RELEASE):
        kinds = known(given[-2])
        if kinds is None or kinds & _SHARED:
            lo.out.append(Unmodelled(site=call.site, what="an atomic that orders memory", synchronizes=True))
    return result


def _scope(number: int | None) -> Scope:
    return {3: Scope.SUBGROUP, 4: Scope.LANE}.get(number or 0, Scope.WORKGROUP)


def _control_barrier(lo: Lowering, call: Call) -> Value:
    """Also the halves of a split barrier, which without arguments are those of `barrier()`."""
    half: Literal["arrive", "wait"] | None
    half = "arrive" if "Arrive" in call.name else "wait" if "Wait" in call.name else None
    waits = orders = Scope.WORKGROUP
    if call.arguments or half is None:
        execution, memory, kinds, ordering = (intrinsics.constant_at(lo, call, number) for number in range(4))
        needed = {"arrive": _RELEASE, "wait": _ACQUIRE, None: _ACQUIRE | _RELEASE}[half]
        is_ordering = ordering is None or ordering & _ACQUIRE_RELEASE or ordering & needed == needed
        waits = _scope(execution)
        orders = _scope(memory) if is_ordering and (kinds is None or kinds & _SHARED) else Scope.LANE
    lo.out.append(Barrier(site=call.site, context=lo.context, waits=waits, orders=orders, half=half))
    return NOTHING


def _memory_barrier(lo: Lowering, call: Call) -> Operand:
    if not call.arguments:
        return between_lanes.barrier(Scope.LANE, Scope.WORKGROUP)(lo, call)
    memory, kinds = intrinsics.constant_at(lo, call, 0), intrinsics.constant_at(lo, call, 1)
    return between_lanes.barrier(Scope.LANE, _scope(memory) if kinds is None or kinds & _SHARED else Scope.LANE)(
        lo, call
    )


def _resource(lo: Lowering, call: Call) -> Value:
    """Images, textures, rays and the outputs of other stages. None of them touches shared memory."""
    is_size = call.name.endswith("Size")
    type = PLAIN_TYPES["ivec3" if is_size else "vec4"]
    return opaque(type, "the size of an image" if is_size else "loaded data", *values(lo, call), varying=not is_size)


def _four_bit(lo: Lowering, call: Call) -> Value:
    """Of GL_EXT_float_e2m1. They only move bits."""
    return opaque(Unknown("floate2m1_t"), "a 4-bit float", *values(lo, call))


_FOUR_BIT = re.compile(r"(bitcastExtract|(un)?packFloat(2|4|8|16)x)fe2m1EXT")
_ATOMIC = re.compile(r"atomic(Add|Min|Max|And|Or|Xor|Exchange|CompSwap|Load|Store)")
_RESOURCE = re.compile(
    r"(image|texture|texel|sparse|subpass|rayQuery|traceRay|hitObject|atomicCounter|interpolateAt|clock)([A-Z0-9]\w*)?"
    r"|SetMeshOutputsEXT|EmitMeshTasksEXT|EmitVertex|EndPrimitive|executeCallable\w+|reportIntersection\w+"
)

_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("nonuniformEXT", "expectEXT"), lambda lo, call: value_at(lo, call, 0)),
    "assumeEXT": intrinsics.assume,
    "debugPrintfEXT": intrinsics.ignore,
    "barrier": between_lanes.barrier(Scope.WORKGROUP, Scope.WORKGROUP),
    "subgroupBarrier": between_lanes.barrier(Scope.SUBGROUP, Scope.SUBGROUP),
    **dict.fromkeys(("controlBarrier", "controlBarrierArrive", "controlBarrierWait"), _control_barrier),
    **dict.fromkeys(("controlBarrierArriveEXT", "controlBarrierWaitEXT"), _control_barrier),
    **dict.fromkeys(("memoryBarrier", "memoryBarrierShared", "groupMemoryBarrier"), _memory_barrier),
    **dict.fromkeys(
        ("subgroupMemoryBarrier", "subgroupMemoryBarrierShared"), between_lanes.barrier(Scope.LANE, Scope.SUBGROUP)
    ),
    **{
        f"{start}emoryBarrier{what}": between_lanes.barrier(Scope.LANE, Scope.LANE)
        for start in ("m", "subgroupM")
        for what in ("Buffer", "Image", "AtomicCounter")
    },
}
