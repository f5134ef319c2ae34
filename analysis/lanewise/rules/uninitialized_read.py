"""Shared bytes, or a matrix, are read that nothing wrote.

## Why it matters
Shared memory starts with whatever the last workgroup left there. With round sizes, the read is an error if none of its
bytes were written, and a warning if some were. If a ragged size or particular data keeps lanes from storing what others
go on to read, it is a warning. It is then only a hint for a matrix tile, where kernels often multiply such leftovers
and drop the result, and for a kernel that is plainly meant for round sizes alone.

An accumulator that is never cleared is an error. In a [whole launch](../results.md), unwritten data is also followed to
the buffers: zero times a stale NaN is a NaN, so a leftover that gets there is reported whatever it was multiplied by.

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
A store to an unknown address counts as writing all that it may. So does one under a test on data that lanes share,
unless the whole workgroup takes it together. It is a hint if the lanes and trips that read unwritten bytes drop the
value, while others use theirs. It is also a hint where the host presumably rules the values out: when they fit none of
several cases that each write the array, fill less than is read, or end a pipeline one fetch early.

## Source
The OpenGL Shading Language specification, "Shared Variables"; the CUDA C++ Programming Guide, `__shared__`.
"""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from operator import is_not

from lanewise.findings import Finding, Related, Severity
from lanewise.ir.nodes import Access, Node, Region, Tile
from lanewise.ir.types import Record
from lanewise.memory.footprints import lane_at, lowest
from lanewise.memory.hazards import Unwritten
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, Contract, Data, Premise, Unsure, graded, severity
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import Witness, after_idle_loop, arguments_behind, defaults, defaults_behind, witness
from lanewise.rules.core.wording import place, shape, verb
from lanewise.rules.evidence.counts import spilling_over
from lanewise.rules.evidence.dropped import DROPPED, unwritten_is_dropped
from lanewise.rules.evidence.products import never_written
from lanewise.simulate.trace import SKIPPED, TAKEN, Run, Touch

RULE = "uninitialized-read"
MAX_READS = 4  # Of one array, that are looked into.
_MAY_BE_DROPPED = Unsure("Those parts of the product may well be dropped.")


def check(kernel: Kernel) -> Iterator[Finding]:
    reads: dict[Region, dict[Access, None]] = {}
    for each in (each for hazards in kernel.hazards for each in hazards.unwritten if _counts(kernel, each)):
        reads.setdefault(each.read.region, {})[each.read.node] = None
    for region, nodes in reads.items():
        findings = (_finding(kernel, region, node) for node in list(nodes)[:MAX_READS])
        yield max(findings, key=lambda finding: finding.severity)
    # The first findings after an edit may come from only a part of the program.
    for variable, product in () if kernel.simulation.is_quick else kernel.once(never_written).items():
        yield fault(
            kernel, RULE, f"This product adds to `{variable.name}`, which is never filled or loaded.", [product], []
        )
    base = [kernel.hazards_of(run) for run in kernel.simulation.runs if run.world is run.world.base][-1:]
    for region, read in {each.region: each for hazards in base for each in hazards.unwritten_scatters[::-1]}.items():
        message = f"This {verb(read.node)} `{region.name}` before anything has written to it."
        if region not in reads and region not in kernel.program.written_elsewhere:
            yield graded(RULE, message, read.node.site.span, [Avoidable()])


def _counts(kernel: Kernel, unwritten: Unwritten) -> bool:
    """A record's padding is never written."""
    read = unwritten.read
    if read.region in kernel.program.written_elsewhere:
        return False
    return not isinstance(read.node.type, Record) or unwritten.missing == kernel.ordering.footprints[read]


def _finding(kernel: Kernel, region: Region, node: Access) -> Finding:
    def find(run: Run) -> Unwritten | None:
        reads = (each for each in kernel.hazards_of(run).unwritten if each.read.region is region)
        return next((each for each in reads if each.read.node is node and _counts(kernel, each)), None)

    found = witness(kernel, find, lambda _: [node])
    read, missing = found.found.read, found.found.missing
    stores = [each for each in kernel.simulation.live if isinstance(each, Access) and _may_write(kernel, each, region)]
    premises = [*found.premises, *defaults_behind(kernel, stores), *defaults(kernel, region.defaults)]
    premises += _excuses(kernel, found, stores)
    if severity(premises) > Severity.HINT and unwritten_is_dropped(kernel, region):
        premises.append(DROPPED)
    first, last = place(region, lowest(missing)), place(region, missing.bit_length() - 1)
    if node.shape is None:
        message = f"Lane {lane_at(read, lowest(missing), kernel.program)} {verb(node)} {first}, which nothing wrote."
    else:
        what = f"{shape(node.shape.matrix)} tile" if isinstance(node.shape, Tile) else "matrix load"
        share = f"{missing.bit_count():,} of the {kernel.ordering.footprints[read].bit_count():,} bytes"
        message = f"Nothing wrote {share} that this {what} reads, from {first} to {last}."
    declared = (Related(region.site.span, f"`{region.name}` is declared here"),) if region.site else ()
    return fault(kernel, RULE, message, [node], premises, related=declared)


