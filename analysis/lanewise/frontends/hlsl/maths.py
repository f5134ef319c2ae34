"""HLSL's functions of numbers: arithmetic, geometry, ordinary matrices, packing and bits."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import (
    Intrinsic,
    called,
    common_type,
    computing,
    element_of,
    uncomputed,
    value_at,
    values,
    with_bits_of,
)
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Columns, Operand, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import choices
from lanewise.frontends.hlsl import types
from lanewise.ir import build, weights
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Const
from lanewise.ir.types import BOOL, F16, F32, F64, S8, S16, S32, U8, U16, U32, U64, Scalar, Type, Vector


def by_rows(function: Intrinsic) -> Intrinsic:
    """Lets a function of vectors take matrices."""

    def lower(lo: Lowering, call: Call) -> Operand:
        matrix = next((each.type for each in call.arguments if isinstance(each.type, Columns)), None)
        if matrix is None:
            return function(lo, call)
        given, rows = [storage.reusable(lo, each) for each in values(lo, call)], []
        for number in range(matrix.count or 0):
            parts: list[Operand] = [_row(lo, each, number) for each in given]
            rows.append(places.load(lo, function(lo, replace(call, arguments=parts)), call.site))
        type = Columns(rows[0].type, len(rows), rows[0].type.size)
        return Value(build.hidden(build.make([row.expr for row in rows]), type), type)

    return lower


def _row(lo: Lowering, value: Value, number: int) -> Value:
    return places.part_of(lo, value, Const(number), value.type.element) if isinstance(value.type, Columns) else value


def shaped_like(type: Type, element: Scalar) -> Type:
    sizes = _sizes(type)
    return types.shaped("matrix", element, *sizes) if sizes else element


def _mul(lo: Lowering, call: Call) -> Value:
    left, right, *_ = values(lo, call, 2)
    one, other = left.type, right.type
    if isinstance(one, Scalar) or isinstance(other, Scalar):
        return operators.binary(lo, "*", left, right, call.site)
    if isinstance(one, Vector) and isinstance(other, Vector):
        return intrinsics.sum_of_products(lo, left, right, call.site)
    if isinstance(one, Columns) and isinstance(other, Vector) and other.element.kind != "float":
        left, right = storage.reusable(lo, left), storage.reusable(lo, right)
        sums = [intrinsics.sum_of_products(lo, _row(lo, left, at), right, call.site) for at in range(one.count or 0)]
        element = scalar_of(sums[0].type) or other.element
        return Value(build.make([each.expr for each in sums]), lo.language.vector(element, len(sums)))
    first, second = element_of(one), element_of(other)
    if first is None or second is None:
        return opaque(one, FLOAT, left, right)
    element = conversions.common_scalar(lo, first, second)
    (*rows, inner), (shared, *columns) = _sizes(one), _sizes(other)
    type = types.shaped("matrix", element, *rows, *columns)
    if inner != shared:  # The longer side is cut.
        left = conversions.convert(lo, left, types.shaped("", first, *rows, min(inner, shared)), call.site)
        right = conversions.convert(lo, right, types.shaped("", second, min(inner, shared), *columns), call.site)
    # The library's matrices are made of columns, so to it ours are transposed, and the factors change places.
    return Value(build.called("product", element, type, [right, left]), type)


def _sizes(type: Type) -> list[int]:
    return [type.count or 0, *_sizes(type.element)] if isinstance(type, Columns | Vector) else []


def _transposed(lo: Lowering, type: Type) -> Type:
    return types.shaped("matrix", element_of(type), *_sizes(type)[::-1]) if isinstance(type, Columns) else type


def _mad(lo: Lowering, call: Call) -> Value:
    one, other, addend, *_ = values(lo, call, 3)
    return operators.binary(lo, "+", operators.binary(lo, "*", one, other, call.site), addend, call.site)


def _sign(lo: Lowering, call: Call) -> Value:
    sign = places.load(lo, computing("sign", 1, takes_integers=True)(lo, call), call.site)
    return conversions.convert(lo, sign, shaped_like(sign.type, S32), call.site)


def _ldexp(lo: Lowering, call: Call) -> Value:
    """Its exponent need not be whole."""
    number, exponent, *_ = given = values(lo, call, 2)
    type = common_type(lo, given)
    return called(call, "*", type, type, [number, called(call, "exp2", type, type, [exponent])])


def _giving(result: str | None, *outputs: str) -> Intrinsic:
    """Of one number. The arguments after it are written."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(1 + len(outputs))
        given = value_at(lo, call, 0)
        type = common_type(lo, [given])
        given = Value(storage.snapshot(lo, conversions.convert(lo, given, type, call.site).expr, type), type)
        for number, name in enumerate(outputs, 1):
            own = shaped_like(type, S32) if name == "exponent" else type
            give(lo, call, number, called(call, name, type, own, [given]))
        return NOTHING if result is None else called(call, result, type, type, [given])

    return lower


