"""The places of a file that synchronise: barriers, a pipeline's instructions and its tensor maps."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import TensorCopy, WarpgroupProduct
from lanewise.queries import pipelines
from lanewise.queries.barriers import explain_barrier_at
from lanewise.queries.origins import Tracer
from lanewise.queries.places import is_barrier, places, spans
from lanewise.queries.subjects import Subject, placed
from lanewise.rules.core.kernel import Kernel
from lanewise.source.spans import Span
from lanewise.views.document import Document


def instructions(kernels: Sequence[Kernel], tracer: Tracer, is_wanted: Callable[[Span], bool]) -> list[Subject]:
    """A kernel's pipeline comes once, at the shortest place that is wanted, after what else is said there."""
    holders: dict[Span, list[Kernel]] = {}
    whole: dict[Span, Kernel] = {}
    maps: dict[Span, tuple[Kernel, ir.Region]] = {}
    for kernel in (each for each in kernels if each.simulation.runs):
        outermost = (next(filter(is_wanted, each), None) for each in kernel.once(spans).values())
        wanted = list(dict.fromkeys(filter(None, outermost)))
        for span in wanted:
            holders.setdefault(span, []).append(kernel)
        if kernel.is_pipelined:
            name = kernel.program.site.span
            for span in [name] if is_wanted(name) else sorted(wanted, key=lambda each: each.end - each.start)[:1]:
                whole.setdefault(span, kernel)
        for region in kernel.program.launch.maps:
            if region.site and is_wanted(region.site.span):
                maps.setdefault(region.site.span, (kernel, region))
    found: list[tuple[Span, Callable[[], Document]]] = [
        *((span, each) for span, own in holders.items() for each in _explanations(own, span, tracer)),
        *((span, partial(pipelines.of_map, *maps[span], span, tracer)) for span in maps),
        *((span, partial(pipelines.of_kernel, kernel, tracer)) for span, kernel in whole.items()),
    ]
    return [Subject(span, partial(_placed, explain, span)) for span, explain in found]


def _explanations(kernels: list[Kernel], span: Span, tracer: Tracer) -> Iterator[Callable[[], Document]]:
    """One statement of PTX may hold several instructions."""
    nodes = kernels[0].once(places)[span]
    steps = [getattr(node, "function", None) for node in nodes]
    if any(map(is_barrier, nodes)):
        yield partial(explain_barrier_at, kernels, span, tracer)
    if any(isinstance(step, TensorCopy) for step in steps):
        yield partial(pipelines.of_copy, kernels[0], span, tracer)
    if any(isinstance(step, WarpgroupProduct) for step in steps):
        yield partial(pipelines.of_product, kernels[0], span, tracer)


def _placed(explain: Callable[[], Document], span: Span) -> Document:
    return placed(explain(), span)
