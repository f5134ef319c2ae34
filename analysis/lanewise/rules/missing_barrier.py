"""Two lanes use the same shared bytes, one of them writing, with no barrier between.

## Why it matters
Lanes do not run in lock step, not even within a subgroup. A tile load or store is made by lanes of the driver's
choosing, so it needs a barrier against every other use of its bytes. A memory fence makes no lane wait, and a subgroup
barrier does nothing for other subgroups. The finding is on the later access, and points to the earlier one.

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
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
```
The fix inserts a barrier where all lanes reach it. That is a subgroup's only if the subgroup size is fixed:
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
Races in buffers and between workgroups are not seen. Atomics do not race with atomics. A race on `volatile` memory
within one subgroup is one warning for each array. A write that waits for the read it races with, through a shuffle or
the like, is a hint. Two accesses under different tests on loaded data are not compared. An access whose address is data
is compared only with accesses that cover its whole array. Synchronisation that we do not model switches this rule off
for the kernel, and `incomplete-analysis` says so.

## Source
The Vulkan memory model; the CUDA C++ Programming Guide, "Synchronization Functions".
"""

from collections.abc import Iterator
from functools import partial
from os.path import basename

from lanewise.findings import Finding, Proposal, Related, Severity
from lanewise.ir.nodes import Barrier
from lanewise.ir.types import Scope
from lanewise.memory.conflicts import witnesses
from lanewise.memory.ordering import Race
from lanewise.memory.scatter import BlindRace
from lanewise.rules.barriers import barriers_between, parting
from lanewise.rules.claims import claim_for, one_for_each_cause
from lanewise.rules.kernel import Kernel
from lanewise.rules.wording import actor, place, sentence, verb
from lanewise.simulate.geometry import scope_of
from lanewise.simulate.trace import Run


def check(kernel: Kernel) -> Iterator[Finding]:
    gaps: dict[object, list[tuple[Run, Race]]] = {}
    for hazards in kernel.hazards:
        for race in dict.fromkeys(hazards.races):
            if not _is_one_store(race):
                # Races that leave or enter the same statement lack the same barrier.
                ends = _ends(race)
                gap = next((gaps[end] for end in ends if end in gaps), [])
                gap.append((hazards.run, race))
                gaps.update(dict.fromkeys(ends, gap))
    distinct = list({id(gap): gap for gap in gaps.values()}.values())
    races: dict[object, list[Race]] = {}
    for race in (race for gap in distinct for _, race in gap):
        races.setdefault(_opening(race), []).append(race)
    # A reduction that counts on lock step lacks a barrier in every line, and is mended as a whole.
    yield from one_for_each_cause(
        (
            gap[0][1].later.region if all(_trusts_volatile(race) for _, race in gap) else id(gap),
            _finding(kernel, gap, races),
        )
        for gap in distinct
    )
    blind = {(race.scatter.node.site, race.scatter_first): race for each in kernel.hazards for race in each.blind_races}
    yield from (_blind_finding(kernel, race) for race in blind.values())


def _is_one_store(race: Race) -> bool:
    """Subgroups that collide in a store are an `overlapping-store`, however often it runs."""
    return (
        race.earlier is race.later and not race.conflict.within_subgroup and scope_of(race.later.node) is Scope.SUBGROUP
    )


def _trusts_volatile(race: Race) -> bool:
    return race.conflict.within_subgroup and race.earlier.node.volatile and race.later.node.volatile


def _waits_for_read(kernel: Kernel, race: Race) -> bool:
    load, store = race.earlier.node, race.later.node
    return race.conflict.within_subgroup and load.kind == "load" and kernel.simulation.is_pooled_into(load, store)


def _ends(race: Race) -> list[object]:
    earlier, later = race.earlier.node, race.later.node
    sides = zip(("leaves", "enters"), (earlier, later), parting(earlier, later), strict=True)
    ends: list[object] = [
        (race.later.region, role, node.kind, around[0].site if around else node.site) for role, node, around in sides
    ]
    return [*ends, later]


def _opening(race: Race) -> object:
    """Equal for races that begin in one statement, and that one barrier after it may mend together."""
    before, after = parting(race.earlier.node, race.later.node)
    return *before[:1], *(each.parent for each in after[:1]), race.later.node.kind


