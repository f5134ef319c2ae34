"""What each lane knows to have happened: vector clocks over the lanes and the asynchronous agents of a cluster.

Time counts events in the order that we ran them. A vector holds, for each component, the time up to which that
component's accesses are over. Nothing else is taken from the order of the run, so what a vector lacks, some schedule
lacks too.
"""

from enum import IntEnum

import numpy as np

from lanewise.emulate.faults import Stop
from lanewise.emulate.numbers import Array
from lanewise.emulate.pipelines.teams import Team
from lanewise.ir.pipelines import WARP

MAX_AGENTS = 512  # mbarriers and warpgroups.
_GROUPS_KEPT = 64


class Part(IntEnum):
    """Each lane has one component for each of these."""

    ACCESS = 0
    COPY = 1  # `cp.async`.
    FENCED_ACCESS = 2  # Those two again, as far as a proxy fence has followed them.
    FENCED_COPY = 3
    STORE = 4  # The reading of a bulk store's source.


_PLAIN, _FENCED = slice(Part.ACCESS, Part.FENCED_ACCESS), slice(Part.FENCED_ACCESS, Part.STORE)


class Clocks:
    """Lanes that know the same share a vector, which is never changed. What a lane or its warp did is kept apart."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.now = 0
        self.first_agent = self.next_agent = len(Part) * lanes
        self.first_warp = self.first_agent + MAX_AGENTS  # From here on: how far each warp has run.
        size = self.first_warp + lanes // WARP
        self.views: list[tuple[int, Array]] = [((1 << lanes) - 1, np.zeros(size, np.int32))]
        self._own, self._met = np.zeros(size, np.int32), np.zeros(size, np.int32)
        self.own, self.met = self._parts(self._own), self._parts(self._met)  # `met`: as of the warp's last meeting.
        self.lane_of = np.where(np.arange(size) < self.first_agent, np.arange(size) % lanes, -WARP)

    def _parts(self, vector: Array) -> Array:
        return vector[: self.first_agent].reshape(len(Part), self.lanes)

    def tick(self) -> int:
        self.now += 1
        return self.now

    def new_agent(self) -> int:
        if self.next_agent == self.first_warp:
            raise Stop(f"it has more than the limit of {MAX_AGENTS} mbarriers")
        self.next_agent += 1
        return self.next_agent - 1

    def views_of(self, team: Team) -> list[tuple[int, Array]]:
        return [(bits & team.bits, vector) for bits, vector in self.views if bits & team.bits]

    def release(self, team: Team) -> Array:
        """All that any of these lanes knows, in a new vector."""
        (_, first), *others = self.views_of(team)
        known = first.copy()
        for _, vector in others:
            np.maximum(known, vector, out=known)
        parts = self._parts(known)
        parts[:, team.mates] = np.maximum(parts[:, team.mates], self.met[:, team.mates])
        parts[:, team.where] = np.maximum(parts[:, team.where], self.own[:, team.where])
        known[self.first_warp + team.warps] = self.tick()
        return known

    def acquire(self, bits: int, known: Array) -> None:
        self._change(bits, [(bits & own, np.maximum(vector, known)) for own, vector in self.views if own & bits])

    def _change(self, bits: int, changed: list[tuple[int, Array]]) -> None:
        views = [(own & ~bits, vector) for own, vector in self.views if own & ~bits]
        kept = len(views)
        for own, vector in changed:
            same = next((at for at in range(kept, len(views)) if np.array_equal(views[at][1], vector)), None)
            if same is None:
                views.append((own, vector))
            else:
                views[same] = views[same][0] | own, vector
        self.views = views

    def meet(self, team: Team) -> None:
        """The lanes of each warp wait for each other."""
        self.met[:, team.where] = self.own[:, team.where]
        if len(views := self.views_of(team)) == 1:
            return
        for warp in team.warps.tolist():
            bits = team.bits & (1 << WARP) - 1 << warp * WARP
            if len(vectors := [vector for own, vector in views if own & bits]) > 1:
                self._change(bits, [(bits, np.maximum.reduce(vectors))])

    def fence(self, team: Team) -> None:
        """Between the proxies: for the ordinary accesses that these lanes know of."""
        self.own[_FENCED, team.where] = self.own[_PLAIN, team.where]
        changed = [(bits, vector.copy()) for bits, vector in self.views_of(team)]
        for parts in (self._parts(vector) for _, vector in changed):
            parts[_FENCED] = parts[_PLAIN]
            parts[_FENCED, team.mates] = np.maximum(parts[_FENCED, team.mates], self.met[_PLAIN, team.mates])
        self._change(team.bits, changed)

    def unknown_to(self, team: Team, lanes: Array, components: Array, times: Array) -> Array:
        """Which of these events each lane does not know to be over. `lanes` are of the team, and broadcast."""
        views = self.views_of(team)
        if len(views) == 1:
            known = views[0][1].take(components)
        else:
            holders = [bits.to_bytes(self.lanes // 8, "little") for bits, _ in views]
            flags = np.unpackbits(np.frombuffer(b"".join(holders), np.uint8), bitorder="little").reshape(len(views), -1)
            known = np.stack([vector for _, vector in views])[flags.argmax(0)[lanes], components]
        unknown: Array = known < times
        if np.count_nonzero(unknown):
            others = self.lane_of.take(components)
            unknown &= (others != lanes) | (self._own.take(components) < times)
            unknown &= (others // WARP != lanes // WARP) | (self._met.take(components) < times)
        return unknown

    def has_run(self, known: Array, team: Team, time: int) -> bool:
        """The vector comes after what these lanes' warps did at that time."""
        return bool((known[self.first_warp + team.warps] >= time).all())

    def covers(self, known: Array, other: Array, but: int = -1) -> bool:
        """It knows of every access that the other does. `but`: a component that does not count."""
        lacking = np.flatnonzero(known[: self.first_warp] < other[: self.first_warp])
        return bool((lacking == but).all())


class Groups:
    """Each lane's committed groups of one kind of copy."""

    def __init__(self, clocks: Clocks, part: Part) -> None:
        self.clocks = clocks
        self.part = part
        self.counts = np.zeros(clocks.lanes, np.int64)
        self.times = np.zeros((_GROUPS_KEPT, clocks.lanes), np.int32)

    def commit(self, team: Team) -> None:
        self.times[self.counts[team.where] % _GROUPS_KEPT, team.numbers] = self.clocks.tick()
        self.counts[team.where] += 1

    def wait(self, team: Team, pending: int) -> None:
        last, own = self.counts[team.where] - pending - 1, self.clocks.own[self.part]
        over = self.times[last % _GROUPS_KEPT, team.numbers] * ((last >= 0) & (pending < _GROUPS_KEPT))
        own[team.where] = np.maximum(own[team.where], over)
