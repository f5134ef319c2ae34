"""Cooperative matrices."""

from typing import Any

from msgspec.structs import replace

from lanewise.frontends.spirv.computation import LANE_SHARE, arithmetic_of, cast, conversion_of, read_as, unknown
from lanewise.frontends.spirv.grammar import Decoration, MatrixLayout, MatrixOperands, Op, opcodes
from lanewise.frontends.spirv.lower import places, roundings
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Place, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir import build
from lanewise.ir.build import Typed, known
from lanewise.ir.functions import Coordinates, Filled, Function, Maths, PerElement, Product, Recast, Reduction, Share
from lanewise.ir.nodes import (
    HOLDER,
    Alignment,
    Computed,
    Const,
    Evaluate,
    Expr,
    Extract,
    Opaque,
    Region,
    Space,
    TensorTile,
    Tile,
    Variable,
)
from lanewise.ir.operations import MatrixDeclared, MatrixOp
from lanewise.ir.tiles import within_member
from lanewise.ir.types import S64, U32, Array, Matrix, Record, Type

CONTENTS = Opaque((), "the contents of a matrix")
# Vulkan aligns a tile to this many bytes, or to one row if that is less.
TILE_ALIGNMENT = 16

_KHR_ACCESSES = opcodes("CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR")
_SIGNED = [getattr(MatrixOperands, f"Matrix{name}SignedComponentsKHR") for name in ("A", "B", "C", "Result")]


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
    assert isinstance(result, Matrix)
    is_valid = instruction not in lo.unit.faulty
    subject = MatrixOp("componentwise", (result,), result) if inputs else MatrixOp("fill", (), result)
    if is_valid and instruction.opcode in _MULTIPLY_ADDS and len(inputs) == 3:
        saturating = len(operands) > 3 and bool(operands[3] & MatrixOperands.SaturatingAccumulationKHR)
        subject = MatrixOp("multiply-add", inputs, result, saturating=saturating)
    elif is_valid and instruction.opcode == Op.CooperativeMatrixReduceEXT and inputs:
        subject = MatrixOp("reduce", inputs, result, operands[1])
    # A scalar that fills or scales a matrix must be the same in all lanes.
    shared = [lo.pin(each) for each in given[-1:]] if instruction.opcode in _TAKE_A_SCALAR else []
    lo.operation(lo.site, subject, *[each.expr for each in shared], scope=result.scope)
    given[len(given) - len(shared) :] = shared
    if instruction.opcode == Op.CooperativeMatrixPerElementOpEXT:
        given = [each for each in given if isinstance(each.type, Matrix)]
    elif conversion_of(instruction.opcode) and given:
        given = [roundings.prepared(lo, given[0], result)]
    function, type = _function(lo, subject, inputs) if is_valid else (None, result)
    exprs = tuple([each.expr for each in given])
    if function is None or len(inputs) < len(given) - len(shared):
        lo.define_now(Opaque(exprs, CONTENTS.cause))
    else:
        lo.define_now(Computed(exprs, CONTENTS.cause, function=function, type=type, callback=lo.callback))


def _function(lo: Lowering, subject: MatrixOp, inputs: tuple[Matrix, ...]) -> tuple[Function | None, Matrix]:
    """And the type that it makes. The instruction says whether integers are signed, whatever their types do."""
    (opcode, operands), result = (lo.instruction.opcode, lo.instruction.operands), subject.result
    if opcode in _TAKE_A_SCALAR:
        return Maths("*", result.component) if inputs else Filled(), result
    if subject.kind == "multiply-add":
        matrices = [*inputs, result]
        if opcode == Op.CooperativeMatrixMulAddKHR:
            flags = operands[3] if len(operands) > 3 else 0
            matrices = list(map(_read_as, matrices, ["int" if flags & bit else "uint" for bit in _SIGNED]))
        return Product(tuple(matrices[:3]), subject.saturating), matrices[3]
    if not inputs:
        return None, result
    if subject.kind == "reduce":
        return Reduction(inputs[0], operands[1]), result
    if opcode == Op.CooperativeMatrixPerElementOpEXT:
        return PerElement(), result
    if (arithmetic := arithmetic_of(opcode)) is not None:
        return Maths(arithmetic[0], read_as(result.component, arithmetic[1])), result
    if (kinds := conversion_of(opcode) or (("", "") if opcode in _REARRANGES else None)) is None:
        return None, result
    is_transposed = lo.module.decoration(lo.instruction.result, Decoration.CooperativeMatrixTransposeEXT) is not None
    is_transposed |= opcode == Op.CooperativeMatrixTransposeNV
    return Recast(_read_as(inputs[0], kinds[0]), is_transposed, opcode == Op.Bitcast), _read_as(result, kinds[1])


def _read_as(matrix: Matrix, kind: str) -> Matrix:
    return replace(matrix, component=read_as(matrix.component, kind))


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
    if loads:
        lo.define_now(move(lo, start, tile, alignment))
    else:
        move(lo, start, tile, alignment, places.value(lo, operands[1]).expr)


def move(
    lo: Lowering, start: Place, shape: Tile | TensorTile | None, alignment: Alignment | None, stored: Expr | None = None
) -> Expr:
    """A load is for the caller to evaluate."""
    if isinstance(start.root, (Variable, Typed)):  # Validation has said that it cannot point there.
        return CONTENTS
    if isinstance(shape, Tile):
        start = _kept_in_member(lo, start, shape)
    access = places.access(lo, "load" if stored is None else "store", start, start.type, is_start=True)
    access.shape, access.alignment, access.value = shape, alignment, stored
    if shape is None:
        access.address = Opaque((access.address,), "a matrix whose type or layout is not known")
    if stored is None:
        return access
    lo.out.append(Evaluate(access))
    return CONTENTS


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


def _length(lo: Lowering, operands: list[Any]) -> None:
    matrix, type = lo.declarations.type(operands[0]), lo.type
    expr = build.computed(Share(matrix), type, cause=LANE_SHARE) if isinstance(matrix, Matrix) else None
    lo.define(lo.instruction.result, Typed(expr or unknown(type, [], LANE_SHARE), type))


def _coordinate(lo: Lowering, operands: list[Any]) -> None:
    matrix, expr = lo.declarations.type(lo.module[operands[0]].type), varying(HOLDER)
    if isinstance(matrix, Matrix) and lo.instruction.opcode == Op.CooperativeMatrixGetCoordinateEXT:
        table = build.computed(Coordinates(matrix), Array(lo.type, None, lo.type.size), cause=HOLDER)
        expr = build.hidden(Extract(table, places.value(lo, operands[1]).expr), lo.type, HOLDER, varying=True)
    lo.define(lo.instruction.result, Typed(expr, lo.type))


_REARRANGES = opcodes("Bitcast CooperativeMatrixConvertUseEXT CooperativeMatrixTransposeNV")
_MULTIPLY_ADDS = opcodes("CooperativeMatrixMulAddKHR CooperativeMatrixMulAddNV")
_TAKE_A_SCALAR = opcodes("CompositeConstruct CompositeConstructReplicateEXT MatrixTimesScalar")
HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(_KHR_ACCESSES | opcodes("CooperativeMatrixLoadNV CooperativeMatrixStoreNV"), _tile),
    **dict.fromkeys(opcodes("CooperativeMatrixLengthKHR CooperativeMatrixLengthNV"), _length),
    **dict.fromkeys(opcodes("CooperativeMatrixGetCoordinateEXT CompositeExtractCoopMatQCOM"), _coordinate),
}
