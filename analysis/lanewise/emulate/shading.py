"""Turns each of `ir.functions.Shading` into a closure."""

from functools import partial

from lanewise.emulate import callbacks, library
from lanewise.emulate.callbacks import Caller
from lanewise.emulate.compiler import Compiler
from lanewise.emulate.machine import Code
from lanewise.emulate.memory import Memory
from lanewise.emulate.numbers import Unsupported
from lanewise.emulate.tensors import Addressing
from lanewise.ir import functions
from lanewise.ir import nodes as ir
from lanewise.ir.addresses import BETWEEN_BUFFERS


def compile(compiler: Compiler, memory: Memory, node: ir.Computed, function: functions.Shading) -> Code:
    machine, apply = compiler.machine, compiler.apply
    match function:
        case functions.Same():
            return compiler.value(node.operands[0])
        case functions.Library():
            return apply(compiler.guarded(library.compiled(compiler.puns, function, node.type)), node)
        case functions.AcrossLanes(operator, type):
            return compiler.value(ir.SubgroupOp(operator, type, node.operands))
        case functions.BufferLength(address, stride):
            return compiler.value(ir.Const(_bytes_after(memory, address) // stride))
        case functions.PerElement():
            return apply(callbacks.per_element(machine, node, Caller(compiler, node.callback)), node)
        case functions.Reduction():
            return apply(callbacks.reduction(machine, node, function, Caller(compiler, node.callback)), node)
        case functions.Decoded():
            return apply(partial(Addressing(machine, node).decode, Caller(compiler, node.callback), function), node)
        case functions.Unclipped():
            return apply(Addressing(machine, node).unclipped, node)


def _bytes_after(memory: Memory, address: int) -> int:
    region = memory.machine.program.memory.find(address)
    assert region is not None
    buffer, (block, offset) = memory.buffers[region], divmod(address - region.base, BETWEEN_BUFFERS)
    size = buffer.size if buffer.block_sizes is None else int(buffer.block_sizes.take(block, mode="clip"))
    if not size:
        raise Unsupported("the length of a buffer that has no shape")
    return max(size - offset, 0)
