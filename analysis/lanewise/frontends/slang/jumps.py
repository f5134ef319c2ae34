"""`defer` and `break label`, which `shorthand` has rewritten as a label and a `goto`, and the jumps past a `defer`."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily import statements
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.state import Exit, Frame, Lowering
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.ir.nodes import Block, Leave


class Deferred(Struct, eq=False):
    lower: Callable[[], object]
    frame: Frame
    around: list[Exit]  # The jumps that leave its scope.


def labelled(pending: list[Deferred], lo: Lowering, node: Node) -> Exit | None:
    name, inner, frame = lo.word(node), node.named_children[-1], lo.frame
    if name == "defer":
        lower = partial(lo.within, Scope(lo.scope), partial(statements.body, lo, inner))
        pending.append(Deferred(lower, frame, [frame.exit, *frame.breaks, *frame.continues, *frame.labels.values()]))
        lo.scope.cleanups += (lower, partial(pending.remove, pending[-1]))
        return None
    exit = frame.labels[name] = Exit([])
    body, _ = lo.apart(partial(statements.statement, lo, inner))
    frame.labels.pop(name, None)
    lo.out.append(Block(exit.label, body))
    return None


def run_deferred(pending: list[Deferred], lo: Lowering, exit: Exit | None) -> None:
    """After a jump is lowered. One that needs no `Leave` reaches the ends of its scopes by itself."""
    if exit is None or not lo.out or not isinstance(last := lo.out[-1], Leave) or last.label is not exit.label:
        return
    lo.out.pop()
    everything = pending.copy()
    for number, each in reversed(list(enumerate(everything))):
        if each.frame is lo.frame and exit in each.around:
            del pending[number:]
            each.lower()
    pending[:] = everything
    lo.out.append(last)


def leave(lo: Lowering, node: Node) -> Exit:
    exit = lo.frame.labels.get(lo.word(node.named_children[0]))
    if exit is None:
        raise Unreadable
    lo.out.append(Leave(exit.label))
    return exit
