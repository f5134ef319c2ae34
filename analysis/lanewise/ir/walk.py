"""The one way to go through the IR without knowing its nodes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lanewise.ir import nodes as ir

# The fields that are lists of statements.
BODIES: dict[type, tuple[str, ...]] = {
    ir.If: ("then", "otherwise"),
    ir.Loop: ("start", "body", "step"),
    ir.Block: ("body",),
    ir.Do: ("body",),
}


def walk(roots: Iterable[ir.Node]) -> Iterator[ir.Node]:
    """Every statement and expression once, each before its parts, in the order written."""
    seen: set[ir.Node] = set()
    stack = list(roots)[::-1]
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if (kind := node.__class__) is not ir.Read and kind is not ir.Const:  # Half of all nodes are these.
                stack += _CHILDREN[kind](node)[::-1]


def within_callbacks(nodes: Iterable[ir.Node]) -> Iterator[ir.Node]:
    """What `walk` leaves out, given what it finds."""
    callbacks = (node.callback for node in nodes if node.__class__ is ir.Computed and node.callback)
    return walk(part for callback in callbacks for part in (*callback.body, callback.result))


def terms(node: ir.Node) -> Iterator[ir.Node]:
    """Its parts and then itself, as they are evaluated: a part that stands in two places comes twice."""
    for child in children(node):
        yield from terms(child)
    yield node


def children(node: ir.Node) -> tuple[Any, ...]:
    """Its statements and expressions, in the order that they run."""
    return _CHILDREN[node.__class__](node)


def has_effects(node: ir.Expr) -> bool:
    """So it may stand in the tree only once."""
    return any(isinstance(each, (ir.Access, ir.Do, ir.Checked, ir.Conditional, ir.SubgroupOp)) for each in walk([node]))


def shape_operands(access: ir.Access) -> tuple[ir.Expr, ...]:
    shape = access.shape
    if isinstance(shape, ir.TensorTile):
        return (shape.layout,) if shape.view is None else (shape.layout, shape.view)
    return (shape.stride,) if isinstance(shape, ir.Tile) else ()


def _optional(node: ir.Expr | None) -> tuple[ir.Expr, ...]:
    return () if node is None else (node,)


_CHILDREN: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    **dict.fromkeys((ir.Const, ir.Read, ir.Builtin, ir.Argument, ir.Leave, ir.CommitCopies), lambda node: ()),
    **dict.fromkeys((ir.Unary, ir.Convert), lambda node: (node.operand,)),
    **dict.fromkeys((ir.Opaque, ir.Computed, ir.SubgroupOp, ir.TensorOp, ir.Operation), lambda node: node.operands),
    **dict.fromkeys((ir.Declare, ir.Evaluate), lambda node: _optional(node.value)),
    ir.Binary: lambda node: (node.left, node.right),
    ir.Conditional: lambda node: (node.condition, node.then, node.otherwise),
    ir.Make: lambda node: node.items,
    ir.Extract: lambda node: (node.whole, node.index),
    ir.Checked: lambda node: (node.index,),
    ir.Access: lambda node: (*_optional(node.value), node.address, *shape_operands(node)),
    ir.Do: lambda node: (*node.body, node.result),
    ir.Assign: lambda node: (node.value, *node.path),
    ir.If: lambda node: (node.condition, *node.then, *node.otherwise),
    ir.Block: lambda node: tuple(node.body),
    ir.Loop: lambda node: (*node.start, node.condition, *node.body, *node.step),
    ir.Barrier: lambda node: (*_optional(node.participants), *_optional(node.name)),
    ir.WaitCopies: lambda node: (node.pending,),
    ir.Assume: lambda node: (node.condition,),
    ir.Unmodelled: lambda node: node.pointers,
}
