"""Values that follow from what only the host or the data knows."""

from collections.abc import Callable, Iterator
from enum import Enum, IntEnum, auto
from typing import Any, TypeAlias

from lanewise.simulate.lanes import Lanes


class Table(dict[tuple[Any, ...], Any]):
    """An operator. Subscripting applies it; values are interned, so a repeated application is one look-up."""

    __slots__ = ("compute", "limits", "name")

    def __init__(self, name: str, compute: Callable[..., Any]) -> None:
        self.name = name
        self.compute = compute
        self.limits: tuple[int, int] | None = None  # Of an integer operator or conversion: what its results wrap to.

    def __missing__(self, operands: tuple[Any, ...]) -> Any:
        result = self[operands] = self.compute(*operands)
        return result


class Origin(IntEnum):
    """Where an input comes from, in the order that we prefer to change them."""

    ARGUMENT = 0
    POINTER = 1  # Whether a pointer that the host passes is not null.
    DATA = 2
    GROUP_COUNT = 3
    GROUP_ID = 4
    TRIP = 5  # How many periods of a loop are skipped.


class Source(Enum):
    """Where data comes from."""

    LOADED = auto()  # From a buffer.
    SHARED = auto()  # From shared memory.
    COMPUTED = auto()  # By something that we do not follow.
    POOLED = auto()  # The same across a subgroup, or for a butterfly usually meant to end up so.
    EXCHANGED = auto()  # From another lane.
    UNDEFINED = auto()  # A division by zero, or an overlong shift.
    MISSING = auto()  # A name that is not defined.
    SKIPPED = auto()  # Trips that were not run.


class Input:
    """One unknown. Data is a function of its operands, as a load is of its address.

    The data that one place in the program makes is a family, which is an `Input` that no term holds.
    """

    __slots__ = ("axis", "family", "high", "is_family", "low", "name", "node", "number", "operands", "origin", "source")

    def __init__(self, name: str, origin: Origin, number: int, bounds: tuple[int, int]) -> None:
        self.name = name  # Of data, it completes "depends on ...".
        self.origin = origin
        self.number = number
        self.low, self.high = bounds
        self.axis = 0
        self.family = self
        self.is_family = False
        self.source: Source | None = None
        self.node: object = None  # What makes it, in the IR.
        self.operands: tuple[Value, ...] = ()

    @property
    def is_guess(self) -> bool:
        """The kernel works it out for itself, so the value that we gave it may be one that it never has."""
        return self.origin is Origin.DATA and self.source is not Source.LOADED

    def member(self, number: int, operands: tuple["Value", ...]) -> "Input":
        made = Input(self.name, self.origin, number, (self.low, self.high))
        made.family, made.source, made.node, made.operands = self, self.source, self.node, operands
        return made


class Term:
    """An input, or an operator applied to values of which at least one is a term."""

    __slots__ = ("cause", "depth", "input", "inputs", "operands", "operator", "scattered", "table", "varies")

    table: Table | None
    operator: str  # The table's name. Empty for an input.
    operands: tuple[Any, ...]
    input: Input | None
    inputs: frozenset[Input]
    cause: Input | None  # Some data that it depends on.
    varies: bool  # It may differ between lanes.
    scattered: bool  # It depends on data that may differ between lanes.
    depth: int


Value: TypeAlias = int | Lanes | Term | tuple["Value", ...]
_NO_INPUTS: frozenset[Input] = frozenset()


def leaf(source: Input, scattered: bool = False) -> Term:
    term = Term()
    term.table = None
    term.operator = ""
    term.operands = ()
    term.input = source
    term.inputs = frozenset((source,))
    term.cause = source if source.origin is Origin.DATA else None
    term.varies = term.scattered = scattered
    term.depth = 0
    return term


def node(table: Table, operands: tuple[Any, ...]) -> Term:
    inputs = _NO_INPUTS
    cause = None
    varies = scattered = False
    depth = 0
    for operand in operands:
        if type(operand) is Term:
            # Most terms add no input, and a set of their own would be most of their size.
            if not inputs or inputs <= operand.inputs:
                inputs = operand.inputs
            elif not operand.inputs <= inputs:
                inputs |= operand.inputs
            if operand.scattered:
                scattered, cause = True, operand.cause
            elif cause is None:
                cause = operand.cause
            if operand.varies:
                varies = True
            if operand.depth > depth:
                depth = operand.depth
        elif type(operand) is Lanes:
            varies = True
    term = Term()
    term.table = table
    term.operator = table.name
    term.operands = operands
    term.input = None
    term.inputs = inputs
    term.cause = cause
    term.varies = varies
    term.scattered = scattered
    term.depth = depth + 1
    return term


def varies(value: Value) -> bool:
    item: Any
    for item in value if isinstance(value, tuple) else (value,):
        kind = item.__class__
        if item.varies if kind is Term else varies(item) if kind is tuple else kind is Lanes:
            return True
    return False


def terms_in(value: Any) -> list[Term]:
    found = []
    for item in value if value.__class__ is tuple else (value,):
        if item.__class__ is Term:
            found.append(item)
        elif item.__class__ is tuple and item:
            found += terms_in(item)
    return found


def with_values(value: Any, evaluate: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return value and tuple([with_values(item, evaluate) for item in value])
    return value if isinstance(value, int) else evaluate(value)


def subterms(term: Term) -> Iterator[Term]:
    """The term and all within it, each once."""
    seen = {term}
    stack = [term]
    while stack:
        current = stack.pop()
        yield current
        for operand in current.operands:
            if type(operand) is Term and operand not in seen:
                seen.add(operand)
                stack.append(operand)


def sources(term: Term) -> Iterator[Input]:
    """Its inputs, and then those that its data is a function of. That may be all the data of a run."""
    found: set[Input] = set()
    stack = [term]
    while stack:
        for source in stack.pop().inputs - found:
            found.add(source)
            yield source
            stack += terms_in(source.operands)


def names(term: Term, *origins: Origin) -> tuple[str, ...]:
    return tuple(sorted({source.name for source in term.inputs if source.origin in origins}))
