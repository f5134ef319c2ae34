"""Vector operations together with the values that the simulation saw them take."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from lanewise.ir.nodes import Operation
from lanewise.ir.vectors import Layout, OuterProduct, Product, Slot, VectorOp, VectorSum, Weights
from lanewise.rules.claims import Claim, claim_for_events, claim_with
from lanewise.rules.kernel import Kernel
from lanewise.simulate.lanes import Lanes, active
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
    def claim(self) -> Claim:
        """For a fault that every execution shows."""
        return claim_with(self.kernel, self.subject.defaults)

    def values(self, slot: Slot) -> list[int]:
        """The known ones, least first."""
        return sorted({value for each in self.executions for value in _values(self.kernel, each, slot)})

    def witness(self, slot: Slot, is_faulty: Callable[[int], bool]) -> tuple[int, Claim] | None:
        faults = {
            each: value
            for each in self.executions
            if (value := next(filter(is_faulty, _values(self.kernel, each, slot)), None)) is not None
        }
        if not faults:
            return None
        execution, claim = claim_for_events(self.kernel, self.node, list(faults))
        assert isinstance(execution, Executed)
        return faults[execution], min(claim, self.claim, key=lambda each: each.severity)


def uses(kernel: Kernel) -> Iterator[Use]:
    for node, executions in kernel.simulation.executions.items():
        if not isinstance(node, Operation) or not isinstance(subject := node.subject, VectorOp):
            continue
        by_layout: dict[int | None, list[Executed]] = {}
        for each in executions:
            layout = None if isinstance(subject, VectorSum) else each.values[Slot.LAYOUT]
            by_layout.setdefault(layout if isinstance(layout, int) else None, []).append(each)
        yield from (Use(kernel, node, subject, number, group) for number, group in by_layout.items())


def _values(kernel: Kernel, execution: Executed, slot: Slot) -> list[int]:
    value, origin = execution.values[slot], execution.origins[slot]
    # Unlike an argument that we chose, a workgroup's number is one that a dispatch really has.
    if origin and all(name.startswith("workgroup ") for name in origin.split(", ")):
        value = execution.samples[slot]
    if isinstance(value, Lanes):
        return [int(each) for each in np.unique(value.array[active(execution.mask, kernel.program.lanes)])]
    return [] if value is None else [value]
