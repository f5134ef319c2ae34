"""Pairs each entry of the PTX with its kernel in the source, and with the launches of that instantiation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Class, Closure, Entity, Function, Pack, Scope, TemplateArgument
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.walkers import expressions, templates
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.instancing import spellings
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.instancing.launch import Launch
from lanewise.frontends.instancing.spellings import is_known, template_setting
from lanewise.frontends.instancing.symbolic import constant
from lanewise.frontends.ptx import module
from lanewise.frontends.ptx.signatures import Signature
from lanewise.ir.nodes import Opaque
from lanewise.ir.types import Pointer, Unknown
from lanewise.source.paths import identity
from lanewise.source.spans import Span

_Arguments = dict[str, object]  # The identities of those that are known, by their parameters' names.


class Symbol(Struct, eq=False):
    """An entry of the PTX."""

    function: module.Function
    signature: Signature
    name: str  # The PTX front end's.
    place: Span  # By its first `.loc`.


class Compiled(Instance, kw_only=True):
    symbol: Symbol
    name: str


def kernel_of(unit: Unit, symbol: Symbol, kernels: Sequence[Function]) -> Function | None:
    """Its line tells overloads and namespaces apart. None: we did not read its definition."""
    named = [each for each in kernels if each.name == symbol.signature.name]
    around = [each for each in named if _has_line(unit.document.site(each.node).span, symbol.place)]
    return next(iter(around), None) if len(named) > 1 else next(iter(named), None)


def _has_line(whole: Span, place: Span) -> bool:
    is_same_file = identity(whole.file.path) == identity(place.file.path)
    return is_same_file and whole.line <= place.line <= whole.file.position(whole.end)[0]


def paired(
    unit: Unit, kernel: Function, symbols: Sequence[Symbol], found: Sequence[Instance], launches: Sequence[Launch]
) -> list[Instance]:
    """`found` and `launches` are the kernel's. An instance that was not compiled stays, if it can be lowered."""
    lo = Walker(unit)
    lo.take_settings(kernel.name)
    names = templates.parameter_names(unit.document, kernel.template) if kernel.template else []
    given = {name: templates.identity(value) for name in names if (value := template_setting(lo, name))}
    known_in = partial(_known, names)
    made, left = list[Instance](), list(found)
    for number, symbol in enumerate(symbols):
        scope = _scope(lo, kernel, symbol.signature, Unknown(f"?{number}"))
        if not _agree(own := known_in(scope), given):
            continue
        alike = [each for each in found if _agree(own, known_in(each.scope) | given)]
        exact = [each for each in alike if len(known_in(each.scope) | given) == len(own) == len(names)]
        left = [each for each in left if each not in (exact or alike)]
        # Of launches that `--set` has changed, the sizes may be those of another instantiation.
        exact, alike = ([each for each in some if _agree(own, known_in(each.scope))] for some in (exact, alike))
        rivals = [each for each in launches if _agree(own, known_in(each.scope))]
        chosen = exact or [replace(each, launch=_in_common(each.launch, rivals)) for each in alike[:1]]
        name = spellings.spelled(unit, kernel, scope.names) if len(own) == len(names) else symbol.name
        made += [
            Compiled(kernel, scope, each.launch, has_other_blocks=each.has_other_blocks, symbol=symbol, name=name)
            for each in chosen or [Instance(kernel, scope)]
        ]
    return made + [each for each in left if not made or len(known_in(each.scope) | given) == len(names)]


def _scope(lo: Lowering, kernel: Function, signature: Signature, unknown: Unknown) -> Scope:
    if kernel.template is None:
        return kernel.scope
    arguments = tuple([_argument(lo, kernel, each) or unknown for each in signature.arguments])
    with suppress(Unreadable):
        if scope := templates.bind(lo, kernel.template, kernel.scope, arguments, {}):
            return scope
    scope = Scope(kernel.scope)
    scope.names |= dict.fromkeys(templates.parameter_names(lo.document, kernel.template), unknown)
    return scope


def _argument(lo: Lowering, kernel: Function, text: str) -> TemplateArgument | None:
    with suppress(Unreadable):
        if (node := lo.unit.extras.get(text)) is not None:
            closure = lo.within(kernel.scope, partial(expressions.operand, lo, node)).type
            if isinstance(closure, Closure) and closure.arguments and is_known(closure.arguments[0]):
                return closure.arguments[0]
    return None


def _known(names: Sequence[str], scope: Scope) -> _Arguments:
    return {name: templates.identity(each) for name in names if _is_whole(each := scope.names.get(name))}


def _is_whole(argument: Entity | None) -> bool:
    """Two classes of a library that we do not read may look alike, and so may all that is made of them."""
    return is_known(argument) and all(map(_is_whole, _parts(argument)))


def _parts(argument: Entity | None) -> Iterator[Entity]:
    if isinstance(argument, Pack | Class):
        yield from argument.items if isinstance(argument, Pack) else argument.arguments
    elif isinstance(argument, Pointer):
        yield argument.target


def _agree(one: _Arguments, other: _Arguments) -> bool:
    return all(other.get(name, value) == value for name, value in one.items())


def _in_common(launch: Launch | None, rivals: Sequence[Launch]) -> Launch | None:
    """Any of these may be the one that launches it."""
    if launch is None or len(rivals) <= 1:
        return launch
    unknown = Opaque((), "")
    block, shared = (
        getattr(launch, part) if len({constant(getattr(each, part)) for each in rivals}) == 1 else unknown
        for part in ("block", "shared")
    )
    cluster = launch.cluster if len({each.cluster for each in rivals}) == 1 else None
    return replace(
        launch, grid=unknown, block=block, shared=shared, cluster=cluster, arguments=[], facts=[], opted_in=None
    )
