"""`missing-barrier` and `missing-async-wait`, for two accesses to shared memory that a pipeline leaves unordered."""

from collections.abc import Iterator
from functools import partial

from lanewise.emulate.pipelines.record import Agent, Excuse, Hazard, Party
from lanewise.findings import Finding
from lanewise.rules.core.grading import one_for_each_cause
from lanewise.rules.launches.pipelines.orderings import waits_for
from lanewise.rules.launches.pipelines.reports import Reporter

_WAITS = {
    Agent.COPY: "no `cp.async.wait_group` or mbarrier that covers it",
    Agent.BULK: "no `cp.async.bulk.wait_group` of the thread that issued it",
    Agent.PRODUCT: "no `wgmma.wait_group` that covers it",
}
EXCUSES = {
    None: "",
    Excuse.LOCK_STEP: "They are ordered only while the lanes of a warp keep in step: add `__syncwarp()`.",
    Excuse.WARPGROUP: "On an H200 a `wgmma` waits for all four warps, but PTX does not promise that: add a barrier.",
    Excuse.COPY: "PTX asks for the fence, though an H200 does without it after `cp.async`.",
}


def in_pipeline(reporter: Reporter) -> Iterator[Finding]:
    hazards = (each for each in reporter.record.hazards.values() if not each.lacks_only_fence)
    yield from one_for_each_cause((_cause(each), _finding(reporter, each)) for each in hazards)


def _cause(hazard: Hazard) -> object:
    """The stages of a ring and their operands lack the same wait."""
    return hazard.earlier.agent, hazard.earlier.writes, hazard.later.agent


def _finding(reporter: Reporter, hazard: Hazard) -> Finding:
    earlier, later = hazard.earlier, hazard.later
    first, second = described(reporter, earlier, "the"), described(reporter, later, "this")
    start = f"{second} {verb(later)} {reporter.spot(hazard.spot, later.who)}"
    related = [(earlier.node, f"this {verb(earlier)} it")]
    unless = EXCUSES[hazard.excuse]
    if earlier.agent is Agent.LANE:
        message = f"{start}, which {first} {verb(earlier)} at {reporter.line(earlier.node)}, with no barrier between."
        return reporter.finding("missing-barrier", message, [earlier.node, later.node], related, unless)
    lacking = (
        f"no wait for that phase of {reporter.spot(earlier.barrier, later.who)}"
        if earlier.barrier
        else _WAITS[earlier.agent]
    )
    doing = "writing" if earlier.writes else "reading"
    message = (
        f"{start} while {first} at {reporter.line(earlier.node)} may still be {doing} it: {lacking} is sure to"
        " come between."
    )
    propose = None if earlier.barrier else partial(waits_for, reporter, hazard)
    return reporter.finding("missing-async-wait", message, [earlier.node, later.node], related, unless, propose)


def described(reporter: Reporter, party: Party, article: str) -> str:
    if party.agent is Agent.LANE and party.who:
        return reporter.lanes(party.who)
    return f"{article} {party.agent}" + (f" of {reporter.lanes(party.who)}" if party.who else "")


def verb(party: Party) -> str:
    return "writes" if party.writes else "reads"
