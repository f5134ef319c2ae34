"""Cooperative matrices: GL_KHR_cooperative_matrix, its NV forerunner, and their extensions."""

from collections.abc import Callable, Sequence
from typing import Literal

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, matrices, offsets, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import callbacks
from lanewise.frontends.glsl.types import PLAIN_TYPES, extensions
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.functions import Filled, PerElement, Recast, Reduction
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import HOLDER, Alignment, Expr, Opaque, Tile
from lanewise.ir.operations import ForbiddenLayout, MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, U32, U64, Array, Matrix, Scalar, Use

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


def first_element(lo: Lowering, call: Call) -> Memory | None:
    """From the arguments `(matrix, array, element, ...)`. None: the array is not defined."""
    array, index = call.arguments[1], value_at(lo, call, 2)
    if not isinstance(array, Memory):
        places.refuse_private(lo, array, call.site, f"`{call.name}`")
        return None
    index = conversions.convert(lo, index, U64 if index.type.size == 8 else U32, lo.site(call.nodes[2]))
    if not isinstance(array.type, Array):
        return array
    return offsets.stepped(array, index, array.type.stride, array.type.element)


def give(lo: Lowering, call: Call, result: Expr | None) -> Value:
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
        matrix, start = call.arguments[0].type, first_element(lo, call)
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
        stored = storage.reusable(lo, value_at(lo, call, 0)).expr if kind == "store" else None
        loaded = None if start is None else matrices.move(lo, kind, start, tile, alignment, call.site, stored)
        return give(lo, call, loaded) if kind == "load" else NOTHING

    return lower


def _multiply_add(lo: Lowering, call: Call) -> Value:
    operands = [value_at(lo, call, number) for number in range(3)]
    flags = constant_at(lo, call, 3) if len(call.arguments) > 3 else 0
    return matrices.multiply_add(lo, call.site, operands, operands[2].type, saturating=bool((flags or 0) & _SATURATING))


def _transform(make: Callable[[Lowering, Call, Value, Matrix, Matrix], Value]) -> Intrinsic:
    """The functions that take `(out result, matrix, ...)`. `make` is given the matrix, its type and the result's."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(2)
        result, source = call.arguments[0].type, value_at(lo, call, 1)
        if not isinstance(result, Matrix) or not isinstance(source.type, Matrix):
            return give(lo, call, None)
        return give(lo, call, make(lo, call, source, source.type, result).expr)

    return lower


def _reduce(lo: Lowering, call: Call, value: Value, source: Matrix, result: Matrix) -> Value:
    mask = constant_at(lo, call, 2)
    call.need(4)
    function, node = call.arguments[3], call.nodes[3]
    callback = callbacks.combiner(lo, callbacks.invoker(lo, call, function, node), source, node)
    is_nv, signature = call.name.endswith("NV"), callbacks.signature(lo, function)
    operation = MatrixOp("reduce", (source,), result, mask, needs_float=is_nv, callback=signature)
    # Lanes agree on its result whatever they put in, so the quick run must not follow that.
    value = storage.obscured(lo, value, matrices.CONTENTS)
    return matrices.perform(lo, call.site, operation, value, function=Reduction(source, mask or 0), callback=callback)


def _per_element(lo: Lowering, call: Call, value: Value, source: Matrix, result: Matrix) -> Value:
    call.need(3)
    function, node = call.arguments[2], call.nodes[2]
    extras = [storage.pin(lo, item) for item in call.arguments[3:]]
    given = [value, *[places.load(lo, item, call.site) for item in extras if isinstance(item.type, Matrix)]]
    inputs = tuple([each.type for each in given if isinstance(each.type, Matrix)])
    plain = callbacks.invoker(lo, call, function, node)

    def invoke(arguments: Sequence[Operand]) -> Operand | None:
        elements = iter(arguments[3:])
        return plain([*arguments[:3], *[next(elements) if isinstance(item.type, Matrix) else item for item in extras]])

    callback = callbacks.per_element(lo, invoke, inputs, node)
    operation = MatrixOp("per-element", inputs, result, callback=callbacks.signature(lo, function))
    return matrices.perform(lo, call.site, operation, *given, function=PerElement(), callback=callback)


def _transpose(lo: Lowering, call: Call, value: Value, source: Matrix, result: Matrix) -> Value:
    is_nv = call.name.endswith("NV")
    changes = frozenset({(Use.ACCUMULATOR, Use.B)}) if is_nv else _TO_OPERAND
    operation = MatrixOp("transpose", (source,), result, use_changes=changes, keeps_component=is_nv)
    return matrices.perform(lo, call.site, operation, value, function=Recast(source, transposed=True))


def _saturated(lo: Lowering, call: Call) -> Value:
    """It takes scalars and vectors too."""
    call.need(2)
    result, value = call.arguments[0].type, value_at(lo, call, 1)
    if isinstance(result, Matrix) and isinstance(source := value.type, Matrix):
        value = Value(build.called("saturated", result.component, source, [value], matrices.CONTENTS), source)
        value = matrices.perform(lo, call.site, MatrixOp("convert", (source,), result), value, function=Recast(source))
    elif scalar_of(result):
        value = conversions.convert(
            lo, intrinsics.called(call, "saturated", result, value.type, [value]), result, call.site
        )
    else:
        return give(lo, call, None)
    return give(lo, call, value.expr)


def _coordinate(lo: Lowering, call: Call) -> Value:
    matrix, index, *_ = values(lo, call, 2)
    type = PLAIN_TYPES["uvec2"]
    if not isinstance(matrix.type, Matrix):
        return opaque(type, HOLDER, matrix, index, varying=True)
    storage.discard(lo, matrix)
    return matrices.coordinate(matrix.type, index, type)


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
        f"coopMat{name}{vendor}": _transform(make)
        for name, make in (("Reduce", _reduce), ("PerElement", _per_element), ("Transpose", _transpose))
        for vendor in ("NV", "EXT")
    },
    "saturatedConvertEXT": _saturated,
    "coopMatGetCoordinateEXT": _coordinate,
    **dict.fromkeys(("vectorToCoopmatQCOM", "coopmatToVectorQCOM", "bitcastQCOM"), _copy_into(0, 1)),
    "extractSubArrayQCOM": _copy_into(0, 2),
}
