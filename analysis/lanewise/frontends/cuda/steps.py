"""Emits the instructions of a pipeline, for all their spellings."""

from typing import Any

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Value
from lanewise.ir import build, pipelines
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.nodes import Assign, Block, Evaluate, Expr, Label, Read, SubgroupOp
from lanewise.ir.pipelines import Step
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, U64, VOID, Type


def emit(lo: KernelEmitter, site: Site, kind: type[Step], *operands: Expr, **fields: Any) -> Value:
    lo.out.append(Evaluate(node(lo, site, kind, VOID, *operands, **fields)))
    return NOTHING


def node(lo: KernelEmitter, site: Site, kind: type[Step], type: Type, *operands: Expr, **fields: Any) -> Expr:
    lo.launch.is_pipelined |= issubclass(kind, pipelines.ORDERING)
    step = kind(site=site, context=lo.context, **fields)
    return build.computed(step, type, *operands, cause="the result of an asynchronous instruction", varying=True)


def arrive(
    lo: KernelEmitter, site: Site, barrier: Expr, count: Expr = ONE, bytes: Expr = ZERO, **fields: bool
) -> Value:
    """Gives the token."""
    return Value(storage.snapshot(lo, node(lo, site, pipelines.Arrive, U64, barrier, count, bytes, **fields), U64), U64)


def wait(lo: KernelEmitter, site: Site, barrier: Expr, given: Expr, **fields: bool) -> Value:
    """Gives whether the phase is over. To the quick run it always is, so that it goes through the loop once."""
    tried = node(lo, site, pipelines.Wait, BOOL, barrier, given, **fields)
    passed = storage.temporary(lo, BOOL, tried).variable
    lo.out.append(Block(Label(), [Assign(passed, ONE)], is_for_quick_run=True))
    return Value(Read(passed), BOOL)


def elect(lo: KernelEmitter, site: Site) -> Value:
    """The lowest lane."""
    emit(lo, site, pipelines.Converge)
    return Value(storage.snapshot(lo, SubgroupOp("elect", BOOL, ()), BOOL), BOOL)
