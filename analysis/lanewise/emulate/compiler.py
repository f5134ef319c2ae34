"""What turning any one kind of node into a closure needs: the slots of variables, and closures for its operands."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.emulate.bits import Puns
from lanewise.emulate.machine import Code, Machine
from lanewise.emulate.numbers import Number, Unsupported, Value, select
from lanewise.emulate.privates import Privates
from lanewise.emulate.shadows import Flaw
from lanewise.ir import nodes as ir
from lanewise.ir.walk import children


class Compiler:
    def __init__(self, machine: Machine, statements: Callable[[list[ir.Stmt]], Code]) -> None:
        self.machine = machine
        self.shadow = machine.shadow
        self.statements = statements
        self.depth = 0  # Of the scope that is being compiled.
        self.slots: dict[ir.Variable, int] = {}
        self.puns = Puns(machine.program, machine.shadow)
        self.privates = Privates(machine, self.puns, self.slot)

    def value(self, node: ir.Expr) -> Code:
        """`Expressions` knows every kind."""
        raise NotImplementedError

    def slot(self, variable: ir.Variable) -> int:
        if variable not in self.slots:
            self.slots[variable] = len(self.slots)
            self.machine.slots.append(self.shadow.doubtful(Flaw.UNKNOWN, f"`{variable.name}`"))
        return self.slots[variable]

    def by_index(self, index: Number, at: Callable[[int], Value], node: ir.Node) -> Value:
        """For each lane, what `at` gives for its index."""
        if index.__class__ is int:
            return at(index)
        index, mask = np.asarray(self.machine.certain(index, "an index", node)), self.machine.mask
        first, *others = np.unique(index if mask is None else np.extract(*np.broadcast_arrays(mask, index))).tolist()
        self.machine.spend(4 * len(others), getattr(node, "site", None))
        result = at(int(first))
        for number in others:
            result = select(index == number, at(int(number)), result)
        return result

    def apply(self, function: Callable[..., Value], node: ir.Expr) -> Code:
        codes = [self.value(each) for each in children(node)]
        if len(codes) == 1:
            (only,) = codes
            return lambda: function(only())
        if len(codes) == 2:
            first, second = codes
            return lambda: function(first(), second())
        return lambda: function(*[code() for code in codes])

    def guarded(self, function: Callable[..., Value]) -> Callable[..., Value]:
        def run(*operands: Any) -> Value:
            try:
                return function(*operands)
            except Unsupported as error:
                return self.shadow.doubtful(Flaw.UNKNOWN, str(error))

        return run
