"""Gives each expression a shadow, which says what its value was computed from, for `following`."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import source_lane
from lanewise.ir.functions import Address, Bits, Held, Library, Maths, Rounded, Same, WithBits
from lanewise.ir.types import S64
from lanewise.ir.walk import children, walk
from lanewise.simulate.branches import branch_of, fork
from lanewise.simulate.expressions import Expressions
from lanewise.simulate.flows import ALL, Flows, Shadow, Transfer
from lanewise.simulate.lanes import Known, active, spread
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import Relevance, operands_of
from lanewise.simulate.terms import Table, Term
from lanewise.simulate.trace import Touch

_WITHIN_A_LANE = (Maths, Rounded, Same, Library)
_PLAIN = (ir.Const, ir.Read, ir.Builtin, ir.Argument, ir.Binary, ir.Unary, ir.Convert, ir.SubgroupOp, ir.Access)
_PRIVATE_SHIFT = 52  # A variable whose address is taken lies past all buffers.


class Shadows(Expressions):
    def __init__(self, machine: Machine, statements: Callable[[list[ir.Stmt]], list[Code]], sliced: Relevance) -> None:
        super().__init__(machine, statements)
        self._sliced = sliced
        self._deferred: list[Shadow] | None = None  # What the value in hand follows from, if it is not yet used.
        self.flows = Flows()
        self.held: dict[ir.Variable, Shadow] = {}
        functions = (node.function for node in walk(machine.program.body) if isinstance(node, ir.Computed))
        self.addressed = list(dict.fromkeys(each.variable for each in functions if isinstance(each, Address)))
        self.carriers = _carriers(machine.program.body, self.addressed)
        self._compilers[ir.Access] = partial(self._access, wanted=True)
        self._shuffled = cache(_shuffled)  # Each row of a reduction has the same steps.
        self._bits = Table("", lambda mask: sum(1 << lane for lane in active(mask, machine.program.lanes).tolist()))

    def lanes(self) -> int:
        lanes: int = self._bits[self.machine.mask,]
        return lanes

    def use(self, shadow: Shadow) -> None:
        self.flows.use(shadow, self.lanes())

    def over(self, variable: ir.Variable, new: Shadow, old: Shadow) -> Shadow:
        """What a write leaves, given the lanes that make it."""
        machine, depth = self.machine, self.machine.relevance.depths.get(variable, 0)
        if depth >= machine.fence:
            return new
        return self.flows.blended(new, self.lanes(), old, ALL if depth < machine.maybe_fence else ~self.lanes())

    def value(self, node: ir.Expr) -> Code:
        function = node.function if isinstance(node, ir.Computed) else None
        if isinstance(function, Address):
            base, offset = self.addressed.index(function.variable) + 1 << _PRIVATE_SHIFT, self.values(operands_of(node))
            return lambda: self.algebra.binary("+", S64)[offset()[0], base]
        holder = function if isinstance(function, Held) else node
        if isinstance(holder, Held | ir.Read) and holder.variable in self.carriers:
            return self._after([lambda: self._take(self.held.get(holder.variable))], super().value(node))
        return super().value(node)

    def deferring(self, code: Code, node: ir.Expr | None) -> Code:
        """Gives the code's result and the shadow of the expression that it computes, which is then no use as yet."""
        is_plain = node is not None and all(isinstance(each, _PLAIN) for each in walk([node]))

        def run() -> tuple[Any, Shadow]:
            outer, self._deferred = self._deferred, [] if is_plain else None
            try:
                return code(), self.flows.joined(self._deferred or ())
            finally:
                self._deferred = outer

        return run

    def _take(self, shadow: Shadow) -> None:
        if self._deferred is None:
            self.use(shadow)
        else:
            self._deferred.append(shadow)

    def _apply(self, table: Table, left: ir.Expr, right: ir.Expr) -> Code:
        if not any(isinstance(each, ir.Read) and each.variable in self.carriers for each in (left, right)):
            return super()._apply(table, left, right)
        first, second = self.value(left), self.value(right)
        return lambda: table[first(), second()]

    def _subgroup(self, node: ir.SubgroupOp) -> Code:
        if not node.operands:
            return super()._subgroup(node)
        first, rest = self.deferring(self.value(node.operands[0]), node.operands[0]), self.values(node.operands[1:])

        def run() -> Any:
            (value, shadow), selectors = first(), rest()
            self._take(self._exchanged(node, shadow, selectors))
            return self.subgroups.exchange(node, (value, *selectors))

        return run

    def effects(self, node: Any) -> list[Code]:
        return [] if node is None else [self.shadow(node)]

    def test(self, node: ir.If | ir.Conditional) -> Code:
        """Where only data hangs on it, nobody tried its other outcome, so both must be allowed for."""
        machine, algebra, condition = self.machine, self.algebra, self.value(node.condition)
        if any(arm.kept for arm in self._sliced.units[node].arms):
            return condition

        def run() -> Any:
            test = condition()
            if not isinstance(test, Term) or test.scattered or machine.world.steers(test.inputs):
                return test
            return algebra.fresh(algebra.family("a test that was not explored"))

        return run

    def shadow(self, node: ir.Expr | None) -> Code:
        """Has the expression's effects, and gives what its value follows from."""
        match node:
            case ir.Read(variable):
                return (lambda: self.held.get(variable)) if variable in self.carriers else no_shadow
            case ir.Const() | ir.Builtin() | ir.Argument() | None:
                return no_shadow
            case ir.Do(body, result):
                return self._after(self.statements(body), self.shadow(result))
            case ir.Access():
                return self._access(node, wanted=False)
            case ir.Conditional():
                return self._choice(node)
            case ir.Checked():
                return self._after([self.value(node)], lambda: None)
            case ir.Make(items):
                parts = [self.shadow(item) for item in items]
                return lambda: {at: part for at, code in enumerate(parts) if (part := code()) is not None} or None
            case ir.Extract(whole, index):
                first, second = self.shadow(whole), self.value(index)
                return lambda: self.flows.part(first(), second())
            case ir.SubgroupOp(_, _, (operand, *others)):
                own, selectors = self.shadow(operand), self.values(tuple(others))
                return lambda: self._exchanged(node, own(), selectors())
            case ir.Opaque():
                return self._function(node)
        codes = [code for each in operands_of(node) if (code := self.shadow(each)) is not no_shadow]
        return (lambda: self.flows.joined([code() for code in codes])) if codes else no_shadow

    def _function(self, node: ir.Opaque) -> Code:
        if isinstance(node, ir.Computed) and isinstance(node.function, Bits | WithBits):
            return self._bytes(node, node.function)
        codes, program = [self.shadow(each) for each in node.operands], self.machine.program
        if isinstance(node, ir.Computed) and isinstance(held := node.function, Held):
            return lambda: self.flows.joined([*(code() for code in codes), self.held.get(held.variable)])
        if isinstance(node, ir.Computed) and isinstance(node.function, _WITHIN_A_LANE):
            return lambda: self.flows.joined([code() for code in codes])
        if isinstance(node, ir.Computed) and node.callback is None:
            exchange = partial(_whole_scopes, program.lanes, program.lanes)
            return lambda: self.flows.joined([code() for code in codes], exchange=exchange)
        if node.cause == ir.FLOAT and not node.varying:
            return lambda: self.flows.joined([code() for code in codes])
        return lambda: self.use(self.flows.joined([code() for code in codes]))

    def _bytes(self, node: ir.Computed, function: Bits | WithBits) -> Code:
        whole, offset = self.shadow(node.operands[0]), self.value(node.operands[1])
        if isinstance(function, Bits):
            return lambda: self.flows.at_bytes(whole(), function.holder, offset(), node.type.size)
        part = self.shadow(node.operands[2])

        def run() -> Shadow:
            old, at, new = whole(), offset(), self.flows.joined([part()])
            return self.flows.with_bytes(old, node.type, at, function.part.size, lambda _: new)

        return run

    def _choice(self, node: ir.Conditional) -> Code:
        machine, unit, condition = self.machine, self.units[node], self.test(node)
        branch, sides = branch_of(machine.relevance, unit), [self.shadow(node.then), self.shadow(node.otherwise)]

        def run() -> Any:
            test = condition()
            if test.__class__ is int:
                return sides[not test]()
            found: list[Shadow] = []

            def arm(side: Code) -> None:
                found.append(self.flows.joined([side()], self.lanes()))

            fork(machine, test, branch, unit.depth + 1, partial(arm, sides[0]), partial(arm, sides[1]))
            return self.flows.joined(found)

        return run

    def _exchanged(self, node: ir.SubgroupOp, shadow: Shadow, selectors: tuple[Any, ...]) -> Shadow:
        program, known = self.machine.program, [self.machine.known(each) for each in selectors]
        if node.operator.startswith("shuffle") and None not in known:
            exchange = partial(self._shuffled, node.operator, tuple([each or 0 for each in known]))
        else:
            is_scan = node.operator.startswith(("inclusive", "exclusive"))
            exchange = partial(_up_to_highest if is_scan else _whole_scopes)
        return self.flows.joined([shadow], exchange=partial(exchange, program.subgroup_size, program.lanes))

    def _access(self, node: ir.Access, wanted: bool) -> Code:
        machine, events, is_shared = self.machine, self.machine.events, self.machine.relevance.shared_targets(node)
        stored: list[Shadow] = []
        addresses: list[Any] = []

        def effects(value: ir.Expr | None) -> list[Code]:
            code = self.shadow(value)
            return [lambda: stored.append(code())]

        def value(operand: ir.Expr) -> Code:
            code = self.deferring(self.value(operand), None)
            if operand is not node.address:
                return lambda: code()[0]
            return self._after([lambda: addresses.append(code()[0])], lambda: addresses[-1])

        access = self.accesses.through(value, effects).compile(node, wanted=wanted or not is_shared)

        def run() -> Any:
            first = len(events)
            stored.clear()
            addresses.clear()
            result, lanes = access(), self.lanes()
            address = machine.known(addresses[0])
            flow = self.flows.joined(stored)
            if node.region is None and not is_shared and (private := self._private(node, address, flow)):
                self._take(private[0] if wanted else None)
                return result if wanted else private[0]
            transfer = Transfer((flow,) if flow else (), lanes, node=node, address=address)
            if is_shared:
                made = enumerate(events[first:], first)
                transfer.touches = {at: each for at, each in made if isinstance(each, Touch) and each.node is node}
            self._take(transfer if wanted else None)
            if node.kind == "atomic" or (node.kind == "store" and not is_shared):
                transfer.used = lanes
            self.flows.made.append(transfer)
            return result if wanted else transfer if node.kind == "load" else None

        return run

    def _private(self, node: ir.Access, address: Known | None, stored: Shadow) -> list[Shadow]:
        """Follows a pointer into a variable, and gives what was there. Empty: it may point elsewhere."""
        if address is not None and (address if isinstance(address, int) else address.high) < 1 << _PRIVATE_SHIFT:
            return []
        number, offset = divmod(address, 1 << _PRIVATE_SHIFT) if isinstance(address, int) else (0, 0)
        if not 0 < number <= len(self.addressed) or node.shape or node.kind == "atomic":
            self.use(self.flows.joined(map(self.held.get, self.addressed)) if node.kind != "store" else None)
            return []
        variable = self.addressed[number - 1]
        place = self.held.get(variable), variable.type, offset, node.type.size
        if node.kind == "store":
            self.held[variable] = self.flows.with_bytes(*place, partial(self.over, variable, stored))
        return [self.flows.at_bytes(*place) if node.kind == "load" else None]


