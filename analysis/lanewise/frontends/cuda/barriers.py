"""libcu++'s and the runtime's spellings of mbarriers, bulk copies and proxy fences."""

from collections.abc import Callable

from msgspec.structs import replace

from lanewise.frontends.cfamily.library import traits
from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Special, Value, fixed, integer
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.cuda import clusters, steps
from lanewise.ir import build, pipelines
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Expr, Space, Unmodelled
from lanewise.ir.pipelines import Queue
from lanewise.ir.types import S32, U32, U64, Array, Pointer, Type

BARRIER = Special("cuda::barrier", 8, 8)
_TAG = "cuda::ptx tag"
_TAG_PREFIXES = ("sem_", "scope_", "space_", "op_", "cta_group_")
_REDUCTIONS = {"add": "+", "min": "min", "max": "max", "and_op": "&", "or_op": "|", "xor_op": "^"}


def built_in_type(name: Foreign) -> Type | None:
    if name.name in ("arrival_token", "__mbarrier_token_t", "__mbarrier_t"):
        return U64
    if name.name == "n32_t" and name.arguments and isinstance(count := name.arguments[0], Value):
        return traits.IntegralConstant(f"integral_constant<{known(count)}>", "int", 32, known(count) or 0)
    return BARRIER if name.name == "barrier" and (name.arguments or "cuda::" in name.path) else None


def tag(name: Foreign) -> Value | None:
    """`cuda::ptx::space_shared` and its kin."""
    return (
        fixed(ZERO, Special(_TAG, arguments=(name.name,)))
        if name.name.startswith(_TAG_PREFIXES) and "ptx" in name.path
        else None
    )


def address(lo: Lowering, barrier: Operand, call: Call) -> Expr:
    """Given the barrier itself, or a pointer to it."""
    if barrier.type != BARRIER:
        return storage.escape(places.load(lo, barrier, call.site))
    if not isinstance(barrier, Memory) or (barrier.region and barrier.region.space is not Space.SHARED):
        lo.out.append(Unmodelled(site=call.site, what="a `cuda::barrier` outside shared memory", synchronizes=True))
    return storage.snapshot(lo, pointers.address_of(lo, barrier).expr, U64)


def method(lo: Lowering, call: Call, receiver: Operand) -> Value | None:
    if call.name.startswith("~") or call.name == "barrier":  # Its destructor, as far as we can tell, orders nothing.
        return NOTHING
    barrier, name, site = address(lo, receiver, call), call.name, call.site
    if name.startswith("arrive"):
        token = steps.arrive(lo, site, barrier, _number(lo, call, 0, ONE), drops=name == "arrive_and_drop")
        return (
            steps.wait(lo, site, barrier, token.expr, by_parity=False, blocks=True)
            if name == "arrive_and_wait"
            else token
        )
    if "wait" not in name:
        return None
    return steps.wait(
        lo, site, barrier, _number(lo, call, 0), by_parity="parity" in name, blocks=name.startswith("wait")
    )


def function(lo: Lowering, call: Call) -> Operand | None:
    name = call.name.removeprefix("__")
    if name == "init" and len(call.arguments) == 2 and getattr(call.arguments[0].type, "target", None) == BARRIER:
        return _init(lo, call, [])
    if name.startswith("cp_async_bulk_tensor_") and name.endswith(("_to_shared", "_to_global")):
        return _experimental_tensor_copy(lo, call)
    if name not in _FUNCTIONS:
        return None
    kept = [at for at, each in enumerate(call.arguments) if getattr(each.type, "name", "") != _TAG]
    tags = [
        str(each.type.arguments[0])
        for each in call.arguments
        if isinstance(each.type, Special) and each.type.name == _TAG
    ]
    return _FUNCTIONS[name](
        lo, replace(call, arguments=[call.arguments[at] for at in kept], nodes=[call.nodes[at] for at in kept]), tags
    )


def _number(lo: Lowering, call: Call, at: int, default: Expr | None = None) -> Expr:
    return default if default and at >= len(call.arguments) else value_at(lo, call, at, U64).expr


def _address(lo: Lowering, call: Call, at: int) -> Expr:
    call.need(at + 1)
    return address(lo, call.arguments[at], call)


