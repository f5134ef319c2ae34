"""Follows the grammar through one instruction's operands, for both readers."""

from abc import ABC, abstractmethod
from typing import Any

from lanewise.frontends.spirv.grammar import GRAMMAR, Role, enumerant_entries, layout
from lanewise.frontends.spirv.module import Instruction, Module

# An operand that the table does not describe.
ANYTHING = Role("Any", "operand", "*")


class Unreadable(Exception):
    """The operand at hand is missing, surplus or of the wrong kind. The message is for the user."""


class OperandReader(ABC):
    module: Module

    @abstractmethod
    def more(self) -> bool: ...

    @abstractmethod
    def take(self, role: Role, instruction: Instruction) -> Any: ...

    def read_operands(self, instruction: Instruction) -> None:
        waiting = list(reversed(layout(instruction.opcode).roles))
        roles: list[Role] = []
        instruction.roles = roles
        while waiting and self.more():
            role = waiting[-1] if waiting[-1].quantifier == "*" else waiting.pop()
            if role.kind in GRAMMAR.pairs:
                waiting += [Role(kind, role.name) for kind in reversed(GRAMMAR.pairs[role.kind])]
                continue
            value = self.take(role, instruction)
            instruction.operands.append(value)
            roles.append(role)
            if role.kind in GRAMMAR.enumerations:
                waiting += reversed(_parameters(role.kind, value))
            elif role.kind == "LiteralSpecConstantOpInteger":
                waiting = list(reversed(layout(value).roles))
            elif role.kind == "LiteralExtInstInteger" and self.module.extended(instruction) not in GRAMMAR.extended:
                waiting = [ANYTHING]
        if self.more():
            raise Unreadable("takes no more operands")
        if missing := [role.label for role in reversed(waiting) if not role.quantifier]:
            raise Unreadable(f"still needs {', '.join(missing)}")


def _parameters(kind: str, value: int) -> list[Role]:
    entries = enumerant_entries(kind, value)
    roles = [
        Role(role.kind, role.name or entry.names[0], role.quantifier)
        for entry in filter(None, entries)
        for role in entry.operands
    ]
    return [*roles, ANYTHING] if value and None in entries else roles
