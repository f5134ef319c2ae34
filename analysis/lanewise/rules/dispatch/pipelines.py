"""Gives each fault of a pipelined run to its rule, and says what the run left unchecked."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from lanewise.emulate.pipelines.record import Breach, Fatal, Kind, used_early
from lanewise.emulate.shadows import Flaw
from lanewise.findings import Finding, Missing, Proposal
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import Init, TensorCopy, site_of
from lanewise.rules import barrier_protocol, deadlock, invalid_tensor_map, missing_proxy_fence, scrambled_tile
from lanewise.rules.core.grading import Notice, graded, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.launches.pipelines import counts, hazards, orderings, schedules, unencoded
from lanewise.rules.launches.pipelines.depth import chosen, unreached
from lanewise.rules.launches.pipelines.reports import Reporter

_RULES = {
    Kind.PROTOCOL: barrier_protocol.RULE,
    Kind.LAPPED: deadlock.RULE,
    Kind.SCRAMBLED: scrambled_tile.RULE,
    Kind.WRONG_RANK: invalid_tensor_map.RULE,
    Kind.EXITED: "missing-barrier",
    Kind.OVERRUN: "out-of-bounds",
    Kind.MISALIGNED: "misaligned-access",
    Kind.WRONG_SPACE: "invalid-address-space",
    Kind.REGISTERS: "missing-async-wait",
    Kind.DIVERGENT_BARRIER: "divergent-barrier",
    Kind.DIVERGENT_PRODUCT: "divergent-matrix-op",
}


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    if trial.outcome is None or trial.outcome.pipeline is None:
        trial.is_explained = any(invalid_tensor_map.check(kernel))
        return
    reporter, stop = Reporter(kernel, trial), trial.outcome.stop
    trial.is_explained = isinstance(stop, Fatal)
    if stop and isinstance(getattr(stop.node, "function", None), TensorCopy) and (asked := unencoded.request(kernel)):
        trial.is_explained = True
        yield asked
    if stop and stop.doubt and stop.doubt.flaw is Flaw.IN_FLIGHT:
        user = stop.node if getattr(stop.node, "site", None) else stop.doubt.node
        reporter.record.note(used_early(user, stop.doubt))  # type: ignore[arg-type]
    yield from deadlock.in_pipeline(reporter)
    yield from hazards.in_pipeline(reporter)
    yield from missing_proxy_fence.in_pipeline(reporter)
    # A waiter that has lost its place races too, and that says more.
    breaches = [
        each
        for each in reporter.record.breaches.values()
        if each.kind is not Kind.LAPPED or not reporter.record.is_faulty
    ]
    findings = ((each, reporter.of_breach(_RULES[each.kind], each, _fixes(reporter, each))) for each in breaches)
    # As for any access to a buffer, a place that follows from values which we made up is the host's to keep.
    yield from one_for_each_cause(
        (each.kind, found)
        for each, found in findings
        if not (each.is_in_buffer and (found.undecided or trial.is_reduced))
    )
    for node, clause in reporter.record.unchecked.items():
        message = f"This was not fully checked: {clause}."
        yield graded("incomplete-analysis", message, site_of(node).span, [Notice()], cause=message)
    if not stop and trial is kernel.trials[-1]:
        yield from _unreached(kernel, trial)
        yield from _unscheduled(kernel, trial) if trial.outcome.setup.contents is None else ()


def _fixes(reporter: Reporter, breach: Breach) -> Callable[[], Iterable[Proposal]] | None:
    if breach.kind is Kind.REGISTERS:
        return partial(orderings.for_registers, reporter, breach)
    if breach.phase:
        return partial(counts.for_phase, reporter, breach.phase, is_stuck=False)
    inits = [node for node, _ in breach.related if isinstance(getattr(node, "function", None), Init)]
    return partial(orderings.barriers_after, reporter, inits[0], breach.node) if inits else None


def _unscheduled(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    message = "This loop was not fully checked: data decides its trips, and none that we made up repeats it enough."
    for loop in schedules.short_loops(kernel, trial)[:1]:
        yield graded("incomplete-analysis", message, (loop.site or kernel.program.site).span, [Notice()], cause=message)
    message = "This was not fully checked: its shared address or its count depends on a value loaded from memory."
    for node in schedules.steered(kernel)[:1]:
        yield graded("incomplete-analysis", message, site_of(node).span, [Notice()], cause=message)


def _unreached(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    for node, inputs in unreached(kernel, kernel.trials):
        if names := sorted(chosen(trial, inputs)):
            listed = ", ".join(f"`{name}`" for name in names)
            message = (
                f"The values that we chose for {listed} do not reach this instruction: give some that do with --set."
            )
            yield graded(
                "needs-configuration",
                message,
                site_of(node).span,
                [Notice()],
                missing=[Missing("set", name) for name in names],
            )
        elif (
            any(isinstance(each, ir.Access) for each in inputs)
            and trial.outcome
            and trial.outcome.setup.contents is None
        ):
            message = "This instruction was not checked: the data that we made up does not reach it."
            yield graded("incomplete-analysis", message, site_of(node).span, [Notice()], cause=message)
