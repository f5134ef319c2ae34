"""Functions of how numbers are encoded: packed, wider than their type, or split at the point."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lanewise.emulate.library.kit import Kit, element
from lanewise.emulate.numbers import Unsupported, Value
from lanewise.ir.arithmetic import bounds
from lanewise.ir.layout import Packing, vector_of
from lanewise.ir.types import BOOL, E4M3, E5M2, F16, F32, S8, S16, S64, U8, U16, U32, U64, Scalar, Vector

_PACKED = {"half2x16": F16, "unorm2x16": U16, "snorm2x16": S16, "unorm4x8": U8, "snorm4x8": S8}
_LARGEST = {E4M3: 448.0, E5M2: 57344.0}
_LEAST_NORMAL_HALF = 2.0**-14


def _word_of(part: Scalar) -> Vector:
    return vector_of(part, U32.size // part.size, Packing.SCALAR)


def pack(part: Scalar, kit: Kit, vector: Value) -> Value:
    if part.kind != "float":
        clamped = kit("min", kit("max", vector, -1.0 if part.kind == "int" else 0.0), 1.0)
        vector = kit("rint", kit("*", clamped, float(bounds(part)[1])))
    return kit.bits(kit.convert(vector, F32, part), _word_of(part), U32)


def unpack(part: Scalar, kit: Kit, word: Value) -> Value:
    vector = kit.convert(kit.bits(word, U32, _word_of(part)), part, F32)
    return vector if part.kind == "float" else kit("max", kit("/", vector, float(bounds(part)[1])), -1.0)


def integer_dot(kit: Kit, *values: Value) -> Value:
    sides = []
    for value, type in zip(values[:2], kit.operands, strict=False):
        if isinstance(type, Scalar):
            word, type = type, _word_of(S8 if type.kind == "int" else U8)
            value = kit.bits(value, word, type)
        sides.append(kit.convert(value, element(type), kit.type))
    total = kit.total(kit("*", *sides))
    if len(values) == 2:
        return total
    wide, (low, high) = _wide(kit), bounds(kit.type)
    total = kit("+", kit.convert(total, kit.type, wide), kit.convert(kit("same", values[2]), kit.type, wide), type=wide)
    return kit.convert(kit("min", kit("max", total, low, type=wide), high, type=wide), wide, kit.type)


def _wide(kit: Kit) -> Scalar:
    if kit.type.bits > 32:
        raise Unsupported("a result of more than 64 bits")
    return S64 if kit.type.kind == "int" else U64


def saturated(kit: Kit, value: Value) -> Value:
    if (most := _LARGEST.get(kit.type)) is None:
        raise Unsupported(f"a saturating conversion to {kit.type.name}")
    return kit.raw(lambda x: np.clip(x.astype(np.float64), -most, most), element(kit.operands[0]), value)


def quantized(kit: Kit, value: Value) -> Value:
    half = kit.convert(kit.convert(value, F32, F16), F16, F32)
    return kit.choose(kit("<", kit("abs", half), _LEAST_NORMAL_HALF), kit("copysign", 0.0, half), half)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{each.__name__ + form: partial(each, part) for each in (pack, unpack) for form, part in _PACKED.items()},
    **{each.__name__: each for each in (integer_dot, saturated, quantized)},
    "carry": lambda kit, left, right: kit.convert(kit("<", kit("+", left, right), left), BOOL, kit.type),
    "borrow": lambda kit, left, right: kit.convert(kit("<", left, right), BOOL, kit.type),
    "fraction": lambda kit, value: kit.raw(lambda x: np.modf(x)[0], kit.type, value),
}