def _may_write(kernel: Kernel, node: Access, region: Region) -> bool:
    touches = kernel.simulation.touches.get(node)
    return node.kind != "load" and (touches[0].region if touches else node.region) is region


def _excuses(kernel: Kernel, found: Witness[Unwritten], stores: list[Access]) -> list[Premise]:
    """Why the host, the data, or what becomes of the value may make it right."""
    read, run, units = found.found.read, found.run, kernel.simulation.relevance.units
    if found.found.by_data:
        return [Data(), _MAY_BE_DROPPED] if read.node.shape is not None else [Data()]
    of_stores, of_read = {each for store in stores for each in kernel.behind(store)}, set(kernel.behind(read.node))
    loads = [each for each in of_stores ^ of_read if isinstance(each, Access)]
    # Only data that the host passes, and that we set so as to skip a store, speaks against the kernel.
    is_passed = all(each in of_stores and not kernel.simulation.relevance.shared_targets(each) for each in loads)
    is_steered = any(isinstance(each, Data) for each in found.premises)
    is_doubtful = of_stores.intersection(loads) or (loads and is_steered) or _follows_flags(kernel, of_read)
    if is_doubtful and not (is_passed and is_steered):
        return [Unsure("Other data than we chose may have it written.")]
    sizes_of_read, sizes_of_stores = (arguments_behind(kernel, nodes) for nodes in ([read.node], stores))
    counted = (units[loop] for loop, report in run.loops.items() if report.is_open and not report.repeated)
    filled_by_count = any(loop.encloses(units[store]) for loop in counted for store in stores)
    if filled_by_count and (own := [name for name in sizes_of_stores if name not in sizes_of_read]):
        return [Contract(f"`{own[0]}` is large enough for all that is read")]
    own = [name for name in sizes_of_read if name not in sizes_of_stores]
    if not found.ragged:
        return spilling_over(kernel, read.node, run, partial(_shows, kernel, read.node), own) or _skipped_stores(
            kernel, found, stores
        )
    if read.node.shape is not None:
        return [_MAY_BE_DROPPED]
    if own:
        return [Contract("its sizes let no more be read than was stored")]
    return after_idle_loop(found, read) if _lacks_else(kernel, run, read) else [Contract("its sizes are whole tiles")]


def _follows_flags(kernel: Kernel, behind: set[Node]) -> bool:
    """The read rests on shared flags that data decides to set, as a kernel marks what it has filled."""
    flags = (each for each in behind if isinstance(each, Access) and each.kind == "store")
    return any(isinstance(each, Access) for flag in flags for each in kernel.behind(flag))


def _shows(kernel: Kernel, node: Access, run: Run) -> bool:
    return any(each.read.node is node for each in kernel.hazards_of(run).unwritten)


def _skipped_stores(kernel: Kernel, found: Witness[Unwritten], stores: list[Access]) -> list[Premise]:
    """Our round values may fit none of the kernel's cases, or end a pipeline's fetches before its reads."""
    read, run, units = found.found.read, found.run, kernel.simulation.relevance.units
    fillers, touches = _fillers_elsewhere(kernel, found.found), kernel.simulation.touches
    cases = 0
    for branch, visits in run.visits.items():
        arms = [[store for store in stores if arm.encloses(units[store])] for arm in branch.unit.arms]
        if branch.trip is not None or branch.unit.encloses(units[read.node]) or not any(arms):
            continue
        if all(any(kernel.events_of(run, store) for store in arm) for arm in arms if arm):
            if not all(arms) and visits.outcomes >= {TAKEN, SKIPPED}:
                return [Contract("its sizes are large enough for every fetch")]
        elif any(store in fillers or store not in touches for arm in arms for store in arm):
            if visits.first.term.varies:
                return [Contract("its arguments pick a lane to write it")]
            cases += 1
    if cases > 1 or len(fillers) > 1:
        return [Contract("its arguments fit one of the cases that write it")]
    partly = found.found.missing != kernel.ordering.footprints[read] or (read.node.shape is not None and stores)
    return [Avoidable()] if cases or fillers or partly or read.node.kind == "atomic" else []


def _fillers_elsewhere(kernel: Kernel, unwritten: Unwritten) -> set[Access]:
    """The stores that, with other arguments, write the missing bytes before this very read."""
    read, footprints = unwritten.read, kernel.ordering.footprints
    reading = (run for run in kernel.simulation.runs if read in kernel.events_of(run, read.node))
    earlier = (each for run in reading for each in takewhile(partial(is_not, read), run.events))
    touches = (each for each in earlier if isinstance(each, Touch) and each.region is read.region and each.fits)
    return {each.node for each in touches if each.node.kind != "load" and footprints[each] & unwritten.missing}


def _lacks_else(kernel: Kernel, run: Run, read: Touch) -> bool:
    """The edge keeps lanes from storing but not from reading. Kernels for round sizes alone stop both, or neither."""

    def usual(touch: Touch) -> bool:
        return any(
            touch in kernel.events_of(each, touch.node)
            for each in kernel.simulation.runs
            if each.world is each.world.base
        )

    stores = (each for each in dict.fromkeys(run.events) if isinstance(each, Touch) and each.node.kind != "load")
    return usual(read) and any(store.region is read.region and not usual(store) for store in stores)
