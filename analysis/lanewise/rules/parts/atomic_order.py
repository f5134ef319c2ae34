"""The part of `missing-barrier` that is about atomics alone: a counter is cleared, added to and read, in order."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, product
from operator import or_
from typing import Literal, TypeAlias

from lanewise.findings import Finding
from lanewise.ir.nodes import Access, Const, If, Loop, Node
from lanewise.ir.types import Scope
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.parts.possible_races import possible_race
from lanewise.simulate.lanes import active
from lanewise.simulate.trace import Arrival, Event, Gap, Reach, Scatter, Touch

Use: TypeAlias = Touch | Scatter | Reach
Step: TypeAlias = Literal["sets", "updates", "reads"]

_IN_ORDER = {("sets", "updates"), ("updates", "reads")}
MAX_USES = 16  # Of one access between two barriers, that are compared in pairs.


def out_of_turn(kernel: Kernel) -> Iterator[Finding]:
    steps = {node: step for node in kernel.simulation.shared_accesses if (step := _step(kernel, node))}
    if len(set(steps.values())) < 2:
        return
    runs = (groupby(run.events, _may_order) for run in kernel.simulation.runs)
    stretches = dict.fromkeys(tuple(dict.fromkeys(events)) for run in runs for is_fence, events in run if not is_fence)
    found: dict[Access, Finding] = {}
    for stretch in stretches:
        uses: dict[Access, list[Use]] = {}
        for event in stretch:
            if isinstance(event, Use) and event.node in steps:
                uses.setdefault(event.node, []).append(event)
        for number, later in enumerate(uses):
            for earlier in list(uses)[:number]:
                is_pair = later not in found and (steps[earlier], steps[later]) in _IN_ORDER
                if is_pair and _meet(kernel, uses[earlier], uses[later]):
                    found[later] = _finding(kernel, earlier, later, steps, uses[later][0].region.name)
    yield from {finding.span.key: finding for finding in found.values()}.values()


def _step(kernel: Kernel, node: Access) -> Step | None:
    """None for what lanes signal each other with: a swap, or a read that steers."""
    if node.kind != "atomic" or node.operator == "compare":
        return None
    if node.value is None:
        return None if node in kernel.once(_steering) else "reads"
    is_idle = node.operator in ("+", "|") and isinstance(node.value, Const) and node.value.value == 0
    return "sets" if node.replaces else "updates" if node.operator and not is_idle else None


def _steering(kernel: Kernel) -> set[Node]:
    return kernel.dataflow.sources(node.condition for node in kernel.dataflow.nodes if isinstance(node, If | Loop))


def _may_order(event: Event) -> bool:
    if isinstance(event, Arrival):
        node = event.node
        return node.waits is not Scope.LANE and (node.orders is not Scope.LANE or node.unfenced is not None)
    return isinstance(event, Gap) and event.barrier


def _meet(kernel: Kernel, earlier: Sequence[Use], later: Sequence[Use]) -> bool:
    """Whether two lanes do, at one place. Where data picks the place, the other side must cover the array."""
    region, ordering = earlier[0].region, kernel.ordering
    if region is not later[0].region:
        return False
    first, second = ([each for each in side if isinstance(each, Touch) and each.fits] for side in (earlier, later))
    if first and second:
        return any(
            not conflict.within_subgroup or ordering.conflicts.lanes_within(one, other, conflict)
            for one, other in product(first[:MAX_USES], second[:MAX_USES])
            for conflict in ordering.conflicts.overlaps(one, other)
        )
    covered = reduce(or_, (ordering.footprints[each] for each in first or second), 0)
    lanes = {lane for mask in {each.mask for each in (*earlier, *later)} for lane in active(mask, kernel.program.lanes)}
    return covered.bit_count() == region.size and len(lanes) > 1


def _finding(kernel: Kernel, earlier: Access, later: Access, steps: dict[Access, Step], name: str) -> Finding:
    message = (
        f"This {steps[later]} `{name}`, which other lanes may still {steps[earlier][:-1]} at line "
        f"{earlier.site.span.line}, with no barrier between. Both are atomic, but the result depends on their order."
    )
    return possible_race(kernel, message, earlier, later, f"this {steps[earlier]} `{name}`")
