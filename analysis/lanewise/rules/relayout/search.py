"""Tries paddings and swizzles on the addresses that were simulated, without touching the source."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from math import inf, lcm
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanewise.hardware.banks import WORD_BYTES
from lanewise.hardware.requests import Ints
from lanewise.hardware.targets import default_target
from lanewise.ir import types
from lanewise.ir.nodes import Access, Region, Rows, Tile
from lanewise.memory.budget import shared_bytes, shared_limit, static_limit, used_regions
from lanewise.memory.costs import WIDEST, Cost, Merge
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.evidence.costly import prices, reportable
from lanewise.rules.relayout.products import products
from lanewise.simulate.lanes import Lanes, Pattern, spread
from lanewise.simulate.trace import Touch

MAX_PITCHES = 4
MAX_PAD_STEPS = 8
MAX_ROW_SHIFT = 4
MAX_SAMPLED_PATTERNS = 12


class Padding(Struct, frozen=True):
    """Every row of `pitch` bytes is followed by `pad` unused ones."""

    pitch: int
    pad: int

    def moved(self, offsets: Ints) -> Ints:
        return offsets + offsets // self.pitch * self.pad

    def widest_merge(self) -> int:
        return min(self.pad & -self.pad, WIDEST)


class Swizzle(Struct, frozen=True):
    """Within a row, piece number `n` of `unit` bytes goes to place `n ^ (row >> shift & mask)`."""

    pitch: int
    unit: int
    shift: int
    mask: int

    def moved(self, offsets: Ints) -> Ints:
        return offsets ^ (offsets // self.pitch >> self.shift & self.mask) * self.unit

    def widest_merge(self) -> int:
        """Compilers do not see that indices are still neighbours after an XOR."""
        return 1


class Total(NamedTuple):
    """Of all accesses to an array. The second decides a tie."""

    wavefronts: float
    instructions: float


class Option(Struct, frozen=True):
    layout: Padding | Swizzle
    touch: Touch  # The conflicting execution, moved.
    cost: Cost  # Its cost then.
    total: Total
    added_bytes: int
    is_whole: bool  # No access to the array conflicts any more.


class Effect(Struct, frozen=True):
    """What a layout does to the accesses of an array, none of which it makes a conflict."""

    total: Total
    conflicting: frozenset[Access]  # Those that still are.


class Search:
    """For one execution that conflicts."""

    def __init__(self, kernel: Kernel, touch: Touch) -> None:
        self.touch = touch
        self.array = kernel.once(Array, touch.region)

    def options(self) -> list[Option]:
        """The best padding and swizzle for each pitch that the array may have. Cheapest first; padding wins a tie."""
        best = []
        for pitch in self.array.pitches(self.touch.node):
            paddings = list(self.array.paddings(pitch))
            # Some ways to write a padding hide the neighbours from the compiler, so one that needs none is tried too.
            aligned = [each for each in paddings if each.widest_merge() >= self.array.widest_merge]
            unaligned = [each for each in paddings if each not in aligned]
            for layouts in (aligned, unaligned, list(self.array.swizzles(pitch))):
                # A buffer may be used again for something else, with a pitch of its own.
                best += self._cheapest(layouts, only_stepping=False) or self._cheapest(layouts, only_stepping=True)
        return sorted(best, key=lambda option: (option.total, isinstance(option.layout, Swizzle)))

    def _cheapest(self, layouts: Sequence[Padding | Swizzle], only_stepping: bool) -> list[Option]:
        array, options = self.array, []
        for layout in layouts:
            touch = array.moved(self.touch, layout)
            if (cost := array.model.cost(touch, array.merge(touch.node, layout))) is None or reportable(cost):
                continue
            effect = array.effect(layout, only_stepping)
            if (
                effect
                and effect.total.wavefronts < array.total.wavefronts
                and self.touch.node not in effect.conflicting
            ):
                options.append(
                    Option(layout, touch, cost, effect.total, array.added_bytes(layout), not effect.conflicting)
                )
        return sorted(options, key=lambda option: option.total)[:1]


class Array:
    """One shared array and all that is done to it."""

    def __init__(self, kernel: Kernel, region: Region) -> None:
        self.kernel = kernel
        self.region = region
        self._prices = prices(kernel)
        self.model = self._prices.model
        self.strides = array_strides(region)
        self.element_bytes = self.strides[-1]
        self.touches = kernel.touches_by_region[region]
        # The bytes that must stay together, and aligned.
        self._grain = lcm(WORD_BYTES, self.element_bytes, *map(_needed_alignment, self.touches))
        self._has_tiles = any(isinstance(node.shape, Tile) for node in self.touches)
        self.costs = {node: worst[1] for node in self.touches if (worst := self._prices.worst(node))}
        self.widest_merge = max((cost.merge.width for cost in self.costs.values() if cost.merge), default=1)
        self.total = self.total_of(self.costs)
        self.effect = cache(self._effect)

    @cached_property
    def steps(self) -> dict[Access, list[int]]:
        """The distances, in bytes, that each access may take for that between rows."""
        return {
            node: [touches[0].stride]
            if isinstance(node.shape, Tile) and isinstance(touches[0].stride, int)
            else [product.step for product in products(self.kernel.dataflow, node)]
            for node, touches in self.touches.items()
        }

    @cached_property
    def _all_steps(self) -> list[int]:
        return list(dict.fromkeys(step for each in self.steps.values() for step in each))

    def pitches(self, node: Access) -> list[int]:
        """In bytes, likeliest first."""
        assert self.model.banks
        if len(self.strides) > 1 and self.strides[-2] in self.steps[node]:
            return [self.strides[-2]]
        grain, size = self._grain, self.region.size or inf
        found = dict.fromkeys([*self.steps[node], *self._all_steps])
        written = [pitch for pitch in found if grain < pitch < size and pitch % grain == 0]
        # Failing all else, a flat array is one line and the banks make its rows.
        fallback = self.strides[-2] if len(self.strides) > 1 else self.model.banks.count * WORD_BYTES
        return list(dict.fromkeys([*written[:MAX_PITCHES], fallback]))

    def paddings(self, pitch: int) -> Iterator[Padding]:
        for pad in range(self._grain, min(pitch, MAX_PAD_STEPS * self._grain) + 1, self._grain):
            if self.added_bytes(Padding(pitch, pad)) <= self.kernel.once(_room):
                yield Padding(pitch, pad)

    def swizzles(self, pitch: int) -> Iterator[Swizzle]:
        assert self.model.banks
        span, unit = min(pitch & -pitch, self.model.banks.count * WORD_BYTES), self._grain
        # A matrix load takes a start and a stride, which cannot express a swizzle.
        while unit.bit_count() == 1 and unit < span and not self._has_tiles:
            yield from (Swizzle(pitch, unit, shift, span // unit - 1) for shift in range(MAX_ROW_SHIFT + 1))
            unit *= 2

    def moved(self, touch: Touch, layout: Padding | Swizzle) -> Touch:
        address, stride = (layout.moved(spread(value, self.model.lanes)) for value in (touch.address, touch.stride))
        return replace(touch, address=_lanes(address), stride=_lanes(stride))

    def merge(self, node: Access, layout: Padding | Swizzle) -> Merge | None:
        """What is left of an access's merging under a layout."""
        merge = self.costs[node].merge if node in self.costs else None
        width = min(merge.width, layout.widest_merge()) if merge else 0
        if merge is None or width <= node.type.size:
            return None
        return Merge(width, min(merge.count, width // node.type.size))

    def total_of(self, costs: dict[Access, Cost]) -> Total:
        runs = [(cost, len(self.touches[node])) for node, cost in costs.items()]
        return Total(sum(cost.share * times for cost, times in runs), sum(times / cost.count for cost, times in runs))

    def added_bytes(self, layout: Padding | Swizzle) -> int:
        return -(-(self.region.size or 0) // layout.pitch) * layout.pad if isinstance(layout, Padding) else 0

    def _effect(self, layout: Padding | Swizzle, only_stepping: bool) -> Effect | None:
        costs = dict(self.costs)
        for node, cost in self.costs.items():
            if not only_stepping or layout.pitch in self.steps[node]:
                moved = (self.moved(each, layout) for each in self._samples[node])
                worst = self.model.worst(moved, self.merge(node, layout))
                if worst is None or (reportable(worst[1]) and not reportable(cost)):
                    return None
                costs[node] = worst[1]
        return Effect(self.total_of(costs), frozenset(node for node, cost in costs.items() if reportable(cost)))

    @cached_property
    def _samples(self) -> dict[Access, list[Touch]]:
        """Enough to rank layouts by. The fix is checked against every execution later."""
        samples = {}
        for node, touches in self.touches.items():
            worst = self._prices.worst(node)
            patterns = {each.address.pattern: each for each in touches if isinstance(each.address, Lanes)}
            varied = list(patterns.values())[:MAX_SAMPLED_PATTERNS]
            samples[node] = list(dict.fromkeys([*([worst[0]] if worst else []), touches[0], *varied]))
        return samples


def _room(kernel: Kernel) -> float:
    """The bytes that can be added within every limit that the kernel is within now."""
    program, target = kernel.program, kernel.target or default_target(kernel.program.dialect.api)
    limit = shared_limit(program, target)
    figures = static_limit(program, target)
    regions = used_regions(kernel.simulation)
    static = shared_bytes([region for region in regions if not region.dynamic])
    rooms = [limit.bytes - shared_bytes(regions)] if limit else []
    rooms += [figures.static_bytes - static] if figures and figures.static_bytes else []
    return min((room for room in rooms if room >= 0), default=inf)


def array_strides(region: Region) -> list[int]:
    """Bytes that each subscript steps by, outermost first."""
    strides, type = [], region.type
    while isinstance(type, types.Array):
        strides.append(type.stride)
        type = type.element
    return [max(stride, 1) for stride in strides or [type.size]]


def _needed_alignment(node: Access) -> int:
    if isinstance(node.shape, Tile | Rows):
        return WIDEST
    size = node.type.size
    return min(size & -size, WIDEST) or 1


def _lanes(values: Ints) -> Lanes:
    low = int(values.min())
    return Pattern(values - low, int(values.max()) - low).at(low)
