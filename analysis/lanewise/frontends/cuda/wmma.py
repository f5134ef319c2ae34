"""`nvcuda::wmma`."""

from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values import matrices, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Memory, Operand, Special, Value, integer
from lanewise.ir.build import known
from lanewise.ir.functions import Filled
from lanewise.ir.layout import array_of
from lanewise.ir.nodes import Alignment, Expr, Tile
from lanewise.ir.operations import MatrixOp
from lanewise.ir.types import B1, F16, F32, S4, TF32, U4, U32, Matrix, Scalar, Scope, Type, Unknown, Use

_USES = {"matrix_a": Use.A, "matrix_b": Use.B, "accumulator": Use.ACCUMULATOR}
_PRECISIONS = {"tf32": TF32, "s4": S4, "u4": U4, "b1": B1}
_POINTER = Alignment(32, "`wmma`")
_STRIDE = Alignment(16, "`wmma`")
CONSTANTS = {"mem_row_major": 0, "mem_col_major": 1, "bmmaBitOpXOR": 1, "bmmaBitOpAND": 2, "bmmaAccumulateOpPOPC": 1}


class Fragment(Matrix, frozen=True):
    column_major: bool = False


def built_in_type(name: Foreign) -> Type | None:
    if name.name in _USES or name.name in ("row_major", "col_major"):
        return Special(name.name)
    if name.path.endswith(f"precision::{name.name}"):
        return _PRECISIONS.get(name.name)
    if name.name == "layout_t":
        return U32
    if name.name != "fragment" or name.arguments is None:
        return None
    match name.arguments:
        case Special(role), Value() as m, Value() as n, Value() as k, Scalar() as component, *layout if role in _USES:
            product = known(m) or 0, known(n) or 0, known(k) or 0
            if all(product):
                return operand(_USES[role], product, component, "wmma", layout == [Special("col_major")])
    return Unknown("wmma::fragment")


def operand(
    use: Use, product: tuple[int, int, int], component: Scalar, family: str, column_major: bool = False
) -> Fragment:
    m, n, k = product
    rows, columns = {Use.A: (m, k), Use.B: (k, n), Use.ACCUMULATOR: (m, n)}[use]
    return Fragment(component, Scope.SUBGROUP, rows, columns, use, family, product, column_major=column_major)


def template_arguments(fragment: Fragment) -> tuple[TemplateArgument, ...]:
    role = next(Special(name) for name, use in _USES.items() if use is fragment.use)
    layout = Special("col_major" if fragment.column_major else "row_major")
    return role, *map(integer, fragment.product or ()), fragment.component, layout


def member(lo: Lowering, fragment: Fragment, name: str, holder: Operand | None = None) -> Operand | None:
    is_replicated = fragment.family == "wmma" and fragment.component == F16 and fragment.use is not Use.ACCUMULATOR
    count = 16 if is_replicated else fragment.rows * fragment.columns // lo.subgroup_size
    if name == "x":
        held = array_of(F32 if fragment.component == TF32 else fragment.component, count)
        return (
            replace(holder, type=held)
            if isinstance(holder, Local) and fragment.component.bits >= 8
            else storage.untracked(held)
        )
    stored = count * fragment.component.bits // 32 if fragment.component.bits < 8 else count
    return {"num_elements": integer(count), "num_storage_elements": integer(stored)}.get(name)


def _move(kind: Literal["load", "store"], matrix_at: int, pointer_at: int) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        call.need(3)
        fragment = call.arguments[matrix_at]
        start = pointers.dereference(lo, value_at(lo, call, pointer_at))
        places.refuse_private(lo, start, call.site, f"`{call.name}`")
        tile = None
        if isinstance(matrix := fragment.type, Fragment):
            layout = known(value_at(lo, call, 3)) if len(call.arguments) > 3 else int(matrix.column_major)
            if layout is not None:
                tile = tile_of(matrix, bool(layout), value_at(lo, call, 2, U32).expr)
                tile.stride_site, tile.offset_site = lo.site(call.nodes[2]), lo.site(call.nodes[pointer_at])
            if isinstance(start, Memory) and not start.type.size:
                start.type = matrix.component
        moved = storage.reusable(lo, value_at(lo, call, matrix_at)).expr if kind == "store" else None
        if isinstance(start, Memory):
            moved = matrices.move(lo, kind, start, tile, pointer_alignment(tile), call.site, moved)
        if kind == "load":
            matrices.overwrite(lo, fragment, lo.site(call.nodes[matrix_at]), moved)
        return NOTHING

    return lower


def tile_of(matrix: Matrix, column_major: bool, stride: Expr) -> Tile:
    return Tile(
        matrix=matrix,
        column_major=column_major,
        stride=stride,
        unit=matrix.component.bits,
        stride_alignment=_STRIDE if matrix.family == "wmma" else None,
        stride_covers_row=matrix.family == "wmma",
    )


def pointer_alignment(tile: Tile | None) -> Alignment:
    """The guide asks for 32 bytes, which neighbouring tiles with rows of 16 bytes cannot both have."""
    if tile is None:
        return _POINTER
    matrix = tile.matrix
    if matrix.family != "wmma":
        return Alignment(matrix.component.size, "its type")
    row_bits = (matrix.rows if tile.column_major else matrix.columns) * matrix.component.bits
    return _POINTER if row_bits >= 8 * _POINTER.bytes else _STRIDE


def _fill(lo: Lowering, call: Call) -> Value:
    """Each lane fills its own share, so lanes need not agree."""
    number, filled = storage.reusable(lo, value_at(lo, call, 1)), None
    if isinstance(type := call.arguments[0].type, Matrix):
        lo.operation(call.site, MatrixOp("fill", (), type))
        filled = matrices.computed(Filled(), type, number).expr
    matrices.overwrite(lo, call.arguments[0], lo.site(call.nodes[0]), filled)
    return NOTHING


def _multiply_add(lo: Lowering, call: Call) -> Value:
    operands = [value_at(lo, call, number) for number in (1, 2, 3)]
    saturating = call.name == "mma_sync" and len(call.arguments) > 4 and bool(known(value_at(lo, call, 4)))
    result = matrices.multiply_add(lo, call.site, operands, call.arguments[0].type, saturating=saturating)
    matrices.overwrite(lo, call.arguments[0], lo.site(call.nodes[0]), result.expr)
    return NOTHING


FUNCTIONS: dict[str, Intrinsic] = {
    "load_matrix_sync": _move("load", 0, 1),
    "store_matrix_sync": _move("store", 1, 0),
    "fill_fragment": _fill,
    "mma_sync": _multiply_add,
    "bmma_sync": _multiply_add,
}
