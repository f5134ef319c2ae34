"""The constants of <limits>, <climits>, <cfloat>, <cmath>, and their kin in CUDA and Metal."""

import math

from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values.operands import Value, integer, opaque
from lanewise.ir import build
from lanewise.ir.arithmetic import FORMATS, bounds
from lanewise.ir.nodes import Const
from lanewise.ir.types import BF16, E4M3, F16, F32, F64, S8, S16, S32, S64, U8, U16, U32, U64, Scalar

_NAN = build.bit_cast(Const(0x7FFFFFFF), U32, F32)  # Not a constant, for the quick run keeps floats in order.
_SIZED = {f"{type.kind.upper()}{type.bits}": type for type in (S8, S16, S32, S64, U8, U16, U32, U64)}
_INTEGERS = {"INT": S32, "UINT": U32, "SIZE": U64, "SCHAR": S8, "CHAR": S8, "UCHAR": U8, "SHRT": S16, "USHRT": U16}
_INTEGERS |= {"LONG": S64, "LLONG": S64, "ULONG": U64, "ULLONG": U64, **_SIZED}
# By their names in <cmath>, and in <math_constants.h>.
_NUMBERS = {
    ("PI", "PI"): math.pi,
    ("PI_2", "PIO2"): math.pi / 2,
    ("PI_4", "PIO4"): math.pi / 4,
    ("1_PI", ""): 1 / math.pi,
    ("2_PI", "2_OVER_PI"): 2 / math.pi,
    ("2_SQRTPI", ""): 2 / math.sqrt(math.pi),
    ("SQRT2", "SQRT_TWO"): math.sqrt(2),
    ("SQRT1_2", "SQRT_HALF"): math.sqrt(0.5),
    ("E", ""): math.e,
    ("LOG2E", "L2E"): math.log2(math.e),
    ("LOG10E", "LGE"): math.log10(math.e),
    ("LN2", "LN2"): math.log(2),
    ("LN10", "LNT"): math.log(10),
    ("", "SQRT_2_OVER_PI"): math.sqrt(2 / math.pi),
}


def of_type(type: Scalar, name: str) -> Value:
    """`numeric_limits<type>::name()`."""
    if type.kind != "float" and name in ("min", "lowest", "max"):
        return integer(bounds(type)[name == "max"], type)
    if type.name in FORMATS and name == "quiet_NaN":
        return Value(build.convert(_NAN, F32, type), type)
    if type.name in FORMATS:
        digits, least, most = FORMATS[type.name]
        numbers = {"max": most, "lowest": -most, "min": 2.0**least, "denorm_min": 2.0 ** (least - digits)}
        numbers |= {"epsilon": 2.0**-digits} | ({} if type == E4M3 else {"infinity": math.inf})
        if name in numbers:
            return Value(Const(numbers[name]), type)
    return opaque(type, "a limit of a type")


def numeric_limit(owner: object, name: str) -> Value:
    """Likewise, where `owner` is what stands before the `::`."""
    type = owner.arguments[0] if isinstance(owner, Foreign) and owner.arguments else None
    return of_type(type, name) if isinstance(type, Scalar) else opaque(F32, "a limit of a type")


def _bound(type: Scalar, is_high: bool) -> Value:
    return integer(bounds(type)[is_high], type if type.bits >= 32 else S32)


CONSTANTS: dict[str, Value] = {
    **{f"{name}_MAX": _bound(type, True) for name, type in _INTEGERS.items()},
    **{f"{name}_MIN": _bound(type, False) for name, type in _INTEGERS.items() if type.kind == "int"},
    "CHAR_BIT": integer(8),
    **{
        f"{prefix}_{name.upper()}": of_type(type, name)
        for prefix, type in (("FLT", F32), ("DBL", F64), ("HALF", F16), ("BFLT", BF16))
        for name in ("max", "min", "epsilon")
    },
    **{
        f"CUDART_{name}{suffix}": value
        for suffix, type in (("", F64), ("_F", F32), ("_FP16", F16), ("_BF16", BF16))
        for name, value in {
            "INF": of_type(type, "infinity"),
            "NAN": of_type(type, "quiet_NaN"),
            "MAX_NORMAL": of_type(type, "max"),
            "ZERO": Value(Const(0.0), type),
            "ONE": Value(Const(1.0), type),
            **{name: Value(Const(number), type) for (_, name), number in _NUMBERS.items() if name and type.bits >= 32},
        }.items()
    },
    **{
        f"M_{name}{suffix}": Value(Const(build.converted(number, type)), type)
        for suffix, type in (("", F64), ("_F", F32), ("_H", F16))
        for (name, _), number in _NUMBERS.items()
        if name
    },
    **{name: of_type(type, "max") for name, type in (("MAXFLOAT", F32), ("MAXHALF", F16), ("MAXBFLOAT", BF16))},
    "HUGE_VALH": of_type(F16, "infinity"),
    **dict.fromkeys(("INFINITY", "HUGE_VALF"), of_type(F32, "infinity")),
    "HUGE_VAL": of_type(F64, "infinity"),
    "NAN": of_type(F32, "quiet_NaN"),
}
