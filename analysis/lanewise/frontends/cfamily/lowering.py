"""The three objects that every walker works with: the file, the program that is being built, and the language."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ClassVar, Self, TypeAlias, TypeVar

from msgspec import Struct
from tree_sitter import Node, Parser

from lanewise.config.settings import Settings
from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.records import Attempt, Call, Declared, Exit, Frame, Guessable, Match
from lanewise.frontends.cfamily.scopes import (
    Arguments,
    Class,
    Closure,
    Entity,
    Foreign,
    Function,
    Lazy,
    Scope,
    Template,
    TemplateArgument,
)
from lanewise.frontends.cfamily.values.emitter import Doubts, Rules
from lanewise.frontends.cfamily.values.errors import PastLimit
from lanewise.frontends.cfamily.values.operands import Operand, Value, fixed
from lanewise.frontends.describing import Descriptions
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.parsing.respelling import Respelling
from lanewise.frontends.parsing.tokens import Tokens
from lanewise.frontends.problems import SYNTAX_ERROR, Problems
from lanewise.frontends.relations import Relations
from lanewise.frontends.translation import Request
from lanewise.ir.addresses import MAX_SHARED_REGIONS
from lanewise.ir.build import NO_DEFAULTS
from lanewise.ir.nodes import Const, Expr, Label, Leave, Region, Space, Stmt, Variable
from lanewise.ir.program import Dropped, Routine
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import F32, Scalar, Type
from lanewise.source.preprocessor import Expansion
from lanewise.source.spans import SourceFile, Span

T = TypeVar("T")
# By node type.
ExpressionHandlers: TypeAlias = Mapping[str, Callable[["Lowering", Node], Operand]]
StatementHandlers: TypeAlias = Mapping[str, Callable[["Lowering", Node], Exit | None]]


class Met(Struct):
    """A name, or a field of one, as it was lowered."""

    start: int
    end: int
    operand: Operand
    before: Stmt | list[Stmt]  # The last statement before it, or else the list that was still empty.


class Passage(Struct, eq=False):
    """The statements of a block as they were lowered once, with all that it takes to go back among them."""

    lo: "Lowering"
    scope: Scope
    frame: Frame
    context: Context | None
    counts: dict[Scope, int]  # Of the names that the open blocks had by then.
    breaks: tuple[Exit, ...]
    continues: tuple[Exit, ...]
    out: list[Stmt] = []
    # Before each statement, and after the last: how far `out` went, and how many names the scope had.
    marks: list[tuple[int, int]] = []


class Unit:
    """One file under one configuration."""

    def __init__(self, request: Request, document: Document, language: "Language", descriptions: Descriptions) -> None:
        self.request = request
        self.document = document
        self.language = language
        self.descriptions = descriptions
        self.extras: dict[str, Node | None] = {}  # The expressions that settings and comments give, by their text.
        self.globals = Scope()
        self.functions: list[Function] = []  # Those with a body, outside classes, in order.
        self.instantiations: list[tuple[Node, Scope]] = []  # The name in each `template void f<1>();`.
        self.extern_templates: list[tuple[Node, Scope]] = []  # Likewise, for those that another file instantiates.
        self.closures: list[Closure] = []  # A pointer to a function holds its place here, counted from 1.
        self.statements = 0  # Lowered so far, in all programs.
        self.trial_steps = 0  # Spent on inferring sizes.
        self.results: dict[object, Operand] = {}  # Of `constexpr` calls.
        self.classes: list[tuple[Node, Scope]] = []  # Those with a body, outside other classes and functions.
        self.outside_methods: dict[str, list[Function]] = {}  # Defined after their class, by its name.
        self.problems = Problems()  # Those of no entry point in particular.
        self.asked: set[str] = set()  # The names that were looked for under `set`.
        self.types: dict[Lazy, Entity] = {}  # Shared by the programs, so that a type is one object in all of them.
        self.origins: dict[Expr, Site] = {}  # Where a constant that names a layout was written.
        self.met: list[Met] = []  # If the request keeps steps.
        self.passages: dict[int, list[Passage]] = {}  # Likewise, by the id of their first statement.
        self.lowerings: dict[Label, Lowering] = {}  # Likewise, by their programs' exits.
        self.edited_bodies: dict[int, Node] = {}  # What is lowered in place of a function's body, by its id.
        self.meanings: dict[int, Entity] = {}  # The first of each local name, by where it is declared.
        self.layout_mentions: dict[Type, list[Site]] = {}  # Those origins, for each type that a layout is part of.
        self.probed: set[int] = set()  # The ids of the nodes around the place that the user asks about.
        self.customs: dict[tuple[Type, str], bool] = {}  # Whether to copy, assign or destroy one runs any code.
        self.found_headers: dict[str, tuple[str, Span]] = {}  # By name: the inferred folder, and the `#include`.
        self.focus: list[str] | None = None  # For the request's: the functions that lead there, nearest first.
        self.doubts = Doubts()
        self.blank: set[int] = set()  # Variables that start as a literal and are never assigned: left for a callee.
        self.words_reached: dict[Span, set[str]] = {}  # From code that was left out, through functions and macros.
        self.seen_assigned: dict[int, frozenset[str]] = {}  # By function: names that are plainly assigned.

    def function_value(self, closure: Closure) -> Value:
        self.closures.append(closure)
        return fixed(Const(len(self.closures)), closure)


class Lowering(KernelEmitter):
    """One program. Lowering an expression appends its effects to `out`, and returns what is left to evaluate.

    Syntax is recursive and imports are not, so a walker reaches those above it through the two tables of handlers and
    the methods that are left open here. `walkers.walker.Walker` fills them in: start one as that.
    """

    def __init__(self, unit: Unit, expressions: ExpressionHandlers, statements: StatementHandlers) -> None:
        super().__init__(unit.language, unit.doubts, unit.request.settings)
        self.unit = unit
        self.document = unit.document
        self.language = unit.language
        self.expression_handlers = {**expressions, **unit.language.expressions}
        self.statement_handlers = {**statements, **unit.language.statements}
        self.word = unit.document.word
        self.site: Callable[[Node], Site] = unit.document.site
        self.regions: dict[object, Region] = {}
        self.variables: dict[Lazy, Entity] = {}
        self.defaults: dict[str, tuple[Site, int]] = {}
        self.built: dict[Type, list[Type]] = {}  # Equal types that each know where one of their values was made.
        self.parameters: dict[Function, list[Declared]] = {}  # Of the overloads that calls have been matched against.
        self.given_size: tuple[Const, ...] | None = None  # The settings', once evaluated. Empty: it is of no use.
        self.subgroup_size, self.possible_subgroup_sizes = unit.language.subgroup_sizes(self.settings)
        self.routines: dict[int, Routine] = {}  # By the id of their definitions.
        self.dropped: list[Dropped] = []
        self.sizing: list[str] = []  # As in `Attempt`.
        self.unset: dict[str, Guessable] = {}  # Likewise.
        self.declared_in: dict[Variable, int] = {}  # For the host's variables: the id of the function.
        self.passed_over: list[Node] = []  # Statements of the host that could not be read.
        self.statements = 0
        self.catcher: Exit | None = None  # Of the innermost `try`, in this call or one around it.
        self.endless: set[int] = set()  # Functions whose calls have gone too deep.
        self.nesting = 0
        self.instantiating = 0
        self.keeps_steps = unit.request.keeps_steps
        self.probe: int | None = None
        self.entry: Function | None = None
        self.attempt_in: Callable[[Unit], Attempt]  # The same entry point with the same launch, in another unit.
        self.name = ""  # Of the entry point, where it is more than the function's.
        self.scope = unit.globals
        self.frame = Frame(Exit(self.out))

    def specified(self, node: Node) -> Type:
        """The type that a specifier names."""
        raise NotImplementedError

    def define_class(self, node: Node, outer: Scope) -> Class:
        raise NotImplementedError

    def template_argument(self, node: Node) -> TemplateArgument:
        raise NotImplementedError

    def instantiate(self, template: Template, given: Arguments, node: Node) -> Entity:
        raise NotImplementedError

    def initial_value(self, type: Type, node: Node) -> Value:
        """What an initializer gives a variable of this type."""
        raise NotImplementedError

    def inline(self, match: Match, made: Call) -> Operand:
        raise NotImplementedError

    @property
    def is_launched(self) -> bool:
        """So the emulator may run it. Otherwise an access that only moves data need not be made."""
        return self.launch.grid is not None

    def take_settings(self, name: str) -> None:
        """Those of the kernel that has this name, before anything of it is lowered."""
        self.settings = self.unit.descriptions.tables.settings_of(name)
        self.relations = Relations(self.settings.values)

    def meet(self, node: Node, operand: Operand) -> Operand:
        if self.keeps_steps and not self.is_host:
            self.unit.met.append(Met(node.start_byte, node.end_byte, operand, self.out[-1] if self.out else self.out))
        return operand

    def name_at(self, site: Site) -> str:
        return self.document.words.get(site.start, "")

    def within(self, scope: Scope, lower: Callable[[], T]) -> T:
        outer, self.scope = self.scope, scope
        try:
            return lower()
        finally:
            self.scope = outer

    @contextmanager
    def inside_library(self, call: Node) -> Iterator[None]:
        """All that a stand-in for a library does is placed at the call, and has no cost that the user could change."""
        saved, place = (self.site, self.any_lane), self.site(call)
        self.library_call, self.site, self.any_lane = place, lambda node: place, True
        try:
            yield
        finally:
            self.library_call, (self.site, self.any_lane) = None, saved

    def leave(self, exit: Exit) -> None:
        """Jumps, after it has ended the blocks that it leaves."""
        for scope in reversed(self.frame.blocks[exit.blocks :]):
            scope.close()
        exit.used = True
        self.out.append(Leave(exit.label))

    def drop(self, test: Expr | None, *nodes: Node | None) -> None:
        """Notes code that is not lowered, because of a constant test."""
        defaults = test.defaults if isinstance(test, Const) else NO_DEFAULTS
        self.dropped += [Dropped(self.site(node), defaults) for node in nodes if node and not self.library_call]

    def given(self, name: str) -> str | None:
        """What `set` gives a name."""
        self.unit.asked.add(name)
        return self.settings.values.get(name)

    def blame_syntax(self, name: str) -> bool:
        """For a name that is not declared. True: its declaration may be in code that does not parse."""
        span = self.document.unreadable_with(name)
        if span is not None:
            self.problems.unread.setdefault(span, SYNTAX_ERROR)
        return span is not None

    def region(self, key: object, make: Callable[[], Region]) -> Region:
        """One region for each key, however often its declaration is inlined."""
        if key not in self.regions:
            region = make()
            if region.space is Space.SHARED and len(self.memory.shared) == MAX_SHARED_REGIONS:
                raise PastLimit(f"more than {MAX_SHARED_REGIONS} shared variables")
            self.regions[key] = self.memory.add(region)
        return self.regions[key]


class Language(Rules):
    """What a language tells the shared lowering. A hook that returns None leaves the matter to the common rules."""

    name: ClassVar[str]
    parser: ClassVar[Parser]
    respellings: ClassVar[Mapping[str, Respelling]] = {}
    macros: ClassVar[Mapping[str, str]] = {}  # Those that its compilers define.
    built_in_headers: ClassVar[re.Pattern[str] | None] = None  # Those that we model, and so never read.
    opaque_headers: ClassVar[tuple[str, ...]] = ()  # How those begin whose users we can hardly follow.

    settings_override_source: ClassVar[bool] = False  # A `#define` does not replace what `-D` gave.
    plain_float: ClassVar[Scalar] = F32  # The type of `1.0`.
    promotes_halves: ClassVar[bool] = False  # Of overloads, a narrow float prefers the one for `double`.
    has_host_code: ClassVar[bool] = False  # So syntax errors matter only where a kernel meets them...
    device_marks: ClassVar[frozenset[str] | None] = None  # ...or where they swallow one of these tokens.

    can_be_compiled: ClassVar[bool] = False  # `--compile` takes it.
    entry_marks: ClassVar[frozenset[str]] = frozenset()  # The head of an entry point has one of these tokens.
    shared_mark: ClassVar[str] = "shared"  # The qualifier of a shared variable.
    bound_mark: ClassVar[str] = "__launch_bounds__"  # What limits a kernel's lanes, where the host chooses them.
    # For syntax that only this language has. They take precedence over the common ones.
    expressions: ClassVar[ExpressionHandlers] = {}
    statements: ClassVar[StatementHandlers] = {}

    def predefined(self, settings: Settings) -> Mapping[str, str]:
        return self.macros

    def fresh(self) -> Self:
        """The same, for another reading of the file."""
        return type(self)()

    def subgroup_sizes(self, settings: Settings) -> tuple[int, tuple[int, ...]]:
        """The one that is run, and all that are possible."""
        return settings.default_subgroup_size, settings.possible_subgroup_sizes

    def include_roots(self, request: Request) -> Mapping[str, str]:
        """The folders that the beginnings of headers' names stand for."""
        return {}

    def built_in_header(self, name: str) -> Sequence[SourceFile] | None:
        """What is read in its place. None: it is an ordinary header."""
        return () if self.built_in_headers and self.built_in_headers.fullmatch(name) else None

    def rewrite(self, request: Request, expansion: Expansion, expand: Callable[[SourceFile], Expansion]) -> Tokens:
        """For what a respelling cannot do: moving tokens, and adding those of other files."""
        return expansion

    def named_instances(self, patterns: list[str]) -> list[str]:
        """Those of the settings' names for kernels that are to be parsed, since they may instantiate a template."""
        return []

    def entries(self, unit: Unit) -> list[Attempt]:
        """Finds the entry points, and lowers each with `entry.attempt`."""
        raise NotImplementedError

    def survey(self, lo: Lowering) -> bool:
        """True: it has added to `Unit.asked` all that the file declares and that `set` could give."""
        return False

    def declare_global(self, unit: Unit, node: Node, scope: Scope) -> bool:
        """Sees each declaration outside functions first. True: it has bound the names itself."""
        return False

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return None

    def plain_type(self, name: str) -> Type | None:
        """A built-in one that a setting names."""
        return None

    def attributed(self, lo: Lowering, type: Type, node: Node) -> Type:
        """What the attributes of a declaration make of the type that its specifier names."""
        return type

    def is_harmless(self, name: Foreign) -> bool:
        """True: a type that we do not have, and that hides nothing. An address that depends on it is still reported."""
        return False

    def template_arguments(self, type: Type) -> tuple[TemplateArgument, ...]:
        """Those that a built-in type was written with, for deduction."""
        return ()

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return None

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        """A function that the source does not declare, or a method of a built-in type."""
        return None

    def unseen_call(self, lo: Lowering, call: Call) -> Value | None:
        """Through a pointer, or of a function whose body we lack."""
        return None

    def has_exact_overload(self, call: Call) -> bool:
        """True: a built-in function takes these very types, so one of the source's that converts them is not meant."""
        return False

    def accepts(self, parameter: Declared, argument: Operand) -> bool:
        """False: the two differ in what our types lack, so another overload is meant."""
        return True

    def skips(self, lo: Lowering, statement: Node) -> bool:
        """True: an expression statement cannot matter."""
        return False

    def callable(self, lo: Lowering, overloads: tuple[Function, ...]) -> tuple[Function, ...]:
        """Those that a plain call can mean."""
        return overloads

    def inlines(self, lo: Lowering, function: Function, scope: Scope, call: Call) -> bool:
        """`scope` binds its template parameters. False: it is taken for a function that we do not have."""
        return True

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        """A variable, local or global, that is not an ordinary private one: shared, uniform, a resource."""
        return None

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        """`T(...)`, or a cast, where T is a built-in type with rules of its own."""
        return None

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        """Asked about every type that is neither a vector nor a record with that field."""
        return None

    def contents(self, lo: Lowering, operand: Operand, node: Node) -> Operand | None:
        """The memory behind a resource."""
        return None

    def subscript(self, lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
        """Asked about `Special` types. `node` is the whole subscript expression."""
        return None
