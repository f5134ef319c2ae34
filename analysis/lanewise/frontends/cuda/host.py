"""Walks the host code to find how kernels are launched.

Host functions are lowered like any others, with each launch as an `Operation`, and then evaluated as far as constants
allow. What the host does not fix stays a symbol.
"""

from collections.abc import Iterator, Set
from contextlib import suppress
from functools import cache, partial

from tree_sitter import Node

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Arguments, Class, Closure, Function, Scope
from lanewise.frontends.cfamily.syntax import field, words
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.frontends.cfamily.walkers import (
    expressions,
    inlining,
    members,
    objects,
    overloads,
    statements,
    templates,
    typenames,
    variables,
)
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.cuda import allocations, clusters, tensor_maps
from lanewise.frontends.cuda.host_inputs import HostEvaluator
from lanewise.frontends.cuda.launches import LAUNCHERS
from lanewise.frontends.cuda.opt_in import Request
from lanewise.frontends.instancing.launch import Launch, LaunchSite
from lanewise.frontends.instancing.spellings import instantiated, template_guess, template_setting
from lanewise.frontends.instancing.symbolic import Knowledge, constant, symbol_of
from lanewise.frontends.problems import SYNTAX_ERROR
from lanewise.ir import build
from lanewise.ir.nodes import Const, Expr, Operation
from lanewise.ir.types import U64, Unknown
from lanewise.ir.walk import walk
from lanewise.source.spans import Span

MAX_HELPER_BYTES = 4000  # A longer function that launches nothing is not worth following.
MAX_REPEATED_STATEMENTS = 8000  # Past this, a function is followed only with constants that it has not had yet.
MAX_HOST_STATEMENTS = 30_000
MAX_GUESSED_STATEMENTS = 400  # From a template whose own arguments are not known.
_EFFECTS = (
    LAUNCHERS
    | allocations.FUNCTIONS
    | tensor_maps.COPIERS
    | {tensor_maps.ENCODER}
    | set(words("<<< = += -= *= /= %= |= &= <<= >>= ++ -- & >> swap assert exit abort {"))
)


