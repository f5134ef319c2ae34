"""What the lowering of intrinsics and of PTX share: results that only the emulator computes."""

from lanewise.frontends.cfamily.values.operands import Value
from lanewise.ir import build
from lanewise.ir.functions import Function, Maths, Rounded
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Expr
from lanewise.ir.types import S32, U32, Scalar, Type


def result(of: str, function: Function, type: Type, *operands: Expr) -> Value:
    """`of`: the function or instruction, as written."""
    element = scalar_of(type)
    cause = FLOAT if element is None or element.kind == "float" else f"the result of `{of}`"
    return Value(build.computed(function, type, *operands, cause=cause), type)


def maths(of: str, name: str, type: Type, *operands: Expr) -> Value:
    """Its operands and its result have this type."""
    element = scalar_of(type)
    assert element is not None
    return result(of, Maths(name, element), type, *operands)


def convert(operand: Expr, source: Scalar, target: Scalar) -> Expr:
    """As a cast does: the classes for 8 bits saturate, and a `char` or a `short` is the low part of an `int`."""
    if target.kind == "float" and target.bits == 8 and source != target:
        return build.computed(Rounded(source, saturating=True), target, operand)
    if source.kind == "float" and source.bits >= 32 and target.kind in ("int", "uint") and target.bits < 32:
        whole = S32 if target.kind == "int" else U32
        return build.convert(build.convert(operand, source, whole), whole, target)
    return build.convert(operand, source, target)
