"""GLSL's built-in types."""

import re

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Columns, Special
from lanewise.frontends.cfamily.walkers import expressions, typenames
from lanewise.ir import build, types
from lanewise.ir.build import known
from lanewise.ir.layout import Packing, vector_of
from lanewise.ir.types import Matrix, Scalar, Scope, Type, Unknown, Use

TENSOR_LAYOUT = Special("tensorLayoutNV")
TENSOR_VIEW = Special("tensorViewNV")
SCOPES = {2: Scope.WORKGROUP, 3: Scope.SUBGROUP}

MAX_COMPONENTS = 1024
_USES = {0: Use.A, 1: Use.B, 2: Use.ACCUMULATOR}
_NV_KINDS = {"fcoopmatNV": "float", "icoopmatNV": "int", "ucoopmatNV": "uint"}
_HANDLE = re.compile(
    r"(f16|[iu](64)?)?(sampler|image|texture|subpassInput)\w*|accelerationStructure\w+|rayQueryEXT|atomic_uint|tensorARM"
)

# A scalar type's name, and the prefix of its vectors and matrices.
_FAMILIES = (
    ("bool", "b", types.BOOL),
    ("int", "i", types.S32),
    ("uint", "u", types.U32),
    ("float", "", types.F32),
    ("double", "d", types.F64),
    *((f"int{type.bits}_t", f"i{type.bits}", type) for type in (types.S8, types.S16, types.S32, types.S64)),
    *((f"uint{type.bits}_t", f"u{type.bits}", type) for type in (types.U8, types.U16, types.U32, types.U64)),
    *((f"float{type.bits}_t", f"f{type.bits}", type) for type in (types.F16, types.F32, types.F64)),
    ("bfloat16_t", "bf16", types.BF16),
    ("floate4m3_t", "fe4m3", types.E4M3),
    ("floate5m2_t", "fe5m2", types.E5M2),
)


def matrix_of(element: Scalar, columns: int, rows: int) -> Columns:
    column = vector_of(element, rows, Packing.STD430)
    return Columns(column, columns, column.alignment)


def _plain_types() -> dict[str, Type]:
    table: dict[str, Type] = {TENSOR_LAYOUT.name: TENSOR_LAYOUT, TENSOR_VIEW.name: TENSOR_VIEW}
    for name, prefix, scalar in _FAMILIES:
        table[name] = scalar
        for rows in (2, 3, 4):
            table[f"{prefix}vec{rows}"] = vector_of(scalar, rows, Packing.STD430)
            if scalar in (types.F16, types.F32, types.F64):
                table |= {f"{prefix}mat{count}x{rows}": matrix_of(scalar, count, rows) for count in (2, 3, 4)}
                table[f"{prefix}mat{rows}"] = table[f"{prefix}mat{rows}x{rows}"]
    return table


PLAIN_TYPES = _plain_types()


def built_in(lo: Lowering, name: str, node: Node) -> Type | None:
    if name in PLAIN_TYPES:
        return PLAIN_TYPES[name]
    if name == "coopmat" or name in _NV_KINDS:
        return _matrix(lo, name, node)
    if name == "vector" and len(written := parameters(lo, node)) == 2:
        element, count = typenames.specified(lo, written[0]), known(expressions.constant(lo, written[1]))
        if not isinstance(element, Scalar) or count is None or not 0 < count <= MAX_COMPONENTS:
            return Unknown(name)
        return vector_of(element, count, Packing.STD430 if count <= 4 else Packing.SCALAR)
    if re.fullmatch(r"floate2m1_t|fe2m1vec[234]", name):
        return Unknown(name)
    return Special(name) if _HANDLE.fullmatch(name) else None


def parameters(lo: Lowering, node: Node) -> list[Node]:
    """What stands in the angle brackets after a type's name."""
    return next(iter(lo.document.lifted(node, "<")), [])


def _matrix(lo: Lowering, name: str, node: Node) -> Type:
    written = parameters(lo, node)
    if len(written) != 4 + (name == "coopmat"):
        raise Unreadable(f"the parameters of `{name}`")
    constants = [expressions.constant(lo, item) for item in written[1:]]
    scope, rows, columns, *use = (known(constant) for constant in constants)
    if name == "coopmat":
        component: Type | None = typenames.specified(lo, written[0])
    else:
        wanted = _NV_KINDS[name], known(expressions.constant(lo, written[0]))
        component = next((type for _, _, type in _FAMILIES if (type.kind, type.bits) == wanted), None)
    if not isinstance(component, Scalar) or scope is None or rows is None or columns is None or None in use:
        return Unknown(name)
    if scope not in SCOPES or (use and use[0] not in _USES):
        raise Unreadable(f"a `{name}` with a scope or a use that Vulkan does not have")
    return Matrix(
        component,
        SCOPES[scope],
        rows,
        columns,
        _USES[use[0] or 0] if use else None,
        flexible="GL_NV_cooperative_matrix2" in extensions(lo),
        defaults=build.defaults_of(*[constant.expr for constant in constants]),
    )


def extensions(lo: Lowering) -> set[str]:
    """Those that the file enables."""
    requests = [
        directive.text.partition(":")
        for directive in lo.document.expansion.directives
        if directive.keyword == "extension"
    ]
    return {name.strip() for name, _, behaviour in requests if behaviour.strip() != "disable"}
