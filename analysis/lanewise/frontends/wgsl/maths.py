"""WGSL's functions of numbers. Most are GLSL's, by this name or another."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, called, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import field, words
from lanewise.frontends.cfamily.values import conversions, operators, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Value, integer
from lanewise.frontends.cfamily.walkers import choices, typenames
from lanewise.frontends.glsl import maths
from lanewise.frontends.wgsl import numbers, types
from lanewise.ir import bitfields, build
from lanewise.ir.functions import PAIRS, AcrossLanes
from lanewise.ir.layout import lay_out, scalar_of
from lanewise.ir.nodes import Conditional, Const, Do, SubgroupOp
from lanewise.ir.types import BOOL, F16, F32, S32, U32, Record, Scalar, Type
from lanewise.ir.walk import walk

Prepare = Callable[[list[Value]], list[Value]]

_OF_FLOATS = """acos acosh asin asinh atan atanh ceil cos cosh cross degrees determinant distance exp exp2 floor fma
    fract length log log2 mix normalize pow radians reflect refract round sin sinh smoothstep sqrt step tan tanh
    transpose trunc"""
_RENAMED = {"atan2": "atan", "faceForward": "faceforward", "inverseSqrt": "inversesqrt"}
_PACKED = {"4x8snorm": "Snorm4x8", "4x8unorm": "Unorm4x8", "2x16snorm": "Snorm2x16", "2x16unorm": "Unorm2x16"}
_PACKED |= {"2x16float": "Half2x16"}
_BITS = 32


def prepared(prepare: Prepare, lower: Intrinsic | None) -> Intrinsic:
    """Its abstract arguments are given a type first."""
    assert lower is not None
    return lambda lo, call: lower(lo, replace(call, arguments=[*prepare(values(lo, call))]))


def concrete(given: list[Value]) -> list[Value]:
    return list(map(numbers.concrete, given))


def _floats(given: list[Value]) -> list[Value]:
    return numbers.alike([*given, numbers.number("0.0")])[:-1]


@cache
def pair(first: str, first_type: Type, second: str, second_type: Type) -> Record:
    """The result of a function that has two."""
    return Record(f"{first} and {second}", *lay_out([(first, first_type, 1), (second, second_type, 1)]))


def _select(lo: Lowering, call: Call) -> Value:
    otherwise, then, test, *_ = values(lo, call, 3)
    otherwise, then = numbers.alike((otherwise, then))
    if all(isinstance(each.expr, Const) for each in (otherwise, then, test)) and isinstance(test.type, Scalar):
        return Value(build.choose(test.expr, then.expr, otherwise.expr), then.type)
    otherwise, then = concrete([otherwise, then])
    if (
        test.type == BOOL
        and then.type == otherwise.type
        and not any(map(_needs_all_lanes, walk([then.expr, otherwise.expr])))
    ):
        # WGSL has no `?:` and contains a stray read, so this is how a read is guarded. We make only the chosen one.
        return Value(Conditional(test.expr, then.expr, otherwise.expr), then.type)
    return choices.select(lo, test, then, otherwise, call.site)


def _needs_all_lanes(node: object) -> bool:
    return isinstance(node, SubgroupOp | Do) or isinstance(getattr(node, "function", None), AcrossLanes)


def _bitcast(lo: Lowering, call: Call) -> Operand:
    written = types.template_list(lo, field(call.node, "function"))
    if len(written) != 1:
        raise Unreadable("a `bitcast` without its type")
    type, value = typenames.specified(lo, written[0]), value_at(lo, call, 0)
    source, target = scalar_of(value.type), scalar_of(type)
    if source and target and source.bits == target.bits:
        return intrinsics.reinterpreted(target)(lo, replace(call, arguments=[value]))
    return intrinsics.with_bits_of(call, value, type)


def _split(name: str, second: str) -> Intrinsic:
    """`modf` and `frexp`."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = storage.reusable(lo, value_at(lo, call, 0))
        fraction, rest = (called(call, each, value.type, value.type, [value]) for each in PAIRS[name])
        rest = numbers.as_element(rest, S32) if name == "frexp" else rest
        return conversions.aggregate(pair("fract", fraction.type, second, rest.type), [fraction, rest])

    return lower


def _zeros(leading: bool) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        value = value_at(lo, call, 0)
        bits = numbers.as_element(value, U32)
        found = build.unary("highest_bit" if leading else "lowest_bit", U32, bits.expr)  # All ones, for 0.
        count = (
            build.binary("-", U32, Const(_BITS - 1), found)
            if leading
            else build.binary("min", U32, found, Const(_BITS))
        )
        return conversions.convert(lo, Value(count, bits.type), value.type, call.site)

    return lower


