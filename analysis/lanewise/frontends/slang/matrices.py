"""`linalg.CoopMat`, with its tensor layouts and views."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Class, Closure, Foreign, TemplateArgument
from lanewise.frontends.cfamily.values import matrices, offsets, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Special, Value, integer
from lanewise.frontends.cfamily.walkers import callbacks, members, overloads
from lanewise.frontends.hlsl import tiles, types
from lanewise.frontends.hlsl.matrices import ANY_USE_CHANGE, UNKNOWN_MATRIX, USES, vulkan_matrix
from lanewise.frontends.hlsl.resources import BYTE_BUFFER
from lanewise.frontends.hlsl.tiles import Kind
from lanewise.frontends.slang.vectors import OPERATORS
from lanewise.ir import build
from lanewise.ir.functions import Filled, PerElement, Recast, Reduction, Unclipped
from lanewise.ir.nodes import Alignment, Const, TensorOp, TensorTile
from lanewise.ir.operations import REDUCE_2X2, REDUCE_COLUMN, REDUCE_ROW, DiscardedResult, MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, E4M3, E5M2, F16, F32, S32, U32, Matrix, Pointer, Record, Scalar, Type, Unknown, Use

_TENSOR_SETTERS = {
    "TensorLayout": {
        "BlockSize": "block_size",
        "Dimension": "dimension",
        "Stride": "stride",
        "Slice": "slice",
        "ClampValue": "clamp_value",
    },
    "TensorView": {"Dimension": "view_dimension", "Stride": "view_stride", "Clip": "view_clip"},
}
_REDUCTIONS = {
    "ReduceRow": REDUCE_ROW,
    "ReduceColumn": REDUCE_COLUMN,
    "ReduceRowAndColumn": REDUCE_ROW | REDUCE_COLUMN,
    "Reduce2x2": REDUCE_2X2,
}


def matrix_type(lo: Lowering, name: Foreign) -> Type | None:
    if name.name in _TENSOR_SETTERS:
        return Special(name.name, arguments=name.arguments or ())
    return _matrix(lo, types.padded(name.arguments, 5)) if name.name == "CoopMat" else None


def _matrix(lo: Lowering, given: list[TemplateArgument | None]) -> Type:
    """Slang also compiles for Metal and CUDA, which have matrices that Vulkan's devices may lack."""
    matrix = vulkan_matrix(given)
    if isinstance(matrix, Matrix) and lo.settings.target is None:
        is_metal = (matrix.rows, matrix.columns) == (8, 8) and matrix.component in (F16, F32)
        is_cuda = (matrix.rows, matrix.columns) == (16, 16) and matrix.component in (E4M3, E5M2)
        return replace(matrix, family="unlisted") if is_metal or is_cuda else matrix
    return matrix


def new_tensor(type: Type) -> Value | None:
    """A layout or a view, as its declaration makes it."""
    if not isinstance(type, Special) or type.name not in _TENSOR_SETTERS:
        return None
    given = [argument.expr for argument in type.arguments if isinstance(argument, Value)]
    if type.name == "TensorLayout":
        return Value(TensorOp("create_layout", (*given, integer(0).expr)[:2]), type)
    permutation = [integer(number).expr for number in range(5)]
    return Value(TensorOp("create_view", (*given, *permutation[max(len(given) - 2, 0) :])), type)


def construct(lo: Lowering, type: Matrix, arguments: list[Value], site: Site) -> Value:
    source = arguments[0].type if arguments else None
    if isinstance(source, Matrix):
        operation = MatrixOp("convert", (source,), type, use_changes=ANY_USE_CHANGE)
        return matrices.perform(lo, site, operation, *arguments[:1], function=Recast(source))
    return matrices.perform(lo, site, MatrixOp("fill", (), type), *arguments[:1], function=Filled() if source else None)


