"""Small edits that often break a correct kernel. Not all do: an array may have slack, and a barrier may be spare."""

from collections.abc import Iterator

from lanewise.engine import Analysis
from lanewise.ir.nodes import Space, Tile
from lanewise.ir.sites import Site
from lanewise.ir.types import Scope
from lanewise.simulate.trace import Arrival, Copies, Event, Touch
from lanewise.source.spans import Edit


def mutants(analysis: Analysis) -> Iterator[tuple[str, Edit]]:
    events = dict.fromkeys(
        event for kernel in analysis.kernels for run in kernel.simulation.runs for event in run.events
    )
    seen = set()
    for event in events:
        for kind, site, template in _changes(event):
            span = site and (site.editable if "{}" in template else site.span)
            if span and (kind, span.key) not in seen:
                seen.add((kind, span.key))
                yield kind, Edit(span, template.format(span.text) + ";" * span.text.endswith(";"))


def _changes(event: Event) -> Iterator[tuple[str, Site | None, str]]:
    if isinstance(event, Arrival) and event.node.waits is not Scope.LANE:
        yield "drop a barrier", event.node.site, ""
    elif isinstance(event, Copies):
        yield "drop a commit or a wait", event.node.site, ""
    elif isinstance(event, Touch) and event.region.space is Space.SHARED:
        if event.region.dimensions:
            yield "halve an array", event.region.dimensions[0], "({}) / 2"
        if isinstance(event.node.shape, Tile):
            yield "add one to a stride", event.node.shape.stride_site, "({}) + 1"
            yield "add one to an offset", event.node.shape.offset_site, "({}) + 1"
