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
from functools import partial

from lanewise.findings import Finding
from lanewise.ir.nodes import Node
from lanewise.rules.circumstances import fault
from lanewise.rules.kernel import Kernel
from lanewise.rules.witnesses import witness
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Arrival, Run

RULE = "divergent-barrier"


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in dict.fromkeys(node for run in kernel.simulation.runs for node in kernel.once(_causes, run)):
        found = witness(kernel, partial(_find, kernel, node), lambda arrival: [arrival.node])
        present = spread(found.found.mask, kernel.program.lanes)
        message = (
            f"Only {present.sum()} of the workgroup's {len(present)} lanes reach this barrier: "
            f"lane {present.argmax()} does and lane {present.argmin()} does not."
        )
        yield fault(kernel, RULE, message, [node], found.premises)


def _causes(kernel: Kernel, run: Run) -> dict[Node, Arrival]:
    """Once lanes are lost, every later barrier misses them too. Where inputs lost them, even others seem to be."""
    divergent = kernel.hazards_of(run).divergent
    firsts = {arrival.mask: arrival for arrival in reversed(divergent)}
    arrivals = reversed(firsts.values()) if run.world is run.world.base else divergent[:1]
    return {arrival.node: arrival for arrival in arrivals}


def _find(kernel: Kernel, node: Node, run: Run) -> Arrival | None:
    return kernel.once(_causes, run).get(node)
