"""An element of the output differs from the kernel's formula.

## Why it matters
A wrong layout flag, leading dimension, swizzle or fragment register breaks no rule of memory. The kernel runs, and its
numbers are wrong. Given a [formula](../results.md), we run the whole launch on small integers and compare.

## Example
```cuda
// lanewise: shape A=16,32 B=32,16 C=16,16
// lanewise: computes C[m,n] = A[m,k] * B[k,n]
__global__ void multiply(const float* A, const float* B, float* C) {
    const int row = threadIdx.y, column = threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 32; k++)
        sum += A[row * 16 + k] * B[k * 16 + column];  // A's rows are 32 long
    C[row * 16 + column] = sum;
}
void launch(const float* A, const float* B, float* C) { multiply<<<1, dim3(16, 16)>>>(A, B, C); }
```
Mended:
```cuda
// lanewise: shape A=16,32 B=32,16 C=16,16
// lanewise: computes C[m,n] = A[m,k] * B[k,n]
__global__ void multiply(const float* A, const float* B, float* C) {
    const int row = threadIdx.y, column = threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 32; k++)
        sum += A[row * 32 + k] * B[k * 16 + column];
    C[row * 16 + column] = sum;
}
void launch(const float* A, const float* B, float* C) { multiply<<<1, dim3(16, 16)>>>(A, B, C); }
```
The message names a term that the element got and the one that belongs. It stands on the first access that moved the
wrong element and never the right one, with the others that moved it as related places.

## Fixes
We try the other layout flag, two registers swapped, and another stride or size that the kernel has, on the accesses
that moved the wrong element. The first edit with which the formula holds is offered. It is a guess, so `--fix` leaves
it alone.

## Limits
Sums that a type holds exactly must be exact, and others may be off by their rounding. Terms are named only where one
workgroup makes the element of sums and products; otherwise the message gives the two values, at the store. An element
that depends on something that we do not compute is not compared, and the kernel's status says so.

## Source
The formula, which is yours.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from lanewise.emulate.comparison import compare
from lanewise.emulate.faults import Tainted
from lanewise.emulate.launch import emulate
from lanewise.emulate.machine import Grid
from lanewise.emulate.setups import Setup, Unfit
from lanewise.emulate.trails import Trail
from lanewise.findings import Finding, Proposal, Related
from lanewise.ir.program import Program
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.core.wording import verb
from lanewise.rules.edits.typos import guesses
from lanewise.rules.launches.causes import cause_of
from lanewise.rules.launches.grounds import premises_of, steering_buffer

RULE = "wrong-result"


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    compared, formula = trial.comparison, kernel.program.launch.formula
    if not (compared and formula and trial.outcome and compared.is_wrong.any()) or steering_buffer(kernel, trial):
        return
    output, (at, cell) = compared.output, compared.cell(compared.is_wrong)
    author = trial.author(output.view.region, output.offset_of(cell))
    assert author is not None
    (store, lane), name, found = author, output.name(cell), float(compared.found[at])
    cause = cause_of(Trail(trial.outcome.setup, [lane.group], trial.cancelled), formula, output, cell, found)
    clause = cause.clause if cause else f"is {found:g} where the formula gives {compared.expected[at]:g}"
    share = f"{compared.is_wrong.sum():,} of the {compared.is_written.sum():,} elements written"
    message = f"{name} {clause}. {share} are wrong.{trial.sizes()}"
    node = (cause and cause.culprit) or store
    related = [
        Related(each.site.span, f"this {verb(each)} {element}")
        for each, element in (cause.path if cause else ())
        if each is not node and each is not store
    ]
    related += [Related(store.site.span, f"{name} is written here")] if node is not store else []
    suspects = list(dict.fromkeys([node, *(each for each, _ in (cause.path[::-1] if cause else ())), store]))
    screen = partial(_holds, trial, lane.group)
    yield fault(
        kernel,
        RULE,
        message,
        [node],
        premises_of(kernel, trial, [node, store]),
        related=related,
        propose=lambda: (Proposal(fix, family=RULE, screen=screen) for fix in guesses(kernel, suspects)),
        cause=formula.text,
    )


def _holds(trial: Trial, group: Grid, programs: Sequence[Program]) -> bool:
    """In an edited kernel, for the workgroup that went wrong."""
    assert trial.outcome is not None
    old = trial.outcome.setup
    for program in programs:
        if program.name == old.program.name and program.launch.grid and (formula := program.launch.formula):
            with suppress(Unfit):
                outcome = emulate(Setup(program, old.arguments), trial.outcome.steps * 2, trial.cancelled, only=[group])
                compared = (
                    None
                    if outcome.stop or any(isinstance(each, Tainted) for each in outcome.faults)
                    else compare(outcome, formula)
                )
                return bool(compared and compared.is_written.any() and not compared.is_wrong.any())
    return False
