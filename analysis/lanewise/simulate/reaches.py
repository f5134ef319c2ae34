"""How far an address that follows data can go, whatever the data: `table[x & 255]`, or `s[i]` under `i < 64`."""

from collections.abc import Iterator
from math import gcd

from lanewise.ir.arithmetic import COMPARISONS, OPPOSITES
from lanewise.ir.nodes import Access, Region
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.machine import Machine
from lanewise.simulate.ranges import Ranges
from lanewise.simulate.terms import Table, Term, Value, subterms, terms_in
from lanewise.simulate.touches import MAX_SHARED_BYTES
from lanewise.simulate.trace import Reach

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
MAX_PARTS = 64  # Of a sum, or of the tests around it.


class Reaches:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.bounded: set[Access] = set()  # Those that have had a reach.
        self._known = Table("", Reach)
        self._under = Table("", self._ranges_under)
        self._narrowed = Table("", _narrowed)
        self._reaches = Table("", self._reach)
        self._below = Table("", self._is_below)
        self._steady = Table("", _parts_beside_data)

    def of(self, node: Access, address: Value) -> Reach | None:
        """None: some data may take it out of its array, or misalign it."""
        reach: Reach | None = self._reaches[node, address, self._machine.mask, self._ranges()]
        return reach

    def _reach(self, node: Access, address: Value, mask: Known, ranges: Ranges) -> Reach | None:
        region: Region
        region, *others = self._machine.relevance.shared_targets(node)
        if others or node.shape is not None or node.asynchronous or not isinstance(address, Term):
            return None
        start, width, step = self._parts(address, ranges)
        start = start if node.region else self._machine.algebra.subtract[start, region.base]
        lanes = self._machine.program.lanes
        starts = spread(start, lanes)[active(mask, lanes)]
        room = (MAX_SHARED_BYTES if region.size is None else region.size) - node.type.size
        if not starts.size or starts.min() < 0 or int(starts.max()) + width > room:
            return None
        is_aligned = not (starts % node.type.alignment).any() and not step % node.type.alignment
        if not is_aligned:
            return None
        self.bounded.add(node)
        reach: Reach = self._known[node, region, mask, start, width, step or 1]
        return reach

    def watch(self, address: Term) -> None:
        """In a rehearsal: the parts that are not data may move it in later trips."""
        for part in self._steady[address,]:
            self._machine.evaluate(part)

    def stays_below(self, index: Term, count: int) -> bool:
        return bool(self._below[index, count, self._machine.mask, self._ranges()])

    def _is_below(self, index: Term, count: int, mask: Known, ranges: Ranges) -> bool:
        start, width, _ = self._parts(index, ranges)
        lanes = self._machine.program.lanes
        starts = spread(start, lanes)[active(mask, lanes)]
        return not starts.size or (starts.min() >= 0 and int(starts.max()) + width < count)

    def _ranges(self) -> Ranges:
        machine = self._machine
        # After a conditional exit, `maybe` is only the innermost of the tests that led to it.
        maybe = None if machine.maybe_fence in machine.doubts else machine.maybe
        ranges: Ranges = self._under[machine.guard, machine.mask, maybe]
        return ranges

    def _parts(self, term: Term, ranges: Ranges) -> tuple[Known, int, int]:
        """Each lane's least value, how much more it can be, and in what steps."""
        algebra = self._machine.algebra
        start: Known = 0
        least = width = step = 0
        pending: list[tuple[Value, int]] = [(term, 1)]
        for _ in range(MAX_PARTS):
            if not pending:
                break
            value, factor = pending.pop()
            if isinstance(value, int | Lanes):
                start = algebra.add[start, algebra.multiply[value, factor]]
            elif isinstance(value, Term) and (addends := _addends(value, ranges)):
                pending += [(each, factor * times) for each, times in addends]
            else:
                low, high = sorted(end * factor for end in ranges[value])
                least, width, step = least + low, width + high - low, gcd(step, factor if high > low else 0)
        if pending or abs(least) + width >> 62:
            return 0, 1 << 62, 1
        return algebra.add[start, least], width, step

    def _ranges_under(self, _guard: object, mask: Known, maybe: Term | None) -> Ranges:
        """Narrowed by the tests that the active lanes have passed."""
        tests = [(guard.condition, guard.passed) for guard in self._machine.guards()][:MAX_PARTS]
        tests += [(maybe, True)] if maybe else []
        ranges: Ranges = self._narrowed[(mask, *[each for test in tests for each in self._comparisons(*test)])]
        return ranges

    def _comparisons(self, whole: Term, passed: bool) -> Iterator[tuple[Term, Term, str, Value]]:
        pending: list[tuple[Value, bool]] = [(whole, passed)]
        for _ in range(MAX_PARTS):
            if not pending:
                break
            test, holds = pending.pop()
            if not isinstance(test, Term):
                continue
            arms = self._machine.algebra.as_choice(test)
            if test.operator == "!":
                pending.append((test.operands[0], not holds))
            elif arms and int(not holds) in arms:  # As in `a && b`: one arm would have given the other outcome.
                is_first = arms[1] == int(not holds)
                pending += [(test.operands[0], is_first), (arms[not is_first], holds)]
            elif test.operator in COMPARISONS:
                sign, (left, right) = test.operator if holds else OPPOSITES[test.operator], test.operands
                sides = (left, sign, right), (right, _MIRRORED[sign], left)
                yield from ((test, *each) for each in sides if isinstance(each[0], Term))


def _narrowed(mask: Known, *comparisons: tuple[Term, Term, str, Value]) -> Ranges:
    ranges = Ranges(mask)
    for comparison in comparisons:
        ranges.narrow(*comparison)
    return ranges


def _parts_beside_data(address: Term) -> list[Term]:
    of_data = (each for each in subterms(address) if each.cause is not None)
    return [part for term in of_data for part in terms_in(term.operands) if part.cause is None]


def _addends(term: Term, ranges: Ranges) -> list[tuple[Value, int]]:
    """Each with its factor. None if it may wrap, or if a test says more of it than its parts do."""
    if term.table is None or term in ranges.narrowed or not ranges.is_exact(term):
        return []
    match term.operator, term.operands:
        case "convert", (operand,):
            return [(operand, 1)]
        case "+" | "-", (left, right):
            return [(left, 1), (right, 1 if term.operator == "+" else -1)]
        case "*" | "<<", (left, int(right)):
            return [(left, right if term.operator == "*" else 1 << right)]
    return []
