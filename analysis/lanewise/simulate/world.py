"""A value for every input, and so for every term."""

from typing import Any

from lanewise.simulate.algebra import UNDEFINED
from lanewise.simulate.lanes import Lanes
from lanewise.simulate.terms import Input, Origin, Term

MAX_GENERATIONS = 6


class World(dict[Any, Any]):
    """Subscripting evaluates. An input that was not chosen is `size`, a multiple of every tile, or `group`."""

    __slots__ = ("changed", "chosen", "generation", "group", "lane", "parent", "shortened", "size", "undefined")

    def __init__(self, size: int, chosen: dict[Input, int], *, group: int = 0, lane: int | None = None) -> None:
        self.size = size
        self.chosen = chosen
        self.group = group
        self.lane = lane  # Evaluate for this lane alone.
        self.parent: World | None = None
        self.generation = 0
        self.changed: Input | None = None
        self.shortened: frozenset[Input] = frozenset()  # Chosen only to end a loop sooner.
        self.undefined = False  # Some term divided by zero.

    def given(self, source: Input, value: int) -> "World":
        world = World(self.size, {**self.chosen, source: value}, group=self.group, lane=self.lane)
        world.changed = source
        # Looking through a long line of parents costs more than evaluating afresh.
        if self.generation < MAX_GENERATIONS:
            world.parent, world.generation = self, self.generation + 1
        world.shortened = self.shortened - {source}
        return world

    def seen_by(self, lane: int | None) -> "World":
        return World(self.size, self.chosen, group=self.group, lane=lane)

    def value_of(self, source: Input) -> int:
        value = self.chosen.get(source)
        if value is not None:
            return value
        if source.origin is Origin.GROUP_ID:
            return self.group
        return self.size if self.size <= source.high else (source.high + 1) // 2

    def __missing__(self, term: Any) -> Any:
        if term.__class__ is not Term:
            value = term.array.item(self.lane) if self.lane is not None and term.__class__ is Lanes else term
        elif self.parent is not None and self.changed not in term.inputs:
            value = self.parent[term]
        elif term.input is not None:
            value = self.value_of(term.input)
        else:
            assert term.table is not None
            if len(term.operands) == 2:  # Most of the solver's time is spent here, mostly on a term and a number.
                left, right = term.operands
                value = term.table[self[left], right if right.__class__ is int else self[right]]
            else:
                value = term.table[tuple(map(self.__getitem__, term.operands))]
            if value.__class__ is Term:
                self.undefined |= value.cause is not None and value.cause.name == UNDEFINED
                value = 0
        self[term] = value
        return value
