"""Reads a program's integer expressions as sums, only where someone asks."""

from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import product
from operator import or_
from typing import TypeAlias

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import BINARY, bounds
from lanewise.ir.types import Scalar
from lanewise.memory.sums import MOST_ALIGNED, Arithmetic, Sum
from lanewise.memory.timeline import Carried, Definition, Repeat, Timeline, Written

MANY_TRIPS = 33  # Counting stops here.
MAX_DEPTH = 64  # Of definitions that lead to further ones.
MAX_PROBES = 4  # Of loops within loops that carry one value.
MAX_VALUES = 256
WIDEST_ALIGNMENT = 16

Path: TypeAlias = tuple[int, ...]  # To a component or a field. A scalar ignores it.


class Indices:
    def __init__(self, timeline: Timeline, outer: "Indices | None" = None, probed: Repeat | None = None) -> None:
        """A probe follows one trip of a loop, with an unknown for each value that the loop carries."""
        self._timeline = timeline
        self._outer, self._probed = outer, probed
        self._arithmetic: Arithmetic = outer._arithmetic if outer else Arithmetic()
        self._nesting: int = outer._nesting + 1 if outer else 0
        self._depth = 0
        self._values: dict[Hashable, Sum] = {}
        self._probes: dict[Repeat, Indices] = {}
        self._trips: dict[Repeat, int | None] = {}

    def value(self, node: ir.Expr, time: int, path: Path = ()) -> Sum:
        if isinstance(node, ir.Read):
            return self._held(node.variable, time, path)
        if isinstance(node, ir.Const) and isinstance(number := _component(node.value, path), int):
            return Sum(number)
        if isinstance(node, ir.Binary) and node.type.kind != "float" and node.operator in BINARY:
            return self._binary(node, self.value(node.left, time, path), self.value(node.right, time, path))
        if isinstance(node, ir.Convert) and node.source.kind != "float" and node.target.kind in ("int", "uint"):
            return self.value(node.operand, time, path)
        return self._other(node, time, path)

    def _other(self, node: ir.Expr, time: int, path: Path) -> Sum:
        match node:
            case ir.Checked():
                return self.value(node.index, time)
            case ir.Builtin() | ir.Argument():
                return self._arithmetic.unknown((node.__class__, node.name, getattr(node, "axis", 0)))
            case ir.Do():
                return self.value(node.result, self._timeline.result_times[node], path)
            case ir.Make() if path and 0 <= path[0] < len(node.items):
                return self.value(node.items[path[0]], time, path[1:])
            case ir.Extract() if not (index := self.value(node.index, time)).terms:
                return self.value(node.whole, time, (index.constant, *path))
            case ir.Conditional():
                parts = (self.value(each, time, path) for each in (node.condition, node.then, node.otherwise))
                return self._arithmetic.select(*parts)
            case ir.Unary(operator="-" | "!") if node.type.kind != "float":
                operator = "-" if node.operator == "-" else "=="
                return self._arithmetic.binary(operator, Sum(), self.value(node.operand, time, path))
            case ir.Access(kind="load", volatile=False, region=ir.Region(space=ir.Space.CONSTANT | ir.Space.GLOBAL)):
                address = self.address(node)
                return self._arithmetic.unknown((address, path), address.loops)
        return self._unknown((node, path), time)

    def address(self, access: ir.Access) -> Sum:
        """As a pointer."""
        if access not in self._values:
            offset = self.value(access.address, self._timeline.steps[self._timeline.step_numbers[access]].time)
            self._values[access] = offset.plus(Sum(access.region.base)) if access.region else offset
        return self._values[access]

    def trips(self, repeat: Repeat) -> int | None:
        """At most `MANY_TRIPS`. None: the bound is no constant."""
        if repeat not in self._trips:
            self._trips[repeat] = None
            test_first = repeat.loop.test_first
            test = self.value(repeat.loop.condition, repeat.start if test_first else repeat.end)
            if test.settled and (test.loops & repeat.bit or not test.at({})):
                passed = next((trip for trip in range(MANY_TRIPS) if not test.at({repeat.bit: trip})), MANY_TRIPS)
                self._trips[repeat] = min(passed + (not test_first), MANY_TRIPS)
        return self._trips[repeat]

    def values(self, settled: Sum, steady: Sequence[Sum] = ()) -> set[int]:
        """What it is in the trips of its loops in which `steady` is as in the first. Long loops are cut short."""
        repeats = self._timeline.repeats(settled.loops)
        most, bits = int(MAX_VALUES ** (1 / max(len(repeats), 1))), [each.bit for each in repeats]
        numbers = product(*(range(min(self.trips(each) or 1, most)) for each in repeats))
        trips = [dict(zip(bits, each, strict=True)) for each in numbers]
        for value in (each for each in steady if each.loops & settled.loops):
            first = value.at({})
            trips = [each for each in trips if value.at(each) == first]
        return {settled.at(each) for each in trips}

    def _binary(self, node: ir.Binary, left: Sum, right: Sum) -> Sum:
        if node.operator in ("|", "^") and (self._lies_below(left, right) or self._lies_below(right, left)):
            return left.plus(right)
        if node.operator in ("+", "*") and right.constant > MOST_ALIGNED and not right.terms:
            right = Sum(_signed(right.constant, node.type))
        return self._arithmetic.binary(node.operator, left, right)

    def _lies_below(self, low: Sum, high: Sum) -> bool:
        """Whether the one has bits only where the other has none."""
        if not low.settled or any(self.trips(each) in (None, MANY_TRIPS) for each in self._timeline.repeats(low.loops)):
            return False
        return all(0 <= value < high.alignment for value in self.values(low))

    def _unknown(self, key: Hashable, time: int, alignment: int = 1) -> Sum:
        return self._arithmetic.unknown((key, time, alignment), self._timeline.loops_at[time], alignment)

    def _held(self, variable: ir.Variable, time: int, path: Path) -> Sum:
        found = self._timeline.definition(variable, time)
        if found is None or variable.escaped or self._depth > MAX_DEPTH:
            return self._unknown((variable, path), time)
        since, definition = found
        if self._outer and self._probed and since < self._probed.start:
            return self._outer._held(variable, since, path)
        key = variable, since, path
        if key not in self._values:
            self._depth += 1
            self._values[key] = self._defined(variable, since, definition, path)
            self._depth -= 1
        return self._values[key]

    def _defined(self, variable: ir.Variable, since: int, definition: Definition, path: Path) -> Sum:
        if isinstance(definition, Carried):
            return self._carried(variable, since, definition.repeat, definition.finished, path)
        if isinstance(definition, Written):
            return self._written(variable, definition, path) or self._unknown((variable, path), since)
        values = {self._held(variable, time, path) for time in definition.times}
        if len(values) == 1:
            return values.pop()
        tests = {self.value(arm.test, arm.time) for arm in definition.arms}
        loops = reduce(or_, (each.loops for each in values | tests), 0)
        alignment = min((each.alignment for each in values), default=1)
        return self._arithmetic.unknown((variable, path, since, loops, alignment), loops, alignment)

    def _written(self, variable: ir.Variable, written: Written, path: Path) -> Sum | None:
        if written.value is None or not written.path:
            return None if written.value is None else self.value(written.value, written.time, path)
        indices = [self.value(index, written.time) for index in written.path]
        if any(not index.terms and index.constant != part for index, part in zip(indices, path, strict=False)):
            return self._held(variable, written.time, path)
        if len(indices) <= len(path) and not any(index.terms for index in indices):
            return self.value(written.value, written.time, path[len(indices) :])
        return None

    def _carried(self, variable: ir.Variable, since: int, repeat: Repeat, finished: bool, path: Path) -> Sum:
        first = self._held(variable, repeat.start - 1, path)
        if repeat is self._probed:
            return self._unknown(("before a trip", variable, path), since, min(first.alignment, WIDEST_ALIGNMENT))
        if self._nesting == MAX_PROBES:
            return self._unknown((variable, path), since)
        if repeat not in self._probes:
            self._probes[repeat] = Indices(self._timeline, self, repeat)
        probe = self._probes[repeat]
        probe._depth = self._depth
        before, after = probe._held(variable, repeat.start, path), probe._held(variable, repeat.end, path)
        step = after.minus(before)
        if not step.loops & repeat.bit:
            if not finished:
                return first.plus(self._arithmetic.binary("*", step, self._arithmetic.trip_number(repeat.bit)))
            if not repeat.has_break and (trips := self.trips(repeat)) is not None and trips < MANY_TRIPS:
                return first.plus(step.times(trips))
        # An alignment that one trip lowers, other than by adding, may fall further in the next.
        lasts = before.terms <= after.terms or after.alignment >= before.alignment
        return self._unknown((variable, path), since, min(before.alignment, after.alignment) if lasts else 1)


def _component(value: ir.Constant, path: Path) -> ir.Constant:
    for index in path:
        if isinstance(value, tuple) and 0 <= index < len(value):
            value = value[index]
    return value


def _signed(number: int, type: Scalar) -> int:
    """Adding a huge unsigned number subtracts."""
    high = bounds(type)[1]
    return number - high - 1 if type.kind == "uint" and number > high // 2 else number
