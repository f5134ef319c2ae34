"""Geometry and ordinary matrices, by the formulas of the GLSL specification."""

from collections.abc import Callable
from functools import partial, reduce

from lanewise.emulate.library.kit import Kit, element, leaves
from lanewise.emulate.numbers import Unsupported, Value, parts
from lanewise.ir.types import BOOL, Array, Scalar, Vector


def dot(kit: Kit, left: Value, right: Value) -> Value:
    return kit.total(parts(kit("*", left, right), 1))


def length(kit: Kit, vector: Value) -> Value:
    return kit("sqrt", dot(kit, vector, vector))


def cross(kit: Kit, a: Value, b: Value) -> Value:
    return kit("-", kit("*", a[1:] + a[:1], b[2:] + b[:2]), kit("*", a[2:] + a[:2], b[1:] + b[:1]))


def faceforward(kit: Kit, normal: Value, incident: Value, reference: Value) -> Value:
    return kit.choose(kit("<", dot(kit, reference, incident), 0.0), kit("same", normal), kit("negate", normal))


def reflect(kit: Kit, incident: Value, normal: Value) -> Value:
    return kit("-", incident, kit("*", kit("*", 2.0, dot(kit, normal, incident)), normal))


def refract(kit: Kit, incident: Value, normal: Value, eta: Value) -> Value:
    cosine = dot(kit, normal, incident)
    k = kit("-", 1.0, kit("*", kit("*", eta, eta), kit("-", 1.0, kit("*", cosine, cosine))))
    bent = kit("-", kit("*", eta, incident), kit("*", kit("+", kit("*", eta, cosine), kit("sqrt", k)), normal))
    return kit.choose(kit("<", k, 0.0), 0.0, bent)


def product(kit: Kit, left: Value, right: Value) -> Value:
    def times(vector: Value) -> Value:
        return kit.total(map(partial(kit, "*"), left, vector))

    is_vector = [not isinstance(each, Array) for each in kit.operands]
    if len(left) != len(right if is_vector[1] else right[0]):
        raise Unsupported("a product of matrices that do not fit each other")
    if is_vector[0]:
        return tuple([dot(kit, left, column) for column in right])
    return times(right) if is_vector[1] else tuple(map(times, right))


def determinant(kit: Kit, matrix: Value) -> Value:
    if len(matrix) == 1:
        return matrix[0][0]
    return kit.total(kit("*", number, _cofactor(kit, matrix, 0, row)) for row, number in enumerate(matrix[0]))


def inverse(kit: Kit, matrix: Value) -> Value:
    sides = range(len(matrix))
    adjugate = tuple([tuple([_cofactor(kit, matrix, row, column) for row in sides]) for column in sides])
    return kit("/", adjugate, determinant(kit, matrix))


def _cofactor(kit: Kit, matrix: Value, column: int, row: int) -> Value:
    minor = determinant(kit, [each[:row] + each[row + 1 :] for each in matrix[:column] + matrix[column + 1 :]])
    return kit("negate", minor) if (column + row) % 2 else minor


def construct(kit: Kit, *values: Value) -> Value:
    result, first = kit.result, kit.operands[0]
    given = [leaf for value, type in zip(values, kit.operands, strict=True) for leaf in leaves(value, type)]
    numbers = [kit.convert(number, type, element(result)) for number, type in given]
    if not isinstance(result, Array):
        return tuple(numbers[: result.count]) if isinstance(result, Vector) else numbers[0]
    columns, rows = result.count or 0, getattr(result.element, "count", 0)
    is_resized = len(values) == 1 and isinstance(first, Array)
    is_diagonal = len(values) == 1 and isinstance(first, Scalar)
    if not is_resized and not is_diagonal and len(numbers) < columns * rows:
        raise Unsupported("a constructor that lacks arguments")

    def at(column: int, row: int) -> Value:
        if is_resized:
            width, height = len(values[0]), len(values[0][0])
            return numbers[column * height + row] if column < width and row < height else float(column == row)
        return (numbers[0] if column == row else 0.0) if is_diagonal else numbers[column * rows + row]

    return tuple([tuple([at(column, row) for row in range(rows)]) for column in range(columns)])


def equal(kit: Kit, left: Value, right: Value) -> Value:
    ones, others = (list(leaves(*side)) for side in zip((left, right), kit.operands, strict=True))
    if [type for _, type in ones] != [type for _, type in others]:
        raise Unsupported("a comparison of values of different types")
    tests = (kit("==", one, other, type=type) for (one, type), (other, _) in zip(ones, others, strict=True))
    return reduce(partial(kit, "&", type=BOOL), tests)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{each.__name__: each for each in (dot, length, cross, faceforward, reflect, refract)},
    **{each.__name__: each for each in (product, determinant, inverse, construct, equal)},
    "distance": lambda kit, a, b: length(kit, kit("-", a, b)),
    "normalize": lambda kit, vector: kit("/", vector, length(kit, vector)),
    "transpose": lambda kit, matrix: tuple(zip(*matrix, strict=True)),
    "outerproduct": lambda kit, column, row: tuple([kit("*", column, number) for number in row]),
    "min3": lambda kit, a, b, c: kit("min", kit("min", a, b), c),
    "max3": lambda kit, a, b, c: kit("max", kit("max", a, b), c),
    "mid3": lambda kit, a, b, c: kit("max", kit("min", a, b), kit("min", kit("max", a, b), c)),
}
