"""Cooperative vectors: GL_NV_cooperative_vector."""

from collections.abc import Callable
from typing import Literal

from tree_sitter import Node

from lanewise.frontends.cfamily.library import vectors
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at
from lanewise.frontends.cfamily.library.vectors import Parts, Vocabulary
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import expressions, typenames
from lanewise.frontends.glsl.types import parameters
from lanewise.ir import build, types
from lanewise.ir.build import known
from lanewise.ir.layout import Packing, array_of, vector_of
from lanewise.ir.types import Scalar, Type, Unknown
from lanewise.ir.vectors import VULKAN, VULKAN_CONVERSION, Interpretation, Layout, VectorApi
from lanewise.ir.weights import CONTENTS

_LAYOUTS = {
    f"gl_CooperativeVectorMatrixLayout{name}NV": number
    for number, name in enumerate(("RowMajor", "ColumnMajor", "InferencingOptimal", "TrainingOptimal"))
}
_COMPONENTS = {
    **{f"Float{type.bits}": (number, type) for number, type in enumerate((types.F16, types.F32, types.F64))},
    **{f"SignedInt{type.bits}": (n, type) for n, type in enumerate((types.S8, types.S16, types.S32, types.S64), 3)},
    **{f"UnsignedInt{type.bits}": (n, type) for n, type in enumerate((types.U8, types.U16, types.U32, types.U64), 7)},
    "SignedInt8Packed": (1000491000, types.S8),
    "UnsignedInt8Packed": (1000491001, types.U8),
    "FloatE4M3": (1000491002, types.E4M3),
    "FloatE5M2": (1000491003, types.E5M2),
}
_VOCABULARY = Vocabulary(
    VectorApi(dict(enumerate(zip(Layout, _LAYOUTS, strict=True))), VULKAN_CONVERSION, VULKAN),
    {number: Interpretation(type, name.endswith("Packed")) for name, (number, type) in _COMPONENTS.items()},
)


def vector_type(lo: Lowering, node: Node) -> Type:
    written = parameters(lo, node)
    if len(written) != 2:
        raise Unreadable("the parameters of `coopvecNV`")
    component, length = typenames.specified(lo, written[0]), expressions.constant(lo, written[1])
    if not isinstance(component, Scalar):
        return Unknown("coopvecNV")
    count = known(length)
    # A specialization constant's default says nothing of the real length.
    if count is None or count < 1 or build.defaults_of(length.expr):
        return array_of(component, None)
    return vector_of(component, count, Packing.SCALAR)


def constant(lo: Lowering, name: str, node: Node) -> Value | None:
    if name in _LAYOUTS:
        return vectors.layout_constant(lo, _LAYOUTS[name], node)
    component = _COMPONENTS.get(name.removeprefix("gl_ComponentType").removesuffix("NV"))
    return None if component is None else integer(component[0])


def _operation(lower: Callable[[Lowering, Node, Vocabulary, Parts], Value], roles: str) -> Intrinsic:
    return lambda lo, call: lower(lo, call.node, _VOCABULARY, vectors.parts_of(lo, call, roles.split()))


def _move(kind: Literal["load", "store"]) -> Intrinsic:
    def lower(lo: Lowering, call: Call) -> Value:
        offset, (vector, array, *_) = value_at(lo, call, 2), call.arguments
        stored = storage.reusable(lo, value_at(lo, call, 0)) if kind == "store" else None
        moved = opaque(vector.type, CONTENTS, varying=True)
        if isinstance(array, Memory):
            moved = vectors.move(lo, array, offset, vector.type, call.site, stored)
        if kind == "load":
            places.store(lo, vector, moved, lo.site(call.nodes[0]))
        return NOTHING

    return lower


_PRODUCT = "result input input_type matrix offset matrix_type {} rows columns layout transpose stride"

FUNCTIONS: dict[str, Intrinsic] = {
    "coopVecMatMulNV": _operation(vectors.product_into, _PRODUCT.format("")),
    "coopVecMatMulAddNV": _operation(vectors.product_into, _PRODUCT.format("bias bias_offset bias_type")),
    "coopVecOuterProductAccumulateNV": _operation(
        vectors.outer_product, "left right matrix offset stride layout matrix_type"
    ),
    "coopVecReduceSumAccumulateNV": _operation(vectors.vector_sum, "input matrix offset"),
    "coopVecLoadNV": _move("load"),
    "coopVecStoreNV": _move("store"),
}
