"""GLSL's built-in variables and constants, and its functions other than those on cooperative types."""

import re
from typing import Literal

from lanewise.frontends.cfamily import choices, intrinsics
from lanewise.frontends.cfamily.intrinsics import Intrinsic, exchange, uncomputed, value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, fixed, integer, opaque
from lanewise.frontends.glsl.types import PLAIN_TYPES
from lanewise.ir import build, inputs
from lanewise.ir.arithmetic import wrap
from lanewise.ir.build import ZERO, known
from lanewise.ir.functions import Share
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Barrier, Builtin, Const, Expr, Make, SubgroupOp, Unmodelled
from lanewise.ir.types import (
    BOOL,
    F16,
    F32,
    S16,
    S32,
    U16,
    U32,
    U64,
    Array,
    Matrix,
    Scalar,
    Scope,
    Type,
    Unknown,
    Vector,
)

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
    if match := _SCAN.fullmatch(name):
        operator = f"{(match[1] or 'reduce').lower()}_{_SCAN_OPERATORS[match[2]]}"
        return lambda lo, call: exchange(lo, operator, value_at(lo, call, 0))
    if match := _PACKING.fullmatch(name):
        return uncomputed(_packed_type(match))
    if _ATOMIC.fullmatch(name):
        return _atomic
    if _ACROSS_LANES.fullmatch(name):
        return lambda lo, call: opaque(
            call.arguments[0].type if call.arguments else U32, f"`{name}`", *values(lo, call), varying=True
        )
    return _resource if _RESOURCE.fullmatch(name) else None


def length(lo: Lowering, call: Call) -> Value:
    assert call.receiver is not None
    type = call.receiver.type
    if isinstance(type, (Array, Vector)) and type.count is not None:
        return integer(type.count)
    if isinstance(type, Matrix):
        return Value(build.computed(Share(type), S32, cause="a lane's share of a matrix"), S32)
    return opaque(S32, "the length of a buffer")


def _packed_type(match: re.Match[str]) -> Type:
    direction, kind, count, bits = match[1], match[2], int(match[3]), int(match[4])
    if direction == "pack":
        return PLAIN_TYPES["double" if kind == "Double" else f"{'int' if kind == 'Int' else 'uint'}{count * bits}_t"]
    prefix = {"Int": f"i{bits}", "Uint": f"u{bits}", "Float": f"f{bits}", "Double": "u"}.get(kind, "")
    return PLAIN_TYPES[f"{prefix}vec{count}"]


