"""`defer` and `break label`, which `shorthand` has rewritten as a label and a `goto`."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import statements
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.state import Exit, Lowering
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.ir.nodes import Block, Leave


def labelled(lo: Lowering, node: Node) -> Exit | None:
    name, inner = lo.word(node), node.named_children[-1]
    if name == "defer":
        lo.scope.cleanups += (partial(lo.within, Scope(lo.scope), partial(statements.statement, lo, inner)),)
        return None
    exit = lo.frame.labels[name] = Exit([])
    body, _ = lo.apart(partial(statements.statement, lo, inner))
    lo.frame.labels.pop(name, None)
    lo.out.append(Block(exit.label, body))
    return None


def leave(lo: Lowering, node: Node) -> Exit:
    exit = lo.frame.labels.get(lo.word(node.named_children[0]))
    if exit is None:
        raise Unreadable
    lo.out.append(Leave(exit.label))
    return exit
