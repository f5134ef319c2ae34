"""An index or a tile's footprint leaves its array or its buffer.

## Why it matters
The access lands in a neighbouring array or outside the workgroup's memory. Robust buffer access does not cover shared
memory, and compilers accept even a constant overrun by a tile. A stride counts elements of the array, not components of
the matrix, which makes one in the wrong unit a common cause.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[128];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 128; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
```
Row 15 ends at element 247 of 128. The fixes guess that the stride is wrong, or the array too small:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[128];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 128; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```

## Limits
A buffer is checked in a [whole launch](../results.md), if `shape` or `cudaMalloc` gives its size. A read within 64 KiB
of it that reaches no output is a hint. A tensor layout of constants is always held to its own dimensions.

A read just past a shared array is a hint if the lanes that overrun drop the value, while others use theirs.

An index that depends on loaded data or on an unknown argument is reported as unresolved. An overrun that takes a large
count is a warning if the kernel's own constants bound the index. If nothing does, it is a hint that says what the host
must keep to: `assume` can state that.

## Source
The Vulkan specification, "Shader Memory Access"; SPV_KHR_cooperative_matrix, on addressing.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import TypeGuard

import numpy as np

from lanewise.findings import Finding, Fix, Proposal, Related, Severity
from lanewise.ir.nodes import Node, Region, Tile
from lanewise.ir.types import Array
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Contract, LargeCount, Premise, Unsure, one_for_each_cause, severity
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import Witness, after_idle_loop, defaults, of_events, witness
from lanewise.rules.core.wording import element_of, place, plural, shape, verb
from lanewise.rules.edits.strides import likely_strides, restride
from lanewise.rules.evidence.counts import count_behind
from lanewise.rules.evidence.dropped import DROPPED, overrun_is_dropped
from lanewise.rules.evidence.equivalence import keeps_behaviour
from lanewise.rules.parts.tensor_limits import breaches
from lanewise.simulate.geometry import run_bytes, runs, tile_lines
from lanewise.simulate.lanes import active, spread
from lanewise.simulate.tensors import Outside
from lanewise.simulate.trace import Event, Overrun, Run, Touch
from lanewise.source.scanning import plus
from lanewise.source.spans import Edit

RULE = "out-of-bounds"


def check(kernel: Kernel) -> Iterator[Finding]:
    overruns = (event for event in kernel.events if isinstance(event, Overrun | Touch))
    nodes = dict.fromkeys(event.node for event in overruns if _is_overrun(kernel, event))
    judged = [_judged(kernel, node) for node in nodes]
    # Once a count is past what one access allows, it is no news that others go too far as well.
    beyond = [each.found.node for each in judged if _is_open_ended(each.premises)]
    for each in judged:
        is_large = any(isinstance(premise, LargeCount) for premise in each.premises)
        is_past = any(_excess(kernel, node, each.run) for node in beyond)
        if is_past and (is_large or (not each.premises and _fits_within_contract(kernel, each.found.node))):
            each.premises.append(Unsure())
        if isinstance(each.found, Touch) and severity(each.premises) > Severity.HINT:
            each.premises += [DROPPED] if overrun_is_dropped(kernel, each.found.node) else []
    # An array that is too small is one cause, however many accesses show it.
    yield from one_for_each_cause(_finding(kernel, each.found, each.premises) for each in judged)
    yield from breaches(kernel, RULE, Outside)


def _is_overrun(kernel: Kernel, event: Event) -> TypeGuard[Overrun | Touch]:
    return isinstance(event, Overrun) or (isinstance(event, Touch) and not event.fits and not kernel.divergence(event))


def _judged(kernel: Kernel, node: Node) -> Witness[Overrun | Touch]:
    def find(run: Run, certain: bool) -> Overrun | Touch | None:
        overruns = (each for each in kernel.events_of(run, node) if _is_overrun(kernel, each))
        return next((each for each in overruns if not certain or each not in run.outgrown), None)

    certain = any(find(run, True) for run in kernel.simulation.runs)
    found = witness(kernel, partial(find, certain=certain), lambda _: [node], at_any_size=True)
    event = found.found
    count = count_behind(kernel, node, found.run, found.run.outgrown.get(event), partial(_excess, kernel, node))
    if _is_open_ended(count):
        found.premises.clear()
    found.premises += [*count, *of_events([event])]
    if (node in found.run.picks or (isinstance(event, Touch) and event.terms)) and _runs_as_a_rule(kernel, node):
        found.premises += after_idle_loop(found, event)
    return found


def _runs_as_a_rule(kernel: Kernel, node: Node) -> bool:
    """With round sizes. Code that only an idle loop leads to is no tail of that loop, but another case."""
    usual = (run for run in kernel.simulation.runs if run.world is run.world.base)
    return any(node in run.picks or kernel.events_of(run, node) for run in usual)


def _fits_within_contract(kernel: Kernel, node: Node) -> bool:
    """At the most that the counts can be, and at half that, where a loop over what is left of them has trips."""
    runner, contract = kernel.simulation.runner, kernel.simulation.contract
    assert runner is not None
    tried = [runner.attempt({count: most // part for count, most in contract.items()}) for part in (1, 2) if contract]
    ran = [run for run in tried if run is not None and kernel.events_of(run, node)]
    return bool(ran) and not any(_excess(kernel, node, run) for run in ran)


def _is_open_ended(premises: list[Premise]) -> bool:
    return any(isinstance(each, Contract | Unsure) for each in premises)


def _finding(kernel: Kernel, event: Overrun | Touch, premises: list[Premise]) -> tuple[object, Finding]:
    if isinstance(event, Overrun):
        return event.node.region or event.node.name, _of_index(kernel, event, premises)
    return event.region, _of_touch(kernel, event, premises + defaults(kernel, event.region.defaults))


def _excess(kernel: Kernel, node: Node, run: Run) -> int:
    """How far its executions stray, in a unit of their own. 0: they do not."""
    worst = 0
    for event in (each for each in kernel.events_of(run, node) if _is_overrun(kernel, each)):
        if isinstance(event, Overrun):
            places = spread(event.index, kernel.program.lanes)[active(event.mask, kernel.program.lanes)]
        else:
            places = runs(event, kernel.program)[1]
        worst = max(worst, int(abs(places).max()) + 1)
    return worst


def _of_index(kernel: Kernel, event: Overrun, premises: list[Premise]) -> Finding:
    node, lanes = event.node, active(event.mask, kernel.program.lanes)
    indices = spread(event.index, kernel.program.lanes)[lanes]
    worst = int(indices.argmin() if indices.min() < 0 else indices.argmax())
    who = "This" if isinstance(event.index, int) else f"In lane {lanes[worst]}, this"
    holder = f"this dimension of `{node.name}`" if node.region else f"`{node.name}`"
    return fault(
        kernel, RULE, f"{who} index is {indices[worst]}; {holder} has {node.count} elements.", [node], premises
    )


def _of_touch(kernel: Kernel, touch: Touch, premises: list[Premise]) -> Finding:
    node, region = touch.node, touch.region
    size, unit = region.size or 0, _element_bytes(region)
    lanes, starts = runs(touch, kernel.program)
    below = bool(starts.min() < 0)
    owner, line = map(int, np.unravel_index(starts.argmin() if below else starts.argmax(), starts.shape))
    element = (int(starts[owner, line]) + (0 if below else run_bytes(node) - 1)) // unit
    holds = f"`{region.name}` has {size // unit}"
    if isinstance(node.shape, Tile):
        subgroup = f"{kernel.program.dialect.subgroup_noun} {lanes[owner] // kernel.program.subgroup_size}"
        noun = "column" if node.shape.column_major else "row"
        lead = f"In {subgroup}, {noun}" if len(lanes) > 1 else noun.title()
        edge = "starts" if below else "ends"
        message = f"{lead} {line} of this {shape(node.shape.matrix)} tile {edge} at element {element}; {holds}."
        message += _stride_advice(kernel, touch, node.shape, int(starts[:, 0].max()))
    else:
        who = f"Lane {lanes[owner]}" if node.shape is None or len(starts[0]) == 1 else "This tile"
        message = f"{who} {verb(node)} element {element}; {holds}."
        if unit == 1 and node.type.size > 1:  # As a compiler declares any array.
            message = f"{who} {verb(node)} byte {element}; {holds} bytes."
        if isinstance(region.type, Array) and isinstance(region.type.element, Array) and not below:
            rows = plural(size // max(region.type.stride, 1), "row")
            message = f"{who} {verb(node)} {place(region, element * unit)}; `{region.name}` has {rows}."
    declared = (Related(region.site.span, f"`{region.name}` has {size:,} bytes"),) if region.site else ()
    # No size is the right one for an overrun that grows with an argument.
    propose = None if touch.assumed or _is_open_ended(premises) else partial(_proposals, kernel, touch)
    return fault(kernel, RULE, message, [node], premises, related=declared, propose=propose)


def _element_bytes(region: Region) -> int:
    type = region.type
    while isinstance(type, Array) and isinstance(type.element, Array):
        type = type.element
    return max(type.stride if isinstance(type, Array) else element_of(region).size, 1)


def _stride_advice(kernel: Kernel, touch: Touch, tile: Tile, start: int) -> str:
    count, length = tile_lines(tile)
    for stride in likely_strides(kernel, touch):
        if 0 <= start <= (touch.region.size or 0) - (count - 1) * stride * tile.unit // 8 - length:
            unit = (
                f" (a stride counts {tile.unit // 8}-byte elements)" if tile.unit != tile.matrix.component.bits else ""
            )
            return f" With stride {stride} it would fit{unit}."
    return ""


def _proposals(kernel: Kernel, touch: Touch) -> Iterator[Proposal]:
    if isinstance(touch.node.shape, Tile):
        yield from restride(kernel, touch)
    region = touch.region
    overruns = [
        (each, runs(each, kernel.program)[1])
        for touches in kernel.touches_by_region[region].values()
        for each in touches
        if not each.fits
    ]
    length = region.dimensions[0].editable if region.dimensions and isinstance(region.type, Array) else None
    # Growing an array for a read alone would only turn an overrun into a read of nothing.
    if (
        length is None
        or any(starts.min() < 0 for _, starts in overruns)
        or all(t.node.kind == "load" for t, _ in overruns)
    ):
        return
    end = max(int(starts.max()) + run_bytes(each.node) for each, starts in overruns)
    row = next((each.stride for each, _ in overruns if isinstance(each.stride, int) and each.stride > 0), 1)
    unit, noun = (1, "bytes") if region.dynamic else (max(getattr(region.type, "stride", 1), 1), "elements")
    count = -(-(-(-end // row) * row) // unit)
    # Names in the length may stand for other values in other builds, so they stay.
    named = re.search(r"\b[A-Za-z_]", length.text)
    text = plus(length.text, count - (region.size or 0) // unit) if named else str(count)
    fix = Fix(f"Grow `{region.name}` to {count} {noun}", (Edit(length, text),), "it may be the index that is wrong")
    yield Proposal(fix, keeps=keeps_behaviour, kind="length", claims=frozenset([region]))
