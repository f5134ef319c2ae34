"""A SPIR-V module as either reader delivers it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from msgspec import Struct

from lanewise.findings import Finding, Related, Severity
from lanewise.frontends.spirv.grammar import GRAMMAR, Op, Role, enumerants, extended_set
from lanewise.source.spans import SourceFile, Span

# As written, with its `%`.
Id: TypeAlias = str

# A string runs over several lines only if its closing quote ends a word, so a half-typed one spoils one line alone.
TOKEN = re.compile(r'[^\s;"=]+|=|;[^\r\n]*|"(?:[^"\\]|\\.)*+"(?![^\s;])|"[^\r\n]*', re.DOTALL)

# Places in an instruction other than its operands, which count from 0.
TYPE, NAME, RESULT = -1, -2, -3
# The opcode of an instruction that could not be read, or that rests on one.
BROKEN = -1


def sentence(message: str) -> str:
    return message[0].upper() + message[1:] + "." * (message[-1] != "?")


class Text(str):
    """A literal string, as opposed to an id."""

    __slots__ = ()


class Instruction(Struct, eq=False, gc=False):
    opcode: int
    result: Id = ""
    type: Id = ""
    operands: list[Any] = []  # Ids, numbers and `Text`, one for each word of the assembly.
    roles: Sequence[Role] = ()  # One for each operand, but that the last may stand for all that follow.
    start: int = 0
    end: int = 0

    @property
    def category(self) -> str:
        """The grammar's class of instruction."""
        return GRAMMAR.instructions[self.opcode].category if self.opcode != BROKEN else ""

    @property
    def is_constant(self) -> bool:
        return self.category == "Constant-Creation" and bool(self.result)

    def role(self, index: int) -> Role:
        return self.roles[min(index, len(self.roles) - 1)]

    def ids(self) -> Iterator[tuple[int, Id]]:
        """Each id that it uses, after its place."""
        if self.type:
            yield TYPE, self.type
        yield from ((index, operand) for index, operand in enumerate(self.operands) if type(operand) is str)

    def at(self, place: int) -> Any:
        return self.type if place == TYPE else self.result if place == RESULT else self.operands[place]

    def parameter(self, mask_index: int, bit: int) -> int:
        """Where the operand of one bit of a mask stands, or would."""
        entries = GRAMMAR.enumerations[self.role(mask_index).kind]
        earlier = self.operands[mask_index] & bit - 1
        return mask_index + 1 + sum(len(entry.operands) for flag, entry in entries.items() if flag & earlier)

    def find(self, kind: str) -> int | None:
        """The place of the first operand of this kind."""
        return next((index for index, role in enumerate(self.roles[: len(self.operands)]) if role.kind == kind), None)


MISSING = Instruction(BROKEN)


class Module:
    def __init__(self, file: SourceFile, *, binary: bool = False) -> None:
        self.file = file  # For a binary, its disassembly.
        self.binary = binary
        self.version: tuple[int, int] | None = None  # Assembly has one only in a disassembler's comment.
        self.instructions: list[Instruction] = []
        self.definitions: dict[Id, Instruction] = {}
        self.problems: list[Finding] = []  # What could not be read.
        self.complete = True  # False: some instructions are unknown or lost, and may define ids.
        self._by_opcode: dict[int, list[Instruction]] = defaultdict(list)

    def add(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        self._by_opcode[instruction.opcode].append(instruction)
        if instruction.result:
            self.definitions.setdefault(instruction.result, instruction)

    def report(self, span: Span, message: str, *related: Related) -> None:
        self.problems.append(Finding("invalid-spirv", Severity.ERROR, sentence(message), span, related))

    def __getitem__(self, id: Id) -> Instruction:
        return self.definitions.get(id, MISSING)

    def type_of(self, id: Id) -> Instruction:
        return self[self[id].type]

    def all(self, opcode: int) -> list[Instruction]:
        return [instruction for instruction in self._by_opcode.get(opcode, ()) if instruction.opcode == opcode]

    def words(self, instruction: Instruction) -> list[Span]:
        matches = TOKEN.finditer(self.file.text, instruction.start, instruction.end)
        return [Span(self.file, *match.span()) for match in matches if match[0][0] != ";"]

    def span(self, instruction: Instruction, place: int | None = None) -> Span:
        """One word of an instruction, or all of it."""
        if place is None:
            return Span(self.file, instruction.start, instruction.end)
        words = self.words(instruction)
        name = 2 if instruction.result else 0
        index = {RESULT: 0, NAME: name}.get(place, name + 1 + bool(instruction.type) + place)
        return words[min(index, len(words) - 1)]

    def name(self, id: Id) -> str:
        """What the author called it, else its id."""
        return self.names.get(id) or (id if id[1:].isdigit() else id[1:])

    def extended(self, instruction: Instruction) -> str:
        """The set that an `OpExtInst` comes from."""
        imported = self[instruction.operands[0]]
        return extended_set(imported.operands[0]) if imported.opcode == Op.ExtInstImport else ""

    def decoration(self, id: Id, decoration: int, member: int | None = None) -> list[Any] | None:
        """Its operands, if it is there."""
        return self._decorations.get((id, member, decoration))

    def mode(self, function: Id, *modes: int) -> Instruction | None:
        declared = self.all(Op.ExecutionMode) + self.all(Op.ExecutionModeId)
        return next((each for each in declared if each.operands[0] == function and each.operands[1] in modes), None)

    @cached_property
    def names(self) -> dict[Id, str]:
        return {each.operands[0]: str(each.operands[1]) for each in self.all(Op.Name)}

    @cached_property
    def member_names(self) -> dict[tuple[Id, int], str]:
        return {(each.operands[0], each.operands[1]): str(each.operands[2]) for each in self.all(Op.MemberName)}

    @cached_property
    def extensions(self) -> set[str]:
        return {each.operands[0] for each in self.all(Op.Extension)}

    @cached_property
    def capabilities(self) -> set[int]:
        """Those declared, and those that they imply."""
        entries, numbers = GRAMMAR.enumerations["Capability"], enumerants("Capability")
        found: set[int] = set()
        waiting = [each.operands[0] for each in self.all(Op.Capability)]
        while waiting:
            number = waiting.pop()
            if number not in found and number in entries:
                found.add(number)
                waiting += [numbers[name] for name in entries[number].capabilities]
        return found

    @cached_property
    def functions(self) -> dict[Id, list[Instruction]]:
        """What follows each `OpFunction`."""
        functions: dict[Id, list[Instruction]] = {}
        body: list[Instruction] = []
        for instruction in self.instructions:
            if instruction.opcode == Op.Function:
                body = functions[instruction.result] = []
            elif instruction.opcode == Op.FunctionEnd:
                body = []
            else:
                body.append(instruction)
        return functions

    @cached_property
    def _decorations(self) -> dict[tuple[Id, int | None, int], list[Any]]:
        found: dict[tuple[Id, int | None, int], list[Any]] = {}
        for each in self.all(Op.Decorate) + self.all(Op.DecorateId):
            found[each.operands[0], None, each.operands[1]] = each.operands[2:]
        for each in self.all(Op.MemberDecorate):
            found[each.operands[0], each.operands[1], each.operands[2]] = each.operands[3:]
        return found
