"""Enumerations: their underlying types and their enumerators."""

import re
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Foreign, Lazy, Scope
from lanewise.frontends.cfamily.syntax import NAME_NODES, child_of_type
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.operands import Value, fixed, integer
from lanewise.frontends.cfamily.walkers import expressions, names
from lanewise.ir import build
from lanewise.ir.arithmetic import wrap
from lanewise.ir.build import known
from lanewise.ir.nodes import Const
from lanewise.ir.types import S32, S64, U32, U64, Scalar, Type

_MAY_BE_LARGE = re.compile(rb"\b\d\w{9}|<< [3-6]\d|~")  # Evaluating every enumerator would be slow.


def enumeration(lo: Lowering, node: Node) -> Type:
    """Its underlying type. Inside a function, this also declares the enumerators."""
    body, name = node.child_by_field_name("body"), node.child_by_field_name("name")
    if body is not None and not (body.named_child_count and lo.word(body.named_children[0]) in lo.scope.names):
        declare_enumeration(lo.unit, node, lo.scope)
    return lo.specified(name) if body is None and name is not None else underlying(node, lo)


def underlying(enumeration: Node, lo: Lowering) -> Type:
    base, body = (enumeration.child_by_field_name(role) for role in ("base", "body"))
    if base is not None:
        return lo.specified(base)
    if body is None or not _MAY_BE_LARGE.search(body.text or b"") or not lo.language.has_pointers:
        return S32
    numbers = [known(enumerator(lo, body.named_children, at)) or 0 for at in range(body.named_child_count)]
    fitting = (type for type in (S32, U32, S64) if all(wrap(number, type) == number for number in numbers))
    return S32 if child_of_type(enumeration, "class") else next(fitting, U64)


def enumerator(lo: Lowering, enumerators: list[Node], number: int, base: Node | None = None) -> Value:
    """The last value that is written, plus the distance from it."""
    start, distance = integer(0), number
    for earlier in range(number, -1, -1):
        if (written := enumerators[earlier].child_by_field_name("value")) is not None:
            start, distance = expressions.constant(lo, written), number - earlier
            break
    type = conversions.promoted(start.type) if isinstance(start.type, Scalar) else S32
    if base is not None and isinstance(declared := lo.specified(base), Scalar):
        start, type = conversions.convert(lo, start, declared, lo.site(base)), declared
    return fixed(build.binary("+", type, start.expr, Const(distance)), type)


def declare_enumeration(unit: Unit, node: Node, scope: Scope) -> None:
    body, name, base = (node.child_by_field_name(role) for role in ("body", "name", "base"))
    own = Scope(scope)
    enumerators = [] if body is None else body.named_children
    for number, item in enumerate(enumerators):
        word = unit.document.word(item)
        own.names[word] = Lazy(partial(enumerator, enumerators=enumerators, number=number, base=base), own)
        if not (child_of_type(node, "class") or child_of_type(node, "struct")):
            scope.names[word] = own.names[word]
    if name is not None:
        scope.names[unit.document.word(name)] = Lazy(partial(underlying, node), own)
        scope.names[unit.document.word(name) + "::"] = own


def pass_on_enumerators(scope: Scope, alias: str, written: Node) -> None:
    """The type that an alias stands for may be an enumeration."""
    if written.type in NAME_NODES:
        scope.names[alias + "::"] = Lazy(lambda lo: names.enumerators(lo, written) or Foreign(alias), scope)
