"""An ordinary write to shared memory reaches a bulk copy or a `wgmma` with no proxy fence on the way.

## Why it matters

Bulk copies and `wgmma` use shared memory through the asynchronous proxy, and a barrier alone does not make ordinary
writes visible there. They may read what was there before. `stmatrix` and `cp.async` are ordinary writes too.

## Example

```cuda
#include <cuda/ptx>
__global__ void fill(float* out) {
    __shared__ alignas(16) float tile[128];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (threadIdx.x == 0) {
        cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, out, tile, sizeof(tile));
        cuda::ptx::cp_async_bulk_commit_group();
        cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<0>());
    }
}
void launch(float* out) { fill<<<1, 128>>>(out); }
```

Fence in every writer before the barrier, or in the issuer after it:

```cuda
#include <cuda/ptx>
__global__ void fill(float* out) {
    __shared__ alignas(16) float tile[128];
    tile[threadIdx.x] = threadIdx.x;
    cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
    __syncthreads();
    if (threadIdx.x == 0) {
        cuda::ptx::cp_async_bulk(cuda::ptx::space_global, cuda::ptx::space_shared, out, tile, sizeof(tile));
        cuda::ptx::cp_async_bulk_commit_group();
        cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<0>());
    }
}
void launch(float* out) { fill<<<1, 128>>>(out); }
```

`__threadfence_block()` is no substitute. The fix inserts the fence; it is safe where it stands just before the copy or
the `wgmma`.

## Limits

A copy that overwrites an ordinary write is a warning. One that overwrites what was only read is not reported: PTX asks
for a fence there too, but we saw no failure without one. A `wgmma` that reads what `cp.async` wrote is a warning: an
H200 was right in all of 32,000 such blocks, and wrong in most after `st.shared`. Global memory is not checked.

## Source

The PTX ISA, "Async proxy" and `fence.proxy`; measurements on an H200.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.emulate.pipelines.record import Hazard
from lanewise.findings import Finding
from lanewise.rules.core.grading import one_for_each_cause
from lanewise.rules.launches.pipelines.hazards import EXCUSES, described, verb
from lanewise.rules.launches.pipelines.orderings import fences_for
from lanewise.rules.launches.pipelines.reports import Reporter

RULE = "missing-proxy-fence"


def in_pipeline(reporter: Reporter) -> Iterator[Finding]:
    hazards = (each for each in reporter.record.hazards.values() if each.lacks_only_fence)
    yield from one_for_each_cause(((each.later.agent, each.later.writes), _finding(reporter, each)) for each in hazards)


def _finding(reporter: Reporter, hazard: Hazard) -> Finding:
    earlier, later = hazard.earlier, hazard.later
    message = (
        f"{described(reporter, later, 'this')} {verb(later)} {reporter.spot(hazard.spot, later.who)}, which"
        f" {described(reporter, earlier, 'the')} writes at {reporter.line(earlier.node)}, with no `fence.proxy.async`"
        " between: put one after the write and before the barrier."
    )
    unless = "It matters only if the ordinary write lands last." if later.writes else EXCUSES[hazard.excuse]
    related, propose = [(earlier.node, "this is the write")], partial(fences_for, reporter, hazard)
    return reporter.finding(RULE, message, [earlier.node, later.node], related, unless, propose)
