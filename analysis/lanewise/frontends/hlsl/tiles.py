"""Loads and stores of cooperative matrices, as the APIs of HLSL and Slang share them."""

from typing import Literal, TypeAlias

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily import typenames
from lanewise.frontends.cfamily.intrinsics import value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import matrices, offsets, places, pointers
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, opaque
from lanewise.frontends.hlsl import resources
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Alignment, Tile
from lanewise.ir.types import U32, Array, Matrix, Pointer, Type

Kind: TypeAlias = Literal["load", "store", "atomic"]
SHARE = "which lane holds an element of a matrix"


class Addressing(Struct, frozen=True):
    """What an API makes of a tile's offset and stride."""

    unit: int  # Bits.
    alignment: Alignment | None
    stride_alignment: Alignment | None


def owner_type(lo: Lowering, call: Call) -> Type | None:
    """The type whose method is called, be it static or not."""
    if call.receiver is not None:
        return call.receiver.type
    return typenames.built_in_type(lo, call.owner, call.node) if isinstance(call.owner, Foreign) else call.owner


def first_element(lo: Lowering, operand: Operand, node: Node) -> Memory | None:
    """Of a buffer, an array in memory, or what a pointer points to."""
    if isinstance(operand.type, Pointer):
        operand = pointers.dereference(lo, places.load(lo, operand, lo.site(node)))
    elif isinstance(operand, Memory) and isinstance(operand.type, Array):
        operand = offsets.displaced(operand, 0, innermost(operand.type))
    else:
        return resources.memory(lo, operand, node)
    return operand if isinstance(operand, Memory) else None


def vulkan(matrix: Type, layout: int | None, unit: int) -> Addressing:
    if not isinstance(matrix, Matrix):
        return Addressing(unit, None, None)
    row_bytes = (matrix.rows if layout else matrix.columns) * matrix.component.bits // 8
    alignment = Alignment(max(min(16, row_bytes), 1), "Vulkan")
    return Addressing(unit, alignment, alignment)


def move(
    lo: Lowering, call: Call, kind: Kind, matrix: Type, start: Memory, layout: int | None, addressing: Addressing
) -> Value:
    """From the arguments `(memory, offset, stride)`, or `(pointer, stride)`."""
    has_offset = len(call.arguments) > 2
    if has_offset:
        start = offsets.stepped(start, value_at(lo, call, 1, U32), addressing.unit // 8, start.type)
    stride, tile = value_at(lo, call, 1 + has_offset, U32), None
    if isinstance(matrix, Matrix) and layout in (0, 1) and addressing.unit:
        tile = Tile(
            matrix=matrix,
            column_major=bool(layout),
            stride=stride.expr,
            unit=addressing.unit,
            stride_site=lo.site(call.nodes[1 + has_offset]),
            offset_site=lo.site(call.nodes[has_offset]),
            stride_alignment=addressing.stride_alignment,
        )
    matrices.move(lo, kind, start, tile, addressing.alignment, call.site)
    return matrices.contents(matrix) if kind == "load" else NOTHING


def share(lo: Lowering, call: Call, type: Type) -> Value:
    """Something about the elements that this lane holds, which the driver chooses."""
    return opaque(type, SHARE, *values(lo, call), varying=True)
