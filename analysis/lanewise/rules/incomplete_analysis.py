"""Part of the kernel could not be evaluated, so silence about it does not mean that it is clean.

## Why it matters
Not knowing is never a fault, and must not pass for a clean result either. This hint names the cause: an address that
depends on loaded data, code that does not parse, an instruction that we do not model, a limit that was reached, a loop
whose trips were not all checked, or a barrier that we found no arguments to reach. The kernel's status is then
`partial`, or `skipped` if it did not run, even if the hint is suppressed.

## Example
```glsl
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Order { uint order[]; };
shared uint values[64];
void main() {
    values[order[gl_LocalInvocationIndex]] = 0;
}
```
Often nothing needs to change. An address that follows from the lane is checked, and so is one that no data can make
a fault, such as `table[x & 255]` between the right barriers:
```glsl
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Order { uint order[]; };
shared uint values[64];
void main() {
    values[gl_LocalInvocationIndex] = 0;
}
```

## Limits
Only shared accesses are counted. A buffer access with an unknown address just has no cost shown. A file past a size or
nesting limit also makes `check` exit with 2, unless the hint is suppressed.

## Source
None: this is about lanewise itself.
"""

from collections.abc import Iterator, Set

from lanewise.findings import Finding, Related
from lanewise.memory.ordering import MAX_COMPARISONS
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.source.spans import Span

RULE = "incomplete-analysis"
MAX_RELATED = 8


def check(kernel: Kernel, covered: Set[Span] = frozenset()) -> Iterator[Finding]:
    """`covered`: what a launch has checked since."""
    simulation = kernel.simulation
    places: dict[str, list[Span]] = {}
    refusals: set[str] = set()
    shortfalls = [each for each in simulation.shortfalls if not (each.is_open_end and each.site.span in covered)]
    for shortfall in shortfalls:
        places.setdefault(shortfall.text, []).append(shortfall.site.span)
    for node in simulation.unmodelled:
        if not node.reported:
            effect = "races in this kernel are" if node.synchronizes else "what it does to shared memory is"
            places.setdefault(f"We do not model {node.what}, so {effect} not checked.", []).append(node.site.span)
    for touch in [hazards.exhausted for hazards in kernel.hazards if hazards.exhausted][:1]:
        places[f"The search for races stopped here, at its limit of {MAX_COMPARISONS:,} comparisons."] = [
            touch.node.site.span
        ]
    for access in simulation.shared_accesses:
        why = None if access.site.span in covered or access in kernel.cleared else simulation.unresolved.get(access)
        if why is not None and not why.arguments and (why.reached or not shortfalls):
            reason = f"its address depends on {why.cause}" if why.reached and not why.past_limit else why.cause
            message = f"This shared access was not checked: {reason}."
            places.setdefault(message, []).append(access.site.span)
            refusals |= {message} if why.past_limit else set()
    for message, spans in places.items():
        first, *others = dict.fromkeys(spans)
        related = tuple(Related(span, "the same holds here") for span in others[:MAX_RELATED])
        yield graded(RULE, message, first, [Notice()], related=related, cause=message, past_limit=message in refusals)
