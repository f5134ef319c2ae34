"""Which words belong at a place in SPIR-V assembly."""

import re
from functools import cache

from lanewise.frontends.spirv.grammar import GRAMMAR, OPCODES, Role, enumerants
from lanewise.frontends.spirv.module import TOKEN
from lanewise.queries.as_written.names import Name, Place, line_before
from lanewise.queries.as_written.vocabulary import builtin_name
from lanewise.queries.builtins import builtins
from lanewise.source.spans import SourceFile

_CURSOR = "$"


def place_at(file: SourceFile, offset: int) -> Place | None:
    """An instruction ends with its line, and an id may be defined further down, so any word may be a finished one."""
    line = line_before(file, offset)
    *before, word = (match[0] for match in TOKEN.finditer(line + _CURSOR))
    typed = word.removesuffix(_CURSOR)
    if not re.fullmatch(r"%[\w.]*|[\w|]*", typed) or line.count('"') % 2:
        return None
    opcode, *operands = (before[2:] if before[1:2] == ["="] else before) or [""]
    if not opcode:
        documented = map(builtin_name, builtins("spirv", file).values())
        return None if typed[:1] == "%" else Place(typed, [*documented, *_instructions()], takes_any_word=True)
    role = _role(opcode, operands)
    if role and role.kind in GRAMMAR.enumerations:
        values = [Name(value, "constant") for value in enumerants(role.kind)]
        return Place(typed.rpartition("|")[2], values, takes_any_word=True)
    if opcode.startswith("Op") and typed[:1] in "%":
        defined = re.finditer(rf"({re.escape(typed or '%')}[\w.]*)[ \t]*=[ \t]*(Op[^\r\n;]*)", file.text)
        return Place(typed, [Name(match[1], "variable", match[2]) for match in defined], takes_any_word=True)
    return None


def _role(opcode: str, operands: list[str]) -> Role | None:
    """Of the next operand. An enumerant may bring operands of its own."""
    entry = GRAMMAR.instructions[OPCODES[opcode]] if opcode in OPCODES else None
    roles = [role for role in entry.operands if role.kind != "IdResult"] if entry else []
    for operand in operands:
        if roles and roles[0].quantifier != "*":
            kind = roles.pop(0).kind
            known = enumerants(kind) if kind in GRAMMAR.enumerations else {}
            values = [GRAMMAR.enumerations[kind][known[name]] for name in operand.split("|") if name in known]
            roles[:0] = [role for value in values for role in value.operands]
    return next(iter(roles), None)


@cache
def _instructions() -> list[Name]:
    return [Name(entry.names[0], "function") for entry in GRAMMAR.instructions.values()]
