"""Where specialization constants shape a matrix product, the host takes them from the device's list. So do we."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.engine.analysis import Variant
from lanewise.findings import Finding, Severity
from lanewise.frontends.translation import Translation
from lanewise.hardware import shapes
from lanewise.hardware.figures import Matrices
from lanewise.ir.nodes import Operation
from lanewise.ir.operations import MatrixOp
from lanewise.ir.walk import walk
from lanewise.rules.core.grading import Avoidable, regraded

MAX_SHAPES = 12


def with_listed_shapes(variant: Variant, lower: Callable[[Settings], Variant]) -> list[Variant]:
    """The variant, and one for each other shape that its target has. Defaults that no device has give way."""
    settings = variant.settings
    if settings.target is None or settings.matrix_shape is not None:
        return [variant]
    products = _open_products(variant.translation)
    matrices = products and shapes.listed(settings.target, products[0].result.family)
    if not matrices:
        return [variant]
    names = sorted({name for each in products for matrix in each.inputs for name in matrix.defaults})
    # Small odd sizes tell which side follows which constant, and leave no loop over tiles without trips.
    probes = {3 + 2 * number: name for number, name in enumerate(names)}
    probed = lower(replace(settings, values=settings.values | {name: str(size) for size, name in probes.items()}))
    shaped = [each for each in _products(probed.translation) if not probes.keys().isdisjoint(_sides(each))]
    defaults = set(map(_sides, products))
    others = [
        lower(_with_shape(settings, shape, values))
        for shape, values in _fitting(matrices, shaped, probes)
        if shapes.dimensions(shape) not in defaults
    ][:MAX_SHAPES]
    is_placeholder = not all(shapes.supported_anywhere(matrix) for each in products for matrix in each.inputs)
    own = replace(variant, settings=replace(settings, matrix_shape=""))
    return others if others and is_placeholder else [own, *others]


def under_shape(finding: Finding, settings: Settings) -> Finding:
    if not (settings.matrix_shape and settings.target) or finding.severity is Severity.HINT:
        return finding
    return regraded(finding, [Avoidable(f"This takes the shape {settings.matrix_shape} of `{settings.target.name}`.")])


def _open_products(translation: Translation) -> list[MatrixOp]:
    if not any(program.defaults for program in translation.programs):
        return []
    return [each for each in _products(translation) if any(matrix.defaults for matrix in each.inputs)]


def _products(translation: Translation) -> Iterator[MatrixOp]:
    subjects = (
        node.subject for each in translation.programs for node in walk(each.body) if isinstance(node, Operation)
    )
    return (each for each in subjects if isinstance(each, MatrixOp) and each.kind == "multiply-add")


def _sides(product: MatrixOp) -> tuple[int, int, int]:
    a, b, *_ = product.inputs
    return a.rows, b.columns, a.columns


def _fitting(
    matrices: Matrices, products: list[MatrixOp], probes: dict[int, str]
) -> Iterator[tuple[str, dict[str, int]]]:
    """The shapes that give the first product those sides, and every product a shape that the device has."""
    for shape in dict.fromkeys(shape for entry in matrices.products for shape in entry.shapes) if products else ():
        sizes = {
            old: new for old, new in zip(_sides(products[0]), shapes.dimensions(shape), strict=True) if old in probes
        }
        is_reached = tuple([sizes.get(side, side) for side in _sides(products[0])]) == shapes.dimensions(shape)
        if is_reached and all(_is_taken(matrices, each, sizes) for each in products):
            yield shape, {probes[old]: new for old, new in sizes.items()}


def _is_taken(matrices: Matrices, product: MatrixOp, sizes: dict[int, int]) -> bool:
    a, b, c, *_, result = (
        replace(each, rows=sizes.get(each.rows, each.rows), columns=sizes.get(each.columns, each.columns))
        for each in (*product.inputs, product.result, product.result)
    )
    return shapes.product_support(matrices, (a, b, c, result), product.saturating) is shapes.Support.YES


def _with_shape(settings: Settings, shape: str, values: dict[str, int]) -> Settings:
    return replace(
        settings,
        values=settings.values | {name: str(size) for name, size in values.items()},
        variant=", ".join(filter(None, [settings.variant, shape])),
        matrix_shape=shape,
    )
