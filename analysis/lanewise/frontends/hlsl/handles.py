"""The enumerations of `dx::linalg`, and its types that refer to a matrix or a vector in a buffer.

Two generations share the namespace: the preview of Shader Model 6.9, and Shader Model 6.10.
"""

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library import vectors
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.operands import Value, integer
from lanewise.frontends.hlsl import types
from lanewise.frontends.hlsl.resources import BYTE_BUFFER
from lanewise.ir import build
from lanewise.ir.layout import lay_out
from lanewise.ir.nodes import Region
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    Record,
    Scalar,
    Type,
)

PREVIEW_LAYOUTS = [
    f"MATRIX_LAYOUT_{name}" for name in words("ROW_MAJOR COLUMN_MAJOR MUL_OPTIMAL OUTER_PRODUCT_OPTIMAL")
]
POSITIONAL_LAYOUTS = [*PREVIEW_LAYOUTS[:2], "MATRIX_LAYOUT_INFERENCING_OPTIMAL", "MATRIX_LAYOUT_TRAINING_OPTIMAL"]
LAYOUTS = words("RowMajor ColMajor MulOptimal MulOptimalTranspose OuterProductOptimal OuterProductOptimalTranspose")

# The generations disagree on 19 and 20.
PREVIEW_COMPONENTS = {
    "SINT16": (2, S16), "UINT16": (3, U16), "SINT32": (4, S32), "UINT32": (5, U32), "FLOAT16": (8, F16),
    "FLOAT32": (9, F32), "SINT8_T4_PACKED": (17, S8), "UINT8_T4_PACKED": (18, U8), "UINT8": (19, U8), "SINT8": (20, S8),
    "FLOAT8_E4M3": (21, E4M3), "FLOAT8_E5M2": (22, E5M2),
}  # fmt: skip
COMPONENTS = {
    "I16": (2, S16), "U16": (3, U16), "I32": (4, S32), "U32": (5, U32), "I64": (6, S64), "U64": (7, U64),
    "F16": (8, F16), "F32": (9, F32), "F64": (10, F64), "I8": (19, S8), "U8": (20, U8), "F8_E4M3FN": (21, E4M3),
    "F8_E5M2": (22, E5M2), "BFloat16": (23, BF16),
}  # fmt: skip
_ENUMERATIONS = {
    "Component": {name: number for name, (number, _) in COMPONENTS.items()},
    "MatrixUse": {"A": 0, "B": 1, "Accumulator": 2},
    "MatrixScope": {"Thread": 0, "Wave": 1, "ThreadGroup": 2},
    "MatrixLayout": {name: number for number, name in enumerate(LAYOUTS)},
    "Data": {},
}
_BUFFER_FIELDS = {
    "MatrixRef": (("Buffer", BYTE_BUFFER), ("StartOffset", U32), ("Stride", U32)),
    "VectorRef": (("Buffer", BYTE_BUFFER), ("StartOffset", U32)),
    "SizedVectorRef": (("Buf", BYTE_BUFFER), ("Offset", U32)),
    "Matrix": (("(buffer)", BYTE_BUFFER), ("(offset)", U32), ("(stride)", U32), ("(layout)", U32)),
}


class Provenance(Struct, frozen=True, eq=False):
    """Where a handle's parts were written. It makes no difference to the handle's type."""

    region: Region | None = None
    fields: tuple[Site, ...] = ()
    layout: Site | None = None
    factors: tuple[Type, ...] = ()  # Of an outer product.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Provenance)

    def __hash__(self) -> int:
        return 0


class Handle(Record, frozen=True, eq=True):
    arguments: tuple[Type | int | None, ...] = ()
    provenance: Provenance = Provenance()

    def template_arguments(self) -> tuple[TemplateArgument, ...]:
        found: list[TemplateArgument] = []
        for argument in self.arguments:
            if argument is None:
                break
            found.append(integer(argument) if isinstance(argument, int) else argument)
        return tuple(found)


