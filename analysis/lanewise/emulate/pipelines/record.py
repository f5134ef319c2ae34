"""What a pipelined run showed, as plain values: its faults, and how its warps, barriers and tiles fit together."""

from enum import Enum, StrEnum, auto
from typing import Literal, TypeAlias

from msgspec import Struct

from lanewise.emulate.faults import Stop
from lanewise.emulate.shadows import Doubt
from lanewise.hardware.descriptors import Descriptor
from lanewise.hardware.tensor_maps import TensorMap
from lanewise.ir.nodes import Access, Barrier, Computed, Loop, Region

Source: TypeAlias = Access | Barrier | Computed  # The function of a `Computed` is a `Step`, which has its site.
MAX_WAITS = 512
RELAXED = "it is `.relaxed`, and we take it to order accesses as if it were not"


class Who(Struct, frozen=True):
    rank: int  # Of the block in its cluster.
    lanes: tuple[int, ...]


class Spot(Struct, frozen=True):
    """A byte of shared memory."""

    region: Region
    offset: int
    rank: int


class Contribution(Struct, frozen=True):
    """Towards a phase of an mbarrier, or a round of another barrier."""

    node: Source
    who: Who
    arrivals: int = 0
    expects: int = 0  # Bytes.
    brings: int = 0


class Awaited(Struct, frozen=True):
    """A wait, and what released it or has come so far."""

    node: Source
    who: Who
    barrier: Spot | int | Literal["cluster", "block"]  # An mbarrier, a named barrier's id, or a split barrier.
    phase: int  # -1: the one before the first, which a fresh mbarrier counts as over.
    count: int  # The arrivals that the phase needs.
    contributions: tuple[Contribution, ...]
    init: Source | None = None

    @property
    def arrivals(self) -> int:
        return sum(each.arrivals for each in self.contributions)

    @property
    def expected_bytes(self) -> int:
        return sum(each.expects for each in self.contributions)

    @property
    def brought_bytes(self) -> int:
        return sum(each.brings for each in self.contributions)


class Agent(StrEnum):
    LANE = "lane"
    COPY = "`cp.async`"
    BULK = "bulk copy"
    PRODUCT = "`wgmma`"


class Party(Struct, frozen=True):
    node: Source
    agent: Agent
    writes: bool
    who: Who | None = None  # None: an earlier `wgmma`, or an earlier copy that an mbarrier completes.
    barrier: Spot | None = None  # That mbarrier.


class Excuse(Enum):
    """Why a device may get by, though PTX does not promise it."""

    LOCK_STEP = auto()  # The lanes of a warp keep in step.
    WARPGROUP = auto()  # A `wgmma` reads nothing until all four warps have issued it.
    COPY = auto()  # A `cp.async` that is over needs no proxy fence before a `wgmma`.


class Hazard(Struct, frozen=True):
    """Two accesses to one byte that some schedule puts either way round."""

    earlier: Party
    later: Party
    spot: Spot
    lacks_only_fence: bool = False
    excuse: Excuse | None = None


class Deadlock(Struct, frozen=True):
    waits: tuple[Awaited, ...]
    lacks_only_exited: bool = False  # Every warp that has not exited is at the one named barrier.


class Kind(StrEnum):
    PROTOCOL = "protocol"
    EXITED = "exited"  # An access to a block that may have.
    LAPPED = "lapped"  # A waiter may miss its phase.
    OVERRUN = "overrun"
    MISALIGNED = "misaligned"
    WRONG_SPACE = "wrong space"
    WRONG_RANK = "wrong rank"
    SCRAMBLED = "scrambled"
    REGISTERS = "registers"  # Of a `wgmma`, used out of turn.
    DIVERGENT_BARRIER = "divergent barrier"
    DIVERGENT_PRODUCT = "divergent product"


class Breach(Struct, frozen=True):
    """An instruction is used against its rules."""

    kind: Kind
    node: Source
    what: str  # A sentence, in which `{who}` and `{spot}` stand for those fields.
    who: Who | None = None
    spot: Spot | None = None
    related: tuple[tuple[Source, str], ...] = ()
    unless: str = ""  # A sentence, where something may still spare it.
    is_in_buffer: bool = False  # It is about a copy's global end, and the run went on without those bytes.
    phase: Awaited | None = None  # Of the barrier, where its counts are at fault.


def used_early(node: Source, doubt: Doubt) -> Breach:
    """The number that it uses comes from a register of a product in flight."""
    assert isinstance(doubt.node, Computed)
    text = (
        "This uses a register of a `wgmma` that may still be in flight: no `wgmma.wait_group` covers it before"
        " the register is read."
    )
    return Breach(Kind.REGISTERS, node, text, related=((doubt.node, "this is the `wgmma`"),))


class Fatal(Stop):
    """The run ends at a fault, which the record has."""


class Record(Struct, eq=False):
    """The roles, the waits and the phases are those of the first cluster that ran."""

    hazards: dict[tuple[Source, Source], Hazard] = {}
    breaches: dict[tuple[Kind, Source], Breach] = {}
    deadlock: Deadlock | None = None
    unchecked: dict[Source, str] = {}  # Clauses.
    reached: set[Source] = set()
    trips: dict[Loop, int] = {}  # The most that each loop which synchronises has made at one go.
    busy_trips: dict[Loop, int] = {}  # The same, less the trips that skipped all of it.
    roles: dict[int, set[Source]] = {}  # By the bits of the lanes that run together: the instructions that they ran.
    waits: list[Awaited] = []  # The first `MAX_WAITS`.
    phases: dict[Spot, int] = {}  # How many of each mbarrier's ended.
    descriptors: dict[tuple[Computed, str], dict[Descriptor, Spot]] = {}  # By "A" or "B".
    boxes: dict[Computed, dict[tuple[Region, TensorMap], set[Spot]]] = {}  # Each map's buffer, and where its boxes lay.
    origins: dict[Access, Computed] = {}  # The copies that the accesses in other faults are ends of.
    clusters: int = 0  # Begun so far.

    @property
    def is_faulty(self) -> bool:
        """So what it computed says nothing more."""
        breaches = (each for each in self.breaches.values() if not each.unless and not each.is_in_buffer)
        return any(breaches) or any(each.excuse is None for each in self.hazards.values())

    def note(self, breach: Breach) -> None:
        self.breaches.setdefault((breach.kind, breach.node), breach)

    def fatal(self, breach: Breach) -> Fatal:
        self.note(breach)
        return Fatal("it breaks a rule of its instructions")

    def released(self, wait: Awaited) -> None:
        self.waits.append(wait)

    @property
    def wants_waits(self) -> bool:
        return self.clusters == 1 and len(self.waits) < MAX_WAITS
