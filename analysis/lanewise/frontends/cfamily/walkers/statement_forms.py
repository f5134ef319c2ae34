"""How each form of statement is lowered."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.walkers import control, declarations, expression_forms, expressions, returns, statements
from lanewise.ir.build import ZERO, known
from lanewise.ir.nodes import Assume, Unmodelled


def _compound(lo: Lowering, node: Node) -> Exit | None:
    return statements.scoped(lo, partial(statements.sequence, lo, node.named_children))


def _expression(lo: Lowering, node: Node) -> None:
    for child in () if lo.language.skips(lo, node) else node.named_children:
        expression_forms.effect(lo, child)
        if child.type == "identifier" and not lo.is_host and lo.scope.find(name := lo.word(child)) is None:
            # Only a macro that we lack makes a statement of a name.
            lo.out.append(Unmodelled(site=lo.site(child), what=name, anything=True, may_leave=True, reported=True))


def _in_own_scope(handler: Callable[[Lowering, Node], Exit | None]) -> Callable[[Lowering, Node], Exit | None]:
    return lambda lo, node: statements.scoped(lo, partial(handler, lo, node))


def _prefixed(lo: Lowering, node: Node) -> Exit | None:
    """A statement after an attribute or a label."""
    return statements.statement(lo, node.named_children[-1], in_braces=lo.context is None or lo.context.in_braces)


def _static_assert(lo: Lowering, node: Node) -> None:
    """The compiler has checked it, but not for values that we guessed."""
    request = lo.unit.request
    if (request.guesses or request.guessed_settings) and not lo.is_host:
        with suppress(Unreadable):
            holds = expressions.constant(lo, field(node, "condition"))
            lo.prologue += [Assume(ZERO)] if known(holds) == 0 else []


HANDLERS: dict[str, Callable[[Lowering, Node], Exit | None]] = {
    "compound_statement": _compound,
    "expression_statement": _expression,
    "declaration": declarations.declaration,
    "type_definition": declarations.declaration,
    "if_statement": _in_own_scope(control.branch),
    **dict.fromkeys(("for_statement", "while_statement", "do_statement"), _in_own_scope(control.loop)),
    "for_range_loop": _in_own_scope(control.range_loop),
    "switch_statement": _in_own_scope(control.switch),
    "break_statement": lambda lo, node: control.jump(lo, lo.frame.breaks),
    "continue_statement": lambda lo, node: control.jump(lo, lo.frame.continues),
    "return_statement": lambda lo, node: returns.leave(lo, node.named_children[0] if node.named_child_count else None),
    **dict.fromkeys(("attributed_statement", "labeled_statement"), _prefixed),
    "try_statement": control.try_block,
    "throw_statement": control.throw,
    "goto_statement": control.goto,
    "static_assert_declaration": _static_assert,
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
        declarations.local_name,
    ),
}
