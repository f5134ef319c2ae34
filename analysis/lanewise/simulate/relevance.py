"""Which parts of a program can affect an address, a barrier or an operation, and what each part holds.

Most of a kernel is arithmetic on data. Leaving it out is the largest saving that the simulator makes.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import lcm
from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.addresses import SHARED_SHIFT
from lanewise.ir.arithmetic import DIVISIONS
from lanewise.ir.operations import is_probe
from lanewise.ir.program import Program
from lanewise.ir.types import Scalar, Scope
from lanewise.ir.walk import shape_operands

SHARED, BARRIER, GLOBAL, OPERATION, CHECK, DIVISOR, BRANCH = (1 << bit for bit in range(7))
MAX_ODD_TILE_FACTOR = 105
_NONE: frozenset[Any] = frozenset()


class Unit:
    """A statement, an arm, or an expression that has effects of its own."""

    __slots__ = (
        "arms", "depth", "escapes", "first", "holds", "kept", "last", "node", "parent", "reads", "value_reads",
        "weight", "writes",
    )  # fmt: skip

    def __init__(self, node: Any, parent: "Unit | None", number: int, depth: int) -> None:
        self.node = node
        self.parent = parent
        self.first = self.last = number  # The units within it are those numbered in between.
        self.depth = depth  # Scopes around it.
        self.reads: list[Any] = []  # What it needs in order to run.
        self.value_reads: list[Any] = []  # What it needs further if the value that it writes matters.
        self.kept = False
        self.holds = 0
        self.weight = 1
        self.arms: tuple[Unit, ...] = ()
        self.escapes: frozenset[ir.Label] = _NONE  # Outer constructs that it may leave.
        self.writes: frozenset[ir.Variable] = _NONE  # Outer variables that matter and that it may change.

    def encloses(self, other: "Unit") -> bool:
        return self.first <= other.first <= self.last


class Relevance:
    def __init__(
        self,
        program: Program,
        stored_values: Iterable[ir.Access] = (),
        whole_with: Iterable[ir.Variable] | None = None,
        *,
        only_probes: bool = False,
    ) -> None:
        """`stored_values`: the stores whose values someone needs to know.

        `whole_with`: leave no statement out, and compute these variables too.
        `only_probes`: nobody asks about accesses.
        """
        self.program = program
        self.units: dict[ir.Node, Unit] = {}
        self.order: list[Unit] = []
        self.needed: set[Any] = set()  # Variables, shared regions, and writes whose values matter.
        self.depths: dict[ir.Variable, int] = {}
        self.odd_tile_factor = 1
        self.writers: defaultdict[Any, list[Unit]] = defaultdict(list)
        self.leaves: defaultdict[ir.Label, list[Unit]] = defaultdict(list)
        self._roots: list[Unit] = []
        self.root = self._unit(None, None, 0)
        self.constructs = {program.exit: self.root}
        self._statements(program.body, self.root, 0)
        for size in program.workgroup_size:
            self._note_tile(size)
        self.targets = self._pointer_targets()
        more = () if whole_with is None else (*self.order, *whole_with)
        roots = filter(_bears_on_probes, self._roots) if only_probes else self._roots
        self._keep([self.root, *roots, *self.leaves[program.exit], *more], stored_values)
        self._summarise()

    def shared_targets(self, access: ir.Access) -> frozenset[ir.Region]:
        if access.region is None:
            return self.targets.get(access, frozenset())
        return frozenset([access.region] if access.region.space is ir.Space.SHARED else [])

    def spin_loops(self) -> list[ir.Loop]:
        """Those that do nothing but wait for another lane to change a shared flag or lock."""
        loops = [unit for unit in self.order if unit.kept and unit.node.__class__ is ir.Loop]
        found = []
        for loop in (unit for unit in loops if unit.holds & SHARED and not unit.holds & BARRIER and not unit.writes):
            inside = [unit for unit in self.order[loop.first : loop.last + 1] if unit.kept]
            used = (
                read
                for unit in inside
                for read in (*unit.reads, *(unit.value_reads if unit.node in self.needed else ()))
            )
            if any(is_poll(read.node) for read in used if isinstance(read, Unit) and read.holds & SHARED):
                found.append(loop.node)
        return found

    def _unit(self, node: Any, parent: Unit | None, depth: int) -> Unit:
        unit = Unit(node, parent, len(self.order), depth)
        self.order.append(unit)
        if node is not None:
            self.units[node] = unit
        return unit

    def _statements(self, statements: list[ir.Stmt], parent: Unit, depth: int) -> None:
        for statement in statements:
            node: Any = statement
            kind = node.__class__
            unit = self._unit(node, parent, depth)
            if kind is ir.Declare or kind is ir.Assign:
                if kind is ir.Declare:
                    self.depths[node.variable] = min(depth, self.depths.get(node.variable, depth))
                self.writers[node.variable].append(unit)
                for value in (node.value, *node.path) if kind is ir.Assign else (node.value,):
                    self._expression(value, unit, unit.value_reads)
            elif kind is ir.Evaluate:
                self._expression(node.value, unit, [])
            elif kind is ir.If:
                self._expression(node.condition, unit, unit.reads)
                unit.arms = (self._arm(node.then, unit), self._arm(node.otherwise, unit))
            elif kind is ir.Block:
                self.constructs[node.label] = unit
                self._statements(node.body, unit, depth + 1)
            elif kind is ir.Loop:
                self._loop(node, unit)
            elif kind is ir.Leave:
                self.leaves[node.label].append(unit)
            else:
                self._event(node, unit)

    def _arm(self, statements: list[ir.Stmt], parent: Unit) -> Unit:
        arm = self._unit(None, parent, parent.depth + 1)
        self._statements(statements, arm, arm.depth)
        return arm

    def _loop(self, node: ir.Loop, unit: Unit) -> None:
        self.constructs[node.label] = unit
        self._statements(node.start, unit, unit.depth + 1)
        test = self._unit(None, unit, unit.depth + 1)
        self._expression(node.condition, test, unit.reads)
        unit.arms = (test, self._arm([*node.body, *node.step], unit))
        for step in () if self.program.launch.is_pipelined else node.step:  # There, 132 is a count of SMs.
            value = step.value if isinstance(step, ir.Assign) else None
            if isinstance(value, ir.Binary) and isinstance(value.right, ir.Const):
                self._note_tile(value.right.value)

    def _event(self, node: Any, unit: Unit) -> None:
        self._roots.append(unit)
        operands: Iterable[ir.Expr | None] = ()
        if isinstance(node, ir.Barrier):
            unit.holds = SHARED | (BARRIER if node.waits > Scope.LANE else 0)
            operands = (node.participants, node.name)
        elif isinstance(node, ir.Operation):
            unit.holds, operands = OPERATION, node.operands
        elif isinstance(node, ir.Assume):
            unit.holds, operands = OPERATION, (node.condition,)
        elif isinstance(node, ir.Unmodelled):
            unit.holds = SHARED if node.anything or node.synchronizes else 0
            operands = node.pointers
        else:
            unit.holds = SHARED
            operands = (node.pending,) if isinstance(node, ir.WaitCopies) else ()
        for operand in operands:
            self._expression(operand, unit, unit.reads)

    def _expression(self, node: Any, unit: Unit, reads: list[Any]) -> None:
        """Adds to `reads` what the value needs."""
        kind = node.__class__
        if kind is ir.Read:
            reads.append(node.variable)
        elif kind is ir.Const:
            if node.defaults or (node.value.__class__ is int and node.value >> SHARED_SHIFT - 1):
                reads.append(node)
        elif kind is ir.Binary:
            self._expression(node.left, unit, reads)
            if node.operator in DIVISIONS and _may_divide_by_zero(node):
                self._check(node, node.right, unit, reads)
            else:
                self._expression(node.right, unit, reads)
            if node.operator == "/" and node.right.__class__ is ir.Const:
                self._note_tile(node.right.value)
        elif kind is ir.Convert or kind is ir.Unary:
            self._expression(node.operand, unit, reads)
        elif kind is ir.Builtin or kind is ir.Argument:
            reads.append(node)
        elif kind is ir.Access:
            self._access(node, self._unit(node, unit, unit.depth), reads)
        elif kind is ir.Do:
            self._statements(node.body, unit, unit.depth)
            self._expression(node.result, unit, reads)
        elif kind is ir.Checked:
            if not (isinstance(node.index, ir.Const) and node.index.value in range(node.count)):
                self._check(node, node.index, unit, reads)
        elif kind is ir.Conditional:
            choice = self._unit(node, unit, unit.depth)
            self._expression(node.condition, choice, choice.reads)
            for value in (node.then, node.otherwise):
                arm = self._unit(None, choice, unit.depth + 1)
                choice.arms += (arm,)
                self._expression(value, arm, reads)
            reads.append(choice)
        else:
            for operand in operands_of(node):
                self._expression(operand, unit, reads)

    def _check(self, node: ir.Node, operand: ir.Expr, unit: Unit, reads: list[Any]) -> None:
        check = self._unit(node, unit, unit.depth)
        check.holds = CHECK if isinstance(node, ir.Checked) else DIVISOR
        self._roots.append(check)
        self._expression(operand, check, check.reads)
        reads += check.reads

    def _access(self, node: ir.Access, unit: Unit, reads: list[Any]) -> None:
        region = node.region
        if region is None or region.space is not ir.Space.CONSTANT:
            self._roots.append(unit)
            unit.holds = SHARED if region and region.space is ir.Space.SHARED else GLOBAL
        for operand in (node.address, *shape_operands(node)):
            self._expression(operand, unit, unit.reads)
        self._expression(node.value, unit, unit.value_reads)
        reads.append(unit)
        if is_flag(node):
            if node.kind == "load":
                reads.append(region)
            else:
                self.writers[region].append(unit)

    def _note_tile(self, size: object) -> None:
        if isinstance(size, int) and size > 0:
            factor = lcm(self.odd_tile_factor, size // (size & -size))
            # A small odd divisor on its own is more often a ring's length than a tile.
            if factor <= MAX_ODD_TILE_FACTOR and size % 4 == 0:
                self.odd_tile_factor = factor

    def _pointer_targets(self) -> dict[Any, frozenset[ir.Region]]:
        """The shared regions that each pointer, and each access through one, may reach."""
        targets: dict[Any, frozenset[ir.Region]] = {}
        users = [
            unit
            for unit in self._roots
            if isinstance(unit.node, ir.Unmodelled) or (isinstance(unit.node, ir.Access) and unit.node.region is None)
        ]
        if not users or not self.program.memory.shared:
            return targets
        flows = [(name, unit.value_reads) for name, units in self.writers.items() for unit in units]
        readers: defaultdict[Any, list[Any]] = defaultdict(list)
        for name, reads in (*flows, *((unit.node, unit.reads) for unit in users)):
            for read in reads:
                readers[read].append(name)
        stack: list[Any] = []
        for read in readers:
            if isinstance(read, ir.Const) and isinstance(read.value, int):
                region = self.program.memory.find(read.value)
                if region and region.space is ir.Space.SHARED and abs(read.value - region.base) <= 1 << 20:
                    targets[read] = frozenset([region])
                    stack.append(read)
        while stack:
            source = stack.pop()
            for name in readers.get(source, ()):
                if not targets[source] <= (known := targets.get(name, frozenset())):
                    targets[name] = known | targets[source]
                    stack.append(name)
        for unit in users:
            if unit.node in targets:
                unit.holds = SHARED
        return targets

    def _keep(self, stack: list[Any], stored_values: Iterable[ir.Access]) -> None:
        for access in stored_values:
            self.needed.add(access)
            stack += self.units[access].value_reads
        while stack:
            item = stack.pop()
            if item.__class__ is Unit:
                if not item.kept:
                    item.kept = True
                    stack += item.reads
                    if item.parent is not None:
                        stack.append(item.parent)
                    if isinstance(item.node, ir.Block | ir.Loop):
                        stack += self.leaves.get(item.node.label, ())
            elif item not in self.needed:
                self.needed.add(item)
                if item.__class__ is ir.Variable and item.escaped:
                    continue
                for writer in self.writers.get(item, ()):
                    self.needed.add(writer.node)
                    stack += (writer, *writer.value_reads)

    def _summarise(self) -> None:
        for unit in reversed(self.order):
            parent, node = unit.parent, unit.node
            if parent is not None and unit.last > parent.last:
                parent.last = unit.last
            if parent is None or not unit.kept:
                continue
            kind = node.__class__
            if kind is ir.Leave:
                unit.escapes = frozenset([node.label])
            elif kind is ir.Assign and node in self.needed:
                unit.writes |= {node.variable}
            elif kind is ir.If:
                unit.holds |= BRANCH
            elif kind is ir.Block or kind is ir.Loop:
                unit.escapes -= {node.label}
            parent.holds |= unit.holds
            parent.weight += unit.weight
            if unit.escapes:
                parent.escapes |= unit.escapes
            if unit.writes:
                inner = kind is ir.If or kind is ir.Block or kind is ir.Loop
                parent.writes |= {v for v in unit.writes if not inner or self.depths.get(v, 0) <= unit.depth}


def _bears_on_probes(unit: Unit) -> bool:
    """A barrier makes a test on data uniform."""
    node = unit.node
    return isinstance(node, ir.Barrier | ir.Assume | ir.Unmodelled) or is_probe(node)


def _may_divide_by_zero(node: ir.Binary) -> bool:
    """By a value that the source or the settings give. An argument is the host's to keep from zero."""
    is_safe = isinstance(node.right, ir.Argument) or (isinstance(node.right, ir.Const) and node.right.value != 0)
    return node.type.kind != "float" and node.site is not None and not is_safe


def is_poll(node: object) -> bool:
    """A read that is meant to see what other lanes write meanwhile."""
    return isinstance(node, ir.Access) and (node.kind == "atomic" or (node.kind == "load" and node.volatile))


def is_flag(access: ir.Access) -> bool:
    """A shared integer, which one lane may set to steer all the others."""
    shared = access.region is not None and access.region.space is ir.Space.SHARED
    return shared and access.shape is None and isinstance(access.type, Scalar) and access.type.kind != "float"


def operands_of(node: object) -> tuple[ir.Expr, ...]:
    """Of an expression that has no effects of its own."""
    match node:
        case ir.Binary():
            return node.left, node.right
        case ir.Unary() | ir.Convert():
            return (node.operand,)
        case ir.Extract():
            return node.whole, node.index
        case ir.Make():
            return node.items
        case ir.Opaque() | ir.SubgroupOp() | ir.TensorOp():
            return node.operands
    return ()
