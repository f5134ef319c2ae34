"""Loads and stores of matrices, and the pointers and memory operands of every cooperative instruction."""

from lanewise.frontends.spirv.declarations import POINTER_TYPES, Number
from lanewise.frontends.spirv.grammar import (
    Capability,
    MatrixLayout,
    MemoryAccess,
    Op,
    Scopes,
    Storage,
    enumerant_name,
    enumerants,
    opcodes,
)
from lanewise.frontends.spirv.module import TYPE, Id
from lanewise.frontends.spirv.validate.check import (
    BOOLEAN,
    INT32,
    INTEGER,
    NUMBERS,
    NV_MATRIX,
    Check,
    Checks,
    MatrixType,
    declared_by,
)
from lanewise.ir.types import Array, Matrix, Scalar, Vector

_POINTER = declared_by("a pointer", *POINTER_TYPES)
_TYPED_POINTER = declared_by("a typed pointer", Op.TypePointer)
_STORAGE = (Storage.Workgroup, Storage.StorageBuffer, Storage.PhysicalStorageBuffer)
_LOGICAL = opcodes(
    "Variable UntypedVariableKHR AccessChain InBoundsAccessChain UntypedAccessChainKHR UntypedInBoundsAccessChainKHR "
    "FunctionParameter ImageTexelPointer CopyObject RawAccessChainNV BufferPointerEXT"
)
_VARIABLE = opcodes("Select Phi FunctionCall PtrAccessChain UntypedPtrAccessChainKHR Load ConstantNull")
_INTERLEAVED = {MatrixLayout.RowBlockedInterleavedARM: "columns", MatrixLayout.ColumnBlockedInterleavedARM: "rows"}


def pointee(check: Check, place: int, *, may_be_untyped: bool = False) -> Id | None:
    """Checks a pointer operand, and gives the type that it points to."""
    if not check.expect(place, _POINTER if may_be_untyped else _TYPED_POINTER):
        return None
    storage, *target = check.type(place).operands
    if storage not in _STORAGE and not check.has(Capability.Kernel):
        found = enumerant_name("StorageClass", storage)
        allowed = "Workgroup, StorageBuffer or PhysicalStorageBuffer"
        check.fail(place, f"{check.label(place)} must point into {allowed} storage, but points into {found}")
    source = check.module[check.operands[place]]
    logical = enumerants("AddressingModel")["Logical"]
    if source.opcode not in _LOGICAL and any(each.operands[0] == logical for each in check.module.all(Op.MemoryModel)):
        if source.opcode not in _VARIABLE:
            check.fail(place, f"{check.label(place)} must come from a variable or an access chain", other=source)
        elif not check.has(Capability.VariablePointersStorageBuffer):
            check.fail(place, f"{check.label(place)} is a variable pointer, which needs its capability", other=source)
    return target[0] if target else None


def memory_operands(check: Check, pointer: int) -> None:
    place = check.instruction.find("MemoryAccess")
    if place is None:
        return
    mask, loads = check.operands[place], bool(check.instruction.result)
    for bit, allowed in (MemoryAccess.MakePointerAvailable, not loads), (MemoryAccess.MakePointerVisible, loads):
        if not mask & bit:
            continue
        name = enumerant_name("MemoryAccess", bit)
        if not allowed:
            check.fail(place, f"{name} cannot be used on a {'load' if loads else 'store'}")
        elif not mask & MemoryAccess.NonPrivatePointer:
            check.fail(place, f"{name} needs NonPrivatePointer as well")
        _memory_scope(check, check.instruction.parameter(place, bit))
    declaration = check.type(pointer)
    physical = declaration.opcode in POINTER_TYPES and declaration.operands[0] == Storage.PhysicalStorageBuffer
    if not mask & MemoryAccess.Aligned:
        if physical:
            check.fail(place, "an access to PhysicalStorageBuffer needs the Aligned memory operand")
        return
    place = check.instruction.parameter(place, MemoryAccess.Aligned)
    alignment = check.operands[place]
    if alignment < 1 or alignment & alignment - 1:
        check.fail(place, f"Aligned must be a power of two, but is {alignment}")
    elif physical and alignment < (
        least := _scalar_size(check, [check.instruction.type, *declaration.operands[1:]][-1])
    ):
        check.fail(place, f"Aligned is {alignment}, less than the {least} bytes of the scalars that it accesses")


