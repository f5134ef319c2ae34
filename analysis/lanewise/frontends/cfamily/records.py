"""The plain records that the walkers and the languages hand to each other."""

from typing import Literal

from msgspec import Struct, field
from tree_sitter import Node

from lanewise.frontends.cfamily.scopes import Foreign, Function, Scope, TemplateArgument
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Reference
from lanewise.frontends.problems import Problems
from lanewise.ir.build import NO_DEFAULTS
from lanewise.ir.nodes import Label, Stmt, Variable
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.ir.types import VOID, Type
from lanewise.source.spans import Span

Guessable = Literal["number", "flag", "type"]


class Exit(Struct, eq=False):
    """Where `break`, `continue` or `return` goes."""

    body: list[Stmt]  # Leaving from this very list takes no jump: the rest is just left out.
    label: Label = field(default_factory=Label)
    used: bool = False
    blocks: int = 0  # How many of the frame's blocks it stays in.


class Frame(Struct, eq=False):
    """A call that is being inlined."""

    exit: Exit
    returns: Type = VOID
    returns_reference: bool = False
    returns_constant: bool = False
    this: Operand | None = None
    assigned: frozenset[str] = frozenset()
    depth: int = 0
    callers: tuple[int, ...] = ()  # The ids of the functions being inlined, this one last.
    result: Operand | None = None  # Where there is one `return`, at the end.
    variable: Variable | None = None  # Where there are several.
    returned: Operand | None = None  # A variable that is the result itself, and so is neither copied nor destroyed.
    blocks: list[Scope] = []  # Those that are open, outermost first.
    breaks: list[Exit] = []
    continues: list[Exit] = []
    labels: dict[str, Exit] = {}  # Of the statements around, in a language where `break` can name one.


class Call(Struct):
    """A call whose arguments are lowered, but not yet read: a place is still a place."""

    name: str  # Without namespaces.
    node: Node
    site: Site
    arguments: list[Operand]
    nodes: list[Node]  # Where each argument is written.
    path: str = ""  # The name with its namespaces.
    template: tuple[TemplateArgument, ...] | None = None
    receiver: Operand | None = None  # The object whose method is called.
    is_statement: bool = False  # The result is dropped.
    owner: Foreign | Type | None = None  # What stands before the last `::` of a built-in's name.

    def need(self, count: int) -> None:
        if len(self.arguments) < count:
            raise Unreadable(f"the call to `{self.name}`, which lacks arguments")


class Declared(Struct):
    """One declarator, applied to its type."""

    name: str
    node: Node  # The name; for a parameter without one, the declaration.
    type: Type
    qualifiers: dict[str, list[Node]]  # Each as it was written, with its lifted arguments.
    is_reference: bool = False
    dimensions: tuple[Site, ...] = ()
    defaults: frozenset[str] = NO_DEFAULTS
    initializer: Node | None = None
    is_global: bool = False
    takes_temporary: bool = False  # It is written with `&&`.

    @property
    def whole_type(self) -> Type:
        """As an alias or a field keeps it."""
        return Reference(self.type) if self.is_reference else self.type


class Attempt(Struct, eq=False):
    """What came of lowering an entry point, or one of its instantiations."""

    name: str
    span: Span
    program: Program | None
    problems: Problems
    borrowed: bool = False  # As in `Entry`.
    sizing: list[str] = []  # The tokens of the lengths, and of the workgroup's sides, that have no value.
    unset: dict[str, Guessable] = {}  # The parameters that it cannot run without, if all are of kinds that we guess.


class Match(Struct):
    """A function with its template parameters bound and its parameters' types worked out."""

    function: Function
    scope: Scope
    parameters: list[Declared]
    cost: float
    is_viable: bool = True  # Each argument, taken alone, can be converted to its parameter.
    is_guess: bool = False  # Another fits as well, as far as we rank them, and does something else.
