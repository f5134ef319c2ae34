"""The IR's operators on every kind of value: uniform, by lane, following from inputs, and tuples of these.

All 64-bit integers are held in signed form, since NumPy's are.
"""

from collections.abc import Callable
from itertools import count, repeat
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import (
    BINARY,
    COMPARISONS,
    DIVISIONS,
    SHIFTS,
    bounds,
    fold_binary,
    fold_float,
    fold_unary,
    wrap,
)
from lanewise.ir.nodes import FLOAT
from lanewise.ir.types import BOOL, S64, Scalar
from lanewise.simulate.floats import by_lane, hold_float, release_float
from lanewise.simulate.lanes import Ints, Known, Lanes, Pattern, spread
from lanewise.simulate.terms import Input, Origin, Source, Table, Term, Value, leaf, node, terms_in, varies
from lanewise.source.remembering import Remembering

MAX_TERM_DEPTH = 120
# Terms are kept for good, and a sort of private data makes dozens a step. Past the free ones, each is charged.
FREE_TERMS, STEPS_A_TERM = 100_000, 20
MAX_SPLIT = 16  # Elements. A longer array of unknown data is not taken apart just to be blended.
PART = "an argument"  # The name of what is extracted from an unknown whole.
SIGN_FREE = frozenset({"+", "-", "*", "&", "|", "^", "<<", "==", "!="})
RIGHT_IDENTITY = {"+": 0, "-": 0, "*": 1, "/": 1, "|": 0, "^": 0, "<<": 0, ">>": 0}


def held_type(type: Scalar) -> Scalar:
    return S64 if type.bits == 64 or type.kind == "float" else type


