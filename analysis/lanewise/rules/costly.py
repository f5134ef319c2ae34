"""Finds the accesses that the rules about cost report."""

from collections.abc import Iterator

from lanewise.findings import Severity
from lanewise.ir.nodes import Space
from lanewise.ir.sites import Site
from lanewise.memory.costs import Cost, CostModel
from lanewise.rules.kernel import Kernel
from lanewise.simulate.trace import Touch

# So few lanes cannot waste much, and are mostly bookkeeping: a leader's store, the tail of a reduction.
HANDFUL = 4


def costly_sites(kernel: Kernel, model: CostModel, space: Space) -> Iterator[tuple[Touch, Cost]]:
    """For each place in the source, its worst execution, if that costs at least twice its ideal."""
    by_site: dict[Site, list[Touch]] = {}
    for node, touches in kernel.simulation.touches.items():
        if node.region is None or node.region.space is space:
            # An overrun, or a matrix access that lanes disagree on, is a fault and has no cost.
            sound = kernel.sound_touches(node) if node.shape else touches
            by_site.setdefault(node.site, []).extend(each for each in sound if each.fits and each.region.space is space)
    for touches in by_site.values():
        worst = model.worst(touches)
        if worst and reportable(worst[1]):
            yield worst


def reportable(cost: Cost) -> bool:
    return cost.excessive and cost.lanes > HANDFUL


def severity(touch: Touch) -> Severity:
    """Data may idle most of the lanes; and of several strides from the host, one is usually 1."""
    return Severity.WARNING if touch.maybe is None and len(touch.supposed) <= 1 else Severity.HINT


def caveats(model: CostModel, touch: Touch) -> str:
    """What a cost rests on, to follow the figure."""
    supposed = ", ".join(f"`{name}`" for name in touch.supposed)
    notes = [
        "an estimate" if model.estimated(touch) else "",
        supposed and f"taking {supposed} as large and aligned",
        "" if touch.maybe is None else "if the data lets every lane through",
    ]
    return f" ({'; '.join(filter(None, notes))})" if any(notes) else ""
