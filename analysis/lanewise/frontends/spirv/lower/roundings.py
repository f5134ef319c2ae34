"""Decorations that change how a conversion rounds."""

from lanewise.frontends.spirv.grammar import Decoration, enumerants
from lanewise.frontends.spirv.lower.state import Lowering
from lanewise.ir import build
from lanewise.ir.build import Typed
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Opaque
from lanewise.ir.types import Matrix, Type

_TO_NEAREST = [enumerants("FPRoundingMode")["RTE"]]


def prepared(lo: Lowering, value: Typed, result: Type) -> Typed:
    """What, converted as usual, gives the instruction's result."""
    id, target = lo.instruction.result, result.component if isinstance(result, Matrix) else scalar_of(result)
    if lo.module.decoration(id, Decoration.FPRoundingMode) not in (None, _TO_NEAREST):
        return Typed(Opaque((value.expr,), "a conversion that does not round to nearest"), value.type)
    if target and lo.module.decoration(id, Decoration.SaturatedToLargestFloat8NormalConversionEXT) is not None:
        return Typed(build.called("saturated", target, value.type, [value]), value.type)
    return value
