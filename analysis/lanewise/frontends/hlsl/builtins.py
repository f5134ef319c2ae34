"""HLSL's intrinsic functions and constants, other than those on resources and cooperative types."""

import re

from lanewise.frontends.cfamily import choices, intrinsics
from lanewise.frontends.cfamily.intrinsics import Intrinsic, barrier, exchange, uncomputed, value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, projections, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Columns, Operand, Value, integer, opaque
from lanewise.ir import build, inputs, types
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.nodes import FLOAT, Builtin, SubgroupOp
from lanewise.ir.types import BOOL, F16, F32, S32, U32, Scalar, Scope, Type, Unknown, Vector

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
    return opaque(U32, f"`{name}`") if _RAY_CONSTANT.fullmatch(name) else None


def function(name: str) -> Intrinsic | None:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if match := _SCAN.fullmatch(name):
        operator = f"{'reduce' if match[1] == 'Active' else 'exclusive'}_{_SCAN_OPERATORS[match[2]]}"
        return lambda lo, call: exchange(lo, operator, value_at(lo, call, 0))
    if _INTERLOCKED.fullmatch(name):
        return lambda lo, call: interlocked(lo, call, call.arguments[0] if call.arguments else NOTHING)
    return _per_lane if _PER_LANE.fullmatch(name) else None


def interlocked(lo: Lowering, call: Call, place: Operand) -> Value:
    """After the destination come the operands, and then perhaps a place for the old value."""
    count = 3 if "Compare" in call.name else 2
    old = intrinsics.atomic(lo, call, place, *[value_at(lo, call, number) for number in range(1, count)])
    for target, node in zip(call.arguments[count:], call.nodes[count:], strict=True):
        places.store(lo, target, conversions.convert(lo, old, target.type, lo.site(node)), lo.site(node))
    return old


def consume(lo: Lowering, call: Call) -> None:
    """Reads the arguments. A structure may be a payload, which comes back changed."""
    for operand, value, node in zip(call.arguments, values(lo, call), call.nodes, strict=True):
        storage.discard(lo, value)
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


def _mul(lo: Lowering, call: Call) -> Value:
    left, right, *_ = values(lo, call, 2)
    one, other = left.type, right.type
    if isinstance(one, Scalar) or isinstance(other, Scalar):
        return operators.binary(lo, "*", left, right, call.site)
    if isinstance(one, Vector) and isinstance(other, Vector):
        return intrinsics.sum_of_products(lo, left, right, call.site)
    if isinstance(one, Columns) and isinstance(other, Vector) and other.element.kind != "float":
        left, right = storage.reusable(lo, left), storage.reusable(lo, right)
        rows = [projections.element(lo, left, integer(at), call.site, call.site) for at in range(one.count or 0)]
        sums = [intrinsics.sum_of_products(lo, places.load(lo, row, call.site), right, call.site) for row in rows]
        element = scalar_of(sums[0].type) or other.element
        return Value(build.make([each.expr for each in sums]), lo.language.vector(element, len(sums)))
    type: Type = one
    if isinstance(one, Vector) and isinstance(other, Columns):
        type = other.element
    elif isinstance(one, Columns) and isinstance(other, Vector):
        type = lo.language.vector(other.element, one.count or 1)
    elif isinstance(one, Columns) and isinstance(other, Columns):
        type = Columns(other.element, one.count, other.stride)
    return opaque(type, FLOAT, left, right)


def _mad(lo: Lowering, call: Call) -> Value:
    one, other, addend, *_ = values(lo, call, 3)
    return operators.binary(lo, "+", operators.binary(lo, "*", one, other, call.site), addend, call.site)


def _transposed(lo: Lowering, type: Type) -> Type:
    if not isinstance(type, Columns) or not isinstance(type.element, Vector):
        return type
    row = lo.language.vector(type.element.element, type.count or 1)
    return Columns(row, type.element.count, row.size)


def _floating(lo: Lowering, type: Type) -> Type:
    element = scalar_of(type)
    return type if element is None or element.kind == "float" else intrinsics.shaped_like(lo, type, F32)


def _component(lo: Lowering, type: Type) -> Type:
    return scalar_of(innermost(_floating(lo, type))) or F32


def _with_results(lo: Lowering, call: Call) -> Value:
    """A function whose arguments after the first are written."""
    given = storage.reusable(lo, value_at(lo, call, 0))
    for place, node in zip(call.arguments[1:], call.nodes[1:], strict=True):
        places.store(lo, place, opaque(place.type, FLOAT, given), lo.site(node))
    return opaque(given.type, FLOAT, given)


def _as_uint(lo: Lowering, call: Call) -> Operand:
    """It also splits a double into two words."""
    return (_with_results if len(call.arguments) > 1 else intrinsics.reinterpreted(U32))(lo, call)


def _select(lo: Lowering, call: Call) -> Value:
    test, then, otherwise, *_ = values(lo, call, 3)
    return choices.select(lo, test, then, otherwise, call.site)


