"""Cooperative groups."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import AUTO, NOTHING, Operand, Special, Value, fixed, opaque
from lanewise.frontends.cfamily.walkers import calls
from lanewise.frontends.cuda import clusters
from lanewise.frontends.cuda.warps import SHUFFLES, ballot, barrier, launch_vector, mask_type, shuffled, vote
from lanewise.ir import build, inputs
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.functions import FromLane
from lanewise.ir.nodes import (
    Builtin,
    Conditional,
    Const,
    Expr,
    Unmodelled,
    WaitCopies,
)
from lanewise.ir.pipelines import WARP
from lanewise.ir.types import BOOL, U32, U64, Scope, Type

_SCANS = {"reduce": "reduce", "inclusive_scan": "inclusive", "exclusive_scan": "exclusive"}
FUNCTORS = {"plus": "+", "multiplies": "*", "bit_and": "&", "bit_or": "|", "bit_xor": "^"}
FUNCTORS |= {"less": "min", "minimum": "min", "greater": "max", "maximum": "max"}


def group(kind: int | str, *parents: Special) -> Special:
    """A tile of so many threads, or "block", "grid", "cluster", "coalesced" or "other". A tile may be in another."""
    return Special("thread group", 0, 1, (kind, *parents))


_TYPES = {
    "block_tile_memory": Special("block_tile_memory", 1),
    "thread_block": group("block"),
    "grid_group": group("grid"),
    "coalesced_group": group("coalesced"),
    "thread_group": group("other"),
    "cluster_group": group("cluster"),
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


def method(lo: Lowering, call: Call, type: Special) -> Value:
    """`call.arguments` do not include the group."""
    kind, name = type.arguments[0], call.name
    if name in ("wait", "wait_prior"):
        pending = call.template[0] if call.template else None
        lo.out.append(WaitCopies(call.site, pending.expr if isinstance(pending, Value) else ZERO))
    if kind == "cluster" and (answer := clusters.method(lo, call)):
        return answer
    if kind == "block" and name in ("barrier_arrive", "barrier_wait"):
        barrier(lo, call.site, Scope.WORKGROUP, None, "arrive" if name == "barrier_arrive" else "wait")
        return fixed(ZERO, U32)
    if name == "barrier_arrive":
        return fixed(ZERO, U32)  # The wait stands for the whole barrier.
    if name in ("sync", "wait", "wait_prior", "barrier_wait"):
        return _synchronize(lo, call.node, kind)
    found = (
        _of_block(lo, name) if kind == "block" else _of_tile(lo, call, kind, type) if isinstance(kind, int) else None
    )
    result = call.arguments[0].type if call.arguments and "vote" not in name else U32
    cause = f"`{name}` of a thread group"
    if kind == "grid" and (number := _of_grid(lo, name)) is not None:
        return Value(number, U64)
    if kind == "coalesced" and isinstance(call.receiver, Operand) and (own := _of_coalesced(lo, call, call.receiver)):
        return storage.obscured(lo, own[0], cause, *own[1:], varying=True)
    return found or opaque(result, cause, *values(lo, call), varying=name != "is_valid")


def rank_and_size(lo: Lowering, type: Type) -> tuple[Expr, Expr] | None:
    """Of a thread in a block or a tile."""
    kind = type.arguments[0] if isinstance(type, Special) and is_group(type) else None
    if isinstance(kind, int):
        return build.binary("%", U32, Builtin("local_index"), Const(kind)), Const(kind)
    return (Builtin("local_index"), inputs.lanes(lo.sizes)) if kind == "block" else None


def _synchronize(lo: Lowering, node: Node, kind: object) -> Value:
    if kind == "grid":
        storage.halt(lo, "it cannot follow a barrier across the grid", lo.site(node))
    if kind in ("block", "grid"):
        return barrier(lo, lo.site(node), Scope.WORKGROUP)
    if isinstance(kind, int) and kind < lo.subgroup_size:
        first = build.binary("&", U32, Builtin("lane"), Const(lo.subgroup_size - kind))
        mask = build.binary("<<", mask_type(lo), Const((1 << kind) - 1), first)
        return barrier(lo, lo.site(node), Scope.SUBGROUP, mask)
    if kind == lo.subgroup_size:
        return barrier(lo, lo.site(node), Scope.SUBGROUP)
    lo.out.append(Unmodelled(site=lo.site(node), what="the barrier of this kind of thread group", synchronizes=True))
    return NOTHING


def _of_grid(lo: Lowering, name: str) -> Expr | None:
    counts = lo.grid_size or [Builtin("group_count", axis) for axis in range(3)]
    times, plus = (partial(build.binary, sign, U64) for sign in "*+")
    rank: Expr = ZERO
    blocks: Expr = ONE
    for axis, count in enumerate(counts):
        rank = plus(rank, times(build.convert(Builtin("group_id", axis), U32, U64), blocks))
        blocks = times(blocks, build.convert(count, U32, U64))
    own, lanes = (build.convert(each, U32, U64) for each in (Builtin("local_index"), inputs.lanes(lo.sizes)))
    numbers = {"block_rank": rank, "num_blocks": blocks, "thread_rank": plus(times(rank, lanes), own)}
    return times(blocks, lanes) if name in ("size", "num_threads") else numbers.get(name)


def _of_coalesced(lo: Lowering, call: Call, receiver: Operand) -> list[Value]:
    """The result, then what it follows from. Such a group's value is the mask of its lanes."""
    if call.name not in ("thread_rank", "size", "num_threads", "shfl", "shfl_up", "shfl_down"):
        return []
    if lo.subgroup_size != WARP:
        return []
    mask = storage.snapshot(lo, places.load(lo, receiver, call.site).expr, U32)
    size = build.unary("popcount", U32, mask)
    rank = build.unary("popcount", U32, build.binary("&", U32, mask, inputs.lane_mask("Lt", 0, WARP)))
    if call.name not in SHUFFLES:
        return [Value(rank if call.name == "thread_rank" else size, U32)]
    value, number = (storage.reusable(lo, each) for each in (value_at(lo, call, 0), value_at(lo, call, 1, U32)))
    source = (
        number.expr if call.name == "shfl" else build.binary("-" if "up" in call.name else "+", U32, rank, number.expr)
    )
    lane = Conditional(build.binary("<", U32, source, size), build.maths("nth_bit", U32, mask, source), Builtin("lane"))
    return [shuffled(lo, "shuffle", value, lane, Const(WARP)), value, number]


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


