"""Shared bytes are read that nothing wrote.

## Why it matters
Shared memory starts with whatever the last workgroup left there. The read is an error if none of its bytes were
written, and a warning if some were. If it takes ragged sizes it is a warning, and for a matrix tile only a hint, since
kernels often multiply such leftovers and then drop the result.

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
becomes of the value that was read.

## Source
The OpenGL Shading Language specification, "Shared Variables"; the CUDA C++ Programming Guide, `__shared__`.
"""

from collections.abc import Iterator

from lanewise.findings import Finding, Related, Severity
from lanewise.ir.nodes import Region, Tile
from lanewise.ir.types import Record
from lanewise.memory.footprints import lane_at, lowest
from lanewise.memory.ordering import Unwritten
from lanewise.rules.claims import claim_for, claim_with
from lanewise.rules.kernel import Kernel
from lanewise.rules.wording import place, shape, verb
from lanewise.simulate.trace import Run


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
            yield Finding("uninitialized-read", Severity.WARNING, message, read.node.site.span)


def _finding(kernel: Kernel, by_run: dict[Run, Unwritten]) -> Finding:
    run = max(by_run, key=lambda run: (run.round, _by_flags(run), -len(run.chosen)))
    read, missing = by_run[run].read, by_run[run].missing
    node, region, whole = read.node, read.region, kernel.ordering.footprints[read]
    touches = kernel.simulation.touches
    stores = [store for store, each in touches.items() if store.kind != "load" and each[0].region is region]
    claim = claim_for(kernel, [node], [each for each in by_run if by_run[each].read.node is node], causes=stores)
    severity = claim.severity
    claim = claim_with(kernel, region.defaults, [claim.proviso.strip()] if claim.proviso else [])
    severity = min(severity, claim.severity)
    if missing != whole or node.kind == "atomic" or (node.shape is not None and stores):
        severity = min(severity, Severity.WARNING)
    # Where a size limits the read that does not limit the stores, the host presumably ties the two together.
    behind = kernel.simulation.settings_behind
    unrelated = set(behind(node)).difference(kernel.program.defaults, *map(behind, stores))
    if not (run.round or _by_flags(run)) and (node.shape is not None or unrelated):
        severity = Severity.HINT
    first, last = place(region, lowest(missing)), place(region, missing.bit_length() - 1)
    if node.shape is None:
        message = f"Lane {lane_at(read, lowest(missing), kernel.program)} {verb(node)} {first}, which nothing wrote."
    else:
        what = f"{shape(node.shape.matrix)} tile" if isinstance(node.shape, Tile) else "matrix load"
        share = f"{missing.bit_count():,} of the {whole.bit_count():,} bytes"
        message = f"Nothing wrote {share} that this {what} reads, from {first} to {last}."
    declared = (Related(region.site.span, f"`{region.name}` is declared here"),) if region.site else ()
    return Finding("uninitialized-read", severity, message + claim.proviso, node.site.span, declared)


def _by_flags(run: Run) -> bool:
    """Nothing but switches were set to steer it."""
    return not run.ragged and all(value in (0, 1) for value in run.chosen.values())
