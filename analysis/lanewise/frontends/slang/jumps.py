"""`defer` and `break label`, which `shorthand` has rewritten as a label and a `goto`."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.walkers import statements
from lanewise.ir.nodes import Block


def labelled(lo: Lowering, node: Node) -> Exit | None:
    name, inner, frame = lo.word(node), node.named_children[-1], lo.frame
    if name == "defer":
        lo.scope.cleanups += (partial(lo.within, Scope(lo.scope), partial(statements.body, lo, inner)),)
        return None
    exit = frame.labels[name] = Exit([], blocks=len(frame.blocks))
    body, _ = lo.apart(partial(statements.statement, lo, inner))
    frame.labels.pop(name, None)
    lo.out.append(Block(exit.label, body))
    return None