def _of_tile(lo: Lowering, call: Call, size: int, type: Special) -> Value | None:
    name, width = call.name, Const(size)
    numbers = {
        "size": width,
        "num_threads": width,
        "thread_rank": build.binary("%", U32, Builtin("local_index"), width),
    }
    parent = type.arguments[-1]
    if around := rank_and_size(lo, parent if isinstance(parent, Special) else group("block")):
        counts = (build.binary("/", U32, each, width) for each in around)
        numbers.update(zip(("meta_group_rank", "meta_group_size"), counts, strict=True))
    if name in numbers:
        return Value(numbers[name], U32)
    if size > lo.subgroup_size and name != "reduce":
        return None
    if name in SHUFFLES:
        return shuffled(lo, SHUFFLES[name], value_at(lo, call, 0), value_at(lo, call, 1, U32).expr, width)
    if name in _SCANS:
        return _scan(lo, call, size)
    if name not in ("any", "all", "ballot"):
        return None
    flag = value_at(lo, call, 0, BOOL)
    if size < lo.subgroup_size:
        return _vote_of_part(lo, name, storage.reusable(lo, flag), size)
    return ballot(lo, flag.expr) if name == "ballot" else vote(name, flag.expr)


def _vote_of_part(lo: Lowering, name: str, flag: Value, size: int) -> Value:
    first, everyone = build.binary("&", U32, Builtin("lane"), Const(lo.subgroup_size - size)), Const((1 << size) - 1)
    own = build.convert(build.binary(">>", mask_type(lo), ballot(lo, flag.expr).expr, first), mask_type(lo), U32)
    bits = build.binary("&", U32, own, everyone)
    if name != "ballot":
        test = build.binary("!=", U32, bits, ZERO) if name == "any" else build.binary("==", U32, bits, everyone)
        bits = build.convert(test, BOOL, U32)
    return storage.obscured(lo, Value(bits, U32), f"`{name}` of a thread group", flag, varying=True)


