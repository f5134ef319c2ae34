"""Walks the host code to find how kernels are launched.

Host functions are lowered like any others, with each launch as an `Operation`, and then evaluated as far as constants
allow. What the host does not fix stays a symbol.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily import (
    calls,
    classes,
    conversions,
    entry,
    expressions,
    inlining,
    intrinsics,
    literals,
    places,
    pointers,
    projections,
    statements,
    templates,
    typenames,
    variables,
)
from lanewise.frontends.cfamily.evaluation import Evaluator
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Class, Closure, Entity, Foreign, Function, Scope
from lanewise.frontends.cfamily.state import Lowering, Unit
from lanewise.frontends.cfamily.syntax import Unreadable, field, words
from lanewise.frontends.cfamily.values import NOTHING, ZERO, Local, Operand, Value, integer, opaque
from lanewise.frontends.cuda import types
from lanewise.ir.nodes import Expr, Opaque, Operation
from lanewise.ir.sites import Site
from lanewise.ir.types import U64, Pointer, Record, Scalar, Type, Unknown

LAUNCHERS = frozenset({"cudaLaunchKernel", "cudaLaunchKernelEx", "cudaLaunchCooperativeKernel"})
MAX_HELPER_BYTES = 4000  # A longer function that launches nothing is not worth following.
MAX_HOST_STATEMENTS = 8000

_EFFECTS = LAUNCHERS | set(words("<<< = += -= *= /= %= |= &= <<= >>= ++ -- & >> swap assert exit abort {"))
_SIZES: tuple[Type, ...] = (types.DIM3, types.DIM3, U64)


class LaunchSite(Struct, eq=False):
    """The subject of an `Operation` whose operands are the grid, the block, the shared bytes and the arguments."""

    kernel: Function
    scope: Scope  # Binds its template parameters.
    block: Site | None
    shared: Site | None


class Launch(Struct):
    site: LaunchSite
    grid: Expr
    block: Expr
    shared: Expr
    arguments: list[Expr]
    facts: list[Expr]  # Conditions that hold when it is reached.


class Host:
    def __init__(self, unit: Unit, kernels: list[Function]) -> None:
        self.unit = unit
        self.kernels = {kernel.node.id for kernel in kernels}
        self.followed: set[int] = set()
        self.launches: list[Launch] = []
        self._handed_over: list[tuple[Function, templates.Arguments]] = []
        self._seen: set[object] = set()
        self._functions = [function for function in unit.functions if function.node.id not in self.kernels]
        self.launching = self._find_launching({kernel.name for kernel in kernels})
        self._names = {
            *self.launching,
            *[kernel.name for kernel in kernels],
            *LAUNCHERS,
            "<<<",
        }  # Those that may lead to a launch.

    def _find_launching(self, kernels: set[str]) -> set[str]:
        """The names of the functions and classes that name a kernel, or name one that does."""
        unit = self.unit
        named = [(function.name, function.node) for function in self._functions]
        named += [(unit.document.word(field(node, "name")), node) for node, _ in unit.classes]
        named += [(owner, method.node) for owner, methods in unit.outside_methods.items() for method in methods]
        uses = [(name, set(unit.document.tokens(node))) for name, node in named]
        found = set(kernels)
        while more := {name for name, used in uses if not used.isdisjoint(found)} - found:
            found |= more
        return found - kernels

    def _launching_methods(self) -> Iterator[tuple[Function, Class]]:
        """Of classes that are not templates."""
        for node, scope in self.unit.classes:
            lo, name = Lowering(self.unit), self.unit.document.word(field(node, "name"))
            lo.is_host, type = True, None
            with suppress(Unreadable):
                type = lo.within(scope, partial(typenames.declared_type, lo, name)) if name in self.launching else None
            if not isinstance(type, Class):
                continue
            for member in list(type.scope.names):
                for method in classes.methods(type, member):
                    if not self._names.isdisjoint(self.unit.document.tokens(method.node)):
                        yield method, type

    def walk(self) -> list[Launch]:
        """Callers first, so that a helper is seen with their constants; then whatever they did not reach."""
        for name, scope in self.unit.instantiations:
            lo = Lowering(self.unit)
            lo.is_host = True
            with suppress(Unreadable):
                self.hand_over(lo.within(scope, partial(expressions.operand, lo, name)))
        for function in reversed(self._functions):
            self._walk_handed_over()
            if function.name in self.launching and function.node.id not in self.followed:
                self._walk_from(function, ())
        self._walk_handed_over()
        for method, type in self._launching_methods():
            if method.node.id not in self.followed:
                self._walk_from(method, (), type)
        return self.launches

    def hand_over(self, operand: Operand) -> None:
        """A function is named where we cannot see it called."""
        if isinstance(closure := operand.type, Closure) and closure.name in self.launching and closure.arguments:
            for function in closure.functions:
                key = function, tuple(map(templates.identity, closure.arguments))
                if function.body is not None and key not in self._seen:
                    self._seen.add(key)
                    self._handed_over.append((function, closure.arguments))

    def _walk_handed_over(self) -> None:
        while self._handed_over and self.unit.statements < 2 * MAX_HOST_STATEMENTS:
            self._walk_from(*self._handed_over.pop(0))

    def _walk_from(self, function: Function, given: templates.Arguments, owner: Class | None = None) -> None:
        self.followed.add(function.node.id)
        lo = entry.settled(self.unit, partial(self._lower, function, given, owner))
        Evaluator(self._note).run(lo.prologue + lo.out)

    def _lower(self, function: Function, given: templates.Arguments, owner: Class | None, lo: Lowering) -> Lowering:
        def bind() -> None:
            for node in function.parameters:
                if node.child_by_field_name("type") is not None:
                    declared = typenames.describe(lo, node)
                    lo.scope.names[declared.name] = variables.bind(
                        lo, declared, opaque(declared.type, "", varying=True)
                    )

        lo.is_host, lo.entry = True, function
        try:
            inlining.run(
                lo,
                function,
                _template_scope(lo, function, given),
                bind,
                None if owner is None else places.temporary(lo, owner),
            )
        except (statements.TooLarge, Unreadable):
            lo.problems.unread[lo.site(function.declarator or function.node).span] = "this host function"
        return lo

    def _note(self, operation: Operation, operands: list[Expr], facts: list[Expr]) -> None:
        if isinstance(operation.subject, LaunchSite):
            grid, block, shared, *arguments = operands
            self.launches.append(Launch(operation.subject, grid, block, shared, arguments, facts))

    def is_idle(self, lo: Lowering, statement: Node) -> bool:
        """Most statements only log or call the runtime, and their arguments are not worth lowering."""
        tokens = lo.document.tokens(statement)
        return lo.scope.find(tokens[0]) is None and _EFFECTS.isdisjoint(tokens) and self._names.isdisjoint(tokens)

    def follows(self, lo: Lowering, function: Function, made: Call) -> bool:
        """Whether a call from the host may bear on a launch."""
        node = function.node
        # Once the file's budget is spent, each function still gets a little.
        is_spent = lo.statements > max(MAX_HOST_STATEMENTS - self.unit.statements, MAX_HOST_STATEMENTS // 20)
        has_closure = any(isinstance(argument.type, Closure) for argument in made.arguments)
        if has_closure or not self._names.isdisjoint(self.unit.document.tokens(node)):
            self.followed.add(node.id)
            if is_spent and lo.entry is not None:
                what = f"all the launches that this leads to (the limit is {MAX_HOST_STATEMENTS:,} statements)"
                lo.problems.unread[lo.site(lo.entry.declarator or lo.entry.node).span] = what
            return not is_spent
        if lo.statements > MAX_HOST_STATEMENTS + MAX_HOST_STATEMENTS // 20:
            return False
        has_reference = any(b"&" in (parameter.text or b"") for parameter in function.parameters)
        is_small = node.end_byte - node.start_byte < MAX_HELPER_BYTES
        return is_small and (has_reference or not made.is_statement or made.receiver is not None)


def _template_scope(lo: Lowering, function: Function, given: templates.Arguments) -> Scope:
    """A parameter that nothing fixes is left unknown, so that the launch's other arguments are still found."""
    if function.template is None:
        return function.scope
    bound: templates.Bindings = {}
    for name, node in zip(
        templates.parameter_names(lo.document, function.template), function.template.named_children, strict=True
    ):
        if (chosen := template_setting(lo, name)) is not None:
            bound[name] = chosen
        elif templates.default_of(node) is None and not node.type.startswith("variadic"):
            bound[name] = Unknown(name)
    return templates.bind(lo, function.template, function.scope, given, bound) or function.scope


