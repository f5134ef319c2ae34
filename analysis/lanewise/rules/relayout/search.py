"""Tries paddings and swizzles on the addresses that were simulated, without touching the source."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf, lcm

from msgspec import Struct
from msgspec.structs import replace

from lanewise.hardware.banks import WORD_BYTES
from lanewise.hardware.requests import Ints
from lanewise.hardware.targets import default_target
from lanewise.ir.nodes import Access, Region, Rows, Tile
from lanewise.ir.types import Array
from lanewise.memory.budget import shared_bytes, shared_limit, used_regions
from lanewise.memory.costs import WIDEST, Cost, CostModel
from lanewise.rules.costly import reportable
from lanewise.rules.kernel import Kernel
from lanewise.rules.relayout.dataflow import Dataflow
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


class Swizzle(Struct, frozen=True):
    """Within a row, piece number `n` of `unit` bytes goes to place `n ^ (row >> shift & mask)`."""

    pitch: int
    unit: int
    shift: int
    mask: int

    def moved(self, offsets: Ints) -> Ints:
        return offsets ^ (offsets // self.pitch >> self.shift & self.mask) * self.unit


class Option(Struct, frozen=True):
    layout: Padding | Swizzle
    touch: Touch  # The conflicting execution, moved.
    cost: Cost  # Its cost then.
    total: int  # Wavefronts of all accesses to the array.
    added_bytes: int


class Search:
    """For one execution that conflicts."""

    def __init__(self, kernel: Kernel, touch: Touch) -> None:
        self.kernel = kernel
        self.touch = touch
        self.region = touch.region
        self.model = CostModel.of(kernel.program, kernel.target)
        self.strides = array_strides(touch.region)
        self.element_bytes = self.strides[-1]
        by_node = {
            node: [each for each in touches if each.region is touch.region]
            for node, touches in kernel.simulation.touches.items()
        }
        self.touches = {node: touches for node, touches in by_node.items() if touches}
        self._samples = {node: self._sample(touches) for node, touches in self.touches.items()}
        self._before = {node: self.model.worst(touches) for node, touches in self._samples.items()}

    @cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.kernel.program)

    def options(self) -> list[Option]:
        """The best padding and swizzle for each pitch that the array may have. Cheapest first; padding wins a tie."""
        best = []
        for pitch in self._pitches():
            # A buffer may be used again for something else, with a pitch of its own.
            stepping = {node for node in self.touches if pitch in self.steps[node]}
            for layouts in (list(self._paddings(pitch)), list(self._swizzles(pitch))):
                best += self._cheapest(layouts, set(self.touches)) or self._cheapest(layouts, stepping)
        return sorted(best, key=lambda option: (option.total, isinstance(option.layout, Swizzle)))

    @cached_property
    def steps(self) -> dict[Access, list[int]]:
        """The distances, in bytes, that each access may take for that between rows."""
        return {
            node: [touches[0].stride]
            if isinstance(node.shape, Tile) and isinstance(touches[0].stride, int)
            else [product.step for product in self.dataflow.products(node)]
            for node, touches in self.touches.items()
        }

    def _cheapest(self, layouts: Sequence[Padding | Swizzle], moved: set[Access]) -> list[Option]:
        total = sum(worst[1].actual * len(self.touches[node]) for node, worst in self._before.items() if worst)
        tried = [option for layout in layouts if (option := self._try(layout, moved)) and option.total < total]
        return sorted(tried, key=lambda option: option.total)[:1]

    def _sample(self, touches: list[Touch]) -> list[Touch]:
        """Enough to rank layouts by. The fix is checked against every execution later."""
        worst = self.model.worst(touches)
        patterns = {each.address.pattern: each for each in touches if isinstance(each.address, Lanes)}
        varied = list(patterns.values())[:MAX_SAMPLED_PATTERNS]
        return list(dict.fromkeys([*([worst[0]] if worst else []), touches[0], *varied]))

    def _pitches(self) -> list[int]:
        """In bytes, likeliest first."""
        assert self.model.banks
        steps = self.steps[self.touch.node]
        if len(self.strides) > 1 and self.strides[-2] in steps:
            return [self.strides[-2]]
        grain, size = self._grain(), self.region.size or inf
        found = dict.fromkeys([*steps, *(step for each in self.steps.values() for step in each)])
        written = [pitch for pitch in found if grain < pitch < size and pitch % grain == 0]
        # Failing all else, a flat array is one line and the banks make its rows.
        fallback = self.strides[-2] if len(self.strides) > 1 else self.model.banks.count * WORD_BYTES
        return list(dict.fromkeys([*written[:MAX_PITCHES], fallback]))

    def _grain(self) -> int:
        """The bytes that must stay together, and aligned."""
        return lcm(WORD_BYTES, self.element_bytes, *map(_needed_alignment, self.touches))

    def _paddings(self, pitch: int) -> Iterator[Padding]:
        grain = self._grain()
        for pad in range(grain, min(pitch, MAX_PAD_STEPS * grain) + 1, grain):
            if self._fits(self._added_bytes(Padding(pitch, pad))):
                yield Padding(pitch, pad)

    def _swizzles(self, pitch: int) -> Iterator[Swizzle]:
        # A matrix load takes a start and a stride, which cannot express a swizzle.
        if any(isinstance(node.shape, Tile) for node in self.touches):
            return
        assert self.model.banks
        span = min(pitch & -pitch, self.model.banks.count * WORD_BYTES)
        unit = self._grain()
        while unit.bit_count() == 1 and unit < span:
            yield from (Swizzle(pitch, unit, shift, span // unit - 1) for shift in range(MAX_ROW_SHIFT + 1))
            unit *= 2

    def _try(self, layout: Padding | Swizzle, moved: set[Access]) -> Option | None:
        """None if it leaves the conflict, or makes another."""
        total = 0
        for node in sorted(self._samples, key=lambda node: node is not self.touch.node):
            before = self._before[node]
            after = (
                self.model.worst(self._moved(each, layout) for each in self._samples[node]) if node in moved else before
            )
            if before is None:
                continue
            if after is None or (reportable(after[1]) and (node is self.touch.node or not reportable(before[1]))):
                return None
            total += after[1].actual * len(self.touches[node])
        touch = self._moved(self.touch, layout)
        cost = self.model.cost(touch)
        return None if cost is None else Option(layout, touch, cost, total, self._added_bytes(layout))

    def _moved(self, touch: Touch, layout: Padding | Swizzle) -> Touch:
        lanes = self.model.lanes
        address, stride = (layout.moved(spread(value, lanes)) for value in (touch.address, touch.stride))
        return replace(touch, address=_lanes(address), stride=_lanes(stride))

    def _added_bytes(self, layout: Padding | Swizzle) -> int:
        return -(-(self.region.size or 0) // layout.pitch) * layout.pad if isinstance(layout, Padding) else 0

    def _fits(self, added: int) -> bool:
        """Whether the kernel stays within every limit that it is within now."""
        program, target = self.kernel.program, self.kernel.target or default_target()
        limit = shared_limit(program, target)
        cuda = target.shared_memory.get("cuda") if program.dialect.api == "cuda" else None
        used = shared_bytes(used_regions(self.kernel.simulation))
        limits = (limit.bytes if limit else None, cuda.static_bytes if cuda else None)
        return not any(most and used <= most < used + added for most in limits)


def array_strides(region: Region) -> list[int]:
    """Bytes that each subscript steps by, outermost first."""
    strides, type = [], region.type
    while isinstance(type, Array):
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
