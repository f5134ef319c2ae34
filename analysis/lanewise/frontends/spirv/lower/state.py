"""The state of lowering one entry point, and how ids become expressions."""

from collections.abc import Callable
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.frontends.describing import Descriptions
from lanewise.frontends.problems import Problems
from lanewise.frontends.relations import Relations
from lanewise.frontends.spirv.declarations import Declarations
from lanewise.frontends.spirv.lines import Lines
from lanewise.frontends.spirv.lower.functions import Function, written_once
from lanewise.frontends.spirv.module import MISSING, Id, Instruction
from lanewise.ir import build
from lanewise.ir.build import Builder, Typed
from lanewise.ir.nodes import Assign, Callback, Const, Expr, Label, Make, Opaque, Read, Region, Variable
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import VOID, Type

# Later passes recurse over expressions, and unrolled code chains thousands of values.
DEEPEST_EXPRESSION = 50


class Step(Struct, frozen=True):
    """One index of an access chain."""

    index: Typed
    container: Type


class Place(Struct, frozen=True):
    """What a pointer points to. Its address is worked out where it is used."""

    # A private variable, a region, a value that never changes, or an address that is known only as a number.
    root: Variable | Region | Typed | Expr
    type: Type
    steps: tuple[Step, ...] = ()
    defaults: frozenset[str] = frozenset()  # Specialization constants, left at their defaults, that size the root.


Operand: TypeAlias = Typed | Place


class Unfollowable(Exception):
    """Its message completes "could not follow ..."."""


class TooLarge(Unfollowable):
    """The module is past a limit that we state."""


class Frame:
    """One inlined call."""

    def __init__(self, function: Function, caller: "Frame | None") -> None:
        self.function = function
        self.caller = caller
        self.operands: dict[Id, Operand] = {}
        self.variables: dict[Id, Variable] = {}  # Of phis, and of values that are used more than once.
        self.arrivals: dict[Id, list[dict[Id, Expr]]] = {}  # For each block, what each edge so far gave its phis.
        self.path: set[Id] = set()  # The blocks that lead here.
        self.result = Variable("", VOID)
        self.returned: list[Expr] = []
        self.returns = 0
        self.end = Label()


class Unit:
    """What the entry points of a module share."""

    def __init__(self, declarations: Declarations, lines: Lines, settings: Settings, faulty: set[Instruction]) -> None:
        self.declarations = declarations
        self.module = declarations.module
        self.lines = lines
        self.settings = settings
        self.faulty = faulty  # Reported as invalid already.
        self.problems = Problems()
        self.descriptions = Descriptions(settings, [] if self.module.binary else [self.module.file])
        self.probed = MISSING
        self.probes_variable = False
        self.written_once = written_once(self.module)
        self._functions: dict[Id, Function] = {}

    def function(self, id: Id) -> Function:
        if id not in self._functions:
            self._functions[id] = Function(self.module, id)
        return self._functions[id]


class Lowering(Builder):
    frame: Frame

    def __init__(self, unit: Unit, workgroup_size: tuple[Const, ...], subgroup_size: int) -> None:
        super().__init__()
        self.unit = unit
        self.module = unit.module
        self.declarations = unit.declarations
        self.workgroup_size = workgroup_size
        self.subgroup_size = subgroup_size
        self.instruction = MISSING
        self.site = unit.lines.site(MISSING)
        self.instructions = 0
        self.around: Context | None = None  # The constructs and calls that hold the instruction.
        self.globals: dict[Id, Operand] = dict(unit.declarations.constants)
        self.aliased: Region | None = None  # The shared blocks, which all begin at one address.
        self.declared: set[Id] = set()  # The matrix types seen so far.
        self.relations = Relations(unit.settings.values)
        self.decided: dict[str, Site] = {}  # Specialization constants whose defaults chose a branch, and where.
        self.left: set[Label] = set()  # The constructs that a `Leave` names.
        self.choice: Assign | None = None  # The latest branch that turned out to be an expression.
        self.temporaries: set[Variable] = set()  # They hold SSA values, so nothing changes them while they matter.
        self.settled: dict[Variable, Expr | None] = {}  # Written once, and the value if it never changes.
        self.callback: Callback | None = None  # Of the instruction.
        self._pending: dict[Id, int] = {}  # Defined and not yet evaluated, with the depth of the expression.
        self._depth = 0  # Of the deepest expression taken since the last was defined.

    def begin(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self.site = self.unit.lines.site(instruction)
        self.context = Context(self.site, self.around)

    @property
    def type(self) -> Type:
        """Of the instruction's result."""
        return self.declarations.type(self.instruction.type)

    def take(self, id: Id) -> Operand | None:
        """What an id stands for, if it has been met. An expression that was waiting now belongs to the caller."""
        self._depth = max(self._depth, self._pending.pop(id, 0))
        return self.frame.operands.get(id) or self.globals.get(id)

    def define(self, id: Id, operand: Operand) -> None:
        """`operand` has no effects. It waits for its one use, or is evaluated now for several."""
        function, depth, self._depth = self.frame.function, self._depth + 1, 0
        if id in function.foldable and depth <= DEEPEST_EXPRESSION:
            self._pending[id] = depth
        elif function.uses[id]:
            operand = self.pin(operand, id)
        self.frame.operands[id] = operand

    def define_now(self, expr: Expr) -> None:
        """For the result of an instruction with effects, which must keep its turn."""
        id = self.instruction.result
        self.frame.operands[id] = Typed(self.snapshot(expr, self.type, id), self.type)

    def flush(self) -> None:
        """Evaluates what waits, before a variable changes or control moves."""
        operands = self.frame.operands
        for id in self._pending:
            operands[id] = self.pin(operands[id], id)
        self._pending.clear()

    def pin(self, operand: Any, id: Id = "") -> Any:
        """Evaluates an operand now, and gives one that can be used again and again."""
        if isinstance(operand, Typed):
            expr = self.snapshot(operand.expr, operand.type, id)
            return operand if expr is operand.expr else Typed(expr, operand.type)
        if not isinstance(operand, Place):
            return operand
        root = operand.root
        if not isinstance(root, (Variable, Region, Typed)):
            root = self.snapshot(root, VOID)
        steps = tuple([Step(self.pin(step.index), step.container) for step in operand.steps])
        return replace(operand, root=root, steps=steps)

    def snapshot(self, expr: Expr, type: Type, id: Id = "") -> Expr:
        if self.is_stable(expr):
            return expr
        if isinstance(expr, Make):
            return Make(tuple([self.snapshot(item, VOID) for item in expr.items]))
        variable = self.variable(id, type)
        self.out.append(Assign(variable, expr))
        return Read(variable)

    def is_stable(self, expr: Expr) -> bool:
        if isinstance(expr, Read):
            return expr.variable in self.temporaries
        return all(map(self.is_stable, expr.items)) if isinstance(expr, Make) else build.is_plain(expr)

    def variable(self, id: Id, type: Type) -> Variable:
        """The one that holds an id's value. With no id, a new one."""
        variable = self.frame.variables.get(id) or Variable(id, type)
        if id:
            self.frame.variables[id] = variable
        self.temporaries.add(variable)
        return variable


def varying(cause: str, *operands: Expr) -> Expr:
    return Opaque(operands, cause, varying=True)


Handler: TypeAlias = Callable[[Lowering, list[Any]], None]
