"""What the IR's operators mean on known numbers. Front ends fold constants with it, and the simulator runs on it.

Each function takes Python integers or NumPy arrays alike, and leaves wrapping to the caller.
"""

import math
import operator
import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise.ir.types import Scalar

OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def _divide(left: Any, right: Any) -> Any:
    """Rounds toward zero."""
    quotient = left // right
    return quotient + ((quotient < 0) & (quotient * right != left))


COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

COMPARISON_NAMES = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
NAMED_COMPARISONS = {name: COMPARISONS[sign] for name, sign in COMPARISON_NAMES.items()}

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - _divide(left, right) * right,  # The dividend's sign, as in C.
    "mod": operator.mod,  # The divisor's sign.
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": lambda left, right: right + (left - right) * (left < right),
    "max": lambda left, right: right + (left - right) * (left > right),
    **COMPARISONS,
}
DIVISIONS = frozenset({"/", "%", "mod"})
SHIFTS = frozenset({"<<", ">>"})

# These take a Python integer and its type's width.
UNARY: dict[str, Callable[[int, int], int]] = {
    "-": lambda value, bits: -value,
    "~": lambda value, bits: ~value,
    "!": lambda value, bits: int(not value),
    "nonnull": lambda value, bits: int(value != 0),  # Of a pointer. It gives a BOOL.
    "abs": lambda value, bits: abs(value),
    "popcount": lambda value, bits: (value % (1 << bits)).bit_count(),
    "lowest_bit": lambda value, bits: (value & -value).bit_length() - 1,  # -1 for zero.
    "highest_bit": lambda value, bits: (~value if value < 0 else value).bit_length() - 1,  # -1 for zero.
    "reverse_bits": lambda value, bits: int(f"{value % (1 << bits):0{bits}b}"[::-1], 2),
}


FLOAT_UNARY: dict[str, Callable[[float], float]] = {
    "-": operator.neg,
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "exp2": math.exp2,
}
FLOAT_BINARY: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "pow": math.pow,
}
_FLOAT_FORMATS = {"f16": "e", "f32": "f", "f64": "d"}


class Format(NamedTuple):
    digits: int  # Bits after the point.
    least: int  # The exponent of the least normal number.
    most: float


FORMATS = {
    "f64": Format(52, -1022, sys.float_info.max),
    "f32": Format(23, -126, (2 - 2**-23) * 2.0**127),
    "tf32": Format(10, -126, (2 - 2**-10) * 2.0**127),
    "bf16": Format(7, -126, (2 - 2**-7) * 2.0**127),
    "f16": Format(10, -14, 65504.0),
    "e5m2": Format(2, -14, 57344.0),
    "e4m3": Format(3, -6, 448.0),
}


def round_float(value: float, type: Scalar) -> float:
    """A constant may have more digits than its type."""
    if type.name not in FORMATS or not value or not math.isfinite(value):
        return value
    digits, least, most = FORMATS[type.name]
    step = max(math.frexp(value)[1] - 1, least) - digits
    rounded = math.ldexp(round(math.ldexp(value, -step)) / 2, step) * 2  # It may overflow, which `ldexp` may not.
    return value if type.bits == 64 else math.copysign(rounded if abs(rounded) <= most else math.inf, value)


def fold_float(name: str, type: Scalar, *operands: float) -> float | None:
    """Correctly rounded, which a device's division and functions may miss by a little. None: not a finite number."""
    function: Callable[..., float] | None = (FLOAT_UNARY if len(operands) == 1 else FLOAT_BINARY).get(name)
    if function is None or (form := _FLOAT_FORMATS.get(type.name)) is None:
        return None
    try:
        rounded = (struct.unpack(form, struct.pack(form, operand))[0] for operand in operands)
        result: float = struct.unpack(form, struct.pack(form, function(*rounded)))[0]
    except (ArithmeticError, ValueError):
        return None
    return result if math.isfinite(result) else None


def bounds(type: Scalar) -> tuple[int, int]:
    """The least and the greatest value."""
    if type.kind == "bool":
        return 0, 1
    if type.kind == "uint":
        return 0, (1 << type.bits) - 1
    return -(1 << type.bits - 1), (1 << type.bits - 1) - 1


def wrap(value: int, type: Scalar) -> int:
    if type.kind == "bool":
        return int(value != 0)
    if type.kind == "uint":
        return value & (1 << type.bits) - 1
    half = 1 << type.bits - 1
    return (value + half & 2 * half - 1) - half


def fold_binary(name: str, type: Scalar, left: int, right: int) -> int | None:
    """None where the result is undefined: division by zero, a shift by the type's width or more."""
    if (name in DIVISIONS and right == 0) or (name in SHIFTS and not 0 <= right < type.bits):
        return None
    result = int(BINARY[name](left, right))
    return result if name in COMPARISONS else wrap(result, type)


def fold_unary(name: str, type: Scalar, value: int) -> int:
    return wrap(UNARY[name](value, type.bits), type)


def identity(name: str, type: Scalar) -> Any:
    """What a reduction or a scan starts from."""
    low, high = (-math.inf, math.inf) if type.kind == "float" else bounds(type)
    return {"*": 1, "&": -1, "min": high, "max": low}.get(name, 0)


def source_lane(shuffle: str, lane: Any, argument: Any, width: Any) -> Any:
    """The lane of its subgroup that a lane reads."""
    start = lane - lane % width
    if shuffle == "shuffle":
        return start + argument % width
    source = {"shuffle_xor": lane ^ argument, "shuffle_up": lane - argument, "shuffle_down": lane + argument}[shuffle]
    return lane + (source - lane) * ((source >= (0 if shuffle == "shuffle_xor" else start)) & (source < start + width))
