"""Turns memory accesses into closures that record what they touch."""

from collections.abc import Callable
from copy import copy
from typing import Any

from msgspec.structs import replace

from lanewise.ir import nodes as ir
from lanewise.ir.types import Unknown
from lanewise.ir.walk import shape_operands
from lanewise.simulate.bounds import note_limit
from lanewise.simulate.buffers import Buffers
from lanewise.simulate.lanes import Known, Lanes
from lanewise.simulate.machine import Code, Machine
from lanewise.simulate.reaches import Reaches
from lanewise.simulate.relevance import is_flag
from lanewise.simulate.terms import Input, Origin, Source, Table, Term, Value, names, terms_in, with_values
from lanewise.simulate.touches import MAX_SHARED_BYTES, MAX_TILE_SIDE, Touches, is_huge
from lanewise.simulate.trace import UNDEFINED_TYPE, Event, Presence, Reach, Scatter, Unresolved
from lanewise.simulate.trust import Judge, Trust


class Accesses:
    def __init__(self, machine: Machine, value: Callable[[Any], Code], effects: Callable[[Any], list[Code]]) -> None:
        self.machine = machine
        self.relevance = machine.relevance
        self.value = value
        self.effects = effects
        self.judge = Judge(machine)
        self.touches = Touches(machine)
        self.reaches = Reaches(machine)
        self.buffers = Buffers(machine, self.touches)
        self._loads: dict[tuple[object, ...], Term] = {}
        self._scatters = Table("", Scatter)
        self._presences = Table("", Presence)
        self._families = Table("", self._family_of)
        self._targets = Table("", self.relevance.shared_targets)
        self._obstacles = Table("", self._obstacle)
        self._unaddressed = Table("", self._unaddressed_events)
        self._gaps = Table("", lambda node: machine.gap(self._targets[node,]))
        self._sliced: dict[Term, bool] = {}

    def through(self, value: Callable[[Any], Code], effects: Callable[[Any], list[Code]]) -> "Accesses":
        """The same, with other ways to compile an access's operands."""
        other = copy(self)
        other.value, other.effects = value, effects
        return other

    def compile(self, node: ir.Access, wanted: bool) -> Code:
        """`wanted`: someone needs the value that it reads."""
        keeps_value = node in self.relevance.needed and node.value is not None
        before, stored = ([], self.value(node.value)) if keeps_value else (self.effects(node.value), None)
        address, operands = self.value(node.address), [self.value(operand) for operand in shape_operands(node)]
        shape: Code = (lambda: tuple([operand() for operand in operands])) if operands else tuple
        if self._targets[node,]:
            return self._shared(node, before, stored, address, shape, wanted)
        return self._other(node, [*before, *filter(None, [stored])], address, shape, wanted)

    def _shared(
        self, node: ir.Access, before: list[Code], stored: Code | None, address: Code, shape: Code, wanted: bool
    ) -> Code:
        machine, events, needed = self.machine, self.machine.events, self.relevance.needed
        flags = node.region if is_flag(node) and node.region in needed else None
        changes = [region for region in self._targets[node,] if region in needed and node.kind != "load"]
        known: dict[tuple[Any, ...], list[Event]] = {}

        def run() -> Any:
            for effect in before:
                effect()
            value = stored() if stored else None
            key = (address(), machine.mask, machine.maybe, value, shape())
            seen = known.get(key)
            if seen is None:
                consulted = machine.consulted
                seen = self._events(node, key[0], key[4], value)
                if consulted == machine.consulted:
                    known[key] = seen
            events.extend(seen)
            for region in changes:
                machine.consulted += 1
                is_plain = flags and node.kind == "store" and machine.maybe is None
                machine.contents.write(
                    region, key[0] if is_flag(node) else None, machine.mask, value if is_plain else None
                )
            if not wanted:
                return 0
            machine.consulted += 1
            held = machine.contents.read(flags, key[0], machine.mask) if flags and node.kind == "load" else None
            version = machine.contents.versions.get(flags) if flags else machine.moment()
            return self._loaded(node, key[0], version) if held is None else held

        return run

    def _other(self, node: ir.Access, before: list[Code], address: Code, shape: Code, wanted: bool) -> Code:
        machine, buffers, unit = self.machine, self.buffers, self.relevance.units[node]
        needs_address = wanted or any(inner.kept for inner in self.relevance.order[unit.first + 1 : unit.last + 1])
        costed = node.region is None or node.region.space is ir.Space.GLOBAL

        def run() -> Any:
            for effect in before:
                effect()
            if machine.run.missed_barrier:
                machine.consulted += 1
                machine.events.append(self._presences[machine.mask,])
            due = costed and buffers.is_due(node)
            if not (due or needs_address):
                return 0
            where, operands = address(), shape()
            if due:
                buffers.sample(node, where, operands)
            return self._loaded(node, where, None) if wanted else 0

        return run

    def _loaded(self, node: ir.Access, address: Value, version: object) -> Term:
        algebra = self.machine.algebra
        if node.kind != "load" or node.shape is not None:
            return algebra.fresh(self._families[node,], algebra.index)
        # Two loads of one address are one value, wherever they stand.
        key = (node.region, address, version, node.type)
        if key not in self._loads:
            self._loads[key] = algebra.data[(self._families[node,], *key)]
        return self._loads[key]

    def _family_of(self, node: ir.Access) -> Input:
        cause = f"a value loaded from `{node.region.name}`" if node.region else "a value loaded from memory"
        source = Source.SHARED if self._targets[node,] else Source.LOADED
        return self.machine.algebra.family(cause, source, node)

    def _events(self, node: ir.Access, address: Any, shape: tuple[Any, ...], value: Value | None) -> list[Event]:
        if why := Unresolved(UNDEFINED_TYPE) if address.__class__ is tuple else self._obstacles[node,]:
            return self._unresolved(node, why)
        if address.__class__ is Term and address.scattered and address.cause and not shape and not self.machine.watch:
            return self._following(node, address, address.cause)
        terms = terms_in((address, shape))
        if self.machine.watch is not None:
            if terms and not any(term.scattered for term in terms):
                with_values((address, shape), self.machine.evaluate)
            elif terms and node in self.reaches.bounded:
                self.reaches.watch(address)
            self.machine.consulted += 1
            return []
        if not terms:
            return self._touches(node, address, shape, value, {})
        trusts = {term: self.judge.trust(term, node) for term in terms}
        if data := next((term.cause for term, trust in trusts.items() if trust is Trust.DATA), None):
            return self._following(node, address, data)
        if Trust.ARBITRARY in trusts.values():
            return self._unresolved(node, replace(_for_want_of(trusts), excused=True))
        address, shape = with_values((address, shape), self.machine.evaluate)
        return self._touches(node, address, shape, value, trusts)

    def _following(self, node: ir.Access, address: Value, data: Input) -> list[Event]:
        reach = None if node in self.machine.run.unbounded else self.reaches.of(node, address)
        events, why = self._unaddressed[node, address, self.machine.mask, reach, data]
        return [*events, *self._unresolved(node, why, reach)]

    def _unaddressed_events(
        self, node: ir.Access, address: Value, mask: Known, reach: Reach | None, data: Input
    ) -> tuple[list[Event], Unresolved]:
        why = Unresolved(data.name, excused=data.source is Source.SKIPPED)
        return [*filter(None, [reach]), *self._scatter(node, address, mask)], why

    def _obstacle(self, node: ir.Access) -> Unresolved | None:
        """What keeps every execution from being followed."""
        if isinstance(node.type, Unknown):
            return Unresolved(UNDEFINED_TYPE)
        if is_huge(node):
            return Unresolved(f"a tile's side is outside the limit of 1 to {MAX_TILE_SIDE:,}", past_limit=True)
        for region in self._targets[node,]:
            if (region.size or 0) > MAX_SHARED_BYTES:
                cause = f"`{region.name}` is larger than the limit of {MAX_SHARED_BYTES:,} bytes"
                return Unresolved(cause, past_limit=True)
        return None

    def _touches(
        self, node: ir.Access, address: Any, shape: tuple[Any, ...], value: Value | None, trusts: dict[Term, Trust]
    ) -> list[Event]:
        touches = self.touches
        assumed = bool(trusts) and any(trust is not Trust.EXACT for trust in trusts.values())
        events: list[Event] = []
        for region, mask, offset in touches.by_region(node, self._targets[node,], address):
            if region.space is not ir.Space.SHARED:
                self.buffers.sample(node, address, shape)
                continue
            if (scopes := touches.scopes(node, mask, shape)) is None:
                return self._unresolved(node, Unresolved("a tensor layout that we could not follow"))
            for lanes, cells in scopes:
                touch = touches.make(node, region, lanes, offset, touches.stride(node, shape), cells, assumed, value)
                if not touch.fits:
                    if Trust.ASSUMED in trusts.values() or region.size is None:
                        return self._unresolved(node, _for_want_of(trusts))
                    note_limit(self.machine, touch)
                touch.terms = tuple(trusts)
                events.append(touch)
        return events

    def _scatter(self, node: ir.Access, address: Value, mask: Known) -> list[Event]:
        targets = self._targets[node,]
        if len(targets) > 1 or node.shape is not None or node.asynchronous or not isinstance(address, Term):
            return []
        if self._may_be_sliced(address):
            return []
        return [self._scatters[node, *targets, mask]]

    def _may_be_sliced(self, term: Term) -> bool:
        """The lane's own number may keep it to a slice, but not as the mask of a ballot, or as a choice among data."""
        if (known := self._sliced.get(term)) is None:
            is_count = term.operator == "popcount" and isinstance(term.operands[0], Term)
            own = () if is_count else term.operands[term.operator == "select" :]
            inner = terms_in(term.operands[0].operands if is_count else term.operands)
            known = self._sliced[term] = Lanes in map(type, own) or any(map(self._may_be_sliced, inner))
        return known

    def _unresolved(self, node: ir.Access, why: Unresolved, reach: Reach | None = None) -> list[Event]:
        self.machine.consulted += 1
        if reach is None and not why.excused:
            self.machine.run.unbounded.add(node)
        known = self.machine.run.unresolved
        if node not in known or known[node].excused:
            known[node] = why
        return [] if node.kind == "load" else [self._gaps[node,]]


def _for_want_of(trusts: dict[Term, Trust]) -> Unresolved:
    loose = (term for term, trust in trusts.items() if trust is not Trust.EXACT)
    arguments = sorted({name for term in loose for name in names(term, Origin.ARGUMENT)})
    return Unresolved(" and ".join(f"`{name}`" for name in arguments) or "the size of the launch", tuple(arguments))
