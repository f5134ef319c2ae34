"""Functions of 32-bit words: on their bytes and halves, and on their bits. They have PTX's or CUDA's names."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import NAMED_COMPARISONS

Function = Callable[..., Any]
_ALL = 0xFFFFFFFF


def _parts(word: Any, bits: int, sign: str) -> list[Any]:
    """The lowest first."""
    top = (sign == "s") << bits - 1
    return [((word >> start & (1 << bits) - 1) ^ top) - top for start in range(0, 32, bits)]


def _joined(parts: list[Any]) -> Any:
    bits = 32 // len(parts)
    return sum((part & (1 << bits) - 1) << bits * at for at, part in enumerate(parts))


def _by_part(function: Function, bits: int, sign: str, saturates: bool, *words: Any) -> Any:
    results = map(function, *[_parts(word, bits, sign) for word in words])
    low = -(sign == "s") << bits - 1
    return _joined([np.clip(each, low, low + (1 << bits) - 1) if saturates else each for each in results])


def _distance(bits: int, sign: str, a: Any, b: Any) -> Any:
    return sum(abs(x - y) for x, y in zip(_parts(a, bits, sign), _parts(b, bits, sign), strict=True))


def _dot(bits: int, first: int, signs: str, a: Any, b: Any, c: Any) -> Any:
    """`first`: the byte of `b` that goes with the lowest part of `a`."""
    return c + sum(x * y for x, y in zip(_parts(a, bits, signs[0]), _parts(b, 8, signs[1])[first:], strict=False))


def _permute(a: Any, b: Any, selector: Any) -> Any:
    """The top bit of a selector's nibble asks for the byte's sign in all its bits."""
    both = b << 32 | a
    chosen = [(both >> 8 * (nibble & 7) & 0xFF, nibble & 8) for nibble in _parts(selector, 4, "u")[:4]]
    return _joined([np.where(spreads, -(byte >> 7), byte) for byte, spreads in chosen])


def _by_table(a: Any, b: Any, c: Any, table: Any) -> Any:
    rows = (row for row in range(8) if np.any(table >> row & 1))
    terms = (
        -(table >> row & 1) & (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows
    )
    return reduce(np.bitwise_or, terms, a & 0)


def _funnel(leftward: bool, clamps: bool, low: Any, high: Any, count: Any) -> Any:
    count = np.minimum(count, 32) if clamps else count & 31
    return (high << 32 | low) >> (32 - count if leftward else count)


def _field(sign: str, word: Any, start: Any, length: Any) -> Any:
    length = np.minimum(length & 0xFF, 32)
    top = (sign == "s") * (1 << length >> 1)
    return ((_parts(word, 32, sign)[0] >> np.minimum(start & 0xFF, 32) & (1 << length) - 1) ^ top) - top


def _with_field(field: Any, word: Any, start: Any, length: Any) -> Any:
    start = np.minimum(start & 0xFF, 32)
    mask = (1 << np.minimum(length & 0xFF, 32)) - 1 << start
    return word & ~mask | field << start & mask


def _nth_bit(word: Any, number: Any) -> Any:
    """The place of the set bit that has so many below it, or 32."""
    return sum(np.bitwise_count(word & (2 << place) - 1) <= number for place in range(32))


def _test(comparison: Function, true: int) -> Function:
    return lambda a, b: comparison(a, b) * true


_PLAIN: dict[str, Function] = {"add": np.add, "sub": np.subtract, "neg": np.negative, "abs": np.abs}
_SIGNED_OR_NOT: dict[str, Function] = {
    "min": np.minimum,
    "max": np.maximum,
    "absdiff": lambda a, b: abs(a - b),
    "hadd": lambda a, b: a + b >> 1,
    "avg": lambda a, b: a + b + (a + b >= 0) >> 1,
    **{f"cmp{name}": _test(comparison, -1) for name, comparison in NAMED_COMPARISONS.items()},
    **{f"set{name}": _test(comparison, 1) for name, comparison in NAMED_COMPARISONS.items()},
}
# By name, less the count of parts. Each takes signed parts or unsigned ones, and may saturate.
_SIMD: dict[str, tuple[Function, str, bool]] = {
    **{
        name + suffix: (function, suffix[:1] or "s", bool(suffix))
        for name, function in _PLAIN.items()
        for suffix in ("", "ss", "us")
    },
    **{
        name + sign: (function, sign or "u", False)
        for name, function in _SIGNED_OR_NOT.items()
        for sign in ("", "s", "u")
    },
}
_FUNCTIONS: dict[str, Function] = {
    **{
        f"v{name}{count}": partial(_by_part, function, 32 // count, sign, saturates)
        for name, (function, sign, saturates) in _SIMD.items()
        for count in (2, 4)
    },
    **{f"vsad{sign}{count}": partial(_distance, 32 // count, sign) for sign in "su" for count in (2, 4)},
    **{
        f"{name}.{signs}": partial(_dot, bits, first, signs)
        for name, bits, first in (("dp4a", 8, 0), ("dp2a.lo", 16, 0), ("dp2a.hi", 16, 2))
        for signs in ("ss", "su", "us", "uu")
    },
    **{
        f"shf.{side}.{mode}": partial(_funnel, side == "l", mode == "clamp")
        for side in "lr"
        for mode in ("wrap", "clamp")
    },
    **{f"sad.{sign}": lambda a, b, c, sign=sign: _distance(32, sign, a, b) + c for sign in "su"},
    **{f"bfe.{sign}": partial(_field, sign) for sign in "su"},
    # Every second nibble, each widened to a byte.
    **{f"nibbles.{sign}": lambda word, odd, sign=sign: _joined(_parts(word >> 4 * odd, 4, sign)[::2]) for sign in "su"},
    "nth_bit": _nth_bit,
    "bfi": _with_field,
    "prmt": _permute,
    "lop3": _by_table,
}


def _in_64_bits(function: Function) -> Function:
    return lambda *words: function(*[np.asarray(word).astype(np.int64) & _ALL for word in words])


ON_WORDS = {name: _in_64_bits(function) for name, function in _FUNCTIONS.items()}
