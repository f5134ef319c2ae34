"""Offsets and strides of cooperative-vector operations."""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.sites import Site
from lanewise.ir.vectors import Demands, Product, Slot, VectorSum
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.vectors.uses import Use, uses


def misaligned_access(kernel: Kernel) -> Iterator[Finding]:
    for use in uses(kernel):
        demands = use.subject.api.demands
        if demands is None:
            continue
        for slot, needed, what, site in _alignments(use, demands):
            if found := use.witness(slot, lambda value: value % needed != 0):  # noqa: B023
                value, premises = found
                message = (
                    f"{what} is {value:,} bytes; {demands.source} needs a multiple of {needed}. "
                    f"The next legal one is {-(-value // needed) * needed:,}."
                )
                yield graded("misaligned-access", message, (site or use.node.site).span, premises)


def _alignments(use: Use, demands: Demands) -> Iterator[tuple[Slot, int, str, Site | None]]:
    subject = use.subject
    if isinstance(subject, VectorSum):
        yield Slot.OFFSET, demands.sum_alignment, "The offset of the sum", subject.target.offset_site
        return
    yield Slot.OFFSET, demands.matrix_alignment, "The matrix's offset", subject.weights.offset_site
    if use.layout is not None and not use.layout.optimal:
        yield Slot.STRIDE, demands.stride_alignment, "The matrix's stride", subject.weights.stride_site
    if isinstance(subject, Product) and subject.bias is not None:
        yield Slot.BIAS_OFFSET, demands.bias_alignment, "The bias's offset", subject.bias.offset_site
