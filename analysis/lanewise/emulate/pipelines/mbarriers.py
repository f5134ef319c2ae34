"""mbarriers: their phases, what each orders, and whether every schedule would make up the same phases."""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct

from lanewise.emulate.numbers import Array
from lanewise.emulate.pipelines.clocks import Part
from lanewise.emulate.pipelines.cluster import Cluster
from lanewise.emulate.pipelines.marks import time_of
from lanewise.emulate.pipelines.record import (
    Agent,
    Awaited,
    Breach,
    Contribution,
    Fatal,
    Hazard,
    Kind,
    Party,
    Source,
    Spot,
)
from lanewise.emulate.pipelines.tasks import Stall, who
from lanewise.emulate.pipelines.teams import Team
from lanewise.hardware.barriers import MAX_COUNT, Mbarrier, Misuse, passes
from lanewise.hardware.tensor_maps import CHUNK
from lanewise.ir.types import U64

_PHASES_KEPT = 4  # A waiter that is further behind has been reported.


class _Event(Struct, eq=False):
    node: Source
    team: Team
    time: int
    arrivals: int = 0
    expects: int = 0
    brings: int = 0


class _Phase(Struct, eq=False):
    count: int
    events: list[_Event] = []
    known: Array | None = None
    waits: list[_Event] = []  # For the phase before, so they must be over before this one ends.

    @property
    def has_bytes(self) -> bool:
        return any(each.brings or each.expects for each in self.events)


class Live:
    """An mbarrier, since its `init`."""

    def __init__(self, spot: Spot, agent: int, count: int, init: Source, mark: int) -> None:
        self.spot = spot
        self.agent = agent
        self.init, self.mark = init, mark
        self.state = Mbarrier(count, count)
        self.phases = [_Phase(count)]
        self.ends: list[int] = []  # Times.

    def described(self, node: Source, team: Team, number: int) -> Awaited:
        phase = self.phases[min(number, len(self.ends))] if number >= 0 else _Phase(0)
        parts = [
            Contribution(each.node, who(each.team), each.arrivals, each.expects, each.brings) for each in phase.events
        ]
        return Awaited(node, who(team), self.spot, number, phase.count, tuple(parts), self.init)


