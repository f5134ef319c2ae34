"""Cooperative vectors. Their offsets count bytes, and their operands are used again, so are evaluated first."""

from typing import Any, Literal

from msgspec.structs import replace

from lanewise.frontends.spirv.computation import cast, read_as, scalar
from lanewise.frontends.spirv.grammar import Op, enumerant_name, enumerants
from lanewise.frontends.spirv.lower import places
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Step, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir import types, vectors, weights
from lanewise.ir.build import NO_DEFAULTS, Typed
from lanewise.ir.nodes import FLOAT, Access, Alignment, Evaluate, Expr, Opaque, Region, Variable
from lanewise.ir.types import S64, U8, U32, Array, Scalar, Type, Vector
from lanewise.ir.vectors import CooperativeVector, Interpretation, Layout, Placed, Weights

_LAYOUTS = {
    "RowMajorNV": Layout.ROW_MAJOR,
    "ColumnMajorNV": Layout.COLUMN_MAJOR,
    "InferencingOptimalNV": Layout.INFERENCING,
    "TrainingOptimalNV": Layout.TRAINING,
}
_API = vectors.VectorApi(
    {enumerants("CooperativeVectorMatrixLayout")[name]: (layout, name) for name, layout in _LAYOUTS.items()},
    vectors.VULKAN_CONVERSION,
    vectors.VULKAN,
)
_SCALARS = {
    **{f"Float{each.bits}": each for each in (types.F16, types.F32, types.F64)},
    **{f"SignedInt{each.bits}": each for each in (types.S8, types.S16, types.S32, types.S64)},
    **{f"UnsignedInt{each.bits}": each for each in (types.U8, types.U16, types.U32, types.U64)},
    "FloatE4M3": types.E4M3,
    "FloatE5M2": types.E5M2,
}
_BYTES = Array(U8, None, 1)
_NO_STRIDE = Opaque((), "a stride that is not given")


def _access(lo: Lowering, operands: list[Any]) -> None:
    loads = bool(lo.instruction.result)
    start, vector = places.place(lo, operands[0]), _vector(lo, lo.instruction.result or operands[2])
    if isinstance(start.root, (Variable, Typed)) or vector.component is None or vector.length is None:
        return
    step = Step(_unsigned(lo, operands[1]), _BYTES)
    type = Vector(vector.component, vector.length, vector.component.size * vector.length, vector.component.size)
    start = replace(start, steps=(*start.steps, step))
    access = places.access(lo, "load" if loads else "store", start, type, is_start=True)
    access.alignment = Alignment(vectors.VULKAN_VECTOR_ALIGNMENT, "Vulkan")
    access.value = None if loads else places.value(lo, operands[2]).expr
    if loads and _is_launched(lo):
        lo.define_now(access)
    else:
        lo.out.append(Evaluate(access))
        _result(lo)


def _multiply(lo: Lowering, operands: list[Any]) -> None:
    lo.flush()
    has_bias = lo.instruction.opcode == Op.CooperativeVectorMatrixMulAddNV
    vector, interpretation, matrix, offset, matrix_interpretation = operands[:5]
    m, k, layout, transposed, *rest = operands[8 if has_bias else 5 :]
    bias = Placed(region=_region(lo, operands[5]), interpretation=_read_as(lo, operands[7])) if has_bias else None
    product = vectors.Product(
        api=_API,
        weights=Weights(
            region=_region(lo, matrix),
            interpretation=_read_as(lo, matrix_interpretation),
            rows=places.number(lo, m),
            columns=places.number(lo, k),
            transposed=bool(places.number(lo, transposed)),
        ),
        input=_vector(lo, vector),
        interpretation=_read_as(lo, interpretation),
        result=_vector(lo, lo.instruction.result),
        bias=bias,
        defaults=_defaults(lo, operands),
    )
    _operation(lo, product, offset, rest[0] if rest else None, layout, *operands[6:7] if has_bias else ())
    if not _is_launched(lo):
        return _result(lo)
    stride, start = _stride(lo, rest), _reach(lo, operands[5], operands[6]) if has_bias else None
    input, reach = _held(lo, vector), _reach(lo, matrix, offset)
    made = weights.product(product, input, reach, stride, _unsigned(lo, layout).expr, start)
    return lo.define_now(made)


