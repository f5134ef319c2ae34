"""Barriers and atomics."""

from typing import Any, Literal

from lanewise.frontends.spirv.computation import cast, read_as, scalar
from lanewise.frontends.spirv.grammar import GRAMMAR, Names, Op, Scopes, enumerants, opcodes
from lanewise.frontends.spirv.lower import places
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Place, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir import build
from lanewise.ir.build import ONE, Typed
from lanewise.ir.nodes import Barrier, Evaluate, Expr, Unmodelled, Variable
from lanewise.ir.types import Scalar, Scope, Vector

Semantics = Names(enumerants("MemorySemantics").items())
_BOTH_WAYS = Semantics.AcquireRelease | Semantics.SequentiallyConsistent
_HALVES: dict[int, tuple[Literal["arrive", "wait"] | None, int]] = {
    Op.ControlBarrier: (None, Semantics.Acquire | Semantics.Release),
    Op.ControlBarrierArriveEXT: ("arrive", Semantics.Release),
    Op.ControlBarrierWaitEXT: ("wait", Semantics.Acquire),
}


# The operator, and how it reads integers.
_OPERATORS = {
    opcode: (operator, kind)
    for names, operator, kind in (
        ("Store Exchange", "exchange", ""),
        ("CompareExchange CompareExchangeWeak", "compare", ""),
        ("IAdd IIncrement FAddEXT", "+", ""),
        ("ISub IDecrement", "-", ""),
        ("SMin FMinEXT", "min", "int"),
        ("SMax FMaxEXT", "max", "int"),
        ("UMin", "min", "uint"),
        ("UMax", "max", "uint"),
        ("And", "&", ""),
        ("Or", "|", ""),
        ("Xor", "^", ""),
    )
    for opcode in opcodes(" ".join("Atomic" + name for name in names.split()))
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
    given = [places.value(lo, id) for at, id in enumerate(operands) if at and instruction.role(at).kind == "IdRef"]
    changed = varying("an atomic operation", *[each.expr for each in given])
    if isinstance(target.root, Variable):
        places.store(lo, target, Typed(changed, target.type))
        old = varying("an atomic operation")
    else:
        old = _update(lo, target, given, changed)
    if instruction.result:
        lo.define_now(old)
    else:
        lo.out.append(Evaluate(old))
    if _orders(lo, operands[2], Semantics.Acquire, Semantics.Release):
        lo.out.append(Unmodelled(site=lo.site, what="an atomic that orders memory", synchronizes=True))


def _update(lo: Lowering, target: Place, given: list[Typed], unknown: Expr) -> Expr:
    opcode = lo.instruction.opcode
    type = lo.type if lo.instruction.result else given[0].type if given else target.type
    node = places.access(lo, "atomic", target, type)
    node.value = None if opcode == Op.AtomicLoad else unknown
    node.replaces = opcode in (Op.AtomicStore, Op.AtomicExchange)
    if opcode not in _OPERATORS or not isinstance(type, (Scalar, Vector)):
        return node
    node.operator, kind = _OPERATORS[opcode]
    own = read_as(scalar(type), kind)
    exprs = [cast(each, own) for each in reversed(given)] or [ONE]  # The comparator comes second.
    node.type, node.value = own if isinstance(type, Scalar) else type, build.make(exprs) if exprs[1:] else exprs[0]
    return build.convert(node, own, scalar(type))


HANDLERS: dict[int, Handler] = {
    **{opcode: _atomic for opcode, entry in GRAMMAR.instructions.items() if entry.category == "Atomic"},
    **dict.fromkeys(_HALVES, _control_barrier),
    Op.MemoryBarrier: _memory_barrier,
}
