"""Inline PTX. An instruction that is not modelled gives unknown values."""

import re
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Value
from lanewise.frontends.cuda import warps
from lanewise.frontends.cuda.architectures import require
from lanewise.frontends.cuda.ptx import arithmetic, lanes, memory, tiles
from lanewise.frontends.cuda.ptx.assembly import Assembly, Instruction, not_modelled
from lanewise.ir.nodes import (
    Const,
    Leave,
)

_INSTRUCTION = re.compile(r"(?:@(!?[%\w$]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_NOISE = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_OPENING = re.compile(r"^(?:[{}(\s]|[\w$%=]+:(?!:))*")  # Braces and labels.
_NOT_MODELLED = {"mbarrier": "`mbarrier`", "wgmma": "`wgmma`", "tcgen05": "`tcgen05`", "wmma": "`wmma` in PTX"}
_WITHOUT_EFFECT = frozenset(
    {"prefetch", "prefetchu", "nanosleep", "setmaxnreg", "griddepcontrol", "discard", "fence", "membar"}
)


def lower(lo: Lowering, node: Node) -> Value:
    text = "".join(
        token[token.index('"') + 1 : -1] for token in lo.document.tokens(field(node, "assembly_code")) if '"' in token
    )
    text = _NOISE.sub(" ", text.replace("\\n", "\n").replace("\\t", " ").replace("%%", "%"))
    matches = [found for each in text.split(";") if (found := _INSTRUCTION.fullmatch(_OPENING.sub("", each).rstrip()))]
    assembly = Assembly(lo, node, is_single=len(matches) == 1)
    for predicate, opcode, operands in (match.groups() for match in matches):
        name, *qualifiers = opcode.split(".")
        require(lo, assembly.site, name, qualifiers)
        instruction = Instruction(name, qualifiers, [item.strip() for item in _OPERAND.findall(operands)])
        run = partial(_HANDLERS.get(name, _other), assembly, instruction)
        if predicate:
            assembly.under(predicate, run)
        else:
            run()
    return NOTHING


def _other(assembly: Assembly, instruction: Instruction) -> None:
    name = instruction.name
    if name in _WITHOUT_EFFECT:
        return
    if name in _NOT_MODELLED or any("[" in text for text in instruction.operands):
        not_modelled(assembly, instruction, _NOT_MODELLED.get(name, f"`{name}`"))
    else:
        arithmetic.compute(assembly, instruction)


def _exit(assembly: Assembly, instruction: Instruction) -> None:
    if instruction.name == "trap":
        storage.halt(assembly.lo, "it executes `trap`", assembly.site)
    assembly.lo.out.append(Leave(assembly.lo.exit))


_HANDLERS: dict[str, Callable[[Assembly, Instruction], None]] = {
    **dict.fromkeys(("ld", "ldu", "st", "atom", "red"), memory.access),
    **dict.fromkeys(("ldmatrix", "stmatrix"), tiles.move_rows),
    **dict.fromkeys(("bar", "barrier"), lanes.barrier),
    **dict.fromkeys(("exit", "trap"), _exit),
    "mma": tiles.multiply_add,
    "movmatrix": tiles.transpose,
    "cp": memory.copy,
    **dict.fromkeys(("shfl", "vote", "match", "redux"), lanes.pool),
    "activemask": lambda assembly, instruction: assembly.write(instruction.operand(0), warps.vote("ballot", Const(1))),
    "bra": lambda assembly, instruction: not_modelled(assembly, Instruction("barrier", [], []), "a branch in PTX"),
}
