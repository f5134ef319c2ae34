"""Turns launches, and kernels that nothing launches, into programs."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import TypeAlias

from msgspec import Struct

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry, expressions, folding, literals, templates, typenames, variables
from lanewise.frontends.cfamily.evaluation import arguments_in, substitute
from lanewise.frontends.cfamily.language import Declared
from lanewise.frontends.cfamily.problems import listed
from lanewise.frontends.cfamily.scopes import Entity, Function, Scope
from lanewise.frontends.cfamily.state import Lowering, Unit
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values import ONE, ZERO, Memory, Value, fixed, known
from lanewise.frontends.cuda.host import Host, Launch, template_setting
from lanewise.ir.nodes import Argument, Assume, Binary, Builtin, Conditional, Const, Convert, Expr, Make, Opaque
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import BOOL, U32, Array, Pointer, Scalar, Unknown

MAX_PROGRAMS = 96
MAX_STATEMENTS = 20_000
MAX_ARGUMENT_SETS = 3  # With more, as from a loop over sizes, the arguments that differ are left open.
MAX_FORKS = 4

DIALECT = Dialect(
    workgroup_barrier="__syncthreads();", subgroup_barrier="__syncwarp();", subgroup_noun="warp", api="cuda"
)
_TEMPLATE_LIBRARY = re.compile(r".(cute|cutlass)/")
_Key: TypeAlias = tuple[object, ...]


class Instance(Struct):
    kernel: Function
    scope: Scope
    launch: Launch | None = None


def find_kernels(unit: Unit) -> list[Function]:
    return [
        function for function in unit.functions if "__global__" in typenames.qualifiers(unit.document, function.node)
    ]


def instances(unit: Unit, kernels: list[Function], host: Host) -> list[Instance]:
    launches = [fork for launch in host.walk() for fork in _forks(_with_known_values(unit, launch))]
    # A launch whose block is not known adds nothing to one of the same kernel whose block is.
    sized = {launch.site.kernel for launch in launches if isinstance(launch.block, Const)}
    launches = [launch for launch in launches if isinstance(launch.block, Const) or launch.site.kernel not in sized]
    alike: dict[_Key, dict[_Key, Launch]] = {}
    for launch in launches:
        site = launch.site
        bound = [site.scope.names.get(name) for name in _template_names(unit, site.kernel)]
        key = (
            site.kernel.node.id,
            *[templates.identity(item) for item in bound],
            _constant(launch.block),
            _constant(launch.shared),
        )
        alike.setdefault(key, {}).setdefault(tuple(map(_constant, launch.arguments)), launch)
    found = [
        Instance(launch.site.kernel, launch.site.scope, launch)
        for group in alike.values()
        for launch in _thinned(group)
    ]
    launched = {instance.kernel.node.id for instance in found}
    for kernel in kernels:
        if kernel.node.id not in launched and unit.document.site(kernel.node).span.file.path == unit.request.file.path:
            found.append(Instance(kernel, kernel.scope))
    return found


def programs(unit: Unit, found: list[Instance], build: Callable[[Instance, Lowering], Program | None]) -> list[Program]:
    """The first instantiation of each kernel comes before any kernel's second, in case there are too many."""
    counts: Counter[Function] = Counter()
    ranked = []
    for instance in found:
        counts[instance.kernel] += 1
        ranked.append((counts[instance.kernel], instance))
    built: list[Program] = []
    hopeless: set[Function] = set()
    start, left_out = unit.statements, []
    for rank, instance in sorted(ranked, key=lambda pair: pair[0]):
        if instance.kernel in hopeless:
            continue
        if rank > 1 and (len(built) >= MAX_PROGRAMS or unit.statements - start > MAX_STATEMENTS):
            left_out.append(instance.kernel)
            continue
        program = entry.settled(unit, partial(build, instance))
        built += [program] if program else []
        if program is None or not program.workgroup_size_known:
            hopeless.add(instance.kernel)
    if left_out:
        limits = f"the limits for a file are {MAX_PROGRAMS}, and {MAX_STATEMENTS:,} statements"
        name = declared_name(left_out[0].declarator) or left_out[0].node
        unit.problems.unread[unit.document.site(name).span] = (
            f"{len(left_out)} of {len(found)} instantiations ({limits})"
        )
    return sorted(built, key=lambda program: program.site.start)


def _template_names(unit: Unit, kernel: Function) -> list[str]:
    return [] if kernel.template is None else templates.parameter_names(unit.document, kernel.template)


def _constant(expr: Expr) -> object:
    return expr.value if isinstance(expr, Const) else None


