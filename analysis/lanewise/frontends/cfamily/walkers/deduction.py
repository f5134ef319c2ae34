"""Deduces a class template's arguments from what an object is made of, as in `Ring ring(stages);`."""

from collections.abc import Iterator

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Class, Function, Template, Undeduced
from lanewise.frontends.cfamily.syntax import function_declarator
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand
from lanewise.frontends.cfamily.walkers import overloads, templates
from lanewise.ir.types import Type


def completed(lo: Lowering, type: Type, arguments: list[Operand], node: Node) -> Type:
    """Any other type stays as it is. The constructors that can take so many arguments must agree."""
    if not isinstance(type, Undeduced) or (template := type.template) is None:
        return type
    if len(arguments) == 1 and isinstance(copied := arguments[0].type, Class) and copied.template is template:
        return copied
    made = Call(template.name, node, lo.site(node), arguments, [node] * len(arguments))
    deduced = [overloads.deduced_from(lo, each, made) for each in _constructors(lo, template, len(arguments))]
    scopes = (templates.bind(lo, template.parameters, template.scope, (), each) for each in deduced or [{}])
    found = {scope.instance: scope for scope in scopes if scope is not None}
    has_guide = f") -> {template.name} <".encode() in lo.document.text
    if len(found) == 1 and (deduced or not arguments) and not has_guide:
        given = templates.bound_arguments(lo, template.parameters, *found.values())
        if isinstance(instance := lo.instantiate(template, given, node), Class):
            return instance
    raise Unreadable(f"the arguments of `{template.name}`")


def _constructors(lo: Lowering, template: Template, count: int) -> Iterator[Function]:
    """Those that take so many arguments, each as a function with the class's template parameters."""
    body = template.node.child_by_field_name("body")
    for item in body.named_children if body else ():
        item = item.named_children[-1] if item.type == "template_declaration" else item
        declarator = function_declarator(item.child_by_field_name("declarator"))
        if declarator is not None and lo.word(declarator) == template.name:
            function = Function(template.name, item, declarator, template.scope, template.parameters)
            most = len(function.parameters)
            if count <= most and all(overloads.default_argument(function, at) for at in range(count, most)):
                yield function
