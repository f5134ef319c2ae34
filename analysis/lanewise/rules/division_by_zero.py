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
A divisor that follows from an argument or from data is not judged. Floating-point division by zero is defined. So
is WGSL's, where it is a hint unless the divisor is a constant.

## Source
The SPIR-V specification, `OpUDiv` and `OpUMod`; ISO C++, [expr.mul].
"""

from collections.abc import Iterator
from itertools import islice

from lanewise.findings import Finding, Related
from lanewise.ir.nodes import Binary, Const
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Contract, Harmless, Notice, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import inputs_tested, witness_among
from lanewise.simulate.lanes import active
from lanewise.simulate.slices import feeds_address, is_used, tests_behind
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import ZeroDivisor

MAX_RELATED = 4


def check(kernel: Kernel) -> Iterator[Finding]:
    nodes = dict.fromkeys(event.node for event in kernel.events if isinstance(event, ZeroDivisor))
    if kernel.simulation.is_quick:  # The others are hints at most, and not worth the wait for their witnesses.
        nodes = {node: None for node in nodes if is_used(kernel.simulation.relevance, node)}
    # One ratio that is zero spoils a quotient and its remainder, and every shared address with them.
    yield from one_for_each_cause(_finding(kernel, node) for node in nodes)


def _finding(kernel: Kernel, node: Binary) -> tuple[object, Finding]:
    simulation, found = kernel.simulation, witness_among(kernel, node, bool)
    lanes = found.found.mask
    who = "This" if lanes == 1 else f"In lane {active(lanes, kernel.program.lanes)[0]}, this"
    what = "divides by zero" if node.operator == "/" else "takes a remainder by zero"
    if not is_used(simulation.relevance, node):
        found.premises.append(Harmless("Nothing that we follow uses the result."))
    # A launch gives 0 for what it does not use, with a null pointer to say so.
    tested = inputs_tested(found.run, tests_behind(simulation.relevance, node))
    if pointer := next((each for each in tested if each.origin is Origin.POINTER), None):
        found.premises[:] = [Contract(f"`{pointer.name}` keeps this from running")]
    unresolved = (access for access in simulation.shared_accesses if access in simulation.unresolved)
    spoiled = list(
        islice((each for each in unresolved if feeds_address(simulation.relevance, node, each)), MAX_RELATED)
    )
    related = (Related(each.site.span, "this address follows from it") for each in spoiled)
    message = f"{who} {what}, which is undefined."
    if kernel.program.dialect.divides_by_zero:
        message = f"{who} {what}, which gives {'the dividend' if node.operator == '/' else 0}, if it compiles."
        found.premises.extend([] if isinstance(node.right, Const) else [Notice()])
    return bool(spoiled) or node, fault(kernel, "division-by-zero", message, [node], found.premises, related=related)
