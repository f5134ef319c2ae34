"""Reads binary SPIR-V. The module's file is its disassembly, one instruction a line, so that findings have a place."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from lanewise.findings import Finding, Severity
from lanewise.frontends.spirv import floats
from lanewise.frontends.spirv.grammar import GRAMMAR, Op, Role, enumerant_entries, layout
from lanewise.frontends.spirv.module import BROKEN, Id, Instruction, Module, Text
from lanewise.frontends.spirv.operands import OperandReader, Unreadable
from lanewise.source.spans import SourceFile, Span

BYTE_ORDERS = {b"\x03\x02\x23\x07": "<", b"\x07\x23\x02\x03": ">"}
HEADER_WORDS = 5
LONGEST_STRING_SHOWN = 200

Words = tuple[int, ...]


class Corrupt(Exception):
    """Nothing from here on can be trusted. The message is for the user."""


def read_binary(path: str, data: bytes) -> Module:
    reader = _Reader(Module(SourceFile(path, ""), binary=True))
    module = reader.module
    try:
        reader.read(data)
    except Corrupt as problem:
        module.complete = False
        module.report(reader.write(f"; {problem}"), str(problem))
    module.file.text = "\n".join(reader.lines) + "\n"
    return module


def _words(data: bytes) -> Words:
    if not data:
        raise Corrupt("the file is empty")
    if data[:4] not in BYTE_ORDERS:
        raise Corrupt("not a SPIR-V binary: it does not begin with 0x07230203 (assembly belongs in a .spvasm file)")
    if len(data) < HEADER_WORDS * 4:
        raise Corrupt(f"the binary is truncated: {len(data)} bytes do not hold its {HEADER_WORDS * 4}-byte header")
    if len(data) % 4:
        raise Corrupt(f"the binary is truncated or was copied as text: {len(data)} bytes are not whole 4-byte words")
    return struct.unpack(f"{BYTE_ORDERS[data[:4]]}{len(data) // 4}I", data)


def _split(words: Words) -> Iterator[tuple[int, int, Words]]:
    """Each instruction's byte offset, opcode and other words."""
    at = HEADER_WORDS
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        if count == 0:
            raise Corrupt(f"the binary is corrupt: the instruction at byte {at * 4} has a length of zero")
        if at + count > len(words):
            left = len(words) - at
            raise Corrupt(f"the binary is truncated: the instruction at byte {at * 4} has {left} of its {count} words")
        yield at * 4, opcode, words[at + 1 : at + count]
        at += count


def _string(words: Words) -> tuple[Text, int]:
    """The string that the words begin with, and how many of them it takes."""
    text, end, _ = struct.pack(f"<{len(words)}I", *words).partition(b"\0")
    if not end:
        raise Unreadable("has a string that does not end")
    return Text(text.decode(errors="replace")), len(text) // 4 + 1


def _quoted(text: str) -> str:
    shown = text if len(text) <= LONGEST_STRING_SHOWN else text[:LONGEST_STRING_SHOWN] + "..."
    return '"' + shown.encode("unicode_escape").decode().replace('"', '\\"') + '"'


class _Ids(dict[int, Id]):
    """Spells each id: by its `OpName`, or if it is an integer by its value."""

    def __missing__(self, number: int) -> Id:
        id = self[number] = f"%{number}"
        return id

    def name(self, instructions: list[tuple[int, int, Words]]) -> None:
        taken = set()
        for number, name in _names(instructions):
            if name and not name.isdigit() and number not in self:
                while name in taken:
                    name += f"_{number}"
                taken.add(name)
                self[number] = "%" + name


def _names(instructions: list[tuple[int, int, Words]]) -> Iterator[tuple[int, str]]:
    integers = {}
    for _, opcode, words in instructions:
        if opcode == Op.Name and len(words) > 1 and not words[-1] >> 24:
            yield words[0], re.sub(r"\W", "_", _string(words[1:])[0].partition("(")[0], flags=re.ASCII)
        elif opcode == Op.TypeInt and len(words) == 3:
            integers[words[0]] = f"{'s' if words[2] else 'u'}{words[1]}"
            yield words[0], integers[words[0]]
        elif opcode == Op.Constant and len(words) == 3 and words[0] in integers and not words[2] >> 31:
            yield words[1], f"{integers[words[0]]}_{words[2]}"


