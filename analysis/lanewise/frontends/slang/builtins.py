"""The types, constants and functions of Slang's core module that HLSL lacks, other than the cooperative ones."""

import math
import re
import sys

from tree_sitter import Node

from lanewise.frontends.cfamily.library import intrinsics, vectors
from lanewise.frontends.cfamily.library.between_lanes import barrier
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, computing, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, pointers
from lanewise.frontends.cfamily.values.operands import AUTO, Operand, Special, Value, fixed, integer, opaque
from lanewise.frontends.cfamily.walkers import initializers, typenames
from lanewise.frontends.hlsl import handles, maths, packing, resources, types, waves
from lanewise.frontends.slang import derivatives
from lanewise.frontends.slang.members import Atomic
from lanewise.frontends.slang.vectors import COMPONENTS, LAYOUTS
from lanewise.ir import build, inputs
from lanewise.ir.arithmetic import bounds
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.functions import AcrossLanes
from lanewise.ir.layout import Packing, array_of, scalar_of
from lanewise.ir.nodes import FLOAT, Builtin, Const
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BF16,
    BOOL,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    S32,
    S64,
    U32,
    U64,
    Array,
    Pointer,
    Record,
    Scalar,
    Scope,
    Type,
    Unknown,
    Vector,
)

_ENUMERATIONS = {
    "CoopVecMatrixLayout": LAYOUTS,
    "CoopVecComponentType": list(COMPONENTS),
    "CoopMatMatrixUse": words("MatrixA MatrixB MatrixAccumulator"),
    "CoopMatMatrixLayout": words("RowMajor ColumnMajor"),
    "CoopMatClampMode": words("Undefined Constant ClampToEdge Repeat RepeatMirrored"),
    "MemoryOrder": words("Relaxed Acquire Release AcquireRelease SeqCst"),
    "MemoryScope": words("CrossDevice Device Workgroup Subgroup Invocation QueueFamily ShaderCall"),
}
# Their values make no difference to us.
_OTHER_ENUMERATIONS = frozenset({"Access", "AddressSpace"})
_SCALARS = {"BFloat16": BF16, "FloatE4M3": E4M3, "FloatE5M2": E5M2, "intptr_t": S64, "uintptr_t": U64, "size_t": U64}
_LAYOUTS = {"Std140DataLayout": Packing.STD140, "Std430DataLayout": Packing.STD430}
_CONVERSIONS = {"toFloat": F32, "toInt": S32, "toUInt": U32}
_INTERFACE = re.compile(
    r"__Builtin\w+Type|I(Differentiable(PtrType)?|Arithmetic(Atomicable)?|Float|Integer|Comparable|Logical|(RW)?Array"
    r"|DefaultInitializable|(Mutating)?Func|CoopElement|Atomicable|RangedValue|BufferDataLayout)|\w+DataLayout"
)
_LARGEST = {F16: 65504.0, F32: (2 - 2.0**-23) * 2.0**127, F64: sys.float_info.max}
NONE = Special("none")


def built_in_type(lo: Lowering, name: Foreign, node: Node) -> Type | None:
    word = name.name
    first, second = types.padded(name.arguments, 2)
    element = first if isinstance(first, Type) else Unknown("")
    if word in _ENUMERATIONS or word in _OTHER_ENUMERATIONS:
        return Scalar(word, "int", 32)
    if word in ("Differential", "Handle") and name.owner is not None:
        return typenames.built_in_type(lo, name.owner, node) if isinstance(name.owner, Foreign) else name.owner
    if word in ("DifferentialPair", "DifferentialPtrPair"):
        return derivatives.pair_type(element)
    if word in _SCALARS:
        return _SCALARS[word]
    if word == "Tuple":
        return _tuple([each for each in name.arguments or () if isinstance(each, Type)])
    if word == "Optional":
        return handles.handle(word, (("value", element), ("hasValue", BOOL)), element)
    if word == "CoopVec":
        return types.shaped(word, element, types.number(second))
    if word == "Array":
        return array_of(element, types.number(second))
    if word in ("Ptr", "ImmutablePtr"):
        return Pointer(element)
    if word == "DescriptorHandle":
        return element
    if word == "Atomic":
        return Atomic(word, element.size, element.alignment, element=element)
    if word in _LAYOUTS:
        return resources.Layout(word, packing=_LAYOUTS[word])
    return AUTO if _INTERFACE.fullmatch(word) else None


