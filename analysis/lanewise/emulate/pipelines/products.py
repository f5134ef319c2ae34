"""`wgmma`: its sums and its groups.

While a product is in flight, its registers hold numbers that are noted as such. The wait fills in those very objects,
so whatever was computed from them before keeps the note.
"""

from collections import deque
from collections.abc import Mapping
from functools import cache
from operator import is_

import numpy as np
from msgspec import Struct

from lanewise.emulate import operators
from lanewise.emulate.faults import Stop
from lanewise.emulate.matrices import multiplied
from lanewise.emulate.numbers import Array, Noted, Number, Value, parts, rearranged
from lanewise.emulate.pipelines.cluster import Cluster
from lanewise.emulate.pipelines.operands import Operands
from lanewise.emulate.pipelines.overwrites import holds, replaced
from lanewise.emulate.pipelines.record import Breach, Kind
from lanewise.emulate.pipelines.registers import fill, has_notes, matrix_in
from lanewise.emulate.pipelines.tasks import Stall, who
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.setups import Mapped
from lanewise.emulate.shadows import Doubt, Flaw
from lanewise.hardware.descriptors import accumulator_cells, register_cells
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import WARPGROUP, WarpgroupProduct
from lanewise.ir.types import TF32, U32

STEPS_A_PRODUCT = 100
_SUMS_KEPT, _LOANS_KEPT = 16, 64


class _Sum(Struct, eq=False):
    step: WarpgroupProduct
    registers: tuple[Noted, ...]
    matrix: Number  # None: nobody asks for its numbers, and none of them is doubtful.
    issued: int  # The time of its last product.


class _Loan(Struct, eq=False):
    """The registers of a product in flight."""

    node: ir.Computed
    registers: tuple[Value, ...]
    issued: int


class _Warpgroup:
    def __init__(self, agent: int) -> None:
        self.agent = agent
        self.groups: deque[Array] = deque()  # For each that is committed: what its wait gives.
        self.flying: dict[int, _Sum] = {}  # By the identity of the first register.
        self.landed: dict[int, _Sum] = {}
        self.lent: deque[_Loan] = deque(maxlen=_LOANS_KEPT)
        self.is_fenced = False


