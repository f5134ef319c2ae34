"""Lowers the ways to launch a kernel. Each becomes an `Operation`, for the host's evaluation to reach."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily import expressions, initializers, intrinsics, overloads, templates
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Closure, Entity, Function, Scope
from lanewise.frontends.cfamily.syntax import field, qualifiers
from lanewise.frontends.cfamily.values import places, pointers, projections
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Operand, Value, opaque
from lanewise.frontends.cuda import clusters, types
from lanewise.frontends.cuda.tensor_maps import Encoded
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Address
from lanewise.ir.nodes import Conditional, Declare, Expr, Make, Opaque
from lanewise.ir.sites import Site
from lanewise.ir.types import U64, VOID, Pointer, Record, Scalar, Type, Unknown

LAUNCHERS = frozenset({"cudaLaunchKernel", "cudaLaunchKernelEx", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel"})
_MAX_TEMPLATE_TOKENS = 200
_SIZES: tuple[Type, ...] = (types.DIM3, types.DIM3, U64)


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


def is_known(argument: Entity | None) -> bool:
    """Of a template's."""
    if isinstance(argument, Value):
        return not isinstance(argument.expr, Opaque)
    return argument is VOID or (argument is not None and type(argument) is not Unknown)


def is_marked(unit: Unit, function: Function) -> bool:
    return "__global__" in qualifiers(unit.document, function.node)


def instantiated(lo: Lowering, closure: Closure, made: Call | None) -> Iterator[tuple[Function, Scope]]:
    """The kernel that a name means, with as many of its template parameters bound as can be told."""
    defined = tuple([each for each in closure.functions if each.body is not None])
    functions = tuple([each for each in defined if is_marked(lo.unit, each)]) or defined
    if made is not None:
        made.template = closure.arguments
        with suppress(Unreadable):
            if (match := overloads.choose(lo, functions, made)) is not None:
                yield match.function, match.scope
                return
    fitting = [each for each in functions if made is not None and len(each.parameters) == len(made.arguments)]
    for function in (fitting or functions)[-1:]:
        scope = None
        with suppress(Unreadable):
            if function.template is not None:
                scope = templates.bind(lo, function.template, function.scope, closure.arguments or (), {}, partly=True)
        yield function, scope or function.scope
