"""Vector operations together with the values that the simulation saw them take."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from lanewise.ir.nodes import Operation
from lanewise.ir.vectors import Layout, OuterProduct, Product, Slot, VectorOp, VectorSum, Weights
from lanewise.rules.core.grading import Premise
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import defaults, witness_among
from lanewise.simulate.lanes import Lanes, active
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import Executed


class Use(Struct, frozen=True, eq=False):
    """An operation, with one of the layouts that it is given."""

    kernel: Kernel
    node: Operation
    subject: VectorOp
    number: int | None  # The API's, for the layout. None: not known, or the operation has no matrix.
    executions: list[Executed]

    @property
    def weights(self) -> Weights:
        assert not isinstance(self.subject, VectorSum)
        return self.subject.weights

    @property
    def layout(self) -> Layout | None:
        layouts = self.subject.api.layouts
        return layouts[self.number][0] if self.number is not None and self.number in layouts else None

    @property
    def layout_name(self) -> str:
        layouts = self.subject.api.layouts
        return layouts[self.number][1] if self.number is not None and self.number in layouts else str(self.number)

    @property
    def shape(self) -> tuple[int | None, int | None]:
        """Rows and columns, by the operation's own word or else by its vectors."""
        subject, weights = self.subject, self.weights
        if isinstance(subject, OuterProduct):
            return weights.rows or subject.left.length, weights.columns or subject.right.length
        assert isinstance(subject, Product)
        is_plain = subject.interpretation is not None and not subject.interpretation.packed
        return weights.rows or subject.result.length, weights.columns or (subject.input.length if is_plain else None)

    @property
    def lines(self) -> tuple[int, int] | None:
        """Of a row- or column-major matrix: how many rows (or columns) it has in memory, and the bytes of each."""
        (rows, columns), layout, element = self.shape, self.layout, self.weights.interpretation
        if layout is None or layout.optimal or rows is None or columns is None or element is None:
            return None
        count, length = (rows, columns) if layout is Layout.ROW_MAJOR else (columns, rows)
        return count, length * element.component.size

    @property
    def premises(self) -> list[Premise]:
        """For a fault that every execution shows."""
        return defaults(self.kernel, self.subject.defaults)

    def values(self, slot: Slot) -> list[int]:
        """The known ones, least first."""
        return sorted({value for each in self.executions for value in _values(self.kernel, each, slot)})

    def witness(self, slot: Slot, is_faulty: Callable[[int], bool]) -> tuple[int, list[Premise]] | None:
        def offending(execution: Executed) -> list[int]:
            has_layout = _layout_number(self.subject, execution) == self.number
            return list(filter(is_faulty, _values(self.kernel, execution, slot))) if has_layout else []

        if not any(map(offending, self.executions)):
            return None
        found = witness_among(self.kernel, self.node, offending)
        return offending(found.found)[0], found.premises + self.premises


def _layout_number(subject: VectorOp, execution: Executed) -> int | None:
    layout = None if isinstance(subject, VectorSum) else execution.values[Slot.LAYOUT]
    return layout if isinstance(layout, int) else None


def uses(kernel: Kernel) -> Iterator[Use]:
    for node, executions in kernel.simulation.executions.items():
        if not isinstance(node, Operation) or not isinstance(subject := node.subject, VectorOp):
            continue
        by_layout: dict[int | None, list[Executed]] = {}
        for each in executions:
            by_layout.setdefault(_layout_number(subject, each), []).append(each)
        yield from (Use(kernel, node, subject, number, group) for number, group in by_layout.items())


def _values(kernel: Kernel, execution: Executed, slot: Slot) -> list[int]:
    value, origin = execution.values[slot], execution.origins[slot]
    # Unlike an argument that we chose, a workgroup's number is one that a dispatch really has.
    if origin and all(source.origin is Origin.GROUP_ID for source in origin):
        value = execution.samples[slot]
    if isinstance(value, Lanes):
        return [int(each) for each in np.unique(value.array[active(execution.mask, kernel.program.lanes)])]
    return [] if value is None else [value]
