"""`CoopVec`. Its offsets and strides are always bytes."""

import re

from lanewise.frontends.cfamily.library import vectors
from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.library.vectors import Part, Parts, Vocabulary
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, operators, places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, integer, opaque
from lanewise.frontends.hlsl import tiles, types
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Conditional, Const, Expr
from lanewise.ir.types import (
    BOOL,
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
    Pointer,
    Type,
    Vector,
)
from lanewise.ir.vectors import VULKAN, VULKAN_CONVERSION, Interpretation, Layout, VectorApi
from lanewise.ir.weights import CONTENTS

LAYOUTS = ["RowMajor", "ColumnMajor", "InferencingOptimal", "TrainingOptimal"]
COMPONENTS = {
    "FloatE4M3": Interpretation(E4M3),
    "FloatE5M2": Interpretation(E5M2),
    **{f"Float{type.bits}": Interpretation(type) for type in (F16, F32, F64)},
    **{f"SignedInt{type.bits}": Interpretation(type) for type in (S8, S16, S32, S64)},
    "SignedInt8Packed": Interpretation(S8, packed=True),
    **{f"UnsignedInt{type.bits}": Interpretation(type) for type in (U8, U16, U32, U64)},
    "UnsignedInt8Packed": Interpretation(U8, packed=True),
}
# The source does not say which API it is compiled for. Direct3D demands all that Vulkan does of alignments, and more.
_VOCABULARY = Vocabulary(
    VectorApi(
        dict(enumerate(zip(Layout, LAYOUTS, strict=True))),
        f"{VULKAN_CONVERSION} (Direct3D: `ConvertLinearAlgebraMatrix`)",
        VULKAN,
        "CoopVecMatrixLayout::",
    ),
    dict(enumerate(COMPONENTS.values())),
)
_PRODUCT = re.compile(r"(?:coopVecM|m)atMul(?P<bias>Add)?(?:Accum)?(?P<packed>Packed)?")
_MOST_COMPARED = 32  # Components, each of which nests the expression deeper.
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}


def call(lo: Lowering, call: Call) -> Operand | None:
    owner = tiles.owner_type(lo, call)
    if match := _PRODUCT.fullmatch(call.name):
        return _product(lo, call, has_bias=bool(match["bias"]), is_packed=bool(match["packed"]))
    if isinstance(owner, Vector):
        return _method(lo, call, owner)
    if call.name.startswith("coopVecLoad"):
        call.need(1)
        length, component = types.padded(call.template, 2)
        memory = call.arguments[0].type
        element = component or innermost(getattr(memory, "target", None) or getattr(memory, "element", memory))
        return _move(lo, call, types.shaped("CoopVec", element, types.number(length)))
    if call.name == "coopVecOuterProductAccumulate":
        parts = _parts(lo, call, "left right matrix offset stride layout matrix_type")
        return vectors.outer_product(lo, call.node, _VOCABULARY, parts)
    if call.name == "coopVecReduceSumAccumulate":
        return vectors.vector_sum(lo, call.node, _VOCABULARY, _parts(lo, call, "input matrix offset"))
    return None


def _parts(lo: Lowering, call: Call, roles: str) -> Parts:
    """Pointers take no offsets."""
    listed = roles.split()
    call.need(listed.index("matrix") + 1)
    if isinstance(call.arguments[listed.index("matrix")].type, Pointer) and len(call.arguments) < len(listed):
        listed = [role for role in listed if not role.endswith("offset")]
    return vectors.parts_of(lo, call, listed)


def _product(lo: Lowering, call: Call, *, has_bias: bool, is_packed: bool) -> Value:
    columns, bias = "columns" * is_packed, "bias bias_offset bias_type" * has_bias
    parts = _parts(lo, call, f"input input_type {columns} matrix offset matrix_type {bias} layout transpose stride")
    if call.receiver is not None:
        made = vectors.product(lo, call.node, _VOCABULARY, parts, call.receiver.type)
        return tiles.change(lo, call, lambda: operators.binary(lo, "+", tiles.itself(lo, call), made, call.site))
    component, rows, length = types.padded(call.template, 3)
    if isinstance(length, Value) and not is_packed:
        parts["columns"] = Part(length)
    return vectors.product(lo, call.node, _VOCABULARY, parts, types.shaped("CoopVec", component, types.number(rows)))


def _method(lo: Lowering, call: Call, type: Vector) -> Operand | None:
    name, receiver = call.name, call.receiver
    if name.startswith("load"):
        return _move(lo, call, type)
    if name == "replicate":
        return value_at(lo, call, 0, type)
    if receiver is None:
        return None
    if name in ("fill", "copyFrom"):
        places.store(lo, receiver, value_at(lo, call, 0, type), call.site)
        return NOTHING
    if name.startswith("store"):
        return _move(lo, call, type, storage.reusable(lo, places.load(lo, receiver, call.site)))
    if name in OPERATORS:
        return operators.binary(
            lo, OPERATORS[name], places.load(lo, receiver, call.site), value_at(lo, call, 0), call.site
        )
    if name == "neg":
        return operators.unary(lo, "-", places.load(lo, receiver, call.site), call.site)
    if name in ("equals", "lessThan", "lessThanOrEquals"):
        return _compared(lo, call, name)
    return None


def _compared(lo: Lowering, call: Call, name: str) -> Value:
    """The first component that differs decides."""
    sides = [storage.reusable(lo, each) for each in (tiles.itself(lo, call), value_at(lo, call, 0))]
    if name == "equals":
        return operators.reduce(lo, "&", operators.binary(lo, "==", sides[0], sides[1], call.site), call.site)
    less, greater = (
        conversions.components(lo, operators.binary(lo, sign, sides[0], sides[1], call.site), call.site)
        for sign in "<>"
    )
    if len(less) > _MOST_COMPARED:
        return opaque(BOOL, CONTENTS, *sides)
    result: Expr = Const(int(name == "lessThanOrEquals"))
    for below, above in zip(less[::-1], greater[::-1], strict=True):
        result = Conditional(below.expr, ONE, Conditional(above.expr, ZERO, result))
    return Value(build.hidden(result, BOOL, CONTENTS), BOOL)


def _move(lo: Lowering, call: Call, type: Type, stored: Value | None = None) -> Value | None:
    call.need(1)
    start = tiles.first_element(lo, call.arguments[0], call.nodes[0])
    offset = value_at(lo, call, 1) if len(call.arguments) > 1 else integer(0)
    return None if start is None else vectors.move(lo, start, offset, type, call.site, stored)
