"""Named barriers, of which `__syncthreads()` is the first, and the split barriers of a block and of a cluster."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from msgspec import Struct

from lanewise.emulate.faults import Stop
from lanewise.emulate.numbers import Array
from lanewise.emulate.pipelines.cluster import Cluster
from lanewise.emulate.pipelines.record import Awaited, Breach, Contribution, Kind, Source
from lanewise.emulate.pipelines.tasks import Stall, who
from lanewise.emulate.pipelines.teams import Team
from lanewise.hardware.barriers import NAMED_BARRIERS, Misuse, NamedBarrier
from lanewise.ir.pipelines import WARP, site_of
from lanewise.ir.types import Scope

Name = int | Literal["cluster", "block"]
_WARP_BITS = (1 << WARP) - 1


class _Round(Struct, eq=False):
    number: int
    count: int = 0
    lanes: int = 0  # That have arrived, as bits.
    arrivals: list[tuple[Source, Team, int]] = []  # With what each adds.
    known: Array | None = None
    is_for_all: bool = False  # No count was given, so lanes that have exited are not waited for.
    is_over: bool = False

    def add(self, node: Source, team: Team, count: int, known: Array) -> None:
        self.arrivals.append((node, team, count))
        self.lanes |= team.bits
        self.known = known if self.known is None else np.maximum(self.known, known)

    def described(self, node: Source, team: Team, name: Name) -> Awaited:
        parts = tuple([Contribution(each, who(lanes), count) for each, lanes, count in self.arrivals])
        return Awaited(node, who(team), name, self.number, self.count, parts)


class _Named(Struct, eq=False):
    state: NamedBarrier
    round: _Round
    before: _Round | None = None


class Barriers:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.clocks, self.record, self.tasks = cluster.clocks, cluster.record, cluster.tasks
        self.block = cluster.machine.lanes
        self._named: dict[tuple[int, int], _Named] = {}
        self._split: dict[tuple[Name, int], list[_Round]] = {}  # The rounds that some lane has yet to wait for.
        self._waited: dict[_Round, int] = {}
        self._absent: list[tuple[int, Source, Team]] = []  # Lanes whose warp was counted without them.

    def arrive(self, node: Source, team: Team, name: int, count: int | None) -> list[Callable[[], None]]:
        """Gives what waits for the rounds that the lanes have joined."""
        if not 0 <= name < NAMED_BARRIERS:
            text = f"For {{who}}, this barrier's id is {name}, and must be below {NAMED_BARRIERS}."
            raise self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team)))
        self.tasks.note_exits()
        self._require_whole_warps(node, team)
        named = self._named.setdefault((team.rank, name), _Named(NamedBarrier(), _Round(0)))
        self._is_over(named, named.round, team.rank)
        fits = count is None or named.state.arrived + len(team.warps) * WARP <= count
        parts = [team] if fits else [self.tasks.teams.warp(team, warp) for warp in team.warps.tolist()]
        joined = [(part, self._join(node, part, named, name, count)) for part in parts]
        return [
            partial(self._wait, node, part, round, name, partial(self._is_over, named, round, team.rank))
            for part, round in joined
        ]

    def _join(self, node: Source, team: Team, named: _Named, name: int, count: int | None) -> _Round:
        round, before, known = named.round, named.before, self._release(node, team)
        others = tuple(
            {
                each: (each, "this arrives there too")
                for each, _, _ in (before or round).arrivals + round.arrivals
                if each is not node
            }.values()
        )
        if (
            before
            and not (before.is_for_all or self.cluster.ignored_barriers)
            and before.known is not None
            and not self.clocks.covers(known, before.known)
        ):
            text = (
                f"This arrival by {{who}} may count towards round {before.number} of barrier {name} or round"
                f" {round.number}: nothing orders it after the end of round {before.number}, which needs only"
                f" {before.count} threads."
            )
            raise self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team), related=others))
        round.count, round.is_for_all = self.block if count is None else count, round.is_for_all or count is None
        try:
            for _ in team.warps:
                named.state.arrive(round.count)
        except Misuse as misuse:
            text = f"Barrier {name} is an illegal instruction for {{who}}: {misuse}."
            raise self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team), related=others)) from None
        round.add(node, team, len(team.warps) * WARP, known)
        self._is_over(named, round, team.rank)
        return round

    def _release(self, node: Source, team: Team) -> Array:
        known = self.clocks.release(team)
        return np.zeros_like(known) if node in self.cluster.ignored else known

    def _is_over(self, named: _Named, round: _Round, rank: int) -> bool:
        if not round.is_over and round.arrivals:
            state = named.state
            if round.is_for_all and not self._missing_warps(round, rank):
                state.arrived, state.round = 0, round.number + 1
            if state.round > round.number:
                round.is_over, named.before, named.round = True, round, _Round(state.round)
        return round.is_over

    def _missing_warps(self, round: _Round, rank: int) -> bool:
        starts = range(rank * self.block, (rank + 1) * self.block, WARP)
        return any(not round.lanes >> at & _WARP_BITS and ~self.tasks.exited >> at & _WARP_BITS for at in starts)

    def lacks_only_exited(self, wait: Awaited) -> bool:
        named = self._named.get((wait.who.rank, wait.barrier)) if isinstance(wait.barrier, int) else None
        return (
            named is not None
            and not self._missing_warps(named.round, wait.who.rank)
            and named.round.count <= self.block
            and self.tasks.exited >> wait.who.rank * self.block & (1 << self.cluster.machine.program.lanes) - 1 != 0
        )

    def _require_whole_warps(self, node: Source, team: Team) -> None:
        """Lanes that miss a barrier of their warp's are taken to exit, until they come to another."""
        for _, missed, present in (each for each in self._absent if each[0] & team.bits):
            if not present.bits & team.bits:
                raise Stop("lanes of one warp reach barriers in different arms", site_of(node), node)
            text = "Only {who} of their warp reach this barrier, and the others go on to another."
            unless = "The device may count the warp as a whole."
            self.record.note(
                Breach(
                    Kind.DIVERGENT_BARRIER,
                    missed,
                    text,
                    who(present),
                    related=((node, "they reach this one"),),
                    unless=unless,
                )
            )
        self._absent = [each for each in self._absent if not each[0] & team.bits]
        warps = sum(_WARP_BITS << warp * WARP for warp in team.warps.tolist())
        if (absent := warps & ~team.bits & ~self.tasks.exited & ~self.tasks.stuck) and (
            absent,
            node,
            team,
        ) not in self._absent:
            self._absent.append((absent, node, team))

    def _wait(self, node: Source, team: Team, round: _Round, name: Name, is_over: Callable[[], bool]) -> None:
        describe = partial(round.described, node, team, name)
        if self.tasks.block(Stall(team, is_over, describe)) and round.known is not None:
            if node not in self.cluster.ignored:
                self.clocks.acquire(team.bits, round.known)
            self.cluster.machine.meet(Scope.WORKGROUP)
            if self.record.wants_waits:
                self.record.released(describe())

    def split(self, node: Source, team: Team, name: Name, half: str) -> None:
        """These count threads, and wait for none that has exited."""
        first, size = (0, self.clocks.lanes) if name == "cluster" else (team.rank * self.block, self.block)
        everyone, rounds = (1 << size) - 1 << first, self._split.setdefault((name, first), [_Round(0)])

        def is_over(round: _Round) -> bool:
            round.count = (everyone & (round.lanes | ~self.tasks.exited)).bit_count()
            return round.count == round.lanes.bit_count()

        self.tasks.note_exits()
        if half == "arrive":
            if rounds[-1].lanes & team.bits:
                if not is_over(rounds[-1]):
                    text = f"The {name}'s barrier gets a second arrival from {{who}}, with no wait between."
                    raise self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team)))
                rounds[:] = rounds[-1], _Round(rounds[-1].number + 1)
            return rounds[-1].add(node, team, len(team.lanes), self._release(node, team))
        round = next((each for each in rounds[::-1] if each.lanes & team.bits), None)
        if round is None or self._waited.get(round, 0) & team.bits:
            text = f"The {name}'s barrier is waited for by {{who}}, with no arrival of their own before."
            raise self.record.fatal(Breach(Kind.PROTOCOL, node, text, who(team)))
        self._waited[round] = self._waited.get(round, 0) | team.bits
        return self._wait(node, team, round, name, partial(is_over, round))
