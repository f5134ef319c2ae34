"""Runs each role of each block of a cluster as a task, which goes on until it has to wait.

The lanes of a task run in lock step, so while some wait, those in another arm lie dormant. If nothing else can run, the
waiting lanes are given up and the dormant ones go on. Should that end the wait, the two are different roles, and the
launch begins again. Otherwise the wait can never end.
"""

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet
from msgspec import Struct

from lanewise.emulate.faults import Stop
from lanewise.emulate.machine import NO_FENCE, Machine, either
from lanewise.emulate.numbers import Array
from lanewise.emulate.pipelines.record import Awaited, Who
from lanewise.emulate.pipelines.teams import Team, Teams
from lanewise.emulate.roles import Split
from lanewise.ir.pipelines import WARP


class Stall(Struct, eq=False):
    team: Team
    is_over: Callable[[], bool]
    describe: Callable[[], Awaited] | None  # None: it only follows from another.


class Task:
    def __init__(self, team: Team, run: Callable[[], None]) -> None:
        self.team = team
        self.thread = greenlet(run)
        self.thread.gr_context = copy_context()  # NumPy keeps its settings there.
        self.stall: Stall | None = None
        self.state: Any = None
        self.tried: dict[object, Callable[[], bool]] = {}  # Waits that have failed since it last did anything else.


class Tasks:
    def __init__(self, machine: Machine, roles: Array, *, may_split_warps: bool) -> None:
        self.machine = machine
        self.roles = roles
        self.may_split_warps = may_split_warps
        self.teams = Teams(machine)
        self.rank = 0
        self.exited = 0  # As bits, with the lanes past the end of a block.
        self.stuck = 0
        self.current: Task

    def active(self) -> Team:
        return self.teams.of(self.rank, self.machine.mask)

    def run(self, body: Callable[[], None]) -> list[Stall]:
        """For the cluster that the machine has begun. Returns the waits that never end."""
        machine = self.machine
        self._groups, self._first, self._scheduler = machine.groups, machine.first_serial, getcurrent()
        absent, ranks = machine.gone, range(len(machine.groups))
        self.exited, self.stuck = sum(self.teams.of(rank, absent).bits for rank in ranks), 0
        masks = [~either(absent, (self.roles != role)[None]) for role in range(self.roles.max() + 1)]
        tasks = [Task(self.teams.of(rank, mask), body) for rank in ranks for mask in masks]
        for task in tasks:
            task.state = machine.slots.copy(), task.team.flags, ~task.team.flags, {}, NO_FENCE
        machine.shape = 1, machine.lanes
        given_up: list[Stall] = []
        while tasks := [task for task in tasks if not task.thread.dead]:
            ready = [task for task in tasks if task.stall is None or task.stall.is_over()]
            if not ready:
                task, stall = next(((each, each.stall) for each in tasks if self._has_dormant(each)), (tasks[0], None))
                if stall is None:
                    break
                given_up.append(stall)
                self.stuck |= stall.team.bits
                ready = [task]
            for task in ready:
                self._resume(task)
            self._require_stuck(given_up)
        return [*given_up, *[task.stall for task in tasks if task.stall]]

    def block(self, stall: Stall) -> bool:
        """False: the lanes were given up, and are no longer active."""
        machine, task = self.machine, self.current
        if stall.is_over():
            return True
        task.stall, task.state = (
            stall,
            (machine.slots.copy(), machine.mask, machine.gone, machine.parked, machine.fence),
        )
        self._scheduler.switch()
        task.stall = None
        if not stall.team.bits & self.stuck:
            return True
        machine.gone, machine.mask = either(machine.gone, stall.team.flags), machine.split(stall.team.flags)[1]
        machine.has_given_up = True
        return False

    def note_exits(self) -> None:
        self.exited |= self.teams.of(self.rank, self.machine.gone).bits & self.current.team.bits & ~self.stuck

    def _resume(self, task: Task) -> None:
        machine, self.current, self.rank = self.machine, task, task.team.rank
        machine.groups, machine.first_serial = self._groups[self.rank, None], self._first + self.rank * machine.lanes
        machine.slots[:], machine.mask, machine.gone, machine.parked, machine.fence = task.state
        task.thread.switch()
        if task.thread.dead:
            machine.gone = None
        self.note_exits()

    def _has_dormant(self, task: Task) -> bool:
        return task.stall is not None and task.team.bits & ~(self.exited | self.stuck | task.stall.team.bits) != 0

    def _require_stuck(self, given_up: list[Stall]) -> None:
        for stall in (each for each in given_up if each.describe and each.is_over()):
            lanes = stall.team.flags[0]
            warps = lanes.reshape(-1, WARP).any(1).repeat(WARP)
            for apart in (warps, lanes)[: 1 + self.may_split_warps]:
                roles = np.unique(self.roles * 2 + apart, return_inverse=True)[1]
                if roles.max() > self.roles.max():
                    raise Split(roles)
            raise Stop("lanes of one warp wait for each other in different arms")


def who(team: Team) -> Who:
    return Who(team.rank, tuple(team.lanes.tolist()))
