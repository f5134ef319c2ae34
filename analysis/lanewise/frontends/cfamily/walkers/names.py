"""Finds what a name stands for."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Exit, Frame
from lanewise.frontends.cfamily.scopes import (
    Arguments,
    Class,
    Closure,
    Entity,
    Foreign,
    Lazy,
    Member,
    Pack,
    Scope,
    Template,
    TemplateArgument,
)
from lanewise.frontends.cfamily.syntax import TEMPLATE_IDS, field
from lanewise.frontends.cfamily.values import projections
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.ir.nodes import Opaque
from lanewise.ir.sites import Site
from lanewise.ir.types import Type, Unknown


def operand(lo: Lowering, node: Node) -> Operand:
    return as_operand(lo, lookup(lo, node), node)


def as_operand(lo: Lowering, entity: Entity, node: Node) -> Operand:
    if isinstance(entity, Operand):
        return entity
    if isinstance(entity, Member) and lo.frame.this is not None:
        return projections.member(lo, lo.frame.this, entity.name, lo.site(node))
    if isinstance(entity, Foreign):
        return lo.language.builtin_value(lo, entity, node) or undefined_value(lo, entity, lo.site(node))
    if isinstance(entity, Unknown):
        return _undefined(entity.name, entity)
    raise Unreadable


def undefined_value(lo: Lowering, name: Foreign, site: Site) -> Value:
    note_undefined(lo, name, site)
    return _undefined(name.path, Unknown(name.path))


def _undefined(name: str, type: Unknown) -> Value:
    return Value(Opaque((), f"`{name}`, which is not defined", undefined=True), type)


def note_undefined(lo: Lowering, name: Foreign, site: Site) -> None:
    if lo.is_host or lo.blame_syntax(name.name):
        return
    is_from_library = "::" in name.path or name.arguments is not None
    if lo.language.has_host_code and not name.name.isupper():
        is_from_library |= not any(problem.header.startswith('"') for problem in lo.document.expansion.problems)
    if is_from_library:
        lo.problems.foreign.setdefault(name.path, site)
    else:
        lo.problems.undefined.setdefault(name.path, site)


def lookup(lo: Lowering, node: Node, inside: Entity | None = None) -> Entity:
    """`inside` is the namespace or class that qualifies the name."""
    kind = node.type
    if kind == "qualified_identifier" or kind == "nested_namespace_specifier":
        *scopes, name = node.named_children
        for scope in scopes:
            inside = enumerators(lo, scope, inside) or lookup(lo, scope, inside)
        return lookup(lo, name, inside if scopes else lo.unit.globals)
    if kind in TEMPLATE_IDS:
        arguments = template_arguments(lo, field(node, "arguments"))
        entity = lookup(lo, field(node, "name"), inside)
        if isinstance(entity, Unknown) and inside is None:
            entity = lo.scope.find(lo.word(node) + "<>") or entity
        return with_arguments(lo, entity, arguments, node)
    if kind == "dependent_name" or kind == "dependent_type":
        return lookup(lo, node.named_children[0], inside)
    if kind == "decltype":
        return lo.specified(node)
    name_text = lo.word(node)
    found = lo.scope.find(name_text) if inside is None else _within(lo, inside, name_text)
    if found is None:
        return Foreign(name_text)
    return resolved(lo, found) if isinstance(found, Lazy) else found


def enumerators(lo: Lowering, node: Node, inside: Entity | None = None) -> Scope | None:
    """An enumeration's name stands for its underlying type, so its scope is kept under another."""
    if node.type == "dependent_type":
        return enumerators(lo, node.named_children[0], inside)
    if node.type == "qualified_identifier":
        *scopes, name = node.named_children
        for scope in scopes:
            inside = lookup(lo, scope, inside)
        return enumerators(lo, name, inside if scopes else lo.unit.globals)
    key = lo.word(node) + "::"
    found = lo.scope.find(key) if inside is None else _within(lo, inside, key)
    found = found and resolved(lo, found)
    return found if isinstance(found, Scope) else None


def _within(lo: Lowering, outer: Entity, name: str) -> Entity | None:
    if isinstance(outer, Class):
        outer = outer.scope
    if isinstance(outer, Scope):
        return outer.own(name) or (Foreign(f"{outer.name}::{name}") if outer.name else None)
    if isinstance(outer, Foreign):
        return Foreign(f"{outer.path}::{name}", owner=outer)
    if isinstance(outer, Type):
        return Foreign(f"{getattr(outer, 'name', '')}::{name}", owner=outer)
    return None


def resolved(lo: Lowering, entity: Entity) -> Entity:
    if not isinstance(entity, Lazy):
        return entity
    if (found := lo.variables.get(entity) or lo.unit.types.get(entity)) is not None:
        return found
    lo.variables[entity] = Unknown("")  # For a declaration that names itself.
    saved = lo.out, lo.scope, lo.frame, lo.context
    lo.out, lo.scope, lo.context = [], entity.scope, None
    lo.frame = Frame(Exit(lo.out), depth=lo.frame.depth + 1)
    try:
        found = entity.resolve(lo)
        lo.prologue += lo.out
    finally:
        lo.out, lo.scope, lo.frame, lo.context = saved
        del lo.variables[entity]
    lo.variables[entity] = found
    if isinstance(found, Class):
        lo.unit.types[entity] = found
    return found


def add_overload(unit: Unit, scope: Scope, name: str, closure: Closure) -> None:
    earlier = scope.names.get(name)
    if isinstance(earlier, Value) and isinstance(earlier.type, Closure):
        closure = replace(closure, functions=earlier.type.functions + closure.functions)
    scope.names[name] = unit.function_value(closure)


def pack_scopes(lo: Lowering, pattern: Node) -> Iterator[Scope]:
    """For each element of the packs that a pattern names, a scope in which they stand for that element."""
    found = {token: lo.scope.find(token) for token in lo.document.tokens(pattern)}
    packs = {name: pack.items for name, pack in found.items() if isinstance(pack, Pack)}
    if not packs:
        raise Unreadable("a parameter pack")
    for items in zip(*packs.values(), strict=False):
        scope = Scope(lo.scope)
        scope.names.update(zip(packs, items, strict=True))
        yield scope


def template_arguments(lo: Lowering, node: Node) -> Arguments:
    found: list[TemplateArgument] = []
    for item in node.named_children:
        if item.type == "parameter_pack_expansion":
            pattern = field(item, "pattern")
            for scope in pack_scopes(lo, pattern):
                found.append(lo.within(scope, partial(lo.template_argument, pattern)))
        else:
            found.append(lo.template_argument(item))
    return tuple(found)


def with_arguments(lo: Lowering, entity: Entity, given: Arguments, node: Node) -> Entity:
    """`name<given>`."""
    if isinstance(entity, Class) and entity.template is not None:  # Its own name, inside it.
        entity = entity.template
    if isinstance(entity, Template):
        return lo.instantiate(entity, given, node)
    if isinstance(entity, Foreign):
        return replace(entity, arguments=given)
    if isinstance(entity, Value) and isinstance(entity.type, Closure):
        return lo.unit.function_value(replace(entity.type, arguments=given))
    if isinstance(entity, Unknown):
        return entity
    raise Unreadable