def _init(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return steps.emit(lo, call.site, pipelines.Init, _address(lo, call, 0), _number(lo, call, 1))


def _arrive(lo: Lowering, call: Call, tags: list[str]) -> Value:
    barrier, count, bytes = _address(lo, call, 0), _number(lo, call, 1, ONE), _number(lo, call, 2, ZERO)
    count, bytes = (ONE, count) if "expect" in call.name else (count, bytes)
    return steps.arrive(
        lo, call.site, barrier, count, bytes, drops="drop" in call.name, is_relaxed="sem_relaxed" in tags
    )


def _try(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return steps.wait(
        lo,
        call.site,
        _address(lo, call, 0),
        _number(lo, call, 1),
        by_parity="parity" in call.name,
        is_relaxed="sem_relaxed" in tags,
    )


def _expect(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return steps.emit(lo, call.site, pipelines.Transact, _address(lo, call, 0), _number(lo, call, 1))


def _arrive_after_copies(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return steps.emit(lo, call.site, pipelines.ArriveAfterCopies, _address(lo, call, 0), counts="noinc" in call.name)


def _completion(lo: Lowering, call: Call, first: int) -> list[Expr]:
    """The mbarrier and the mask, as far as they are given."""
    if len(call.arguments) > first + 1:
        clusters.require_size(lo, call.site)
    return [_address(lo, call, at) for at in range(first, min(len(call.arguments), first + 2))]


def _reduction(tags: list[str]) -> str | None:
    return next((_REDUCTIONS.get(each.removeprefix("op_"), each) for each in tags if each.startswith("op_")), None)


def _bulk_copy(lo: Lowering, call: Call, tags: list[str]) -> Value:
    ends = [_address(lo, call, at) for at in (0, 1)]
    pointer = call.arguments[0].type
    element = scalar_of(pointer.target) if isinstance(pointer, Pointer) else None
    operands = *ends, _number(lo, call, 2), *_completion(lo, call, 3)
    return steps.emit(
        lo, call.site, pipelines.BulkCopy, *operands, reduction=_reduction(tags), element=element,
        is_between_blocks=tags[:2] == ["space_cluster", "space_shared"],
    )  # fmt: skip


def _tensor_copy(lo: Lowering, call: Call, tags: list[str]) -> Value | None:
    """(to, map, coordinates, mbarrier) or (map, coordinates, from)."""
    call.need(3)
    is_store = tags[:1] == ["space_global"]
    shared, map, at = (2, 0, 1) if is_store else (0, 1, 2)
    listed = call.arguments[at]
    if call.nodes[at].type == "initializer_list":
        items = [places.load(lo, each, call.site) for each in expressions.arguments(lo, call.nodes[at])[0]]
    elif isinstance(listed.type, Array) and listed.type.count:
        whole = storage.reusable(lo, places.contents(lo, listed, call.site))
        items = [
            places.part_of(lo, whole, integer(number).expr, listed.type.element) for number in range(listed.type.count)
        ]
    else:
        return None
    corner = build.make([conversions.convert(lo, each, S32, call.site).expr for each in items])
    operands = _address(lo, call, shared), _address(lo, call, map), corner, *_completion(lo, call, 3)
    return steps.emit(lo, call.site, pipelines.TensorCopy, *operands, reduction=_reduction(tags))


def _experimental_tensor_copy(lo: Lowering, call: Call) -> Value:
    """(to, map, x, y, ..., barrier) or (map, x, y, ..., from)."""
    call.need(3)
    last, is_load = len(call.arguments) - 1, call.name.endswith("_to_shared")
    corner = build.make([value_at(lo, call, at, S32).expr for at in range(1 + is_load, last)])
    shared, map, *barrier = (_address(lo, call, at) for at in ((0, 1, last) if is_load else (last, 0)))
    return steps.emit(lo, call.site, pipelines.TensorCopy, shared, map, corner, *barrier)


def _wait_for_stores(lo: Lowering, call: Call, tags: list[str]) -> Value:
    given = call.template[0] if call.template else value_at(lo, call, 0, U32)
    return steps.emit(
        lo, call.site, pipelines.WaitGroups, given.expr if isinstance(given, Value) else ZERO, queue=Queue.STORES
    )


def _proxy_fence(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return NOTHING if "space_global" in tags else steps.emit(lo, call.site, pipelines.ProxyFence)


def _elect(lo: Lowering, call: Call, tags: list[str]) -> Value:
    return steps.elect(lo, call.site)


_FUNCTIONS: dict[str, Callable[[Lowering, Call, list[str]], Value | None]] = {
    "mbarrier_init": _init,
    "mbarrier_inval": lambda lo, call, tags: steps.emit(lo, call.site, pipelines.Invalidate, _address(lo, call, 0)),
    **{f"mbarrier_arrive{form}": _arrive for form in ("", "_expect_tx", "_no_complete", "_and_drop")},
    "barrier_arrive_tx": _arrive,
    **dict.fromkeys(("mbarrier_expect_tx", "barrier_expect_tx"), _expect),
    **{f"mbarrier_{way}_wait{form}": _try for way in ("try", "test") for form in ("", "_parity")},
    **dict.fromkeys(
        ("pipeline_arrive_on", "cp_async_mbarrier_arrive", "cp_async_mbarrier_arrive_noinc"), _arrive_after_copies
    ),
    "barrier_native_handle": lambda lo, call, tags: Value(
        _address(lo, call, 0), Pointer(U64), getattr(call.arguments[0], "region", None)
    ),
    **{f"cp_async_bulk{form}": _bulk_copy for form in ("", "_global_to_shared", "_shared_to_global")},
    **dict.fromkeys(("cp_reduce_async_bulk", "memcpy_async_tx"), _bulk_copy),
    **dict.fromkeys(("cp_async_bulk_tensor", "cp_reduce_async_bulk_tensor"), _tensor_copy),
    "cp_async_bulk_commit_group": lambda lo, call, tags: steps.emit(
        lo, call.site, pipelines.Commit, queue=Queue.STORES
    ),
    **dict.fromkeys(("cp_async_bulk_wait_group", "cp_async_bulk_wait_group_read"), _wait_for_stores),
    **dict.fromkeys(("fence_proxy_async", "fence_proxy_async_shared_cta"), _proxy_fence),
    **dict.fromkeys(("fence_mbarrier_init", "fence_proxy_tensormap_generic"), lambda lo, call, tags: NOTHING),
    "elect_sync": _elect,
}
