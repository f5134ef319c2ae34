"""Matrix-vector operations of `dx::linalg`."""

from collections.abc import Callable

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library import vectors
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, value_at, values
from lanewise.frontends.cfamily.library.vectors import Part, Parts, Vocabulary
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import places, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Value, integer, opaque
from lanewise.frontends.hlsl import handles, matrices, tiles, types
from lanewise.frontends.hlsl.handles import Handle, Provenance
from lanewise.ir import build, weights
from lanewise.ir.types import E4M3, E5M2, F16, F32, S8, S32, U8, U32, Type, Unknown, Vector
from lanewise.ir.vectors import DIRECT3D, DIRECT3D_CONVERSION, Combination, Interpretation, Layout, VectorApi
from lanewise.ir.weights import CONTENTS

# A file that names none of these has no vector operations.
PRODUCTS = frozenset(
    {"linalg", "coopvec", "MatrixVectorMul", "MatrixMul"}
    | {f"__builtin_{name}" for name in ("MatVecMul", "MatVecMulAdd", "OuterProductAccumulate", "VectorAccumulate")}
)
_OUTER_PRODUCT_OPTIMAL = handles.LAYOUTS.index("OuterProductOptimal")


def _api(names: list[str]) -> VectorApi:
    return VectorApi(dict(enumerate(zip(Layout, names, strict=True))), DIRECT3D_CONVERSION, DIRECT3D, "dx::linalg::")


_PREVIEW = Vocabulary(
    _api(handles.PREVIEW_LAYOUTS),
    {number: Interpretation(type, "PACKED" in name) for name, (number, type) in handles.PREVIEW_COMPONENTS.items()},
)
_BUILT_IN = replace(_PREVIEW, api=replace(_PREVIEW.api, is_declared=False))
_POSITIONAL = Vocabulary(replace(_api(handles.POSITIONAL_LAYOUTS), demands=None), {})

# Tier 1 of the Direct3D 12 linear algebra specification. The bias is converted, so its type is free.
_TIER_1 = ((S8, S8, S32), (U8, U8, S32), (F32, S8, S32), (F16, F16, F16), (F16, E4M3, F16), (F16, E5M2, F16))
_SIX_LAYOUTS = (Layout.ROW_MAJOR, Layout.COLUMN_MAJOR, *[Layout.INFERENCING] * 2, *[Layout.TRAINING] * 2)
_PACKED = 1 << 8  # Added to a component type's number, for a vector whose words hold four components each.
_THREAD_SCOPE = Vocabulary(
    VectorApi(
        dict(enumerate(zip(_SIX_LAYOUTS, handles.LAYOUTS, strict=True))),
        DIRECT3D_CONVERSION,
        replace(
            DIRECT3D,
            guaranteed=tuple(
                Combination(None, Interpretation(vector, vector.bits == 8), matrix, None, result)
                for vector, matrix, result in _TIER_1
            ),
            fp8_needs_optimal=False,  # Only where the device emulates FP8.
            bias_alignment=1,  # The header reads the bias with an ordinary load.
            columns=range(4, 129),
        ),
        "dx::linalg::MatrixLayout::",
        frozenset({3, 5}),
    ),
    {
        number + packed: Interpretation(type, bool(packed))
        for number, type in handles.COMPONENTS.values()
        for packed in (0, _PACKED)
    },
)


def call(lo: Lowering, call: Call) -> Operand | None:
    owner = tiles.owner_type(lo, call)
    if isinstance(owner, Handle) and owner.name == "Matrix":
        method = {"Load": _load, "InterlockedAccumulate": _accumulate_matrix}.get(call.name)
        return method and method(lo, call, owner)
    function = None if call.receiver else _FUNCTIONS.get(call.name)
    return function and function(lo, call)


def _constant(number: object) -> Part:
    return Part(integer(number) if isinstance(number, int) else opaque(U32, "a template argument that is not known"))


def _handle_at(lo: Lowering, call: Call, number: int, name: str) -> tuple[Handle, list[Part]]:
    """Its type, and its fields."""
    value = storage.reusable(lo, value_at(lo, call, number))
    return _opened(lo, value, name, call.nodes[number])


def _opened(lo: Lowering, value: Value, name: str, node: Node) -> tuple[Handle, list[Part]]:
    type = value.type
    if not isinstance(type, Handle) or type.name != name:
        raise Unreadable(f"an argument that is not a `{name}`")
    type = replace(type, provenance=handles.provenance_of(lo, type))
    sites = [*type.provenance.fields, *[None] * len(type.fields)]
    fields = [
        places.load(lo, projections.field_at(lo, value, type, at), lo.site(node)) for at in range(len(type.fields))
    ]
    fields[0] = replace(fields[0], region=type.provenance.region)
    return type, [Part(field, site) for field, site in zip(fields, sites, strict=False)]


