"""Buffers, textures and the other objects that the host binds."""

import re
from typing import Literal

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library.intrinsics import shaped_like, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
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
from lanewise.frontends.cfamily.walkers import host_inputs
from lanewise.frontends.hlsl import builtins, maths, packing, texels
from lanewise.ir import build
from lanewise.ir.build import ZERO, known
from lanewise.ir.layout import Packing, array_of, round_up, scalar_of
from lanewise.ir.nodes import Conditional, Const, Expr, Make, Region
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BOOL,
    F16,
    F32,
    F64,
    S32,
    S64,
    U8,
    U32,
    U64,
    VOID,
    Array,
    Record,
    Scalar,
    Type,
    Unknown,
    Vector,
)

LOADED = "loaded data"
_BUFFER = re.compile(r"(RW|RasterizerOrdered)?(ByteAddress|Structured)Buffer")
_OBJECT = re.compile(
    r"(RW|RasterizerOrdered|Feedback|W)?(Buffer|(Texture|Sampler)(1D|2D|3D|Cube)(MS)?(Array)?)"
    r"|(Append|Consume)StructuredBuffer|Sampler(Comparison)?State|sampler|RaytracingAccelerationStructure|RayQuery"
    r"|RayDesc|BuiltInTriangleIntersectionAttributes|HitObject|(Input|Output)Patch|(Point|Line|Triangle)Stream|string"
    r"|SubpassInput(MS)?|(RW)?(Dispatch|Group|Thread)NodeInputRecords?|(Empty)?Node(Input|Output(Array)?)"
    r"|(Group|Thread)NodeOutputRecords|Output(Vertices|Indices|Primitives)"
)
_TYPED = re.compile(r"(?:RW|RasterizerOrdered|W)?(?:Buffer|(?:Texture|Sampler)([123])D(Array)?)")
_WORDS = {"F16": F16, "F32": F32, "F64": F64, "Float": F32, "I64": S64, "U64": U64}
_MOST_IN_ARRAY = 32  # Resources that each get a region.
_BLOCKS = frozenset({"ConstantBuffer", "TextureBuffer", "ParameterBlock"})
_MOVE = re.compile(r"(Load|Store)([234]?)(Aligned)?")


class Resource(Special, frozen=True):
    """An object. The value of one that has memory is the address of that."""

    element: Type = Unknown("")
    addressing: Literal["bytes", "elements"] | None = None  # None: its contents are data that we do not follow.
    axes: int | None = None  # Of a texture, or 0 for a typed buffer. A launch that gives it a shape follows it.
    packing: Packing = Packing.SCALAR

    @property
    def has_memory(self) -> bool:
        return self.addressing is not None or self.axes is not None


class Elements(Array, frozen=True):
    """The type of a resource's region, and not of one that a pointer leads to."""

    resource: Resource


class Layout(Special, frozen=True):
    """Slang's argument of a buffer's type."""

    packing: Packing = Packing.SCALAR


DATA = Resource("object")
BYTE_BUFFER = Resource("ByteAddressBuffer", element=U8, addressing="bytes")


def resource_type(lo: Lowering, name: Foreign) -> Type | None:
    first = name.arguments[0] if name.arguments else None
    element = first if isinstance(first, Type) else lo.language.vector(F32, 4)
    if name.name in _BLOCKS:
        return element
    if match := _BUFFER.fullmatch(name.name):
        if match[2] == "Structured":
            rules = next((each.packing for each in name.arguments or () if isinstance(each, Layout)), Packing.SCALAR)
            return Resource(
                "StructuredBuffer", arguments=(element,), element=element, addressing="elements", packing=rules
            )
        return BYTE_BUFFER
    if not _OBJECT.fullmatch(name.name):
        return None
    typed = _TYPED.fullmatch(name.name)
    axes = int(typed[1] or 0) + bool(typed[2]) if typed else None
    return Resource(name.name, arguments=(element,), element=element, axes=axes)


def host_input(lo: Lowering, name: str, type: Type, node: Node) -> Value:
    if isinstance(type, Resource):
        region = _region(lo, name, type, node) if type.has_memory else None
        return Value(Const(region.base) if region else ZERO, type, region, declaration=UNASSIGNABLE)
    value = host_inputs.host_input(lo, name, type, node)
    return replace(value, expr=_with_regions(lo, name, type, value.expr, node))


