"""A program in the order written: its accesses and fences, what encloses each, and when each variable is set."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, TypeAlias

from msgspec import Struct

from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.walk import children

_LEAVES = frozenset({ir.Const, ir.Read, ir.Builtin, ir.Argument})
_FENCES = frozenset({ir.Barrier, ir.WaitCopies, ir.Unmodelled})
_TIME = itemgetter(0)


class Arm(Struct, eq=False):
    """Code that a test may skip."""

    parent: "Nest"
    test: ir.Expr
    time: int  # Of the test. The two arms of one branch share it, with no other branch.
    taken: bool | None  # None: what follows an early exit.


class Repeat(Struct, eq=False):
    """The trips of a loop."""

    parent: "Nest"
    loop: ir.Loop
    bit: int  # Stands for it in a set of loops.
    start: int  # The time of its test.
    first_step: int
    end: int = 0  # The time at which a trip is over.
    last_step: int = 0
    has_break: bool = False


Nest: TypeAlias = Arm | Repeat | None


class Step(Struct, eq=False):
    access: ir.Access | None  # None: a fence, which no access may cross.
    time: int
    nest: Nest


class Written(Struct):
    value: ir.Expr | None
    path: tuple[ir.Expr, ...]
    time: int  # At which its operands are read.


class Joined(Struct):
    times: list[int]  # It holds what it did at one of these,
    arms: list[Arm]  # and the tests of these decide which.


class Carried(Struct):
    repeat: Repeat
    finished: bool  # After the loop, and not at the start of a trip.


Definition: TypeAlias = Written | Joined | Carried


class Timeline:
    """A time is a place in the text, with calls inlined. It is no count of what has run."""

    def __init__(self, program: Program) -> None:
        self.steps: list[Step] = []
        self.step_numbers: dict[ir.Access, int] = {}
        self.result_times: dict[ir.Do, int] = {}
        self.loops_at = [0]  # For each time, the bits of the loops around it.
        self._definitions: defaultdict[ir.Variable, list[tuple[int, Definition]]] = defaultdict(list)
        self._declared: dict[ir.Variable, int] = {}
        self._assigned: list[ir.Variable] = []
        self._left: dict[ir.Label, Joined] = {}  # For each block that is open, how it has been left.
        self._repeats: dict[ir.Label, Repeat] = {}
        self._early_exits: list[ir.Label] = []
        self._nest: Nest = None
        self._now = self._loops = 0
        self._is_reached = True
        self._visit(program.body)

    def definition(self, variable: ir.Variable, time: int) -> tuple[int, Definition] | None:
        """The one in force, and since when."""
        definitions = self._definitions.get(variable, [])
        number = bisect_right(definitions, time, key=_TIME)
        return definitions[number - 1] if number else None

    def repeats(self, bits: int) -> list[Repeat]:
        return [each for each in self._repeats.values() if each.bit & bits] if bits else []

    def _tick(self) -> int:
        self.loops_at.append(self._loops)
        self._now += 1
        return self._now

    def _visit(self, nodes: Iterable[Any]) -> None:
        """This is most of the time that costs take, so arithmetic is passed through without a call."""
        for node in nodes:
            kind = node.__class__
            while kind is ir.Convert or (kind is ir.Binary and node.right.__class__ in _LEAVES):
                node = node.operand if kind is ir.Convert else node.left
                kind = node.__class__
            if kind in _LEAVES:
                continue
            if visitor := _VISITORS.get(kind):
                visitor(self, node)
            else:
                self._visit(children(node))
                if kind in _FENCES:
                    self.steps.append(Step(None, self._now, self._nest))

    def _access(self, node: ir.Access) -> None:
        parts = children(node)
        stores_value = node.value is not None
        self._visit(parts[:stores_value])
        time = self._now
        self._visit(parts[stores_value:])
        self.step_numbers[node] = len(self.steps)
        self.steps.append(Step(node, time, self._nest))

    def _declare(self, node: ir.Declare) -> None:
        written = Written(node.value, (), self._now)
        if node.value is not None and node.value.__class__ not in _LEAVES:
            self._visit((node.value,))
        self._declared[node.variable] = now = self._tick()
        self._definitions[node.variable].append((now, written))

    def _assign(self, node: ir.Assign) -> None:
        written = Written(node.value, node.path, self._now)
        self._visit((node.value, *node.path))
        self._definitions[node.variable].append((self._tick(), written))
        self._assigned.append(node.variable)

    def _do(self, node: ir.Do) -> None:
        self._visit(node.body)
        self.result_times[node] = self._now
        self._visit((node.result,))

    def _if(self, node: ir.If) -> None:
        self._branch(node.condition, node.then, node.otherwise)

    def _conditional(self, node: ir.Conditional) -> None:
        self._branch(node.condition, (node.then,), (node.otherwise,))

    def _branch(self, test: ir.Expr, then: Iterable[ir.Node], otherwise: Iterable[ir.Node]) -> None:
        time = self._tick()
        self._visit((test,))
        nest, start, assigned, exits = self._nest, self._now, len(self._assigned), len(self._early_exits)
        ends = []
        for taken, arm in ((True, then), (False, otherwise)):
            self._join(start, assigned, Joined([start], []))
            self._nest, self._is_reached = Arm(nest, test, time, taken), True
            self._visit(arm)
            ends += [self._now] if self._is_reached else []
        after = Arm(nest, test, time, None)
        self._join(start, assigned, Joined(ends, [after]))
        skips_more = any(label in self._left for label in self._early_exits[exits:])
        self._nest = after if skips_more else nest

    def _block(self, node: ir.Block) -> None:
        nest, start, assigned = self._nest, self._now, len(self._assigned)
        joined = self._left[node.label] = Joined([], [])
        self._visit(node.body)
        del self._left[node.label]
        joined.times += [self._now] if self._is_reached else []
        joined.arms = [arm for arm in joined.arms if arm.time > start]
        self._join(start, assigned, joined)
        self._nest = nest

    def _leave(self, node: ir.Leave) -> None:
        self._is_reached = False
        if node.label in self._left:
            self._left[node.label].times.append(self._now)
            self._left[node.label].arms += [each for each in outwards(self._nest) if isinstance(each, Arm)]
            self._early_exits.append(node.label)
        elif node.label in self._repeats:
            self._repeats[node.label].has_break = True

    def _loop(self, node: ir.Loop) -> None:
        self._visit(node.start)
        assigned, bit = len(self._assigned), 1 << len(self._repeats)
        self._loops |= bit
        repeat = self._nest = self._repeats[node.label] = Repeat(self._nest, node, bit, self._tick(), len(self.steps))
        test, trip = [node.condition], [*node.body, *node.step]
        self._visit([*test, *trip] if node.test_first else [*trip, *test])
        repeat.end, repeat.last_step = self._now, len(self.steps) - 1
        self._nest, self._loops, self._is_reached = repeat.parent, self._loops ^ bit, True
        after = self._tick()
        for variable in self._changed(repeat.start, assigned):
            insort(self._definitions[variable], (repeat.start, Carried(repeat, False)), key=_TIME)
            self._definitions[variable].append((after, Carried(repeat, True)))

    def _join(self, start: int, assigned: int, joined: Joined) -> None:
        self._is_reached = bool(joined.times)
        if len(self._assigned) > assigned:
            now = self._tick()
            for variable in self._changed(start, assigned):
                self._definitions[variable].append((now, joined))

    def _changed(self, start: int, assigned: int) -> list[ir.Variable]:
        """The variables from before a time that have been assigned since."""
        return [each for each in set(self._assigned[assigned:]) if self._declared.get(each, 0) <= start]


def outwards(nest: Nest) -> Iterator[Arm | Repeat]:
    while nest is not None:
        yield nest
        nest = nest.parent


_VISITORS: dict[type, Any] = {
    ir.Access: Timeline._access,
    ir.Declare: Timeline._declare,
    ir.Assign: Timeline._assign,
    ir.Do: Timeline._do,
    ir.If: Timeline._if,
    ir.Conditional: Timeline._conditional,
    ir.Block: Timeline._block,
    ir.Leave: Timeline._leave,
    ir.Loop: Timeline._loop,
}
