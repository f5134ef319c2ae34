"""The pairs of accesses that one barrier orders: a walk of the runs that asks of each pair which barriers it needs."""

from collections.abc import Callable, Iterable, Set

from msgspec import Struct

from lanewise.ir.nodes import Access, Barrier, Region
from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.memory.meetings import Meetings
from lanewise.memory.ordering import Memory, Ordering
from lanewise.memory.phases import in_phases
from lanewise.simulate.machine import Cancelled
from lanewise.simulate.trace import Arrival, Event, Gap, Touch

MAX_COMPARISONS, JUDGING_COMPARISONS = 4_000_000, 100
MAX_BETWEEN = 8  # Accesses with more barriers between them are of no interest for any one of those.

Party = frozenset[Barrier]  # Barriers that lanes meet at together, or the halves of a split one.
Times = dict[tuple[Scope, int], int]  # As `Ordering.barriers`.


class OrderedPair(Struct, eq=False):
    """Two accesses of the source, with the executions of each that the barrier comes between."""

    others: frozenset[Barrier]  # Each orders them too. None of them: they would race without it.
    earlier: dict[Touch, None] = {}
    later: dict[Touch, None] = {}


class OrderedPairs(Ordering):
    """Unlike the search for races, it forgets nothing at a barrier, and keeps each barrier's times apart."""

    def __init__(self, program: Program, own: Set[Barrier], cancelled: Callable[[], bool]) -> None:
        super().__init__(program)
        self.own = own
        self.cancelled = cancelled
        self.pairs: dict[tuple[Access, Access, Region], OrderedPair] = {}
        self.was_reached = False
        self.has_races = False  # Of accesses on either side of it, which nothing orders.
        self._judged: set[tuple[Touch, Touch, tuple[Party, ...]]] = set()

    @property
    def is_cut_short(self) -> bool:
        return self.comparisons > MAX_COMPARISONS

    def walk(self, runs: Iterable[list[Event]], spoiled: set[Touch]) -> None:
        for events in dict.fromkeys(map(tuple, runs)):
            phased = in_phases(Meetings(self.program).in_step(list(events)), self.program)
            self._met, self._arriving = phased.met, frozenset[Barrier]()
            self._times: dict[Party, Times] = {}
            self._latest: dict[Party, int] = {}  # The most recent last.
            self._passed = -1  # When it was last itself.
            self.hazards(phased.events, spoiled)

    def _stretch(
        self, start: int, events: tuple[Event, ...], spoiled: set[Touch], silenced: set[Region | None]
    ) -> None:
        if self.cancelled():
            raise Cancelled
        self._walked.clear()
        if not self.is_cut_short:
            self.comparisons += len(events)
            super()._stretch(start, events, spoiled, silenced)

    def _barrier(self, arrival: Arrival, time: int) -> None:
        node, party = arrival.node, frozenset(self._met.get(arrival, [arrival.node]))
        if node.half == "arrive":
            self._arriving = party
        party |= self._arriving if node.half else frozenset()
        self.barriers, self._now = self._times.setdefault(party, {}), time
        super()._barrier(arrival, time)
        if node.waits is not Scope.LANE and node.half != "arrive":
            self._latest.pop(party, None)
            self._latest[party] = time
        if party & self.own:
            self.was_reached, self._passed = True, time

    def _forget(self) -> None:
        self.barriers[Scope.WORKGROUP, self._bits_of(1)] = self._now

    def _gap(self, gap: Gap) -> None:
        self.barriers, self._now = {}, -1
        super()._gap(gap)
        if gap.barrier:
            super()._forget()

    def _race(self, later: Touch, bits: int, memory: Memory) -> None:
        if self.is_cut_short or self._passed < self._horizon():
            return
        horizon = self._horizon()
        for (_, time), earlier in self._rivals(later, bits, memory):
            self.comparisons += 1
            if horizon <= time < self._passed:
                between = tuple([party for party, when in self._latest.items() if when > time])
                if (earlier, later, between) not in self._judged:
                    self._judged.add((earlier, later, between))
                    self._judge(earlier, later, time, between)

    def _horizon(self) -> int:
        return list(self._latest.values())[-MAX_BETWEEN - 1] if len(self._latest) > MAX_BETWEEN else 0

    def _judge(self, earlier: Touch, later: Touch, time: int, between: tuple[Party, ...]) -> None:
        known = self.pairs.get((earlier.node, later.node, later.region))
        if known and not known.others and earlier in known.earlier and later in known.later:
            return
        self.comparisons += JUDGING_COMPARISONS
        conflicts = self.conflicts.overlaps(earlier, later)

        def ordered_by(parties: Iterable[Party]) -> bool:
            self.barriers = {key: when for each in parties for key, when in self._times[each].items() if when > time}
            return self._unordered(earlier, later, conflicts, time) is None

        if not conflicts or self._chances.may_be_exclusive(earlier, later) or ordered_by(()):
            return
        others = [each for each in between if not each & self.own]
        if not ordered_by(between):
            self.has_races = True
        elif not ordered_by(others):
            self._note(earlier, later, frozenset())
        elif ordered_by(each for each in between if each & self.own):
            sufficient = [each for each in others if ordered_by([each])] or others
            self._note(earlier, later, frozenset().union(*sufficient))

    def _note(self, earlier: Touch, later: Touch, others: frozenset[Barrier]) -> None:
        """Of two accesses' executions, those count that the fewest others order."""
        key = earlier.node, later.node, later.region
        if key not in self.pairs or len(others) < len(self.pairs[key].others):
            self.pairs[key] = OrderedPair(others)
        if (pair := self.pairs[key]).others == others:
            pair.earlier[earlier] = pair.later[later] = None