def _region(lo: Lowering, name: str, type: Resource, node: Node) -> Region:
    return host_inputs.buffer(lo, name, Elements(type.element, None, array_of(type.element, None).stride, type), node)


def _with_regions(lo: Lowering, name: str, type: Type, expr: Expr, node: Node) -> Expr:
    """Gives one to each resource in the host's own structures and arrays."""
    if isinstance(type, Resource) and type.has_memory:
        return Const(_region(lo, name, type, node).base)
    if isinstance(type, Record) and isinstance(expr, Make):
        pairs = zip(type.fields, expr.items, strict=True)
        return Make(tuple([_with_regions(lo, f"{name}.{each.name}", each.type, item, node) for each, item in pairs]))
    if isinstance(type, Array) and isinstance(type.element, Resource) and 0 < (type.count or 0) <= _MOST_IN_ARRAY:
        return Make(
            tuple([_with_regions(lo, f"{name}[{at}]", type.element, expr, node) for at in range(type.count or 0)])
        )
    return expr


def region_of(lo: Lowering, operand: Operand) -> Region | None:
    address = known(operand) if isinstance(operand, Value) else None
    return lo.memory.find(address) if address else operand.region if isinstance(operand, Value | Local) else None


def memory(lo: Lowering, operand: Operand, node: Node) -> Memory | None:
    """A buffer's first element."""
    type = operand.type
    if not isinstance(type, Resource) or type.addressing is None:
        return None
    region = region_of(lo, operand)
    if region is None and lo.is_launched:
        address = storage.snapshot(lo, places.load(lo, operand, lo.site(node)).expr, U64)
        return Memory(type.element, None, address, address)
    if isinstance(operand, Value):
        storage.discard(lo, operand)
    # With no data to keep, one that we have lost track of is named as it is written here.
    return places.whole(region or _region(lo, (node.text or b"").decode().replace(" ", ""), type, node), type.element)


def contents(lo: Lowering, operand: Operand, node: Node) -> Memory | None:
    type, region = operand.type, region_of(lo, operand)
    if not isinstance(type, Resource) or region is None:
        return None
    # Bytes are how it is addressed, and say nothing of what it holds.
    return places.whole(region, VOID if type == BYTE_BUFFER else type.element)


