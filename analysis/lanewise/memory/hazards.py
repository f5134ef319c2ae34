"""What the walk of a run finds, as plain values."""

from msgspec import Struct

from lanewise.memory.conflicts import Conflict
from lanewise.memory.meetings import Mismatch
from lanewise.memory.scatter import ScatterRace
from lanewise.simulate.trace import Arrival, Copies, Scatter, Touch


class Race(Struct, frozen=True):
    earlier: Touch
    later: Touch
    conflict: Conflict
    weak: Arrival | None  # A fence or barrier between the two that does not order them.
    after_idle_loop: bool  # Both come after a loop with no trips, so its barriers are not the ones that are missed.


class Unawaited(Struct, frozen=True):
    copy: Touch
    access: Touch
    byte: int
    newer_groups: int | None  # Committed after the copy's own. None: its own was not committed.
    wait: Copies | None  # The last wait that let it stay in flight.


class Unwritten(Struct, frozen=True):
    read: Touch
    missing: int  # Its bytes that nothing wrote, as bits.
    by_data: bool = False  # A store would have, for other data.


class Hazards(Struct):
    divergent: list[Arrival]
    unpaired: Arrival | None = None  # A barrier that meets one in another arm, which we do not follow.
    exhausted: Touch | None = None  # Races were not looked for from here on.
    mismatches: list[Mismatch] = []
    races: list[Race] = []
    unfenced: list[Race] = []  # Their `weak` makes the lanes wait: see `Barrier.unfenced`.
    unawaited: list[Unawaited] = []
    unwritten: list[Unwritten] = []
    scatter_races: list[ScatterRace] = []
    unwritten_scatters: list[Scatter] = []