class Host:
    def __init__(self, unit: Unit, kernels: list[Function]) -> None:
        self.unit = unit
        self.launches: list[Launch] = []
        self.requests: list[tuple[Request, Expr]] = []  # For dynamic shared memory, with the bytes.
        self.named: list[tuple[Function, Scope]] = []  # Instantiations that are named where no launch is seen.
        self.gaps: dict[str, dict[Span, str]] = {}  # By a kernel's name: host code that may launch it, not followed.
        self._kernels = {kernel.node.id for kernel in kernels}
        self._kernel_names = {kernel.name for kernel in kernels}
        self._followed: set[int] = set()
        self._handed_over: list[tuple[Function, Arguments]] = []
        self._elsewhere: set[tuple[object, ...]] = set()  # What `extern template` leaves to another file.
        self._is_guessing = False  # The walk began at a template that nothing instantiates.
        self._allocated: dict[str, Expr] = {}  # As in `Launch`, for the walk that is under way.
        self._cluster: object = (1, 1, 1)  # Likewise, for the next launch.
        self._seen: set[object] = set()
        self._calls: dict[object, object] = {}  # For each function with its constants: the first call.
        self._instances: dict[object, list[tuple[Function, Scope]]] = {}
        self._functions = [function for function in unit.functions if function.node.id not in self._kernels]
        self._tokens = cache(lambda node: frozenset(unit.document.tokens(node)))
        self._uses = self._find_uses()
        self._launching = self._find_users(self._kernel_names)
        self._mapping = {tensor_maps.NAME, tensor_maps.ENCODER, *self._find_users({tensor_maps.ENCODER})}
        self._names = {*self._launching, *self._kernel_names, *LAUNCHERS, "<<<"}  # Those that may lead to a launch.

    def _find_uses(self) -> dict[str, set[str]]:
        """The tokens of the host's functions and classes, by their names."""
        unit, uses = self.unit, dict[str, set[str]]()
        named = [(function.name, function.body) for function in self._functions]
        named += [(unit.document.word(field(node, "name")), node) for node, _ in unit.classes]
        named += [(owner, method.node) for owner, methods in unit.outside_methods.items() for method in methods]
        for name, node in named:
            uses.setdefault(name, set()).update(self._tokens(node))
        return uses

    def _find_users(self, more: set[str]) -> set[str]:
        """The names of the functions and classes that name one of these, or name one that does."""
        found: set[str] = set()
        while more := {name for name, used in self._uses.items() if not used.isdisjoint(more)} - found:
            found |= more
        return found

    def _launching_methods(self) -> Iterator[tuple[Function, Class]]:
        """Of classes that are not templates."""
        for node, scope in self.unit.classes:
            lo, name, type = self._lowering(), self.unit.document.word(field(node, "name")), None
            with suppress(Unreadable):
                type = lo.within(scope, partial(typenames.declared_type, lo, name)) if name in self._launching else None
            if not isinstance(type, Class):
                continue
            for member in list(type.scope.names):
                for method in members.methods(type, member):
                    if method.body is not None and not self._names.isdisjoint(self._tokens(method.body)):
                        yield method, type

    def _lowering(self) -> Lowering:
        lo = Walker(self.unit)
        lo.is_host = True
        return lo

    def walk(self) -> None:
        """Callers first, so that a helper is seen with their constants; then whatever they did not reach."""
        here = list(self._closures(self.unit.instantiations))
        self._elsewhere = set(map(_instantiation, self._closures(self.unit.extern_templates)))
        self._elsewhere -= set(map(_instantiation, here))
        self._note_named(self._lowering(), here)
        for closure in here:
            self.hand_over(closure)
        for function in reversed(self._functions):
            self._walk_handed_over()
            if function.name in self._launching and function.node.id not in self._followed:
                self._walk_from(function, ())
        self._walk_handed_over()
        for method, type in self._launching_methods():
            if method.node.id not in self._followed:
                self._walk_from(method, (), type)
        document = self.unit.document
        for first, end in document.faults():
            if "<<<" in (tokens := document.source.tokens[first:end]):
                self._note_gap(self._kernel_names.intersection(tokens), document.source.span(first, end), SYNTAX_ERROR)

    def _closures(self, names: list[tuple[Node, Scope]]) -> Iterator[Closure]:
        lo = self._lowering()
        for name, scope in (each for each in names if not self._names.isdisjoint(self._tokens(each[0]))):
            with suppress(Unreadable):
                if isinstance(closure := lo.within(scope, partial(expressions.operand, lo, name)).type, Closure):
                    yield closure

    def hand_over(self, closure: Closure) -> None:
        """A function is named where we cannot see it called."""
        if closure.name in self._launching and closure.arguments and _instantiation(closure) not in self._elsewhere:
            for function in closure.functions:
                key = function, tuple(map(templates.identity, closure.arguments))
                if function.body is not None and function.node.id not in self._kernels and key not in self._seen:
                    self._seen.add(key)
                    self._handed_over.append((function, closure.arguments))

    def _walk_handed_over(self) -> None:
        while self._handed_over:
            function, given = self._handed_over.pop(0)
            if self.unit.statements < MAX_HOST_STATEMENTS:
                self._walk_from(function, given)
            else:
                self._note_limit(function)

    def _walk_from(self, function: Function, given: Arguments, owner: Class | None = None) -> None:
        self._followed.add(function.node.id)
        self._is_guessing = function.template is not None and function.template.named_child_count > 0 and not given
        first, lo = entry.settled(self.unit, partial(self._lower, function, given, owner))
        body, launched = lo.prologue + lo.out, set[object]()
        self._allocated = {}
        launching = {function.node.id} | {each.node.id for each in self._functions if each.name in self._launching}
        evaluator = HostEvaluator(lo, launching, lambda *reached: self._note(lo, evaluator, launched, *reached))
        evaluator.run(body)
        for node in walk(body):  # A launch that the constants rule out is not one that we lost.
            if isinstance(node, Operation) and isinstance(node.subject, LaunchSite):
                launched.add(getattr(node.operands[0], "value", None))
        numbered = enumerate(self.unit.closures[first:], first + 1)
        self._note_named(
            lo, [closure for number, closure in numbered if number not in launched and not self._is_guessing]
        )
        for statement in lo.passed_over:
            names = self._kernel_names & self._tokens(statement)
            self._note_gap(names, lo.site(statement).span, "this statement, which may launch a kernel")

    def _lower(self, function: Function, given: Arguments, owner: Class | None, lo: Lowering) -> tuple[int, Lowering]:
        """Also how many functions had been named before."""

        def bind() -> None:
            if owner is not None and lo.frame.this is not None:
                with suppress(Unreadable):
                    objects.give_fixed_members(lo, lo.frame.this, owner)
            for node in function.parameters:
                with suppress(Unreadable):  # As in `MODULE(name, m) {`, a macro that we lack.
                    declared = typenames.describe(lo, node)
                    lo.scope.names[declared.name] = variables.bind(
                        lo, declared, opaque(declared.type, "", varying=True)
                    )

        lo.is_host, lo.entry, first = True, function, len(self.unit.closures)
        try:
            this = None if owner is None else storage.temporary(lo, owner)
            inlining.run(lo, function, _template_scope(lo, function, given), bind, this)
        except (statements.TooLarge, Unreadable):
            self._note_gap(
                self._reached_from(function), entry.name_site(self.unit, function).span, "this host function"
            )
        return first, lo

    def _note(
        self,
        lo: Lowering,
        evaluator: HostEvaluator,
        launched: set[object],
        operation: Operation,
        operands: list[Expr],
        facts: list[Expr],
    ) -> None:
        if isinstance(operation.subject, Request):
            self.requests.append((operation.subject, operands[0]))
        if isinstance(operation.subject, allocations.Allocation) and (symbol := symbol_of(operands[0])):
            self._allocated[symbol] = operands[1]
        if isinstance(operation.subject, clusters.Requested):
            self._cluster = constant(operands[0])
        tensor_maps.note(evaluator.maps, operation, operands)
        if not isinstance(site := operation.subject, LaunchSite):
            return
        cluster, self._cluster = self._cluster, (1, 1, 1)
        callee, grid, block, shared, *arguments = operands
        numbers = (getattr(each, "value", 0) for each in Knowledge(evaluator.definitions).alternatives(callee))
        for number in dict.fromkeys(filter(None, numbers)):
            launched.add(number)
            known = [*facts, build.binary("==", U64, callee, Const(number))]
            for closure in self.unit.closures[number - 1 : number]:
                for kernel, scope in self._instantiated(lo, closure, site):
                    launch = Launch(
                        site, kernel, scope, grid, block, shared, arguments, known, evaluator.definitions, callee
                    )
                    launch.is_guess = self._is_guessing
                    passed = list(filter(None, map(symbol_of, walk(arguments))))
                    launch.maps, launch.cluster = tensor_maps.passed(evaluator.maps, passed), cluster
                    passed += [symbol_of(each.address) or "" for each in launch.maps.values()]
                    launch.allocations = {name: self._allocated[name] for name in passed if name in self._allocated}
                    self.launches.append(launch)

    def _instantiated(self, lo: Lowering, closure: Closure, site: LaunchSite) -> list[tuple[Function, Scope]]:
        """A loop reaches one launch many times."""
        key = id(closure), site
        if key not in self._instances:
            self._instances[key] = list(instantiated(lo, closure, site.call))
        return self._instances[key]

    def _note_named(self, lo: Lowering, closures: list[Closure]) -> None:
        for closure in closures:
            if closure.arguments and closure.name in self._kernel_names:
                self.named += [each for each in instantiated(lo, closure, None) if each[0].node.id in self._kernels]

    def _reached_from(self, function: Function) -> set[str]:
        """The names of the kernels that it may lead to."""
        found, more = set[str](), self._tokens(function.node) & self._names
        while more := more - found:
            found |= more
            more = frozenset().union(*[self._uses.get(name, ()) for name in more]) & self._names
        return found & self._kernel_names

    def _note_gap(self, kernels: Set[str], span: Span, what: str) -> None:
        for name in kernels:
            self.gaps.setdefault(name, {})[span] = what

    def _note_limit(self, function: Function) -> None:
        what = f"all the launches that this leads to (the limit is {MAX_HOST_STATEMENTS:,} statements)"
        self._note_gap(self._reached_from(function), entry.name_site(self.unit, function).span, what)

    def is_idle(self, lo: Lowering, statement: Node) -> bool:
        """Most statements only log or call the runtime, and their arguments are not worth lowering."""
        tokens = lo.document.tokens(statement)
        return lo.scope.find(tokens[0]) is None and _EFFECTS.isdisjoint(tokens) and self._names.isdisjoint(tokens)

    def without_kernels(self, overloads: tuple[Function, ...]) -> tuple[Function, ...]:
        return tuple([each for each in overloads if each.node.id not in self._kernels])

    def follows(self, lo: Lowering, function: Function, scope: Scope, made: Call) -> bool:
        """Whether a call from the host may bear on a launch."""
        node, spent = function.node, self.unit.statements + lo.statements
        has_closure = any(isinstance(argument.type, Closure) for argument in made.arguments)
        if has_closure or not self._names.isdisjoint(self._tokens(node)):
            constants = [
                each.expr.value for each in made.arguments if isinstance(each, Value) and isinstance(each.expr, Const)
            ]
            key = node.id, scope.instances, *constants
            is_repeat = self._calls.setdefault(key, (lo.entry, made.node.id)) != (lo.entry, made.node.id)
            self._followed.add(node.id)
            if self._elsewhere and any(
                (function.name, *scope.instance[:count]) in self._elsewhere
                for count in range(1, len(scope.instance) + 1)
            ):
                return False
            if self._is_guessing and lo.statements > MAX_GUESSED_STATEMENTS and not lo.settings.values:
                return False
            if spent > MAX_HOST_STATEMENTS:
                self._note_limit(function)
            return spent <= (MAX_REPEATED_STATEMENTS if is_repeat and not has_closure else MAX_HOST_STATEMENTS)
        if not self._mapping.isdisjoint(self._tokens(node)):
            return spent <= MAX_HOST_STATEMENTS
        has_reference = any(b"&" in (parameter.text or b"") for parameter in function.parameters)
        is_small = node.end_byte - node.start_byte < MAX_HELPER_BYTES and spent <= MAX_HOST_STATEMENTS
        return is_small and (has_reference or not made.is_statement or made.receiver is not None)


def _instantiation(closure: Closure) -> tuple[object, ...]:
    return closure.name, *map(templates.identity, closure.arguments or ())


def _template_scope(lo: Lowering, function: Function, given: Arguments) -> Scope:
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
            bound[name] = template_guess(lo, name) or Unknown(name)
    return templates.bind(lo, function.template, function.scope, given, bound) or function.scope


def call_arguments(lo: Lowering, host: Host, made: Call) -> None:
    """A function that we do not have is taken to call the functions that it is given, as dispatch macros do."""
    for argument in made.arguments:
        if isinstance(closure := argument.type, Closure):
            host.hand_over(closure)
            if closure.name == "lambda":
                overloads.overloaded(lo, closure.functions, Call("lambda", made.node, made.site, [], []))
