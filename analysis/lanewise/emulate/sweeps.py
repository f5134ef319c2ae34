"""Runs all the trips of a simple inner loop at once, along a third axis.

With few lanes, a trip costs little but its dispatch. The loops that are taken have no branch, store nothing to memory,
and carry nothing from trip to trip but running totals, which are still made in order.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.emulate import operators
from lanewise.emulate.expressions import Expressions
from lanewise.emulate.layouts import number_type
from lanewise.emulate.machine import Code
from lanewise.emulate.numbers import Array, Noted, Number, Unsupported, Value, stack, typed, unstack
from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import bounds
from lanewise.ir.functions import Maths
from lanewise.ir.layout import scalar_of
from lanewise.ir.types import S64, Scalar
from lanewise.ir.types import Array as ArrayType
from lanewise.ir.walk import children, terms

MOST_LANES = 2048  # With more, the arithmetic outweighs its dispatch.
MOST_NUMBERS = 1 << 18
LEAST_TRIPS = 8
_UNCHANGING = (ir.Const, ir.Read, ir.Builtin, ir.Argument, ir.Binary, ir.Unary, ir.Convert, ir.Extract, ir.Checked)


class Unfit(Exception):
    """The loop is run trip by trip after all. So far, nothing has changed."""


class Sweep:
    def __init__(self, loop: ir.Loop, expressions: Expressions, write: Callable[[ir.Variable, Value], None]) -> None:
        self.expressions, self.machine, self.write = expressions, expressions.machine, write
        match loop.condition, loop.step:
            case (
                ir.Binary("<", compared, ir.Read(counter), end),
                [ir.Assign(stepped, ir.Binary("+", added, ir.Read(old), stride), ())],
            ) if loop.test_first and counter is stepped is old and compared == added and added.kind != "float":
                self.counter, self.type = counter, added
            case _:
                raise Unfit
        if not all(isinstance(each, ir.Declare | ir.Assign) for each in loop.body):
            raise Unfit
        self.writes = Counter(each.variable for each in loop.body if isinstance(each, ir.Declare | ir.Assign))
        self.writes[counter] += 1
        if set(self.writes.values()) != {1} or not (self._is_fixed(end) and self._is_fixed(stride)):
            raise Unfit
        self.reads = Counter(term.variable for each in loop.body for term in terms(each) if isinstance(term, ir.Read))
        self.range = [expressions.value(each) for each in (ir.Read(counter), end, stride)]
        self.own: dict[ir.Variable, Number] = {counter: 0}  # What each trip has for itself.
        self.done: set[ir.Variable] = set()
        self.indices: dict[ir.Variable, list[int]] = {}  # Of an array that changes: each trip keeps to its element.
        self.changes: dict[ir.Variable, Value] = {}
        self.trips = 0
        self.codes = [self._statement(each) for each in loop.body]

    def run(self, spend: Callable[[int], None]) -> bool:
        """False: the loop is still to be run."""
        first, end, stride = (code() for code in self.range)
        if not first.__class__ is end.__class__ is stride.__class__ is int or stride <= 0:
            return False
        trips, (groups, lanes) = range(first, end, stride), self.machine.shape
        if not LEAST_TRIPS <= len(trips) <= MOST_NUMBERS // (groups * lanes) or end + stride > bounds(self.type)[1]:
            return False
        self.own[self.counter], self.trips = typed(np.array(trips)[None, None], self.type), len(trips)
        self.indices, self.changes = {}, {self.counter: trips[-1] + stride}
        for code in self.codes:
            code()
        spend(len(trips))
        for variable, value in self.changes.items():
            self.write(variable, value)
        return True

    def _is_fixed(self, node: ir.Expr) -> bool:
        return all(
            each.__class__ in _UNCHANGING and not (isinstance(each, ir.Read) and each.variable in self.writes)
            for each in terms(node)
        )

    def _statement(self, node: ir.Stmt) -> Callable[[], None]:
        match node:
            case ir.Declare(variable, ir.Node() as value):
                code, self.own[variable] = self._value(value), 0
                return lambda: self.own.update({variable: code()})
            case ir.Assign(variable, value, ()) if self.reads[variable] == 1:
                return self._total(variable, value)
            case ir.Assign(ir.Variable(type=ArrayType(Scalar() as element)) as variable, value, (index,)):
                run = partial(self._set_elements, variable, element, self._value(value), self._value(index))
                self.done.add(variable)
                return run
        raise Unfit

    def _total(self, variable: ir.Variable, node: ir.Expr) -> Callable[[], None]:
        operands, type = children(node), variable.type
        at = next(
            (at for at, each in enumerate(operands) if isinstance(each, ir.Read) and each.variable is variable), None
        )
        if at is None or not isinstance(type, Scalar):
            raise Unfit
        combine, start = self._operator(node), self.expressions.value(operands[at])
        others = [self._value(each) for number, each in enumerate(operands) if number != at]
        name = node.operator if isinstance(node, ir.Binary) else getattr(getattr(node, "function", None), "name", "")
        is_sum = name == "+" and type.bits >= 32 and node not in self.expressions.indexing

        def run() -> None:
            total, items = _plain(start()), [self._by_trip(code()) for code in others]
            if is_sum:
                sums = np.empty(
                    (*np.broadcast_shapes(np.shape(total), items[0].shape[:2]), self.trips + 1), typed(0, type).dtype
                )
                sums[..., 0], sums[..., 1:] = typed(total, type), typed(items[0], type)
                total = np.add.accumulate(sums, 2, sums.dtype)[..., -1]
            else:
                for trip in zip(*map(unstack, items), strict=True):
                    total = combine(*trip[:at], total, *trip[at:])
            self.changes[variable] = _plain(total)

        if not others:
            raise Unfit
        return run

    def _set_elements(self, variable: ir.Variable, element: Scalar, value: Code, index: Code) -> None:
        new, items = (
            unstack(typed(self._by_trip(value()), element)),
            self.machine.slots[self.expressions.slot(variable)],
        )
        changed = dict(zip(self._places(variable, items, index()), new, strict=True))
        if len(changed) < self.trips:
            raise Unfit
        self.changes[variable] = tuple([changed.get(at, item) for at, item in enumerate(items)])

    def _places(self, variable: ir.Variable | None, items: Value, index: Number) -> list[int]:
        """For each trip, the element that all lanes mean."""
        index = self._by_trip(index)
        places: list[int] = index.ravel().tolist()
        if items.__class__ is not tuple or index.shape[:2] != (1, 1) or min(places) < 0 or max(places) >= len(items):
            raise Unfit
        if variable is not None and self.indices.setdefault(variable, places) != places:
            raise Unfit
        return places

    def _value(self, node: ir.Expr) -> Code:
        if self._is_fixed(node):
            fixed = self.expressions.value(node)
            return lambda: _lifted(_plain(fixed()))
        match node:
            case ir.Read(variable) if variable in self.own:
                return partial(self.own.__getitem__, variable)
            case ir.Checked(index, count):
                return partial(self._checked, self._value(index), None if node.region else count)
            case ir.Extract(whole, index):
                return self._element(whole, self._value(index))
            case ir.Access(kind="load", shape=None, region=ir.Region() as region, type=Scalar() as type):
                if number_type(type) is not type or (node.alignment and node.alignment.bytes > type.size):
                    raise Unfit
                return partial(self._load, node, region, type, self._value(node.address))
        function, codes = self._operator(node), [self._value(each) for each in children(node)]
        return lambda: _plain(function(*[code() for code in codes]))

    def _operator(self, node: ir.Expr) -> operators.Operator:
        if not isinstance(node, ir.Binary | ir.Unary | ir.Convert) and not isinstance(
            getattr(node, "function", None), Maths
        ):
            raise Unfit
        return self.expressions.operator(node)

    def _element(self, whole: ir.Expr, index: Code) -> Code:
        root = whole
        while isinstance(root, ir.Extract):
            root = root.whole
        if not isinstance(root, ir.Read) or root.variable in self.own or root.variable in self.done:
            raise Unfit
        changing, type = root.variable if root.variable in self.writes else None, root.variable.type
        while isinstance(type, ArrayType):
            type = type.element
        if (element := scalar_of(type)) is None or not (whole is root or self._is_fixed(whole)):
            raise Unfit
        array = self.expressions.value(whole)

        def run() -> Number:
            items = array()
            return stack([_plain(items[at]) for at in self._places(changing, items, index())], element)

        return run

    def _checked(self, index: Code, count: int | None) -> Number:
        number = index()
        if count is not None and (np.min(number) < 0 or np.max(number) >= count):
            raise Unfit
        return number

    def _load(self, node: ir.Access, region: ir.Region, type: Scalar, address: Code) -> Number:
        offsets = np.atleast_3d(typed(address(), S64))
        return _plain(self.expressions.memory.read(node, region, offsets, type, self.machine.mask))

    def _by_trip(self, number: Number) -> Array:
        array = np.atleast_3d(number)
        return array if array.shape[2] > 1 else np.broadcast_to(array, (*array.shape[:2], self.trips))


def sweeper(
    loop: ir.Loop, expressions: Expressions, write: Callable[[ir.Variable, Value], None], steps: int
) -> Callable[[], bool]:
    """What runs the loop whole, if it can, once its start has run. It is charged as if it went trip by trip."""
    machine, sweep, is_possible = expressions.machine, None, expressions.shadow.follows_doubts

    def run() -> bool:
        nonlocal sweep, is_possible
        if not is_possible or machine.mask is False or machine.shape[0] * machine.lanes > MOST_LANES:
            return False
        try:
            sweep = sweep or Sweep(loop, expressions, write)
            return sweep.run(lambda trips: machine.spend(steps * trips, loop.site))
        except (Unfit, Unsupported):
            is_possible = False
            return False

    return run


def _plain(number: Value) -> Any:
    if number.__class__ is Noted or number.__class__ is tuple:
        raise Unfit
    return number


def _lifted(number: Number) -> Number:
    return number[..., None] if np.ndim(number) else number
