"""Arithmetic and conversions on values, with their shadows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.emulate.maths import ON_FLOATS, ON_INTEGERS, TESTS
from lanewise.emulate.numbers import Noted, Number, Value, data_of, dtype_of, note_of, noted, parts, select, typed
from lanewise.emulate.shadows import Flaw, Shadow
from lanewise.ir.arithmetic import BINARY, DIVISIONS, SHIFTS, bounds, wrap
from lanewise.ir.nodes import Binary
from lanewise.ir.types import BOOL, F32, S24, S32, S64, U24, U32, Scalar

Operator = Callable[..., Value]


def operator(shadow: Shadow, name: str, type: Scalar) -> Operator:
    """Component-wise. Where the result is undefined, or we lack the function, it is doubtful."""
    function = (ON_FLOATS if type.kind == "float" else ON_INTEGERS).get(name)
    if function is None:
        unknown = shadow.doubtful(Flaw.UNKNOWN, f"`{name}` on {type.name}")
        return lambda *operands: unknown
    if name == "same":  # Not by value: a NaN may be two packed integers.
        return lambda value: value
    result = BOOL if name in TESTS else type
    is_narrow = type.kind == "float" and type.bits < 32
    compute = _defined(shadow, name, type, function)

    def apply(*operands: Value) -> Value:
        if count := max([len(each) for each in operands if each.__class__ is tuple], default=0):
            return tuple(map(apply, *[parts(each, count) for each in operands]))
        datas = [
            data_of(each) if name in SHIFTS and at else typed(data_of(each), type) for at, each in enumerate(operands)
        ]
        number = compute(*([typed(each, F32) for each in datas] if is_narrow else datas))
        data = typed(data_of(number), result)
        data = data if data.ndim else int(data) if result.kind != "float" else float(data)
        if any(each.__class__ is Noted for each in operands):
            return noted(data, shadow.of_result(name, operands))
        return Noted(data, number.note) if number.__class__ is Noted else data

    return apply


def binary(shadow: Shadow, name: str, type: Scalar) -> Operator:
    """The same, with short cuts for plain numbers, which are most of the work."""
    if type in (S24, U24):
        return _on_24_bits(shadow, name, S32 if type == S24 else U32)
    general, dtype, ndarray = operator(shadow, name, type), dtype_of(type), np.ndarray
    if name not in BINARY or type.kind == "bool" or (type.kind == "float" and (type.bits < 32 or name not in "+-*/")):
        return general
    is_integer = type.kind != "float"
    function, scalar = (ON_INTEGERS if is_integer else ON_FLOATS)[name], int if is_integer else float
    low, high = bounds(type) if is_integer else (-np.inf, np.inf)
    exact = BINARY[name]
    is_total = not is_integer or (name not in DIVISIONS and name not in SHIFTS)
    least, most = (low, high) if is_total else (0, type.bits - 1) if name in SHIFTS else (1, high)
    if type.kind == "uint" and name in DIVISIONS:
        function = np.floor_divide if name == "/" else np.remainder

    def apply(left: Value, right: Value) -> Value:
        if left.__class__ is ndarray:
            if left.dtype is dtype and (
                least <= right <= most
                if right.__class__ is scalar
                else is_total and right.__class__ is ndarray and right.dtype is dtype
            ):
                return function(left, right)
        elif left.__class__ is scalar and low <= left <= high:
            if right.__class__ is ndarray:
                if is_total and right.dtype is dtype:
                    return function(left, right)
            elif is_integer and right.__class__ is int and least <= right <= most:
                whole = int(exact(left, right))
                return whole if low <= whole <= high else wrap(whole, type)
        return general(left, right)

    return apply


def _on_24_bits(shadow: Shadow, name: str, type: Scalar) -> Operator:
    whole, up, down = (binary(shadow, each, type) for each in (name, "<<", ">>"))
    return lambda left, right: whole(down(up(left, 8), 8), down(up(right, 8), 8))


def wrapping_shift(shadow: Shadow, type: Scalar, plain: Operator) -> Operator:
    """Direct3D looks only at the low bits of the distance."""
    low_bits = binary(shadow, "&", U32)
    return lambda value, distance: plain(value, low_bits(distance, type.bits - 1))


def total_division(shadow: Shadow, type: Scalar, plain: Operator) -> Operator:
    """A divisor of 0 counts as 1."""
    equal, add, widen = binary(shadow, "==", type), binary(shadow, "+", type), conversion(shadow, BOOL, type)
    return lambda value, divisor: plain(value, add(divisor, widen(equal(divisor, 0))))


def watching_overflow(shadow: Shadow, node: Binary, plain: Operator) -> Operator:
    """For a sum, product or shift of 32 bits that is part of an address."""
    signed = Scalar("", "int", node.type.bits)
    low, high = bounds(signed)[0], bounds(node.type)[1]
    note, exact = shadow.doubtful(Flaw.WRAPPED, "an index that overflows", node).note, BINARY[node.operator]

    def apply(left: Value, right: Value) -> Value:
        result = plain(left, right)
        if result.__class__ is int:
            whole = exact(wrap(left, signed), wrap(right, signed))
            return result if low <= whole <= high else Noted(result, note)
        if result.__class__ is not np.ndarray:
            return result
        # An unsigned operand with its top bit set is more likely a small negative number.
        whole = exact(*[typed(typed(each, signed), S64) for each in (left, right)])
        if low <= whole.min() and whole.max() <= high:
            return result
        return Noted(result, ((whole < low) | (whole > high)) * note)

    return apply


def without_negatives(shadow: Shadow, type: Scalar, plain: Operator) -> Operator:
    """GLSL and Vulkan define a remainder only of numbers that are not negative."""
    undefined = shadow.doubtful(Flaw.UNKNOWN, "a remainder of a negative number, which Vulkan leaves undefined")

    def apply(left: Value, right: Value) -> Value:
        if count := max([len(each) for each in (left, right) if each.__class__ is tuple], default=0):
            return tuple(map(apply, parts(left, count), parts(right, count)))
        is_negative = np.asarray((typed(data_of(left), type) < 0) | (typed(data_of(right), type) < 0))
        if not is_negative.any():
            return plain(left, right)
        return select(is_negative, undefined, plain(left, right)) if is_negative.ndim else undefined

    return apply


def conversion(shadow: Shadow, source: Scalar, target: Scalar) -> Operator:
    held, dtype = dtype_of(source), dtype_of(target)
    saturates = source.kind == "float" and target.kind in ("int", "uint")

    def apply(value: Value) -> Value:
        kind = value.__class__
        if kind is np.ndarray and value.dtype is held and not saturates:
            return value.astype(dtype)
        if kind is int and source.kind != "float" != target.kind:
            return wrap(value, target)
        if kind is tuple:
            return tuple(map(apply, value))
        if kind is Noted:
            shadow.converts(value.note, source, target)
            return Noted(apply(value.data), shadow.of_converted(value.note))
        data = typed(value, source)
        data = typed(_saturated(data, target) if saturates else data, target)
        return data if data.ndim else float(data) if target.kind == "float" else int(data)

    return apply


def choice(shadow: Shadow, test: Number, then: Value, otherwise: Value) -> Value:
    return doubting(shadow, test, select(np.asarray(data_of(test) != 0), then, otherwise))


def doubting(shadow: Shadow, chooser: Number, chosen: Value) -> Value:
    """Where a test or an index is doubtful, so is what it chose."""
    if chooser.__class__ is not Noted or not shadow.follows_doubts:
        return chosen
    if chosen.__class__ is tuple:
        return tuple([doubting(shadow, chooser, each) for each in chosen])
    return noted(data_of(chosen), np.where(chooser.note != 0, shadow.of_converted(chooser.note), note_of(chosen)))


def _saturated(data: Any, target: Scalar) -> Any:
    """As CUDA does. The shading languages leave it undefined."""
    low, high = bounds(target)
    return np.clip(np.nan_to_num(data.astype(np.float64)), low, np.nextafter(float(high + 1), 0))


def _defined(shadow: Shadow, name: str, type: Scalar, function: Callable[..., Any]) -> Callable[..., Number]:
    if type.kind == "float" or (name not in DIVISIONS and name not in SHIFTS):
        return function
    what = "a shift by the width of its type or more" if name in SHIFTS else "a division by zero"
    undefined = shadow.doubtful(Flaw.UNKNOWN, what)

    def apply(left: Any, right: Any) -> Number:
        is_bad = np.asarray((right < 0) | (right >= type.bits) if name in SHIFTS else right == 0)
        if not is_bad.any():
            return function(left, typed(right, type))
        return select(is_bad, undefined, function(left, typed(np.where(is_bad, 1, right), type)))

    return apply
