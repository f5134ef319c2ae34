"""Ordinary instructions, where an operand or the result is a cooperative matrix or vector."""

from lanewise.frontends.spirv.declarations import MATRIX_TYPES, Number
from lanewise.frontends.spirv.grammar import GLSL_SET, GRAMMAR, Op, extended_numbers, opcodes
from lanewise.frontends.spirv.module import NAME, TYPE
from lanewise.frontends.spirv.validate.check import (
    KHR_MATRIX,
    NV_MATRIX,
    STORAGE_FLOATS,
    VECTOR,
    Check,
    Checks,
    Kind,
    scalars,
)

FLOATS = scalars("floating-point", "float")
INTEGERS = scalars("an integer", "int uint")
UNSIGNED = scalars("an unsigned integer", "uint")

_FAMILIES = {Op.TypeCooperativeMatrixKHR: KHR_MATRIX, Op.TypeCooperativeMatrixNV: NV_MATRIX, Op.TypeVectorIdEXT: VECTOR}
_ALL = (KHR_MATRIX, NV_MATRIX, VECTOR)
_SHIFTS = opcodes("ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic")
# The components that each works on, and in which kinds of type.
_ARITHMETIC: dict[int, tuple[Kind, tuple[Kind, ...]]] = {
    **dict.fromkeys(opcodes("FNegate FAdd FSub FDiv FmaKHR"), (FLOATS, _ALL)),
    **dict.fromkeys(opcodes("SNegate IAdd ISub SDiv"), (INTEGERS, _ALL)),
    **dict.fromkeys(_SHIFTS | opcodes("BitwiseAnd BitwiseOr BitwiseXor Not"), (INTEGERS, (VECTOR,))),
    Op.UDiv: (UNSIGNED, _ALL),
    Op.FMul: (FLOATS, (KHR_MATRIX, VECTOR)),
    Op.IMul: (INTEGERS, (KHR_MATRIX, VECTOR)),
}
_GLSL = {
    extended_numbers(GLSL_SET)[name]: kind
    for names, kind in (
        ("FMin FMax FClamp NMin NMax NClamp Step Fma Atan Tanh Exp Log", FLOATS),
        ("UMin UMax UClamp SMin SMax SClamp", INTEGERS),
    )
    for name in names.split()
}
# Every other instruction of these classes takes no cooperative type.
CLOSED_CATEGORIES = frozenset({"Arithmetic", "Bit", "Conversion", "Relational_and_Logical", "Atomic"})


def family(check: Check, place: int) -> Kind | None:
    return _FAMILIES.get(check.type(place).opcode)


def holds(check: Check, place: int, kind: Kind) -> bool:
    return check.expect_type(place, check.type(place).operands[0], kind, f"the component type of {check.label(place)}")


def same_length(check: Check, place: int) -> None:
    own, result = (check.size(check.type(each).operands[1]) for each in (place, TYPE))
    if own and result and own.value != result.value:
        message = f"{check.label(place)} has {own.value} components, but Result Type has {result.value}"
        check.fail(place, message, own, result, other=check.type(place))


def undefined(check: Check, name: str = "") -> None:
    place = next((place for place, _ in check.instruction.ids() if family(check, place)), NAME)
    if place != NAME:
        check.fail(place, f"{name or check.name} is not defined on {check.describe(check.type_id(place))}")


def _arithmetic(check: Check) -> None:
    components, families = _ARITHMETIC[check.instruction.opcode]
    if family(check, TYPE) in families and not _is_storage_only(check):
        _like_result(check, components, range(len(check.operands)))
    elif family(check, TYPE):
        undefined(check)
    else:
        for place in range(len(check.operands)):
            check.expect_same(place, check.type_id(place), check.instruction.type, "Result Type")


def _is_storage_only(check: Check) -> bool:
    return check.declarations.type(check.type(TYPE).operands[0]) in STORAGE_FLOATS


def _like_result(check: Check, components: Kind, places: range) -> None:
    kind = family(check, TYPE)
    if kind is None or not holds(check, TYPE, components):
        return
    wanted = check.type(TYPE).operands[0]
    for place in places:
        if not check.expect(place, kind) or not holds(check, place, components):
            continue
        found = check.type(place).operands[0]
        # Integers may differ in signedness, and a shift's count in width too.
        same_width = check.declarations.type(found).size == check.declarations.type(wanted).size
        if components is not INTEGERS or not (same_width or (check.instruction.opcode in _SHIFTS and place == 1)):
            check.expect_same(
                place, found, wanted, "that of Result Type", f"the component type of {check.label(place)}"
            )
        if kind is VECTOR:
            same_length(check, place)
        elif (matrix := check.matrix(place, kind)) and (result := check.matrix(TYPE, kind)):
            check.same_scope(matrix, result)
            check.same_size(matrix, "rows", result, "rows")
            check.same_size(matrix, "columns", result, "columns")
            if result.known_use and matrix.known_use and result.known_use != matrix.known_use:
                message = f"{check.label(place)} has use {matrix.known_use}, but Result Type has use {result.known_use}"
                check.fail(place, message, matrix.use, result.use, other=matrix.declaration)


