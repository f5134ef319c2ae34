"""Lowers the ways to launch a kernel. Each becomes an `Operation`, for the host's evaluation to reach."""

from collections.abc import Sequence

from tree_sitter import Node

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import places, pointers, projections
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import expressions, initializers
from lanewise.frontends.cuda import clusters, types
from lanewise.frontends.instancing.launch import LaunchSite
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Address
from lanewise.ir.nodes import Declare, Expr, Make, Opaque
from lanewise.ir.types import U64, VOID, Pointer, Record, Scalar, Type

LAUNCHERS = frozenset({"cudaLaunchKernel", "cudaLaunchKernelEx", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel"})
_MAX_TEMPLATE_TOKENS = 200
_SIZES: tuple[Type, ...] = (types.DIM3, types.DIM3, U64)


def launch(lo: Lowering, node: Node) -> Value:
    """`kernel<<<grid, block, shared>>>(arguments)`."""
    callee, written = field(node, "function"), node.children[1].named_children
    if not lo.is_host:
        return NOTHING  # Another grid has its own shared memory.
    arguments, nodes = expressions.arguments(lo, field(node, "arguments"))
    sizes = [initializers.initial_value(lo, type, item).expr for type, item in zip(_SIZES, written, strict=False)]
    _emit(
        lo,
        expressions.operand(lo, callee),
        sizes,
        written,
        Call(lo.word(callee), node, lo.site(node), arguments, nodes),
    )
    return NOTHING


def launch_by_call(lo: Lowering, made: Call) -> Value:
    """`cudaLaunchKernelEx(&configuration, kernel, ...)`, and `cudaLaunchKernel(kernel, grid, block, array, shared)`."""
    if made.name.endswith(("Ex", "ExC")):
        made.need(2)
        clusters.note_request(lo, made.site)
        configuration = pointers.dereference(lo, intrinsics.value_at(lo, made, 0))
        fields = [
            projections.member(lo, configuration, part.name, made.site) for part in types.LAUNCH_CONFIGURATION.fields
        ]
        sizes = [places.load(lo, part, made.site).expr for part in fields[:3]]
        _emit(
            lo,
            made.arguments[1],
            sizes,
            [],
            _listed(lo, made, 2)
            if made.name.endswith("C")
            else Call(made.name, made.node, made.site, made.arguments[2:], made.nodes[2:]),
        )
        return NOTHING
    made.need(3)
    return launch_with(lo, made, [at for at in (1, 2, 4) if at < len(made.arguments)], _listed(lo, made, 3))


def launch_with(lo: Lowering, made: Call, positions: Sequence[int], given: Call) -> Value:
    """A call that names the kernel first, and has its sizes at these positions. `given` has its arguments."""
    sizes = [intrinsics.value_at(lo, made, at, type).expr for at, type in zip(positions, _SIZES, strict=False)]
    _emit(lo, made.arguments[0], sizes, [made.nodes[at] for at in positions], given)
    return NOTHING


def _listed(lo: Lowering, made: Call, at: int) -> Call:
    """With the variables of `void* arguments[] = {&a, &b}`."""
    array = getattr(made.arguments[at], "variable", None) if at < len(made.arguments) else None
    listed = next(
        (each.value for each in reversed(lo.out) if isinstance(each, Declare) and each.variable is array), None
    )
    if array is None or not isinstance(listed, Make):
        return Call(made.name, made.node, made.site, [], [])
    functions = [getattr(item, "function", None) for item in listed.items]
    if not array.escaped:  # The runtime only reads them. Another launch with this array must not count again.
        array.escaped = 1
        for each in functions:
            if isinstance(each, Address):
                each.variable.escaped -= 1
    given: list[Operand] = [
        Local(each.variable.type, each.variable) if isinstance(each, Address) else opaque(VOID, "")
        for each in functions
    ]
    return Call(made.name, made.node, made.site, given, [made.node] * len(given))


def _emit(lo: Lowering, callee: Operand, sizes: list[Expr], written: list[Node], made: Call) -> None:
    """`sizes` are the grid, the block and perhaps the shared bytes."""
    if len(sizes) < 2:
        raise Unreadable
    given = [
        places.load(lo, argument, lo.site(node)) for argument, node in zip(made.arguments, made.nodes, strict=True)
    ]
    numbers = [value.expr if isinstance(value.type, (Scalar, Record, Pointer)) else Opaque((), "") for value in given]
    block, shared = (lo.site(written[at]) if at < len(written) else None for at in (1, 2))
    kernel = places.load(lo, callee, made.site).expr
    lo.operation(made.site, LaunchSite(made, made.site, block, shared), kernel, *[*sizes, ZERO][:3], *numbers)


def begins_launch(tokens: list[str], name: int) -> bool:
    depth = 0
    for token in tokens[name + 1 : name + _MAX_TEMPLATE_TOKENS]:
        if token == ";" or (depth <= 0 and token != "<"):
            return token == "<<<"
        depth += {"<": 1, ">": -1, ">>": -2}.get(token, 0)
    return False
