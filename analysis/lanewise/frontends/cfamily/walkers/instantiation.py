"""Reads a template's arguments, and instantiates classes, aliases and variables."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Arguments, Entity, Foreign, Scope, Template, TemplateArgument
from lanewise.frontends.cfamily.syntax import CLASS_SPECIFIERS, NAME_NODES, declared_name, field
from lanewise.frontends.cfamily.values import places
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cfamily.walkers import calls, classes, expressions, names, templates, typenames, variables
from lanewise.ir.types import Type, Unknown

MAX_DEPTH = 64


def argument(lo: Lowering, node: Node) -> TemplateArgument:
    """A type or a constant, whichever it turns out to be."""
    lone = node.named_children[0] if node.type == "type_descriptor" and node.child_count == 1 else node
    if lone.type in NAME_NODES:
        entity = names.lookup(lo, lone)
        if isinstance(entity, Foreign):
            entity = (
                typenames.built_in_type(lo, entity, lone)
                or lo.language.builtin_value(lo, entity, lone)
                or names.undefined_value(lo, entity, lo.site(lone)).type
            )
        if isinstance(entity, Type | Template):
            return entity
        effects, value = lo.apart(lambda: places.load(lo, names.as_operand(lo, entity, lone), lo.site(lone)))
        return evaluation.settle(effects, value)
    if node.type != "type_descriptor":
        return expressions.constant(lo, node)
    declarator = node.child_by_field_name("declarator")
    if declarator is not None and declarator.type == "abstract_function_declarator":  # `f(N)`, taken for a type.
        effects, result = lo.apart(lambda: calls.misread_as_type(lo, field(node, "type"), declarator, node))
        return evaluation.settle(effects, places.load(lo, result, lo.site(node)))
    return typenames.describe(lo, node).whole_type


def instantiate(lo: Lowering, template: Template, given: Arguments, node: Node) -> Entity:
    written = tuple(map(templates.identity, given))
    if (known := template.instances.get(written)) is not None:
        return known
    scope = templates.bind(lo, template.parameters, template.scope, given, {})
    if scope is None:
        raise Unreadable(f"the arguments of `{template.name}`")
    full = templates.bound_arguments(lo, template.parameters, scope)
    key = tuple(map(templates.identity, full))
    if key not in template.instances:
        if lo.instantiating >= MAX_DEPTH:
            raise PastLimit(f"templates nested more than {MAX_DEPTH} deep")
        template.instances[key] = Unknown(template.name)
        lo.instantiating += 1
        try:
            found = _instance(lo, template, scope, full)
        finally:
            del template.instances[key]
            lo.instantiating -= 1
        template.instances[key] = found
    if not isinstance(template.instances[key], Unknown):  # As one is while it is being made.
        template.instances[written] = template.instances[key]
    return template.instances[key]


def _instance(lo: Lowering, template: Template, scope: Scope, full: Arguments) -> Entity:
    node = template.node
    for parameters, candidate in sorted(template.specializations, key=partial(_generality, lo)):
        name = _specialized_name(candidate)
        matched = None if name is None else templates.specialization_scope(lo, parameters, name, template.scope, full)
        if matched is not None:
            node, scope = candidate, matched
            break
    if node.type == "alias_declaration":
        return lo.within(scope, lambda: typenames.describe(lo, field(node, "type")).whole_type)
    if node.type in CLASS_SPECIFIERS:
        return (
            classes.define(lo, node, scope, template, full)
            if node.child_by_field_name("body")
            else Unknown(template.name)
        )
    return lo.within(scope, lambda: variables.define(lo, typenames.describe(lo, node), is_global=True))


def _specialized_name(node: Node) -> Node | None:
    return node.child_by_field_name("name") or declared_name(node.child_by_field_name("declarator"))


def _generality(lo: Lowering, specialization: tuple[Node, Node]) -> tuple[bool, int, int]:
    """Our types are never `const`, so a pattern with it comes last. `T**` comes before `T*`."""
    parameters, node = specialization
    tokens = lo.document.tokens(_specialized_name(node) or parameters)
    return "const" in tokens, parameters.named_child_count, -tokens.count("*")
