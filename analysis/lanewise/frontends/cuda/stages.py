"""A block's `cuda::pipeline`. As in libcu++, each stage has an mbarrier for its producers and one for its consumers."""

from functools import partial

from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import places, projections, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Special, Value, integer
from lanewise.frontends.cuda import groups, steps, warps
from lanewise.ir import build, inputs
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.layout import lay_out
from lanewise.ir.nodes import Builtin, Const, Expr, If
from lanewise.ir.pipelines import ArriveAfterCopies, Init
from lanewise.ir.types import BOOL, U32, U64, Record, Scalar, Scope, Type

_STATE = "cuda::pipeline_shared_state"
_FIELDS = {"state": U64, "stages": U32, "produced": U32, "consumed": U32}  # The last two count stages.
PIPELINE = Record("cuda::pipeline<block>", *lay_out((name, type, 1) for name, type in _FIELDS.items()))
ROLE = Scalar("cuda::pipeline_role", "int", 32)
_ROLES = ("producer", "consumer")
_STAGE_BYTES = 2 * U64.size


def built_in_type(name: Foreign) -> Type | None:
    count = name.arguments[-1] if name.name == "pipeline_shared_state" and name.arguments else None
    if isinstance(count, Value) and (stages := known(count)):
        return Special(_STATE, _STAGE_BYTES * stages + U64.size, U64.size, (stages,))
    return ROLE if name.name == "pipeline_role" else None


def role(name: Foreign) -> Value | None:
    is_role = "pipeline_role" in name.path or name.owner == ROLE
    return integer(_ROLES.index(name.name), ROLE) if is_role and name.name in _ROLES else None


def make(lo: Lowering, call: Call) -> Value | None:
    """(block, state), then perhaps the thread's role or the number of producers. None: it is another form."""
    state = getattr(call.arguments[1].type, "target", None) if call.arguments[1:] else None
    if not isinstance(state, Special) or state.name != _STATE or call.arguments[0].type != groups.group("block"):
        return None
    start, count = storage.snapshot(lo, value_at(lo, call, 1).expr, U64), state.size // _STAGE_BYTES
    sides = [[_barrier(start, Const(stage), side) for stage in range(count)] for side in (0, 1)]
    inits, _ = lo.apart(
        lambda: [steps.emit(lo, call.site, Init, each, inputs.lanes(lo.sizes)) for side in sides for each in side]
    )
    lo.out.append(If(build.binary("==", U32, Builtin("local_index"), ZERO), inits, [], call.site))
    warps.barrier(lo, call.site, Scope.WORKGROUP)
    if call.arguments[2:]:  # Each thread leaves the barriers at which the other role arrives.
        given = value_at(lo, call, 2, U32).expr
        is_role = call.arguments[2].type == ROLE
        consumes = (
            build.binary("!=", U32, given, ZERO) if is_role else build.binary(">=", U32, Builtin("local_index"), given)
        )
        arms = [lo.apart(partial(_drop, lo, call, side))[0] for side in sides]
        lo.out.append(If(consumes, arms[0], arms[1], call.site))
        warps.barrier(lo, call.site, Scope.WORKGROUP)
    return places.load(lo, storage.temporary(lo, PIPELINE, build.make([start, Const(count), ZERO, ZERO])), call.site)


def _drop(lo: Lowering, call: Call, barriers: list[Expr]) -> None:
    for barrier in barriers:
        steps.arrive(lo, call.site, barrier, drops=True)


def _barrier(state: Expr, stage: Expr, side: int) -> Expr:
    offset = build.binary("+", U32, build.binary("*", U32, stage, Const(_STAGE_BYTES)), Const(side * U64.size))
    return build.binary("+", U64, state, build.convert(offset, U32, U64))


def method(lo: Lowering, call: Call, pipeline: Operand) -> Value | None:
    """A producer waits until a stage has been consumed and arrives once it is produced, and a consumer the reverse."""
    if call.name == "quit":
        return integer(0, BOOL)
    if call.name not in ("producer_acquire", "producer_commit", "consumer_wait", "consumer_release"):
        return None
    site, produces = call.site, call.name.startswith("producer")
    fields = [
        projections.member(lo, pipeline, name, site)
        for name in ("state", "stages", "produced" if produces else "consumed")
    ]
    state, stages, count = (places.load(lo, each, site).expr for each in fields)
    stage, lap = (build.binary(sign, U32, count, stages, site) for sign in "%/")
    if call.name.endswith(("acquire", "wait")):
        parity = build.binary("+", U32, lap, Const(int(produces)))
        steps.wait(lo, site, _barrier(state, stage, produces), parity, by_parity=True, blocks=True)
        return NOTHING
    barrier = storage.snapshot(lo, _barrier(state, stage, not produces), U64)
    if produces:
        steps.emit(lo, site, ArriveAfterCopies, barrier)
    steps.arrive(lo, site, barrier)
    places.store(lo, fields[2], Value(build.binary("+", U32, count, ONE), U32), site)
    return NOTHING
