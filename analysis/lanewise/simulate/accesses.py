"""Turns memory accesses and index checks into closures that record what they touch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.types import S64, Unknown
from lanewise.simulate import tensors
from lanewise.simulate.contents import Contents
from lanewise.simulate.geometry import addressing_lanes, agrees, colliding_lanes, lies_within, run_bytes, scope_width
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.relevance import is_flag, shape_operands
from lanewise.simulate.terms import Input, Origin, Table, Term, Value, names, sources, subterms, varies
from lanewise.simulate.trace import CUT_OFF, Bound, Event, Overrun, Presence, Scatter, Touch, Unresolved
from lanewise.simulate.trust import Judge, Trust
from lanewise.simulate.world import World

# No device has a quarter of this. It keeps a footprint's bit set small.
MAX_SHARED_BYTES = 1 << 20
MAX_TILE_SIDE = 4096
MAX_TENSOR_CELLS = 1 << 16
MAX_GLOBAL_SAMPLES = 8


class Accesses:
    def __init__(self, machine: Machine, value: Callable[[Any], Code], effects: Callable[[Any], list[Code]]) -> None:
        self.machine = machine
        self.algebra = machine.algebra
        self.program = machine.program
        self.value = value
        self.effects = effects
        self.judge = Judge(machine)
        self.contents = Contents(machine)
        self.elsewhere = ir.Region(name="memory", space=ir.Space.GLOBAL, type=Unknown("memory"), size=None)
        self._larger = World(16 * machine.large.size, {})
        self._touches: dict[tuple[Any, ...], Touch] = {}
        self._collisions = Table("", partial(colliding_lanes, program=self.program))
        self._scatters = Table("", Scatter)
        self._loads: set[Input] = set()
        self._presences = Table("", Presence)
        self._resolved: set[ir.Access] = set()  # At least once.
        self._executions: dict[ir.Access, int] = {}
        machine.memos.append(self._executions)

    def compile(self, node: ir.Access, wanted: bool) -> Code:
        machine, relevance = self.machine, self.machine.relevance
        address = self.value(node.address)
        shape = [self.value(operand) for operand in shape_operands(node)]
        keeps_value = node in relevance.needed and node.value is not None
        before = [] if keeps_value else self.effects(node.value)
        stored = self.value(node.value) if keeps_value else None
        targets = relevance.shared_targets(node)
        tracked = is_flag(node) and node.region in relevance.needed
        changes = sorted(targets, key=lambda region: region.base) if node.kind != "load" else []
        reached, events = machine.reached, machine.events
        known: dict[tuple[Any, ...], list[Event]] = {}

        def shared() -> Any:
            for effect in before:
                effect()
            value = stored() if stored else None
            key: tuple[Any, ...] = (address(), machine.mask, machine.maybe, value, *[operand() for operand in shape])
            seen = known.get(key)
            if seen is None:
                reached.add(node)
                consulted = machine.consulted
                seen = self._shared(node, targets, key[0], key[4:], value)
                if consulted == machine.consulted:
                    known[key] = seen
            events.extend(seen)
            for region in changes:
                if region in relevance.needed:
                    self.contents.write(region, node, key[0], value if tracked else None)
            return self._shared_value(node, key[0], tracked) if wanted else 0

        def other() -> Any:
            for effect in before:
                effect()
            if stored:
                stored()
            if machine.stragglers:
                machine.consulted += 1
                events.append(self._presences[machine.mask,])
            count = self._executions[node] = self._executions.get(node, 0) + 1
            # Later executions nearly always repeat the first few, and solving for each would double a run's time.
            sampled = (count <= 4 or not count & count - 1) and count <= 1 << MAX_GLOBAL_SAMPLES
            if not (sampled or wanted or has_effects):
                return 0
            where, operands = address(), tuple([operand() for operand in shape])
            if sampled and (node.region is None or node.region.space is ir.Space.GLOBAL):
                self._global(node, where, operands)
            return self._loaded(node, where, None) if wanted else 0

        unit = relevance.units[node]
        has_effects = any(inner.kept for inner in relevance.order[unit.first + 1 : unit.last + 1])
        return shared if targets else other

    def checked(self, node: ir.Checked) -> Code:
        machine, index, count = self.machine, self.value(node.index), node.count
        overruns = Table("", lambda value, mask, maybe: self._overrun(node, value, mask, maybe))

        def run() -> Any:
            value = index()
            if value.__class__ is int and 0 <= value < count:
                return value
            known = value
            if isinstance(value, Term):
                believed = self.judge.trust(value, node) in (Trust.EXACT, Trust.GUARDED)
                known = machine.evaluate(value) if believed else None
            if isinstance(known, int | Lanes) and (event := overruns[known, machine.mask, machine.maybe]):
                machine.events.append(event)
                self._note_limit(event)
            return value

        return run

    def _note_limit(self, stray: Overrun | Touch) -> None:
        """In `if (lane < n) s[lane] = 0`, the host may well keep `n` within the array."""
        # A test that we could not compute, though it reads no memory, is most likely the bounds check.
        if self.machine.maybe is not None and self._loads.isdisjoint(sources(self.machine.maybe)):
            self.machine.outgrown.setdefault(stray, Bound(()))
        leaps = self.machine.leaps
        if leaps and (behind := leaps.intersection(self.machine.relevance.settings_behind(stray.node))):
            self.machine.outgrown.setdefault(stray, Bound(tuple(sorted(behind)), remote=True))
        for guard in self.machine.guards():
            # A count that earlier tests on data have run up says nothing of real data.
            within = self.machine.relevance.units[stray.node].first in guard.arm
            if guard.condition.cause is not None and within and self.machine.data_tests > 1:
                self.machine.outgrown.setdefault(stray, Bound(()))
            for test in subterms(guard.condition):
                # With the workgroup's number in it, a bound guards the edge of the grid instead.
                limits = test.cause is not None or not names(test, Origin.GROUP_ID)
                if test.operator in COMPARISONS and test.varies and limits:
                    self.machine.outgrown.setdefault(stray, Bound(() if test.cause else names(test, Origin.ARGUMENT)))

    def _overrun(self, node: ir.Checked, index: Known, mask: Known, maybe: object) -> Overrun | None:
        if isinstance(index, Lanes) and index.low >= 0 and index.high < node.count:
            return None
        used = spread(index, self.program.lanes)[active(mask, self.program.lanes)]
        return Overrun(node, mask, index, maybe) if ((used < 0) | (used >= node.count)).any() else None

    def _loaded(self, node: ir.Access, address: Value, version: object) -> Any:
        cause = f"a value loaded from `{node.region.name}`" if node.region else "a value loaded from memory"
        if node.kind == "atomic" or node.shape is not None:
            value = self.algebra.fresh(cause)
        else:
            value = self.algebra.data[cause, node.region, address, version]
        self._loads |= value.inputs
        return value

    def _shared_value(self, node: ir.Access, address: Any, tracked: bool) -> Any:
        machine = self.machine
        machine.consulted += 1
        if (
            tracked
            and node.region
            and node.kind == "load"
            and (value := self.contents.read(node.region, address)) is not None
        ):
            return value
        version = machine.versions.get(node.region) if tracked and node.region else len(machine.events)
        return self._loaded(node, address, version)

    def _shared(
        self, node: ir.Access, targets: frozenset[ir.Region], address: Any, shape: tuple[Any, ...], value: Value | None
    ) -> list[Event]:
        machine = self.machine
        if isinstance(node.type, Unknown) or isinstance(address, tuple):
            return self._unresolved(node, targets, Unresolved("a type that is not defined"))
        if _is_huge(node):
            return self._unresolved(node, targets, Unresolved(f"a matrix side outside 1 to {MAX_TILE_SIDE:,}"))
        terms = _terms_in((address, shape))
        trusts = {term: self.judge.trust(term, node) for term in terms}
        if data := next((term.cause for term in terms if trusts[term] is Trust.DATA), None):
            return [*self._scatter(node, targets, address), *self._unresolved(node, targets, Unresolved(data.name))]
        loose = [term for term in terms if trusts[term] is not Trust.EXACT]
        if Trust.ARBITRARY in trusts.values():
            machine.consulted += 1
            seen_before = node in self._resolved
            return self._gap(node, targets) if seen_before else self._unresolved(node, targets, _for_want_of(loose))
        if terms:
            address, shape = _with_values((address, shape), machine.evaluate)
        events: list[Event] = []
        for region, mask, offset in self._by_region(node, targets, address):
            if region.space is not ir.Space.SHARED:
                self._global(node, address, shape)
                continue
            for touch in self._touches_of(node, region, mask, offset, shape, value, bool(loose)):
                if touch is None:
                    return self._unresolved(node, targets, Unresolved("a tensor layout that we could not follow"))
                if not touch.fits and (Trust.ASSUMED in trusts.values() or region.size is None):
                    return self._unresolved(node, targets, _for_want_of(loose))
                if not touch.fits:
                    self._note_limit(touch)
                touch.terms = tuple(terms)
                events.append(touch)
        if (events and (max((each.size or 0) for each in targets)) > MAX_SHARED_BYTES) and not all(
            lies_within(touch, MAX_SHARED_BYTES, self.program) for touch in events if isinstance(touch, Touch)
        ):
            return self._unresolved(node, targets, Unresolved(f"an array past the limit of {MAX_SHARED_BYTES:,} bytes"))
        self._resolved.add(node)
        return events

    def _scatter(self, node: ir.Access, targets: frozenset[ir.Region], address: Value) -> list[Event]:
        if len(targets) > 1 or node.shape is not None or node.asynchronous or not isinstance(address, Term):
            return []
        # An address with the lane's own number in it may keep each lane to a slice of its own.
        if any(isinstance(operand, Lanes) for term in subterms(address) for operand in term.operands):
            return []
        return [self._scatters[node, *targets, self.machine.mask]]

    def _unresolved(self, node: ir.Access, targets: frozenset[ir.Region], why: Unresolved) -> list[Event]:
        # Trips that we did run have shown what the access does.
        if why.cause != CUT_OFF or node not in self._resolved:
            self.machine.unresolved.setdefault(node, why)
        return self._gap(node, targets)

    def _gap(self, node: ir.Access, targets: frozenset[ir.Region]) -> list[Event]:
        return (
            []
            if node.kind == "load"
            else [self.machine.gaps[tuple(sorted(targets, key=lambda region: region.base)), False]]
        )

    def _by_region(
        self, node: ir.Access, targets: frozenset[ir.Region], address: Known
    ) -> list[tuple[ir.Region, Known, Known]]:
        mask, algebra = self.machine.mask, self.algebra
        if node.region is not None:
            return [(node.region, mask, address)]
        fallback = min(targets, key=lambda region: region.base, default=self.elsewhere)

        def find(pointer: int) -> ir.Region:
            return self.program.memory.find(pointer) or fallback

        low, high = (address.low, address.high) if isinstance(address, Lanes) else (address, address)
        masks = {find(low): mask}
        if find(high) not in masks:
            regions = [find(pointer) for pointer in spread(address, algebra.lanes).tolist()]
            masks = {
                region: algebra.both[mask, algebra.pack(np.array([each is region for each in regions], np.int64))]
                for region in dict.fromkeys(regions)
            }
        return [(region, lanes, algebra.subtract[address, region.base]) for region, lanes in masks.items() if lanes]

    def _touches_of(
        self,
        node: ir.Access,
        region: ir.Region,
        mask: Known,
        address: Known,
        shape: tuple[Any, ...],
        value: Value | None,
        assumed: bool,
    ) -> list[Touch | None]:
        """One, but for a tensor access, where each scope may have a layout of its own."""
        if not isinstance(node.shape, ir.TensorTile):
            return [self._touch(node, region, mask, address, self._stride(node, shape), None, value, assumed)]
        matrix, width = node.shape.matrix, scope_width(node.shape.matrix.scope, self.program)
        if not all(isinstance(each, tuple) for each in shape) or matrix.rows * matrix.columns > MAX_TENSOR_CELLS:
            return [None]
        touches: list[Touch | None] = []
        for lane in addressing_lanes(node.shape, mask, self.program).tolist():
            cells = tensors.cells(
                matrix, node.kind != "load", *_with_values(shape, World(0, {}, lane=lane).__getitem__)
            )
            scope = self.algebra.pack((np.arange(self.program.lanes) // width == lane // width).astype(np.int64))
            lanes = self.algebra.both[mask, scope]
            touches.append(
                None if cells is None else self._touch(node, region, lanes, address, 0, cells, None, assumed)
            )
        return touches

    def _stride(self, node: ir.Access, shape: tuple[Any, ...]) -> Any:
        if not isinstance(node.shape, ir.Tile):
            return 0
        return self.algebra.binary(">>", S64)[self.algebra.multiply[shape[0], node.shape.unit], 3]

    def _touch(
        self,
        node: ir.Access,
        region: ir.Region,
        mask: Known,
        address: Known,
        stride: Known,
        cells: tuple[int, ...] | None,
        value: Value | None,
        assumed: bool,
    ) -> Touch:
        shared = region.space is ir.Space.SHARED
        collision = None
        if shared and node.kind == "store" and (node.shape is None or isinstance(node.shape, ir.Rows)):
            pattern = address.pattern.at(0) if isinstance(address, Lanes) else 0
            collision = self._collisions[pattern, mask, node.shape, run_bytes(node)]
        same_value = (
            collision is not None
            and node.shape is None
            and value is not None
            and agrees(value, address, mask, self.program)
        )
        if same_value and collision and isinstance(address, Lanes):
            same_value = bool(address.array[collision[0]] == address.array[collision[1]])
        key = (node, region, mask, address, stride, cells, self.machine.maybe, assumed, True, collision, same_value)
        touch = self._touches.get(key)
        if touch is None:
            touch = self._touches[key] = Touch(*key)
            if shared:
                touch.fits = lies_within(touch, MAX_SHARED_BYTES if region.size is None else region.size, self.program)
        return touch

    def _fixed_cells(self, node: ir.Access, tensor: ir.TensorTile, shape: tuple[Any, ...]) -> tuple[int, ...]:
        """Those of a store whose layout is all constants; otherwise none."""
        fixed = all(isinstance(each, tuple) for each in shape) and not _terms_in(shape) and not varies(shape)
        small = tensor.matrix.rows * tensor.matrix.columns <= MAX_TENSOR_CELLS
        return (tensors.cells(tensor.matrix, True, *shape) or ()) if node.kind == "store" and fixed and small else ()

    def _global(self, node: ir.Access, address: Any, shape: tuple[Any, ...]) -> None:
        machine = self.machine
        machine.reached.add(node)
        cells = None
        if isinstance(node.shape, ir.TensorTile):
            cells, shape = self._fixed_cells(node, node.shape, shape), ()
        elif _is_huge(node):
            return
        terms = _terms_in((address, shape))
        data = next((term.cause for term in terms if term.scattered), None)
        if data or isinstance(node.type, Unknown) or isinstance(address, tuple):
            machine.unresolved.setdefault(node, Unresolved(data.name if data else "a type that is not defined"))
            return
        where, operands = _with_values((address, shape), machine.large.__getitem__)
        stride, assumed = self._stride(node, operands), False
        if terms and (node.alignment or node.shape):
            # Only low bits that stay the same as the sizes grow are the kernel's own doing.
            far, far_operands = _with_values((address, shape), self._larger.__getitem__)
            unit = node.alignment.bytes if node.alignment else 16
            moves = (self.algebra.subtract[far, where], self.algebra.subtract[self._stride(node, far_operands), stride])
            low_bits = self.algebra.binary("%", S64)
            assumed = any(low_bits[move, unit] != 0 for move in moves) or any(
                term.cause or not term.inputs.isdisjoint(machine.pinned) for term in terms
            )
        for region, mask, offset in self._by_region(node, frozenset(), where):
            if region.space is ir.Space.GLOBAL:
                machine.samples.append(self._touch(node, region, mask, offset, stride, cells, None, assumed))
                machine.samples[-1].terms = tuple(terms)


def _is_huge(node: ir.Access) -> bool:
    matrix = node.shape.matrix if isinstance(node.shape, ir.Tile) else None
    return matrix is not None and not all(0 < side <= MAX_TILE_SIDE for side in (matrix.rows, matrix.columns))


def _for_want_of(loose: list[Term]) -> Unresolved:
    arguments = sorted({name for term in loose for name in names(term, Origin.ARGUMENT)})
    return Unresolved(" and ".join(f"`{name}`" for name in arguments) or "the size of the launch", tuple(arguments))


def _terms_in(value: Any) -> list[Term]:
    if isinstance(value, tuple):
        return [term for item in value for term in _terms_in(item)]
    return [value] if isinstance(value, Term) else []


def _with_values(value: Any, evaluate: Callable[[Any], Known]) -> Any:
    if isinstance(value, tuple):
        return tuple([_with_values(item, evaluate) for item in value])
    return value if isinstance(value, int) else evaluate(value)