def _matrix_ref(lo: Lowering, call: Call, number: int) -> Parts:
    type, fields = _handle_at(lo, call, number, "MatrixRef")
    roles = words("matrix offset stride matrix_type rows columns layout transpose")
    parts = dict(zip(roles, [*fields, *map(_constant, type.arguments)], strict=True))
    parts["layout"].origin, parts["layout"].mentions = type.provenance.layout, handles.mentions(lo, type)
    return parts


def _thread_matrix(lo: Lowering, call: Call) -> Parts:
    type, fields = _handle_at(lo, call, 0, "Matrix")
    roles = words("matrix offset stride layout matrix_type rows columns")
    parts = dict(zip(roles, [*fields, *map(_constant, type.arguments)], strict=False))
    parts["layout"].origin = type.provenance.layout
    return parts


def _interpreted(lo: Lowering, call: Call) -> Parts:
    type, (data,) = _handle_at(lo, call, 1, "InterpretedVector")
    return {"input": data, "input_type": _constant(type.arguments[2])}


def _bias(lo: Lowering, call: Call) -> Parts:
    if len(call.arguments) < 3:
        return {}
    if not isinstance(call.arguments[2].type, Handle):
        vector = storage.reusable(lo, value_at(lo, call, 2))
        return {"addend": Part(vector), "bias_length": _constant(vectors.described(vector.type).length)}
    type, fields = _handle_at(lo, call, 2, "VectorRef")
    roles = words("bias bias_offset bias_type bias_length")
    return dict(zip(roles, [*fields, *map(_constant, type.arguments)], strict=True))


def _result(call: Call, matrix: Type) -> Type:
    rows = matrix.arguments[1] if isinstance(matrix, Handle) else None
    return types.shaped("vector", types.padded(call.template, 1)[0], rows if isinstance(rows, int) else None)


def _mul(lo: Lowering, call: Call) -> Value:
    parts = _matrix_ref(lo, call, 0) | _interpreted(lo, call) | _bias(lo, call)
    return vectors.product(lo, call.node, _PREVIEW, parts, _result(call, call.arguments[0].type))


def _multiply(lo: Lowering, call: Call) -> Value:
    call.need(2)
    parts = _thread_matrix(lo, call)
    given = call.arguments[1].type
    if isinstance(given, Handle):
        parts |= _interpreted(lo, call)
        number = given.arguments[-1]
        component = matrices.COMPONENTS.get(number)
        is_two_to_a_word = component is not None and component.name == "bf16"
        number = number + _PACKED if isinstance(number, int) and component and component.bits == 8 else number
        parts["input_type"] = _constant(None if is_two_to_a_word else number)
    else:
        parts["input"] = Part(storage.reusable(lo, value_at(lo, call, 1)))
        parts["input_type"] = _constant(matrices.COMPONENT_NUMBERS.get(vectors.described(given).component))
    return vectors.product(lo, call.node, _THREAD_SCOPE, parts | _bias(lo, call), _result(call, call.arguments[0].type))


def _load(lo: Lowering, call: Call, type: Handle) -> Value:
    """A thread's matrix stays in its buffer until a product reads it."""
    layout = types.padded(call.template, 1)[0]
    layout = layout if isinstance(layout, Value) else value_at(lo, call, 3)
    buffer, *fields = value_at(lo, call, 0), value_at(lo, call, 1, U32), value_at(lo, call, 2, U32), layout
    provenance = Provenance(buffer.region, tuple(map(lo.site, call.nodes[:3])), lo.unit.origins.get(layout.expr))
    return Value(build.make([buffer.expr, *[field.expr for field in fields]]), handles.made(lo, type, provenance))


def _outer_product(lo: Lowering, call: Call) -> Value:
    left, right, *_ = values(lo, call, 2)
    lengths = [vectors.described(side.type).length for side in (left, right)]
    type = handles.thread_matrix(types.number(types.padded(call.template, 1)[0]), *lengths, 2, 0)
    return opaque(replace(type, provenance=Provenance(factors=(left.type, right.type))), CONTENTS, left, right)


def _accumulate_matrix(lo: Lowering, call: Call, type: Handle) -> Value:
    parts = vectors.parts_of(lo, call, ("matrix", "offset"))
    roles = words("stride layout matrix_type rows columns")
    parts |= zip(roles, map(_constant, (0, _OUTER_PRODUCT_OPTIMAL, *type.arguments)), strict=False)
    factors = [Part(opaque(factor, CONTENTS)) for factor in type.provenance.factors]
    return vectors.outer_product(
        lo, call.node, _THREAD_SCOPE, parts | dict(zip(("left", "right"), factors, strict=False))
    )


