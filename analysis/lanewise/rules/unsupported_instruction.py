"""The architecture that the kernel is built for lacks an instruction.

## Why it matters
`ptxas` refuses the kernel, but only in the build for that architecture, which may be someone else's. The rule covers
inline PTX (`cp.async`, bulk copies, `mbarrier`, `redux`, `stmatrix`, `wgmma`, `tcgen05`, clusters, and shuffles without
`.sync`) and the `__reduce_*_sync` functions, and in HIP the MFMA and WMMA built-ins. The shapes of `mma` are checked
by `unsupported-shape`.

## Example
With `--target nvidia-turing`:
```cuda
__global__ void __launch_bounds__(32) sum(int* data) {
    data[threadIdx.x] = __reduce_add_sync(0xffffffff, data[threadIdx.x]);
}
```
Give older devices another way:
```cuda
__global__ void __launch_bounds__(32) sum(int* data) {
    int value = data[threadIdx.x];
#if __CUDA_ARCH__ >= 800
    value = __reduce_add_sync(0xffffffff, value);
#else
    for (int mask = 16; mask; mask /= 2) value += __shfl_xor_sync(0xffffffff, value, mask);
#endif
    data[threadIdx.x] = value;
}
```

## Limits
Nothing is reported unless a target, a compile command or a define names the architecture. A target allows all that
its device can run, as `sm_90a` does for Hopper; a compile command allows only what it builds for.

## Source
The PTX ISA's target notes, checked against `ptxas` 13.0; AMD's matrix instruction calculator.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.operations import Unsupported
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel

RULE = "unsupported-instruction"


def check(kernel: Kernel) -> Iterator[Finding]:
    for operation in kernel.operations(Unsupported):
        subject = operation.subject
        assert isinstance(subject, Unsupported)
        message = f"`{subject.instruction}` needs {subject.needs}, but this build is for {subject.architecture}."
        yield graded(RULE, message, operation.site.span, cause=subject)
