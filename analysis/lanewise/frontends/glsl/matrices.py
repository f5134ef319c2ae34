"""Cooperative matrices: GL_KHR_cooperative_matrix, its NV forerunner, and their extensions with tensor addressing."""

from typing import Literal

from lanewise.frontends.cfamily import calls
from lanewise.frontends.cfamily.intrinsics import Intrinsic, constant_at, share_out, value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Closure
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values import conversions, matrices, offsets, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, opaque
from lanewise.frontends.glsl.types import PLAIN_TYPES, TENSOR_LAYOUT, TENSOR_VIEW, extensions
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO, known
from lanewise.ir.functions import Filled, Recast
from lanewise.ir.nodes import (
    Alignment,
    Builtin,
    Const,
    Expr,
    If,
    Opaque,
    TensorOp,
    TensorTile,
    Tile,
)
from lanewise.ir.operations import DiscardedResult, ForbiddenLayout, MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, U32, U64, Array, Matrix, Scalar, Scope, Type, Use

Kind = Literal["load", "store"]
_SATURATING = 0x10
_INTERLEAVED = (4202, 4203)
_TO_OPERAND = frozenset({(Use.ACCUMULATOR, Use.A), (Use.ACCUMULATOR, Use.B)})
_TO_ACCUMULATOR = frozenset({(Use.A, Use.ACCUMULATOR), (Use.B, Use.ACCUMULATOR)})


def construct(lo: Lowering, type: Matrix, arguments: list[Value], site: Site) -> Value:
    if len(arguments) != 1:
        raise Unreadable("a matrix constructor that does not have one argument")
    source = arguments[0]
    if not isinstance(source.type, Matrix):
        return matrices.perform(lo, site, MatrixOp("fill", (), type), source, function=Filled())
    enabled = extensions(lo)
    changes = _TO_OPERAND if "GL_NV_cooperative_matrix2" in enabled else frozenset()
    if "GL_EXT_cooperative_matrix_maintenance1" in enabled:
        changes = _TO_OPERAND | _TO_ACCUMULATOR
    operation = MatrixOp("convert", (source.type,), type, use_changes=changes)
    return matrices.perform(lo, site, operation, source, function=Recast(source.type))


def _first_element(lo: Lowering, call: Call) -> Memory | None:
    """From the arguments `(matrix, array, element, ...)`. None: the array is not defined."""
    array, index = call.arguments[1], value_at(lo, call, 2)
    if not isinstance(array, Memory):
        places.refuse_private(lo, array, call.site, f"`{call.name}`")
        return None
    index = conversions.convert(lo, index, U64 if index.type.size == 8 else U32, lo.site(call.nodes[2]))
    if not isinstance(array.type, Array):
        return array
    return offsets.stepped(array, index, array.type.stride, array.type.element)


def _move(
    lo: Lowering,
    call: Call,
    kind: Kind,
    start: Memory | None,
    shape: Tile | TensorTile | None,
    alignment: Alignment | None,
) -> Value:
    stored = storage.reusable(lo, value_at(lo, call, 0)).expr if kind == "store" else None
    loaded = None if start is None else matrices.move(lo, kind, start, shape, alignment, call.site, stored)
    return _give(lo, call, loaded) if kind == "load" else NOTHING


def _give(lo: Lowering, call: Call, result: Expr | None) -> Value:
    matrices.overwrite(lo, call.arguments[0], lo.site(call.nodes[0]), result)
    return NOTHING


def _layout(lo: Lowering, call: Call) -> int | None:
    value = value_at(lo, call, 4)
    layout = known(conversions.convert(lo, value, BOOL, call.site) if call.name.endswith("NV") else value)
    is_variable = layout is None and isinstance(value.type, Scalar) and not isinstance(value.expr, Opaque)
    if is_variable or layout not in (0, 1, None, *_INTERLEAVED):
        found = "values that are not constant" if is_variable else str(layout)
        lo.operation(lo.site(call.nodes[4]), ForbiddenLayout(found, "row-major (0) or column-major (1)"))
    return layout


