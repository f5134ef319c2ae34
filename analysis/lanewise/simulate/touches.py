"""Makes the interned record of one execution of an access, once its address is known."""

from functools import partial
from typing import Any

import numpy as np

from lanewise.ir import nodes as ir
from lanewise.ir.types import S64, Unknown
from lanewise.simulate import tensors
from lanewise.simulate.agreement import agrees
from lanewise.simulate.geometry import addressing_lanes, colliding_lanes, lies_within, run_bytes, scope_width
from lanewise.simulate.lanes import Known, Lanes, spread
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import Table, Value, with_values
from lanewise.simulate.trace import Touch
from lanewise.simulate.world import World

# No device has a quarter of this. It keeps a footprint's bit set small.
MAX_SHARED_BYTES = 1 << 20
MAX_TILE_SIDE = 4096
MAX_TENSOR_CELLS = 1 << 16
MAX_VALUES = 4  # That are kept of one store.


class Touches:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.program = machine.program
        self._elsewhere = ir.Region(name="memory", space=ir.Space.GLOBAL, type=Unknown("memory"), size=None)
        self._known: dict[tuple[Any, ...], Touch] = {}
        self._collisions = Table("", partial(colliding_lanes, program=self.program))

    def by_region(
        self, node: ir.Access, targets: frozenset[ir.Region], address: Known
    ) -> list[tuple[ir.Region, Known, Known]]:
        """The regions that the active lanes point into, each with its lanes and their offsets."""
        mask, algebra = self.machine.mask, self.algebra
        if node.region is not None:
            return [(node.region, mask, address)]
        fallback = min(targets, key=lambda region: region.base, default=self._elsewhere)

        def find(pointer: int) -> ir.Region:
            return self.program.memory.find(pointer) or fallback

        low, high = (address.low, address.high) if isinstance(address, Lanes) else (address, address)
        masks = {find(low): mask}
        if find(high) not in masks:
            regions = [find(pointer) for pointer in spread(address, algebra.lanes).tolist()]
            masks = {
                region: algebra.both[mask, algebra.pack(np.array([each is region for each in regions], np.int64))]
                for region in dict.fromkeys(regions)
            }
        return [(region, lanes, algebra.subtract[address, region.base]) for region, lanes in masks.items() if lanes]

    def stride(self, node: ir.Access, shape: tuple[Any, ...]) -> Any:
        """In bytes."""
        if not isinstance(node.shape, ir.Tile):
            return 0
        return self.algebra.binary(">>", S64)[self.algebra.multiply[shape[0], node.shape.unit], 3]

    def scopes(
        self, node: ir.Access, mask: Known, shape: tuple[Any, ...]
    ) -> list[tuple[Known, tensors.Placement | None]] | None:
        """Lanes and their cells: each scope of a tensor access may have a layout of its own. None: one is not known."""
        if not isinstance(node.shape, ir.TensorTile):
            return [(mask, None)]
        matrix, width = node.shape.matrix, scope_width(node.shape.matrix.scope, self.program)
        if not all(isinstance(each, tuple) for each in shape) or matrix.rows * matrix.columns > MAX_TENSOR_CELLS:
            return None
        found: list[tuple[Known, tensors.Placement | None]] = []
        for lane in addressing_lanes(node.shape, mask, self.program).tolist():
            cells = tensors.place(matrix, node.kind != "load", *with_values(shape, World(0, {}, lane=lane).__getitem__))
            if cells is None:
                return None
            scope = self.algebra.pack((np.arange(self.program.lanes) // width == lane // width).astype(np.int64))
            found.append((self.algebra.both[mask, scope], cells))
        return found

    def make(
        self,
        node: ir.Access,
        region: ir.Region,
        mask: Known,
        address: Known,
        stride: Known,
        placement: tensors.Placement | None,
        assumed: bool,
        value: Value | None = None,
    ) -> Touch:
        shared, collision = region.space is ir.Space.SHARED, None
        same_value: bool | None = False
        if shared and node.kind == "store" and (node.shape is None or isinstance(node.shape, ir.Rows)):
            pattern = address.pattern.at(0) if isinstance(address, Lanes) else 0
            collision = self._collisions[pattern, mask, node.shape, run_bytes(node)]
        if collision and node.shape is None and value is not None:
            starts = spread(address, self.program.lanes)
            same_value = bool(starts[collision[0]] == starts[collision[1]]) and agrees(
                value, address, mask, self.machine
            )
        cells, breach = (placement.cells, placement.breach) if placement else (None, None)
        key = (node, region, mask, address, stride, cells, breach, self.machine.maybe, assumed, collision, same_value)
        touch = self._known.get(key)
        if touch is None:
            touch = self._known[key] = Touch(*key)
            if shared:
                touch.fits = lies_within(touch, MAX_SHARED_BYTES if region.size is None else region.size, self.program)
        if value is not None and value not in touch.values and len(touch.values) < MAX_VALUES:
            touch.values += (value,)
        return touch


def is_huge(node: ir.Access) -> bool:
    matrix = node.shape.matrix if isinstance(node.shape, ir.Tile) else None
    return matrix is not None and not all(0 < side <= MAX_TILE_SIDE for side in (matrix.rows, matrix.columns))
