"""Definitions, references and symbols of SPIR-V assembly."""

from bisect import bisect_right
from collections.abc import Mapping

from lanewise.frontends.spirv.declarations import SPECIALIZABLE, Declarations
from lanewise.frontends.spirv.grammar import Decoration, Op, Storage
from lanewise.frontends.spirv.module import RESULT, Instruction, Module
from lanewise.frontends.spirv.reading import from_text
from lanewise.frontends.translation import Symbol
from lanewise.source.spans import SourceFile, Span

_VARIABLES = {
    Storage.Workgroup: "shared",
    Storage.StorageBuffer: "buffer",
    Storage.Uniform: "buffer",
    Storage.PushConstant: "buffer",
}


def word_at(module: Module, offset: int) -> tuple[Instruction, Span] | None:
    index = bisect_right(module.instructions, offset, key=lambda instruction: instruction.start) - 1
    if index < 0:
        return None
    instruction = module.instructions[index]
    return next(((instruction, word) for word in module.words(instruction) if word.start <= offset <= word.end), None)


def definition(file: SourceFile, offset: int) -> Span | None:
    module = from_text(file)
    found = word_at(module, offset)
    if found is None or found[1].text not in module.definitions:
        return None
    return module.span(module[found[1].text], RESULT)


def references(file: SourceFile, offset: int) -> list[Span]:
    """Every mention of the id at this offset, its definition too, in reading order."""
    module = from_text(file)
    found = word_at(module, offset)
    if found is None or not (id := found[1].text).startswith("%"):
        return []
    mentions = (each for each in module.instructions if file.text.find(id, each.start, each.end) >= 0)
    return [word for instruction in mentions for word in module.words(instruction) if word.text == id]


def symbols(file: SourceFile, values: Mapping[str, str]) -> list[Symbol]:
    """Functions, and the types, constants and variables outside them that have a name."""
    module = from_text(file)
    declarations = Declarations(module, values)
    found = []
    declaring = True
    for instruction in module.instructions:
        id = instruction.result
        declaring = declaring and instruction.opcode != Op.Function
        if instruction.opcode != Op.Function and not (declaring and id and module.name(id) != id):
            continue
        if kind := _kind(declarations, instruction):
            number = declarations.number(id)
            found.append(
                Symbol(
                    id,
                    kind,
                    module.span(instruction, RESULT),
                    type=declarations.types.get(instruction.type or id),
                    value=str(number.value) if number else None,
                    origin=origin(declarations, instruction),
                )
            )
    return found


def origin(declarations: Declarations, instruction: Instruction) -> str | None:
    """Where a specialization constant's value came from."""
    decoration = declarations.module.decoration(instruction.result, Decoration.SpecId)
    number = declarations.number(instruction.result)
    if instruction.opcode not in SPECIALIZABLE or not decoration or not number:
        return None
    return f"default of specialization constant {decoration[0]}" if number.defaults else "set in settings"


def _kind(declarations: Declarations, instruction: Instruction) -> str | None:
    if instruction.opcode == Op.Function:
        entries = declarations.module.all(Op.EntryPoint)
        return "kernel" if any(entry.operands[1] == instruction.result for entry in entries) else "function"
    if instruction.opcode == Op.Variable:
        return _VARIABLES.get(instruction.operands[0], "variable")
    if instruction.result in declarations.types:
        return "type"
    return "constant" if instruction.is_constant else None
