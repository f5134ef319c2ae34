"""Shaders and braces go from left to right, but an operand is read after the statements of those that follow it."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.operands import Local, Memory, Operand, Value
from lanewise.ir.nodes import Assign, Expr, Read, Variable
from lanewise.ir.walk import walk


def held(lo: Lowering, mark: int, arguments: list[Operand], nodes: list[Node]) -> list[Operand]:
    """As they were before the statements from `mark` on."""
    if not arguments or not (changed := _changed(lo, mark)):
        return arguments

    def hold(given: Operand, node: Node) -> Operand:
        if isinstance(given, Local) and given.variable in changed:
            return storage.pin(lo, places.load(lo, given, lo.site(node)))
        return storage.pin(lo, given) if _follows(given, changed) else given

    lo.out[mark:mark], arguments = lo.apart(lambda: list(map(hold, arguments, nodes)))
    return arguments


def pinned(lo: Lowering, mark: int, place: Operand) -> Operand:
    """With the subscripts that it had before the statements from `mark` on."""
    if _parts(place) and _follows(place, _changed(lo, mark)):
        lo.out[mark:mark], place = lo.apart(lambda: storage.pin(lo, place))
    return place


def _changed(lo: Lowering, mark: int) -> set[Variable]:
    if len(lo.out) == mark:
        return set()
    return {each.variable for each in walk(lo.out[mark:]) if each.__class__ is Assign and each.variable.name}


def _follows(operand: Operand, changed: set[Variable]) -> bool:
    return bool(changed) and any(each.__class__ is Read and each.variable in changed for each in walk(_parts(operand)))


def _parts(operand: Operand) -> tuple[Expr, ...]:
    if isinstance(operand, Local):
        return operand.path
    return (operand.expr,) if isinstance(operand, Value) else (operand.checked,) if isinstance(operand, Memory) else ()
