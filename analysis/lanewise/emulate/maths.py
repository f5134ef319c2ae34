"""The functions that `ir.functions.Maths` names, on arrays.

Floats are correctly rounded, which a device's functions may miss by a little. Those of 16 bits or fewer are computed
in 32, and the caller rounds the result to its type.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import BINARY, COMPARISONS, UNARY


def _each(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        distinct, where = np.unique(x, return_inverse=True)
        return np.array([function(each) for each in distinct.tolist()])[where].reshape(np.shape(x))

    return apply


def _on_bits(name: str) -> Callable[[Any], Any]:
    return lambda x: _each(lambda value: UNARY[name](value, 8 * x.itemsize))(x)


def _fma(a: Any, b: Any, c: Any) -> Any:
    return a.astype(np.float64) * b + c


def _smoothstep(low: Any, high: Any, x: Any) -> Any:
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


_ON_ANY: dict[str, Callable[..., Any]] = {
    "same": lambda x: x,
    "negate": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "min": np.fmin,
    "max": np.fmax,
    **COMPARISONS,
}
ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **BINARY,
    **_ON_ANY,
    "~": np.invert,
    "!": lambda x: x == 0,
    "nonnull": lambda x: x != 0,
    **{name: _on_bits(name) for name in ("popcount", "lowest_bit", "highest_bit", "reverse_bits")},
}
ON_FLOATS: dict[str, Callable[..., Any]] = {
    **_ON_ANY,
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint", "sqrt", "cbrt", "hypot", "copysign")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: getattr(np, name) for name in ("isnan", "isinf", "isfinite", "signbit", "radians", "degrees")},
    "/": np.divide,
    "%": np.fmod,  # The dividend's sign.
    "mod": np.mod,  # The divisor's sign.
    "round": lambda x: np.trunc(x.astype(np.float64) + np.copysign(0.5, x)),  # Halves go away from zero.
    "rcp": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10**x,
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "fma": _fma,
    "fract": lambda x: x - np.floor(x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "step": lambda edge, x: x >= edge,
    "smoothstep": _smoothstep,
}
TESTS = frozenset({*COMPARISONS, "!", "nonnull", "isnan", "isinf", "isfinite", "signbit"})  # They give a BOOL.
