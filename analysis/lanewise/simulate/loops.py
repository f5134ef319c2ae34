"""Runs a loop, and skips trips where it has many."""

from functools import cached_property
from itertools import pairwise
from typing import Any, TypeGuard

from lanewise.ir import nodes as ir
from lanewise.simulate.branches import decide, possible
from lanewise.simulate.lanes import Lanes
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import BARRIER, CHECK, SHARED, is_poll
from lanewise.simulate.replays import replayed
from lanewise.simulate.skipping import FOREVER, TripSkipper
from lanewise.simulate.terms import Term, Value, varies
from lanewise.simulate.trace import Branch, Ending, Event, Guard, Idle, Limit, LoopReport, Overrun, Touch

MAX_TRIPS = 1 << 14
MAX_PERIOD = 8  # Trips after which a ring of buffers comes round.
OPEN_TRIPS = 40  # After which a loop that inputs bound is skipped, or cut off, even if it does not repeat.
WILD_TRIPS = 8 * OPEN_TRIPS  # After which one that cannot be skipped is cut off, unless it is costly and repeats.
OVERFLOWING = 1 << 26  # Periods of a loop that data ends, past which only the overflow of a counter changes anything.
DOUBTFUL_TRIPS = 2  # For a loop that each lane's own data bounds.
# The steps that make it worth looking at a loop with a fixed bound, and losing the accesses of skipped trips.
WORTH_REVIEW, WORTH_LOSING = 300, 150_000
# After which a loop is left if it only has buffer accesses to sample, and makes nothing that we need.
WORTH_SAMPLING = 3_000
# The tests before these trips are told apart, so that a loop can be asked for none, one, two or a few dozen.
NAMED_TRIPS = (0, 1, 2, 3, OPEN_TRIPS - 8, OPEN_TRIPS - 7)


class Progress:
    """Of one execution of a loop."""

    __slots__ = ("began", "ending", "landings", "outer", "outlasts", "repeated", "review", "starts", "states", "test")

    def __init__(self, began: int, outer: Guard | None) -> None:
        self.began = began
        self.outer = outer
        self.starts: list[int] = []  # Of each trip's events.
        self.states: list[list[Value]] = []  # The carried slots at each trip since the last skip.
        self.landings: list[list[Value]] = []
        self.test: Term | None = None  # The latest, if it follows from inputs.
        self.review = 2
        self.repeated = False
        self.outlasts = False  # By its condition, it would be cut off in the end.
        self.ending = Ending.WHOLE


