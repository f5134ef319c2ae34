"""Runs a loop for as many trips as can show something new."""

from functools import cached_property
from itertools import pairwise
from typing import Any, TypeGuard

from lanewise.ir import nodes as ir
from lanewise.simulate.branches import SKIPPED, SPLIT, TAKEN, Branch, Steering, decide, possible
from lanewise.simulate.lanes import Known, Lanes
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import BARRIER, BRANCH, SHARED
from lanewise.simulate.solver import Guard, Outcome
from lanewise.simulate.terms import Origin, Term, Value, names, varies
from lanewise.simulate.trace import CUT_OFF, Bound, Event, Idle, Overrun, Touch

MAX_PERIOD = 8  # Trips after which a ring of buffers comes round.
CHEAP_STEPS, CHEAP_TRIPS = 400, 24
MAX_OPEN_TRIPS = 40  # For a loop that inputs bound and that cannot be shortened.
MAX_DATA_TRIPS, MAX_DATA_STEPS = 256, 30_000  # For a loop that tests on data may keep going for ever.
MAX_TRIPS = 1 << 14
DOUBTFUL_TRIPS = 2  # For a loop that each lane's own data bounds.
LOOKAHEAD_TRIPS = 5  # How near its end a pipelined loop starts to behave differently.
# Steps that make it worth looking for a repeat, skipping trips that repeat, and skipping trips that do not.
WORTH_REVIEW, WORTH_SKIPPING, WORTH_LOSING = 300, 3_000, 150_000


