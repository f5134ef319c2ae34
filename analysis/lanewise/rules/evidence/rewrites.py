"""Whether the lanes in a race between two stores all write one value."""

from itertools import product
from math import copysign

import numpy as np

from lanewise.explore.explorer import explore
from lanewise.ir.nodes import Access, Const, Constant
from lanewise.memory.hazards import Race
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.agreement import coincide
from lanewise.simulate.geometry import run_bytes
from lanewise.simulate.lanes import active, spread
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.touches import MAX_VALUES


def stores_one_value(kernel: Kernel, race: Race) -> bool:
    if _clears(race.earlier.node) and _clears(race.later.node):
        return True
    return _is_with_itself(race) and race.later.node in kernel.once(_rewriting_stores)


def _clears(node: Access) -> bool:
    """It stores zeros, which are the same bytes in any type."""
    return node.kind == "store" and isinstance(node.value, Const) and _is_zero(node.value.value)


def _is_zero(value: Constant) -> bool:
    return all(map(_is_zero, value)) if isinstance(value, tuple) else value == 0 and copysign(1, value) > 0


def _is_with_itself(race: Race) -> bool:
    node = race.later.node
    return race.earlier.node is node and node.kind == "store" and node.shape is None and node.value is not None


def _races(kernel: Kernel) -> list[Race]:
    return [
        race for race in dict.fromkeys(race for each in kernel.hazards for race in each.races) if _is_with_itself(race)
    ]


def _rewriting_stores(kernel: Kernel) -> set[Access]:
    """Following stored values costs time, so the kernel is explored again only once it has such a race."""
    runner, stores = kernel.simulation.runner, {race.later.node for race in _races(kernel)}
    assert runner is not None
    followed = Kernel(
        explore(Relevance(kernel.program, stores), runner.meter.cancelled, followed=stores), kernel.target
    )
    races = _races(followed)
    return {race.later.node for race in races} - {race.later.node for race in races if not _agree(followed, race)}


def _agree(kernel: Kernel, race: Race) -> bool:
    runner, lanes, earlier, later = kernel.simulation.runner, kernel.program.lanes, race.earlier, race.later
    assert runner is not None
    ones, others = active(earlier.mask, lanes), active(later.mask, lanes)
    distance = np.subtract.outer(spread(earlier.address, lanes)[ones], spread(later.address, lanes)[others])
    rows, columns = (abs(distance) < run_bytes(later.node)).nonzero()
    if distance[rows, columns].any() or not all(0 < len(each.values) < MAX_VALUES for each in (earlier, later)):
        return False
    pairs = ones[rows], others[columns]
    return all(coincide(values, pairs, runner.solver.algebra) for values in product(earlier.values, later.values))
