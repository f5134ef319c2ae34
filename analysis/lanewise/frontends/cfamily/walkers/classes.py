"""Defines structures, classes and unions, and lays out their fields."""

import re
from collections import Counter
from itertools import takewhile
from math import gcd

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import (
    Class,
    Closure,
    Foreign,
    Member,
    Scope,
    Template,
    TemplateArgument,
)
from lanewise.frontends.cfamily.syntax import (
    CLASS_SPECIFIERS,
    NAME_NODES,
    child_of_type,
    field,
    function_declarator,
    qualifiers,
)
from lanewise.frontends.cfamily.values import projections
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import expressions, names, namespaces, typenames
from lanewise.frontends.cfamily.walkers.members import needs_construction
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.parsing.respelling import NAME
from lanewise.ir.build import known
from lanewise.ir.layout import lay_out
from lanewise.ir.types import U64, BitField, Record, Scalar, Type, Unknown
from lanewise.source.source_map import Directive

_TABLE = "(table of virtual functions)"
ALIGNERS = ("alignas", "__align__")


def define(
    lo: Lowering,
    node: Node,
    outer: Scope,
    template: Template | None = None,
    arguments: tuple[TemplateArgument, ...] = (),
) -> Class:
    name_node = node.child_by_field_name("name")
    name = "" if name_node is None else lo.word(name_node)
    scope = Scope(outer)
    scope.names[name] = Unknown(name)
    if template is not None:
        scope.names[name + "<>"] = template  # Its members may name other instances, while it is not yet whole.
    members: list[tuple[str, Type, int]] = []
    defaults: dict[str, Node] = {}

    bases: list[tuple[Class, int]] = []

    def gather() -> None:
        body = field(node, "body").named_children
        inherited = _bases(lo, node)
        if any(child_of_type(item, "virtual") for item in body) and not any(map(_has_table, inherited)):
            members.append((_TABLE, U64, 1))
        for base in inherited:
            scope.using += (base.scope,)
            bases.append((base, len(members)))
            members.extend((each.name, each.type, gcd(each.offset, base.alignment)) for each in base.fields)
            defaults.update(base.initializers)
        own = len(members)
        for item in body:
            if not _is_field(lo, item):
                namespaces.declare(lo.unit, item, scope, owner=name)
        for item in body:
            if _is_field(lo, item):
                _add_fields(lo, item, members, defaults)
        # Only a base that is more than plain data lends the padding at its end.
        if bases and own < len(members) and not (needs_construction(last := bases[-1][0]) or last.bases):
            members[own] = *members[own][:2], max(members[own][2], last.alignment)
        for function in lo.unit.outside_methods.get(name, ()):
            closure = Closure(function.name, functions=(replace(function, scope=scope),))
            names.add_overload(lo.unit, scope, function.name, closure)

    lo.within(scope, gather)
    is_union = node.type == "union_specifier"
    attributes, packing = _attributes(lo, node), _packing(lo, node)
    least = lo.within(scope, lambda: least_alignment(lo, node))
    least = max(least, _aligned(attributes), *[base.alignment for base, _ in bases])
    fields, size, alignment = lay_out(
        members, alignment=least, is_union=is_union, is_packed="packed" in attributes, most=packing
    )
    size = size or alignment * (lo.language.has_pointers and not members)  # In C++, no two objects share an address.
    counts = Counter(each.name for each in fields) if bases else {}
    repeated = frozenset([word for word, count in counts.items() if count > 1])
    type = Class(
        name, fields, size, alignment, is_union, repeated, node, scope, defaults, template, arguments, (*bases,)
    )
    scope.names[name] = type
    _bind_members(scope, type)
    return type


def _attributes(lo: Lowering, node: Node) -> list[str]:
    """The tokens of `__attribute__`s before and after a class's body, which the parser never saw."""
    body = field(node, "body")
    tokens = lo.document.tokens_between(node.start_byte, body.start_byte)
    tokens += takewhile(lambda token: token != ";", lo.document.tokens_between(body.end_byte, body.end_byte + 40))
    return [token.strip("_") for token in tokens] if "__attribute__" in tokens else []


