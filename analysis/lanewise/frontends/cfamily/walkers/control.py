"""Branches, loops, `switch` and `try`, and the jumps out of them."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.syntax import child_of_type, declared_name, field
from lanewise.frontends.cfamily.values import conversions, operators, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import (
    choices,
    declarations,
    expression_forms,
    expressions,
    initializers,
    objects,
    statements,
    typenames,
    variables,
)
from lanewise.frontends.cfamily.walkers.statements import ELSEWHERE
from lanewise.frontends.parsing.recovery import UNREADABLE
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.nodes import Assign, Binary, Block, Const, Declare, Expr, If, Leave, Loop, Read, Stmt
from lanewise.ir.operations import LeftOut
from lanewise.ir.program import Dropped
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S32, Array, Vector


def branch(lo: Lowering, node: Node) -> Exit | None:
    then, otherwise = field(node, "consequence"), node.child_by_field_name("alternative")
    otherwise = otherwise and otherwise.named_children[-1]
    if node.children[1].type == "constexpr":
        effects, (value, test_node) = lo.apart(lambda: tested(lo, field(node, "condition")))
        test = conversions.condition(lo, evaluation.settle(effects, value), lo.site(test_node))
    else:
        test, test_node = condition(lo, field(node, "condition"))
    if isinstance(test, Const):
        chosen, other = (then, otherwise) if test.value else (otherwise, then)
        lo.drop(test, other)
        return chosen and statements.body(lo, chosen)
    site = lo.site(test_node)
    first, first_exit = lo.apart(partial(_arm, lo, then, site, True))
    second, second_exit = lo.apart(partial(_arm, lo, otherwise, site, False)) if otherwise else ([], None)
    lo.out.append(If(test, first, second, site))
    return ELSEWHERE if first_exit and second_exit else None


def _arm(lo: Lowering, node: Node, test: Site, outcome: bool) -> Exit | None:
    unentered = lo.unit.request.unentered
    if unentered and not lo.is_host and (test.span.key, outcome) in unentered:
        lo.operation(test, LeftOut())
        return None
    return statements.body(lo, node)


def tested(lo: Lowering, clause: Node) -> tuple[Value, Node]:
    """What stands in the parentheses of `if`, `while` or `switch`."""
    if clause.has_error or (lo.document.unreadable and UNREADABLE.encode() in (clause.text or b"")):
        raise Unreadable
    statements.limit_depth(clause)
    if clause.type != "condition_clause":
        node = clause.named_children[0] if clause.type == "parenthesized_expression" else clause
        return expressions.value(lo, node), node
    if (first := clause.child_by_field_name("initializer")) is not None:
        statements.sequence(lo, first.named_children)
    node = field(clause, "value")
    if node.type == "declaration":
        declarations.declaration(lo, node)
        node = declared_name(field(node, "declarator")) or node
    return expressions.value(lo, node), node


def condition(lo: Lowering, clause: Node) -> tuple[Expr, Node]:
    value, node = tested(lo, clause)
    return conversions.condition(lo, value, lo.site(node)), node


def loop(lo: Lowering, node: Node) -> Exit | None:
    body, clause = field(node, "body"), node.child_by_field_name("condition")
    if node.has_error and any(child.has_error and child != body for child in node.children):
        raise Unreadable
    test_first = node.type != "do_statement"
    start, _ = lo.apart(partial(_first_clause, lo, node.child_by_field_name("initializer")))
    effects, (test, test_node) = lo.apart(partial(condition, lo, clause)) if clause else ([], (ONE, node))
    if (failed := _failing_at_once(start, test)) is not None:
        lo.out += start + effects
        lo.dropped += [Dropped(lo.site(body), failed.defaults, lo.site(test_node))] if test_first else []
        return None if test_first else breakable(lo, partial(statements.body, lo, body), also_continues=True)
    update = node.child_by_field_name("update")
    step = [] if update is None else lo.apart(partial(expression_forms.effect, lo, update))[0]
    loop = Loop(
        label=(exit := Exit([])).label,
        start=start,
        condition=choices.after(effects, test),
        body=_loop_body(lo, exit, partial(statements.body, lo, body)),
        step=step,
        site=lo.site(test_node),
        test_first=test_first,
    )
    lo.out.append(loop)
    return None


def _first_clause(lo: Lowering, node: Node | None) -> None:
    if node is not None:
        (declarations.declaration if node.type == "declaration" else expression_forms.effect)(lo, node)


def _failing_at_once(start: list[Stmt], test: Expr) -> Const | None:
    """The first test, if constants switch the loop off, as in `for (i = 0; i < 0; i++)`."""
    match start, test:
        case [Declare(variable, Const() as first)], Binary(name, type, Read(read), Const() as bound) if (
            read is variable
        ):
            test = build.binary(name, type, first, bound)
    return test if isinstance(test, Const) and not test.value else None


def _loop_body(lo: Lowering, exit: Exit, lower: Callable[[], object]) -> list[Stmt]:
    outer, lo.out = lo.out, []
    trip = Exit(lo.out)
    trip.blocks = exit.blocks = len(lo.frame.blocks)
    lo.frame.breaks.append(exit)
    lo.frame.continues.append(trip)
    try:
        lower()
    finally:
        lo.frame.breaks.pop()
        lo.frame.continues.pop()
        lo.out = outer
    return [Block(trip.label, trip.body)] if trip.used else trip.body


def breakable(lo: Lowering, lower: Callable[[], Exit | None], *, also_continues: bool = False) -> Exit | None:
    """Code that runs once, and that `break` leaves."""
    exit, mark = Exit(lo.out, blocks=len(lo.frame.blocks)), len(lo.out)
    stacks = [lo.frame.breaks, lo.frame.continues] if also_continues else [lo.frame.breaks]
    for stack in stacks:
        stack.append(exit)
    try:
        taken = lower()
    finally:
        for stack in stacks:
            stack.pop()
    if exit.used:
        lo.out[mark:] = [Block(exit.label, lo.out[mark:])]
    return None if exit.used or taken is exit else taken


def range_loop(lo: Lowering, node: Node) -> None:
    source = field(node, "right")
    declared = typenames.describe(lo, node)
    is_listed = source.type == "initializer_list" and source.named_child_count
    if is_listed:
        whole: Operand = initializers.from_braces(
            lo, Array(typenames.type_of(lo, source.named_children[0]), None, 0), source
        )
    else:
        whole = expressions.operand(lo, source)
    whole = storage.pin(lo, whole)
    counter = storage.temporary(lo, S32, ZERO)
    index = Value(Read(counter.variable), S32)
    count = whole.type.count if isinstance(whole.type, (Array, Vector)) else None
    bound = opaque(S32, "the length of a range") if count is None else integer(count)

    def trip() -> None:
        item = projections.element(lo, whole, index, lo.site(source), lo.site(source))
        lo.scope.names[declared.name] = (
            variables.refer(lo, declared, item, lo.site(source))
            if declared.is_reference
            else variables.bind(
                lo,
                declared,
                conversions.convert(
                    lo, objects.value_of(lo, item, declared.type, source), declared.type, lo.site(source)
                ),
            )
        )
        statements.body(lo, field(node, "body"))

    exit = Exit([])
    step: list[Stmt] = [Assign(counter.variable, build.binary("+", S32, index.expr, ONE))]
    test = build.binary("<", S32, index.expr, bound.expr)
    lo.out.append(
        Loop(
            label=exit.label, start=[], condition=test, body=_loop_body(lo, exit, trip), step=step, site=lo.site(source)
        )
    )


def switch(lo: Lowering, node: Node) -> Exit | None:
    subject, subject_node = tested(lo, field(node, "condition"))
    subject = Value(storage.snapshot(lo, subject.expr, subject.type), subject.type)
    cases = field(node, "body").named_children
    if any(case.type != "case_statement" for case in cases):
        raise Unreadable
    labels = [case.child_by_field_name("value") for case in cases]
    bodies = [case.named_children[label is not None :] for case, label in zip(cases, labels, strict=True)]

    def run_from(number: int) -> Exit | None:
        """An arm, and those that it falls into."""
        skipped = [item for body in bodies[:number] for item in body if _only_declares(item)]
        items = skipped + [item for body in bodies[number:] for item in body]
        return statements.scoped(lo, partial(statements.sequence, lo, items))

    def dispatch() -> Exit | None:
        tests: list[Expr] = []
        for number, label in enumerate(labels):
            if label is not None:
                tests.append(operators.binary(lo, "==", subject, expressions.constant(lo, label), lo.site(label)).expr)
            if not tests or (not bodies[number] and number + 1 < len(labels)):
                continue
            test = tests.pop()
            while tests:
                test = build.binary("|", BOOL, tests.pop(), test)
            if isinstance(test, Const):
                lo.drop(test, *(cases[number + 1 :] if test.value else [cases[number]]))
                if test.value:
                    return run_from(number)
                continue
            arm, _ = lo.apart(lambda: run_from(number) or jump(lo, lo.frame.breaks))  # noqa: B023
            lo.out.append(If(test, arm, [], lo.site(subject_node)))
        return run_from(labels.index(None)) if None in labels else None

    return breakable(lo, dispatch)


def _only_declares(node: Node) -> bool:
    """So its names may be used under a later `case`."""
    return node.type == "declaration" and child_of_type(node, "init_declarator") is None


def jump(lo: Lowering, exits: list[Exit]) -> Exit:
    if not exits:
        raise Unreadable
    exit = exits[-1]
    # A block that `break` leaves early shares its list, so what follows the block would still run.
    if lo.out is not exit.body or any(
        other.used and other.body is lo.out for other in lo.frame.breaks if other is not exit
    ):
        lo.leave(exit)
    return exit


def goto(lo: Lowering, node: Node) -> Exit:
    exit = lo.frame.labels.get(lo.word(node.named_children[0]))
    if exit is None:
        raise Unreadable("a `goto` that jumps back, or into a block")
    lo.leave(exit)
    return exit


def try_block(lo: Lowering, node: Node) -> Exit | None:
    """The handlers are not followed, so what is thrown goes on after them."""
    outer, mark = lo.catcher, len(lo.out)
    lo.catcher = catcher = Exit(lo.out)
    try:
        taken = statements.statement(lo, field(node, "body"))
    finally:
        lo.catcher = outer
    if catcher.used:
        lo.out[mark:] = [Block(catcher.label, lo.out[mark:])]
    return None if catcher.used else taken


def throw(lo: Lowering, node: Node) -> Exit:
    """It leaves every call up to the innermost `try`."""
    if lo.catcher is not None:
        lo.catcher.used = True
    lo.out.append(Leave(lo.catcher.label if lo.catcher else lo.exit))
    return ELSEWHERE
