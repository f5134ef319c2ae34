"""Where values come from. It ignores the order of statements: a variable may hold anything that is ever assigned."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.walk import children, walk
from lanewise.source.remembering import Remembering

N = TypeVar("N")


class Dataflow(Remembering):
    def __init__(self, program: Program) -> None:
        self.nodes = list(walk(program.body))
        self.writes: defaultdict[ir.Variable, list[ir.Declare | ir.Assign]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ir.Declare | ir.Assign):
                self.writes[node.variable].append(node)

    def all_of(self, kind: type[N]) -> list[N]:
        return self.once(_all_of, kind)

    def sources(self, roots: Iterable[ir.Node]) -> set[ir.Node]:
        """These, and all that their values are computed from. What a load's address follows from is not."""
        found: set[ir.Node] = set()
        stack = list(roots)
        while stack:
            node = stack.pop()
            if node not in found:
                found.add(node)
                stack += self.feeding(node)
        return found

    def feeding(self, node: ir.Node) -> Iterable[ir.Node]:
        if isinstance(node, ir.Read):
            return self.writes.get(node.variable, ())
        if isinstance(node, ir.Do):
            return (node.result,)
        return () if isinstance(node, ir.Access) else children(node)


def _all_of(flow: Dataflow, kind: type[N]) -> list[N]:
    return [node for node in flow.nodes if isinstance(node, kind)]