def _replaced(launch: Launch, replacements: dict[object, Expr]) -> Launch:
    change = partial(substitute, replacements=replacements)
    arguments, facts = list(map(change, launch.arguments)), list(map(change, launch.facts))
    return Launch(launch.site, change(launch.grid), change(launch.block), change(launch.shared), arguments, facts)


def _with_known_values(unit: Unit, launch: Launch) -> Launch:
    """Under `case 64:`, what was switched on is 64; and what the settings give the kernel, the host had too."""
    equal: dict[object, Expr] = {}
    for parameter, given in zip(launch.site.kernel.parameters, launch.arguments, strict=False):
        name = declared_name(parameter.child_by_field_name("declarator"))
        number = literals.setting(unit.request.settings.values.get(unit.document.word(name or parameter), ""))
        source = given.operand if isinstance(given, Convert) else given
        if isinstance(source, Argument) and isinstance(number, int):
            equal[source.name] = Const(number)
    for fact in launch.facts:
        match fact:
            case Binary("==", _, Argument(symbol) | Convert(Argument(symbol)), Const() as value):
                equal[symbol] = value
    return _replaced(launch, equal) if equal else launch


def _forks(launch: Launch, depth: int = 0) -> Iterator[Launch]:
    """One launch for each block size that the host chooses between."""
    sizes = launch.block.items if isinstance(launch.block, Make) else ()
    inner = [size.operand if isinstance(size, Convert) else size for size in sizes]
    choice = next((size for size in inner if isinstance(size, Conditional)), None)
    if choice is None or depth == MAX_FORKS:
        yield launch
        return
    for outcome, fact in ((ONE, choice.condition), (ZERO, folding.unary("!", BOOL, choice.condition))):
        fork = _replaced(launch, {choice.condition: outcome})
        fork.facts.append(fact)
        yield from _forks(fork, depth + 1)


def _thinned(group: dict[_Key, Launch]) -> list[Launch]:
    launches = list(group.values())
    if len(launches) <= MAX_ARGUMENT_SETS:
        return launches
    first, unknown = launches[0], Opaque((), "")
    columns = zip(*group, strict=False)
    arguments = [
        given if len(set(column)) == 1 else unknown for given, column in zip(first.arguments, columns, strict=False)
    ]
    return [Launch(first.site, unknown, first.block, first.shared, arguments, [])]


