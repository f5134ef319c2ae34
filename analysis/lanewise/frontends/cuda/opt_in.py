"""Above 48 KiB, or 8 blocks a cluster, a launch fails unless the host has asked with `cudaFuncSetAttribute`."""

from functools import cache, partial

from msgspec import Struct

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Closure, Function, Pack
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.frontends.cfamily.walkers import templates
from lanewise.frontends.cuda import clusters
from lanewise.frontends.cuda.launches import begins_launch
from lanewise.frontends.instancing.launch import Launch
from lanewise.frontends.instancing.spellings import is_known
from lanewise.frontends.instancing.symbolic import constant
from lanewise.ir.build import ZERO
from lanewise.ir.nodes import Expr
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, S64

FUNCTION = "cudaFuncSetAttribute"
_ATTRIBUTE = "cudaFuncAttributeMaxDynamicSharedMemorySize"
_LARGE_CLUSTERS = "cudaFuncAttributeNonPortableClusterSizeAllowed"


class Request(Struct, eq=False):
    """The subject of an `Operation` whose operand is the number of bytes."""

    kernel: Closure
    site: Site  # Where the kernel is named.
    may_allow_clusters: bool


def request(lo: Lowering, call: Call) -> Value:
    call.need(3)
    if isinstance(kernel := call.arguments[0].type, Closure):
        is_named = (word := lo.word(call.nodes[1])).startswith("cudaFuncAttribute")
        size = ZERO if is_named and word != _ATTRIBUTE else value_at(lo, call, 2, S64).expr
        lo.operation(call.site, Request(kernel, lo.site(call.nodes[0]), word == _LARGE_CLUSTERS or not is_named), size)
    return opaque(S32, "an error code", varying=True)


def settle(unit: Unit, launches: list[Launch], requests: list[tuple[Request, Expr]]) -> None:
    """Gives each launch the most that was asked for its kernel, if no code that we have not seen can have asked."""
    in_sight = cache(partial(_is_in_sight, unit, {each.site for each, _ in requests}))
    has_clusters = clusters.ATTRIBUTE in unit.document.vocabulary
    allowed = {each.kernel.name for each, _ in requests if each.may_allow_clusters}
    for launch in launches:
        launch.is_portable = has_clusters and launch.kernel.name not in allowed and in_sight(launch.kernel)
        if constant(launch.shared) != 0 and in_sight(launch.kernel):
            asked = [constant(size) for each, size in requests if _may_name(unit, each.kernel, launch)]
            sizes = [size for size in asked if isinstance(size, int)]
            launch.opted_in = max(sizes, default=0) if len(sizes) == len(asked) else None


def _is_in_sight(unit: Unit, requests: set[Site], kernel: Function) -> bool:
    """No header declares it for other files, and it is named only to be declared, launched, or in these requests."""
    document = unit.document
    declarations = [entry.name_site(unit, each) for each in (kernel, kernel.prototype) if each is not None]
    if any(site.span.file is not unit.request.file for site in declarations):
        return False
    if any(kernel.name in span.text for span in document.expansion.inactive):
        return False
    tokens, known = document.source.tokens, [range(*document.token_range(site)) for site in (*declarations, *requests)]
    mentions = (at for at, token in enumerate(tokens) if token == kernel.name)
    return all(begins_launch(tokens, at) or any(at in places for places in known) for at in mentions)


def _may_name(unit: Unit, closure: Closure, launch: Launch) -> bool:
    template = launch.kernel.template
    names = templates.parameter_names(unit.document, template) if template else []
    pairs = zip(closure.arguments or (), [launch.scope.names.get(name) for name in names], strict=False)
    differ = any(
        is_known(one) and is_known(other) and templates.identity(one) != templates.identity(other)
        for one, other in pairs
    )
    return closure.name == launch.kernel.name and (
        not differ or any(isinstance(each, Pack) for each in launch.scope.names.values())
    )