def _tile(kind: Kind) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        call.need(5)
        matrix, start = call.arguments[0].type, _first_element(lo, call)
        layout = _layout(lo, call)
        tile = alignment = None
        if isinstance(matrix, Matrix) and start is not None and layout in (0, 1) and start.type.size:
            row_bytes = (matrix.rows if layout else matrix.columns) * matrix.component.bits // 8
            alignment = Alignment(max(min(16, row_bytes), 1), "Vulkan")
            tile = Tile(
                matrix=matrix,
                column_major=bool(layout),
                stride=value_at(lo, call, 3, U32).expr,
                unit=start.type.size * 8,
                stride_site=lo.site(call.nodes[3]),
                offset_site=lo.site(call.nodes[2]),
                stride_alignment=alignment,
            )
        return _move(lo, call, kind, start, tile, alignment)

    return lower


def _tensor(kind: Kind) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        call.need(4)
        matrix, start = call.arguments[0].type, _first_element(lo, call)
        layout, *rest = (value_at(lo, call, number) for number in range(3, len(call.arguments)))
        view = next((value.expr for value in rest if value.type == TENSOR_VIEW), None)
        is_decoded = any(isinstance(value.type, Closure) for value in rest)  # The function reads a buffer itself.
        tile = TensorTile(matrix, layout.expr, view) if isinstance(matrix, Matrix) else None
        return _move(lo, call, kind, None if is_decoded else start, tile, Alignment(16, "Vulkan"))

    return lower


def _multiply_add(lo: Lowering, call: Call) -> Value:
    operands = [value_at(lo, call, number) for number in range(3)]
    flags = constant_at(lo, call, 3) if len(call.arguments) > 3 else 0
    return matrices.multiply_add(lo, call.site, operands, operands[2].type, saturating=bool((flags or 0) & _SATURATING))


def _callback(lo: Lowering, operand: Operand) -> tuple[Type, ...] | None:
    functions = operand.type.functions if isinstance(operand.type, Closure) else ()
    return calls.signature(lo, functions[0]) if len(functions) == 1 else None


def _transform(lo: Lowering, call: Call) -> Value:
    """The functions that take `(out result, matrix, ...)`."""
    call.need(2)
    result, source = call.arguments[0].type, value_at(lo, call, 1)
    if isinstance(result, Matrix) and isinstance(source.type, Matrix):
        matrices.perform(lo, call.site, _operation(lo, call, source.type, result), source)
    return _give(lo, call, None)


def _operation(lo: Lowering, call: Call, source: Matrix, result: Matrix) -> MatrixOp:
    is_nv = call.name.endswith("NV")
    if "Reduce" in call.name:
        mask = constant_at(lo, call, 2)
        call.need(4)
        _combine_once(lo, call, source)
        return MatrixOp("reduce", (source,), result, mask, needs_float=is_nv, callback=_callback(lo, call.arguments[3]))
    if "Transpose" in call.name:
        changes = frozenset({(Use.ACCUMULATOR, Use.B)}) if is_nv else _TO_OPERAND
        return MatrixOp("transpose", (source,), result, use_changes=changes, keeps_component=is_nv)
    if "PerElement" not in call.name:
        return MatrixOp("convert", (source,), result)
    call.need(3)
    others = [operand.type for operand in call.arguments[3:] if isinstance(operand.type, Matrix)]
    _for_each_element(lo, call, source)
    return MatrixOp("per-element", (source, *others), result, callback=_callback(lo, call.arguments[2]))


def _for_each_element(lo: Lowering, call: Call, matrix: Matrix) -> None:
    """Runs the function for its effects: on every element if it touches shared memory, else on one."""
    if not isinstance(function := call.arguments[2].type, Closure):
        return
    given = [
        _some(item.type.component) if isinstance(item.type, Matrix) else storage.pin(lo, item)
        for item in call.arguments[3:]
    ]

    def run(index: Value) -> None:
        place = [Value(build.binary(sign, U32, index.expr, Const(matrix.columns)), U32) for sign in "/%"]
        made = Call(
            function.name,
            call.node,
            call.site,
            [*place, _some(matrix.component), *given],
            [call.nodes[2]] * 3 + call.nodes[3:],
        )
        calls.overloaded(lo, function.functions, made)

    lo.touches_shared = False
    once, _ = lo.apart(lambda: run(_some(U32)))
    if not lo.touches_shared:
        lo.out += once
    elif matrix.scope is Scope.WORKGROUP:
        share_out(
            lo, Const(matrix.rows * matrix.columns), Builtin("local_index"), inputs.lanes(lo.sizes), run, call.node
        )
    else:
        share_out(lo, Const(matrix.rows * matrix.columns), Builtin("lane"), Const(lo.subgroup_size), run, call.node)


