"""`cudaMalloc` gives a pointer a symbol of its own, by which a launch can tell how large its argument is."""

from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.operands import Local, Value, opaque
from lanewise.ir.nodes import Opaque
from lanewise.ir.types import S32, U64, Pointer

FUNCTIONS = frozenset({"cudaMalloc", "cudaMallocManaged", "cudaMallocAsync"})


class Allocation:
    """The subject of an `Operation` whose operands are the pointer and the number of bytes."""


def allocate(lo: Lowering, call: Call) -> Value | None:
    """None: we cannot tell which pointer it sets."""
    place = value_at(lo, call, 0).target if len(call.arguments) >= 2 else None
    if not isinstance(place, Local) or not isinstance(place.type, Pointer):
        return None
    size = value_at(lo, call, 1, U64).expr
    address = storage.snapshot(lo, Opaque((), "an address", varying=True), U64)
    lo.operation(call.site, Allocation(), address, size)
    places.store(lo, place, Value(address, place.type), call.site)
    return opaque(S32, "an error code", varying=True)
