"""A wait can never end.

## Why it matters

A phase of an mbarrier ends when its arrivals and its bytes have all come, and a named barrier when its count of threads
has. If one is short, or a parity is off by one, the kernel hangs with no sign of where.

## Example

```cuda
#include <cuda/barrier>
__global__ void first(const float* in, float* out) {
    __shared__ alignas(16) float tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) init(&full, 128);
    __syncthreads();
    if (threadIdx.x == 0) {
        cuda::device::barrier_expect_tx(full, 2 * sizeof(tile));  // only one tile comes
        cuda::device::memcpy_async_tx(tile, in, cuda::aligned_size_t<16>(sizeof(tile)), full);
    }
    full.arrive_and_wait();
    out[threadIdx.x] = tile[127 - threadIdx.x];
}
void launch(const float* in, float* out) { first<<<1, 128>>>(in, out); }
```

Expect the bytes that are copied:

```cuda
#include <cuda/barrier>
__global__ void first(const float* in, float* out) {
    __shared__ alignas(16) float tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) init(&full, 128);
    __syncthreads();
    if (threadIdx.x == 0) {
        cuda::device::barrier_expect_tx(full, sizeof(tile));
        cuda::device::memcpy_async_tx(tile, in, cuda::aligned_size_t<16>(sizeof(tile)), full);
    }
    full.arrive_and_wait();
    out[threadIdx.x] = tile[127 - threadIdx.x];
}
void launch(const float* in, float* out) { first<<<1, 128>>>(in, out); }
```

The message says who waits for what, and which count is short. The other waits that hang on it are related places. It
is a warning if a wait only may block, because nothing keeps the next phase from ending before the waiter has looked.
The fix, which is a guess, sets the count of bytes or of arrivals to what comes.

## Limits

The first and the last cluster of the launch are run. Open sizes are round, and large enough to use every stage again.
A wait for another cluster, through global memory, is not followed, and the kernel's status says so.

## Source

The PTX ISA, `mbarrier` and `bar`; measurements on an H100.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lanewise.emulate.pipelines.record import Awaited, Deadlock, Source, Spot, Who
from lanewise.findings import Finding
from lanewise.rules.core.wording import plural
from lanewise.rules.launches.pipelines.counts import for_phase
from lanewise.rules.launches.pipelines.reports import Reporter

RULE = "deadlock"
MAX_RELATED = 6


def in_pipeline(reporter: Reporter) -> Iterator[Finding]:
    if (deadlock := reporter.record.deadlock) is None:
        return
    waits = stuck(deadlock)
    first = waits[0]
    others = {each.node: each for each in waits[::-1] if each.node is not first.node}
    message = f"{waiting(reporter, first)}, {shortage(first)}."
    if others and not first.contributions:
        message += f" Meanwhile {waiting(reporter, next(reversed(others.values())))}."
    related = [*_counts(first), *((each.node, waiting(reporter, each)) for each in others.values())][:MAX_RELATED]
    unless = (
        "The device may release a barrier that waits only for threads that have exited." * deadlock.lacks_only_exited
    )
    propose = partial(for_phase, reporter, first, is_stuck=True) if first.init and first.contributions else None
    yield reporter.finding(RULE, message, [*others, first.node], related, unless, propose)


def stuck(deadlock: Deadlock) -> list[Awaited]:
    """The nearest to the cause first. Lanes that wait in one place for one thing are joined."""
    joined: dict[object, Awaited] = {}
    for wait in sorted(deadlock.waits, key=_distance):
        first = joined.setdefault(key := (wait.node, wait.barrier, wait.phase, wait.who.rank), wait)
        joined[key] = replace(first, who=Who(wait.who.rank, tuple(sorted({*first.who.lanes, *wait.who.lanes}))))
    return list(joined.values())


def _distance(wait: Awaited) -> tuple[bool, bool, bool]:
    """From the cause. A phase that has begun to fill is nearer than one that only waits for its turn."""
    is_for_all = wait.barrier in (0, "block", "cluster")  # Idle warps end up there.
    return wait.arrivals < wait.count, is_for_all, not wait.contributions


def waiting(reporter: Reporter, wait: Awaited) -> str:
    lanes = reporter.lanes(wait.who)
    return f"{lanes} {'wait' if lanes.partition(' ')[0].endswith('s') else 'waits'} for {reporter.barrier(wait)}"


def shortage(wait: Awaited) -> str:
    if wait.arrivals >= wait.count:
        return f"which expects {wait.expected_bytes:,} bytes; {wait.brought_bytes:,} arrive"
    noun = "arrival" if isinstance(wait.barrier, Spot) else "thread"
    come = "none comes" if not wait.arrivals else f"{wait.arrivals:,} {'comes' if wait.arrivals == 1 else 'come'}"
    return f"which expects {plural(wait.count, noun)}; {come}"


def _counts(wait: Awaited) -> Iterator[tuple[Source, str]]:
    if wait.init and wait.arrivals < wait.count:
        yield wait.init, "the count is set here"
    for each in {each.node: each for each in wait.contributions if each.node is not wait.node}.values():
        if each.expects or each.brings:
            yield (
                each.node,
                f"this expects {each.expects:,} bytes" if each.expects else f"this brings {each.brings:,} bytes",
            )
        else:
            yield each.node, "this arrives"
