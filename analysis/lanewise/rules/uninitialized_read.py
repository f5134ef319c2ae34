"""Shared bytes are read that nothing wrote.

## Why it matters
Shared memory starts with whatever the last workgroup left there. The read is an error if none of its bytes were
written, and a warning if some were. If a ragged size keeps lanes from storing what others go on to read, it is a
warning. It is only a hint for a matrix tile, where kernels often multiply such leftovers and drop the result, and for a
kernel that is plainly meant for round sizes alone.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
shared float16_t tile[128];
void main() {
    for (uint i = gl_LocalInvocationIndex; i < 64; i += 32) tile[i] = float16_t(i);
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```
Rows 8 to 15 were never written. Fill the whole tile:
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
A store to an unknown address, or under a test on loaded data, counts as writing all that it may. We do not follow what
becomes of the value that was read. It is only a hint where the host presumably rules the values out: when they fit none
of several cases that each write the array, or end a pipeline one fetch early.

## Source
The OpenGL Shading Language specification, "Shared Variables"; the CUDA C++ Programming Guide, `__shared__`.
"""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from operator import is_not

from lanewise.findings import Finding, Related, Severity
from lanewise.ir.nodes import Access, Region, Tile
from lanewise.ir.types import Record
from lanewise.memory.footprints import lane_at, lowest
from lanewise.memory.ordering import Unwritten
from lanewise.rules.claims import claim_for, claim_with
from lanewise.rules.kernel import Kernel
from lanewise.rules.wording import place, shape, verb
from lanewise.simulate.relevance import LOAD
from lanewise.simulate.trace import Run, Touch

RULE = "uninitialized-read"
UNSURE = " Other arguments or data than we chose may have it written."


def check(kernel: Kernel) -> Iterator[Finding]:
    by_region: dict[Region, dict[Run, Unwritten]] = {}
    for hazards in kernel.hazards:
        for each in hazards.unwritten:
            # A record's padding is never written.
            if not isinstance(each.read.node.type, Record) or each.missing == kernel.ordering.footprints[each.read]:
                by_region.setdefault(each.read.region, {})[hazards.run] = each
    for by_run in by_region.values():
        yield _finding(kernel, by_run)
    blind = {
        each.region: each for hazards in kernel.hazards[::-1] if hazards.run.round for each in hazards.blind_reads[::-1]
    }
    for region, read in blind.items():
        message = f"This {verb(read.node)} `{region.name}` before anything has written to it."
        if region not in by_region:
            yield Finding(RULE, Severity.WARNING, message, read.node.site.span)


def _finding(kernel: Kernel, by_run: dict[Run, Unwritten]) -> Finding:
    region = next(iter(by_run.values())).read.region
    stores = [node for node in kernel.simulation.live if isinstance(node, Access) and _may_write(kernel, node, region)]
    ceilings = {run: _ceiling(kernel, run, each, stores) for run, each in by_run.items()}
    run = max(by_run, key=lambda run: (ceilings[run], run.plainness))
    read, missing = by_run[run].read, by_run[run].missing
    node, whole = read.node, kernel.ordering.footprints[read]
    claim = claim_for(kernel, [node], [each for each in by_run if by_run[each].read.node is node], causes=stores)
    with_size = claim_with(kernel, region.defaults, [claim.proviso.strip()] if claim.proviso else [])
    first, last = place(region, lowest(missing)), place(region, missing.bit_length() - 1)
    if node.shape is None:
        message = f"Lane {lane_at(read, lowest(missing), kernel.program)} {verb(node)} {first}, which nothing wrote."
    else:
        what = f"{shape(node.shape.matrix)} tile" if isinstance(node.shape, Tile) else "matrix load"
        share = f"{missing.bit_count():,} of the {whole.bit_count():,} bytes"
        message = f"Nothing wrote {share} that this {what} reads, from {first} to {last}."
    declared = (Related(region.site.span, f"`{region.name}` is declared here"),) if region.site else ()
    severity = min(ceilings[run], claim.severity, with_size.severity)
    proviso = with_size.proviso or (UNSURE if severity is Severity.HINT else "")
    return Finding(RULE, severity, message + proviso, node.site.span, declared)


def _may_write(kernel: Kernel, node: Access, region: Region) -> bool:
    touches = kernel.simulation.touches.get(node)
    return node.kind != "load" and (touches[0].region if touches else node.region) is region


def _ceiling(kernel: Kernel, run: Run, unwritten: Unwritten, stores: list[Access]) -> Severity:
    read, behind = unwritten.read, kernel.simulation.settings_behind
    of_read, of_stores = set(behind(read.node)), {name for store in stores for name in behind(store)}
    # Data that we made up may have kept the stores from running.
    if any(name.startswith(LOAD) for name in of_stores - of_read):
        return Severity.HINT
    fillers = set() if run.ragged else _fillers_elsewhere(kernel, unwritten)
    # Our values fit none of the kernel's cases, or a pipeline reads ahead of a last fetch that it has skipped.
    if len(fillers) > 1 or any(run in kernel.runs_with(store) for store in fillers):
        return Severity.HINT
    if run.round:
        partly = unwritten.missing != kernel.ordering.footprints[read] or (read.node.shape is not None and stores)
        return Severity.WARNING if partly or read.node.kind == "atomic" else Severity.ERROR
    if not run.ragged and all(value in (0, 1) for value in run.chosen.values()):
        return Severity.ERROR
    # Where a size limits the read that does not limit the stores, the host presumably ties the two together.
    if read.node.shape is not None or of_read.difference(of_stores, kernel.program.defaults):
        return Severity.HINT
    return Severity.WARNING if not run.ragged or _lacks_else(kernel, run, read) else Severity.HINT


def _fillers_elsewhere(kernel: Kernel, unwritten: Unwritten) -> set[Access]:
    """The stores that, with other arguments, write the missing bytes before this very read."""
    read, footprints = unwritten.read, kernel.ordering.footprints
    earlier = (each for run in kernel.runs_with(read) for each in takewhile(partial(is_not, read), run.events))
    touches = (each for each in earlier if isinstance(each, Touch) and each.region is read.region and each.fits)
    return {each.node for each in touches if each.node.kind != "load" and footprints[each] & unwritten.missing}


def _lacks_else(kernel: Kernel, run: Run, read: Touch) -> bool:
    """The edge keeps lanes from storing but not from reading. Kernels for round sizes alone stop both, or neither."""

    def usual(touch: Touch) -> bool:
        return any(each.round for each in kernel.runs_with(touch))

    stores = (each for each in dict.fromkeys(run.events) if isinstance(each, Touch) and each.node.kind != "load")
    return usual(read) and any(store.region is read.region and not usual(store) for store in stores)
