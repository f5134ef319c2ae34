"""What a simulation saw. Events are interned: the same execution in two trips or runs is one object."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.nodes import Access, Barrier, Checked, CommitCopies, Node, Operation, Region, WaitCopies
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.simulate.lanes import Known
from lanewise.simulate.terms import Origin, Term, names, subterms
from lanewise.simulate.world import World

CUT_OFF = "a loop that we did not run to its end"
UNDEFINED_TYPE = "a type that is not defined"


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
    fits: bool = True  # It stays within its region, as far as the region's size is known.
    collision: tuple[int, int] | None = None  # Two lanes of a plain store that write the same bytes.
    same_value: bool = False  # Such lanes provably store one value.
    terms: tuple[Term, ...] = ()  # How its address and stride follow from arguments.

    @property
    def supposed(self) -> tuple[str, ...]:
        """The arguments that set the distance between its lanes or rows, and whose values we chose."""
        pitches = [
            factor
            for term in self.terms
            for product in subterms(term)
            if product.operator == "*" and product.varies
            for factor in product.operands
            if isinstance(factor, Term) and not factor.varies
        ]
        pitches += self.terms[-1:] if len(self.terms) > 1 else ()
        return tuple(sorted({name for pitch in pitches for name in names(pitch, Origin.ARGUMENT)}))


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
    """One execution of an operation."""

    node: Operation
    mask: Known
    values: tuple[Known | None, ...]  # None: depends on data or on arguments.
    maybe: object = None
    origins: tuple[str | None, ...] = ()  # For each value that is None, what it depends on.
    samples: tuple[Known | None, ...] = ()  # The values with the run's arguments put in. None: depends on data.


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


class Scatter(Struct, eq=False):
    """An access whose address data alone picks, the same way in every lane: a table look-up, a histogram."""

    node: Access
    region: Region
    mask: Known


class Idle(Struct, eq=False):
    """The arguments gave a loop no trips, where round ones would have."""


class Presence(Struct, eq=False):
    """Lanes access global memory, and so have not exited. Recorded only once some have missed a barrier."""

    mask: Known


Event: TypeAlias = Touch | Arrival | Copies | Executed | Overrun | Gap | Scatter | Idle | Presence


class Bound(Struct, frozen=True):
    """What would avoid an overrun by being smaller: by ending a loop sooner, or keeping lanes out."""

    arguments: tuple[str, ...]  # Empty: data.
    remote: bool = False  # It shows only after skipping ahead, with sizes far beyond the array's.


class Run(Struct, eq=False):
    """One execution of the workgroup with concrete arguments."""

    events: list[Event]
    # The values that were chosen to steer it, by name. Other arguments are round, and the workgroup is number 0.
    chosen: dict[str, int]
    samples: list[Touch] = []  # Of global accesses, which take no part in ordering.
    ragged: bool = False  # A size cut through the lanes, or starved a loop of trips.
    round: bool = False  # Its sizes are multiples of every tile, and its loops run more than once.
    outgrown: dict[Event, Bound] = {}
    world: World | None = None  # Every input's value, for whoever wants to repeat it.

    @property
    def plainness(self) -> tuple[bool, int]:
        """The best witness has round sizes, and the fewest values chosen for it."""
        return self.round, -len(self.chosen)


class Unresolved(Struct, frozen=True):
    cause: str  # Completes "its address depends on ...", unless the access was not reached.
    arguments: tuple[str, ...] = ()  # Giving these values would resolve it.
    reached: bool = True
    past_limit: bool = False  # `cause` is an array or a tile too large to follow.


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
    # Arguments, and specialization constants left at their defaults, that decide whether and where a node runs.
    settings_behind: Callable[[Node], list[str]] = lambda node: []
    is_pooled_into: Callable[[Access, Access], bool] = lambda load, store: False
    switches: set[str] = set()  # Arguments that the kernel tests for equality, so that no value is a typical one.
    steps: int = 0
    limits: list[tuple[Site, str]] = []  # Where a budget ran out, and which.
