"""Barriers, shuffles and votes: as plain functions, and through cooperative groups."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import intrinsics
from lanewise.frontends.cfamily.intrinsics import Intrinsic, exchange, value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import places, pointers, storage
from lanewise.frontends.cfamily.values.operands import AUTO, NOTHING, Operand, Special, Value, fixed, opaque
from lanewise.frontends.cuda.architectures import require
from lanewise.frontends.cuda.types import PLAIN
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO, known
from lanewise.ir.nodes import Barrier, Builtin, Const, Expr, Extract, Make, SubgroupOp, Unmodelled, WaitCopies
from lanewise.ir.operations import MaskedExchange
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S32, U32, Scope, Type

WARP = 32
FULL_MASK = 0xFFFFFFFF
_SHUFFLES = {"shfl": "shuffle", "shfl_xor": "shuffle_xor", "shfl_up": "shuffle_up", "shfl_down": "shuffle_down"}
_SCANS = {"reduce": "reduce", "inclusive_scan": "inclusive", "exclusive_scan": "exclusive"}
FUNCTORS = {"plus": "+", "multiplies": "*", "bit_and": "&", "bit_or": "|", "bit_xor": "^"}
FUNCTORS |= {"less": "min", "minimum": "min", "greater": "max", "maximum": "max"}


def group(kind: int | str) -> Special:
    """A tile of so many threads, or "block", "grid", "coalesced" or "other"."""
    return Special("thread group", 0, 1, (kind,))


_TYPES = {
    "block_tile_memory": Special("block_tile_memory", 1),
    "thread_block": group("block"),
    "grid_group": group("grid"),
    "coalesced_group": group("coalesced"),
    **dict.fromkeys(("thread_group", "cluster_group"), group("other")),
}


def is_group(type: Type) -> bool:
    return isinstance(type, Special) and type.name == "thread group"


def built_in_type(name: Foreign) -> Type | None:
    if name.name == "thread_block_tile" and name.arguments is None:
        return AUTO  # C++17 deduces its size from the initializer.
    if name.name == "thread_block_tile" and name.arguments and isinstance(size := name.arguments[0], Value):
        return group(known(size) or "other")
    if name.arguments is None or name.name not in FUNCTORS:
        return _TYPES.get(name.name)
    # The `less` of cooperative groups gives the lesser value, and the standard library's a Boolean.
    is_test = name.name in ("less", "greater") and ("std::" in name.path or "thrust::" in name.path)
    return None if is_test else Special(name.name)


def barrier(
    lo: Lowering, node: Node, scope: Scope, participants: Expr | None = None, *, only_arrives: bool = False
) -> Value:
    if scope is Scope.SUBGROUP and participants is None:
        participants = Const(FULL_MASK)
    lo.out.append(
        Barrier(
            site=lo.site(node),
            context=lo.context,
            waits=scope,
            orders=scope,
            half="arrive" if only_arrives else None,
            participants=participants,
            counted=True,
        )
    )
    return NOTHING


def name_lanes(lo: Lowering, site: Site, name: str, mask: Value) -> None:
    """The mask of an exchange. That of `__activemask()` is right by definition."""
    match mask.expr:
        case Extract(SubgroupOp("ballot", _, (Const(1),))):
            return
    lo.operation(site, MaskedExchange(name), mask.expr)


def _masked(exchange: Intrinsic) -> Intrinsic:
    """The `_sync` form, which takes a mask first."""

    def lower(lo: Lowering, call: Call) -> Operand:
        name_lanes(lo, call.site, call.name, value_at(lo, call, 0, U32))
        return exchange(lo, replace(call, arguments=call.arguments[1:], nodes=call.nodes[1:]))

    return lower


def launch_vector(lo: Lowering, name: str) -> Value | None:
    """`threadIdx` and its kin."""
    built_ins = {"threadIdx": "local_id", "blockIdx": "group_id", "gridDim": "group_count"}
    sizes = {"blockDim": lo.workgroup_size, "gridDim": lo.grid_size}.get(name)
    if sizes is None and name in built_ins:
        sizes = tuple([Builtin(built_ins[name], axis) for axis in range(3)])  # type: ignore[arg-type]
    return None if sizes is None else fixed(Make(sizes), PLAIN["uint3"])


def method(lo: Lowering, call: Call, type: Special) -> Value:
    """`call.arguments` do not include the group."""
    kind, name = type.arguments[0], call.name
    if name in ("wait", "wait_prior"):
        pending = call.template[0] if call.template else None
        lo.out.append(WaitCopies(call.site, pending.expr if isinstance(pending, Value) else ZERO))
    if name == "barrier_arrive":
        return fixed(ZERO, U32)  # We take the wait for the whole barrier, which may hide a race but claims none.
    if name in ("sync", "wait", "wait_prior", "barrier_wait"):
        return _synchronize(lo, call.node, kind)
    found = _of_block(lo, name) if kind == "block" else _of_tile(lo, call, kind) if isinstance(kind, int) else None
    result = call.arguments[0].type if call.arguments and "vote" not in name else U32
    is_uniform = kind == "grid" and name in ("size", "num_threads", "num_blocks", "block_rank", "is_valid")
    return found or opaque(result, f"`{name}` of a thread group", *values(lo, call), varying=not is_uniform)


def rank_and_size(lo: Lowering, type: Type) -> tuple[Expr, Expr] | None:
    """Of a thread in a block or a tile."""
    kind = type.arguments[0] if isinstance(type, Special) and is_group(type) else None
    if isinstance(kind, int):
        return build.binary("%", U32, Builtin("local_index"), Const(kind)), Const(kind)
    return (Builtin("local_index"), inputs.lanes(lo.sizes)) if kind == "block" else None


def _synchronize(lo: Lowering, node: Node, kind: object) -> Value:
    if kind in ("block", "grid"):
        return barrier(lo, node, Scope.WORKGROUP)
    if isinstance(kind, int) and kind < WARP:
        first = build.binary("&", U32, Builtin("lane"), Const(WARP - kind))
        return barrier(lo, node, Scope.SUBGROUP, build.binary("<<", U32, Const((1 << kind) - 1), first))
    if kind == WARP:
        return barrier(lo, node, Scope.SUBGROUP)
    lo.out.append(Unmodelled(site=lo.site(node), what="the barrier of this kind of thread group", synchronizes=True))
    return NOTHING


def _of_block(lo: Lowering, name: str) -> Value | None:
    if name == "thread_rank":
        return fixed(Builtin("local_index"), U32)
    if name in ("size", "num_threads"):
        return Value(inputs.lanes(lo.sizes), U32)
    vectors = {
        "thread_index": "threadIdx",
        "group_index": "blockIdx",
        "group_dim": "blockDim",
        "dim_threads": "blockDim",
    }
    return launch_vector(lo, vectors.get(name, ""))


def _of_tile(lo: Lowering, call: Call, size: int) -> Value | None:
    name, width = call.name, Const(size)
    numbers = {
        "size": width,
        "num_threads": width,
        "thread_rank": build.binary("%", U32, Builtin("local_index"), width),
        "meta_group_rank": build.binary("/", U32, Builtin("local_index"), width),
        "meta_group_size": build.binary("/", U32, inputs.lanes(lo.sizes), width),
    }
    if name in numbers:
        return Value(numbers[name], U32)
    if name in _SHUFFLES and size <= WARP:
        return exchange(lo, _SHUFFLES[name], value_at(lo, call, 0), value_at(lo, call, 1, U32).expr, width)
    if name in _SCANS and size == WARP:
        return _scan(lo, call)
    if name == "reduce" and size < WARP:
        own = value_at(lo, call, 0)
        pooled = opaque(own.type, "a reduction over part of a warp", own, varying=True)
        return exchange(lo, "shuffle", pooled, ZERO, width)
    return vote(name, value_at(lo, call, 0, BOOL).expr) if name in ("any", "all", "ballot") and size == WARP else None


def _scan(lo: Lowering, call: Call) -> Value | None:
    """Over a warp. Whatever the operator, a reduction gives all its lanes one value."""
    value, functor = value_at(lo, call, 0), call.arguments[1].type if len(call.arguments) > 1 else Special("plus")
    if isinstance(functor, Special) and functor.name in FUNCTORS:
        return exchange(lo, f"{_SCANS[call.name]}_{FUNCTORS[functor.name]}", value)
    pooled = opaque(value.type, "a reduction by an operator of the kernel's own", value, varying=True)
    return exchange(lo, "reduce_|", pooled) if call.name == "reduce" else None


def _partition(lo: Lowering, call: Call) -> Value:
    size = call.template[0] if call.template else value_at(lo, call, 1)
    return fixed(ZERO, group((known(size) if isinstance(size, Value) else None) or "other"))


def _on_group(lo: Lowering, call: Call) -> Value:
    """`sync(group)` is `group.sync()`."""
    call.need(1)
    type = call.arguments[0].type
    rest = Call(call.name, call.node, call.site, call.arguments[1:3], call.nodes[1:3], template=call.template)
    return method(lo, rest, type if isinstance(type, Special) and is_group(type) else group("other"))


def _shuffle(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        value, source = value_at(lo, call, 0), value_at(lo, call, 1, U32).expr
        width = value_at(lo, call, 2, U32).expr if len(call.arguments) > 2 else Const(WARP)
        return exchange(lo, operator, value, source, width)

    return lower


def vote(operator: str, flag: Expr) -> Value:
    votes = SubgroupOp(operator, BOOL, (flag,))
    return Value(Extract(votes, ZERO), U32) if operator == "ballot" else Value(build.convert(votes, BOOL, S32), S32)


def _match(lo: Lowering, call: Call) -> Value:
    """`__match_all_sync` also writes a flag through its last argument."""
    value, *flags = values(lo, call, 1)
    result = storage.reusable(lo, opaque(U32, f"the result of `{call.name}`", value, varying=True))
    for flag in flags:
        places.store(lo, pointers.dereference(lo, flag), result, call.site)
    return result


def _counting_barrier(lo: Lowering, call: Call) -> Value:
    intrinsics.ignore(lo, call)
    barrier(lo, call.node, Scope.WORKGROUP)
    return opaque(S32, f"the result of `{call.name}`")


def _warp_barrier(lo: Lowering, call: Call) -> Value:
    return barrier(lo, call.node, Scope.SUBGROUP, value_at(lo, call, 0, U32).expr if call.arguments else None)


def _maker(kind: int | str) -> Intrinsic:
    return lambda lo, call: fixed(ZERO, group(kind))


def _voter(operator: str) -> Intrinsic:
    return lambda lo, call: vote(operator, value_at(lo, call, 0, BOOL).expr)


def _reducer(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        require(lo, call.site, "redux", written=call.name)
        return exchange(lo, f"reduce_{operator}", value_at(lo, call, 0))

    return lower


REDUCTIONS = {"add": "+", "min": "min", "max": "max", "and": "&", "or": "|", "xor": "^"}

FUNCTIONS: dict[str, Intrinsic] = {
    "__syncthreads": lambda lo, call: barrier(lo, call.node, Scope.WORKGROUP),
    **{f"__syncthreads_{name}": _counting_barrier for name in ("count", "and", "or")},
    **dict.fromkeys(("__barrier_sync", "__cluster_barrier_wait"), _counting_barrier),
    "__barrier_sync_count": lambda lo, call: barrier(lo, call.node, Scope.WORKGROUP, value_at(lo, call, 1, U32).expr),
    "__syncwarp": _warp_barrier,
    **{f"__threadfence{name}": intrinsics.barrier(Scope.LANE, Scope.WORKGROUP) for name in ("", "_block", "_system")},
    **{f"__{name}_sync": _masked(_shuffle(operator)) for name, operator in _SHUFFLES.items()},
    **{f"__{name}": _shuffle(operator) for name, operator in _SHUFFLES.items()},
    **{f"__{name}_sync": _masked(_voter(name)) for name in ("any", "all", "ballot")},
    **{f"__{name}": _voter(name) for name in ("any", "all", "ballot")},
    **{f"__reduce_{name}_sync": _masked(_reducer(operator)) for name, operator in REDUCTIONS.items()},
    **dict.fromkeys(("__match_any_sync", "__match_all_sync", "__uni_sync"), _masked(_match)),
    "__activemask": lambda lo, call: vote("ballot", Const(1)),
    # PyTorch's, whose mask comes last.
    **{f"WARP_{name.upper()}": _shuffle(operator) for name, operator in _SHUFFLES.items()},
    "this_thread_block": _maker("block"),
    "this_grid": _maker("grid"),
    "this_thread": _maker(1),
    "this_cluster": _maker("other"),
    **dict.fromkeys(("coalesced_threads", "labeled_partition", "binary_partition"), _maker("coalesced")),
    "tiled_partition": _partition,
}
# These have common names, and are ours only where a group comes first.
GROUP_FUNCTIONS: dict[str, Intrinsic] = dict.fromkeys(
    ("sync", "wait", "wait_prior", "thread_rank", "reduce", "inclusive_scan", "exclusive_scan"), _on_group
)
