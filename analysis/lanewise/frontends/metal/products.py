"""`mpp::tensor_ops::matmul2d`. A cooperative tensor is a matrix, and moves through a tensor layout that clips."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.library.between_lanes import share_out
from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values import conversions, matrices, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Special, Value, ValueArray, integer
from lanewise.frontends.metal import tensors, types
from lanewise.frontends.metal.matrices import filled
from lanewise.frontends.metal.tensors import DYNAMIC, Parts
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.layout import lay_out
from lanewise.ir.nodes import Alignment, Const, Expr, Make, Operation, TensorOp, TensorTile
from lanewise.ir.operations import MatrixOp
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S32, U32, Matrix, Record, Scalar, Scope, Type, Unknown, Use
from lanewise.ir.walk import walk

FAMILY = "matmul2d"
CONSTANTS = {"multiply": 0, "multiply_accumulate": 1}
_FIELDS = "m", "n", "k", "transpose_left", "transpose_right", "relaxed_precision", "matmul_mode"
DESCRIPTOR = Record("matmul2d_descriptor", *lay_out((name, S32, 1) for name in _FIELDS))
_STEP = 32  # Of a sum whose length the tensors give.
_SIMD_LANES = 32
_CLIPPING = Const(1)  # The clamp mode in which a load outside gives 0, and a store is dropped.
_USES = {"left_input": Use.A, "right_input": Use.B, "destination": Use.ACCUMULATOR}


class Multiplication(Struct, frozen=True):
    m: int
    n: int
    k: int | None
    transposes: tuple[bool, bool]
    accumulates: bool
    groups: int  # The SIMD-groups that work together. 0: each thread alone.


class Cooperative(Matrix, frozen=True):
    groups: int = 1
    is_transposed: bool = False  # In a tensor.


def built_in_type(name: Foreign) -> Type | None:
    match name.name, name.arguments:
        case "matmul2d_descriptor", None:
            return DESCRIPTOR
        case "mode", None if name.owner is not None:
            return S32
        case "execution_thread" | "execution_simdgroup", None:
            return Special("execution", arguments=(int(name.name == "execution_simdgroup"),))
        case "execution_simdgroups", (count,) if (types.number(count) or 0) > 0:
            return Special("execution", arguments=(types.number(count),))
        case "matmul2d", (Value(Const(tuple(numbers))), Special(arguments=(int(groups),))):
            m, n, k, left, right, _, mode = (each if isinstance(each, int) else 0 for each in numbers)
            product = Multiplication(m, n, k if k > 0 else None, (bool(left), bool(right)), bool(mode), groups)
            return Special(FAMILY, arguments=(product,)) if m > 0 and n > 0 else Unknown(name.path)
    return None


def descriptor(lo: Lowering, arguments: list[Value], site: Site) -> Value:
    given = [conversions.convert(lo, each, S32, site) for each in arguments[: len(_FIELDS)]]
    return conversions.aggregate(DESCRIPTOR, [*given, integer(DYNAMIC)] if len(given) == 2 else given)


def lanes_needed(program: Program) -> int | None:
    """A product of several SIMD-groups is undefined unless the threadgroup has just so many."""
    subjects = (node.subject for node in walk(program.body) if isinstance(node, Operation))
    results = (each.result for each in subjects if isinstance(each, MatrixOp))
    return next(
        (each.groups * _SIMD_LANES for each in results if isinstance(each, Cooperative) and each.groups > 1), None
    )


def method(lo: Lowering, call: Call, product: Multiplication) -> Operand | None:
    if call.name == "run":
        return _run(lo, call, product)
    use = _USES.get(call.name.removeprefix("get_").removesuffix("_cooperative_tensor"))
    if use is None or not call.template or call.arguments or (use is not Use.ACCUMULATOR and product.k is None):
        return None
    component = _component(call.template[min(list(_USES.values()).index(use), len(call.template) - 1)])
    # ggml adds to a new one, so it starts as zeros.
    return filled(lo, _matrix(product, use, component), integer(0), call.site)


def _component(type: TemplateArgument) -> Scalar:
    found = type.element if isinstance(type, tensors.Tensor) else type.component if isinstance(type, Matrix) else type
    if not isinstance(found, Scalar):
        raise Unreadable("a tensor of a type that is not known")
    return found


def _matrix(product: Multiplication, use: Use, component: Scalar) -> Cooperative:
    m, n, k = product.m, product.n, product.k or _STEP
    rows, columns = {Use.A: (m, k), Use.B: (k, n), Use.ACCUMULATOR: (m, n)}[use]
    is_transposed = use is not Use.ACCUMULATOR and product.transposes[use is Use.B]
    scope = Scope(min(product.groups, Scope.WORKGROUP))
    return Cooperative(component, scope, rows, columns, use, FAMILY, groups=product.groups, is_transposed=is_transposed)


def _run(lo: Lowering, call: Call, product: Multiplication) -> Value:
    """Edges are checked against the tensors' extents, but a K in the descriptor is taken on trust."""
    call.need(3)
    given = [storage.pin(lo, each) for each in call.arguments[:3]]
    a, b, c = (
        each.type if isinstance(each.type, Cooperative) else _matrix(product, use, _component(each.type))
        for each, use in zip(given, _USES.values(), strict=True)
    )
    left, right, output = (
        None if isinstance(each.type, Matrix) else tensors.parts_of(lo, each, call.site) for each in given
    )
    if not product.accumulates:
        first = filled(lo, c, integer(0), call.site)
    else:
        first = _move(lo, "load", output, c, call.site) if output else places.load(lo, given[2], call.site)
    total = storage.temporary(lo, c, first.expr)
    inner = int(a.is_transposed), int(not b.is_transposed)

    def step(start: Expr, length: Expr) -> None:
        factors = [
            _move(lo, "load", _along(lo, parts, axis, start, length), matrix, lo.site(node))
            if parts
            else places.load(lo, operand, call.site)
            for parts, axis, matrix, operand, node in zip((left, right), inner, (a, b), given, call.nodes, strict=False)
        ]
        summed = matrices.multiply_add(lo, call.site, [*factors, places.load(lo, total, call.site)], c)
        places.store(lo, total, summed, call.site)

    if product.k is not None:
        step(ZERO, Const(product.k))
    elif left is None:
        raise Unreadable("a product whose length is not known")
    else:
        length = left.extents[inner[0]]
        count = build.convert(build.binary("max", S32, length, ZERO), S32, U32)
        share_out(lo, count, ZERO, Const(_STEP), lambda at: step(build.convert(at.expr, U32, S32), length), call.node)
    result = places.load(lo, total, call.site)
    if output is None:
        places.store(lo, given[2], result, call.site)
    else:
        _move(lo, "store", output, c, lo.site(call.nodes[2]), result.expr)
    return NOTHING


