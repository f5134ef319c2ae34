"""The multiplications by which an address steps over rows."""

from collections.abc import Iterable

from msgspec import Struct

from lanewise.ir import nodes as ir
from lanewise.ir.dataflow import Dataflow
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


def products(flow: Dataflow, access: ir.Access, pitch: int | None = None) -> list[Product]:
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
            stack += [(part, unit) for part in _terms(flow, node)]
            continue
        operand, factor, factor_first = scaled
        whole_rows = pitch is not None and factor * unit % pitch == 0
        if isinstance(node, ir.Binary) and (whole_rows or pitch is None):
            found.append(Product(node.site if node.operator == "*" else None, factor, factor_first, unit))
        if not whole_rows:
            stack.append((operand, unit * factor))
    return found


def _terms(flow: Dataflow, node: ir.Expr) -> Iterable[ir.Expr]:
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
            return [write.value for write in flow.writes.get(node.variable, ()) if write.value]
    return ()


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
