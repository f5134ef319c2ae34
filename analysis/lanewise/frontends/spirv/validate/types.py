"""Cooperative types, where they may be stored, and the capabilities that they need."""

from lanewise.frontends.spirv.declarations import MATRIX_SCOPES, MATRIX_TYPES
from lanewise.frontends.spirv.grammar import Capability, Mode, Op, Scopes, Storage, enumerant_name, opcodes
from lanewise.frontends.spirv.module import TYPE, Id, Module
from lanewise.frontends.spirv.validate.check import BOOLEAN, INT32, INTEGER, NUMBER, Check, Checks, either
from lanewise.ir.types import BF16, E4M3, E5M2, S4, U4, Type

MOST_TENSOR_DIMENSIONS = 5
_COMPONENT_CAPABILITIES: dict[Type, int] = {
    BF16: Capability.BFloat16CooperativeMatrixKHR,
    E4M3: Capability.Float8CooperativeMatrixEXT,
    E5M2: Capability.Float8CooperativeMatrixEXT,
    S4: Capability.Int4CooperativeMatrixINTEL,
    U4: Capability.Int4CooperativeMatrixINTEL,
}
_CONTAINERS = opcodes("TypeArray TypeRuntimeArray TypeStruct")


def _matrix_type(check: Check) -> None:
    component = check.operands[0]
    if check.expect_type(0, component, NUMBER):
        needed = _COMPONENT_CAPABILITIES.get(check.declarations.type(component))
        if needed and not check.has(needed):
            name = enumerant_name("Capability", needed)
            check.fail(0, f"a matrix of {check.describe(component)} needs `OpCapability {name}`")
    scope = check.constant(1, INTEGER)
    if scope and scope.value not in MATRIX_SCOPES:
        if not scope.defaults:
            check.fail(1, f"Scope must be Subgroup or Workgroup, but is {enumerant_name('Scope', scope.value)}")
    elif scope and scope.value == Scopes.Workgroup and not scope.defaults:
        _workgroup_size_comes_first(check)
    for place in 2, 3:
        size = check.constant(place, INTEGER)
        if size and size.value < 1 and not size.defaults:
            check.fail(place, f"{check.label(place)} must be at least 1, but is {size.value}")
    check.enumerant(4, INTEGER, "CooperativeMatrixUse")


def _workgroup_size_comes_first(check: Check) -> None:
    module = check.module
    for entry in module.all(Op.EntryPoint):
        size = module.mode(entry.operands[1], Mode.LocalSize, Mode.LocalSizeId)
        if size is None:
            message = f"Workgroup scope needs LocalSize or LocalSizeId on entry point `{entry.operands[2]}`"
            check.fail(1, message, other=entry)
        elif late := [id for place, id in size.ids() if place > 1 and module[id].start > check.instruction.start]:
            message = f"a type of Workgroup scope must come after `{late[0]}`, which LocalSizeId names"
            check.fail(1, message, other=module[late[0]])


def _vector_type(check: Check) -> None:
    allowed = either("a scalar", NUMBER, BOOLEAN) if check.has(Capability.LongVectorEXT) else NUMBER
    check.expect_type(0, check.operands[0], allowed)
    count = check.constant(1, INT32)
    if count and count.value < 1 and not count.defaults:
        check.fail(1, f"Component Count must be at least 1, but is {count.value}")


def _dimensions(check: Check) -> int | None:
    count = check.size(check.operands[0]) if check.constant(0, INT32) else None
    if count and not 1 <= count.value <= MOST_TENSOR_DIMENSIONS:
        check.fail(0, f"Dim must be between 1 and {MOST_TENSOR_DIMENSIONS}, but is {count.value}", count)
        return None
    return count.value if count else None


def _layout_type(check: Check) -> None:
    _dimensions(check)
    check.enumerant(1, INT32, "TensorClampMode")


def _view_type(check: Check) -> None:
    count, given = _dimensions(check), len(check.operands) - 2
    check.constant(1, BOOLEAN)
    if count is not None and count != given:
        message = f"Dim is {count}, so the permutation needs {count} values, but it has {given}"
        check.fail(0, message, check.size(check.operands[0]))
        given = max(given, count)
    seen = set()
    for place in range(2, len(check.operands)):
        if (number := check.constant(place, INT32)) is None:
            continue
        if not 0 <= number.value < given:
            check.fail(place, f"the permutation names dimension {number.value}, but the last is {given - 1}", number)
        elif number.value in seen:
            check.fail(place, f"the permutation names dimension {number.value} twice", number)
        seen.add(number.value)


def _variable(check: Check) -> None:
    pointer, storage = check.type(TYPE), check.operands[0]
    if storage in (Storage.Function, Storage.Private):
        return
    held = pointer.operands[1:] if pointer.opcode == Op.TypePointer else check.operands[1:2]
    barred = MATRIX_TYPES if check.has(Capability.LongVectorEXT) else MATRIX_TYPES | {Op.TypeVectorIdEXT}
    if found := _contained(check.module, held, barred):
        where = enumerant_name("StorageClass", storage)
        message = f"{check.describe(found)} can be held only in Function or Private storage, not in {where}"
        check.fail(0, message, other=check.module[found])


def _contained(module: Module, types: list[Id], wanted: frozenset[int]) -> Id | None:
    waiting, seen = list(types), set(types)
    while waiting:
        declaration = module[waiting.pop()]
        if declaration.opcode in wanted:
            return declaration.result
        if declaration.opcode in _CONTAINERS:
            waiting += [id for id in declaration.operands if id not in seen]
            seen.update(declaration.operands)
    return None


CHECKS: Checks = {
    Op.TypeCooperativeMatrixKHR: _matrix_type,
    Op.TypeCooperativeMatrixNV: _matrix_type,
    Op.TypeVectorIdEXT: _vector_type,
    Op.TypeTensorLayoutNV: _layout_type,
    Op.TypeTensorViewNV: _view_type,
    Op.Variable: _variable,
    Op.UntypedVariableKHR: _variable,
}
