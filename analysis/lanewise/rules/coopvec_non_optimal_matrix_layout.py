"""A matrix-vector product reads a row- or column-major matrix, where the driver has a layout made for it.

## Why it matters
Every cooperative-vector API offers two opaque layouts, one for inference and one for training, in which the driver
arranges the weights as its hardware reads them. Row- and column-major matrices work too, so nothing tells you that you
passed the optimal ones by. How much they gain depends on the device: measure it.

The layout is followed through constants, macros, aliases, template arguments, handles and helper functions. The finding
is on the call, and points to where the layout was set.

## Example
```hlsl
#include <dx/linalg.h>
using namespace dx::linalg;
ByteAddressBuffer weights;
RWStructuredBuffer<half> results;
[numthreads(64, 1, 1)]
void main(uint id : SV_DispatchThreadID) {
    MatrixRef<DATA_TYPE_FLOAT16, 16, 16, MATRIX_LAYOUT_ROW_MAJOR> layer = {weights, 0, 32};
    vector<half, 16> input = id;
    results[id] = Mul<half>(layer, MakeInterpretedVector<DATA_TYPE_FLOAT16>(input))[0];
}
```
The fix switches the layout, and sets the stride to 0 where the API wants that. It is unsafe: the result is wrong until
the host converts the weights, with `ConvertLinearAlgebraMatrix` in Direct3D or `vkConvertCooperativeVectorMatrixNV` in
Vulkan.
```hlsl
#include <dx/linalg.h>
using namespace dx::linalg;
ByteAddressBuffer weights;
RWStructuredBuffer<half> results;
[numthreads(64, 1, 1)]
void main(uint id : SV_DispatchThreadID) {
    MatrixRef<DATA_TYPE_FLOAT16, 16, 16, MATRIX_LAYOUT_MUL_OPTIMAL> layer = {weights, 0, 0};
    vector<half, 16> input = id;
    results[id] = Mul<half>(layer, MakeInterpretedVector<DATA_TYPE_FLOAT16>(input))[0];
}
```

## Limits
A kernel that accumulates outer products is taken to be training, and any other to be inference. Wave and workgroup
matrices are never reported: an optimal layout is illegal for them. Where the API forbids the layout outright (FP8
weights, a transposed matrix, an outer product), the finding is `invalid-matrix-layout` instead.

Some lint documentation spells a positional API: `dx::linalg::MatrixVectorMul(output, input, buffer, offset, stride,
layout)`, and `MatrixMul` and `OuterProductAccumulate` with a layout argument. No released header has it, so this rule
is the only one that is applied to it.

## Source
HLSL proposals 0029, 0031 and 0035; GL_NV_cooperative_vector; Slang's `CoopVec`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.rules.core.grading import Avoidable
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.vectors.layouts import advice, layout_finding, objection_to
from lanewise.rules.vectors.uses import uses

RULE = "coopvec-non-optimal-matrix-layout"


def check(kernel: Kernel) -> Iterator[Finding]:
    for use in uses(kernel):
        if use.layout is not None and not use.layout.optimal and not objection_to(use):
            message = f"The matrix is in `{use.layout_name}`, not an optimal layout. {advice(use)}"
            yield layout_finding(use, RULE, [*use.premises, Avoidable()], message)
