"""How an mbarrier and a named barrier count. Measured on an H100."""

from msgspec import Struct

from lanewise.ir.pipelines import WARP

MAX_COUNT = (1 << 20) - 1  # Of an mbarrier's arrivals, and of its bytes.
NAMED_BARRIERS = 16


class Misuse(Exception):
    """It kills the kernel. Its message is a clause."""


class Mbarrier(Struct):
    expected: int
    pending: int
    bytes: int = 0  # Expected and not yet come. They may come first.
    phase: int = 0  # How many are over.

    def arrive(self, count: int, *, bytes: int = 0, drops: bool = False) -> None:
        if count > self.pending:
            raise Misuse(f"it awaits {self.pending:,} more of its {self.expected:,}, and {count:,} come at once")
        self.expected -= count * drops
        self.pending -= count
        self.transact(bytes)

    def transact(self, bytes: int) -> None:
        """Positive: they are expected. Negative: they have come."""
        self.bytes += bytes
        if not self.pending and not self.bytes:
            self.phase, self.pending = self.phase + 1, self.expected


def passes(phase: int, parity: int) -> bool:
    """A wait, while the barrier is in that phase. A token holds the parity at its arrival."""
    return (phase ^ parity) & 1 == 1


class NamedBarrier(Struct):
    count: int = 0  # That this round was given.
    arrived: int = 0
    round: int = 0  # How many are over.

    def arrive(self, count: int) -> None:
        """One warp, however many lanes it has left."""
        if count % WARP or count <= 0:
            raise Misuse(f"its count is {count:,}, and must be a positive multiple of {WARP}")
        if self.arrived and count != self.count:
            raise Misuse(f"it is given a count of {count:,} here, and of {self.count:,} in the same round")
        self.count, self.arrived = count, self.arrived + WARP
        if self.arrived == count:
            self.arrived, self.round = 0, self.round + 1
