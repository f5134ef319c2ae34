"""Turns expressions into closures over a machine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import bounds, wrap
from lanewise.ir.bitfields import narrow_read
from lanewise.ir.types import S64
from lanewise.simulate.accesses import Accesses
from lanewise.simulate.algebra import held_type
from lanewise.simulate.bounds import checked, nonzero
from lanewise.simulate.branches import branch_of, fork
from lanewise.simulate.floats import hold_float
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import operands_of
from lanewise.simulate.subgroups import Subgroups
from lanewise.simulate.tensors import change_tensor
from lanewise.simulate.terms import Origin, Source, Table, Term, Value, terms_in
from lanewise.simulate.world import World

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
        self.accesses = Accesses(machine, self.value, self.effects)
        self.subgroups = Subgroups(machine)
        self._nonnull = Table("", self._is_nonnull)
        self._compilers: dict[type, Callable[[Any], Code]] = {
            ir.Const: self._fixed,
            ir.Builtin: self._fixed,
            ir.Argument: self._fixed,
            ir.Read: self._read,
            ir.Binary: self._binary,
            ir.Unary: self._unary,
            ir.Convert: lambda node: self._apply_unary(self.algebra.convert(node.source, node.target), node.operand),
            ir.Extract: lambda node: self._apply(self.algebra.extract, node.whole, node.index),
            ir.Make: lambda node: self.values(node.items),
            ir.Conditional: lambda node: self._conditional(node, self.value),
            ir.Checked: lambda node: checked(
                machine, self.accesses.judge, self.accesses.reaches, node, self.value(node.index)
            ),
            ir.Access: lambda node: self.accesses.compile(node, wanted=True),
            ir.Opaque: self._opaque,
            ir.Computed: self._opaque,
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
        if kind is ir.Binary and node in self.units:
            return [*self.effects(node.left), nonzero(self.machine, node, self.value(node.right))]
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
            return self.algebra.input(node.name, Origin.ARGUMENT, bounds(held_type(node.type)))
        return None

    def _fixed(self, node: ir.Expr) -> Code:
        value = self._constant(node)
        return lambda: value

    def _builtin(self, node: ir.Builtin) -> Value:
        program, axis = self.machine.program, "xyz"[node.axis]
        if node.name == "group_count" and (count := program.grid[node.axis]):
            return count
        if node.name in ("group_id", "group_count"):
            if node.name == "group_id":
                last = (program.grid[node.axis] or MAX_GROUPS) - 1
                term = self.algebra.input(f"workgroup {axis}", Origin.GROUP_ID, (0, last))
            else:
                term = self.algebra.input(f"workgroups in {axis}", Origin.GROUP_COUNT, (1, MAX_GROUPS))
            assert term.input
            term.input.axis = node.axis
            return term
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
            family = self.algebra.family(f"{subject} is changed through a pointer")
            return lambda: self.algebra.fresh(family)
        return lambda: slots[slot]

    def _binary(self, node: ir.Binary) -> Code:
        table = self.algebra.binary(node.operator, node.type)
        if node not in self.units:
            return self._apply(table, node.left, node.right)
        dividend, divisor = self.value(node.left), nonzero(self.machine, node, self.value(node.right))
        return lambda: table[dividend(), divisor()]

    def _unary(self, node: ir.Unary) -> Code:
        table = self._nonnull if node.operator == "nonnull" else self.algebra.unary(node.operator, node.type)
        return self._apply_unary(table, node.operand)

    def _is_nonnull(self, pointer: Any) -> Any:
        """A pointer that the host passes may be null, and so may one that is made from it."""
        algebra = self.algebra
        if isinstance(pointer, Term) and pointer.table is algebra.select:
            test, then, otherwise = pointer.operands
            return algebra.select[test, self._nonnull[then,], self._nonnull[otherwise,]]
        value = World(0, {}, lane=0)[pointer] if not isinstance(pointer, tuple) else 0
        region = self.machine.program.memory.find(value) if value else None
        if region is not None and region.nullable:
            return algebra.binary("!=", S64)[algebra.input(region.name, Origin.POINTER, (0, 1), region), 0]
        return 1 if region is not None else algebra.binary("!=", S64)[pointer, 0]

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
        branch = branch_of(machine.relevance, unit) if unit.arms[0].kept or unit.arms[1].kept else None

        def run() -> Any:
            test = condition()
            if test.__class__ is int:
                return then() if test else otherwise()
            if branch is None:
                return select[test, then(), otherwise()]
            return select[(test, *fork(machine, test, branch, unit.depth + 1, then, otherwise))]

        return run

    def _opaque(self, node: ir.Opaque) -> Code:
        if (shifted := narrow_read(node)) is not None:
            return self.value(shifted)
        algebra, operands = self.algebra, self.values(node.operands)
        source = Source.MISSING if node.undefined else Source.COMPUTED
        family = algebra.family(node.cause, source, node)
        if node.varying:
            return lambda: algebra.fresh(family, operands())

        def run() -> Any:
            values = operands()
            # A function of known values is not ours to choose, so it is treated like data that may vary.
            fixed = values and not terms_in(values)
            return algebra.data[family, values, algebra.varying if fixed else 0]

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
