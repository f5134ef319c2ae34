"""Only some lanes of the workgroup reach a barrier.

## Why it matters
The lanes that arrive may wait for ever, or go on without the others. An early `return` for the lanes past the end of
the data is the usual cause; it takes a ragged size, so it is a warning that names one.

## Example
```glsl
#version 450
layout(local_size_x = 64) in;
shared uint values[64];
void main() {
    values[gl_LocalInvocationIndex] = gl_LocalInvocationIndex;
    if (gl_LocalInvocationIndex < 48) barrier();
}
```
Let every lane reach it:
```glsl
#version 450
layout(local_size_x = 64) in;
shared uint values[64];
void main() {
    values[gl_LocalInvocationIndex] = gl_LocalInvocationIndex;
    barrier();
}
```

## Limits
A test on loaded data that guards a barrier is taken as uniform. A subgroup barrier waits only for active lanes, so it
may stand in divergent code. In CUDA, threads that have nothing left to do count as arrived, and whole warps may meet at
different barriers.

## Source
The SPIR-V specification, `OpControlBarrier`; GL_KHR_shader_subgroup; the PTX ISA, `bar`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.rules.claims import claim_for
from lanewise.rules.kernel import Kernel
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Arrival, Run


def check(kernel: Kernel) -> Iterator[Finding]:
    # Once lanes are lost, every later barrier misses them too: the first of each run is the cause.
    by_mask: dict[object, dict[Run, Arrival]] = {}
    for hazards in kernel.hazards:
        firsts = {arrival.mask: arrival for arrival in reversed(hazards.divergent)}
        for arrival in reversed(firsts.values()) if hazards.run.round else hazards.divergent[:1]:
            by_mask.setdefault(arrival.node, {}).setdefault(hazards.run, arrival)
    for by_run in by_mask.values():
        arrival = by_run[max(by_run, key=lambda run: run.plainness)]
        claim = claim_for(kernel, [arrival.node], list(by_run))
        present = spread(arrival.mask, kernel.program.lanes)
        message = (
            f"Only {present.sum()} of the workgroup's {len(present)} lanes reach this barrier: "
            f"lane {present.argmax()} does and lane {present.argmin()} does not.{claim.proviso}"
        )
        yield Finding("divergent-barrier", claim.severity, message, arrival.node.site.span)
