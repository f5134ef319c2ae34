"""A value for every input, and so for every term. A run never changes the world that it is given."""

from collections.abc import Iterable, Mapping
from typing import Any

from lanewise.simulate.lanes import Known, Lanes
from lanewise.simulate.terms import Input, Origin, Source, Term

# Looking through a longer line of parents costs more than evaluating afresh.
MAX_GENERATIONS = 6
_COUNTED_FROM_ZERO = frozenset({Origin.GROUP_ID, Origin.TRIP})


class World(dict[Any, Any]):
    """Subscripting evaluates. An input that was not chosen is `size`, a multiple of every tile, or `group`.

    Choosing a family chooses all its data that has no value of its own.
    """

    __slots__ = (
        "_base",
        "_changed",
        "_generation",
        "_parent",
        "chosen",
        "group",
        "lane",
        "size",
        "undefined",
        "waived",
    )

    def __init__(
        self,
        size: int,
        chosen: Mapping[Input, Known],
        base: "World | None" = None,
        *,
        group: int = 0,
        lane: int | None = None,
    ) -> None:
        self.size = size
        self.chosen = chosen
        self.group = group
        self.lane = lane  # Evaluate for this lane alone.
        self.undefined = False  # Some term divided by zero.
        self.waived: frozenset[object] = frozenset()  # In a base: assumptions that no world was found to meet.
        self._base = base
        self._parent: World | None = None
        self._generation = 0
        self._changed: Input | None = None

    def __bool__(self) -> bool:
        return True  # As a dict, it is only a cache.

    @property
    def base(self) -> "World":
        """The world of round values that this one was steered away from."""
        return self if self._base is None else self._base

    def given(self, source: Input, value: Known) -> "World":
        world = World(self.size, {**self.chosen, source: value}, self.base, group=self.group, lane=self.lane)
        if self._generation < MAX_GENERATIONS and not source.is_family:
            world._parent, world._generation, world._changed = self, self._generation + 1, source
        return world

    def having(self, chosen: Mapping[Input, Known], size: int | None = None) -> "World":
        return World(size or self.size, chosen, self.base, group=self.group)

    def as_base(self, waived: frozenset[object]) -> "World":
        world = World(self.size, self.chosen)
        world.waived = waived
        return world

    def seen_by(self, lane: int | None) -> "World":
        return World(self.size, self.chosen, self.base, group=self.group, lane=lane)

    def value_of(self, source: Input) -> Any:
        value = self.chosen.get(source)
        if value is None and (value := self.chosen.get(source.family)) is None:
            if source.origin in _COUNTED_FROM_ZERO:
                return self.group if source.origin is Origin.GROUP_ID else 0
            return self.size if self.size <= source.high else (source.high + 1) // 2
        return value if value.__class__ is int else self[value]

    def steers(self, inputs: Iterable[Input]) -> bool:
        """One of these has a value that suits us rather than its round one."""
        base = self._base
        return base is not None and any(self.value_of(source) != base.value_of(source) for source in inputs)

    def __missing__(self, term: Any) -> Any:
        if term.__class__ is not Term:
            value = (
                term.low + term.pattern.array.item(self.lane)
                if self.lane is not None and term.__class__ is Lanes
                else term
            )
        elif self._parent is not None and self._changed not in term.inputs:
            value = self._parent[term]
        elif term.input is not None:
            value = self.value_of(term.input)
        else:
            table = term.table
            assert table is not None
            # Most of the solver's time is spent here, so known operands are passed on without a call.
            operands = term.operands
            if len(operands) == 2:
                left, right = operands
                is_known = right.__class__ is int or (right.__class__ is Lanes and self.lane is None)
                value = table[self[left], right if is_known else self[right]]
            elif len(operands) == 1:
                value = table[self[operands[0]],]
            else:
                value = table[tuple([each if each.__class__ is int else self[each] for each in operands])]
            if value.__class__ is Term:
                self.undefined |= value.cause is not None and value.cause.source is Source.UNDEFINED
                value = 0
        self[term] = value
        return value


class Questioned(World):
    """The same world, with nothing evaluated yet, which notes each input that it is asked for."""

    __slots__ = ("answers",)

    def __init__(self, world: World) -> None:
        super().__init__(world.size, world.chosen, world.base, group=world.group)
        self.answers: dict[Input, Known] = {}

    def value_of(self, source: Input) -> Any:
        value = self.answers[source] = super().value_of(source)
        return value