def _tuple(parts: list[Type]) -> Type:
    return handles.handle("Tuple", tuple([(f"_{number}", part) for number, part in enumerate(parts)]), *parts)


def optional(lo: Lowering, type: Type, arguments: list[Value], site: Site) -> Value | None:
    """A value, or `none`, as an `Optional`."""
    if not isinstance(type, Record) or type.name != "Optional" or len(arguments) != 1:
        return None
    if getattr(arguments[0].type, "name", "") == type.name:
        return arguments[0]
    if arguments[0].type is NONE:
        return Value(conversions.zero(type), type)
    return Value(build.make([conversions.convert(lo, arguments[0], type.fields[0].type, site).expr, ONE]), type)


def _make_tuple(lo: Lowering, call: Call) -> Value:
    parts = values(lo, call)
    return Value(build.make([part.expr for part in parts]), _tuple([part.type for part in parts]))


def constant(lo: Lowering, name: Foreign, node: Node) -> Value | None:
    if name.path == "none":
        return fixed(ZERO, NONE)
    *outer, word = name.path.split("::")
    enumeration = outer[-1] if outer else ""
    if word in _ENUMERATIONS.get(enumeration, ()):
        number = _ENUMERATIONS[enumeration].index(word)
        if enumeration == "CoopVecMatrixLayout":
            return vectors.layout_constant(lo, number, node)
        return integer(number, Scalar(enumeration, "int", 32))
    if enumeration in _OTHER_ENUMERATIONS:
        return opaque(S32, f"`{name.path}`")
    type = name.owner if isinstance(name.owner, Scalar) else types.SCALARS.get(enumeration)
    if type is None or word not in ("minValue", "maxValue"):
        return None
    if type.kind != "float":
        return integer(bounds(type)[word == "maxValue"], type)
    most = _LARGEST.get(type)
    return opaque(type, FLOAT) if most is None else Value(Const(most if word == "maxValue" else -most), type)


def function(lo: Lowering, call: Call) -> Operand | None:
    if call.receiver is not None and call.name in _CONVERSIONS:
        return initializers.cast(lo, call.receiver, _CONVERSIONS[call.name], call.node, call.node)
    if call.receiver is not None:
        return _count(call.receiver) if call.name == "getCount" else None
    return _FUNCTIONS[call.name](lo, call) if call.name in _FUNCTIONS else None


def _count(operand: Operand) -> Value | None:
    type = operand.type
    if not isinstance(type, Array | Vector):
        return None
    return opaque(S32, "the length of an array") if type.count is None else integer(type.count)


def _count_of(lo: Lowering, call: Call) -> Value:
    call.need(1)
    return _count(call.arguments[0]) or opaque(S32, "the length of an array")


def _address(lo: Lowering, call: Call) -> Value:
    call.need(1)
    return pointers.address_of(lo, call.arguments[0])


def _reinterpret(lo: Lowering, call: Call) -> Operand:
    call.need(1)
    given = types.padded(call.template, 1)[0]
    type = given if isinstance(given, Type) else Unknown("")
    element = scalar_of(type)
    if element is not None and type == intrinsics.shaped_like(lo, call.arguments[0].type, element):
        return intrinsics.reinterpreted(element)(lo, call)
    value = value_at(lo, call, 0)
    parts = [*packing.within(type), *packing.within(value.type)]
    is_plain = all(each.size and getattr(each, "kind", "") != "bool" for each in parts)
    if not is_plain or type.size > value.type.size:
        return opaque(type, f"the result of `{call.name}`", value)
    return Value(build.bit_cast(value.expr, value.type, type, f"the result of `{call.name}`"), type)


