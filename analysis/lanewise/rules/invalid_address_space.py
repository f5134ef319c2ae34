"""An instruction is given memory of a kind that it cannot use.

## Why it matters
An address is only a number to inline PTX, so `ldmatrix` on a global pointer compiles, and then faults or reads some
other bytes. The rule covers `ldmatrix`, `stmatrix`, both ends of `cp.async`, `ld`, `st`, `atom` and `red` with a state
space, `__ldg` and its kin, matrix loads, stores and atomics on a lane's own variables, and the matrix, bias or sums of
a cooperative-vector operation, which must be in a buffer.

## Example
```cuda
__global__ void __launch_bounds__(32) first(const uint4* in, unsigned* out) {
    asm("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(out[threadIdx.x]) : "l"(in + threadIdx.x % 8));
}
```
Copy the rows to shared memory first:
```cuda
__global__ void __launch_bounds__(32) first(const uint4* in, unsigned* out) {
    __shared__ uint4 rows[32];
    rows[threadIdx.x] = in[threadIdx.x];
    __syncwarp();
    asm("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(out[threadIdx.x]) : "l"(rows + threadIdx.x % 8));
}
```

## Limits
An address is judged by the array that it comes from, and not by whether it was converted with `cvta`. In SPIR-V, a
matrix's pointer is checked by `invalid-spirv`.

## Source
The PTX ISA, for each instruction; the CUDA C++ Programming Guide; GL_KHR_cooperative_matrix and
GL_NV_cooperative_vector.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.nodes import Access, Region, Space
from lanewise.ir.operations import PrivateOperand
from lanewise.ir.vectors import Placed, VectorOp
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import faulty_touch
from lanewise.rules.core.wording import sentence
from lanewise.simulate.trace import Touch

RULE = "invalid-address-space"
_PLACED = {"weights": "matrix", "bias": "bias", "target": "sums"}


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.simulation.touches:
        if node.demand is not None and (finding := _of_access(kernel, node, node.demand.space, node.demand.source)):
            yield finding
    for operation in kernel.operations(PrivateOperand | VectorOp):
        if operation not in kernel.simulation.executions:
            continue
        if isinstance(subject := operation.subject, PrivateOperand):
            message = f"{subject.instruction} takes memory, but `{subject.variable}` is private to each lane."
            yield fault(kernel, RULE, sentence(message), [operation], [])
        for field, noun in _PLACED.items():
            placed = getattr(subject, field, None)
            if isinstance(placed, Placed) and placed.region is not None and placed.region.space is Space.SHARED:
                message = f"The {noun} of this operation must be in a buffer, but {_where(placed.region)}."
                yield fault(kernel, RULE, message, [operation], [])


def _of_access(kernel: Kernel, node: Access, space: Space, instruction: str) -> Finding | None:
    def is_misplaced(touch: Touch) -> bool:
        """A pointer that we could not trace to an array may lie anywhere."""
        return touch.region.space is not space and kernel.program.memory.find(touch.region.base) is touch.region

    found = faulty_touch(kernel, node, is_misplaced)
    if found is None:
        return None
    message = f"{instruction} takes {space} memory, but {_where(found.found.region)}."
    return fault(kernel, RULE, sentence(message), [node], found.premises)


def _where(region: Region) -> str:
    return f"`{region.name}` is in {region.space} memory"
