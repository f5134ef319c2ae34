"""The standard library's functions of numbers. Most mean what GLSL's do."""

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, called, computing, shaped_like, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Columns, Operand, Value, integer
from lanewise.frontends.cfamily.walkers import choices
from lanewise.frontends.glsl.maths import FUNCTIONS as GLSL
from lanewise.frontends.metal import types
from lanewise.ir import build
from lanewise.ir.layout import scalar_of
from lanewise.ir.types import BOOL, F32, U32, Type, Vector

_AS_IN_GLSL = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 log log2 sqrt pow floor ceil
    trunc fract fma step smoothstep mix sign ldexp modf frexp normalize cross reflect refract faceforward dot
    length distance determinant min max min3 max3 clamp abs any all isnan isinf"""
_RENAMED = {
    **{f"f{name}": name for name in ("abs", "min", "max", "min3", "max3")},
    **dict.fromkeys(("median3", "fmedian3"), "mid3"),
    "powr": "pow",
    "rsqrt": "inversesqrt",
    "rint": "roundEven",
    "reverse_bits": "bitfieldReverse",
    "extract_bits": "bitfieldExtract",
    "insert_bits": "bitfieldInsert",
}
_BY_OPERANDS = {1: "round saturate exp10 log10 sinpi cospi", 2: "atan2 copysign fdim nextafter"}
_PACKINGS = {"unorm4x8": 4, "snorm4x8": 4, "unorm2x16": 2, "snorm2x16": 2}


def _as_type(lo: Lowering, call: Call) -> Value:
    if not call.template or not isinstance(type := call.template[0], Type):
        raise Unreadable("this `as_type`")
    value = value_at(lo, call, 0)
    source, target = scalar_of(value.type), scalar_of(type)
    if source and target and source.bits == target.bits and "float" not in (source.kind, target.kind):
        return conversions.convert(lo, value, type, call.site)
    return intrinsics.with_bits_of(call, value, type)


def _select(lo: Lowering, call: Call) -> Value:
    otherwise, then, test, *_ = values(lo, call, 3)
    return choices.select(lo, test, then, otherwise, call.site)


def _zeros(is_leading: bool) -> Intrinsic:
    """Of 0, it is the number of bits."""

    def lower(lo: Lowering, call: Call) -> Value:
        value = storage.reusable(lo, value_at(lo, call, 0))
        bits = integer((scalar_of(value.type) or U32).bits)
        if is_leading:  # As many as the reversed number has at its end.
            value = Value(build.unary("reverse_bits", scalar_of(value.type) or U32, value.expr), value.type)
        lowest = Value(build.unary("lowest_bit", scalar_of(value.type) or U32, value.expr), value.type)
        is_zero = operators.binary(lo, "==", value, integer(0), call.site)
        return conversions.convert(lo, choices.select(lo, is_zero, bits, lowest, call.site), value.type, call.site)

    return lower


def _then(first: str, second: str) -> Intrinsic:
    """Two operators in turn, on three arguments."""

    def lower(lo: Lowering, call: Call) -> Value:
        a, b, c, *_ = values(lo, call, 3)
        return operators.binary(lo, second, operators.binary(lo, first, a, b, call.site), c, call.site)

    return lower


def _absolute_difference(lo: Lowering, call: Call) -> Value:
    a, b, *_ = (storage.reusable(lo, each) for each in values(lo, call, 2))
    high, low = (operators.binary(lo, name, a, b, call.site) for name in ("max", "min"))
    return operators.binary(lo, "-", high, low, call.site)


def _squared(lo: Lowering, call: Call) -> Value:
    """The length of a vector, or the distance between two."""
    given = values(lo, call, 1)
    vector = storage.reusable(lo, operators.binary(lo, "-", given[0], given[1], call.site) if given[1:] else given[0])
    return intrinsics.sum_of_products(lo, vector, vector, call.site)


def _sine_and_cosine(lo: Lowering, call: Call) -> Operand:
    call.need(2)
    angle = storage.held(lo, value_at(lo, call, 0))
    places.store(lo, call.arguments[1], called(call, "cos", angle.type, angle.type, [angle]), call.site)
    return called(call, "sin", angle.type, angle.type, [angle])


def _transposed(lo: Lowering, type: Type) -> Type:
    if isinstance(type, Columns) and isinstance(column := type.element, Vector):
        return types.matrix(column.element, column.count, type.count or 0)
    return type


def _packing(name: str, source: Type, target: Type) -> Intrinsic:
    return lambda lo, call: called(call, name, F32, target, [value_at(lo, call, 0, source)])


FUNCTIONS: dict[str, Intrinsic] = {
    **{name: GLSL[name] for name in words(_AS_IN_GLSL)},
    **{name: GLSL[theirs] for name, theirs in _RENAMED.items()},
    **{name: computing(name, count) for count, names in _BY_OPERANDS.items() for name in words(names)},
    **{name: computing(name, 1, lambda lo, type: shaped_like(lo, type, BOOL)) for name in ("isfinite", "signbit")},
    **{
        f"pack_float_to_{form}": _packing(f"pack{form}", types.vector(F32, count), U32)
        for form, count in _PACKINGS.items()
    },
    **{
        f"unpack_{form}_to_float": _packing(f"unpack{form}", U32, types.vector(F32, count))
        for form, count in _PACKINGS.items()
    },
    **dict.fromkeys(
        words("tanpi ilogb isnormal rotate addsat subsat hadd rhadd madhi madsat"), intrinsics.uncomputed()
    ),
    "as_type": _as_type,
    "select": _select,
    "fmod": computing("%", 2),
    "divide": intrinsics.binary("/"),
    "mulhi": computing("high_product", 2, takes_integers=True),
    "mul24": intrinsics.binary("*"),
    "mad24": _then("*", "+"),
    "absdiff": _absolute_difference,
    "popcount": intrinsics.unary("popcount"),
    "clz": _zeros(is_leading=True),
    "ctz": _zeros(is_leading=False),
    **dict.fromkeys(("length_squared", "distance_squared"), _squared),
    "sincos": _sine_and_cosine,
    "transpose": computing("transpose", 1, _transposed),
}