def _aligned(attributes: list[str]) -> int:
    asked = attributes[attributes.index("aligned") + 2] if "aligned" in attributes[:-2] else ""
    return int(asked[:9]) if asked.isdecimal() else 1


def _pack_directives(document: Document) -> list[Directive]:
    return [each for each in document.expansion.directives if each.text.startswith("pack")]


def _packing(lo: Lowering, node: Node) -> int | None:
    """The most that `#pragma pack` lets a field be aligned to."""
    packs = lo.document.once(_pack_directives)
    stack: list[int | None] = [None]
    for text in (each.text for each in packs if each.index <= lo.document.token_range(node)[0]):
        if "push" in text:
            stack.append(stack[-1])
        if "pop" in text:
            stack = stack[:-1] or [None]
        elif (number := re.search(r"\b\d{1,2}\b", text)) or "push" not in text:
            stack[-1] = int(number[0]) if number else None
    return stack[-1] if lo.language.has_pointers else None


def _bases(lo: Lowering, node: Node) -> list[Class]:
    clause = child_of_type(node, "base_class_clause")
    written = [item for item in clause.named_children if item.type in NAME_NODES] if clause else []
    return [base for item in written if isinstance(base := typenames.specified(lo, item), Class)]


def _has_table(type: Class) -> bool:
    return projections.has_field(type, _TABLE)


def _is_field(lo: Lowering, item: Node) -> bool:
    if item.type != "field_declaration" or "static" in qualifiers(lo.document, item):
        return False
    declarator = item.child_by_field_name("declarator")
    if declarator is None:
        type = item.child_by_field_name("type")
        return type is not None and type.type in CLASS_SPECIFIERS and not type.child_by_field_name("name")
    return function_declarator(declarator) is None


def _add_fields(lo: Lowering, item: Node, members: list[tuple[str, Type, int]], defaults: dict[str, Node]) -> None:
    base = typenames.specified(lo, field(item, "type"))
    written, least = qualifiers(lo.document, item), least_alignment(lo, item)
    if "__attribute__" in (tokens := lo.document.tokens(item)) and "{" not in tokens:
        least = max(least, _aligned([token.strip("_") for token in tokens]))
    if item.child_by_field_name("declarator") is None:
        members.append(("", base, least))
    for number, child in enumerate(item.children):
        role = item.field_name_for_child(number)
        if role == "declarator":
            declared = typenames.apply(lo, base, child, written, item)
            members.append((declared.name, declared.whole_type, least))
        elif child.type == "bitfield_clause" and members and isinstance(type := members[-1][1], Scalar):
            width = known(expressions.constant(lo, child.named_children[0]))
            is_padding = child.prev_sibling is not None and child.prev_sibling.text == NAME.encode()
            if width is not None and 0 <= width <= type.bits:
                members[-1] = (
                    "" if is_padding else members[-1][0],
                    BitField(type.name, type.kind, type.bits, width),
                    least,
                )
        elif role == "default_value":
            defaults[members[-1][0]] = child


def _bind_members(scope: Scope, record: Record) -> None:
    for part in record.fields:
        if part.name:
            scope.names[part.name] = Member(part.name, part.type)
        elif isinstance(part.type, Record):
            _bind_members(scope, part.type)


def least_alignment(lo: Lowering, node: Node) -> int:
    """What `alignas` asks for."""
    least = 1
    for child in node.children:
        if lo.word(child) not in ALIGNERS:
            continue
        asked: TemplateArgument | None
        if (lists := lo.document.lifted(child, "(")) and lists[0]:
            asked = lo.template_argument(lists[0][0])
        else:  # A keyword, such as `double`, does not parse as an argument.
            first = lo.document.token_range(child)[0]
            asked = typenames.built_in_type(
                lo, Foreign("".join(lo.document.source.tokens[first + 2 : first + 3])), node
            )
        least = max(least, (known(asked) or 1) if isinstance(asked, Value) else getattr(asked, "alignment", 1))
    return least
