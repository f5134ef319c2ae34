"""One launch of a kernel, as evaluating the host code leaves it."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.ir.nodes import Conditional, Expr
from lanewise.ir.sites import Site


class Encoded(Struct):
    """In the host's symbols."""

    site: Site
    address: Expr
    options: list[Expr]  # The type, the rank, the interleave, the swizzle and the fill.
    lists: list[list[Expr]]  # Sizes, strides, box and steps.

    def under(self, simplified: Callable[[Expr], Expr]) -> "Encoded":
        lists = [list(map(simplified, each)) for each in self.lists]
        return replace(self, options=list(map(simplified, self.options)), lists=lists)


class LaunchSite(Struct, eq=False):
    """The subject of an `Operation` whose operands are the kernel, grid, block, shared bytes and arguments."""

    call: Call
    site: Site
    block: Site | None
    shared: Site | None


class Launch(Struct, eq=False):
    site: LaunchSite
    kernel: Function
    scope: Scope  # Binds its template parameters.
    grid: Expr
    block: Expr
    shared: Expr
    arguments: list[Expr]
    facts: list[Expr]  # Conditions that hold when it is reached.
    definitions: Mapping[str, Conditional]  # Of the symbols that branches choose.
    callee: Expr  # The pointer to the kernel.
    allocations: Mapping[str, Expr] = {}  # The bytes behind the symbols that `cudaMalloc` gives.
    maps: Mapping[str, Encoded] = {}  # By the symbols that stand for them, or for pointers to them.
    cluster: object = (1, 1, 1)  # As its attributes give it. None: not known.
    opted_in: int | None = None  # The dynamic shared bytes that the host asks for. 0: it does not. None: not known.
    is_portable: bool = False  # The host is known not to allow large clusters.
    is_guess: bool = False  # It is in a template that nothing here instantiates.
    is_cut_short: bool = False  # The host has more ways to choose its block than were tried.
    is_block_given: bool = False  # The settings give the host's variable for it.
    is_inferred: bool = False  # Its block is the one that fills `__launch_bounds__`.


def is_marked(unit: Unit, function: Function) -> bool:
    return "__global__" in qualifiers(unit.document, function.node)
