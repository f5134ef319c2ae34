"""HLSL's scalars, vectors and ordinary matrices."""

import re

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values.operands import Columns, Value
from lanewise.ir import types
from lanewise.ir.build import known
from lanewise.ir.layout import Packing, vector_of
from lanewise.ir.types import F16, F32, S32, U32, Scalar, Type, Unknown

SIXTEEN_BIT = "__HLSL_ENABLE_16_BIT"

SCALARS = {
    "bool": Scalar("bool", "bool", 32),
    "half": F16,
    "double": types.F64,
    # The minimum-precision types take 32 bits in memory.
    **dict.fromkeys(("int", "min16int", "min12int"), S32),
    **dict.fromkeys(("uint", "dword", "min16uint", "uint8_t4_packed", "int8_t4_packed"), U32),
    **dict.fromkeys(("float", "min16float", "min10float"), F32),
    **{f"int{type.bits}_t": type for type in (types.S8, types.S16, S32, types.S64)},
    **{f"uint{type.bits}_t": type for type in (types.U8, types.U16, U32, types.U64)},
    **{f"float{type.bits}_t": type for type in (F16, F32, types.F64)},
}
_SHAPED = re.compile(r"(\w+?)([1-4])(?:x([1-4]))?")


def numeric(lo: Lowering, name: Foreign) -> Type | None:
    path = name.path
    if path in SCALARS:
        return _scalar(lo, path)
    if path in ("vector", "matrix"):
        element, *sizes = padded(name.arguments, 2 + (path == "matrix"))
        return shaped(path, element or F32, *[4 if size is None else number(size) for size in sizes])
    match = _SHAPED.fullmatch(path)
    if match is None or match[1] not in SCALARS:
        return None
    return shaped(path, _scalar(lo, match[1]), *[int(size) for size in match.groups()[1:] if size])


def is_numeric(name: str) -> bool:
    match = _SHAPED.fullmatch(name)
    return name in SCALARS or (match is not None and match[1] in SCALARS)


def _scalar(lo: Lowering, name: str) -> Scalar:
    return F32 if name == "half" and lo.settings.defines.get(SIXTEEN_BIT) == "0" else SCALARS[name]


def shaped(name: str, element: object, *sizes: int | None) -> Type:
    """A vector, or with two sizes a matrix, which a subscript takes a row from."""
    counts = [size for size in sizes if size is not None and 0 < size <= 1 << 16]
    if not isinstance(element, Scalar) or not counts or len(counts) < len(sizes):
        return Unknown(name)
    row = vector_of(element, counts[-1], Packing.SCALAR)
    return row if len(counts) == 1 else Columns(row, counts[0], row.size)


def number(argument: TemplateArgument | None) -> int | None:
    return known(argument) if isinstance(argument, Value) else None


def padded(arguments: tuple[TemplateArgument, ...] | None, count: int) -> list[TemplateArgument | None]:
    """Exactly so many, with None for those that are left out."""
    return [*(arguments or ()), *[None] * count][:count]
