"""An address is computed in too few bits for this launch.

## Why it matters
`row * N` is an `int`, however wide the pointer that it is added to. It wraps once a matrix has 2^31 elements, so the
kernel passes every small test and corrupts memory on a large model.

## Example
```cuda
__global__ void clear(float* C, int N) {
    const int row = blockIdx.x;
    C[row * N + threadIdx.x] = 0;  // write (size_t)row * N
}
void launch(float* C) { clear<<<131072, 32>>>(C, 32768); }
```
Mended:
```cuda
__global__ void clear(float* C, int N) {
    const int row = blockIdx.x;
    C[(size_t)row * N + threadIdx.x] = 0;
}
void launch(float* C) { clear<<<131072, 32>>>(C, 32768); }
```

## Limits
It needs a [launch](../results.md) whose grid and arguments are known. We follow sums, products and shifts of 32 bits
that reach an address or a test with no division or mask between.

## Source
The C++ standard, [expr.pre]; the OpenGL Shading Language specification, "Integers".
"""

from collections.abc import Iterator

from lanewise.emulate.shadows import Flaw
from lanewise.findings import Finding, Related
from lanewise.ir.arithmetic import bounds
from lanewise.ir.nodes import Access, Binary
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.launches.grounds import premises_of, rests_on_guesses

RULE = "index-overflow"
_NOUNS = {"+": "sum", "*": "product", "<<": "shift"}


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    for doubt, user in trial.uses(Flaw.WRAPPED):
        node, site = doubt.node, getattr(user, "site", None)
        if isinstance(node, Binary) and user and site and not rests_on_guesses(kernel, trial, user):
            what = f"an address in `{user.region.name}`" if isinstance(user, Access) and user.region else "an address"
            message = (
                f"This {_NOUNS[node.operator]} passes {bounds(node.type)[1]:,}, the most that its 32 bits hold,"
                f" and {what} follows from it. Widen an operand first.{trial.sizes()}"
            )
            related = [Related(site.span, "it is used here")] if node.site else []
            yield fault(
                kernel, RULE, message, [user], premises_of(kernel, trial, [user]), related=related, at=node.site
            )
