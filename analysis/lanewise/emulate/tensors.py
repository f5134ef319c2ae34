"""Matrices that are moved through tensor layouts. What a layout means is in `simulate.tensors`."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lanewise.emulate import operators
from lanewise.emulate.bits import seen_as
from lanewise.emulate.callbacks import Caller
from lanewise.emulate.faults import Stop
from lanewise.emulate.machine import Machine
from lanewise.emulate.matrices import Whole
from lanewise.emulate.numbers import Array, Mask, Number, Value, parts, rearranged, select, stack, typed, unstack
from lanewise.emulate.shadows import Flaw
from lanewise.ir import nodes as ir
from lanewise.ir.functions import Decoded
from lanewise.ir.types import S64, U32, Matrix
from lanewise.simulate import tensors

# Moves stacked numbers: given their offsets, the active lanes and what is stored.
Mover = Callable[[Array, Mask, Number], Number]


def change(machine: Machine, node: ir.TensorOp) -> Callable[..., Value]:
    lost = machine.shadow.doubtful(Flaw.UNKNOWN, "a tensor layout that we could not follow")
    arithmetic = {name: operators.binary(machine.shadow, name, U32) for name in "+-*/"}

    def run(*operands: Value) -> Value:
        new = tensors.changed(node.operator, operands, lambda name, left, right: arithmetic[name](left, right))
        return new or (operands[0] if operands[0].__class__ not in (tuple, int) else lost)

    return run


class _Elements(NamedTuple):
    """By workgroup, lane and slot."""

    found: tensors.Located
    touched: Array  # Of active lanes, those that go to memory.
    blocks: tuple[Any, ...]
    otherwise: Number  # What a load gives for the others.


class Addressing:
    def __init__(self, machine: Machine, node: ir.Access | ir.Computed) -> None:
        matrix = (
            node.shape.matrix if isinstance(node, ir.Access) and isinstance(node.shape, ir.TensorTile) else node.type
        )
        assert isinstance(matrix, Matrix)
        self.machine = machine
        self.matrix = matrix
        self.node = node
        self.whole = Whole(machine, matrix)
        self.rows, self.columns = self.whole.coordinates()
        self.undefined = machine.shadow.doubtful(Flaw.UNKNOWN, "an element outside a layout that has no clamp mode")

    def load(self, move: Mover, start: Array, mask: Mask, *shape: Value) -> Value:
        elements, value = self._elements(mask, False, *shape), [0] * self.whole.slots
        offsets = start[..., None] + elements.found.index * self.matrix.component.size
        for slots, lanes in self._batches(elements.touched, mask):
            for slot, number in zip(slots, unstack(move(offsets[..., slots], lanes, None)), strict=True):
                value[slot] = number
        return self._filled(value, elements, mask)

    def store(self, move: Mover, start: Array, mask: Mask, value: Value, *shape: Value) -> None:
        elements, numbers = self._elements(mask, True, *shape), parts(value, self.whole.slots)
        offsets = start[..., None] + elements.found.index * self.matrix.component.size
        for slots, lanes in self._batches(elements.touched & self.whole.firsts(), mask):
            move(offsets[..., slots], lanes, stack([numbers[slot] for slot in slots], self.matrix.component))

    def decode(self, call: Caller, function: Decoded, pointer: Value, *shape: Value) -> Value:
        machine = self.machine
        machine.require_whole(self.whole.width, "this access", self.node)
        elements = self._elements(machine.mask, False, *shape)
        pointers = (self._integers(pointer) + elements.found.index * function.block_size).astype(np.uint64)
        splits = list(map(np.divmod, elements.found.coordinates, elements.blocks))
        blocks, within = ([each[half].astype(np.uint32) for each in splits] for half in (0, 1))
        value: list[Value] = [0] * self.whole.slots
        for slot in np.flatnonzero(elements.touched.any((0, 1))).tolist():
            coordinates = (tuple([axis[..., slot] for axis in each]) for each in (blocks, within))
            value[slot] = call(elements.touched[..., slot], pointers[..., slot], *coordinates)
        return self._filled(value, elements, machine.mask)

    def unclipped(self, loaded: Value, old: Value, view: Value) -> Value:
        kept = tensors.unclipped(self.rows, self.columns, self._shape(view, 2))
        if kept.all():
            return loaded
        return tuple(map(select, unstack(kept), parts(loaded, self.whole.slots), parts(old, self.whole.slots)))

    def _elements(self, mask: Mask, store: bool, layout: Value, view: Value = None) -> _Elements:
        bits = layout[-1] if layout.__class__ is tuple else 0
        layout = self._shape((*layout[:-1], 0) if layout.__class__ is tuple else layout, 1)
        view = None if view is None else self._shape(view, 2)
        touched = tensors.unclipped(self.rows, self.columns, view) & (True if mask is None else mask[..., None])
        divisors = tensors.divisors(layout, view)
        if divisors is None or any(((each == 0) & touched).any() for each in divisors):
            raise self._stop("this tensor layout has a size of zero, or a view that does not go with it")
        found, mode = tensors.locate(self.matrix, self.rows, self.columns, layout, view), layout[0]
        inside = reduce(np.logical_and, found.inside)
        if mode == tensors.UNDEFINED and store and (touched & ~inside).any():
            raise self._stop("this store leaves a tensor layout that has no clamp mode")
        if mode == tensors.UNDEFINED or tensors.skips_outside(mode, store):
            touched = touched & inside
        return _Elements(found, touched, layout[1], self._clamp(bits) if mode == tensors.CONSTANT else self.undefined)

    def _clamp(self, bits: Number) -> Number:
        component = self.matrix.component
        words = stack([bits, 0] if component.size > U32.size else [bits], U32)
        return unstack(rearranged(seen_as(self.machine.shadow, words, U32, component), lambda all: all[..., :1]))[0]

    def _filled(self, value: list[Value], elements: _Elements, mask: Mask) -> Value:
        served = elements.touched if mask is None else elements.touched | ~mask[..., None]
        for slot in np.flatnonzero(~served.all((0, 1))).tolist():
            number = unstack(stack([value[slot]], self.matrix.component))[0]
            value[slot] = select(served[..., slot], number, elements.otherwise)
        return tuple(value)

    def _batches(self, touched: Array, mask: Mask) -> list[tuple[list[int], Mask]]:
        """Slots that the same lanes move go together."""
        is_whole = (touched if mask is None else touched | ~mask[..., None]).all((0, 1))
        partial = np.flatnonzero(touched.any((0, 1)) & ~is_whole).tolist()
        self.machine.spend(40 * len(partial), getattr(self.node, "site", None))
        batches = [(np.flatnonzero(is_whole).tolist(), mask)] if is_whole.any() else []
        return batches + [([slot], touched[..., slot]) for slot in partial]

    def _shape(self, value: Value, fixed: int) -> tuple[Any, ...]:
        """A layout or a view as integers. Its first parts belong to its type, so all active lanes agree on them."""
        if value.__class__ is not tuple:
            self._integers(value)
            raise self._stop("this is not a tensor layout")
        return (*map(self._constant, value[:fixed]), *map(self._integers, value[fixed:]))

    def _integers(self, value: Value) -> Any:
        if value.__class__ is tuple:
            return tuple(map(self._integers, value))
        data = self.machine.certain(value, "this tensor layout", self.node)
        return data if data.__class__ is int else typed(data, S64)[..., None]

    def _constant(self, value: Value) -> Any:
        if value.__class__ is tuple:
            return tuple(map(self._constant, value))
        data, mask = self.machine.certain(value, "this tensor layout", self.node), self.machine.mask
        return int(np.extract(*np.broadcast_arrays(True if mask is None else mask, data))[0])

    def _stop(self, why: str) -> Stop:
        return Stop(why, getattr(self.node, "site", None), self.node)
