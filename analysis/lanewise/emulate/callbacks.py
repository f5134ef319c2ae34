"""Operations on matrices that call a function of the shader's. The lanes call it together, a slot at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.emulate.compiler import Compiler
from lanewise.emulate.machine import Machine
from lanewise.emulate.matrices import Whole
from lanewise.emulate.numbers import Array, Mask, Number, Unsupported, Value, data_of, parts, rearranged, stack, unstack
from lanewise.ir import nodes as ir
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Reduction
from lanewise.ir.operations import REDUCE_2X2, REDUCE_COLUMN, REDUCE_ROW
from lanewise.ir.types import Matrix


class Caller:
    def __init__(self, compiler: Compiler, callback: ir.Callback | None) -> None:
        if callback is None:
            raise Unsupported("a function that the driver calls")
        self.machine, self.depth = compiler.machine, compiler.depth
        self.slots = list(map(compiler.slot, callback.parameters))
        # As a loop of one trip, its steps are counted.
        trip = ir.Loop(label=ir.Label(), start=[], condition=ZERO, body=callback.body, step=[], test_first=False)
        self.body, self.result = compiler.statements([trip]), compiler.value(callback.result)

    def __call__(self, lanes: Array, *arguments: Value) -> Value:
        """For those of the active lanes that are among `lanes`."""
        machine = self.machine
        for slot, argument in zip(self.slots, arguments, strict=True):
            machine.slots[slot] = argument
        yes, no = machine.split(lanes)
        if yes is False or no is False:
            return 0 if yes is False else self._run()
        return machine.fork(yes, no, self.depth, self._run, int)[0]

    def _run(self) -> Value:
        self.body()
        return self.result()


def per_element(machine: Machine, node: ir.Computed, call: Caller) -> Callable[..., Value]:
    assert isinstance(node.type, Matrix)
    whole = Whole(machine, node.type)
    rows, columns = (unstack(each.astype(np.uint32)) for each in whole.coordinates())
    firsts = whole.firsts()

    def run(*matrices: Value) -> Value:
        machine.require_whole(whole.width, "this operation", node)
        value = tuple(map(call, unstack(firsts), rows, columns, *[parts(each, whole.slots) for each in matrices]))
        return value if firsts.all() else whole.scatter(whole.gather(value))

    return run


def reduction(machine: Machine, node: ir.Computed, function: Reduction, call: Caller) -> Callable[[Value], Value]:
    result, source, mask = node.type, function.source, function.mask
    assert isinstance(result, Matrix)
    before, after = Whole(machine, source), Whole(machine, result)
    if mask == REDUCE_2X2:
        fits = (source.rows, source.columns) == (2 * result.rows, 2 * result.columns)
    else:
        fits = mask in (REDUCE_ROW, REDUCE_COLUMN, REDUCE_ROW | REDUCE_COLUMN)
        fits &= (mask != REDUCE_ROW or source.rows == result.rows) and (
            mask != REDUCE_COLUMN or source.columns == result.columns
        )
    if not fits or source.scope is not result.scope:
        raise Unsupported("a reduction between matrices that do not fit each other")

    def combine(left: Number, right: Number) -> Number:
        """Their elements are dealt out to the lanes of each scope."""
        shape = data_of(left).shape[2:]
        count = int(np.prod(shape))
        turns = np.arange(-(-count // before.width) * before.width).reshape(-1, before.width).T

        def dealt(array: Array) -> Any:
            return array.reshape(*array.shape[:2], -1).take(turns % count, 2).reshape(len(array), machine.lanes, -1)

        def collected(array: Array) -> Any:
            array = np.broadcast_to(array, (len(array), machine.lanes, turns.shape[1]))
            by_turn = array.reshape(len(array), -1, *turns.shape).swapaxes(2, 3)
            return by_turn.reshape(*by_turn.shape[:2], -1)[..., :count].reshape(*by_turn.shape[:2], *shape)

        busy: Mask = unstack((turns < count)[machine.index % before.width])
        numbers = map(call, busy, unstack(rearranged(left, dealt)), unstack(rearranged(right, dealt)))
        return rearranged(stack(list(numbers), source.component), collected)

    def pairs(whole: Number) -> Number:
        """Neighbours along the last axis."""
        return combine(rearranged(whole, lambda all: all[..., :-1:2]), rearranged(whole, lambda all: all[..., 1::2]))

    def folded(whole: Number, count: int) -> Number:
        """Along the last axis, which is that long."""
        if count == 1:
            return whole
        total = folded(pairs(whole), count // 2)
        return combine(total, rearranged(whole, lambda all: all[..., -1:])) if count % 2 else total

    def run(value: Value) -> Value:
        machine.require_whole(before.width, "this reduction", node)
        whole = before.gather(value)
        for bit, count in (REDUCE_ROW, source.columns), (REDUCE_COLUMN, source.rows):
            whole = pairs(whole) if mask == REDUCE_2X2 else folded(whole, count) if mask & bit else whole
            whole = rearranged(whole, np.matrix_transpose)
        shape = result.rows, result.columns
        return after.scatter(rearranged(whole, lambda all: np.broadcast_to(all, (*all.shape[:2], *shape))))

    return run
