"""Reasons about the expressions that evaluating host code leaves: constants, symbols, and choices among them."""

from collections.abc import Hashable, Iterator, Mapping
from math import inf

from lanewise.ir import build
from lanewise.ir.arithmetic import COMPARISONS, OPPOSITES
from lanewise.ir.nodes import Argument, Binary, Conditional, Const, Convert, Expr, Make, Node, Opaque, Unary
from lanewise.ir.types import BOOL
from lanewise.ir.walk import children, walk

_INTEGERS = "int", "uint"
_MIRROR = str.maketrans("<>", "><")


class _Keys:
    """Equal for expressions that are written alike. One with a part that is not known equals no other, nor itself."""

    def __init__(self) -> None:
        self._known: dict[Expr, Hashable] = {}
        self._forms: dict[Hashable, object] = {}

    def of(self, expr: Expr) -> Hashable:
        return object() if (key := self._key(expr)) is None else key

    def _key(self, expr: Expr) -> Hashable:
        expr = bare(expr)
        if isinstance(expr, (Const, Argument, Opaque)):
            return expr.value if isinstance(expr, Const) else expr.name if isinstance(expr, Argument) else None
        if expr not in self._known:
            parts = tuple(map(self._key, children(expr)))
            form = type(expr), getattr(expr, "operator", None), getattr(expr, "target", None), parts
            self._known[expr] = None if None in parts else self._forms.setdefault(form, object())
        return self._known[expr]


class Knowledge:
    """What holds on one way through the host code."""

    def __init__(self, definitions: Mapping[str, Conditional], values: dict[str, Expr] | None = None) -> None:
        self.definitions = definitions
        self.values = values or {}  # Of symbols.
        self.outcomes: dict[Hashable, bool] = {}  # Of tests.
        self.ranges: dict[Hashable, tuple[float, float]] = {}  # Of what they compare with a constant.
        self._simplified: dict[Expr, Expr] = {}
        self._keys = _Keys()

    def given(self, *facts: Expr) -> "Knowledge":
        more = Knowledge(self.definitions, dict(self.values))
        more.outcomes, more.ranges, more._keys = dict(self.outcomes), dict(self.ranges), self._keys
        for fact in facts:
            more._learn(more.simplified(fact), True)
            more._simplified.clear()
        return more

    def _learn(self, test: Expr, holds: bool) -> None:
        match test:
            case Unary("!", _, inner):
                self._learn(inner, not holds)
            case Conditional(first, second, Const(0)) if holds:
                self._learn(first, True)
                self._learn(second, True)
            case Conditional(first, Const(1), second) if not holds:
                self._learn(first, False)
                self._learn(second, False)
            case _:
                self.outcomes[self._keys.of(test)] = holds
                if (compared := _comparison(test)) is not None:
                    self._narrow(*compared, holds)

    def _narrow(self, subject: Expr, sign: str, number: int, holds: bool) -> None:
        low, high = self._range(subject)
        sign = sign if holds else OPPOSITES[sign]
        low = max(low, number + (sign == ">")) if sign in (">", ">=", "==") else low
        high = min(high, number - (sign == "<")) if sign in ("<", "<=", "==") else high
        self.ranges[self._keys.of(subject)] = low, high
        if low == high and isinstance(subject, Argument) and subject.name not in self.definitions:
            self.values[subject.name] = Const(int(low))

    def _range(self, expr: Expr) -> tuple[float, float]:
        low, high = self.ranges.get(self._keys.of(expr), (-inf, inf))
        if isinstance(expr, Const) and isinstance(expr.value, int):
            return expr.value, expr.value
        if isinstance(expr, Binary) and expr.operator == "min":
            high = min(high, *[self._range(bare(side))[1] for side in (expr.left, expr.right)])
        return low, high

    def simplified(self, expr: Expr) -> Expr:
        if isinstance(expr, (Const, Opaque)):
            return expr
        if expr not in self._simplified:
            self._simplified[expr] = self._decided(self._rebuilt(expr))
        return self._simplified[expr]

    def _rebuilt(self, expr: Expr) -> Expr:
        simple = self.simplified
        match expr:
            case Argument(name) if name in self.values:
                return self.values[name]
            case Argument(name) if name in self.definitions:
                choice = self.definitions[name]
                test = simple(choice.condition)
                return simple(choice.then if test.value else choice.otherwise) if isinstance(test, Const) else expr
            case Binary(name, type, left, right, site):
                result = build.binary(name, type, simple(left), simple(right), site)
                if (cap := _reaches_cap(result)) is not None and constant(self._decided(cap)):
                    return cap.right
                return result
            case Unary(name, type, operand):
                return build.unary(name, type, simple(operand))
            case Convert(operand, source, target):
                return build.convert(simple(operand), source, target)
            case Conditional(condition, then, otherwise):
                return build.choose(simple(condition), simple(then), simple(otherwise))
            case Make(items):
                return build.make([simple(item) for item in items])
        return expr

    def _decided(self, expr: Expr) -> Expr:
        if isinstance(expr, (Const, Make)):
            return expr
        if (compared := _comparison(expr)) is not None:
            subject, sign, number = compared
            low, high = self._range(subject)
            ends = {bool(COMPARISONS[sign](end, number)) for end in (low, high)}
            if len(ends) == 1 and not (sign in ("==", "!=") and low < number < high):
                return Const(int(ends.pop()))
        if not self.outcomes:
            return expr
        key = self._keys.of(expr)
        low, high = self.ranges.get(key, (-inf, inf))
        if low == high and not isinstance(expr, Argument):
            return Const(int(low))
        return Const(int(self.outcomes[key])) if key in self.outcomes else expr

    def open_test(self, expr: Expr) -> Expr | None:
        """A test that a simplified expression waits for."""
        choice = self.definitions.get(expr.name) if isinstance(expr, Argument) else expr
        if isinstance(choice, Conditional):
            test = self.simplified(choice.condition)
            return self.open_test(test) or test
        inner = next(filter(None, map(self.open_test, children(expr))), None)
        cap = _reaches_cap(expr)
        return inner or (cap if cap is not None and self._decided(cap) is cap else None)

    def alternatives(self, expr: Expr) -> Iterator[Expr]:
        """Each value that choices leave for it."""
        pending, seen = [expr], set[Expr]()
        while pending:
            expr = pending.pop()
            choice = self.definitions.get(expr.name, expr) if isinstance(expr, Argument) else expr
            if not isinstance(choice, Conditional):
                yield expr
            elif choice not in seen:
                seen.add(choice)
                pending += [choice.otherwise, choice.then]


