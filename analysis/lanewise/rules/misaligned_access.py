"""An address or a stride breaks the alignment that its API demands.

## Why it matters
The result is undefined: some devices fault, and others drop the low bits and move the wrong bytes. Padding rows by one
element, the usual cure for bank conflicts, is the usual way to get here. The rule covers tiles' offsets and strides,
vector accesses through cast pointers, `ldmatrix`, `cp.async`, and the offsets and strides of cooperative vectors.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[16 * 17];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 16 * 17; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 17, gl_CooperativeMatrixLayoutRowMajor);
}
```
The stride is 34 bytes, and Vulkan needs a multiple of 16. Pad to the next legal stride:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[16 * 24];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 16 * 24; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 24, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
Arrays and buffers are taken to start aligned, except a `__shared__` array that nvcc is known to place otherwise, and
unknown arguments to be multiples of every alignment. Where NVIDIA's Programming Guide (16 bytes) and PTX manual (32
bytes) differ on a `wmma` stride, we hold code to the guide.

## Source
Vulkan's VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986; the CUDA C++ Programming Guide; the PTX ISA.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.findings import Finding, Proposal
from lanewise.ir.nodes import Access, Alignment, Space, Tile
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, Premise, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import faulty_touch
from lanewise.rules.edits.strides import restride
from lanewise.rules.parts.placement import of_start, skew
from lanewise.simulate.geometry import addressing_lanes
from lanewise.simulate.lanes import Known, Lanes, spread
from lanewise.simulate.terms import Origin, names
from lanewise.simulate.trace import Touch

RULE = "misaligned-access"


def check(kernel: Kernel) -> Iterator[Finding]:
    nodes = kernel.simulation.touches
    found = (_of_stride(kernel, node) or _of_address(kernel, node) or of_start(kernel, RULE, node) for node in nodes)
    yield from one_for_each_cause(each for each in found if each)


def _of_stride(kernel: Kernel, node: Access) -> tuple[object, Finding] | None:
    tile = node.shape
    if not isinstance(tile, Tile) or tile.stride_alignment is None:
        return None
    if (found := _witness(kernel, node, tile.stride_alignment, "stride")) is None:
        return None
    touch, premises, _, size = found
    needed = tile.stride_alignment.bytes
    step = max(needed * 8 // tile.unit, 1)
    stride = size * 8 // tile.unit
    legal = -(-stride // step) * step
    message = (
        f"Stride {stride} is {size} bytes; {tile.stride_alignment.source} needs a multiple of {needed}. "
        f"The next legal stride is {legal}.{_with_round(touch)}"
    )
    propose = partial(_proposals, kernel, touch, needed)
    return (touch.region, size), fault(kernel, RULE, message, [node], premises, at=tile.stride_site, propose=propose)


def _of_address(kernel: Kernel, node: Access) -> tuple[object, Finding] | None:
    if node.alignment is None or (found := _witness(kernel, node, node.alignment, "address")) is None:
        return None
    touch, premises, lane, byte = found
    who = "This tile starts" if isinstance(node.shape, Tile) else f"Lane {lane}'s access starts"
    message = (
        f"{who} at byte {byte} of `{touch.region.name}`; "
        f"{node.alignment.source} needs a multiple of {node.alignment.bytes}.{_with_round(touch)}"
    )
    site = node.shape.offset_site if isinstance(node.shape, Tile) else None
    propose = None if isinstance(node.shape, Tile) else partial(_proposals, kernel, touch, node.alignment.bytes)
    # In one shared array, the same distance from alignment comes from the same pitch or pointer.
    cause = (touch.region, -(byte % node.alignment.bytes)) if touch.region.space is Space.SHARED else node.site
    return cause, fault(kernel, RULE, message, [node], premises, at=site, propose=propose)


def _with_round(touch: Touch) -> str:
    arguments = sorted({name for term in touch.terms for name in names(term, Origin.ARGUMENT)})
    return f" That is with round values for {', '.join(f'`{name}`' for name in arguments)}." if arguments else ""


def _witness(
    kernel: Kernel, node: Access, alignment: Alignment, part: str
) -> tuple[Touch, list[Premise], int, int] | None:
    """A misaligned execution, what it takes, a lane, and that lane's value in bytes."""
    aligned: set[object] = set()

    def offence(touch: Touch) -> tuple[int, int] | None:
        value: Known = getattr(touch, part)
        pattern, low = (value.pattern, value.low) if isinstance(value, Lanes) else (None, value)
        key = (pattern, low % alignment.bytes, touch.mask, touch.region)
        if touch.assumed or key in aligned:
            return None
        lanes = addressing_lanes(node.shape, touch.mask, kernel.program)
        values = spread(value, kernel.program.lanes)[lanes]
        start = skew(touch.region, alignment.bytes) if part == "address" else 0  # An index may make up for it.
        if len(off := (values % alignment.bytes * ((values + start) % alignment.bytes)).nonzero()[0]):
            return int(lanes[off[0]]), int(values[off[0]])
        aligned.add(key)
        return None

    if (found := faulty_touch(kernel, node, offence)) is None:
        return None
    lane, value = offence(found.found) or (0, 0)
    return found.found, [*found.premises, *[Avoidable()] * (not alignment.is_always)], lane, value


def _proposals(kernel: Kernel, touch: Touch, alignment: int) -> Iterator[Proposal]:
    from lanewise.rules.relayout.proposals import realign

    # Padding first: it keeps what each read sees, where a new stride alone changes it.
    if touch.region.space is Space.SHARED:
        yield from realign(kernel, touch, alignment)
    if isinstance(touch.node.shape, Tile):
        yield from restride(
            kernel, touch, preferred=-(-touch.stride // alignment) * alignment if isinstance(touch.stride, int) else 0
        )
