"""Turns layouts into fixes, and judges each by the kernels that it produces."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Fix, Proposal
from lanewise.ir.nodes import Tile
from lanewise.memory.budget import shared_bytes, used_regions
from lanewise.rules.kernel import Kernel
from lanewise.rules.relayout.edits import Rewriter
from lanewise.rules.relayout.equivalence import equivalent, fully_known
from lanewise.rules.relayout.search import Padding, Search, Swizzle
from lanewise.simulate.trace import Simulation, Touch

MAX_PROPOSALS = 12


def propose(kernel: Kernel, touch: Touch) -> Iterator[Proposal]:
    """Paddings and swizzles that end the bank conflict of this execution."""
    search = Search(kernel, touch)
    return _proposals(search, [option.layout for option in search.options()], for_cost=True)


def realign(kernel: Kernel, touch: Touch, alignment: int) -> Iterator[Proposal]:
    """The least padding that makes the rows that this execution steps over a multiple of `alignment` bytes."""
    search = Search(kernel, touch)
    pitches = (pitch for pitch in dict.fromkeys(search.steps.get(touch.node, ())) if pitch > alignment)
    return _proposals(search, [Padding(pitch, -pitch % alignment) for pitch in pitches if pitch % alignment])


def action(search: Search, layout: Padding | Swizzle) -> str:
    name, tile = search.region.name, search.touch.node.shape
    if isinstance(layout, Swizzle):
        return f"Swizzle `{name}` in {layout.unit}-byte pieces"
    # A buffer that is used again under another type is padded in that type's elements.
    unit = max(tile.unit // 8, 1) if isinstance(tile, Tile) else search.element_bytes
    return f"Pad rows of `{name}` to {(layout.pitch + layout.pad) // unit}"


def _proposals(search: Search, layouts: Sequence[Padding | Swizzle], for_cost: bool = False) -> Iterator[Proposal]:
    kernel, region = search.kernel, search.region
    writable = kernel.program.dialect.workgroup_barrier is not None
    if not writable or region.site is None or not fully_known(kernel.simulation, region):
        return
    rewriter = Rewriter(search, region.site.span, for_cost)
    rewrites = [(layout, each) for layout in layouts for each in rewriter.rewrites(layout)]
    for layout, rewrite in rewrites[:MAX_PROPOSALS]:
        # Where the launch's size is not known, nothing shows that it covers the padding.
        needs_host = region.size is None and isinstance(layout, Padding)
        fix = Fix(action(search, layout), rewrite.edits, rewrite.safe and not needs_host)
        yield Proposal(fix, partial(_confirm, search, fix, needs_host, for_cost), family=type(layout).__name__)


def _confirm(
    search: Search, fix: Fix, needs_host: bool, for_cost: bool, kernels: Sequence[Kernel], edited: Sequence[Kernel]
) -> Fix | None:
    """Other instantiations, variants and kernels may share the edited text, so all of them must keep their meaning."""
    if len(kernels) != len(edited) or search.kernel not in kernels:
        return None
    twins = dict(zip(kernels, edited, strict=True))
    old, new = search.kernel.simulation, twins.pop(search.kernel).simulation
    if not equivalent(old, new) or not all(equivalent(a.simulation, b.simulation) for a, b in twins.items()):
        return None
    gain = _gain(search, old, new) if for_cost else ""
    if gain is None:
        return None
    added = shared_bytes(used_regions(new)) - shared_bytes(used_regions(old))
    room = "the launch must give more bytes" if needs_host else f"{added:+,} bytes"
    return replace(fix, title=f"{fix.title}: {gain}{room}")


def _gain(search: Search, old: Simulation, new: Simulation) -> str | None:
    """As simulated, not as predicted. None if the access is no cheaper."""
    twins = dict(zip(old.shared_accesses, new.shared_accesses, strict=True))
    nodes = [node for node in search.touches if node.site == search.touch.node.site and node in twins]
    before = search.model.worst(touch for node in nodes for touch in old.touches[node])
    after = search.model.worst(touch for node in nodes for touch in new.touches.get(twins[node], ()))
    if before is None or after is None or after[1].actual >= before[1].actual:
        return None
    estimate = " (estimated)" if search.model.estimated(search.touch) else ""
    return f"{before[1].actual} to {after[1].actual} wavefronts{estimate}, "