def _repacked(bits: int) -> Intrinsic:
    """`pack32`, `unpack8` and their kin."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = storage.reusable(lo, value_at(lo, call, 0))
        source, total = scalar_of(value.type) or U32, value.type.size * 8
        part = PLAIN_TYPES[f"{'int' if source.kind == 'int' else 'uint'}{bits}_t"]
        assert isinstance(part, Scalar)
        type = lo.language.vector(part, total // bits) if total > bits else part
        if total <= bits or value.type is not source:
            return opaque(type, f"the result of `{call.name}`", value)
        shifted = [build.binary(">>", source, value.expr, Const(shift)) for shift in range(0, total, bits)]
        return Value(build.make([build.convert(item, source, part) for item in shifted]), type)

    return lower


def _atomic(lo: Lowering, call: Call) -> Value:
    call.need(1)
    given = [value_at(lo, call, number) for number in range(1, len(call.arguments))]
    ordering = known(given[-1]) if len(given) >= 3 else 0
    result = intrinsics.atomic(lo, call, call.arguments[0], *given)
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
        return intrinsics.barrier(Scope.LANE, Scope.WORKGROUP)(lo, call)
    memory, kinds = intrinsics.constant_at(lo, call, 0), intrinsics.constant_at(lo, call, 1)
    return intrinsics.barrier(Scope.LANE, _scope(memory) if kinds is None or kinds & _SHARED else Scope.LANE)(lo, call)


def _vote(operator: str, result: Type) -> Intrinsic:
    return lambda lo, call: Value(SubgroupOp(operator, BOOL, (value_at(lo, call, 0, BOOL).expr,)), result)


def _all_equal(lo: Lowering, call: Call) -> Value:
    value = storage.reusable(lo, value_at(lo, call, 0))
    same = operators.binary(lo, "==", value, exchange(lo, "first", value), call.site)
    return Value(SubgroupOp("all", BOOL, (same.expr,)), BOOL)


def _ballot_count(relation: str | None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        total: Expr = ZERO
        parts = conversions.components(lo, value_at(lo, call, 0, _UVEC4), call.site)
        for number, word in enumerate(parts[: -(-lo.subgroup_size // 32)]):
            bits = (
                word.expr
                if relation is None
                else build.binary("&", U32, word.expr, inputs.lane_mask(relation, number, lo.subgroup_size))
            )
            total = build.binary("+", U32, total, build.unary("popcount", U32, bits))
        return Value(total, U32)

    return lower


def _compare(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        left, right, *_ = values(lo, call, 2)
        return operators.binary(lo, operator, left, right, call.site, by_component=True)

    return lower


def _mix(lo: Lowering, call: Call) -> Value:
    first, second, chooser, *_ = values(lo, call, 3)
    if scalar_of(chooser.type) == BOOL:
        return choices.select(lo, chooser, second, first, call.site)
    return opaque(first.type, FLOAT, first, second, chooser)


def _extract_bits(lo: Lowering, call: Call) -> Value:
    value, offset, count, *_ = values(lo, call, 3)
    bits, type = known(count), scalar_of(value.type)
    if bits is None or type is None or type.kind != "uint" or not 0 <= bits <= type.bits:
        return opaque(value.type, "the result of `bitfieldExtract`", value, offset, count)
    shifted = operators.binary(lo, ">>", value, offset, call.site)
    return operators.binary(lo, "&", shifted, integer((1 << bits) - 1, type), call.site)


def _insert_bits(lo: Lowering, call: Call) -> Value:
    base, insert, offset, count, *_ = values(lo, call, 4)
    first, bits, type = known(offset), known(count), scalar_of(base.type)
    if first is None or bits is None or type is None or min(first, bits) < 0 or first + bits > type.bits:
        return opaque(base.type, "the result of `bitfieldInsert`", base, insert, offset, count)
    mask = (1 << bits) - 1 << first
    kept = operators.binary(lo, "&", base, integer(wrap(~mask, type), type), call.site)
    moved = operators.binary(lo, "<<", insert, offset, call.site)
    return operators.binary(
        lo, "|", kept, operators.binary(lo, "&", moved, integer(wrap(mask, type), type), call.site), call.site
    )


def _multiply_wide(lo: Lowering, call: Call) -> Value:
    call.need(4)
    wide = intrinsics.shaped_like(lo, call.arguments[2].type, U64)
    product = storage.reusable(
        lo, operators.binary(lo, "*", value_at(lo, call, 0, wide), value_at(lo, call, 1, wide), call.site)
    )
    for number, half in ((2, operators.binary(lo, ">>", product, integer(32), call.site)), (3, product)):
        place = call.arguments[number]
        places.store(lo, place, conversions.convert(lo, half, place.type, call.site), lo.site(call.nodes[number]))
    return NOTHING


def _with_results(first: int) -> Intrinsic:
    """A function whose arguments from this one on are written."""

    def lower(lo: Lowering, call: Call) -> Value:
        given = [storage.reusable(lo, value_at(lo, call, number)) for number in range(first)]
        cause = f"the result of `{call.name}`"
        for place, node in zip(call.arguments[first:], call.nodes[first:], strict=True):
            places.store(lo, place, opaque(place.type, cause, *given), lo.site(node))
        return opaque(given[0].type, cause, *given)

    return lower


def _resource(lo: Lowering, call: Call) -> Value:
    """Images, textures, rays and the outputs of other stages. None of them touches shared memory."""
    is_size = call.name.endswith("Size")
    type = PLAIN_TYPES["ivec3" if is_size else "vec4"]
    return opaque(type, "the size of an image" if is_size else "loaded data", *values(lo, call), varying=not is_size)


_SCAN = re.compile(r"subgroup(Inclusive|Exclusive)?(Add|Mul|Min|Max|And|Or|Xor)")
_SCAN_OPERATORS = {"Add": "+", "Mul": "*", "Min": "min", "Max": "max", "And": "&", "Or": "|", "Xor": "^"}
_PACKING = re.compile(r"(pack|unpack)(Half|Unorm|Snorm|Float|Double|Int|Uint)(2(?=x16|x32|x8)|4(?=x8|x16))x(8|16|32)")
_ATOMIC = re.compile(r"atomic(Add|Min|Max|And|Or|Xor|Exchange|CompSwap|Load|Store)")
_ACROSS_LANES = re.compile(
    r"subgroup(Clustered|Quad|Rotate|Partition)\w*|\w+Invocations?\w*|ballotARB|dFd[xy]\w*|fwidth\w*"
)
_RESOURCE = re.compile(
    r"(image|texture|texel|sparse|subpass|rayQuery|traceRay|hitObject|atomicCounter|interpolateAt|clock)([A-Z0-9]\w*)?"
    r"|SetMeshOutputsEXT|EmitMeshTasksEXT|EmitVertex|EndPrimitive|executeCallable\w+|reportIntersection\w+"
)
_SAME_TYPE = words(
    """radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh pow exp log exp2 log2 sqrt
    inversesqrt sign floor trunc round roundEven ceil fract mod step smoothstep fma ldexp cross normalize
    faceforward reflect refract matrixCompMult transpose inverse outerProduct min3 max3 mid3"""
)
_INTEGER_DOTS = words("dotEXT dotAccSatEXT dotPacked4x8EXT dotPacked4x8AccSatEXT")

_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(_SAME_TYPE, uncomputed()),
    **intrinsics.FLOAT_FUNCTIONS,
    "dot": intrinsics.dot,
    "length": intrinsics.length,
    **dict.fromkeys(("distance", "determinant"), uncomputed(lambda lo, type: scalar_of(type) or F32)),
    **dict.fromkeys(_INTEGER_DOTS, uncomputed(S32)),
    **dict.fromkeys(("isnan", "isinf"), intrinsics.uncomputed_of(BOOL)),
    **{f"{kind}BitsToFloat": intrinsics.uncomputed_of(F32) for kind in ("int", "uint")},
    **{
        f"{kind}16BitsTo{name}": intrinsics.uncomputed_of(F16)
        for kind in ("int", "uint")
        for name in ("Half", "Float16")
    },
    **{f"{name}BitsToInt16": intrinsics.uncomputed_of(S16) for name in ("half", "float16")},
    **{f"{name}BitsToUint16": intrinsics.uncomputed_of(U16) for name in ("half", "float16")},
    **{
        f"{kind}BitsTo{name}EXT": uncomputed(PLAIN_TYPES[f"{name.lower()}_t"])
        for kind in ("int", "uint")
        for name in ("BFloat16", "Floate4m3", "Floate5m2")
    },
    **{
        f"{name}BitsTo{kind}EXT": intrinsics.uncomputed_of(type)
        for name in ("bfloat16", "floate4m3", "floate5m2")
        for kind, type in (("Int", S16), ("Uint", U16))
    },
    **{f"{kind}64BitsToDouble": uncomputed(PLAIN_TYPES["double"]) for kind in ("int", "uint")},
    **{f"doubleBitsTo{kind}64": uncomputed(PLAIN_TYPES[f"{kind.lower()}64_t"]) for kind in ("Int", "Uint")},
    "floatBitsToInt": intrinsics.uncomputed_of(S32),
    "floatBitsToUint": intrinsics.uncomputed_of(U32),
    **{f"pack{bits}": _repacked(bits) for bits in (16, 32, 64)},
    **{f"unpack{bits}": _repacked(bits) for bits in (8, 16, 32)},
    "min": intrinsics.binary("min"),
    "max": intrinsics.binary("max"),
    "clamp": intrinsics.clamp,
    "mix": _mix,
    "abs": intrinsics.unary("abs"),
    "not": intrinsics.unary("!"),
    "any": intrinsics.across_components("|"),
    "all": intrinsics.across_components("&"),
    "bitCount": intrinsics.unary("popcount", S32),
    "findLSB": intrinsics.unary("lowest_bit", S32),
    "findMSB": intrinsics.unary("highest_bit", S32),
    "bitfieldReverse": intrinsics.unary("reverse_bits"),
    "bitfieldInsert": _insert_bits,
    "umulExtended": _multiply_wide,
    "bitfieldExtract": _extract_bits,
    "lessThan": _compare("<"),
    "lessThanEqual": _compare("<="),
    "greaterThan": _compare(">"),
    "greaterThanEqual": _compare(">="),
    "equal": _compare("=="),
    "notEqual": _compare("!="),
    **dict.fromkeys(("modf", "frexp"), _with_results(1)),
    **dict.fromkeys(("uaddCarry", "usubBorrow", "imulExtended"), _with_results(2)),
    **dict.fromkeys(("nonuniformEXT", "expectEXT"), lambda lo, call: value_at(lo, call, 0)),
    "assumeEXT": intrinsics.assume,
    "debugPrintfEXT": intrinsics.ignore,
    "barrier": intrinsics.barrier(Scope.WORKGROUP, Scope.WORKGROUP),
    "subgroupBarrier": intrinsics.barrier(Scope.SUBGROUP, Scope.SUBGROUP),
    **dict.fromkeys(("controlBarrier", "controlBarrierArrive", "controlBarrierWait"), _control_barrier),
    **dict.fromkeys(("controlBarrierArriveEXT", "controlBarrierWaitEXT"), _control_barrier),
    **dict.fromkeys(("memoryBarrier", "memoryBarrierShared", "groupMemoryBarrier"), _memory_barrier),
    **dict.fromkeys(
        ("subgroupMemoryBarrier", "subgroupMemoryBarrierShared"), intrinsics.barrier(Scope.LANE, Scope.SUBGROUP)
    ),
    **{
        f"{start}emoryBarrier{what}": intrinsics.barrier(Scope.LANE, Scope.LANE)
        for start in ("m", "subgroupM")
        for what in ("Buffer", "Image", "AtomicCounter")
    },
    "subgroupElect": lambda lo, call: Value(SubgroupOp("elect", BOOL, ()), BOOL),
    "subgroupBroadcastFirst": lambda lo, call: exchange(lo, "first", value_at(lo, call, 0)),
    **dict.fromkeys(("subgroupBroadcast", "subgroupShuffle"), intrinsics.shuffle("shuffle")),
    "subgroupShuffleXor": intrinsics.shuffle("shuffle_xor"),
    "subgroupShuffleUp": intrinsics.shuffle("shuffle_up"),
    "subgroupShuffleDown": intrinsics.shuffle("shuffle_down"),
    "subgroupAny": _vote("any", BOOL),
    "subgroupAll": _vote("all", BOOL),
    "subgroupAllEqual": _all_equal,
    "subgroupBallot": _vote("ballot", _UVEC4),
    "subgroupBallotBitCount": _ballot_count(None),
    "subgroupBallotInclusiveBitCount": _ballot_count("Le"),
    "subgroupBallotExclusiveBitCount": _ballot_count("Lt"),
    **dict.fromkeys(("subgroupBallotFindLSB", "subgroupBallotFindMSB"), uncomputed(U32)),
    "subgroupBallotBitExtract": uncomputed(BOOL),
    "subgroupInverseBallot": lambda lo, call: opaque(BOOL, "`subgroupInverseBallot`", *values(lo, call), varying=True),
}
