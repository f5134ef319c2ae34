"""Part of the formula's output is never written.

## Why it matters
A grid that is too small, or workgroups that step by less than a tile, leave elements as they were. A test that clears
its output and multiplies small sizes may never notice.

## Example
```cuda
// lanewise: shape x=100 y=100
// lanewise: computes y[i] = 2 * x[i]
__global__ void twice(const float* x, float* y, int n) {
    const int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
void launch(const float* x, float* y) { twice<<<100 / 32, 32>>>(x, y, 100); }  // round up
```
Mended:
```cuda
// lanewise: shape x=100 y=100
// lanewise: computes y[i] = 2 * x[i]
__global__ void twice(const float* x, float* y, int n) {
    const int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
void launch(const float* x, float* y) { twice<<<(100 + 31) / 32, 32>>>(x, y, 100); }
```

## Limits
It needs a [formula](../results.md), and a launch that is small enough to run whole.

## Source
The formula, which is yours.
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.launches.grounds import premises_of, steering_buffer

RULE = "unwritten-output"


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    compared, outcome = trial.comparison, trial.outcome
    if not (compared and outcome and outcome.is_whole) or compared.is_written.all() or steering_buffer(kernel, trial):
        return
    output, unwritten, grid = compared.output, ~compared.is_written, " x ".join(map(str, outcome.setup.grid))
    message = (
        f"Nothing writes {output.name(compared.cell(unwritten)[1])}: a grid of {grid} leaves {unwritten.sum():,} of"
        f" the {unwritten.size:,} elements of `{output.view.name}` as they were.{trial.sizes()}"
    )
    if author := trial.author(output.view.region, output.offset_of(compared.cell(compared.is_written)[1])):
        yield fault(kernel, RULE, message, [author[0]], premises_of(kernel, trial, [author[0]]))
    else:
        yield graded(RULE, message, kernel.program.site.span, premises_of(kernel, trial, []))
