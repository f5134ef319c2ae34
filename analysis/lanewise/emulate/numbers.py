"""What the emulator computes with.

A number is a Python scalar, the same in every lane, or an array whose first two axes, workgroups and lanes, broadcast.
Further axes hold the parts of a vector or a matrix while it is moved. A `Noted` number also has a shadow.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lanewise.ir.arithmetic import wrap
from lanewise.ir.types import Scalar

Array: TypeAlias = NDArray[Any]
Number: TypeAlias = (
    Any  # int, float, Array or Noted. The hot paths tell them apart by class, which types cannot follow.
)
Value: TypeAlias = Any  # A number, or a tuple of values. One number may stand for all the parts of a whole.
Mask: TypeAlias = Any  # None: every lane. False: no lane. Else an array of bools.

_SMALL_FLOATS = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2", "e8m0": "float8_e8m0fnu"}
_SMALL_FLOATS |= {name: f"float8_{name}" for name in ("e4m3fnuz", "e5m2fnuz")}


class Noted:
    __slots__ = ("data", "note")

    def __init__(self, data: Any, note: Any) -> None:
        self.data = data
        self.note = note  # An integer or an array of them, which a `Shadow` gives meaning. 0: nothing to note.


class Unsupported(Exception):
    """Its message completes "it cannot compute ..."."""


@cache
def dtype_of(type: Scalar) -> np.dtype[Any]:
    if type.name in _SMALL_FLOATS:
        import ml_dtypes

        small: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _SMALL_FLOATS[type.name]))
        return small
    if type.bits < 8 or (type.kind == "float" and type.name not in ("f16", "f32", "f64", "tf32")):
        raise Unsupported(f"numbers of type {type.name}")
    return np.dtype(bool if type.kind == "bool" else f"{type.kind}{type.bits}")


def typed(data: Any, type: Scalar) -> Any:
    """As NumPy's, converted by value."""
    dtype = dtype_of(type)
    if data.__class__ is int and type.kind != "float":
        return dtype.type(wrap(data, type))
    # To NumPy, None is equal to the dtype of doubles.
    return data if hasattr(data, "dtype") and data.dtype == dtype else np.asarray(data).astype(dtype)


def data_of(number: Number) -> Any:
    return number.data if number.__class__ is Noted else number


def note_of(number: Number) -> Any:
    return number.note if number.__class__ is Noted else 0


def noted(data: Any, note: Any) -> Number:
    return Noted(data, note) if (note if note.__class__ is int else note.any()) else data


def rearranged(number: Number, move: Callable[[Array], Array]) -> Number:
    """Its shadow goes where its data goes."""
    if number.__class__ is not Noted:
        return move(number)
    data, note = np.broadcast_arrays(number.data, number.note)
    return noted(move(data), move(note))


def stack(numbers: Sequence[Number], type: Scalar) -> Number:
    """Along a last axis."""
    dtype, datas = dtype_of(type), [number.data if number.__class__ is Noted else number for number in numbers]
    datas = [data if data.__class__ is np.ndarray and data.dtype is dtype else typed(data, type) for data in datas]
    notes = [note_of(number) for number in numbers] if Noted in [each.__class__ for each in numbers] else []
    if notes and all(note.__class__ is int and not note for note in notes):  # As a `wgmma` leaves its registers.
        notes = []
    shapes = {(1, 1), *(getattr(each, "shape", ()) for each in (*datas, *notes))}
    shape = (*np.broadcast_shapes(*shapes), len(numbers))
    data = _filled(np.empty(shape, dtype), datas)
    return Noted(data, _filled(np.empty(shape, np.int64), notes)) if notes else data


def unstack(number: Number) -> tuple[Number, ...]:
    if number.__class__ is not Noted:
        return tuple(number.transpose(2, 0, 1))
    return tuple(map(noted, number.data.transpose(2, 0, 1), number.note.transpose(2, 0, 1)))


def select(test: Array, then: Value, otherwise: Value) -> Value:
    if then is otherwise:
        return then
    if then.__class__ is tuple or otherwise.__class__ is tuple:
        count = len(then if then.__class__ is tuple else otherwise)
        return tuple([select(test, *pair) for pair in zip(parts(then, count), parts(otherwise, count), strict=False)])
    if then.__class__ is Noted or otherwise.__class__ is Noted:
        note = np.where(test, note_of(then), note_of(otherwise))
        return noted(select(test, data_of(then), data_of(otherwise)), note)
    return np.where(test, _like(then, otherwise), _like(otherwise, then))


def parts(value: Value, count: int) -> tuple[Value, ...]:
    return value if value.__class__ is tuple else (value,) * count


def _like(data: Any, other: Any) -> Any:
    """A Python scalar has no type of its own, and may not fit the other side's as it stands."""
    if data.__class__ is int and not -(1 << 63) <= data < 1 << 63:
        data -= 1 << 64
    if isinstance(data, int | float) and isinstance(other, np.ndarray) and other.dtype.kind in "iuV":
        cast = np.asarray(data).astype(other.dtype)
        return cast if cast == data or other.dtype.kind == "V" or other.dtype.itemsize == 8 else np.asarray(data)
    return data


def _filled(whole: Array, items: Sequence[Any]) -> Array:
    for number, item in enumerate(items):
        whole[..., number] = item
    return whole
