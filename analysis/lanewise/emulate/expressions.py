"""Turns expressions into closures over a machine."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from lanewise.emulate import instructions, matrices, operators, shading, tensors, vectors
from lanewise.emulate.accesses import Accesses
from lanewise.emulate.compiler import Compiler
from lanewise.emulate.faults import Stop
from lanewise.emulate.layouts import part_count, size_of
from lanewise.emulate.machine import Code, Machine
from lanewise.emulate.memory import Memory
from lanewise.emulate.numbers import Noted, Number, Unsupported, Value, data_of, select
from lanewise.emulate.shadows import Flaw
from lanewise.emulate.subgroups import Subgroups
from lanewise.ir import functions
from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import DIVISIONS, SHIFTS
from lanewise.ir.pipelines import Step
from lanewise.ir.types import Scalar
from lanewise.ir.walk import children

if TYPE_CHECKING:
    from lanewise.emulate.pipelines.steps import Pipeline


class Expressions(Compiler):
    def __init__(
        self,
        machine: Machine,
        memory: Memory,
        indexing: Mapping[ir.Binary, Scalar],
        statements: Callable[[list[ir.Stmt]], Code],
    ) -> None:
        """`indexing`: the arithmetic that must not overflow."""
        super().__init__(machine, statements)
        self.indexing = indexing
        self.memory = memory
        self.pipeline: Pipeline | None = None
        self._compilers: dict[type, Callable[[Any], Code]] = {
            ir.Const: lambda node: _always(node.value),
            ir.Read: lambda node: partial(machine.slots.__getitem__, self.slot(node.variable)),
            ir.Builtin: self._builtin,
            ir.Argument: lambda node: self._argument(node.name),
            **dict.fromkeys((ir.Binary, ir.Unary, ir.Convert), lambda node: self.apply(self.operator(node), node)),
            ir.Conditional: self._conditional,
            ir.Make: self._make,
            ir.Extract: self._extract,
            ir.Checked: self._checked,
            ir.Opaque: lambda node: self._unknown(node, node.cause),
            ir.Computed: self._computed,
            ir.SubgroupOp: lambda node: self.apply(Subgroups(machine).compile(node), node),
            ir.TensorOp: lambda node: self.apply(tensors.change(machine, node), node),
            ir.Access: Accesses(machine, memory, self.privates, self.value).compile,
            ir.Do: self._do,
        }

    def value(self, node: ir.Expr) -> Code:
        try:
            return self._compilers[node.__class__](node)
        except Unsupported as error:
            if isinstance(node, ir.Access):
                return stopping(Stop(f"it cannot compute {error}", node.site, node))
            return self._unknown(node, str(error))

    def operator(self, node: ir.Expr) -> operators.Operator:
        """Of a `Binary`, a `Unary`, a `Convert` or a node that computes `Maths`."""
        match node:
            case ir.Binary():
                return self._binary(node)
            case ir.Convert(_, source, target):
                return operators.conversion(self.shadow, source, target)
            case ir.Unary(name, type) | ir.Computed(function=functions.Maths(name, type)):
                if len(children(node)) == 2:
                    return operators.binary(self.shadow, name, type)
                return operators.operator(self.shadow, "negate" if name == "-" else name, type)
        raise TypeError(node)

    def _unknown(self, node: ir.Expr, cause: str) -> Code:
        unknown = self.shadow.doubtful(Flaw.UNKNOWN, cause)
        return self.apply(lambda *_: unknown, node)

    def _argument(self, name: str) -> Code:
        given = self.machine.arguments.get(name)
        return _always(self.shadow.doubtful(Flaw.OPEN, name) if given is None else given)

    def _builtin(self, node: ir.Builtin) -> Code:
        machine, program = self.machine, self.machine.program
        if node.name == "group_count":
            return _always(machine.grid[node.axis])
        if node.name == "group_id":
            return lambda: _least(machine.groups[:, node.axis, None])
        index = machine.index
        if node.name == "local_id":
            index = np.unravel_index(index % program.lanes, program.workgroup_size[::-1])[2 - node.axis]
        elif node.name != "local_index":
            index = np.divmod(index, program.subgroup_size)[node.name == "lane"]
        return _always(_least(index))

    def _binary(self, node: ir.Binary) -> operators.Operator:
        function = operators.binary(self.shadow, node.operator, node.type)
        if node.operator in SHIFTS and self.machine.program.dialect.api == "direct3d":
            function = operators.wrapping_shift(self.shadow, node.type, function)
        if node.operator in ("%", "mod") and node.type.kind == "int" and self.machine.program.dialect.api == "vulkan":
            function = operators.without_negatives(self.shadow, node.type, function)
        if node.operator in DIVISIONS and node.type.kind != "float" and self.machine.program.dialect.divides_by_zero:
            function = operators.total_division(self.shadow, node.type, function)
        if node in self.indexing:
            function = operators.watching_overflow(self.shadow, replace(node, type=self.indexing[node]), function)
        return function

    def _conditional(self, node: ir.Conditional) -> Code:
        machine, condition, depth = self.machine, self.value(node.condition), self.depth
        self.depth += 1
        then, otherwise = self.value(node.then), self.value(node.otherwise)
        self.depth = depth
        # A doubtful test only makes the result doubtful, unless a side changes something.
        is_pure = not any(map(_changes_anything, (node.then, node.otherwise)))

        def run() -> Value:
            test = condition()
            flags = data_of(test) if is_pure else machine.certain(test, "a choice", node)
            if flags.__class__ is not np.ndarray:
                result = then() if flags else otherwise()
            else:
                yes, no = machine.split(flags)
                if yes is False or no is False:
                    result = otherwise() if yes is False else then()
                else:
                    result = select(flags, *machine.fork(yes, no, depth, then, otherwise))
            return operators.doubting(self.shadow, test, result)

        return run

    def _make(self, node: ir.Make) -> Code:
        slots = [self.slot(each.variable) for each in node.items if isinstance(each, ir.Read)]
        if len(slots) == len(node.items) > 1:  # PTX lists up to 128 registers.
            return partial(itemgetter(*slots), self.machine.slots)
        return self.apply(lambda *items: items, node)

    def _extract(self, node: ir.Extract) -> Code:
        whole, index = self.value(node.whole), self.value(node.index)
        outside = self.shadow.doubtful(Flaw.UNKNOWN, "an element outside its array")
        table = _table(node.whole)

        def run() -> Value:
            items, at = whole(), index()
            if items.__class__ is not tuple:
                return items
            if at.__class__ is int:
                return items[at] if 0 <= at < len(items) else outside
            if at.__class__ is Noted:
                return operators.doubting(self.shadow, at, pick(items, at.data))
            return pick(items, at)

        def pick(items: tuple[Value, ...], at: Any) -> Value:
            if table is not None and at.__class__ is np.ndarray and at.min() >= 0 and at.max() < len(table):
                return table.take(at)
            return self.by_index(at, lambda number: items[number] if 0 <= number < len(items) else outside, node)

        return run

    def _checked(self, node: ir.Checked) -> Code:
        machine, index, count = self.machine, self.value(node.index), node.count

        def run() -> Value:
            number = index()
            if (number.__class__ is int and 0 <= number < count) or node.region or number.__class__ is Noted:
                return number  # An index that leaves a row of shared memory still has an address.
            is_outside = (number < 0) | (number >= count)
            if np.any(is_outside if machine.mask is None else is_outside & machine.mask):
                raise Stop(f"this index leaves `{node.name}`", node.site, node)
            return number

        return run

    def _do(self, node: ir.Do) -> Code:
        machine, body, result = self.machine, self.statements(node.body), self.value(node.result)

        def run() -> Value:
            body()
            if machine.mask is False and machine.has_given_up:
                return 0
            if machine.mask is False:
                raise Stop("its lanes all end in the middle of an expression")
            return result()

        return run

    def _computed(self, node: ir.Computed) -> Code:
        machine, puns, type = self.machine, self.puns, node.type
        match function := node.function:
            case functions.Maths():
                return self.apply(self.operator(node), node)
            case functions.Bits(holder):
                read = self.guarded(puns.read)
                return self.apply(
                    lambda whole, at: self.by_index(at, lambda n: read(whole, holder, n, type), node), node
                )
            case functions.WithBits():
                return self.apply(self._with_bits(node, function), node)
            case functions.HostFloat(name):
                return self._argument(name)
            case functions.Filled():
                count = part_count(type, machine.program)
                return self.apply(lambda number: (number,) * count, node)
            case functions.Recast():
                return self.apply(matrices.recast(machine, node, function), node)
            case functions.Product():
                return self.apply(matrices.product(machine, node, function), node)
            case functions.VectorProduct():
                return self.apply(vectors.product(self.shadow, node, function), node)
            case functions.Share(matrix):
                return _always(part_count(matrix, machine.program))
            case functions.Coordinates(matrix):
                return _always(matrices.coordinates(machine, matrix))
        if isinstance(function, Step):  # Outside a pipeline, there are only fences and the like.
            return self.pipeline.compile(self, node) if self.pipeline else int
        if isinstance(function, functions.Shading):
            return shading.compile(self, self.memory, node, function)
        return instructions.compile(self, self.memory, node, function)

    def _with_bits(self, node: ir.Computed, function: functions.WithBits) -> Callable[..., Value]:
        program = self.machine.program

        def write(whole: Value, new: Value, offset: int) -> Value:
            if not 0 <= offset <= size_of(node.type, program) - size_of(function.part, program):
                raise Stop(
                    "this store through a cast leaves the variable or the field that it began in", function.site, node
                )
            return self.puns.write(whole, node.type, offset, function.part, new)

        guarded = self.guarded(write)
        return lambda whole, at, new: self.by_index(at, partial(guarded, whole, new), node)


def stopping(stop: Stop) -> Code:
    def run() -> None:
        raise stop

    return run


def _always(value: Value) -> Code:
    return lambda: value


def _least(numbers: Any) -> Number:
    """As a U32, and a scalar if it can be."""
    return int(numbers.flat[0]) if (numbers == numbers.flat[0]).all() else numbers.astype(np.uint32)


def _table(node: ir.Expr) -> Any:
    """A constant array of numbers."""
    items = node.value if isinstance(node, ir.Const) and isinstance(node.value, tuple) else ()
    return np.array(items) if items and all(not isinstance(each, tuple) and each < 1 << 63 for each in items) else None


def _changes_anything(node: ir.Node) -> bool:
    is_change = isinstance(node, ir.Do) or (isinstance(node, ir.Access) and node.kind != "load")
    return is_change or any(map(_changes_anything, children(node)))