def _scalar_size(check: Check, id: Id) -> int:
    type = check.declarations.type(id)
    while isinstance(type, (Array, Vector)):
        type = type.element
    return type.component.size if isinstance(type, Matrix) else type.size if isinstance(type, Scalar) else 0


def _memory_scope(check: Check, place: int) -> None:
    scope = check.enumerant(place, INT32, "Scope")
    if scope is None or not check.has(Capability.Shader):
        return
    if check.module[check.operands[place]].opcode != Op.Constant and not check.has(Capability.CooperativeMatrixNV):
        check.fail(place, "a memory scope must be an `OpConstant`")
    elif scope.value == Scopes.CrossDevice:
        check.fail(place, "Vulkan has no CrossDevice memory scope", scope)
    elif scope.value == Scopes.Device and not check.has(Capability.VulkanMemoryModelDeviceScope):
        check.fail(place, "the Device memory scope needs `OpCapability VulkanMemoryModelDeviceScope`", scope)


def constant_semantics(check: Check) -> None:
    """CooperativeMatrixNV lets a barrier or an atomic have specialized scopes and semantics, but no computed ones."""
    for place, _ in check.instruction.ids():
        if place != TYPE and check.instruction.role(place).kind in ("IdScope", "IdMemorySemantics"):
            check.constant(place, INT32)


def _elements(check: Check, *, may_be_untyped: bool) -> None:
    if element := pointee(check, 0, may_be_untyped=may_be_untyped):
        check.expect_type(0, element, NUMBERS, "what Pointer points to")
    memory_operands(check, 0)


def _khr_access(check: Check) -> None:
    loads = check.instruction.opcode == Op.CooperativeMatrixLoadKHR
    matrix = check.matrix(TYPE if loads else 1)
    _elements(check, may_be_untyped=True)
    layout_at = 1 if loads else 2
    stride_at = layout_at + 1
    layout = check.enumerant(layout_at, INTEGER, "CooperativeMatrixLayout")
    has_stride = check.expect(stride_at, INTEGER)
    if layout is None:
        return
    name = enumerant_name("CooperativeMatrixLayout", layout.value)
    if stride_at == len(check.operands):
        check.fail(layout_at, f"the {name} layout needs a Stride", layout)
    if layout.value in _INTERLEAVED:
        if not check.has(Capability.CooperativeMatrixLayoutsARM):
            check.fail(layout_at, f"the {name} layout needs `OpCapability CooperativeMatrixLayoutsARM`", layout)
        if has_stride and check.constant(stride_at, INTEGER) and matrix:
            _interleaved(check, matrix, layout, stride_at)


def _interleaved(check: Check, matrix: MatrixType, layout: Number, place: int) -> None:
    """A block is 4 rows of 16 bytes, and the stride counts the blocks that are interleaved."""
    name = enumerant_name("CooperativeMatrixLayout", layout.value)
    stride, component = check.size(check.operands[place]), check.declarations.type(matrix.component)
    if stride is None or not isinstance(component, Scalar):
        return
    if stride.value not in (1, 2, 4):
        check.fail(place, f"the {name} layout takes a Stride of 1, 2 or 4, not {stride.value}", stride, layout)
        return
    for side, size, block in ("rows", matrix.rows, 4), ("columns", matrix.columns, 128 // component.bits):
        multiple = block * (stride.value if side == _INTERLEAVED[layout.value] else 1)
        if size and size.value % multiple:
            message = f"{name} with Stride {stride.value} needs a multiple of {multiple} {side}, not {size.value}"
            check.fail(matrix.place, message, size, stride, layout, other=matrix.declaration)


def _nv_access(check: Check) -> None:
    loads = check.instruction.opcode == Op.CooperativeMatrixLoadNV
    check.expect(TYPE if loads else 1, NV_MATRIX)
    _elements(check, may_be_untyped=False)
    check.expect(1 if loads else 2, INTEGER)
    check.constant(2 if loads else 3, BOOLEAN)


CHECKS: Checks = {
    Op.CooperativeMatrixLoadKHR: _khr_access,
    Op.CooperativeMatrixStoreKHR: _khr_access,
    Op.CooperativeMatrixLoadNV: _nv_access,
    Op.CooperativeMatrixStoreNV: _nv_access,
}