def template_setting(lo: Lowering, name: str) -> Entity | None:
    """The number or the type that the settings give a template parameter."""
    text = lo.settings.values.get(name)
    if text is None:
        return None
    number = literals.setting(text)
    if isinstance(number, int):
        return integer(number)
    return types.built_in(Foreign(text)) or typenames.declared_type(lo, text)


def launch(lo: Lowering, node: Node) -> Value:
    """`kernel<<<grid, block, shared>>>(arguments)`."""
    callee, written = field(node, "function"), node.children[1].named_children
    if not lo.is_host:
        return NOTHING  # Another grid has its own shared memory.
    arguments, nodes = expressions.arguments(lo, field(node, "arguments"))
    sizes = [conversions.initial_value(lo, type, item).expr for type, item in zip(_SIZES, written, strict=False)]
    _emit(lo, expressions.operand(lo, callee), sizes, written, Call(lo.word(callee), node, arguments, nodes))
    return NOTHING


def launch_by_call(lo: Lowering, made: Call) -> Value:
    """`cudaLaunchKernelEx(&configuration, kernel, ...)`, and `cudaLaunchKernel(kernel, grid, block, array, shared)`."""
    if made.name.endswith("Ex"):
        made.need(2)
        configuration = pointers.dereference(lo, intrinsics.value_at(lo, made, 0))
        fields = [
            projections.member(lo, configuration, part.name, made.node) for part in types.LAUNCH_CONFIGURATION.fields
        ]
        sizes = [places.load(lo, part, made.node).expr for part in fields[:3]]
        _emit(lo, made.arguments[1], sizes, [], Call(made.name, made.node, made.arguments[2:], made.nodes[2:]))
        return NOTHING
    positions = [at for at in (1, 2, 4) if at < len(made.arguments)]
    sizes = [intrinsics.value_at(lo, made, at, type).expr for at, type in zip(positions, _SIZES, strict=False)]
    made.need(3)
    _emit(lo, made.arguments[0], sizes, [made.nodes[at] for at in positions], Call(made.name, made.node, [], []))
    return NOTHING


