"""Runs IR while lowering: for constant expressions that call functions, and for the host code before a launch.

Values are plain expressions over constants and `Argument`s. An integer that cannot be worked out becomes a new
`Argument`, so that its uses are still known to be equal.
"""

from collections.abc import Callable, Iterator

from lanewise.frontends.cfamily import folding
from lanewise.frontends.cfamily.values import Value
from lanewise.ir import nodes
from lanewise.ir.nodes import Argument, Const, Expr, Label, Opaque, Stmt, Variable
from lanewise.ir.types import Array, Record, Scalar, Type, Vector

MAX_STEPS = 20_000
MAX_PARTS = 1024
_UNKNOWN = Opaque((), "a value that is not constant")


def settle(effects: list[Stmt], value: Value) -> Value:
    """The value after the effects, without them: a constant, or else unknown."""
    if not effects and folding.is_plain(value.expr):
        return value
    evaluator = Evaluator()
    evaluator.run(effects)
    result = evaluator.value(value.expr)
    if isinstance(result, Const):
        return Value(result, value.type)
    cause = next((part.cause for part in _parts(value.expr) if isinstance(part, Opaque)), _UNKNOWN.cause)
    return Value(Opaque((), cause), value.type)


def _parts(expr: Expr) -> Iterator[Expr]:
    for operand in expr.operands if isinstance(expr, Opaque) else ():
        yield from _parts(operand)
    if isinstance(expr, nodes.Binary):
        yield from _parts(expr.left)
        yield from _parts(expr.right)
    yield from _parts(expr.operand) if isinstance(expr, nodes.Convert) else (expr,)


class Evaluator:
    def __init__(self, on_operation: Callable[[nodes.Operation, list[Expr]], None] | None = None) -> None:
        self.on_operation = on_operation
        self.values: dict[Variable, Expr] | None = {}  # None: control does not get here.
        self.arrivals: dict[Label, list[dict[Variable, Expr]]] = {}
        self.steps = 0
        self.unknowns = 0

    def run(self, body: list[Stmt]) -> None:
        for statement in body:
            if self.values is None:
                return
            self.steps += 1
            self._execute(statement, self.values)

    def _execute(self, statement: Stmt, values: dict[Variable, Expr]) -> None:
        match statement:
            case nodes.Declare(variable, value):
                self._set(variable, _UNKNOWN if value is None else self.value(value))
            case nodes.Assign(variable, value, path):
                indices = [self.value(index) for index in path]
                self._set(
                    variable, _with_part(values.get(variable, _UNKNOWN), variable.type, indices, self.value(value))
                )
            case nodes.Evaluate(value):
                self.value(value)
            case nodes.If():
                self._branch(statement)
            case nodes.Block(label, body):
                self.run(body)
                self._join(label)
            case nodes.Loop():
                self._loop(statement)
            case nodes.Leave(label):
                self.arrivals.setdefault(label, []).append(values)
                self.values = None
            case nodes.Operation() if self.on_operation is not None:
                self.on_operation(statement, [self.value(operand) for operand in statement.operands])

    def _set(self, variable: Variable, value: Expr) -> None:
        if self.values is not None:
            self.values[variable] = self._fresh(variable) if variable.escaped or isinstance(value, Opaque) else value

    def _fresh(self, variable: Variable) -> Expr:
        if not isinstance(variable.type, Scalar) or variable.type.kind == "float":
            return _UNKNOWN
        self.unknowns += 1
        return Argument(f"{variable.name}#{self.unknowns}", variable.type)

    def _branch(self, branch: nodes.If) -> None:
        test = self.value(branch.condition)
        if isinstance(test, Const) or self.values is None:
            self.run(branch.then if isinstance(test, Const) and test.value else branch.otherwise)
            return
        before = self.values.copy()
        self.run(branch.then)
        after, self.values = self.values, before
        self.run(branch.otherwise)
        self._merge([] if after is None else [after])

    def _join(self, label: Label) -> None:
        self._merge(self.arrivals.pop(label, []))

    def _merge(self, others: list[dict[Variable, Expr]]) -> None:
        for other in others:
            if self.values is None:
                self.values = other
                continue
            for variable, value in self.values.items():
                theirs = other.get(variable, value)
                if theirs is not value and not (
                    isinstance(theirs, Const) and isinstance(value, Const) and theirs.value == value.value
                ):
                    self.values[variable] = self._fresh(variable)

    def _loop(self, loop: nodes.Loop) -> None:
        self.run(loop.start)
        if not loop.test_first:
            self.run(loop.body + loop.step)
        while self.values is not None:
            test = self.value(loop.condition)
            if isinstance(test, Const) and not test.value:
                break
            if not isinstance(test, Const) or self.steps > MAX_STEPS or loop.label in self.arrivals:
                self._any_trip(loop)
                break
            self.steps += 1
            self.run(loop.body + loop.step)
        self._join(loop.label)

    def _any_trip(self, loop: nodes.Loop) -> None:
        """One trip that stands for all."""
        for variable in _assigned(loop.body + loop.step):
            self._set(variable, _UNKNOWN)
        before = self.values and self.values.copy()
        self.run(loop.body)
        self.values = before

    def value(self, expr: Expr) -> Expr:
        match expr:
            case Const() | Argument() | nodes.Builtin():
                return expr
            case nodes.Read(variable):
                return (self.values or {}).get(variable, _UNKNOWN)
            case nodes.Binary(name, type, left, right):
                one, other = self.value(left), self.value(right)
                return _UNKNOWN if _UNKNOWN in (one, other) else _known(folding.binary(name, type, one, other))
            case nodes.Unary(name, type, operand):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else _known(folding.unary(name, type, inner))
            case nodes.Convert(operand, source, target):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else folding.convert(inner, source, target)
            case nodes.Conditional(condition, then, otherwise):
                test = self.value(condition)
                return self.value(then if test.value else otherwise) if isinstance(test, Const) else _UNKNOWN
            case nodes.Make(items):
                return folding.make([self.value(item) for item in items])
            case nodes.Extract(whole, index):
                part = folding.extract(self.value(whole), self.value(index), pure=True)
                return _UNKNOWN if isinstance(part, nodes.Extract) else _known(part)
            case nodes.Checked(index):
                return self.value(index)
            case nodes.Do(body, result):
                self.run(body)
                return self.value(result)
        return _UNKNOWN


def _known(expr: Expr) -> Expr:
    return _UNKNOWN if isinstance(expr, Opaque) else expr


def _with_part(whole: Expr, type: Type, path: list[Expr], part: Expr) -> Expr:
    if not path:
        return part
    types = [field.type for field in type.fields] if isinstance(type, Record) else []
    if isinstance(type, (Array, Vector)) and (type.count or 0) <= MAX_PARTS:
        types = [type.element] * (type.count or 0)
    index = path[0].value if isinstance(path[0], Const) else None
    if not isinstance(index, int) or not 0 <= index < len(types):
        return _UNKNOWN
    items = [_known(folding.extract(whole, Const(at), pure=True)) for at in range(len(types))]
    items[index] = _with_part(items[index], types[index], path[1:], part)
    return folding.make(items)


def _assigned(body: list[Stmt]) -> Iterator[Variable]:
    for statement in body:
        match statement:
            case nodes.Assign(variable):
                yield variable
            case nodes.If(_, then, otherwise):
                yield from _assigned(then + otherwise)
            case nodes.Block(_, inner):
                yield from _assigned(inner)
            case nodes.Loop():
                yield from _assigned(statement.start + statement.body + statement.step)
