"""The intrinsics that convert, reinterpret, pack and unpack numbers."""

import re
from functools import cache, partial

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, uncomputed, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.operands import BRACES, Operand, Value
from lanewise.frontends.cfamily.walkers import initializers
from lanewise.frontends.cuda import data
from lanewise.frontends.cuda.types import PLAIN, vector
from lanewise.ir import build
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Bits, Rounded
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Const
from lanewise.ir.types import BF16, E4M3, E5M2, F16, F32, F64, S32, S64, TF32, U8, U16, U64, Scalar, Type, Vector

CONSTANTS = {"__NV_NOSAT": 0, "__NV_SATFINITE": 1, "__NV_E4M3": 0, "__NV_E5M2": 1}
_SCALARS: dict[str, Type] = {
    **{name: PLAIN[name] for name in ("char", "uchar", "short", "ushort", "int", "uint", "longlong")},
    "ll": S64,
    "ull": U64,
    "float": F32,
    "double": F64,
    "half": F16,
    "bfloat16": BF16,
}
_TYPES = _SCALARS | {f"{name}2": vector(type, 2) for name, type in (("float", F32), ("half", F16), ("bfloat16", BF16))}
_MODES = {None: "rn", "rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}
_NAMES = "|".join(_TYPES)
_CONVERSION = re.compile(rf"__({_NAMES})(2|_as_)({_NAMES})(?:_(r[nzud]))?")
# The halves that each takes from its arguments in turn.
_PICKS = {"low": (0,), "high": (1,), "lows": (0, 0), "highs": (1, 1)}
_PICK = re.compile(rf"__({'|'.join(_PICKS)})2({_NAMES})")
_TO_FP8 = re.compile(r"__nv_cvt_(float|double|half|bfloat16)(?:raw)?(2?)_to_fp8(?:x2)?")


@cache
def function(name: str) -> Intrinsic | None:
    if match := _CONVERSION.fullmatch(name):
        source, target = _TYPES[match[1]], _TYPES[match[3]]
        return (
            partial(_converted, source, target, _MODES[match[4]]) if match[2] == "2" else partial(_as, source, target)
        )
    if match := _PICK.fullmatch(name):
        return partial(_picked, _PICKS[match[1]], _TYPES[match[2]])
    if match := _TO_FP8.fullmatch(name):
        return partial(_to_fp8, _element(_TYPES[match[1]]), bool(match[2]))
    return _OTHERS.get(name)


def raw(value: Value, to: Type) -> Value | None:
    """Between `__half_raw` and `__half`, and their kin."""
    names = [getattr(each, "name", "") for each in (value.type, to)]
    element = scalar_of(to) or scalar_of(value.type)
    if not any(name.startswith("__") and name.endswith("_raw") for name in names) or value.type.size != to.size:
        return None
    return Value(build.bit_cast(value.expr, value.type, to), to) if element and element.kind == "float" else None


def _element(type: Type) -> Scalar:
    element = scalar_of(type)
    assert element is not None
    return element


def _rounded(call: Call, value: Value, target: Type, mode: str = "rn") -> Value:
    """A scalar is repeated."""
    return data.result(call.name, Rounded(_element(value.type), mode), target, value.expr)


def _converted(source: Type, target: Type, mode: str, lo: Lowering, call: Call) -> Value:
    if isinstance(target, Vector):
        source = vector(_element(source), target.count)
    if call.arguments and call.arguments[0].type is BRACES:
        call.arguments[0] = initializers.from_braces(lo, source, call.nodes[0])
    return _rounded(call, value_at(lo, call, 0, source), target, mode)


def _as(source: Type, target: Type, lo: Lowering, call: Call) -> Value:
    return data.result(call.name, Bits(source), target, value_at(lo, call, 0, source).expr, ZERO)


def _paired(source: Scalar, target: Scalar, lo: Lowering, call: Call) -> Value:
    pair = build.make([value_at(lo, call, number, source).expr for number in (0, 1)])
    return _rounded(call, Value(pair, vector(source, 2)), vector(target, 2))


def _picked(halves: tuple[int, ...], target: Type, lo: Lowering, call: Call) -> Operand:
    call.need(len(halves))
    if not isinstance(type := call.arguments[0].type, Vector):
        return uncomputed(target)(lo, call)
    parts = [
        Value(build.extract(value_at(lo, call, at, type).expr, Const(half)), type.element)
        for at, half in enumerate(halves)
    ]
    picked = conversions.fill(lo, vector(type.element, 2), parts, call.site) if isinstance(target, Vector) else parts[0]
    return _rounded(call, picked, target)


def _swapped(lo: Lowering, call: Call) -> Value:
    pair = value_at(lo, call, 0)
    return Value(build.make([each.expr for each in conversions.components(lo, pair, call.site)][::-1]), pair.type)


def _fp8_type(lo: Lowering, call: Call, number: int) -> Scalar | None:
    return {0: E4M3, 1: E5M2, None: None}.get(constant_at(lo, call, number))


def _to_fp8(source: Scalar, is_pair: bool, lo: Lowering, call: Call) -> Operand:
    saturates, element, bits = constant_at(lo, call, 1), _fp8_type(lo, call, 2), U16 if is_pair else U8
    if saturates is None or element is None:
        return uncomputed(bits)(lo, call)
    given, type = (vector(each, 2) if is_pair else each for each in (source, element))
    narrow = build.computed(Rounded(source, "rn", bool(saturates)), type, value_at(lo, call, 0, given).expr)
    return data.result(call.name, Bits(type), bits, narrow, ZERO)


def _from_fp8(is_pair: bool, lo: Lowering, call: Call) -> Operand:
    bits, result = (U16, PLAIN["__half2_raw"]) if is_pair else (U8, PLAIN["__half_raw"])
    if (element := _fp8_type(lo, call, 1)) is None:
        return uncomputed(result)(lo, call)
    narrow, wide = (vector(each, 2) if is_pair else each for each in (element, F16))
    number = build.convert(build.bit_cast(value_at(lo, call, 0, bits).expr, bits, narrow), element, F16)
    return data.result(call.name, Bits(wide), result, number, ZERO)


def _word_of_double(offset: int, lo: Lowering, call: Call) -> Value:
    return data.result(call.name, Bits(F64), S32, value_at(lo, call, 0, F64).expr, Const(offset))


def _double_of_words(lo: Lowering, call: Call) -> Value:
    high, low = (value_at(lo, call, number, S32).expr for number in (0, 1))
    return data.result(call.name, Bits(vector(S32, 2)), F64, build.make([low, high]), ZERO)


def _bit_cast(lo: Lowering, call: Call) -> Operand:
    if not call.template or not isinstance(type := call.template[0], Type):
        return uncomputed()(lo, call)
    value = value_at(lo, call, 0)
    return data.result(call.name, Bits(value.type), type, value.expr, ZERO)


_OTHERS: dict[str, Intrinsic] = {
    **{f"__floats2{name}2_rn": partial(_paired, F32, type) for name, type in (("half", F16), ("bfloat16", BF16))},
    **dict.fromkeys(("__halves2bfloat162", "make_bfloat162"), partial(_paired, BF16, BF16)),
    "__halves2half2": partial(_paired, F16, F16),
    "__lowhigh2highlow": _swapped,
    "__float_to_tf32": lambda lo, call: Value(_rounded(call, value_at(lo, call, 0, F32), TF32, "rna").expr, F32),
    "__nv_cvt_fp8_to_halfraw": partial(_from_fp8, False),
    "__nv_cvt_fp8x2_to_halfraw2": partial(_from_fp8, True),
    "__double2loint": partial(_word_of_double, 0),
    "__double2hiint": partial(_word_of_double, 4),
    "__hiloint2double": _double_of_words,
    "bit_cast": _bit_cast,
}
