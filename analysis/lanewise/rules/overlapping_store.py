"""One store writes the same bytes twice.

## Why it matters
When a tile's rows overlap, or two lanes store to one address at once, no specification says which value stays. A tile
store with stride 0 is forbidden outright. Lanes that provably store one value get a hint only.

## Example
```glsl
#version 450
layout(local_size_x = 64) in;
shared uint last[32];
void main() {
    last[gl_LocalInvocationIndex / 2] = gl_LocalInvocationIndex;
}
```
Lanes 0 and 1 both write `last[0]`. Let one of each pair store:
```glsl
#version 450
layout(local_size_x = 64) in;
shared uint last[32];
void main() {
    if (gl_LocalInvocationIndex % 2 == 0) last[gl_LocalInvocationIndex / 2] = gl_LocalInvocationIndex;
}
```

## Limits
Lanes that collide in a buffer are not reported, nor those that a test on loaded data lets in.

## Source
SPV_KHR_cooperative_matrix, `OpCooperativeMatrixStoreKHR`; the Vulkan memory model, on data races.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations

from lanewise.findings import Finding, Severity
from lanewise.ir.nodes import Access, Rows, Space, Tile
from lanewise.ir.types import Scope
from lanewise.memory.footprints import lowest
from lanewise.rules.claims import claim_for_events
from lanewise.rules.kernel import Kernel
from lanewise.rules.strides import restride
from lanewise.rules.wording import place, shape
from lanewise.simulate.geometry import scope_of, tile_lines
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Touch

RULE = "overlapping-store"


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.simulation.touches:
        if node.kind != "store":
            continue
        touches = [touch for touch in kernel.sound_touches(node) if touch.fits and not touch.assumed]
        if node.shape is None or isinstance(node.shape, Rows):
            finding = _of_lanes(kernel, node, touches)
        else:
            finding = (
                _of_rows(kernel, node, touches)
                or _of_cells(kernel, node, touches)
                or _of_subgroups(kernel, node, touches)
            )
        if finding:
            yield finding


def _of_lanes(kernel: Kernel, node: Access, touches: list[Touch]) -> Finding | None:
    colliding = [touch for touch in touches if touch.collision and touch.maybe is None]
    if not colliding or kernel.syncs_unseen:
        return None
    touch, claim = claim_for_events(kernel, node, [each for each in colliding if not each.same_value] or colliding)
    assert isinstance(touch, Touch) and touch.collision
    first, second = touch.collision
    where = place(touch.region, int(spread(touch.address, kernel.program.lanes)[second]))
    if touch.same_value:
        message = f"Lanes {first} and {second} store the same value to {where}. One of them would do."
        return Finding(RULE, Severity.HINT, message, node.site.span)
    message = f"Lanes {first} and {second} both write {where} in this store; either value may stay.{claim.proviso}"
    return Finding(RULE, claim.severity, message, node.site.span)


def _of_rows(kernel: Kernel, node: Access, touches: list[Touch]) -> Finding | None:
    tile = node.shape
    if not isinstance(tile, Tile):
        return None
    count, length = tile_lines(tile)
    short = [each for each in touches if isinstance(each.stride, int) and abs(each.stride) < length and count > 1]
    if not short:
        return None
    touch, claim = claim_for_events(kernel, node, short)
    assert isinstance(touch, Touch) and isinstance(touch.stride, int)
    noun = "column" if tile.column_major else "row"
    message = (
        f"Each {noun} of this {shape(tile.matrix)} tile takes {length} bytes, "
        f"but stride {touch.stride * 8 // tile.unit} puts them {touch.stride} apart, so they overwrite each other. "
        f"The least stride is {-(-length * 8 // tile.unit)}.{claim.proviso}"
    )
    span = (tile.stride_site or node.site).span
    return Finding(RULE, claim.severity, message, span, propose=partial(restride, kernel, touch))


def _of_cells(kernel: Kernel, node: Access, touches: list[Touch]) -> Finding | None:
    counts = {touch: Counter(cell for cell in touch.cells if cell >= 0) for touch in touches if touch.cells}
    if not (doubled := [touch for touch, count in counts.items() if count.total() > len(count)]):
        return None
    touch, claim = claim_for_events(kernel, node, doubled)
    assert isinstance(touch, Touch)
    message = (
        f"This tensor layout puts {counts[touch].total():,} elements in {len(counts[touch]):,} places, "
        f"so they overwrite each other: a stride or a span is too small.{claim.proviso}"
    )
    return Finding(RULE, claim.severity, message, node.site.span)


def _of_subgroups(kernel: Kernel, node: Access, touches: list[Touch]) -> Finding | None:
    if scope_of(node) is not Scope.SUBGROUP:
        return None
    footprints, clashes = kernel.ordering.footprints, {}
    for touch in touches:
        if touch.region.space is not Space.SHARED or touch.maybe is not None:
            continue
        parts = footprints.by_subgroup(touch)
        if sum(parts.values()) != footprints[touch]:
            pairs = combinations(parts, 2)
            clashes[touch] = next((a, b, lowest(parts[a] & parts[b])) for a, b in pairs if parts[a] & parts[b])
    if not clashes:
        return None
    event, claim = claim_for_events(kernel, node, list(clashes))
    assert isinstance(event, Touch)
    first, second, byte = clashes[event]
    message = (
        f"{kernel.program.dialect.subgroup_noun.title()}s {first} and {second} both write {place(event.region, byte)} "
        f"in this store; either value may stay.{claim.proviso}"
    )
    return Finding(RULE, claim.severity, message, node.site.span)
