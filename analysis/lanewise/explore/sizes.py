"""Chooses values for the arguments that a whole launch needs and that nobody gave."""

from collections.abc import Iterable, Iterator
from itertools import cycle, permutations
from math import lcm

from msgspec import Struct

from lanewise.explore.coverage import Simulation
from lanewise.explore.runner import Runner
from lanewise.ir import build
from lanewise.ir import nodes as ir
from lanewise.ir.functions import HostFloat
from lanewise.ir.launch import Launch
from lanewise.ir.program import Program
from lanewise.ir.types import S64
from lanewise.ir.walk import walk
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import Run

# Sizes differ from each other, so that one used in another's place shows.
LEAST_ROUND = 256
# Its multiples. The later ones are for a host that wants one size to be above another, to divide it or to equal it.
ROUNDS = (1, 2, 3), *permutations((1, 2, 4)), (1,)
RAGGED = (203, 139, 75)
BATCHES = (2, 3)
SCALES = (2, -3, 5, -7)
# Where an assumption rules a ragged size out, the next is a multiple of one of these.
MULTIPLES = (1, 8, 32)


class Choice(Struct):
    arguments: dict[str, float]
    ragged: tuple[str, ...] = ()  # The host may never pass these values.
    free: tuple[str, ...] = ()  # Nothing ties these to the grid or the buffers, so their values may not fit those.


def lacking(launch: Launch) -> list[str]:
    """Sizes of the output that we are not free to choose, since the grid is made for some."""
    if launch.grid is None or arguments_in(launch.grid):
        return []
    return arguments_in(launch.formula.output.view.sizes if launch.formula else _sizes(launch))


def is_fixed(launch: Launch) -> bool:
    return launch.grid is not None and not arguments_in(launch.grid)


def is_worth_running(launch: Launch) -> bool:
    """With open sizes, the source's own launch shows little unless it also says how large the buffers are."""
    return launch.is_declared or is_fixed(launch) or bool(launch.grid and launch.allocations)


def choices(program: Program) -> Iterator[list[Choice]]:
    """One launch is to be run from each list: the first that breaks no assumption."""
    launch, scales = program.launch, _scales(program)
    allocated = launch.allocations.values() if arguments_in(launch.grid or ()) else ()
    mapped = [size for each in launch.maps.values() for size in (*each.sizes, *each.strides)]
    names = [
        name
        for name in arguments_in([*_sizes(launch), *(launch.grid or ()), *allocated, *mapped])
        if name not in scales
    ]
    inner = arguments_in(size for view in launch.views for size in view.sizes[-2:])
    outer = [name for name in arguments_in(_sizes(launch)) if name not in inner]
    sizes, unit = [name for name in names if name not in outer], round_size(launch)
    # With shapes, any other argument may be a pitch or a count that has to fit them.
    free = [] if launch.views else [name for name in arguments_in(program.body) if name not in names]
    fixed = scales | _assigned(outer, BATCHES) | dict.fromkeys(free, unit)
    deals = [fixed | _assigned(sizes, [unit * each for each in times]) for times in ROUNDS]
    rounds = next((each for each in deals if not ruled_out(program, each)), deals[0])
    yield [Choice(_with_pitches(launch, rounds), free=tuple(free))]
    if sizes:
        raggeds = (_assigned(sizes, [size // step * step for size in RAGGED]) for step in MULTIPLES)
        yield [Choice(_with_pitches(launch, fixed | each), tuple(sizes), tuple(free)) for each in raggeds]


def ruled_out(program: Program, values: dict[str, float]) -> list[str]:
    """The arguments of the host's checks that these values fail."""
    tests = [each.condition for each in program.body if isinstance(each, ir.Assume)]
    return arguments_in(test for test in tests if getattr(build.with_arguments(test, values), "value", 1) == 0)


def found_in(runner: Runner, run: Run) -> dict[str, float]:
    """The arguments of a quick run."""
    values = {source.name: run.world.value_of(source) for source in runner.solver.algebra.inputs(Origin.ARGUMENT)}
    return {name: value for name, value in values.items() if isinstance(value, int)}


def allowed(simulation: Simulation, choice: Choice) -> Choice:
    """Arguments that fail the host's checks take the values with which the first quick run passed them."""
    found = found_in(simulation.runner, simulation.runs[0]) if simulation.runner and simulation.runs else {}
    taken: dict[str, float] = {}
    while names := (found.keys() - taken).intersection(ruled_out(simulation.program, choice.arguments | taken)):
        taken |= {name: found[name] for name in sorted(names)}
    ragged = [name for name, value in taken.items() if value % LEAST_ROUND]
    return Choice(choice.arguments | taken, tuple(ragged), choice.free)


def _with_pitches(launch: Launch, values: dict[str, float]) -> dict[str, float]:
    """An argument that is only a pitch gets the least value at which no rows overlap: any host may pass that."""
    found: dict[str, float] = {}
    for view in launch.views:
        axes = list(zip(view.sizes, view.pitches or (), strict=False))[::-1]
        reach = 1
        for size, pitch in sorted(axes, key=lambda axis: any(name not in values for name in arguments_in(axis[1:]))):
            bare = pitch.operand if isinstance(pitch, ir.Convert) else pitch
            if isinstance(bare, ir.Argument) and bare.name not in values:
                found[bare.name] = max(reach, found.get(bare.name, 0))
            extent = build.with_arguments(build.binary("*", S64, size, pitch), values | found)
            if isinstance(extent, ir.Const) and isinstance(extent.value, int):
                reach = max(reach, extent.value)
    return values | found


def round_size(launch: Launch) -> int:
    """A multiple of what each workgroup takes."""
    divisors = (node.right for node in walk(launch.grid or ()) if isinstance(node, ir.Binary) and node.operator == "/")
    tiles = [
        each.value for each in divisors if isinstance(each, ir.Const) and isinstance(each.value, int) and each.value
    ]
    return lcm(LEAST_ROUND, *tiles)


def _scales(program: Program) -> dict[str, float]:
    """Where there is a formula, a float that it does not name must be given."""
    formula = program.launch.formula
    roots = [expr for term in formula.terms for _, expr in term.scalars] if formula else program.body
    nodes = [node for node in walk(roots) if isinstance(node, ir.Computed)]
    floats = list(dict.fromkeys(node.function.name for node in nodes if isinstance(node.function, HostFloat)))
    sizes = arguments_in(_sizes(program.launch))
    integers = [name for name in arguments_in(roots) if name not in sizes] if formula else []
    return {name: float(value) for name, value in _assigned(floats, SCALES).items()} | _assigned(integers, BATCHES)


def _sizes(launch: Launch) -> list[ir.Expr]:
    return [size for view in launch.views for size in view.sizes]


def arguments_in(roots: Iterable[ir.Node]) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(roots) if isinstance(node, ir.Argument)))


def _assigned(names: list[str], values: Iterable[int]) -> dict[str, float]:
    return dict(zip(names, cycle(values)))
