"""rocWMMA's fragments. What is built from them is in `rocwmma.h`, which is read in place of its headers."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import matrices
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Special, Value, integer
from lanewise.frontends.cuda import wmma
from lanewise.frontends.hip.architectures import Architecture
from lanewise.hardware.amd import Generation
from lanewise.hardware.layouts import own_cells
from lanewise.ir import build
from lanewise.ir.functions import Recast
from lanewise.ir.nodes import Builtin, Const, Extract
from lanewise.ir.types import U32, Type, Unknown, Use
from lanewise.source.spans import SourceFile

_MOST_PARAMETERS = 6  # A seventh is a scheduler, which shares a fragment among waves.
_SUMS = {Generation.RDNA3: "rdna3", Generation.RDNA4: "rdna4"}
_OTHER_USE = {Use.A: Use.B, Use.B: Use.A, Use.ACCUMULATOR: Use.ACCUMULATOR}


@cache
def header() -> SourceFile:
    return SourceFile("<rocwmma.h>", Path(__file__).with_name("rocwmma.h").read_text(encoding="utf-8"))


def fragment(name: Foreign, architecture: Architecture) -> Type | None:
    """An accumulator is the instruction's own. A and B hold no copies, as they do only for RDNA3's instruction."""
    found = wmma.built_in_type(name)
    if not isinstance(found, wmma.Fragment) or len(name.arguments or ()) > _MOST_PARAMETERS:
        return found and Unknown("rocwmma::fragment")
    model = _SUMS.get(architecture.generation, "cdna") if found.use is Use.ACCUMULATOR else "cdna"
    return replace(found, family="rocwmma", layout_model=model)


def call(lo: Lowering, made: Call) -> Operand | None:
    if found := _shape(lo, made.receiver.type if made.receiver else made.owner, made.name):
        return found
    return _FUNCTIONS[made.name](lo, made) if made.name in _FUNCTIONS else None


def _shape(lo: Lowering, type: object, name: str) -> Value | None:
    if not isinstance(type, wmma.Fragment):
        return None
    count = type.rows * type.columns // lo.subgroup_size
    number = {"height": type.rows, "width": type.columns, "size": count}.get(name)
    return None if number is None else integer(number, U32)


def _given(lo: Lowering, made: Call) -> tuple[Value, wmma.Fragment]:
    value = value_at(lo, made, 0)
    if not isinstance(value.type, wmma.Fragment):
        raise Unreadable("a fragment whose type is not known")
    return value, value.type


def _transposed(lo: Lowering, made: Call) -> Value:
    value, type = _given(lo, made)
    assert type.use and type.product
    m, n, k = type.product
    shape = {"rows": type.columns, "columns": type.rows, "product": (n, m, k)}
    result = replace(type, use=_OTHER_USE[type.use], column_major=not type.column_major, **shape)
    return matrices.computed(Recast(type, transposed=True), result, value)


def _with_layout(lo: Lowering, made: Call) -> Value:
    value, type = _given(lo, made)
    return Value(value.expr, replace(type, column_major=(made.template or ())[:1] == (Special("col_major"),)))


def _offset_of(lo: Lowering, made: Call) -> Value:
    """For the stand-in: how many elements into its tile one of a lane's lies. It takes that slot and a stride."""
    made.need(3)
    type = made.arguments[0].type
    if not isinstance(type, wmma.Fragment) or (cells := own_cells(type, lo.subgroup_size)) is None:
        raise Unreadable("a fragment of this shape that waves share")
    slot, stride = (value_at(lo, made, number, U32).expr for number in (1, 2))
    # A cell is the sum of what its lane and its slot give.
    line, along = (
        build.binary(
            "+",
            U32,
            Extract(Const(tuple(cells[:, 0, axis].tolist())), Builtin("lane")),
            Extract(Const(tuple(cells[0, :, axis].tolist())), slot),
        )
        for axis in ((1, 0) if type.column_major else (0, 1))
    )
    return Value(build.binary("+", U32, build.binary("*", U32, line, stride), along), U32)


_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("applyTranspose", "apply_transpose"), _transposed),
    **dict.fromkeys(("applyDataLayout", "apply_data_layout"), _with_layout),
    "__offset_of": _offset_of,
}
