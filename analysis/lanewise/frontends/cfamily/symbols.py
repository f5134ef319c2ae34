"""The names that a file declares, for navigation and hover. Unlike lowering, this visits code that nothing calls."""

from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Entity, Scope
from lanewise.frontends.cfamily.syntax import CLASS_SPECIFIERS, declared_name, function_declarator, qualifiers
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Memory, Operand, Value
from lanewise.frontends.cfamily.walkers import names, statements
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.translation import Symbol
from lanewise.ir.nodes import Const, Space
from lanewise.ir.types import BOOL, Type
from lanewise.source.spans import Span

_TYPE_DEFINITIONS = CLASS_SPECIFIERS | {"enum_specifier", "alias_declaration", "namespace_definition"}
_DECLARATIONS = {
    "declaration": "variable",
    "for_range_loop": "variable",
    "field_declaration": "field",
    "type_definition": "type",
    "parameter_declaration": "parameter",
    "optional_parameter_declaration": "parameter",
    "function_definition": "function",
}
_SCOPES = frozenset(
    {"function_definition", "compound_statement", "for_statement", "for_range_loop", "lambda_expression"}
)


def declared_symbols(unit: Unit, entries: set[Span]) -> list[Symbol]:
    """Once its entry points, whose names stand at these places, have been lowered."""
    lo = Walker(unit)
    lo.is_host = True  # Asking about a name is no reason to report it.
    found = {}
    for name, kind, declaration, scope in _declarations(unit):
        site = unit.document.site(name)
        meaning = unit.meanings.get(name.start_byte)
        if meaning is None and scope is None and kind in ("variable", "type"):
            meaning = _global_meaning(lo, name)
        written = qualifiers(unit.document, declaration)
        is_kernel = site.span in entries or "__global__" in written
        value = _value(meaning) if written.keys() & {"const", "constexpr", "constant"} or kind == "constant" else None
        symbol = Symbol(
            name=unit.document.word(name),
            kind="kernel" if is_kernel else "constant" if value else _storage(meaning, written) or kind,
            span=site.span,
            scope=scope and unit.document.site(scope),
            type=meaning.type if isinstance(meaning, Operand) else meaning if isinstance(meaning, Type) else None,
            value=value,
            origin=_origin(lo, name, meaning, written) if value else None,
            definition=unit.document.site(declaration),
        )
        found[symbol.name, symbol.span.key] = symbol
    return list(found.values())


def _declarations(unit: Unit) -> Iterator[tuple[Node, str, Node, Node | None]]:
    """Each name with its kind, its declaration, and the function or block that it belongs to."""
    pending: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(unit.document.declarations())]
    while pending:
        node, scope = pending.pop()
        kind = node.type
        if kind.endswith(("_expression", "expression_statement")) and b"{" not in (node.text or b""):
            continue  # Only a lambda in it could declare anything.
        inner = node if kind in _SCOPES else scope
        named: list[tuple[Node | None, str]] = []
        if kind in _DECLARATIONS:
            for declarator in node.children_by_field_name("declarator"):
                is_function = scope is None and function_declarator(declarator) is not None
                named.append((declared_name(declarator), "function" if is_function else _DECLARATIONS[kind]))
        elif kind == "enumerator":
            named.append((node.child_by_field_name("name"), "constant"))
        elif kind in _TYPE_DEFINITIONS and (kind == "alias_declaration" or node.child_by_field_name("body")):
            named.append((node.child_by_field_name("name"), "type"))
        for name, role in named:
            while name is not None and name.type == "qualified_identifier":
                name = name.child_by_field_name("name")
            if name is not None and unit.document.word(name).isidentifier():
                yield name, role, node, inner if kind == "for_range_loop" else scope
        is_prototype = kind != "function_definition" and any(role == "function" for _, role in named)
        if kind != "initializer_list" and not is_prototype:
            pending += [(child, inner) for child in reversed(node.named_children)]


def _global_meaning(lo: Lowering, name: Node) -> Entity | None:
    found = lo.unit.globals.names.get(lo.word(name))
    with suppress(Unreadable, statements.TooLarge, RecursionError):
        return None if found is None or isinstance(found, Scope) else names.resolved(lo, found)
    return None


def _storage(meaning: Entity | None, written: dict[str, list[Node]]) -> str | None:
    is_shared = isinstance(meaning, Memory) and meaning.region is not None and meaning.region.space is Space.SHARED
    if written.keys() & {"shared", "__shared__", "groupshared"} or (is_shared and "threadgroup" in written):
        return "shared"
    is_buffer = isinstance(meaning, Memory) and meaning.region is not None and meaning.region.space is not Space.SHARED
    return "buffer" if is_buffer else None


def _value(meaning: Entity | None) -> str | None:
    if not isinstance(meaning, Value) or not isinstance(meaning.expr, Const) or isinstance(meaning.expr.value, tuple):
        return None
    return str(bool(meaning.expr.value)).lower() if meaning.type == BOOL else str(meaning.expr.value)


def _origin(lo: Lowering, name: Node, meaning: Entity | None, written: dict[str, list[Node]]) -> str | None:
    defaults = meaning.expr.defaults if isinstance(meaning, Value) and isinstance(meaning.expr, Const) else frozenset()
    if lo.word(name) in defaults:
        return "the default of this specialization constant"
    if defaults:
        return f"follows from the default of {', '.join(sorted(defaults))}"
    return "set in settings" if "layout" in written else None
