"""Reads SPIR-V assembly. A line that cannot be read is reported and costs nothing but itself."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lanewise.frontends.spirv import floats
from lanewise.frontends.spirv.grammar import GRAMMAR, OPCODES, Op, Role, enumerants, extended_numbers, layout
from lanewise.frontends.spirv.module import BROKEN, TOKEN, Instruction, Module, Text
from lanewise.frontends.spirv.operands import OperandReader, Unreadable
from lanewise.source.spans import SourceFile, Span

MOST_PROBLEMS = 100
RESULT_TYPE = Role("IdResultType", "Result Type")
STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
ESCAPE = re.compile(r"\\(.)", re.DOTALL)
INTEGER = re.compile(r"!?([-+]?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}))")
# Some enumerants begin with "Op" too: OpenCL, OptNoneEXT.
VERSION = re.compile(r"^; Version: (\d)\.(\d)\b", re.MULTILINE)
OPCODE = re.compile(r"Op(?:[A-Z]|$)")


def read_assembly(file: SourceFile) -> Module:
    reader = _Reader(Module(file))
    if stated := VERSION.search(file.text):
        reader.module.version = int(stated[1]), int(stated[2])
    for words, start, end in _statements(file.text):
        if len(reader.module.problems) >= MOST_PROBLEMS:
            reader.module.complete = False
            reader.module.report(Span(file, start, end), f"reading stops here, after {MOST_PROBLEMS} syntax errors")
            break
        reader.read(words, start, end)
    return reader.module


def _statements(text: str) -> Iterator[tuple[list[str], int, int]]:
    """The words of each instruction, and its extent. Line ends mean nothing: an opcode or `%id =` begins the next."""
    words: list[str] = []
    start = end = previous_start = previous_end = 0
    for match in TOKEN.finditer(text):
        word = match[0]
        first = word[0]
        if first == ";":
            continue
        if first == "=" and len(words) > 1:
            yield words[:-1], start, previous_end
            words, start = words[-1:], previous_start
        elif first == "O" and words and words[-1] != "=" and OPCODE.match(word):
            yield words, start, end
            words = []
        previous_end = end
        previous_start, end = match.span()
        if not words:
            start = previous_start
        words.append(word)
    if words:
        yield words, start, end


class _Reader(OperandReader):
    def __init__(self, module: Module) -> None:
        self.module = module
        self.words: list[str] = []
        self.position = 0

    def read(self, words: list[str], start: int, end: int) -> None:
        self.words, self.position = words, 0
        instruction = Instruction(BROKEN, start=start, end=end)
        try:
            self._read_name(instruction)
        except Unreadable as problem:
            self._give_up(instruction, self.position, str(problem))
        else:
            name = self.position - 1
            try:
                self._read_rest(instruction)
            except Unreadable as problem:
                self._give_up(instruction, self.position if self.more() else name, f"`{words[name]}` {problem}")
        self.module.add(instruction)

    def _read_name(self, instruction: Instruction) -> None:
        words = self.words
        if len(words) > 1 and words[1] == "=":
            if words[0][0] != "%":
                raise Unreadable(f"a result id begins with `%`: `%{words[0]}`")
            instruction.result, self.position = words[0], 2
        if not self.more():
            raise Unreadable("expected an instruction after `=`")
        name = words[self.position]
        if name not in OPCODES:
            raise Unreadable(f"`{name}` is not an instruction{_suggestion(name, OPCODES)}")
        if layout(OPCODES[name]).has_result != bool(instruction.result):
            raise Unreadable(f"`{name}` has no result" if instruction.result else f"`{name}` needs `%result =` first")
        instruction.opcode = OPCODES[name]
        self.position += 1

    def _read_rest(self, instruction: Instruction) -> None:
        shape = layout(instruction.opcode)
        if shape.has_type:
            if not self.more():
                raise Unreadable("still needs Result Type")
            instruction.type = self.take(RESULT_TYPE, instruction)
        rest = self.words[self.position :]
        if shape.only_ids and shape.required <= len(rest) <= len(shape.roles) and all(word[0] == "%" for word in rest):
            instruction.operands, instruction.roles = rest, shape.roles
        else:
            self.read_operands(instruction)

    def _give_up(self, instruction: Instruction, position: int, message: str) -> None:
        spans = self.module.words(instruction)
        span = spans[min(position, len(spans) - 1)]
        if 0 < position < len(spans) and span.line > spans[position - 1].line and self._ends_at(instruction, position):
            instruction.end = spans[position - 1].end
            message = f"expected an instruction, not `{span.text}`{_suggestion(span.text, OPCODES)}"
        else:
            instruction.opcode = BROKEN
        self.module.report(span, message)

    def _ends_at(self, instruction: Instruction, position: int) -> bool:
        """Reads it again without the words from a later line, which may be the beginning of another instruction."""
        self.words, self.position, instruction.operands = self.words[:position], 0, []
        try:
            self._read_name(instruction)
            self._read_rest(instruction)
        except Unreadable:
            return False
        return True

    def more(self) -> bool:
        return self.position < len(self.words)

    def take(self, role: Role, instruction: Instruction) -> Any:
        value = self._value(self.words[self.position], role, instruction)
        self.position += 1
        return value

    def _value(self, word: str, role: Role, instruction: Instruction) -> Any:
        kind = role.kind
        if kind.startswith("Id"):
            if word[0] != "%":
                raise Unreadable(f"takes an id for {role.label}, not `{word}`")
            return word
        if kind in GRAMMAR.enumerations:
            return _enumerant(word, kind)
        match kind:
            case "LiteralString":
                return _string(word, role)
            case "LiteralInteger":
                return _integer(word, role)
            case "LiteralSpecConstantOpInteger":
                if "Op" + word not in OPCODES or word == "SpecConstantOp":
                    raise Unreadable(f"takes the name of an instruction without its `Op`, not `{word}`")
                return OPCODES["Op" + word]
            case "LiteralExtInstInteger":
                return self._extended_instruction(word, role, instruction)
            case "LiteralContextDependentNumber" if self.module[instruction.type].opcode == Op.TypeInt:
                return _integer(word, role)
            case "LiteralContextDependentNumber" | "LiteralFloat":
                return _float(word, role, self.module[instruction.type])
        return word if word[0] == "%" else Text(word)

    def _extended_instruction(self, word: str, role: Role, instruction: Instruction) -> int | Text:
        name = self.module.extended(instruction)
        if INTEGER.fullmatch(word):
            return _integer(word, role)
        if name not in GRAMMAR.extended:
            return Text(word)
        numbers = extended_numbers(name)
        if word not in numbers:
            raise Unreadable(f"finds no `{word}` in {name}{_suggestion(word, numbers)}")
        return numbers[word]


def _enumerant(word: str, kind: str) -> int:
    if word[0] == "!":
        return abs(_integer(word, Role(kind)))
    numbers = enumerants(kind)
    value = 0
    for name in word.split("|") if kind in GRAMMAR.masks else [word]:
        if name not in numbers:
            raise Unreadable(f"takes a {kind} here, and `{name}` is not one{_suggestion(name, numbers)}")
        value |= numbers[name]
    return value


def _string(word: str, role: Role) -> Text:
    if match := STRING.fullmatch(word):
        return Text(ESCAPE.sub(r"\1", match[1]))
    raise Unreadable("has a string that does not end" if word[0] == '"' else f"takes a quoted string for {role.label}")


def _integer(word: str, role: Role) -> int:
    if match := INTEGER.fullmatch(word):
        return int(match[1], 16 if "x" in word.lower() else 10)
    raise Unreadable(f"takes an integer for {role.label}, not `{word}`")


def _float(word: str, role: Role, type: Instruction) -> float:
    """After a `!`, a number is the raw bits."""
    digits = word.removeprefix("!")
    if word[0] == "!" and (number := floats.from_bits(_integer(word, role), type)) is not None:
        return number
    try:
        return floats.from_hexadecimal(digits, type) if "x" in digits.lower() else float(digits)
    except (ValueError, OverflowError):
        raise Unreadable(f"takes a number for {role.label}, not `{word}`") from None


def _suggestion(word: str, names: Iterable[str]) -> str:
    from difflib import get_close_matches

    alike = [name for name in names if name[:3].lower() == word[:3].lower()]
    close = get_close_matches(word[:80], alike, n=1, cutoff=0.75)
    return f"; did you mean `{close[0]}`?" if close else ""
