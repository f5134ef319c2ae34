"""Barriers, atomics, and the functions of SIMD-groups and quad-groups."""

import re
from functools import partial

from lanewise.frontends.cfamily.library import between_lanes
from lanewise.frontends.cfamily.library.between_lanes import across_lanes, exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, integer
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.nodes import Barrier, Builtin, Conditional, Const, Expr, SubgroupOp, Unfenced
from lanewise.ir.operations import Unsupported
from lanewise.ir.types import BOOL, U32, U64, Scope

_THREADGROUP = 2
CONSTANTS = {
    "mem_none": 0,
    "mem_device": 1,
    "mem_threadgroup": _THREADGROUP,
    "mem_texture": 4,
    "mem_threadgroup_imageblock": 8,
    "mem_object_data": 16,
    **{f"memory_order_{name}": at for at, name in enumerate(("relaxed", "acquire", "release", "acq_rel", "seq_cst"))},
    **{
        f"thread_scope_{name}": at for at, name in enumerate(("thread", "simdgroup", "threadgroup", "device", "system"))
    },
}
_QUAD = Const(4)
_FILL_FAMILY = 8
_OPERATORS = {"sum": "+", "product": "*", "min": "min", "max": "max", "and": "&", "or": "|", "xor": "^"}
_SCAN = re.compile(rf"(simd|quad)_(?:prefix_(inclusive|exclusive)_)?({'|'.join(_OPERATORS)})")
_ATOMIC = re.compile(r"atomic_(load|store|exchange|(fetch_)?(add|sub|min|max|and|or|xor))_explicit")


def function(name: str) -> Intrinsic | None:
    if _ATOMIC.fullmatch(name):
        return _atomic
    if (match := _SCAN.fullmatch(name)) is None:
        return _FUNCTIONS.get(name)
    operator = _OPERATORS[match[3]]
    if match[1] == "simd":
        return lambda lo, call: exchange(lo, f"{match[2] or 'reduce'}_{operator}", value_at(lo, call, 0))
    return None if match[2] else partial(_in_quad, f"clustered_{operator}")


def _barrier(scope: Scope, lo: Lowering, call: Call) -> Value:
    """On Apple's GPUs, a thread that has ended holds up no barrier. Flags that are not known may have any fence."""
    flags = constant_at(lo, call, 0)
    barrier = Barrier(site=call.site, context=lo.context, waits=scope, orders=scope, counted=True)
    barrier.publishes_buffers = flags is None or bool(flags & CONSTANTS["mem_device"])
    if flags is not None and not flags & _THREADGROUP:
        written = "".join(lo.document.tokens(call.nodes[0]))
        fence = (
            f"{written.rpartition('mem_flags::')[0] if written.startswith('metal') else ''}mem_flags::mem_threadgroup"
        )
        barrier.orders = Scope.LANE
        barrier.unfenced = Unfenced(lo.site(call.nodes[0]), f"{written} | {fence}" if flags else fence)
    lo.out.append(barrier)
    return NOTHING


def _fence(lo: Lowering, call: Call) -> Operand:
    orders = Scope.WORKGROUP if (constant_at(lo, call, 0) or 0) & _THREADGROUP else Scope.LANE
    return between_lanes.barrier(Scope.LANE, orders)(lo, call)


def _atomic(lo: Lowering, call: Call) -> Value:
    pointer, *operands = values(lo, call, 1)
    place = pointers.dereference(lo, pointer)
    places.refuse_private(lo, place, call.site, f"`{call.name}`")
    call.name = call.name.removesuffix("_explicit")
    return between_lanes.atomic(lo, call, place, *operands)


def _compare_exchange(lo: Lowering, call: Call) -> Value:
    """It tells whether it stored, and leaves the old value where the expected one was."""
    pointer, expected, desired, *_ = values(lo, call, 3)
    kept = storage.pin(lo, pointers.dereference(lo, expected))
    before = storage.held(lo, places.load(lo, kept, call.site))
    old = between_lanes.atomic(lo, call, pointers.dereference(lo, pointer), before, desired)
    places.store(lo, kept, conversions.convert(lo, old, kept.type, call.site), call.site)
    return operators.binary(lo, "==", old, before, call.site)


