"""The integers in shared memory that steer addresses or branches: flags, counts and tables of offsets."""

from typing import Any

import numpy as np

from lanewise.ir.nodes import Access, Region
from lanewise.simulate.lanes import Lanes, active, spread
from lanewise.simulate.machine import Machine
from lanewise.simulate.relevance import is_flag
from lanewise.simulate.terms import Value, varies


class Contents:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.lanes = machine.program.lanes

    def read(self, region: Region, address: Value) -> Value | None:
        held = self.machine.flags.get(region, {})
        if not held or not isinstance(address, Lanes):
            return held.get(address) if isinstance(address, int) else None
        present = active(self.machine.mask, self.lanes)
        values: list[Any] = [held.get(byte) for byte in address.array[present].tolist()]
        if not all(value.__class__ is int for value in values):
            return None
        result = np.full(self.lanes, values[0])
        result[present] = values
        return self.machine.algebra.pack(result)

    def write(self, region: Region, node: Access, address: Value, value: Value | None) -> None:
        machine = self.machine
        machine.consulted += 1
        machine.versions[region] = len(machine.events)
        held = machine.flags.setdefault(region, {})
        if not isinstance(address, int | Lanes) or not is_flag(node):
            held.clear()
            return
        present = active(machine.mask, self.lanes)
        places = spread(address, self.lanes)[present].tolist()
        if (
            value is None
            or node.kind == "atomic"
            or machine.maybe is not None
            or (varies(value) and not isinstance(value, Lanes))
        ):
            for place in places if held else ():
                held.pop(place, None)
        else:
            values = value.array[present].tolist() if isinstance(value, Lanes) else [value] * len(places)
            held.update(zip(places, values, strict=True))
