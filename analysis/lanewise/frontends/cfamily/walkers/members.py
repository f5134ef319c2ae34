"""What a class has: its methods, its own fields and its bases."""

from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Class, Closure, Function
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.ir.types import Array, Field, Type

MAX_CONSTRUCTED = 1024  # Elements of an array.


def methods(type: Class, name: str) -> tuple[Function, ...]:
    found = type.scope.own(name)  # A base's constructors serve a class that has none of its own.
    return found.type.functions if isinstance(found, Value) and isinstance(found.type, Closure) else ()


def own_methods(type: Class, name: str) -> tuple[Function, ...]:
    return methods(type, name) if name in type.scope.names else ()


def own_fields(type: Class) -> list[tuple[int, Field]]:
    """With their numbers."""
    inherited = max((first + len(base.fields) for base, first in type.bases), default=0)
    return list(enumerate(type.fields))[inherited:]


def subobjects(type: Class) -> list[Type]:
    return [*[base for base, _ in type.bases], *[part.type for _, part in own_fields(type)]]


def has_constructor(type: Class) -> bool:
    return any(each.body for each in own_methods(type, CONSTRUCTOR)) or any(has_constructor(b) for b, _ in type.bases)


def needs_construction(type: Type) -> bool:
    if isinstance(type, Array):
        return 0 < (type.count or 0) <= MAX_CONSTRUCTED and needs_construction(type.element)
    if not isinstance(type, Class):
        return False
    is_declared = bool(type.initializers) or has_constructor(type)
    return is_declared or any(needs_construction(part.type) for part in type.fields)
