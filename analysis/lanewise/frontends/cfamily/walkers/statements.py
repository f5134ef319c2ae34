"""Lowers statements of any form. Each returns where control is sure to go instead of to the next one, if anywhere."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Literal

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Passage
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Operand, opaque
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.parsing.recovery import UNREADABLE
from lanewise.frontends.problems import SYNTAX_ERROR
from lanewise.ir.nodes import Assign, Block, Declare, Leave, Stmt, Unmodelled
from lanewise.ir.sites import Context
from lanewise.ir.types import Unknown

MAX_STATEMENTS = 40_000
MAX_NESTING = 120
MAX_EXPRESSION_DEPTH = 400
MAX_LABELS = 32  # In one block.

_KINDS: dict[str, Literal["block", "branch", "loop"]] = {
    "compound_statement": "block",
    "if_statement": "branch",
    "switch_statement": "branch",
    **dict.fromkeys(("for_statement", "for_range_loop", "while_statement", "do_statement"), "loop"),
}
_JUMPS = frozenset({"return", "break", "continue", "goto"})
ELSEWHERE = Exit([])  # Each arm leaves, but not to the same place.


class TooLarge(Exception):
    pass


def sequence(lo: Lowering, nodes: list[Node]) -> Exit | None:
    has_labels = lo.document.has_goto and any(node.type == "labeled_statement" for node in nodes)
    is_plain = not has_labels or "labeled_statement" in lo.language.statements
    return in_turn(lo, nodes) if is_plain else _with_labels(lo, nodes)


def in_turn(lo: Lowering, nodes: list[Node]) -> Exit | None:
    passage, first, exit = _passage(lo, nodes[0]) if lo.keeps_steps and nodes else None, len(lo.out), None
    for number, node in enumerate(nodes):
        if (exit := statement(lo, node)) is not None:
            if node.type in _KINDS:
                lo.drop(None, *nodes[number + 1 :])
            break
        if passage:
            passage.marks.append((len(lo.out) - first, len(lo.scope.names)))
    if passage:
        passage.out = lo.out[first:]
    return exit


def _passage(lo: Lowering, first: Node) -> Passage:
    frame, marks = lo.frame, [(0, len(lo.scope.names))]
    counts = {each: len(each.names) for each in frame.blocks}
    passage = Passage(lo, lo.scope, frame, lo.context, counts, (*frame.breaks,), (*frame.continues,), marks=marks)
    lo.unit.passages.setdefault(first.id, []).append(passage)
    return passage


def statement(lo: Lowering, node: Node, *, in_braces: bool = True) -> Exit | None:
    lo.statements += 1
    if lo.statements > MAX_STATEMENTS:
        raise TooLarge
    kind = node.type
    outer, out, scope = lo.context, lo.out, lo.scope
    if lo.library_call is None:
        lo.context = Context(lo.site(node), outer, _KINDS.get(kind, "simple"), in_braces)
    lo.nesting += 1
    try:
        handler = lo.statement_handlers.get(kind)
        if lo.nesting > MAX_NESTING:
            raise PastLimit(f"statements nested more than {MAX_NESTING} deep")
        if handler is None:
            raise Unreadable
        if kind not in _KINDS:
            if node.has_error or (lo.document.unreadable and _is_placeholder(lo, node)):
                raise Unreadable
            limit_depth(node)
        return handler(lo, node)
    except (Unreadable, RecursionError) as error:
        lo.out, lo.scope = out, scope
        _give_up(lo, node, error if isinstance(error, Unreadable) else PastLimit("code nested this deep"))
        return None
    finally:
        lo.context = outer
        lo.nesting -= 1


def limit_depth(node: Node) -> None:
    if node.descendant_count <= MAX_EXPRESSION_DEPTH:
        return
    level = [node]
    for _ in range(MAX_EXPRESSION_DEPTH):
        level = [child for parent in level for child in parent.named_children]
    if level:
        raise PastLimit(f"an expression nested more than {MAX_EXPRESSION_DEPTH} deep")


def _is_placeholder(lo: Lowering, node: Node) -> bool:
    return lo.document.text.startswith(UNREADABLE.encode(), node.start_byte)


def _give_up(lo: Lowering, node: Node, error: Unreadable) -> None:
    """The statement may have done anything, and changed any variable that it names."""
    site, what = lo.site(node), error.what
    tokens = lo.document.tokens(node)
    for name in dict.fromkeys([name for name, after in pairwise(tokens) if _may_assign(after)]):
        found = lo.scope.find(name)
        if isinstance(found, Local):
            lo.out.append(Assign(found.variable, opaque(found.type, "code that could not be read", varying=True).expr))
    for declarator in node.children_by_field_name("declarator"):
        if (name_node := declared_name(declarator)) is not None:
            lo.scope.names[lo.word(name_node)] = storage.untracked(Unknown(""))
    if lo.is_host:
        lo.passed_over.append(node)
        return
    is_syntax_error = node.has_error or UNREADABLE.encode() in (node.text or b"")
    if lo.language.has_host_code or not is_syntax_error:  # Those are all reported anyway.
        lo.problems.give_up(site.span, SYNTAX_ERROR if is_syntax_error else what, past_limit=type(error) is PastLimit)
    may_leave = not _JUMPS.isdisjoint(tokens)
    lo.out.append(Unmodelled(site=site, what=what, anything=True, may_leave=may_leave, reported=True))


def _may_assign(following: str) -> bool:
    return following in ("++", "--", ".", "[") or (
        following.endswith("=") and following not in ("==", "!=", "<=", ">=")
    )


def scoped(lo: Lowering, lower: Callable[[], Exit | None]) -> Exit | None:
    # Most blocks declare nothing, and leaving them out of the chain shortens every look-up.
    outer = lo.scope
    scope = Scope(outer if outer.names or outer.using or outer.parent is None else outer.parent)
    return in_block(lo, scope, lower)


def in_block(lo: Lowering, scope: Scope, lower: Callable[[], Exit | None]) -> Exit | None:
    blocks, outer, lo.scope = lo.frame.blocks, lo.scope, scope
    blocks.append(scope)
    try:
        exit = lower()
    finally:
        lo.scope = outer
        blocks.pop()
    if scope.cleanups and exit is not ELSEWHERE and not (lo.out and isinstance(lo.out[-1], Leave)):
        scope.close()  # A jump has done so already.
    return exit


def body(lo: Lowering, node: Node) -> Exit | None:
    """Of a branch or a loop."""
    return scoped(lo, partial(statement, lo, node, in_braces=False))


def with_result(lo: Lowering, block: Node) -> Operand:
    """GNU's `({ ...; result; })`."""
    *first, last = block.named_children or [block]
    if last.type != "expression_statement" or last.named_child_count != 1:
        first, last = block.named_children, block
    results: list[Operand] = []

    def lower() -> Exit | None:
        if sequence(lo, first) is not None:
            raise Unreadable("a statement expression that always jumps")
        if last is not block:
            results.append(storage.held(lo, expressions.value(lo, last.named_children[0])))
        return None

    scoped(lo, lower)
    return results[0] if results else NOTHING


