"""An `asm` statement."""

import re
from collections.abc import Callable
from functools import lru_cache

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Operand, Punned, Value, opaque
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.cuda.ptx.assembly import Assembly, not_modelled
from lanewise.frontends.cuda.ptx.flow import lower_lines
from lanewise.frontends.cuda.ptx.graph import Graph, Unstructured
from lanewise.frontends.cuda.ptx.syntax import Instruction, Line, line_of
from lanewise.ir.nodes import (
    Declare,
    Stmt,
    Variable,
)
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    Type,
)

_NOISE = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_OPENING = re.compile(r"^(?:[{}(\s]|[\w$%=]+:(?!:))*")  # Braces and labels.
_LABEL = re.compile(r"([\w$%=]+):")


def code_of(lo: Lowering, node: Node) -> str:
    """Without its comments."""
    text = "".join(
        token[token.index('"') + 1 : -1] for token in lo.document.tokens(field(node, "assembly_code")) if '"' in token
    )
    return _NOISE.sub(" ", text.replace("\\n", "\n").replace("\\t", " ").replace("%%", "%"))


def lower(lo: Lowering, node: Node) -> Value:
    lines, labels = _parsed(code_of(lo, node))
    statement = _Statement(lo, node, lines)
    try:
        graph = Graph(lines, labels)
    except Unstructured:
        not_modelled(statement, Instruction("barrier", (), []), "this branch in PTX")
    else:
        lower_lines(statement, graph)
    return NOTHING


@lru_cache(1024)
def _parsed(text: str) -> tuple[list[Line], dict[str, int]]:
    """Also the number of the line that each label stands before."""
    lines, labels = list[Line](), dict[str, int]()
    for statement in text.split(";"):
        rest = _OPENING.sub("", statement)
        labels |= dict.fromkeys(_LABEL.findall(statement.removesuffix(rest)), len(lines))
        if line := line_of(rest.rstrip()):
            lines.append(line)
    return lines, labels


class _Statement(Assembly):
    def __init__(self, lo: Lowering, node: Node, lines: list[Line]) -> None:
        super().__init__(lo, lo.site(node))
        names = [line.instruction.name for line in lines]
        is_single = len(names) == 1  # So no output can change an input before that is read.
        # Where it branches, each register is a variable, which is declared in these statements.
        self._start = lo.out if "bra" in names else None
        self._first = len(lo.out)
        self._variables: dict[str, Local] = {}
        self.registers: dict[str, Value] = {}
        self.outputs: dict[str, tuple[Operand, Site]] = {}
        self._before: list[Stmt] | None = None  # Under a predicate: what comes before its test.
        number = 0
        for role in ("output_operands", "input_operands"):
            listed = node.child_by_field_name(role)
            for item in listed.named_children if listed else ():
                source = field(item, "value")
                if role == "output_operands":
                    place = expressions.operand(lo, source)
                    is_register = "wgmma" in names and isinstance(
                        place, Local | Punned
                    )  # Its subscripts stay as they are.
                    self.outputs[f"%{number}"] = place if is_register else storage.pin(lo, place), lo.site(source)
                else:
                    value = expressions.value(lo, source)
                    is_safe = is_single or not self.outputs
                    self.registers[f"%{number}"] = storage.reusable(lo, value) if is_safe else self._kept(value)
                number += 1

    def under(self, predicate: str, lower: Callable[[], None]) -> None:
        self._before = self.lo.out
        super().under(predicate, lower)
        self._before = None

    def register(self, name: str) -> Value | None:
        if name in self.outputs and name not in self.registers:
            return places.load(self.lo, *self.outputs[name])
        return self.registers.get(name)

    def type_of(self, name: str) -> Type | None:
        own = self.output(name) or self.registers.get(name)
        return None if own is None else own.type

    def output(self, name: str) -> Operand | None:
        return self.outputs[name][0] if name in self.outputs else None

    def assign(self, name: str, value: Value) -> None:
        if name in self.outputs:
            place, site = self.outputs[name]
            places.store(self.lo, place, self._as(value, place.type), site)
        elif self._start is not None:
            if name not in self._variables:
                self._variables[name] = Local(value.type, Variable("", value.type))
                self._start.insert(self._first, Declare(self._variables[name].variable))
            place = self._variables[name]
            places.store(self.lo, place, self._as(value, place.type), self.site)
            self.registers[name] = places.load(self.lo, place, self.site)
        elif self._before is None:
            self.registers[name] = self._kept(value)
        else:
            old = self.registers.get(name) or opaque(value.type, "a predicated instruction", varying=True)
            place = Local(old.type, Variable("", old.type))
            self._before.append(Declare(place.variable, old.expr))
            places.store(self.lo, place, self._as(value, old.type), self.site)
            self.registers[name] = places.load(self.lo, place, self.site)
