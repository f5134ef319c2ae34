"""Checks indices, and notes what the host or the data might do to avoid an overrun."""

from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.terms import Origin, Table, Term, names, sources, subterms
from lanewise.simulate.trace import Bound, Overrun, Touch
from lanewise.simulate.trust import Judge, Trust


def checked(machine: Machine, judge: Judge, node: ir.Checked, index: Code) -> Code:
    count, lanes = node.count, machine.program.lanes

    def overrun(value: Known, mask: Known, maybe: object) -> Overrun | None:
        if isinstance(value, Lanes) and value.low >= 0 and value.high < count:
            return None
        used = spread(value, lanes)[active(mask, lanes)]
        return Overrun(node, mask, value, maybe) if ((used < 0) | (used >= count)).any() else None

    overruns = Table("", overrun)

    def run() -> Any:
        known = value = index()
        if value.__class__ is int and 0 <= value < count:
            return value
        if isinstance(value, Term):
            known = machine.evaluate(value) if judge.trust(value, node) in (Trust.EXACT, Trust.GUARDED) else None
        if isinstance(known, int | Lanes) and (event := overruns[known, machine.mask, machine.maybe]):
            machine.events.append(event)
            note_bound(machine, event)
        return value

    return run


def note_bound(machine: Machine, stray: Overrun | Touch) -> None:
    if stray not in machine.outgrown and (bound := _bound(machine, stray)):
        machine.outgrown[stray] = bound


def _bound(machine: Machine, stray: Overrun | Touch) -> Bound | None:
    if machine.astray:
        return Bound(())
    # A test that we could not compute, though it reads no memory, is most likely the bounds check.
    if machine.maybe is not None and machine.loads.isdisjoint(sources(machine.maybe)):
        return Bound(())
    if machine.leaps and (behind := machine.leaps.intersection(machine.relevance.settings_behind(stray.node))):
        return Bound(tuple(sorted(behind)), remote=True)
    for guard in machine.guards():
        if any(source.name.endswith(ir.UNDEFINED_NAME) for source in guard.condition.inputs):
            return Bound(())
        # A count that earlier tests on data have run up says nothing of real data.
        if guard.condition.cause and machine.data_tests > 1 and machine.relevance.units[stray.node].first in guard.arm:
            return Bound(())
        # In `if (lane < n) s[lane] = 0`, the host may well keep `n` within the array.
        for test in subterms(guard.condition):
            guards_grid = test.cause is None and names(test, Origin.GROUP_ID)
            if test.operator in COMPARISONS and test.varies and not guards_grid:
                return Bound(() if test.cause else names(test, Origin.ARGUMENT))
    return None
