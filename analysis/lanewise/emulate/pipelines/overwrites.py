"""Assignments that replace a register while a `wgmma` has it."""

from collections.abc import Iterable, Iterator

import numpy as np

from lanewise.emulate.numbers import Noted, Number, Value, note_of, parts
from lanewise.ir import nodes as ir
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.pipelines import WarpgroupProduct


def suspects(flow: Dataflow) -> set[ir.Assign]:
    """Those to a variable that a `wgmma` names, but for the ones that give it the result."""
    products = [node for node in flow.all_of(ir.Computed) if _is_product(node)]
    read = _unnamed_sources(flow, [operand for node in products for operand in node.operands[:2]])
    named = {each.variable for each in read if isinstance(each, ir.Read) and each.variable.name}
    writes = (each for variable in named for each in flow.writes[variable] if isinstance(each, ir.Assign))
    return {each for each in writes if not any(map(_is_product, _unnamed_sources(flow, [each.value])))}


def replaced(old: Value, new: Value) -> Iterator[Number]:
    """The old numbers. A doubtful one in their place, as from a register in flight, will show by itself."""
    if old.__class__ is tuple and old is not new:
        for pair in zip(old, parts(new, len(old)), strict=False):
            yield from replaced(*pair)
    elif old is not new and old.__class__ in (Noted, np.ndarray) and not np.any(note_of(new)):
        yield old


def holds(value: Value, number: Number) -> bool:
    return any(holds(each, number) for each in value) if value.__class__ is tuple else value is number


def _is_product(node: ir.Node) -> bool:
    return isinstance(getattr(node, "function", None), WarpgroupProduct)


def _unnamed_sources(flow: Dataflow, roots: Iterable[ir.Node]) -> set[ir.Node]:
    """A variable of the source is a register of its own, so the search ends there."""
    found, stack = set[ir.Node](), list(roots)
    while stack:
        if (node := stack.pop()) not in found:
            found.add(node)
            if isinstance(node, ir.Extract):
                stack.append(node.whole)
            elif not _is_product(node) and not (isinstance(node, ir.Read) and node.variable.name):
                stack += flow.feeding(node)
    return found