def _outer_product(lo: Lowering, operands: list[Any]) -> None:
    lo.flush()
    matrix, offset, left, right, layout, interpretation, *stride = operands
    subject = vectors.OuterProduct(
        api=_API,
        weights=Weights(region=_region(lo, matrix), interpretation=_read_as(lo, interpretation)),
        left=_vector(lo, left),
        right=_vector(lo, right),
        defaults=_defaults(lo, operands),
    )
    _operation(lo, subject, offset, stride[0] if stride else None, layout)
    if _is_launched(lo):
        reach, arrangement = _reach(lo, matrix, offset), (_stride(lo, stride), _unsigned(lo, layout).expr)
        lo.out += weights.outer_product(subject, _held(lo, left), _held(lo, right), reach, *arrangement, lo.site)


def _sum(lo: Lowering, operands: list[Any]) -> None:
    lo.flush()
    target = Placed(region=_region(lo, operands[0]))
    subject = vectors.VectorSum(api=_API, target=target, vector=_vector(lo, operands[2]))
    _operation(lo, subject, operands[1])
    if _is_launched(lo):
        lo.out += weights.vector_sum(subject, _held(lo, operands[2]), _reach(lo, operands[0], operands[1]), lo.site)


def _is_launched(lo: Lowering) -> bool:
    """Which entry point a launch is for is not told until the body is lowered."""
    return lo.unit.descriptions.has_grid


def _reach(lo: Lowering, pointer: Id, offset: Id) -> weights.Reach:
    start = places.place(lo, pointer)

    def reach(kind: Literal["load", "atomic"], step: Expr, type: Type) -> Access:
        steps = Step(_unsigned(lo, offset), _BYTES), Step(Typed(step, S64), _BYTES)
        return places.access(lo, kind, replace(start, steps=(*start.steps, *steps)), type, is_start=True)

    return reach


def _stride(lo: Lowering, given: list[Id]) -> Expr:
    return cast(_unsigned(lo, given[0]), U32) if given else _NO_STRIDE


def _held(lo: Lowering, vector: Id) -> Expr:
    return places.value(lo, vector).expr


def _operation(lo: Lowering, subject: vectors.VectorOp, *slots: Id | None) -> None:
    """What validation has faulted is not given to the rules, which would say the same again."""
    if lo.instruction not in lo.unit.faulty:
        exprs: list[Expr] = [_unsigned(lo, id).expr if id else _NO_STRIDE for id in slots]
        lo.operation(lo.site, subject, *exprs)


def _result(lo: Lowering) -> None:
    if lo.instruction.result:
        lo.define(lo.instruction.result, Typed(varying(FLOAT), lo.type))


def _unsigned(lo: Lowering, id: Id) -> Typed:
    value = places.value(lo, id)
    type = read_as(scalar(value.type), "uint")
    return Typed(cast(value, type), type)


def _vector(lo: Lowering, value: Id) -> CooperativeVector:
    declaration = lo.module.type_of(value)
    if declaration.opcode != Op.TypeVectorIdEXT:
        return CooperativeVector(None, None)
    component, length = lo.declarations.type(declaration.operands[0]), lo.declarations.number(declaration.operands[1])
    return CooperativeVector(
        component if isinstance(component, Scalar) else None, length.value if length and length.value > 0 else None
    )


def _region(lo: Lowering, pointer: Id) -> Region | None:
    root = places.place(lo, pointer).root
    return root if isinstance(root, Region) else None


def _read_as(lo: Lowering, id: Id) -> Interpretation | None:
    number = lo.declarations.number(id)
    name = enumerant_name("ComponentType", number.value).removesuffix("NV") if number else ""
    component = _SCALARS.get(name.removesuffix("Packed"))
    return Interpretation(component, name.endswith("Packed")) if component else None


def _defaults(lo: Lowering, operands: list[Any]) -> frozenset[str]:
    return NO_DEFAULTS.union(*[number.defaults for id in operands if (number := lo.declarations.number(id))])


HANDLERS: dict[int, Handler] = {
    Op.CooperativeVectorLoadNV: _access,
    Op.CooperativeVectorStoreNV: _access,
    Op.CooperativeVectorMatrixMulNV: _multiply,
    Op.CooperativeVectorMatrixMulAddNV: _multiply,
    Op.CooperativeVectorOuterProductAccumulateNV: _outer_product,
    Op.CooperativeVectorReduceSumAccumulateNV: _sum,
}