def _finding(kernel: Kernel, gap: list[tuple[Run, Race]], races: dict[object, list[Race]]) -> Finding:
    program = kernel.program
    _, race = max(gap, key=lambda item: (item[0].round, not item[1].conflict.within_subgroup, -len(item[0].chosen)))
    earlier, later, conflict = race.earlier.node, race.later.node, race.conflict
    claim = claim_for(kernel, [earlier, later], list({run: 0 for run, _ in gap}), [race.earlier, race.later])
    lanes = witnesses(race.earlier, race.later, conflict, program)
    first, second = (
        actor(node, lane, subgroup, program)
        for node, lane, subgroup in zip((earlier, later), lanes, conflict.subgroups, strict=True)
    )
    where, before = place(race.later.region, conflict.byte), earlier.site.span
    line = (
        f"line {before.line}" if before.file is later.site.span.file else f"{basename(before.file.path)}:{before.line}"
    )
    message = (
        f"{sentence(second)} {verb(later)} {where}, which {first} {verb(earlier)} at {line}, with no barrier between."
    )
    related = [Related(before, f"{first} {verb(earlier)} {where} here")]
    if race.weak is not None:
        reason = _weakness(kernel, race.weak.node)
        message += f" The one at line {race.weak.node.site.span.line} {reason}."
        related.append(Related(race.weak.node.site.span, f"this {reason}"))
    old_style = _trusts_volatile(race)
    if old_style:
        message += f" `volatile` does not keep the lanes of a {program.dialect.subgroup_noun} in step."
    # The write cannot overtake a read that it waits for, whatever the memory model says.
    waits = all(_waits_for_read(kernel, each) for _, each in gap)
    if waits:
        message += (
            " The value written comes from that read through an exchange between lanes, which orders them in practice."
        )
    # A size that leaves a pipeline's main loop without a trip only moves the slot that its tail ends on.
    degenerate = all(each.after_idle_loop for _, each in gap) and claim.severity < Severity.ERROR
    return Finding(
        "missing-barrier",
        Severity.HINT if degenerate or waits else Severity.WARNING if old_style else claim.severity,
        message + claim.proviso,
        later.site.span,
        tuple(related),
        partial(_proposals, kernel, race, [each for _, each in gap], races),
        cause=(race.later.region.name, *(around[0].site.span.key for around in parting(earlier, later) if around)),
    )


def _blind_finding(kernel: Kernel, race: BlindRace) -> Finding:
    scatter, other, name = race.scatter.node, race.other.node, race.scatter.region.name
    earlier, later = (scatter, other) if race.scatter_first else (other, scatter)
    message = (
        f"Line {scatter.site.span.line} {verb(scatter)} `{name}` where the data says, and line {other.site.span.line} "
        f"{verb(other)} all of it, with no barrier between. Unless the data keeps each lane to itself, they race."
    )
    related = (Related(earlier.site.span, f"this {verb(earlier)} `{name}`"),)
    propose = partial(barriers_between, kernel, earlier, later, narrow=False)
    return Finding("missing-barrier", Severity.WARNING, message, later.site.span, related, propose)


def _weakness(kernel: Kernel, barrier: Barrier) -> str:
    if barrier.waits is Scope.LANE:
        return "is only a fence, which makes no lane wait"
    if barrier.orders is Scope.LANE:
        return "does not order shared memory"
    if barrier.orders < barrier.waits:
        return f"has a memory scope of only one {kernel.program.dialect.subgroup_noun}"
    if min(barrier.waits, barrier.orders) is Scope.SUBGROUP:
        return f"orders only the lanes that reach it within each {kernel.program.dialect.subgroup_noun}"
    return "does not order these two lanes"


def _proposals(kernel: Kernel, race: Race, gap: list[Race], races: dict[object, list[Race]]) -> Iterator[Proposal]:
    """First one barrier for all the arrays that lack it there, then one for this array alone."""
    before, after = parting(race.earlier.node, race.later.node)
    fellows = races.get(_opening(race), []) if before and after else []
    first = min(fellows, key=lambda each: parting(each.earlier.node, each.later.node)[1][0].site.start, default=race)
    for each, served in ((first, [*fellows, *gap]), (race, gap)):
        narrow = all(other.conflict.within_subgroup for other in served)
        yield from barriers_between(kernel, each.earlier.node, each.later.node, narrow)