class _Reader(OperandReader):
    def __init__(self, module: Module) -> None:
        self.module = module
        self.ids = _Ids()
        self.lines: list[str] = []
        self.length = 0
        self.words: Words = ()
        self.position = 0
        self.shown: list[str] = []

    def write(self, line: str) -> Span:
        start = self.length
        self.lines.append(line)
        self.length += len(line) + 1
        return Span(self.module.file, start, self.length - 1)

    def read(self, data: bytes) -> None:
        words = _words(data)
        self.module.version = words[1] >> 16 & 0xFF, words[1] >> 8 & 0xFF
        instructions = list(_split(words))
        self.ids.name(instructions)
        for offset, opcode, words in instructions:
            if opcode not in GRAMMAR.instructions:
                self._unknown(offset, opcode)
                continue
            try:
                self._instruction(opcode, words)
            except Unreadable as problem:
                name = GRAMMAR.instructions[opcode].names[0]
                raise Corrupt(f"the binary is corrupt: `{name}` at byte {offset} {problem}") from None
        module = self.module
        if len(module.all(Op.Function)) > len(module.all(Op.FunctionEnd)):
            raise Corrupt(f"the binary is truncated: it ends inside a function, at byte {len(data)}")
        if not module.all(Op.MemoryModel) or (module.all(Op.EntryPoint) and not module.all(Op.Function)):
            raise Corrupt(f"the binary is truncated: it ends before its first function, at byte {len(data)}")

    def _unknown(self, offset: int, opcode: int) -> None:
        span = self.write(f"OpUnknown({opcode})")
        self.module.add(Instruction(BROKEN, start=span.start, end=span.end))
        self.module.complete = False
        message = f"Opcode {opcode} at byte {offset} is corrupt, or newer than our grammar ({GRAMMAR.source})."
        self.module.problems.append(Finding("incomplete-analysis", Severity.HINT, message, span, cause=opcode))

    def _instruction(self, opcode: int, words: Words) -> None:
        shape, ids = layout(opcode), self.ids
        first = shape.has_type + shape.has_result
        if len(words) < first:
            raise Unreadable("has no result id")
        instruction = Instruction(opcode)
        shown = self.shown = [GRAMMAR.instructions[opcode].names[0]]
        if shape.has_result:
            instruction.result = ids[words[first - 1]]
            shown[:0] = instruction.result, "="
        if shape.has_type:
            instruction.type = ids[words[0]]
            shown.append(instruction.type)
        if shape.only_ids and shape.required <= len(words) - first <= len(shape.roles):
            instruction.operands, instruction.roles = [ids[word] for word in words[first:]], shape.roles
            shown += instruction.operands
        else:
            self.words, self.position = words, first
            self.read_operands(instruction)
        span = self.write(" ".join(shown))
        instruction.start, instruction.end = span.start, span.end
        self.module.add(instruction)

    def more(self) -> bool:
        return self.position < len(self.words)

    def take(self, role: Role, instruction: Instruction) -> Any:
        value, shown = self._value(role.kind, instruction)
        self.shown.append(shown)
        return value

    def _value(self, kind: str, instruction: Instruction) -> tuple[Any, str]:
        if kind == "LiteralString":
            text, count = _string(self.words[self.position :])
            self.position += count
            return text, _quoted(text)
        if kind == "LiteralContextDependentNumber":
            return self._number(self.module[instruction.type])
        if kind == "LiteralInteger" and instruction.opcode == Op.Switch:
            return self._number(self.module.type_of(instruction.operands[0]))
        word = self.words[self.position]
        self.position += 1
        if kind.startswith("Id"):
            return self.ids[word], self.ids[word]
        if kind in GRAMMAR.enumerations:
            names = [entry.names[0] if entry else "" for entry in enumerant_entries(kind, word)]
            return word, "|".join(names) if all(names) else f"!{word}"
        if kind == "LiteralSpecConstantOpInteger":
            if word not in GRAMMAR.instructions or word == Op.SpecConstantOp:
                raise Unreadable(f"names opcode {word}")
            return word, GRAMMAR.instructions[word].names[0][2:]
        if kind == "LiteralExtInstInteger":
            return word, GRAMMAR.extended.get(self.module.extended(instruction), {}).get(word, str(word))
        return word, str(word)

    def _number(self, type: Instruction) -> tuple[int | float, str]:
        bits = type.operands[0] if type.opcode in (Op.TypeInt, Op.TypeFloat) else 32
        if not 0 < bits <= 64:
            raise Unreadable(f"has a number of {bits} bits")
        count = (bits + 31) // 32
        words = self.words[self.position : self.position + count]
        if len(words) < count:
            raise Unreadable("ends inside a number")
        self.position += count
        data = struct.pack(f"<{count}I", *words)[: (bits + 7) // 8]
        whole = int.from_bytes(data, "little", signed=type.opcode == Op.TypeInt and bool(type.operands[1]))
        value = whole if (number := floats.from_bits(whole, type)) is None else number
        return value, str(value)
