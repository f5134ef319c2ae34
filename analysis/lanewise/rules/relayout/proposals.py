"""Turns layouts into fixes, and judges each by the kernels that it produces."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Fix, Outcome, Proposal
from lanewise.ir.nodes import Access, Region, Tile
from lanewise.memory.budget import shared_bytes, shared_limit, used_regions
from lanewise.memory.costs import Cost
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.costly import Costly, is_out_of_proportion, prices, reportable
from lanewise.rules.evidence.devices import candidates
from lanewise.rules.evidence.equivalence import equivalent
from lanewise.rules.evidence.rows import is_padded
from lanewise.rules.relayout.edits import Rewriter
from lanewise.rules.relayout.search import Array, Padding, Search, Swizzle
from lanewise.simulate.trace import Touch

MAX_PROPOSALS = 12
LEAST_SHARED_BYTES = 16384  # That Vulkan lets a device offer.


def propose(kernel: Kernel, site: Costly) -> Iterator[Proposal]:
    """Paddings and swizzles that end this bank conflict."""
    if not _can_move(kernel, site.touch.region):
        return
    search = Search(kernel, site.touch)
    for proposal in _proposals(search, {option.layout: option.is_whole for option in search.options()}, for_cost=True):
        if proposal.fix.safe and is_out_of_proportion(proposal.fix, site.severity):
            caveat = f"it edits {len(proposal.fix.edits)} places for a cost that is only a hint"
            proposal = replace(proposal, fix=replace(proposal.fix, caveat=caveat))
        yield proposal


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


def saving(before: Cost, after: Cost) -> str:
    """For the same elements on both sides, however many instructions move them."""
    count = max(before.count, after.count)
    figures = f"{round(before.share * count, 1):g} to {round(after.share * count, 1):g} wavefronts"
    return f"{figures} for {count} elements" if count > 1 else figures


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
        kind = "constant" if rewrite.of_constant else "layout"
        yield Proposal(fix, rewrite.basis, review, type(layout).__name__, kind, frozenset([region]), keeps=equivalent)


def _review(search: Search, for_cost: bool, fix: Fix, outcome: Outcome) -> Fix | None:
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


def _twin_accesses(after: Kernel, before: Kernel) -> dict[Access, Access]:
    return dict(zip(before.simulation.shared_accesses, after.simulation.shared_accesses, strict=True))


def _gain(search: Search, outcome: Outcome) -> list[str] | None:
    """As simulated and merged, not as predicted. None unless the access is cheaper, and so is the whole array."""
    array, twins = search.array, outcome.after.once(_twin_accesses, outcome.before)
    priced = ((node, prices(outcome.after).worst(twins[node])) for node in array.costs if node in twins)
    costs = {node: worst[1] for node, worst in priced if worst}
    copies = [node for node in costs if node.site == search.touch.node.site]
    if not copies or array.total_of(array.costs | costs).wavefronts >= array.total.wavefronts:
        return None
    before, after = (max((side[node] for node in copies), key=lambda cost: cost.share) for side in (array.costs, costs))
    if after.share >= before.share or reportable(after):
        return None
    return [saving(before, after) + (" (estimated)" if array.model.estimated(search.touch) else "")]
