"""What the barrier at a place orders. It is worked out on request, and kept with its kernel."""

from collections.abc import Sequence

from msgspec.structs import replace

from lanewise.engine.status import Status, status_of
from lanewise.infer.orders import Orders, in_quick_runs
from lanewise.ir import nodes as ir
from lanewise.queries import pipelines
from lanewise.queries.origins import Tracer
from lanewise.queries.places import is_barrier, places
from lanewise.rules.core.kernel import Kernel
from lanewise.source.spans import Span
from lanewise.views.barriers import barrier_title, explain_barrier
from lanewise.views.document import Document, code

MAX_KERNELS = 12


def explain_barrier_at(kernels: Sequence[Kernel], span: Span, tracer: Tracer) -> Document:
    """For the first of the kernels that needs it, or else the first that it orders anything in."""
    found: dict[Kernel, Orders] = {}
    for kernel in kernels[:MAX_KERNELS]:
        if tracer.defers(kernel):
            return Document(barrier_title(kernel, _node(kernel, span)), [pipelines.PENDING])
        if (orders := _orders(kernel, span, tracer)) is not None:
            found[kernel] = orders
            if any(not pair.others for pair in orders.pairs):
                break
    if not found:
        return Document(barrier_title(kernels[0], _node(kernels[0], span)), [pipelines.NOT_RUN])
    kernel = max(found, key=lambda each: _weight(found[each]))
    is_checked = all(_is_checked(each, tracer) for each in ([kernel] if _weight(found[kernel])[0] else kernels))
    orders = replace(found[kernel], is_cut_short=True) if len(found) == MAX_KERNELS < len(kernels) else found[kernel]
    document = explain_barrier(kernel, _node(kernel, span), span, orders, is_checked=is_checked)
    if len(kernels) > 1:
        document.blocks.append(f"Shown for {code(kernel.program.name)}, one of {len(kernels)} kernels or variants.")
    return document


def _weight(orders: Orders) -> tuple[bool, bool, bool]:
    return any(not pair.others for pair in orders.pairs) or bool(orders.breach), bool(orders.pairs), orders.was_reached


def _node(kernel: Kernel, span: Span) -> ir.Node:
    return next(filter(is_barrier, kernel.once(places)[span]))


def _orders(kernel: Kernel, span: Span, tracer: Tracer) -> Orders | None:
    known = kernel.once(_known)
    if span not in known:
        own = frozenset(node for node in kernel.once(places)[span] if isinstance(node, ir.Barrier))
        known[span] = (
            pipelines.orders(kernel, span, tracer)
            if kernel.is_pipelined
            else in_quick_runs(kernel, own, tracer.cancelled)
        )
    return known[span]


def _known(kernel: Kernel) -> dict[Span, Orders | None]:
    return {}


def _is_checked(kernel: Kernel, tracer: Tracer) -> bool:
    examined = (each for checked in tracer.analyses for variant in checked.variants for each in variant.examined)
    own = next(each for each in examined if each.kernel is kernel)
    return status_of(own.entry, own.findings, ran=own.ran).status is Status.CHECKED
