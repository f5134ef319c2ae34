"""Checks the cooperative matrix, vector and tensor instructions of a module, and nothing else."""

from msgspec.structs import replace

from lanewise.frontends.spirv.declarations import MATRIX_TYPES, Declarations
from lanewise.frontends.spirv.grammar import Capability, Op
from lanewise.frontends.spirv.module import BROKEN, Instruction, Module
from lanewise.frontends.spirv.validate import (
    arrays,
    componentwise,
    conversions,
    matrices,
    memory,
    tensors,
    types,
    vectors,
)
from lanewise.frontends.spirv.validate.callbacks import CALLERS, check_callbacks
from lanewise.frontends.spirv.validate.check import Check, Checks, Fault
from lanewise.frontends.spirv.validate.enabling import check_capabilities, check_declaration

_CHECKS: Checks = {
    opcode: check
    for group in (types, memory, matrices, conversions, tensors, vectors, arrays)
    for opcode, check in group.CHECKS.items()
}
_LENGTHS = (Op.CooperativeMatrixLengthKHR, Op.CooperativeMatrixLengthNV)
_ORDINARY_CHECKS = (
    componentwise.ORDINARY_CHECKS | conversions.ORDINARY_CHECKS | {each: _CHECKS[each] for each in _LENGTHS}
)


def validate(declarations: Declarations) -> list[Fault]:
    module = declarations.module
    faults: list[Fault] = []
    missing_capabilities: set[tuple[str, ...]] = set()
    cooperative = _cooperative_ids(module)
    relaxes_constants = Capability.CooperativeMatrixNV in module.capabilities
    for instruction in module.instructions:
        opcode = instruction.opcode
        if opcode == Op.Capability:
            check_declaration(Check(declarations, instruction, faults))
        elif opcode in _CHECKS:
            if _is_sound(module, instruction):
                check = Check(declarations, instruction, faults)
                check_capabilities(check, missing_capabilities)
                _CHECKS[opcode](check)
                if opcode in CALLERS:
                    check_callbacks(check)
        elif (
            (opcode == Op.SpecConstantOp and instruction.operands[0] in _LENGTHS)
            or instruction.type in cooperative
            or not cooperative.isdisjoint(instruction.operands)
        ):
            faults += _check_ordinary(declarations, instruction)
        elif relaxes_constants and instruction.category in ("Barrier", "Atomic") and _is_sound(module, instruction):
            memory.constant_semantics(Check(declarations, instruction, faults))
    return faults


def _cooperative_ids(module: Module) -> set[str]:
    """The cooperative types, and the values that have them. With long vectors, a vector is like any other."""
    opcodes = MATRIX_TYPES if Capability.LongVectorEXT in module.capabilities else MATRIX_TYPES | {Op.TypeVectorIdEXT}
    declared = {each.result for opcode in opcodes for each in module.all(opcode)}
    return declared | {id for id, each in module.definitions.items() if each.type in declared}


def _is_sound(module: Module, instruction: Instruction) -> bool:
    """Nothing that it uses has been reported as unreadable or undefined."""
    if instruction.opcode == BROKEN:
        return False
    used = [module[id] for _, id in instruction.ids()]
    return all(each.opcode != BROKEN and not (each.type and module[each.type].opcode == BROKEN) for each in used)


def _check_ordinary(declarations: Declarations, instruction: Instruction) -> list[Fault]:
    faults: list[Fault] = []
    if not _is_sound(declarations.module, instruction):
        return faults
    if instruction.opcode == Op.SpecConstantOp:
        opcode, *operands = instruction.operands
        inner = replace(instruction, opcode=opcode, operands=operands, roles=instruction.roles[1:])
        faults = _check_ordinary(declarations, inner)
        return [replace(fault, instruction=instruction, place=fault.place + (fault.place >= 0)) for fault in faults]
    check = Check(declarations, instruction, faults)
    if instruction.opcode in _ORDINARY_CHECKS:
        _ORDINARY_CHECKS[instruction.opcode](check)
    elif instruction.category in componentwise.CLOSED_CATEGORIES:
        componentwise.undefined(check)
    return faults
