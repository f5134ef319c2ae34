"""The memory accesses of a file, each with its cost: as inlay labels and as JSON. Cheap enough for every edit."""

from collections.abc import Iterable

from msgspec import Struct

from lanewise.ir.nodes import Access, Region, Space
from lanewise.memory.costs import Cost, CostModel
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.costly import prices
from lanewise.simulate.trace import Touch
from lanewise.source.spans import Span


class AccessView(Struct, frozen=True, eq=False):
    """A load or a store as written, and its dearest execution, with any neighbours that it is costed with."""

    kernel: Kernel
    model: CostModel
    node: Access
    span: Span
    space: Space
    resolved: bool
    touch: Touch | None
    cost: Cost | None

    @property
    def region(self) -> Region | None:
        return self.touch.region if self.touch else self.node.region

    @property
    def excess(self) -> float:
        """Its cost as a multiple of the ideal, or 0 if that is not known."""
        return self.cost.ratio if self.cost else 0

    @property
    def label(self) -> str | None:
        """For an inlay hint: "8x conflict", "4 of 4 sectors". A leading "~" marks an estimate."""
        cost = self.cost
        if cost is None or self.touch is None:
            return None if self.resolved or self.space is Space.GLOBAL else "unresolved"
        mark = "~" if self.model.estimated(self.touch) else ""
        if self.space is Space.GLOBAL:
            return f"{mark}{cost.ideal} of {cost.actual} sector{'s' if cost.actual > 1 else ''}"
        return f"{mark}{cost.times}x conflict" if cost.actual > cost.ideal else f"{mark}no conflict"

    def record(self) -> dict[str, object]:
        """An entry of `inspect`'s JSON. A cost that does not apply, or is not known, is null."""
        file, cost = self.span.file, self.cost
        (line, column), (end_line, end_column) = file.position(self.span.start), file.position(self.span.end)
        shared, other = (cost, None) if self.space is Space.SHARED else (None, cost)
        return {
            "path": file.path,
            "line": line,
            "column": column,
            "end_line": end_line,
            "end_column": end_column,
            "space": self.space.value,
            "kind": "load" if self.node.kind == "load" else "store",
            "resolved": self.resolved,
            "wavefronts": shared and shared.actual,
            "ideal_wavefronts": shared and shared.ideal,
            "sectors": other and other.actual,
            "ideal_sectors": other and other.ideal,
            "merged": cost.count if cost else 1,
            "estimated": bool(cost and self.touch and self.model.estimated(self.touch)),
            "array": self.region and self.region.name,
            "kernel": self.kernel.program.name,
        }


def access_views(kernels: Iterable[Kernel]) -> list[AccessView]:
    """In reading order. Where calls, variants or instantiations share an access, the dearest stands for all."""
    groups: dict[object, list[AccessView]] = {}
    for kernel in kernels:
        for view in _views(kernel):
            groups.setdefault((view.span.key, view.node.kind, view.space), []).append(view)
    dearest = (max(views, key=_rank) for views in groups.values())
    return sorted(dearest, key=lambda view: (view.span.key, view.node.kind))


def _views(kernel: Kernel) -> Iterable[AccessView]:
    simulation = kernel.simulation
    priced = prices(kernel)
    shared = set(simulation.shared_accesses)
    for node in dict.fromkeys([*simulation.shared_accesses, *simulation.touches, *simulation.unresolved]):
        touches = simulation.touches.get(node, [])
        # A faulty access has no price, but its lanes are still worth seeing.
        touch, cost = priced.worst(node) or priced.model.worst(touches) or (touches[0] if touches else None, None)
        region = touch.region if touch else node.region
        space = region.space if region else Space.SHARED if node in shared else Space.GLOBAL
        if space is not Space.CONSTANT:
            resolved = bool(touches) and node not in simulation.unresolved
            yield AccessView(kernel, priced.model, node, node.site.span, space, resolved, touch, cost)


def _rank(view: AccessView) -> tuple[bool, float, int]:
    cost = view.cost
    return view.touch is not None, view.excess, cost.actual if cost else 0
