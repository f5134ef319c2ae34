"""Turns statements into closures over a machine."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.emulate.expressions import Expressions, stopping
from lanewise.emulate.faults import Stop
from lanewise.emulate.layouts import part_at, part_count
from lanewise.emulate.machine import Code, Machine, either
from lanewise.emulate.memory import Memory
from lanewise.emulate.numbers import Array, Mask, Noted, Unsupported, Value, parts, select
from lanewise.emulate.operators import doubting
from lanewise.emulate.roles import Roles
from lanewise.emulate.shadows import Flaw
from lanewise.emulate.sweeps import sweeper
from lanewise.ir import nodes as ir
from lanewise.ir.functions import Bits, Library, Maths
from lanewise.ir.operations import Probe
from lanewise.ir.types import Scalar, Scope, Type
from lanewise.ir.walk import children, walk

if TYPE_CHECKING:
    from lanewise.emulate.pipelines.steps import Pipeline

_STEPS: dict[type, int] = {ir.Access: 40, ir.Computed: 30, ir.SubgroupOp: 60}  # Other nodes take one.


_HARMLESS = (
    ir.Declare
    | ir.If
    | ir.Const
    | ir.Read
    | ir.Binary
    | ir.Unary
    | ir.Convert
    | ir.Conditional
    | ir.Make
    | ir.Extract
    | ir.Checked
)


class Idle(Exception):
    """Many workgroups end before they do anything, so the batch is better begun again without them."""

    def __init__(self, busy: Array) -> None:
        self.busy = busy


class Broken(Stop):
    """The arguments break an assumption."""


class Statements:
    def __init__(
        self,
        machine: Machine,
        memory: Memory,
        roles: Roles,
        indexing: Mapping[ir.Binary, Scalar],
        pipeline: "Pipeline | None",
    ) -> None:
        self.machine = machine
        self.roles = roles
        self.expressions = Expressions(machine, memory, indexing, self.sequence)
        self.expressions.pipeline = self.pipeline = pipeline
        self.value = self.expressions.value
        self._depths: dict[ir.Variable | ir.Label, int] = {}
        self._loops = 0  # Compiled so far.
        self._compilers: dict[type, Callable[[Any], Code | None]] = {
            ir.Declare: self._declare,
            ir.Assign: self._assign,
            ir.Evaluate: lambda node: self.value(node.value),
            ir.If: self._if,
            ir.Block: lambda node: None if node.is_for_quick_run else self._block(node),
            ir.Loop: self._loop,
            ir.Leave: self._leave,
            ir.Barrier: self._barrier,
            ir.Assume: self._assume,
            ir.Unmodelled: lambda node: stopping(Stop(f"it cannot follow {node.what}", node.site, node)),
            ir.Operation: self._operation,
            # A copy is made at once. Outside a pipeline, the quick run is the one to tell whether it is waited for.
            **dict.fromkeys(
                (ir.CommitCopies, ir.WaitCopies),
                lambda node: pipeline.compile(self.expressions, node) if pipeline else None,
            ),
        }

    def sequence(self, nodes: list[ir.Stmt]) -> Code:
        machine = self.machine
        codes: list[Code] = []
        for whole, group in groupby(nodes, _unpacked):
            statements = list(group)
            own = [code for node in statements if (code := self._compilers[node.__class__](node))]
            codes += [self._unpack(whole, statements, own)] if whole and len(own) > 1 else own
        if len(codes) == 1:
            return codes[0]

        def run() -> None:
            for code in codes:
                code()
                if machine.mask is False:
                    return

        return run

    def _unpack(self, whole: ir.Variable, nodes: list[Any], one_by_one: list[Code]) -> Code:
        """Parts of one variable go each to another, as after a PTX instruction that writes 128 registers."""
        machine, slots, slot = self.machine, self.machine.slots, self.expressions.slot
        source, moves = slot(whole), [(slot(node.variable), node.value.index.value) for node in nodes]
        depth, last = min([self._depths.get(node.variable, 0) for node in nodes]), max([at for _, at in moves])
        is_watched = self.pipeline is not None and any(map(self.pipeline.watches, nodes))

        def run() -> None:
            items = slots[source]
            if depth > machine.fence and items.__class__ is tuple and last < len(items) and not is_watched:
                for target, at in moves:
                    slots[target] = items[at]
            else:
                for code in one_by_one:
                    code()

        return run

    def _scope(self, compile: Callable[[], Any]) -> Any:
        self.expressions.depth += 1
        compiled = compile()
        self.expressions.depth -= 1
        return compiled

    def _declare(self, node: ir.Declare) -> Code:
        variable, slots = node.variable, self.machine.slots
        self._depths[variable] = self.expressions.depth
        slot, flaw = self.expressions.slot(variable), Flaw.UNKNOWN if variable.escaped else Flaw.UNWRITTEN
        unset = self.machine.shadow.doubtful(flaw, f"`{variable.name}`" if variable.name else "a variable", node)
        value = self.value(node.value) if node.value is not None else lambda: unset

        def run() -> None:
            slots[slot] = value()

        return run

    def _assign(self, node: ir.Assign) -> Code:
        machine, slots, slot = self.machine, self.machine.slots, self.expressions.slot(node.variable)
        value, path, depth = (
            self.value(node.value),
            list(map(self.value, node.path)),
            self._depths.get(node.variable, 0),
        )

        def replaced(whole: Value, type: Type, indices: list[Any], new: Value) -> Value:
            if not indices:
                return new if depth > machine.fence else select(machine.mask, new, whole)
            items = whole if whole.__class__ is tuple else parts(whole, part_count(type, machine.program))

            def at(number: int) -> Value:
                if not 0 <= number < len(items):
                    raise Stop(f"an index leaves `{node.variable.name}`")
                changed = replaced(items[number], part_at(type, number)[0], indices[1:], new)
                return (*items[:number], changed, *items[number + 1 :])

            return self.expressions.by_index(indices[0], at, node)

        def run() -> None:
            new = value()
            if not path and depth > machine.fence:
                slots[slot] = new
                return
            try:
                slots[slot] = replaced(slots[slot], node.variable.type, [index() for index in path], new)
            except Unsupported as error:
                slots[slot] = machine.shadow.doubtful(Flaw.UNKNOWN, str(error))

        return self.pipeline.watching(node, slot, run) if self.pipeline else run

    def _write(self, variable: ir.Variable, new: Value) -> None:
        machine, slot = self.machine, self.expressions.slot(variable)
        is_own = self._depths.get(variable, 0) > machine.fence
        machine.slots[slot] = new if is_own else select(machine.mask, new, machine.slots[slot])

    def _if(self, node: ir.If) -> Code:
        machine, condition, depth = self.machine, self.value(node.condition), self.expressions.depth
        then, otherwise = self._scope(lambda: (self.sequence(node.then), self.sequence(node.otherwise)))

        chosen = [self.expressions.slot(variable) for variable in _chosen_by(node)]
        meeting = _subgroup_barrier(node.otherwise) and _subgroup_barrier(node.then)

        def first_arm() -> None:
            if meeting:  # Arms run one after the other, so their lanes cannot meet half way.
                machine.require_whole(machine.program.subgroup_size, "this barrier", meeting, or_gone=True)
            then()

        def run() -> None:
            test = condition()
            if test.__class__ is not Noted or not chosen:
                return go_on(test) if go_on else branch(machine.certain(test, "this test", node))
            branch(test.data)
            for slot in chosen:
                machine.slots[slot] = doubting(machine.shadow, _of_active(test, machine.mask), machine.slots[slot])
            return None

        def branch(test: Value) -> None:
            if test.__class__ is not np.ndarray:
                (then if test else otherwise)()
                return
            yes, no = machine.split(test)
            if yes is False or no is False:
                (otherwise if yes is False else then)()
            else:
                machine.fork(yes, no, depth, first_arm, otherwise)

        go_on = self.pipeline.skipping(self.expressions, node, branch) if self.pipeline else None
        return run

    def _block(self, node: ir.Block) -> Code:
        machine, label = self.machine, node.label
        self._depths[label] = self.expressions.depth
        body = self._scope(lambda: self.sequence(node.body))

        def run() -> None:
            fence = machine.fence
            body()
            machine.join(label, fence)

        return run

    def _loop(self, node: ir.Loop) -> Code:
        machine, label, depth = self.machine, node.label, self.expressions.depth
        self._depths[label] = depth
        self._loops += 1
        start, condition, body = self._scope(
            lambda: (self.sequence(node.start), self.value(node.condition), self.sequence([*node.body, *node.step]))
        )
        steps = steps_of([node.condition, *node.body, *node.step])
        if self.pipeline:
            start, body = self.pipeline.counting(node, start, body)
        sweeps = sweeper(node, self.expressions, self._write, steps_of)

        def goes_on() -> bool:
            test = machine.certain(condition(), "this loop", node)
            if test.__class__ is not np.ndarray:
                return bool(test)
            staying, leaving = machine.split(test)
            if staying is not False and leaving is not False:
                machine.park(label, depth, leaving)
                machine.mask = staying
            return staying is not False

        def run() -> None:
            fence, is_tested = machine.fence, node.test_first
            start()
            if sweeps():
                return
            while machine.mask is not False and (not is_tested or goes_on()):
                machine.spend(steps, node.site)
                body()
                is_tested = True
            machine.join(label, fence)

        return run

    def _leave(self, node: ir.Leave) -> Code:
        machine, label = self.machine, node.label
        is_exit, depth, is_early = label is machine.program.exit, self._depths.get(label, 0), not self._loops
        is_early &= self.roles.count == 1

        def run() -> None:
            if not is_exit:
                machine.park(label, depth, machine.mask)
            else:
                machine.gone = either(machine.gone, machine.mask)
                if is_early and not machine.has_stored and machine.gone is not None and len(machine.gone) > 1:
                    busy = ~machine.gone.all(1)
                    if not busy.all():
                        raise Idle(busy)
            machine.mask = False

        return run

    def _barrier(self, node: ir.Barrier) -> Code | None:
        machine = self.machine
        if node.waits is not Scope.WORKGROUP:
            meets = node.waits is Scope.SUBGROUP and not (self.pipeline and self.pipeline.ignores(node))
            return partial(machine.meet, node.waits) if meets else None
        if self.pipeline:
            return self.pipeline.compile(self.expressions, node)
        if node.participants is None:
            return partial(self.roles.barrier, node, None)
        count = self.value(node.participants)
        return lambda: self.roles.barrier(node, int(np.max(machine.certain(count(), "this barrier", node))))

    def _operation(self, node: ir.Operation) -> Code | None:
        if not isinstance(node.subject, Probe):
            return None
        machine, value = self.machine, self.value(node.operands[0])
        return lambda: machine.shadow.observed(node, value(), machine.mask)

    def _assume(self, node: ir.Assume) -> Code:
        machine, condition = self.machine, self.value(node.condition)

        def run() -> None:
            test = condition()
            if isinstance(test, int | np.ndarray) and machine.split(np.atleast_2d(test))[1] is not False:
                raise Broken("its arguments break an assertion or an assumption", None, node)

        return run


def _unpacked(node: ir.Stmt) -> ir.Variable | None:
    """The variable of which it gives one fixed part to another."""
    match node:
        case ir.Assign(_, ir.Extract(ir.Read(whole), ir.Const(int(at))), ()) if at >= 0:
            return whole
    return None


def _subgroup_barrier(body: list[ir.Stmt]) -> ir.Barrier | None:
    return next((each for each in walk(body) if isinstance(each, ir.Barrier) and each.waits is Scope.SUBGROUP), None)


def _chosen_by(node: ir.If) -> set[ir.Variable]:
    """If all that it does is to set whole variables, as a compiler writes `?:`: those. Their test may be doubtful."""
    chosen = set()
    for each in walk([*node.then, *node.otherwise]):
        if isinstance(each, ir.Assign) and not each.path:
            chosen.add(each.variable)
        elif not isinstance(each, _HARMLESS) and not isinstance(
            getattr(each, "function", None), Maths | Library | Bits
        ):
            return set()
    return chosen


def _of_active(test: Noted, mask: Mask) -> Noted:
    return Noted(test.data, np.atleast_2d(test.note) * (1 if mask is None else mask))


def steps_of(nodes: Iterable[ir.Node]) -> int:
    """About what it takes to run them once, less the trips of their loops."""
    steps, stack = 0, list(nodes)
    while stack:
        node = stack.pop()
        steps += _STEPS.get(node.__class__, 1)
        stack += node.start if node.__class__ is ir.Loop else children(node)
    return steps
