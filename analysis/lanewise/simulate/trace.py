"""What one run reports. Events are interned: the same execution in two trips or runs is one object."""

from enum import IntEnum, auto
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from lanewise.ir.nodes import (
    Access,
    Assume,
    Barrier,
    Binary,
    Checked,
    CommitCopies,
    Loop,
    Node,
    Operation,
    Region,
    Unmodelled,
    WaitCopies,
)
from lanewise.ir.sites import Site
from lanewise.simulate.lanes import Known
from lanewise.simulate.relevance import Unit
from lanewise.simulate.tensors import Outside, ShortStride
from lanewise.simulate.terms import Input, Origin, Term, Value, names, subterms
from lanewise.simulate.world import World

UNDEFINED_TYPE = "a type that is not defined"


class Touch(Struct, eq=False):
    """One execution of an access, with known addresses."""

    node: Access
    region: Region
    mask: Known
    address: Known  # Bytes from the region's start. Idle lanes hold anything.
    stride: Known = 0  # Bytes between the rows (or columns) of a `Tile`.
    cells: tuple[int, ...] | None = None  # For a `TensorTile`: each element's bytes from `address`, or -1 if skipped.
    breach: Outside | ShortStride | None = None  # Of its tensor layout's own rules.
    maybe: object = None  # The data-dependent condition under which the lanes may have been idle.
    assumed: bool = False  # The address follows arguments whose values we chose.
    collision: tuple[int, int] | None = None  # Two lanes of a plain store that write the same bytes.
    same_value: bool | None = False  # Such lanes store one value. None: we cannot tell.
    fits: bool = True  # It stays within its region, as far as the region's size is known.
    terms: tuple[Term, ...] = ()  # How its address and stride follow from arguments.
    values: tuple[Value, ...] = ()  # The first few that it stored, where they are followed.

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
    name: Known | None = None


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
    origins: tuple[frozenset[Input], ...] = ()  # For each value, the inputs that it depends on.
    samples: tuple[Known | None, ...] = ()  # The values with the run's arguments put in. None: depends on data.


class Overrun(Struct, eq=False):
    """A checked index outside its range."""

    node: Checked
    mask: Known
    index: Known
    maybe: object = None


class ZeroDivisor(Struct, eq=False):
    node: Binary
    mask: Known  # The lanes whose divisor is zero.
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


class Reach(Struct, eq=False):
    """An access whose address follows data, and stays within its region whatever that is."""

    node: Access
    region: Region
    mask: Known
    address: Known  # The least, in bytes from the region's start.
    width: int  # How much more it can be, in multiples of `step`.
    step: int


class Idle(Struct, eq=False):
    """The arguments gave a loop no trips, where round ones would have."""


class Presence(Struct, eq=False):
    """Lanes access global memory, and so have not exited. Recorded only once some have missed a barrier."""

    mask: Known


Event: TypeAlias = Touch | Arrival | Copies | Executed | Overrun | ZeroDivisor | Gap | Scatter | Reach | Idle | Presence


class Outcome(IntEnum):
    TAKEN = auto()  # Every active lane passes the test.
    SKIPPED = auto()
    SPLIT = auto()


TAKEN, SKIPPED, SPLIT = Outcome.TAKEN, Outcome.SKIPPED, Outcome.SPLIT


class Branch(Struct, eq=False):
    """A test in the program. That of a loop is several: one for each of its first trips."""

    unit: Unit
    uniform: bool  # It guards a barrier, so data that only may vary is taken as the world has it.
    skips_barrier: bool = False
    inert: bool = False  # Only global accesses hang on it.
    always_leaves: tuple[bool, bool] = (False, False)  # For the arm of a test that passes, and for the other.
    trip: int | None = None


class Guard(Struct, eq=False):
    """A test that lanes passed (or failed) on their way, after those of `outer`."""

    condition: Term
    passed: bool
    outer: "Guard | None"


class Pick(Struct, eq=False):
    """A term, and how lanes got to where it was evaluated."""

    term: Term
    guard: Guard | None
    mask: Known


class Decision(Pick, eq=False):
    """A test whose outcome follows from inputs."""

    outcome: Outcome


class Horizon(Pick, eq=False):
    """A loop's test over its count of periods, and the count at which its trips would first differ."""

    count: Input
    periods: int


class Visits(Struct):
    first: Decision
    last: Decision
    outcomes: set[Outcome]


class Ending(IntEnum):
    WHOLE = 0  # Every trip was run, or shown to repeat one that was.
    SKIPPED = 1  # Trips were skipped whose shared accesses may have been new.
    CUT_OFF = 2  # Inputs kept it going.
    TOO_LONG = 3
    ENDLESS = 4


class LoopReport(Struct):
    """Of all executions of a loop in a run, unless they were short and asked nothing of the world."""

    ending: Ending = Ending.WHOLE
    trips: int = 0  # The most that were run.
    skipped: int = 0  # The most at once, while inputs bounded it.
    is_open: bool = False  # Inputs bound it.
    repeated: bool = False
    scanned: bool = False  # Its later trips were searched for a change.
    horizon: Horizon | None = None


class Limit(Struct, frozen=True):
    """What would avoid an overrun by being smaller: by ending a loop sooner, or keeping lanes out."""

    inputs: frozenset[Input]  # Empty: a test that we could not compute.
    doubt: Term | None = None  # The test that we could not compute, where that is all that may prevent it.


class Unresolved(Struct, frozen=True):
    cause: str  # Completes "its address depends on ...", unless the access was not reached.
    arguments: tuple[str, ...] = ()  # Giving these values would resolve it.
    reached: bool = True
    past_limit: bool = False  # `cause` is an array or a tile too large to follow.
    excused: bool = False  # It is our own doing, so other executions may speak for the access.


class Run(Struct, eq=False):
    """One execution of the workgroup."""

    world: World
    events: list[Event] = []
    samples: list[Touch] = []  # Of global accesses, which take no part in ordering.
    unresolved: dict[Access, Unresolved] = {}
    unmodelled: set[Unmodelled] = set()  # Those that were reached.
    visits: dict[Branch, Visits] = {}
    picks: dict[Node, Pick] = {}  # Addresses that choose among a few patterns.
    loops: dict[Loop, LoopReport] = {}
    outgrown: dict[Event, Limit] = {}
    assumptions: dict[Assume, Decision] = {}
    decided: set[Input] = set()  # Data that guards a barrier, and so is taken as the world has it.
    unbounded: set[Access] = set()  # Of the unresolved: some execution is neither a `Reach` nor excused.
    unbounded_subscripts: set[Region | None] = set()  # Data may take a subscript of these out of its dimension.
    sampled: dict[Access, int] = {}  # How often each global access has run.
    may_have_left: bool = False  # Lanes may have left through code that we could not follow.
    missed_barrier: bool = False  # Some lanes missed a barrier that excuses those that do nothing more.
    ruled_out: bool = False  # It broke an assumption, and stopped there.
    exhausted: Site | None = None  # Where it ran out of steps.

    def next_part(self) -> "Run":
        """An empty record for what comes next, with all that bears on it."""
        return Run(
            self.world,
            decided=self.decided.copy(),
            may_have_left=self.may_have_left,
            missed_barrier=self.missed_barrier,
        )

    def add(self, part: "Run") -> None:
        """All but the events of a part whose statements have not run before, and will not again."""
        self.samples += part.samples
        for own, more in zip(astuple(self), astuple(part), strict=True):
            if type(own) in (dict, set):
                own.update(more)
        self.may_have_left, self.missed_barrier = part.may_have_left, part.missed_barrier