def _in_quad(operator: str, lo: Lowering, call: Call) -> Value:
    return across_lanes(call, operator, value_at(lo, call, 0), _QUAD)


def _quad_shuffle(operator: str, lo: Lowering, call: Call) -> Value:
    return exchange(lo, operator, value_at(lo, call, 0), value_at(lo, call, 1, U32).expr, _QUAD)


def _rotated(lo: Lowering, value: Value, sign: str, delta: Expr, width: Expr) -> Value:
    source = build.binary("%", U32, build.binary(sign, U32, Builtin("lane"), delta), width)
    return exchange(lo, "shuffle", value, source, width)


def _rotate(sign: str, lo: Lowering, call: Call) -> Value:
    return _rotated(lo, value_at(lo, call, 0), sign, value_at(lo, call, 1, U32).expr, Const(lo.subgroup_size))


def _shift_and_fill(sign: str, lo: Lowering, call: Call) -> Value:
    """The lanes that have no source take what a rotation brings them of the filling."""
    target = lo.settings.target
    if target and (target.apple_family or _FILL_FAMILY) < _FILL_FAMILY:
        lo.operation(call.site, Unsupported(call.name, f"family Apple{_FILL_FAMILY} or later", f"`{target.name}`"))
    data = value_at(lo, call, 0)
    filling = value_at(lo, call, 1, data.type)
    delta = storage.snapshot(lo, value_at(lo, call, 2, U32).expr, U32)
    width = storage.snapshot(lo, value_at(lo, call, 3, U32).expr, U32) if call.arguments[3:] else None
    width = width or Const(lo.subgroup_size)
    shifted, filled = (storage.held(lo, _rotated(lo, each, sign, delta, width)).expr for each in (data, filling))
    source = build.binary(sign, U32, build.binary("%", U32, Builtin("lane"), width), delta)
    return Value(Conditional(build.binary("<", U32, source, width), shifted, filled), data.type)


def _vote(operator: str, lo: Lowering, call: Call) -> Value:
    return Value(SubgroupOp(operator, BOOL, (value_at(lo, call, 0, BOOL).expr,)), BOOL)


def _ballot(lo: Lowering, call: Call) -> Value:
    flag = value_at(lo, call, 0, BOOL).expr if call.arguments else ONE
    return Value(build.convert(build.extract(SubgroupOp("ballot", BOOL, (flag,)), ZERO), U32, U64), U64)


_FUNCTIONS: dict[str, Intrinsic] = {
    "threadgroup_barrier": partial(_barrier, Scope.WORKGROUP),
    "simdgroup_barrier": partial(_barrier, Scope.SUBGROUP),
    "atomic_thread_fence": _fence,
    "atomic_compare_exchange_weak_explicit": _compare_exchange,
    "simd_is_first": lambda lo, call: Value(SubgroupOp("elect", BOOL, ()), BOOL),
    "simd_is_helper_thread": lambda lo, call: integer(0, BOOL),
    "simd_broadcast_first": lambda lo, call: exchange(lo, "first", value_at(lo, call, 0)),
    "simd_broadcast": between_lanes.shuffle("shuffle"),
    "quad_broadcast": partial(_quad_shuffle, "shuffle"),
    **{f"simd_shuffle{way}": between_lanes.shuffle(f"shuffle{way}") for way in ("", "_up", "_down", "_xor")},
    **{f"quad_shuffle{way}": partial(_quad_shuffle, f"shuffle{way}") for way in ("", "_up", "_down", "_xor")},
    **{f"simd_shuffle_rotate_{way}": partial(_rotate, sign) for way, sign in (("up", "-"), ("down", "+"))},
    **{f"simd_shuffle_and_fill_{way}": partial(_shift_and_fill, sign) for way, sign in (("up", "-"), ("down", "+"))},
    **{f"simd_{name}": partial(_vote, name) for name in ("any", "all")},
    "quad_any": partial(_in_quad, "clustered_|"),
    "quad_all": partial(_in_quad, "clustered_&"),
    **dict.fromkeys(("simd_ballot", "simd_active_threads_mask"), _ballot),
}
