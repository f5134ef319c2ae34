"""SPIR-V's names, numbers and operands, from the table that `scripts/derive_spirv_grammar.py` writes.

Everything else is keyed on numbers. `Op.X` is the number behind any spelling of `OpX`, so a rename changes no code.
"""

from collections.abc import Iterable
from functools import cache
from os.path import dirname, join

import msgspec
from msgspec import Struct


class Role(Struct, frozen=True, array_like=True, gc=False):
    """What an instruction expects in one place."""

    kind: str
    name: str = ""
    quantifier: str = ""  # "?" if optional, "*" if repeated.

    @property
    def label(self) -> str:
        return self.name or self.kind.removeprefix("Id").removeprefix("Literal")


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """An instruction or an enumerant."""

    names: tuple[str, ...]  # Today's spelling, then its aliases.
    operands: tuple[Role, ...] = ()
    category: str = ""
    capabilities: tuple[str, ...] = ()  # Any one of them enables it. Those of a capability are the ones it implies.
    extensions: tuple[str, ...] = ()


class Grammar(Struct):
    source: str
    instructions: dict[int, Entry]
    enumerations: dict[str, dict[int, Entry]]
    masks: frozenset[str]
    pairs: dict[str, tuple[str, str]]
    extended: dict[str, dict[int, str]]


class Layout(Struct, frozen=True):
    """An instruction's operands, with the result and its type set apart."""

    has_type: bool
    has_result: bool
    roles: tuple[Role, ...]
    required: int
    only_ids: bool


class Names:
    """Numbers as attributes."""

    def __init__(self, numbers: Iterable[tuple[str, int]]) -> None:
        self.__dict__.update(numbers)

    def __getattr__(self, name: str) -> int:
        raise AttributeError(f"the SPIR-V grammar has no {name}")


with open(join(dirname(__file__), "grammar.json"), "rb") as _table:
    GRAMMAR = msgspec.json.decode(_table.read(), type=Grammar)
OPCODES = {name: opcode for opcode, entry in GRAMMAR.instructions.items() for name in entry.names}
GLSL_SET, DEBUG_SET = "GLSL.std.450", "NonSemantic.Shader.DebugInfo"


@cache
def enumerants(kind: str) -> dict[str, int]:
    return {name: number for number, entry in GRAMMAR.enumerations[kind].items() for name in entry.names}


def enumerant_name(kind: str, number: int) -> str:
    entry = GRAMMAR.enumerations[kind].get(number)
    return entry.names[0] if entry else str(number)


def enumerant_entries(kind: str, value: int) -> list[Entry | None]:
    """What a value stands for: of a mask, each bit from the lowest. None where the table does not know it."""
    entries = GRAMMAR.enumerations[kind]
    if kind in GRAMMAR.masks and value:
        return [entries.get(1 << bit) for bit in range(value.bit_length()) if value >> bit & 1]
    return [entries.get(value)]


def extended_set(imported: str) -> str:
    """The table's name for an imported instruction set, whose own name may end in a version."""
    return DEBUG_SET if imported.startswith(DEBUG_SET) else imported


@cache
def extended_numbers(name: str) -> dict[str, int]:
    return {instruction: number for number, instruction in GRAMMAR.extended[name].items()}


@cache
def layout(opcode: int) -> Layout:
    operands = GRAMMAR.instructions[opcode].operands
    kinds = [role.kind for role in operands]
    roles = tuple(role for role in operands if not role.kind.startswith("IdResult"))
    required = sum(not role.quantifier for role in roles)
    only_ids = all(kind.startswith("Id") for kind in kinds)
    return Layout("IdResultType" in kinds, "IdResult" in kinds, roles, required, only_ids)


def opcodes(names: str) -> frozenset[int]:
    """The numbers of instructions, named without `Op` and separated by spaces."""
    return frozenset(OPCODES["Op" + name] for name in names.split())


Op = Names((name[2:], opcode) for name, opcode in OPCODES.items())
Glsl = Names(extended_numbers(GLSL_SET).items())
Debug = Names(extended_numbers(DEBUG_SET).items())
Capability = Names(enumerants("Capability").items())
Decoration = Names(enumerants("Decoration").items())
Storage = Names(enumerants("StorageClass").items())
Mode = Names(enumerants("ExecutionMode").items())
BuiltIn = Names(enumerants("BuiltIn").items())
Scopes = Names(enumerants("Scope").items())
MemoryAccess = Names(enumerants("MemoryAccess").items())
TensorOperands = Names(enumerants("TensorAddressingOperands").items())
MatrixLayout = Names(enumerants("CooperativeMatrixLayout").items())
MatrixOperands = Names(enumerants("CooperativeMatrixOperands").items())
