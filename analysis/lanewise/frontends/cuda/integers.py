"""The intrinsics on integers: on their bits, and on the bytes and halves of a word."""

import re
from functools import partial

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, operands_as, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda import data
from lanewise.ir import build
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Binary, Const, Expr
from lanewise.ir.types import S24, S32, S64, U24, U32, U64, Scalar, Vector

_SIMD = re.compile(r"__v(abs|neg|add|sub|min|max|absdiff|hadd|avg|sad|(cmp|set)(eq|ne|lt|le|gt|ge))[su]{0,2}[24]")


def function(name: str) -> Intrinsic | None:
    return _FUNCTIONS.get(name) or (_by_part if _SIMD.fullmatch(name) else None)


def product_of_24_bits(type: Scalar, left: Expr, right: Expr) -> Expr:
    """The quick run takes it for a plain product, as it is wherever it gives an address."""
    if isinstance(left, Const) and isinstance(right, Const):
        left, right = (
            build.binary(">>", type, build.binary("<<", type, each, Const(8)), Const(8)) for each in (left, right)
        )
        return build.binary("*", type, left, right)
    return Binary("*", S24 if type == S32 else U24, left, right)


def _word(lo: Lowering, call: Call, number: int) -> Expr:
    call.need(number + 1)
    if isinstance(type := call.arguments[number].type, Vector):
        return build.bit_cast(value_at(lo, call, number).expr, type, U32)
    return value_at(lo, call, number, U32).expr


def _on_words(name: str, count: int, lo: Lowering, call: Call, type: Scalar = U32) -> Value:
    return data.maths(call.name, name, type, *[_word(lo, call, number) for number in range(count)])


def _by_part(lo: Lowering, call: Call) -> Value:
    is_unary = call.name.startswith(("__vabs", "__vneg")) and "diff" not in call.name
    return _on_words(call.name[2:], 2 - is_unary, lo, call)


def _dot(name: str, lo: Lowering, call: Call) -> Value:
    call.need(3)
    element = scalar_of(call.arguments[0].type)
    is_unsigned = element is not None and element.kind == "uint"
    return _on_words(f"{name}.{'uu' if is_unsigned else 'ss'}", 3, lo, call, U32 if is_unsigned else S32)


def _byte_permutation(lo: Lowering, call: Call) -> Value:
    low, high, selector = operands_as(lo, call, U32, 3)
    return data.maths(call.name, "prmt", U32, low, high, build.binary("&", U32, selector, Const(0x7777)))


def _on_bits(operator: str, type: Scalar, lo: Lowering, call: Call) -> Value:
    return Value(build.unary(operator, type, *operands_as(lo, call, type, 1)), type)


def _bit_number(operator: str, sign: str, start: int, type: Scalar, lo: Lowering, call: Call) -> Value:
    """`start`, plus or minus the number of a bit, or of those that are set."""
    bit = build.convert(_on_bits(operator, type, lo, call).expr, type, S32)
    return Value(build.binary(sign, S32, Const(start), bit), S32)


def _high_product(type: Scalar, lo: Lowering, call: Call) -> Value:
    if type.bits == 64:
        return data.maths(call.name, "high_product", type, *operands_as(lo, call, type, 2))
    wide = S64 if type == S32 else U64
    left, right = (build.convert(each, type, wide) for each in operands_as(lo, call, type, 2))
    high = build.binary(">>", wide, build.binary("*", wide, left, right), Const(type.bits))
    return Value(build.convert(high, wide, type), type)


def _low_product(type: Scalar, lo: Lowering, call: Call) -> Value:
    left, right = operands_as(lo, call, type, 2)
    return Value(product_of_24_bits(type, left, right), type)


_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("__popc", "__builtin_popcount"), partial(_bit_number, "popcount", "+", 0, U32)),
    "__popcll": partial(_bit_number, "popcount", "+", 0, U64),
    "__builtin_ctz": partial(_bit_number, "lowest_bit", "+", 0, U32),
    "__ffs": partial(_bit_number, "lowest_bit", "+", 1, U32),
    "__ffsll": partial(_bit_number, "lowest_bit", "+", 1, U64),
    **dict.fromkeys(("__clz", "__builtin_clz"), partial(_bit_number, "highest_bit", "-", 31, U32)),
    "__clzll": partial(_bit_number, "highest_bit", "-", 63, U64),
    "__brev": partial(_on_bits, "reverse_bits", U32),
    "__brevll": partial(_on_bits, "reverse_bits", U64),
    **{f"__{sign}mul24": partial(_low_product, type) for sign, type in (("", S32), ("u", U32))},
    **{f"__{sign}mulhi": partial(_high_product, type) for sign, type in (("", S32), ("u", U32))},
    **{f"__{sign}mul64hi": partial(_high_product, type) for sign, type in (("", S64), ("u", U64))},
    "__sad": partial(_on_words, "sad.s", 3),
    "__usad": partial(_on_words, "sad.u", 3),
    **{f"__{name.replace('.', '_')}": partial(_dot, name) for name in ("dp4a", "dp2a.lo", "dp2a.hi")},
    "__byte_perm": _byte_permutation,
    **{
        f"__funnelshift_{side}{end}": partial(_on_words, f"shf.{side}.{mode}", 3)
        for side in "lr"
        for end, mode in (("", "wrap"), ("c", "clamp"))
    },
}
