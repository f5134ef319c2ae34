"""Multiply-add, reduce, per-element operations and queries of matrices."""

from lanewise.frontends.spirv.declarations import MATRIX_TYPES
from lanewise.frontends.spirv.grammar import MatrixOperands, Op, enumerant_name
from lanewise.frontends.spirv.module import TYPE
from lanewise.frontends.spirv.validate.check import (
    INT32,
    INTEGER,
    KHR_MATRIX,
    NV_MATRIX,
    STORAGE_FLOATS,
    UINT32,
    Check,
    Checks,
    Kind,
    MatrixType,
)
from lanewise.ir.operations import REDUCE_2X2, REDUCE_COLUMN, REDUCE_ROW
from lanewise.ir.types import S32, U32, Use, Vector

_COORDINATE = Kind(
    "a vector of two 32-bit integers",
    lambda _, type: isinstance(type, Vector) and type.count == 2 and type.element in (S32, U32),
)
_SPECIALIZED = (Op.SpecConstant, Op.SpecConstantOp)
_SIGNED_FLAGS = (
    MatrixOperands.MatrixASignedComponentsKHR,
    MatrixOperands.MatrixBSignedComponentsKHR,
    MatrixOperands.MatrixCSignedComponentsKHR,
    MatrixOperands.MatrixResultSignedComponentsKHR,
)


def _multiply_add(check: Check) -> None:
    is_khr = check.instruction.opcode == Op.CooperativeMatrixMulAddKHR
    matrices = [check.matrix(place, KHR_MATRIX if is_khr else NV_MATRIX) for place in (0, 1, 2, TYPE)]
    a, b, c, result = matrices
    flags = check.operands[3] if len(check.operands) > 3 else 0
    for matrix, use, flag in zip(
        matrices, (Use.A, Use.B, Use.ACCUMULATOR, Use.ACCUMULATOR), _SIGNED_FLAGS, strict=True
    ):
        if matrix is None:
            continue
        check.expect_use(matrix, use)
        if not is_khr and check.declarations.type(matrix.component) in STORAGE_FLOATS:
            check.fail(matrix.place, f"{check.name} cannot work on {check.describe(matrix.component)}")
        if flags & flag and not check.is_a(matrix.component, INTEGER):
            name = enumerant_name("CooperativeMatrixOperands", flag)
            check.fail(
                3, f"{name} is for integers, but {check.label(matrix.place)} holds {check.describe(matrix.component)}"
            )
        if is_khr and matrix.place != TYPE and check.module[matrix.declaration.operands[4]].opcode in _SPECIALIZED:
            message = f"the use of {check.label(matrix.place)} must not be a specialization constant"
            check.fail(matrix.place, message, other=matrix.declaration)
    if a and b:
        check.same_size(b, "rows", a, "columns", " (K)")
    for matrix, model in _against_most(matrices, "scope"):
        check.same_scope(matrix, model)
    for matrix, model in _against_most([a, c, result], "rows"):
        check.same_size(matrix, "rows", model, "rows", " (M)")
    for matrix, model in _against_most([b, c, result], "columns"):
        check.same_size(matrix, "columns", model, "columns", " (N)")


def _against_most(matrices: list[MatrixType | None], field: str) -> list[tuple[MatrixType, MatrixType]]:
    """Pairs each with one that has the commonest value of a field, so that the odd one out gets the blame."""
    known = [matrix for matrix in matrices if matrix and getattr(matrix, field)]
    values = [getattr(matrix, field).value for matrix in known]
    return [(matrix, known[values.index(max(values, key=values.count))]) for matrix in known]


