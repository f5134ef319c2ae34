"""Finds what stands at a place: the expressions around it, and the integer that the lowering met there by name."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Met, Unit
from lanewise.frontends.cfamily.values.operands import Local, Value
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.translation import Request
from lanewise.ir import build
from lanewise.ir.mentions import Mention
from lanewise.ir.nodes import Expr, Read
from lanewise.ir.sites import Site
from lanewise.ir.types import Scalar

_NO_EXPRESSIONS = ("statement", "declaration", "definition", "qualifier", "specifier", "else_clause")


def at(unit: Unit, path: str, offset: int) -> list[Mention] | None:
    """One for each time that it was lowered. None: no expression stands there."""
    leaves = list(filter(_may_be_in_expression, unit.document.nodes_at(path, offset)))
    found: list[Mention] = []
    for start in (leaf.start_byte for leaf in leaves):
        around = [each for each in unit.met if each.start <= start < each.end and _is_integer(each)]
        shortest = min((each.end - each.start for each in around), default=0)
        for met in (each for each in around if each.end - each.start == shortest):
            if (mention := _mention(unit, met)) is None:
                return []
            found.append(mention)
    return found if leaves else None


def probed_nodes(document: Document, request: Request) -> set[int]:
    found = set()
    for leaf in document.nodes_at(*request.probe) if request.probe else ():
        around: Node | None = leaf
        while around is not None and not around.type.endswith(("statement", "declaration", "list")):
            found.add(around.id)
            around = around.parent
    return found


def _may_be_in_expression(leaf: Node) -> bool:
    return leaf.type == "identifier" or leaf.parent is None or not leaf.parent.type.endswith(_NO_EXPRESSIONS)


def _is_integer(met: Met) -> bool:
    return isinstance(met.operand.type, Scalar) and met.operand.type.kind != "float"


def _mention(unit: Unit, met: Met) -> Mention | None:
    value, site = _value(met), Site(unit.document, met.start, met.end)
    if value is None:
        return None
    if not isinstance(met.before, list):
        return Mention(site, value, met.before, is_after=True)
    return Mention(site, value, met.before[0], is_after=False) if met.before else None


def _value(met: Met) -> Expr | None:
    operand = met.operand
    if isinstance(operand, Local):
        return None if operand.path else Read(operand.variable)
    return operand.expr if isinstance(operand, Value) and build.is_plain(operand.expr) else None
