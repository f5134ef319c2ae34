"""Barriers and atomics."""

from typing import Any, Literal

from lanewise.frontends.spirv.grammar import GRAMMAR, Names, Op, Scopes, enumerants
from lanewise.frontends.spirv.lower import places
from lanewise.frontends.spirv.lower.state import Handler, Lowering, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir.build import Typed
from lanewise.ir.nodes import Barrier, Evaluate, Unmodelled, Variable
from lanewise.ir.types import Scope

Semantics = Names(enumerants("MemorySemantics").items())
_BOTH_WAYS = Semantics.AcquireRelease | Semantics.SequentiallyConsistent
_HALVES: dict[int, tuple[Literal["arrive", "wait"] | None, int]] = {
    Op.ControlBarrier: (None, Semantics.Acquire | Semantics.Release),
    Op.ControlBarrierArriveEXT: ("arrive", Semantics.Release),
    Op.ControlBarrierWaitEXT: ("wait", Semantics.Acquire),
}


def _scope(lo: Lowering, id: Id) -> Scope:
    scopes = {Scopes.Subgroup: Scope.SUBGROUP, Scopes.Invocation: Scope.LANE}
    return scopes.get(places.number(lo, id) or 0, Scope.WORKGROUP)


def _orders(lo: Lowering, id: Id, *any_of: int) -> bool:
    """These semantics cover shared memory, in all the directions of one of the masks."""
    semantics = places.number(lo, id)
    if semantics is None:
        return True
    directed = semantics & _BOTH_WAYS or any(semantics & mask == mask for mask in any_of)
    return bool(directed and semantics & Semantics.WorkgroupMemory)


def _control_barrier(lo: Lowering, operands: list[Any]) -> None:
    execution, memory, semantics = operands
    half, directions = _HALVES[lo.instruction.opcode]
    orders = _scope(lo, memory) if _orders(lo, semantics, directions) else Scope.LANE
    lo.out.append(Barrier(site=lo.site, context=lo.context, waits=_scope(lo, execution), orders=orders, half=half))


def _memory_barrier(lo: Lowering, operands: list[Any]) -> None:
    memory, semantics = operands
    orders = _scope(lo, memory) if _orders(lo, semantics, Semantics.Acquire, Semantics.Release) else Scope.LANE
    fence = Barrier(site=lo.site, context=lo.context, waits=Scope.LANE, orders=orders)
    match lo.out[-2:]:
        # Between two fences, a barrier needs no semantics of its own.
        case [Barrier(waits=Scope.LANE) as before, Barrier(half=None) as barrier] if barrier.waits is not Scope.LANE:
            barrier.orders = max(barrier.orders, min(before.orders, orders))
    lo.out.append(fence)


def _atomic(lo: Lowering, operands: list[Any]) -> None:
    instruction = lo.instruction
    target = places.place(lo, operands[0])
    given = [places.value(lo, id).expr for at, id in enumerate(operands) if at and instruction.role(at).kind == "IdRef"]
    changed = varying("an atomic operation", *given)
    if isinstance(target.root, Variable):
        places.store(lo, target, Typed(changed, target.type))
        old = varying("an atomic operation")
    else:
        old = places.access(lo, "atomic", target, lo.type if instruction.result else target.type)
        old.value = None if instruction.opcode == Op.AtomicLoad else changed
        old.replaces = instruction.opcode in (Op.AtomicStore, Op.AtomicExchange)
    if instruction.result:
        lo.define_now(old)
    else:
        lo.out.append(Evaluate(old))
    if _orders(lo, operands[2], Semantics.Acquire, Semantics.Release):
        lo.out.append(Unmodelled(site=lo.site, what="an atomic that orders memory", synchronizes=True))


HANDLERS: dict[int, Handler] = {
    **{opcode: _atomic for opcode, entry in GRAMMAR.instructions.items() if entry.category == "Atomic"},
    **dict.fromkeys(_HALVES, _control_barrier),
    Op.MemoryBarrier: _memory_barrier,
}
