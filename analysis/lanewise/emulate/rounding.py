"""Conversions that round otherwise than to the nearest, or that saturate."""

from typing import Any

import numpy as np

from lanewise.emulate import operators
from lanewise.emulate.maths import ON_FLOATS
from lanewise.emulate.numbers import Noted, Unsupported, Value, typed
from lanewise.emulate.shadows import Shadow
from lanewise.ir.arithmetic import FORMATS, Format
from lanewise.ir.functions import Rounded
from lanewise.ir.types import F64, TF32, Scalar

_TO_WHOLE: dict[str, operators.Operator] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": ON_FLOATS["round"],
}


def conversion(shadow: Shadow, how: Rounded, target: Scalar) -> operators.Operator:
    source, is_float = how.source, target.kind == "float"
    if source == target and not how.saturating:
        return operators.operator(shadow, "same", source)
    if how.mode == "rn" and not how.saturating and is_float and target != TF32:
        return operators.conversion(shadow, source, target)
    if (is_float and target.name not in FORMATS) or (source.kind != "float" and 64 in (source.bits, target.bits)):
        raise Unsupported(f"this rounding of {source.name} to {target.name}")
    narrowed = operators.conversion(shadow, F64, target)

    def apply(value: Value) -> Value:
        if value.__class__ is tuple:
            return tuple(map(apply, value))
        if value.__class__ is Noted:
            return Noted(apply(value.data), shadow.of_converted(value.note))
        exact = typed(value, source).astype(np.float64)
        rounded = _to_format(exact, how, FORMATS[target.name]) if is_float else _TO_WHOLE[how.mode](exact)
        return narrowed(rounded if np.ndim(rounded) else float(rounded))

    return apply


def _to_format(exact: Any, how: Rounded, format: Format) -> Any:
    step = np.maximum(np.frexp(exact)[1] - 1, format.least) - format.digits
    rounded = np.ldexp(_TO_WHOLE[how.mode](np.ldexp(exact, -step)), step)
    inward = {"rz": True, "rm": exact > 0, "rp": exact < 0}.get(how.mode, False)
    limit = np.where(how.saturating | inward & np.isfinite(exact), format.most, np.inf)
    return np.where(abs(rounded) > format.most, np.copysign(limit, exact), rounded)
