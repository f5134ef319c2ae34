"""Turns statements into closures over a machine."""

from collections.abc import Callable
from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.types import S64, Array, Record, Scope, Type, Vector
from lanewise.simulate.branches import branch_of, fork
from lanewise.simulate.expressions import Expressions, in_order
from lanewise.simulate.lanes import Lanes, spread
from lanewise.simulate.loops import LoopRunner
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.terms import Table, Term, Value, terms_in
from lanewise.simulate.trace import SKIPPED, TAKEN, Arrival, Copies, Decision, Executed

MAX_TRACKED_ELEMENTS = 1024
STEPS_AN_ELEMENT = 4  # Of an array that only some lanes write, or at places that differ.


class RuledOut(Exception):
    """The world breaks an assumption."""


class Statements:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.relevance = machine.relevance
        self.expressions = Expressions(machine, self.each)
        self._compilers: dict[type, Callable[[Any], Code]] = {
            ir.Declare: self._write,
            ir.Assign: self._write,
            ir.Evaluate: lambda node: in_order(self.expressions.effects(node.value)),
            ir.If: self._if,
            ir.Block: self._block,
            ir.Loop: self._loop,
            ir.Leave: self._leave,
            ir.Barrier: self._barrier,
            ir.CommitCopies: self._copies,
            ir.WaitCopies: self._copies,
            ir.Operation: self._operation,
            ir.Assume: self._assume,
            ir.Unmodelled: self._unmodelled,
        }

    def each(self, nodes: list[ir.Stmt]) -> list[Code]:
        units = self.relevance.units
        return [self._compilers[node.__class__](node) for node in nodes if units[node].kept]

    def sequence(self, nodes: list[ir.Stmt]) -> Code:
        machine, codes = self.machine, self.each(nodes)
        if not any(self.relevance.units[node].escapes for node in nodes[:-1]):
            return in_order(codes)

        def run() -> None:
            for code in codes:
                code()
                if not machine.mask:
                    return

        return run

    def _write(self, node: ir.Declare | ir.Assign) -> Code:
        machine, expressions = self.machine, self.expressions
        path = node.path if isinstance(node, ir.Assign) else ()
        if node not in self.relevance.needed:
            return in_order([code for part in (node.value, *path) for code in expressions.effects(part)])
        slots, slot, unset = machine.slots, machine.slot(node.variable), self.algebra.unset
        value = (lambda: unset) if node.value is None else expressions.value(node.value)
        depth, indices = self.relevance.depths.get(node.variable, 0), expressions.values(path)

        def declare() -> None:
            slots[slot] = value()

        def assign() -> None:
            new = value()
            if path:
                where = indices()
                new = self._replace(slots[slot], node.variable.type, where, new)
                if new.__class__ is tuple and (depth < machine.fence or where[0].__class__ is not int):
                    machine.meter.steps += STEPS_AN_ELEMENT * len(new)
            slots[slot] = new if depth >= machine.fence else machine.blend(new, slots[slot], depth)

        return declare if isinstance(node, ir.Declare) else assign

    def _replace(self, whole: Value, type: Type | None, path: tuple[Any, ...], new: Value) -> Any:
        if not path:
            return new
        algebra, index = self.algebra, path[0]
        length = len(type.fields) if isinstance(type, Record) else type.count if isinstance(type, Array | Vector) else 0
        # A write that data may skip cannot make any of a lost array known again.
        stays_lost = self.machine.maybe is not None and algebra.is_lost(whole, length or 0)
        if stays_lost or not length or length > MAX_TRACKED_ELEMENTS or not isinstance(index, int | Lanes):
            return algebra.unknown(
                "an element written at a place that we cannot follow", path, whole, new, algebra.varying
            )
        parts = list(algebra.parts(whole, length))
        for number in [index] if isinstance(index, int) else sorted(set(spread(index, algebra.lanes).tolist())):
            if 0 <= number < length:
                inner = type.fields[number].type if isinstance(type, Record) else getattr(type, "element", None)
                changed = self._replace(parts[number], inner, path[1:], new)
                parts[number] = algebra.select[algebra.binary("==", S64)[index, number], changed, parts[number]]
        return tuple(parts)

    def _if(self, node: ir.If) -> Code:
        machine, unit = self.machine, self.relevance.units[node]
        condition, branch = self.expressions.value(node.condition), branch_of(self.relevance, unit)
        then, otherwise, depth = self.sequence(node.then), self.sequence(node.otherwise), unit.depth + 1

        def run() -> None:
            test = condition()
            if test.__class__ is not int:
                fork(machine, test, branch, depth, then, otherwise)
            elif test:
                then()
            else:
                otherwise()

        return run

    def _block(self, node: ir.Block) -> Code:
        machine, body = self.machine, node.body
        if body and isinstance(body[-1], ir.Leave) and body[-1].label is node.label:
            body = body[:-1]
        code = self.sequence(body)
        if node.label not in machine.exits:
            return code
        exit, restores_guard = machine.exit(node.label), not self.relevance.units[node].escapes

        def run() -> None:
            fences, guard = (machine.fence, machine.maybe, machine.maybe_fence), machine.guard
            code()
            if machine.parked & exit.bit:
                machine.join(exit, fences)
            if restores_guard:
                machine.guard = guard

        return run

    def _loop(self, node: ir.Loop) -> Code:
        start, condition = self.sequence(node.start), self.expressions.value(node.condition)
        return LoopRunner(self.machine, node, start, condition, self.sequence([*node.body, *node.step])).compile()

    def _leave(self, node: ir.Leave) -> Code:
        machine, exit = self.machine, self.machine.exit(node.label)

        def run() -> None:
            machine.leave(exit, machine.mask)
            machine.mask = 0

        return run

    def _barrier(self, node: ir.Barrier) -> Code:
        machine, arrivals = self.machine, Table("", lambda *fields: Arrival(node, *fields))
        participants = self.expressions.value(node.participants) if node.participants else None
        name = self.expressions.value(node.name) if node.name else int

        def run() -> None:
            named = machine.known(participants()) if participants else None
            if node.counted and node.waits is Scope.WORKGROUP and machine.mask != 1:
                machine.run.missed_barrier = True
                machine.consulted += 1
            machine.events.append(arrivals[machine.mask, named, machine.maybe, machine.known(name())])

        return run

    def _copies(self, node: ir.CommitCopies | ir.WaitCopies) -> Code:
        machine, events = self.machine, Table("", lambda *fields: Copies(node, *fields))
        pending = self.expressions.value(node.pending) if isinstance(node, ir.WaitCopies) else int

        def run() -> None:
            groups = machine.known(pending())
            machine.events.append(events[machine.mask, groups if isinstance(groups, int) else 0])

        return run

    def _operation(self, node: ir.Operation) -> Code:
        machine, operands = self.machine, self.expressions.values(node.operands)

        def describe(mask: Any, maybe: object, values: tuple[Value, ...], samples: Any) -> Executed:
            known = tuple([value if isinstance(value, int | Lanes) else None for value in values])
            origins = tuple([frozenset().union(*(term.inputs for term in terms_in(value))) for value in values])
            return Executed(node, mask, known, maybe, origins, samples)

        executions = Table("", describe)

        def run() -> None:
            values = operands() if node.operands else ()
            samples = tuple(map(machine.known, values)) if values else ()
            machine.events.append(executions[machine.mask, machine.maybe, values, samples])

        return run

    def _assume(self, node: ir.Assume) -> Code:
        machine, condition = self.machine, self.expressions.value(node.condition)

        def run() -> None:
            test = self.algebra.as_test(condition())
            guard = machine.guard
            if machine.maybe is not None or machine.watch is not None or node in machine.world.base.waived:
                return
            if test == 0 and guard is not None:  # As in `if (n % 16) assert(false)`: what led here must not hold.
                test, guard = self.algebra.negate[guard.condition,] if guard.passed else guard.condition, guard.outer
            if isinstance(test, Term) and not test.scattered:
                holds = self.algebra.both[machine.mask, machine.evaluate(test)] == machine.mask
                if not holds or node not in machine.run.assumptions:
                    machine.run.assumptions[node] = Decision(test, guard, machine.mask, TAKEN if holds else SKIPPED)
                if not holds:
                    raise RuledOut

        return run

    def _unmodelled(self, node: ir.Unmodelled) -> Code:
        machine = self.machine
        effects = in_order([code for pointer in node.pointers for code in self.expressions.effects(pointer)])
        regions = machine.program.memory.shared if node.anything else self.relevance.targets.get(node, ())
        gap = machine.gap(regions, barrier=node.anything)

        def run() -> None:
            effects()
            machine.consulted += 1
            machine.run.unmodelled.add(node)
            machine.run.may_have_left |= node.may_leave
            if gap.written:
                machine.contents.held.clear()
                machine.events.append(gap)

        return run
