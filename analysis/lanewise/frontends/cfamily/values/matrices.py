"""Arithmetic on cooperative matrices, which looks the same in every language."""

from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Memory, Operand, Value, opaque
from lanewise.ir import build
from lanewise.ir.build import NO_DEFAULTS
from lanewise.ir.nodes import Alignment, Evaluate, Opaque, Rows, TensorTile, Tile
from lanewise.ir.operations import MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.tiles import within_member
from lanewise.ir.types import S64, U32, Matrix, Type
from lanewise.ir.walk import has_effects

_CONTENTS = "the contents of a matrix"


def contents(type: Type) -> Value:
    return Value(Opaque((), _CONTENTS), type)


def perform(lo: Emitter, site: Site, operation: MatrixOp, *operands: Value) -> Value:
    """Scalars among the operands must be equal in all lanes of the matrix's scope."""
    scalars = [operand.expr for operand in operands if not isinstance(operand.type, Matrix)]
    for operand in operands:
        if isinstance(operand.type, Matrix):
            storage.discard(lo, operand)
    lo.operation(site, operation, *scalars, scope=operation.result.scope)
    return contents(operation.result)


def componentwise(lo: Emitter, site: Site, *operands: Value) -> Value:
    inputs = tuple([operand.type for operand in operands if isinstance(operand.type, Matrix)])
    return perform(lo, site, MatrixOp("componentwise", inputs, inputs[0]), *operands)


def multiply_add(lo: Emitter, site: Site, operands: list[Value], result: Type, *, saturating: bool = False) -> Value:
    inputs = tuple([operand.type for operand in operands if isinstance(operand.type, Matrix)])
    if len(inputs) < len(operands) or not isinstance(result, Matrix):
        return opaque(result, _CONTENTS, *operands)
    return perform(lo, site, MatrixOp("multiply-add", inputs, result, saturating=saturating), *operands)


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
) -> None:
    """Loads or stores a matrix whose first element is at `start`. Without a shape, its bytes are not known."""
    if isinstance(shape, Tile) and (extent := start.extent) and start.region and not has_effects(extent.start):
        start = replace(start, checked=storage.snapshot(lo, start.checked, S64))
        shape.stride = storage.snapshot(lo, shape.stride, U32)
        offset = build.binary("-", S64, start.checked, extent.start)
        lo.out += within_member(shape, offset, extent.type, extent.name, site)
    access = places.access(lo, kind, start, site, contents(start.type).expr if kind != "load" else None)
    access.shape, access.alignment = shape, alignment
    if shape is None:
        access.address = Opaque((access.address,), "a matrix whose type or layout is not known")
    lo.out.append(Evaluate(access))


def overwrite(lo: Emitter, place: Operand, site: Site) -> None:
    """For a matrix that a built-in writes: its subscripts are evaluated, and checked."""
    places.store(lo, place, contents(place.type), site)
