"""Cooperative matrices in their three dialects: Dawn's, the W3C's draft and wgpu's."""

import re

from tree_sitter import Node

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import matrices, offsets, operators, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, integer
from lanewise.frontends.cfamily.walkers import expressions, typenames
from lanewise.frontends.wgsl import numbers, pointers
from lanewise.frontends.wgsl.types import template_list
from lanewise.ir import build
from lanewise.ir.arithmetic import bounds
from lanewise.ir.build import known
from lanewise.ir.functions import Filled
from lanewise.ir.nodes import Alignment, Const, Tile
from lanewise.ir.operations import ForbiddenLayout, MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, U32, Array, Matrix, Scalar, Scope, Type, Unknown, Use

FAMILY = "webgpu"

_USES = {"subgroup_matrix_left": Use.A, "subgroup_matrix_right": Use.B, "subgroup_matrix_result": Use.ACCUMULATOR}
_ROLES = {"A": Use.A, "B": Use.B, "C": Use.ACCUMULATOR}
_OF_WGPU = re.compile(r"coop_mat(8|16)x(8|16)")
_MAJORNESS = {"row_major": False, "col_major": True}


def matrix_type(lo: Lowering, name: str, node: Node) -> Type | None:
    """As for `mat4x2`, the columns come first."""
    shape = _OF_WGPU.fullmatch(name)
    if not shape and name not in _USES:
        return None
    written = template_list(lo, node)
    if len(written) != (2 if shape else 3) or (shape and lo.word(written[1]) not in _ROLES):
        raise Unreadable(f"the parameters of `{name}`")
    sides = (
        [integer(int(each)) for each in shape.groups()]
        if shape
        else [expressions.constant(lo, each) for each in written[1:]]
    )
    component, (columns, rows) = typenames.specified(lo, written[0]), map(known, sides)
    if not isinstance(component, Scalar) or rows is None or columns is None:
        return Unknown(name)
    use = _ROLES[lo.word(written[1])] if shape else _USES[name]
    defaults = build.defaults_of(*[each.expr for each in sides])
    return Matrix(component, Scope.SUBGROUP, rows, columns, use, FAMILY, defaults=defaults)


def filled(lo: Lowering, type: Matrix, given: Value, site: Site) -> Value:
    if isinstance(given.type, Matrix):
        return matrices.assign(lo, given, type, site)
    return matrices.perform(
        lo, site, MatrixOp("fill", (), type), _as_component(lo, given, type, site), function=Filled()
    )


def _as_component(lo: Lowering, value: Value, matrix: Matrix, site: Site) -> Value:
    """A number for a matrix of bytes is clamped."""
    component = matrix.component
    if component.bits > 8:
        return numbers.as_element(value, component)
    low, high = (integer(each, S32 if component.kind == "int" else U32) for each in bounds(component))
    return operators.binary(lo, "min", operators.binary(lo, "max", value, low, site), high, site)


def _parameters(lo: Lowering, call: Call) -> list[Node]:
    return template_list(lo, field(call.node, "function"))


def _named_type(lo: Lowering, call: Call) -> Type:
    if not (written := _parameters(lo, call)):
        raise Unreadable(f"`{call.name}` without a type")
    return typenames.specified(lo, written[0])


def _subgroup_move(lo: Lowering, call: Call) -> Value:
    """Dawn's layout is an argument, and its stride counts components. The draft's counts the array's elements."""
    is_store = call.name.endswith("Store")
    majorness = _parameters(lo, call)[not is_store :]
    stride_at = 2 + is_store + (not majorness)
    call.need(stride_at + 1)
    array, offset = pointers.required(call.arguments[0]), value_at(lo, call, 1, U32)
    stored = storage.reusable(lo, value_at(lo, call, 2)) if is_store else None
    matrix = stored.type if stored else _named_type(lo, call)
    column_major = _MAJORNESS.get(lo.word(majorness[0])) if majorness else constant_at(lo, call, stride_at - 1)
    if column_major is None and not majorness and isinstance(call.arguments[stride_at - 1].type, Scalar):
        lo.operation(
            lo.site(call.nodes[stride_at - 1]), ForbiddenLayout("values that are not constant", "`true` or `false`")
        )
    if not isinstance(array, Memory) or not isinstance(array.type, Array):
        return _refused(lo, call, array, matrix)
    start, tile = offsets.stepped(array, offset, array.type.stride, array.type.element), None
    if isinstance(matrix, Matrix) and column_major is not None:
        tile = _tile(
            lo,
            call,
            matrix,
            bool(column_major),
            stride_at,
            8 * array.type.stride if majorness else matrix.component.bits,
        )
        tile.offset_site, tile.stride_covers_row = lo.site(call.nodes[1]), True
    return _move(lo, call, start, matrix, tile, stored)


