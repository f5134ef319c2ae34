"""Lanes or workgroups touch one place in a buffer, with nothing to order them.

## Why it matters
Workgroups run in any order, and a barrier reaches no further than its own. Where two of them store to one element, or
one reads what another stores, the result changes from run to run.

## Example
```cuda
__global__ void add(const float* x, float* sums) {
    sums[threadIdx.x] += x[blockIdx.x * 32 + threadIdx.x];  // use atomicAdd
}
void launch(const float* x, float* sums) { add<<<4, 32>>>(x, sums); }
```
Mended:
```cuda
__global__ void add(const float* x, float* sums) {
    atomicAdd(&sums[threadIdx.x], x[blockIdx.x * 32 + threadIdx.x]);
}
void launch(const float* x, float* sums) { add<<<4, 32>>>(x, sums); }
```
If all of them store the same value, or the lanes that race drop what they read, it is a hint.

## Limits
It needs a [launch](../results.md) whose grid and arguments are known. Any barrier at which the two lanes wait counts as
ordering them, whatever its memory semantics, except that a store becomes visible in WGSL only by `storageBarrier`, and
in Metal only by `mem_device`. We claim nothing where loaded data steers an access, nor between workgroups of a kernel
that reads an atomic's result or a volatile buffer, since it may order them itself. Different pointer arguments are
taken to be different buffers.

## Source
The Vulkan specification, "Memory Model"; the CUDA C++ Programming Guide, "Memory Consistency Model".
"""

from collections.abc import Iterator

from lanewise.emulate.faults import Race
from lanewise.findings import Finding, Related
from lanewise.ir import nodes as ir
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Harmless, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial, lane_name
from lanewise.rules.core.wording import verb
from lanewise.rules.evidence.dropped import DROPPED
from lanewise.rules.evidence.dropped_races import buffer_race_is_dropped
from lanewise.rules.launches.grounds import premises_of, rests_on_guesses

RULE = "global-race"


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    races = (each for each in trial.faults(Race) if not rests_on_guesses(kernel, trial, each.node, each.earlier))
    unordered = (each for each in races if not each.node.volatile and not each.earlier.volatile)
    claimed = (each for each in unordered if each.lane.group == each.other.group or not kernel.once(_signals))
    yield from one_for_each_cause((each.region, _finding(kernel, trial, each)) for each in claimed)


def _finding(kernel: Kernel, trial: Trial, race: Race) -> Finding:
    place, premises = trial.place(race.region, race.offset), premises_of(kernel, trial, [race.node, race.earlier])
    message = (
        f"In {lane_name(race.lane)}, this {verb(race.node)} {place}, which {lane_name(race.other)}"
        f" {verb(race.earlier)}{' too' * (race.node.kind == race.earlier.kind)}. Nothing orders them.{trial.sizes()}"
    )
    if not race.changes:
        premises.append(Harmless("The value is the same either way."))
    elif buffer_race_is_dropped(kernel, trial.choice.arguments, race):
        premises.append(DROPPED)
    related = [Related(race.earlier.site.span, "the other access")] if race.earlier.site != race.node.site else []
    return fault(kernel, RULE, message, [race.node], premises, related=related)


def _signals(kernel: Kernel) -> bool:
    """One workgroup may wait for another, or learn that it is the last."""
    nodes = kernel.dataflow.nodes
    read = {node.variable for node in nodes if isinstance(node, ir.Read)}
    dropped = {node.value for node in nodes if isinstance(node, ir.Declare) and node.variable not in read}
    accesses = (node for node in nodes if isinstance(node, ir.Access) and node not in dropped)
    outside = (node for node in accesses if node.region is None or node.region.space is not ir.Space.SHARED)
    return any(node.volatile or node.kind == "atomic" for node in outside)