def _accumulate_vector(lo: Lowering, call: Call) -> Value:
    """Earlier releases take the vector first."""
    call.need(3)
    roles = "input matrix offset" if isinstance(call.arguments[0].type, Vector) else "matrix offset input"
    return vectors.vector_sum(lo, call.node, _THREAD_SCOPE, vectors.parts_of(lo, call, roles.split()))


def _outer_product_accumulate(lo: Lowering, call: Call) -> Value:
    if len(call.arguments) != 3 or not isinstance(call.arguments[2].type, Handle):
        return vectors.outer_product(lo, call.node, _POSITIONAL, _positional_layout(lo, call))
    parts = vectors.parts_of(lo, call, ("left", "right")) | _matrix_ref(lo, call, 2)
    return vectors.outer_product(lo, call.node, _PREVIEW, parts)


def _positional_layout(lo: Lowering, call: Call) -> Parts:
    """No header fixes the order, so the layout is the argument that names one, or else the last."""
    call.need(1)
    named = [at for at, each in enumerate(call.arguments) if isinstance(each, Value) and each.expr in lo.unit.origins]
    roles = ["matrix" if getattr(each.type, "addressing", None) else "other" for each in call.arguments]
    roles[named[0] if named else min(len(roles) - 1, 5 if call.name == "MatrixVectorMul" else len(roles))] = "layout"
    if call.name == "MatrixVectorMul" and roles[2:] == ["matrix", "other", "other", "layout"]:
        roles[1], roles[3], roles[4] = "input", "offset", "stride"
    if call.name != "OuterProductAccumulate" and roles[0] == "other":
        roles[0] = "result"
    return vectors.parts_of(lo, call, roles)


def _positional_product(lo: Lowering, call: Call) -> Value:
    parts = _positional_layout(lo, call)
    if "result" in parts and call.is_statement:
        return vectors.product_into(lo, call.node, _POSITIONAL, parts)
    return vectors.product(lo, call.node, _POSITIONAL, parts, Unknown(""))


def _make_interpreted(lo: Lowering, call: Call) -> Value:
    vector = value_at(lo, call, 0)
    type = handles.interpreted(vector.type, types.number(types.padded(call.template, 1)[0]))
    return Value(build.make([vector.expr]), type)


def _convert(lo: Lowering, call: Call) -> Value:
    vector = value_at(lo, call, 0)
    numbers = list(map(types.number, types.padded(call.template, 2)))
    target, source = map(matrices.COMPONENTS.get, numbers)
    length, type = vectors.described(vector.type).length, Unknown("vector")
    if target is None or source is None or length is None:
        return opaque(handles.interpreted(type, numbers[0]), CONTENTS, vector)
    made, given = (32 // each.bits if each.bits == 8 or each.name == "bf16" else 1 for each in (target, source))
    data = lo.language.vector(U32 if made > 1 else target, -(-length * given // made))
    before, after = (lo.language.vector(each, length * given) for each in (source, target))
    unpacked = Value(build.bit_cast(vector.expr, vector.type, before, CONTENTS), before)
    packed = build.bit_cast(weights.fitted(unpacked, source, target), after, data, CONTENTS)
    return Value(build.make([packed]), handles.interpreted(data, numbers[0]))


def _in_order(lower: Callable[[Lowering, Node, Vocabulary, Parts], Value], roles: str) -> Intrinsic:
    def run(lo: Lowering, call: Call) -> Value:
        has_header = any("linalg" in include.header for include in lo.document.expansion.includes)
        return lower(lo, call.node, _PREVIEW if has_header else _BUILT_IN, vectors.parts_of(lo, call, roles.split()))

    return run


_BUILTIN_PRODUCT = "result _ input _ input_type matrix offset matrix_type rows columns layout transpose stride"

_FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("Mul", "MulAdd"), _mul),
    **dict.fromkeys(("Multiply", "MultiplyAdd"), _multiply),
    **dict.fromkeys(("MatrixVectorMul", "MatrixMul"), _positional_product),
    **dict.fromkeys(
        ("VectorAccumulate", "__builtin_VectorAccumulate"), _in_order(vectors.vector_sum, "input matrix offset")
    ),
    "MakeInterpretedVector": _make_interpreted,
    "Convert": _convert,
    "OuterProduct": _outer_product,
    "OuterProductAccumulate": _outer_product_accumulate,
    "InterlockedAccumulate": _accumulate_vector,
    "__builtin_MatVecMul": _in_order(vectors.product_into, _BUILTIN_PRODUCT),
    "__builtin_MatVecMulAdd": _in_order(vectors.product_into, f"{_BUILTIN_PRODUCT} bias bias_offset bias_type"),
    "__builtin_OuterProductAccumulate": _in_order(
        vectors.outer_product, "left right matrix offset matrix_type layout stride"
    ),
}
