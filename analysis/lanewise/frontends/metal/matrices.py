"""`simdgroup_matrix`."""

from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values import conversions, matrices, offsets, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Local, Memory, Operand, Value, integer
from lanewise.frontends.metal import types
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.functions import Filled
from lanewise.ir.nodes import Alignment, Conditional, Const, Expr, If, Tile
from lanewise.ir.operations import HeldAs, MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, U32, U64, Matrix, Scalar, Scope, Type, Unknown

FAMILY = "simdgroup"
_LANES = 32
_NAMED = {f"simdgroup_{name}8x8": types.PLAIN[name] for name in ("half", "bfloat", "float")}
_ORIGIN = types.vector(U64, 2)


def built_in_type(name: Foreign) -> Type | None:
    if name.name in _NAMED:
        return _matrix((_NAMED[name.name], integer(8)))
    return _matrix(name.arguments) if name.name == "simdgroup_matrix" and name.arguments else None


def _matrix(arguments: tuple[TemplateArgument, ...]) -> Type:
    """From a component, the columns, and the rows unless they are as many."""
    component, *sizes = arguments
    counts = [types.number(each) or 0 for each in sizes] or [0]
    columns, rows = counts[0], counts[-1]
    if not isinstance(component, Scalar) or min(rows, columns) <= 0:
        return Unknown("simdgroup_matrix")
    return Matrix(component, Scope.SUBGROUP, rows, columns, None, FAMILY)


def thread_elements(lo: Lowering, holder: Operand, matrix: Matrix, site: Site) -> Operand:
    held = types.vector(matrix.component, max(matrix.rows * matrix.columns // _LANES, 1))
    return replace(holder if isinstance(holder, Local) else places.load(lo, holder, site), type=held)


def filled(lo: Lowering, matrix: Matrix, number: Value, site: Site) -> Value:
    """Each lane fills its own share, so lanes need not agree."""
    lo.operation(site, MatrixOp("fill", (), matrix))
    return matrices.computed(Filled(), matrix, conversions.convert(lo, number, matrix.component, site))


def diagonal(lo: Lowering, matrix: Matrix, number: Value, site: Site) -> Value:
    """What the constructor makes of a number."""
    number = storage.held(lo, conversions.convert(lo, number, matrix.component, site))
    if isinstance(number.expr, Const) and not number.expr.value:
        return filled(lo, matrix, number, site)
    parts: list[Expr] = []
    for slot in range(matrix.rows * matrix.columns // _LANES):
        cell = matrices.coordinate(matrix, integer(slot), types.vector(U32, 2))
        row, column = (each.expr for each in conversions.components(lo, cell, site))
        parts.append(Conditional(build.binary("==", U32, row, column), number.expr, Const(0.0)))
    return Value(build.hidden(build.make(parts), matrix, matrices.CONTENTS), matrix)


def _make_filled(lo: Lowering, call: Call) -> Value:
    if not isinstance(matrix := _matrix(call.template or (Unknown(""),)), Matrix):
        raise Unreadable(f"the arguments of `{call.name}`")
    return filled(lo, matrix, value_at(lo, call, 0), call.site)


def _move(kind: Literal["load", "store"]) -> Intrinsic:
    """(matrix, pointer, elements in a row, origin as column and row, whether it is transposed)."""

    def lower(lo: Lowering, call: Call) -> Value:
        call.need(2)
        holder, count = storage.pin(lo, call.arguments[0]), len(call.arguments)
        start = pointers.dereference(lo, value_at(lo, call, 1))
        places.refuse_private(lo, start, call.site, f"`{call.name}`")
        if not isinstance(matrix := holder.type, Matrix):
            raise Unreadable(f"this `{call.name}`, whose matrix is of a type that is not known")
        if not isinstance(start, Memory):
            storage.halt(lo, f"it cannot tell what `{call.name}` is given", call.site)
            return _give(lo, call, holder, matrices.contents(matrix)) if kind == "load" else NOTHING
        if isinstance(start.type, Scalar) and start.type != matrix.component:
            lo.operation(call.site, HeldAs(matrix, start.type))
        stride = storage.snapshot(lo, value_at(lo, call, 2, U32).expr, U32) if count > 2 else Const(matrix.columns)
        start = _at_origin(lo, start, matrix, value_at(lo, call, 3, _ORIGIN), stride, call) if count > 3 else start
        flag = conversions.condition(lo, value_at(lo, call, 4), call.site) if count > 4 else build.ZERO
        alignment = Alignment(matrix.component.size, f"`{call.name}`")

        def move(is_transposed: bool) -> None:
            tile = Tile(matrix=matrix, column_major=is_transposed, stride=stride, unit=matrix.component.bits)
            tile.stride_site, tile.offset_site = lo.site(call.nodes[2]) if count > 2 else None, lo.site(call.nodes[1])
            stored = storage.reusable(lo, places.load(lo, holder, call.site)).expr if kind == "store" else None
            moved = matrices.move(lo, kind, start, tile, alignment, call.site, stored)
            if kind == "load":
                _give(lo, call, holder, Value(moved, matrix))

        if isinstance(flag, Const):
            move(bool(flag.value))
        else:
            lo.out.append(If(flag, lo.apart(lambda: move(True))[0], lo.apart(lambda: move(False))[0], call.site))
        return NOTHING

    return lower


def _at_origin(lo: Lowering, start: Memory, matrix: Matrix, origin: Value, stride: Expr, call: Call) -> Memory:
    column, row = (build.convert(each.expr, U64, S64) for each in conversions.components(lo, origin, call.site))
    if known(Value(column, S64)) == known(Value(row, S64)) == 0:
        return start
    step = build.binary("+", S64, build.binary("*", S64, row, build.convert(stride, U32, S64)), column)
    return offsets.stepped(start, Value(step, S64), matrix.component.size, start.type)


def _give(lo: Lowering, call: Call, holder: Operand, value: Value) -> Value:
    matrices.overwrite(lo, holder, lo.site(call.nodes[0]), value.expr)
    return NOTHING


def _multiply(count: int) -> Intrinsic:
    """The result is the first argument."""

    def lower(lo: Lowering, call: Call) -> Value:
        operands = [value_at(lo, call, number) for number in range(1, count + 1)]
        result = call.arguments[0]
        return _give(lo, call, result, matrices.multiply_add(lo, call.site, operands, result.type))

    return lower


FUNCTIONS: dict[str, Intrinsic] = {
    "make_filled_simdgroup_matrix": _make_filled,
    "simdgroup_load": _move("load"),
    "simdgroup_store": _move("store"),
    "simdgroup_multiply": _multiply(2),
    "simdgroup_multiply_accumulate": _multiply(3),
}
