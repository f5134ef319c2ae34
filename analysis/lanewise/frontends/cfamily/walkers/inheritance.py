"""Sees an object as one of its bases. A class holds the fields of its bases as if they were its own."""

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Class, Closure, Function
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.ir.sites import Site
from lanewise.ir.types import Pointer, Type

_VIRTUAL = frozenset({"virtual", "override", "final"})


def is_base(base: Type, of: Type) -> bool:
    return isinstance(of, Class) and base is not of and of.start_of(base) is not None


def converted(lo: Lowering, value: Value, to: Type, site: Site) -> Value | None:
    """None: the common rules apply."""
    source = value.type
    if isinstance(source, Pointer) and isinstance(to, Pointer):
        note_cast(lo, source.target, to.target, site)
    if not isinstance(source, Class) or not isinstance(to, Class) or (first := source.start_of(to)) is None:
        return None
    return conversions.aggregate(to, conversions.fields_of(lo, value)[first : first + len(to.fields)])


def note_cast(lo: Lowering, one: Type, other: Type, site: Site) -> None:
    """Of a pointer or a reference, whose address we leave as it is."""
    for base, derived in ((one, other), (other, one)):
        first = derived.start_of(base) if isinstance(derived, Class) else None
        if first and isinstance(derived, Class) and isinstance(base, Class) and base.fields:
            storage.halt(lo, f"it cannot follow a cast between `{derived.name}` and its base `{base.name}`", site)


def note_reference(lo: Lowering, derived: Type, base: Type, site: Site) -> None:
    """A reference to a base stands for the whole object, so it would find the methods that hide the base's."""
    if not isinstance(derived, Class) or not isinstance(base, Class) or not is_base(base, derived):
        return
    for name, found in base.scope.names.items():
        is_method = isinstance(found, Value) and isinstance(found.type, Closure)
        if is_method and name not in (CONSTRUCTOR, "operator=") and derived.scope.own(name) is not found:
            storage.halt(lo, f"it cannot follow `{derived.name}` as `{base.name}&`, since it hides `{name}`", site)


def is_virtual(lo: Lowering, function: Function) -> bool:
    body = function.body
    return body is not None and not _VIRTUAL.isdisjoint(lo.document.head(function.node, body))