def _extended(check: Check) -> None:
    number = check.operands[1]
    if check.module.extended(check.instruction) != GLSL_SET:
        return
    if number in _GLSL and family(check, TYPE) is VECTOR:
        _like_result(check, _GLSL[number], range(2, len(check.operands)))
    else:
        undefined(check, f"`{GRAMMAR.extended[GLSL_SET].get(number, number)}`")


def _times_scalar(check: Check) -> None:
    of_vector = check.instruction.opcode == Op.VectorTimesScalar
    if family(check, TYPE) not in ((VECTOR,) if of_vector else (KHR_MATRIX, NV_MATRIX)) or _is_storage_only(check):
        undefined(check)
    elif not of_vector or holds(check, TYPE, FLOATS):
        check.expect_same(0, check.type_id(0), check.instruction.type, "Result Type")
        check.expect_same(1, check.type_id(1), check.type(TYPE).operands[0], "the component type")


def _construct(check: Check) -> None:
    result = check.type(TYPE)
    if result.opcode not in _FAMILIES:
        return
    component, given = result.operands[0], 0
    for place in range(len(check.operands)):
        type = check.type(place)
        splices = check.instruction.opcode == Op.CompositeConstruct and result.opcode == Op.TypeVectorIdEXT
        if splices and type.opcode == Op.TypeVector and type.operands[0] == component:
            given += type.operands[1]
        else:
            given += 1
            check.expect_same(place, type.result, component, "the component type")
    from_one = result.opcode in MATRIX_TYPES or check.instruction.opcode in _REPLICATES
    wanted = Number(1) if from_one else check.size(result.operands[1])
    if wanted and given != wanted.value:
        noun = "constituent" if wanted.value == 1 else "components"
        message = f"{check.describe(result.result)} is made from {wanted.value} {noun}, not {given}"
        check.fail(min(1, len(check.operands) - 1) if from_one else TYPE, message, wanted)


def _component(check: Check) -> None:
    """Taking one component, or replacing it."""
    opcode = check.instruction.opcode
    whole, part = {Op.CompositeInsert: (1, 0), Op.VectorInsertDynamic: (0, 1)}.get(opcode, (0, TYPE))
    kind = family(check, whole)
    if kind is None:
        return
    dynamic = opcode in (Op.VectorExtractDynamic, Op.VectorInsertDynamic)
    if dynamic and kind is not VECTOR:
        undefined(check)
        return
    check.expect_same(part, check.type_id(part), check.type(whole).operands[0], "the component type")
    if part != TYPE:
        check.expect_same(TYPE, check.instruction.type, check.type_id(whole), f"the type of {check.label(whole)}")
    if not dynamic and len(check.operands) != whole + 2:
        check.fail(len(check.operands) - 1, f"{check.describe(check.type_id(whole))} takes exactly one index")


def _move(check: Check) -> None:
    pointer, value = check.type(0), TYPE if check.instruction.opcode == Op.Load else 1
    if pointer.opcode == Op.TypePointer:
        check.expect_same(value, check.type_id(value), pointer.operands[1], "what Pointer points to")


def _select(check: Check) -> None:
    for place in 1, 2:
        check.expect_same(place, check.type_id(place), check.instruction.type, "Result Type")


_REPLICATES = opcodes("CompositeConstructReplicateEXT ConstantCompositeReplicateEXT SpecConstantCompositeReplicateEXT")
ORDINARY_CHECKS: Checks = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(opcodes("VectorTimesScalar MatrixTimesScalar"), _times_scalar),
    **dict.fromkeys(_REPLICATES | opcodes("CompositeConstruct ConstantComposite SpecConstantComposite"), _construct),
    **dict.fromkeys(opcodes("CompositeExtract CompositeInsert VectorExtractDynamic VectorInsertDynamic"), _component),
    **dict.fromkeys(opcodes("Load Store"), _move),
    Op.Select: _select,
    Op.ExtInst: _extended,
}
