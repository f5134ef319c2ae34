"""Qualcomm's conversions between arrays and matrices."""

from lanewise.frontends.spirv.grammar import Op, Scopes
from lanewise.frontends.spirv.module import TYPE
from lanewise.frontends.spirv.validate.check import ARRAY, INT32, UINT32, Check, Checks, Kind, either, scalars
from lanewise.ir.types import F16, F32, Use

# The K side of an A or B matrix.
INNER_BYTES = 32
_FLOAT = Kind("", lambda _, type: type in (F16, F32))
_FACTOR = either("an 8-bit integer, f16 or f32", scalars("", "int uint", 8), _FLOAT)
_WORD = either("a 32-bit integer, f16 or f32", INT32, _FLOAT)


def _matrix_and_array(check: Check) -> None:
    matrix_at, array_at = (TYPE, 0) if check.instruction.opcode == Op.CompositeConstructCoopMatQCOM else (0, TYPE)
    matrix, is_array = check.matrix(matrix_at), check.expect(array_at, ARRAY)
    if matrix is None:
        return
    subject, use = check.label(matrix_at), matrix.known_use
    if matrix.scope and matrix.scope.value != Scopes.Subgroup:
        check.fail(matrix_at, f"{subject} must have Subgroup scope", matrix.scope)
    allowed = _WORD if use is Use.ACCUMULATOR else _FACTOR
    if use is None or not check.expect_type(matrix_at, matrix.component, allowed, f"the component type of {subject}"):
        return
    size = check.declarations.type(matrix.component).size
    side, count = ("rows", matrix.rows) if use is Use.B else ("columns", matrix.columns)
    if count and use is not Use.ACCUMULATOR and count.value * size != INNER_BYTES:
        message = f"{subject} must have {INNER_BYTES // size} {side} ({INNER_BYTES} bytes), but has {count.value}"
        check.fail(matrix_at, message, count, other=matrix.declaration)
        return
    if not is_array:
        return
    element, length_id = check.type(array_at).operands
    if element != matrix.component and not check.is_a(element, UINT32):
        message = f"{check.label(array_at)} must hold {check.describe(matrix.component)} or u32"
        check.fail(array_at, f"{message}, but holds {check.describe(element)}")
    elif count and (length := check.size(length_id)):
        wanted = count.value * size // check.declarations.type(element).size
        if length.value != wanted:
            message = f"{check.label(array_at)} must have {wanted} elements for {count.value} {side}"
            check.fail(array_at, f"{message}, but has {length.value}", length, count)


def _two_arrays(check: Check) -> bool:
    def holds_words(place: int) -> bool:
        subject = f"each element of {check.label(place)}"
        return check.expect(place, ARRAY) and check.expect_type(place, check.type(place).operands[0], _WORD, subject)

    return all([holds_words(TYPE), holds_words(0)])


def _bitcast(check: Check) -> None:
    if not _two_arrays(check):
        return
    lengths = [check.size(check.type(place).operands[1]) for place in (TYPE, 0)]
    result, source = (check.declarations.type(check.type_id(place)).size for place in (TYPE, 0))
    if all(lengths) and result != source:
        check.fail(TYPE, f"Result Type has {result} bytes, but Source Array has {source}", *lengths)


def _sub_array(check: Check) -> None:
    check.expect(1, INT32)
    if _two_arrays(check):
        result, source = (check.type(place).operands[0] for place in (TYPE, 0))
        check.expect_same(TYPE, result, source, "that of Source Array", "the element type of Result Type")


CHECKS: Checks = {
    Op.CompositeConstructCoopMatQCOM: _matrix_and_array,
    Op.CompositeExtractCoopMatQCOM: _matrix_and_array,
    Op.BitCastArrayQCOM: _bitcast,
    Op.ExtractSubArrayQCOM: _sub_array,
}
