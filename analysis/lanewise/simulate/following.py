"""A slower run that leaves nothing out and skips no trip, and follows each loaded value to its uses.

Every value has a shadow. Only those behind an address or a test are computed as well, and to compute one is to use it.
"""

from collections.abc import Iterator
from functools import partial

from lanewise.ir import nodes as ir
from lanewise.ir.functions import Bits, WithBits
from lanewise.ir.walk import walk
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.branches import branch_of, fork
from lanewise.simulate.flows import Flows
from lanewise.simulate.loops import LoopRunner, Progress
from lanewise.simulate.machine import Code, Machine, Meter, OutOfSteps
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.shadows import Shadows
from lanewise.simulate.statements import RuledOut, Statements
from lanewise.simulate.terms import terms_in
from lanewise.simulate.trace import Ending, Run
from lanewise.simulate.world import World

MAX_OPEN_TRIPS = 256  # Of a loop that inputs bound.


class Follower(Statements):
    def __init__(self, sliced: Relevance, meter: Meter, algebra: Algebra) -> None:
        program = sliced.program
        whole = Relevance(program, whole_with=_selectors(program.body))
        super().__init__(Machine(whole, meter, algebra))
        self.expressions = self._shadows = Shadows(self.machine, self.each, sliced)
        self._compilers[ir.Evaluate] = self._evaluate
        self._body = self.sequence(program.body)

    def run(self, world: World) -> tuple[Run, Flows] | None:
        """None: part of the run is not known, and any value may be used there."""
        machine, shadows = self.machine, self._shadows
        machine.begin(world)
        flows = shadows.flows
        try:
            self._body()
        except (RuledOut, OutOfSteps):
            return None
        finally:
            shadows.flows, shadows.held = Flows(), {}
        run = machine.run
        run.events = machine.events.copy()
        is_whole = not run.unmodelled and all(each.ending is Ending.WHOLE for each in run.loops.values())
        return (run, flows) if is_whole else None

    def _evaluate(self, node: ir.Evaluate) -> Code:
        """An expression that we do not compute may be there for its effect, as a store to an image is."""
        shadows, value = self._shadows, self._shadows.shadow(node.value)
        return (lambda: shadows.use(value())) if isinstance(node.value, ir.Opaque) else value

    def _write(self, node: ir.Declare | ir.Assign) -> Code:
        shadows, variable = self._shadows, node.variable
        steps = node.path if isinstance(node, ir.Assign) else ()
        value: Code
        path: Code
        if variable not in shadows.carriers and not steps:
            return super()._write(node) if node in self.relevance.needed else shadows.shadow(node.value)
        if node in self.relevance.needed:
            write = shadows.deferring(super()._write(node), None if steps else node.value)
            value, path = (lambda: write()[1]), (lambda: (None,) if steps else ())
        else:
            value, path = shadows.shadow(node.value), shadows.values(steps)

        def assign() -> None:
            new = value()
            if variable.escaped and variable not in shadows.addressed:
                shadows.use(new)
            if isinstance(node, ir.Assign):
                new = shadows.flows.replaced(shadows.held.get(variable), path(), partial(shadows.over, variable, new))
            shadows.held[variable] = new

        return assign

    def _if(self, node: ir.If) -> Code:
        machine, unit = self.machine, self.relevance.units[node]
        condition, branch = self._shadows.test(node), branch_of(self.relevance, unit)
        then, otherwise = self.sequence(node.then), self.sequence(node.otherwise)

        def run() -> None:
            test = condition()
            if test.__class__ is not int:
                fork(machine, test, branch, unit.depth + 1, then, otherwise)
            else:
                (then if test else otherwise)()

        return run

    def _loop(self, node: ir.Loop) -> Code:
        start, condition = self.sequence(node.start), self.expressions.value(node.condition)
        return _EveryTrip(self.machine, node, start, condition, self.sequence([*node.body, *node.step])).compile()


def is_too_long(sliced: Run) -> bool:
    """The quick run has shown that following would give up, which takes hundreds of trips to find."""
    return any(each.skipped > 2 * MAX_OPEN_TRIPS for each in sliced.loops.values())


class _EveryTrip(LoopRunner):
    def compile(self) -> Code:
        return self._run

    def _review(self, progress: Progress, trips: int) -> None:
        """A value that is carried from trip to trip grows with all the data that it has met, and so does its cost."""
        self.machine.meter.steps += sum(len(term.inputs) for term in terms_in(tuple(progress.states[-1])))
        if progress.test is not None and trips > MAX_OPEN_TRIPS:
            raise OutOfSteps(self.node.site)


def _selectors(body: list[ir.Stmt]) -> Iterator[ir.Variable]:
    """The variables that say which element or lane a value is taken from."""
    roots: list[ir.Expr] = []
    for node in walk(body):
        if isinstance(node, ir.Extract):
            roots.append(node.index)
        elif isinstance(node, ir.Assign):
            roots += node.path
        elif isinstance(node, ir.SubgroupOp):
            roots += node.operands[1:]
        elif isinstance(node, ir.Computed) and isinstance(node.function, Bits | WithBits):
            roots.append(node.operands[1])
    return (node.variable for node in walk(roots) if isinstance(node, ir.Read))
