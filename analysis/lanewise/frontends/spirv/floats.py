"""Floating-point constants, from their bits and from assembly's hexadecimal form."""

import math

from lanewise.frontends.spirv.grammar import Op, enumerant_name
from lanewise.frontends.spirv.module import Instruction

# The bits of the exponent and of the mantissa, by width or by encoding.
_FORMATS: dict[int | str, tuple[int, int]] = {16: (5, 10), 32: (8, 23), 64: (11, 52)}
_FORMATS |= {"BFloat16KHR": (8, 7), "Float8E4M3EXT": (4, 3), "Float8E5M2EXT": (5, 2)}
_WITHOUT_INFINITY = _FORMATS["Float8E4M3EXT"]


def from_bits(bits: int, type: Instruction) -> float | None:
    """None: the type is not a float that we know."""
    if (format := _format(type)) is None:
        return None
    exponent_bits, mantissa_bits = format
    top, one = (1 << exponent_bits) - 1, 1 << mantissa_bits
    exponent, mantissa = bits >> mantissa_bits & top, bits % one
    if exponent == top and (format != _WITHOUT_INFINITY or mantissa == one - 1):
        size = math.nan if mantissa else math.inf
    else:
        size = math.ldexp(mantissa + one * (exponent > 0), max(exponent, 1) - top // 2 - mantissa_bits)
    return -size if bits >> exponent_bits + mantissa_bits & 1 else size


def from_hexadecimal(text: str, type: Instruction) -> float:
    """Infinities and NaNs are written as their bits read: with an exponent just past the type's range."""
    digits, _, power = text.lower().partition("p")
    significand, format = float.fromhex(digits), _format(type)
    if format is not None and power and int(power) == 1 << format[0] - 1 and 1 <= abs(significand) < 2:
        bits = ((1 << format[0]) - 1 << format[1]) + int((abs(significand) - 1) * (1 << format[1]))
        return math.copysign(from_bits(bits, type) or 0.0, significand)
    try:
        return float.fromhex(text)
    except OverflowError:
        return math.copysign(math.inf, significand)


def _format(type: Instruction) -> tuple[int, int] | None:
    if type.opcode != Op.TypeFloat or not type.operands:
        return None
    width, *encoding = type.operands
    return _FORMATS.get(enumerant_name("FPEncoding", encoding[0]) if encoding else width)
