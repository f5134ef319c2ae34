"""Tensor layouts and views, and the loads and stores that go through them."""

from lanewise.frontends.spirv.declarations import POINTER_TYPES, Number
from lanewise.frontends.spirv.grammar import Op, Storage, TensorOperands
from lanewise.frontends.spirv.module import NAME, TYPE, Id
from lanewise.frontends.spirv.validate.check import INT32, TENSOR_LAYOUT, TENSOR_VIEW, Check, Checks, Kind
from lanewise.frontends.spirv.validate.memory import memory_operands, pointee

# What each one changes, and how many values it takes: for each dimension, and besides.
_SETTERS = {
    Op.TensorLayoutSetBlockSizeNV: (TENSOR_LAYOUT, 1, 0),
    Op.TensorLayoutSetDimensionNV: (TENSOR_LAYOUT, 1, 0),
    Op.TensorLayoutSetStrideNV: (TENSOR_LAYOUT, 1, 0),
    Op.TensorLayoutSliceNV: (TENSOR_LAYOUT, 2, 0),
    Op.TensorLayoutSetClampValueNV: (TENSOR_LAYOUT, 0, 1),
    Op.TensorViewSetDimensionNV: (TENSOR_VIEW, 1, 0),
    Op.TensorViewSetStrideNV: (TENSOR_VIEW, 1, 0),
    Op.TensorViewSetClipNV: (TENSOR_VIEW, 0, 4),
}
_BUFFER_POINTER = Kind(
    "a PhysicalStorageBuffer pointer",
    lambda declaration, _: (
        declaration.opcode in POINTER_TYPES and declaration.operands[0] == Storage.PhysicalStorageBuffer
    ),
)


def _create(check: Check) -> None:
    check.expect(TYPE, TENSOR_LAYOUT if check.instruction.opcode == Op.CreateTensorLayoutNV else TENSOR_VIEW)


def _setter(check: Check) -> None:
    kind, each, besides = _SETTERS[check.instruction.opcode]
    for place in range(1, len(check.operands)):
        check.expect(place, INT32)
    if not check.expect(TYPE, kind):
        return
    check.expect_same(0, check.type_id(0), check.instruction.type, "Result Type")
    dimensions, given = check.size(check.type(TYPE).operands[0]), len(check.operands) - 1
    if dimensions and given != (wanted := dimensions.value * each + besides):
        message = f"{check.name} takes {wanted} values for {dimensions.value} dimensions, but has {given}"
        check.fail(wanted + 1 if 0 <= wanted < given else NAME, message, dimensions)


def _access(check: Check) -> None:
    instruction = check.instruction
    loads = instruction.opcode == Op.CooperativeMatrixLoadTensorNV
    matrix = check.matrix(TYPE if loads else 1)
    if loads and matrix:
        check.expect_same(1, check.type_id(1), instruction.type, "Result Type")
    pointee(check, 0)
    memory_operands(check, 0)
    dimensions = check.size(check.type(2).operands[0]) if check.expect(2, TENSOR_LAYOUT) else None
    place = instruction.find("TensorAddressingOperands")
    if place is None:
        return
    mask = check.operands[place]
    if mask & TensorOperands.TensorView:
        check.expect(place + 1, TENSOR_VIEW)
    if mask & (TensorOperands.DecodeFunc | TensorOperands.DecodeVectorFunc) and not loads:
        check.fail(place, "a store cannot have a decode function")
        return
    if mask & TensorOperands.DecodeVectorFunc and not mask & TensorOperands.DecodeFunc:
        check.fail(place, "DecodeVectorFunc needs DecodeFunc as well")
    for bit in TensorOperands.DecodeFunc, TensorOperands.DecodeVectorFunc:
        if mask & bit and (signature := check.signature(at := instruction.parameter(place, bit))):
            _decode_parameters(check, at, signature[1:], dimensions)
            if matrix and bit == TensorOperands.DecodeFunc:
                check.expect_same(at, signature[0], matrix.component, "the component type", "the result of DecodeFunc")
            elif matrix:
                _decoded_vector(check, at, signature[0], matrix.component)


def _decode_parameters(check: Check, place: int, parameters: list[Id], dimensions: Number | None) -> None:
    name = check.label(place)
    if len(parameters) != 3:
        check.fail(place, f"{name} must take a pointer and two arrays, but takes {len(parameters)} parameters")
        return
    check.expect_type(place, parameters[0], _BUFFER_POINTER, f"the first parameter of {name}")
    for ordinal, parameter in zip(("second", "third"), parameters[1:], strict=True):
        array = check.module[parameter]
        subject, found = f"the {ordinal} parameter of {name}", check.describe(parameter)
        if array.opcode != Op.TypeArray or not check.is_a(array.operands[0], INT32):
            check.fail(place, f"{subject} must be an array of 32-bit integers, but is {found}")
        elif dimensions and (length := check.size(array.operands[1])) and length.value != dimensions.value:
            message = f"{subject} must hold the layout's {dimensions.value} coordinates, but is {found}"
            check.fail(place, message, length, dimensions)


def _decoded_vector(check: Check, place: int, returned: Id, component: Id) -> None:
    vector = check.module[returned]
    count = None
    if vector.opcode in (Op.TypeVector, Op.TypeVectorIdEXT) and vector.operands[0] == component:
        count = Number(vector.operands[1]) if vector.opcode == Op.TypeVector else check.size(vector.operands[1])
        if count is None or count.value in (2, 4, 8):
            return
    message = f"DecodeVectorFunc must return 2, 4 or 8 {check.describe(component)}, not {check.describe(returned)}"
    check.fail(place, message, count)


CHECKS: Checks = {
    **dict.fromkeys(_SETTERS, _setter),
    Op.CreateTensorLayoutNV: _create,
    Op.CreateTensorViewNV: _create,
    Op.CooperativeMatrixLoadTensorNV: _access,
    Op.CooperativeMatrixStoreTensorNV: _access,
}