def _of_half_turns(name: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        given = value_at(lo, call, 0)
        type = intrinsics.common_type(lo, [given])
        angle = intrinsics.called(call, "*", F64, type, [given, Value(Const(math.pi), F64)])
        return conversions.convert(
            lo, intrinsics.called(call, name, F64, maths.shaped_like(type, F64), [angle]), type, call.site
        )

    return lower


def _packing(name: str, count: int, *, packs: bool) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        vector = lo.language.vector(F32, count)
        source, target = (vector, U32) if packs else (U32, vector)
        return intrinsics.called(call, name.lower(), F32, target, [value_at(lo, call, 0, source)])

    return lower


def _rotate(lo: Lowering, call: Call) -> Value:
    value, *others = values(lo, call, 2)
    rotation = AcrossLanes("rotate", scalar_of(value.type) or U32)
    operands = value.expr, *[conversions.convert(lo, each, U32, call.site).expr for each in others]
    return Value(build.computed(rotation, value.type, *operands, cause=f"`{call.name}`", varying=True), value.type)


def _numeric_cast(lo: Lowering, call: Call) -> Value:
    given = types.padded(call.template, 1)[0]
    return value_at(lo, call, 0, given if isinstance(given, Type) else Unknown(""))


def _workgroup_size(lo: Lowering, call: Call) -> Value:
    sizes = lo.sizes
    return fixed(build.make(sizes), lo.language.vector(S32, 3))


_OF_TWO = {"copysign": "copysign", "fmax": "max", "fmin": "min", "powr": "pow"}
_NORMALISED = words("Unorm4x8 Snorm4x8 Unorm2x16 Snorm2x16")
_FUNCTIONS: dict[str, Intrinsic] = {
    **{name: computing(name, 1) for name in words("asinh acosh atanh exp10 fract rint")},
    **{name: computing(own, 2) for name, own in _OF_TWO.items()},
    **{f"{name}pi": _of_half_turns(name) for name in ("sin", "cos", "tan")},
    **{f"pack{form}": _packing(f"pack{form}", int(form[5]), packs=True) for form in _NORMALISED},
    **{f"unpack{form}ToFloat": _packing(f"unpack{form}", int(form[5]), packs=False) for form in _NORMALISED},
    "packHalf2x16": _packing("packHalf2x16", 2, packs=True),
    "unpackHalf2x16ToFloat": _packing("unpackHalf2x16", 2, packs=False),
    "bitfieldExtract": intrinsics.bit_field(inserts=False),
    "bitfieldInsert": intrinsics.bit_field(inserts=True),
    **dict.fromkeys(("__realCast", "__intCast"), _numeric_cast),
    **dict.fromkeys(("bit_cast", "reinterpret"), _reinterpret),
    **dict.fromkeys(("WaveShuffle", "WaveBroadcastLaneAt"), waves.READ_LANE),
    **dict.fromkeys(
        ("GroupMemoryBarrierWithWaveSync", "AllMemoryBarrierWithWaveSync"), barrier(Scope.SUBGROUP, Scope.SUBGROUP)
    ),
    **dict.fromkeys(("WaveRotate", "WaveClusteredRotate"), _rotate),
    "WaveGetWaveIndex": lambda lo, call: Value(Builtin("subgroup"), U32),
    "WaveGetNumWaves": lambda lo, call: Value(inputs.subgroup_count(lo.sizes, lo.subgroup_size), U32),
    "WorkgroupSize": _workgroup_size,
    "makeTuple": _make_tuple,
    "countof": _count_of,
    "__getAddress": _address,
    "diffPair": derivatives.pair,
    "detach": lambda lo, call: value_at(lo, call, 0),
}