def give(lo: Lowering, call: Call, number: int, value: Value) -> None:
    place, site = call.arguments[number], lo.site(call.nodes[number])
    places.store(lo, place, conversions.convert(lo, value, place.type, site), site)


def _as_uint(lo: Lowering, call: Call) -> Operand:
    """It also splits a double into two words."""
    if len(call.arguments) < 3:
        return by_rows(intrinsics.reinterpreted(U32))(lo, call)
    shape = call.arguments[0].type
    bits = with_bits_of(call, value_at(lo, call, 0, shaped_like(shape, F64)), shaped_like(shape, U64))
    bits = Value(storage.snapshot(lo, bits.expr, bits.type), bits.type)
    for number, word in (1, bits), (2, operators.binary(lo, ">>", bits, integer(32), call.site)):
        give(lo, call, number, conversions.convert(lo, word, shaped_like(shape, U32), call.site))
    return NOTHING


def _as_double(lo: Lowering, call: Call) -> Operand:
    if len(call.arguments) < 2:
        return intrinsics.reinterpreted(F64)(lo, call)
    shape = call.arguments[0].type
    low, high = (_through(lo, call, number, U32, U64) for number in (0, 1))
    bits = operators.binary(lo, "|", low, operators.binary(lo, "<<", high, integer(32), call.site), call.site)
    return with_bits_of(call, bits, shaped_like(shape, F64))


def _through(lo: Lowering, call: Call, number: int, *elements: Scalar) -> Value:
    """An argument, converted to each in turn."""
    value = value_at(lo, call, number)
    for element in elements:
        value = conversions.convert(lo, value, shaped_like(value.type, element), call.site)
    return value


def _from_half(lo: Lowering, call: Call) -> Value:
    bits = _through(lo, call, 0, U32, U16)
    half, type = with_bits_of(call, bits, shaped_like(bits.type, F16)), shaped_like(bits.type, F32)
    return Value(build.hidden(build.convert(half.expr, F16, F32), type), type)


def to_half(*, truncates: bool) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        given = _through(lo, call, 0, F32)
        given, type = storage.reusable(lo, given) if truncates else given, shaped_like(given.type, U32)
        half = Value(build.convert(given.expr, F32, F16), shaped_like(type, F16))
        bits = build.convert(with_bits_of(call, half, shaped_like(type, U16)).expr, U16, U32)
        if truncates:
            sizes = [build.maths("abs", F32, each) for each in (build.convert(half.expr, F16, F32), given.expr)]
            bits = build.maths("-", U32, bits, build.maths(">", F32, *sizes))
        return Value(build.hidden(bits, type, f"the result of `{call.name}`"), type)

    return lower


def _dot_add(word: Scalar) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        *sides, total = (value_at(lo, call, number, word) for number in range(3))
        return called(call, "+", word, word, [called(call, "integer_dot", word, word, sides), total])

    return lower


def _dot_of_halves(lo: Lowering, call: Call) -> Value:
    dot = called(call, "dot", F32, F32, [_through(lo, call, number, F16, F32) for number in (0, 1)])
    return called(call, "+", F32, F32, [dot, value_at(lo, call, 2, F32)])


def _pack(byte: Scalar, *, clamps: bool) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        given = value_at(lo, call, 0, lo.language.vector(S32, 4))
        expr = weights.fitted(given, S32, byte) if clamps else build.convert(given.expr, S32, byte)
        return with_bits_of(call, Value(expr, lo.language.vector(byte, 4)), U32)

    return lower


def _unpack(byte: Scalar, element: Scalar) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        bytes = with_bits_of(call, value_at(lo, call, 0, U32), lo.language.vector(byte, 4))
        return conversions.convert(lo, bytes, lo.language.vector(element, 4), call.site)

    return lower


def _bit_number(operator: str) -> Intrinsic:
    """With no such bit it gives 32 ones, however narrow the argument."""

    def lower(lo: Lowering, call: Call) -> Operand:
        call.need(1)
        element = scalar_of(call.arguments[0].type) or U32
        wide = element if element.bits >= 32 else S32 if element.kind == "int" else U32
        return intrinsics.unary(operator, U32)(lo, replace(call, arguments=[_through(lo, call, 0, wide)]))

    return lower