def _reduce(check: Check) -> None:
    result, matrix, mask = check.matrix(TYPE), check.matrix(0), check.operands[1]
    for each in result, matrix:
        if each:
            check.expect_use(each, Use.ACCUMULATOR)
    if mask not in (REDUCE_ROW, REDUCE_COLUMN, REDUCE_ROW | REDUCE_COLUMN, REDUCE_2X2):
        check.fail(1, "Reduce must be Row, Column, Row|Column, or 2x2 alone")
    if result and matrix:
        check.same_component(result, matrix)
        check.same_scope(result, matrix)
        _reduced_shape(check, result, matrix, mask)
    signature = check.signature(2)
    if signature and len(signature) != 3:
        check.fail(2, f"CombineFunc must take two parameters, but takes {len(signature) - 1}")
    elif signature and matrix and set(signature) != {matrix.component}:
        wanted, (returned, first, second) = check.describe(matrix.component), map(check.describe, signature)
        message = f"CombineFunc must be ({wanted}, {wanted}) -> {wanted}, but is ({first}, {second}) -> {returned}"
        check.fail(2, message, other=check.module[check.operands[2]])


def _reduced_shape(check: Check, result: MatrixType, matrix: MatrixType, mask: int) -> None:
    if mask == REDUCE_ROW:
        check.same_size(result, "rows", matrix, "rows", ": a Row reduction keeps the number of rows")
    elif mask == REDUCE_COLUMN:
        check.same_size(result, "columns", matrix, "columns", ": a Column reduction keeps the number of columns")
    elif mask == REDUCE_2X2:
        for side, half, whole in ("rows", result.rows, matrix.rows), ("columns", result.columns, matrix.columns):
            if half and whole and half.value * 2 != whole.value:
                message = f"a 2x2 reduction halves the {whole.value} {side} of Matrix, but Result Type has {half.value}"
                check.fail(TYPE, message, half, whole, other=result.declaration)


def _per_element(check: Check) -> None:
    matrix, signature = check.matrix(0), check.signature(1)
    if matrix is None:
        return
    own = matrix.declaration.result
    check.expect_same(TYPE, check.instruction.type, own, "the type of Matrix")
    passed = [matrix.component]
    for place in range(2, len(check.operands)):
        extra = check.type(place)
        if extra.opcode in MATRIX_TYPES:
            check.expect_same(place, extra.result, own, "the type of Matrix")
        passed.append(extra.operands[0] if extra.opcode in MATRIX_TYPES else extra.result)
    if signature is None:
        return
    returned, *parameters = signature
    check.expect_same(1, returned, matrix.component, "the component type", "the result of Func")
    if len(parameters) != len(passed) + 2:
        message = (
            f"Func must take {len(passed) + 2} parameters (row, column, element, and one for each further operand)"
        )
        check.fail(1, f"{message}, but takes {len(parameters)}")
        return
    check.expect_type(1, parameters[0], INT32, "the row parameter of Func")
    check.expect_type(1, parameters[1], INT32, "the column parameter of Func")
    for index, (parameter, type) in enumerate(zip(parameters[2:], passed, strict=True)):
        check.expect_same(index + 1, parameter, type, "what it is passed", f"parameter {index + 3} of Func")


def _length(check: Check) -> None:
    check.expect(TYPE, UINT32)
    kind = KHR_MATRIX if check.instruction.opcode == Op.CooperativeMatrixLengthKHR else NV_MATRIX
    if check.type_id(0):
        check.fail(0, f"{check.name} takes a type, but `{check.operands[0]}` is a value")
    else:
        check.expect_type(0, check.operands[0], kind)


def _coordinate(check: Check) -> None:
    check.expect(TYPE, _COORDINATE)
    check.expect(0, KHR_MATRIX)
    check.expect(1, INT32)


CHECKS: Checks = {
    Op.CooperativeMatrixMulAddKHR: _multiply_add,
    Op.CooperativeMatrixMulAddNV: _multiply_add,
    Op.CooperativeMatrixReduceEXT: _reduce,
    Op.CooperativeMatrixPerElementOpEXT: _per_element,
    Op.CooperativeMatrixLengthKHR: _length,
    Op.CooperativeMatrixLengthNV: _length,
    Op.CooperativeMatrixGetCoordinateEXT: _coordinate,
}
