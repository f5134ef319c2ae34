"""`out-of-bounds` and `misaligned-access`, where a whole launch shows them."""

from collections.abc import Iterator

from lanewise.emulate.faults import Misaligned, OutOfBounds
from lanewise.emulate.shadows import Flaw
from lanewise.findings import Finding
from lanewise.ir.functions import WithBits
from lanewise.ir.nodes import Access, Assign, Checked, Computed, Space
from lanewise.ir.types import Array
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, Harmless, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial, lane_name
from lanewise.rules.core.wording import element_of, verb
from lanewise.rules.launches.grounds import premises_of, rests_on_guesses, steering_buffer

RULE = "out-of-bounds"


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    overruns = [each for each in trial.faults(OutOfBounds) if not rests_on_guesses(kernel, trial, each.node)]
    # A lane that lacks its guard overruns in every buffer.
    firsts = (
        next(other for other in overruns if other.region is each.region or other.lane == each.lane) for each in overruns
    )
    yield from one_for_each_cause(zip(firsts, (_of_overrun(kernel, trial, each) for each in overruns), strict=True))
    for odd in trial.faults(Misaligned):
        if odd.node.alignment and not rests_on_guesses(kernel, trial, odd.node):
            message = (
                f"In {lane_name(odd.lane)}, this {verb(odd.node)} byte {odd.offset:,} of `{odd.region.name}`;"
                f" {odd.node.alignment.source} needs a multiple of {odd.node.alignment.bytes}.{trial.sizes()}"
            )
            premises = [*premises_of(kernel, trial, [odd.node]), *[Avoidable()] * (not odd.node.alignment.is_always)]
            yield fault(kernel, "misaligned-access", message, [odd.node], premises)
    stop = trial.outcome and trial.outcome.stop
    if stop and isinstance(node := stop.node, Checked) and not rests_on_guesses(kernel, trial, node):
        message = f"This index leaves `{node.name}`, which has {node.count} elements.{trial.sizes()}"
        yield fault(kernel, RULE, message, [node], premises_of(kernel, trial, [node]))
    if stop and isinstance(node := stop.node, Computed) and isinstance(pun := node.function, WithBits) and pun.variable:
        write = next(each for each in kernel.dataflow.nodes if isinstance(each, Assign) and each.value is node)
        loads = (each for each in kernel.dataflow.sources(node.operands[1:2]) if isinstance(each, Access))
        if not any(loads) and not rests_on_guesses(kernel, trial, write):
            message = (
                f"This store through a cast leaves `{pun.variable}`, which has {node.type.size} bytes.{trial.sizes()}"
            )
            yield fault(kernel, RULE, message, [write], premises_of(kernel, trial, []), at=pun.site)
    if (compared := trial.comparison) and len(compared.between_rows) and not steering_buffer(kernel, trial):
        yield from _between_rows(kernel, trial, int(compared.between_rows[0]))


def _of_overrun(kernel: Kernel, trial: Trial, overrun: OutOfBounds) -> Finding:
    assert trial.outcome is not None
    node, region, premises = overrun.node, overrun.region, premises_of(kernel, trial, [overrun.node])
    views = trial.views_of(region)
    name, unit = (
        (views[0].view.name, views[0].view.element.size) if views else (region.name, element_of(region).size or 1)
    )
    sizes = f" ({' x '.join(map(str, views[0].sizes))})" if views and len(views[0].sizes) > 1 else ""
    is_pointer = views and isinstance(region.type, Array)  # It may lead into the middle of its memory.
    start, end = (views[0].view.offset, views[0].end) if is_pointer else (0, overrun.size)
    outside = overrun.offset if overrun.offset < start else max(overrun.offset, end)  # A wide access may begin inside.
    message = (
        f"In {lane_name(overrun.lane)}, this {verb(node)} element {(outside - start) // unit:,};"
        f" `{name}` has {(end - start) // unit:,}{sizes}.{trial.sizes()}"
    )
    is_near = overrun.is_near and region.space is not Space.SHARED
    is_dropped = not trial.outcome.stop and all(doubt.node is not node for doubt, _ in trial.uses(Flaw.OUT_OF_BOUNDS))
    if node.kind == "load" and is_near and is_dropped and not any(trial.uses(Flaw.UNWRITTEN)):
        premises.append(Harmless("What it reads there reaches no output."))
    return fault(kernel, RULE, message, [node], premises)


def _between_rows(kernel: Kernel, trial: Trial, offset: int) -> Iterator[Finding]:
    assert trial.outcome is not None and trial.comparison is not None
    view = trial.comparison.output.view
    if author := trial.author(view.region, offset):
        node, lane = author
        message = f"In {lane_name(lane)}, this writes byte {offset:,} of `{view.name}`, which lies between its rows."
        yield fault(kernel, RULE, message + trial.sizes(), [node], premises_of(kernel, trial, [node]))
