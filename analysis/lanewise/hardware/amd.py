"""AMD's architectures, by the names that its compiler gives them."""

import re
from enum import StrEnum

from lanewise.hardware.figures import Target
from lanewise.hardware.targets import load_target, target_names

WAVES = 32, 64


class Generation(StrEnum):
    GCN = "GCN"
    CDNA1 = "CDNA1"
    CDNA2 = "CDNA2"
    CDNA3 = "CDNA3"
    CDNA4 = "CDNA4"
    RDNA = "RDNA1 or RDNA2"
    RDNA3 = "RDNA3"
    RDNA4 = "RDNA4"
    LATER = "a later architecture"  # Which instructions it has is not known.

    @property
    def waves(self) -> tuple[int, ...]:
        """The compiler's default first."""
        return (64,) if self.name.startswith(("GCN", "CDNA")) else WAVES


_NAMES = {
    "908": Generation.CDNA1,
    "90a": Generation.CDNA2,
    "94.": Generation.CDNA3,
    "95.": Generation.CDNA4,
    "[6-9]..": Generation.GCN,
    "10..": Generation.RDNA,
    "11[05].": Generation.RDNA3,
    "120.": Generation.RDNA4,
}


def is_amd(architecture: str) -> bool:
    return architecture.startswith("gfx")


def target_of(architecture: str) -> Target | None:
    """The built-in one of its generation."""
    name = f"amd-{generation_of(architecture).lower()}"
    return load_target(name) if name in target_names() else None


def generation_of(architecture: str) -> Generation:
    """Of "gfx942", say."""
    found = (each for pattern, each in _NAMES.items() if re.fullmatch(f"gfx{pattern}", architecture))
    return next(found, Generation.LATER)
