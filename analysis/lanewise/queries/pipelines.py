"""Asks the record of a pipelined run. The emulator is imported only then, since that takes time to load."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from lanewise.infer.orders import Orders
from lanewise.ir import nodes as ir
from lanewise.queries.origins import Tracer
from lanewise.queries.places import Instruction, is_barrier, places, spans
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural
from lanewise.source.spans import Span
from lanewise.views.document import Document, code
from lanewise.views.tensor_maps import Landing, explain_map

if TYPE_CHECKING:
    from lanewise.infer.pipeline_orders import OrderingRuns
    from lanewise.rules.launches.pipelines.reports import Reporter

PENDING = "This is still being worked out. Hover again in a moment."
NOT_RUN = "No run of the pipeline got through this. The kernel's findings and status say why."


def of_kernel(kernel: Kernel, tracer: Tracer) -> Document:
    title = f"Pipeline of {code(kernel.program.name)}"
    return Document(title, [PENDING]) if tracer.defers(kernel) else kernel.once(_pipeline, title)


def of_product(kernel: Kernel, span: Span, tracer: Tracer) -> Document:
    if tracer.defers(kernel):
        return Document("wgmma", [PENDING])
    from lanewise.views.descriptors import explain_wgmma

    reporter = kernel.once(_reporter)
    return (reporter and explain_wgmma(reporter, _nodes(reporter, span))) or Document("wgmma", [NOT_RUN])


def of_value(kernels: Iterable[Kernel], span: Span, title: str, bits: int) -> Document | None:
    """If it is a descriptor."""
    from lanewise.views.descriptors import explain_descriptor

    reporters = filter(None, (kernel.once(_reporter) for kernel in kernels))
    return next(filter(None, (explain_descriptor(each, span, title, bits) for each in reporters)), None)


def of_map(kernel: Kernel, region: ir.Region, span: Span, tracer: Tracer) -> Document:
    title = f"tensor map {code(region.name)}"
    if tracer.defers(kernel):
        return Document(title, [PENDING])
    return explain_map(title, region, kernel.program.launch.maps[region], chosen(kernel), span, None)


def of_copy(kernel: Kernel, span: Span, tracer: Tracer) -> Document:
    """In a wrapper it may have several maps, and the first speaks for them."""
    if tracer.defers(kernel):
        return Document("tensor copy", [PENDING])
    from lanewise.emulate.pipelines.memory import address_in_window

    reporter = kernel.once(_reporter)
    nodes = [node for node in _nodes(reporter, span) if isinstance(node, ir.Computed)] if reporter else []
    boxes = [(node, *each) for node in nodes if reporter for each in reporter.record.boxes.get(node, {}).items()]
    if not (reporter and boxes):
        has_run = reporter is not None and not reporter.record.reached.isdisjoint(nodes)
        return Document(
            "tensor copy", ["Its tensor map is not one that we saw the host encode." if has_run else NOT_RUN]
        )
    node, (ran, _), spots = boxes[0]
    # The run may be of a twin with smaller sizes, and the map that the user wants is the host's.
    region, encoding = next(each for each in kernel.program.launch.maps.items() if each[0].name == ran.name)
    spot, is_store = min(spots, key=lambda each: (each.rank, each.offset)), len(node.operands) == 3
    more = len({each.offset for each in spots}) - 1
    words = f"The box lies at {reporter.spot(spot)}" + f", and at {plural(more, 'more place')}" * bool(more) + "."
    if others := list(dict.fromkeys(code(each.name) for _, (each, _), _ in boxes if each is not ran)):
        words += f" This also copies through {', '.join(others)}."
    title = f"tensor {'store to' if is_store else 'load from'} {code(region.name)}"
    at = Landing(address_in_window(spot), words, is_store)
    return explain_map(title, region, encoding, chosen(kernel), span, at)


def orders(kernel: Kernel, span: Span, tracer: Tracer) -> Orders | None:
    """None: it was not run."""
    if (reporter := kernel.once(_reporter)) is None:
        return None
    own = frozenset(filter(is_barrier, _nodes(reporter, span)))
    others: dict[Span, set[Instruction]] = {}
    for node, (outermost, *_) in reporter.kernel.once(spans).items():
        if is_barrier(node) and node not in own:
            others.setdefault(outermost, set()).add(node)
    nearest = sorted(others, key=lambda each: (abs(each.start - span.start), each.key))
    return kernel.once(_ordering_runs, reporter).orders(
        own, [frozenset(others[each]) for each in nearest], tracer.cancelled
    )


def chosen(kernel: Kernel) -> Mapping[str, float]:
    """The values that its run gave to the arguments that are open."""
    reporter = kernel.once(_reporter)
    return reporter.trial.choice.arguments if reporter else {}


def _nodes(reporter: "Reporter", span: Span) -> list[Instruction]:
    """Those of the kernel that ran, which may be a twin."""
    return next((nodes for each, nodes in reporter.kernel.once(places).items() if each.key == span.key), [])


def _reporter(kernel: Kernel) -> "Reporter | None":
    """Of a run that deadlocks, or else of the one that went deepest."""
    from lanewise.rules.launches.pipelines.reports import Reporter

    ran = [Reporter(kernel.as_run_in(each), each) for each in kernel.trials if each.outcome and each.outcome.pipeline]
    return max(ran, key=lambda each: (each.record.deadlock is not None, len(each.record.waits)), default=None)


def _pipeline(kernel: Kernel, title: str) -> Document:
    from lanewise.views.pipelines import explain_pipeline

    reporter = kernel.once(_reporter)
    return explain_pipeline(title, reporter) if reporter else Document(title, [NOT_RUN])


def _ordering_runs(kernel: Kernel, reporter: "Reporter") -> "OrderingRuns":
    from lanewise.infer.pipeline_orders import OrderingRuns

    return OrderingRuns(reporter)