def _scan(lo: Lowering, call: Call, size: int) -> Value | None:
    """Over a tile. Whatever the operator, a reduction gives all its lanes one value."""
    value, functor = value_at(lo, call, 0), call.arguments[1].type if len(call.arguments) > 1 else Special("plus")
    operator = FUNCTORS.get(functor.name) if isinstance(functor, Special) else None
    if call.name == "exclusive_scan" and operator != "+":
        return None  # Its first lane gets no identity.
    if operator and size == lo.subgroup_size:
        return exchange(lo, f"{_SCANS[call.name]}_{operator}", value)
    value = storage.reusable(lo, value)
    total, width = _in_steps(lo, call, value, operator, size), Const(size)
    if size > lo.subgroup_size:
        return storage.obscured(lo, total, "`reduce` of a thread group", value, varying=True)
    if call.name == "reduce":
        is_part = size < lo.subgroup_size
        cause = "a reduction over part of a warp" if is_part else "a reduction by an operator of the kernel's own"
        return shuffled(lo, "shuffle", storage.obscured(lo, total, cause, value, varying=True), ZERO, width)
    if call.name == "exclusive_scan":
        before = storage.reusable(lo, shuffled(lo, "shuffle_up", total, ONE, width))
        total = Value(Conditional(_has_before(1, size), before.expr, conversions.zero(value.type)), value.type)
    return storage.obscured(lo, total, f"`{call.name}` of a thread group", value, varying=True)


def _in_steps(lo: Lowering, call: Call, value: Value, operator: str | None, size: int) -> Value:
    """A reduction or an inclusive scan, by shuffles."""
    for step in (1 << bit for bit in range(size.bit_length() - 1)):
        shuffle = "shuffle_xor" if call.name == "reduce" else "shuffle_up"
        if step < lo.subgroup_size:
            other = shuffled(lo, shuffle, value, Const(step), Const(min(size, lo.subgroup_size)))
        else:
            source = build.binary("^", U32, Builtin("local_index"), Const(step))
            other = Value(build.computed(FromLane(), value.type, value.expr, source, varying=True), value.type)
        other = storage.reusable(lo, other)
        if operator:
            result: Operand = operators.binary(lo, operator, value, other, call.site)
        else:
            made = Call("operator()", call.node, call.site, [value, other], call.nodes[:1] * 2)
            result = calls.invoke(lo, call.arguments[1], made, call.nodes[1])
        new = conversions.convert(lo, places.load(lo, result, call.site), value.type, call.site).expr
        new = new if call.name == "reduce" else Conditional(_has_before(step, size), new, value.expr)
        value = Value(storage.snapshot(lo, new, value.type), value.type)
    return value


def _has_before(count: int, size: int) -> Expr:
    return build.binary(">=", U32, build.binary("%", U32, Builtin("lane"), Const(size)), Const(count))


def _partition(lo: Lowering, call: Call) -> Value:
    size = call.template[0] if call.template else value_at(lo, call, 1)
    whole = call.arguments[0].type if call.arguments else None
    parents = [whole] if isinstance(whole, Special) and whole.arguments[:1] not in ((), ("block",)) else []
    return fixed(ZERO, group((known(size) if isinstance(size, Value) else None) or "other", *parents))


def _on_group(lo: Lowering, call: Call) -> Value:
    """`sync(group)` is `group.sync()`."""
    call.need(1)
    type = call.arguments[0].type
    rest = Call(call.name, call.node, call.site, call.arguments[1:3], call.nodes[1:3], template=call.template)
    return method(lo, rest, type if isinstance(type, Special) and is_group(type) else group("other"))


def _maker(kind: int | str) -> Intrinsic:
    return lambda lo, call: fixed(ZERO, group(kind))


FUNCTIONS: dict[str, Intrinsic] = {
    "this_thread_block": _maker("block"),
    "this_grid": _maker("grid"),
    "this_thread": _maker(1),
    "this_cluster": _maker("cluster"),
    "coalesced_threads": lambda lo, call: Value(vote("ballot", ONE).expr, group("coalesced")),
    **dict.fromkeys(
        ("labeled_partition", "binary_partition"), lambda lo, call: opaque(group("coalesced"), "a partition")
    ),
    "tiled_partition": _partition,
}
# These have common names, and are ours only where a group comes first.
GROUP_FUNCTIONS: dict[str, Intrinsic] = dict.fromkeys(
    ("sync", "wait", "wait_prior", "thread_rank", "reduce", "inclusive_scan", "exclusive_scan"), _on_group
)
