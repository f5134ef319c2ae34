"""Functions that a shader gives to an operation on matrices, for the driver to call."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library.between_lanes import share_out
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Closure
from lanewise.frontends.cfamily.values import conversions, places, pointers
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.matrices import CONTENTS
from lanewise.frontends.cfamily.values.operands import Memory, Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import overloads
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Decoded
from lanewise.ir.layout import extent_of
from lanewise.ir.nodes import (
    HOLDER,
    Block,
    Builtin,
    Callback,
    Computed,
    Const,
    Declare,
    Expr,
    If,
    Label,
    Read,
    Stmt,
    TensorTile,
    Variable,
)
from lanewise.ir.types import U32, Matrix, Pointer, Scope, Type

Invoke = Callable[[Sequence[Operand]], Operand | None]  # Inlines the function, given what the driver passes.


def signature(lo: Lowering, operand: Operand) -> tuple[Type, ...] | None:
    """The result's type, then the parameters'."""
    functions = operand.type.functions if isinstance(operand.type, Closure) else ()
    return overloads.signature(lo, functions[0]) if len(functions) == 1 else None


def invoker(lo: Lowering, call: Call, function: Operand, node: Node) -> Invoke:
    def invoke(arguments: Sequence[Operand]) -> Operand | None:
        if not isinstance(closure := function.type, Closure):
            return None
        made = Call(closure.name, call.node, call.site, list(arguments), [node] * len(arguments))
        return overloads.overloaded(lo, closure.functions, made)

    return invoke


def lowered(lo: Lowering, invoke: Invoke, types: Sequence[Type], result: Type, node: Node) -> Callback | None:
    parameters, site = tuple([Variable("", type) for type in types]), lo.site(node)

    def lower() -> Value | None:
        found = invoke([Value(Read(each), each.type) for each in parameters])
        return None if found is None else conversions.convert(lo, places.load(lo, found, site), result, site)

    body, value = lo.apart(lower)
    return None if value is None else Callback(parameters, body, value.expr)


def per_element(lo: Lowering, invoke: Invoke, matrices: Sequence[Matrix], node: Node) -> Callback | None:
    """The quick run sees its effects: on every element if it touches shared memory, else on one."""
    matrix, components = matrices[0], [each.component for each in matrices]

    def run(index: Value) -> None:
        place = [Value(build.binary(sign, U32, index.expr, Const(matrix.columns)), U32) for sign in "/%"]
        invoke([*place, *map(_some, components)])

    def run_all() -> None:
        is_wide = matrix.scope is Scope.WORKGROUP
        rank, lanes = (Builtin("local_index"), inputs.lanes(lo.sizes)) if is_wide else (Builtin("lane"), size)
        share_out(lo, Const(matrix.rows * matrix.columns), rank, lanes, run, node)

    lo.touches_shared, size = False, Const(lo.subgroup_size)
    callback = lowered(lo, invoke, [U32, U32, *components], matrix.component, node)
    if callback is not None:
        _show_quick_run(lo, lo.apart(run_all)[0] if lo.touches_shared else _once(callback))
    return callback


def combiner(lo: Lowering, invoke: Invoke, matrix: Matrix, node: Node) -> Callback | None:
    """Only some lanes need call a reduction's function, so it may hold no barrier."""
    callback = lowered(lo, invoke, [matrix.component] * 2, matrix.component, node)
    if callback is not None:
        _show_quick_run(lo, [If(build.binary("==", U32, Builtin("lane"), ZERO), _once(callback), [], lo.site(node))])
    return callback


def decoded(lo: Lowering, call: Call, number: int, start: Memory, tile: TensorTile) -> Expr | None:
    """The function reads the buffer itself. One for vectors may follow it, and must give the same elements."""
    function, node = call.arguments[number], call.nodes[number]
    plain = invoker(lo, call, function, node)

    def invoke(arguments: Sequence[Operand]) -> Operand | None:
        pointer, *coordinates = arguments
        assert isinstance(pointer, Value)
        return plain([replace(pointer, region=start.region), *coordinates])

    try:
        _, *types = signature(lo, function) or (None,)
        if len(types) != 3 or not isinstance(types[0], Pointer):
            return None
        callback = lowered(lo, invoke, types, tile.matrix.component, node)
    except Unreadable:  # It costs only the matrix's contents.
        return None
    operands = pointers.address_of(lo, start).expr, tile.layout, *filter(None, [tile.view])
    decoded = Decoded(extent_of(types[0].target))
    return Computed(operands, CONTENTS, function=decoded, type=tile.matrix, callback=callback)


def _once(callback: Callback) -> list[Stmt]:
    return [*[Declare(each, _some(each.type).expr) for each in callback.parameters], *callback.body]


def _show_quick_run(lo: Lowering, body: list[Stmt]) -> None:
    lo.out.append(Block(Label(), body, is_for_quick_run=True))


def _some(type: Type) -> Value:
    return opaque(type, HOLDER, varying=True)
