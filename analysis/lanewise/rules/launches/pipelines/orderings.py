"""Fixes that add what would order two accesses: a wait for a group, or a fence."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from lanewise.emulate.pipelines.record import Agent, Breach, Hazard, Source
from lanewise.findings import Basis, Fix, Proposal
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import Commit, Queue, WaitGroups, WarpgroupProduct, context_of, site_of
from lanewise.ir.sites import Context, Site, chain
from lanewise.rules.core.circumstances import calls_around
from lanewise.rules.edits.insertion import insert_after, insert_before
from lanewise.rules.edits.waits import inline_ptx, shorter_waits
from lanewise.rules.launches.pipelines.reports import Reporter
from lanewise.source.scanning import code_in

MAX_PLACES = 3
_COMMITS = {Queue.PRODUCTS: "wgmma.commit_group.sync.aligned;", Queue.STORES: "cp.async.bulk.commit_group;"}
_WAITS = {Queue.PRODUCTS: "wgmma.wait_group.sync.aligned 0;", Queue.STORES: "cp.async.bulk.wait_group.read 0;"}
_QUEUES = {Agent.PRODUCT: Queue.PRODUCTS, Agent.BULK: Queue.STORES}
_CONDITIONAL = re.compile(r"#\s*if|\bif\s+constexpr\b")
_TOO_NEW = "it may be compiled for an architecture that lacks it"
_STALLS = "a guess at where the wait belongs, and it may stall the pipeline"


def fences_for(reporter: Reporter, hazard: Hazard) -> Iterator[Proposal]:
    """In the issuer, a fence changes no result, and is compiled only along with the instruction after it."""
    statement, kernel = inline_ptx("fence.proxy.async.shared::cta;"), reporter.kernel
    own, others = _parted(reporter, hazard.earlier.node, hazard.later.node)
    around = [each.site.span for each in chain(context_of(hazard.later.node))]
    routines = [each for each in kernel.program.routines if any(map(each.site.span.holds, around))]
    left_out = kernel.left_out_of(routines)
    for context in others[:MAX_PLACES]:
        reached = [context.site.span, *(each.site.span for each in routines[1:])]
        has_fallback = any(extent.holds(span) for extent in reached for span in left_out)
        is_conditional = has_fallback or _CONDITIONAL.search(code_in(context.site.span))
        fix = replace(insert_before(context, statement), caveat=_TOO_NEW if is_conditional else "")
        yield Proposal(fix, Basis.CONTROL_FLOW, family="fence")
    for context in (each for each in own[:1] if each.in_braces):
        yield Proposal(replace(insert_after(context, statement), caveat=_TOO_NEW), Basis.CONTROL_FLOW, family="fence")


def barriers_after(reporter: Reporter, init: Source, user: Source) -> Iterator[Proposal]:
    own, _ = _parted(reporter, init, user)
    barriers = ["__syncthreads();", inline_ptx("barrier.cluster.arrive; barrier.cluster.wait;")]
    for statement in barriers[: 1 + reporter.has_blocks]:
        fix = replace(insert_after(own[0], statement), caveat="every thread must reach it")
        yield from [Proposal(fix, family="barrier")] if own[0].in_braces else ()


def waits_for(reporter: Reporter, hazard: Hazard) -> Iterator[Proposal]:
    """The wait for an mbarrier needs a parity that only the author knows."""
    earlier = hazard.earlier
    if earlier.barrier is None and earlier.agent in _QUEUES:
        yield from _waits(reporter, _QUEUES[earlier.agent], earlier.node, hazard.later.node)
    elif earlier.agent is Agent.COPY:
        own, _ = _parted(reporter, earlier.node, hazard.later.node)
        yield from _guesses(insert_after(each, inline_ptx("cp.async.wait_all;")) for each in own[:1] if each.in_braces)


def for_registers(reporter: Reporter, breach: Breach) -> Iterator[Proposal]:
    if breach.related:
        yield from _waits(reporter, Queue.PRODUCTS, breach.related[0][0], breach.node)
    elif isinstance(getattr(breach.node, "function", None), WarpgroupProduct):
        statement, caveat = inline_ptx("wgmma.fence.sync.aligned;"), "all four warps must reach it together"
        for context in _statements(reporter, breach.node)[::-1][:MAX_PLACES][::-1]:
            yield Proposal(replace(insert_before(context, statement), caveat=caveat), family="fence")


def _waits(reporter: Reporter, queue: Queue, issued: Source, user: Source) -> Iterator[Proposal]:
    """The cheapest first: just before the use, a wait that is there already, and then straight after the issue."""
    steps = [node for node in reporter.kernel.dataflow.nodes if getattr(_step(node), "queue", None) is queue]
    wait, both = inline_ptx(_WAITS[queue]), inline_ptx(f"{_COMMITS[queue]} {_WAITS[queue]}")
    commits = [node for node in steps if isinstance(_step(node), Commit)]
    own, others = _parted(reporter, issued, user)
    if commits:
        yield from _guesses(insert_before(context, wait) for context in others[:1])
    for node in (each for each in steps if isinstance(_step(each), WaitGroups)):
        yield from _guesses(fix for site in _sites(reporter, node) for fix in shorter_waits(site))
    after_commits = (context for node in commits for context in _statements(reporter, node)[-1:])
    yield from _guesses(insert_after(context, wait) for context in dict.fromkeys(after_commits) if context.in_braces)
    inside_out = [each for each in own[::-1] if each.in_braces][:MAX_PLACES]
    commit = inline_ptx(_COMMITS[queue])
    for statement in (commit, both) if len(steps) > len(commits) else (both,):
        yield from _guesses(insert_after(context, statement) for context in inside_out[::-1])


def _guesses(fixes: Iterable[Fix]) -> Iterator[Proposal]:
    return (Proposal(replace(fix, caveat=_STALLS), family="wait") for fix in fixes)


def _step(node: ir.Node) -> object:
    return getattr(node, "function", None)


def _sites(reporter: Reporter, node: ir.Node) -> list[Site]:
    """The call of its wrapper, and the instruction itself."""
    return [*(each.site for each in calls_around(reporter.kernel, context_of(node))[-1:]), site_of(node)]


def _statements(reporter: Reporter, node: ir.Node) -> list[Context]:
    """Around it, outermost first, down to the call of a function that only wraps it."""
    around = [each for each in chain(context_of(node)) if each.kind != "block"]
    calls = [each for each in calls_around(reporter.kernel, context_of(node)) if reporter.is_wrapper(each)]
    return around[: around.index(calls[0]) + 1] if calls and calls[0] in around else around


def _parted(reporter: Reporter, earlier: Source, later: Source) -> tuple[list[Context], list[Context]]:
    """The statements around each that do not hold the other too."""
    first, second = _statements(reporter, earlier), _statements(reporter, later)
    own, others = [each for each in first if each not in second], [each for each in second if each not in first]
    return own or first[-1:], others or second[-1:]
