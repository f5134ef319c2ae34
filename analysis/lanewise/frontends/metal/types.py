"""Metal's scalars, vectors, ordinary matrices and textures."""

import re

from lanewise.frontends.cfamily.library import traits
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values.operands import Columns, Special, Value
from lanewise.ir import types
from lanewise.ir.build import known
from lanewise.ir.types import BF16, BOOL, F16, F32, S32, S64, U32, U64, Scalar, Type, Vector

FLOATS = F16, BF16, F32
TEXTURE = Special("texture")
_INTEGERS = (types.S8, types.S16, S32, S64, types.U8, types.U16, U32, U64)
_COMPONENTS = {
    **dict(zip(("char", "short", "int", "long", "uchar", "ushort", "uint", "ulong"), _INTEGERS, strict=True)),
    **dict(zip(("half", "bfloat", "float"), FLOATS, strict=True)),
    "bool": BOOL,
}
_COUNTS = 2, 3, 4
_MAX_COMPONENTS = 64
_TEXTURE = re.compile(r"(texture|depth)([123]d|cube|_buffer)\w*|sampler")
_ENUMERATIONS = "mem_flags", "memory_order", "thread_scope", "access"


def vector(element: Scalar, count: int) -> Vector:
    """One of three components takes the room of four."""
    size = element.size << (count - 1).bit_length()
    return Vector(element, count, size, size)


def packed(element: Scalar, count: int) -> Vector:
    return Vector(element, count, element.size * count, element.size)


def matrix(element: Scalar, columns: int, rows: int) -> Columns:
    column = vector(element, rows)
    return Columns(column, columns, column.size)


PLAIN: dict[str, Type] = {
    **_COMPONENTS,
    **{f"{type.kind}{type.bits}_t": type for type in _INTEGERS},
    **{f"atomic_{name}": type for name, type in _COMPONENTS.items()},
    **{
        f"{prefix}{name}{count}": (packed if "packed" in prefix else vector)(type, count)
        for prefix in ("", "simd_", "vector_", "packed_")
        for name, type in _COMPONENTS.items()
        for count in _COUNTS
    },
    **{
        f"{prefix}{name}{columns}x{rows}": matrix(_COMPONENTS[name], columns, rows)
        for prefix in ("", "simd_", "matrix_")
        for name in ("half", "float")
        for columns in _COUNTS
        for rows in _COUNTS
    },
    **dict.fromkeys(("size_t", "uintptr_t", "simd_vote", "quad_vote", "vote_t"), U64),
    **dict.fromkeys(("ptrdiff_t", "intptr_t"), S64),
    **dict.fromkeys(_ENUMERATIONS, S32),
}


def built_in(name: Foreign) -> Type | None:
    if _TEXTURE.fullmatch(name.name):
        return Special(TEXTURE.name, arguments=(name.arguments or ())[:1])
    if name.arguments is None and name.name in PLAIN:
        return PLAIN[name.name]
    element, *rest = name.arguments or (None,)
    counts = [count for each in rest if (count := number(each)) and 0 < count <= _MAX_COMPONENTS]
    match name.name, element, counts:
        case "vec" | "packed_vec", Scalar() as scalar, [count]:
            return (vector if name.name == "vec" else packed)(scalar, count)
        case "matrix", Scalar() as scalar, [_] | [_, _]:
            return matrix(scalar, counts[0], counts[-1])
        case "atomic" | "_atomic" | "uniform", Scalar() | Vector() as held, _:
            return held
    return traits.type_named(name)


def number(argument: TemplateArgument | None) -> int | None:
    return known(argument) if isinstance(argument, Value) else None
