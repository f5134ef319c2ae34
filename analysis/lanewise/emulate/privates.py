"""Loads and stores through pointers to private variables, where the front end could not tell which is meant."""

from collections.abc import Callable

import numpy as np

from lanewise.emulate.bits import Puns
from lanewise.emulate.faults import Stop
from lanewise.emulate.layouts import size_of
from lanewise.emulate.machine import Machine
from lanewise.emulate.numbers import Array, Value, select
from lanewise.ir.nodes import Access, Variable

FIRST = 1 << 62  # Far above every buffer.
SHIFT = 32


class Privates:
    def __init__(self, machine: Machine, puns: Puns, slot: Callable[[Variable], int]) -> None:
        self.machine = machine
        self.puns = puns
        self.slot = slot
        self.variables: dict[int, Variable] = {}  # Those that have an address, by their slots.

    def address_of(self, variable: Variable) -> int:
        self.variables[self.slot(variable)] = variable
        return FIRST + (self.slot(variable) << SHIFT)

    def are_meant(self, node: Access, pointers: Array) -> bool:
        return bool(self.variables) and node.region is None and self._active(pointers).max() >= FIRST

    def move(self, node: Access, pointers: Array, stored: Value) -> Value:
        machine, result, distinct = self.machine, None, np.unique(self._active(pointers)).tolist()
        machine.spend(10 * len(distinct), node.site)
        for pointer in distinct:
            slot, offset = divmod(pointer - FIRST, 1 << SHIFT)
            if slot not in self.variables or node.shape is not None or node.kind == "atomic":
                raise Stop("it cannot follow this pointer into a lane's own variables", node.site, node)
            variable, whole = self.variables[slot], machine.slots[slot]
            if offset + node.type.size > size_of(variable.type, machine.program):
                raise Stop(f"this access leaves `{variable.name}`", node.site, node)
            own = pointers == pointer if machine.mask is None else (pointers == pointer) & machine.mask
            if node.value is None:
                moved = self.puns.read(whole, variable.type, offset, node.type)
                result = moved if result is None else select(own, moved, result)
            else:
                machine.slots[slot] = select(
                    own, self.puns.write(whole, variable.type, offset, node.type, stored), whole
                )
        return result

    def _active(self, pointers: Array) -> Array:
        mask = self.machine.mask
        return pointers if mask is None else np.extract(*np.broadcast_arrays(mask, pointers))
