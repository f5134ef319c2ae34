"""Conversions and transpositions of matrices and vectors."""

from lanewise.frontends.spirv.declarations import MATRIX_TYPES
from lanewise.frontends.spirv.grammar import Capability, Decoration, Op, opcodes
from lanewise.frontends.spirv.module import TYPE
from lanewise.frontends.spirv.validate.check import Check, Checks, Kind, MatrixType
from lanewise.frontends.spirv.validate.componentwise import FLOATS, INTEGERS, UNSIGNED, family, holds, same_length
from lanewise.ir.types import Scalar, Use

# What each one makes, and from what.
_NUMERIC: dict[int, tuple[Kind, Kind]] = {
    Op.ConvertFToU: (UNSIGNED, FLOATS),
    Op.ConvertFToS: (INTEGERS, FLOATS),
    Op.ConvertSToF: (FLOATS, INTEGERS),
    Op.ConvertUToF: (FLOATS, INTEGERS),
    Op.UConvert: (UNSIGNED, INTEGERS),
    Op.SConvert: (INTEGERS, INTEGERS),
    Op.FConvert: (FLOATS, FLOATS),
}
_CHANGES_WIDTH = opcodes("UConvert SConvert")


def _convert(check: Check) -> None:
    opcode = check.instruction.opcode
    kind = family(check, TYPE) or family(check, 0)
    if kind is None or not all([check.expect(TYPE, kind), check.expect(0, kind)]):
        return
    made, given = (check.declarations.type(check.type(place).operands[0]) for place in (TYPE, 0))
    same_width = isinstance(made, Scalar) and isinstance(given, Scalar) and made.bits == given.bits
    if opcode == Op.Bitcast:
        if not same_width:
            check.fail(TYPE, f"the components of Result Type have {made.size * 8} bits, not Operand's {given.size * 8}")
    elif all([holds(check, TYPE, _NUMERIC[opcode][0]), holds(check, 0, _NUMERIC[opcode][1])]):
        if opcode in _CHANGES_WIDTH and same_width:
            check.fail(TYPE, f"{check.name} must change the width of the components")
        elif made == given:
            check.fail(TYPE, f"{check.name} must change the component type")
    if check.type(TYPE).opcode not in MATRIX_TYPES:
        same_length(check, 0)
    elif (result := check.matrix(TYPE, kind)) and (matrix := check.matrix(0, kind)):
        _shapes(check, result, matrix)


def _convert_use(check: Check) -> None:
    result, matrix = check.matrix(TYPE), check.matrix(0)
    if not result or not matrix:
        return
    made, given = (check.declarations.type(each.component) for each in (result, matrix))
    integers = all(check.is_a(each.component, INTEGERS) for each in (result, matrix))
    if not (integers and made.size == given.size):
        check.same_component(result, matrix)
    unchanged = result.declaration.operands[4] == matrix.declaration.operands[4]
    if unchanged or (result.known_use and result.known_use == matrix.known_use):
        check.fail(TYPE, f"{check.name} must change the use", *(() if unchanged else (result.use, matrix.use)))
    _shapes(check, result, matrix)


def _transpose(check: Check) -> None:
    result, matrix = check.matrix(TYPE), check.matrix(0)
    if result and matrix:
        check.same_scope(result, matrix)
        _transposed(check, result, matrix, Use.B)


def _shapes(check: Check, result: MatrixType, matrix: MatrixType) -> None:
    check.same_scope(result, matrix)
    if check.module.decoration(check.instruction.result, Decoration.CooperativeMatrixTransposeEXT) is not None:
        _transposed(check, result, matrix, Use.A, Use.B)
        return
    check.same_size(result, "rows", matrix, "rows")
    check.same_size(result, "columns", matrix, "columns")
    before, after = matrix.known_use, result.known_use
    if before is None or after is None or before == after:
        return
    change = f"a change of use from {before} to {after}"
    has_both_ways = check.has(Capability.CooperativeMatrixConversionsEXT)
    if check.instruction.opcode == Op.Bitcast or Use.ACCUMULATOR not in (before, after):
        check.fail(TYPE, f"{check.name} cannot make {change}", result.use, matrix.use)
    elif after is Use.ACCUMULATOR and not has_both_ways:
        check.fail(TYPE, f"{change} needs `OpCapability CooperativeMatrixConversionsEXT`", result.use, matrix.use)
    elif not has_both_ways and not check.has(Capability.CooperativeMatrixConversionsNV):
        needed = "`OpCapability CooperativeMatrixConversionsEXT` or `CooperativeMatrixConversionsNV`"
        check.fail(TYPE, f"{change} needs {needed}", result.use, matrix.use)


def _transposed(check: Check, result: MatrixType, matrix: MatrixType, *uses: Use) -> None:
    check.same_size(result, "rows", matrix, "columns", ": a transposition swaps them")
    check.same_size(result, "columns", matrix, "rows", ": a transposition swaps them")
    if result.declaration.operands[4:] == matrix.declaration.operands[4:]:
        check.fail(TYPE, f"a transposition must change the use from accumulator to {' or '.join(uses)}")
        return
    check.expect_use(matrix, Use.ACCUMULATOR)
    check.expect_use(result, *uses)


def _decorate(check: Check) -> None:
    if check.operands[1] != Decoration.CooperativeMatrixTransposeEXT:
        return
    target = check.module[check.operands[0]]
    converts = target.opcode in _NUMERIC or target.opcode == Op.CooperativeMatrixConvertUseEXT
    if not converts or check.module[target.type].opcode != Op.TypeCooperativeMatrixKHR:
        check.fail(0, "CooperativeMatrixTransposeEXT must decorate a conversion of a KHR matrix", other=target)


CHECKS: Checks = {
    Op.CooperativeMatrixConvertUseEXT: _convert_use,
    Op.CooperativeMatrixTransposeNV: _transpose,
    Op.Decorate: _decorate,
}
ORDINARY_CHECKS: Checks = dict.fromkeys([*_NUMERIC, Op.Bitcast], _convert)
