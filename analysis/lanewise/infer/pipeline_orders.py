"""Which accesses a barrier or a wait of a pipeline orders: those that are hazards once its ordering is ignored."""

from collections.abc import Callable, Sequence
from copy import copy

from msgspec import Struct

from lanewise.emulate.ignored_barriers import IgnoredBarriers
from lanewise.emulate.launch import emulate
from lanewise.emulate.pipelines.record import Agent, Hazard, Party, Record, Source
from lanewise.infer.orders import Orders, Pair, Side
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import Init, Step
from lanewise.ir.types import Scope
from lanewise.rules.launches.pipelines.hazards import verb
from lanewise.rules.launches.pipelines.reports import Reporter

MAX_OTHERS = 8  # Each takes two runs.
SPARE_STEPS = 100_000


class _Run(Struct):
    record: Record
    is_whole: bool


class OrderingRuns:
    """Runs the first cluster of a launch again, once for each set of barriers that is asked about."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self._whole = IgnoredBarriers()
        self._runs: dict[frozenset[Source], _Run] = {}

    def orders(
        self, own: frozenset[Source], others: Sequence[frozenset[Source]], cancelled: Callable[[], bool]
    ) -> Orders:
        """If nothing needs it alone, it is tried together with each of the `others`, until something needs the two."""
        whole, without = self._run(frozenset(), cancelled), self._run(own, cancelled)
        pairs = [self._pair(each) for each in _added(without, whole)]
        broken = (each for key, each in without.record.breaches.items() if key not in whole.record.breaches)
        breach = next(((self.reporter.site(each.node).span, self.reporter.told(each)) for each in broken), None)
        for other in others[:MAX_OTHERS]:
            if pairs or breach:
                break
            both = _added(self._run(own | other, cancelled), self._run(other, cancelled))
            pairs = [self._pair(each, next(iter(other))) for each in both]
        is_cut_short = not (whole.is_whole and without.is_whole) or (not (pairs or breach) and len(others) > MAX_OTHERS)
        is_unrecorded = any(isinstance(node, ir.Barrier) and node.waits < Scope.WORKGROUP for node in own)
        was_reached = is_unrecorded or not own.isdisjoint(self.reporter.record.reached)
        return Orders(pairs, was_reached, is_cut_short=is_cut_short, breach=breach, has_examples=True)

    def _run(self, nodes: frozenset[Source], cancelled: Callable[[], bool]) -> _Run:
        if nodes not in self._runs:
            first = self.reporter.trial.outcome
            assert first is not None
            setup = copy(first.setup)
            setup.ignored_barriers = IgnoredBarriers(nodes, self._whole) if nodes else self._whole
            outcome = emulate(setup, first.steps + SPARE_STEPS, cancelled, only=[(0, 0, 0)])
            assert outcome.pipeline is not None
            self._runs[nodes] = _Run(outcome.pipeline, outcome.stop is None)
        return self._runs[nodes]

    def _pair(self, hazard: Hazard, *others: Source) -> Pair:
        reporter = self.reporter
        spans = tuple([reporter.site(each).span for each in others])
        return Pair(self._side(hazard.earlier), self._side(hazard.later), reporter.spot(hazard.spot), spans)

    def _side(self, party: Party) -> Side:
        reporter, step = self.reporter, getattr(party.node, "function", None)
        who = reporter.lanes(party.who) if party.agent is Agent.LANE and party.who else party.agent.value
        if party.agent is Agent.LANE and isinstance(step, Step):
            return Side(reporter.site(party.node).span, who, "initialises" if isinstance(step, Init) else "uses")
        return Side(reporter.site(party.node).span, who, verb(party))


def _added(run: _Run, before: _Run) -> list[Hazard]:
    """A pair that lacked only a fence or a warp's lock step may now lack more."""
    old = before.record.hazards
    return [each for key, each in run.record.hazards.items() if _seriousness(each) > _seriousness(old.get(key))]


def _seriousness(hazard: Hazard | None) -> int:
    return 0 if hazard is None else 1 if hazard.lacks_only_fence or hazard.excuse else 2
