"""GLSL's functions of numbers: arithmetic, geometry, ordinary matrices, packing and bits."""

import re

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import (
    Intrinsic,
    bit_cast,
    called,
    computing,
    element_of,
    value_at,
    values,
)
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Columns, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import choices
from lanewise.frontends.glsl import overloads
from lanewise.frontends.glsl.types import PLAIN_TYPES, matrix_of
from lanewise.ir import build
from lanewise.ir.functions import PAIRS
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Const
from lanewise.ir.types import BOOL, F32, S32, U32, U64, Pointer, Scalar, Type, Vector

_PACKING = re.compile(r"(pack|unpack)(Half|Unorm|Snorm|Float|Double|Int|Uint)(2(?=x16|x32|x8)|4(?=x8|x16))x(8|16|32)")


def function(name: str) -> Intrinsic | None:
    if match := _PACKING.fullmatch(name):
        return _packing(match)
    return overloads.resolved(name, FUNCTIONS[name]) if name in FUNCTIONS else None


def construct(type: Type, arguments: list[Value]) -> Value | None:
    """A constructor that makes an ordinary matrix, or takes one apart; or one between a reference and a `uvec2`."""
    element, given = element_of(type), [value.type for value in arguments]
    if (
        len(given) == 1
        and {each.__class__ for each in (type, *given)} == {Pointer, Vector}
        and type.size == given[0].size
    ):
        return Value(build.bit_cast(arguments[0].expr, given[0], type, "the halves of an address"), type)
    if not any(isinstance(each, Columns) for each in (type, *given)) or given in ([], [type]):
        return None
    is_numeric = element is not None and all(map(element_of, given))
    return Value(build.called("construct", element, type, arguments), type) if element and is_numeric else None


def _integer(kind: str, bits: int) -> Scalar:
    type = PLAIN_TYPES[f"{'int' if kind == 'int' else 'uint'}{bits}_t"]
    assert isinstance(type, Scalar)
    return type


def _packing(match: re.Match[str]) -> Intrinsic:
    packs, kind, count, bits = match[1] == "pack", match[2], int(match[3]), int(match[4])
    word = PLAIN_TYPES["double"] if kind == "Double" else _integer(kind.lower(), count * bits)
    prefix = {"Int": f"i{bits}", "Uint": f"u{bits}", "Float": f"f{bits}", "Double": "u"}.get(kind, "")
    vector = PLAIN_TYPES[f"{prefix}vec{count}"]
    source, target = (vector, word) if packs else (word, vector)
    if prefix:
        return bit_cast(source, target)
    if word is not U32:
        return intrinsics.uncomputed(target)
    return lambda lo, call: called(call, match[0].lower(), F32, target, [value_at(lo, call, 0, source)])


def _repacked(bits: int) -> Intrinsic:
    """`pack32`, `unpack8` and their kin."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = storage.reusable(lo, value_at(lo, call, 0))
        source, total = scalar_of(value.type) or U32, value.type.size * 8
        part = _integer(source.kind, bits)
        type = lo.language.vector(part, total // bits) if total > bits else part
        if total <= bits or value.type is not source:
            return intrinsics.with_bits_of(call, value, type)
        shifted = [build.binary(">>", source, value.expr, Const(shift)) for shift in range(0, total, bits)]
        return Value(build.make([build.convert(item, source, part) for item in shifted]), type)

    return lower


def _bit_casts() -> dict[str, Intrinsic]:
    table = {}
    for names, float_name, suffix in (
        ("float:Float", "float", ""),
        ("half:Half float16:Float16", "float16_t", "16"),
        ("double:Double", "double", "64"),
        ("bfloat16:BFloat16", "bfloat16_t", "EXT"),
        ("floate4m3:Floate4m3", "floate4m3_t", "EXT"),
        ("floate5m2:Floate5m2", "floate5m2_t", "EXT"),
    ):
        type, (width, vendor) = PLAIN_TYPES[float_name], ("", suffix) if suffix == "EXT" else (suffix, "")
        for first, last in (name.split(":") for name in names.split()):
            for kind in ("int", "uint"):
                bits = _integer(kind, 8 * type.size)
                table[f"{first}BitsTo{kind.title()}{width}{vendor}"] = bit_cast(type, bits)
                table[f"{kind}{width}BitsTo{last}{vendor}"] = bit_cast(bits, type)
    return table


def _compare(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        left, right, *_ = values(lo, call, 2)
        return operators.binary(lo, operator, left, right, call.site, by_component=True)

    return lower


def _mix(lo: Lowering, call: Call) -> Value:
    first, second, chooser, *_ = values(lo, call, 3)
    if scalar_of(chooser.type) == BOOL:
        return choices.select(lo, chooser, second, first, call.site)
    type = intrinsics.common_type(lo, [first, second, chooser])
    return called(call, "mix", type, type, [first, second, chooser])


def _ldexp(lo: Lowering, call: Call) -> Value:
    given = values(lo, call, 2)[:2]
    type = intrinsics.common_type(lo, given[:1])
    return called(call, "scalbn", type, type, given)


def _multiply_wide(lo: Lowering, call: Call) -> Value:
    call.need(4)
    wide = intrinsics.shaped_like(lo, call.arguments[2].type, U64)
    factors = [
        conversions.convert(lo, value_at(lo, call, at, call.arguments[2].type), wide, call.site) for at in (0, 1)
    ]
    product = storage.reusable(lo, operators.binary(lo, "*", factors[0], factors[1], call.site))
    for number, half in ((2, operators.binary(lo, ">>", product, integer(32), call.site)), (3, product)):
        _give(lo, call, number, half)
    return NOTHING


def _give(lo: Lowering, call: Call, number: int, value: Value) -> None:
    place = call.arguments[number]
    places.store(lo, place, conversions.convert(lo, value, place.type, call.site), lo.site(call.nodes[number]))


def _pair(name: str, count: int, element: Scalar | None = None) -> Intrinsic:
    """Of `count` arguments. The second result goes to the next one, and the first to any after that."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(count + 1)
        given = [value_at(lo, call, number) for number in range(count)]
        type = intrinsics.common_type(lo, given)
        type = intrinsics.shaped_like(lo, type, element) if element else type
        given = [Value(storage.snapshot(lo, value.expr, value.type), value.type) for value in given]
        given = [conversions.convert(lo, value, type, call.site) for value in given]
        first, second = PAIRS[name]
        _give(lo, call, count, called(call, second, type, type, given))
        if len(call.arguments) == count + 1:
            return called(call, first, type, type, given)
        _give(lo, call, count + 1, called(call, first, type, type, given))
        return NOTHING

    return lower


