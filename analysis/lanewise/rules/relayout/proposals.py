"""Turns layouts into fixes, and judges each by the kernels that it produces."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Fix, Outcome, Proposal
from lanewise.ir.nodes import Access, Region, Tile
from lanewise.ir.sites import Site
from lanewise.memory.budget import shared_bytes, shared_limit, used_regions
from lanewise.rules.devices import candidates
from lanewise.rules.equivalence import equivalent
from lanewise.rules.kernel import Kernel
from lanewise.rules.relayout.edits import Rewriter
from lanewise.rules.relayout.search import Array, Padding, Search, Swizzle
from lanewise.rules.rows import is_padded
from lanewise.simulate.trace import Touch

MAX_PROPOSALS = 12
LEAST_SHARED_BYTES = 16384  # That Vulkan lets a device offer.


def propose(kernel: Kernel, touch: Touch) -> Iterator[Proposal]:
    """Paddings and swizzles that end the bank conflict of this execution."""
    if _can_move(kernel, touch.region):
        search = Search(kernel, touch)
        yield from _proposals(search, {option.layout: option.is_whole for option in search.options()}, for_cost=True)


def realign(kernel: Kernel, touch: Touch, alignment: int) -> Iterator[Proposal]:
    """The least padding that makes the rows that this execution steps over a multiple of `alignment` bytes."""
    if _can_move(kernel, touch.region):
        search = Search(kernel, touch)
        pitches = (pitch for pitch in dict.fromkeys(search.array.steps.get(touch.node, ())) if pitch > alignment)
        yield from _proposals(
            search, {Padding(pitch, -pitch % alignment): True for pitch in pitches if pitch % alignment}
        )


def action(search: Search, layout: Padding | Swizzle) -> str:
    region, tile = search.touch.region, search.touch.node.shape
    if isinstance(layout, Swizzle):
        return f"Swizzle `{region.name}` in {layout.unit}-byte pieces"
    # A buffer that is used again under another type is padded in that type's elements.
    unit = max(tile.unit // 8, 1) if isinstance(tile, Tile) else search.array.element_bytes
    pitch = (layout.pitch + layout.pad) // unit
    if search.array.kernel.once(is_padded, region, layout.pitch):
        return f"Change the pitch of `{region.name}` from {layout.pitch // unit} to {pitch}"
    return f"Pad rows of `{region.name}` to {pitch}"


def _can_move(kernel: Kernel, region: Region) -> bool:
    """It was written in source, and the trace shows everything that is done to it."""
    unknown = kernel.once(_unresolved_regions)
    is_known = not kernel.simulation.unmodelled and region not in unknown and None not in unknown
    return is_known and bool(kernel.program.routines) and region.site is not None


def _unresolved_regions(kernel: Kernel) -> set[Region | None]:
    simulation = kernel.simulation
    return {node.region for node in simulation.shared_accesses if node in simulation.unresolved}


def _rewriter(kernel: Kernel, array: Array, for_cost: bool) -> Rewriter:
    return Rewriter(array, for_cost)


def _proposals(search: Search, layouts: dict[Padding | Swizzle, bool], for_cost: bool = False) -> Iterator[Proposal]:
    """With each layout: whether it ends all that is wrong with the array."""
    array, region = search.array, search.touch.region
    rewriter = array.kernel.once(_rewriter, array, for_cost)
    rewrites = [(layout, each) for layout in layouts for each in rewriter.rewrites(layout)]
    for layout, rewrite in rewrites[:MAX_PROPOSALS]:
        caveat = rewrite.caveat
        # Or `--fix` would lay one rewriting of every index over another.
        if not layouts[layout] and len(rewrite.edits) > 1:
            caveat = f"other accesses to `{region.name}` still conflict"
        if region.size is None:
            caveat = f"the launch must give {'more bytes' if isinstance(layout, Padding) else 'whole rows'}"
        fix, review = Fix(action(search, layout), rewrite.edits, caveat), partial(_review, search, for_cost)
        manner = "constant" if rewrite.of_constant else "layout"
        yield Proposal(fix, rewrite.basis, review, type(layout).__name__, manner, frozenset([region]))


def _review(search: Search, for_cost: bool, fix: Fix, outcome: Outcome) -> Fix | None:
    if not equivalent(outcome):
        return None
    fix = replace(fix, caveat=fix.caveat or outcome.after.once(_outgrown_device, outcome.before))
    if outcome.before is not search.array.kernel:
        return fix
    gain = _gain(search, outcome) if for_cost else []
    if gain is None:
        return None
    region = search.touch.region
    size = outcome.after.once(_twin_regions, outcome.before).get(region, region).size
    room = [] if size is None or region.size is None else [f"{size - region.size:+,} bytes"]
    return replace(fix, title=f"{fix.title}: {', '.join(gain + room)}" if gain + room else fix.title)


def _outgrown_device(after: Kernel, before: Kernel) -> str:
    """With no target, the kernel may be meant for any device that takes it now."""
    old, new = (shared_bytes(used_regions(each.simulation)) for each in (before, after))
    for target in candidates(after) if new > max(old, LEAST_SHARED_BYTES) else ():
        if (limit := shared_limit(after.program, target)) and old <= limit.bytes < new:
            return f"{new:,} bytes are too many for {limit.owner}"
    return ""


def _twin_regions(after: Kernel, before: Kernel) -> dict[Region, Region]:
    return dict(zip(before.program.memory.shared, after.program.memory.shared, strict=False))


def _twin_accesses(after: Kernel, before: Kernel) -> dict[Site, list[tuple[Access, Access]]]:
    found: dict[Site, list[tuple[Access, Access]]] = {}
    for old, new in zip(before.simulation.shared_accesses, after.simulation.shared_accesses, strict=True):
        found.setdefault(old.site, []).append((old, new))
    return found


def _gain(search: Search, outcome: Outcome) -> list[str] | None:
    """As simulated, not as predicted. None if the access is no cheaper."""
    twins = outcome.after.once(_twin_accesses, outcome.before).get(search.touch.node.site, ())
    twins = [pair for pair in twins if pair[0] in search.array.touches]
    model = search.array.model
    before, after = (
        model.worst(touch for pair in twins for touch in kernel.simulation.touches.get(pair[side], ()))
        for side, kernel in enumerate((outcome.before, outcome.after))
    )
    if before is None or after is None or after[1].actual >= before[1].actual:
        return None
    estimate = " (estimated)" if model.estimated(search.touch) else ""
    return [f"{before[1].actual} to {after[1].actual} wavefronts{estimate}"]
