"""`s_barrier`, which only waits, and the fences and counters that order memory."""

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value
from lanewise.frontends.cuda import warps
from lanewise.hardware.amd import Generation
from lanewise.ir.nodes import Barrier, Unfenced
from lanewise.ir.sites import Site
from lanewise.ir.types import Scope

# The bits of `s_waitcnt`'s operand that hold `lgkmcnt`. LLVM's `AMDGPUBaseInfo.cpp` has them.
_LDS_COUNTS = {Generation.RDNA: 0x3F00, **dict.fromkeys((Generation.RDNA3, Generation.RDNA4), 0x3F0)}
_EARLY_LDS_COUNT = 0xF00
_IN_WAVE = between_lanes.barrier(Scope.SUBGROUP, Scope.SUBGROUP)


def wait_for_waves(lo: Lowering, site: Site, mended: str = "") -> Value:
    """`mended`: what can be written at the site, to order memory too."""
    lo.out.append(
        Barrier(
            site=site,
            context=lo.context,
            waits=Scope.WORKGROUP,
            orders=Scope.LANE,
            counted=True,
            unfenced=Unfenced(site, mended),
        )
    )
    return NOTHING


def fence(lo: Lowering, site: Site, reach: Scope = Scope.WORKGROUP) -> Value:
    """A wave's lanes pass it together, so it is a barrier for them."""
    lo.out.append(Barrier(site=site, context=lo.context, waits=Scope.SUBGROUP, orders=Scope.SUBGROUP))
    if reach is Scope.WORKGROUP:
        lo.out.append(Barrier(site=site, context=lo.context, waits=Scope.LANE, orders=reach))
    return NOTHING


def wait_for_counts(lo: Lowering, call: Call, generation: Generation) -> Value:
    counts = constant_at(lo, call, 0)
    return NOTHING if counts and counts & _LDS_COUNTS.get(generation, _EARLY_LDS_COUNT) else fence(lo, call.site)


def _scoped_fence(lo: Lowering, call: Call) -> Value:
    """It takes an order, a scope, and the kinds of memory if it is not for all."""
    call.need(2)
    scope, *spaces = (lo.word(node).strip('"') for node in call.nodes[1:])
    if scope.startswith("singlethread") or spaces == ["global"]:
        return NOTHING
    return fence(lo, call.site, Scope.SUBGROUP if scope.startswith("wavefront") else Scope.WORKGROUP)


def _sync_wave(lo: Lowering, call: Call) -> Operand:
    """Without a mask, it is for whichever lanes are there."""
    return (warps.FUNCTIONS[call.name] if call.arguments else _IN_WAVE)(lo, call)


FUNCTIONS: dict[str, Intrinsic] = {
    "__builtin_amdgcn_s_barrier": lambda lo, call: wait_for_waves(lo, call.site, "__syncthreads()"),
    "__builtin_amdgcn_s_barrier_wait": lambda lo, call: wait_for_waves(lo, call.site),  # It stands for both halves.
    "__builtin_amdgcn_s_barrier_signal": intrinsics.ignore,
    "__builtin_amdgcn_wave_barrier": _IN_WAVE,
    "__builtin_amdgcn_fence": _scoped_fence,
    "__syncwarp": _sync_wave,
    **{f"__threadfence{name}": lambda lo, call: fence(lo, call.site) for name in ("", "_block", "_system")},
}
