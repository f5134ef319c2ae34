"""What the instructions of a pipeline share while one cluster runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise.emulate.faults import Stop
from lanewise.emulate.ignored_barriers import IgnoredBarriers
from lanewise.emulate.machine import Machine
from lanewise.emulate.numbers import Array, Value
from lanewise.emulate.pipelines.clocks import Clocks, Groups, Part
from lanewise.emulate.pipelines.marks import Watch
from lanewise.emulate.pipelines.memory import ClusterMemory, size_of
from lanewise.emulate.pipelines.record import Breach, Kind, Record, Source, Spot
from lanewise.emulate.pipelines.tasks import Tasks, who
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.pipelines.visits import Visits
from lanewise.ir.pipelines import site_of


class Cluster:
    def __init__(
        self, machine: Machine, memory: ClusterMemory, tasks: Tasks, record: Record, *, is_sample: bool
    ) -> None:
        self.machine = machine
        self.memory = memory
        self.tasks = tasks
        self.record = record
        self.is_sample = is_sample  # As in `Setup`.
        self.clocks = Clocks(memory.blocks * machine.lanes)
        self.watch = Watch(self.clocks, record, machine.lanes)
        self.copies, self.stores = Groups(self.clocks, Part.COPY), Groups(self.clocks, Part.STORE)
        self.visits = Visits(self.clocks, record)
        memory.begin(self.watch, self.visits)

    def ignore(self, ignored_barriers: IgnoredBarriers | None) -> None:
        self.ignored_barriers = ignored_barriers
        self.ignored = ignored_barriers.nodes if ignored_barriers else frozenset()
        if ignored_barriers:
            ignored_barriers.begin()

    def by_value(self, node: Source, team: Team, *numbers: Value) -> Iterator[tuple[Any, ...]]:
        """Each part of the team that has the same integers, followed by those."""
        datas = [each if each.__class__ is int else self._certain(each, node) for each in numbers]
        if all(each.__class__ is int for each in datas):
            yield team, *datas
            return
        varying = [each[0, team.lanes] for each in datas if each.__class__ is np.ndarray and each.size > 1]
        if len(team.lanes) == 1 or all((each == each[0]).all() for each in varying):
            yield team, *[_at(each, team.lanes[0]) for each in datas]
            return
        _, firsts, kinds = np.unique(np.array(varying, np.int64), axis=1, return_index=True, return_inverse=True)
        for first in np.sort(firsts).tolist():
            flags = np.zeros(self.machine.lanes, bool)
            flags[team.lanes[kinds.ravel() == kinds.ravel()[first]]] = True
            yield self.tasks.teams.of(team.rank, flags), *[_at(each, team.lanes[first]) for each in datas]

    def by_lane(self, node: Source, team: Team, *numbers: Value) -> Iterator[tuple[Any, ...]]:
        datas = [self._certain(each, node) for each in numbers]
        for lane in team.lanes.tolist():
            yield self.tasks.teams.single(team.rank, lane), *[_at(each, lane) for each in datas]

    def _certain(self, number: Value, node: Source) -> Any:
        try:
            return self.machine.certain(number, "this instruction", node)
        except Stop as stop:
            stop.site = site_of(node)
            raise

    def shared(self, node: Source, team: Team, address: int, what: str, alignment: int) -> Spot:
        """Where an operand that must be in shared memory is."""
        spot = self.memory.spot(address)
        if spot is None and self.machine.program.memory.find(address) is None:
            raise Stop(f"{what} is at an address that we cannot follow", site_of(node), node)
        if spot is None:
            raise self.record.fatal(
                Breach(Kind.WRONG_SPACE, node, f"For {{who}}, {what} is not in shared memory.", who(team))
            )
        if spot.rank >= self.memory.blocks:
            text = f"For {{who}}, {what} is in a block that the cluster of {self.memory.blocks} does not have."
            raise self.record.fatal(Breach(Kind.OVERRUN, node, text, who(team)))
        if excess := (spot.region.base + spot.offset) % alignment:
            is_sure = (spot.region.alignment or 0) >= alignment or len(self.machine.program.memory.shared) == 1
            unless = "" if is_sure else f"That is where we expect the compiler to put `{spot.region.name}`: align it."
            text = f"For {{who}}, {what} is {{spot}}, which is {excess} bytes past a multiple of {alignment}."
            raise self.record.fatal(Breach(Kind.MISALIGNED, node, text, who(team), spot, unless=unless))
        return spot

    def require_inside(self, node: Source, team: Team, spot: Spot, offsets: Array, size: int, what: str) -> None:
        """`offsets` are in the spot's array, and `size` bytes are moved at each."""
        if not offsets.size:
            return
        low, high, name = offsets.item(offsets.argmin()), offsets.item(offsets.argmax()) + size, spot.region.name
        if low < 0 or high > size_of(spot):
            text = f"For {{who}}, {what} takes bytes {low:,} to {high - 1:,} of `{name}`, which has {size_of(spot):,}."
            raise self.record.fatal(Breach(Kind.OVERRUN, node, text, who(team), spot))


def _at(data: Any, lane: int) -> int:
    return int(data.flat[lane if data.size > 1 else 0] if data.__class__ is np.ndarray else data)
