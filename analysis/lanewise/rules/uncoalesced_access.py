"""A global-memory access moves at least twice the sectors that its bytes need.

## Why it matters
Global memory is moved in aligned sectors of 32 bytes, and a subgroup pays for every sector that any of its lanes
touches. Order does not matter, and neither does splitting: two separate runs that fill their sectors are fully
coalesced. What costs is a lane that takes a few bytes of a sector that no other lane wants, as when each walks its own
row of a matrix.

## Example
```glsl
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer In { float matrix[]; };
layout(binding = 1) writeonly buffer Out { float sums[]; };
void main() {
    float sum = 0.0;
    for (uint i = 0; i < 64; ++i)
        sum += matrix[gl_GlobalInvocationID.x * 64 + i];
    sums[gl_GlobalInvocationID.x] = sum;
}
```
Store the matrix so that neighbouring lanes read neighbouring elements, or stage it through shared memory:
```glsl
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer In { float matrix[]; };
layout(binding = 1) writeonly buffer Out { float sums[]; };
void main() {
    float sum = 0.0;
    for (uint i = 0; i < 64; ++i)
        sum += matrix[i * 4096 + gl_GlobalInvocationID.x];
    sums[gl_GlobalInvocationID.x] = sum;
}
```

## Limits
It is a warning from four times the ideal, or from twice in a loop. It is a hint otherwise, where the spacing follows
from several values of the host's, and under a condition that depends on data. Accesses to one buffer with one pattern
give one finding.

Neighbouring accesses, and the trips of a loop with a constant length of up to 16, are costed together: if they fill
their sectors, nothing is reported, though one vector would take fewer requests. Buffers are taken to be aligned, and a
pitch that comes from the host to be large and aligned. Not reported: matrix loads and stores, four lanes or fewer, one
unbroken run of bytes, and a broadcast that costs no more than it would for each lane to have an element of its own. On
`nvidia-cc1.1` and `nvidia-cc1.3`, which have no cache, each access stands alone, and each half-warp's transactions are
counted by that generation's rules.

## Source
Nsight Compute Profiling Guide, and measurements on an H200; CUDA C Programming Guide for compute capability 1.x, F.3.2.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from lanewise.findings import Finding
from lanewise.hardware import coalescing
from lanewise.hardware.figures import Coalescing
from lanewise.ir.nodes import Space
from lanewise.memory.costs import WIDEST, CostModel
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural
from lanewise.rules.evidence.costly import Costly, caveats, costly_sites, findings, prices


def check(kernel: Kernel) -> Iterator[Finding]:
    model = prices(kernel).model
    rules = model.coalescing
    if rules is None:
        return
    gaps = {site: gap for site in costly_sites(kernel, Space.GLOBAL) if (gap := _gap(model, rules, site)) is not None}
    yield from findings("uncoalesced-access", model, gaps, lambda site: _message(model, rules, site, gaps[site]))


def _gap(model: CostModel, rules: Coalescing, site: Costly) -> int | None:
    """The commonest distance between lanes that are not adjacent. None: another order would gain nothing."""
    touch, cost = site.touch, site.cost
    size = cost.merge.bytes if cost.merge else touch.node.type.size
    if touch.node.shape is not None or cost.actual * rules.sector_bytes <= cost.lanes * size:
        return None
    request, lanes = model.requests(touch, cost), slice(model.subgroup_size)
    offsets = sorted(set(request.offsets[0, lanes][request.active[0, lanes]].tolist()))
    gaps = Counter(high - low for low, high in pairwise(offsets) if high - low > size)
    return max(gaps, key=gaps.__getitem__, default=None if rules.model == "sectors" else 0)


def _message(model: CostModel, rules: Coalescing, site: Costly, gap: int) -> str:
    touch, cost = site.touch, site.cost
    request = model.requests(touch, cost)
    moved = f"{cost.actual} sectors"
    if rules.model != "sectors":
        moved += f" in {len(coalescing.transactions(rules, request))} transactions"
    used = int(coalescing.used_bytes(request)[0])
    together = f", with {plural(cost.count - 1, 'neighbour')}," if cost.merge else ""
    message = (
        f"This {touch.node.kind} of `{touch.region.name}`{together} moves {moved}, {cost.times} times the ideal "
        f"{cost.ideal}{caveats(model, touch)}, and uses {used} of their {cost.actual * rules.sector_bytes:,} bytes: "
    )
    if rules.model == "half-warp-in-order":
        return message + "on this device, thread k of a half-warp must take word k of an aligned segment."
    if not gap:
        return message + "the run straddles a segment's edge."
    # The distance is not the user's own figure where it follows from a pitch that we chose.
    apart = "a row apart" if touch.supposed and gap > rules.line_bytes else f"{gap:,} bytes apart"
    if gap in (8, WIDEST) and not touch.supposed:
        return message + f"lanes are {apart}. Move each lane's {gap} bytes as one vector, or interleave the lanes."
    return message + f"lanes are {apart}. Let neighbouring lanes take neighbouring elements."
