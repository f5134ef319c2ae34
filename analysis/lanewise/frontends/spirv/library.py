"""Instructions that are functions of numbers: those of GLSL.std.450, and their kin in the core set."""

from collections.abc import Sequence

from lanewise.frontends.spirv.computation import binary, cast, part_type, read_as, scalar, unary
from lanewise.frontends.spirv.grammar import Glsl, Op
from lanewise.ir import build
from lanewise.ir.build import Typed
from lanewise.ir.functions import PAIRS
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import FLOAT, Const, Expr
from lanewise.ir.types import F32, Scalar, Type, Vector

# Those that the quick run computes too. Each has its operators, and how it reads integers.
_UNARY = {
    Glsl.SAbs: ("abs", "int"),
    **{getattr(Glsl, name): (name.lower(), "") for name in ("Floor", "Ceil", "Trunc", "Sqrt", "Log2", "Exp2")},
    Glsl.FAbs: ("abs", ""),
    Glsl.FindILsb: ("lowest_bit", ""),
    Glsl.FindSMsb: ("highest_bit", "int"),
    Glsl.FindUMsb: ("highest_bit", "uint"),
}
_CHAINS = {
    Glsl.Pow: (("pow",), ""),
    **dict.fromkeys((Glsl.FMin, Glsl.NMin), (("min",), "")),
    **dict.fromkeys((Glsl.FMax, Glsl.NMax), (("max",), "")),
    **dict.fromkeys((Glsl.FClamp, Glsl.NClamp), (("max", "min"), "")),
    Glsl.UMin: (("min",), "uint"),
    Glsl.SMin: (("min",), "int"),
    Glsl.UMax: (("max",), "uint"),
    Glsl.SMax: (("max",), "int"),
    Glsl.UClamp: (("max", "min"), "uint"),
    Glsl.SClamp: (("max", "min"), "int"),
}
_SAME_NAME = """Fract Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Exp Log Step
    SmoothStep Fma Determinant Length Distance Cross Normalize FaceForward Reflect Refract"""
_EXTENDED = {
    **{getattr(Glsl, name): name.lower() for name in _SAME_NAME.split()},
    **{
        getattr(Glsl, way + form): (way + form).lower()
        for way in ("Pack", "Unpack")
        for form in ("Half2x16", "Unorm2x16", "Snorm2x16", "Unorm4x8", "Snorm4x8")
    },
    **dict.fromkeys((Glsl.Round, Glsl.RoundEven), "rint"),  # As in GLSL.
    Glsl.FSign: "sign",
    Glsl.InverseSqrt: "rsqrt",
    Glsl.MatrixInverse: "inverse",
    Glsl.FMix: "mix",
    Glsl.Ldexp: "scalbn",
}
_CORE = {
    **dict.fromkeys((Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.MatrixTimesMatrix), "product"),
    Op.MatrixTimesScalar: "*",
    Op.OuterProduct: "outerproduct",
    Op.Transpose: "transpose",
    Op.Dot: "dot",
    Op.FmaKHR: "fma",
    Op.FUnordEqual: "equ",
    Op.FUnordLessThan: "ltu",
    Op.FUnordLessThanEqual: "leu",
    Op.FUnordGreaterThan: "gtu",
    Op.FUnordGreaterThanEqual: "geu",
    Op.IsNan: "isnan",
    Op.IsInf: "isinf",
    Op.QuantizeToF16: "quantized",
}
# How each reads its two vectors.
_INTEGER_DOTS = {
    **dict.fromkeys((Op.SDot, Op.SDotAccSat), ("int", "int")),
    **dict.fromkeys((Op.UDot, Op.UDotAccSat), ("uint", "uint")),
    **dict.fromkeys((Op.SUDot, Op.SUDotAccSat), ("int", "uint")),
}
CORE_PAIRS = {
    Op.IAddCarry: ("carrying", "uint"),
    Op.ISubBorrow: ("borrowing", "uint"),
    Op.UMulExtended: ("extended", "uint"),
    Op.SMulExtended: ("extended", "int"),
}
EXTENDED_PAIRS = {Glsl.Modf: "modf", Glsl.ModfStruct: "modf", Glsl.Frexp: "frexp", Glsl.FrexpStruct: "frexp"}


def core(opcode: int, result: Type, operands: Sequence[Typed], what: str) -> Expr | None:
    """`what` is the cause of a result that is no float. None: the instruction is not one of these."""
    if opcode in CORE_PAIRS:
        name, kind = CORE_PAIRS[opcode]
        given = [_read_as(each, kind) for each in operands]
        return build.make(pair(name, [part_type(result, at) for at in (0, 1)], given, what))
    if opcode in _INTEGER_DOTS:
        kinds = _INTEGER_DOTS[opcode]
        given = list(map(_read_as, operands, (*kinds, kinds[0])))
        return _called("integer_dot", read_as(scalar(result), kinds[0]), result, given, what)
    return _called(_CORE[opcode], _element(operands[0].type), result, operands, what) if opcode in _CORE else None


def extended(number: int, result: Type, operands: Sequence[Typed], what: str) -> Expr | None:
    if number in _UNARY:
        return unary(*_UNARY[number], result, *operands)
    if number in _EXTENDED:
        name = _EXTENDED[number]
        given = [operands[0], _read_as(operands[1], "int")] if number == Glsl.Ldexp else operands
        return _called(name, F32 if "pack" in name else _element(operands[0].type), result, given, what)
    if number in EXTENDED_PAIRS:
        return build.make(pair(EXTENDED_PAIRS[number], [part_type(result, at) for at in (0, 1)], operands, what))
    if number in (Glsl.PackDouble2x32, Glsl.UnpackDouble2x32):
        return build.bit_cast(operands[0].expr, operands[0].type, result)
    if number == Glsl.SSign:
        count = result.count if isinstance(result, Vector) else 0
        low, high = (Const((bound,) * count if count else bound) for bound in (-1, 1))
        signed = _read_as(operands[0], "int")
        return extended(Glsl.SClamp, result, [signed, Typed(low, signed.type), Typed(high, signed.type)], what)
    if number not in _CHAINS:
        return None
    names, kind = _CHAINS[number]
    value = operands[0]
    for name, other in zip(names, operands[1:], strict=True):
        value = Typed(binary(name, kind, result, value, other), result)
    return value.expr


def pair(name: str, results: Sequence[Type], operands: Sequence[Typed], what: str) -> list[Expr]:
    """The operands are used twice."""
    type = scalar(operands[0].type)
    return [_called(each, type, result, operands, what) for each, result in zip(PAIRS[name], results, strict=True)]


def _called(name: str, type: Scalar, result: Type, operands: Sequence[Typed], what: str) -> Expr:
    own = _element(result)
    expr = build.called(name, type, result, operands, FLOAT if own.kind == "float" else what)
    return build.convert(expr, type, own) if name == "exponent" or {type.kind, own.kind} == {"int", "uint"} else expr


def _element(type: Type) -> Scalar:
    return scalar(innermost(type))


def _read_as(value: Typed, kind: str) -> Typed:
    type, own = value.type, read_as(scalar(value.type), kind)
    return Typed(
        cast(value, own), Vector(own, type.count, type.size, type.alignment) if isinstance(type, Vector) else own
    )
