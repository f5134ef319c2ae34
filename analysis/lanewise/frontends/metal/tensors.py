"""Metal 4's tensors: a pointer with an extent and a stride for each dimension, the contiguous one first."""

from functools import lru_cache

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily.library.intrinsics import value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import conversions, places, pointers, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import BRACES, Operand, Special, Value, ValueArray, integer
from lanewise.frontends.cfamily.walkers import host_inputs, initializers
from lanewise.frontends.metal import types
from lanewise.ir import build
from lanewise.ir.build import ONE, known
from lanewise.ir.layout import lay_out
from lanewise.ir.nodes import Const, Expr, Make
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, Array, Pointer, Record, Scalar, Type

DYNAMIC = -1  # `dynamic_extent`, as an `int`.
MAX_RANK = 16
_TAGS = "tensor_handle", "tensor_offset", "tensor_inline"

Lengths = tuple[int | None, ...]  # Those that are part of a type.


class Extents(ValueArray, frozen=True):
    lengths: Lengths = ()


class Tensor(Record, frozen=True, eq=False):
    element: Scalar
    lengths: Lengths


class Parts(Struct):
    """Of a tensor, evaluated. The numbers are S32."""

    type: Tensor
    data: Value
    extents: list[Expr]
    strides: list[Expr]

    def value(self) -> Value:
        parts = self.data.expr, Make(tuple(self.extents)), Make(tuple(self.strides))
        return Value(Make(parts), self.type)

    def moved(self, lo: Lowering, origin: list[Expr]) -> Value:
        """A pointer to the element there."""
        pointer = self.data
        for index, stride in zip(origin, self.strides, strict=False):
            pointer = pointers.advance(lo, pointer, Value(build.binary("*", S32, index, stride), S32))
        return pointer


def built_in_type(name: Foreign) -> Type | None:
    match name.name, name.arguments:
        case "dextents", (_, rank) if 0 < (count := types.number(rank) or 0) <= MAX_RANK:
            return _extents((None,) * count)
        case "extents", (_, *lengths) if lengths:
            return _extents(tuple(map(static_length, lengths)))
        case "tensor", (Scalar() as element, Extents() as extents, *_):
            return _tensor(element, extents.lengths)
    return Special(name.name) if name.name in _TAGS else None


def static_length(argument: object) -> int | None:
    number = known(argument) if isinstance(argument, Value) else None
    return number if number is not None and 0 < number < 1 << 31 else None


def _extents(lengths: Lengths) -> Extents:
    return Extents(S32, len(lengths), S32.size, lengths)


@lru_cache(maxsize=256)
def _tensor(element: Scalar, lengths: Lengths) -> Tensor:
    numbers = ValueArray(S32, len(lengths), S32.size)
    fields = lay_out([("(data)", Pointer(element), 1), ("(extents)", numbers, 1), ("(strides)", numbers, 1)])
    return Tensor("tensor", *fields, element, lengths)


