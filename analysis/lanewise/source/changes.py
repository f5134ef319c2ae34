"""Where two versions of a text differ."""

from bisect import bisect_left
from typing import AnyStr


def changed_part(old: AnyStr, new: AnyStr) -> tuple[int, int, int]:
    """From the first difference to the last: its start, its end in the old text, and its end in the new."""
    start = _common_length(old, new)
    tail = _common_length(old[start:][::-1], new[start:][::-1])
    return start, len(old) - tail, len(new) - tail


def _common_length(one: AnyStr, other: AnyStr) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
