"""What each value was computed from, lane by lane. Sets of lanes are the bits of an integer."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.nodes import Access
from lanewise.ir.types import Array, Type, Vector
from lanewise.simulate.lanes import Known
from lanewise.simulate.terms import Table
from lanewise.simulate.trace import Touch

ALL = -1


class Flow(Struct, eq=False, gc=False):
    sources: tuple["Flow", ...] = ()
    lanes: int = ALL  # Those in which it takes from its sources.
    exchange: Callable[[int], int] | None = None  # From the lanes that use it, to those that they take it from.
    used: int = 0  # The lanes in which it matters.


class Transfer(Flow, eq=False, gc=False, kw_only=True):
    """One execution of an access: the value that it loads, or the one that it stores."""

    node: Access
    address: Known | None
    touches: dict[int, Touch] | None = None  # By their places among the run's events. None: it is not in shared memory.


# None: no load is behind it. A dict has the parts of an aggregate, and under None those that it does not name.
Shadow: TypeAlias = "Flow | dict[int | None, Shadow] | None"


class Flows:
    def __init__(self) -> None:
        self.made: list[Flow] = []  # Each after its sources.
        self._cells = Table("", lambda type, offset, size: list(_cells(type, offset, size)))

    def joined(
        self, shadows: Iterable[Shadow], lanes: int = ALL, exchange: Callable[[int], int] | None = None
    ) -> Flow | None:
        sources = _leaves(shadows)
        if not sources or (len(sources) == 1 and lanes == ALL and exchange is None):
            return sources[0] if sources else None
        self.made.append(flow := Flow(sources, lanes, exchange))
        return flow

    def use(self, shadow: Shadow, lanes: int) -> None:
        if isinstance(shadow, dict):
            for part in shadow.values():
                self.use(part, lanes)
        elif shadow is not None:
            shadow.used |= lanes

    def part(self, whole: Shadow, index: object) -> Shadow:
        if not isinstance(whole, dict):
            return whole
        return whole.get(index, whole.get(None)) if isinstance(index, int) else self.joined([whole])

    def blended(self, new: Shadow, lanes: int, old: Shadow, kept: int) -> Shadow:
        if isinstance(new, dict) or isinstance(old, dict):
            first, second = _parts(new), _parts(old)
            return {
                key: self.blended(first.get(key, first.get(None)), lanes, second.get(key, second.get(None)), kept)
                for key in first | second
            }
        return self.joined([self.joined([new], lanes), self.joined([old], kept) if kept else None])

    def replaced(self, whole: Shadow, path: tuple[object, ...], change: Callable[[Shadow], Shadow]) -> Shadow:
        if not path:
            return change(whole)
        if not isinstance(path[0], int):
            return self.joined([whole, change(None)])
        return _parts(whole) | {path[0]: self.replaced(self.part(whole, path[0]), path[1:], change)}

    def at_bytes(self, whole: Shadow, type: Type, offset: object, size: int) -> Shadow:
        found = [reduce(self.part, path, whole) for path, _ in self._cells[type, offset, size]]
        return self.joined(found)

    def with_bytes(
        self, whole: Shadow, type: Type, offset: object, size: int, change: Callable[[Shadow], Shadow]
    ) -> Shadow:
        for path, is_covered in self._cells[type, offset, size]:
            whole = self.replaced(whole, path, change if is_covered else lambda old: self.joined([old, change(None)]))
        return whole


def _parts(whole: Shadow) -> dict[int | None, Shadow]:
    return whole if isinstance(whole, dict) else {None: whole}


def _cells(type: Type, offset: object, size: int) -> Iterator[tuple[tuple[int, ...], bool]]:
    """The paths to the parts that some bytes meet, and whether each is covered."""
    if not isinstance(offset, int) or not size or not type.size:  # A matrix has no size of its own.
        yield (), False
    elif offset <= 0 and type.size <= offset + size:
        yield (), True
    elif isinstance(type, Array | Vector):
        step = max(type.stride if isinstance(type, Array) else type.element.size, 1)
        for at in range(max(offset // step, 0), min(-(-(offset + size) // step), type.count or 0)):
            yield from (((at, *path), whole) for path, whole in _cells(type.element, offset - at * step, size))
    else:
        yield (), False


def _leaves(shadows: Iterable[Shadow]) -> tuple[Flow, ...]:
    found: dict[Flow, None] = {}
    for shadow in shadows:
        if shadow is None:
            continue
        if isinstance(shadow, dict):
            found |= dict.fromkeys(_leaves(shadow.values()))
        else:
            found[shadow] = None
    return tuple(found)
