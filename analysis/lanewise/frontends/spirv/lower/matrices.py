"""Cooperative matrices, and the tensor layouts that address them."""

from typing import Any

from lanewise.frontends.spirv.computation import Malformed, cast, unknown
from lanewise.frontends.spirv.grammar import MatrixLayout, MatrixOperands, Op, TensorOperands, opcodes
from lanewise.frontends.spirv.lower import places
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Place, varying
from lanewise.frontends.spirv.module import NAME, Id
from lanewise.ir import build
from lanewise.ir.build import Typed, known
from lanewise.ir.nodes import (
    Alignment,
    Const,
    Evaluate,
    Expr,
    Opaque,
    Region,
    Space,
    TensorOp,
    TensorTile,
    Tile,
    Variable,
)
from lanewise.ir.operations import DiscardedResult, MatrixDeclared, MatrixOp
from lanewise.ir.tiles import within_member
from lanewise.ir.types import S64, U32, Array, Matrix, Record, Type

CONTENTS = Opaque((), "the contents of a matrix")
HOLDER = "which lane holds an element of a matrix"
# Vulkan aligns a tile to this many bytes, or to one row if that is less.
TILE_ALIGNMENT = 16

# These make a matrix without other lanes' help.
_PER_LANE = opcodes("CompositeInsert CompositeExtract Select Undef CopyLogical")
_KHR_ACCESSES = opcodes("CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR")
_SETTERS = {
    Op.TensorLayoutSetBlockSizeNV: "block_size",
    Op.TensorLayoutSetDimensionNV: "dimension",
    Op.TensorLayoutSetStrideNV: "stride",
    Op.TensorLayoutSliceNV: "slice",
    Op.TensorLayoutSetClampValueNV: None,
    Op.TensorViewSetDimensionNV: "view_dimension",
    Op.TensorViewSetStrideNV: "view_stride",
    Op.TensorViewSetClipNV: "view_clip",
}


def declare(lo: Lowering, type_id: Id) -> Type:
    """Lets the rules see each matrix type where it is first used. Optimised code has no variables to declare it."""
    type = lo.declarations.type(type_id)
    if isinstance(type, Matrix) and type_id not in lo.declared:
        lo.declared.add(type_id)
        lo.operation(lo.site, MatrixDeclared(type))
    return type


def perform(lo: Lowering, operands: list[Any]) -> None:
    """Any instruction that makes a matrix from values. The rules are not given types that validation has judged."""
    instruction, result = lo.instruction, lo.type
    ids = [id for id in operands if id.__class__ is str and id not in lo.module.functions]
    given = [places.value(lo, id) for id in ids]
    inputs = tuple([type for id in ids if isinstance(type := declare(lo, lo.module[id].type), Matrix)])
    lo.frame.operands[instruction.result] = Typed(CONTENTS, result)
    if not isinstance(result, Matrix) or instruction.opcode in _PER_LANE:
        return
    is_valid = instruction not in lo.unit.faulty
    subject = MatrixOp("componentwise", (result,), result) if inputs else MatrixOp("fill", (), result)
    if is_valid and instruction.opcode in _MULTIPLY_ADDS and len(inputs) == 3:
        saturating = len(operands) > 3 and bool(operands[3] & MatrixOperands.SaturatingAccumulationKHR)
        subject = MatrixOp("multiply-add", inputs, result, saturating=saturating)
    elif is_valid and instruction.opcode == Op.CooperativeMatrixReduceEXT and inputs:
        subject = MatrixOp("reduce", inputs, result, operands[1])
    # A scalar that fills or scales a matrix must be the same in all lanes.
    shared = given[-1:] if instruction.opcode in _TAKE_A_SCALAR else []
    lo.operation(lo.site, subject, *[each.expr for each in shared], scope=result.scope)


def callback_arguments(lo: Lowering, operands: list[Any]) -> list[Typed]:
    """For one call of a per-element function: which lane gets which element is up to the driver."""
    given = [lo.pin(places.value(lo, id)) for id in (operands[0], *operands[2:])]
    extras = [Typed(varying(HOLDER), each.type.component) if isinstance(each.type, Matrix) else each for each in given]
    return [Typed(varying(HOLDER), U32), Typed(varying(HOLDER), U32), *extras]


