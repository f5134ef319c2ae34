"""Copies of bytes, and the asynchronous ones with their pipelines."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import AUTO, NOTHING, Memory, Operand, Special, Value, integer
from lanewise.frontends.cuda import barriers, groups, stages, steps, types
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.functions import ZeroFilled
from lanewise.ir.layout import array_of
from lanewise.ir.nodes import (
    Access,
    Alignment,
    CommitCopies,
    Const,
    Evaluate,
    Expr,
    Space,
    Unmodelled,
    WaitCopies,
)
from lanewise.ir.pipelines import ArriveAfterCopies
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, U8, U16, U32, U64, Array, Pointer, Scalar, Type, Vector

# A thread's own pipeline is lowered as the number of stages that it has committed and not yet waited for.
PIPELINE = Scalar("cuda::pipeline", "int", 32)
SHARED_PIPELINE = Special("cuda::pipeline", 8, 8)  # Of a group that is no block.
SCOPES = {"thread_scope_system": 0, "thread_scope_device": 1, "thread_scope_block": 2, "thread_scope_thread": 10}


def built_in_type(name: Foreign) -> Type | None:
    if name.name == "pipeline" and name.arguments:
        is_own = isinstance(scope := name.arguments[0], Value) and known(scope) == SCOPES["thread_scope_thread"]
        return PIPELINE if is_own else AUTO
    if name.name == "aligned_size_t":
        return U64
    return stages.built_in_type(name)


def bytes_type(size: int) -> Type:
    """What moves as one access of this many bytes."""
    if size in (8, 16, 32):
        return types.vector(U32, size // 4)
    return {1: U8, 2: U16, 4: U32}.get(size) or Array(U8, size, 1)


def pointed(lo: KernelEmitter, address: Value, type: Type, site: Site) -> Operand:
    """What a pointer, or an integer that holds an address, points at."""
    return pointers.dereference(lo, conversions.convert(lo, address, Pointer(type), site))


def copy_async(
    lo: KernelEmitter, target: Operand, source: Operand, site: Site, who: str, size: int, count: Expr | None = None
) -> None:
    """`who` demands a copy from global to shared memory, with both ends aligned to `size`. Past `count`, it clears."""
    alignment = Alignment(size, who) if size in (4, 8, 16) else None
    if who:
        target = places.demanding(lo, target, Space.SHARED, site, f"the destination of {who}")
        source = places.demanding(lo, source, Space.GLOBAL, site, f"the source of {who}")
    read = _read(lo, source, site)
    if isinstance(read, Access):
        read.alignment = alignment
        if count is not None and known(Value(count, U32)) != size:
            read = build.computed(ZeroFilled(), source.type, read, count, cause="loaded data", varying=True)
    if not isinstance(target, Memory):
        places.store(lo, target, Value(read, target.type), site)
        return
    write = places.access(lo, "store", target, site, read)
    write.alignment, write.asynchronous = alignment, True
    lo.out.append(Evaluate(write))


def _read(lo: KernelEmitter, source: Operand, site: Site) -> Expr:
    """Its bytes, even where it is an array."""
    if isinstance(source, Memory):
        return places.access(lo, "load", source, site)
    return storage.obscured(lo, places.contents(lo, source, site), "copied bytes", varying=True).expr


def commit(lo: KernelEmitter, site: Site) -> Value:
    lo.out.append(CommitCopies(site))
    return NOTHING


def wait(lo: KernelEmitter, site: Site, pending: Expr) -> Value:
    lo.out.append(WaitCopies(site, pending))
    return NOTHING


def _ends(lo: Lowering, call: Call, size: int) -> list[Operand]:
    return [pointed(lo, value_at(lo, call, number), bytes_type(size), call.site) for number in (0, 1)]


def _copy_primitive(lo: Lowering, call: Call) -> Value:
    size = intrinsics.constant_at(lo, call, 2)
    if size is None:
        return not_modelled(lo, call, "a copy whose size is not constant")
    target, source = _ends(lo, call, size)
    cleared = value_at(lo, call, 3, U32).expr if len(call.arguments) > 3 else ZERO
    copy_async(lo, target, source, call.site, f"`{call.name}`", size, build.binary("-", U32, Const(size), cleared))
    return NOTHING


def _copy_async(lo: Lowering, call: Call) -> Value:
    """`memcpy_async([group,] to, from, bytes[, pipeline])`. Cooperative groups' own has no pipeline, and commits."""
    call.need(4)
    team = groups.rank_and_size(lo, call.arguments[0].type)
    first = int(team is not None)
    pipelines = [argument.type for argument in call.arguments[first + 3 :]]
    if pipelines not in ([], [PIPELINE], [stages.PIPELINE], [barriers.BARRIER]) or not isinstance(
        call.arguments[first].type, (Pointer, Array)
    ):
        return not_modelled(lo, call, "this form of `memcpy_async`")
    size = value_at(lo, call, first + 2, U32)
    ends = [value_at(lo, call, first + number) for number in (0, 1)]
    if team is None and (bytes := known(size)):
        target, source = (pointed(lo, end, bytes_type(bytes), call.site) for end in ends)
        copy_async(lo, target, source, call.site, "", 0)  # The library falls back on smaller copies.
    else:
        _copy_in_turns(lo, ends, size, team or (ZERO, ONE), call.node)
    if pipelines == [barriers.BARRIER]:
        steps.emit(lo, call.site, ArriveAfterCopies, barriers.address(lo, call.arguments[-1], call))
    return NOTHING if pipelines else commit(lo, call.site)


