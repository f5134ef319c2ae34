"""Moves the `Probe` of a variable to where it has the value that its user means."""

from collections.abc import Iterator

from lanewise.ir import nodes as ir
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.operations import is_probe
from lanewise.ir.program import Program
from lanewise.ir.types import Pointer
from lanewise.ir.walk import BODIES, walk


def settle(program: Program, *, is_declaration: bool) -> ir.Operation | None:
    """One that is written there is shown afterwards, and one that is declared empty where it is first read.

    Gives the first probe, or None if there is none whose variable is ever given something loaded.
    """
    first, flow = None, Dataflow(program)
    for body in _bodies(program):
        for probe in list(filter(is_probe, body)):
            if isinstance(read := probe.operands[0], ir.Read) and _may_hold_data(flow, read):
                at = body.index(probe)
                del body[at]
                body.insert(_later(body, at, read.variable, is_declaration), probe)
                first = first or probe
    return first


def name_of(probe: ir.Operation) -> str:
    """A parameter may stand for a variable of its caller's."""
    read = probe.operands[0]
    return (read.variable.name if isinstance(read, ir.Read) else "") or probe.site.span.text


def _may_hold_data(flow: Dataflow, read: ir.Read) -> bool:
    return not isinstance(read.variable.type, Pointer) and any(
        isinstance(each, ir.Access) for each in flow.sources([read])
    )


def _later(body: list[ir.Stmt], start: int, variable: ir.Variable, is_declaration: bool) -> int:
    declared = (each for each in body[:start] if isinstance(each, ir.Declare) and each.variable is variable)
    values = (node for each in declared if each.value for node in walk([each.value]))
    if is_declaration and any(isinstance(node, ir.Read | ir.Access) for node in values):
        return start

    def uses(statements: list[ir.Stmt]) -> set[type]:
        return {type(node) for node in walk(statements) if getattr(node, "variable", None) is variable}

    end = start
    for at, statement in enumerate(body[start:], start):
        own, has_one = uses([statement]), end > start and not is_declaration
        # `d = mma(a, b, d)` goes through a temporary.
        is_temporary = isinstance(statement, ir.Declare) and not statement.variable.name
        is_passing = is_temporary and ir.Assign in uses(body[at + 1 : at + 2])
        if ir.Assign in own and not (has_one and ir.Read in own):
            end = at + 1
        elif has_one or (own and not is_passing and not isinstance(statement, ir.Operation)):
            break
    return end


def _bodies(program: Program) -> Iterator[list[ir.Stmt]]:
    yield program.body
    for node in list(walk(program.body)):
        yield from (getattr(node, name) for name in BODIES.get(type(node), ()))
