"""Samples the executions of accesses to global memory, for their costs and their alignment."""

from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.types import S64, Unknown
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import terms_in, with_values
from lanewise.simulate.touches import Touches, is_huge
from lanewise.simulate.trace import UNDEFINED_TYPE, Unresolved
from lanewise.simulate.world import World

FIRST_SAMPLES, LAST_SAMPLE = 4, 256


class Buffers:
    def __init__(self, machine: Machine, touches: Touches) -> None:
        self.machine = machine
        self.touches = touches
        self._larger = World(16 * machine.large.size, {})
        self._executions: dict[ir.Access, int] = {}
        machine.memos.append(self._executions)

    def is_due(self, node: ir.Access) -> bool:
        """Later executions nearly always repeat the first few, so of those we take only each power of two."""
        count = self._executions[node] = self._executions.get(node, 0) + 1
        return count <= FIRST_SAMPLES or (count <= LAST_SAMPLE and not count & count - 1)

    def sample(self, node: ir.Access, address: Any, shape: tuple[Any, ...]) -> None:
        machine, touches = self.machine, self.touches
        machine.reached.add(node)
        cells = None
        if isinstance(node.shape, ir.TensorTile):
            # A tensor's cells matter only to a store that overlaps itself, which takes a layout of constants to see.
            scopes = touches.scopes(node, machine.mask, shape) if node.kind == "store" and not terms_in(shape) else None
            cells, shape = scopes[0][1] if scopes else (), ()
        elif is_huge(node):
            return
        terms = terms_in((address, shape))
        data = next((term.cause for term in terms if term.scattered), None)
        if data or isinstance(node.type, Unknown) or isinstance(address, tuple):
            machine.unresolved.setdefault(node, Unresolved(data.name if data else UNDEFINED_TYPE))
            return
        where, operands = with_values((address, shape), machine.large.__getitem__)
        stride = touches.stride(node, operands)
        assumed = bool(terms and (node.alignment or node.shape)) and (
            any(term.cause or not term.inputs.isdisjoint(machine.pinned) for term in terms)
            or self._low_bits_move(node, (address, shape), (where, stride))
        )
        for region, mask, offset in touches.by_region(node, frozenset(), where):
            if region.space is ir.Space.GLOBAL:
                machine.samples.append(touches.make(node, region, mask, offset, stride, cells, assumed))
                machine.samples[-1].terms = tuple(terms)

    def _low_bits_move(self, node: ir.Access, written: tuple[Any, Any], values: tuple[Any, Any]) -> bool:
        """Only low bits that stay the same as the sizes grow are the kernel's own doing."""
        algebra, unit = self.machine.algebra, node.alignment.bytes if node.alignment else 16
        where, operands = with_values(written, self._larger.__getitem__)
        moves = algebra.subtract[(where, self.touches.stride(node, operands)), values]
        return bool(algebra.binary("%", S64)[moves, unit] != (0, 0))
