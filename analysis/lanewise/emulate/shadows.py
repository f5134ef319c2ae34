"""What follows the data through a launch. The plain shadow follows only what is wrong with a number."""

from collections.abc import Sequence
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np
from msgspec import Struct

from lanewise.emulate.numbers import Array, Mask, Noted, Number, Value, note_of
from lanewise.emulate.words import ON_WORDS
from lanewise.ir.nodes import Access, Node, Operation, Region
from lanewise.ir.types import Scalar

_BYTES = 0xFF  # A note's lowest bits say which bytes of the number it holds for.
_KIND_SHIFT = 24
_BITWISE = frozenset({"&", "|", "<<", ">>", *ON_WORDS})


class Flaw(IntEnum):
    """Where two meet, the later one prevails."""

    WRAPPED = 1  # An index overflowed. The number is what the device computes, too.
    UNKNOWN = 2
    OPEN = 3  # An argument that nobody gave.
    OUT_OF_BOUNDS = 4  # Read from outside its buffer.
    UNWRITTEN = 5
    IN_FLIGHT = 6  # A register that an asynchronous product has yet to write.


class Doubt(Struct, frozen=True):
    flaw: Flaw
    cause: str  # Completes "depends on ...". For an argument, its name.
    node: Node | None = None


class Shadow:
    """A note names a `Doubt`, and the bytes that it holds for."""

    follows_doubts = True
    dtype: type = np.int32

    def __init__(self) -> None:
        self._doubts: list[Doubt] = []
        self._notes: dict[Doubt, int] = {}
        self.unwritten = self.note(Doubt(Flaw.UNWRITTEN, "shared memory"))

    def note(self, doubt: Doubt) -> int:
        if doubt not in self._notes:
            self._notes[doubt] = doubt.flaw << _KIND_SHIFT | len(self._doubts) << 8 | _BYTES
            self._doubts.append(doubt)
        return self._notes[doubt]

    def doubtful(self, flaw: Flaw, cause: str, node: Node | None = None) -> Noted:
        return Noted(0, self.note(Doubt(flaw, cause, node)))

    def doubt(self, note: int) -> Doubt:
        return self._doubts[note >> 8 & 0xFFFF]

    def of_buffer(self, number: int, offsets: Array) -> Array | None:
        """For the bytes of a buffer before the launch."""
        return None

    def of_result(self, operator: str, operands: Sequence[Number]) -> Any:
        note = self.of_converted(reduce(np.maximum, [each.note for each in operands if each.__class__ is Noted]))
        if operator in _BITWISE:  # It may well drop the bits that nothing wrote.
            masked = self.note(Doubt(Flaw.UNKNOWN, "a number of which only some bits were written"))
            return np.where(
                (note >> _KIND_SHIFT >= Flaw.OUT_OF_BOUNDS) & (note >> _KIND_SHIFT < Flaw.IN_FLIGHT), masked, note
            )
        return note

    def of_converted(self, note: Any) -> Any:
        return note | (note != 0) * _BYTES

    def of_product(self, a: Number, b: Number, c: Number, shape: tuple[int, ...]) -> Array:
        """Of whole matrices, which are the last two axes."""
        rows = a.note.max(-1, keepdims=True) if a.__class__ is Noted else 0
        columns = b.note.max(-2, keepdims=True) if b.__class__ is Noted else 0
        return np.broadcast_to(self.of_converted(np.maximum(np.maximum(rows, columns), note_of(c))), shape)

    def of_load(self, node: Access, notes: Array) -> Array:
        """What nothing wrote is put down to the first load that reads it."""
        is_first = notes >> 8 == self.unwritten >> 8
        own = self.note(Doubt(Flaw.UNWRITTEN, "shared memory", node))
        return np.where(is_first, notes & _BYTES | own & ~_BYTES, notes)

    def split(self, notes: Array, size: int, part: int) -> Array:
        """For numbers of `size` bytes cut into parts, along a new last axis."""
        held = notes[..., None] >> np.arange(0, size, part) & (1 << part) - 1
        return np.where(held != 0, notes[..., None] & ~_BYTES | held, 0)

    def joined(self, notes: Array, part: int) -> Array:
        """The reverse."""
        held = (notes & (1 << part) - 1) << np.arange(notes.shape[-1]) * part
        return notes.max(-1) & ~_BYTES | held.sum(-1)  # type: ignore[no-any-return]

    def begin_again(self) -> None:
        """What has run so far does not count."""

    def moved(self, node: Access, region: Region, offsets: Array, number: Number, type: Scalar, mask: Mask) -> None:
        """It is shown each access that is made."""

    def converts(self, note: Any, source: Scalar, target: Scalar) -> None:
        """It is shown each conversion of a number with a note."""

    def observed(self, node: Operation, value: Value, mask: Mask) -> None:
        """It is shown each value that a `Probe` asks for."""