def _copy_in_turns(lo: Lowering, ends: list[Value], size: Value, team: tuple[Expr, Expr], node: Node) -> None:
    """The threads take an element each, in turn. The library may share the work out otherwise."""
    element = ends[0].type.target if isinstance(ends[0].type, Pointer) else U8
    type = bytes_type(element.size or 1)
    starts = [conversions.convert(lo, end, Pointer(type), lo.site(node)) for end in ends]
    starts = [replace(start, expr=storage.snapshot(lo, start.expr, U64)) for start in starts]
    count = storage.snapshot(lo, build.binary("/", U32, size.expr, Const(type.size)), U32)

    def copy(index: Value) -> None:
        target, source = (pointers.dereference(lo, pointers.advance(lo, start, index)) for start in starts)
        copy_async(lo, target, source, lo.site(node), "", 0)

    between_lanes.share_out(lo, count, *team, copy, node)


def not_modelled(lo: Lowering, call: Call, what: str, *, synchronizes: bool = False) -> Value:
    """It may write through the pointers that it is given."""
    given = [
        value_at(lo, call, at) for at, item in enumerate(call.arguments) if isinstance(item.type, (Pointer, Array))
    ]
    addresses = tuple([value.expr for value in given if value.target is None])
    for value in given:
        storage.escape(value)
    lo.out.append(Unmodelled(site=call.site, what=what, pointers=addresses, synchronizes=synchronizes))
    return places.load(lo, storage.untracked(U64), call.site)


def _make_pipeline(lo: Lowering, call: Call) -> Value:
    if call.arguments:
        return stages.make(lo, call) or Value(ZERO, SHARED_PIPELINE)
    return places.load(lo, storage.temporary(lo, PIPELINE, ZERO), call.site)


def pipeline_method(lo: Lowering, call: Call, pipeline: Operand) -> Value:
    count = places.load(lo, pipeline, call.site).expr
    if call.name == "producer_commit":
        commit(lo, call.site)
        places.store(lo, pipeline, Value(build.binary("+", S32, count, ONE), PIPELINE), call.site)
    elif call.name.startswith("consumer_wait"):
        _wait_prior(lo, pipeline, build.binary("max", S32, build.binary("-", S32, count, ONE), ZERO), call.site)
    return NOTHING


def _wait_prior(lo: Lowering, pipeline: Operand, pending: Expr, site: Site) -> None:
    wait(lo, site, pending)
    left = build.binary("min", S32, places.load(lo, pipeline, site).expr, pending)
    places.store(lo, pipeline, Value(left, PIPELINE), site)


def _pipeline_wait_prior(lo: Lowering, call: Call) -> Value:
    call.need(1)
    pending = call.template[0] if call.template and isinstance(call.template[0], Value) else integer(0)
    _wait_prior(lo, call.arguments[0], pending.expr, call.site)
    return NOTHING


def _copy(lo: Lowering, call: Call) -> Value:
    """`memcpy` and `memset`, which need no alignment."""
    size = intrinsics.constant_at(lo, call, 2)
    if size is None or size <= 0:
        return not_modelled(lo, call, f"a `{call.name}` whose size is not constant")
    given = [value_at(lo, call, at) for at in range(1 + ("cpy" in call.name))]
    type = _unaligned(size, min(each.type.target.alignment if isinstance(each.type, Pointer) else 1 for each in given))
    ends = [pointed(lo, each, type, call.site) for each in given]
    for end in ends:
        if isinstance(end, Memory):
            end.through_pointer = False
    if len(ends) > 1:
        bytes = _read(lo, ends[1], call.site)
    else:
        byte = storage.reusable(lo, value_at(lo, call, 1, U8)).expr
        filled = ZERO if known(Value(byte, U8)) == 0 else build.bit_cast(byte, array_of(U8, size), type)
        bytes = storage.obscured(lo, Value(filled, type), "copied bytes", varying=True).expr
    places.store(lo, ends[0], Value(bytes, type), call.site)
    return NOTHING


def _unaligned(size: int, alignment: int) -> Type:
    """Made of numbers that need no more than this alignment."""
    element = next(each for each in (U32, U16, U8) if size % each.size == 0 and each.size <= alignment)
    return element if element.size == size else Vector(element, size // element.size, size, element.size)


FUNCTIONS: dict[str, Intrinsic] = {
    "__pipeline_memcpy_async": _copy_primitive,
    "__pipeline_commit": lambda lo, call: commit(lo, call.site),
    "__pipeline_wait_prior": lambda lo, call: wait(lo, call.site, value_at(lo, call, 0, S32).expr),
    "memcpy_async": _copy_async,
    "make_pipeline": _make_pipeline,
    "pipeline_consumer_wait_prior": _pipeline_wait_prior,
    **dict.fromkeys(("memcpy", "__builtin_memcpy", "memset"), _copy),
}
