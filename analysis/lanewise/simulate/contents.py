"""The integers in shared memory that steer addresses or branches: flags, counts and tables of offsets."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from lanewise.ir.nodes import Region
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.terms import Value, varies


class Contents:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.held: dict[Region, dict[int, Value]] = {}
        self.versions: dict[Region, int] = {}  # How often each was written.

    def copy(self) -> "Contents":
        other = Contents(self.algebra)
        other.held, other.versions = {region: held.copy() for region, held in self.held.items()}, self.versions.copy()
        return other

    def state(self) -> Hashable:
        return tuple(self.versions.items()), *[(region, *held.items()) for region, held in self.held.items() if held]

    def read(self, region: Region, address: Value, mask: Known) -> Value | None:
        held = self.held.get(region, {})
        if not held or not isinstance(address, Lanes):
            return held.get(address) if isinstance(address, int) else None
        present = active(mask, self.algebra.lanes)
        values: list[Any] = [held.get(byte) for byte in address.array[present].tolist()]
        if not all(value.__class__ is int for value in values):
            return None
        result = np.full(self.algebra.lanes, values[0])
        result[present] = values
        return self.algebra.pack(result)

    def write(self, region: Region, address: Value | None, mask: Known, value: Value | None) -> None:
        """An address or a value that is None is not known."""
        self.versions[region] = self.versions.get(region, 0) + 1
        held = self.held.setdefault(region, {})
        if not isinstance(address, int | Lanes):
            held.clear()
            return
        is_lost = value is None or (varies(value) and not isinstance(value, Lanes))
        if is_lost and not held:
            return
        present = active(mask, self.algebra.lanes)
        places = spread(address, self.algebra.lanes)[present].tolist()
        if value is None or is_lost:
            for place in held.keys() & places:
                del held[place]
        else:
            values = value.array[present].tolist() if isinstance(value, Lanes) else [value] * len(places)
            held.update(zip(places, values, strict=True))
