"""The maths library, its intrinsics, and the arithmetic of `half` and `nv_bfloat16`."""

import re
from functools import cache, partial

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, operands_as, uncomputed, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value
from lanewise.frontends.cuda import data, types
from lanewise.ir import build
from lanewise.ir.arithmetic import FLOAT_BINARY, FLOAT_UNARY
from lanewise.ir.functions import Maths, Rounded
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Const
from lanewise.ir.types import BOOL, F32, F64, S16, S64, U32, Scalar, Type, Vector

_UNARY = words(
    """sqrt rsqrt cbrt rcbrt exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh sinpi cospi erf erfc normcdf rint round trunc ceil floor saturate rcp"""
)
# For each of C's names: the emulator's, and how many operands it takes.
FUNCTIONS = {
    **{name: (name, 1) for name in _UNARY},
    **{name: (name, 2) for name in words("pow atan2 hypot rhypot fdim copysign scalbn nextafter")},
    "fabs": ("abs", 1),
    "nearbyint": ("rint", 1),
    "tanh_approx": ("tanh", 1),
    "fma": ("fma", 3),
    "fmin": ("min", 2),
    "fmax": ("max", 2),
    "fmod": ("%", 2),
    "fdivide": ("/", 2),
    "ldexp": ("scalbn", 2),
}
# By the names that intrinsics and PTX give them.
ARITHMETIC = {
    "add": ("+", 2),
    "sub": ("-", 2),
    "mul": ("*", 2),
    "div": ("/", 2),
    "fma": ("fma", 3),
    "neg": ("negate", 1),
    **{name: (name, 1) for name in ("abs", "rcp", "sqrt", "rsqrt")},
    **{name: (name, 2) for name in ("min", "max")},
}
ORDERS = [name + end for name in ("eq", "ne", "lt", "le", "gt", "ge") for end in ("", "u")]
_FINISHES = {"sat": "saturate", "relu": "relu"}

_NEAREST = re.compile(rf"__([fd]?)({'|'.join(ARITHMETIC)})(f?)(?:_ieee)?_rn")
_ON_HALVES = re.compile(rf"__h2?({'|'.join(ARITHMETIC)})2?(?:_(rn|sat|relu|nan))?")
_HALF_TEST = re.compile(rf"__h(b?)({'|'.join(ORDERS)}|isnan)2?(_mask)?")
_TO_LONG = re.compile(r"ll?(rint|round)(f?)")


@cache
def function(name: str) -> Intrinsic | None:
    if name in _OTHERS:
        return _OTHERS[name]
    for plain, type in ((name, None), (name.removesuffix("f"), F32)):
        if plain in FUNCTIONS:
            return partial(_library, *FUNCTIONS[plain], type)
    if name.startswith("__") and name.endswith("f") and name[2:-1] in FUNCTIONS:
        return partial(_intrinsic, *FUNCTIONS[name[2:-1]], F32)
    if (plain := re.sub("^h2?", "", name)) in FUNCTIONS:
        return partial(_on_halves, *FUNCTIONS[plain], None)
    if match := _ON_HALVES.fullmatch(name):
        return partial(_on_halves, *ARITHMETIC[match[1]], match[2])
    if match := _NEAREST.fullmatch(name):
        return partial(_intrinsic, *ARITHMETIC[match[2]], F32 if "f" in (match[1], match[3]) else F64)
    if match := _HALF_TEST.fullmatch(name):
        return partial(_half_test, match[2], bool(match[1]), bool(match[3]))
    return partial(_to_long, match[1], F32 if match[2] else None) if (match := _TO_LONG.fullmatch(name)) else None


def finished(value: Value, *words: str | None) -> Value:
    """Clamped, as `.sat` or `.relu` among the words asks."""
    for name in (_FINISHES[word] for word in words if word in _FINISHES):
        value = data.maths("", name, value.type, value.expr)
    return value


def _overload(call: Call) -> Type:
    """The type in which a function without a suffix is computed."""
    given = [each.type for each in call.arguments if isinstance(each.type, Scalar)]
    is_double = F64 in given or not any(each.kind == "float" for each in given)
    return F64 if is_double and given else F32


def _library(name: str, count: int, type: Scalar | None, lo: Lowering, call: Call) -> Operand:
    """The quick run computes some of these, for sizes follow from them. A vector is for helper_math.h's overloads."""
    call.need(count)
    whole = call.arguments[0].type if isinstance(call.arguments[0].type, Vector) else type or _overload(call)
    element, operands = scalar_of(whole), operands_as(lo, call, whole, count)
    assert element is not None
    if name in FLOAT_UNARY:
        return Value(build.unary(name, element, *operands), whole)
    if name in FLOAT_BINARY and name != "/":
        return Value(build.binary(name, element, operands[0], operands[1], call.site), whole)
    return data.maths(call.name, name, whole, *operands)