def _logical(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        one, other, *_ = (operators.binary(lo, "!=", each, integer(0), call.site) for each in values(lo, call, 2))
        return operators.binary(lo, operator, one, other, call.site)

    return lower


def _across_quad(mask: int) -> Intrinsic:
    return lambda lo, call: exchange(lo, "shuffle_xor", value_at(lo, call, 0), integer(mask).expr)


def _in_quad(lo: Lowering, call: Call) -> Value:
    return exchange(lo, "shuffle", value_at(lo, call, 0), value_at(lo, call, 1, U32).expr, integer(4).expr)


def _vote(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        type = lo.language.vector(U32, 4) if operator == "ballot" else BOOL
        return Value(SubgroupOp(operator, BOOL, (value_at(lo, call, 0, BOOL).expr,)), type)

    return lower


def _count_bits(operator: str) -> Intrinsic:
    return lambda lo, call: exchange(
        lo, operator, Value(build.convert(value_at(lo, call, 0, BOOL).expr, BOOL, U32), U32)
    )


def _all_equal(lo: Lowering, call: Call) -> Value:
    value = storage.reusable(lo, value_at(lo, call, 0))
    same = operators.binary(lo, "==", value, exchange(lo, "first", value), call.site)
    return Value(SubgroupOp("all", BOOL, (same.expr,)), same.type)


_INTERLOCKED = re.compile(r"Interlocked(Add|Min|Max|And|Or|Xor|Exchange|Compare)\w*")
_SCAN = re.compile(r"Wave(Active|Prefix)(Sum|Product|Min|Max|BitAnd|BitOr|BitXor)")
_SCAN_OPERATORS = {"Sum": "+", "Product": "*", "Min": "min", "Max": "max", "BitAnd": "&", "BitOr": "|", "BitXor": "^"}
_PER_LANE = re.compile(
    r"dd[xy](_\w+)?|fwidth|WaveMatch|WaveMultiPrefix\w+|Quad(Any|All)|IsHelperLane|EvaluateAttribute\w+|TraceRay"
    r"|GetAttributeAtVertex|CallShader|ReportHit|IgnoreHit|AcceptHitAndEndSearch|DispatchRays\w+|(World|Object)Ray\w+"
    r"|RayT(Min|Current)|RayFlags|HitKind|(Instance|Primitive|Geometry)(Index|ID)|(ObjectToWorld|WorldToObject)\w*"
    r"|CheckAccessFullyMapped|GetRemainingRecursionLevels|GetRenderTargetSample\w+|MaybeReorderThread|tex[123]D\w*"
)
_FLOATING = words("""radians degrees sin cos tan asin acos atan atan2 sinh cosh tanh pow exp exp2 log log2 log10 sqrt
    rsqrt rcp floor trunc round ceil frac fmod step smoothstep fma ldexp cross normalize faceforward reflect refract
    saturate lerp lit dst""")
_REINTERPRETED = {
    "int": S32,
    "float": F32,
    "double": types.F64,
    "int16": types.S16,
    "uint16": types.U16,
    "float16": F16,
}

_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(_FLOATING, uncomputed(_floating)),
    **intrinsics.FLOAT_FUNCTIONS,
    "length": intrinsics.length,
    **dict.fromkeys(("distance", "determinant", "dot2add"), uncomputed(_component)),
    **dict.fromkeys(("isnan", "isinf", "isfinite", "isnormal"), intrinsics.uncomputed_of(BOOL)),
    **dict.fromkeys(("modf", "frexp", "sincos"), _with_results),
    **{f"as{name}": intrinsics.reinterpreted(type) for name, type in _REINTERPRETED.items()},
    "asuint": _as_uint,
    **dict.fromkeys(("f32tof16", "msad4", "D3DCOLORtoUBYTE4", "AddUint64"), intrinsics.uncomputed_of(U32)),
    "f16tof32": intrinsics.uncomputed_of(F32),
    "sign": intrinsics.uncomputed_of(S32),
    **dict.fromkeys(words("dot4add_u8packed pack_u8 pack_s8 pack_clamp_u8 pack_clamp_s8"), uncomputed(U32)),
    "dot4add_i8packed": uncomputed(S32),
    **dict.fromkeys(
        words("unpack_s8s16 unpack_u8u16 unpack_s8s32 unpack_u8u32"),
        uncomputed(lambda lo, type: lo.language.vector(S32, 4)),
    ),
    "transpose": uncomputed(_transposed),
    "mul": _mul,
    "dot": intrinsics.dot,
    "mad": _mad,
    "min": intrinsics.binary("min"),
    "max": intrinsics.binary("max"),
    "clamp": intrinsics.clamp,
    "abs": intrinsics.unary("abs"),
    "any": intrinsics.across_components("|"),
    "all": intrinsics.across_components("&"),
    "and": _logical("&"),
    "or": _logical("|"),
    "select": _select,
    "countbits": intrinsics.unary("popcount", U32),
    "firstbitlow": intrinsics.unary("lowest_bit", U32),
    "firstbithigh": intrinsics.unary("highest_bit", U32),
    "reversebits": intrinsics.unary("reverse_bits"),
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
    "WaveGetLaneIndex": lambda lo, call: Value(Builtin("lane"), U32),
    "WaveGetLaneCount": lambda lo, call: integer(lo.subgroup_size, U32),
    "GetGroupWaveIndex": lambda lo, call: Value(Builtin("subgroup"), U32),
    "GetGroupWaveCount": lambda lo, call: Value(inputs.subgroup_count(lo.sizes, lo.subgroup_size), U32),
    "WaveIsFirstLane": lambda lo, call: Value(SubgroupOp("elect", BOOL, ()), BOOL),
    "WaveReadLaneFirst": lambda lo, call: exchange(lo, "first", value_at(lo, call, 0)),
    "WaveReadLaneAt": intrinsics.shuffle("shuffle"),
    "WaveActiveAnyTrue": _vote("any"),
    "WaveActiveAllTrue": _vote("all"),
    "WaveActiveBallot": _vote("ballot"),
    "WaveActiveAllEqual": _all_equal,
    "WaveActiveCountBits": _count_bits("reduce_+"),
    "WavePrefixCountBits": _count_bits("exclusive_+"),
    "QuadReadAcrossX": _across_quad(1),
    "QuadReadAcrossY": _across_quad(2),
    "QuadReadAcrossDiagonal": _across_quad(3),
    "QuadReadLaneAt": _in_quad,
}
