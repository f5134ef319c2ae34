"""Capabilities and extensions that cooperative instructions need."""

from collections.abc import Sequence

from lanewise.frontends.spirv.grammar import GRAMMAR, Capability, Entry, Op, enumerant_entries, enumerants
from lanewise.frontends.spirv.module import NAME
from lanewise.frontends.spirv.validate.check import Check

_TOPICS = ("CooperativeMatrix", "CooperativeVector", "TensorAddressingNV")


def is_cooperative(capabilities: Sequence[str]) -> bool:
    return any(topic in name for name in capabilities for topic in _TOPICS)


def check_capabilities(check: Check, reported: set[tuple[str, ...]]) -> None:
    """A capability that is missing is `reported` once, where it is first needed."""
    instruction = check.instruction
    needs: list[tuple[int, Entry | None]] = [(NAME, GRAMMAR.instructions[instruction.opcode])]
    for place, (role, value) in enumerate(zip(instruction.roles, check.operands, strict=False)):
        if role.kind in GRAMMAR.enumerations:
            needs += [(place, entry) for entry in enumerant_entries(role.kind, value)]
    numbers = enumerants("Capability")
    for place, entry in needs:
        if entry is None or not entry.capabilities or entry.capabilities in reported:
            continue
        relevant = is_cooperative(entry.capabilities) or instruction.opcode not in _MERELY_HOLDERS
        if relevant and not any(check.has(numbers[name]) for name in entry.capabilities):
            reported.add(entry.capabilities)
            wanted = " or ".join(f"`OpCapability {name}`" for name in entry.capabilities)
            check.fail(place, f"{check.name if place == NAME else entry.names[0]} needs {wanted}")


def check_declaration(check: Check) -> None:
    """Of an `OpCapability`."""
    number = check.operands[0]
    entry = GRAMMAR.enumerations["Capability"].get(number)
    if entry is None or not is_cooperative(entry.names):
        return
    if entry.extensions and check.module.extensions.isdisjoint(entry.extensions):
        wanted = " or ".join(f'`OpExtension "{name}"`' for name in entry.extensions)
        check.fail(0, f"{check.module.span(check.instruction, 0).text} needs {wanted}")
    version = check.module.version
    if number == Capability.CooperativeMatrixConversionQCOM and version and version < (1, 3):
        check.fail(0, f"CooperativeMatrixConversionQCOM needs SPIR-V 1.3, and this module is {version[0]}.{version[1]}")
    in_shader = number == Capability.CooperativeMatrixKHR and check.has(Capability.Shader)
    if in_shader and not check.has(Capability.VulkanMemoryModel):
        check.fail(0, "CooperativeMatrixKHR in a shader needs `OpCapability VulkanMemoryModel`")


# They are checked for the cooperative types and decorations that they may hold, and are no business of ours otherwise.
_MERELY_HOLDERS = (Op.Variable, Op.UntypedVariableKHR, Op.Decorate)
