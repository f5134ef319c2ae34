"""Tensor layouts and views, and the matrices that are moved through them."""

from typing import Any

from lanewise.frontends.spirv.computation import Malformed, cast
from lanewise.frontends.spirv.grammar import Op, TensorOperands, opcodes
from lanewise.frontends.spirv.lower import matrices, places
from lanewise.frontends.spirv.lower.interface import pointee
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Place
from lanewise.frontends.spirv.module import NAME, Id, Instruction
from lanewise.ir import build
from lanewise.ir.build import Typed
from lanewise.ir.functions import Decoded, Unclipped
from lanewise.ir.layout import extent_of
from lanewise.ir.nodes import Alignment, Computed, Expr, Opaque, TensorOp, TensorTile, Variable
from lanewise.ir.operations import DiscardedResult, MatrixOp
from lanewise.ir.types import U32, Matrix

_SETTERS = {
    Op.TensorLayoutSetBlockSizeNV: "block_size",
    Op.TensorLayoutSetDimensionNV: "dimension",
    Op.TensorLayoutSetStrideNV: "stride",
    Op.TensorLayoutSliceNV: "slice",
    Op.TensorLayoutSetClampValueNV: "clamp_value",
    Op.TensorViewSetDimensionNV: "view_dimension",
    Op.TensorViewSetStrideNV: "view_stride",
    Op.TensorViewSetClipNV: "view_clip",
}


def decoder_of(instruction: Instruction) -> Id | None:
    """The function that a load decodes with. One for vectors may follow it, and must give the same elements."""
    if instruction.opcode != Op.CooperativeMatrixLoadTensorNV:
        return None
    mask, *ids = instruction.operands[instruction.find("TensorAddressingOperands") or 0 :]
    return ids[bool(mask & TensorOperands.TensorView)] if mask & TensorOperands.DecodeFunc else None


def _tile(lo: Lowering, operands: list[Any]) -> None:
    start, at = places.place(lo, operands[0]), lo.instruction.find("TensorAddressingOperands") or 0
    matrix, given = matrices.declare(lo, lo.module[operands[1]].type), places.value(lo, operands[1]).expr
    view = lo.pin(places.value(lo, operands[at + 1])).expr if operands[at] & TensorOperands.TensorView else None
    tile = TensorTile(matrix, places.value(lo, operands[2]).expr, view) if isinstance(matrix, Matrix) else None
    if (decoder := decoder_of(lo.instruction)) is not None:
        loaded = _decoded(lo, decoder, start, tile)
    else:
        stored = None if lo.instruction.result else given
        loaded = matrices.move(lo, start, tile, Alignment(matrices.TILE_ALIGNMENT, "Vulkan"), stored)
    if lo.instruction.result:
        if tile is not None and view is not None:
            loaded = build.computed(Unclipped(), matrix, loaded, given, view, cause=matrices.CONTENTS.cause)
        lo.define_now(loaded)


def _decoded(lo: Lowering, decoder: Id, start: Place, tile: TensorTile | None) -> Expr:
    """The function reads the buffer itself."""
    if tile is None:
        return matrices.CONTENTS
    lo.operation(lo.site, MatrixOp("componentwise", (tile.matrix,), tile.matrix), scope=tile.matrix.scope)
    if lo.callback is None or isinstance(start.root, (Variable, Typed)):
        return matrices.CONTENTS
    block = lo.declarations.type(pointee(lo, lo.module[lo.unit.function(decoder).parameters[0]].type))
    operands = places.address_of(lo, start), tile.layout, *filter(None, [tile.view])
    function = Decoded(extent_of(block))
    return Computed(operands, matrices.CONTENTS.cause, function=function, type=tile.matrix, callback=lo.callback)


def _create(lo: Lowering, operands: list[Any]) -> None:
    operator = "create_layout" if lo.instruction.opcode == Op.CreateTensorLayoutNV else "create_view"
    declaration = lo.module[lo.instruction.type]
    if declaration.opcode not in (Op.TypeTensorLayoutNV, Op.TypeTensorViewNV):
        raise Malformed
    _define_tensor(lo, operator, [places.value(lo, id) for id in declaration.operands])


def _set(lo: Lowering, operands: list[Any]) -> None:
    instruction = lo.instruction
    if not lo.frame.function.uses[instruction.result]:
        lo.operation(lo.site, DiscardedResult(lo.module.span(instruction, NAME).text, None))
    old, *values = (places.value(lo, id) for id in operands)
    _define_tensor(lo, _SETTERS[instruction.opcode], values, old.expr)


def _define_tensor(lo: Lowering, operator: str, values: list[Typed], *old: Expr) -> None:
    if lo.instruction in lo.unit.faulty:
        expr: Expr = Opaque((), "an invalid tensor layout")
    else:
        expr = TensorOp(operator, (*old, *[cast(each, U32) for each in values]))
    lo.define(lo.instruction.result, Typed(expr, lo.type))


HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(opcodes("CooperativeMatrixLoadTensorNV CooperativeMatrixStoreTensorNV"), _tile),
    **dict.fromkeys(opcodes("CreateTensorLayoutNV CreateTensorViewNV"), _create),
    **dict.fromkeys(_SETTERS, _set),
}
