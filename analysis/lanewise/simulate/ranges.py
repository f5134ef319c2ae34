"""The least and the greatest that a value can be, in any lane and any world."""

from typing import TypeAlias

from lanewise.ir.arithmetic import COMPARISONS, bounds
from lanewise.ir.types import S64, Scalar, Vector
from lanewise.simulate.algebra import PART
from lanewise.simulate.lanes import Lanes
from lanewise.simulate.terms import Input, Term, Value

Range: TypeAlias = tuple[int, int]
ANY = bounds(S64)
MAX_BIT_DEPTH = 6
_BY_SIGN = frozenset({"min", "max"})


class Ranges(dict[Value, Range]):
    __hash__ = object.__hash__  # type: ignore[assignment]  # As a dict, it is only a cache.

    def __init__(self, mask: Value = 1) -> None:
        self._mask = mask  # The lanes in question.
        self.narrowed: dict[Value, Range] = {}

    def __missing__(self, value: Value) -> Range:
        if isinstance(value, Term):
            found = _of_input(value.input) if value.input else self._of_operation(value)
            found = self[value] = _common(found, self.narrowed.get(value, ANY))
            return found
        if isinstance(value, Lanes):
            return value.low, value.high
        return (value, value) if isinstance(value, int) else ANY

    def narrow(self, test: Term, subject: Term, sign: str, other: Value) -> None:
        """It is known that `subject sign other`, in the type that `test` compares."""
        assert test.table is not None and test.table.limits is not None
        low, high = self[other]
        own = {"<": (ANY[0], high - 1), "<=": (ANY[0], high), ">": (low + 1, ANY[1]), ">=": (low, ANY[1])}
        found = _common(test.table.limits, (low, high) if sign == "==" else own.get(sign, ANY))
        if test.table.limits != ANY:  # An unsigned type of 64 bits is held in signed form, and a float as its bits.
            self.narrowed[subject] = _common(found, self.narrowed.get(subject, ANY))
            # What has been worked out stands, unless it took the subject for wider than it is.
            if subject in self and self.pop(subject) != self[subject]:
                self.clear()

    def is_exact(self, term: Term) -> bool:
        """Its operator never wraps."""
        return self._unwrapped(term) is not None

    def _of_operation(self, term: Term) -> Range:
        assert term.table is not None
        if term.operator == "select" and term.operands[0] is self._mask:
            return self[term.operands[1]]
        if term.operator == "select":
            then, otherwise = self[term.operands[1]], self[term.operands[2]]
            return min(then[0], otherwise[0]), max(then[1], otherwise[1])
        if term.operator in COMPARISONS:
            return 0, 1
        found = self._unwrapped(term) or term.table.limits or ANY
        if term.operator in ("&", "convert") and found[0] >= 0:  # A byte of `x & 0x0f0f` is below 16.
            return _common(found, (0, self._bits_of(term, MAX_BIT_DEPTH) & _ones(found[1])))
        return found

    def _bits(self, value: Value, depth: int) -> int:
        """Those that may be set."""
        low, high = self[value]
        own = -1 if low < 0 else high if low == high else _ones(high)
        return own & self._bits_of(value, depth - 1) if isinstance(value, Term) and depth and low >= 0 else own

    def _bits_of(self, term: Term, depth: int) -> int:
        """By its operands. Its own value is not negative."""
        match term.operator, term.operands:
            case "&", (left, right):
                return self._bits(left, depth) & self._bits(right, depth)
            case ">>", (left, int(count)) if 0 <= count < 32:
                return self._bits(left, depth) >> count
            case "select", (test, then, otherwise):
                return self._bits(then, depth) | (0 if test is self._mask else self._bits(otherwise, depth))
            case "convert", (operand,):
                return self._bits(operand, depth)
        return -1

    def _unwrapped(self, term: Term) -> Range | None:
        if term.table is None or (limits := term.table.limits) is None:
            return None
        name, operands = term.operator, [self[each] for each in term.operands]
        if name != "convert":  # Data has no type, but an operator's operands have its own.
            operands = [each if _holds(limits, each) else limits for each in operands]
        if limits == ANY and name in _BY_SIGN and min(operands)[0] < 0:
            return None  # It may be unsigned.
        found = _combined(name, *operands)
        return found if found and _holds(limits, found) else None


def _of_input(source: Input) -> Range:
    """Data is within the type that it was loaded or computed as."""
    type = _type_of(source)
    is_narrow = isinstance(type, Scalar) and type.kind != "float" and type.bits < 64
    return bounds(type) if is_narrow and isinstance(type, Scalar) else (source.low, source.high)


def _type_of(source: Input) -> object:
    operands: tuple[object, ...] = source.operands
    match operands:
        case (Term(input=Input() as whole), _, name) if name == PART and isinstance(type := _type_of(whole), Vector):
            return type.element
    return getattr(source.node, "type", None)


def _ones(high: int) -> int:
    return (1 << high.bit_length()) - 1


def _holds(outer: Range, inner: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _common(one: Range, other: Range) -> Range:
    """The first, if they have nothing in common: no lane gets there."""
    low, high = max(one[0], other[0]), min(one[1], other[1])
    return (low, high) if low <= high else one


def _combined(name: str, left: Range, right: Range | None = None) -> Range | None:
    """Before it wraps."""
    if right is None:
        return left
    if name == "&":
        return min(((0, high) for low, high in (left, right) if low >= 0), default=None)
    if name == "-":
        return left[0] - right[1], left[1] - right[0]
    if name == "+":
        return left[0] + right[0], left[1] + right[1]
    if name in _BY_SIGN:
        pick = min if name == "min" else max
        return pick(left[0], right[0]), pick(left[1], right[1])
    if name == "*":
        corners = [one * other for one in left for other in right]
        return min(corners), max(corners)
    if min(left[0], right[0]) < 0:
        return None
    if name in ("|", "^"):
        return 0, _ones(max(left[1], right[1]))
    if name == "<<" and right[1] < 32:
        return left[0] << right[0], left[1] << right[1]
    if name == ">>" and right[1] < 32:
        return left[0] >> right[1], left[1] >> right[0]
    if name == "/" and right[0]:
        return left[0] // right[1], left[1] // right[0]
    return (0, min(left[1], right[1] - 1)) if name in ("%", "mod") and right[0] else None
