"""Room for the deep recursion of an analysis."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_WORDS = 1 << 17


def with_room(work: Callable[[], T]) -> T:
    """CPython keeps frames in chunks of 16 KiB, which it maps and unmaps each time that the stack crosses their edge.

    A frame that asks for so many words gets a chunk of twice that size, and the frames above it use the rest.
    """
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=_WORDS)
