"""Tells whether two programs differ only in arithmetic on data, and in where they are written."""

from typing import Any

from msgspec.structs import astuple, replace

from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import Record
from lanewise.simulate.relevance import Relevance, Unit

_WRITES = frozenset({ir.Declare, ir.Assign, ir.Evaluate, ir.Access})
_NAMED = frozenset({ir.Variable, ir.Label, ir.Region})
# Places, and the lists of statements within a node, which are compared in their own turn.
_PASSED_OVER = frozenset({Site, Context, list})


def are_same(old: Relevance, new: Relevance) -> bool:
    """So their quick runs would be the same."""
    if _frame(old.program) != _frame(new.program):
        return False
    ones, others = ([unit for unit in each.order if unit.kept] for each in (old, new))
    comparison = _Comparison(old, new)
    return len(ones) == len(others) and all(map(comparison.of_units, ones, others))


def _frame(program: Program) -> object:
    sizes = [(region.name, region.size) for region in program.memory.shared]
    return program.name, program.workgroup_size, program.subgroup_size, program.grid, sizes


class _Comparison:
    def __init__(self, old: Relevance, new: Relevance) -> None:
        self._needed = old.needed, new.needed
        self._twins: dict[object, object] = {}  # For each node or unit of the old one so far, that of the new.
        self._is_operation = False

    def of_units(self, one: Unit, other: Unit) -> bool:
        self._twins[one] = other
        self._is_operation = one.node.__class__ is ir.Operation
        return self._twins.get(one.parent) is other.parent and self._of_parts(one.node, other.node)

    def _of_parts(self, one: Any, other: Any) -> bool:
        if one is other:
            return True
        kind = one.__class__
        if kind is not other.__class__:
            return False
        if kind in _PASSED_OVER or (kind is float and self._is_operation):  # Such as what a matrix is filled with.
            return True
        if kind is tuple:
            return len(one) == len(other) and all(map(self._of_parts, one, other))
        if kind in _NAMED and one in self._twins:
            return self._twins[one] is other
        if kind in _NAMED:
            self._twins[one] = other
        elif kind in _WRITES and one not in self._needed[0] and other not in self._needed[1]:
            one, other = replace(one, value=None), replace(other, value=None)
        elif not hasattr(kind, "__struct_fields__"):
            return bool(one == other)
        elif one == other:
            return True
        elif isinstance(one, Record):
            return bool((one.name, one.size) == (other.name, other.size))
        return all(map(self._of_parts, astuple(one), astuple(other)))
