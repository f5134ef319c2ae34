"""Fields of bits in integers, component by component. No operand may have effects: some are used twice."""

from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.nodes import Const, Expr
from lanewise.ir.types import S32, U64, Scalar


def extracted(type: Scalar, base: Expr, offset: Expr, count: Expr) -> Expr:
    """A signed field is extended by its sign. The offset and the count are S32s."""
    if type.kind != "int":
        return build.binary("&", type, build.binary(">>", type, base, offset), _mask(type, count, ZERO))
    spare = build.binary("-", S32, Const(type.bits), count)
    raised = build.binary("<<", type, base, build.binary("-", S32, spare, offset))
    empty = build.binary("*", type, base, ZERO)
    return build.choose(build.binary("==", S32, count, ZERO), empty, build.binary(">>", type, raised, spare))


def inserted(type: Scalar, base: Expr, field: Expr, offset: Expr, count: Expr) -> Expr:
    mask = _mask(type, count, offset)
    kept = build.binary("&", type, base, build.unary("~", type, mask))
    return build.binary("|", type, kept, build.binary("&", type, build.binary("<<", type, field, offset), mask))


def _mask(type: Scalar, count: Expr, offset: Expr) -> Expr:
    ones = build.binary("-", U64, build.binary("<<", U64, ONE, count), ONE)
    return build.convert(ones if offset is ZERO else build.binary("<<", U64, ones, offset), U64, type)