def _coop_move(lo: Lowering, call: Call) -> Value:
    """wgpu's start at an element, and the stride counts such elements. Without the `T`, they go by columns."""
    is_store = "Store" in call.name
    call.need(1 + is_store)
    stored = storage.reusable(lo, value_at(lo, call, 0)) if is_store else None
    start, matrix = pointers.required(call.arguments[is_store]), stored.type if stored else _named_type(lo, call)
    if not isinstance(start, Memory):
        return _refused(lo, call, start, matrix)
    tile = None
    if isinstance(matrix, Matrix) and not isinstance(start.type, Array):
        tile = _tile(lo, call, matrix, not call.name.endswith("T"), 1 + is_store, 8 * start.type.size)
    return _move(lo, call, start, matrix, tile, stored)


def _tile(lo: Lowering, call: Call, matrix: Matrix, column_major: bool, stride_at: int, unit: int) -> Tile:
    line, has_stride = matrix.rows if column_major else matrix.columns, stride_at < len(call.arguments)
    return Tile(
        matrix=matrix,
        column_major=column_major,
        stride=value_at(lo, call, stride_at, U32).expr if has_stride else Const(line),
        unit=unit,
        stride_site=lo.site(call.nodes[stride_at]) if has_stride else None,
        stride_alignment=Alignment(
            max(min(16, line * matrix.component.bits // 8), 1), "WebGPU on Vulkan", is_always=False
        ),
    )


def _move(lo: Lowering, call: Call, start: Memory, matrix: Type, tile: Tile | None, stored: Value | None) -> Value:
    tile = tile if start.type.size else None
    alignment = tile.stride_alignment if tile else None
    if stored is None:
        return Value(matrices.move(lo, "load", start, tile, alignment, call.site), matrix)
    matrices.move(lo, "store", start, tile, alignment, call.site, stored.expr)
    return NOTHING


def _refused(lo: Lowering, call: Call, place: Operand, matrix: Type) -> Value:
    places.refuse_private(lo, place, call.site, f"`{call.name}`")
    return matrices.contents(matrix)


def _multiply_add(lo: Lowering, call: Call) -> Value:
    given = values(lo, call, 3)[:3]
    return matrices.multiply_add(lo, call.site, given, given[2].type)


def _multiply(lo: Lowering, call: Call) -> Value:
    """Dawn names the result's component, and the draft its whole type."""
    left, right, *_ = values(lo, call, 2)
    result = _named_type(lo, call)
    if isinstance(result, Scalar) and isinstance(left.type, Matrix) and isinstance(right.type, Matrix):
        result = Matrix(result, Scope.SUBGROUP, left.type.rows, right.type.columns, Use.ACCUMULATOR, FAMILY)
    return matrices.multiply_add(lo, call.site, [left, right], result)


def _with_scalar(operator: str) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        matrix, scalar, *_ = values(lo, call, 2)
        scalar = _as_component(lo, scalar, matrix.type, call.site) if isinstance(matrix.type, Matrix) else scalar
        return operators.binary(lo, operator, matrix, scalar, call.site)

    return lower


FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("subgroupMatrixLoad", "subgroupMatrixStore"), _subgroup_move),
    **dict.fromkeys(("coopLoad", "coopLoadT", "coopStore", "coopStoreT"), _coop_move),
    **dict.fromkeys(("subgroupMatrixMultiplyAccumulate", "coopMultiplyAdd"), _multiply_add),
    "subgroupMatrixMultiply": _multiply,
    "subgroupMatrixScalarAdd": _with_scalar("+"),
    "subgroupMatrixScalarSubtract": _with_scalar("-"),
    "subgroupMatrixScalarMultiply": _with_scalar("*"),
}
