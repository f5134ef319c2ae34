"""Skips the trips of a loop that would only repeat those before them.

One period of trips is rehearsed with a symbolic count of periods in each variable. That gives every test and address
as a term over the count, and the loop goes on from the first count at which one of them changes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.types import S64
from lanewise.simulate.lanes import Known
from lanewise.simulate.machine import Code, Machine, Watch
from lanewise.simulate.terms import Input, Origin, Source, Table, Term, Value, subterms, terms_in
from lanewise.simulate.trace import Horizon

FOREVER = 1 << 32
FIRST_PROBE = 4
REHEARSAL_STEPS = 60  # What one is charged, besides its trips.
_PROBES = tuple([1 << bits for bits in range(4, 32, 3)])
FAR = 1 << 16  # Periods past a loop's end at which we look for a change that more trips would bring.


class Plan(Struct):
    periods: int  # That can be skipped. FOREVER: nothing ever changes.
    on_data: bool  # Some test on the way follows data.
    horizon: Horizon | None = None


class TripSkipper:
    """For one loop. `carried` are the slots that one trip hands to the next."""

    def __init__(self, machine: Machine, carried: list[int], condition: Code | None, trip: Callable[[], bool]) -> None:
        """`condition` is None if it has effects. `trip` tests and runs one trip, and tells whether lanes are left."""
        self._machine = machine
        self._algebra = machine.algebra
        self._carried = carried
        self._condition = condition
        self._trip = trip
        self._count = self._algebra.input("trips", Origin.TRIP, (0, FOREVER), self)
        self._skipped = self._algebra.family("a loop that we did not run to its end", Source.SKIPPED)
        self._forgotten = Table(
            "", lambda _occasion, _slot, varying: self._algebra.fresh(self._skipped, varying=varying)
        )
        self._start: Sequence[Value] = ()
        self._most = 0  # What `prepare` last found.
        self._turning = Table("", self._turning_parts)
        self._changes: list[Known | None] = []  # Of each slot in a period. None: it is not steady.

    def prepare(self, states: Sequence[Sequence[Value]], period: int) -> int:
        """Given the slots at the start of the latest trips: the periods that the condition alone would let begin."""
        columns = zip(*(states[back] for back in (-1, -1 - period, -2, -2 - period)), strict=True)
        is_early = len(states) == period + 2  # What only the first trip changed is steady, as a rehearsal will show.
        self._start = states[-1]
        self._changes = [0 if is_early and each[0] == each[1] else self._change(*each) for each in columns]
        if self._condition is None:
            return FOREVER
        # An inner loop mostly ends where it did the last time.
        if not (FIRST_PROBE < self._most < FOREVER and self._stays(self._most - 1) and not self._stays(self._most)):
            self._most = self._first_to_leave()
        self.skip(0)
        return self._most

    def plan(self, period: int, most: int, exact: bool) -> Plan:
        """`exact`: addresses and variables must stay as they are, and not only the tests."""
        drifts: dict[int, Term] = {}
        watch = self._rehearse(period, drifts)
        if watch is None:
            return Plan(0, False)
        if not exact and (unsteady := [n for n, drift in drifts.items() if self._drifts(drift, most)]):
            self._changes = [None if n in unsteady else change for n, change in enumerate(self._changes)]
            return self.plan(period, most, exact)
        terms = [*watch.tests, *drifts.values(), *(watch.values if exact else ())]
        if self._follows_lost_values(terms):
            return Plan(0, False)
        watched = self._watched(terms)
        periods = self._first_change(watched, most)
        on_data = any(test.cause is not None for test in watch.tests)
        return Plan(periods, on_data, self._horizon(watch, watched, periods))

    def skip(self, periods: int | Term) -> None:
        for slot, value, change in zip(self._carried, self._start, self._changes, strict=True):
            self._machine.slots[slot] = value if periods == 0 else self._extended(value, change, periods)

    def forget(self, varying: Callable[[Value], bool]) -> None:
        slots, occasion = self._machine.slots, self._machine.occasion()
        for slot in self._carried:
            slots[slot] = self._forgotten[occasion, slot, varying(slots[slot])]

    def _change(self, now: Value, period_ago: Value, last: Value, period_before_last: Value) -> Known | None:
        if now == period_ago and last == period_before_last:
            return 0
        values = (now, period_ago, last, period_before_last)
        if any(isinstance(value, tuple) or (isinstance(value, Term) and value.scattered) for value in values):
            return None
        first, second, third, fourth = map(self._machine.world.__getitem__, values)
        self._machine.consulted += any(isinstance(value, Term) for value in values)
        change: Known = self._algebra.subtract[first, second]
        fresh_data = isinstance(now, Term) and isinstance(period_ago, Term) and now.inputs != period_ago.inputs
        return change if change == self._algebra.subtract[third, fourth] and not fresh_data else None

    def _extended(self, value: Value, change: Known | None, periods: int | Term) -> Any:
        if change is not None:
            return value if change == 0 else self._algebra.add[value, self._algebra.multiply[change, periods]]
        # One piece of data is as good as another.
        return (
            value
            if isinstance(value, Term) and value.input and value.cause
            else self._algebra.data[self._skipped, value]
        )

    def _first_to_leave(self) -> int:
        low, high = 0, FIRST_PROBE
        while high < FOREVER and self._stays(high):
            low, high = high, 4 * high
        while high - low > 1 and high < FOREVER:
            low, high = (middle, high) if self._stays(middle := (low + high) // 2) else (low, middle)
        return high

    def _stays(self, periods: int) -> bool:
        assert self._condition
        machine = self._machine
        machine.meter.steps += len(self._carried) + 2
        self.skip(periods)
        test = self._algebra.as_test(self._condition())
        if isinstance(test, Term) and self._follows_lost_values([test]):
            return False
        return bool(self._algebra.both[machine.mask, machine.world[test]] == machine.mask)

    def _follows_lost_values(self, terms: Iterable[Term]) -> bool:
        """What an earlier loop left unknown stays the same through this one."""
        lost = {source for term in terms if term.cause for source in term.inputs if source.source is Source.SKIPPED}
        if lost:
            others = tuple([value for slot, value in enumerate(self._machine.slots) if slot not in self._carried])
            lost = lost.difference(*[term.inputs for term in terms_in(others)])
        return bool(lost)

    def _drifts(self, drift: Term, most: int) -> bool:
        return self._first_change(self._watched([drift]), most) < most

    def _rehearse(self, period: int, drifts: dict[int, Term]) -> Watch | None:
        """None if the next trips are not like the last. `drifts` gets how far slots may stray from their course."""
        machine, outer, mask, held = self._machine, self._machine.watch, self._machine.mask, self._machine.contents.held
        come_back, was_certain = machine.checkpoint(), not machine.doubts
        machine.meter.steps += REHEARSAL_STEPS
        watch = machine.watch = Watch()
        try:
            self.skip(self._count)
            if not all(self._trip() and machine.mask == mask for _ in range(period)) or machine.contents.held != held:
                return None
            doubts = tuple(machine.doubts.values()) if was_certain else ()
            for number, (slot, value, change) in enumerate(zip(self._carried, self._start, self._changes, strict=True)):
                if change is not None:
                    expected = self._extended(self._extended(value, change, 1), change, self._count)
                    if machine.slots[slot] != expected:
                        drift = self._algebra.subtract[machine.slots[slot], expected]
                        if isinstance(drift, tuple) or machine.world[drift] != 0:
                            return None
                        drifts |= {number: drift} if isinstance(drift, Term) else {}
        finally:
            machine.watch = outer
            come_back()
        # A value that is not steady may decide who leaves. Only now are the trip's own copies of it gone.
        return None if self._follows_lost_values(terms_in(doubts)) else watch

    def _watched(self, terms: list[Term]) -> list[Term]:
        parts = (part for term in terms for part in self._monotone_parts(term))
        return list(dict.fromkeys(part for part in parts if isinstance(part, Term)))

    def _monotone_parts(self, whole: Term) -> Iterator[Value]:
        """The term, and terms that are sure to change no later than it does and never to change back."""
        algebra, count = self._algebra, self._count.input
        if count not in whole.inputs:
            return
        yield whole
        for term in self._turning[whole,]:
            if term.operator in COMPARISONS:
                yield from (algebra.binary(name, S64)[term.operands] for name in ("<", ">"))
            elif term.operator in ("%", "mod", "&") and term.table is not algebra.both:
                dividend, size = term.operands[0], self._at(0)[term.operands[1]]
                if not isinstance(size, int) or size <= 0 or size != self._at(1)[term.operands[1]]:
                    yield self._count
                elif self._at(1)[term] != self._at(0)[term] or self._at(1)[dividend] == self._at(0)[dividend]:
                    size = 1 << size.bit_length() if term.operator == "&" else size
                    yield algebra.binary("/", S64)[dividend, size]

    def _turning_parts(self, whole: Term) -> list[Term]:
        """Those that may change, and then change back."""
        parts = (each for each in subterms(whole) if self._count.input in each.inputs)
        return [each for each in parts if each.operator in COMPARISONS or each.operator in ("%", "mod", "&")]

    def _at(self, periods: int) -> Any:
        assert self._count.input
        return self._machine.world.given(self._count.input, periods) if periods else self._machine.world

    def _changed(self, watched: list[Term], periods: int) -> list[Term]:
        self._machine.meter.steps += len(watched)
        now, then = self._machine.world, self._at(periods)
        return [term for term in watched if then[term] != now[term]]

    def _first_change(self, watched: list[Term], most: int, least: int = 0) -> int:
        if not least and most > 2 and self._changed(watched, 1):
            return 1
        if most >= FOREVER:  # So far ahead, a counter has wrapped round, and may look as it does now.
            most = next((each + 1 for each in _PROBES if each > least and self._changed(watched, each)), most)
        # A test on a remainder changes back when that wraps, so it only shows once the wrap has been found.
        while most > least + 1 and (changed := self._changed(watched, most - 1)):
            most = self._bisect(changed, least, most)
        return most

    def _bisect(self, watched: list[Term], low: int, most: int) -> int:
        high = most - 1
        while high - low > 1:
            # What changes before a loop's end mostly does so in its last trips.
            middle = max((low + high) // 2, high - 2 * (most - high))
            if changed := self._changed(watched, middle):
                high, watched = middle, changed
            else:
                low = middle
        return high

    def _horizon(self, watch: Watch, watched: list[Term], periods: int) -> Horizon | None:
        """Where inputs end the loop before something changes that follows from its count alone."""
        count: Input | None = self._count.input
        bounds = [test for test in watch.tests[:1] if count in test.inputs and len(test.inputs) > 1]
        own = [term for term in watched if len(term.inputs) == 1]
        if not bounds or periods >= FAR or self._changed(own, periods) or not self._changed(own, FAR):
            return None
        assert count
        return Horizon(
            bounds[0], self._machine.guard, self._machine.mask, count, self._first_change(own, FAR + 1, periods)
        )
