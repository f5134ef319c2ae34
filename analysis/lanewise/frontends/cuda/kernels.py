"""Chooses what to analyse: the distinct launches, and the kernels that nothing launches."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import astuple, replace

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.cfamily.walkers import templates
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.cuda.launches import begins_launch
from lanewise.frontends.cuda.respellings import is_unknown_macro
from lanewise.frontends.instancing import blocks, spellings
from lanewise.frontends.instancing.budget import Key, Uses, among_others, identity_of
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.instancing.launch import Launch, is_marked
from lanewise.frontends.instancing.spellings import is_known, template_setting
from lanewise.frontends.instancing.symbolic import constant
from lanewise.ir.fingerprints import fingerprint
from lanewise.ir.nodes import Const, Opaque

MAX_ARGUMENT_SETS = 3  # With more, as from a loop over sizes, the arguments that differ are left open.
LARGE_SIZE = 2048  # Past this, a pipeline is first run with a smaller one.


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
    identities = [identity_of(unit, each.kernel, each.scope) for each in found]
    sizes = {
        (identity, constant(each.launch.block)) for identity, each in zip(identities, found, strict=True) if each.launch
    }
    counts, seen = Counter(identity for identity, _ in sizes), set(identities)
    for identity, each in zip(identities, found, strict=True):
        each.has_other_blocks = counts[identity] > 1
    for kernel, scope in uses.named:
        identity = identity_of(unit, kernel, scope)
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


def _distinct(unit: Unit, launches: list[Launch]) -> Iterator[Launch]:
    launches = list(_without_repeats(launches))
    forks = [fork for launch in launches for fork in blocks.sized(unit, launch)]
    reached = {launch.kernel for launch in forks}
    # Where the settings break the host's own conditions, the kernel is still wanted with them.
    forks += [
        fork for each in launches if each.kernel not in reached for fork in blocks.sized(unit, replace(each, facts=[]))
    ]
    identities = {launch: identity_of(unit, launch.kernel, launch.scope) for launch in forks}
    with_size = {(each.site.site, identities[each]) for each in forks if isinstance(each.block, Const)}
    alike: dict[Key, dict[Key, Launch]] = {}
    for launch, identity in sorted(identities.items(), key=lambda each: not each[0].maps):  # A loop may lose them.
        # One way to a launch, or one call that leads there, may fix a block that another leaves to an argument.
        if isinstance(launch.block, Const) or (launch.site.site, identity) not in with_size or launch.is_cut_short:
            key = identity, constant(launch.block), constant(launch.shared)
            alike.setdefault(key, {}).setdefault(tuple(map(constant, launch.arguments)), launch)
    return (launch for group in alike.values() for launch in _thinned(group))


def _without_repeats(launches: list[Launch]) -> Iterator[Launch]:
    """A loop that times a kernel makes the very same launch hundreds of times, and each would be sized."""
    seen: set[object] = set()
    for launch in launches:
        common = tuple(map(id, (launch.site, launch.kernel, launch.scope, launch.definitions)))
        key = common, fingerprint([each for each in astuple(launch) if id(each) not in common]) or launch
        if key not in seen:
            seen.add(key)
            yield launch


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


def with_open_sizes(instance: Instance) -> Instance | None:
    """None: the host passes no large number."""
    if (launch := instance.launch) is None:
        return None
    are_large = [isinstance(number := constant(each), int) and number > LARGE_SIZE for each in launch.arguments]
    arguments = [
        Opaque((), "") if is_large else each for each, is_large in zip(launch.arguments, are_large, strict=True)
    ]
    return replace(instance, launch=replace(launch, arguments=arguments, allocations={})) if any(are_large) else None


def _thinned(group: dict[Key, Launch]) -> list[Launch]:
    launches = list(group.values())
    if len(launches) <= MAX_ARGUMENT_SETS:
        return launches
    first, unknown = launches[0], Opaque((), "")
    columns = zip(*group, strict=False)
    arguments = [
        given if len(set(column)) == 1 else unknown for given, column in zip(first.arguments, columns, strict=False)
    ]
    return [replace(first, grid=unknown, arguments=arguments, facts=[], allocations={})]
