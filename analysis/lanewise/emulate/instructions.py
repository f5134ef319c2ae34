"""Turns each of `ir.functions.Instruction` into a closure."""

from functools import cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from lanewise.emulate import rounding
from lanewise.emulate.compiler import Compiler
from lanewise.emulate.faults import Stop
from lanewise.emulate.machine import Code, Machine
from lanewise.emulate.memory import Memory
from lanewise.emulate.numbers import Array, Value, rearranged, select, typed
from lanewise.emulate.shadows import Flaw
from lanewise.ir import functions
from lanewise.ir import nodes as ir
from lanewise.ir.layout import array_of, scalar_of
from lanewise.ir.types import S64, U8, U16, U32, Scalar
from lanewise.ir.walk import has_effects


def compile(compiler: Compiler, memory: Memory, node: ir.Computed, function: functions.Instruction) -> Code:
    machine, value = compiler.machine, compiler.value
    match function:
        case functions.Rounded():
            target = scalar_of(node.type)
            assert target is not None
            return compiler.apply(rounding.conversion(machine.shadow, function, target), node)
        case functions.Held(variable):
            held = value(ir.Read(variable))
            return compiler.apply(lambda *_: held(), node) if has_effects(node) else held
        case functions.Address(variable):
            start = ir.Const(compiler.privates.address_of(variable))
            return value(ir.Binary("+", S64, start, node.operands[0]))
        case functions.ZeroFilled():
            return _zero_filled(compiler, memory, node)
        case functions.Agreeing(in_subgroup):
            return compiler.apply(partial(_peers if in_subgroup else _count_alike, machine, node), node)
        case functions.FromLane():
            return compiler.apply(partial(_from_lane, machine, node), node)
        case functions.Halt():
            return compiler.apply(partial(_halt, machine, node, function), node)


def _zero_filled(compiler: Compiler, memory: Memory, node: ir.Computed) -> Code:
    machine, (load, count) = compiler.machine, node.operands
    assert isinstance(load, ir.Access)
    counts, size = compiler.value(count), load.type.size

    @cache
    def first(count: int) -> Code:
        if count == size:
            return compiler.value(load)
        if not 0 <= count < size:
            raise Stop(f"this copy of {size} bytes is told to read {count}", load.site, load)
        if not count:
            return int
        element = next(each for each in (U32, U16, U8) if count % each.size == 0)
        buffers = memory.buffers.items()
        if any(buffer.unit > element.size for region, buffer in buffers if load.region in (region, None)):
            raise Stop("this copy ends in the middle of an element", load.site, load)
        part = replace(load, type=array_of(element, count // element.size))
        read = compiler.value(part)
        return lambda: compiler.puns.write(0, load.type, 0, part.type, read())

    def run() -> Value:
        each, mask, result = np.atleast_2d(machine.certain(counts(), "this copy", load)), machine.mask, 0
        try:
            for count in np.unique(each).tolist():
                machine.mask = mask
                machine.mask = machine.split(each == count)[0]
                if machine.mask is not False:
                    moved = first(count)()
                    result = moved if machine.mask is mask else select(each == count, moved, result)
        finally:
            machine.mask = mask
        return result

    return run


def _active(machine: Machine) -> Array:
    return np.broadcast_to(True if machine.mask is None else machine.mask, machine.shape)


def _count_alike(machine: Machine, node: ir.Computed, flag: Value) -> Value:
    """The number is a BOOL."""
    lanes = machine.program.lanes
    if not _active(machine)[:, :lanes].all():
        raise Stop("only some of the lanes reach a barrier that counts them", None, node)
    flags = np.broadcast_to(machine.certain(flag, "a count of lanes", node) != 0, machine.shape)
    count = flags[:, :lanes].sum(1, keepdims=True)
    return typed(np.where(flags, count, lanes - count), U32)


def _mask_type(machine: Machine) -> Scalar:
    return U32 if machine.program.subgroup_size <= U32.bits else S64


def _peers(machine: Machine, node: ir.Computed, number: Value) -> Value:
    size = machine.program.subgroup_size
    numbers = np.broadcast_to(machine.certain(number, "a match", node), machine.shape).reshape(-1, size)
    is_alike = (numbers[:, :, None] == numbers[:, None]) & _active(machine).reshape(-1, 1, size)
    return typed((is_alike << np.arange(size)).sum(2).reshape(machine.shape), _mask_type(machine))


def _from_lane(machine: Machine, node: ir.Computed, value: Value, index: Value) -> Value:
    if value.__class__ is tuple:
        return tuple([_from_lane(machine, node, each, index) for each in value])
    lanes = np.broadcast_to(machine.certain(index, "a shuffle", node), machine.shape).astype(np.intp) % machine.lanes

    def move(array: Array) -> Array:
        return np.take_along_axis(np.broadcast_to(array, machine.shape), lanes, 1)

    idle = machine.shadow.doubtful(Flaw.UNKNOWN, "a shuffle from a lane that takes no part in it")
    return select(move(_active(machine)), rearranged(value, move), idle)


def _halt(machine: Machine, node: ir.Computed, halt: functions.Halt, *masks: Any) -> Value:
    if masks:
        named = typed(machine.certain(masks[0], "a mask of lanes", node), _mask_type(machine))
        if not (_active(machine) & (_peers(machine, node, 0) & ~named != 0)).any():
            return 0
    raise Stop(halt.why, halt.site, node)
