"""Chooses what to analyse: the distinct launches, and the kernels that nothing launches."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from msgspec import Struct

from lanewise.frontends.cfamily import entry, folding, literals, templates, typenames
from lanewise.frontends.cfamily.evaluation import substitute
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.state import Lowering, Unit
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values import ONE, ZERO
from lanewise.frontends.cuda.host import Host, Launch
from lanewise.ir.nodes import Argument, Binary, Conditional, Const, Convert, Expr, Make, Opaque
from lanewise.ir.program import Program
from lanewise.ir.types import BOOL

MAX_PROGRAMS = 96
MAX_STATEMENTS = 20_000
MAX_ARGUMENT_SETS = 3  # With more, as from a loop over sizes, the arguments that differ are left open.
MAX_FORKS = 4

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
    sides = launch.block.items if isinstance(launch.block, Make) else ()
    for side, size in zip(sides, unit.request.settings.workgroup_size or (), strict=False):
        if isinstance(source := side.operand if isinstance(side, Convert) else side, Argument):
            equal.setdefault(source.name, Const(size))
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
