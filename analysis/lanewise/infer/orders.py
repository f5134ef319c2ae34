"""Which accesses a barrier orders, from the quick runs."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec import Struct

from lanewise.ir import nodes as ir
from lanewise.memory.footprints import Footprints
from lanewise.memory.ordered_pairs import OrderedPairs
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import lanes_named, verb
from lanewise.rules.evidence.wrappers import wrapping_calls
from lanewise.simulate.geometry import run_bytes, runs
from lanewise.simulate.lanes import active
from lanewise.simulate.trace import Touch
from lanewise.source.spans import Span


class Side(Struct, frozen=True):
    span: Span
    who: str
    verb: str


class Pair(Struct, frozen=True):
    earlier: Side
    later: Side
    array: str
    others: tuple[Span, ...] = ()  # The barriers that order it too. None: it would race without this one.


class Orders(Struct, frozen=True):
    pairs: list[Pair]
    was_reached: bool = True
    has_races: bool = False  # Even with it.
    is_cut_short: bool = False
    breach: tuple[Span, str] | None = None  # Another rule that would be broken without it.
    has_examples: bool = False  # Its lanes are one of those that make each access.


def in_quick_runs(kernel: Kernel, own: frozenset[ir.Barrier], cancelled: Callable[[], bool]) -> Orders:
    walk = OrderedPairs(kernel.program, own, cancelled)
    spoiled = {each for each in kernel.events if isinstance(each, Touch) and kernel.divergence(each)}
    walk.walk((run.events for run in kernel.simulation.runs), spoiled)
    pairs = [
        Pair(
            _side(kernel, walk.footprints, each.earlier, each.later),
            _side(kernel, walk.footprints, each.later, each.earlier),
            region.name,
            tuple(sorted({_place(kernel, node) for node in each.others}, key=lambda span: span.key)),
        )
        for (_, _, region), each in walk.pairs.items()
    ]
    return Orders(pairs, walk.was_reached, walk.has_races, walk.is_cut_short)


def _place(kernel: Kernel, node: ir.Barrier) -> Span:
    return next((call.site for call in wrapping_calls(kernel, node)), node.site).span


def _side(kernel: Kernel, footprints: Footprints, touches: Iterable[Touch], opposite: Iterable[Touch]) -> Side:
    """The lanes that touch a byte of the opposite access."""
    program, bits, lanes = kernel.program, 0, set[int]()
    for touch in opposite:
        bits |= footprints[touch]
    flags = np.unpackbits(
        np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8), None, None, "little"
    )
    for touch in touches:
        if touch.node.shape:
            lanes.update(active(touch.mask, program.lanes).tolist())
        else:
            numbers, starts = runs(touch, program)
            lanes.update(numbers[flags.take(starts + np.arange(run_bytes(touch.node)), mode="clip").any(1)].tolist())
    who = lanes_named(sorted(lanes), program.subgroup_size, program.dialect.subgroup_noun, "lane")
    return Side(touch.node.site.span, who, verb(touch.node))
