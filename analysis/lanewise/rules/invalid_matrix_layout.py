"""A layout, stride or transposition that the API forbids for this operation.

## Why it matters
Compilers accept a layout value that does not exist, or a stride shorter than a row where the API rules one out. Among
cooperative vectors, FP8 weights, transposition and outer products each need an optimal layout, which tiles may never
use. Each stride of a tensor layout must cover the dimension within it.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[128];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 128; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 8, 7);
}
```
Name a layout that tiles have:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[128];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 128; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
A layout or stride that is known only when the kernel runs is not checked.

## Source
SPV_KHR_cooperative_matrix; the PTX ISA, `wmma.load`; Vulkan's cooperative-vector rules; HLSL proposals 0029 and 0035.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.findings import Finding
from lanewise.ir.nodes import Tile
from lanewise.ir.operations import ForbiddenLayout
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import faulty_touch
from lanewise.rules.edits.strides import restride
from lanewise.rules.parts.tensor_limits import breaches
from lanewise.simulate.geometry import tile_lines
from lanewise.simulate.tensors import ShortStride
from lanewise.simulate.trace import Touch

RULE = "invalid-matrix-layout"


def check(kernel: Kernel) -> Iterator[Finding]:
    for operation in kernel.operations(ForbiddenLayout):
        layout = operation.subject
        assert isinstance(layout, ForbiddenLayout)
        message = f"This operation does not take layout {layout.found}; it takes {layout.allowed}."
        yield graded(RULE, message, operation.site.span)
    yield from _short_strides(kernel)
    yield from breaches(kernel, RULE, ShortStride)


def _short_strides(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.simulation.touches:
        tile = node.shape
        # A store with a short stride is an `overlapping-store`.
        if not isinstance(tile, Tile) or not tile.stride_covers_row or node.kind == "store":
            continue
        length = tile_lines(tile)[1]
        if found := faulty_touch(kernel, node, partial(_is_short, length)):
            message = (
                f"The stride is {found.found.stride} bytes, less than the {length} of a "
                f"{'column' if tile.column_major else 'row'}, which this API forbids."
            )
            propose = partial(restride, kernel, found.found)
            yield fault(kernel, RULE, message, [node], found.premises, at=tile.stride_site, propose=propose)


def _is_short(length: int, touch: Touch) -> bool:
    return isinstance(touch.stride, int) and touch.stride < length and not touch.assumed