def _bit_field(inserts: bool) -> Intrinsic:
    """A field is cut off at the top of the word."""

    def lower(lo: Lowering, call: Call) -> Operand:
        *sources, offset, count = values(lo, call, 3 + inserts)
        offset, count = (numbers.as_element(each, U32) for each in (offset, count))
        offset, top = storage.reusable(lo, offset), integer(_BITS, U32)
        room = operators.binary(lo, "-", top, operators.binary(lo, "min", offset, top, call.site), call.site)
        offset = operators.binary(lo, "min", offset, integer(_BITS - 1, U32), call.site)
        given = [*concrete(numbers.alike(sources)), offset, operators.binary(lo, "min", count, room, call.site)]
        return intrinsics.bit_field(inserts)(lo, replace(call, arguments=[*given]))

    return lower


def _pack_bytes(element: Scalar, clamped_to: tuple[int, int] | None = None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        vector = value_at(lo, call, 0, lo.language.vector(element, 4))
        for operator, bound in zip(("max", "min"), clamped_to or (), strict=False):
            vector = operators.binary(lo, operator, vector, integer(bound, element), call.site)
        low = build.binary("&", U32, numbers.as_element(vector, U32).expr, Const(0xFF))
        placed = build.binary("<<", U32, low, Const((0, 8, 16, 24)))
        return operators.reduce(lo, "|", Value(placed, lo.language.vector(U32, 4)), call.site)

    return lower


def _unpack_bytes(element: Scalar) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        word = storage.reusable(lo, numbers.as_element(value_at(lo, call, 0, U32), element))
        parts = [bitfields.extracted(element, word.expr, Const(start), Const(8)) for start in (0, 8, 16, 24)]
        return Value(build.make(parts), lo.language.vector(element, 4))

    return lower


def _packed_dot(element: Scalar) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        sides = [numbers.as_element(value_at(lo, call, at, U32), element) for at in (0, 1)]
        return called(call, "integer_dot", element, element, sides)

    return lower


def _quantized(lo: Lowering, call: Call) -> Value:
    return numbers.as_element(numbers.as_element(numbers.as_element(value_at(lo, call, 0), F32), F16), F32)


FUNCTIONS: dict[str, Intrinsic] = {
    **{name: prepared(_floats, maths.function(name)) for name in words(_OF_FLOATS)},
    **{name: prepared(_floats, maths.function(other)) for name, other in _RENAMED.items()},
    **{name: prepared(numbers.alike, maths.function(name)) for name in ("min", "max", "clamp", "all", "any")},
    **{
        f"{way}{name}": prepared(list, maths.function(way + other))
        for way in ("pack", "unpack")
        for name, other in _PACKED.items()
    },
    "abs": intrinsics.unary("abs"),
    "sign": intrinsics.computing("sign", 1, takes_integers=True),
    "dot": prepared(numbers.alike, intrinsics.dot),
    "saturate": prepared(_floats, intrinsics.computing("saturate", 1)),
    "ldexp": prepared(lambda given: concrete([*_floats(given[:1]), *given[1:]]), maths.function("ldexp")),
    "modf": prepared(lambda given: concrete(_floats(given)), _split("modf", "whole")),
    "frexp": prepared(lambda given: concrete(_floats(given)), _split("frexp", "exp")),
    "quantizeToF16": _quantized,
    "select": _select,
    "bitcast": prepared(concrete, _bitcast),
    "countOneBits": prepared(concrete, intrinsics.unary("popcount")),
    "reverseBits": prepared(concrete, intrinsics.unary("reverse_bits")),
    "firstLeadingBit": prepared(concrete, intrinsics.unary("highest_bit")),
    "firstTrailingBit": prepared(concrete, intrinsics.unary("lowest_bit")),
    "countLeadingZeros": prepared(concrete, _zeros(leading=True)),
    "countTrailingZeros": prepared(concrete, _zeros(leading=False)),
    "extractBits": _bit_field(inserts=False),
    "insertBits": _bit_field(inserts=True),
    "pack4xI8": _pack_bytes(S32),
    "pack4xU8": _pack_bytes(U32),
    "pack4xI8Clamp": _pack_bytes(S32, (-128, 127)),
    "pack4xU8Clamp": _pack_bytes(U32, (0, 255)),
    "unpack4xI8": _unpack_bytes(S32),
    "unpack4xU8": _unpack_bytes(U32),
    "dot4I8Packed": _packed_dot(S32),
    "dot4U8Packed": _packed_dot(U32),
}