def _with_labels(lo: Lowering, nodes: list[Node]) -> Exit | None:
    """A `goto` that jumps forward, to a label in a block around it, leaves a `Block` that ends at the label."""
    labels = [at for at, node in enumerate(nodes) if node.type == "labeled_statement"]
    names = {lo.word(nodes[at]) for at in labels}
    jumping = (at for at, node in enumerate(nodes[: labels[-1]]) if not names.isdisjoint(_targets(lo, node)))
    first, last = next(jumping, None), labels[-1]
    if first is None or len(labels) > MAX_LABELS:
        return in_turn(lo, nodes)
    if (left := in_turn(lo, nodes[:first])) is not None:
        return left
    name, frame = lo.word(nodes[last]), lo.frame
    exit = frame.labels[name] = Exit([], blocks=len(frame.blocks))
    try:
        body, left = lo.apart(partial(sequence, lo, nodes[first:last]))
    finally:
        del frame.labels[name]
    if exit.used:
        passed = _passed_over(body)
        lo.out += [*passed, Block(exit.label, [each for each in body if each not in passed])]
    else:
        lo.out += body
    return left if left is not None and not exit.used else in_turn(lo, nodes[last:])


def _targets(lo: Lowering, node: Node) -> list[str]:
    tokens = lo.document.tokens(node)
    return [tokens[at + 1] for at, token in enumerate(tokens[:-1]) if token == "goto"]


def _passed_over(body: list[Stmt]) -> list[Stmt]:
    """C++ lets a jump pass only declarations without a value, and those variables live on after the label."""
    return [each for each in body if isinstance(each, Declare) and each.value is None]
