"""Runs IR while lowering: for constant expressions that call functions, and for the host code before a launch.

Values are plain expressions over constants and `Argument`s. An integer that cannot be worked out becomes a new
`Argument`, so that its uses are still known to be equal. Where branches choose it from constants, that is noted as its
definition.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import islice

from lanewise.frontends.cfamily.values.operands import Value
from lanewise.ir import build, nodes
from lanewise.ir.build import ZERO
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Argument, Const, Expr, Label, Opaque, Stmt, Variable
from lanewise.ir.types import BOOL, U64, Array, Pointer, Record, Scalar, Type, Vector
from lanewise.ir.walk import children, terms, walk

MAX_STEPS = 20_000
MAX_STEPS_ASIDE = 200
MAX_PARTS = 1024
MAX_TERMS = 64
MAX_OPEN_TRIPS = 12
_UNKNOWN = Opaque((), "a value that is not constant")

# Is given an operation, its operands, and the conditions under which it is reached.
Observer = Callable[[nodes.Operation, list[Expr], list[Expr]], None]


def settle(effects: list[Stmt], value: Value) -> Value:
    """The value after the effects, without them: a constant, or else unknown. A division by zero stays in it."""
    if not effects and build.is_plain(value.expr):
        return value
    evaluator = Evaluator()
    evaluator.run(effects)
    result = evaluator.value(value.expr)
    if isinstance(result, Const):
        return Value(result, value.type)
    if not effects and _is_worked_out_later(value):
        return value
    cause = next((part.cause for part in terms(value.expr) if isinstance(part, Opaque)), _UNKNOWN.cause)
    return Value(Opaque(tuple(evaluator.undefined[:1]), cause), value.type)


def _is_worked_out_later(value: Value) -> bool:
    """A float that the emulator computes from constants."""
    element, kinds = (
        scalar_of(value.type),
        (Const, nodes.Computed, nodes.Binary, nodes.Unary, nodes.Convert, nodes.Make),
    )
    return (
        element is not None and element.kind == "float" and all(isinstance(each, kinds) for each in walk([value.expr]))
    )


class Evaluator:
    def __init__(self, on_operation: Observer | None = None) -> None:
        self.on_operation = on_operation
        self.definitions: dict[str, nodes.Conditional] = {}
        self.facts: list[Expr] = []  # Conditions that hold here.
        self.values: dict[Variable, Expr] | None = {}  # None: control does not get here.
        self.arrivals: dict[Label, list[tuple[dict[Variable, Expr], list[Expr]]]] = {}  # With their facts.
        self.steps = 0
        self.limit = MAX_STEPS
        self.unknowns = 0
        self._mere_counters = cache(_mere_counters)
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
                self.arrivals.setdefault(label, []).append((values, self.facts))
                self.values = None
            case nodes.Operation() if self.on_operation is not None:
                self.on_operation(statement, [self.value(operand) for operand in statement.operands], self.facts)
            case nodes.Assume(condition):
                self.facts = [*self.facts, self.value(condition)]

    def _set(self, variable: Variable, value: Expr) -> None:
        if self.values is not None:
            is_lost = variable.escaped or _is_lost(value)
            self.values[variable] = self._fresh(variable.name, variable.type) if is_lost else value

    def _fresh(self, name: str, type: Type) -> Expr:
        if isinstance(type, Record) and self.on_operation is not None and type.size <= MAX_PARTS:
            return nodes.Make(tuple([self._fresh(part.name, part.type) for part in type.fields]))
        if not isinstance(type, Scalar) or type.kind == "float":
            return _UNKNOWN
        self.unknowns += 1
        return Argument(f"{name}#{self.unknowns}", type)

    def _branch(self, branch: nodes.If) -> None:
        test = self.value(branch.condition)
        if isinstance(test, Const) or self.values is None:
            self.run(branch.then if isinstance(test, Const) and test.value else branch.otherwise)
        else:
            self._both(test, partial(self.run, branch.then), partial(self.run, branch.otherwise))

    def _both(self, test: Expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        test = self._fresh("", BOOL) if _is_lost(test) else test
        before, facts = self.values and self.values.copy(), self.facts
        self.facts = [*facts, test]
        then()
        after, after_facts = self.values, self.facts
        self.values, self.facts = before, [*facts, build.unary("!", BOOL, test)]
        otherwise()
        if after is not None:
            self.facts = after_facts if self.values is None else facts
            self._merge(after, test)

    def _join(self, label: Label, facts: list[Expr]) -> None:
        """The earliest way in is tested first, so each needs only the facts that the earlier ones do not deny."""
        for other, path in reversed(self.arrivals.pop(label, [])):
            self.facts = facts
            tests = path[len(facts) :][-MAX_OPEN_TRIPS:]
            test = tests.pop() if tests else _UNKNOWN
            while tests:
                test = nodes.Conditional(tests.pop(), test, ZERO)
            self._merge(other, self._fresh("", BOOL) if _is_lost(test) else test)

    def _merge(self, other: dict[Variable, Expr], test: Expr) -> None:
        """`other` holds where `test` is true."""
        if self.values is None:
            self.values = other
            return
        for variable, ours in self.values.items():
            if (theirs := other.get(variable, ours)) is not ours:
                self.values[variable] = self._either(variable.name, variable.type, test, theirs, ours)

    def _either(self, name: str, type: Type, test: Expr, theirs: Expr, ours: Expr) -> Expr:
        if theirs is ours or (isinstance(theirs, Const) and isinstance(ours, Const) and theirs.value == ours.value):
            return ours
        if isinstance(type, Record) and _UNKNOWN not in (theirs, ours):
            parts = [
                self._either(part.name, part.type, test, *[_part(side, number) for side in (theirs, ours)])
                for number, part in enumerate(type.fields)
            ]
            return build.make(parts)
        is_choice = any(
            isinstance(side, Const) or (isinstance(side, Argument) and side.name in self.definitions)
            for side in (theirs, ours)
        )
        symbol = self._fresh(name, U64 if is_choice and isinstance(type, Pointer) else type)
        if is_choice and isinstance(symbol, Argument):
            self.definitions[symbol.name] = nodes.Conditional(test, theirs, ours)
        return symbol

    def _loop(self, loop: nodes.Loop) -> None:
        self.run(loop.start)
        facts = self.facts
        if not loop.test_first:
            self.run(loop.body + loop.step)
        # The host's loops over its data are long, and would leave no steps for those that launch kernels.
        is_aside = self.on_operation is not None and not any(
            isinstance(inner, nodes.Operation) for inner in walk(loop.body)
        )
        counters = set() if self.on_operation is None else self._mere_counters(loop)
        first_step, outer_limit = self.steps, self.limit
        if is_aside:
            self.limit = min(self.limit, self.steps + MAX_STEPS_ASIDE)
        while self.values is not None:
            self.facts = facts  # What earlier trips learnt would pile up in a loop that repeats a launch to time it.
            test = self.value(loop.condition)
            if isinstance(test, Const) and not test.value:
                break
            if not isinstance(test, Const) and is_aside and self._unrolls(loop):
                break
            if not isinstance(test, Const) or self.steps > self.limit or loop.label in self.arrivals:
                self._any_trip(loop)
                break
            self.steps += 1
            before = self.values.copy() if counters else {}
            self.run(loop.body + loop.step)
            if counters and loop.label not in self.arrivals and self._is_as(before, counters):
                break
        if is_aside and outer_limit == MAX_STEPS:
            self.steps = first_step
        self.limit = outer_limit
        self._join(loop.label, facts)
        self.facts = facts

    def _is_as(self, before: dict[Variable, Expr], counters: set[Variable]) -> bool:
        """Only the counters have new constants, so further trips would show nothing new, as when launches are timed."""
        changed = (each for each, value in (self.values or {}).items() if value is not before.get(each))
        return self.values is not None and all(
            each in counters or (each in before and _constants(before[each]) == _constants(self.values[each]))
            for each in changed
        )

    def _unrolls(self, loop: nodes.Loop) -> bool:
        """`while (n < size && n < 1024) n *= 2;` has so few trips that it is a choice among constants."""
        if not isinstance(loop.condition, nodes.Conditional) or self.values is None:
            return False
        if any(isinstance(each, (nodes.Leave, nodes.Loop)) for each in walk(loop.body)):
            return False
        before, ends = self.values.copy(), []

        def trip(left: int) -> None:
            test = self.value(loop.condition)
            if isinstance(test, Const) and not test.value:
                ends.append(left)
            elif left:
                self._both(test, partial(go_on, left - 1), lambda: None)

        def go_on(left: int) -> None:
            self.run(loop.body + loop.step)
            trip(left)

        trip(MAX_OPEN_TRIPS)
        self.values = self.values if ends else before
        return bool(ends)

    def _any_trip(self, loop: nodes.Loop) -> None:
        """One trip that stands for all."""
        for statement in walk(loop.body + loop.step):
            if isinstance(statement, nodes.Assign):
                self._set(statement.variable, _UNKNOWN)
        before = self.values and self.values.copy()
        self.run(loop.body)
        self.values = before

    def value(self, expr: Expr) -> Expr:
        match expr:
            case Const() | Argument() | nodes.Builtin():
                return expr
            case nodes.Read(variable):
                return (self.values or {}).get(variable, _UNKNOWN)
            case nodes.Binary(name, type, left, right, site):
                one, other = self.value(left), self.value(right)
                if name == "min":  # It is a bound on a value that is not known.
                    one, other = (self._fresh("", type) if side is _UNKNOWN else side for side in (one, other))
                result = _UNKNOWN if _UNKNOWN in (one, other) else build.binary(name, type, one, other, site)
                if isinstance(one, Const) and not self.facts and build.divides_by_zero(result):
                    self.undefined.append(result)
                return _known(result)
            case nodes.Unary(name, type, operand):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else _known(build.unary(name, type, inner))
            case nodes.Convert(operand, source, target):
                inner = self.value(operand)
                return inner if inner is _UNKNOWN else build.convert(inner, source, target)
            case nodes.Conditional(condition, then, otherwise):
                test = self.value(condition)
                if isinstance(test, Const):
                    return self.value(then if test.value else otherwise)
                certain = len(self.undefined)
                sides = self.value(then), self.value(otherwise)
                del self.undefined[certain:]
                if all(side is _UNKNOWN for side in sides):
                    return _UNKNOWN
                return build.choose(self._fresh("", BOOL) if test is _UNKNOWN else test, *sides)
            case nodes.Make(items):
                return build.make([self.value(item) for item in items])
            case nodes.Extract(whole, index):
                tuple_, number = self.value(whole), self.value(index)
                if not isinstance(number, Const) or not isinstance(number.value, int):
                    return _UNKNOWN
                part = _part(tuple_, number.value)
                return Const(part.value, part.defaults | number.defaults) if isinstance(part, Const) else part
            case nodes.Checked(index):
                return self.value(index)
            case nodes.Do(body, result):
                self.run(body)
                return self.value(result)
        return _UNKNOWN


def _mere_counters(loop: nodes.Loop) -> set[Variable]:
    """The variables of its own that its step assigns, unless they bear on what a trip does, floats aside."""
    counters = {each.variable for each in walk(loop.step) if isinstance(each, nodes.Assign)}
    counters &= {each.variable for each in loop.start if isinstance(each, nodes.Declare)}
    others = (each for each in loop.step if not (isinstance(each, nodes.Assign) and each.variable in counters))
    for node in walk([*loop.body, *others]):
        if isinstance(node, nodes.If | nodes.Loop | nodes.Conditional):
            inputs: tuple[nodes.Node, ...] = (node.condition,)
        else:
            inputs = children(node) if _has_effect(node) else ()
        is_counted = any(isinstance(each, nodes.Read) and each.variable in counters for each in walk(inputs))
        if is_counted and any(map(_has_effect, walk([node]))):
            return set()
    return counters


def _has_effect(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Declare | nodes.Assign):
        return not (isinstance(type := node.variable.type, Scalar) and type.kind == "float")
    return isinstance(node, nodes.Operation | nodes.Leave | nodes.Assume)


def _constants(value: Expr) -> object:
    """None for each part that is not one."""
    if isinstance(value, nodes.Make):
        return list(map(_constants, value.items))
    return value.value if isinstance(value, Const) else None


def _is_lost(value: Expr) -> bool:
    """Unknown, or grown too large to be of use."""
    return isinstance(value, Opaque) or (
        not isinstance(value, nodes.Make) and any(islice(terms(value), MAX_TERMS, None))
    )


def _known(expr: Expr) -> Expr:
    return _UNKNOWN if isinstance(expr, Opaque) else expr


def _part(whole: Expr, number: int) -> Expr:
    if isinstance(whole, nodes.Conditional):
        return build.choose(whole.condition, _part(whole.then, number), _part(whole.otherwise, number))
    part = build.extract(whole, Const(number), pure=True)
    return _UNKNOWN if isinstance(part, nodes.Extract) else _known(part)


def _with_part(whole: Expr, type: Type, path: list[Expr], part: Expr) -> Expr:
    if not path:
        return part
    types = [field.type for field in type.fields] if isinstance(type, Record) else []
    if isinstance(type, (Array, Vector)) and (type.count or 0) <= MAX_PARTS:
        types = [type.element] * (type.count or 0)
    index = path[0].value if isinstance(path[0], Const) else None
    if not isinstance(index, int) or not 0 <= index < len(types):
        return _UNKNOWN
    items = [_part(whole, at) for at in range(len(types))]
    items[index] = _with_part(items[index], types[index], path[1:], part)
    return build.make(items)
