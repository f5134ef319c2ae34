"""Checks indices and divisors, and notes what the host or the data might do to avoid an overrun."""

from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.reaches import Reaches
from lanewise.simulate.terms import Origin, Source, Table, Term, sources, subterms
from lanewise.simulate.trace import Limit, Overrun, Touch, ZeroDivisor
from lanewise.simulate.trust import Judge, Trust


def checked(machine: Machine, judge: Judge, reaches: Reaches, node: ir.Checked, index: Code) -> Code:
    count, lanes = node.count, machine.program.lanes

    def overrun(value: Known, mask: Known, maybe: object) -> Overrun | None:
        if isinstance(value, Lanes) and value.low >= 0 and value.high < count:
            return None
        used = spread(value, lanes)[active(mask, lanes)]
        return Overrun(node, mask, value, maybe) if ((used < 0) | (used >= count)).any() else None

    overruns, ranges = Table("", overrun), machine.ranges

    def run() -> Any:
        known = value = index()
        if value.__class__ is int and 0 <= value < count:
            return value
        if isinstance(value, Term):
            low, high = ranges[value]
            if low >= 0 and high < count:
                return value
            is_trusted = machine.watch is not None or judge.trust(value, node) in (Trust.EXACT, Trust.GUARDED)
            known = machine.evaluate(value) if is_trusted else None
            if known is None and node.region and node.region not in machine.run.unbounded_subscripts:
                machine.run.unbounded_subscripts |= set() if reaches.stays_below(value, count) else {node.region}
        if isinstance(known, int | Lanes) and (event := overruns[known, machine.mask, machine.maybe]):
            machine.events.append(event)
            note_limit(machine, event)
        return value

    return run


def nonzero(machine: Machine, node: ir.Binary, divisor: Code) -> Code:
    """A divisor that follows from inputs is not judged: we chose them."""

    def zero(value: Known, mask: Known, maybe: object) -> ZeroDivisor | None:
        lanes = machine.algebra.both[mask, machine.algebra.negate[value,]]
        return ZeroDivisor(node, lanes, maybe) if lanes else None

    zeros = Table("", zero)

    def run() -> Any:
        value = divisor()
        for part in value if value.__class__ is tuple else (value,):
            if isinstance(part, int | Lanes) and (event := zeros[part, machine.mask, machine.maybe]):
                machine.events.append(event)
        return value

    return run


def note_limit(machine: Machine, overrun: Overrun | Touch) -> None:
    machine.consulted += 1
    if overrun not in machine.run.outgrown and (limit := _limit(machine)):
        machine.run.outgrown[overrun] = limit


def _limit(machine: Machine) -> Limit | None:
    if machine.run.may_have_left:
        return Limit(frozenset())
    # A test that we could not compute, though it reads no memory, is most likely the bounds check.
    if machine.maybe is not None and not any(
        each.source in (Source.LOADED, Source.SHARED) for each in sources(machine.maybe)
    ):
        return Limit(frozenset(), machine.maybe)
    return next(filter(None, (machine.algebra.once(_limit_in, guard.condition) for guard in machine.guards())), None)


def _limit_in(_: Algebra, condition: Term) -> Limit | None:
    if any(source.source is Source.MISSING for source in condition.inputs):
        return Limit(frozenset())
    # In `if (lane < n) s[lane] = 0`, the host may well keep `n` within the array.
    for test in (each for each in subterms(condition) if each.operator in COMPARISONS and each.varies):
        if test.cause is not None or not any(source.origin is Origin.GROUP_ID for source in test.inputs):
            return Limit(test.inputs)
    return None