def call(lo: Lowering, call: Call) -> Operand | None:
    owner = tiles.owner_type(lo, call)
    if isinstance(owner, Matrix) or owner == UNKNOWN_MATRIX:
        if isinstance(call.receiver, Value):
            call.receiver = storage.reusable(lo, call.receiver)
        return _method(lo, call, owner)
    if call.receiver is not None and isinstance(owner, Special) and owner.name in _TENSOR_SETTERS:
        return _set(lo, call, call.receiver, _TENSOR_SETTERS[owner.name].get(call.name))
    if call.name == "MapElement" and isinstance(owner, Record) and owner.fields:  # Of a tuple of matrices.
        whole = storage.reusable(lo, tiles.itself(lo, call))
        parts = [places.part_of(lo, whole, Const(at), field.type) for at, field in enumerate(owner.fields)]
        return _per_element(lo, call, parts)
    if call.name in ("coopMatLoad", "coopMatLoadCoherent"):
        given = types.padded(call.template, 6)
        return _move(lo, call, "load", _matrix(lo, given[:5]), given[5])
    if call.name != "coopMatMulAdd":
        return None
    operands, (component, saturates) = values(lo, call, 3)[:3], types.padded(call.template, 2)
    result = operands[2].type
    if isinstance(result, Matrix) and isinstance(component, Scalar):
        result = replace(result, component=component)
    return matrices.multiply_add(lo, call.site, operands, result, saturating=bool(types.number(saturates)))


def _method(lo: Lowering, call: Call, matrix: Type) -> Operand | None:
    name = call.name.removesuffix("Coherent")
    if name in ("Load", "Store"):
        return _move(lo, call, "load" if name == "Load" else "store", matrix, types.padded(call.template, 1)[0])
    if name in ("GetLength", "getCount"):
        return tiles.length(matrix)
    if name in ("equals", "lessThan", "lessThanOrEquals"):
        return tiles.share(lo, call, BOOL)
    if not isinstance(matrix, Matrix):
        return tiles.share(lo, call, matrix)
    if name in ("GetRowCount", "GetColumnCount"):
        return integer(matrix.rows if name == "GetRowCount" else matrix.columns, S32)
    if name in ("fill", "clear", "copyFrom"):
        return tiles.change(lo, call, lambda: construct(lo, matrix, values(lo, call) or [integer(0)], call.site))
    if name in OPERATORS or name == "neg":
        operands = tiles.itself(lo, call), *values(lo, call, name != "neg")
        return matrices.componentwise(lo, call.site, *operands, operator=OPERATORS.get(name, "negate"))
    if name == "MapElement":
        return _per_element(lo, call, [tiles.itself(lo, call)])
    return _reduction(lo, call, matrix) if name in _REDUCTIONS else _recast(lo, call, matrix)


def _recast(lo: Lowering, call: Call, matrix: Matrix) -> Value | None:
    use, transposes = types.number(types.padded(call.template, 1)[0]), call.name == "Transpose"
    if transposes:
        operation = MatrixOp(
            "transpose", (matrix,), replace(matrix, rows=matrix.columns, columns=matrix.rows, use=Use.B)
        )
    elif call.name == "convertUse" and use in USES:
        operation = MatrixOp("convert", (matrix,), replace(matrix, use=USES[use]), use_changes=ANY_USE_CHANGE)
    else:
        return None
    return matrices.perform(lo, call.site, operation, tiles.itself(lo, call), function=Recast(matrix, transposes))