def no_shadow() -> None:
    """The code of an expression that has no effect, and no load behind it."""


def _carriers(body: list[ir.Stmt], addressed: list[ir.Variable]) -> set[ir.Variable]:
    """The variables that may hold something loaded. The others, most of which are indices, need no shadow."""
    heirs: defaultdict[ir.Variable, list[ir.Variable]] = defaultdict(list)
    pending = addressed.copy()
    for write in (node for node in walk(body) if isinstance(node, ir.Declare | ir.Assign)):
        for part in walk(children(write)):
            holder = part.function if isinstance(part, ir.Computed) else part
            if isinstance(holder, Held | ir.Read):
                heirs[holder.variable].append(write.variable)
            elif isinstance(part, ir.Access):
                pending.append(write.variable)
    found = set()
    while pending:
        found.add(variable := pending.pop())
        pending += heirs.pop(variable, ())
    return found


def _whole_scopes(width: int, lanes: int, used: int) -> int:
    scopes = ((1 << width) - 1 << start for start in range(0, lanes, width))
    return sum(scope for scope in scopes if scope & used)


def _up_to_highest(width: int, lanes: int, used: int) -> int:
    return sum((1 << (used >> start & (1 << width) - 1).bit_length()) - 1 << start for start in range(0, lanes, width))


def _shuffled(operator: str, selectors: tuple[Known, ...], size: int, lanes: int, used: int) -> int:
    picks, widths = (spread(each, lanes).tolist() for each in (*selectors, size)[:2])
    found = 0
    for lane in (lane for lane in range(lanes) if used >> lane & 1):
        own = lane % size
        source = source_lane(operator, own, picks[lane], max(widths[lane], 1))
        found |= 1 << lane - own + (source if 0 <= source < size else own)
    return found
