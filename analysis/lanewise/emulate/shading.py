"""Turns each of `ir.functions.Shading` into a closure."""

from functools import partial
from typing import TYPE_CHECKING

from lanewise.emulate import callbacks, library
from lanewise.emulate.callbacks import Caller
from lanewise.emulate.machine import Code
from lanewise.emulate.memory import Memory
from lanewise.emulate.numbers import Unsupported
from lanewise.emulate.tensors import Addressing
from lanewise.ir import functions
from lanewise.ir import nodes as ir
from lanewise.ir.addresses import BETWEEN_BUFFERS

if TYPE_CHECKING:
    from lanewise.emulate.expressions import Expressions


def compile(expressions: "Expressions", memory: Memory, node: ir.Computed, function: functions.Shading) -> Code:
    machine, apply = expressions.machine, expressions.apply
    match function:
        case functions.Same():
            return expressions.value(node.operands[0])
        case functions.Library():
            return apply(expressions.guarded(library.compiled(expressions.puns, function, node.type)), node)
        case functions.AcrossLanes(operator, type):
            return expressions.value(ir.SubgroupOp(operator, type, node.operands))
        case functions.BufferLength(address, stride):
            return expressions.value(ir.Const(_bytes_after(memory, address) // stride))
        case functions.PerElement():
            return apply(callbacks.per_element(machine, node, Caller(expressions, node.callback)), node)
        case functions.Reduction():
            return apply(callbacks.reduction(machine, node, function, Caller(expressions, node.callback)), node)
        case functions.Decoded():
            return apply(partial(Addressing(machine, node).decode, Caller(expressions, node.callback), function), node)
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
