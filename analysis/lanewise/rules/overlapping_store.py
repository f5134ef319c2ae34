"""One store writes the same bytes twice.

## Why it matters
When a tile's rows overlap, or two lanes store to one address at once, no specification says which value stays. A tile
store with stride 0 is forbidden outright. Colliding lanes are at fault where their values are shown to differ. If they
store one value, or we cannot tell, it is a hint.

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
Lanes that collide in a buffer are not reported, nor those that a test on each lane's data lets in, nor any in a kernel
whose synchronisation we do not model. An address that follows from an argument with no given value is not judged.

## Source
SPV_KHR_cooperative_matrix, `OpCooperativeMatrixStoreKHR`; the Vulkan memory model, on data races.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice

from lanewise.findings import Finding
from lanewise.ir.nodes import Access, Rows, Space, Tile
from lanewise.ir.types import Scope
from lanewise.memory.footprints import lowest
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Harmless, Unsure, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import Witness, faulty_touch
from lanewise.rules.core.wording import place, shape
from lanewise.rules.edits.strides import restride
from lanewise.simulate.geometry import scope_of, tile_lines
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Touch

RULE = "overlapping-store"


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.simulation.touches:
        if node.kind == "store":
            by_lanes = node.shape is None or isinstance(node.shape, Rows)
            tests = (_of_lanes,) if by_lanes else (_of_rows, _of_cells, _of_subgroups)
            yield from islice(filter(None, (test(kernel, node) for test in tests)), 1)


def _witness(kernel: Kernel, node: Access, is_faulty: Callable[[Touch], object]) -> Witness[Touch] | None:
    return faulty_touch(kernel, node, lambda touch: touch.fits and not touch.assumed and is_faulty(touch))


def _of_lanes(kernel: Kernel, node: Access) -> Finding | None:
    if kernel.syncs_unseen or not any(touch.collision for touch in kernel.simulation.touches[node]):
        return None
    found = _witness(kernel, node, lambda touch: touch.collision and touch.maybe is None and touch.same_value is False)
    if (found := found or _witness(kernel, node, lambda touch: touch.collision and touch.maybe is None)) is None:
        return None
    touch = found.found
    assert touch.collision
    first, second = touch.collision
    where = place(touch.region, int(spread(touch.address, kernel.program.lanes)[second]))
    if touch.same_value:
        message = f"Lanes {first} and {second} store the same value to {where}."
        return graded(RULE, message, node.site.span, [Harmless("One of them would do.")])
    message = f"Lanes {first} and {second} both write {where} in this store; either value may stay."
    unsure = [Unsure("We cannot tell whether the two values differ.")] if touch.same_value is None else []
    return fault(kernel, RULE, message, [node], [*found.premises, *unsure])


def _of_rows(kernel: Kernel, node: Access) -> Finding | None:
    tile = node.shape
    if not isinstance(tile, Tile):
        return None
    count, length = tile_lines(tile)
    found = _witness(
        kernel, node, lambda each: isinstance(each.stride, int) and abs(each.stride) < length and count > 1
    )
    if found is None:
        return None
    touch, noun = found.found, "column" if tile.column_major else "row"
    assert isinstance(touch.stride, int)
    message = (
        f"Each {noun} of this {shape(tile.matrix)} tile takes {length} bytes, "
        f"but stride {touch.stride * 8 // tile.unit} puts them {touch.stride} apart, so they overwrite each other. "
        f"The least stride is {-(-length * 8 // tile.unit)}."
    )
    propose = partial(restride, kernel, touch)
    return fault(kernel, RULE, message, [node], found.premises, at=tile.stride_site, propose=propose)


def _of_cells(kernel: Kernel, node: Access) -> Finding | None:
    def cells(touch: Touch) -> list[int]:
        return [cell for cell in touch.cells or () if cell >= 0]

    if (found := _witness(kernel, node, lambda touch: len(set(cells(touch))) < len(cells(touch)))) is None:
        return None
    written = cells(found.found)
    message = (
        f"This tensor layout puts {len(written):,} elements in {len(set(written)):,} places, "
        "so they overwrite each other: a stride or a span is too small."
    )
    return fault(kernel, RULE, message, [node], found.premises)


def _of_subgroups(kernel: Kernel, node: Access) -> Finding | None:
    footprints = kernel.ordering.footprints

    def clashes(touch: Touch) -> bool:
        is_judged = touch.region.space is Space.SHARED and touch.maybe is None
        return is_judged and sum(footprints.by_subgroup(touch).values()) != footprints[touch]

    if scope_of(node) is not Scope.SUBGROUP or (found := _witness(kernel, node, clashes)) is None:
        return None
    parts = footprints.by_subgroup(found.found)
    first, second = next((a, b) for a, b in combinations(parts, 2) if parts[a] & parts[b])
    where = place(found.found.region, lowest(parts[first] & parts[second]))
    noun = kernel.program.dialect.subgroup_noun.title()
    message = f"{noun}s {first} and {second} both write {where} in this store; either value may stay."
    return fault(kernel, RULE, message, [node], found.premises, by_subgroup=True)
