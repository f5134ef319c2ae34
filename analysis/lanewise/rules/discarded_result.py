"""The result of a matrix product, or of a tensor layout or view setter, is dropped.

## Why it matters
Each returns a changed copy and leaves its argument as it was, so a call whose result is dropped does nothing.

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
from lanewise.ir.build import is_lost
from lanewise.ir.nodes import Computed, Evaluate, Read
from lanewise.ir.operations import DiscardedResult
from lanewise.ir.sites import Site
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.products import products
from lanewise.source.spans import Edit, Span


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.operations(DiscardedResult):
        call = node.subject
        assert isinstance(call, DiscardedResult)
        message = f"`{call.function}` returns a changed copy, which is dropped here, so the call does nothing."
        propose = partial(_assign_back, node.site, call.original)
        yield graded("discarded-result", message, node.site.span, propose=propose)
    live = kernel.once(products)
    for product in (each.value for each in kernel.dataflow.nodes if isinstance(each, Evaluate)) if live else ():
        if isinstance(product, Computed) and product in live and not any(map(is_lost, product.operands)):
            site, addend = live[product].site, product.operands[-1]
            is_plain = len(product.operands) == 3 and isinstance(addend, Read) and not addend.variable.read_only
            name = addend.variable.name if isinstance(addend, Read) and is_plain else ""
            message = "This product returns the sum and changes no operand. The sum is dropped here."
            yield graded("discarded-result", message, site.span, propose=partial(_assign_to, site, name))


def _assign_back(call: Site, original: Site | None) -> Iterator[Proposal]:
    target = original.editable if original else None
    return _assign_to(call, target.text if target else "")


def _assign_to(call: Site, target: str) -> Iterator[Proposal]:
    if (span := call.editable) is not None and target:
        edit = Edit(Span(span.file, span.start, span.start), f"{target} = ")
        yield Proposal(Fix(f"Assign the result to `{target}`", (edit,), f"it changes every later use of `{target}`"))