def _integer_dot(lo: Lowering, call: Call) -> Value:
    given = values(lo, call, 2 + ("AccSat" in call.name))
    elements = [scalar_of(value.type) or S32 for value in given[:2]]
    kind = "int" if any(each.kind == "int" for each in elements) else "uint"
    type = _integer(kind, max(32, *[each.bits for each in elements]))
    return called(call, "integer_dot", type, type, given)


def _transposed(lo: Lowering, type: Type) -> Type:
    element = element_of(type)
    if not isinstance(type, Columns) or element is None:
        return type
    return matrix_of(element, getattr(type.element, "count", 0), type.count or 0)


def _outer_product(lo: Lowering, call: Call) -> Value:
    column, row, *_ = values(lo, call, 2)
    element = element_of(intrinsics.common_type(lo, [column, row]))
    if element is None or not isinstance(column.type, Vector) or not isinstance(row.type, Vector):
        return opaque(column.type, FLOAT, column, row)
    return called(call, "outerproduct", element, matrix_of(element, row.type.count, column.type.count), [column, row])


_BY_OPERANDS = {
    1: """radians degrees sin cos tan asin acos sinh cosh tanh asinh acosh atanh exp log fract normalize inverse""",
    2: "mod step cross reflect",
    3: "smoothstep fma faceforward refract",
}
FUNCTIONS: dict[str, Intrinsic] = {
    **{name: computing(name, count) for count, names in _BY_OPERANDS.items() for name in words(names)},
    **intrinsics.FLOAT_FUNCTIONS,
    **_bit_casts(),
    "atan": lambda lo, call: computing("atan2" if len(call.arguments) > 1 else "atan", 1)(lo, call),
    "inversesqrt": computing("rsqrt", 1),
    # The driver chooses where `round` takes a half. NVIDIA's and Mesa's take it to the even side.
    **dict.fromkeys(("round", "roundEven"), computing("rint", 1)),
    "sign": computing("sign", 1, takes_integers=True),
    **{name: computing(name, 3, takes_integers=True) for name in ("min3", "max3", "mid3")},
    **{
        name: computing(name, 1, lambda lo, type: intrinsics.shaped_like(lo, type, BOOL)) for name in ("isnan", "isinf")
    },
    "ldexp": _ldexp,
    "dot": intrinsics.dot,
    "length": intrinsics.length,
    "distance": computing("distance", 2, intrinsics.one_element),
    "determinant": computing("determinant", 1, intrinsics.one_element),
    "transpose": computing("transpose", 1, _transposed),
    "matrixCompMult": computing("*", 2),
    "outerProduct": _outer_product,
    **dict.fromkeys(words("dotEXT dotAccSatEXT dotPacked4x8EXT dotPacked4x8AccSatEXT"), _integer_dot),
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
    "bitfieldInsert": intrinsics.bit_field(inserts=True),
    "bitfieldExtract": intrinsics.bit_field(inserts=False),
    "lessThan": _compare("<"),
    "lessThanEqual": _compare("<="),
    "greaterThan": _compare(">"),
    "greaterThanEqual": _compare(">="),
    "equal": _compare("=="),
    "notEqual": _compare("!="),
    **{name: _pair(name, 1) for name in ("modf", "frexp")},
    "uaddCarry": _pair("carrying", 2, U32),
    "usubBorrow": _pair("borrowing", 2, U32),
    "imulExtended": _pair("extended", 2, S32),
    "umulExtended": _multiply_wide,
}