def _emit(lo: Lowering, callee: Operand, sizes: list[Expr], written: list[Node], made: Call) -> None:
    """`sizes` are the grid, the block and perhaps the shared bytes."""
    if len(sizes) < 2:
        raise Unreadable
    given = [places.load(lo, argument, node) for argument, node in zip(made.arguments, made.nodes, strict=True)]
    numbers = [value.expr if isinstance(value.type, (Scalar, Record, Pointer)) else Opaque((), "") for value in given]
    block, shared = (lo.site(written[at]) if at < len(written) else None for at in (1, 2))
    for function, scope in _kernels(lo, callee, made):
        lo.operation(made.node, LaunchSite(function, scope, block, shared), *[*sizes, ZERO][:3], *numbers)


def _kernels(lo: Lowering, callee: Operand, made: Call) -> Iterator[tuple[Function, Scope]]:
    """Through a pointer to a function: every kernel that was assigned to it."""
    closures = lo.callees.get(callee.variable, []) if isinstance(callee, Local) else [callee.type]
    for closure in closures:
        if not isinstance(closure, Closure):
            continue
        made.template = closure.arguments
        if (match := calls.choose(lo, closure.functions, made)) is not None:
            function, scope = match.function, match.scope
        elif (only := closure.functions[-1]).template is None:
            function, scope = only, only.scope
        else:
            bound = templates.bind(lo, only.template, only.scope, closure.arguments or (), {}, partly=True)
            function, scope = only, bound or only.scope
        if function.body is not None:
            yield function, scope


def call_arguments(lo: Lowering, host: Host, made: Call) -> None:
    """A function that we do not have is taken to call the functions that it is given, as dispatch macros do."""
    for argument in made.arguments:
        host.hand_over(argument)
        if isinstance(argument.type, Closure) and argument.type.name == "lambda":
            calls.overloaded(lo, argument.type.functions, Call("lambda", made.node, [], []))