def _across(operator: str) -> Intrinsic:
    """`any` and `all`, which take matrices too."""
    plain = intrinsics.across_components(operator)

    def lower(lo: Lowering, call: Call) -> Operand:
        if not call.arguments or not isinstance(matrix := call.arguments[0].type, Columns):
            return plain(lo, call)
        flags = lo.language.vector(BOOL, conversions.element_count(matrix))
        return plain(lo, replace(call, arguments=[value_at(lo, call, 0, flags)]))

    return lower


def _select(lo: Lowering, call: Call) -> Value:
    test, then, otherwise, *_ = values(lo, call, 3)
    return choices.select(lo, test, then, otherwise, call.site)


def _logical(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        one, other, *_ = (operators.binary(lo, "!=", each, integer(0), call.site) for each in values(lo, call, 2))
        return operators.binary(lo, operator, one, other, call.site)

    return lower


def _flags(lo: Lowering, type: Type) -> Type:
    return shaped_like(type, BOOL)


_BY_OPERANDS = {
    1: "radians degrees sin cos tan asin acos atan sinh cosh tanh exp log log10 rsqrt rcp saturate normalize",
    2: "atan2 step cross reflect",
    3: "smoothstep fma faceforward refract",
}
_REINTERPRETED = {"int": S32, "float": F32, "int16": S16, "uint16": U16, "float16": F16}
_BY_COMPONENT: dict[str, Intrinsic] = {
    **intrinsics.FLOAT_FUNCTIONS,
    **{name: computing(name, 1, _flags) for name in ("isnan", "isinf", "isfinite")},
    **{f"as{name}": intrinsics.reinterpreted(type) for name, type in _REINTERPRETED.items()},
    "sign": _sign,
    "abs": intrinsics.unary("abs"),
    "and": _logical("&"),
    "or": _logical("|"),
    "select": _select,
}
FUNCTIONS: dict[str, Intrinsic] = {
    **{name: computing(name, count) for count, names in _BY_OPERANDS.items() for name in words(names)},
    **{name: by_rows(function) for name, function in _BY_COMPONENT.items()},
    "round": computing("rint", 1),
    "frac": computing("fract", 1),
    "fmod": computing("%", 2),
    "lerp": computing("mix", 3),
    "ldexp": _ldexp,
    "modf": _giving("fraction", "trunc"),
    "frexp": _giving("significand", "exponent"),
    "sincos": _giving(None, "sin", "cos"),
    "length": intrinsics.length,
    "distance": computing("distance", 2, intrinsics.one_element),
    "determinant": computing("determinant", 1, intrinsics.one_element, takes_integers=True),
    "transpose": computing("transpose", 1, _transposed),
    "mul": _mul,
    "dot": intrinsics.dot,
    "mad": _mad,
    "min": intrinsics.binary("min"),
    "max": intrinsics.binary("max"),
    "clamp": intrinsics.clamp,
    "any": _across("|"),
    "all": _across("&"),
    "asuint": _as_uint,
    "asdouble": by_rows(_as_double),
    "f16tof32": _from_half,
    "f32tof16": to_half(truncates=True),  # Direct3D rounds toward zero.
    "dot4add_u8packed": _dot_add(U32),
    "dot4add_i8packed": _dot_add(S32),
    "dot2add": _dot_of_halves,
    **{
        f"pack{'_clamp' * clamps}_{byte.name}": _pack(byte, clamps=clamps)
        for byte in (U8, S8)
        for clamps in (False, True)
    },
    **{
        f"unpack_{byte.name}{element.name}": _unpack(byte, element)
        for byte, element in ((S8, S16), (S8, S32), (U8, U16), (U8, U32))
    },
    "countbits": intrinsics.unary("popcount", U32),
    "firstbitlow": _bit_number("lowest_bit"),
    "firstbithigh": _bit_number("highest_bit"),
    "reversebits": intrinsics.unary("reverse_bits"),
    "isnormal": intrinsics.uncomputed_of(BOOL),
    **dict.fromkeys(("msad4", "D3DCOLORtoUBYTE4", "AddUint64"), intrinsics.uncomputed_of(U32)),
    **dict.fromkeys(("lit", "dst"), uncomputed(lambda lo, type: lo.language.vector(F32, 4))),
}
