"""Built-in functions are overloaded for some types only, and other arguments are converted to one of those."""

from collections.abc import Callable

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, shaped_like, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values.conversions import promoted
from lanewise.frontends.cfamily.values.operands import Operand
from lanewise.ir.layout import scalar_of
from lanewise.ir.types import F16, F32, F64, S32, U32, U64, Scalar

# Given the elements of the first few arguments, it gives those of the overload.
Rule = Callable[[list[Scalar]], list[Scalar]]


def resolved(name: str, lower: Intrinsic) -> Intrinsic:
    if name not in _RULES:
        return lower
    count, rule = _RULES[name]

    def converting(lo: Lowering, call: Call) -> Operand:
        given = [scalar_of(argument.type) for argument in call.arguments[:count]]
        elements = [element for element in given if element is not None and element.kind != "bool"]
        if not elements or None in given or (wanted := rule(elements)) == elements:
            return lower(lo, call)
        types = [shaped_like(lo, each.type, element) for each, element in zip(call.arguments, wanted, strict=False)]
        converted = [value_at(lo, call, number, type) for number, type in enumerate(types)]
        return lower(lo, replace(call, arguments=[*converted, *call.arguments[len(converted) :]]))

    return converting


def _floats(elements: list[Scalar]) -> list[Scalar]:
    """An integer converts only to a float that is at least as wide."""
    if all(each.kind == "float" for each in elements):
        return elements
    least = 16 if F16 in elements else 32
    return [{16: F16, 32: F32, 64: F64}[max(least, *[each.bits for each in elements])]] * len(elements)


def _numbers(elements: list[Scalar]) -> list[Scalar]:
    return _floats(elements) if any(each.kind == "float" for each in elements) else elements


def _words(elements: list[Scalar]) -> list[Scalar]:
    """So a field of a `uint16_t` is signed."""
    widest = max(map(promoted, elements), key=lambda each: (each.bits, each.kind == "uint"))
    return [widest] * len(elements)


def _signed(elements: list[Scalar]) -> list[Scalar]:
    return [{U64: F64, U32: U32}.get(each, S32) if each.kind == "uint" else each for each in elements]


_OF_FLOATS = """radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh pow exp log exp2 log2 sqrt
    inversesqrt floor ceil trunc round roundEven fract mod step smoothstep fma length distance dot cross normalize
    faceforward reflect refract"""
_RULES: dict[str, tuple[int, Rule]] = {
    **dict.fromkeys(words(_OF_FLOATS), (3, _floats)),
    **dict.fromkeys(("min", "max", "clamp"), (3, _numbers)),
    "mix": (3, lambda elements: (_floats if len(elements) == 3 else _numbers)(elements)),
    "ldexp": (1, _floats),
    **dict.fromkeys(("abs", "sign"), (1, _signed)),
    "bitfieldExtract": (1, _words),
    "bitfieldInsert": (2, _words),
    **dict.fromkeys(("dotPacked4x8EXT", "dotPacked4x8AccSatEXT"), (2, lambda elements: list(map(promoted, elements)))),
}
