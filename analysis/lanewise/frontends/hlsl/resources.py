"""Buffers, textures and the other objects that the host binds."""

import re
from typing import Literal

from tree_sitter import Node

from lanewise.frontends.cfamily import variables
from lanewise.frontends.cfamily.intrinsics import value_at
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import conversions, offsets, places, storage
from lanewise.frontends.cfamily.values.operands import (
    NOTHING,
    UNASSIGNABLE,
    Local,
    Memory,
    Operand,
    Special,
    Value,
    opaque,
)
from lanewise.frontends.hlsl import builtins
from lanewise.ir import inputs
from lanewise.ir.build import ZERO
from lanewise.ir.layout import array_of
from lanewise.ir.nodes import Opaque
from lanewise.ir.types import F32, U8, U32, Scalar, Type, Unknown

LOADED = "loaded data"
_BUFFER = re.compile(r"(RW|RasterizerOrdered)?(ByteAddress|Structured)Buffer")
_OBJECT = re.compile(
    r"(RW|RasterizerOrdered|Feedback|W)?(Buffer|(Texture|Sampler)(1D|2D|3D|Cube)(MS)?(Array)?)"
    r"|(Append|Consume)StructuredBuffer|Sampler(Comparison)?State|sampler|RaytracingAccelerationStructure|RayQuery"
    r"|RayDesc|BuiltInTriangleIntersectionAttributes|HitObject|(Input|Output)Patch|(Point|Line|Triangle)Stream|string"
    r"|SubpassInput(MS)?|(RW)?(Dispatch|Group|Thread)NodeInputRecords?|(Empty)?Node(Input|Output(Array)?)"
    r"|(Group|Thread)NodeOutputRecords|Output(Vertices|Indices|Primitives)"
)
_BLOCKS = frozenset({"ConstantBuffer", "TextureBuffer", "ParameterBlock"})
_MOVE = re.compile(r"(Load|Store)([234]?)(Aligned)?")


class Resource(Special, frozen=True):
    """An object. Its value says nothing: a buffer's memory is the `region` that travels with the value."""

    element: Type = Unknown("")
    addressing: Literal["bytes", "elements"] | None = None  # None: its contents are data that we do not follow.


DATA = Resource("object")
BYTE_BUFFER = Resource("ByteAddressBuffer", element=U8, addressing="bytes")


def resource_type(lo: Lowering, name: Foreign) -> Type | None:
    first = name.arguments[0] if name.arguments else None
    element = first if isinstance(first, Type) else lo.language.vector(F32, 4)
    if name.name in _BLOCKS:
        return element
    if match := _BUFFER.fullmatch(name.name):
        if match[2] == "Structured":
            return Resource("StructuredBuffer", arguments=(element,), element=element, addressing="elements")
        return BYTE_BUFFER
    return Resource(name.name, arguments=(element,), element=element) if _OBJECT.fullmatch(name.name) else None


def host_input(lo: Lowering, name: str, type: Type, node: Node) -> Value:
    if not isinstance(type, Resource):
        return variables.host_input(lo, name, type, node)
    region = variables.buffer(lo, name, array_of(type.element, None), node) if type.addressing else None
    return Value(ZERO, type, region, declaration=UNASSIGNABLE)


def memory(lo: Lowering, operand: Operand, node: Node) -> Memory | None:
    """A buffer's first element. One that came out of an array or a structure is named as it is written here."""
    type = operand.type
    if not isinstance(type, Resource) or type.addressing is None:
        return None
    region = operand.region if isinstance(operand, Value | Local) else None
    if isinstance(operand, Value):
        storage.discard(lo, operand)
    if region is None:
        name = (node.text or b"").decode().replace(" ", "")
        region = variables.buffer(lo, name, array_of(type.element, None), node)
        # The host's own structures and arrays give it a name that means one buffer wherever it is written.
        if (
            isinstance(operand, Value)
            and isinstance(operand.expr, Opaque)
            and operand.expr.cause == inputs.passed(name)
        ):
            region.binding = (name,)
    return places.whole(region, type.element)


def subscript(lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
    type = operand.type
    if not isinstance(type, Resource):
        return None
    base, subscripts = node.named_children
    start = memory(lo, operand, base)
    if start is None:
        element = type if type.name == "NodeOutputArray" or type is DATA else type.element
        return opaque(element, LOADED, storage.reusable(lo, index), varying=type.name.startswith("RW"))
    place = offsets.stepped(start, conversions.convert(lo, index, U32, lo.site(node)), type.element.size, type.element)
    place.indices = (lo.site(subscripts.named_children[0]),)
    return place


def method(lo: Lowering, call: Call, receiver: Operand, type: Resource) -> Operand | None:
    callee = call.node.named_children[0]
    if call.name == "GetDimensions":
        return _dimensions(lo, call, lo.word(callee))
    start = memory(lo, receiver, callee.named_children[0])
    if start is None or call.name.endswith("Counter"):
        return _unfollowed(lo, call, type)
    place = offsets.stepped(start, value_at(lo, call, 0, U32), type.element.size, type.element)
    if match := _MOVE.fullmatch(call.name):
        if type.addressing == "bytes":
            place.type = _moved_type(lo, call, match)
        if match[1] == "Load":
            return places.load(lo, place, call.site)
        places.store(lo, place, value_at(lo, call, 1, place.type), call.site)
        return NOTHING
    if not call.name.startswith("Interlocked"):
        return None
    place.type = U32
    return builtins.interlocked(lo, call, place)


def _moved_type(lo: Lowering, call: Call, match: re.Match[str]) -> Type:
    if call.template and isinstance(call.template[0], Type):
        return call.template[0]
    if match[2]:
        return lo.language.vector(U32, int(match[2]))
    return call.arguments[1].type if match[1] == "Store" and len(call.arguments) > 1 else U32


def _dimensions(lo: Lowering, call: Call, resource: str) -> Value:
    """They are the same for all lanes, and the host decides them."""
    for place, node in zip(call.arguments, call.nodes, strict=True):
        if not isinstance(place, Value) or place.declaration not in (None, UNASSIGNABLE):
            name = f"{resource}.{''.join(lo.document.tokens(node))}"
            places.store(lo, place, variables.host_input(lo, name, place.type, node), lo.site(node))
    return NOTHING


def _unfollowed(lo: Lowering, call: Call, type: Resource) -> Operand:
    """Sampling, ray queries, the records of work graphs: none of them touches shared memory."""
    builtins.consume(lo, call)
    if call.name == "Get":
        return storage.untracked(type.element)
    if call.name.startswith("Gather"):
        element = getattr(type.element, "element", type.element)
        return opaque(lo.language.vector(element if isinstance(element, Scalar) else F32, 4), LOADED, varying=True)
    is_element = call.name.startswith(("Load", "Sample", "Consume", "Subpass"))
    return opaque(type.element if is_element else DATA, LOADED, varying=True)
