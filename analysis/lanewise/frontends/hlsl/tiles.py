"""Loads and stores of cooperative matrices, as the APIs of HLSL and Slang share them."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily.library.intrinsics import value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import matrices, offsets, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import typenames
from lanewise.frontends.hlsl import resources
from lanewise.ir import build, inputs
from lanewise.ir.build import known
from lanewise.ir.functions import Share
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import HOLDER, Access, Alignment, Evaluate, Expr, Space, Tile
from lanewise.ir.types import U32, Array, Matrix, Pointer, Scope, Type

Kind: TypeAlias = Literal["load", "store", "atomic"]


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
    loaded = matrices.move(lo, kind, start, tile, addressing.alignment, call.site, stored(lo, call, kind))
    if kind == "atomic" and isinstance(last := lo.out[-1], Evaluate) and isinstance(last.value, Access):
        last.value.operator = "+" if _adds_once(lo, matrix, start) else None
    return Value(loaded, matrix) if kind == "load" else NOTHING


def stored(lo: Lowering, call: Call, kind: Kind) -> Expr | None:
    return None if kind == "load" or call.receiver is None else storage.reusable(lo, itself(lo, call)).expr


def _adds_once(lo: Lowering, matrix: Type, start: Memory) -> bool:
    """No two lanes hold one element, and the memory does not take the sum in another type."""
    if not isinstance(matrix, Matrix):
        return False
    lanes = lo.subgroup_size if matrix.scope is Scope.SUBGROUP else known(Value(inputs.lanes(lo.sizes), U32))
    is_converted = start.region and start.region.space is Space.SHARED and start.type != matrix.component
    return bool(lanes and not matrix.rows * matrix.columns % lanes and not is_converted)


def itself(lo: Lowering, call: Call) -> Value:
    """The matrix whose method is called."""
    if call.receiver is None:
        raise Unreadable(f"`{call.name}` without a matrix")
    return places.load(lo, call.receiver, call.site)


def change(lo: Lowering, call: Call, make: Callable[[], Value]) -> Value:
    """For a method that changes its object, to what `make` gives."""
    if call.receiver is None:
        raise Unreadable(f"`{call.name}` without a matrix")
    call.receiver = storage.pin(lo, call.receiver)
    places.store(lo, call.receiver, make(), call.site)
    return NOTHING


def length(matrix: Type) -> Value:
    """How many elements the lane holds."""
    return (
        Value(build.computed(Share(matrix), U32, cause=HOLDER), U32)
        if isinstance(matrix, Matrix)
        else opaque(U32, HOLDER)
    )


def share(lo: Lowering, call: Call, type: Type) -> Value:
    """Something about the elements that this lane holds, which the driver chooses."""
    return opaque(type, HOLDER, *values(lo, call), varying=True)
