"""Declarations inside a function."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field, function_declarator, qualifiers
from lanewise.frontends.cfamily.values import places, projections, storage
from lanewise.frontends.cfamily.values.operands import Local, Operand, integer
from lanewise.frontends.cfamily.walkers import (
    classes,
    destructors,
    enumerations,
    expressions,
    initializers,
    namespaces,
    objects,
    typenames,
    variables,
)
from lanewise.ir.types import Record, Scalar

_STATIC = frozenset({"static", "__shared__"})


def declaration(lo: Lowering, node: Node) -> None:
    specifier = field(node, "type")
    if node.child_count == 3 and type(lo.scope.find(lo.word(specifier))) is Local:
        return  # `a * b;`, whose value is dropped.
    base = typenames.specified(lo, specifier)
    written = qualifiers(lo.document, node)
    for declarator in node.children_by_field_name("declarator"):
        declared = typenames.apply(lo, base, declarator, written, node)
        declared.initializer = declared.initializer or node.child_by_field_name("value")
        if node.type == "type_definition":
            lo.scope.names[declared.name] = declared.whole_type
            enumerations.pass_on_enumerators(lo.scope, declared.name, specifier)
        elif declared.node.type == "structured_binding_declarator":
            _unpack(lo, declared.node, field(declarator, "value"), declared.is_reference)
        elif type(declared.type) is not Scalar and (call := function_declarator(declarator)) is not None:
            # `dim3 block(X, Y);` reads like the declaration of a function.
            items = field(call, "parameters").named_children
            if not items or any(item.child_count > 1 for item in items):
                continue
            nodes = [field(item, "type") for item in items]
            made = initializers.construct(
                lo, base, [expressions.named_or_flag(lo, item) for item in nodes], nodes, node
            )
            declared.type = base
            lo.scope.names[declared.name] = bound = variables.bind(lo, declared, places.load(lo, made, lo.site(node)))
            destructors.destroy_later(lo, bound, node)
        else:
            entity = lo.scope.names[declared.name] = variables.define(lo, declared, specifier=specifier)
            if isinstance(entity, Operand) and not declared.is_reference and _STATIC.isdisjoint(written):
                destructors.destroy_later(lo, entity, node)
            lo.unit.meanings.setdefault(declared.node.start_byte, entity)
            if lo.keeps_steps and declared.initializer and isinstance(entity, Operand):
                lo.meet(declared.node, entity)
            is_probed = lo.unit.probed and declared.node.id in lo.unit.probed
            if is_probed and (declared.initializer or lo.unit.request.probes_variable) and isinstance(entity, Operand):
                expressions.probe(lo, entity, declared.node)


def _unpack(lo: Lowering, binding: Node, source: Node, by_reference: bool) -> None:
    whole = storage.pin(lo, expressions.operand(lo, source))
    if not by_reference:
        whole = storage.temporary(lo, whole.type, objects.copied(lo, whole, source).expr)
    for number, name in enumerate(binding.named_children):
        if isinstance(whole.type, Record) and number < len(whole.type.fields):
            part = projections.field_at(lo, whole, whole.type, number)
        else:
            part = projections.element(lo, whole, integer(number), lo.site(source), lo.site(name))
        lo.scope.names[lo.word(name)] = part


def local_name(lo: Lowering, node: Node) -> None:
    if node.type != "union_specifier" or node.child_by_field_name("name") is not None:
        namespaces.declare(lo.unit, node, lo.scope)
        return
    whole = storage.temporary(lo, type := classes.define(lo, node, lo.scope))
    for number, part in enumerate(type.fields):  # The members of a union without a name are variables.
        lo.scope.names[part.name] = projections.field_at(lo, whole, type, number)
