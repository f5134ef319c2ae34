"""Arithmetic on cooperative matrices, which looks the same in every language."""

from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Memory, Operand, Value, opaque
from lanewise.ir import build
from lanewise.ir.build import NO_DEFAULTS, ZERO
from lanewise.ir.functions import Coordinates, Function, Maths, Product
from lanewise.ir.nodes import (
    HOLDER,
    Alignment,
    Callback,
    Computed,
    Evaluate,
    Expr,
    Extract,
    Opaque,
    Rows,
    TensorTile,
    Tile,
)
from lanewise.ir.operations import MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.tiles import within_member
from lanewise.ir.types import S64, U32, Array, Matrix, Scalar, Type
from lanewise.ir.walk import has_effects

CONTENTS = "the contents of a matrix"


def contents(type: Type) -> Value:
    return Value(Opaque((), CONTENTS), type)


def perform(
    lo: Emitter,
    site: Site,
    operation: MatrixOp,
    *operands: Value,
    function: Function | None = None,
    callback: Callback | None = None,
) -> Value:
    """Scalars among the operands must be equal in all lanes of the matrix's scope. `function` makes the result."""
    given = [each if isinstance(each.type, Matrix) else storage.reusable(lo, each) for each in operands]
    scalars = [each.expr for each in given if not isinstance(each.type, Matrix)]
    lo.operation(site, operation, *scalars, scope=operation.result.scope)
    result = operation.result
    if function is None:
        for each in given:
            storage.discard(lo, each)
        return contents(result)
    return computed(function, result, *given, callback=callback)


def computed(function: Function, result: Matrix, *operands: Value, callback: Callback | None = None) -> Value:
    """Scalars are converted to the result's component."""
    exprs = [
        build.convert(each.expr, each.type, result.component) if isinstance(each.type, Scalar) else each.expr
        for each in operands
    ]
    return Value(Computed(tuple(exprs), CONTENTS, function=function, type=result, callback=callback), result)


def componentwise(lo: Emitter, site: Site, *operands: Value, operator: str | None = None) -> Value:
    inputs = tuple([operand.type for operand in operands if isinstance(operand.type, Matrix)])
    function = Maths(operator, inputs[0].component) if operator else None
    return perform(lo, site, MatrixOp("componentwise", inputs, inputs[0]), *operands, function=function)


def multiply_add(lo: Emitter, site: Site, operands: list[Value], result: Type, *, saturating: bool = False) -> Value:
    inputs = tuple([operand.type for operand in operands if isinstance(operand.type, Matrix)])
    if len(inputs) < len(operands) or not isinstance(result, Matrix):
        return opaque(result, CONTENTS, *operands)
    operation = MatrixOp("multiply-add", inputs, result, saturating=saturating)
    return perform(lo, site, operation, *operands, function=Product(inputs, saturating))


def coordinate(matrix: Matrix, index: Value, type: Type) -> Value:
    """The row and the column of one of the elements that the lane holds."""
    table = build.computed(Coordinates(matrix), Array(type, None, type.size), cause=HOLDER)
    return Value(build.hidden(Extract(table, index.expr), type, HOLDER, varying=True), type)


def assign(lo: Emitter, value: Value, to: Matrix, site: Site) -> Value:
    """Matrices are never converted implicitly, so a difference is for the rules to judge."""
    assert isinstance(value.type, Matrix)
    if replace(value.type, defaults=NO_DEFAULTS) != replace(to, defaults=NO_DEFAULTS):
        lo.operation(site, MatrixOp("assign", (value.type,), to))
    return Value(value.expr, to)


def move(
    lo: Emitter,
    kind: Literal["load", "store", "atomic"],
    start: Memory,
    shape: Tile | TensorTile | Rows | None,
    alignment: Alignment | None,
    site: Site,
    stored: Expr | None = None,
) -> Expr:
    """Loads or stores a matrix whose first element is at `start`. Without a shape, its bytes are not known."""
    if isinstance(shape, Tile) and (extent := start.extent) and start.region and not has_effects(extent.start):
        start = replace(start, checked=storage.snapshot(lo, start.checked, S64))
        shape.stride = storage.snapshot(lo, shape.stride, U32)
        offset = build.binary("-", S64, start.checked, extent.start)
        lo.out += within_member(shape, offset, extent.type, extent.name, site)
    access = places.access(lo, kind, start, site, (stored or contents(start.type).expr) if kind != "load" else None)
    access.shape, access.alignment = shape, alignment
    if shape is None:
        access.address = Opaque((access.address,), "a matrix whose type or layout is not known")
    if kind == "load":
        return storage.snapshot(lo, access, shape.matrix if isinstance(shape, Tile | TensorTile) else start.type)
    lo.out.append(Evaluate(access))
    return ZERO


def overwrite(lo: Emitter, place: Operand, site: Site, new: Expr | None = None) -> None:
    """For a matrix that a built-in writes: its subscripts are evaluated, and checked."""
    places.store(lo, place, contents(place.type) if new is None else Value(new, place.type), site)
