"""The result of a tensor layout or view setter is dropped.

## Why it matters
A setter returns a changed copy and leaves its argument as it was, so a call whose result is dropped does nothing.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 32) in;
void main() {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    setTensorLayoutDimensionNV(tensor, 64, 64);
}
```
The fix assigns the result back, unless the variable is `const`:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 32) in;
void main() {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    tensor = setTensorLayoutDimensionNV(tensor, 64, 64);
}
```

## Limits
A result that is assigned and then never used is not reported.

## Source
GL_NV_cooperative_matrix2.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.findings import Finding, Fix, Proposal
from lanewise.ir.operations import DiscardedResult
from lanewise.ir.sites import Site
from lanewise.rules.grading import graded
from lanewise.rules.kernel import Kernel
from lanewise.source.spans import Edit, Span


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.operations(DiscardedResult):
        call = node.subject
        assert isinstance(call, DiscardedResult)
        message = f"`{call.function}` returns a changed copy, which is dropped here, so the call does nothing."
        propose = partial(_assign_back, node.site, call.original)
        yield graded("discarded-result", message, node.site.span, propose=propose)


def _assign_back(call: Site, original: Site | None) -> Iterator[Proposal]:
    span, target = call.editable, original.editable if original else None
    if span is not None and target is not None:
        edit = Edit(Span(span.file, span.start, span.start), f"{target.text} = ")
        yield Proposal(
            Fix(f"Assign the result to `{target.text}`", (edit,), f"it changes every later use of `{target.text}`")
        )