def _comparison(test: Expr) -> tuple[Expr, str, int] | None:
    """What is compared with an integer, how, and with which."""
    if not isinstance(test, Binary) or test.operator not in COMPARISONS:
        return None
    if isinstance(number := constant(test.right), int):
        return bare(test.left), test.operator, number
    if isinstance(number := constant(test.left), int):
        return bare(test.right), test.operator.translate(_MIRROR), number
    return None


def _reaches_cap(expr: Expr) -> Binary | None:
    """For `min(n, 1024)`: `n >= 1024`."""
    match expr:
        case Binary("min", type, Const() as cap, size) | Binary("min", type, size, Const() as cap):
            return Binary(">=", type, size, cap)
    return None


def negated(test: Expr) -> Expr:
    return build.unary("!", BOOL, test)


def bare(expr: Expr) -> Expr:
    """Without conversions between integers."""
    while isinstance(expr, Convert) and expr.source.kind in _INTEGERS and expr.target.kind in _INTEGERS:
        expr = expr.operand
    return expr


def symbol_of(expr: Node) -> str | None:
    inner = bare(expr) if isinstance(expr, Convert) else expr
    return inner.name if isinstance(inner, Argument) else None


def constant(expr: Expr) -> object:
    return expr.value if isinstance(expr, Const) else None


def restated(expr: Expr, values: dict[str, Expr]) -> Expr | None:
    """With these in place of its symbols. None: it has others, or a part that is not known at all."""
    for part in walk([expr]):
        if isinstance(part, Opaque) or (isinstance(part, Argument) and part.name not in values):
            return None
    return Knowledge({}, values).simplified(expr)
