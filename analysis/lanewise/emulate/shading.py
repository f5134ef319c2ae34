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
            region = machine.program.memory.find(address)
            if region is None or (size := memory.buffers[region].size) is None:
                raise Unsupported("the length of a buffer that has no shape")
            return expressions.value(ir.Const(max(size - (address - region.base), 0) // stride))
        case functions.PerElement():
            return apply(callbacks.per_element(machine, node, Caller(expressions, node.callback)), node)
        case functions.Reduction():
            return apply(callbacks.reduction(machine, node, function, Caller(expressions, node.callback)), node)
        case functions.Decoded():
            return apply(partial(Addressing(machine, node).decode, Caller(expressions, node.callback), function), node)
        case functions.Unclipped():
            return apply(Addressing(machine, node).unclipped, node)
