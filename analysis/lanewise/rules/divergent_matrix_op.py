"""The lanes of a matrix's scope do not all make an operation, or pass it different arguments.

## Why it matters
A cooperative matrix belongs to its whole subgroup or workgroup. Every lane of that scope must execute each load, store,
product and conversion, with the same offset and stride. `gl_SubgroupID` may pick a subgroup's tile, but not a
workgroup's.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[256];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 256; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, gl_LocalInvocationIndex % 2 * 128, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```
Give all lanes one offset:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[256];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 256; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 128, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
Arguments that depend on loaded data are taken to agree. Subgroups are taken to be consecutive runs of the local index,
which Vulkan does not promise but drivers do.

## Source
GL_KHR_cooperative_matrix; the CUDA C++ Programming Guide, "Warp Matrix Functions"; the PTX ISA, `.aligned`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.nodes import Access, Operation, Tile
from lanewise.ir.types import Scope
from lanewise.memory.uniformity import Divergence, divergence
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import witness_among
from lanewise.rules.core.wording import scope_noun
from lanewise.simulate.geometry import scope_of, scope_width
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Executed, Touch


def check(kernel: Kernel) -> Iterator[Finding]:
    simulation = kernel.simulation
    matrices = (each for node, touches in simulation.touches.items() if node.shape for each in touches)
    operations = (each for executions in simulation.executions.values() for each in executions)
    if not any(kernel.once(_divergence, event) for event in (*matrices, *operations)):
        return
    # Lanes that are missing at one operation are missing at the next for the same reason.
    explained = {arrival.mask for hazards in kernel.hazards for arrival in hazards.divergent}
    nodes: dict[Access | Operation, None] = {}
    for run in simulation.runs:
        lost = False
        for event in dict.fromkeys(each for each in (*run.events, *run.samples) if isinstance(each, Touch | Executed)):
            if (found := kernel.once(_divergence, event)) is None:
                continue
            if found.argument is None:
                if event.node not in nodes and (event.mask in explained or (lost and run.world is not run.world.base)):
                    continue
                explained.add(event.mask)
                lost = True
            nodes[event.node] = None
    for node in nodes:
        shown = witness_among(kernel, node, lambda event: kernel.once(_divergence, event))
        how = kernel.once(_divergence, shown.found)
        assert how is not None
        message = _describe(kernel, shown.found, how)
        yield fault(kernel, "divergent-matrix-op", message, [node], shown.premises, by_subgroup=True)


def _divergence(kernel: Kernel, event: Touch | Executed) -> Divergence | None:
    if isinstance(event, Touch):
        return kernel.divergence(event)
    scope, program = event.node.scope, kernel.program
    return (
        None
        if scope is Scope.LANE
        else divergence(event.mask, event.samples, scope_width(scope, program), program.lanes)
    )


def _describe(kernel: Kernel, event: Touch | Executed, how: Divergence) -> str:
    program, (first, second) = kernel.program, how.lanes
    scope = scope_noun(scope_of(event.node) if isinstance(event, Touch) else event.node.scope, program)
    if how.argument is None:
        return f"Lane {first} makes this matrix operation and lane {second} does not; its whole {scope} must."
    if isinstance(event, Executed):
        return f"Lanes {first} and {second} pass different values; all lanes of the {scope} must pass the same."
    name, value = (("offset", event.address), ("stride", event.stride))[how.argument]
    bits = event.node.shape.unit if isinstance(event.node.shape, Tile) else 8 * max(event.node.type.size, 1)
    values = spread(value, program.lanes) * 8 // bits
    return (
        f"Lane {first} passes {name} {values[first]} and lane {second} passes {values[second]}; "
        f"all lanes of the {scope} must pass the same."
    )
