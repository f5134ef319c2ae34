"""Which accesses are costed together.

In shared memory, those that a compiler merges into one wide access. The rules follow the machine code of nvcc 13.0 and
of NVIDIA's Vulkan driver. In global memory, those that share sectors, since the cache serves them from one transfer.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from math import gcd
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from lanewise.explore.coverage import Simulation
from lanewise.ir.nodes import Access, Space
from lanewise.memory.costs import WIDEST, Merge
from lanewise.memory.indices import Indices
from lanewise.memory.sums import Sum
from lanewise.memory.timeline import Arm, Nest, Repeat, Step, Timeline, outwards
from lanewise.simulate.lanes import active, spread

MOST_MERGED = 4  # Elements of one instruction, so four halves give 8 bytes.
SMALL_LOOP = 16  # Trips. A lane that reads on for longer walks a row, and leans on the cache to hold every lane's line.
SECTOR = 32  # Bytes.
MAX_RUN_BYTES = 256
MAX_NEIGHBOURS = 64  # That are looked at on each side.
_FIRST = attrgetter("first")


class _Placed(Struct, frozen=True):
    """An access, with the loops around it unrolled."""

    step: Step
    base: Sum  # What is left of its address, with no constant.
    offsets: frozenset[int]  # From there, in each trip.
    first: int  # The offset in the first trip.
    size: int
    loops: int  # The bits of those that give it its offsets.


class Neighbours:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._timeline = Timeline(simulation.program)
        self._steps = self._timeline.steps
        self._indices = Indices(self._timeline)
        self._shared = set(simulation.shared_accesses)
        self._homes: dict[tuple[Nest, bool], Nest] = {}
        self._groups: dict[Hashable, dict[Step, tuple[_Placed, list[_Placed]]]] = {}

    def in_loop(self, access: Access) -> bool:
        """Not counting a loop that has one trip."""
        nest = self._steps[self._timeline.step_numbers[access]].nest
        return any(isinstance(each, Repeat) and self._indices.trips(each) != 1 for each in outwards(nest))

    def merge(self, access: Access) -> Merge | None:
        """None: it is costed alone."""
        if not self._may_merge(access):
            return None
        number, shared = self._timeline.step_numbers[access], access in self._shared
        if any((each.region.space is Space.SHARED) != shared for each in self._simulation.touches[access]):
            return None  # A pointer that may lead to either memory.
        if not shared:
            return self._global(number, access)
        if access.type.size not in (2, 4, 8):
            return None
        return self._loads(number, access) if access.kind == "load" else self._stores(number, access)

    def _may_merge(self, access: Access) -> bool:
        is_special = access.shape or access.volatile or access.any_lane or access.kind == "atomic"
        is_copy = access.asynchronous and access in self._shared
        return not (is_special or is_copy) and access.type.size > 0 and bool(self._simulation.touches.get(access))

    # What lies between two accesses

    def _home(self, nest: Nest, shared: bool) -> Nest:
        """The innermost construct that unrolling does not dissolve. The cache does not care about branches."""
        if nest is not None and (nest, shared) not in self._homes:
            if isinstance(nest, Arm):
                dissolves = not shared or self._indices.value(nest.test, nest.time).settled
            else:
                trips = self._indices.trips(nest)
                dissolves = trips is not None and (shared or trips <= SMALL_LOOP)
            self._homes[nest, shared] = self._home(nest.parent, shared) if dissolves else nest
        return self._homes.get((nest, shared))

    @cached_property
    def _fences(self) -> list[int]:
        return self._cuts((number, number) for number, step in enumerate(self._steps) if step.access is None)

    @cached_property
    def _cuts_for_loads(self) -> list[int]:
        """NVIDIA's compilers move no shared load across any shared write, or into or out of a loop that stays one."""
        writes = [self._timeline.step_numbers[each] for each in self._shared if each.kind != "load"]
        loops = [each for each in self._timeline.repeats(~0) if each.first_step <= each.last_step]
        kept = [(each.first_step, each.last_step) for each in loops if self._indices.trips(each) is None]
        return sorted({*self._fences, *self._cuts([*kept, *((number, number) for number in writes)])})

    def _cuts(self, apart: Iterable[tuple[int, int]]) -> list[int]:
        """Before the first and after the last of each run of steps. A cut has the number of the step after it."""
        return sorted({0, len(self._steps), *(cut for first, last in apart for cut in (first, last + 1))})

    def _around(self, number: int, passes: Callable[[Step], bool]) -> range:
        low = high = number
        while low > 0 and passes(self._steps[low - 1]):
            low -= 1
        while high + 1 < len(self._steps) and passes(self._steps[high + 1]):
            high += 1
        return range(low, high + 1)

    # Unrolling

    def _unrolled(self, step: Step, stretch: range, shared: bool) -> list[Repeat]:
        """Innermost first: the loops around an access whose trips follow each other within a stretch."""
        home, found = self._home(step.nest, shared), []
        for nest in outwards(step.nest):
            if nest is home:
                break
            if isinstance(nest, Repeat):
                if nest.first_step not in stretch or nest.last_step not in stretch:
                    break
                found.append(nest)
        return found

    def _placed(self, step: Step, unrolled: list[Repeat], reach: int) -> _Placed:
        """A term that steps by `reach` bytes or more brings no neighbour, and stays in the base."""
        assert step.access
        address, loops = self._indices.address(step.access), sum([each.bit for each in unrolled])
        near = _near(address, loops, reach)
        if not near.terms:
            offset = address.constant
            return _Placed(step, Sum(0, address.terms), frozenset([offset]), offset, step.access.type.size, 0)
        steady, opaque = address.minus(near).drivers(loops)
        near = _near(address, loops & ~opaque, reach)
        offsets = frozenset(self._indices.values(near, steady))
        return _Placed(step, address.minus(near), offsets, near.at({}), step.access.type.size, near.loops)

    def _group(self, number: int, cuts: list[int], kind: str, shared: bool) -> tuple[_Placed, list[_Placed]]:
        """An access, and the nearest of its kind between the same cuts that run with it at a fixed distance."""
        at = bisect_right(cuts, number)
        stretch = range(cuts[at - 1], cuts[at])
        if (stretch, kind, shared) not in self._groups:
            self._groups[stretch, kind, shared] = self._grouped(stretch, kind, shared)
        own, group = self._groups[stretch, kind, shared][self._steps[number]]
        at = bisect_left(group, own.first, key=_FIRST)
        return own, [own, *group[max(at - MAX_NEIGHBOURS, 0) : at + MAX_NEIGHBOURS]]

    def _grouped(self, stretch: range, kind: str, shared: bool) -> dict[Step, tuple[_Placed, list[_Placed]]]:
        groups: dict[Hashable, list[_Placed]] = {}
        for step in self._steps[stretch.start : stretch.stop]:
            access = step.access
            if access and access.kind == kind and (access in self._shared) == shared and self._may_merge(access):
                placed = self._placed(step, self._unrolled(step, stretch, shared), WIDEST if shared else SECTOR)
                base, placed = ((placed.base, placed.size), placed) if shared else self._as_sampled(access, placed)
                groups.setdefault((base, self._home(step.nest, shared)), []).append(placed)
        found = {}
        for group in groups.values():
            # Accesses that repeat one another would crowd out the neighbours.
            distinct = sorted({(each.offsets, each.size, each.step.nest): each for each in group}.values(), key=_FIRST)
            found.update({each.step: (each, distinct) for each in group})
        return found

    def _as_sampled(self, access: Access, placed: _Placed) -> tuple[Hashable, _Placed]:
        """The cache needs no proof, so the first execution tells what is near: its lanes' pattern, and its place."""
        program, touch = self._simulation.program, self._simulation.touches[access][0]
        lanes = active(touch.mask, program.lanes)
        lanes = lanes[lanes // program.subgroup_size == lanes[0] // program.subgroup_size]
        addresses = spread(touch.address, program.lanes)[lanes]
        first = int(addresses[0])
        offsets = frozenset(offset - placed.first + first for offset in placed.offsets)
        pattern = touch.region, lanes.tobytes(), (addresses - first).tobytes()
        return pattern, replace(placed, offsets=offsets, first=first)

    # The three kinds

    def _loads(self, number: int, access: Access) -> Merge | None:
        own, group = self._group(number, self._cuts_for_loads, access.kind, shared=True)
        return _widened(own, {offset for each in group for offset in each.offsets}, may_lack_one=True)

    def _stores(self, number: int, access: Access) -> Merge | None:
        """Stores merge only if no other shared access, and no branch, comes between them."""
        step, address = self._steps[number], self._indices.address(access)
        home = self._home(step.nest, shared=True)

        def passes(other: Step) -> bool:
            if other.access is None or self._home(other.nest, shared=True) is not home:
                return False
            if other.access not in self._shared:
                return True
            is_alike = other.access.kind == "store" and other.access.type.size == access.type.size
            if not (is_alike and self._may_merge(other.access)):
                return False
            at = self._indices.address(other.access)
            return at.terms == address.terms and 0 < abs(at.constant - address.constant) < WIDEST

        stretch = self._around(number, passes)
        unrolled = self._unrolled(step, stretch, shared=True)
        own = self._placed(step, unrolled, WIDEST)
        # The trips of an inner loop that steps far come between those of the loops around it.
        far = next((at for at, each in enumerate(unrolled) if own.base.loops & ~own.loops & each.bit), len(unrolled))
        stores = [each for each in self._steps[stretch.start : stretch.stop] if each.access in self._shared]
        own = self._placed(step, unrolled[:far], WIDEST) if far < len(unrolled) and own.loops else own
        # They differ by constants alone.
        distances = (self._indices.address(each.access).constant - address.constant for each in stores if each.access)
        present = {offset + distance for distance in distances for offset in own.offsets}
        return _widened(own, present, may_lack_one=False)

    def _global(self, number: int, access: Access) -> Merge | None:
        own, group = self._group(number, self._fences, access.kind, shared=False)
        return _bundled(own, [each for each in group if not _exclusive(own.step.nest, each.step.nest)])


def _near(address: Sum, loops: int, reach: int) -> Sum:
    """Its constant, and the terms that unrolling these loops turns into small ones."""
    terms = [
        (atom, factor)
        for atom, factor in address.terms
        if atom.settled and not atom.loops & ~loops and abs(factor) * atom.alignment < reach
    ]
    return Sum(address.constant, frozenset(terms))


def _widened(own: _Placed, present: set[int], may_lack_one: bool) -> Merge | None:
    """The instruction that serves most of an access's executions. A load of three elements takes the fourth along."""
    widest = min(WIDEST, MOST_MERGED * own.size, own.base.alignment)

    def instruction(offset: int) -> tuple[int, int]:
        for elements in (MOST_MERGED, 2):
            width = elements * own.size
            start = offset - offset % width
            count = len(present.intersection(range(start, start + width, own.size)))
            if width <= widest and count >= elements - (may_lack_one and elements == MOST_MERGED):
                return width, count
        return own.size, 1

    votes = [instruction(offset) for offset in own.offsets]
    width, count = max(set(votes), key=lambda each: (votes.count(each), each))
    return Merge(width, count) if count > 1 else None


def _bundled(own: _Placed, group: list[_Placed]) -> Merge | None:
    """The run around an access's lowest offset in which no gap could hold a sector."""
    start = min(own.offsets)
    run: list[tuple[int, int]] = []
    for offset, size in sorted({(offset, each.size) for each in group for offset in each.offsets}):
        if offset <= start - MAX_RUN_BYTES:
            continue
        if run and (offset - run[-1][0] >= SECTOR or offset - start >= MAX_RUN_BYTES):
            if offset > start:
                break
            run = []
        run.append((offset, size))
    if len(run) < 2:
        return None
    first = run[0][0]
    unit = gcd(*(offset - first for offset, _ in run), *(size for _, size in run))
    pieces = sorted({at - first for offset, size in run for at in range(offset, offset + size, unit)})
    places = tuple(offset - first for offset in sorted(own.offsets) if offset <= run[-1][0])
    if len(pieces) * unit == pieces[-1] + unit:
        return Merge(len(pieces) * unit, len(run), (0,), places)
    return Merge(unit, len(run), tuple(pieces), places)


def _exclusive(first: Nest, second: Nest) -> bool:
    """Whether they lie in the two arms of one branch."""
    if first is second:
        return False
    arms = {(each.time, each.taken) for each in outwards(first) if isinstance(each, Arm)}
    return any(
        isinstance(each, Arm) and each.taken is not None and (each.time, not each.taken) in arms
        for each in outwards(second)
    )
