"""How much of each row of a shared array is used."""

from lanewise.ir.nodes import Region
from lanewise.rules.kernel import Kernel


def is_padded(kernel: Kernel, region: Region, pitch: int) -> bool:
    """Whether rows this many bytes apart are mostly used, and all end in bytes that nothing touches."""
    touched, used = kernel.once(_touched, region), 0
    for start in range(0, len(touched), pitch):
        used = max(used, len(touched[start : start + pitch].rstrip("0")))
    return pitch // 2 < used < pitch


def _touched(kernel: Kernel, region: Region) -> str:
    """A binary digit for each byte."""
    bits = 0
    for touch in (each for touches in kernel.touches_by_region[region].values() for each in touches if each.fits):
        bits |= kernel.ordering.footprints[touch]
    return f"{bits:b}"[::-1]