def subscript(lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
    type, site = operand.type, lo.site(node)
    if not isinstance(type, Resource):
        return None
    base, subscripts = node.named_children
    if type.axes is not None and lo.is_launched:
        return _texel(lo, operand, type, index, site)
    start = memory(lo, operand, base)
    if start is None:
        element = type if type.name == "NodeOutputArray" or type is DATA else type.element
        return opaque(element, LOADED, storage.reusable(lo, index), varying=type.name.startswith("RW"))
    start.indices = (lo.site(subscripts.named_children[0]),)
    return _element(lo, start, type, conversions.convert(lo, index, U32, site), type.element, site)


def _element(lo: Lowering, start: Memory, buffer: Resource, index: Value, type: Type, site: Site) -> Operand:
    """Where its numbers lie matters only to a launch."""
    held = _stored(lo, type, buffer, site) if lo.is_launched else type
    step = 1 if buffer.addressing == "bytes" else round_up(held.size, held.alignment)
    return packing.seen_as(lo, offsets.stepped(start, index, step, held), type, site)


def _stored(lo: Lowering, type: Type, buffer: Resource, site: Site) -> Type:
    try:
        return packing.stored(lo, type, buffer.packing)
    except packing.Unsure as error:
        storage.halt(lo, f"it cannot follow {error}", site)
        return type


def _texel(lo: Lowering, resource: Operand, type: Resource, index: Value, site: Site) -> Operand:
    index = conversions.convert(lo, index, lo.language.vector(U32, type.axes or 1), site)
    coordinates = conversions.components(lo, index, site)
    if (region := region_of(lo, resource)) is not None:
        return texels.texel(lo, region, type.element, type.axes or 0, coordinates, site)
    # A variable or a field holds it, so only the run can tell which of the launch's it is.
    address = storage.snapshot(lo, places.load(lo, resource, site).expr, U64)
    choices = [
        (
            build.binary("==", U64, address, Const(each.base)),
            texels.texel(lo, each, type.element, type.axes or 0, coordinates, site),
        )
        for each in (view.region for view in lo.launch.views)
        if isinstance(each.type, Elements)
        and (each.type.resource.element, each.type.resource.axes) == (type.element, type.axes)
    ]
    return texels.one_of(lo, choices, type.element, site)


def method(lo: Lowering, call: Call, receiver: Operand, type: Resource) -> Operand | None:
    callee = call.node.named_children[0]
    if not callee.named_children:  # The resource itself is called.
        return None
    if call.name == "GetDimensions":
        return _dimensions(lo, call, lo.word(callee), _sizes(lo, receiver, type, call.site))
    if type.axes is not None and lo.is_launched and (moved := _texel_method(lo, call, receiver, type)):
        return moved
    start = memory(lo, receiver, callee.named_children[0])
    if start is None or call.name.endswith("Counter"):
        return _unfollowed(lo, call, type)
    index = value_at(lo, call, 0, U32)
    if match := _MOVE.fullmatch(call.name):
        moved_type = _moved_type(lo, call, match) if type.addressing == "bytes" else type.element
        place = _element(lo, start, type, index, moved_type, call.site)
        if match[1] == "Load":
            return places.load(lo, place, call.site)
        places.store(lo, place, value_at(lo, call, 1, place.type), call.site)
        return NOTHING
    if not call.name.startswith("Interlocked"):
        return None
    return builtins.interlocked(lo, call, offsets.stepped(start, index, type.element.size, _atomic_type(call)))


def _texel_method(lo: Lowering, call: Call, receiver: Operand, type: Resource) -> Operand | None:
    if call.name == "Store":
        place = _texel(lo, receiver, type, value_at(lo, call, 0), call.site)
        places.store(lo, place, value_at(lo, call, 1, place.type), call.site)
        return NOTHING
    if call.name != "Load" or len(call.arguments) != 1:
        return None
    index, axes = storage.reusable(lo, value_at(lo, call, 0)), type.axes or 1
    value = places.load(lo, _texel(lo, receiver, type, index, call.site), call.site)
    if not isinstance(index.type, Vector) or index.type.count <= axes:
        return value
    level = conversions.convert(lo, conversions.components(lo, index, call.site)[axes], BOOL, call.site)
    other = opaque(value.type, "a mip level other than the first", varying=True)
    return Value(Conditional(level.expr, other.expr, value.expr), value.type)


def _atomic_type(call: Call) -> Type:
    """A byte-address buffer has no type, so the name gives it, or else the operand's sign does."""
    if named := next((type for word, type in _WORDS.items() if word in call.name), None):
        return named
    call.need(2)
    is_signed = call.name.startswith(("InterlockedMin", "InterlockedMax")) and call.arguments[1].type in (S32, S64)
    return ((U32, S32), (U64, S64))["64" in call.name][is_signed]


def _moved_type(lo: Lowering, call: Call, match: re.Match[str]) -> Type:
    if call.template and isinstance(call.template[0], Type):
        return call.template[0]
    if match[2]:
        return lo.language.vector(U32, int(match[2]))
    given = call.arguments[1].type if match[1] == "Store" and len(call.arguments) > 1 else U32
    return shaped_like(lo, given, U32) if scalar_of(given) == BOOL else given


def _sizes(lo: Lowering, resource: Operand, type: Resource, site: Site) -> list[Expr]:
    """What `GetDimensions` gives, if the launch tells."""
    view = texels.view_of(lo, region_of(lo, resource))
    if view is None:
        return []
    if type.axes is not None:
        return getattr(texels.format_of(view, type.element, type.axes), "sizes", [])
    size = build.binary("*", S64, texels.numbers_in(view), Const(view.element.size))
    held = _stored(lo, type.element, type, site)
    stride = Const(max(round_up(held.size, held.alignment), 1))
    return [size] if type.addressing == "bytes" else [build.binary("/", S64, size, stride), stride]


def _dimensions(lo: Lowering, call: Call, resource: str, sizes: list[Expr]) -> Value:
    """They are the same for all lanes, and the host decides them."""
    for number, (place, node) in enumerate(zip(call.arguments, call.nodes, strict=True)):
        if len(sizes) == len(call.arguments):
            maths.give(lo, call, number, Value(sizes[number], S64))
        elif not isinstance(place, Value) or place.declaration not in (None, UNASSIGNABLE):
            name = f"{resource}.{''.join(lo.document.tokens(node))}"
            places.store(lo, place, host_inputs.host_input(lo, name, place.type, node), lo.site(node))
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
