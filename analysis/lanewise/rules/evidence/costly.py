"""Finds the accesses that the rules about cost report, and grades them."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from msgspec import Struct, structs

from lanewise.findings import Finding, Fix, Proposal, Related, Severity
from lanewise.hardware.tiles import MATRIX_ROWS
from lanewise.ir.nodes import Rows, Space, Tile
from lanewise.ir.sites import Site
from lanewise.memory.costs import Cost, CostModel
from lanewise.memory.pricing import Prices
from lanewise.rules.core import grading
from lanewise.rules.core.grading import Premise, Unsure, Waste
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.lanes import Lanes, spread
from lanewise.simulate.trace import Touch

# So few lanes cannot waste much, and are mostly bookkeeping: a leader's store, the tail of a reduction.
HANDFUL = 4


class Costly(Struct, frozen=True, eq=False):
    """The worst execution at one place in the source."""

    touch: Touch
    cost: Cost
    premises: tuple[Premise, ...]

    @property
    def severity(self) -> Severity:
        return grading.severity(self.premises)


def prices(kernel: Kernel) -> Prices:
    return kernel.once(_prices)


def _prices(kernel: Kernel) -> Prices:
    return Prices(kernel.simulation, CostModel.of(kernel.program, kernel.target), kernel.sound_touches)


def costly_sites(kernel: Kernel, space: Space) -> Iterator[Costly]:
    """Each place in the source that costs at least twice its ideal. Of its inlined copies, the gravest."""
    priced = prices(kernel)
    by_site: dict[Site, list[Costly]] = {}
    for node in kernel.simulation.touches:
        alone = priced.alone(node) if node.region is None or node.region.space is space else None
        if alone and alone[0].region.space is space and reportable(alone[1]):
            worst = priced.worst(node)
            if worst and reportable(worst[1]):
                by_site.setdefault(node.site, []).append(graded(kernel, *worst))
    return (max(copies, key=_seriousness) for copies in by_site.values())


def graded(kernel: Kernel, touch: Touch, cost: Cost) -> Costly:
    waste = Waste(cost.ratio, repeated=touch.node.shape is not None or prices(kernel).neighbours.in_loop(touch.node))
    # Data may idle most of the lanes; and of several strides from the host, one is usually 1.
    return Costly(touch, cost, (waste, Unsure()) if touch.maybe is not None or len(touch.supposed) > 1 else (waste,))


def reportable(cost: Cost) -> bool:
    return cost.excessive and cost.lanes > HANDFUL


def is_out_of_proportion(fix: Fix, grade: Severity) -> bool:
    """A cost that is only a hint is worth one edit, such as a pitch, and not a change to every index."""
    return grade is Severity.HINT and len(fix.edits) > 1


def findings(
    rule: str,
    model: CostModel,
    sites: Iterable[Costly],
    describe: Callable[[Costly], str | None],
    propose: Callable[[Costly], Iterable[Proposal]] | None = None,
) -> Iterator[Finding]:
    """One for each array and pattern, at its gravest place. `describe` gives None where nothing can be done."""
    groups: dict[Hashable, list[Costly]] = {}
    for site in sites:
        groups.setdefault((site.touch.region, _pattern(model, site)), []).append(site)
    for group in groups.values():
        first = max(group, key=_seriousness)
        if (message := describe(first)) is None:
            continue
        span = first.touch.node.site.span
        others = {each.touch.node.site.span: each for each in group if each is not first}
        others.pop(span, None)
        related = tuple(
            Related(place, f"this {each.touch.node.kind} has the same pattern: {each.cost.times} times its ideal")
            for place, each in others.items()
        )
        proposer = propose and partial(propose, first)
        finding = grading.graded(rule, message, span, first.premises, related=related, propose=proposer)
        yield structs.replace(finding, echoes=tuple(others))


def _seriousness(site: Costly) -> tuple[Severity, bool, float]:
    return site.severity, site.touch.maybe is None, site.cost.ratio


def _pattern(model: CostModel, site: Costly) -> Hashable:
    """The distances between neighbouring lanes, or between the rows of a matrix."""
    touch, first = site.touch, site.cost.subgroup * model.subgroup_size
    shape = touch.node.shape
    lanes = slice(first, first + (MATRIX_ROWS * shape.matrices if isinstance(shape, Rows) else model.subgroup_size))
    values = spread(touch.stride if isinstance(shape, Tile) else touch.address, model.lanes)[lanes]
    if isinstance(touch.mask, Lanes):
        values = values[touch.mask.array[lanes] != 0]
    if isinstance(shape, Tile):
        return int(values[0]), shape.column_major, shape.matrix.component.bits
    return frozenset((values[1:] - values[:-1]).tolist())


def caveats(model: CostModel, touch: Touch) -> str:
    """What a cost rests on, to follow the figure."""
    supposed = ", ".join(f"`{name}`" for name in touch.supposed)
    notes = [
        "an estimate" if model.estimated(touch) else "documented, not measured" * model.is_from_documents(touch),
        supposed and f"taking {supposed} as large and aligned",
        "" if touch.maybe is None else "if the data lets every lane through",
    ]
    return f" ({'; '.join(filter(None, notes))})" if any(notes) else ""
