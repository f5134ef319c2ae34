"""Operations on cooperative vectors. Every API takes the same parts, in an order and with numbers of its own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import unparenthesized
from lanewise.frontends.cfamily.values import conversions, offsets, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Memory, Operand, Value, opaque
from lanewise.ir import build, weights
from lanewise.ir.build import ZERO, known
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Alignment, Const, Evaluate, Expr, Region, Space, Unmodelled
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, S64, U8, U32, Array, Pointer, Type, Vector
from lanewise.ir.vectors import (
    VULKAN_VECTOR_ALIGNMENT,
    CooperativeVector,
    Interpretation,
    OuterProduct,
    Placed,
    Product,
    VectorApi,
    VectorSum,
    Weights,
)
from lanewise.ir.weights import CONTENTS
from lanewise.source.spans import Span

_CONSTANT_ROLES = ("rows", "columns", "transpose", "layout", "input_type", "matrix_type", "bias_type")


class Vocabulary(Struct, frozen=True):
    api: VectorApi
    components: Mapping[int, Interpretation]  # By the API's number.


class _Spelling(Struct, frozen=True):
    """The `Locator` of one token."""

    place: Span

    def span(self, start: int, end: int) -> Span:
        return self.place

    editable = span


class Part(Struct):
    operand: Operand
    site: Site | None = None  # The argument, if it is written as one.
    origin: Site | None = None  # Of a layout that is part of a type.
    mentions: Sequence[Site] = ()


# By role: input, input_type, left, right; matrix, offset, matrix_type, rows, columns, layout, transpose, stride; bias,
# bias_offset, bias_type, bias_length, or for a bias that is a value, addend. An offset that is left out is 0, and any
# other part is then not known.
Parts: TypeAlias = dict[str, Part]


def layout_constant(lo: Lowering, number: int, node: Node) -> Value:
    """A layout's name. Wherever its value goes, it is known to have been written here."""
    while (name := node.child_by_field_name("name")) is not None:
        node = name
    constant = Const(number)
    lo.unit.origins[constant] = _origin(lo, node)
    return Value(constant, S32)


def _origin(lo: Lowering, token: Node) -> Site:
    """In a macro's body, if that is where the token is written."""
    span = lo.document.spelling(token)
    return lo.site(token) if span is None else Site(_Spelling(span), 0, 0)


def parts_of(lo: Lowering, call: Call, roles: Iterable[str]) -> Parts:
    """Reads the arguments, which have these roles in turn, but for memory and results."""
    roles = list(roles)
    call.need(len(roles))
    parts = {}
    for role, operand, node in zip(roles, call.arguments, call.nodes, strict=False):
        if role not in ("result", "matrix", "bias"):
            operand = storage.reusable(lo, places.load(lo, operand, lo.site(node)))
        part = parts[role] = Part(operand, lo.site(node))
        if role == "layout" and unparenthesized(node).type == "number_literal":
            part.origin = _origin(lo, unparenthesized(node))
    return parts


def product(lo: Lowering, node: Node, vocabulary: Vocabulary, parts: Parts, result: Type) -> Value:
    has_bias = "bias" in parts
    subject = Product(
        api=vocabulary.api,
        weights=_weights(lo, vocabulary, parts),
        input=_vector(parts.get("input")),
        interpretation=_interpretation(vocabulary, parts, "input_type"),
        result=described(result),
        bias=_placed(vocabulary, parts, "bias", "bias_offset", "bias_type") if has_bias else None,
        bias_length=_number(parts, "bias_length"),
        defaults=_defaults(parts),
    )
    _emit(lo, node, subject, parts, ("offset", "stride", "layout", "bias_offset")[: 3 + has_bias])
    if not lo.is_launched or not {"input", "matrix"} <= parts.keys():
        return opaque(result, CONTENTS, varying=True)
    site = lo.site(node)
    input, stride, layout = _value(lo, parts, "input", site), *_arrangement(lo, parts, site)
    bias: weights.Reach | Value | None = _value(lo, parts, "addend", site) if "addend" in parts else None
    bias = _reach(lo, parts, "bias", "bias_offset", site) if has_bias else bias
    matrix = _reach(lo, parts, "matrix", "offset", site)
    return Value(
        storage.snapshot(lo, weights.product(subject, input.expr, matrix, stride, layout, bias), result), result
    )


def product_into(lo: Lowering, node: Node, vocabulary: Vocabulary, parts: Parts) -> Value:
    """For the APIs whose result is an argument."""
    result = parts["result"].operand
    places.store(lo, result, product(lo, node, vocabulary, parts, result.type), lo.site(node))
    return NOTHING


def outer_product(lo: Lowering, node: Node, vocabulary: Vocabulary, parts: Parts) -> Value:
    subject = OuterProduct(
        api=vocabulary.api,
        weights=_weights(lo, vocabulary, parts),
        left=_vector(parts.get("left")),
        right=_vector(parts.get("right")),
        defaults=_defaults(parts),
    )
    _emit(lo, node, subject, parts, ("offset", "stride", "layout"))
    site = lo.site(node)
    if not {"left", "right", "matrix"} <= parts.keys():
        storage.halt(lo, "it cannot follow an outer product whose arguments are not known", site)
    elif lo.is_launched:
        left, right = (_value(lo, parts, role, site).expr for role in ("left", "right"))
        matrix = _reach(lo, parts, "matrix", "offset", site)
        lo.out += weights.outer_product(subject, left, right, matrix, *_arrangement(lo, parts, site), site)
    return NOTHING


