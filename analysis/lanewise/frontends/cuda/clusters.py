"""Thread block clusters: their size, a block's place in one, and addresses in the other blocks."""

from contextlib import suppress
from functools import partial, reduce

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Value, opaque
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.cuda import steps, types
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO, known
from lanewise.ir.nodes import Builtin, Const, Declare, Expr, Read, Variable
from lanewise.ir.pipelines import ClusterBarrier, InBlock
from lanewise.ir.sites import Site
from lanewise.ir.types import U32

ATTRIBUTE = "__cluster_dims__"
_SIZE = "clusterDim"
_times, _plus = partial(build.binary, "*", U32), partial(build.binary, "+", U32)


class Requested:
    """The subject of an `Operation` just before a launch, whose operand is the size that its attributes give."""


def size_of(lo: Lowering, kernel: Function, launched: object) -> tuple[int, int, int] | None:
    """`launched`: what the host gives, if that is a constant."""
    written = qualifiers(lo.document, kernel.node).get(ATTRIBUTE)
    sides = launched if isinstance(launched, tuple) else None
    if written:
        sides = None
        with suppress(Unreadable):
            sides = (*[known(expressions.constant(lo, each)) for each in written], 1, 1)[:3]
    return sides if sides and all(sides) else None


def attribute(lo: Lowering, name: str) -> Local | None:
    """All of the host's `cudaLaunchAttribute`s have one `clusterDim`: it sets that before the launch that takes it."""
    if not lo.is_host or name != _SIZE:
        return None
    variable = _requested(lo)
    if variable is None:
        lo.prologue.append(Declare(variable := Variable(_SIZE, types.DIM3), types.dim3([]).expr))
    return Local(types.DIM3, variable)


def note_request(lo: Lowering, site: Site) -> None:
    """Attributes that we cannot read may hold a size."""
    variable, is_named = _requested(lo), _SIZE in lo.document.vocabulary
    if variable or is_named:
        lo.operation(site, Requested(), Read(variable) if variable else opaque(types.DIM3, "").expr)


def _requested(lo: Lowering) -> Variable | None:
    return next(
        (each.variable for each in lo.prologue if isinstance(each, Declare) and each.variable.name == _SIZE), None
    )


def _sides(lo: KernelEmitter, site: Site) -> list[Expr]:
    if lo.launch.cluster is None:
        storage.halt(lo, "nothing here gives the size of its cluster: give it with --cluster", site)
        return [opaque(U32, "the size of the cluster").expr] * 3
    return list(map(Const, lo.launch.cluster))


def special(lo: KernelEmitter, site: Site, register: str) -> list[Expr] | None:
    """PTX's register of this name, for each of its axes."""
    if register not in (
        "cluster_ctaid",
        "cluster_nctaid",
        "clusterid",
        "nclusterid",
        "cluster_ctarank",
        "cluster_nctarank",
    ):
        return None
    sides = _sides(lo, site)
    if register.startswith("cluster_n"):
        return sides if register.endswith("id") else [reduce(_times, sides)]
    wholes = [Builtin("group_id", axis) for axis in range(3)]
    if register == "nclusterid":
        wholes = list(lo.grid_size or [Builtin("group_count", axis) for axis in range(3)])  # type: ignore[arg-type]
    sign = "/" if register.endswith("clusterid") else "%"
    x, y, z = (
        ZERO if sign == "%" and known(Value(side, U32)) == 1 else build.binary(sign, U32, whole, side, site)
        for whole, side in zip(wholes, sides, strict=True)
    )
    return [_plus(x, _times(sides[0], _plus(y, _times(sides[1], z))))] if register.endswith("rank") else [x, y, z]


def in_block(lo: KernelEmitter, site: Site, address: Value, rank: Expr) -> Value:
    """To the quick run, it is a pointer to nothing that it follows."""
    require_size(lo, site)
    mapped = Value(steps.node(lo, site, InBlock, address.type, address.expr, rank), address.type)
    return storage.obscured(lo, mapped, "an address in another block", varying=True)


def require_size(lo: KernelEmitter, site: Site) -> None:
    _sides(lo, site)


def barrier(lo: KernelEmitter, site: Site, *halves: str, is_relaxed: bool = False) -> Value:
    for half in halves:
        steps.emit(lo, site, ClusterBarrier, half=half, is_relaxed=is_relaxed)
    return NOTHING


_HALVES = {"sync": ("arrive", "wait"), "barrier_arrive": ("arrive",), "barrier_wait": ("wait",)}
_REGISTERS = {"block_rank": "cluster_ctarank", "num_blocks": "cluster_nctarank"}
_REGISTERS |= {"block_index": "cluster_ctaid", "dim_blocks": "cluster_nctaid"}


def method(lo: Lowering, call: Call) -> Value | None:
    """Of a `cluster_group`."""
    if call.name in _HALVES:
        barrier(lo, call.site, *_HALVES[call.name])
        return Value(ZERO, U32)
    if call.name == "map_shared_rank":
        return _map_rank(lo, call)
    if call.name in ("size", "num_threads", "thread_rank"):
        blocks = _register("cluster_ctarank" if call.name == "thread_rank" else "cluster_nctarank")(lo, call)
        assert isinstance(blocks, Value)
        own = Builtin("local_index") if call.name == "thread_rank" else ZERO
        return Value(_plus(_times(blocks.expr, inputs.lanes(lo.sizes)), own), U32)
    found = _register(_REGISTERS[call.name])(lo, call) if call.name in _REGISTERS else None
    return found if isinstance(found, Value) else None


def _map_rank(lo: Lowering, call: Call) -> Value:
    return in_block(lo, call.site, value_at(lo, call, 0), value_at(lo, call, 1, U32).expr)


def _register(name: str, axis: int | None = None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        numbers = special(lo, call.site, name) or []
        return (
            Value(numbers[axis or 0], U32)
            if len(numbers) == 1 or axis is not None
            else Value(build.make(numbers), types.DIM3)
        )

    return lower


FUNCTIONS: dict[str, Intrinsic] = {
    "__clusterRelativeBlockRank": _register("cluster_ctarank"),
    "__clusterSizeInBlocks": _register("cluster_nctarank"),
    "__clusterRelativeBlockIdx": _register("cluster_ctaid"),
    "__clusterDim": _register("cluster_nctaid"),
    "__clusterIdx": _register("clusterid"),
    "__clusterGridDimInClusters": _register("nclusterid"),
    **{f"get_sreg_{name}": _register(name) for name in ("cluster_ctarank", "cluster_nctarank")},
    **{
        f"get_sreg_{name}_{letter}": _register(name, axis)
        for name in ("cluster_ctaid", "cluster_nctaid", "clusterid", "nclusterid")
        for axis, letter in enumerate("xyz")
    },
    "__cluster_map_shared_rank": _map_rank,
    **dict.fromkeys(
        ("__cluster_barrier_arrive", "__cluster_barrier_arrive_relaxed", "barrier_cluster_arrive"),
        lambda lo, call: barrier(lo, call.site, "arrive", is_relaxed="relaxed" in call.name),
    ),
    **dict.fromkeys(
        ("__cluster_barrier_wait", "barrier_cluster_wait"), lambda lo, call: barrier(lo, call.site, "wait")
    ),
}
