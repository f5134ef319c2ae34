"""Whether accesses under tests on data can happen together."""

import numpy as np

from lanewise.ir.nodes import Region
from lanewise.simulate.lanes import Lanes
from lanewise.simulate.terms import Origin, Source, Table, Term, sources
from lanewise.simulate.trace import Touch
from lanewise.simulate.world import World

ANY_SIZE = 1024


class Chances:
    def __init__(self) -> None:
        self._free = Table("", _is_free)

    def is_free(self, touch: Touch) -> bool:
        """The host's data can switch each of its lanes on or off by itself."""
        return touch.maybe is not None and touch.collision is None and self._free[touch.maybe,]

    def may_be_exclusive(self, earlier: Touch, later: Touch) -> bool:
        """Data, or arguments that we could only guess, may keep the two apart."""
        first = None if earlier.maybe is None or self.is_free(earlier) else earlier.maybe
        second = None if later.maybe is None or self.is_free(later) else later.maybe
        # Under one test, all lanes may pass. But if they would all hit one address, the test is there to pick one.
        picks_one = earlier.collision is not None or later.collision is not None
        if earlier.maybe is not None and later.maybe is not None and (first is not second or picks_one):
            return True
        # A flag that one lane clears and any lane may raise is the exception: whichever lanes do raise it, they race.
        is_raised = earlier.maybe is None and earlier.collision is None and later.collision is not None
        by_data = first is not None or (second is not None and not is_raised)
        return (earlier.assumed or later.assumed or by_data) and earlier.node.kind == later.node.kind


def _is_free(test: Term) -> bool:
    if any(each.origin is Origin.DATA and each.source is not Source.LOADED for each in sources(test)):
        return False
    data = (each for each in sources(test) if each.origin is Origin.DATA)
    addresses = (each.operands[1] for each in data if isinstance(each.operands[0], Region))
    places = (World(ANY_SIZE, {})[each] for each in addresses if not isinstance(each, tuple))
    return any(isinstance(each, Lanes) and len(np.unique(each.array)) == len(each.array) for each in places)