class Products:
    def __init__(self, cluster: Cluster, maps: Mapping[ir.Region, Mapped]) -> None:
        self.cluster = cluster
        self.machine, self.clocks, self.record = cluster.machine, cluster.clocks, cluster.record
        self.operands = Operands(cluster, maps)
        self._warpgroup = cache(lambda rank, number: _Warpgroup(cluster.clocks.new_agent()))

    def fence(self, team: Team) -> None:
        self._of(team).is_fenced = True

    def commit(self, team: Team) -> None:
        """No warp's wait returns before all four have issued the group."""
        group, known = self._of(team), self.clocks.release(team)
        known[group.agent] = self.clocks.now
        group.groups.append(known)

    def wait(self, team: Team, pending: int) -> None:
        group, known = self._of(team), None
        while len(group.groups) > pending:
            known = group.groups.popleft()
        if known is None:
            return
        self.clocks.acquire(team.bits, known)
        while group.lent and group.lent[0].issued <= known[group.agent]:
            group.lent.popleft()
        for key in [key for key, each in group.flying.items() if each.issued <= known[group.agent]]:
            total = group.landed[key] = group.flying.pop(key)
            fill(self.machine, total.step, total.registers, total.matrix)
            group.is_fenced &= bool(group.flying)
        while len(group.landed) > _SUMS_KEPT:
            del group.landed[next(iter(group.landed))]

    def multiply(self, node: ir.Computed, team: Team, held: Value, a: Value, b: Value, *flags: Value) -> Value:
        step = node.function
        assert isinstance(step, WarpgroupProduct)
        if not self._is_whole(node, team):
            return held
        self.machine.spend(STEPS_A_PRODUCT, step.site)
        group, registers = self._of(team), parts(held, step.columns // 2 * step.sum.size // step.register.size)
        flying = _find(group.flying, registers)
        before = flying or _find(group.landed, registers)
        group.landed.pop(id(registers[0]), None)  # The product replaces those registers.
        if not (before or group.is_fenced):
            text = "No `wgmma.fence` comes between this `wgmma` and the last other access to its registers."
            self.record.note(Breach(Kind.REGISTERS, node, text, unless="ptxas may insert one."))
        matrix = self._product(node, step, team, before or registers, a, b, flags)
        if a.__class__ is tuple:
            group.lent.append(_Loan(node, a, self.clocks.now))
        if flying:
            group.lent.append(_Loan(node, flying.registers, self.clocks.now))
            flying.matrix, flying.issued = matrix, self.clocks.now
            return held
        note = self.machine.shadow.note(Doubt(Flaw.IN_FLIGHT, "a `wgmma` that may still be in flight", node))
        total = _Sum(step, tuple([Noted(0, note) for _ in registers]), matrix, self.clocks.now)
        if step.is_followed:
            group.flying[id(total.registers[0])] = total
            group.lent.append(_Loan(node, total.registers, self.clocks.now))
        else:
            self.record.unchecked[node] = "its registers are seen through a cast, so an early use would go unseen"
            fill(self.machine, step, total.registers, matrix)
        return total.registers

    def note_write(self, team: Team, name: str, old: Value, new: Value) -> None:
        """To a variable. A number that it still has elsewhere may have been a mere copy."""
        lent = self._of(team).lent
        for number in replaced(old, new) if lent else ():
            loan = next((each for each in reversed(lent) if id(number) in map(id, each.registers)), None)
            if loan and not holds(new, number):
                text = f"`{name}` is written while this `wgmma` may still use it: no `wgmma.wait_group` comes between."
                related = ((loan.node, "this is the `wgmma`"),)
                self.record.note(
                    Breach(Kind.REGISTERS, loan.node, text, related=related, unless="ptxas may insert one.")
                )

    def _product(
        self, node: ir.Computed, step: WarpgroupProduct, team: Team, held: _Sum | tuple[Value, ...], a: Value, b: Value,
        flags: tuple[Value, ...],
    ) -> Number:  # fmt: skip
        machine, first, is_listed = self.machine, int(team.lanes[0]), a.__class__ is tuple
        uniform, *others = self.cluster.by_value(node, team, *flags, b, *[a][is_listed:])
        if others:
            raise Stop("the warps of a warpgroup give this `wgmma` different descriptors", step.site, node)
        _, adds, a_sign, b_sign, *descriptors = uniform
        operands = [self.operands.at(node, team, name, bits) for name, bits in zip("BA", descriptors, strict=False)]
        self.clocks.meet(team)
        self.operands.read(node, team, operands, self._of(team).agent)
        if self.cluster.is_sample and not any(each.has_notes for each in operands) and not (is_listed and has_notes(a)):
            is_plain = held.matrix is None if isinstance(held, _Sum) else not has_notes(held)
            if is_plain or not adds:
                return None
        right = rearranged(operands[0].matrix(step.b), np.transpose)
        left = (
            matrix_in(machine, a, U32, step.a, register_cells(step.a.size), first)
            if is_listed
            else operands[1].matrix(step.a)
        )
        wholes = [operators.operator(machine.shadow, "negate", step.a)(left) if a_sign * b_sign < 0 else left, right]
        if adds and isinstance(held, tuple):
            wholes.append(matrix_in(machine, held, step.register, step.sum, accumulator_cells(step.columns), first))
        elif adds and isinstance(held, _Sum) and held.matrix is not None:
            wholes.append(held.matrix)
        return multiplied(machine.shadow, wholes, step.sum, saturating=step.saturating, is_tf32=step.a == TF32)

    def _of(self, team: Team) -> _Warpgroup:
        return self._warpgroup(team.rank, int(team.lanes[0]) // WARPGROUP)

    def _is_whole(self, node: ir.Computed, team: Team) -> bool:
        if len(team.lanes) == WARPGROUP:
            return True
        tasks, (number, within) = self.cluster.tasks, divmod(int(team.lanes[0]), WARPGROUP)
        everyone = (1 << WARPGROUP) - 1 << int(team.numbers[0]) - within
        if everyone & tasks.stuck:
            return tasks.block(Stall(team, lambda: False, None))
        if tasks.current.team.bits & everyone != everyone and number < self.machine.lanes // WARPGROUP:
            raise Stop("the warps of a warpgroup wait for each other around a `wgmma`", node=node)
        text = f"Only {{who}} issue this `wgmma`, and all {WARPGROUP} threads of a warpgroup must."
        raise self.record.fatal(Breach(Kind.DIVERGENT_PRODUCT, node, text, who(team)))


def _find(sums: dict[int, _Sum], registers: tuple[Value, ...]) -> _Sum | None:
    found = sums.get(id(registers[0]))
    if found is None or len(found.registers) != len(registers):
        return None
    return found if all(map(is_, found.registers, registers)) else None
