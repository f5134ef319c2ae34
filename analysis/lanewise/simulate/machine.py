"""The state of one run: which lanes are active, what they hold, and what they have done."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from lanewise.ir.nodes import Access, Label, Region, Variable
from lanewise.ir.sites import Site
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Known
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.solver import Goal, Guard, Solver
from lanewise.simulate.terms import Input, Table, Term, Value
from lanewise.simulate.trace import Bound, Event, Gap, Touch, Unresolved
from lanewise.simulate.world import World

POLL_STEPS = 1_000
MAX_STEPS = 1_500_000

Code: TypeAlias = Callable[[], Any]
Fences: TypeAlias = tuple[int, Term | None, int]


class Cancelled(Exception):
    """A newer edit made this work pointless."""


class OutOfSteps(Exception):
    def __init__(self, site: Site | None) -> None:
        self.site = site


class RuledOut(Exception):
    """The run's arguments break an assumption."""

    def __init__(self, assumption: object, goal: Goal | None) -> None:
        self.assumption = assumption
        self.goal = goal


class Exit:
    """The end of a labelled construct, where lanes that left it wait."""

    __slots__ = ("bit", "depth", "waiting")

    def __init__(self, depth: int) -> None:
        self.depth = depth  # Of the variables declared directly in the construct.
        self.bit = 1 << depth
        self.waiting: Known = 0


class Machine:
    """A variable declared at a depth of `fence` or more is dead in idle lanes, so a write to it needs no blending."""

    def __init__(self, relevance: Relevance, cancelled: Callable[[], bool]) -> None:
        self.relevance = relevance
        self.program = relevance.program
        self.algebra = Algebra(self.program.lanes)
        self.solver = Solver(self.algebra)
        self.cancelled = cancelled
        self.slots: list[Value] = []
        self.exits: dict[Label, Exit] = {}
        self._slot_numbers: dict[Variable, int] = {}

        # What the runs learn together.
        self.steps = 0
        self.checkpoint = POLL_STEPS
        self.consulted = 0  # Counts the times that behaviour came from anything but variables and masks.
        self.reached: set[object] = set()
        self.unresolved: dict[Access, Unresolved] = {}
        self.requests: list[Goal] = []  # Runs that something other than a branch asks for.
        self.skipped: list[tuple[int, int]] = []  # Ranges of units in loops that did not run every trip.
        self.limits: list[tuple[Site, str]] = []
        self.decided: set[Input] = set()  # Data that guards a barrier, and so is taken as uniform.
        # For the next run: how the first test of a branch is to go, whichever data it then rests on.
        self.directions: dict[object, bool] = {}
        self.insistent = False  # Every test of it, not just the first.
        self.waived: set[object] = set()  # Assumptions that no arguments could be found for.
        self.memos: list[dict[Any, Any]] = []  # To be emptied when a run is thrown away.
        self.loads: set[Input] = set()  # The data that came from memory.
        self._gaps = Table("", Gap)

        self.events: list[Event] = []
        self.large = World(1024 * relevance.odd_tile_factor, {})  # Costs of global accesses are taken here.
        self.begin(self.large, frozenset())

    def begin(self, world: World, pinned: frozenset[Input]) -> None:
        self.world = world
        self.pinned = pinned  # Inputs that were chosen to reach something.
        self.log: dict[Term, Known] = {}
        self.events.clear()
        self.samples: list[Touch] = []
        self.outgrown: dict[Event, Bound] = {}
        self.leaps: set[str] = set()  # Arguments that bound loops in which we skipped ahead.
        self.flags: dict[Region, dict[int, Value]] = {}
        self.versions: dict[Region, int] = {}
        self.ragged = False
        self.starved: set[object] = set()  # Loops that the chosen sizes ended within two trips,
        self.fed: set[object] = set()  # and loops that ran longer.
        self.astray = False  # Lanes may have left through code that we could not follow.
        self.data_tests = 0
        self.stragglers = False  # Some lanes missed a barrier that excuses those that do nothing more.
        self.mask: Known = 1
        self.guard: Guard | None = None
        self.fence = 0
        self.maybe: Term | None = None  # Data that may have switched the active lanes off.
        self.maybe_fence = 0
        self.parked = 0  # The bits of the exits at which lanes wait.
        self.doubts: dict[int, Term] = {}  # By an exit's depth: the condition under which lanes have not left.
        self.slots[:] = [self.algebra.unset] * len(self.slots)
        for exit in self.exits.values():
            exit.waiting = 0

    def slot(self, variable: Variable) -> int:
        if variable not in self._slot_numbers:
            self._slot_numbers[variable] = len(self.slots)
            self.slots.append(self.algebra.unset)
        return self._slot_numbers[variable]

    def exit(self, label: Label) -> Exit:
        if label not in self.exits:
            construct = self.relevance.constructs[label]
            self.exits[label] = Exit(0 if construct is self.relevance.root else construct.depth + 1)
        return self.exits[label]

    def evaluate(self, term: Term | Known) -> Known:
        """Under this run's arguments, which from now on may change only in ways that keep the answer."""
        if not isinstance(term, Term):
            return term
        self.consulted += 1
        self.steps += term.depth
        value: Known = self.world[term]
        self.log[term] = value
        return value

    def gap(self, written: Iterable[Region], barrier: bool = False) -> Gap:
        gap: Gap = self._gaps[tuple(sorted(written, key=lambda region: region.base)), barrier]
        return gap

    def guards(self) -> Iterator[Guard]:
        guard = self.guard
        while guard is not None:
            yield guard
            guard = guard.outer

    def steers(self, term: Term) -> bool:
        """Some input of the term was given a value that suits us rather than a round one."""
        return any(self.world.value_of(source) != self.large.value_of(source) for source in term.inputs)

    def known(self, value: Value) -> Known | None:
        if isinstance(value, Term):
            return None if value.cause else self.evaluate(value)
        return None if isinstance(value, tuple) else value

    def blend(self, new: Value, old: Value, depth: int) -> Any:
        select = self.algebra.select
        if depth < self.maybe_fence:
            new = select[self.maybe, new, old]
        return select[self.mask, new, old]

    def fences(self) -> Fences:
        return self.fence, self.maybe, self.maybe_fence

    def restore(self, fences: Fences) -> None:
        self.fence, self.maybe, self.maybe_fence = fences
        if self.parked:
            self.fence = max(self.fence, self.parked.bit_length() - 1)
        if self.doubts and (depth := max(self.doubts)) >= self.maybe_fence:
            self.maybe, self.maybe_fence, self.fence = self.doubts[depth], depth, max(self.fence, depth)

    def leave(self, exit: Exit, lanes: Known) -> None:
        exit.waiting = self.algebra.either[exit.waiting, lanes]
        self.parked |= exit.bit
        if self.maybe_fence > exit.depth:
            self.doubts[exit.depth] = self.algebra.negate[self.maybe,]

    def join(self, exit: Exit, fences: Fences) -> None:
        self.mask = self.algebra.either[self.mask, exit.waiting]
        exit.waiting = 0
        self.parked &= ~exit.bit
        self.doubts.pop(exit.depth, None)
        self.restore(fences)

    def poll(self, site: Site | None) -> None:
        if self.cancelled():
            raise Cancelled
        if self.steps > MAX_STEPS:
            raise OutOfSteps(site)
        self.checkpoint = self.steps + POLL_STEPS
