"""Chooses what to analyse: the distinct launches, and the kernels that nothing launches."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily import templates
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.walker import Walker
from lanewise.frontends.cuda import blocks, spellings
from lanewise.frontends.cuda.host import template_setting
from lanewise.frontends.cuda.instances import Instance
from lanewise.frontends.cuda.launches import Launch, begins_launch, is_known, is_marked
from lanewise.frontends.cuda.open_blocks import Inference
from lanewise.frontends.cuda.respellings import is_unknown_macro
from lanewise.frontends.cuda.symbolic import constant
from lanewise.frontends.problems import Problems
from lanewise.ir.nodes import Barrier, Const, Opaque, Operation
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.source.spans import Span

MAX_STATEMENTS = 40_000  # For all the repeats in a file.
STATEMENTS_A_PROGRAM = 100  # What simulating even a small one is charged.
MAX_SAMPLE = 32  # Of a kernel whose instantiations could never all fit.
MAX_ARGUMENT_SETS = 3  # With more, as from a loop over sizes, the arguments that differ are left open.
LARGE_SIZE = 2048  # Past this, a pipeline is first run with a smaller one.

_Key: TypeAlias = tuple[object, ...]


class Uses(Struct):
    """What the host code does with the kernels."""

    launches: list[Launch]
    named: list[tuple[Function, Scope]]
    gaps: dict[str, dict[Span, str]]  # As in `Host`.


def find_kernels(unit: Unit) -> list[Function]:
    found = [function for function in unit.functions if is_marked(unit, function)]
    return found + list(_behind_macros(unit, set(found)))


def _behind_macros(unit: Unit, marked: set[Function]) -> Iterator[Function]:
    """Where a macro that we lack may stand for `__global__`: it is launched, or it has threads and nothing calls it."""
    document, mentions = unit.document, None
    for function in (each for each in unit.functions if each not in marked):
        head = document.head(function.node, function.declarator or function.node)
        if "void" not in head or "__device__" in head or not any(map(is_unknown_macro, head)):
            continue
        tokens = document.source.tokens
        mentions = mentions or Counter(tokens)
        uses = [at for at, token in enumerate(tokens) if token == function.name] if mentions[function.name] > 1 else []
        is_launched = any(begins_launch(tokens, at) for at in uses)
        has_threads = not {"threadIdx", "__shared__"}.isdisjoint(document.tokens(function.node))
        if is_launched or (has_threads and len(uses) <= 1 + (function.prototype is not None)):
            yield function


def instances(unit: Unit, kernels: list[Function], uses: Uses) -> list[Instance]:
    found = [Instance(launch.kernel, launch.scope, launch) for launch in _distinct(unit, uses.launches)]
    identities = [_identity(unit, each.kernel, each.scope) for each in found]
    sizes = {
        (identity, constant(each.launch.block)) for identity, each in zip(identities, found, strict=True) if each.launch
    }
    counts, seen = Counter(identity for identity, _ in sizes), set(identities)
    for identity, each in zip(identities, found, strict=True):
        each.has_other_blocks = counts[identity] > 1
    for kernel, scope in uses.named:
        identity = _identity(unit, kernel, scope)
        written = identity[: identity.index(None)] if None in identity else identity
        if not any(other[: len(written)] == written for other in seen):
            seen.add(identity)
            found.append(Instance(kernel, scope))
    by_kernel: dict[Function, list[Instance]] = {kernel: [] for kernel in kernels}
    for instance in found:
        by_kernel.setdefault(instance.kernel, []).append(instance)
    if (call := unit.request.settings.call) and call.kernel:
        name = call.kernel.partition("<")[0].strip()
        by_kernel = {kernel: own for kernel, own in by_kernel.items() if kernel.name == name} or by_kernel
    lo = Walker(unit)
    return among_others([each for kernel, own in by_kernel.items() for each in _chosen(lo, kernel, own)])


def among_others(found: list[Instance]) -> list[Instance]:
    is_alone = (
        sum(not (each.launch and isinstance(each.launch.block, Const)) or each.launch.is_block_given for each in found)
        < 2
    )
    return [replace(each, is_alone=is_alone) for each in found]


def _distinct(unit: Unit, launches: list[Launch]) -> Iterator[Launch]:
    forks = [fork for launch in launches for fork in blocks.sized(unit, launch)]
    reached = {launch.kernel for launch in forks}
    # Where the settings break the host's own conditions, the kernel is still wanted with them.
    forks += [
        fork for each in launches if each.kernel not in reached for fork in blocks.sized(unit, replace(each, facts=[]))
    ]
    identities = {launch: _identity(unit, launch.kernel, launch.scope) for launch in forks}
    with_size = {(each.site.site, identities[each]) for each in forks if isinstance(each.block, Const)}
    alike: dict[_Key, dict[_Key, Launch]] = {}
    for launch, identity in sorted(identities.items(), key=lambda each: not each[0].maps):  # A loop may lose them.
        # One way to a launch, or one call that leads there, may fix a block that another leaves to an argument.
        if isinstance(launch.block, Const) or (launch.site.site, identity) not in with_size or launch.is_cut_short:
            key = identity, constant(launch.block), constant(launch.shared)
            alike.setdefault(key, {}).setdefault(tuple(map(constant, launch.arguments)), launch)
    return (launch for group in alike.values() for launch in _thinned(group))


def _chosen(lo: Lowering, kernel: Function, found: list[Instance]) -> list[Instance]:
    """Of one kernel's instances: those that the settings select, if any, and one for all that lack arguments."""
    if (template := kernel.template) is not None:
        lo.take_settings(kernel.name)
        names = templates.parameter_names(lo.document, template)
        given = {name: templates.identity(value) for name in names if (value := template_setting(lo, name))}
        selected = [
            each
            for each in found
            if all(templates.identity(each.scope.names.get(name)) == value for name, value in given.items())
        ]
        found = selected or found
        lacking = [
            each
            for each in found
            if any(not is_known(each.scope.names.get(name)) for name in names if name not in given)
        ]
        whole = [each for each in found if each not in lacking]
        whole = whole or [Instance(kernel, scope) for scope in spellings.instantiated_by_settings(lo, kernel)]
        is_named = bool(whole) and whole[0] not in found
        found = (
            whole
            if is_named
            else whole + [each for each in lacking if not (whole and each.launch and each.launch.is_guess)][:1]
        )
    found = sorted(found, key=lambda each: not (each.launch and isinstance(each.launch.block, Const)))
    return found or [Instance(kernel, kernel.scope)]