def _intrinsic(name: str, count: int, type: Type, lo: Lowering, call: Call) -> Value:
    return data.maths(call.name, name, type, *operands_as(lo, call, type, count))


def _half_type(call: Call) -> Type | None:
    found = (each.type for each in call.arguments)
    return next(
        (type for type in found if (each := scalar_of(type)) and each.kind == "float" and each.bits == 16), None
    )


def _on_halves(name: str, count: int, finish: str | None, lo: Lowering, call: Call) -> Operand:
    if (type := _half_type(call)) is None:
        return uncomputed()(lo, call)
    return finished(_intrinsic(f"{name}_nan" if finish == "nan" else name, count, type, lo, call), finish)


def _half_test(name: str, of_both: bool, is_mask: bool, lo: Lowering, call: Call) -> Operand:
    if (type := _half_type(call)) is None:
        return uncomputed(BOOL)(lo, call)
    tests = _tested(name, type, lo, call)
    if not isinstance(type, Vector):
        return tests
    if of_both:
        return operators.reduce(lo, "&", tests, call.site)
    if is_mask:
        halves = build.unary("-", S16, build.convert(tests.expr, BOOL, S16))
        return Value(build.bit_cast(halves, types.vector(S16, 2), U32, f"the result of `{call.name}`"), U32)
    return conversions.convert(lo, tests, type, call.site)


def _tested(name: str, type: Type | None, lo: Lowering, call: Call) -> Value:
    type = type or _overload(call)
    element, result = scalar_of(type), types.vector(BOOL, type.count) if isinstance(type, Vector) else BOOL
    assert element is not None
    return data.result(call.name, Maths(name, element), result, *operands_as(lo, call, type, 1 + (name in ORDERS)))


def _half_infinity(lo: Lowering, call: Call) -> Value:
    """-1, 0 or 1."""
    number = storage.reusable(lo, value_at(lo, call, 0, F32)).expr
    sides = [data.result(call.name, Maths("==", F32), BOOL, number, Const(float(each))) for each in ("inf", "-inf")]
    return operators.binary(lo, "-", sides[0], sides[1], call.site)


def _to_long(name: str, type: Scalar | None, lo: Lowering, call: Call) -> Value:
    source = scalar_of(type or _overload(call)) or F64
    return data.result(
        call.name, Rounded(source, "rn" if name == "rint" else "rna"), S64, *operands_as(lo, call, source, 1)
    )


def _write(lo: Lowering, call: Call, number: int, value: Value) -> None:
    place = pointers.dereference(lo, value_at(lo, call, number))
    places.store(lo, place, conversions.convert(lo, value, place.type, call.site), lo.site(call.nodes[number]))


def _reusable(lo: Lowering, call: Call) -> Value:
    number = value_at(lo, call, 0, F32 if call.name.endswith("f") and call.name != "modf" else _overload(call))
    return Value(storage.snapshot(lo, number.expr, number.type), number.type)


def _sine_and_cosine(lo: Lowering, call: Call) -> Value:
    angle = _reusable(lo, call)
    for number, name in enumerate(("sin", "cos"), 1):
        _write(lo, call, number, data.maths("", name + "pi" * ("pi" in call.name), angle.type, angle.expr))
    return NOTHING


def _whole_and_rest(lo: Lowering, call: Call) -> Value:
    number = _reusable(lo, call)
    _write(lo, call, 1, data.maths("", "trunc", number.type, number.expr))
    return data.maths("", "%", number.type, number.expr, Const(1.0))


def _fraction_and_power(lo: Lowering, call: Call) -> Value:
    number = _reusable(lo, call)
    _write(lo, call, 1, data.maths("", "exponent", number.type, number.expr))
    return data.maths("", "significand", number.type, number.expr)


_OTHERS: dict[str, Intrinsic] = {
    **{name: partial(_tested, name, None) for name in ("isnan", "isinf", "isfinite", "signbit")},
    **{f"__{name}f": partial(_tested, name, F32) for name in ("isnan", "isinf", "signbit")},
    "__hisinf": _half_infinity,
    **dict.fromkeys(("sincos", "sincosf", "__sincosf", "sincospi", "sincospif"), _sine_and_cosine),
    **dict.fromkeys(("modf", "modff"), _whole_and_rest),
    **dict.fromkeys(("frexp", "frexpf"), _fraction_and_power),
}
