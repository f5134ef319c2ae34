"""The memory or the registers of an asynchronous copy or `wgmma` are used before it is waited for.

## Why it matters
A barrier does not complete a copy. Only a wait by the lane that issued it does, and only if the copy's group was
committed and is not among those that the wait leaves in flight. Other lanes then need a barrier as well.

A bulk load is over once a wait has seen its mbarrier's phase end. A bulk store reads its source until its issuer's
`cp.async.bulk.wait_group`, and a `wgmma` has its operands and its accumulator until `wgmma.wait_group`.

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
An accumulator that is read early is reported where the value is stored or tested. A write to the registers of a `wgmma`
in flight is a warning on the `wgmma`, and is not seen through a cast to another type, or in a variable that is declared
anew. A missing `wgmma.fence` is a warning, and is seen only if there is none since the last wait. One warp's
`wgmma.wait_group` is taken to cover its whole warpgroup, as it did on an H100.

A bulk store that nothing waits for before its block exits is not reported. On an H200 its data was right in 160 of 160
launches, though other blocks then took the same shared memory.

## Source
The PTX ISA, `cp.async`, `cp.async.commit_group` and `cp.async.wait_group`; `cp.async.bulk`; `wgmma`.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Finding, Proposal, Related
from lanewise.ir.nodes import Barrier, Region
from lanewise.memory.hazards import Unawaited
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import of_events, witness
from lanewise.rules.core.wording import place, plural, verb
from lanewise.rules.edits.barriers import parting
from lanewise.rules.edits.insertion import insert_before
from lanewise.rules.edits.waits import inline_ptx, shorter_waits
from lanewise.simulate.trace import Run

MAX_BARRIERS = 2


def check(kernel: Kernel) -> Iterator[Finding]:
    for region in dict.fromkeys(each.copy.region for hazards in kernel.hazards for each in hazards.unawaited):
        found = witness(kernel, partial(_find, kernel, region), lambda each: [each.copy.node, each.access.node])
        hazard = found.found
        copy, access = hazard.copy.node, hazard.access.node
        message = (
            f"This {verb(access)} {place(region, hazard.byte)} while the copy at line {copy.site.span.line} "
            f"may still be writing it: {_reason(hazard)}."
        )
        related = [Related(copy.site.span, "the copy starts here")]
        if hazard.wait is not None:
            related.append(Related(hazard.wait.node.site.span, "this wait does not cover it"))
        premises = [*found.premises, *of_events([hazard.copy, hazard.access])]
        yield fault(
            kernel,
            "missing-async-wait",
            message,
            [copy, access],
            premises,
            related=related,
            propose=partial(_waits, kernel, hazard),
        )


def _waits(kernel: Kernel, hazard: Unawaited) -> Iterator[Proposal]:
    """Other lanes need a barrier after the wait, so it goes before one that is there, or before the access."""
    fixes = list(shorter_waits(hazard.wait.node.site)) if hazard.wait else []
    line, access = hazard.access.node.site.span.line, parting(hazard.copy.node, hazard.access.node)[1]
    barriers = [node for node in kernel.simulation.live if isinstance(node, Barrier) and node.context]
    barriers.sort(key=lambda node: (node.site.span.line > line, abs(node.site.span.line - line)))
    places = [*(node.context for node in barriers[:MAX_BARRIERS] if node.context), *access[:1]]
    fixes += [insert_before(context, inline_ptx("cp.async.wait_all;")) for context in places]
    return (Proposal(replace(fix, caveat="a guess at where the wait belongs"), family="wait") for fix in fixes)


def _find(kernel: Kernel, region: Region, run: Run) -> Unawaited | None:
    return next((each for each in kernel.hazards_of(run).unawaited if each.copy.region is region), None)


def _reason(hazard: Unawaited) -> str:
    if hazard.wait is None:
        return "nothing waits for it, and a barrier does not"
    line = hazard.wait.node.site.span.line
    if hazard.newer_groups is None:
        return f"it was never committed, so the wait at line {line} does not cover it"
    return f"the wait at line {line} leaves the newest {plural(hazard.wait.pending, 'group')} in flight"
