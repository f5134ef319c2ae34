"""What the findings of a pipeline share: how lanes, barriers and places are named, and what a fault rests on."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from lanewise.emulate.pipelines.record import Awaited, Breach, Source, Spot, Who
from lanewise.findings import Finding, Proposal, Related
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import WARP, context_of, site_of
from lanewise.ir.sites import Context, Site
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, Data, Premise, Unsure, Value
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.core.wording import lanes_named, place, sentence
from lanewise.rules.evidence.influences import deciding, feeding
from lanewise.rules.evidence.wrappers import is_wrapped_kind, is_wrapper, wrapping_calls
from lanewise.rules.launches.pipelines.depth import chosen


class Reporter:
    def __init__(self, kernel: Kernel, trial: Trial) -> None:
        assert trial.outcome is not None and trial.outcome.pipeline is not None
        self.kernel = kernel
        self.trial = trial
        self.record = trial.outcome.pipeline
        self.has_blocks = trial.outcome.setup.cluster != (1, 1, 1)

    def finding(
        self,
        rule: str,
        message: str,
        nodes: Sequence[Source],
        related: Iterable[tuple[Source, str]] = (),
        unless: str = "",
        propose: Callable[[], Iterable[Proposal]] | None = None,
        *,
        in_buffers: bool = False,
    ) -> Finding:
        """On the last of the nodes."""
        premises = [*self._premises(nodes, in_buffers), *[Avoidable(unless)] * bool(unless)]
        call = self._call(nodes[-1])
        carrier = ir.Operation(site=self.site(nodes[-1]), context=call or context_of(nodes[-1]), subject=None)
        related = [*related, *[(nodes[-1], "this is the instruction")] * (call is not None)]
        sites = ((site, text) for node, text in related for site in (self.site(node), site_of(node)))
        places = [Related(site.span, text) for site, text in sites if site != carrier.site]
        cause = tuple([self.site(node).span.key for node in nodes])
        return fault(
            self.kernel,
            rule,
            sentence(message) + self.trial.sizes(),
            [carrier],
            premises,
            related=dict.fromkeys(places),
            propose=propose,
            cause=cause,
        )

    def of_breach(self, rule: str, breach: Breach, propose: Callable[[], Iterable[Proposal]] | None) -> Finding:
        text = self.told(breach)
        return self.finding(
            rule, text, [breach.node], breach.related, breach.unless, propose, in_buffers=breach.is_in_buffer
        )

    def told(self, breach: Breach) -> str:
        text = breach.what.replace("{who}", self.lanes(breach.who) if breach.who else "")
        return text.replace("{spot}", self.spot(breach.spot, breach.who) if breach.spot else "")

    def _premises(self, nodes: Sequence[Source], in_buffers: bool) -> Iterable[Premise]:
        """Sizes that are round are no premise, unless the kernel has several that may have to agree."""
        kernel, trial = self.kernel, self.trial
        is_made_up = trial.outcome is not None and trial.outcome.setup.contents is None
        fed, decided = (
            [each for node in nodes for each in find(kernel, node)]
            for find in (partial(feeding, in_buffers=in_buffers), deciding)
        )
        if names := sorted(chosen(trial, fed).intersection(trial.choice.free)):
            yield Unsure(f"It rests on a value that we made up: give `{names[0]}` with --set.", leaves_unchecked=True)
        elif is_made_up and any(isinstance(each, ir.Access) for each in fed):
            yield Unsure("It rests on loaded data, which we made up.", leaves_unchecked=True)
        if is_made_up and any(isinstance(each, ir.Access) for each in decided):
            yield Data()
        free = sorted(chosen(trial, decided).intersection(trial.choice.free))
        yield from (
            Value(name, int(trial.choice.arguments[name])) for name in (*trial.choice.ragged, *free * (len(free) > 1))
        )

    def site(self, node: Source) -> Site:
        """Where the user would look for it."""
        call = self._call(node)
        return call.site if call else site_of(node)

    def _call(self, node: Source) -> Context | None:
        """The outermost call of a function that only wraps the instruction, as most code has for its PTX."""
        return next(iter(wrapping_calls(self.kernel, node)), None) if is_wrapped_kind(node) else None

    def is_wrapper(self, call: Context) -> bool:
        return is_wrapper(self.kernel, call)

    def line(self, node: Source) -> str:
        return f"line {self.site(node).span.line}"

    def lanes(self, who: Who) -> str:
        """`warps 0-7`, `thread 256 of block 1`."""
        return lanes_named(who.lanes, WARP, "warp", "thread") + f" of block {who.rank}" * self.has_blocks

    def spot(self, spot: Spot, seen_by: Who | None = None) -> str:
        name = self.kernel.program.memory.member_at(spot.region, spot.offset)
        text = place(*name) if name else place(spot.region, spot.offset)
        return text + f" in block {spot.rank}" * (seen_by is not None and seen_by.rank != spot.rank)

    def barrier(self, wait: Awaited) -> str:
        if isinstance(wait.barrier, Spot):
            return f"phase {wait.phase} of {self.spot(wait.barrier, wait.who)}"
        return f"barrier {wait.barrier}" if isinstance(wait.barrier, int) else f"the {wait.barrier}'s barrier"
