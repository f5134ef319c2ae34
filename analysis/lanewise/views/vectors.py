"""What there is to say about the matrix of a cooperative-vector operation."""

from collections.abc import Iterable, Iterator

from lanewise.ir.vectors import Layout, OuterProduct, Product, Slot, VectorSum
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.vectors.uses import Use, uses
from lanewise.views.document import Document, code

MAX_LISTED = 4


def products(kernels: Iterable[Kernel]) -> list[Use]:
    """In reading order, each as the first call or instantiation that reaches it has it."""
    found: dict[tuple[str, int, int], Use] = {}
    for use in (use for kernel in kernels for use in uses(kernel) if not isinstance(use.subject, VectorSum)):
        found.setdefault(use.node.site.span.key, use)
    return [found[key] for key in sorted(found)]


def explain_product(use: Use) -> Document:
    span, weights = use.node.site.span, use.weights
    line, column = span.file.position(span.start)
    shape = "x".join(str(side or "?") for side in use.shape) if any(use.shape) else ""
    matrix = " ".join(filter(None, [shape, weights.component.name if weights.component else "", "matrix"]))
    matrix += f" in {code(weights.region.name)}" if weights.region else ""
    title = f"outer product into a {matrix}" if isinstance(use.subject, OuterProduct) else f"product with a {matrix}"
    blocks = [_layout(use), _bytes(use), *_vectors(use)]
    return Document(title, list(blocks), place=f"{span.file.path}:{line}:{column}", source=span.text)


def _layout(use: Use) -> str:
    if use.layout is None:
        return "Its layout is not known."
    is_transposed = use.weights.transposed or use.number in use.subject.api.transposing
    return f"Its layout is {code(use.layout_name)}{', transposed' if is_transposed else ''}."


def _bytes(use: Use) -> str:
    offsets, strides = use.values(Slot.OFFSET), use.values(Slot.STRIDE)
    start = f"It starts at byte {_listed(map(str, offsets))}." if offsets else "Its offset is known only when it runs."
    if use.layout is not None and use.layout.optimal:
        return f"{start} The layout is opaque: only the driver knows its size and the order of its elements."
    if use.lines is None or len(strides) != 1:
        return start
    (count, length), stride = use.lines, strides[0]
    size = (count - 1) * stride + length
    lines = f"{count} {'rows' if use.layout is Layout.ROW_MAJOR else 'columns'} of {length} bytes, {stride} apart"
    if not offsets:
        return f"{start} It spans {size} bytes: {lines}."
    return f"It takes bytes {_listed(f'{first} to {first + size - 1}' for first in offsets)}: {lines}."


def _vectors(use: Use) -> Iterator[str]:
    product = use.subject
    if not isinstance(product, Product):
        return
    source, result = product.input, product.result
    if source.component and source.length and result.component and result.length:
        read = product.interpretation
        read_as = f", read as {read.name}," if read and read.component != source.component else ""
        yield f"It turns {source.length} {source.component.name}{read_as} into {result.length} {result.component.name}."
    if product.bias is not None and (offsets := use.values(Slot.BIAS_OFFSET)):
        where = f" of {code(product.bias.region.name)}" if product.bias.region else ""
        yield f"The bias starts at byte {_listed(map(str, offsets))}{where}."


def _listed(items: Iterable[str]) -> str:
    texts = list(items)
    return " or ".join(texts[:MAX_LISTED]) + (", and so on" if len(texts) > MAX_LISTED else "")