def attempts(
    unit: Unit, found: list[Instance], uses: Uses, lower: Callable[[Instance, Lowering], Program | None]
) -> list[Attempt]:
    """In case there are too many: every kernel before any second instantiation, and those before any second launch."""
    found = found if unit.focus is None else _in_focus(unit, unit.focus, found)
    launches: Counter[object] = Counter()
    numbers: dict[Function, dict[object, int]] = {}
    ranked = []
    for instance in (each for each in found if _is_wanted(unit, each)):
        written = instance.written
        identity = (instance.kernel, written) if written else _identity(unit, instance.kernel, instance.scope)
        own = numbers.setdefault(instance.kernel, {})
        ranked.append((launches[identity], own.setdefault(identity, len(own)), identity, instance))
        launches[identity] += 1
    made: list[tuple[int, Attempt]] = []
    inference, lowered = Inference(unit, lower), list[tuple[Instance, Attempt]]()
    spent, strides, private = 0, dict[Function, int](), set[object]()
    for launch_number, number, identity, instance in sorted(ranked, key=lambda each: each[:2]):
        kernel, launch, start = instance.kernel, instance.launch, unit.statements - inference.statements
        if identity in private and not (launch and isinstance(launch.block, Const)):
            continue
        instance.is_repeat = bool(launch_number or number)
        instance.is_hopeless = launch_number > 0  # Another launch has shown more than an inferred one would.
        instance.is_past_budget = instance.is_repeat and (spent > MAX_STATEMENTS or number % strides[kernel] > 0)
        attempt = inference.attempt(instance)
        lowered.append((instance, attempt))
        cost = unit.statements - inference.statements - start + STATEMENTS_A_PROGRAM * (attempt.program is not None)
        spent += cost * instance.is_repeat
        count = len(numbers[kernel])
        strides.setdefault(kernel, 1 if cost * count < 2 * MAX_STATEMENTS else -(-count // MAX_SAMPLE) | 1)
        if attempt.program is not None and attempt.program.workgroup_size_known and _is_private(attempt.program):
            private.add(identity)
        if gaps := uses.gaps.get(kernel.name):
            is_whole = kernel.template is None or instance.scope is kernel.scope
            rest = attempt if is_whole else Attempt(f"{kernel.name}<...>", attempt.span, None, Problems())
            rest.problems.unread |= gaps
            made += [] if is_whole or instance.is_repeat else [(kernel.node.start_byte + 1, rest)]
        is_unused = launch.is_guess if launch else instance.scope is kernel.scope and not instance.written
        attempt.borrowed = is_unused and attempt.span.file.path != unit.request.file.path
        made.append((kernel.node.start_byte, attempt))
    for attempt, heir in list(inference.reconsidered(lowered)):
        heir.problems.unread |= attempt.problems.unread
        attempt.program, attempt.problems = heir.program, heir.problems
    return [attempt for _, attempt in sorted(made, key=lambda pair: pair[0])]


def _in_focus(unit: Unit, names: list[str], found: list[Instance]) -> list[Instance]:
    """One of the nearest kernel, or else one that has such a function as a template argument."""
    wanted = [each for each in found if _is_wanted(unit, each)]
    own = (each for name in names for each in wanted if each.kernel.name == name)
    given = (each for each in wanted if each.written and not set(names).isdisjoint(unit.document.tokens(each.written)))
    chosen = next(own, None) or next(given, None)
    names += [chosen.kernel.name] if chosen else []
    return [chosen] if chosen else []


def _is_wanted(unit: Unit, instance: Instance) -> bool:
    if instance.name:
        return unit.reception.tables.admits(instance.name)
    return instance.written is not None or spellings.is_wanted(unit, instance.kernel, instance.scope)


def with_open_sizes(instance: Instance) -> Instance | None:
    """None: the host passes no large number."""
    if (launch := instance.launch) is None:
        return None
    are_large = [isinstance(number := constant(each), int) and number > LARGE_SIZE for each in launch.arguments]
    arguments = [
        Opaque((), "") if is_large else each for each, is_large in zip(launch.arguments, are_large, strict=True)
    ]
    return replace(instance, launch=replace(launch, arguments=arguments, allocations={})) if any(are_large) else None


def _is_private(program: Program) -> bool:
    """Its threads have nothing to do with each other, so another block size can hide no fault."""
    return not program.memory.shared and not any(isinstance(node, (Barrier, Operation)) for node in walk(program.body))


def _identity(unit: Unit, kernel: Function, scope: Scope) -> _Key:
    names = [] if kernel.template is None else templates.parameter_names(unit.document, kernel.template)
    return kernel.node.id, *[templates.identity(scope.names.get(name)) for name in names]


def _thinned(group: dict[_Key, Launch]) -> list[Launch]:
    launches = list(group.values())
    if len(launches) <= MAX_ARGUMENT_SETS:
        return launches
    first, unknown = launches[0], Opaque((), "")
    columns = zip(*group, strict=False)
    arguments = [
        given if len(set(column)) == 1 else unknown for given, column in zip(first.arguments, columns, strict=False)
    ]
    return [replace(first, grid=unknown, arguments=arguments, facts=[], allocations={})]
