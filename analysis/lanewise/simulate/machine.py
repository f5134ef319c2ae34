"""The state of the lanes during one run: which are active, and what they hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from msgspec import Struct

from lanewise.ir.nodes import Label, Region, Variable
from lanewise.ir.sites import Site
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.contents import Contents
from lanewise.simulate.lanes import Known
from lanewise.simulate.ranges import Ranges
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.terms import Table, Term, Value
from lanewise.simulate.trace import Event, Gap, Guard, Run
from lanewise.simulate.world import World

POLL_STEPS = 1_000

Code: TypeAlias = Callable[[], Any]
Fences: TypeAlias = tuple[int, Term | None, int]


class Cancelled(Exception):
    """A newer edit made this work pointless."""


class OutOfSteps(Exception):
    def __init__(self, site: Site | None) -> None:
        self.site = site


class Meter:
    """Counts the steps of all runs of a kernel."""

    __slots__ = ("alarm", "cancelled", "checkpoint", "limit", "steps")

    def __init__(self, limit: int, cancelled: Callable[[], bool]) -> None:
        self.steps = 0
        self.limit = limit
        self.cancelled = cancelled
        self.checkpoint = POLL_STEPS
        self.alarm: tuple[int, Callable[[], None]] | None = None  # Is called once, past so many steps.

    def poll(self, site: Site | None) -> None:
        if self.cancelled():
            raise Cancelled
        if self.steps > self.limit:
            raise OutOfSteps(site)
        if self.alarm and self.steps > self.alarm[0]:
            (_, ring), self.alarm = self.alarm, None
            ring()
        self.checkpoint = self.steps + POLL_STEPS


class Watch(Struct):
    """What a rehearsed trip asked of the world."""

    tests: list[Term] = []
    values: list[Term] = []


class Exit:
    """The end of a labelled construct, where lanes that left it wait."""

    __slots__ = ("bit", "depth", "waiting")

    def __init__(self, depth: int) -> None:
        self.depth = depth  # Of the variables declared directly in the construct.
        self.bit = 1 << depth
        self.waiting: Known = 0


class Machine:
    """A variable declared at a depth of `fence` or more is dead in idle lanes, so a write to it needs no blending."""

    def __init__(self, relevance: Relevance, meter: Meter, algebra: Algebra | None = None) -> None:
        """`algebra`: another machine's, to run in its worlds."""
        self.relevance = relevance
        self.program = relevance.program
        self.algebra = algebra or Algebra(self.program.lanes)
        self.meter = meter
        self.ranges = Ranges()
        self.slots: list[Value] = []
        self.exits: dict[Label, Exit] = {}
        self.events: list[Event] = []  # One list for all runs, since closures hold it.
        self.consulted = 0  # Counts the times that behaviour came from anything but variables and masks.
        self.guarded = Table("", Guard)  # One object for the same tests, in any trip or run.
        self._slot_numbers: dict[Variable, int] = {}
        self._gaps = Table("", Gap)

    def begin(self, world: World) -> None:
        self.world = world
        self.run = Run(world)
        self.watch: Watch | None = None  # While a trip is rehearsed, and nothing is recorded.
        self.contents = Contents(self.algebra)
        self.mask: Known = 1
        self.guard: Guard | None = None
        self.fence = 0
        self.maybe: Term | None = None  # Data that may have switched the active lanes off.
        self.maybe_fence = 0
        self.parked = 0  # The bits of the exits at which lanes wait.
        self.doubts: dict[int, Term] = {}  # By an exit's depth: the condition under which lanes have not left.
        self.events.clear()
        self.slots[:] = [self.algebra.unset] * len(self.slots)
        for exit in self.exits.values():
            exit.waiting = 0
        self.begin_stretch(None)

    def begin_stretch(self, name: object) -> None:
        """Data is told apart by its place in a stretch, so runs that differ only before that have the same terms."""
        self._stretch, self._first_event, self._made = name, len(self.events), 0

    def moment(self) -> tuple[object, int]:
        """It changes with each event."""
        return self._stretch, len(self.events) - self._first_event

    def occasion(self) -> tuple[object, int]:
        """It changes each time that it is asked for."""
        self._made += 1
        return self._stretch, self._made

    def checkpoint(self) -> Code:
        """Gives the means to come back to this state, with nothing recorded since."""
        lanes = self.mask, self.guard, self.fence, self.maybe, self.maybe_fence, self.parked
        slots, doubts, contents = self.slots.copy(), self.doubts.copy(), self.contents
        waiting, events, run = [exit.waiting for exit in self.exits.values()], len(self.events), self.run
        self.contents, self.run = contents.copy(), Run(self.world, decided=run.decided.copy())

        def come_back() -> None:
            self.mask, self.guard, self.fence, self.maybe, self.maybe_fence, self.parked = lanes
            self.slots[:], self.doubts, self.contents, self.run = slots, doubts, contents, run
            for exit, mask in zip(self.exits.values(), waiting, strict=True):
                exit.waiting = mask
            del self.events[events:]

        return come_back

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
        if not isinstance(term, Term):
            return term
        self.consulted += 1
        self.meter.steps += term.depth
        if self.watch is not None:
            self.watch.values.append(term)
        value: Known = self.world[term]
        return value

    def gap(self, written: Iterable[Region], barrier: bool = False) -> Gap:
        gap: Gap = self._gaps[tuple(sorted(written, key=lambda region: region.base)), barrier]
        return gap

    def guards(self) -> Iterator[Guard]:
        guard = self.guard
        while guard is not None:
            yield guard
            guard = guard.outer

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
