"""A loop never ends, with the values that the source or the settings give.

## Why it matters
The device hangs until a watchdog resets it. The usual causes are a step that a configuration rounds down to zero, and
an unsigned counter that is tested for being at least zero.

## Example
```glsl
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint data[]; };
const uint LANES = 32, ROW = 64;
void main() {
    for (uint row = 0; row < 16; row += LANES / ROW) data[row * ROW + gl_LocalInvocationIndex] = 0;
}
```
Each trip must advance:
```glsl
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint data[]; };
const uint LANES = 32, ROW = 32;
void main() {
    for (uint row = 0; row < 16; row += LANES / ROW) data[row * ROW + gl_LocalInvocationIndex] = 0;
}
```

## Limits
A loop that an argument or data could end is not judged, nor one that polls a volatile or an atomic, nor one that
touches no memory.

## Source
The Vulkan specification, "Lost Device"; ISO C++, [intro.progress].
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.ir.nodes import Loop
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import witness
from lanewise.simulate.trace import Ending, Run


def check(kernel: Kernel) -> Iterator[Finding]:
    for loop in dict.fromkeys(loop for run in kernel.simulation.runs for loop in _endless(run)):
        found = witness(kernel, lambda run: _endless(run).get(loop), lambda loop: [loop], at_any_size=True)  # noqa: B023
        message = "This loop never ends: no trip changes what its tests find."
        yield fault(kernel, "endless-loop", message, [loop], found.premises, at=loop.site or kernel.program.site)


def _endless(run: Run) -> dict[Loop, Loop]:
    return {
        loop: loop for loop, report in run.loops.items() if report.ending is Ending.ENDLESS and not run.may_have_left
    }