class Builder:
    """Lowers one instance."""

    def __init__(self, instance: Instance, lo: Lowering) -> None:
        self.lo, self.kernel, self.launch = lo, instance.kernel, instance.launch
        self.name_span = lo.site(declared_name(self.kernel.declarator) or self.kernel.node).span
        self.is_changed = False  # The settings replace a template argument that the host's sizes may follow from.
        self.scope = self._template_scope(instance.scope)

    def program(self) -> Program | None:
        lo, kernel = self.lo, self.kernel
        if self.scope is None:
            return None
        lo.subgroup_size = 32
        lo.workgroup_size = lo.within(self.scope, self._block)
        name = kernel.name
        if kernel.template is not None and kernel.template.named_child_count:
            name += f"<{', '.join(map(templates.spelled, templates.bound_arguments(lo, kernel.template, self.scope)))}>"
        size_site = self.launch.site.block if self.launch and lo.settings.workgroup_size is None else None
        return entry.program(lo, kernel, DIALECT, name=name, scope=self.scope, bind=self._bind, size_site=size_site)

    def _template_scope(self, launched: Scope) -> Scope | None:
        """The launch's template arguments, under those that the settings give."""
        lo, parameters = self.lo, self.kernel.template
        if parameters is None:
            return launched
        bound: dict[str, Entity] = {}
        for name in templates.parameter_names(lo.document, parameters):
            found = launched.names.get(name) if self.launch else None
            if (isinstance(found, Value) and isinstance(found.expr, Opaque)) or type(found) is Unknown:
                found = None
            given = template_setting(lo, name)
            self.is_changed |= bool(given and found) and templates.identity(given) != templates.identity(found)
            if (chosen := given or found) is not None:
                bound[name] = chosen
        scope = templates.bind(lo, parameters, self.kernel.scope, (), bound)
        if scope is None and any(_TEMPLATE_LIBRARY.match(include.header) for include in lo.document.expansion.includes):
            lo.problems.unread[self.name_span] = f"`{self.kernel.name}`, which is built on CuTe or CUTLASS"
        elif scope is None:
            items = zip(templates.parameter_names(lo.document, parameters), parameters.named_children, strict=True)
            lacking = [name for name, node in items if name not in bound and templates.default_of(node) is None]
            clause = f"no launch gives `{self.kernel.name}` its template arguments: "
            clause += f"give {listed(lacking or list(bound))} with --set"
            for name in lacking or bound:
                lo.problems.needs[Missing("set", name)] = self.name_span, clause
        return scope

    def _block(self) -> tuple[Expr, ...]:
        lo = self.lo
        if (given := entry.given_workgroup_size(lo)) is not None:
            return given
        if self.launch and isinstance(block := self.launch.block, Const) and isinstance(block.value, tuple):
            return tuple(map(Const, block.value))
        bounds = typenames.qualifiers(lo.document, self.kernel.node).get("__launch_bounds__")
        threads = known(expressions.constant(lo, bounds[0])) if bounds else None
        sides = self.launch.block.items if self.launch and isinstance(self.launch.block, Make) else ()
        numbers = [known(Value(side, U32)) for side in sides]
        if threads and numbers.count(None) == 1 and (others := prod(filter(None, numbers))) <= threads:
            return tuple([Const(number or threads // others) for number in numbers])
        if threads and b"threadIdx . y" not in (self.kernel.node.text or b""):
            return Const(threads), ONE, ONE
        reason = "its launch does not fix one" if self.launch else "nothing here launches it"
        clause = f"`{self.kernel.name}` needs a block size, and {reason}: give it with --workgroup-size"
        lo.problems.needs.setdefault(Missing("workgroup-size"), (self.name_span, clause))
        return (Opaque((), "the block's size"),) * 3

    def _bind(self) -> None:
        lo = self.lo
        parameters = [typenames.describe(lo, node) for node in self.kernel.parameters]
        for parameter in parameters:
            if isinstance(parameter.type, Array):
                parameter.type = Pointer(parameter.type.element)
        values = [variables.host_input(lo, parameter.name, parameter.type, parameter.node) for parameter in parameters]
        if self.launch is not None:
            self._apply_launch(self.launch, values)
        for parameter, value in zip(parameters, values, strict=True):
            lo.scope.names[parameter.name] = variables.bind(lo, parameter, value)

    def _apply_launch(self, launch: Launch, values: list[Value]) -> None:
        """Restates what the host computes in terms of the kernel's own arguments."""
        own: dict[object, Expr] = {}
        pairs = [
            (at, given)
            for at, given in enumerate(launch.arguments[: len(values)])
            if isinstance(values[at].type, Scalar)
        ]
        for at, given in pairs:
            source, type = given.operand if isinstance(given, Convert) else given, values[at].type
            if isinstance(source, Argument) and isinstance(type, Scalar) and type.kind != "float":
                own.setdefault(source.name, folding.convert(values[at].expr, type, source.type))

        def restated(expr: Expr) -> Expr | None:
            return substitute(expr, own) if arguments_in(expr) <= own.keys() else None

        is_overridden = False
        for at, given in pairs:
            value, type = restated(given), values[at].type
            if isinstance(values[at].expr, Const):
                is_overridden |= isinstance(given, Const) and given.value != known(values[at])
            elif isinstance(value, Const) and isinstance(type, Scalar):
                values[at] = fixed(Const(folding.converted(value.value, type)), type)
            elif isinstance(value, Binary) and isinstance(type, Scalar) and type.kind != "float":
                values[at] = Value(folding.convert(value, value.type, type), type)
        if is_overridden or self.is_changed or self.lo.settings.workgroup_size is not None:
            return
        grid = [restated(folding.extract(launch.grid, Const(axis), pure=True)) for axis in range(3)]
        self.lo.grid_size = tuple([size or Builtin("group_count", axis) for axis, size in enumerate(grid)])
        conditions = [Binary("<", U32, Builtin("group_id", axis), size) for axis, size in enumerate(grid) if size]
        facts = [fact for fact in map(restated, launch.facts) if fact is not None and not isinstance(fact, Const)]
        self.lo.out += map(Assume, [*facts, *conditions])

    def dynamic_shared(self, declared: Declared) -> Memory:
        """Every `extern __shared__` array begins at the same address."""
        lo, launch = self.lo, None if self.is_changed else self.launch
        size = lo.settings.dynamic_shared_bytes
        if size is None and launch is not None:
            size = known(Value(launch.shared, U32))
            declared.dimensions = (launch.site.shared, *declared.dimensions) if launch.site.shared else ()
        else:
            declared.dimensions = ()
        if size is None:
            clause = f"overruns of `{declared.name}` go unchecked without its size: set `dynamic-shared-bytes`"
            lo.problems.needs.setdefault(Missing("dynamic-shared-bytes"), (lo.site(declared.node).span, clause))
        place = variables.shared(lo, declared, "dynamic", size=size)
        assert place.region is not None
        place.region.dynamic, place.region.size = True, size
        return place
