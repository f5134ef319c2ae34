"""Turns the best layouts into fixes, and judges each by the kernel that it produces."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from lanewise.findings import Fix, Proposal
from lanewise.memory.budget import shared_bytes, used_regions
from lanewise.rules.kernel import Kernel
from lanewise.rules.relayout.edits import Rewriter
from lanewise.rules.relayout.equivalence import equivalent, fully_known
from lanewise.rules.relayout.search import Padding, Search, Swizzle
from lanewise.simulate.trace import Touch

MAX_PROPOSALS = 12


def propose(kernel: Kernel, touch: Touch) -> Iterator[Proposal]:
    region = touch.region
    writable = kernel.program.dialect.workgroup_barrier is not None
    if not writable or region.site is None or not fully_known(kernel.simulation, region):
        return
    search = Search(kernel, touch)
    rewriter = Rewriter(search, region.site.span)
    rewrites = [(option.layout, each) for option in search.options() for each in rewriter.rewrites(option.layout)]
    for layout, rewrite in rewrites[:MAX_PROPOSALS]:
        fix = Fix(action(search, layout), rewrite.edits, rewrite.safe)
        yield Proposal(fix, partial(_confirm, search, fix), family=type(layout).__name__)


def action(search: Search, layout: Padding | Swizzle) -> str:
    name = search.region.name
    if isinstance(layout, Padding):
        return f"Pad rows of `{name}` to {(layout.pitch + layout.pad) // search.element_bytes}"
    return f"Swizzle `{name}` in {layout.unit}-byte pieces"


def _confirm(search: Search, fix: Fix, kernels: Sequence[Kernel]) -> Fix | None:
    old = search.kernel.simulation
    namesakes = (kernel.simulation for kernel in kernels if kernel.program.name == old.program.name)
    new = next((each for each in namesakes if equivalent(old, each)), None)
    if new is None or len(new.shared_accesses) != len(old.shared_accesses):
        return None
    twins = dict(zip(old.shared_accesses, new.shared_accesses, strict=True))
    nodes = [node for node in search.touches if node.site == search.touch.node.site and node in twins]
    before = search.model.worst(touch for node in nodes for touch in old.touches[node])
    after = search.model.worst(touch for node in nodes for touch in new.touches.get(twins[node], ()))
    if before is None or after is None or after[1].actual >= before[1].actual:
        return None
    added = shared_bytes(used_regions(new)) - shared_bytes(used_regions(old))
    estimate = " (estimated)" if search.model.estimated(search.touch) else ""
    result = f"{before[1].actual} to {after[1].actual} wavefronts{estimate}, {added:+,} bytes"
    return replace(fix, title=f"{fix.title}: {result}")