def _along(lo: Lowering, parts: Parts, axis: int, start: Expr, length: Expr) -> Parts:
    """What is left of a sum of this length."""
    extents = [build.binary("-", S32, length, start) if at == axis else each for at, each in enumerate(parts.extents)]
    return replace(parts, data=parts.moved(lo, [ZERO, start] if axis else [start]), extents=extents)


def _move(
    lo: Lowering, kind: Literal["load", "store"], parts: Parts, matrix: Cooperative, site: Site, new: Expr | None = None
) -> Value:
    start = pointers.dereference(lo, storage.held(lo, parts.data))
    if not isinstance(start, Memory) or len(parts.extents) != 2 or parts.type.element != matrix.component:
        raise Unreadable("this use of a tensor")
    spans = [Const(matrix.rows), Const(matrix.columns)][:: -1 if matrix.is_transposed else 1]
    sizes = [build.convert(build.binary("max", S32, each, ZERO), S32, U32) for each in parts.extents[::-1]]
    sizes = [build.binary("min", U32, size, span) for size, span in zip(sizes, spans, strict=True)]
    layout = TensorOp("dimension", (TensorOp("create_layout", (Const(2), _CLIPPING)), *sizes))
    layout = TensorOp("stride", (layout, *[build.convert(each, S32, U32) for each in parts.strides[::-1]]))
    layout = TensorOp("slice", (layout, ZERO, spans[0], ZERO, spans[1]))
    view = TensorOp("create_view", (Const(2), ZERO, ONE, ZERO)) if matrix.is_transposed else None
    alignment = Alignment(matrix.component.size, "a tensor")
    return Value(matrices.move(lo, kind, start, TensorTile(matrix, layout, view), alignment, site, new), matrix)


def cooperative_method(lo: Lowering, call: Call, holder: Operand, matrix: Cooperative) -> Operand | None:
    lanes = max(matrix.groups * _SIMD_LANES, 1)
    match call.name:
        case "load" | "store":
            call.need(1)
            parts = tensors.parts_of(lo, call.arguments[0], call.site)
            if call.name == "store":
                _move(lo, "store", parts, matrix, call.site, places.load(lo, holder, call.site).expr)
            else:
                places.store(lo, holder, _move(lo, "load", parts, matrix, call.site), call.site)
            return NOTHING
        case "get_capacity":
            return integer(-(-matrix.rows * matrix.columns // lanes))
        case "is_valid_element" | "get_mask" if matrix.rows * matrix.columns % lanes == 0:
            return integer(1, BOOL)
        case "get_multidimensional_index":
            cell = matrices.coordinate(matrix, value_at(lo, call, 0, S32), types.vector(U32, 2))
            indices = [build.convert(each.expr, U32, S32) for each in conversions.components(lo, cell, call.site)]
            return Value(Make(tuple(indices[:: 1 if matrix.is_transposed else -1])), ValueArray(S32, 2, S32.size))
    return None
