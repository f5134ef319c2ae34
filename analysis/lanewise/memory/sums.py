"""Integers as a compiler knows them: a constant plus multiples of values that it knows little about.

Overflow is ignored. A sum decides what is costed together, and never supports a fault.
"""

from collections.abc import Hashable, Mapping

from msgspec import Struct

from lanewise.ir.arithmetic import BINARY, COMPARISONS, DIVISIONS, SHIFTS

MOST_ALIGNED = 1 << 16
SELECT = "select"  # Of a test and two values.


class Atom(Struct, eq=False):
    """A value that is no sum."""

    alignment: int  # A power of two that divides it.
    loops: int  # The bits of the loops whose trips may change it.
    settled: bool = False  # Their trip numbers alone decide it, so unrolling makes it a constant.
    operator: str = ""  # Empty: a trip number, or a value that we know nothing more of.
    operands: tuple["Sum", ...] = ()

    def at(self, trips: Mapping[int, int]) -> int:
        """Of a settled value, given trip numbers by loop. Other loops are in their first trip."""
        if not self.operator:
            return trips.get(self.loops, 0)
        if self.operator == SELECT:
            test, then, otherwise = self.operands
            return (then if test.at(trips) else otherwise).at(trips)
        left, right = self.operands
        return _fold(self.operator, left.at(trips), right.at(trips))


class Sum(Struct, frozen=True):
    constant: int = 0
    terms: frozenset[tuple[Atom, int]] = frozenset()  # Each atom with its factor.

    @staticmethod
    def of(atom: Atom) -> "Sum":
        return Sum(0, frozenset([(atom, 1)]))

    @property
    def alignment(self) -> int:
        bits = self.constant | MOST_ALIGNED
        for atom, factor in self.terms:
            bits |= atom.alignment * factor
        return bits & -bits

    @property
    def loops(self) -> int:
        bits = 0
        for atom, _ in self.terms:
            bits |= atom.loops
        return bits

    @property
    def settled(self) -> bool:
        return all(atom.settled for atom, _ in self.terms)

    def at(self, trips: Mapping[int, int]) -> int:
        return self.constant + sum([atom.at(trips) * factor for atom, factor in self.terms])

    def drivers(self, loops: int) -> tuple[list["Sum"], int]:
        """How these loops change it: through some settled values, and (as bits) in ways that we cannot follow."""
        settled, opaque, pending = [], 0, [self]
        seen: set[Atom] = set()
        while pending:
            terms = [term for term in pending.pop().terms if term[0].loops & loops]
            if part := frozenset(term for term in terms if term[0].settled):
                settled.append(Sum(0, part))
            for atom in {atom for atom, _ in terms if not atom.settled} - seen:
                seen.add(atom)
                pending += atom.operands
                opaque |= 0 if atom.operands else atom.loops
        return settled, opaque

    def plus(self, other: "Sum") -> "Sum":
        if not (self.terms and other.terms):
            return Sum(self.constant + other.constant, self.terms or other.terms)
        factors = dict(self.terms)
        for atom, factor in other.terms:
            factors[atom] = factors.get(atom, 0) + factor
        return Sum(self.constant + other.constant, frozenset([term for term in factors.items() if term[1]]))

    def minus(self, other: "Sum") -> "Sum":
        return self.plus(other.times(-1))

    def times(self, scale: int) -> "Sum":
        terms = frozenset([(atom, factor * scale) for atom, factor in self.terms if scale])
        return Sum(self.constant * scale, terms)


class Arithmetic:
    """Gives the same atom for the same operation on equal operands."""

    def __init__(self) -> None:
        self._atoms: dict[Hashable, Sum] = {}

    def unknown(self, key: Hashable, loops: int = 0, alignment: int = 1) -> Sum:
        if key not in self._atoms:
            self._atoms[key] = Sum.of(Atom(alignment, loops))
        return self._atoms[key]

    def trip_number(self, loop_bit: int) -> Sum:
        return self._atoms.setdefault(("trip", loop_bit), Sum.of(Atom(1, loop_bit, settled=True)))

    def binary(self, operator: str, left: Sum, right: Sum) -> Sum:
        if operator in ("+", "-"):
            return left.plus(right) if operator == "+" else left.minus(right)
        if operator in COMPARISONS:
            left, right = left.minus(right), Sum()
        if not (left.terms or right.terms):
            return Sum(_fold(operator, left.constant, right.constant))
        if operator == "*" and not (left.terms and right.terms):
            return left.times(right.constant) if left.terms else right.times(left.constant)
        if not right.terms and (result := _by_constant(operator, left, right.constant)):
            return result
        return self._operation(operator, (left, right), _alignment(operator, left, right))

    def select(self, test: Sum, then: Sum, otherwise: Sum) -> Sum:
        if then == otherwise or not test.terms:
            return then if test.constant else otherwise
        return self._operation(SELECT, (test, then, otherwise), min(then.alignment, otherwise.alignment))

    def _operation(self, operator: str, operands: tuple[Sum, ...], alignment: int) -> Sum:
        key = operator, operands
        if key not in self._atoms:
            loops = 0
            for operand in operands:
                loops |= operand.loops
            # Settled operations do not nest deeply, since evaluating one takes each operand anew.
            settled = all(each.settled and not _is_nested(each) for each in operands)
            self._atoms[key] = Sum.of(Atom(alignment, loops, settled, operator, operands))
        return self._atoms[key]


def _is_nested(value: Sum, depth: int = 3) -> bool:
    return not depth or any(_is_nested(operand, depth - 1) for atom, _ in value.terms for operand in atom.operands)


def _by_constant(operator: str, left: Sum, right: int) -> Sum | None:
    """Where the result is still a sum of the same atoms."""
    if operator in SHIFTS and 0 <= right < 64:
        operator, right = "*" if operator == "<<" else "/", 1 << right
    if operator == "*":
        return left.times(right)
    if operator == "/" and right > 0 and not any(each % right for each in (left.constant, *dict(left.terms).values())):
        return Sum(left.constant // right, frozenset([(atom, factor // right) for atom, factor in left.terms]))
    return None


def _alignment(operator: str, left: Sum, right: Sum) -> int:
    if operator in COMPARISONS:
        return 1
    if operator == "*":
        return min(left.alignment * right.alignment, MOST_ALIGNED)
    if operator == "&":
        return max(left.alignment, right.alignment)
    if operator == "<<":
        return left.alignment
    if operator in ("/", ">>"):
        divisor = right.constant if operator == "/" else _fold("<<", 1, right.constant)
        is_exact = not right.terms and divisor > 0 and left.alignment % divisor == 0
        return left.alignment // divisor if is_exact else 1
    return min(left.alignment, right.alignment)


def _fold(operator: str, left: int, right: int) -> int:
    """What is undefined is 0."""
    if (operator in DIVISIONS and not right) or (operator in SHIFTS and not 0 <= right < 64):
        return 0
    return int(BINARY[operator](left, right))
