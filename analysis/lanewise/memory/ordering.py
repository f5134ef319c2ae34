"""Walks a run in order, and finds the accesses that nothing orders and the reads that nothing feeds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from lanewise.ir.nodes import Access, CommitCopies, Region
from lanewise.ir.program import Program
from lanewise.ir.types import Scope
from lanewise.memory.chances import Chances
from lanewise.memory.conflicts import Conflict, Conflicts, subgroup_lanes
from lanewise.memory.footprints import Folds, Footprints, as_bits, lowest
from lanewise.memory.hazards import Hazards, Race, Unawaited, Unwritten
from lanewise.memory.meetings import Meetings
from lanewise.memory.phases import in_phases, stretches
from lanewise.memory.scatter import scatter_races, unwritten_scatters
from lanewise.simulate.lanes import Known, active, spread
from lanewise.simulate.trace import Arrival, Copies, Event, Gap, Idle, Overrun, Scatter, Touch

# Of one access with an earlier one, in all runs of a kernel. Where their bytes overlap, it costs more.
MANY_RIVALS = 32
MAX_COMPARISONS, OVERLAP_COMPARISONS = 20_000_000, 100


class _Flight(Struct):
    touch: Touch
    newer_groups: int | None = None
    wait: Copies | None = None


class _Walked(Struct):
    """What a stretch between barriers left."""

    written: list[tuple[Region, int, int]]
    hazards: Sequence[list[Any]]


class _Recent:
    """What one access of the source has touched since the last barrier of the whole workgroup."""

    __slots__ = ("bits", "overlapping", "touches")

    def __init__(self) -> None:
        self.bits = 0
        self.touches: dict[Touch, tuple[int, int]] = {}  # When each was last made: its place in line, and its time.
        self.overlapping: dict[Touch, tuple[int, list[Touch]]] = {}  # How many were tried, and those that it met.


class Memory:
    """One region."""

    __slots__ = ("by_chance", "in_flight", "noted", "read", "recent", "stored", "written")

    def __init__(self, region: Region) -> None:
        self.written = -1 if region.initialized else 0
        self.by_chance = 0  # Written once, by lanes that their own data let in.
        self.in_flight = self.noted = 0
        self.forget()

    def forget(self) -> None:
        self.recent: dict[Access, _Recent] = {}
        self.read = self.stored = 0

    def note(self, touch: Touch, bits: int, time: int) -> None:
        recent = self.recent.get(touch.node) or self.recent.setdefault(touch.node, _Recent())
        if touch not in recent.touches:
            recent.bits |= bits
            if touch.node.kind == "load":
                self.read |= bits
            else:
                self.stored |= bits
        self.noted += 1
        recent.touches[touch] = self.noted, time


class Ordering:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.footprints = Footprints(program)
        self.conflicts = Conflicts(self.footprints)
        self.comparisons = 0
        self._meetings = Meetings(program)
        self._chances = Chances()
        self._folds = Folds(self.footprints)
        self._walked: dict[object, _Walked] = {}
        self._groups: dict[Arrival, set[int]] = {}
        self._lane_bits: dict[Known, int] = {}
        members = (subgroup_lanes(number, program) for number in range(-(-program.lanes // program.subgroup_size)))
        self._subgroups = [(1 << lanes.stop) - (1 << lanes.start) for lanes in members]

    def hazards(self, events: list[Event], spoiled: set[Touch]) -> Hazards:
        """`spoiled`: touches that are at fault in themselves, so that what follows from them is not news."""
        phased = in_phases(self._meetings.in_step(events), self.program)
        self.found = found = Hazards(phased.divergent, mismatches=list(self._meetings.mismatches(events)))
        self.memories: dict[Region, Memory] = {}
        self.flights: list[_Flight] = []
        self.barriers: dict[tuple[Scope, int], int] = {}  # Of part of the workgroup: their lanes' latest time.
        self.unfenced: dict[tuple[Scope, int], tuple[int, Arrival]] = {}  # Likewise.
        self.weak: tuple[int, Arrival] | None = None
        self.idled = self.fenced = self.arrived = self.touched = -1
        silenced: set[Region | None] = set()
        for start, stretch in stretches(phased.events):
            self._stretch(start, stretch, spoiled, silenced)
        found.unawaited = [each for each in found.unawaited if each.copy.region not in silenced]
        silenced |= {each.copy.region for each in found.unawaited}
        found.races = [] if found.unpaired else [race for race in found.races if race.later.region not in silenced]
        silenced |= {race.later.region for race in found.races}
        clear = not (found.unpaired or found.divergent)
        if clear and Scatter in map(type, phased.events):
            races = scatter_races(phased.events, self.footprints)
            found.scatter_races = [race for race in races if race.scatter.region not in silenced]
            silenced |= {race.scatter.region for race in races}
            found.unwritten_scatters = [
                read for read in unwritten_scatters(phased.events) if read.region not in silenced
            ]
        found.unwritten = [each for each in found.unwritten if clear and each.read.region not in silenced]
        return found

    def _stretch(
        self, start: int, events: tuple[Event, ...], spoiled: set[Touch], silenced: set[Region | None]
    ) -> None:
        """Most repeat an earlier one. It shows the same again, if the same bytes were written."""
        key = events, self.idled < 0, *self._written()
        is_settled, found, idled = not self.flights, self.found, self.idled
        lists: tuple[list[Any], ...] = found.races, found.unfenced, found.unawaited, found.unwritten
        if is_settled and (known := self._walked.get(key)) is not None:
            for region, written, by_chance in known.written:
                memory = self._memory(region)
                memory.written, memory.by_chance = written, by_chance
            for whole, part in zip(lists, known.hazards, strict=False):
                whole += part
            return
        lengths = list(map(len, lists))
        for time, event in enumerate(events, start):
            if isinstance(event, Touch):
                if event.fits and event not in spoiled:
                    self._touch(event, time)
                else:
                    silenced.add(event.region)
            elif isinstance(event, Arrival):
                self._barrier(event, time)
            elif isinstance(event, Copies):
                self._copies(event, time)
            elif isinstance(event, Gap):
                self._gap(event)
            elif isinstance(event, Idle):
                self.idled = time
            elif isinstance(event, Overrun):
                silenced.add(event.node.region)
        if is_settled and idled == self.idled and not (self.flights or silenced or found.unpaired or found.exhausted):
            new = [whole[length:] for whole, length in zip(lists, lengths, strict=True)]
            self._walked[key] = _Walked(self._written(), new if any(new) else ())

    def _written(self) -> list[tuple[Region, int, int]]:
        return [(region, each.written, each.by_chance) for region, each in self.memories.items()]

    def _memory(self, region: Region) -> Memory:
        return self.memories.get(region) or self.memories.setdefault(region, Memory(region))

    def _touch(self, touch: Touch, time: int) -> None:
        memory, bits, node = self._memory(touch.region), self.footprints[touch], touch.node
        self.touched = time
        if bits & memory.in_flight and not node.asynchronous:
            self._unawaited(touch, memory)
        loads = node.kind == "load"
        if bits & memory.stored or (not loads and bits & memory.read):
            self._race(touch, bits, memory)
        needs_value = node.kind != "store" and not node.replaces
        is_short = needs_value and (bits & memory.written != bits or bits & memory.by_chance)
        if is_short and not touch.assumed and touch.maybe is None:
            missing = bits & ~memory.written
            self.found.unwritten.append(Unwritten(touch, missing or bits & memory.by_chance, not missing))
            memory.written, memory.by_chance = -1, 0
        if not loads:
            if memory.by_chance or touch.maybe is not None:
                first = bits & ~memory.written if self._chances.is_free(touch) else 0
                memory.by_chance = 0 if touch.assumed else memory.by_chance & ~bits | first
            memory.written |= -1 if touch.assumed else bits
            if node.asynchronous:
                memory.in_flight |= bits
                self.flights.append(_Flight(touch))
                return
        memory.note(touch, bits, time)

    def _race(self, later: Touch, bits: int, memory: Memory) -> None:
        if self.comparisons > MAX_COMPARISONS:
            self.found.exhausted = self.found.exhausted or later
            return
        for (_, time), earlier in sorted(self._rivals(later, bits, memory), reverse=True):
            self.comparisons += OVERLAP_COMPARISONS
            conflicts = self.conflicts.overlaps(earlier, later)
            if not conflicts or self._chances.may_be_exclusive(earlier, later):
                continue
            unordered = self._unordered(earlier, later, conflicts, time)
            if unordered and self.unfenced:
                unordered = self._despite_waits(earlier, later, conflicts, time, unordered)
            if unordered:
                weak = self.weak[1] if self.weak and self.weak[0] > time else None
                self.found.races.append(Race(earlier, later, unordered, weak, 0 <= self.idled < time))
                # Go on as if the barrier were there, so that one gap is one race.
                if unordered.within_subgroup and self.program.dialect.runs_in_step:  # It must not hide a graver one.
                    self.barriers[Scope.SUBGROUP, self._bits_of(1)] = self.touched
                    continue
                memory.forget()
                return

    def _despite_waits(
        self, earlier: Touch, later: Touch, conflicts: list[Conflict], time: int, conflict: Conflict
    ) -> Conflict | None:
        """None: a barrier between lacks only its fence. The walk goes on as if it had one."""
        real, left = self.barriers, conflict
        for key, (when, arrival) in sorted(self.unfenced.items(), key=lambda each: -each[1][0]):
            if when > time:
                self.barriers = self.barriers | {key: max(when, real.get(key, -1))}
                if (still := self._unordered(earlier, later, conflicts, time)) is None:
                    self.found.unfenced.append(Race(earlier, later, conflict, arrival, False))
                    return None
                left = still
        self.barriers = real
        return left

    def _rivals(self, later: Touch, bits: int, memory: Memory) -> Iterator[tuple[tuple[int, int], Touch]]:
        """The recent touches that share a byte with it, where one of the two is a store."""
        kind = later.node.kind
        self.comparisons += len(memory.recent)
        for node, recent in memory.recent.items():
            if (kind != "store" and node.kind == kind) or not recent.bits & bits:
                continue
            # A loop makes the same touches again, so only those that are new to this one need a look.
            seen, found = recent.overlapping.get(later, (0, []))
            if seen < len(recent.touches):
                new = list(islice(reversed(recent.touches), len(recent.touches) - seen))
                self.comparisons += len(new)
                if len(new) > MANY_RIVALS:
                    folds, fold = self._folds, self._folds[later]
                    new = [each for each in new if folds[each] & fold]
                found += [each for each in new if self.footprints[each] & bits]
                recent.overlapping[later] = len(recent.touches), found
            yield from [(recent.touches[each], each) for each in found]

    def _unordered(self, earlier: Touch, later: Touch, conflicts: list[Conflict], time: int) -> Conflict | None:
        scopes = (Scope.WORKGROUP, Scope.SUBGROUP) if conflicts[0].within_subgroup else (Scope.WORKGROUP,)
        if any(self.barriers.get((scope, self._bits_of(1)), -1) > time for scope in scopes):
            return None
        since = [barrier for barrier, when in self.barriers.items() if when > time]
        for conflict in conflicts:
            first, second = conflict.subgroups
            lanes = self._subgroups[first] | self._subgroups[second]
            covers = [bits for reach, bits in since if first == second or reach is Scope.WORKGROUP]
            if any(bits & lanes == lanes for bits in covers):
                continue
            if first != second:
                return conflict
            for lanes, byte in self.conflicts.lanes_within(earlier, later, conflict).items():
                if not any(bits & lanes == lanes for bits in covers):
                    return structs.replace(conflict, byte=byte)
        return None

    def _barrier(self, arrival: Arrival, time: int) -> None:
        node, named = arrival.node, arrival.participants
        if node.waits is Scope.LANE and node.orders is not Scope.LANE:
            self.fenced = time
        # A fence just before it lends a barrier the ordering that it lacks.
        reach = min(node.waits, Scope.WORKGROUP if self.fenced > self.touched else node.orders)
        counts_lanes = node.waits is Scope.WORKGROUP and node.participants is not None
        if counts_lanes and (node.half or not isinstance(named, int) or not 0 < named <= self._fewest_alike(arrival)):
            self.found.unpaired = self.found.unpaired or arrival
        elif node.half == "arrive":
            self.arrived = time if reach is not Scope.LANE else self.arrived
        elif reach is Scope.WORKGROUP and node.half is None and (not counts_lanes or named == self.program.lanes):
            self._forget()
        else:
            self.weak = (time, arrival)
            if arrival not in self._groups:
                self._groups[arrival] = self._groups_of(arrival)
            for lanes in self._groups[arrival] if reach is not Scope.LANE else ():
                self.barriers[reach, lanes] = self.arrived if node.half else time
            if reach is Scope.LANE and node.unfenced:
                self.unfenced |= {(node.waits, lanes): (time, arrival) for lanes in self._groups[arrival]}

    def _fewest_alike(self, arrival: Arrival) -> int:
        """Of the lanes that are here with one id."""
        if arrival.name is None or isinstance(arrival.name, int):
            return self._bits_of(arrival.mask).bit_count()
        names = spread(arrival.name, self.program.lanes)[active(arrival.mask, self.program.lanes)]
        return min(Counter(names.tolist()).values())

    def _groups_of(self, arrival: Arrival) -> set[int]:
        """The sets of lanes, as bits, that wait for each other."""
        program, named, lanes = self.program, arrival.participants, self._bits_of(arrival.mask)
        present = active(arrival.mask, program.lanes).tolist()
        if named is None:
            # Where absent lanes count as arrived, they have exited or are at a barrier of their own.
            return {sum(each for each in self._subgroups if each & lanes) if arrival.node.counted else lanes}
        if isinstance(named, int) and arrival.node.waits is Scope.WORKGROUP:
            if arrival.name is not None:
                present.sort(key=spread(arrival.name, program.lanes).tolist().__getitem__)
            return {sum(1 << lane for lane in present[at : at + named]) for at in range(0, len(present), named)}
        masks, size = spread(named, program.lanes).tolist(), program.subgroup_size
        return {(masks[lane] & (1 << size) - 1) << lane - lane % size for lane in present}

    def _forget(self) -> None:
        self.barriers.clear()
        self.unfenced.clear()
        for memory in self.memories.values():
            memory.forget()

    def _bits_of(self, mask: Known) -> int:
        if mask not in self._lane_bits:
            self._lane_bits[mask] = as_bits(spread(mask, self.program.lanes))
        return self._lane_bits[mask]

    def _copies(self, event: Copies, time: int) -> None:
        lanes = self._bits_of(event.mask)
        own = [flight for flight in self.flights if self._bits_of(flight.touch.mask) & lanes]
        if isinstance(event.node, CommitCopies):
            for flight in own:
                flight.newer_groups = 0 if flight.newer_groups is None else flight.newer_groups + 1
            return
        for flight in own:
            flight.wait = event
        self._land([each for each in own if each.newer_groups is not None and each.newer_groups >= event.pending], time)

    def _land(self, landed: list[_Flight], time: int) -> None:
        """From here on, a copy is a store that its own lane has just made."""
        gone = set(map(id, landed))
        self.flights = [flight for flight in self.flights if id(flight) not in gone]
        for flight in landed:
            memory = self.memories[flight.touch.region]
            memory.note(flight.touch, self.footprints[flight.touch], time)
            memory.in_flight = 0
        for flight in self.flights:
            self.memories[flight.touch.region].in_flight |= self.footprints[flight.touch]

    def _unawaited(self, access: Touch, memory: Memory) -> None:
        flights = [flight for flight in self.flights if flight.touch.region is access.region]
        for flight in reversed(flights):
            common = self.footprints[flight.touch] & self.footprints[access]
            if common and not self._chances.may_be_exclusive(flight.touch, access):
                hazard = Unawaited(flight.touch, access, lowest(common), flight.newer_groups, flight.wait)
                self.found.unawaited.append(hazard)
                self._land(flights, -1)
                memory.forget()
                return

    def _gap(self, gap: Gap) -> None:
        for region in gap.written:
            memory = self._memory(region)
            memory.written, memory.by_chance = -1, 0
        if gap.barrier:
            self._land(self.flights, -1)
            self._forget()
