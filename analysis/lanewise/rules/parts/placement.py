"""The part of `misaligned-access` that is about where an array starts, and not about the index into it."""

from lanewise.findings import Finding, Related
from lanewise.ir.nodes import Access, Region
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import faulty_touch
from lanewise.simulate.geometry import addressing_lanes
from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Touch

# No instruction on shared memory moves more at once, whatever its guide asks for.
MAX_NEEDED = 16


def skew(region: Region, alignment: int) -> int:
    """How far past a multiple of this the compiler is known to put an array's first byte."""
    return (region.offset or 0) % min(alignment, MAX_NEEDED)


def of_start(kernel: Kernel, rule: str, node: Access) -> tuple[object, Finding] | None:
    """With its cause. It rests on the compiler's order, so it is no error."""
    if node.alignment is None:
        return None
    needed = min(node.alignment.bytes, MAX_NEEDED)

    def is_off(touch: Touch) -> bool:
        if not skew(touch.region, needed) or touch.assumed:
            return False
        offsets = spread(touch.address, kernel.program.lanes)[addressing_lanes(node.shape, touch.mask, kernel.program)]
        return bool(((offsets + skew(touch.region, needed)) % needed).any())

    if (witness := faulty_touch(kernel, node, is_off)) is None:
        return None
    region = witness.found.region
    message = (
        f"`{region.name}` is aligned to only {region.alignment} bytes, and nvcc puts it at byte {region.offset}; "
        f"{node.alignment.source} needs a multiple of {node.alignment.bytes}."
    )
    premises = [*witness.premises, Avoidable(f"Declare it with `__align__({node.alignment.bytes})`.")]
    related = [Related(region.site.span, f"`{region.name}` is declared here")] if region.site else []
    return region, fault(kernel, rule, message, [node], premises, related=related)
