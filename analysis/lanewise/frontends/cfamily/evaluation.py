"""Runs IR while lowering: for constant expressions that call functions, and for the host code before a launch.

Values are plain expressions over constants and `Argument`s. An integer that cannot be worked out becomes a new
`Argument`, so that its uses are still known to be equal.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from lanewise.frontends.cfamily import folding
from lanewise.frontends.cfamily.values import Value
from lanewise.ir import nodes
from lanewise.ir.nodes import Argument, Const, Expr, Label, Opaque, Stmt, Variable
from lanewise.ir.types import BOOL, Array, Record, Scalar, Type, Vector

MAX_STEPS = 20_000
MAX_STEPS_ASIDE = 200
MAX_PARTS = 1024
MAX_TERMS = 64
_UNKNOWN = Opaque((), "a value that is not constant")

# Is given an operation, its operands, and the conditions under which it is reached.
Observer = Callable[[nodes.Operation, list[Expr], list[Expr]], None]


def settle(effects: list[Stmt], value: Value) -> Value:
    """The value after the effects, without them: a constant, or else unknown. A division by zero stays in it."""
    if not effects and folding.is_plain(value.expr):
        return value
    evaluator = Evaluator()
    evaluator.run(effects)
    result = evaluator.value(value.expr)
    if isinstance(result, Const):
        return Value(result, value.type)
    cause = next((part.cause for part in _parts(value.expr) if isinstance(part, Opaque)), _UNKNOWN.cause)
    return Value(Opaque(tuple(evaluator.undefined[:1]), cause), value.type)


def _parts(expr: Expr) -> Iterator[Expr]:
    for operand in _operands(expr):
        yield from _parts(operand)
    yield expr


class Evaluator:
    def __init__(self, on_operation: Observer | None = None, replacements: dict[object, Expr] | None = None) -> None:
        self.on_operation = on_operation
        self.replacements = replacements or {}
        self.facts: list[Expr] = []  # Conditions that hold here.
        self.values: dict[Variable, Expr] | None = {}  # None: control does not get here.
        self.arrivals: dict[Label, list[dict[Variable, Expr]]] = {}
        self.steps = 0
        self.limit = MAX_STEPS
        self.unknowns = 0
        self.undefined: list[Expr] = []  # Divisions of constants by zero, on paths that are surely taken.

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
                facts = self.facts
                self.run(body)
                self._join(label, facts)
            case nodes.Loop():
                self._loop(statement)
            case nodes.Leave(label):
                self.arrivals.setdefault(label, []).append(values)
                self.values = None
            case nodes.Operation() if self.on_operation is not None:
                self.on_operation(statement, [self.value(operand) for operand in statement.operands], self.facts)
            case nodes.Assume(condition):
                self.facts = [*self.facts, self.value(condition)]

    def _set(self, variable: Variable, value: Expr) -> None:
        if self.values is not None:
            self.values[variable] = self._fresh(variable) if variable.escaped or _is_lost(value) else value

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
        before, facts = self.values.copy(), self.facts
        self.facts = [*facts, test]
        self.run(branch.then)
        after, after_facts = self.values, self.facts
        self.values, self.facts = before, [*facts, folding.unary("!", BOOL, test)]
        self.run(branch.otherwise)
        if after is not None:
            self.facts = after_facts if self.values is None else facts
            self._merge(after, test)

    def _join(self, label: Label, facts: list[Expr]) -> None:
        for other in self.arrivals.pop(label, []):
            self.facts = facts
            self._merge(other, _UNKNOWN)

    def _merge(self, other: dict[Variable, Expr], test: Expr) -> None:
        """`other` holds where `test` is true."""
        if self.values is None:
            self.values = other
            return
        for variable, ours in self.values.items():
            theirs = other.get(variable, ours)
            if theirs is ours:
                continue
            if isinstance(theirs, Const) and isinstance(ours, Const) and isinstance(ours.value, int):
                test = self._fresh(Variable("", BOOL)) if test is _UNKNOWN else test
                self.values[variable] = ours if theirs.value == ours.value else nodes.Conditional(test, theirs, ours)
            elif not (isinstance(theirs, Const) and isinstance(ours, Const) and theirs.value == ours.value):
                self.values[variable] = self._fresh(variable)

    def _loop(self, loop: nodes.Loop) -> None:
        self.run(loop.start)
        facts = self.facts
        if not loop.test_first:
            self.run(loop.body + loop.step)
        # The host's loops over its data are long, and would leave no steps for those that launch kernels.
        is_aside = self.on_operation is not None and not any(
            isinstance(inner, nodes.Operation) for inner in _all(loop.body)
        )
        first_step, outer_limit = self.steps, self.limit
        if is_aside:
            self.limit = min(self.limit, self.steps + MAX_STEPS_ASIDE)
        while self.values is not None:
            self.facts = facts  # What earlier trips learnt would pile up in a loop that repeats a launch to time it.
            test = self.value(loop.condition)
            if isinstance(test, Const) and not test.value:
                break
            if not isinstance(test, Const) or self.steps > self.limit or loop.label in self.arrivals:
                self._any_trip(loop)
                break
            self.steps += 1
            self.run(loop.body + loop.step)
        if is_aside and outer_limit == MAX_STEPS:
            self.steps = first_step
        self.limit = outer_limit
        self._join(loop.label, facts)
        self.facts = facts

    def _any_trip(self, loop: nodes.Loop) -> None:
        """One trip that stands for all."""
        for statement in _all(loop.body + loop.step):
            if isinstance(statement, nodes.Assign):
                self._set(statement.variable, _UNKNOWN)
        before = self.values and self.values.copy()
        self.run(loop.body)
        self.values = before

    def value(self, expr: Expr) -> Expr:
        if self.replacements and (found := self.replacements.get(expr.name if isinstance(expr, Argument) else expr)):
            return found
        match expr:
            case Const() | Argument() | nodes.Builtin():
                return expr
            case nodes.Read(variable):
                return (self.values or {}).get(variable, _UNKNOWN)
            case nodes.Binary(name, type, left, right, site):
                one, other = self.value(left), self.value(right)
                result = _UNKNOWN if _UNKNOWN in (one, other) else folding.binary(name, type, one, other, site)
                if isinstance(one, Const) and not self.facts and folding.divides_by_zero(result):
                    self.undefined.append(result)
                return _known(result)
            case nodes.Unary(name, type, operand):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else _known(folding.unary(name, type, inner))
            case nodes.Convert(operand, source, target):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else folding.convert(inner, source, target)
            case nodes.Conditional(condition, then, otherwise):
                test = self.value(condition)
                if isinstance(test, Const):
                    return self.value(then if test.value else otherwise)
                certain = len(self.undefined)
                sides = self.value(then), self.value(otherwise)
                del self.undefined[certain:]
                return _UNKNOWN if _UNKNOWN in (test, *sides) else nodes.Conditional(test, *sides)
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


def _is_lost(value: Expr) -> bool:
    """Unknown, or grown too large to be of use."""
    return isinstance(value, Opaque) or (
        not isinstance(value, nodes.Make) and any(islice(_parts(value), MAX_TERMS, None))
    )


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


def _all(body: list[Stmt]) -> Iterator[Stmt]:
    for statement in body:
        yield statement
        match statement:
            case nodes.If(_, then, otherwise):
                yield from _all(then + otherwise)
            case nodes.Block(_, inner):
                yield from _all(inner)
            case nodes.Loop():
                yield from _all(statement.start + statement.body + statement.step)


def arguments_in(expr: Expr) -> set[object]:
    """Their names. None is among them if some part is not known at all."""
    if isinstance(expr, (Argument, Opaque)):
        return {expr.name if isinstance(expr, Argument) else None}
    return set().union(*map(arguments_in, _operands(expr)))


def _operands(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case nodes.Binary(_, _, left, right):
            return left, right
        case nodes.Unary(_, _, operand) | nodes.Convert(operand):
            return (operand,)
        case nodes.Conditional(condition, then, otherwise):
            return condition, then, otherwise
        case nodes.Make(items) | Opaque(items):
            return items
        case nodes.Extract():
            return (_UNKNOWN,)
    return ()


def substitute(expr: Expr, replacements: dict[object, Expr]) -> Expr:
    """Replaces arguments, by name, and other parts, by identity, in what an `Evaluator` gave."""
    return Evaluator(replacements=replacements).value(expr)