def handle(name: str, fields: tuple[tuple[str, Type], ...], *arguments: Type | int | None) -> Handle:
    return Handle(name, *lay_out([(field, type, 1) for field, type in fields]), arguments)


def thread_matrix(*arguments: int | None) -> Handle:
    """Of a component type, rows, columns, a use and the scope. It holds what its `Load` was given."""
    return handle("Matrix", _BUFFER_FIELDS["Matrix"], *arguments)


def interpreted(vector: Type, interpretation: int | None) -> Handle:
    described = vectors.described(vector)
    return handle("InterpretedVector", (("Data", vector),), described.component, described.length, interpretation)


def handle_type(lo: Lowering, name: Foreign) -> Type | None:
    kind = name.name.removeprefix("RW")
    if name.arguments is None:
        enumeration = _enumeration(name.name)
        return Scalar(enumeration, "int", 32) if enumeration in _ENUMERATIONS else None
    given = types.padded(name.arguments, 5)
    numbers = list(map(types.number, given))
    if kind == "MatrixRef":
        type = handle(kind, _BUFFER_FIELDS[kind], *numbers[:4], numbers[4] or 0)
        origin = lo.unit.origins.get(given[3].expr) if isinstance(given[3], Value) else None
        if origin is not None and origin not in (known := mentions(lo, type)):
            known.append(origin)
        return replace(type, provenance=Provenance(layout=origin))
    if kind == "VectorRef":
        return handle(kind, _BUFFER_FIELDS[kind if given[1] is None else "SizedVectorRef"], *numbers[:2])
    if kind == "InterpretedVector":
        return interpreted(types.shaped(kind, given[0], numbers[1]), numbers[2])
    return thread_matrix(*numbers) if name.name == "Matrix" else None


def mentions(lo: Lowering, type: Handle) -> list[Site]:
    """Where the layout of this type is written, so far."""
    return lo.unit.layout_mentions.setdefault(type, [])


def enumerator(lo: Lowering, name: Foreign, node: Node) -> Value | None:
    *outer, word = name.path.split("::")
    for layouts in PREVIEW_LAYOUTS, POSITIONAL_LAYOUTS:
        if word in layouts:
            return vectors.layout_constant(lo, layouts.index(word), node)
    if word.startswith("DATA_TYPE_") and (component := PREVIEW_COMPONENTS.get(word.removeprefix("DATA_TYPE_"))):
        return integer(component[0])
    enumeration = _enumeration(outer[-1]) if outer else ""
    number = _ENUMERATIONS.get(enumeration, {}).get(word)
    if number is None:
        return None
    return vectors.layout_constant(lo, number, node) if enumeration == "MatrixLayout" else integer(number)


def _enumeration(name: str) -> str:
    """`ComponentType` and `ComponentEnum` are one, as are `MatrixUse` and `MatrixUseEnum`."""
    return name.removesuffix("Enum").removesuffix("Type")


def construct(lo: Lowering, type: Handle, arguments: list[Value], node: Node) -> Value | None:
    """From braces."""
    if not arguments or len(arguments) != len(type.fields) or arguments[0].type == type:
        return None
    values = [
        conversions.convert(lo, each, field.type, lo.site(node))
        for each, field in zip(arguments, type.fields, strict=True)
    ]
    sites = tuple(map(lo.site, node.named_children)) if node.type == "initializer_list" else ()
    provenance = replace(type.provenance, region=arguments[0].region, fields=sites)
    return Value(build.make([value.expr for value in values]), made(lo, type, provenance))


def made(lo: Lowering, type: Handle, provenance: Provenance) -> Handle:
    """The type of a new handle."""
    type = replace(type, provenance=provenance)
    lo.built.setdefault(type, []).append(type)
    return type


def provenance_of(lo: Lowering, type: Handle) -> Provenance:
    """A variable or a field that was assigned has lost it, but if such handles are made in one place, it is that."""
    known = {each.provenance.fields: each.provenance for each in lo.built.get(type, ()) if isinstance(each, Handle)}
    return next(iter(known.values())) if len(known) == 1 and not type.provenance.fields else type.provenance
