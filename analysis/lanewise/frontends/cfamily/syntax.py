"""Small questions about syntax nodes."""

from tree_sitter import Node

from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.parsing.document import Document

NAMES = frozenset({"identifier", "field_identifier", "type_identifier", "namespace_identifier", "primitive_type"})
TEMPLATE_IDS = frozenset({"template_type", "template_function", "template_method"})
_DECLARED_NAMES = NAMES | TEMPLATE_IDS | {"qualified_identifier", "operator_name", "operator_cast", "destructor_name"}
NAME_NODES = NAMES | TEMPLATE_IDS | {"qualified_identifier", "dependent_type"}
CLASS_SPECIFIERS = frozenset({"struct_specifier", "class_specifier", "union_specifier"})
_QUALIFIER_NODES = frozenset({"type_qualifier", "storage_class_specifier", "__device__", "__host__", "__global__"})
_UNNAMED_INNER = frozenset(
    f"{prefix}{kind}_declarator" for prefix in ("", "abstract_") for kind in ("reference", "parenthesized", "variadic")
)


def field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise Unreadable
    return child


def child_of_type(node: Node, kind: str) -> Node | None:
    return next((child for child in node.children if child.type == kind), None)


def inner_declarator(node: Node) -> Node | None:
    if node.type in _UNNAMED_INNER:
        return node.named_children[-1] if node.named_child_count else None
    return node.child_by_field_name("declarator")


def declared_name(declarator: Node | None) -> Node | None:
    while declarator is not None and declarator.type not in _DECLARED_NAMES:
        declarator = inner_declarator(declarator)
    return declarator


def function_declarator(declarator: Node | None) -> Node | None:
    """The part that holds the parameters, if a function is declared, and not a pointer to one."""
    while declarator is not None:
        if declarator.type in ("function_declarator", "abstract_function_declarator"):
            inner = declarator.child_by_field_name("declarator")
            return None if inner is not None and inner.type == "parenthesized_declarator" else declarator
        declarator = (
            field(declarator, "name") if declarator.type == "qualified_identifier" else inner_declarator(declarator)
        )
    return None


def unparenthesized(node: Node) -> Node:
    while node.type == "parenthesized_expression" and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def words(text: str) -> list[str]:
    """For long tables of names."""
    return text.split()


def qualifiers(document: Document, node: Node) -> dict[str, list[Node]]:
    """Those of a declaration, as they were written, each with the arguments that were lifted from it."""
    found: dict[str, list[Node]] = {}
    for child in node.children:
        if child.type in _QUALIFIER_NODES:
            arguments = found.setdefault(document.word(child), [])
            for items in document.lifted(child, "("):
                arguments += items
    return found
