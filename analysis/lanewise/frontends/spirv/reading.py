"""From a file to a module whose ids can be trusted."""

from functools import lru_cache

from lanewise.findings import Related
from lanewise.frontends.spirv.assembly import read_assembly
from lanewise.frontends.spirv.binary import read_binary
from lanewise.frontends.spirv.grammar import Op
from lanewise.frontends.spirv.module import BROKEN, RESULT, Instruction, Module
from lanewise.source.spans import SourceFile


@lru_cache(maxsize=4)
def from_text(file: SourceFile) -> Module:
    return _with_ids_checked(read_assembly(file))


@lru_cache(maxsize=1)
def from_bytes(path: str, data: bytes) -> Module:
    return _with_ids_checked(read_binary(path, data))


def _with_ids_checked(module: Module) -> Module:
    """Whatever uses an undefined id, or is declared in terms of something broken, is broken too."""
    definitions = module.definitions
    announced = {each.operands[0] for each in module.all(Op.TypeForwardPointer)} | module.functions.keys()
    undefined = set()
    declaring = True
    for instruction in module.instructions:
        if instruction.opcode == BROKEN:
            continue
        declaring = declaring and instruction.opcode != Op.Function
        if instruction.result and (first := definitions[instruction.result]) is not instruction:
            _report(module, instruction, RESULT, "is defined twice", first)
        ordered = declaring and bool(instruction.result) and instruction.category != "Extension"
        for place, id in instruction.ids():
            definition = definitions.get(id)
            if definition is None:
                if module.complete and id not in undefined:
                    _report(module, instruction, place, "is not defined")
                undefined.add(id)
                instruction.opcode = BROKEN
            elif ordered and definition.opcode == BROKEN:
                instruction.opcode = BROKEN
            elif ordered and definition.start >= instruction.start and id not in announced:
                _report(module, instruction, place, "is used before it is defined", definition)
    return module


def _report(module: Module, instruction: Instruction, place: int, what: str, *definition: Instruction) -> None:
    related = [Related(module.span(each, RESULT), "it is defined here") for each in definition]
    module.report(module.span(instruction, place), f"`{instruction.at(place)}` {what}", *related)
    instruction.opcode = BROKEN
