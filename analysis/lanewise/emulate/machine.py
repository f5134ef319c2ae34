"""The state of the workgroups that run together, in lock step under a mask."""

from collections.abc import Callable, Mapping, Set
from typing import Any, TypeAlias

import numpy as np

from lanewise.emulate.faults import Fault, Lane, Stop
from lanewise.emulate.numbers import Array, Mask, Noted, Number, Value
from lanewise.emulate.shadows import Flaw, Shadow
from lanewise.ir import nodes as ir
from lanewise.ir.layout import round_up
from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.simulate.machine import Cancelled

Code: TypeAlias = Callable[[], Value]
Grid: TypeAlias = tuple[int, int, int]

NO_FENCE = -1
LANES_A_STEP = 4096  # An operation on this many lanes takes about as long again as its dispatch.


class OutOfSteps(Stop):
    pass


class Machine:
    def __init__(
        self,
        program: Program,
        grid: Grid,
        arguments: Mapping[str, float],
        shadow: Shadow,
        cancelled: Callable[[], bool],
    ) -> None:
        self.program = program
        self.grid = grid
        self.arguments = arguments
        self.shadow = shadow
        self.cancelled = cancelled
        self.lanes = round_up(program.lanes, program.subgroup_size)  # Those past the workgroup's own never run.
        self.index = np.arange(self.lanes)[None]
        self.slots: list[Value] = []
        self.faults: dict[tuple[type, ir.Node], Fault] = {}
        self.steps, self.limit = 0.0, 0.0
        self.started: list[Array] = []  # The workgroups of each batch so far. A lane's serial number follows from them.
        self.lanes_together = self.lanes  # That barriers can order: a workgroup's, or a cluster's.
        self.on_meeting: Callable[[], None] | None = None  # Is told when the lanes of a subgroup meet.
        self.passes_over: Callable[[Value], bool] | None = None  # Whether a run can do without a place in a buffer.
        self.timeouts: Set[ir.Node] = frozenset()  # Tests within a wait, for which the clock stands still.
        self.has_given_up = False  # On lanes that wait for ever, perhaps in the middle of an expression.
        self.begin(np.zeros((0, 3), np.int64))

    def begin(self, groups: Array) -> None:
        self.first_serial = sum(map(len, self.started)) * self.lanes
        self.started.append(groups)
        self.groups = groups
        self.shape = len(groups), self.lanes
        self.pace = 1 + len(groups) * self.lanes / LANES_A_STEP
        self.gone: Mask = False if self.lanes == self.program.lanes else self.index >= self.program.lanes
        self.mask: Mask = None if self.gone is False else ~self.gone
        self.parked: dict[ir.Label, tuple[Mask, int]] = {}  # Lanes that wait at the end of a construct, and its depth.
        self.fence = NO_FENCE  # Waiting lanes may yet read the variables that are declared this deep, or less.
        self.clock = self.last_barrier = 0  # Counts the times that lanes of a subgroup meet.
        self.published = 0  # The last barrier that made stores to buffers visible.
        self.has_stored = False

    def spend(self, steps: float, site: Any) -> None:
        self.steps += steps * self.pace
        if self.steps > self.limit:
            raise OutOfSteps(f"it takes more than the limit of {int(self.limit):,} steps", site)
        if self.cancelled():
            raise Cancelled

    def meet(self, scope: Scope, publishes: bool = True) -> None:
        self.clock += 1
        if scope is Scope.WORKGROUP:
            self.last_barrier = self.clock
            self.published = self.clock if publishes else self.published
        elif self.on_meeting:
            self.on_meeting()

    def certain(self, number: Number, what: str, node: Any) -> Any:
        """Its data, which is about to steer the active lanes."""
        if number.__class__ is not Noted:
            return number
        if self.shadow.follows_doubts:
            note = int(np.max(number.note if self.mask is None else number.note * self.mask))
            if note:
                doubt = self.shadow.doubt(note)
                if doubt.cause == ir.CLOCK and node in self.timeouts:
                    return number.data
                cause = f"`{doubt.cause}`" if doubt.flaw is Flaw.OPEN else doubt.cause
                raise Stop(f"{what} depends on {cause}", getattr(node, "site", None), node, doubt)
        return number.data

    def require_whole(self, width: int, what: str, node: Any, *, or_gone: bool = False) -> None:
        """In lock step, we cannot let some lanes wait here while the others go another way."""
        if self.mask is None or self.mask.shape[1] == 1:
            return
        present = self.mask.reshape(len(self.mask), -1, width).any(2)
        accounted = self.mask | self.gone if or_gone else self.mask | (self.index >= self.program.lanes)
        if (present & ~accounted.reshape(len(accounted), -1, width).all(2)).any():
            raise Stop(f"only some of the lanes reach {what} together", getattr(node, "site", None), node)

    def note(self, fault: Fault) -> None:
        self.faults.setdefault((fault.__class__, fault.node), fault)

    def serials(self) -> Array:
        return self.first_serial + np.arange(self.shape[0] * self.lanes).reshape(self.shape)

    def lane(self, serial: int) -> Lane:
        x, y, z = np.concatenate(self.started)[serial // self.lanes].tolist()
        return Lane((x, y, z), serial % self.lanes)

    def lane_at(self, place: tuple[int, ...]) -> Lane:
        return self.lane(self.first_serial + int(place[0]) * self.lanes + int(place[1]))

    def split(self, test: Array) -> tuple[Mask, Mask]:
        """The active lanes for which it holds, and the others. Where all go one way, the mask stays the same object."""
        mask = self.mask
        test = test if test.dtype == bool else test != 0
        yes = test if mask is None else mask & test
        if not np.count_nonzero(yes):
            return False, mask
        no = ~test if mask is None else mask & ~test
        return (yes, no) if np.count_nonzero(no) else (mask, False)

    def fork(self, yes: Mask, no: Mask, depth: int, then: Code, otherwise: Code) -> tuple[Value, Value]:
        mask, fence = self.mask, self.fence
        self.mask, self.fence = yes, max(fence, depth)
        first, after_first = then(), self.mask
        self.mask = no
        second = otherwise()
        self.mask = mask if after_first is yes and self.mask is no else either(after_first, self.mask)
        self._lower_fence(fence)
        return first, second

    def park(self, label: ir.Label, depth: int, lanes: Mask) -> None:
        self.parked[label] = either(self.parked.get(label, (False,))[0], lanes), depth
        self.fence = max(self.fence, depth)

    def join(self, label: ir.Label, fence: int) -> None:
        """`fence` is as it was when the construct began."""
        if label in self.parked:
            self.mask = either(self.mask, self.parked.pop(label)[0])
            self._lower_fence(fence)

    def _lower_fence(self, fence: int) -> None:
        self.fence = max(fence, *[depth for _, depth in self.parked.values()]) if self.parked else fence


def either(one: Mask, other: Mask) -> Mask:
    if one is False or other is False:
        return other if one is False else one
    if one is None or other is None:
        return None
    union = one | other
    return None if union.all() else union


def first_place(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))
