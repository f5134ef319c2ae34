"""Shapes, uses, scopes or component types do not fit a matrix or vector operation.

## Why it matters
Compilers cannot compare sizes that specialization constants give, so the mismatch reaches the driver. The rule covers
multiply-add, reductions, transposes, conversions, component-wise arithmetic, callbacks, and the lengths and types of
cooperative vectors.

## Example
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> c;
    c = coopMatMulAdd(a, b, c);
}
```
A has 8 columns and B has 16 rows. They must be the same K:
```glsl
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> c;
    c = coopMatMulAdd(a, b, c);
}
```

## Limits
Whether a device supports a well-formed combination is for `unsupported-shape`.

## Source
GL_KHR_cooperative_matrix, GL_NV_cooperative_matrix2 and GL_EXT_cooperative_matrix_maintenance1.
"""

from collections.abc import Callable, Iterator

from lanewise.findings import Finding
from lanewise.ir.operations import REDUCE_2X2, REDUCE_COLUMN, REDUCE_ROW, HeldAs, MatrixOp
from lanewise.ir.types import Matrix, Scalar, Use
from lanewise.rules.core.grading import graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import defaults
from lanewise.rules.core.wording import sentence, shape

RULE = "matrix-type-mismatch"


def check(kernel: Kernel) -> Iterator[Finding]:
    for node in kernel.operations(HeldAs):
        held = node.subject
        assert isinstance(held, HeldAs)
        component = held.matrix.component.name
        message = f"This array holds {held.element.name}, but a matrix of {component} needs {component} or integers."
        yield graded(RULE, message, node.site.span, defaults(kernel, held.matrix.defaults))
    for node in kernel.operations(MatrixOp):
        operation = node.subject
        assert isinstance(operation, MatrixOp)
        matrices = (*operation.inputs, operation.result)
        if not operation.inputs or node not in kernel.simulation.executions:
            continue
        problems = list(_CHECKS.get(operation.kind, _same_types)(operation))
        if len({matrix.scope for matrix in matrices}) > 1:
            problems.append("the matrices have different scopes")
        if problems:
            premises = defaults(kernel, frozenset().union(*(matrix.defaults for matrix in matrices)))
            yield graded(RULE, f"{sentence('; '.join(problems))}.", node.site.span, premises)


def _multiply_add(operation: MatrixOp) -> Iterator[str]:
    a, b, c = (*operation.inputs, operation.result)[:3]
    roles = (("first", a, Use.A), ("second", b, Use.B), ("third", c, Use.ACCUMULATOR))
    for place, matrix, use in roles:
        if matrix.use not in (None, use):
            yield f"the {place} matrix has use {matrix.use}, where {use} belongs"
    if a.columns != b.rows:
        yield f"A is {shape(a)} and B is {shape(b)}: A's {a.columns} columns must equal B's {b.rows} rows"
    for sides in dict.fromkeys([shape(c), shape(operation.result)]):
        if sides != f"{a.rows}x{b.columns}":
            yield f"{shape(a)} times {shape(b)} is {a.rows}x{b.columns}, but the accumulator is {sides}"
    products = sorted({each.product for each in (a, b, c) if each.product})
    if len(products) > 1 and (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns):
        yield f"the fragments belong to different products: {' and '.join('x'.join(map(str, p)) for p in products)}"


def _reduce(operation: MatrixOp) -> Iterator[str]:
    source, result, mask = operation.inputs[0], operation.result, operation.reduce_mask
    if {source.use, result.use} != {Use.ACCUMULATOR}:
        yield "a reduction takes and gives accumulators"
    yield from _same_component(source, result)
    if operation.needs_float and source.component.kind != "float":
        yield f"this reduction takes floating-point components, not {source.component.name}"
    if mask == REDUCE_2X2 and (2 * result.rows, 2 * result.columns) != (source.rows, source.columns):
        yield f"a 2x2 reduction of {shape(source)} is {source.rows // 2}x{source.columns // 2}, not {shape(result)}"
    elif mask == REDUCE_ROW and result.rows != source.rows:
        yield f"a row reduction keeps its {source.rows} rows, but the result has {result.rows}"
    elif mask == REDUCE_COLUMN and result.columns != source.columns:
        yield f"a column reduction keeps its {source.columns} columns, but the result has {result.columns}"
    elif mask is not None and not REDUCE_ROW <= mask <= REDUCE_2X2:
        yield f"mask {mask} is none of row, column, both and 2x2"
    if _callback_differs(operation, (0, 1, 2), source.component) or len(operation.callback or "abc") != 3:
        yield f"the combining function must take two {source.component.name} and return one"


def _per_element(operation: MatrixOp) -> Iterator[str]:
    yield from _same_types(operation)
    component = operation.result.component
    if _callback_differs(operation, (0, 3), component):
        yield f"the function must take a row, a column and an {component.name}, and return an {component.name}"


def _transpose(operation: MatrixOp) -> Iterator[str]:
    source, result = operation.inputs[0], operation.result
    if (result.rows, result.columns) != (source.columns, source.rows):
        yield f"the transpose of {shape(source)} is {source.columns}x{source.rows}, not {shape(result)}"
    if operation.use_changes and (source.use, result.use) not in operation.use_changes:
        yield f"a transpose cannot turn use {source.use} into {result.use}"
    if operation.keeps_component:
        yield from _same_component(source, result)


def _convert(operation: MatrixOp) -> Iterator[str]:
    source, result = operation.inputs[0], operation.result
    if shape(source) != shape(result):
        yield f"a {shape(source)} matrix cannot be converted to {shape(result)}"
    if source.use != result.use and (source.use, result.use) not in operation.use_changes:
        yield f"a conversion cannot turn use {source.use} into {result.use} here"


def _same_types(operation: MatrixOp) -> Iterator[str]:
    wanted = _name(operation.result)
    for found in dict.fromkeys(map(_name, operation.inputs)):
        if found != wanted:
            yield f"this takes matrices of one type, but has {found} and {wanted}"


def _same_component(source: Matrix, result: Matrix) -> Iterator[str]:
    if source.component != result.component:
        yield f"the result has {result.component.name} components and the matrix {source.component.name}"


def _callback_differs(operation: MatrixOp, places: tuple[int, ...], component: Scalar) -> bool:
    types = operation.callback
    if types is None:
        return False
    return len(types) <= max(places) or any(isinstance(types[n], Scalar) and types[n] != component for n in places)


def _name(matrix: Matrix) -> str:
    return f"{shape(matrix)} {matrix.component.name} {matrix.use or ''}".rstrip()


_CHECKS: dict[str, Callable[[MatrixOp], Iterator[str]]] = {
    "multiply-add": _multiply_add,
    "reduce": _reduce,
    "per-element": _per_element,
    "transpose": _transpose,
    "convert": _convert,
}
