"""An integer is divided by zero, with the values that the source or the settings give.

## Why it matters
No device traps. The quotient or remainder is undefined, and so is every index that follows from it. The usual cause is
a ratio of tile sizes, such as `BM / WM`, that some configuration rounds down to zero.

## Example
```glsl
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
const uint BLOCK = 32, PART = 64;
void main() {
    data[gl_LocalInvocationIndex] = gl_LocalInvocationIndex % (BLOCK / PART);
}
```
A part must not be larger than its block:
```glsl
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
const uint BLOCK = 32, PART = 16;
void main() {
    data[gl_LocalInvocationIndex] = gl_LocalInvocationIndex % (BLOCK / PART);
}
```

## Limits
A divisor that follows from an argument or from data is not judged. Floating-point division by zero is defined.

## Source
The SPIR-V specification, `OpUDiv` and `OpUMod`; ISO C++, [expr.mul].
"""

from collections.abc import Iterator

from lanewise.findings import Finding
from lanewise.rules.circumstances import fault
from lanewise.rules.grading import Harmless
from lanewise.rules.kernel import Kernel
from lanewise.rules.witnesses import witness_among
from lanewise.simulate.lanes import active
from lanewise.simulate.slices import is_used
from lanewise.simulate.trace import ZeroDivisor


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in dict.fromkeys(event.node for event in kernel.events if isinstance(event, ZeroDivisor)):
        found = witness_among(kernel, node, bool)
        lanes = found.found.mask
        who = "This" if lanes == 1 else f"In lane {active(lanes, kernel.program.lanes)[0]}, this"
        what = "divides by zero" if node.operator == "/" else "takes a remainder by zero"
        if not is_used(kernel.simulation.relevance, node):
            found.premises.append(Harmless("Nothing that we follow uses the result."))
        yield fault(kernel, "division-by-zero", f"{who} {what}, which is undefined.", [node], found.premises)