class LoopRunner:
    def __init__(
        self, machine: Machine, node: ir.Loop, steering: Steering, start: Code, condition: Code, trip: Code
    ) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.node = node
        self.steering = steering
        self.start, self.condition, self.trip = start, condition, trip
        self.unit = unit = machine.relevance.units[node]
        self.exit = machine.exit(node.label)
        depths = machine.relevance.depths
        changed = [variable for arm in unit.arms for variable in arm.writes if depths.get(variable, 0) <= arm.depth]
        self.carried = sorted({machine.slot(variable) for variable in changed})
        self.touches_shared = bool(unit.holds & SHARED)
        self.branches = [self._branch(trips) for trips in range(3)]
        self.history: list[tuple[int, list[Value]]] = []  # At the start of each trip: events so far, carried values.
        self.idle = Idle()
        self.repeated = False
        self.data_tests = 0  # The machine's count when the loop began.

    def _branch(self, trips: int) -> Branch:
        wanted: list[Outcome] = [TAKEN] if trips == 0 else []
        if self.touches_shared and trips < 2:
            wanted = [TAKEN, SKIPPED, SPLIT][: 3 if trips and self.unit.holds & BARRIER else 2]
        hides = {TAKEN: (self.unit.first, self.unit.last)} if trips == 0 else {}
        branch = Branch(wanted, hides, uniform=bool(self.unit.holds & BARRIER))
        branch.orders, branch.exclusive, branch.steering = self.touches_shared, True, self.steering
        return branch

    def compile(self) -> Code:
        """An execution that starts as an earlier one did, and asks nothing of the arguments, is replayed."""
        machine, unit, relevance = self.machine, self.unit, self.machine.relevance
        if unit.escapes:
            return self._run
        reads = (read for each in relevance.order[unit.first : unit.last + 1] for read in each.reads + each.value_reads)
        outer = {
            read
            for read in reads
            if read.__class__ is ir.Variable
            and read in relevance.needed
            and relevance.depths.get(read, 0) <= unit.depth
        }
        results = sorted({machine.slot(v) for v in unit.writes if relevance.depths.get(v, 0) <= unit.depth})
        inputs = sorted({*results, *map(machine.slot, outer)})
        slots, events = machine.slots, machine.events
        done: dict[tuple[Any, ...], tuple[list[Any], list[Value]]] = {}
        machine.memos.append(done)

        def run() -> None:
            key = (machine.mask, machine.fence, machine.maybe, machine.maybe_fence, *[slots[slot] for slot in inputs])
            if (earlier := done.get(key)) is not None:
                events.extend(earlier[0])
                machine.steps += len(earlier[0])
                for slot, value in zip(results, earlier[1], strict=True):
                    slots[slot] = value
                return
            consulted, first = machine.consulted, len(events)
            self._run()
            if consulted == machine.consulted:
                done[key] = (events[first:], [slots[slot] for slot in results])

        return run

    def _run(self) -> None:
        machine, steering, condition, trip = self.machine, self.steering, self.condition, self.trip
        slots, events, carried, weight = machine.slots, machine.events, self.carried, self.unit.arms[1].weight
        fences, guard, began = machine.fences(), machine.guard, machine.steps
        steering.ripe = steering.done = self.repeated = False
        steering.test, self.data_tests = None, machine.data_tests
        history = first_trips = self.history = []
        trips = doubtful = 0
        review = 2
        self.start()
        while machine.mask:
            history.append((len(events), [slots[slot] for slot in carried]))
            if trips >= review and (steering.test is not None or machine.steps - began > WORTH_REVIEW):
                if not self._review(trips, machine.steps - began):
                    break
                history = self.history
                review = trips + 1 if steering.test is not None else 2 * trips
            if trips or self.node.test_first:
                test = condition()
                if test.__class__ is int:
                    if not test:
                        break
                else:
                    doubtful += self._test(test, trips, guard)
                    if not machine.mask:
                        break
            if doubtful > DOUBTFUL_TRIPS or (trips > MAX_OPEN_TRIPS and self._only_data_ends_it()):
                self._cut_off()
                break
            trip()
            trips += 1
            machine.steps += weight
            if machine.steps > machine.checkpoint:
                machine.poll(self.node.site)
        if steering.test is not None:
            self._note_bound(steering.test, trips, [start for start, _ in first_trips])
        if machine.parked & self.exit.bit or machine.doubts:
            machine.join(self.exit, fences)
        if not self.unit.escapes or steering.test is not None:
            machine.guard = guard

    def _only_data_ends_it(self) -> bool:
        return bool(self.machine.doubts) and not isinstance(self.node.condition, ir.Binary)

    def _test(self, test: Any, trips: int, outer: Guard | None) -> bool:
        """Lets the lanes that fail leave. True: data decides, so those that stay only may have."""
        machine, algebra = self.machine, self.algebra
        doubtful = False
        if test.__class__ is Lanes:
            stay = algebra.both[machine.mask, test]
        else:
            test = algebra.as_test(test if isinstance(test, Term) else algebra.fresh(CUT_OFF))
            machine.guard = outer
            stay = decide(machine, test, self.branches[min(trips, 2)])
            if stay is None:
                doubtful = True
                stay = algebra.both[machine.mask, possible(machine, test)[0]]
                machine.doubts[self.exit.depth] = test
            else:
                machine.guard = Guard(test, True, outer)
        if doubtful or stay != machine.mask:
            self.exit.waiting = algebra.either[self.exit.waiting, algebra.both[machine.mask, algebra.negate[stay,]]]
            machine.parked |= self.exit.bit
            machine.mask = stay
            machine.restore(machine.fences())
        return doubtful

    def _review(self, trips: int, steps: int) -> bool:
        """Shortens the loop or skips trips where that is worth it. False: the loop was cut off."""
        machine, steering = self.machine, self.steering
        period = self._period()
        self.repeated |= period is not None
        if steering.test is None:
            self._skip(period, steps // trips)
            steered_by_data = machine.data_tests - self.data_tests >= trips
            if (trips < MAX_DATA_TRIPS and steps < MAX_DATA_STEPS) if steered_by_data else trips < MAX_TRIPS:
                return True
            if not steered_by_data:
                machine.limits.append((self.node.site or machine.program.site, f"{MAX_TRIPS:,} trips of one loop"))
        else:
            # Addresses may rest for some trips and then move on, so the first run goes on while that is cheap.
            cheap = self.touches_shared and not machine.pinned and steps < CHEAP_STEPS and trips < CHEAP_TRIPS
            if cheap or (period is None and trips < MAX_PERIOD):
                return True
            # Sizes stay large for loops that leave shared memory alone: a later loop may need them so.
            if (steering.ripe or not self.touches_shared) and self._skip(period, None):
                return True
            steering.ripe = True
            if trips < MAX_OPEN_TRIPS or len(self.history) <= 2 * MAX_PERIOD:
                return True
        self._cut_off()
        return False

    def _period(self) -> int | None:
        events, starts = self.machine.events, [start for start, _ in self.history[-MAX_PERIOD - 2 :]]
        if len(starts) < 3:
            return None
        last = events[starts[-2] :]
        return next((n for n in range(1, len(starts) - 1) if events[starts[-2 - n] : starts[-1 - n]] == last), None)

    def _skip(self, period: int | None, steps_a_trip: int | None) -> bool:
        """Jumps to the last few trips by extending each variable's steady change. True: the end is now near."""
        machine, slots, length = self.machine, self.machine.slots, period or 1
        if len(self.history) < length + 2 or self.unit.arms[0].kept:
            return False
        columns = zip(*(self.history[back][1] for back in (-1, -1 - length, -2, -2 - length)), strict=True)
        changes = [self._change(*values) for values in columns]
        changes = [
            None if c != 0 and slot in self._wrapping else c for slot, c in zip(self.carried, changes, strict=True)
        ]
        now = self.history[-1][1]

        def stays(periods: int) -> bool:
            for slot, value, change in zip(self.carried, now, changes, strict=True):
                slots[slot] = self._extend(value, change, periods)
            test = self.condition()
            if isinstance(test, Term) and test.cause and test.cause.name == CUT_OFF:
                return False
            return bool(self.algebra.both[machine.mask, machine.world[self.algebra.as_test(test)]] == machine.mask)

        low, high = 0, 4
        while high < 1 << 32 and stays(high):
            low, high = high, 4 * high
        while high - low > 1:
            low, high = (middle, high) if stays(middle := (low + high) // 2) else (low, middle)
        margin = -(-LOOKAHEAD_TRIPS // length) if self.touches_shared and self.unit.holds & BRANCH else 0
        periods = low - margin if high < 1 << 31 else 0
        exact = period is not None and None not in changes and machine.reached.issuperset(self._accesses)
        worth = WORTH_SKIPPING if exact else WORTH_LOSING
        least = MAX_PERIOD if steps_a_trip is None else worth // max(steps_a_trip, 1)
        if periods * length <= least:
            stays(0)
            return steps_a_trip is None and 0 < low < MAX_OPEN_TRIPS
        stays(periods)
        if self.steering.test is not None:
            machine.leaps.update(names(self.steering.test, Origin.ARGUMENT))
        self._leave_gap(barrier=period is None)
        self.history = [(len(machine.events), [slots[slot] for slot in self.carried])]
        return True

    def _change(self, now: Value, period_ago: Value, last: Value, period_before_last: Value) -> Known | None:
        if now == period_ago and last == period_before_last:
            return 0
        values = (now, period_ago, last, period_before_last)
        if any(isinstance(value, tuple) or (isinstance(value, Term) and value.scattered) for value in values):
            return None
        first, second, third, fourth = map(self.machine.world.__getitem__, values)
        self.machine.consulted += any(isinstance(value, Term) for value in values)
        change: Known = self.algebra.subtract[first, second]
        fresh_data = isinstance(now, Term) and isinstance(period_ago, Term) and now.inputs != period_ago.inputs
        return change if change == self.algebra.subtract[third, fourth] and not fresh_data else None

    def _extend(self, value: Value, change: Known | None, periods: int) -> Any:
        if change == 0 or periods == 0:
            return value
        if change is None:
            return self.algebra.data[CUT_OFF, value]
        return self.algebra.add[value, self.algebra.multiply[change, periods]]

    @cached_property
    def _accesses(self) -> dict[ir.Access, frozenset[ir.Region]]:
        """The shared accesses within, and the regions that each may reach."""
        relevance = self.machine.relevance
        units = relevance.order[self.unit.first : self.unit.last + 1]
        nodes = (unit.node for unit in units if unit.holds & SHARED and isinstance(unit.node, ir.Access))
        return {node: relevance.shared_targets(node) for node in nodes}

    @cached_property
    def _wrapping(self) -> set[int]:
        """The slots whose steady change may not last, since the loop can also reset or reduce them."""
        trip = self.unit.arms[1]
        nodes = (unit.node for unit in self.machine.relevance.order[trip.first : trip.last + 1] if unit.kept)
        writes = (node for node in nodes if isinstance(node, ir.Assign))
        return {self.machine.slot(node.variable) for node in writes if not _is_advance(node.value)}

    def _cut_off(self) -> None:
        machine = self.machine
        for slot in self.carried:
            machine.slots[slot] = self.algebra.fresh(CUT_OFF, varies(machine.slots[slot]) or bool(machine.doubts))
        self._leave_gap(barrier=not self.repeated)

    def _leave_gap(self, barrier: bool) -> None:
        self.machine.skipped.append((self.unit.first, self.unit.last))
        self._count_as_written(barrier and bool(self.unit.holds & BARRIER))

    def _count_as_written(self, barrier: bool = False) -> None:
        written = {region for store in self._accesses if store.kind != "load" for region in self._accesses[store]}
        if written or barrier:
            self.machine.flags.clear()
            self.machine.events.append(self.machine.gap(written, barrier))

    def _note_bound(self, test: Term, trips: int, starts: list[int]) -> None:
        """Marks what shows only because we chose this loop's bound. `starts`: where its first trips' events begin."""
        machine = self.machine
        if trips >= 2:
            machine.fed.add(self)
        elif self.touches_shared and machine.large[test] != machine.world[test]:
            machine.starved.add(self)
            machine.events += [self.idle] if trips == 0 else []
        bounds = sorted({*starts, *(start for start, _ in self.history), len(machine.events)})
        strays = [[event for event in machine.events[low:high] if _strays(event)] for low, high in pairwise(bounds)]
        if any(strays):
            nodes = [{event.node for event in trip} for trip in strays]
            # A ring that is a slot short strays and comes back; an array that the loop outgrows is left for good.
            at_once = nodes[0] if len(starts) < 2 or starts[0] < starts[1] else set()
            returning = (earlier - later for earlier, later in pairwise(nodes) if test.cause is None)
            at_fault = at_once.union(*returning)
            for event in (event for trip in strays for event in trip if event.node not in at_fault):
                machine.outgrown.setdefault(event, Bound(names(test, Origin.ARGUMENT)))
        if not self.repeated and trips > 1:
            self._count_as_written()


def _is_advance(value: ir.Expr) -> bool:
    while isinstance(value, ir.Convert):
        value = value.operand
    return isinstance(value, ir.Read) or (isinstance(value, ir.Binary) and value.operator in ("+", "-"))


def _strays(event: Event) -> TypeGuard[Overrun | Touch]:
    return isinstance(event, Overrun) or (isinstance(event, Touch) and not event.fits)
