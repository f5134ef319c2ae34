"""Where instructions came from, by `OpLine` or NonSemantic.Shader.DebugInfo."""

import os
import re
from contextlib import suppress
from functools import cached_property

from lanewise.frontends.spirv.declarations import Declarations
from lanewise.frontends.spirv.grammar import DEBUG_SET, Debug, Op
from lanewise.frontends.spirv.module import Id, Instruction
from lanewise.ir.sites import Site
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.spans import SourceFile, Span

# For SPIR-V 1.0, glslang puts its options before the text that it embeds.
_PREAMBLE = re.compile(r"\A(?:// OpModuleProcessed [^\n]*\n)+#line 1\n")


class Lines:
    """The `Locator` of a module's sites, each of which is one whole instruction."""

    def __init__(self, declarations: Declarations, files: FileStore, follow: bool) -> None:
        self._follow = follow
        self._module = declarations.module
        self._declarations = declarations
        self._files = files
        self._opened: dict[Id, SourceFile | None] = {}

    def site(self, instruction: Instruction) -> Site:
        return Site(self, instruction.start, instruction.end)

    def span(self, start: int, end: int) -> Span:
        return self.original(start) or Span(self._module.file, start, end)

    def editable(self, start: int, end: int) -> Span | None:
        return None

    def original(self, start: int) -> Span | None:
        """The source line of the instruction at this offset."""
        if start not in self._lines:
            return None
        name, number = self._lines[start]
        file = self._open(name)
        if file is None or not 0 < number <= len(file.line_starts):
            return None
        line, begins = file.line(number), file.line_starts[number - 1]
        return (
            Span(file, begins + len(line) - len(line.lstrip()), begins + max(len(line.rstrip()), 0))
            if line.strip()
            else None
        )

    def sources(self) -> list[SourceFile]:
        """The files that lines are in. Their comments can suppress findings."""
        files = map(self._open, dict.fromkeys(name for name, _ in self._lines.values()))
        return [file for file in files if file is not None]

    @cached_property
    def _lines(self) -> dict[int, tuple[Id, int]]:
        """By each instruction's offset: the `OpString` that names its file, and its line."""
        if not self._follow:
            return {}
        module, lines = self._module, {}
        current: tuple[Id, int] | None = None
        for instruction in module.instructions:
            opcode, operands = instruction.opcode, instruction.operands
            if opcode == Op.Line:
                current = operands[0], operands[1]
            elif opcode in (Op.NoLine, Op.FunctionEnd) or self._is_debug(instruction, Debug.DebugNoLine, 0):
                current = None
            elif self._is_debug(instruction, Debug.DebugLine, 2):
                current = self._position(operands[2], operands[3])
            elif self._is_debug(instruction, Debug.DebugGlobalVariable, 8):
                if position := self._position(operands[4], operands[5]):
                    lines[module[operands[9]].start] = position
            elif current:
                lines[instruction.start] = current
        return lines

    def _is_debug(self, instruction: Instruction, number: int, operands: int) -> bool:
        if instruction.opcode != Op.ExtInst or instruction.operands[1] != number:
            return False
        return len(instruction.operands) >= 2 + operands and self._module.extended(instruction) == DEBUG_SET

    def _position(self, source: Id, line: Id) -> tuple[Id, int] | None:
        declaration, number = self._module[source], self._declarations.number(line)
        known = number and self._is_debug(declaration, Debug.DebugSource, 1)
        return (declaration.operands[2], number.value) if number and known else None

    @cached_property
    def _embedded(self) -> dict[Id, list[str]]:
        texts: dict[Id, list[str]] = {}
        pieces: list[str] = []
        for instruction in self._module.instructions:
            operands = instruction.operands
            if instruction.opcode == Op.Source and len(operands) == 4:
                pieces = texts[operands[2]] = [operands[3]]
            elif instruction.opcode == Op.SourceContinued:
                pieces.append(operands[0])
            elif self._is_debug(instruction, Debug.DebugSource, 2):
                pieces = texts[operands[2]] = [self._string(operands[3])]
            elif self._is_debug(instruction, Debug.DebugSourceContinued, 1):
                pieces.append(self._string(operands[2]))
        return texts

    def _string(self, id: Id) -> str:
        declaration = self._module[id]
        return str(declaration.operands[0]) if declaration.opcode == Op.String else ""

    def _open(self, name: Id) -> SourceFile | None:
        if name not in self._opened:
            self._opened[name] = self._find(
                self._string(name), _PREAMBLE.sub("", "".join(self._embedded.get(name, ())))
            )
        return self._opened[name]

    def _find(self, name: str, embedded: str) -> SourceFile | None:
        """Lines count in the text that was compiled, so that comes before what the file holds now."""
        if not name or not name.isprintable():
            return None
        beside = os.path.dirname(self._module.file.path)
        paths = [os.path.abspath(os.path.join(folder, name)) for folder in (beside, "")]
        path = next(filter(self._files.exists, paths), paths[0])
        saved = None
        with suppress(UnreadableFile):
            saved = self._files.read(path)
        if embedded and (saved is None or saved.text != embedded):
            return SourceFile(path, embedded)
        return saved
