"""Instructions without effects, as IR expressions. Function bodies and `OpSpecConstantOp` both use them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise.frontends.spirv.grammar import Op, opcodes
from lanewise.ir import bitfields, build
from lanewise.ir.build import ONE, ZERO, Typed
from lanewise.ir.functions import WithBits
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import FLOAT, Const, Expr, Extract, Opaque
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BOOL,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    Array,
    Matrix,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
)

# Taking a longer array apart costs more than knowing its elements is worth.
MOST_PARTS = 4096
LANE_SHARE = "a lane's share of a matrix"
_INTEGERS: dict[tuple[str, int], Scalar] = {
    (each.kind, each.bits): each for each in (S8, S16, S32, S64, U8, U16, U32, U64)
}

# The IR's operator, and how the instruction reads its integers whatever their type says. "": either way.
_BINARY = {
    Op.IAdd: ("+", ""),
    Op.ISub: ("-", ""),
    Op.IMul: ("*", ""),
    Op.UDiv: ("/", "uint"),
    Op.SDiv: ("/", "int"),
    Op.UMod: ("%", "uint"),
    Op.SRem: ("%", "int"),
    Op.SMod: ("mod", "int"),
    Op.BitwiseAnd: ("&", ""),
    Op.BitwiseOr: ("|", ""),
    Op.BitwiseXor: ("^", ""),
    Op.LogicalEqual: ("==", ""),
    Op.LogicalNotEqual: ("!=", ""),
    Op.LogicalAnd: ("&", ""),
    Op.LogicalOr: ("|", ""),
    Op.IEqual: ("==", ""),
    Op.INotEqual: ("!=", ""),
    Op.ULessThan: ("<", "uint"),
    Op.SLessThan: ("<", "int"),
    Op.ULessThanEqual: ("<=", "uint"),
    Op.SLessThanEqual: ("<=", "int"),
    Op.UGreaterThan: (">", "uint"),
    Op.SGreaterThan: (">", "int"),
    Op.UGreaterThanEqual: (">=", "uint"),
    Op.SGreaterThanEqual: (">=", "int"),
    Op.FAdd: ("+", ""),
    Op.FSub: ("-", ""),
    Op.FMul: ("*", ""),
    Op.FDiv: ("/", ""),
    Op.FRem: ("%", ""),
    Op.FMod: ("mod", ""),
    Op.FOrdEqual: ("==", ""),
    Op.FUnordNotEqual: ("!=", ""),
    Op.FOrdLessThan: ("<", ""),
    Op.FOrdLessThanEqual: ("<=", ""),
    Op.FOrdGreaterThan: (">", ""),
    Op.FOrdGreaterThanEqual: (">=", ""),
}
_SHIFTS = {
    Op.ShiftLeftLogical: ("<<", ""),
    Op.ShiftRightLogical: (">>", "uint"),
    Op.ShiftRightArithmetic: (">>", "int"),
}
_UNARY = {
    Op.SNegate: ("-", ""),
    Op.FNegate: ("-", ""),
    Op.Not: ("~", ""),
    Op.LogicalNot: ("!", ""),
    Op.BitCount: ("popcount", ""),
    Op.BitReverse: ("reverse_bits", ""),
}
_CONVERSIONS = {
    **dict.fromkeys(opcodes("UConvert ConvertUToF"), "uint"),
    **dict.fromkeys(opcodes("SConvert ConvertSToF"), "int"),
    **dict.fromkeys(opcodes("FConvert ConvertFToU ConvertFToS ConvertPtrToU ConvertUToPtr"), ""),
}
_TRUNCATIONS = {Op.ConvertFToU: "uint", Op.ConvertFToS: "int"}

# These use an operand's expression more than once.
REPEATS_OPERANDS = opcodes(
    "VectorShuffle CompositeInsert VectorInsertDynamic CompositeConstructReplicateEXT Any All "
    "BitFieldInsert BitFieldUExtract BitFieldSExtract FOrdNotEqual"
)


class Malformed(Exception):
    """The module breaks a rule of SPIR-V that a general validator would catch."""


def compute(opcode: int, result: Type, operands: Sequence[Any], site: Site | None = None) -> Expr | None:
    """`operands` are `Typed`s and literal numbers. None: the instruction is not one of these."""
    if opcode in _BINARY:
        left, right = operands
        return binary(*_BINARY[opcode], result, left, right, site)
    if opcode in _SHIFTS:
        (name, kind), (base, shift) = _SHIFTS[opcode], operands
        _same_count(result, base, shift)
        own = read_as(scalar(base.type), kind)
        return _to(build.binary(name, own, cast(base, own), shift.expr), own, result)
    if opcode in _UNARY:
        return unary(*_UNARY[opcode], result, *operands)
    if opcode in _CONVERSIONS:
        _same_count(result, operands[0])
        own = read_as(scalar(operands[0].type), _CONVERSIONS[opcode])
        target = read_as(scalar(result), _TRUNCATIONS.get(opcode, ""))
        return _to(build.convert(cast(operands[0], own), own, target), target, result)
    return _OTHERS[opcode](result, *operands) if opcode in _OTHERS else None


def arithmetic_of(opcode: int) -> tuple[str, str] | None:
    """The name in `Maths` of an operator, and how it reads integers."""
    name, kind = _BINARY.get(opcode) or _UNARY.get(opcode) or ("", "")
    return ("negate" if name == "-" and opcode in _UNARY else name, kind) if name else None


def conversion_of(opcode: int) -> tuple[str, str] | None:
    """How it reads integers, and how it writes them."""
    return (_CONVERSIONS[opcode], _TRUNCATIONS.get(opcode, "")) if opcode in _CONVERSIONS else None


def unknown(type: Type, operands: Sequence[Any], what: str) -> Expr:
    """A value that we do not compute, as uniform as its operands."""
    exprs = [each.expr for each in operands if isinstance(each, Typed) and not isinstance(each.expr, Const)]
    element = scalar_of(type)
    return Opaque(tuple(exprs), FLOAT if element and element.kind == "float" else what)


def scalar(type: Type) -> Scalar:
    element = U64 if isinstance(type, Pointer) else scalar_of(type)
    if element is None:
        raise Malformed
    return element


def read_as(type: Scalar, kind: str) -> Scalar:
    return _INTEGERS.get((kind, type.bits), type) if type.kind in ("int", "uint") else type


def cast(value: Typed, target: Scalar) -> Expr:
    return build.convert(value.expr, scalar(value.type), target)


def part_type(type: Type, index: int) -> Type:
    if isinstance(type, Record):
        return type.fields[index].type
    if isinstance(type, (Array, Vector)):
        return type.element
    raise Malformed


def parts(value: Typed) -> list[Expr]:
    """Its components, elements or fields. A scalar is its own one component."""
    if not isinstance(value.type, (Record, Array, Vector)):
        return [value.expr]
    return [_part(value, index).expr for index in range(count_of(value.type))]


def count_of(type: Type) -> int:
    if isinstance(type, Record):
        return len(type.fields)
    return (type.count or 0) if isinstance(type, (Array, Vector)) else 1


def _same_count(result: Type, *operands: Typed) -> None:
    if any(count_of(operand.type) != count_of(result) for operand in operands):
        raise Malformed


def _to(expr: Expr, own: Scalar, result: Type) -> Expr:
    return build.convert(expr, own, scalar(result))


def binary(name: str, kind: str, result: Type, left: Typed, right: Typed, site: Site | None = None) -> Expr:
    _same_count(result, left, right)
    if result is BOOL and name in "&|":
        return build.choose(left.expr, right.expr, ZERO) if name == "&" else build.choose(left.expr, ONE, right.expr)
    compares = scalar(result) is BOOL
    own = read_as(scalar(left.type if compares else result), kind)
    expr = build.binary(name, own, cast(left, own), cast(right, own), site)
    return expr if compares else _to(expr, own, result)


def unary(name: str, kind: str, result: Type, operand: Typed) -> Expr:
    _same_count(result, operand)
    own = read_as(scalar(operand.type), kind)
    return _to(build.unary(name, own, cast(operand, own)), own, result)


def _part(whole: Typed, index: int) -> Typed:
    if isinstance(whole.type, Matrix):
        return Typed(held(whole.expr, Const(index), whole.type.component), whole.type.component)
    return Typed(build.extract(whole.expr, Const(index), pure=True), part_type(whole.type, index))


def held(matrix: Expr, index: Expr, type: Type) -> Expr:
    """One of the elements that the lane holds."""
    cause = FLOAT if isinstance(type, Scalar) and type.kind == "float" else LANE_SHARE
    return build.hidden(Extract(matrix, index), type, cause, varying=True)


def _extract(result: Type, whole: Typed, *indices: int) -> Expr:
    for index in indices:
        whole = _part(whole, index)
    return whole.expr


def _insert(result: Type, part: Typed, whole: Typed, index: int, *inner: int) -> Expr:
    if isinstance(whole.type, Matrix):
        offset = Const(index * whole.type.component.size)
        return build.computed(
            WithBits(whole.type.component), whole.type, whole.expr, offset, part.expr, cause=LANE_SHARE
        )
    if not 0 < count_of(whole.type) <= MOST_PARTS:
        return unknown(result, [part, whole], "a long array")
    items = parts(whole)
    items[index] = _insert(result, part, _part(whole, index), *inner) if inner else part.expr
    return build.make(items)


def _insert_dynamic(result: Type, whole: Typed, part: Typed, index: Typed) -> Expr:
    own = scalar(index.type)
    tests = [build.binary("==", own, index.expr, Const(number)) for number in range(count_of(whole.type))]
    return build.make([build.choose(test, part.expr, old) for test, old in zip(tests, parts(whole), strict=True)])


def _construct(result: Type, *items: Typed) -> Expr:
    exprs = [part for item in items for part in parts(item)] if isinstance(result, Vector) else [v.expr for v in items]
    return build.make(exprs)


def _replicate(result: Type, item: Typed) -> Expr:
    count = count_of(result)
    return build.make([item.expr] * count) if count <= MOST_PARTS else unknown(result, [item], "a long array")


def _shuffle(result: Type, first: Typed, second: Typed, *components: int) -> Expr:
    both = parts(first) + parts(second)
    return build.make([both[number] if number < len(both) else ZERO for number in components])


def _select(result: Type, condition: Typed, then: Typed, otherwise: Typed) -> Expr:
    if condition.type is BOOL:
        return build.choose(condition.expr, then.expr, otherwise.expr)
    return build.make(
        [build.choose(*each) for each in zip(parts(condition), parts(then), parts(otherwise), strict=True)]
    )


def _any(result: Type, vector: Typed) -> Expr:
    found: Expr = ZERO
    for part in reversed(parts(vector)):
        found = build.choose(part, ONE, found)
    return found


def _all(result: Type, vector: Typed) -> Expr:
    found: Expr = ONE
    for part in reversed(parts(vector)):
        found = build.choose(part, found, ZERO)
    return found


def _bitcast(result: Type, operand: Typed) -> Expr:
    source, target = scalar(operand.type), scalar(result)
    if "float" in (source.kind, target.kind):
        return build.bit_cast(operand.expr, operand.type, result, FLOAT)
    if source.bits == target.bits:
        _same_count(result, operand)
        return cast(operand, target)
    narrow, wide = (read_as(each, "uint") for each in sorted((source, target), key=lambda each: each.bits))
    if isinstance(result, Vector) == isinstance(operand.type, Vector):
        return build.bit_cast(operand.expr, operand.type, result, "a vector that is read as another type")
    if isinstance(result, Vector):
        shifts = [Const(index * narrow.bits) for index in range(result.count)]
        return build.make([_to(build.binary(">>", wide, cast(operand, wide), by), wide, result) for by in shifts])
    joined: Expr = ZERO
    for index, part in enumerate(parts(operand)):
        widened = build.convert(build.convert(part, source, narrow), narrow, wide)
        joined = build.binary("+", wide, joined, build.binary("<<", wide, widened, Const(index * narrow.bits)))
    return _to(joined, wide, result)


def _field(kind: str, result: Type, base: Typed, offset: Typed, count: Typed) -> Expr:
    own = read_as(scalar(result), kind)
    return _to(bitfields.extracted(own, cast(base, own), cast(offset, S32), cast(count, S32)), own, result)


def _insert_field(result: Type, base: Typed, inserted: Typed, offset: Typed, count: Typed) -> Expr:
    own = scalar(result)
    return bitfields.inserted(own, cast(base, own), cast(inserted, own), cast(offset, S32), cast(count, S32))


def _ordered_unequal(result: Type, left: Typed, right: Typed) -> Expr:
    """Unlike `!=`, it is false of a NaN."""
    return build.binary("|", BOOL, binary("<", "", result, left, right), binary(">", "", result, left, right))


_OTHERS: dict[int, Callable[..., Expr]] = {
    Op.CompositeExtract: _extract,
    Op.CompositeInsert: _insert,
    Op.CompositeConstruct: _construct,
    Op.CompositeConstructReplicateEXT: _replicate,
    Op.VectorExtractDynamic: lambda result, whole, index: build.extract(whole.expr, index.expr, pure=True),
    Op.VectorInsertDynamic: _insert_dynamic,
    Op.VectorShuffle: _shuffle,
    Op.VectorTimesScalar: lambda result, vector, by: build.binary("*", scalar(result), vector.expr, by.expr),
    Op.CopyLogical: lambda result, value: value.expr,
    Op.Select: _select,
    Op.Any: _any,
    Op.All: _all,
    Op.Bitcast: _bitcast,
    Op.BitFieldUExtract: partial(_field, "uint"),
    Op.BitFieldSExtract: partial(_field, "int"),
    Op.BitFieldInsert: _insert_field,
    Op.FOrdNotEqual: _ordered_unequal,
}