def _tile(lo: Lowering, operands: list[Any]) -> None:
    loads = bool(lo.instruction.result)
    start, rest = places.place(lo, operands[0]), operands[1 if loads else 2 :]
    matrix = lo.type if loads else declare(lo, lo.module[operands[1]].type)
    tile = alignment = None
    if isinstance(matrix, Matrix) and start.type.size and len(rest) > 1:
        layout_id, stride_id = rest[:2] if lo.instruction.opcode in _KHR_ACCESSES else rest[1::-1]
        layout = places.number(lo, layout_id)
        if layout in (MatrixLayout.RowMajorKHR, MatrixLayout.ColumnMajorKHR):
            line = (matrix.rows if layout else matrix.columns) * matrix.component.bits // 8
            alignment = Alignment(max(min(TILE_ALIGNMENT, line), 1), "Vulkan")
            tile = Tile(
                matrix=matrix,
                column_major=bool(layout),
                stride=cast(places.value(lo, stride_id), U32),
                unit=start.type.size * 8,
                stride_alignment=alignment,
            )
    _move(lo, start, tile, alignment)


def _tensor_tile(lo: Lowering, operands: list[Any]) -> None:
    start, at = places.place(lo, operands[0]), lo.instruction.find("TensorAddressingOperands") or 0
    matrix = declare(lo, lo.module[operands[1]].type)
    if operands[at] & TensorOperands.DecodeFunc and lo.instruction.result:  # The function reads the buffer itself.
        perform(lo, operands[1:2])
        return
    view = places.value(lo, operands[at + 1]).expr if operands[at] & TensorOperands.TensorView else None
    tile = TensorTile(matrix, places.value(lo, operands[2]).expr, view) if isinstance(matrix, Matrix) else None
    _move(lo, start, tile, Alignment(TILE_ALIGNMENT, "Vulkan"))


def _move(lo: Lowering, start: Place, shape: Tile | TensorTile | None, alignment: Alignment | None) -> None:
    loads = bool(lo.instruction.result)
    if loads:
        lo.frame.operands[lo.instruction.result] = Typed(CONTENTS, lo.type)
    if isinstance(start.root, (Variable, Typed)):  # Validation has said that it cannot point there.
        return
    if isinstance(shape, Tile):
        start = _kept_in_member(lo, start, shape)
    access = places.access(lo, "load" if loads else "store", start, start.type, is_start=True)
    access.shape, access.alignment, access.value = shape, alignment, None if loads else CONTENTS
    if shape is None:
        access.address = Opaque((access.address,), "a matrix whose type or layout is not known")
    lo.out.append(Evaluate(access))


def _kept_in_member(lo: Lowering, start: Place, tile: Tile) -> Place:
    """A tile may leave an array in a structure, and stay inside the shared variable."""
    if not isinstance(root := start.root, Region) or root.space is not Space.SHARED or len(start.steps) < 2:
        return start
    pinned: Place = lo.pin(start)
    field, element = pinned.steps[-2:]
    if isinstance(field.container, Record) and isinstance(element.container, Array):
        tile.stride = lo.snapshot(tile.stride, U32)
        offset = build.binary("*", S64, cast(element.index, S64), Const(element.container.stride))
        name = f"{root.name}.{field.container.fields[known(field.index) or 0].name}"
        lo.out += within_member(tile, offset, element.container, name, lo.site)
    return pinned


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
    if (operator := _SETTERS[instruction.opcode]) is None:
        lo.define(instruction.result, old)
    else:
        _define_tensor(lo, operator, values, old.expr)


def _define_tensor(lo: Lowering, operator: str, values: list[Typed], *old: Expr) -> None:
    if lo.instruction in lo.unit.faulty:
        expr: Expr = Opaque((), "an invalid tensor layout")
    else:
        expr = TensorOp(operator, (*old, *[cast(each, U32) for each in values]))
    lo.define(lo.instruction.result, Typed(expr, lo.type))


def _length(lo: Lowering, operands: list[Any]) -> None:
    lo.define(lo.instruction.result, Typed(unknown(lo.type, [], places.LANE_SHARE), lo.type))


def _coordinate(lo: Lowering, operands: list[Any]) -> None:
    lo.define(lo.instruction.result, Typed(varying(HOLDER), lo.type))


_MULTIPLY_ADDS = opcodes("CooperativeMatrixMulAddKHR CooperativeMatrixMulAddNV")
_TAKE_A_SCALAR = opcodes("CompositeConstruct CompositeConstructReplicateEXT MatrixTimesScalar")
HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(_KHR_ACCESSES | opcodes("CooperativeMatrixLoadNV CooperativeMatrixStoreNV"), _tile),
    **dict.fromkeys(opcodes("CooperativeMatrixLoadTensorNV CooperativeMatrixStoreTensorNV"), _tensor_tile),
    **dict.fromkeys(opcodes("CreateTensorLayoutNV CreateTensorViewNV"), _create),
    **dict.fromkeys(_SETTERS, _set),
    **dict.fromkeys(opcodes("CooperativeMatrixLengthKHR CooperativeMatrixLengthNV"), _length),
    **dict.fromkeys(opcodes("CooperativeMatrixGetCoordinateEXT CompositeExtractCoopMatQCOM"), _coordinate),
}
