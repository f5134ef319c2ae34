"""How much of each row of a shared array is used."""

from lanewise.ir.nodes import Region
from lanewise.rules.core.kernel import Kernel


def is_padded(kernel: Kernel, region: Region, pitch: int) -> bool:
    """Whether rows this many bytes apart are mostly used, and all end in bytes that nothing touches."""
    touched = kernel.once(_touched, region)
    # Lays the rows over one another, halving their number each time.
    while (rows := -(-touched.bit_length() // pitch)) > 1:
        half = (rows + 1) // 2 * pitch
        touched = touched >> half | touched & (1 << half) - 1
    return pitch // 2 < touched.bit_length() < pitch


def _touched(kernel: Kernel, region: Region) -> int:
    """A bit for each byte."""
    bits = 0
    for node, touches in kernel.simulation.touches.items():
        for touch in touches if node.region in (region, None) else ():
            if touch.fits and touch.region is region:
                bits |= kernel.ordering.footprints[touch]
    return bits
