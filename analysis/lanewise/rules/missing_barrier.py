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
In a buffer, it is a [`global-race`](global-race.md). Atomics do not race with atomics, but it is a warning if a tally
is updated while it may still be cleared, or read while it may still be updated. Races within a subgroup are one finding
for each array, and a warning if it is `volatile` or the device runs its lanes in step. A write that waits for the read
it races with, through a shuffle or a matrix product, is a hint, and so is a tile that is loaded, changed and stored
back in place. So is a race whose read is dropped in just the trips or lanes that race, as a pipeline's last prefetch
is. A race that takes particular data is a warning. Two accesses under different tests on data that varies by lane are
compared only if each lane loads that data from its own place in a buffer. An access whose address is data is compared
only with accesses that cover its whole array. Synchronisation that we do not model switches this rule off for the
kernel, and `incomplete-analysis` says so. Where a barrier between makes both lanes wait and lacks only its fence, as
one with Metal's `mem_none` or HIP's `s_barrier` does, the finding is one warning, on that barrier.

## Source
The Vulkan memory model; the CUDA C++ Programming Guide, "Synchronization Functions"; the Metal Shading Language
specification, memory flags of barrier functions.
"""

from collections.abc import Iterator
from functools import partial
from os.path import basename

from lanewise.findings import Basis, Finding, Fix, Proposal, Related, Severity
from lanewise.ir.nodes import Access, Barrier, Region, Tile
from lanewise.ir.types import Scope
from lanewise.memory.conflicts import witnesses
from lanewise.memory.hazards import Race
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, Harmless, one_for_each_cause, severity
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import NEEDS_A_TRIP, data_between, of_events, witness
from lanewise.rules.core.wording import actor, place, sentence, verb
from lanewise.rules.edits.barriers import barriers_between, parting
from lanewise.rules.evidence.counts import chosen_layout, spilling_over
from lanewise.rules.evidence.dropped import DROPPED, races_are_dropped
from lanewise.rules.evidence.rewrites import stores_one_value
from lanewise.rules.parts.atomic_order import out_of_turn
from lanewise.rules.parts.possible_races import of_scatter
from lanewise.simulate.geometry import scope_of
from lanewise.simulate.slices import is_pooled_into
from lanewise.simulate.trace import Run, Touch
from lanewise.source.spans import Edit, Span


def check(kernel: Kernel) -> Iterator[Finding]:
    gaps: dict[object, list[Race]] = {}
    for race in dict.fromkeys(race for hazards in kernel.hazards for race in hazards.races if not _is_one_store(race)):
        # Races that leave or enter the same statement lack the same barrier.
        ends = _ends(race)
        gap = next((gaps[end] for end in ends if end in gaps), [])
        gap.append(race)
        gaps.update(dict.fromkeys(ends, gap))
    distinct = list({id(gap): gap for gap in gaps.values()}.values())
    races: dict[object, list[Race]] = {}
    for race in (race for gap in distinct for race in gap):
        races.setdefault(_opening(race), []).append(race)
    firsts: dict[Region, object] = {}
    yield from one_for_each_cause((_cause(gap, firsts), _finding(kernel, gap, races)) for gap in distinct)
    yield from _unfenced(kernel)
    yield from out_of_turn(kernel)
    scattered = {
        (race.scatter.node.site, race.scatter_first): race for each in kernel.hazards for race in each.scatter_races
    }
    yield from (of_scatter(kernel, race) for race in scattered.values())


def _cause(gap: list[Race], firsts: dict[Region, object]) -> object:
    """Code that counts on a subgroup's lock step lacks a barrier at every step, and is mended as a whole.

    It goes by where it first races on an array, so that a helper which serves several arrays is one cause.
    """
    if not all(race.conflict.within_subgroup for race in gap):
        return id(gap)
    return firsts.setdefault(
        gap[0].later.region, tuple([each.node.site.span.key for each in (gap[0].earlier, gap[0].later)])
    )


def _is_one_store(race: Race) -> bool:
    """Subgroups that collide in a store are an `overlapping-store`, however often it runs."""
    return (
        race.earlier is race.later and not race.conflict.within_subgroup and scope_of(race.later.node) is Scope.SUBGROUP
    )


def _trusts_volatile(race: Race) -> bool:
    return race.conflict.within_subgroup and race.earlier.node.volatile and race.later.node.volatile


def _waits_for_read(kernel: Kernel, race: Race) -> bool:
    load, store = race.earlier.node, race.later.node
    return (
        race.conflict.within_subgroup
        and load.kind == "load"
        and kernel.once(_is_pooled, load, store, _is_one_tile(race.earlier, race.later))
    )


def _is_pooled(kernel: Kernel, load: Access, store: Access, in_place: bool) -> bool:
    return is_pooled_into(kernel.simulation.relevance, load, store, in_place=in_place)


def _is_one_tile(one: Touch, other: Touch) -> bool:
    first, second = one.node.shape, other.node.shape
    if not isinstance(first, Tile) or not isinstance(second, Tile):
        return False
    is_alike = (first.matrix, first.column_major) == (second.matrix, second.column_major)
    return is_alike and (one.address, one.stride) == (other.address, other.stride)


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


def _finding(kernel: Kernel, gap: list[Race], races: dict[object, list[Race]]) -> Finding:
    program, pairs = kernel.program, dict.fromkeys((race.earlier.node, race.later.node) for race in gap)

    def find(run: Run) -> Race | None:
        own = (race for pair in pairs for race in kernel.once(_by_pair, run).get(pair, ()))
        return min(own, key=lambda race: (race.after_idle_loop, race.conflict.within_subgroup), default=None)

    found = witness(kernel, find, lambda race: [race.earlier.node, race.later.node])
    race = found.found
    earlier, later, conflict = race.earlier.node, race.later.node, race.conflict
    premises = [
        *found.premises,
        *of_events([race.earlier, race.later]),
        *data_between(kernel, found.run, earlier, later),
    ]
    lanes = witnesses(race.earlier, race.later, conflict, program)
    first, second = (
        actor(node, lane, subgroup, program)
        for node, lane, subgroup in zip((earlier, later), lanes, conflict.subgroups, strict=True)
    )
    where, before = place(race.later.region, conflict.byte), earlier.site.span
    line = _line(before, later.site.span)
    message = (
        f"{sentence(second)} {verb(later)} {where}, which {first} {verb(earlier)} at {line}, with no barrier between."
    )
    related = [Related(before, f"{first} {verb(earlier)} {where} here")]
    if race.weak is not None:
        reason = _weakness(kernel, race.weak.node)
        message += f" The one at line {race.weak.node.site.span.line} {reason}."
        related.append(Related(race.weak.node.site.span, f"this {reason}"))
    if earlier is later:
        premises += spilling_over(kernel, later, found.run, lambda run: find(run) is not None)
    premises += chosen_layout(kernel, (race.earlier, race.later), found.run, lambda run: find(run) is not None)
    noun = program.dialect.subgroup_noun
    if program.dialect.runs_in_step and conflict.within_subgroup:
        premises.append(Avoidable(f"The lanes of a {noun} run in step, but the compiler may reorder the two."))
    elif _trusts_volatile(race):
        premises.append(Avoidable(f"`volatile` does not keep the lanes of a {noun} in step."))
    # The write cannot overtake a read that it waits for, whatever the memory model says.
    if all(_waits_for_read(kernel, each) for each in gap):
        why = "The value written comes from that read through an exchange between lanes, which orders them in practice."
        premises.append(Harmless(why))
    if all(stores_one_value(kernel, each) for each in gap):
        premises.append(Harmless("Both store the same value, so one of them would do."))
    if severity(premises) > Severity.HINT and races_are_dropped(kernel, gap):
        premises.append(DROPPED)
    if found.ragged and all(each.after_idle_loop for each in gap):
        premises.append(NEEDS_A_TRIP)
    return fault(
        kernel,
        "missing-barrier",
        message,
        [earlier, later],
        premises,
        related=related,
        propose=partial(_proposals, kernel, race, gap, races),
        cause=(race.later.region.name, *(around[0].site.span.key for around in parting(earlier, later) if around)),
        by_subgroup=race.weak is not None and race.weak.node.waits is Scope.SUBGROUP,
    )


def _line(span: Span, seen_from: Span) -> str:
    return f"line {span.line}" if span.file is seen_from.file else f"{basename(span.file.path)}:{span.line}"


def _unfenced(kernel: Kernel) -> Iterator[Finding]:
    """One for each barrier, whatever races across it."""
    races = (race for hazards in kernel.hazards for race in hazards.unfenced)
    harmful = [race for race in dict.fromkeys(races) if not _waits_for_read(kernel, race)]
    for barrier, race in {race.weak.node: race for race in reversed(harmful) if race.weak}.items():
        assert barrier.unfenced is not None
        earlier, later, mended = race.earlier.node, race.later.node, barrier.unfenced.mended
        where = place(race.later.region, race.conflict.byte)
        first, second = (_line(each.site.span, barrier.site.span) for each in (earlier, later))
        message = (
            f"This barrier makes lanes wait, but has no fence on shared memory: {first} {verb(earlier)} {where}, "
            f"and then another lane {verb(later)} it at {second}."
        )
        span = barrier.unfenced.site.editable
        fixes = [Proposal(Fix(f"Write `{mended}`", (Edit(span, mended),)), Basis.SPELLING)] if span and mended else []
        yield fault(
            kernel,
            "missing-barrier",
            message,
            [barrier],
            [Avoidable("That may well work, but nothing promises it.")],
            related=[Related(each.site.span, f"this {verb(each)} {where}") for each in (earlier, later)],
            propose=fixes.copy,
        )


def _by_pair(kernel: Kernel, run: Run) -> dict[tuple[Access, Access], list[Race]]:
    found: dict[tuple[Access, Access], list[Race]] = {}
    for race in kernel.hazards_of(run).races:
        found.setdefault((race.earlier.node, race.later.node), []).append(race)
    return found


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