def construct(lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
    site = lo.site(node)
    if [each.type for each in arguments] == [type]:
        return None
    if isinstance(type, Extents):  # It is given all its lengths, or the dynamic ones.
        given = iter([conversions.convert(lo, each, S32, site).expr for each in arguments])
        has_all = len(arguments) == len(type.lengths)
        lengths = [next(given, build.ZERO) if has_all or each is None else Const(each) for each in type.lengths]
        return Value(Make(tuple(lengths)), type)
    return _made(lo, type, arguments, node) if isinstance(type, Tensor) and arguments else None


def deduced(lo: Lowering, call: Call) -> Value:
    """`tensor(pointer, extents, strides)`."""
    given = values(lo, call, 2)
    pointer, extents = given[0].type, given[1].type
    if not (isinstance(pointer, Pointer) and isinstance(pointer.target, Scalar) and isinstance(extents, Extents)):
        raise Unreadable("this tensor")
    return _made(lo, _tensor(pointer.target, extents.lengths), given, call.node)


def _made(lo: Lowering, type: Tensor, arguments: list[Value], node: Node) -> Value:
    site, (data, *lists) = lo.site(node), arguments
    listed = node.child_by_field_name("arguments") or node
    for at in (at for at, each in enumerate(lists) if each.type is BRACES):
        lists[at] = initializers.from_braces(lo, type.fields[1].type, listed.named_children[at + 1])
    numbers = [_numbers(lo, each, site) for each in lists]
    if not numbers or not isinstance(data.type, Pointer) or any(len(each) != len(type.lengths) for each in numbers):
        raise Unreadable("this tensor")
    data = Value(storage.escape(data), data.type)
    return Parts(type, data, numbers[0], numbers[1] if numbers[1:] else _dense(numbers[0])).value()


def _numbers(lo: Lowering, listed: Value, site: Site) -> list[Expr]:
    items = conversions.fields_of(lo, listed) if isinstance(listed.type, Array) else []
    return [storage.snapshot(lo, conversions.convert(lo, each, S32, site).expr, S32) for each in items]


def _dense(extents: list[Expr]) -> list[Expr]:
    strides: list[Expr] = [ONE]
    for extent in extents[:-1]:
        strides.append(build.binary("*", S32, strides[-1], extent))
    return strides


def from_host(lo: Lowering, name: str, type: Tensor, node: Node) -> Value:
    """It is taken to be dense. Its extents are the arguments `NAME.extent0` and so on."""
    data = host_inputs.unrelated_input(lo, name, Pointer(type.element), node)
    extents = [
        Const(length) if length else host_inputs.unrelated_input(lo, f"{name}.extent{axis}", S32, node).expr
        for axis, length in enumerate(type.lengths)
    ]
    return Parts(type, data, extents, _dense(extents)).value()


def buffer(lo: Lowering, name: str, type: Tensor) -> Operand | None:
    """Of the kernel's parameter that has this name."""
    return next((places.whole(each, type.element) for each in lo.regions.values() if each.name == name), None)


def parts_of(lo: Lowering, operand: Operand, site: Site) -> Parts:
    if not isinstance(type := operand.type, Tensor):
        raise Unreadable("a tensor of a type that is not known")
    data, extents, strides = conversions.fields_of(lo, places.load(lo, operand, site))
    return Parts(type, storage.held(lo, data), _numbers(lo, extents, site), _numbers(lo, strides, site))


def element(lo: Lowering, operand: Operand, indices: list[Value], site: Site) -> Operand:
    """`t[x, y]`, or with an array of the two."""
    listed = len(indices) == 1 and isinstance(indices[0].type, Array)
    origin = (
        _numbers(lo, indices[0], site) if listed else [conversions.convert(lo, at, S32, site).expr for at in indices]
    )
    return pointers.dereference(lo, parts_of(lo, operand, site).moved(lo, origin))


def method(lo: Lowering, call: Call, receiver: Operand) -> Operand | None:
    if isinstance(receiver.type, Extents):
        is_extent = call.name == "extent"
        return projections.element(lo, receiver, value_at(lo, call, 0), call.site, call.site) if is_extent else None
    parts = parts_of(lo, receiver, call.site)
    match call.name:
        case "slice" | "static_slice":
            return _slice(lo, call, parts)
        case "get_extent" | "get_stride":
            numbers = parts.extents if call.name == "get_extent" else parts.strides
            return Value(build.extract(Make(tuple(numbers)), value_at(lo, call, 0, S32).expr, pure=True), S32)
        case "extents":
            return Value(Make(tuple(parts.extents)), _extents(parts.type.lengths))
        case "get_rank":
            return integer(len(parts.extents))
        case "data_handle":
            return parts.data
    return None


def _slice(lo: Lowering, call: Call, parts: Parts) -> Value:
    """A length that it is given is taken on trust, whatever is left of the tensor."""
    rank = len(parts.extents)
    origin = [storage.snapshot(lo, value_at(lo, call, axis, S32).expr, S32) for axis in range(rank)]
    lengths = (*map(static_length, call.template or ()), *[None] * rank)[:rank]
    extents = [
        Const(length) if length else build.binary("-", S32, extent, start)
        for length, extent, start in zip(lengths, parts.extents, origin, strict=True)
    ]
    return Parts(_tensor(parts.type.element, lengths), parts.moved(lo, origin), extents, parts.strides).value()
