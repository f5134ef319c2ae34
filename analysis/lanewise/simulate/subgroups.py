"""Shuffles, votes and reductions between the lanes of a subgroup."""

from itertools import accumulate
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import identity, source_lane, wrap
from lanewise.ir.nodes import SubgroupOp
from lanewise.simulate.algebra import held_type
from lanewise.simulate.lanes import Known, spread
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import Source, Table, Term, Value, varies

_POOLING = ("first", "any", "all", "ballot", "reduce_", "shuffle_xor")


class Subgroups:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.size = machine.program.subgroup_size
        index = np.arange(self.algebra.lanes)
        self.lane = self.algebra.pack(index % self.size)
        self.number = self.algebra.pack(index // self.size)
        self._known = Table("exchange", self._exchange_known)

    def exchange(self, node: SubgroupOp, operands: tuple[Value, ...]) -> Value:
        machine, name = self.machine, node.operator
        if operands and isinstance(operands[0], tuple) and name != "ballot":
            return tuple([self.exchange(node, (item, *operands[1:])) for item in operands[0]])
        copies = name.startswith(("first", "shuffle", "any", "all")) or name in ("reduce_min", "reduce_max")
        if copies and not varies(operands[0]):
            return operands[0]
        computable = copies or node.type.kind != "float"
        # Under a test on data we do not know which lanes take part, which a shuffle and an election can bear.
        computable &= machine.maybe is None or name.startswith(("shuffle", "elect"))
        if computable and not any(
            isinstance(each, tuple) or (isinstance(each, Term) and each.cause) for each in operands
        ):
            words = range(4) if name == "ballot" else [0]
            results = [
                self.algebra.apply(self._known, node, word, machine.mask, self.lane, *operands) for word in words
            ]
            return tuple(results) if name == "ballot" else results[0]
        pooled = name.startswith(_POOLING) or (name == "shuffle" and not varies(operands[1]))
        what, source = (
            ("pooled across the subgroup", Source.POOLED) if pooled else ("from another lane", Source.EXCHANGED)
        )
        result: Term = self.algebra.data[
            self.algebra.family(f"a value {what}", source, node), node, operands, self.lane
        ]
        return result

    def _exchange_known(self, node: SubgroupOp, word: int, mask: Known, _lane: Known, *operands: Known) -> Known:
        """`word`: which 32 bits of a ballot."""
        lanes, size = self.algebra.lanes, self.size
        columns = [spread(value, lanes).tolist() for value in (mask, *operands)]
        results: list[Any] = []
        for start in range(0, lanes, size):
            present, *values = (column[start : start + size] for column in columns)
            results += self._one_subgroup(node, [lane for lane, on in enumerate(present) if on], len(present), values)
        if node.operator == "ballot":
            results = [bits >> 32 * word & 0xFFFFFFFF for bits in results]
        return self.algebra.pack(np.array(results))

    def _one_subgroup(self, node: SubgroupOp, present: list[int], size: int, values: list[list[int]]) -> list[int]:
        name = node.operator
        if not present:
            return [0] * size
        if name == "elect":
            return [int(lane == present[0]) for lane in range(size)]
        own = values[0]
        if name.startswith("shuffle"):
            widths = values[2] if len(values) > 2 else [self.size] * size
            sources = (source_lane(name, lane, values[1][lane], max(widths[lane], 1)) for lane in range(size))
            return [own[source if 0 <= source < size else lane] for lane, source in enumerate(sources)]
        items = [own[lane] for lane in present]
        if name == "ballot":
            return [sum(1 << lane for lane in present if own[lane])] * size
        if name in ("first", "any", "all"):
            return [{"first": items[0], "any": int(any(items)), "all": int(all(items))}[name]] * size
        form, operator = name.split("_", 1)
        table = self.algebra.binary(operator, node.type)
        totals = list(accumulate(items, lambda left, right: table[left, right]))
        if form == "reduce":
            return [totals[-1]] * size
        if form == "exclusive":
            totals.insert(0, wrap(identity(operator, node.type), held_type(node.type)))
        by_lane = dict(zip(present, totals, strict=False))
        return [by_lane.get(lane, 0) for lane in range(size)]
