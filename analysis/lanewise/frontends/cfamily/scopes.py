"""What names can stand for, and the scopes that hold them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily.values.operands import Aggregate, Callee, Operand, Value
from lanewise.ir.types import Type, Unknown

CONSTRUCTOR = "(constructor)"  # The name of each.
CONVERSION = "(conversion)"  # Likewise, of each `operator T()`.


class Scope:
    """A block, a class or a namespace."""

    __slots__ = ("cleanups", "instance", "name", "names", "parent", "using")

    def __init__(self, parent: "Scope | None" = None, name: str = "") -> None:
        self.name = name  # Of a namespace, which a header that we do not have may add to.
        self.names: dict[str, Entity] = {}
        self.cleanups: tuple[Callable[[], object], ...] = ()  # To lower at its end, last first: destructors.
        self.parent = parent
        self.instance: tuple[object, ...] = ()  # The template arguments that it binds.
        self.using: tuple[Scope, ...] = ()  # Namespaces that are in use, or base classes.

    @property
    def depth(self) -> int:
        return 0 if self.parent is None else self.parent.depth + 1

    @property
    def instances(self) -> tuple[object, ...]:
        return self.instance + (self.parent.instances if self.parent else ())

    @property
    def namespace(self) -> "Scope":
        """The innermost that has a name, or else the file."""
        return self if self.name or self.parent is None else self.parent.namespace

    def close(self) -> None:
        for cleanup in reversed(self.cleanups):
            cleanup()

    def own(self, name: str, seen: tuple["Scope", ...] = ()) -> "Entity | None":
        found = self.names.get(name)
        for other in self.using:
            if found is None and other not in seen:
                found = other.own(name, (*seen, self))
        return found

    def find(self, name: str) -> "Entity | None":
        scope: Scope | None = self
        while scope is not None:
            found = scope.own(name) if scope.using else scope.names.get(name)
            if found is not None:
                return found
            scope = scope.parent
        return None


class Lazy(Struct, eq=False):
    """A declaration outside any function. It costs nothing until its name is used."""

    resolve: Callable[[Any], "Entity"]  # It takes the `Lowering` that uses the name.
    scope: Scope


class Function(Struct, eq=False):
    name: str
    node: Node  # The definition, or a declaration without a body.
    declarator: Node | None  # The part that holds the parameters.
    scope: Scope
    template: Node | None = None  # The template's parameter list.
    this: Operand | None = None  # Of the method that a lambda was written in.
    prototype: "Function | None" = None  # An earlier declaration, which may hold default arguments.

    @property
    def parameters(self) -> list[Node]:
        listed = self.declarator and self.declarator.child_by_field_name("parameters")
        items = listed.named_children if listed else []
        return [] if len(items) == 1 and items[0].text == b"void" else items

    @property
    def body(self) -> Node | None:
        return self.node.child_by_field_name("body")


class Closure(Callee, frozen=True):
    """Of a lambda, or of functions that the source declares."""

    functions: tuple[Function, ...] = ()
    arguments: tuple["TemplateArgument", ...] | None = None


class Template(Struct, eq=False):
    """Of a class, an alias or a variable."""

    name: str
    parameters: Node
    node: Node
    scope: Scope
    specializations: list[tuple[Node, Node]] = []  # The parameter list and the declaration.
    instances: dict[object, "Entity"] = {}


class Undeduced(Unknown, frozen=True):
    """A class template that is named without arguments, until an initializer gives them."""

    template: Template | None = None


class Class(Aggregate, frozen=True, eq=False):
    node: Node
    scope: Scope
    initializers: dict[str, Node]
    template: Template | None = None
    arguments: tuple["TemplateArgument", ...] = ()
    bases: tuple[tuple["Class", int], ...] = ()  # Each with the number of its first field: theirs are among its own.

    def start_of(self, base: Type) -> int | None:
        """The number of the first field of a base, however distant, or of itself."""
        starts = (first + at for each, first in self.bases if (at := each.start_of(base)) is not None)
        return 0 if base is self else next(starts, None)


class Member(Struct, frozen=True):
    """A field, named inside a method."""

    name: str
    type: Type


class Foreign(Struct, frozen=True):
    """A name that the source does not declare: a built-in, or something from a header that we do not have."""

    path: str  # With its namespaces, as far as they were written.
    arguments: tuple["TemplateArgument", ...] | None = None
    owner: "Foreign | Type | None" = None  # What stands before the last `::`.

    @property
    def name(self) -> str:
        return self.path.rpartition("::")[2]


class Pack(Struct, frozen=True):
    """A parameter pack."""

    items: tuple["Entity", ...]


TemplateArgument: TypeAlias = Type | Value | Template
Arguments: TypeAlias = tuple[TemplateArgument, ...]
Entity: TypeAlias = Operand | Type | Scope | Lazy | Template | Member | Foreign | Pack
