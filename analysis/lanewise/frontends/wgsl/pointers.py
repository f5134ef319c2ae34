"""Pointers. WGSL cannot store, choose, return or move one, so each is just another name for a place."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Special, Value
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.ir.build import ZERO

POINTER = Special("ptr")


def expression(lo: Lowering, node: Node) -> Operand:
    """`&place` and `*pointer`."""
    operand = expressions.operand(lo, field(node, "argument"))
    if lo.word(node) == "&":
        return Value(ZERO, Special(POINTER.name, arguments=(storage.pin(lo, operand),)))
    return required(operand)


def target(pointer: Operand) -> Operand | None:
    type = pointer.type
    place = type.arguments[0] if isinstance(type, Special) and type.name == POINTER.name and type.arguments else None
    return place if isinstance(place, Operand) else None


def required(pointer: Operand) -> Operand:
    if (place := target(pointer)) is None:
        raise Unreadable("what should be a pointer")
    return place
