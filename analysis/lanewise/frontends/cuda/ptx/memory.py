"""Loads, stores, atomics and asynchronous copies."""

from collections.abc import Callable
from functools import partial

from lanewise.frontends.cfamily.values import conversions, offsets, places, storage
from lanewise.frontends.cfamily.values.operands import Memory, Operand, Value, opaque
from lanewise.frontends.cuda import copies, steps, warps
from lanewise.frontends.cuda.ptx import pipelines
from lanewise.frontends.cuda.ptx.assembly import Assembly, not_modelled
from lanewise.frontends.cuda.ptx.syntax import Instruction, items
from lanewise.frontends.cuda.types import vector
from lanewise.ir import build
from lanewise.ir.build import ZERO, known
from lanewise.ir.layout import array_of, scalar_of
from lanewise.ir.nodes import Const, Expr, Space
from lanewise.ir.pipelines import Transact
from lanewise.ir.types import BOOL, S32, U32, Type

_ATOMICS = {**warps.REDUCTIONS, "inc": "inc", "dec": "dec", "exch": "exchange", "cas": "compare"}


def access(assembly: Assembly, instruction: Instruction) -> None:
    lo, name, site = assembly.lo, instruction.name, assembly.site
    if instruction.has("async") and instruction.has("mbarrier"):
        _counted(assembly, instruction)
        return
    gives = name in ("ld", "ldu", "atom")
    type = _moved_type(instruction)
    if name in ("ld", "ldu", "st"):
        type = _moved_type(instruction, partial(assembly.carried, instruction.operand(not gives)))
    address = instruction.operand(gives)
    place = assembly.own_place(address, type, instruction.among("param", "param::entry", "local"))
    if instruction.has("async") or (place is None and instruction.has("param", "local")):
        what = f"`{name}.async`" if instruction.has("async") else f"`{name}` to another address space"
        not_modelled(assembly, instruction, what)
        return
    place = place or assembly.place(address, type)
    for space in (each for each in (Space.SHARED, Space.GLOBAL) if instruction.has(each.value)):
        spans = "shared::cluster" in instruction.qualifiers
        place = places.demanding(lo, place, space, site, f"`{name}.{space.value}`", spans_cluster=spans)
    if isinstance(place, Memory):
        place.volatile = instruction.has("volatile")
    if name in ("atom", "red") or (instruction.has("acquire", "release", "relaxed") and isinstance(place, Memory)):
        old = _atomic(assembly, instruction, place, 1 + gives)
    elif gives and isinstance(place, Memory) and _is_widened(assembly, instruction):
        _load_parts(assembly, items(instruction.operands[0]), place)
        return
    elif gives:
        old = places.contents(lo, place, site)
    else:
        places.store(lo, place, assembly.read(instruction.operand(1), place.type), site)
        return
    if gives:
        assembly.write(instruction.operands[0], old)


def _is_widened(assembly: Assembly, instruction: Instruction) -> bool:
    """A compiler may load three numbers as four. What it does with the fourth is no fault of the source's."""
    return instruction.number("v") > 1 and len({assembly.is_used(each) for each in items(instruction.operands[0])}) > 1


def _load_parts(assembly: Assembly, names: list[str], whole: Memory) -> None:
    """Apart, they would seem to cost more than the one load does."""
    lo, size = assembly.lo, whole.type.size // len(names)
    start = storage.pin(lo, whole)
    assert isinstance(start, Memory)
    for number, name in enumerate(names):
        if assembly.is_used(name):
            part = offsets.displaced(start, number * size, assembly.carried(name, copies.bytes_type(size)))
            load = places.access(lo, "load", part, assembly.site)
            load.any_lane = True
            assembly.write(name, Value(load, part.type))


def _counted(assembly: Assembly, instruction: Instruction) -> None:
    """`st.async` and `red.async`. Their issuer is taken to know that they are done."""
    plain = tuple([word for word in instruction.qualifiers if word not in ("async", "relaxed")])
    access(assembly, Instruction(instruction.name, plain, instruction.operands[:2]))
    barrier, size = assembly.address(instruction.operand(2)).expr, Const(_moved_type(instruction).size)
    steps.emit(assembly.lo, assembly.site, Transact, barrier, size, completes=True)


def _moved_type(instruction: Instruction, carried: Callable[[Type], Type] = lambda type: type) -> Type:
    count, written = instruction.number("v"), instruction.types
    if instruction.has("b128") or not written:
        return copies.bytes_type(16 if instruction.has("b128") else 4)
    each = carried(written[-1])
    element = scalar_of(each)
    assert element is not None
    return each if count == 1 else vector(element, count * each.size // max(element.size, 1))


def _atomic(assembly: Assembly, instruction: Instruction, place: Operand, first: int) -> Value:
    """The old value. `first`: the number of the operand after the address."""
    lo, name, site = assembly.lo, instruction.name, assembly.site
    if not isinstance(place, Memory):
        storage.halt(lo, f"it cannot follow `{name}` on a lane's own variable", site)
        return opaque(place.type, "a register", varying=True)
    operator, value = "exchange" if name == "st" else _ATOMICS.get(instruction.among(*_ATOMICS) or ""), None
    if name != "ld":
        given = [
            assembly.read(instruction.operand(first + at), place.type).expr for at in range(1 + (operator == "compare"))
        ]
        operand = Value(build.make(given), array_of(place.type, 2)) if len(given) > 1 else Value(given[0], place.type)
        value = storage.obscured(lo, operand, "a register", varying=True).expr
    access = places.access(lo, "atomic", place, site, value)
    access.operator, access.replaces = operator, operator == "exchange"
    return Value(storage.snapshot(lo, access, place.type), place.type)


def copy(assembly: Assembly, instruction: Instruction) -> None:
    lo, site = assembly.lo, assembly.site
    if instruction.has("bulk", "mbarrier"):
        pipelines.copy(assembly, instruction)
    elif instruction.has("commit_group"):
        copies.commit(lo, site)
    elif instruction.has("wait_group"):
        copies.wait(lo, site, assembly.read(instruction.operand(0), S32).expr)
    elif instruction.has("wait_all"):
        copies.commit(lo, site)
        copies.wait(lo, site, ZERO)
    elif size := known(assembly.read(instruction.operand(2))):
        target, source = (assembly.place(text, copies.bytes_type(size)) for text in instruction.operands[:2])
        copies.copy_async(lo, target, source, site, "`cp.async`", size, _bytes_read(assembly, instruction, size))
    else:
        not_modelled(assembly, instruction, "a `cp.async` whose size is not constant")


def _bytes_read(assembly: Assembly, instruction: Instruction, size: int) -> Expr | None:
    """After the size may come a smaller one, or a predicate that says to read nothing; and last, a cache policy."""
    rest = instruction.operands[3 : -1 if "L2::cache_hint" in instruction.qualifiers else None]
    if not rest:
        return None
    given = assembly.read(rest[0])
    if given.type == BOOL and not rest[0][1:].isdecimal():
        return build.choose(given.expr, ZERO, Const(size))
    return conversions.convert(assembly.lo, given, U32, assembly.site).expr