def _combine_once(lo: Lowering, call: Call, matrix: Matrix) -> None:
    """Only some lanes need call a reduction's function, so it may hold no barrier."""
    if isinstance(function := call.arguments[3].type, Closure):
        made = Call(
            function.name,
            call.node,
            call.site,
            [_some(matrix.component), _some(matrix.component)],
            [call.nodes[3]] * 2,
        )
        body, _ = lo.apart(lambda: calls.overloaded(lo, function.functions, made))
        lo.out.append(If(build.binary("==", U32, Builtin("lane"), ZERO), body, [], lo.site(call.nodes[3])))


def _some(type: Type) -> Value:
    return opaque(type, "which lane holds an element of a matrix", varying=True)


def _create_layout(lo: Lowering, call: Call) -> Value:
    rank, mode, *_ = [value_at(lo, call, number, U32).expr for number in range(max(len(call.arguments), 1))] + [ZERO]
    return Value(TensorOp("create_layout", (rank, mode)), TENSOR_LAYOUT)


def _create_view(lo: Lowering, call: Call) -> Value:
    given = [value_at(lo, call, number, U32).expr for number in range(len(call.arguments))]
    defaults = [ZERO, ZERO, *map(Const, range(min(constant_at(lo, call, 0) or 0, 5)))]
    return Value(TensorOp("create_view", (*given, *defaults[len(given) :])), TENSOR_VIEW)


def _setter(operator: str | None) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        old = value_at(lo, call, 0)
        if call.is_statement:
            original = lo.site(call.nodes[0]) if places.is_assignable(call.arguments[0]) else None
            lo.operation(call.site, DiscardedResult(call.name, original))
        if operator is None:
            return old
        numbers = [value_at(lo, call, number, U32).expr for number in range(1, len(call.arguments))]
        return Value(TensorOp(operator, (old.expr, *numbers)), old.type)

    return lower


def _copy_into(source: int, target: int) -> Intrinsic:
    """Qualcomm's conversions between private arrays and matrices."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(target + 1)
        place = call.arguments[target]
        new = opaque(place.type, f"the result of `{call.name}`", value_at(lo, call, source), varying=True)
        places.store(lo, place, new, lo.site(call.nodes[target]))
        return NOTHING

    return lower


FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("coopMatLoad", "coopMatLoadNV"), _tile("load")),
    **dict.fromkeys(("coopMatStore", "coopMatStoreNV"), _tile("store")),
    **dict.fromkeys(("coopMatMulAdd", "coopMatMulAddNV"), _multiply_add),
    **{
        f"coopMat{name}{vendor}": _transform
        for name in ("Reduce", "PerElement", "Transpose")
        for vendor in ("NV", "EXT")
    },
    "saturatedConvertEXT": _transform,
    "coopMatGetCoordinateEXT": lambda lo, call: opaque(
        PLAIN_TYPES["uvec2"], "which lane holds an element of a matrix", *values(lo, call), varying=True
    ),
    "coopMatLoadTensorNV": _tensor("load"),
    "coopMatStoreTensorNV": _tensor("store"),
    "createTensorLayoutNV": _create_layout,
    "createTensorViewNV": _create_view,
    "setTensorLayoutBlockSizeNV": _setter("block_size"),
    "setTensorLayoutDimensionNV": _setter("dimension"),
    "setTensorLayoutStrideNV": _setter("stride"),
    "sliceTensorLayoutNV": _setter("slice"),
    "setTensorLayoutClampValueNV": _setter(None),
    "setTensorViewDimensionsNV": _setter("view_dimension"),
    "setTensorViewStrideNV": _setter("view_stride"),
    "setTensorViewClipNV": _setter("view_clip"),
    **dict.fromkeys(("vectorToCoopmatQCOM", "coopmatToVectorQCOM", "bitcastQCOM"), _copy_into(0, 1)),
    "extractSubArrayQCOM": _copy_into(0, 2),
}
