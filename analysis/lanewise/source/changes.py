"""Where two versions of a text differ."""

from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate

MAX_MATCHED_LINES = 4000  # Matching may take the square of their number.


class Change:
    """Finds pieces of an old text in a new one."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new
        self._start, self._old_end, self._new_end = changed_part(old, new)

    def shift_of(self, start: int, end: int) -> int | None:
        """How far a piece has moved. None: it has changed."""
        if end <= self._start:
            return 0
        if start >= self._old_end:
            return self._new_end - self._old_end
        at = bisect_right(self._kept, start, key=lambda kept: kept[0])
        return self._kept[at - 1][2] if at and end <= self._kept[at - 1][1] else None

    @cached_property
    def _kept(self) -> list[tuple[int, int, int]]:
        """The start, end and shift of each run of lines that lies unchanged between two edits."""
        first = self._old.rfind("\n", 0, self._start) + 1
        old = self._old[first : self._old_end].splitlines(keepends=True)
        new = self._new[first : self._new_end].splitlines(keepends=True)
        if max(len(old), len(new)) > MAX_MATCHED_LINES:
            return []
        starts, new_starts = (list(accumulate(map(len, lines), initial=first)) for lines in (old, new))
        runs = SequenceMatcher(None, old, new).get_matching_blocks()[:-1]
        return [(starts[at], starts[at + count], new_starts[to] - starts[at]) for at, to, count in runs]


def changed_part(old: Sequence[object], new: Sequence[object]) -> tuple[int, int, int]:
    """From the first difference to the last: its start, its end in the old text, and its end in the new."""
    start = _common_length(old, new)
    tail = _common_length(old[start:][::-1], new[start:][::-1])
    return start, len(old) - tail, len(new) - tail


def _common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Not by `bisect`, which would copy and compare the equal start again at each step."""
    same, most = 0, min(len(one), len(other))
    while same < most:
        middle = (same + most + 1) // 2
        same, most = (middle, most) if one[same:middle] == other[same:middle] else (same, middle - 1)
    return same
