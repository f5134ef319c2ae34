"""Chooses values for a kernel's open arguments. They differ, so that a size or a factor tells which argument it is."""

from collections.abc import Iterable, Iterator, Set
from itertools import chain, count
from math import inf

from msgspec import Struct

from lanewise.explore.roles import switches
from lanewise.explore.runner import ROUND_SIZE
from lanewise.ir import nodes as ir
from lanewise.ir.functions import HostFloat, Product
from lanewise.ir.layout import round_up
from lanewise.ir.walk import walk
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.lanes import spread
from lanewise.simulate.terms import Origin, Term
from lanewise.simulate.world import World

TILE = 128
MAX_LISTED = 3
FACTORS = (13.0, -17.0, 19.0, -23.0, 29.0, -31.0)  # Few kernels have these as constants.


class Arguments(Struct):
    values: dict[str, float]
    sizes: list[str]  # Those that a test or the grid depends on. The rest are pitches, factors, offsets and modes.

    @property
    def integers(self) -> dict[str, int]:
        return {name: value for name, value in self.values.items() if isinstance(value, int)}

    @property
    def summary(self) -> str:
        """As in "at K = 128, M = 256 and 3 more". Empty: we chose no integer."""
        listed = [f"{name} = {self.values[name]}" for name in dict.fromkeys([*self.sizes, *self.integers])]
        more = f" and {len(listed) - MAX_LISTED} more" if len(listed) > MAX_LISTED else ""
        return f"at {', '.join(listed[:MAX_LISTED])}{more}" if listed else ""


def choices_for(kernel: Kernel, taken: Set[float]) -> Iterator[Arguments]:
    """The second is for a kernel that wants its sizes equal, or larger. `taken`: the values of other arguments."""
    yield (first := _chosen(kernel, {*taken, *kernel.program.launch.passed.values()}))
    if first.sizes:
        yield Arguments(first.values | dict.fromkeys(first.sizes, ROUND_SIZE), first.sizes)


def _chosen(kernel: Kernel, taken: Set[float]) -> Arguments:
    nodes, launch = kernel.dataflow.nodes, kernel.program.launch
    described = [*(launch.grid or ()), *(size for view in launch.views for size in view.sizes)]
    pitches = [pitch for view in launch.views for pitch in view.pitches or ()]
    integers = _names(chain(nodes, walk([*described, *pitches])))
    fixed = dict.fromkeys((each.name for each in switches(kernel.simulation.runs) if each.name in integers), 0)
    fixed |= _assumed(kernel)
    fixed |= dict.fromkeys(_offsets(kernel, {*fixed, *_names(walk(described))}), 0)

    in_grid = _names(walk(launch.grid or ()))
    looping = _names(kernel.dataflow.sources(node.condition for node in nodes if isinstance(node, ir.Loop)))
    tested = _names(chain(kernel.dataflow.sources(_tests(nodes)), walk(described)))
    sizes = [name for name in integers if name in tested and name not in fixed]
    inner = [name for name in sizes if name in looping and name not in in_grid]
    functions = [node.function for node in nodes if isinstance(node, ir.Computed)]
    # What is summed over costs most to trace, above all one product at a time. The rest may need whole pairs of tiles.
    least = TILE if any(isinstance(each, Product) for each in functions) else TILE // 2
    values = _assigned(inner, least, taken) | _assigned([name for name in sizes if name not in inner], 2 * TILE, taken)
    beyond = round_up(max([6 * TILE, *values.values()]) + 1, 2 * TILE)
    values |= _assigned([name for name in integers if name not in values and name not in fixed], beyond, taken)
    floats = dict.fromkeys(each.name for each in functions if isinstance(each, HostFloat))
    factors = {name: FACTORS[number % len(FACTORS)] for number, name in enumerate(floats)}
    return Arguments({name: (values | fixed)[name] for name in integers} | factors, sizes)


def _assigned(names: list[str], least: int, taken: Set[float]) -> dict[str, int]:
    return dict(zip(names, (value for value in count(least, 2 * TILE) if value not in taken), strict=False))


def _names(nodes: Iterable[ir.Node]) -> list[str]:
    return sorted({node.name for node in nodes if isinstance(node, ir.Argument)})


def _tests(nodes: Iterable[ir.Node]) -> Iterator[ir.Node]:
    for node in nodes:
        if isinstance(node, ir.If | ir.Loop | ir.Conditional):
            yield node.condition
        elif isinstance(node, ir.Binary) and node.operator in ("min", "max"):
            yield node


def _assumed(kernel: Kernel) -> dict[str, int]:
    """What the explorer had to change, to meet the kernel's assertions and the settings' assumptions."""
    chosen = kernel.simulation.runner.base.chosen if kernel.simulation.runner else {}
    return {each.name: value for each, value in chosen.items() if each.origin is Origin.ARGUMENT and type(value) is int}


def _offsets(kernel: Kernel, excluded: set[str]) -> Iterator[str]:
    """Those that move the first workgroup away from the start of its buffers. A shape cannot say that."""
    runner, firsts = kernel.simulation.runner, dict[ir.Region, Term]()
    if runner is None or not kernel.simulation.runs:
        return
    for touch in kernel.simulation.runs[0].samples:
        if touch.terms and isinstance(touch.terms[0], Term):
            firsts.setdefault(touch.region, touch.terms[0])
    inputs = {each for term in firsts.values() for each in term.inputs if each.origin is Origin.ARGUMENT}
    left = sorted((each for each in inputs if each.name not in excluded), key=lambda each: each.name)

    def distance(world: World) -> float:
        starts = [abs(int(spread(world[term], kernel.program.lanes).min())) for term in firsts.values()]
        return inf if world.undefined else sum(starts)

    world = runner.base
    while left:
        nearer = {each: distance(world.given(each, 0)) for each in left}
        best = min(left, key=nearer.__getitem__)
        if nearer[best] >= distance(world):
            return
        world = world.given(best, 0)
        left.remove(best)
        yield best.name
