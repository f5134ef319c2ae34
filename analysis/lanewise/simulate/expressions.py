"""Turns expressions into closures over a machine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import bounds, wrap
from lanewise.ir.types import S64
from lanewise.simulate.accesses import Accesses
from lanewise.simulate.algebra import held_type
from lanewise.simulate.branches import Branch, branch_of, fork
from lanewise.simulate.floats import hold_float
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import operands_of
from lanewise.simulate.strays import checked
from lanewise.simulate.subgroups import Subgroups
from lanewise.simulate.tensors import change_tensor
from lanewise.simulate.terms import Origin, Table, Term, Value, terms_in

MAX_GROUPS = (1 << 31) - 1


def nothing() -> int:
    return 0


def in_order(codes: list[Code]) -> Code:
    if len(codes) <= 1:
        return codes[0] if codes else nothing

    def run() -> None:
        for code in codes:
            code()

    return run


class Expressions:
    def __init__(self, machine: Machine, statements: Callable[[list[ir.Stmt]], list[Code]]) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.units = machine.relevance.units
        self.statements = statements
        self.branches: list[Branch] = []
        self.accesses = Accesses(machine, self.value, self.effects)
        self.subgroups = Subgroups(machine)
        self._inputs: dict[str, Term] = {}
        self._compilers: dict[type, Callable[[Any], Code]] = {
            ir.Const: self._fixed,
            ir.Builtin: self._fixed,
            ir.Argument: self._fixed,
            ir.Read: self._read,
            ir.Binary: lambda node: self._apply(self.algebra.binary(node.operator, node.type), node.left, node.right),
            ir.Unary: lambda node: self._apply_unary(self.algebra.unary(node.operator, node.type), node.operand),
            ir.Convert: lambda node: self._apply_unary(self.algebra.convert(node.source, node.target), node.operand),
            ir.Extract: lambda node: self._apply(self.algebra.extract, node.whole, node.index),
            ir.Make: lambda node: self.values(node.items),
            ir.Conditional: lambda node: self._conditional(node, self.value),
            ir.Checked: lambda node: checked(machine, self.accesses.judge, node, self.value(node.index)),
            ir.Access: lambda node: self.accesses.compile(node, wanted=True),
            ir.Opaque: self._opaque,
            ir.SubgroupOp: self._subgroup,
            ir.TensorOp: self._tensor,
            ir.Do: lambda node: self._after(self.statements(node.body), self.value(node.result)),
        }

    def value(self, node: ir.Expr) -> Code:
        return self._compilers[node.__class__](node)

    def values(self, nodes: tuple[ir.Expr, ...]) -> Code:
        codes = [self.value(node) for node in nodes]
        return lambda: tuple([code() for code in codes])

    def effects(self, node: Any) -> list[Code]:
        """What must run although nobody needs the value."""
        kind = node.__class__
        if kind is ir.Read or kind is ir.Const or node is None:
            return []
        if kind is ir.Do:
            return [*self.statements(node.body), *self.effects(node.result)]
        if kind is ir.Access or kind is ir.Conditional or kind is ir.Checked:
            if node not in self.units or not self.units[node].kept:
                return []
            if kind is ir.Access:
                return [self.accesses.compile(node, wanted=False)]
            return [self.value(node) if kind is ir.Checked else self._conditional(node, self._for_effects)]
        return [code for operand in operands_of(node) for code in self.effects(operand)]

    def _for_effects(self, node: ir.Expr) -> Code:
        return self._after(self.effects(node), nothing)

    @staticmethod
    def _after(effects: list[Code], result: Code) -> Code:
        if not effects:
            return result

        def run() -> Any:
            for effect in effects:
                effect()
            return result()

        return run

    def _constant(self, node: Any) -> Value | None:
        """The value, if it is the same at every execution."""
        kind = node.__class__
        if kind is ir.Const:
            return _held(node.value)
        if kind is ir.Builtin:
            return self._builtin(node)
        if kind is ir.Argument:
            return self._input(node.name, Origin.ARGUMENT, bounds(held_type(node.type)))
        return None

    def _fixed(self, node: ir.Expr) -> Code:
        value = self._constant(node)
        return lambda: value

    def _input(self, name: str, origin: Origin, limits: tuple[int, int]) -> Term:
        if name not in self._inputs:
            self._inputs[name] = self.algebra.input(name, origin, limits)
        return self._inputs[name]

    def _builtin(self, node: ir.Builtin) -> Value:
        program, axis = self.machine.program, "xyz"[node.axis]
        if node.name == "group_id":
            return self._input(f"workgroup {axis}", Origin.GROUP_ID, (0, MAX_GROUPS))
        if node.name == "group_count":
            return self._input(f"workgroups in {axis}", Origin.GROUP_COUNT, (1, MAX_GROUPS))
        index = np.arange(program.lanes)
        if node.name == "local_id":
            return self.algebra.pack(np.unravel_index(index, program.workgroup_size[::-1])[2 - node.axis])
        if node.name == "local_index":
            return self.algebra.index
        return self.subgroups.lane if node.name == "lane" else self.subgroups.number

    def _slot(self, node: Any) -> int | None:
        return self.machine.slot(node.variable) if node.__class__ is ir.Read and not node.variable.escaped else None

    def _read(self, node: ir.Read) -> Code:
        slots, slot = self.machine.slots, self._slot(node)
        if slot is None:
            subject = f"`{node.variable.name}`, which" if node.variable.name else "an object that"
            return lambda: self.algebra.fresh(f"{subject} is changed through a pointer")
        return lambda: slots[slot]

    def _apply(self, table: Table, left: ir.Expr, right: ir.Expr) -> Code:
        # Most operands are variables and constants. Reading them in place halves the calls that a run makes.
        slots, first_slot, second_slot = self.machine.slots, self._slot(left), self._slot(right)
        constant = self._constant(right)
        if first_slot is not None and constant is not None:
            return lambda: table[slots[first_slot], constant]
        if first_slot is not None and second_slot is not None:
            return lambda: table[slots[first_slot], slots[second_slot]]
        first = self.value(left)
        if constant is not None:
            return lambda: table[first(), constant]
        if second_slot is not None:
            return lambda: table[first(), slots[second_slot]]
        second = self.value(right)
        return lambda: table[first(), second()]

    def _apply_unary(self, table: Table | None, operand: ir.Expr) -> Code:
        code = self.value(operand)
        return code if table is None else lambda: table[code(),]

    def _conditional(self, node: ir.Conditional, compile_arm: Callable[[ir.Expr], Code]) -> Code:
        machine, select, unit = self.machine, self.algebra.select, self.units[node]
        condition, then, otherwise = self.value(node.condition), compile_arm(node.then), compile_arm(node.otherwise)
        branch = branch_of(machine, unit) if unit.arms[0].kept or unit.arms[1].kept else None
        if branch is not None:
            self.branches.append(branch)

        def run() -> Any:
            test = condition()
            if test.__class__ is int:
                return then() if test else otherwise()
            if branch is None:
                return select[test, then(), otherwise()]
            return select[(test, *fork(machine, test, branch, unit.depth + 1, then, otherwise))]

        return run

    def _opaque(self, node: ir.Opaque) -> Code:
        algebra, operands = self.algebra, self.values(node.operands)
        if node.varying:
            return self._after([operands], lambda: algebra.fresh(node.cause))

        def run() -> Any:
            values = operands()
            # A function of known values is not ours to choose, so it is treated like data that may vary.
            fixed = values and not terms_in(values)
            return algebra.data[node.cause, node, values, algebra.index if fixed else 0]

        return run

    def _subgroup(self, node: ir.SubgroupOp) -> Code:
        operands = self.values(node.operands)
        return lambda: self.subgroups.exchange(node, operands())

    def _tensor(self, node: ir.TensorOp) -> Code:
        operands = self.values(node.operands)
        return lambda: change_tensor(self.algebra, node.operator, operands())


def _held(constant: ir.Constant) -> Value:
    if isinstance(constant, tuple):
        return tuple(map(_held, constant))
    if isinstance(constant, float):
        return hold_float(constant)
    return wrap(constant, S64) if constant >> 63 else int(constant)
