"""Instructions without effects, as IR expressions. Function bodies and `OpSpecConstantOp` both use them."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontends.cfamily import folding
from lanewise.frontends.cfamily.layout import scalar_of
from lanewise.frontends.cfamily.values import ONE, ZERO, Value
from lanewise.frontends.spirv.grammar import Glsl, Op, opcodes
from lanewise.ir.nodes import FLOAT, Conditional, Const, Expr, Opaque
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S8, S16, S32, S64, U8, U16, U32, U64, Array, Pointer, Record, Scalar, Type, Vector

# Taking a longer array apart costs more than knowing its elements is worth.
MOST_PARTS = 4096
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
    Op.FOrdEqual: ("==", ""),
    Op.FOrdNotEqual: ("!=", ""),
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
_GLSL_UNARY = {
    Glsl.SAbs: ("abs", "int"),
    **{getattr(Glsl, name): (name.lower(), "") for name in ("Floor", "Ceil", "Trunc", "Sqrt", "Log2", "Exp2")},
    Glsl.FAbs: ("abs", ""),
    Glsl.FindILsb: ("lowest_bit", ""),
    Glsl.FindSMsb: ("highest_bit", "int"),
    Glsl.FindUMsb: ("highest_bit", "uint"),
}
_GLSL_CHAINS = {
    Glsl.Pow: (("pow",), ""),
    Glsl.FMin: (("min",), ""),
    Glsl.FMax: (("max",), ""),
    Glsl.FClamp: (("max", "min"), ""),
    Glsl.UMin: (("min",), "uint"),
    Glsl.SMin: (("min",), "int"),
    Glsl.UMax: (("max",), "uint"),
    Glsl.SMax: (("max",), "int"),
    Glsl.UClamp: (("max", "min"), "uint"),
    Glsl.SClamp: (("max", "min"), "int"),
}

# These use an operand's expression more than once.
REPEATS_OPERANDS = opcodes(
    "VectorShuffle CompositeInsert VectorInsertDynamic CompositeConstructReplicateEXT Any All "
    "BitFieldInsert BitFieldUExtract BitFieldSExtract"
)


class Malformed(Exception):
    """The module breaks a rule of SPIR-V that a general validator would catch."""


def compute(opcode: int, result: Type, operands: Sequence[Any], site: Site | None = None) -> Expr | None:
    """`operands` are `Value`s and literal numbers. None: the instruction is not one of these."""
    if opcode in _BINARY:
        left, right = operands
        return _binary(*_BINARY[opcode], result, left, right, site)
    if opcode in _SHIFTS:
        (name, kind), (base, shift) = _SHIFTS[opcode], operands
        _same_count(result, base, shift)
        own = read_as(scalar(base.type), kind)
        return _to(folding.binary(name, own, cast(base, own), shift.expr), own, result)
    if opcode in _UNARY:
        return _unary(*_UNARY[opcode], result, *operands)
    if opcode in _CONVERSIONS:
        _same_count(result, operands[0])
        own = read_as(scalar(operands[0].type), _CONVERSIONS[opcode])
        return _to(cast(operands[0], own), own, result)
    return _OTHERS[opcode](result, *operands) if opcode in _OTHERS else None


def compute_glsl(number: int, result: Type, operands: Sequence[Value]) -> Expr | None:
    """The functions of GLSL.std.450 that the IR computes."""
    if number in _GLSL_UNARY:
        return _unary(*_GLSL_UNARY[number], result, *operands)
    if number == Glsl.SSign:
        one = Value(ONE, result)
        minus_one = Value(Const(-1), read_as(scalar(result), "int"))
        return compute_glsl(Glsl.SClamp, result, [operands[0], minus_one, one]) if isinstance(result, Scalar) else None
    if number not in _GLSL_CHAINS:
        return None
    names, kind = _GLSL_CHAINS[number]
    value = operands[0]
    for name, other in zip(names, operands[1:], strict=True):
        value = Value(_binary(name, kind, result, value, other), result)
    return value.expr


def unknown(type: Type, operands: Sequence[Any], what: str) -> Expr:
    """A value that we do not compute, as uniform as its operands."""
    exprs = [each.expr for each in operands if isinstance(each, Value) and not isinstance(each.expr, Const)]
    element = scalar_of(type)
    return Opaque(tuple(exprs), FLOAT if element and element.kind == "float" else what)


def scalar(type: Type) -> Scalar:
    element = U64 if isinstance(type, Pointer) else scalar_of(type)
    if element is None:
        raise Malformed
    return element


def read_as(type: Scalar, kind: str) -> Scalar:
    return _INTEGERS.get((kind, type.bits), type) if type.kind in ("int", "uint") else type


def cast(value: Value, target: Scalar) -> Expr:
    return folding.convert(value.expr, scalar(value.type), target)


def part_type(type: Type, index: int) -> Type:
    if isinstance(type, Record):
        return type.fields[index].type
    if isinstance(type, (Array, Vector)):
        return type.element
    raise Malformed


def parts(value: Value) -> list[Expr]:
    """Its components, elements or fields. A scalar is its own one component."""
    if not isinstance(value.type, (Record, Array, Vector)):
        return [value.expr]
    return [_part(value, index).expr for index in range(count_of(value.type))]


def count_of(type: Type) -> int:
    if isinstance(type, Record):
        return len(type.fields)
    return (type.count or 0) if isinstance(type, (Array, Vector)) else 1


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if not isinstance(condition, Const):
        return Conditional(condition, then, otherwise)
    chosen = then if condition.value else otherwise
    return Const(chosen.value, chosen.defaults | condition.defaults) if isinstance(chosen, Const) else chosen


def _same_count(result: Type, *operands: Value) -> None:
    if any(count_of(operand.type) != count_of(result) for operand in operands):
        raise Malformed


def _to(expr: Expr, own: Scalar, result: Type) -> Expr:
    return folding.convert(expr, own, scalar(result))


def _binary(name: str, kind: str, result: Type, left: Value, right: Value, site: Site | None = None) -> Expr:
    _same_count(result, left, right)
    if result is BOOL and name in "&|":
        return choose(left.expr, right.expr, ZERO) if name == "&" else choose(left.expr, ONE, right.expr)
    compares = scalar(result) is BOOL
    own = read_as(scalar(left.type if compares else result), kind)
    expr = folding.binary(name, own, cast(left, own), cast(right, own), site)
    return expr if compares else _to(expr, own, result)


def _unary(name: str, kind: str, result: Type, operand: Value) -> Expr:
    _same_count(result, operand)
    own = read_as(scalar(operand.type), kind)
    return _to(folding.unary(name, own, cast(operand, own)), own, result)


def _part(whole: Value, index: int) -> Value:
    return Value(folding.extract(whole.expr, Const(index), pure=True), part_type(whole.type, index))


def _extract(result: Type, whole: Value, *indices: int) -> Expr:
    for index in indices:
        whole = _part(whole, index)
    return whole.expr


def _insert(result: Type, part: Value, whole: Value, index: int, *inner: int) -> Expr:
    if not 0 < count_of(whole.type) <= MOST_PARTS:
        return unknown(result, [part, whole], "a long array")
    items = parts(whole)
    items[index] = _insert(result, part, _part(whole, index), *inner) if inner else part.expr
    return folding.make(items)


def _insert_dynamic(result: Type, whole: Value, part: Value, index: Value) -> Expr:
    own = scalar(index.type)
    tests = [folding.binary("==", own, index.expr, Const(number)) for number in range(count_of(whole.type))]
    return folding.make([choose(test, part.expr, old) for test, old in zip(tests, parts(whole), strict=True)])


def _construct(result: Type, *items: Value) -> Expr:
    exprs = [part for item in items for part in parts(item)] if isinstance(result, Vector) else [v.expr for v in items]
    return folding.make(exprs)


def _replicate(result: Type, item: Value) -> Expr:
    count = count_of(result)
    return folding.make([item.expr] * count) if count <= MOST_PARTS else unknown(result, [item], "a long array")


def _shuffle(result: Type, first: Value, second: Value, *components: int) -> Expr:
    both = parts(first) + parts(second)
    return folding.make([both[number] if number < len(both) else ZERO for number in components])


def _select(result: Type, condition: Value, then: Value, otherwise: Value) -> Expr:
    if condition.type is BOOL:
        return choose(condition.expr, then.expr, otherwise.expr)
    return folding.make([choose(*each) for each in zip(parts(condition), parts(then), parts(otherwise), strict=True)])


def _any(result: Type, vector: Value) -> Expr:
    found: Expr = ZERO
    for part in reversed(parts(vector)):
        found = choose(part, ONE, found)
    return found


def _all(result: Type, vector: Value) -> Expr:
    found: Expr = ONE
    for part in reversed(parts(vector)):
        found = choose(part, found, ZERO)
    return found


def _bitcast(result: Type, operand: Value) -> Expr:
    source, target = scalar(operand.type), scalar(result)
    if "float" in (source.kind, target.kind):
        return unknown(result, [operand], FLOAT)
    if source.bits == target.bits:
        _same_count(result, operand)
        return cast(operand, target)
    narrow, wide = (read_as(each, "uint") for each in sorted((source, target), key=lambda each: each.bits))
    if isinstance(result, Vector) == isinstance(operand.type, Vector):
        return unknown(result, [operand], "a vector that is read as another type")
    if isinstance(result, Vector):
        shifts = [Const(index * narrow.bits) for index in range(result.count)]
        return folding.make([_to(folding.binary(">>", wide, cast(operand, wide), by), wide, result) for by in shifts])
    joined: Expr = ZERO
    for index, part in enumerate(parts(operand)):
        widened = folding.convert(folding.convert(part, source, narrow), narrow, wide)
        joined = folding.binary("+", wide, joined, folding.binary("<<", wide, widened, Const(index * narrow.bits)))
    return _to(joined, wide, result)


def _field_mask(count: Value) -> Expr:
    return folding.binary("-", U64, folding.binary("<<", U64, ONE, count.expr), ONE)


def _unsigned_field(result: Type, base: Value, offset: Value, count: Value) -> Expr:
    own = read_as(scalar(result), "uint")
    shifted = folding.binary(">>", own, cast(base, own), offset.expr)
    return _to(folding.binary("&", own, shifted, folding.convert(_field_mask(count), U64, own)), own, result)


def _signed_field(result: Type, base: Value, offset: Value, count: Value) -> Expr:
    own = read_as(scalar(result), "int")
    spare = folding.binary("-", S32, Const(own.bits), cast(count, S32))
    raised = folding.binary("<<", own, cast(base, own), folding.binary("-", S32, spare, cast(offset, S32)))
    return _to(folding.binary(">>", own, raised, spare), own, result)


def _insert_field(result: Type, base: Value, inserted: Value, offset: Value, count: Value) -> Expr:
    own = scalar(result)
    mask = folding.convert(folding.binary("<<", U64, _field_mask(count), offset.expr), U64, own)
    kept = folding.binary("&", own, cast(base, own), folding.unary("~", own, mask))
    moved = folding.binary("<<", own, cast(inserted, own), offset.expr)
    return folding.binary("|", own, kept, folding.binary("&", own, moved, mask))


_OTHERS: dict[int, Callable[..., Expr]] = {
    Op.CompositeExtract: _extract,
    Op.CompositeInsert: _insert,
    Op.CompositeConstruct: _construct,
    Op.CompositeConstructReplicateEXT: _replicate,
    Op.VectorExtractDynamic: lambda result, whole, index: folding.extract(whole.expr, index.expr, pure=True),
    Op.VectorInsertDynamic: _insert_dynamic,
    Op.VectorShuffle: _shuffle,
    Op.VectorTimesScalar: lambda result, vector, by: folding.binary("*", scalar(result), vector.expr, by.expr),
    Op.CopyLogical: lambda result, value: value.expr,
    Op.Select: _select,
    Op.Any: _any,
    Op.All: _all,
    Op.Bitcast: _bitcast,
    Op.BitFieldUExtract: _unsigned_field,
    Op.BitFieldSExtract: _signed_field,
    Op.BitFieldInsert: _insert_field,
}