def _reduction(lo: Lowering, call: Call, matrix: Matrix) -> Value | None:
    call.need(1)
    first, second = map(types.number, types.padded(call.template, 2))
    rows, columns = matrix.rows, matrix.columns
    shapes = {"ReduceRow": (rows, first), "ReduceColumn": (first, columns), "Reduce2x2": (rows // 2, columns // 2)}
    new_rows, new_columns = shapes.get(call.name, (first, second))
    if new_rows is None or new_columns is None:
        return None
    mask, node = _REDUCTIONS[call.name], call.nodes[0]
    operation = MatrixOp("reduce", (matrix,), replace(matrix, rows=new_rows, columns=new_columns), mask)
    callback = callbacks.combiner(lo, _invoker(lo, call, 0), matrix, node)
    return matrices.perform(
        lo, call.site, operation, tiles.itself(lo, call), function=Reduction(matrix, mask), callback=callback
    )


def _per_element(lo: Lowering, call: Call, given: list[Value]) -> Value | None:
    call.need(1)
    inputs = [each.type for each in given if isinstance(each.type, Matrix)]
    if len(inputs) < len(given):
        return None
    callback = callbacks.per_element(lo, _invoker(lo, call, 0), inputs, call.nodes[0])
    operation = MatrixOp("per-element", (inputs[0],), inputs[0])
    return matrices.perform(lo, call.site, operation, *given, function=PerElement(), callback=callback)


def _invoker(lo: Lowering, call: Call, number: int) -> callbacks.Invoke:
    """Of a function, a lambda, or an object that can be called."""
    function, node = storage.pin(lo, call.arguments[number]), call.nodes[number]
    if not isinstance(type := function.type, Class):
        return callbacks.invoker(lo, call, function, node)
    return lambda given: overloads.overloaded(
        lo,
        members.methods(type, "operator()"),
        Call(type.name, call.node, call.site, list(given), [node] * len(given), receiver=function),
    )


def _move(lo: Lowering, call: Call, kind: Kind, matrix: Type, layout: TemplateArgument | None) -> Value | None:
    """The offset and the stride count the memory's elements, or in a byte-address buffer the matrix's components."""
    call.need(2)
    start = tiles.first_element(lo, call.arguments[0], call.nodes[0])
    if start is None:
        return None
    if call.arguments[0].type == BYTE_BUFFER:
        start.type = matrix.component if isinstance(matrix, Matrix) else Unknown("")
    if len(call.arguments) > 2 and getattr(call.arguments[2].type, "name", "") == "TensorLayout":
        return _move_tensor(lo, call, kind, matrix, start)
    number = types.number(layout)
    return tiles.move(lo, call, kind, matrix, start, number, tiles.vulkan(matrix, number, start.type.size * 8))


def _move_tensor(lo: Lowering, call: Call, kind: Kind, matrix: Type, start: Memory) -> Value:
    if not isinstance(call.arguments[0].type, Pointer):
        start = offsets.stepped(start, value_at(lo, call, 1, U32), start.type.size, start.type)
    layout, *rest = (storage.reusable(lo, value_at(lo, call, number)) for number in range(2, len(call.arguments)))
    view = next((value.expr for value in rest if getattr(value.type, "name", "") == "TensorView"), None)
    tile = TensorTile(matrix, layout.expr, view) if isinstance(matrix, Matrix) else None
    if isinstance(call.arguments[-1].type, Closure):
        loaded = tile and callbacks.decoded(lo, call, len(call.arguments) - 1, start, tile)
    else:
        loaded = matrices.move(lo, kind, start, tile, Alignment(16, "Vulkan"), call.site, tiles.stored(lo, call, kind))
    unknown = matrices.contents(matrix).expr
    if loaded and view is not None:
        loaded = build.computed(Unclipped(), matrix, loaded, unknown, view, cause=matrices.CONTENTS)
    return Value(loaded or unknown, matrix) if kind == "load" else NOTHING


def _set(lo: Lowering, call: Call, tensor: Operand, operator: str | None) -> Value:
    old = places.load(lo, tensor, call.site)
    if call.is_statement:
        written = call.node.named_children[0].named_children[0]
        original = lo.site(written) if places.is_assignable(tensor) else None
        lo.operation(call.site, DiscardedResult(call.name, original))
    numbers = [value_at(lo, call, number, U32).expr for number in range(len(call.arguments))]
    return old if operator is None else Value(TensorOp(operator, (old.expr, *numbers)), old.type)
