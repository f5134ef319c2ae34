"""Finds the kernels, and their instantiations under the names that the host knows them by."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Arguments, Function, Scope
from lanewise.frontends.cfamily.syntax import TEMPLATE_IDS, field, function_declarator
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, opaque
from lanewise.frontends.cfamily.walkers import names, overloads, templates, typenames
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.instancing import spellings
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.metal import attributes

MARK = "kernel"


def instances(unit: Unit) -> list[Instance]:
    written: dict[str, list[tuple[Node, Scope]]] = {}
    for name, scope in unit.instantiations:
        while name.type == "qualified_identifier":
            name = field(name, "name")
        written.setdefault(unit.document.word(name), []).append((name, scope))
    found = []
    for function in unit.functions:
        head = unit.document.head(function.node, function.declarator or function.node)
        own = written.get(function.name, []) if function.template else []
        heads = [_head(unit, name) for name, _ in own]
        if MARK in head or any(MARK in each for each in heads):  # A template need not say so itself.
            found += [
                Instance(function, scope, name=attributes.host_name(head), written=name)
                for (name, scope), head in zip(own, heads, strict=True)
            ] or [Instance(function, function.scope, name=attributes.host_name(head))]
    # An instantiation names all the overloads, and means the one that takes its arguments.
    counts, lo = Counter(each.written for each in found if each.written), Walker(unit)
    shared = [each for each in found if each.written and counts[each.written] > 1]
    meant = {each.written: each for each in reversed(shared) if any(template_scopes(lo, each))}
    return [each for each in found if meant.get(each.written, each) is each]


def template_scopes(lo: Lowering, instance: Instance) -> Iterator[Scope]:
    """Its arguments are bound only now, since a file may have thousands of instantiations."""
    kernel, name = instance.kernel, instance.written
    if name is None:
        yield from spellings.instantiated_by_settings(lo, kernel)
    elif kernel.template is not None:
        with suppress(Unreadable):
            given, deduced = lo.within(instance.scope, partial(_arguments, lo, kernel, name))
            yield from filter(None, [templates.bind(lo, kernel.template, kernel.scope, given, deduced)])


def _arguments(lo: Lowering, kernel: Function, name: Node) -> tuple[Arguments, templates.Bindings]:
    """Those that are written, and those that the parameters' types give."""
    given = names.template_arguments(lo, field(name, "arguments")) if name.type in TEMPLATE_IDS else ()
    declarator = function_declarator(_statement(name).child_by_field_name("declarator"))
    nodes = field(declarator, "parameters").named_children if declarator else []
    operands: list[Operand] = [opaque(typenames.describe(lo, node).type, "") for node in nodes]
    return given, overloads.deduced_from(lo, kernel, Call(kernel.name, name, lo.site(name), operands, nodes))


def _statement(name: Node) -> Node:
    while name.type != "template_instantiation" and name.parent is not None:
        name = name.parent
    return name


def _head(unit: Unit, name: Node) -> list[str]:
    return unit.document.head(_statement(name), name)
