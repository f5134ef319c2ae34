"""WGSL's functions of memory and of other lanes: barriers, atomics, textures and subgroups."""

import re

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Special, Value, opaque
from lanewise.frontends.glsl import subgroups
from lanewise.frontends.wgsl import maths, pointers
from lanewise.ir import inputs
from lanewise.ir.nodes import Barrier
from lanewise.ir.types import BOOL, F32, S32, U32, Scope, Type

_ATOMIC = re.compile(r"atomic(Load|Store|Add|Sub|Max|Min|And|Or|Xor|Exchange)")
_TEXTURE = re.compile(r"texture(Load|Sample\w*|Gather\w*)")
_QUADS = {
    "quadBroadcast": "subgroupQuadBroadcast",
    "quadSwapX": "subgroupQuadSwapHorizontal",
    "quadSwapY": "subgroupQuadSwapVertical",
    "quadSwapDiagonal": "subgroupQuadSwapDiagonal",
}


def function(name: str) -> Intrinsic | None:
    if found := _FUNCTIONS.get(name) or maths.FUNCTIONS.get(name):
        return found
    if _ATOMIC.fullmatch(name):
        return _atomic
    if _TEXTURE.fullmatch(name):
        return _texel
    across = subgroups.function(_QUADS.get(name, name)) if name.startswith(("subgroup", "quad")) else None
    return across and maths.prepared(maths.concrete, across)


def _place(call: Call) -> Operand:
    call.need(1)
    return pointers.required(call.arguments[0])


def _barrier(orders: Scope, *, publishes_buffers: bool = False) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        lo.out.append(
            Barrier(
                site=call.site,
                context=lo.context,
                waits=Scope.WORKGROUP,
                orders=orders,
                publishes_buffers=publishes_buffers,
            )
        )
        return NOTHING

    return lower


_workgroup_barrier = _barrier(Scope.WORKGROUP)


def _uniform_load(lo: Lowering, call: Call) -> Value:
    """All lanes get one value, so none may write it until all have read."""
    place = _place(call)
    _workgroup_barrier(lo, call)
    value = storage.held(lo, places.load(lo, place, lo.site(call.nodes[0])))
    _workgroup_barrier(lo, call)
    return value


def _atomic(lo: Lowering, call: Call) -> Value:
    return between_lanes.atomic(lo, call, _place(call), *values(lo, call)[1:])


def _compare_exchange(lo: Lowering, call: Call) -> Value:
    place = _place(call)
    expected = storage.held(lo, value_at(lo, call, 1, place.type))
    old = between_lanes.atomic(lo, call, place, expected, value_at(lo, call, 2))
    exchanged = operators.binary(lo, "==", old, expected, call.site)
    return conversions.aggregate(maths.pair("old_value", old.type, "exchanged", BOOL), [old, exchanged])


def _array_length(lo: Lowering, call: Call) -> Value:
    place = _place(call)
    region, offset = (place.region, place.offset) if isinstance(place, Memory) else (None, None)
    return Value(inputs.length(region, offset, place.type, U32), U32)


def _texture(call: Call) -> Special:
    kinds = (each.type for each in call.arguments if isinstance(each.type, Special))
    return next(kinds, Special(""))


def _texel(lo: Lowering, call: Call) -> Value:
    texture = _texture(call)
    format = "".join(map(str, texture.arguments))
    element = U32 if format.endswith(("u32", "uint")) else S32 if format.endswith(("i32", "sint")) else F32
    is_depth = "depth" in texture.name and "Gather" not in call.name
    return opaque(F32 if is_depth else lo.language.vector(element, 4), "loaded data", *values(lo, call), varying=True)


def _texture_size(lo: Lowering, call: Call) -> Value:
    name = _texture(call).name
    is_number = call.name != "textureDimensions" or "1d" in name
    type: Type = U32 if is_number else lo.language.vector(U32, 3 if "3d" in name else 2)
    return opaque(type, "the size of an image", *values(lo, call))


_FUNCTIONS: dict[str, Intrinsic] = {
    "workgroupBarrier": _workgroup_barrier,
    "storageBarrier": _barrier(Scope.LANE, publishes_buffers=True),
    "textureBarrier": _barrier(Scope.LANE),
    "subgroupBarrier": between_lanes.barrier(Scope.SUBGROUP, Scope.SUBGROUP),  # Only wgpu has it.
    "workgroupUniformLoad": _uniform_load,
    "atomicCompareExchangeWeak": _compare_exchange,
    "arrayLength": _array_length,
    "textureStore": intrinsics.ignore,
    **dict.fromkeys(("textureDimensions", "textureNumLayers", "textureNumLevels", "textureNumSamples"), _texture_size),
}
