"""How a program builds its addresses, and what else its constants reach."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import astuple

from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.sites import Site


class Product(Struct, frozen=True):
    """A multiplication by a constant, `row * 64`, that is a term of an address."""

    site: Site | None  # None: a subscript or a shift stands for it.
    factor: int
    factor_first: bool
    unit: int  # Bytes that 1 in its result stands for.

    @property
    def step(self) -> int:
        return self.factor * self.unit


class Dataflow:
    """Ignores the order of statements: a variable may hold anything that is ever assigned to it."""

    def __init__(self, program: Program) -> None:
        self.nodes = list(walk(program.body))
        self._writes: defaultdict[ir.Variable, list[ir.Declare | ir.Assign]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ir.Declare | ir.Assign):
                self._writes[node.variable].append(node)

    def products(self, access: ir.Access, pitch: int | None = None) -> list[Product]:
        """Those in an access's address. With a pitch: the outermost ones that step by whole rows."""
        found = []
        seen = set()
        stack: list[tuple[ir.Expr, int]] = [(access.address, 1)]
        while stack:
            node, unit = term = stack.pop()
            if term in seen or unit.bit_length() > 32:
                continue
            seen.add(term)
            if not (scaled := _scaled(node)):
                stack += [(part, unit) for part in self._terms(node)]
                continue
            operand, factor, factor_first = scaled
            whole_rows = pitch is not None and factor * unit % pitch == 0
            if isinstance(node, ir.Binary) and (whole_rows or pitch is None):
                found.append(Product(node.site if node.operator == "*" else None, factor, factor_first, unit))
            if not whole_rows:
                stack.append((operand, unit * factor))
        return found

    def behaviour(self, shared: Iterable[ir.Access]) -> list[ir.Constant]:
        """The constants that reach anything but the addresses of these accesses, in the program's order."""
        hidden = set(shared)
        stack: list[ir.Node] = []
        for node in self.nodes:
            if isinstance(node, ir.Access):
                stack += [each for each in (node.value, *(() if node in hidden else _children(node))) if each]
            elif isinstance(node, ir.If | ir.Loop):
                stack.append(node.condition)
            elif isinstance(node, ir.Operation | ir.Barrier | ir.WaitCopies):
                stack += _children(node)
        reached: set[ir.Node] = set()
        while stack:
            node = stack.pop()
            if node in reached or isinstance(node, ir.Access):
                continue
            reached.add(node)
            if isinstance(node, ir.Read):
                stack += self._writes[node.variable]
            else:
                stack += [node.result] if isinstance(node, ir.Do) else _children(node)
        # By parent, since one constant node may stand in an address as well.
        parents = (node for node in self.nodes if node in reached or isinstance(node, ir.Access))
        return [
            child.value
            for parent in parents
            for child in ([parent.value] if isinstance(parent, ir.Access) and parent in hidden else _children(parent))
            if isinstance(child, ir.Const)
        ]

    def _terms(self, node: ir.Expr) -> Iterable[ir.Expr]:
        """The parts that reach the result at their own scale."""
        match node:
            case ir.Binary(operator="+" | "-" | "|" | "^"):
                return node.left, node.right
            case ir.Convert():
                return (node.operand,)
            case ir.Checked():
                return (node.index,)
            case ir.Conditional():
                return node.then, node.otherwise
            case ir.Do():
                return (node.result,)
            case ir.Read():
                return [write.value for write in self._writes[node.variable] if write.value]
        return ()


def walk(body: list[ir.Stmt]) -> Iterator[ir.Node]:
    """Every statement and expression once, in the order written."""
    seen: set[ir.Node] = set()
    stack: list[ir.Node] = list(reversed(body))
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            stack += reversed(_children(node))


def _children(node: ir.Node) -> list[ir.Node]:
    values = (item for value in astuple(node) for item in (value if isinstance(value, list | tuple) else (value,)))
    return [each for each in values if isinstance(each, ir.Node) and not isinstance(each, ir.Region | ir.Variable)]


def _scaled(node: ir.Expr) -> tuple[ir.Expr, int, bool] | None:
    """The operand and the positive constant of a multiplication, and whether the constant comes first."""
    if not isinstance(node, ir.Binary) or node.operator not in ("*", "<<"):
        return None
    for operand, other in ((node.left, node.right), (node.right, node.left)):
        if isinstance(other, ir.Const) and isinstance(other.value, int) and other.value > 0:
            if node.operator == "*":
                return operand, other.value, other is node.left
            if other is node.right and other.value < 32:
                return operand, 1 << other.value, False
    return None