def vector_sum(lo: Lowering, node: Node, vocabulary: Vocabulary, parts: Parts) -> Value:
    target = _placed(vocabulary, parts, "matrix", "offset", "matrix_type")
    subject, site = VectorSum(api=vocabulary.api, target=target, vector=_vector(parts["input"])), lo.site(node)
    _emit(lo, node, subject, parts, ("offset",))
    if lo.is_launched:
        reach = _reach(lo, parts, "matrix", "offset", site)
        lo.out += weights.vector_sum(subject, _value(lo, parts, "input", site).expr, reach, site)
    return NOTHING


def move(lo: Lowering, start: Memory, offset: Value, type: Type, site: Site, stored: Value | None = None) -> Value:
    """Loads or stores a vector, `offset` bytes after `start`."""
    place = offsets.stepped(start, conversions.convert(lo, offset, U32, site), 1, type)
    access = places.access(lo, "store" if stored else "load", place, site, stored.expr if stored else None)
    access.alignment = Alignment(VULKAN_VECTOR_ALIGNMENT, "Vulkan")
    if stored is None and lo.is_launched:
        return Value(storage.snapshot(lo, access, type), type)
    lo.out.append(Evaluate(access))
    return NOTHING if stored else opaque(type, CONTENTS, varying=True)


def described(type: Type) -> CooperativeVector:
    if isinstance(type, Vector | Array):
        return CooperativeVector(scalar_of(type.element), type.count)
    return CooperativeVector(None, None)


def _emit(lo: Lowering, node: Node, subject: object, parts: Parts, roles: tuple[str, ...]) -> None:
    lo.operation(lo.site(node), subject, *[_operand(lo, parts, role, lo.site(node)) for role in roles])
    places_used = [parts[role].operand for role in ("matrix", "bias") if role in parts]
    shared = [each for each in places_used if (region := _region(each)) and region.space is Space.SHARED]
    if starts := tuple([pointers.address_of(lo, each).expr for each in shared if isinstance(each, Memory)]):
        lo.out.append(Unmodelled(site=lo.site(node), what="a vector operation", pointers=starts, reported=True))


def _operand(lo: Lowering, parts: Parts, role: str, site: Site) -> Expr:
    if role not in parts:
        return ZERO if role.endswith("offset") else opaque(U32, f"a {role} that is not given").expr
    return conversions.convert(lo, places.load(lo, parts[role].operand, site), U32, site).expr


def _value(lo: Lowering, parts: Parts, role: str, site: Site) -> Value:
    return storage.reusable(lo, places.load(lo, parts[role].operand, site))


def _arrangement(lo: Lowering, parts: Parts, site: Site) -> tuple[Expr, Expr]:
    """The stride and the layout."""
    stride, layout = (storage.snapshot(lo, _operand(lo, parts, role, site), U32) for role in ("stride", "layout"))
    return stride, layout


def _reach(lo: Lowering, parts: Parts, memory: str, offset: str, site: Site) -> weights.Reach:
    """The memory is an array, or a pointer or a resource, whose value is an address."""
    start = parts[memory].operand
    if not isinstance(start, Memory) or isinstance(start.type, Pointer):
        value = _value(lo, parts, memory, site)
        region = lo.memory.find(known(value) or 0) or (value.region if isinstance(value.type, Pointer) else None)
        start = pointers.dereference(lo, Value(value.expr, Pointer(U8), region))
    assert isinstance(start, Memory)
    first = storage.pin(lo, offsets.stepped(start, Value(_operand(lo, parts, offset, site), U32), 1, U8))
    assert isinstance(first, Memory)
    return lambda kind, step, type: places.access(lo, kind, offsets.stepped(first, Value(step, S64), 1, type), site)


def _weights(lo: Lowering, vocabulary: Vocabulary, parts: Parts) -> Weights:
    layout = parts.get("layout") or Part(NOTHING)
    origin = lo.unit.origins.get(layout.operand.expr) if isinstance(layout.operand, Value) else None
    placed = _placed(vocabulary, parts, "matrix", "offset", "matrix_type")
    return Weights(
        region=placed.region,
        interpretation=placed.interpretation,
        offset_site=placed.offset_site,
        rows=_number(parts, "rows"),
        columns=_number(parts, "columns"),
        transposed=bool(_number(parts, "transpose")),
        stride_site=parts["stride"].site if "stride" in parts else None,
        layout_site=layout.site,
        layout_origin=layout.origin or origin,
        layout_mentions=layout.mentions,
    )


def _placed(vocabulary: Vocabulary, parts: Parts, memory: str, offset: str, type: str) -> Placed:
    return Placed(
        region=_region(parts[memory].operand) if memory in parts else None,
        interpretation=_interpretation(vocabulary, parts, type),
        offset_site=parts[offset].site if offset in parts else None,
    )


def _region(operand: Operand) -> Region | None:
    return operand.region if isinstance(operand, Value | Local | Memory) else None


def _vector(part: Part | None) -> CooperativeVector:
    return CooperativeVector(None, None) if part is None else described(part.operand.type)


def _number(parts: Parts, role: str) -> int | None:
    operand = parts[role].operand if role in parts else None
    return known(operand) if isinstance(operand, Value) else None


def _interpretation(vocabulary: Vocabulary, parts: Parts, role: str) -> Interpretation | None:
    number = _number(parts, role)
    return None if number is None else vocabulary.components.get(number)


def _defaults(parts: Parts) -> frozenset[str]:
    operands = [parts[role].operand for role in _CONSTANT_ROLES if role in parts]
    return build.defaults_of(*[operand.expr for operand in operands if isinstance(operand, Value)])