class Mbarriers:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.clocks, self.record, self.tasks = cluster.clocks, cluster.record, cluster.tasks
        self._live: dict[Spot, Live] = {}
        self._agents: dict[Spot, int] = {}
        self._spots: dict[tuple[int, int], Spot] = {}

    def init(self, node: Source, team: Team, address: int, count: int) -> None:
        spot, memory = self._spot(node, team, address), self.cluster.memory
        if not 1 <= count <= MAX_COUNT:
            raise self._fatal(
                node, team, spot, f"{{spot}} is given a count of {count:,}, which must be from 1 to {MAX_COUNT:,}."
            )
        marks = memory.marks_of(spot.region)
        units = marks.storage.units(np.array([memory.first_byte(spot) // U64.size]), U64)
        self.cluster.watch.ordinary(marks, node, team, team.numbers[:1], units, lambda: (units[0, :1],) * 2)
        if spot not in self._agents:
            self._agents[spot] = self.clocks.new_agent()
            self.cluster.watch.barriers[self._agents[spot]] = spot
        self._live[spot] = Live(spot, self._agents[spot], count, node, int(marks.stores[units[0, 0]]))

    def invalidate(self, node: Source, team: Team, address: int) -> None:
        del self._live[self.at(node, team, self._spot(node, team, address)).spot]

    def arrive(self, node: Source, team: Team, address: int, count: int, bytes: int = 0, *, drops: bool = False) -> int:
        """Gives the token."""
        live, lanes = self.at(node, team, self._spot(node, team, address)), len(team.lanes)
        token = live.state.phase
        self._add(live, _Event(node, team, 0, count * lanes, bytes * lanes), self.clocks.release(team), drops=drops)
        return token

    def arrive_after_copies(self, node: Source, team: Team, address: int, *, counts: bool) -> None:
        live, known = self.at(node, team, self._spot(node, team, address)), self.clocks.release(team)
        known[Part.COPY * self.clocks.lanes + team.numbers] = self.clocks.now
        self._add(live, _Event(node, team, 0, counts * len(team.lanes)), known)

    def transact(self, node: Source, team: Team, address: int, bytes: int, *, completes: bool) -> None:
        live, total = self.at(node, team, self._spot(node, team, address)), bytes * len(team.lanes)
        event = _Event(node, team, 0, brings=total) if completes else _Event(node, team, 0, expects=total)
        self._add(live, event, self.clocks.release(team), orders=completes)

    def land(self, live: Live, node: Source, team: Team, known: Array, bytes: int) -> None:
        """A copy has written its bytes. `known` is what its issuer knew."""
        self._add(live, _Event(node, team, 0, brings=bytes), known)

    def wait(self, node: Source, team: Team, address: int, given: int, *, by_parity: bool, blocks: bool) -> bool:
        """It ends with the first phase that could end it in any schedule, which follows from what the lanes know."""
        live, task = self.at(node, team, self._spot(node, team, address)), self.tasks.current
        seen = [(bits, self._seen(live, known)) for bits, known in self.clocks.views_of(team)]
        seen = self.cluster.ignored_barriers.seen(seen) if self.cluster.ignored_barriers else seen
        due = [(bits, count + (not passes(count, given)) if by_parity else given + 1) for bits, count in seen]
        last = max(count for _, count in due)
        is_over: Callable[[], bool] = lambda: len(live.ends) >= last  # noqa: E731
        describe = partial(live.described, node, team, last - 1)
        if not blocks and last > min(count for _, count in seen):
            # A try may fail. Only when it comes round again, with nothing done between, do the lanes wait.
            if (key := (live, last, team)) not in task.tried:
                task.tried[key] = is_over
                return False
            tried = list(task.tried.values())
            if not self.tasks.block(Stall(team, lambda: any(each() for each in tried), describe)) or not is_over():
                return False
        elif not self.tasks.block(Stall(team, is_over, describe)):
            return False
        task.tried.clear()
        for bits, count in () if node in self.cluster.ignored else due:
            if count and (known := live.phases[max(count, len(live.ends) - _PHASES_KEPT + 1) - 1].known) is not None:
                self.clocks.acquire(bits, known)
        event = _Event(node, team, self.clocks.tick())
        if len(live.ends) > last:
            self._lapped(live, event, last)
        else:
            live.phases[-1].waits.append(event)
        if self.record.wants_waits:
            self.record.released(describe())
        return True

    def _seen(self, live: Live, known: Array) -> int:
        """How many phases are surely over: a wait has seen them, or all their arrivals are known."""
        count = bisect_right(live.ends, known[live.agent])
        while count < len(live.ends) and not (phase := live.phases[count]).has_bytes:
            if not all(self._precedes(each, known) for each in phase.events):
                break
            count += 1
        return count

    def _precedes(self, event: _Event, known: Array) -> bool:
        is_own = event.team.bits & self.tasks.active().bits == event.team.bits
        return (is_own and len(event.team.warps) == len(self.tasks.active().warps) == 1) or self.clocks.has_run(
            known, event.team, event.time
        )

    def _spot(self, node: Source, team: Team, address: int) -> Spot:
        if (team.rank, address) not in self._spots:
            spot = self.cluster.shared(node, team, address, "the mbarrier", U64.size)
            self.cluster.require_inside(node, team, spot, np.array([spot.offset]), U64.size, "the mbarrier")
            self._spots[team.rank, address] = spot
        return self._spots[team.rank, address]

    def of_copy(self, node: Source, team: Team, address: int, rank: int) -> Live:
        """That of the block that a copy goes to."""
        spot = self._spot(node, team, address)
        return self.at(node, team, Spot(spot.region, spot.offset, rank))

    def at(self, node: Source, team: Team, spot: Spot) -> Live:
        """It must have been initialised, in every schedule, and not written since."""
        if (live := self._live.get(spot)) is None:
            raise self._fatal(node, team, spot, "{spot} is used by {who} before any `init` that is sure to come first.")
        marks, byte = self.cluster.memory.marks_of(spot.region), self.cluster.memory.first_byte(spot)
        newest = max(int(marks.bulk_stores[byte // CHUNK]), int(marks.stores[byte // marks.storage.unit]))
        if time_of(newest) > time_of(live.mark):
            writer = self.cluster.watch.party(newest).node
            raise self._fatal(
                node, team, spot, "{spot} is used by {who} after it was overwritten.", (writer, "this overwrites it")
            )
        if self.cluster.watch.is_unknown_to(team, live.mark):
            if self.cluster.ignored_barriers:
                hazard = Hazard(self.cluster.watch.party(live.mark), Party(node, Agent.LANE, False, who(team)), spot)
                self.record.hazards.setdefault((live.init, node), hazard)
                return live
            scope = "a cluster barrier" if spot.rank != team.rank else "a barrier"
            text = f"{{spot}} may be used by {{who}} before its `init`: {scope} must come between."
            raise self._fatal(node, team, spot, text, (live.init, "it is initialised here"))
        return live

    def _add(self, live: Live, event: _Event, known: Array, *, drops: bool = False, orders: bool = True) -> None:
        phase, state, event.time = live.phases[-1], live.state, self.clocks.now
        if live.ends and known[live.agent] < live.ends[-1] and not self.cluster.ignored_barriers:
            self._require_after(live, event, known)
        phase.events.append(event)
        self.cluster.visits.note(event.node, event.team, live.spot, live.agent if event.brings else None)
        if orders:
            phase.known = known.copy() if phase.known is None else np.maximum(phase.known, known, out=phase.known)
        try:
            state.arrive(event.arrivals, bytes=event.expects - event.brings, drops=drops)
        except Misuse as misuse:
            text = f"Phase {state.phase} of {{spot}} gets too many arrivals from {{who}}: {misuse}."
            raise self._miscounted(live, event, state.phase, text) from None
        if abs(state.bytes) > MAX_COUNT:
            raise self._miscounted(
                live, event, state.phase, f"{{spot}} is {abs(state.bytes):,} bytes out, and can count to {MAX_COUNT:,}."
            )
        if state.phase > len(live.ends):
            self._end(live, phase)

    def _require_after(self, live: Live, event: _Event, known: Array) -> None:
        """It may count towards the phase before. That does no harm if it can stand in for any arrival there."""
        before, number = live.phases[-2], len(live.ends) - 1
        if not before.has_bytes and (before.known is None or self.clocks.covers(known, before.known, live.agent)):
            return
        if event.brings and any(each.team is event.team for each in before.events):
            expected = sum(each.expects for each in before.events)
            text = (
                f"Phase {number} of {{spot}} expects {expected:,} bytes, and with this copy"
                f" {expected + event.brings:,} arrive."
            )
        else:
            what = "arrival" if event.arrivals else "copy" if event.brings else "`expect_tx`"
            text = (
                f"This {what} by {{who}} may count towards phase {number} of {{spot}} or phase {number + 1}:"
                f" nothing orders it after the end of phase {number}, which needs only {before.count:,}"
                f" arrival{'s' * (before.count != 1)}."
            )
        raise self._miscounted(live, event, number, text)

    def _end(self, live: Live, phase: _Phase) -> None:
        known = phase.known
        assert known is not None  # It has had an arrival.
        number = len(live.ends)
        known[live.agent] = self.clocks.tick()
        live.ends.append(self.clocks.now)
        live.phases.append(_Phase(live.state.expected))
        if number >= _PHASES_KEPT:
            live.phases[number - _PHASES_KEPT].known = None
        if self.record.clusters == 1:
            self.record.phases[live.spot] = number + 1
        for wait in phase.waits:
            if not self.clocks.has_run(known, wait.team, wait.time):
                self._lapped(live, wait, number)
        for event in (each for each in phase.events if each.expects and not each.arrivals):
            arrivals = (each for each in phase.events if each.arrivals and each.time > event.time)
            if not any(arrivals):
                text = f"Phase {number} of {{spot}} may end before {{who}} expects these bytes: no arrival comes after."
                raise self._miscounted(live, event, number, text)

    def _lapped(self, live: Live, wait: _Event, count: int) -> None:
        text = (
            f"Nothing keeps phase {count} of {{spot}} from ending before this wait by {{who}} has looked. The"
            " parity is then the same again, and the wait blocks."
        )
        related = tuple(
            {each.node: (each.node, "this arrives") for each in live.phases[count].events if each.arrivals}.values()
        )
        self.record.note(
            Breach(
                Kind.LAPPED,
                wait.node,
                text,
                who(wait.team),
                live.spot,
                related,
                "It takes the waiter to fall a whole phase behind.",
            )
        )

    def _miscounted(self, live: Live, event: _Event, number: int, text: str) -> Fatal:
        phase = live.described(event.node, event.team, number)
        related = [(each.node, f"this expects {each.expects:,} bytes") for each in phase.contributions if each.expects]
        related = [*related[:1], (live.init, f"its count is set to {live.phases[0].count:,} here")]
        return self.record.fatal(
            Breach(Kind.PROTOCOL, event.node, text, phase.who, live.spot, tuple(related), phase=phase)
        )

    def _fatal(self, node: Source, team: Team, spot: Spot, text: str, *related: tuple[Source, str]) -> Fatal:
        return self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team), spot, related))
