"""The instructions of cooperative vectors."""

from lanewise.frontends.spirv.declarations import Number
from lanewise.frontends.spirv.grammar import Op, enumerant_name
from lanewise.frontends.spirv.module import TYPE
from lanewise.frontends.spirv.validate.check import (
    BOOLEAN,
    INT32,
    INTEGER,
    NUMBERS,
    OFFSET,
    VECTOR,
    Check,
    Checks,
    declared_by,
    either,
    scalars,
)
from lanewise.frontends.spirv.validate.memory import memory_operands, pointee

_ANY_ARRAY = declared_by("an array", Op.TypeArray, Op.TypeRuntimeArray)
_PRODUCT = either("a 32-bit integer, f16 or f32", INT32, scalars("", "float", 16, 32))


def _array_and_offset(check: Check, place: int) -> None:
    subject = f"what {check.label(place)} points to"
    if (array := pointee(check, place)) and check.expect_type(place, array, _ANY_ARRAY, subject):
        check.expect_type(place, check.module[array].operands[0], NUMBERS, f"each element of {subject}")
    check.expect(place + 1, OFFSET)


def _access(check: Check) -> None:
    _array_and_offset(check, 0)
    check.expect(TYPE if check.instruction.opcode == Op.CooperativeVectorLoadNV else 2, VECTOR)
    memory_operands(check, 0)


def _outer_product(check: Check) -> None:
    _array_and_offset(check, 0)
    if all([check.expect(2, VECTOR), check.expect(3, VECTOR)]):
        check.expect_same(
            3, check.type(3).operands[0], check.type(2).operands[0], "that of A", "the component type of B"
        )
    for place in 4, 5, 6:
        check.expect(place, INT32)


def _multiply(check: Check) -> None:
    has_bias = check.instruction.opcode == Op.CooperativeVectorMatrixMulAddNV
    for place in (2, 5) if has_bias else (2,):
        _array_and_offset(check, place)
        check.enumerant(place + 2, INT32, "ComponentType")
    m, k, layout, transpose, stride = range(8, 13) if has_bias else range(5, 10)
    interpretation = check.enumerant(1, INT32, "ComponentType")
    check.constant(m, INT32)
    check.constant(k, INT32)
    check.enumerant(layout, INT32, "CooperativeVectorMatrixLayout")
    check.constant(transpose, BOOLEAN)
    check.expect(stride, INTEGER)
    if check.expect(TYPE, VECTOR):
        check.expect_type(TYPE, check.type(TYPE).operands[0], _PRODUCT, "the component type of Result Type")
        _components(check, TYPE, m)
    packed = interpretation is None or "Packed" in enumerant_name("ComponentType", interpretation.value)
    if check.expect(0, VECTOR) and not packed:
        _components(check, 0, k, interpretation)


def _components(check: Check, vector: int, place: int, *basis: Number | None) -> None:
    count, wanted = check.size(check.type(vector).operands[1]), check.size(check.operands[place])
    if count and wanted and count.value != wanted.value:
        message = f"{check.label(place)} is {wanted.value}, but {check.label(vector)} has {count.value} components"
        check.fail(place, message, count, wanted, *basis, other=check.type(vector))


CHECKS: Checks = {
    Op.CooperativeVectorLoadNV: _access,
    Op.CooperativeVectorStoreNV: _access,
    Op.CooperativeVectorReduceSumAccumulateNV: _access,
    Op.CooperativeVectorOuterProductAccumulateNV: _outer_product,
    Op.CooperativeVectorMatrixMulNV: _multiply,
    Op.CooperativeVectorMatrixMulAddNV: _multiply,
}
