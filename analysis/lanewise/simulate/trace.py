"""What a simulation saw. Events are interned: the same execution in two trips or runs is one object."""

from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.nodes import Access, Barrier, Checked, CommitCopies, Node, Operation, Region, WaitCopies
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.simulate.lanes import Known


class Touch(Struct, eq=False):
    """One execution of an access, with known addresses."""

    node: Access
    region: Region
    mask: Known
    address: Known  # Bytes from the region's start. Idle lanes hold anything.
    stride: Known = 0  # Bytes between the rows (or columns) of a `Tile`.
    cells: tuple[int, ...] | None = None  # For a `TensorTile`: each element's bytes from `address`, or -1 if skipped.
    maybe: object = None  # The data-dependent condition under which the lanes may have been idle.
    assumed: bool = False  # The address follows arguments whose values we chose.
    same_value: bool = False  # A store in which lanes with one address provably store one value.


class Arrival(Struct, eq=False):
    node: Barrier
    mask: Known
    participants: Known | None = None
    maybe: object = None


class Copies(Struct, eq=False):
    """A commit of asynchronous copies, or a wait for them."""

    node: CommitCopies | WaitCopies
    mask: Known
    pending: int = 0


class Executed(Struct, eq=False):
    """An operation, or the arguments of a matrix access that lanes disagree on."""

    node: Operation | Access
    mask: Known
    values: tuple[Known | None, ...]  # None: depends on data or on arguments.
    maybe: object = None
    origins: tuple[str | None, ...] = ()  # For each value that is None, what it depends on.


class Overrun(Struct, eq=False):
    """A checked index outside its range."""

    node: Checked
    mask: Known
    index: Known
    maybe: object = None


class Gap(Struct, eq=False):
    """Something happened that the trace does not show: an unknown address or call, or trips that were skipped."""

    written: tuple[Region, ...]  # Any of their bytes may have been written.
    barrier: bool = False  # There may have been a barrier, or a wait for copies.


class End(Struct, eq=False):
    """The lanes that reached the end of the entry point without leaving early."""

    mask: Known


Event: TypeAlias = Touch | Arrival | Copies | Executed | Overrun | Gap | End


class Run(Struct, eq=False):
    """One execution of the workgroup with concrete arguments."""

    events: list[Event]
    # The values that were chosen to steer it, by name. Other arguments are round, and the workgroup is number 0.
    chosen: dict[str, int]
    round: bool = False  # Nothing was chosen but round sizes.
    ragged: bool = False  # A condition on the arguments let only some lanes through.
    # Overruns that only later trips of a loop make, with the arguments that set the number of trips.
    outgrown: dict[Event, str] = {}


class Unresolved(Struct, frozen=True):
    cause: str  # Completes "its address depends on ...", unless the access was not reached.
    arguments: tuple[str, ...] = ()  # Giving these values would resolve it.
    reached: bool = True


class Simulation(Struct, eq=False, kw_only=True):
    program: Program
    runs: list[Run] = []
    live: list[Node] = []  # Accesses, barriers, operations and unmodelled code that constants do not switch off.
    shared_accesses: list[Access] = []  # Those of `live` that touch shared memory, or would if they were reached.
    # Distinct executions, earliest run first. For global memory: a sample, with pitches taken as large and aligned.
    touches: dict[Access, list[Touch]] = {}
    executions: dict[Node, list[Executed]] = {}
    unresolved: dict[Access, Unresolved] = {}  # Shared and global.
    unmodelled: list[Node] = []  # `Unmodelled` statements that were reached and may matter to shared memory.
    limits: list[tuple[Site, str]] = []  # Where a budget ran out, and which.
