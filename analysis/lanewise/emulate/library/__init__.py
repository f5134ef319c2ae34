"""The functions that `ir.functions.Library` names, made of operators so that shadows follow them."""

from collections.abc import Callable

from lanewise.emulate.bits import Puns
from lanewise.emulate.library import encodings, linear
from lanewise.emulate.library.kit import Kit, spread
from lanewise.emulate.numbers import Value
from lanewise.ir.functions import Library
from lanewise.ir.types import Type

FUNCTIONS: dict[str, Callable[..., Value]] = linear.FUNCTIONS | encodings.FUNCTIONS


def compiled(puns: Puns, function: Library, result: Type) -> Callable[..., Value]:
    kit, apply = Kit(puns, function, result), FUNCTIONS[function.name]
    return lambda *values: apply(kit, *map(spread, values, function.operands))
