"""The target of an asynchronous copy is used before the copy is waited for.

## Why it matters
A barrier does not complete a copy. Only a wait by the lane that issued it does, and only if the copy's group was
committed and is not among those that the wait leaves in flight. Other lanes then need a barrier as well.

## Example
```cuda
#include <cuda_pipeline.h>
__global__ void reverse(const float4* in, float4* out) {
    __shared__ float4 tile[64];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 16);
    __pipeline_commit();
    __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];
}
void launch(const float4* in, float4* out) { reverse<<<1, 64>>>(in, out); }
```
Wait first, then meet at the barrier:
```cuda
#include <cuda_pipeline.h>
__global__ void reverse(const float4* in, float4* out) {
    __shared__ float4 tile[64];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];
}
void launch(const float4* in, float4* out) { reverse<<<1, 64>>>(in, out); }
```

## Limits
Copies that complete through an `mbarrier`, and bulk copies, are not modelled; `incomplete-analysis` says so.

## Source
The PTX ISA, `cp.async`, `cp.async.commit_group` and `cp.async.wait_group`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding, Related
from lanewise.ir.nodes import Region
from lanewise.memory.ordering import Unawaited
from lanewise.rules.claims import claim_for
from lanewise.rules.kernel import Kernel
from lanewise.rules.wording import place, plural, verb
from lanewise.simulate.trace import Run


def check(kernel: Kernel) -> Iterator[Finding]:
    by_region: dict[Region, dict[Run, Unawaited]] = {}
    for hazards in kernel.hazards:
        for each in hazards.unawaited:
            by_region.setdefault(each.copy.region, {}).setdefault(hazards.run, each)
    for region, by_run in by_region.items():
        hazard = by_run[max(by_run, key=lambda run: run.plainness)]
        copy, access = hazard.copy.node, hazard.access.node
        claim = claim_for(kernel, [copy, access], list(by_run), [hazard.copy, hazard.access])
        message = (
            f"This {verb(access)} {place(region, hazard.byte)} while the copy at line {copy.site.span.line} "
            f"may still be writing it: {_reason(hazard)}.{claim.proviso}"
        )
        related = [Related(copy.site.span, "the copy starts here")]
        if hazard.wait is not None:
            related.append(Related(hazard.wait.node.site.span, "this wait does not cover it"))
        yield Finding("missing-async-wait", claim.severity, message, access.site.span, tuple(related))


def _reason(hazard: Unawaited) -> str:
    if hazard.wait is None:
        return "nothing waits for it, and a barrier does not"
    line = hazard.wait.node.site.span.line
    if hazard.newer_groups is None:
        return f"it was never committed, so the wait at line {line} does not cover it"
    return f"the wait at line {line} leaves the newest {plural(hazard.wait.pending, 'group')} in flight"
