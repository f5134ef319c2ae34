"""An index or a tile's footprint leaves a shared or private array.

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
Buffers are not checked, since their sizes are not in the source. An index that depends on loaded data or on an unknown
argument is reported as unresolved. An overrun that takes an argument to be large enough is a hint, or a warning if it
is a store that fills a shared array that far: rule the value out with `assume`.

## Source
The Vulkan specification, "Shader Memory Access"; SPV_KHR_cooperative_matrix, on addressing.
"""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from lanewise.findings import Finding, Fix, Proposal, Related, Severity
from lanewise.ir.nodes import Checked, Node, Region, Tile
from lanewise.ir.types import Array
from lanewise.rules.claims import Claim, claim_for_events, claim_with, is_data, one_for_each_cause
from lanewise.rules.equivalence import if_behaviour_is_kept
from lanewise.rules.kernel import Kernel
from lanewise.rules.strides import likely_strides, restride
from lanewise.rules.wording import element_of, place, plural, shape, verb
from lanewise.simulate.geometry import run_bytes, runs, tile_lines
from lanewise.simulate.lanes import active, spread
from lanewise.simulate.relevance import LOAD
from lanewise.simulate.trace import Bound, Event, Overrun, Touch
from lanewise.source.scanning import plus
from lanewise.source.spans import Edit

RULE = "out-of-bounds"
UNSURE = "A test on values that we do not know may well rule that out."


def check(kernel: Kernel) -> Iterator[Finding]:
    faults: dict[Node, list[Event]] = {}
    for run in kernel.simulation.runs:
        for event in dict.fromkeys(run.events):
            if isinstance(event, Overrun) or (
                isinstance(event, Touch) and not event.fits and event not in kernel.divergences
            ):
                faults.setdefault(event.node, []).append(event)
    bounds = {event: bound for run in kernel.simulation.runs for event, bound in run.outgrown.items()}
    by_array: list[tuple[object, Finding]] = []
    for node, events in faults.items():
        event, claim = _claim(kernel, node, events, bounds)
        assert isinstance(event, Overrun | Touch)
        region = event.region if isinstance(event, Touch) else event.node.region
        array = region or getattr(event.node, "name", None)
        finding = _of_touch(kernel, event, claim) if isinstance(event, Touch) else _of_index(kernel, event, claim)
        by_array.append((array, finding))
    # An array that is too small is one cause, however many accesses show it.
    yield from one_for_each_cause(by_array)


def _claim(kernel: Kernel, node: Node, events: list[Event], bounds: dict[Event, Bound]) -> tuple[Event, Claim]:
    certain = [event for event in events if event not in bounds]
    event, claim = claim_for_events(kernel, node, certain or events)
    provisos = [claim.proviso.strip()] if claim.proviso else []
    if not certain:
        values = " and ".join(f"`{name}`" for name in bounds[event].arguments)
        provisos = [f"This takes {values} to be large enough; `assume` can rule that out." if values else UNSURE]
        # Data is unknown, and an array sized for the most that the host allows is the rule, not a slip. What remains
        # is a store that fills a shared array as far as an argument says.
        fills = isinstance(event, Touch) and event.node.kind == "store" and not event.assumed
        if bounds[event].remote or not bounds[event].arguments or not fills:
            return event, Claim(Severity.HINT, f" {provisos[-1]}")
    elif _is_up_to_the_host(kernel, node, events):
        return event, Claim(Severity.HINT, claim.proviso)
    return event, claim_with(kernel, event.region.defaults if isinstance(event, Touch) else frozenset(), provisos)


def _is_up_to_the_host(kernel: Kernel, node: Node, faulty: list[Event]) -> bool:
    """A count in the data is too large, or the grid is larger than a table that it indexes."""
    showing = {run for each in faulty for run in kernel.runs_with(each)}
    if isinstance(node, Checked):
        grid = (any(name.startswith("workgroup ") and value for name, value in run.chosen.items()) for run in showing)
        return node.region is None and all(grid)
    if showing.issuperset(kernel.runs_with(node)):
        return False
    # It is ragged although no size was chosen, so a count in the data has cut through the lanes.
    if any(run.ragged and not run.chosen for run in showing):
        return any(name.startswith(LOAD) for name in kernel.simulation.settings_behind(node))
    return all(any(map(is_data, run.chosen)) for run in showing)


def _of_index(kernel: Kernel, event: Overrun, claim: Claim) -> Finding:
    node, lanes = event.node, active(event.mask, kernel.program.lanes)
    indices = spread(event.index, kernel.program.lanes)[lanes]
    worst = int(indices.argmin() if indices.min() < 0 else indices.argmax())
    who = "This" if isinstance(event.index, int) else f"In lane {lanes[worst]}, this"
    holder = f"this dimension of `{node.name}`" if node.region else f"`{node.name}`"
    message = f"{who} index is {indices[worst]}; {holder} has {node.count} elements.{claim.proviso}"
    return Finding(RULE, claim.severity, message, node.site.span)


def _of_touch(kernel: Kernel, touch: Touch, claim: Claim) -> Finding:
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
        if isinstance(region.type, Array) and isinstance(region.type.element, Array) and not below:
            rows = plural(size // max(region.type.stride, 1), "row")
            message = f"{who} {verb(node)} {place(region, element * unit)}; `{region.name}` has {rows}."
    declared = (Related(region.site.span, f"`{region.name}` has {size:,} bytes"),) if region.site else ()
    # No size is the right one for an overrun that grows with an argument.
    open_ended = touch.assumed or any(touch in run.outgrown for run in kernel.simulation.runs)
    propose = None if open_ended else partial(_proposals, kernel, touch)
    return Finding(RULE, claim.severity, message + claim.proviso, node.site.span, declared, propose)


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
    strays = [
        (each, runs(each, kernel.program)[1])
        for touches in kernel.touches_by_region[region].values()
        for each in touches
        if not each.fits
    ]
    length = region.dimensions[0].editable if region.dimensions and isinstance(region.type, Array) else None
    # Growing an array for a read alone would only turn an overrun into a read of nothing.
    if length is None or any(starts.min() < 0 for _, starts in strays) or all(t.node.kind == "load" for t, _ in strays):
        return
    end = max(int(starts.max()) + run_bytes(each.node) for each, starts in strays)
    row = next((each.stride for each, _ in strays if isinstance(each.stride, int) and each.stride > 0), 1)
    unit, noun = (1, "bytes") if region.dynamic else (max(getattr(region.type, "stride", 1), 1), "elements")
    count = -(-(-(-end // row) * row) // unit)
    # Names in the length may stand for other values in other builds, so they stay.
    named = re.search(r"\b[A-Za-z_]", length.text)
    text = plus(length.text, count - (region.size or 0) // unit) if named else str(count)
    fix = Fix(f"Grow `{region.name}` to {count} {noun}", (Edit(length, text),), "it may be the index that is wrong")
    yield Proposal(fix, review=if_behaviour_is_kept, manner="length", claims=frozenset([region]))
