"""What goes wrong in a launch."""

from typing import TypeAlias

from msgspec import Struct

from lanewise.emulate.shadows import Doubt
from lanewise.ir.nodes import Access, Node, Region
from lanewise.ir.sites import Site

NEAR = 1 << 16  # Bytes. A read that is further out is no fetch of a tile too many, and may well trap.


class Lane(Struct, frozen=True):
    group: tuple[int, int, int]
    number: int


class OutOfBounds(Struct, frozen=True):
    """An access outside its array or buffer."""

    node: Access
    region: Region
    lane: Lane
    offset: int
    size: int  # Of the array or buffer.

    @property
    def is_near(self) -> bool:
        return -NEAR <= self.offset < self.size + NEAR


class Misaligned(Struct, frozen=True):
    node: Access
    region: Region
    lane: Lane
    offset: int


class Race(Struct, frozen=True):
    node: Access
    region: Region
    lane: Lane
    offset: int
    earlier: Access
    other: Lane
    changes: bool  # The order can make a difference: they do not only store what is there already.


class Tainted(Struct, frozen=True):
    """A buffer ends up holding a doubtful number."""

    node: Access  # The store.
    region: Region
    lane: Lane
    offset: int
    doubt: Doubt


Fault: TypeAlias = OutOfBounds | Misaligned | Race | Tainted


class Stop(Exception):
    """The launch cannot be followed any further."""

    def __init__(
        self, why: str, site: Site | None = None, node: Node | None = None, doubt: Doubt | None = None
    ) -> None:
        super().__init__(why)
        self.why = why  # A clause: "this address depends on the clock".
        self.site = site
        self.node = node
        self.doubt = doubt  # Of the number that it needed.
