"""Tensor layouts and views, and the matrices that are moved through them: GL_NV_cooperative_matrix2."""

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Closure
from lanewise.frontends.cfamily.values import matrices, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Value
from lanewise.frontends.cfamily.walkers import callbacks
from lanewise.frontends.glsl.matrices import first_element, give
from lanewise.frontends.glsl.types import TENSOR_LAYOUT, TENSOR_VIEW
from lanewise.ir import build
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Unclipped
from lanewise.ir.nodes import Alignment, Const, TensorOp, TensorTile
from lanewise.ir.operations import DiscardedResult
from lanewise.ir.types import U32, Matrix

_ALIGNMENT = Alignment(16, "Vulkan")


def _tile(lo: Lowering, call: Call) -> tuple[Memory | None, TensorTile | None]:
    call.need(4)
    matrix, start, layout = call.arguments[0].type, first_element(lo, call), value_at(lo, call, 3)
    has_view = len(call.arguments) > 4 and call.arguments[4].type == TENSOR_VIEW
    view = storage.reusable(lo, value_at(lo, call, 4)).expr if has_view else None
    return start, TensorTile(matrix, layout.expr, view) if isinstance(matrix, Matrix) else None


def _store(lo: Lowering, call: Call) -> Value:
    start, tile = _tile(lo, call)
    stored = storage.reusable(lo, value_at(lo, call, 0)).expr
    if start is not None:
        matrices.move(lo, "store", start, tile, _ALIGNMENT, call.site, stored)
    return NOTHING


def _load(lo: Lowering, call: Call) -> Value:
    start, tile = _tile(lo, call)
    decoder = next((at for at, operand in enumerate(call.arguments) if isinstance(operand.type, Closure)), None)
    loaded = None
    if start is not None and decoder is None:
        loaded = matrices.move(lo, "load", start, tile, _ALIGNMENT, call.site)
    elif start is not None and decoder is not None and tile is not None and lo.is_launched:
        loaded = callbacks.decoded(lo, call, decoder, start, tile)
    if loaded is not None and tile is not None and tile.view is not None:
        call.arguments[0] = storage.pin(lo, call.arguments[0])
        old = value_at(lo, call, 0).expr
        loaded = build.computed(Unclipped(), tile.matrix, loaded, old, tile.view, cause=matrices.CONTENTS)
    return give(lo, call, loaded)


def _create_layout(lo: Lowering, call: Call) -> Value:
    rank, mode, *_ = [value_at(lo, call, number, U32).expr for number in range(max(len(call.arguments), 1))] + [ZERO]
    return Value(TensorOp("create_layout", (rank, mode)), TENSOR_LAYOUT)


def _create_view(lo: Lowering, call: Call) -> Value:
    given = [value_at(lo, call, number, U32).expr for number in range(len(call.arguments))]
    defaults = [ZERO, ZERO, *map(Const, range(min(constant_at(lo, call, 0) or 0, 5)))]
    return Value(TensorOp("create_view", (*given, *defaults[len(given) :])), TENSOR_VIEW)


def _setter(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        old = value_at(lo, call, 0)
        if call.is_statement:
            original = lo.site(call.nodes[0]) if places.is_assignable(call.arguments[0]) else None
            lo.operation(call.site, DiscardedResult(call.name, original))
        numbers = [value_at(lo, call, number, U32).expr for number in range(1, len(call.arguments))]
        return Value(TensorOp(operator, (old.expr, *numbers)), old.type)

    return lower


FUNCTIONS: dict[str, Intrinsic] = {
    "coopMatLoadTensorNV": _load,
    "coopMatStoreTensorNV": _store,
    "createTensorLayoutNV": _create_layout,
    "createTensorViewNV": _create_view,
    "setTensorLayoutBlockSizeNV": _setter("block_size"),
    "setTensorLayoutDimensionNV": _setter("dimension"),
    "setTensorLayoutStrideNV": _setter("stride"),
    "sliceTensorLayoutNV": _setter("slice"),
    "setTensorLayoutClampValueNV": _setter("clamp_value"),
    "setTensorViewDimensionsNV": _setter("view_dimension"),
    "setTensorViewStrideNV": _setter("view_stride"),
    "setTensorViewClipNV": _setter("view_clip"),
}
