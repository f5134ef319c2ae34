"""Where nvcc puts shared variables: in the order of their declarations, each aligned only as its type demands.

That is what nvcc 13.0 does, and no promise. It drops what is never read, and may split an array whose subscripts are
all constant, so nothing after such a variable is placed.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.ir.layout import round_up
from lanewise.ir.nodes import Access, Builtin, Const, Read, Region
from lanewise.ir.program import Program
from lanewise.ir.types import Scalar
from lanewise.ir.walk import walk

DYNAMIC_ALIGNMENT = 16
WIDEST_ALIGNMENT = 1024  # That any instruction cares for.
_ALIGNERS = frozenset({"__align__", "alignas", "aligned", "__aligned__", "__builtin_align__"})
_MAX_TOKENS = 80


class Shared(Struct):
    region: Region
    order: int | None  # Its place in the source. None: it is in a function template, which is placed as it is used.


def declared(lo: Lowering, variable: Declared, region: Region) -> Shared:
    """Also gives the region its alignment, unless that is written as something other than a number."""
    least = [DYNAMIC_ALIGNMENT if region.dynamic else 1, variable.type.alignment, region.alignment or 1]
    written = list(_alignments(lo, variable))
    region.alignment = max(*least, *map(int, written)) if all(each.isdecimal() for each in written) else None
    is_in_template = lo.frame.depth > 1 and bool(lo.scope.instances)
    return Shared(region, None if is_in_template or lo.library_call else variable.node.start_byte)


def _alignments(lo: Lowering, variable: Declared) -> Iterable[str]:
    """From the tokens, as the parser never sees most of these. One of several variables lends its own to all."""
    tokens = lo.document.source.tokens
    first = end = lo.document.token_range(variable.node)[0]
    while first > max(end - _MAX_TOKENS, 0) and tokens[first - 1] not in (";", "{", "}"):
        first -= 1
    while end < min(first + 2 * _MAX_TOKENS, len(tokens) - 3) and tokens[end] != ";":
        end += 1
    return (tokens[at + 2] if tokens[at + 3] == ")" else "" for at in range(first, end) if tokens[at] in _ALIGNERS)


def place(program: Program, variables: Iterable[Shared]) -> None:
    static = [each for each in variables if not each.region.dynamic]
    accesses: dict[Region | None, list[Access]] = {}
    for node in walk(program.body) if len(static) > 1 else ():
        if isinstance(node, Access):
            accesses.setdefault(node.region, []).append(node)
    end = 0
    for shared in sorted(static, key=lambda each: (each.order is None, each.order or 0)):
        region = shared.region
        if region.alignment is None or region.size is None or (shared.order is None and len(static) > 1):
            return
        region.offset = round_up(end, region.alignment)
        end = region.offset + region.size
        if not _is_kept_whole(region, accesses.get(region, [])):
            return


def _is_kept_whole(region: Region, accesses: list[Access]) -> bool:
    is_used = any(each.kind != "store" for each in accesses) and any(each.kind != "load" for each in accesses)
    if isinstance(region.type, Scalar):  # One that is only ever given a constant becomes that constant.
        return is_used and any(not isinstance(each.value, Const | None) for each in accesses)
    return is_used and any(isinstance(node, Builtin | Read) for each in accesses for node in walk([each.address]))


def windows(regions: Sequence[Region], variables: Iterable[Shared]) -> list[int]:
    """The offset of each shared region, where every one of them must have some: see `AddressSpace`."""
    ranks = {each.region: (each.region.dynamic, each.order is None, each.order or 0) for each in variables}
    starts, end = {}, 0
    for region in sorted(regions, key=lambda each: ranks.get(each, (False, True, 0))):
        starts[region] = round_up(end, region.alignment or WIDEST_ALIGNMENT)
        end = starts[region] + (region.size or 0)
    return [starts[region] for region in regions]
