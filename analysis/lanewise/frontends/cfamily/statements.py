"""Lowers statements. Each returns where control is sure to go instead of to the next one, if anywhere."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Literal

from tree_sitter import Node

from lanewise.frontends.cfamily import (
    conversions,
    evaluation,
    expressions,
    folding,
    inlining,
    names,
    namespaces,
    operators,
    places,
    typenames,
    variables,
)
from lanewise.frontends.cfamily.problems import SYNTAX_ERROR
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.state import Exit, Lowering
from lanewise.frontends.cfamily.syntax import Unreadable, declared_name, field, function_declarator
from lanewise.frontends.cfamily.values import ONE, ZERO, Local, Operand, Value, integer, opaque
from lanewise.frontends.parsing.recovery import UNREADABLE
from lanewise.ir.nodes import Assign, Binary, Block, Const, Declare, Expr, If, Leave, Loop, Read, Stmt, Unmodelled
from lanewise.ir.sites import Context
from lanewise.ir.types import BOOL, S32, Array, Record, Unknown, Vector

MAX_STATEMENTS = 40_000
MAX_NESTING = 120
MAX_EXPRESSION_DEPTH = 400

_KINDS: dict[str, Literal["block", "branch", "loop"]] = {
    "compound_statement": "block",
    "if_statement": "branch",
    "switch_statement": "branch",
    **dict.fromkeys(("for_statement", "for_range_loop", "while_statement", "do_statement"), "loop"),
}
_ELSEWHERE = Exit([])  # Each arm leaves, but not to the same place.


class TooLarge(Exception):
    pass


def sequence(lo: Lowering, nodes: list[Node]) -> Exit | None:
    for node in nodes:
        if (exit := statement(lo, node)) is not None:
            return exit
    return None


def statement(lo: Lowering, node: Node, *, in_braces: bool = True) -> Exit | None:
    lo.statements += 1
    if lo.statements > MAX_STATEMENTS:
        raise TooLarge
    kind = node.type
    outer, out, scope = lo.context, lo.out, lo.scope
    lo.context = Context(lo.site(node), outer, _KINDS.get(kind, "simple"), in_braces)
    lo.nesting += 1
    try:
        handler = lo.language.statements.get(kind) or _HANDLERS.get(kind)
        if lo.nesting > MAX_NESTING:
            raise Unreadable(f"statements nested more than {MAX_NESTING} deep (a limit)")
        if handler is None or (kind not in _KINDS and (node.has_error or _is_placeholder(lo, node))):
            raise Unreadable
        if kind not in _KINDS:
            _limit_depth(node)
        return handler(lo, node)
    except (Unreadable, RecursionError) as error:
        lo.out, lo.scope = out, scope
        _give_up(lo, node, error.what if isinstance(error, Unreadable) else "code nested this deep (a limit)")
        return None
    finally:
        lo.context = outer
        lo.nesting -= 1


def _limit_depth(node: Node) -> None:
    if node.descendant_count <= MAX_EXPRESSION_DEPTH:
        return
    level = [node]
    for _ in range(MAX_EXPRESSION_DEPTH):
        level = [child for parent in level for child in parent.named_children]
    if level:
        raise Unreadable(f"an expression nested more than {MAX_EXPRESSION_DEPTH} deep (a limit)")


def _is_placeholder(lo: Lowering, node: Node) -> bool:
    return bool(lo.document.unreadable) and lo.document.text.startswith(UNREADABLE.encode(), node.start_byte)


def _give_up(lo: Lowering, node: Node, what: str) -> None:
    """The statement may have done anything, and changed any variable that it names."""
    site = lo.site(node)
    tokens = lo.document.tokens(node)
    for name in dict.fromkeys([name for name, after in pairwise(tokens) if _may_assign(after)]):
        found = lo.scope.find(name)
        if isinstance(found, Local):
            lo.out.append(Assign(found.variable, opaque(found.type, "code that could not be read", varying=True).expr))
    for declarator in node.children_by_field_name("declarator"):
        if (name_node := declared_name(declarator)) is not None:
            lo.scope.names[lo.word(name_node)] = places.untracked(Unknown(""))
    if lo.is_host:
        return
    is_syntax_error = node.has_error or UNREADABLE.encode() in (node.text or b"")
    if lo.language.has_host_code or not is_syntax_error:  # Those are all reported anyway.
        lo.problems.unread.setdefault(site.span, SYNTAX_ERROR if is_syntax_error else what)
    lo.out.append(Unmodelled(site=site, what=what, anything=True, reported=True))


def _may_assign(following: str) -> bool:
    return following in ("++", "--", ".", "[") or (
        following.endswith("=") and following not in ("==", "!=", "<=", ">=")
    )


def _scoped(lo: Lowering, lower: Callable[[], Exit | None]) -> Exit | None:
    return lo.within(Scope(lo.scope), lower)


def _compound(lo: Lowering, node: Node) -> Exit | None:
    return _scoped(lo, partial(sequence, lo, node.named_children))


def _body(lo: Lowering, node: Node) -> Exit | None:
    """Of a branch or a loop."""
    return _scoped(lo, partial(statement, lo, node, in_braces=False))


def _expression(lo: Lowering, node: Node) -> None:
    for child in () if lo.language.skips(lo, node) else node.named_children:
        expressions.effect(lo, child)


def _declaration(lo: Lowering, node: Node) -> None:
    specifier = field(node, "type")
    if node.child_count == 3 and isinstance(lo.scope.find(lo.word(specifier)), Local):
        return  # `a * b;`, whose value is dropped.
    base = typenames.specified(lo, specifier)
    written = typenames.qualifiers(lo.document, node)
    for declarator in node.children_by_field_name("declarator"):
        declared = typenames.apply(lo, base, declarator, written, node)
        declared.initializer = declared.initializer or node.child_by_field_name("value")
        if node.type == "type_definition":
            lo.scope.names[declared.name] = declared.type
        elif declared.node.type == "structured_binding_declarator":
            _unpack(lo, declared.node, field(declarator, "value"), declared.is_reference)
        elif (call := function_declarator(declarator)) is not None:
            # `dim3 block(X, Y);` reads like the declaration of a function.
            items = field(call, "parameters").named_children
            if not items or any(item.child_count > 1 for item in items):
                continue
            nodes = [field(item, "type") for item in items]
            made = conversions.construct(lo, base, [names.operand(lo, item) for item in nodes], nodes, node)
            declared.type = base
            lo.scope.names[declared.name] = variables.bind(lo, declared, places.load(lo, made, node))
        else:
            entity = lo.scope.names[declared.name] = variables.define(lo, declared, specifier=specifier)
            if lo.unit.meanings is not None:
                lo.unit.meanings.setdefault(declared.node.start_byte, entity)
            if declared.node.id in lo.unit.probed and declared.initializer and isinstance(entity, Operand):
                expressions.probe(lo, entity, declared.node)


def _unpack(lo: Lowering, binding: Node, source: Node, by_reference: bool) -> None:
    whole = places.pin(lo, expressions.operand(lo, source))
    if not by_reference and not isinstance(whole.type, Array):
        whole = places.temporary(lo, whole.type, places.load(lo, whole, source).expr)
    for number, name in enumerate(binding.named_children):
        if isinstance(whole.type, Record) and number < len(whole.type.fields):
            part = places.field_at(lo, whole, whole.type, number)
        else:
            part = places.element(lo, whole, integer(number), source, name)
        lo.scope.names[lo.word(name)] = part


def _tested(lo: Lowering, clause: Node) -> tuple[Value, Node]:
    """What stands in the parentheses of `if`, `while` or `switch`."""
    if clause.has_error or clause.text is None or (lo.document.unreadable and UNREADABLE.encode() in clause.text):
        raise Unreadable
    _limit_depth(clause)
    if clause.type != "condition_clause":
        node = clause.named_children[0] if clause.type == "parenthesized_expression" else clause
        return expressions.value(lo, node), node
    if (first := clause.child_by_field_name("initializer")) is not None:
        sequence(lo, first.named_children)
    node = field(clause, "value")
    if node.type == "declaration":
        _declaration(lo, node)
        node = declared_name(field(node, "declarator")) or node
    return expressions.value(lo, node), node


def _condition(lo: Lowering, clause: Node) -> tuple[Expr, Node]:
    value, node = _tested(lo, clause)
    return conversions.condition(lo, value, node), node


def _if(lo: Lowering, node: Node) -> Exit | None:
    then, otherwise = field(node, "consequence"), node.child_by_field_name("alternative")
    otherwise = otherwise and otherwise.named_children[-1]
    if node.children[1].type == "constexpr":
        effects, (value, test_node) = lo.apart(lambda: _tested(lo, field(node, "condition")))
        test = conversions.condition(lo, evaluation.settle(effects, value), test_node)
    else:
        test, test_node = _condition(lo, field(node, "condition"))
    if isinstance(test, Const):
        chosen = then if test.value else otherwise
        return chosen and _body(lo, chosen)
    first, first_exit = lo.apart(partial(_body, lo, then))
    second, second_exit = lo.apart(partial(_body, lo, otherwise)) if otherwise else ([], None)
    lo.out.append(If(test, first, second, lo.site(test_node)))
    return _ELSEWHERE if first_exit and second_exit else None


def _loop(lo: Lowering, node: Node) -> Exit | None:
    body, clause = field(node, "body"), node.child_by_field_name("condition")
    if any(child.has_error and child != body for child in node.children):
        raise Unreadable
    test_first = node.type != "do_statement"
    start, _ = lo.apart(partial(_first_clause, lo, node.child_by_field_name("initializer")))
    effects, (test, test_node) = lo.apart(partial(_condition, lo, clause)) if clause else ([], (ONE, node))
    if _fails_at_once(start, test):
        lo.out += start + effects
        return None if test_first else _breakable(lo, partial(_body, lo, body), also_continues=True)
    update = node.child_by_field_name("update")
    step = [] if update is None else lo.apart(partial(expressions.effect, lo, update))[0]
    loop = Loop(
        label=(exit := Exit([])).label,
        start=start,
        condition=expressions.after(effects, test),
        body=_loop_body(lo, exit, partial(_body, lo, body)),
        step=step,
        site=lo.site(test_node),
        test_first=test_first,
    )
    lo.out.append(loop)
    return None


def _first_clause(lo: Lowering, node: Node | None) -> None:
    if node is not None:
        (_declaration if node.type == "declaration" else expressions.effect)(lo, node)


def _fails_at_once(start: list[Stmt], test: Expr) -> bool:
    """Constants switch the loop off, as in `for (i = 0; i < 0; i++)`."""
    match start, test:
        case [Declare(variable, Const() as first)], Binary(name, type, Read(read), Const() as bound) if (
            read is variable
        ):
            test = folding.binary(name, type, first, bound)
    return isinstance(test, Const) and not test.value


def _loop_body(lo: Lowering, exit: Exit, lower: Callable[[], object]) -> list[Stmt]:
    outer, lo.out = lo.out, []
    trip = Exit(lo.out)
    lo.frame.breaks.append(exit)
    lo.frame.continues.append(trip)
    try:
        lower()
    finally:
        lo.frame.breaks.pop()
        lo.frame.continues.pop()
        lo.out = outer
    return [Block(trip.label, trip.body)] if trip.used else trip.body


def _breakable(lo: Lowering, lower: Callable[[], Exit | None], *, also_continues: bool = False) -> Exit | None:
    """Code that runs once, and that `break` leaves."""
    exit, mark = Exit(lo.out), len(lo.out)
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


def _range_loop(lo: Lowering, node: Node) -> None:
    source = field(node, "right")
    declared = typenames.describe(lo, node)
    is_listed = source.type == "initializer_list" and source.named_child_count
    if is_listed:
        whole: Operand = conversions.from_braces(
            lo, Array(typenames.type_of(lo, source.named_children[0]), None, 0), source
        )
    else:
        whole = expressions.operand(lo, source)
    whole = places.pin(lo, whole)
    counter = places.temporary(lo, S32, ZERO)
    index = Value(Read(counter.variable), S32)
    count = whole.type.count if isinstance(whole.type, (Array, Vector)) else None
    bound = opaque(S32, "the length of a range") if count is None else integer(count)

    def trip() -> None:
        item = places.element(lo, whole, index, source, source)
        lo.scope.names[declared.name] = (
            variables.refer(lo, declared, item, source)
            if declared.is_reference
            else variables.bind(
                lo, declared, conversions.convert(lo, places.load(lo, item, source), declared.type, source)
            )
        )
        _body(lo, field(node, "body"))

    exit = Exit([])
    step: list[Stmt] = [Assign(counter.variable, folding.binary("+", S32, index.expr, ONE))]
    test = folding.binary("<", S32, index.expr, bound.expr)
    lo.out.append(
        Loop(
            label=exit.label, start=[], condition=test, body=_loop_body(lo, exit, trip), step=step, site=lo.site(source)
        )
    )


def _switch(lo: Lowering, node: Node) -> Exit | None:
    subject, subject_node = _tested(lo, field(node, "condition"))
    subject = Value(places.snapshot(lo, subject.expr, subject.type), subject.type)
    cases = field(node, "body").named_children
    if any(case.type != "case_statement" for case in cases):
        raise Unreadable
    labels = [case.child_by_field_name("value") for case in cases]
    bodies = [case.named_children[label is not None :] for case, label in zip(cases, labels, strict=True)]

    def run_from(number: int) -> Exit | None:
        """An arm, and those that it falls into."""
        return _scoped(lo, partial(sequence, lo, [item for body in bodies[number:] for item in body]))

    def dispatch() -> Exit | None:
        tests: list[Expr] = []
        for number, label in enumerate(labels):
            if label is not None:
                tests.append(operators.binary(lo, "==", subject, expressions.constant(lo, label), label).expr)
            if not tests or (not bodies[number] and number + 1 < len(labels)):
                continue
            test = tests.pop()
            while tests:
                test = folding.binary("|", BOOL, tests.pop(), test)
            if isinstance(test, Const):
                if test.value:
                    return run_from(number)
                continue
            arm, _ = lo.apart(lambda: run_from(number) or _jump(lo, lo.frame.breaks))  # noqa: B023
            lo.out.append(If(test, arm, [], lo.site(subject_node)))
        return run_from(labels.index(None)) if None in labels else None

    return _breakable(lo, dispatch)


def _jump(lo: Lowering, exits: list[Exit]) -> Exit:
    if not exits:
        raise Unreadable
    exit = exits[-1]
    # A block that `break` leaves early shares its list, so what follows the block would still run.
    if lo.out is not exit.body or any(
        other.used and other.body is lo.out for other in lo.frame.breaks if other is not exit
    ):
        exit.used = True
        lo.out.append(Leave(exit.label))
    return exit


def _in_own_scope(handler: Callable[[Lowering, Node], Exit | None]) -> Callable[[Lowering, Node], Exit | None]:
    return lambda lo, node: _scoped(lo, partial(handler, lo, node))


def _local_name(lo: Lowering, node: Node) -> None:
    namespaces.declare(lo.unit, node, lo.scope)


_HANDLERS: dict[str, Callable[[Lowering, Node], Exit | None]] = {
    "compound_statement": _compound,
    "expression_statement": _expression,
    "declaration": _declaration,
    "type_definition": _declaration,
    "if_statement": _in_own_scope(_if),
    **dict.fromkeys(("for_statement", "while_statement", "do_statement"), _in_own_scope(_loop)),
    "for_range_loop": _in_own_scope(_range_loop),
    "switch_statement": _in_own_scope(_switch),
    "break_statement": lambda lo, node: _jump(lo, lo.frame.breaks),
    "continue_statement": lambda lo, node: _jump(lo, lo.frame.continues),
    "return_statement": lambda lo, node: inlining.leave(lo, node.named_children[0] if node.named_child_count else None),
    **dict.fromkeys(
        ("attributed_statement", "labeled_statement"), lambda lo, node: statement(lo, node.named_children[-1])
    ),
    "try_statement": lambda lo, node: statement(lo, field(node, "body")),
    "throw_statement": lambda lo, node: inlining.leave(lo, None),
    "static_assert_declaration": lambda lo, node: None,
    **dict.fromkeys(
        (
            "alias_declaration",
            "using_declaration",
            "namespace_alias_definition",
            "enum_specifier",
            "struct_specifier",
            "class_specifier",
            "union_specifier",
        ),
        _local_name,
    ),
}