class Algebra(Remembering):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._patterns: dict[bytes, Pattern] = {}
        self._tables: dict[object, Table] = {}
        self._numbers = count()
        self._unpaid = -FREE_TERMS
        self._scaled = Table("", lambda pattern, factor: self.pack(pattern.array * factor))
        self._summed = Table("", lambda left, right: self.pack(left.array + right.array))
        self.data = Table("data", self._data)  # Takes a family, then operands.
        self._inputs: dict[object, Term] = {}
        self._families: dict[tuple[str, object], Input] = {}
        self._undefined = self.family("a division by zero or an overlong shift", Source.UNDEFINED)
        self.select = Table("select", self._select)
        self.extract = Table("extract", self._extract)
        self.both = self.binary("&", BOOL)
        self.either = self.binary("|", BOOL)
        self.negate = self.unary("!", BOOL)
        self.add = self.binary("+", S64)
        self.subtract = self.binary("-", S64)
        self.multiply = self.binary("*", S64)
        self.index = self.pack(np.arange(lanes))
        # As an operand of data, it says that lanes may differ without being evidence that they do.
        self.varying = Pattern(np.arange(lanes), lanes - 1).at(0) if lanes > 1 else 0
        self.unset: Term = self.unknown("a variable that was never set", self.varying)

    def pack(self, array: Ints) -> Known:
        # Indexing by argmin is three times as quick as min on arrays this small.
        low, high = array.item(array.argmin()), array.item(array.argmax())
        if low == high:
            return low
        if low:
            array = array - low
        key = array.tobytes()
        pattern = self._patterns.get(key)
        if pattern is None:
            pattern = self._patterns[key] = Pattern(array, high - low)
        return pattern.at(low)

    def input(self, name: str, origin: Origin, limits: tuple[int, int], key: object = None) -> Term:
        """The same one for the same name and key."""
        if (name, key) not in self._inputs:
            self._inputs[name, key] = leaf(Input(name, origin, next(self._numbers), limits))
        return self._inputs[name, key]

    def inputs(self, *origins: Origin) -> list[Input]:
        return [term.input for term in self._inputs.values() if term.input and term.input.origin in origins]

    def family(self, name: str, source: Source = Source.COMPUTED, made_by: object = None) -> Input:
        if (name, made_by) not in self._families:
            family = self._families[name, made_by] = Input(name, Origin.DATA, next(self._numbers), bounds(S64))
            family.source, family.node, family.is_family = source, made_by, True
        return self._families[name, made_by]

    def fresh(self, family: Input, *operands: Value, varying: bool = True) -> Term:
        """Data that equals no other."""
        return self._data(family, *operands, self.varying if varying else 0)

    def unknown(self, name: str, *operands: Any) -> Term:
        """A function that we do not follow. Where it is of data, it is more of that kind, in a family beside it."""
        first = next((term.cause.family for term in terms_in(operands) if term.cause is not None), None)
        if first is None or first.source is None:
            first = self.family(name)
        elif not isinstance(first.node, Input):
            first = self.family(first.name, first.source, first)
        term: Term = self.data[(first, *operands, name)]
        return term

    def apply(self, table: Table, *operands: Any) -> Value:
        """For an operator that computes on known values only."""
        return self._term(table, *operands) if Term in map(type, operands) else table[operands]

    def as_test(self, value: Any) -> Any:
        """Data has no type, so where it stands for a bool it has to be made 0 or 1."""
        return self.binary("!=", S64)[value, 0] if value.__class__ is Term and value.table is None else value

    def as_choice(self, test: Term) -> tuple[Value, Value] | None:
        """What a test is when its first operand is true, and when it is false."""
        if test.table is self.select:
            return test.operands[1], test.operands[2]
        if test.table is self.both:
            return test.operands[1], 0
        return (1, test.operands[1]) if test.table is self.either else None

    def binary(self, name: str, type: Scalar) -> Table:
        return self._table((name, type), name, lambda table: self._binary(table, type))

    def unary(self, name: str, type: Scalar) -> Table:
        def each(value: int) -> int:
            return wrap(fold_unary(name, type, value), held_type(type))

        if type.kind == "float":
            return self._table((name, type, 1), name, lambda table: self._float_operator(table, type))
        return self._table((name, type, 1), name, lambda table: self._by_element(table, each))

    def convert(self, source: Scalar, target: Scalar) -> Table | None:
        """None where no value changes."""
        if target.kind == "bool":
            return None if source.kind == "bool" else self._table("truth", "convert", self._truth)
        if (source.kind == "float") != (target.kind == "float"):
            return self._table((target, "across"), "convert", lambda table: self._across(table, target))
        (low, high), (least, greatest) = bounds(held_type(source)), bounds(held_type(target))
        if least <= low and high <= greatest:
            return None
        return self._table(target, "convert", lambda table: self._narrow(table, target))

    def settle(self) -> int:
        """The steps that are due for the terms made since it was last asked."""
        due = max(self._unpaid, 0)
        self._unpaid -= due
        return due * STEPS_A_TERM

    def _table(self, key: object, name: str, make: Callable[[Table], Callable[..., Any]]) -> Table:
        table = self._tables.get(key)
        if table is None:
            table = self._tables[key] = Table(name, int)
            table.compute = make(table)
        return table

    def _data(self, family: Input, *operands: Value) -> Term:
        return leaf(family.member(next(self._numbers), operands), scattered=varies(operands))

    def _term(self, table: Table, *operands: Value) -> Term:
        term = node(table, operands)
        self._unpaid += 1
        if term.depth > MAX_TERM_DEPTH:
            return self.unknown("a long chain of arithmetic on arguments", term)
        return term

    def _fit(self, value: Known, low: int, high: int) -> Known:
        if isinstance(value, int):
            return (value - low & high - low) + low
        if low <= value.low and value.high <= high:
            return value
        return self.pack((value.array - low & high - low) + low)

    def _binary(self, table: Table, type: Scalar) -> Callable[[Any, Any], Any]:
        name, held = table.name, held_type(type)
        if type.kind == "float" and name not in COMPARISONS:
            return self._float_operator(table, type)
        low, high = table.limits = bounds(held)
        plain = BINARY[name] if name in ("+", "-", "*") else None
        unsigned = type.kind == "uint" and name not in SIGN_FREE
        on_lanes = self._by_lane(name, held)

        def compute(left: Any, right: Any) -> Any:
            first, second = left.__class__, right.__class__
            if first is int and second is int:
                if plain is not None:
                    return (plain(left, right) - low & high - low) + low
                if unsigned and (left < 0 or right < 0):
                    left, right = wrap(left, type), wrap(right, type)
                result = fold_binary(name, type if unsigned else held, left, right)
                return self.data[self._undefined, 0] if result is None else (result - low & high - low) + low
            if first is tuple or second is tuple:
                pairs = zip(left if first is tuple else repeat(left), right if second is tuple else repeat(right))  # noqa: B905
                return tuple([table[pair] for pair in pairs])
            if first is Term or second is Term:
                if type.kind == "bool":
                    left, right = self.as_test(left), self.as_test(right)
                return self._simplify(table, left, right)
            if unsigned and min(_least(left), _least(right)) < 0:
                lefts, rights = spread(left, self.lanes).tolist(), spread(right, self.lanes).tolist()
                results = [table[pair] for pair in zip(lefts, rights, strict=True)]
                return self.pack(np.array([result if isinstance(result, int) else 0 for result in results]))
            return on_lanes(left, right)

        return compute

    def _simplify(self, table: Table, left: Any, right: Any) -> Value:
        name = table.name
        if name in ("+", "*") and left.__class__ is not Term:
            left, right = right, left
        if left == 0 and name in ("&", "<<", ">>"):
            return 0
        if right.__class__ is int:
            if right == RIGHT_IDENTITY.get(name):
                return left  # type: ignore[no-any-return]
            if (right == 0 and name in ("*", "&")) or (right == 1 and name in ("%", "mod")):
                return 0
        if name == "+" and right.__class__ is not Term and left.table is table:
            # Keeps a running offset shallow however many trips add to it.
            base, offset = left.operands
            if offset.__class__ is not Term:
                return table[base, table[offset, right]]  # type: ignore[no-any-return]
        return self._term(table, left, right)

    def _by_lane(self, name: str, held: Scalar) -> Callable[[Known, Known], Value]:
        function, (low, high) = BINARY[name], bounds(held)
        shortcut = {"+": self._sum, "-": self._difference, "*": self._product}.get(name)
        ordering = name in COMPARISONS and name not in ("==", "!=")
        floor = {"/": np.floor_divide, "%": np.remainder}.get(name, function)

        def compute(left: Known, right: Known) -> Value:
            if shortcut and (result := shortcut(left, right)) and low <= result.low and result.high <= high:
                return result
            if ordering:
                extreme = function(_least(left), _greatest(right))
                if extreme == function(_greatest(left), _least(right)):
                    return int(extreme)
            first: Any = left if isinstance(left, int) else left.array
            second: Any = right if isinstance(right, int) else right.array
            if name in COMPARISONS:
                return self.pack(function(first, second).astype(np.int64))
            if name in DIVISIONS and _least(left) >= 0 and _least(right) > 0:
                return self.pack(floor(first, second))
            if isinstance(right, int):
                if (name in DIVISIONS and right == 0) or (name in SHIFTS and not 0 <= right < held.bits):
                    return self.data[self._undefined, left]  # type: ignore[no-any-return]
            # An undefined result in only some lanes is nearly always in lanes that a guard has switched off.
            elif name in DIVISIONS:
                second = second + (second == 0)
            elif name in SHIFTS:
                second = second % held.bits
            return self._fit(self.pack(function(first, second)), low, high)

        return compute

    def _sum(self, left: Any, right: Any) -> Lanes | None:
        if right.__class__ is int:
            return left.pattern.at(left.low + right)  # type: ignore[no-any-return]
        if left.__class__ is int:
            return right.pattern.at(right.low + left)  # type: ignore[no-any-return]
        base = self._summed[left.pattern, right.pattern]
        if isinstance(base, int) or left.pattern.extent + right.pattern.extent >> 63:
            return None
        return base.pattern.at(base.low + left.low + right.low)  # type: ignore[no-any-return]

    def _difference(self, left: Known, right: Known) -> Lanes | None:
        return self._sum(left, -right) if isinstance(right, int) else None

    def _product(self, left: Any, right: Any) -> Lanes | None:
        if left.__class__ is int:
            left, right = right, left
        if right.__class__ is not int or right <= 0 or left.pattern.extent * right >> 63:
            return None
        return self._scaled[left.pattern, right].pattern.at(left.low * right)  # type: ignore[no-any-return]

    def _by_element(self, table: Table, each: Callable[[int], int]) -> Callable[[Value], Value]:
        def compute(value: Value) -> Value:
            if isinstance(value, int):
                return each(value)
            if isinstance(value, tuple):
                return tuple([table[item,] for item in value])
            if isinstance(value, Term):
                return self._term(table, value)
            if value.pattern.extent == 1:
                below, above = each(value.low), each(value.high)
                return self.pack(np.where(value.pattern.array, above, below))
            if table.name in ("-", "~") and each(value.low) - each(value.high) == value.pattern.extent:  # None wraps.
                return self.pack(each(value.low) - value.pattern.array)
            return self.pack(np.array([each(item) for item in value.array.tolist()]))

        return compute

    def _truth(self, _: Table) -> Callable[[Value], Value]:
        differs = self.binary("!=", S64)
        return lambda value: differs[value, 0]

    def _on_floats(self, table: Table, key: object, each: Callable[..., int | None]) -> Callable[..., Any]:
        """What follows from more than constants and the launch's own numbers is data."""

        def compute(*operands: Any) -> Any:
            if any(operand.__class__ is tuple for operand in operands):
                columns = (operand if operand.__class__ is tuple else repeat(operand) for operand in operands)
                return tuple([table[row] for row in zip(*columns, strict=False)])
            terms = [operand for operand in operands if operand.__class__ is Term]
            if terms and all(source.origin >= Origin.GROUP_ID for term in terms for source in term.inputs):
                return self._term(table, *operands)
            result = None if terms else by_lane(each, operands, self.lanes)
            if result is None:
                return self.unknown(FLOAT, operands, key)
            return result if isinstance(result, int) else self.pack(result)

        return compute

    def _float_operator(self, table: Table, type: Scalar) -> Callable[..., Any]:
        def each(*operands: int) -> int | None:
            result = fold_float(table.name, type, *map(release_float, operands))
            return None if result is None else hold_float(result)

        return self._on_floats(table, table.name, each)

    def _across(self, table: Table, target: Scalar) -> Callable[..., Any]:
        low, high = bounds(held_type(target))

        def to_integer(held: int) -> int | None:
            value = release_float(held)
            return int(value) if low - 1 < value < high + 1 else None

        return self._on_floats(table, target.kind, hold_float if target.kind == "float" else to_integer)

    def _narrow(self, table: Table, target: Scalar) -> Callable[[Value], Value]:
        low, high = table.limits = bounds(target)
        others = self._by_element(table, int)
        return lambda value: self._fit(value, low, high) if isinstance(value, int | Lanes) else others(value)

    def _select(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if condition.__class__ is int:
            return then if condition else otherwise
        if isinstance(condition, tuple):
            return self.unknown("a choice by component", condition, then, otherwise)
        if otherwise is self.unset or then == otherwise:
            return then
        if then is self.unset:
            return otherwise
        if isinstance(then, tuple) or isinstance(otherwise, tuple):
            length = len(then if isinstance(then, tuple) else otherwise)
            if self.is_lost(then, length) or self.is_lost(otherwise, length):
                return self.unknown("an array that we have lost track of", condition, then, otherwise)
            parts = zip(self.parts(then, length), self.parts(otherwise, length), strict=True)
            return tuple([self.select[condition, first, second] for first, second in parts])
        if Term in (condition.__class__, then.__class__, otherwise.__class__):
            return self._term(self.select, self.as_test(condition), then, otherwise)
        return self.pack(np.where(condition.array, spread(then, self.lanes), spread(otherwise, self.lanes)))

    def is_lost(self, whole: Value, length: int) -> bool:
        return length > MAX_SPLIT and isinstance(whole, Term) and whole.scattered and whole is not self.unset

    def parts(self, whole: Value, length: int) -> tuple[Value, ...]:
        if isinstance(whole, tuple) and len(whole) == length:
            return whole
        return tuple([self.extract[whole, index] for index in range(length)])

    def _extract(self, whole: Any, index: Any) -> Any:
        if not isinstance(whole, tuple):
            if whole is self.unset or not isinstance(whole, Term):
                return whole
            return self.unknown(PART, whole, index)
        if isinstance(index, int):
            return whole[index] if 0 <= index < len(whole) else self.unset
        if isinstance(index, Lanes):
            chosen = np.clip(index.array, 0, len(whole) - 1)
            if all(item.__class__ is int for item in whole):
                return self.pack(np.array(whole)[chosen])
            result = self.unset
            for number in sorted(set(chosen.tolist())):
                result = self.select[self.pack((chosen == number).astype(np.int64)), whole[number], result]
            return result
        if isinstance(index, Term) and not index.cause and all(item.__class__ is int for item in whole):
            return self._term(self.extract, whole, index)
        return self.unknown("an element that an argument picks", index, whole)


def _least(value: Known) -> int:
    return value if isinstance(value, int) else value.low


def _greatest(value: Known) -> int:
    return value if isinstance(value, int) else value.high
