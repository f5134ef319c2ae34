"""Chooses values for the arguments that a whole launch needs and that nobody gave."""

from collections.abc import Iterable, Iterator
from itertools import cycle

from msgspec import Struct

from lanewise.ir import nodes as ir
from lanewise.ir.functions import HostFloat
from lanewise.ir.launch import Launch
from lanewise.ir.program import Program
from lanewise.ir.walk import walk

# Sizes differ from each other, so that one used in another's place shows.
ROUND = (256, 512, 768)
RAGGED = (203, 139, 75)
BATCHES = (2, 3)
SCALES = (2, -3, 5, -7)
# Where an assumption rules a ragged size out, the next is a multiple of one of these.
MULTIPLES = (1, 8, 32)


class Choice(Struct):
    arguments: dict[str, float]
    ragged: tuple[str, ...] = ()  # The host may never pass these values.


def lacking(launch: Launch) -> list[str]:
    """Sizes of the output that we are not free to choose, since the grid is made for some."""
    if launch.grid is None or _arguments(launch.grid):
        return []
    return _arguments(launch.formula.output.view.sizes if launch.formula else _sizes(launch))


def is_fixed(launch: Launch) -> bool:
    return launch.grid is not None and not _arguments(launch.grid)


def choices(program: Program) -> Iterator[list[Choice]]:
    """One launch is to be run from each list: the first that breaks no assumption."""
    launch = program.launch
    scales = _scales(program)
    names = [name for name in _arguments([*_sizes(launch), *(launch.grid or ())]) if name not in scales]
    inner = _arguments(size for view in launch.views for size in view.sizes[-2:])
    outer = [name for name in _arguments(_sizes(launch)) if name not in inner]
    if not launch.is_declared:
        names = outer = []
    sizes = [name for name in names if name not in outer]
    fixed = scales | _dealt(outer, BATCHES)
    yield [Choice(fixed | _dealt(sizes, ROUND))]
    if sizes:
        yield [
            Choice(fixed | _dealt(sizes, [size // step * step for size in RAGGED]), tuple(sizes)) for step in MULTIPLES
        ]


def _scales(program: Program) -> dict[str, float]:
    """Where there is a formula, a float that it does not name must be given."""
    formula = program.launch.formula
    roots = [expr for term in formula.terms for _, expr in term.scalars] if formula else program.body
    nodes = [node for node in walk(roots) if isinstance(node, ir.Computed)]
    floats = list(dict.fromkeys(node.function.name for node in nodes if isinstance(node.function, HostFloat)))
    sizes = _arguments(_sizes(program.launch))
    integers = [name for name in _arguments(roots) if name not in sizes] if formula else []
    return {name: float(value) for name, value in _dealt(floats, SCALES).items()} | _dealt(integers, BATCHES)


def _sizes(launch: Launch) -> list[ir.Expr]:
    return [size for view in launch.views for size in view.sizes]


def _arguments(roots: Iterable[ir.Node]) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(roots) if isinstance(node, ir.Argument)))


def _dealt(names: list[str], values: Iterable[int]) -> dict[str, float]:
    return dict(zip(names, cycle(values)))
