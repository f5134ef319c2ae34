"""Runs destructors where a variable's life ends, and stops the emulator where a temporary's would."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Class, Function
from lanewise.frontends.cfamily.values import projections, storage
from lanewise.frontends.cfamily.values.operands import Operand, Value, integer
from lanewise.frontends.cfamily.walkers import members, overloads
from lanewise.ir.layout import innermost
from lanewise.ir.sites import Site
from lanewise.ir.types import Array, Scalar, Type

# An object that is made directly in one of these is no temporary: it has a name, or is part of one that has.
_OWNERS = frozenset({"init_declarator", "return_statement", "initializer_list", "field_declaration"})


def has_effects(lo: Lowering, type: Type) -> bool:
    if lo.is_host or not isinstance(type := innermost(type), Class):
        return False
    if (type, "~") not in lo.unit.customs:
        lo.unit.customs[type, "~"] = bool(_own(type)) or any(has_effects(lo, each) for each in members.subobjects(type))
    return lo.unit.customs[type, "~"]


def _own(type: Class) -> tuple[Function, ...]:
    found = members.own_methods(type, "~" + type.name)
    return tuple([each for each in found if each.body and each.body.named_child_count])


def destroy_later(lo: Lowering, variable: Operand, node: Node) -> None:
    """At the end of the block."""

    def destroy() -> None:
        if variable is not lo.frame.returned:
            _destroy(lo, variable, variable.type, node)

    if type(variable.type) is not Scalar and has_effects(lo, variable.type):
        lo.scope.cleanups += (destroy,)


def _destroy(lo: Lowering, whole: Operand, type: Type, node: Node) -> None:
    """`type` is its own, or a base."""
    site = lo.site(node)
    if isinstance(type, Array) and has_effects(lo, type):
        for at in reversed(range(type.count or 0)):
            _destroy(lo, projections.element(lo, whole, integer(at), site, site), type.element, node)
    elif isinstance(type, Class) and isinstance(whole.type, Class) and has_effects(lo, type):
        overloads.overloaded(lo, _own(type), Call("destructor", node, site, [], [], receiver=whole))
        first = whole.type.start_of(type) or 0
        for at, field in () if type.is_union else reversed(members.own_fields(type)):
            _destroy(lo, projections.field_at(lo, whole, whole.type, first + at), field.type, node)
        for base, _ in reversed(type.bases):
            _destroy(lo, whole, base, node)


def note_result(lo: Lowering, result: Operand, node: Node) -> Operand:
    """Of a call, or of `T{...}`."""
    if isinstance(result, Value) and result.declaration is None and has_effects(lo, result.type):
        owner = node.parent
        if owner is None or owner.type not in _OWNERS or owner.children[0].type == "reference_declarator":
            note_temporary(lo, result.type, lo.site(node))
    return result


def note_temporary(lo: Lowering, type: Type, site: Site) -> None:
    if has_effects(lo, type):
        storage.halt(lo, "it does not follow the destructor of a temporary object", site)
