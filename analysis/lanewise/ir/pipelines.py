"""The instructions of a pipelined kernel, as functions of `Computed` nodes. Only the emulator runs them.

An address is a pointer. One in another block of the cluster has that block's rank, plus one, from `RANK_SHIFT` up.
"""

from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from lanewise.ir.sites import Context, Site
from lanewise.ir.types import Scalar

RANK_SHIFT = 18  # The bits below are the address in the block's own shared window.
WINDOW = (1 << RANK_SHIFT) - 1
MAX_CLUSTER = 14  # The next rank stands for all that the cluster lacks.
WARP = 32
WARPGROUP = 128


class Step(Struct, frozen=True, eq=False, kw_only=True):
    site: Site
    context: Context | None
    is_relaxed: bool = False  # An arrival or a wait that orders accesses only together with a fence.


class Init(Step, frozen=True, eq=False):
    """(mbarrier, count)."""


class Invalidate(Step, frozen=True, eq=False):
    """(mbarrier)."""


class Arrive(Step, frozen=True, eq=False):
    """(mbarrier, count, bytes to expect first): gives a token."""

    drops: bool = False


class Transact(Step, frozen=True, eq=False):
    """(mbarrier, bytes): expects them, or counts them as come."""

    completes: bool = False


class ArriveAfterCopies(Step, frozen=True, eq=False):
    """(mbarrier): the phase also waits for the lane's `cp.async` so far."""

    counts: bool = False  # As an arrival.


class Wait(Step, frozen=True, eq=False):
    """(mbarrier, parity or token): gives whether that phase is over."""

    by_parity: bool
    blocks: bool = False  # It does not return before.


class BulkCopy(Step, frozen=True, eq=False):
    """(to, from, bytes), then for one into shared memory (mbarrier), then perhaps (mask of the blocks that get it)."""

    reduction: str | None = None  # A `Binary`'s operator.
    element: Scalar | None = None  # Of a reduction.
    is_between_blocks: bool = False  # Both ends are in shared memory.


class TensorCopy(Step, frozen=True, eq=False):
    """(shared address, map, coordinates), and then as for `BulkCopy`. Without an mbarrier, it is a store."""

    reduction: str | None = None


class Queue(StrEnum):
    STORES = "bulk stores"
    PRODUCTS = "wgmma"


class Commit(Step, frozen=True, eq=False):
    queue: Queue


class WaitGroups(Step, frozen=True, eq=False):
    """(how many of the newest groups may stay in flight)."""

    queue: Queue


class ProxyFence(Step, frozen=True, eq=False):
    """Over shared memory."""


class RegisterFence(Step, frozen=True, eq=False):
    """`wgmma.fence`."""


class Converge(Step, frozen=True, eq=False):
    """The lanes of a warp execute this together."""


class WarpgroupProduct(Step, frozen=True, eq=False):
    """(accumulator's registers, A's descriptor or registers, B's descriptor, whether to add, A's sign, B's sign).

    Gives the accumulator's registers.
    """

    columns: int
    a: Scalar
    b: Scalar
    sum: Scalar
    register: Scalar  # The type that the accumulator's registers have in the source.
    transposed: tuple[bool, bool] = (False, False)
    saturating: bool = False
    is_followed: bool = True  # False: the registers are seen through a cast, so an early use of them cannot be told.


class ClusterBarrier(Step, frozen=True, eq=False):
    half: Literal["arrive", "wait"]


class InBlock(Step, frozen=True, eq=False):
    """(shared address, rank): the same place in that block of the cluster."""


# With only the others, a kernel has nothing that the quick run cannot order.
ORDERING = (
    Init,
    Arrive,
    Transact,
    ArriveAfterCopies,
    Wait,
    BulkCopy,
    TensorCopy,
    WarpgroupProduct,
    ClusterBarrier,
    InBlock,
)


def site_of(node: Any) -> Site:
    """Of an access, a barrier, or a node whose function is a `Step`."""
    site: Site = getattr(node, "function", node).site
    return site


def context_of(node: Any) -> Context | None:
    return getattr(getattr(node, "function", node), "context", None)