class LoopRunner:
    def __init__(self, machine: Machine, node: ir.Loop, start: Code, condition: Code, trip: Code) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.node = node
        self.start, self.condition, self.trip = start, condition, trip
        self.unit = unit = machine.relevance.units[node]
        self.exit = machine.exit(node.label)
        depths = machine.relevance.depths
        changed = [variable for arm in unit.arms for variable in arm.writes if depths.get(variable, 0) <= arm.depth]
        self.carried = sorted({machine.slot(variable) for variable in changed})
        self.touches_shared = bool(unit.holds & SHARED)
        self.results = sorted({machine.slot(v) for v in unit.writes if depths.get(v, 0) <= unit.depth})
        self.only_sampled = not (unit.holds & (SHARED | CHECK) or self.results or unit.escapes)
        self.branches: dict[int, Branch] = {}
        self.idle = Idle()

    def compile(self) -> Code:
        return replayed(self.machine, self.unit, self.results, self._run)

    def _run(self) -> None:
        machine, condition, trip, meter = self.machine, self.condition, self.trip, self.machine.meter
        slots, events, carried, weight = machine.slots, machine.events, self.carried, self.unit.arms[1].weight
        fences, progress = machine.fences(), Progress(meter.steps, machine.guard)
        starts, trips, doubtful = progress.starts, 0, 0
        self.start()
        while machine.mask:
            starts.append(len(events))
            progress.states.append([slots[slot] for slot in carried])
            if trips >= progress.review and (progress.test is not None or meter.steps - progress.began > WORTH_REVIEW):
                self._review(progress, trips)
                if progress.ending >= Ending.CUT_OFF:
                    break
            if trips or self.node.test_first:
                test = condition()
                if test.__class__ is int:
                    if not test:
                        break
                else:
                    progress.test = test if test.__class__ is Term else progress.test
                    doubtful += self._test(test, trips, progress.outer)
                    if not machine.mask:
                        break
            if doubtful > DOUBTFUL_TRIPS or (trips > OPEN_TRIPS and self._only_data_ends_it()):
                self._cut_off(progress, Ending.CUT_OFF)
                break
            trip()
            trips += 1
            meter.steps += weight
            if meter.steps > meter.checkpoint:
                meter.steps += self.algebra.settle()
                meter.poll(self.node.site)
        if progress.test is not None or progress.ending:
            self._report(progress, trips)
        if machine.parked & self.exit.bit or machine.doubts:
            machine.join(self.exit, fences)
        if not self.unit.escapes or progress.test is not None:
            machine.guard = progress.outer

    def _only_data_ends_it(self) -> bool:
        return bool(self.machine.doubts) and not isinstance(self.node.condition, ir.Binary)

    def _branch(self, trips: int) -> Branch:
        named = max(each for each in NAMED_TRIPS if each <= trips)
        if named not in self.branches:
            self.branches[named] = Branch(self.unit, uniform=bool(self.unit.holds & BARRIER), trip=named)
        return self.branches[named]

    def _test(self, test: Any, trips: int, outer: Guard | None) -> bool:
        """Lets the lanes that fail leave. True: data decides, so those that stay only may have."""
        machine, algebra = self.machine, self.algebra
        doubtful = False
        if test.__class__ is Lanes:
            stay = algebra.both[machine.mask, test]
        else:
            test = algebra.as_test(
                test if isinstance(test, Term) else algebra.unknown("a test of several values", test)
            )
            machine.guard = outer
            stay = decide(machine, test, self._branch(trips))
            if stay is None:
                doubtful = True
                stay = algebra.both[machine.mask, possible(machine, test)[0]]
                machine.doubts[self.exit.depth] = test
            else:
                machine.guard = machine.guarded[test, True, outer]
        if doubtful or stay != machine.mask:
            self.exit.waiting = algebra.either[self.exit.waiting, algebra.both[machine.mask, algebra.negate[stay,]]]
            machine.parked |= self.exit.bit
            machine.mask = stay
            machine.restore(machine.fences())
        return doubtful

    @cached_property
    def _skipper(self) -> TripSkipper:
        def rehearsed_trip() -> bool:
            machine, test = self.machine, self.condition()
            if test.__class__ is not int and (self._test(test, 0, machine.guard) or not machine.mask):
                return False
            machine.meter.steps += self.unit.arms[1].weight
            return test != 0 and (self.trip() or True)

        return TripSkipper(
            self.machine, self.carried, None if self.unit.arms[0].kept else self.condition, rehearsed_trip
        )

    def _review(self, progress: Progress, trips: int) -> None:
        """Skips trips where that is worth it, and gives up on a loop that goes on and on."""
        machine, period = self.machine, self._period(progress)
        progress.repeated |= period is not None
        progress.review = trips + 1 + trips // 4
        is_open = progress.test is not None or not isinstance(self.node.condition, ir.Binary | ir.Conditional)
        # Trips that index no array lose nothing, and those of an open loop can be run in a smaller world.
        may_lose = not self.unit.holds & (SHARED | CHECK) or trips >= OPEN_TRIPS
        if (period or may_lose) and len(progress.states) >= (period or 1) + 2:
            steps_a_period = (machine.meter.steps - progress.began) * (period or 1) // trips
            worth = 0 if progress.test else WORTH_LOSING if self.touches_shared and not period else 10 * WORTH_REVIEW
            most = self._skipper.prepare(progress.states, period or 1)
            progress.outlasts = most * (period or 1) > WILD_TRIPS
            if most <= 2 or most * steps_a_period <= worth:
                progress.review = trips + most * (period or 1) + 1
            elif most < FOREVER or trips >= MAX_PERIOD:
                self._skip_trips(
                    progress, period, most, may_lose and most * steps_a_period > WORTH_LOSING * (not is_open)
                )
        runs_wild = is_open and (len(progress.landings) > MAX_PERIOD * 2 or len(progress.states) > WILD_TRIPS)
        if is_open and period and progress.outlasts and len(progress.states) > OPEN_TRIPS // 2:
            runs_wild |= machine.meter.steps - progress.began > WORTH_SAMPLING
        runs_wild |= self.only_sampled and machine.meter.steps - progress.began > WORTH_SAMPLING
        if progress.ending < Ending.CUT_OFF and (runs_wild or trips >= MAX_TRIPS):
            self._cut_off(progress, Ending.CUT_OFF if is_open or runs_wild else Ending.TOO_LONG)

    def _skip_trips(self, progress: Progress, period: int | None, most: int, may_lose: bool) -> None:
        machine, exact = self.machine, period is not None
        plan = self._skipper.plan(period or 1, most, exact)
        if plan.periods <= 2 and exact and may_lose:
            exact, plan = False, self._skipper.plan(period or 1, most, False)
        machine.consulted += plan.horizon is not None
        if not plan.periods:  # A rehearsal that fails mostly fails again, and costs more than a trip.
            progress.review = max(progress.review, min(2 * len(progress.starts), OPEN_TRIPS + 1))
        if machine.watch is None:
            report = machine.run.loops.setdefault(self.node, LoopReport())
            report.scanned, report.horizon = True, report.horizon or plan.horizon
        is_endless = plan.periods >= (OVERFLOWING if plan.on_data else FOREVER - 1)
        if is_endless or (progress.landings and progress.landings[-1] in progress.landings[:-1]):
            is_certain = not (plan.on_data or machine.doubts or progress.test or self._polls())
            self._cut_off(progress, Ending.ENDLESS if is_certain else Ending.CUT_OFF)
        elif plan.periods > 2:
            # The trips that are lost end before the last, which is where an index goes too far.
            self._skipper.skip(plan.periods - (0 if exact else 2))
            if progress.test is not None and machine.watch is None:
                report = machine.run.loops[self.node]
                report.skipped = max(report.skipped, plan.periods * (period or 1))
            progress.states = [[machine.slots[slot] for slot in self.carried]]
            progress.landings.append(progress.states[0])
            if not exact and self.touches_shared:
                progress.ending = Ending.SKIPPED
                self._leave_gap(barrier=period is None)

    def _polls(self) -> bool:
        """Other lanes, whose turn comes later in our run, may change what it reads."""
        return any(is_poll(each.node) for each in self.machine.relevance.order[self.unit.first : self.unit.last + 1])

    def _period(self, progress: Progress) -> int | None:
        events, starts = self.machine.events, progress.starts[-min(len(progress.states), MAX_PERIOD + 2) :]
        if len(starts) < 3:
            return None
        last = events[starts[-2] :]
        return next((n for n in range(1, len(starts) - 1) if events[starts[-2 - n] : starts[-1 - n]] == last), None)

    def _cut_off(self, progress: Progress, ending: Ending) -> None:
        progress.ending = ending
        self._skipper.forget(lambda value: varies(value) or bool(self.machine.doubts))
        self._leave_gap(barrier=not progress.repeated)

    def _leave_gap(self, barrier: bool) -> None:
        machine, relevance = self.machine, self.machine.relevance
        nodes = (unit.node for unit in relevance.order[self.unit.first : self.unit.last + 1] if unit.holds & SHARED)
        stores = (node for node in nodes if isinstance(node, ir.Access) and node.kind != "load")
        written = {region for store in stores for region in relevance.shared_targets(store)}
        barrier &= bool(self.unit.holds & BARRIER)
        if written or barrier:
            machine.contents.held.clear()
            machine.events.append(machine.gap(written, barrier))

    def _report(self, progress: Progress, trips: int) -> None:
        machine, test = self.machine, progress.test
        machine.consulted += 1
        report = machine.run.loops.setdefault(self.node, LoopReport())
        report.ending, report.trips = max(report.ending, progress.ending), max(report.trips, trips)
        report.is_open |= test is not None
        report.repeated |= progress.repeated
        if test is None or not self.unit.holds & (SHARED | CHECK):
            return
        if trips == 0 and self.touches_shared and machine.world.base[test] != machine.world[test]:
            machine.events.append(self.idle)
        if not any(map(_is_overrun, set(machine.events[progress.starts[0] :] if progress.starts else ()))):
            return
        bounds = pairwise([*progress.starts, len(machine.events)])
        overruns = [[event for event in machine.events[low:high] if _is_overrun(event)] for low, high in bounds][:trips]
        if any(overruns):
            nodes = [{event.node for event in trip} for trip in overruns]
            # A ring that is a slot short strays and comes back; an array that the loop outgrows is left for good.
            returning = (earlier - later for earlier, later in pairwise(nodes[:-1]) if test.cause is None)
            at_fault = nodes[0].union(*returning)
            for event in (event for trip in overruns for event in trip if event.node not in at_fault):
                machine.run.outgrown.setdefault(event, Limit(test.inputs))


def _is_overrun(event: Event) -> TypeGuard[Overrun | Touch]:
    return isinstance(event, Overrun) or (isinstance(event, Touch) and not event.fits)
