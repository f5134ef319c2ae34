"""The statements that C lacks: `loop`, whose `continuing` block sees the names of its body, and a clause's block."""

from functools import partial

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.walkers import statements
from lanewise.frontends.cfamily.walkers.statement_forms import HANDLERS
from lanewise.ir.build import ONE
from lanewise.ir.nodes import Block, Leave, Loop
from lanewise.ir.walk import walk


def loop(lo: Lowering, node: Node) -> Exit | None:
    """For what the grammar takes for a `while`."""
    body = field(node, "body").named_children
    if not body or lo.word(body[-1]) != "continuing":
        return HANDLERS[node.type](lo, node)
    exit = Exit([], blocks=len(lo.frame.blocks))
    lo.frame.breaks.append(exit)
    try:
        trip, _ = lo.apart(partial(statements.scoped, lo, partial(_trip, lo, body[:-1], body[-1].named_children[-1])))
    finally:
        lo.frame.breaks.pop()
    lo.out.append(Loop(label=exit.label, start=[], condition=ONE, body=trip, step=[], site=lo.site(node.children[0])))
    return None


def _trip(lo: Lowering, body: list[Node], continuing: Node) -> None:
    rest = Exit(lo.out, blocks=len(lo.frame.blocks))
    lo.frame.continues.append(rest)
    try:
        taken = statements.sequence(lo, body)
    finally:
        lo.frame.continues.pop()
    if rest.used:
        # No `continue` may pass over a declaration that `continuing` uses, so those stay outside the block.
        jumps = (at for at, each in enumerate(lo.out) for part in walk([each]) if _leaves(part, rest))
        first = next(jumps, len(lo.out))
        lo.out[first:] = [Block(rest.label, lo.out[first:])]
    if rest.used or taken in (None, rest):
        statements.scoped(lo, partial(statements.sequence, lo, continuing.named_children))


def _leaves(node: object, exit: Exit) -> bool:
    return isinstance(node, Leave) and node.label is exit.label


def block(lo: Lowering, node: Node) -> Exit | None:
    """A `case` takes one block, so a fix cannot put a statement beside it."""
    if lo.context is not None and node.parent is not None and node.parent.type == "case_statement":
        lo.context = replace(lo.context, in_braces=False)
    return HANDLERS[node.type](lo, node)
