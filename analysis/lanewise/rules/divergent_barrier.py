"""Only some lanes of the workgroup reach a barrier, or a mask does not name the lanes that make a call.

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
A test on a value that each lane loads for itself is tried with lanes that disagree, and is a warning. One on a value
that the lanes have pooled, or read from shared memory, is taken as uniform. A subgroup barrier with no mask waits only
for active lanes, so it may stand in divergent code. In CUDA, threads that have nothing left to do count as arrived, and
whole warps may meet at different barriers. So may calls of `__syncwarp` that have one mask. A lane that a mask names
may exit without making the call, but may not go on to a barrier of the workgroup.

## Source
The SPIR-V specification, `OpControlBarrier`; GL_KHR_shader_subgroup; the PTX ISA, `bar` and `shfl.sync`.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.findings import Finding, Related
from lanewise.ir.nodes import Barrier, Node, Operation
from lanewise.memory.meetings import Mismatch
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import witness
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
    mismatches = (each for hazards in kernel.hazards for each in hazards.mismatches)
    # One wrong mask spoils every step of a reduction.
    calls = dict.fromkeys(each.call.node for each in mismatches)
    yield from one_for_each_cause(_of_mask(kernel, call) for call in calls)


def _of_mask(kernel: Kernel, node: Barrier | Operation) -> tuple[object, Finding]:
    def find(run: Run) -> Mismatch | None:
        return next((each for each in kernel.hazards_of(run).mismatches if each.call.node is node), None)

    found = witness(kernel, find, lambda _: [node])
    lane, mask, barrier = found.found.lane, f"{found.found.named:#010x}", found.found.barrier
    related = []
    if barrier is None:
        message = f"Lane {lane} makes this call, but its mask, {mask}, does not name it."
    else:
        message = f"The mask {mask} names lane {lane}, which goes to the barrier at line {barrier.node.site.span.line} "
        message += "without making this call."
        related = [Related(barrier.node.site.span, f"lane {lane} waits here")]
        found.premises.append(Avoidable("That is undefined, and the two may wait for each other."))
    return barrier and barrier.node, fault(kernel, RULE, message, [node], found.premises, related=related)


def _causes(kernel: Kernel, run: Run) -> dict[Node, Arrival]:
    """Once lanes are lost, every later barrier misses them too. Where inputs lost them, even others seem to be."""
    divergent = kernel.hazards_of(run).divergent
    firsts = {arrival.mask: arrival for arrival in reversed(divergent)}
    arrivals = reversed(firsts.values()) if run.world is run.world.base else divergent[:1]
    return {arrival.node: arrival for arrival in arrivals}


def _find(kernel: Kernel, node: Node, run: Run) -> Arrival | None:
    return kernel.once(_causes, run).get(node)
