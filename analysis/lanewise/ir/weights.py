"""What the operations on cooperative vectors compute, as accesses to their buffers and functions of what those give."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from lanewise.ir import build
from lanewise.ir.arithmetic import bounds
from lanewise.ir.build import ZERO, Typed
from lanewise.ir.functions import Halt, VectorProduct
from lanewise.ir.layout import Packing, vector_of
from lanewise.ir.nodes import Access, Conditional, Const, Evaluate, Expr, Opaque, Stmt
from lanewise.ir.sites import Site
from lanewise.ir.types import F32, S64, U32, VOID, Scalar, Type, Vector
from lanewise.ir.vectors import CooperativeVector, Layout, OuterProduct, Product, VectorApi, VectorSum

CONTENTS = "the contents of a cooperative vector"
OPTIMAL = "a matrix in an optimal layout, which only the driver knows"
_UNFIT = "a vector operation whose types or sizes are not known, or do not fit"

# Makes an access, so many bytes (an S64) after the start of a matrix or a vector.
Reach: TypeAlias = Callable[[Literal["load", "atomic"], Expr, Type], Access]


def product(
    subject: Product, input: Expr, matrix: Reach, stride: Expr, layout: Expr, bias: Reach | Typed | None
) -> Expr:
    """The input, the stride and the layout must have no effects. A bias is in memory, or is a value."""
    weight, result, vector = subject.weights.component, _vector(subject.result), _interpreted(subject, input)
    given, unfit = vector and vector.type, Opaque((input,), _UNFIT, varying=True)
    if weight is None or result is None or vector is None or not isinstance(given, Vector):
        return unfit
    if subject.weights.rows not in (None, result.count) or (weight.kind == "float") != (given.element.kind == "float"):
        return unfit

    def by(column_major: bool) -> Expr:
        count, length = (given.count, result.count) if column_major else (result.count, given.count)
        lines = [_load(matrix, _line(stride, number), weight, length) for number in range(count)]
        addend = [] if bias is None else [_bias(subject, bias, result.count)]
        types = weight, given.element, *[getattr(each.type, "element", weight) for each in addend]
        operands = build.make([line.expr for line in lines]), vector.expr, *[each.expr for each in addend]
        function = VectorProduct(types, given.count, column_major)
        return build.computed(function, result, *operands, cause=CONTENTS, varying=True)

    found: Expr = Opaque((input,), OPTIMAL, varying=True)
    for number, column_major in () if subject.weights.transposed else _plain_layouts(subject.api, layout):
        found = (
            by(column_major) if isinstance(layout, Const) else Conditional(_is(layout, number), by(column_major), found)
        )
    return found


def outer_product(
    subject: OuterProduct, left: Expr, right: Expr, matrix: Reach, stride: Expr, layout: Expr, site: Site
) -> list[Stmt]:
    """No operand may have effects."""
    plain = _plain_layouts(subject.api, layout) if isinstance(layout, Const) else []
    rows, columns, weight = _vector(subject.left), _vector(subject.right), subject.weights.component
    if not plain or rows is None or columns is None or weight is None:
        return [_halt(_UNFIT if plain else OPTIMAL, site)]
    sides = [
        (build.convert(left, rows.element, weight), rows),
        (build.convert(right, columns.element, weight), columns),
    ]
    (outer, lines), (inner, line) = sides[::-1] if plain[0][1] else sides
    terms = (build.maths("*", weight, build.extract(outer, Const(at)), inner) for at in range(lines.count))
    return [_add(matrix, _line(stride, at), weight, line.count, term) for at, term in enumerate(terms)]


def vector_sum(subject: VectorSum, vector: Expr, target: Reach, site: Site) -> list[Stmt]:
    type = _vector(subject.vector)
    if type is None:
        return [_halt(_UNFIT, site)]
    return [_add(target, ZERO, type.element, type.count, vector)]


def fitted(value: Typed, source: Scalar, target: Scalar) -> Expr:
    """Converted as these APIs do, and not as a cast does: to the nearest number that the target has, ties to even."""
    return build.convert(nearest(value, source, target), source, target)


def nearest(value: Typed, source: Scalar, target: Scalar) -> Expr:
    """Still of the source's type, so that a cast then does as `fitted`."""
    if source == target or (target.kind == "float" and target.bits > 8):
        return value.expr
    if target.kind == "float":
        return build.called("saturated", target, value.type, [value], CONTENTS)
    low, high = bounds(target)
    if source.kind == "float":
        return build.maths("rint", source, value.expr)  # The cast saturates.
    least, most = Const(max(low, bounds(source)[0])), Const(min(high, bounds(source)[1]))
    return build.maths("min", source, build.maths("max", source, value.expr, least), most)


def _vector(vector: CooperativeVector) -> Vector | None:
    return vector_of(vector.component, vector.length, Packing.SCALAR) if vector.component and vector.length else None


def _interpreted(subject: Product, input: Expr) -> Typed | None:
    """The K numbers that the matrix is multiplied by."""
    source, reading = _vector(subject.input), subject.interpretation
    if source is None or reading is None:
        return None
    held = source.size // reading.component.size if reading.packed else source.count
    count = subject.weights.columns or held
    type = vector_of(reading.component, count, Packing.SCALAR)
    if reading.packed:
        is_words = source.element.kind != "float"
        return Typed(build.bit_cast(input, source, type, CONTENTS), type) if 0 < count <= held and is_words else None
    return Typed(fitted(Typed(input, source), source.element, reading.component), type) if count == held else None


def _bias(subject: Product, bias: Reach | Typed, count: int) -> Typed:
    component = subject.bias.component if subject.bias else None
    if isinstance(bias, Typed) and getattr(bias.type, "count", None) == count and isinstance(bias.type, Vector):
        return bias
    if isinstance(bias, Typed) or component is None:
        return Typed(Opaque((), _UNFIT), vector_of(F32, count, Packing.SCALAR))
    return _load(bias, ZERO, component, count)


def _plain_layouts(api: VectorApi, layout: Expr) -> list[tuple[int, bool]]:
    """Those that it may be, by number, with whether each is column-major."""
    return [
        (number, each is Layout.COLUMN_MAJOR)
        for number, (each, _) in api.layouts.items()
        if not each.optimal and (not isinstance(layout, Const) or layout.value == number)
    ]


def _is(layout: Expr, number: int) -> Expr:
    return build.binary("==", U32, layout, Const(number))


def _line(stride: Expr, number: int) -> Expr:
    return build.binary("*", S64, build.convert(stride, U32, S64), Const(number))


def _load(reach: Reach, offset: Expr, component: Scalar, count: int) -> Typed:
    access = reach("load", offset, vector_of(component, count, Packing.SCALAR))
    access.any_lane = True
    return Typed(access, access.type)


def _add(reach: Reach, offset: Expr, component: Scalar, count: int, value: Expr) -> Stmt:
    access = reach("atomic", offset, vector_of(component, count, Packing.SCALAR))
    access.value, access.operator, access.any_lane = value, "+", True
    return Evaluate(access)


def _halt(what: str, site: Site) -> Stmt:
    return Evaluate(build.computed(Halt(f"it cannot follow {what}", site), VOID))
