"""Whether the lanes of a scope do a thing together, and agree on its arguments."""

from msgspec import Struct

from lanewise.ir.nodes import Rows
from lanewise.ir.program import Program
from lanewise.simulate.geometry import scope_of, scope_width
from lanewise.simulate.lanes import Known, Lanes, active
from lanewise.simulate.trace import Touch


class Divergence(Struct, frozen=True):
    lanes: tuple[int, int]  # Of one scope. If `argument` is None, the first takes part and the second does not.
    argument: int | None = None  # The one that they disagree on.


def divergence_of(touch: Touch, program: Program, known: dict[object, Divergence | None]) -> Divergence | None:
    """For a matrix access, whose arguments are its address and its stride. `known` remembers answers by pattern."""
    address, shape = touch.address, touch.node.shape
    arguments = (
        () if isinstance(shape, Rows) else (address.pattern.at(0) if isinstance(address, Lanes) else 0, touch.stride)
    )
    key = (touch.mask, shape, arguments)
    if key not in known:
        known[key] = divergence(touch.mask, arguments, scope_width(scope_of(touch.node), program), program.lanes)
    return known[key]


def divergence(mask: Known, arguments: tuple[Known | None, ...], width: int, lanes: int) -> Divergence | None:
    """`width` lanes make one scope."""
    if isinstance(mask, Lanes) and (pair := _differing(mask, 1, width, lanes)):
        return Divergence(pair if mask.array[pair[0]] else (pair[1], pair[0]))
    for number, argument in enumerate(arguments):
        if isinstance(argument, Lanes) and (pair := _differing(argument, mask, width, lanes)):
            return Divergence(pair, number)
    return None


def _differing(value: Lanes, mask: Known, width: int, lanes: int) -> tuple[int, int] | None:
    present = active(mask, lanes)
    leaders = present - present % width
    differs = value.pattern.array[present] != value.pattern.array[leaders]
    first = differs.argmax()
    return (int(leaders[first]), int(present[first])) if differs[first] else None
