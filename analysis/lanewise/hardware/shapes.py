"""Which devices take a matrix type, or a multiply-add of four."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache

from msgspec.structs import replace

from lanewise.hardware.figures import Matrices, Products, Target, figures_for
from lanewise.hardware.targets import known_targets
from lanewise.ir.types import Matrix, Scope, Use

LISTED_FAMILIES = frozenset({"coopmat", "webgpu", "wmma", "mma", "rocwmma", "simdgroup"})


class Support(IntEnum):
    NO = 0
    FLEXIBLE = 1  # Only as a multiple of a shape, which the host has to enable.
    UNKNOWN = 2  # The device's list does not cover such a matrix.
    YES = 3


def supported_anywhere(matrix: Matrix) -> bool:
    """Whether some known GPU takes this type. True for an API whose devices we have no lists for."""
    lists = (listed(target, matrix.family) for target in known_targets() if not target.software)
    return matrix.family not in LISTED_FAMILIES or any(type_support(each, matrix) for each in lists if each)


def listed(target: Target, family: str) -> Matrices | None:
    return figures_for(target.matrices, family)


def type_support(matrices: Matrices, matrix: Matrix, lanes: int | None = None) -> Support:
    """`lanes` is the workgroup's size, which workgroup scope depends on. None: any size."""
    if _is_unlisted(matrices, matrix):
        return Support.UNKNOWN
    uses = [matrix.use] if matrix.use else list(Use)
    return max(
        (
            min(_support(products, matrix), best)
            for products, best in _in_scope(matrices, matrix, lanes)
            for use in uses
            if _has_component(products, use, matrix)
            for shape in map(dimensions, products.shapes)
            if _fits(products, matrix, use, shape)
        ),
        default=Support.UNKNOWN if "unmultiplied" in matrices.unlisted else Support.NO,
    )


def product_support(
    matrices: Matrices, operands: tuple[Matrix, Matrix, Matrix, Matrix], saturating: bool, lanes: int | None = None
) -> Support:
    """Whether one entry takes A, B, C and the result together."""
    if _is_unlisted(matrices, operands[0]):
        return Support.UNKNOWN
    a, b, c, result = (matrix.component.name for matrix in operands)
    uses = Use.A, Use.B, Use.ACCUMULATOR, Use.ACCUMULATOR
    return max(
        (
            min(_support(products, operands[0]), best)
            for products, best in _in_scope(matrices, operands[0], lanes)
            if a in products.a and b in (products.b or (a,)) and c in products.c and result in (products.result or (c,))
            if products.saturating == saturating or operands[0].family != "coopmat"
            for shape in map(dimensions, products.shapes)
            if all(_fits(products, matrix, use, shape) for matrix, use in zip(operands, uses, strict=True))
        ),
        default=Support.NO,
    )


def alternatives(matrices: Matrices, matrix: Matrix) -> Iterator[str]:
    """The shapes that a matrix of this use, scope and component type may have, with repeats."""
    for products in matrices.products:
        in_scope = bool(products.workgroup_lanes) == (matrix.scope is Scope.WORKGROUP)
        if not in_scope or (products.flexible and _support(products, matrix) is Support.FLEXIBLE):
            continue
        for use in [matrix.use] if matrix.use else list(Use):
            for shape in products.shapes if _has_component(products, use, matrix) else ():
                rows, columns = operand_shape(dimensions(shape), use)
                name = shape if matrix.product else f"{rows}x{columns}"
                yield f"multiples of {name}" if products.flexible else name


@cache
def dimensions(shape: str) -> tuple[int, int, int]:
    m, n, k = map(int, shape.split("x"))
    return m, n, k


def operand_shape(shape: tuple[int, int, int], use: Use) -> tuple[int, int]:
    """Rows and columns of one operand of an M x N x K product."""
    m, n, k = shape
    return {Use.A: (m, k), Use.B: (k, n), Use.ACCUMULATOR: (m, n)}[use]


def describe(matrix: Matrix) -> str:
    """As in "16x8 f16 A matrix"."""
    scope = "workgroup-scope " if matrix.scope is Scope.WORKGROUP else ""
    role = "accumulator" if matrix.use is Use.ACCUMULATOR else f"{matrix.use} matrix" if matrix.use else "matrix"
    product = f" for {'x'.join(map(str, matrix.product))}" if matrix.product else ""
    return f"{scope}{matrix.rows}x{matrix.columns} {matrix.component.name} {role}{product}"


def _has_component(products: Products, use: Use, matrix: Matrix) -> bool:
    """Signedness is a property of the multiplication, not of the type."""
    names = {Use.A: products.a, Use.B: products.b or products.a, Use.ACCUMULATOR: products.c + products.result}[use]
    component = matrix.component
    spellings = (
        {component.name} if component.kind == "float" else {component.name, *(f"{s}{component.bits}" for s in "su")}
    )
    return not spellings.isdisjoint(names)


def _is_unlisted(matrices: Matrices, matrix: Matrix) -> bool:
    return matrix.scope is Scope.WORKGROUP and "workgroup-scope" in matrices.unlisted


def _in_scope(matrices: Matrices, matrix: Matrix, lanes: int | None) -> Iterator[tuple[Products, Support]]:
    """Each with the most that it can show."""
    too_large = matrices.max_dimension is not None and max(matrix.rows, matrix.columns) > matrices.max_dimension
    for products in matrices.products:
        if bool(products.workgroup_lanes) != (matrix.scope is Scope.WORKGROUP) or (products.flexible and too_large):
            continue
        if not products.workgroup_lanes or lanes is None or lanes in products.workgroup_lanes:
            yield products, Support.YES
            if "flexible" in matrices.unlisted and not too_large:
                yield replace(products, flexible=True), Support.UNKNOWN


def _fits(products: Products, matrix: Matrix, use: Use, shape: tuple[int, int, int]) -> bool:
    rows, columns = operand_shape(shape, use)
    if products.flexible:
        return min(matrix.rows, matrix.columns) > 0 and matrix.rows % rows == 0 and matrix.columns % columns == 0
    return (matrix.rows, matrix.columns) == (rows, columns) and matrix.product in (None, shape)


def _support(products: Products, matrix: Matrix) -> Support:
    asked_for = matrix.flexible or matrix.scope is Scope.WORKGROUP
    return Support.FLEXIBLE if products.flexible and not asked_for else Support.YES
