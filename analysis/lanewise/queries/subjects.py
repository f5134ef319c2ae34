"""The pieces of a file that have a layout to explain: memory accesses, multiply-adds and matrix-vector products."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct, structs

from lanewise.ir.operations import MatrixOp
from lanewise.queries.view import View
from lanewise.rules.kernel import Kernel
from lanewise.source.spans import Span
from lanewise.views import matrices, vectors
from lanewise.views.accesses import AccessView
from lanewise.views.document import Document
from lanewise.views.explain import explain_access


class Subject(Struct, frozen=True):
    span: Span
    explain: Callable[[], Document]


def subjects(accesses: Iterable[AccessView], kernels: Sequence[Kernel], with_remedy: bool = False) -> list[Subject]:
    """In reading order. `with_remedy` adds the best padding or swizzle to the explanation of a conflict."""
    found = [
        *(Subject(access.span, partial(explain_access, access, with_remedy)) for access in accesses),
        *(Subject(use.node.site.span, partial(vectors.explain_product, use)) for use in vectors.products(kernels)),
        *_multiply_adds(kernels),
    ]
    return sorted(found, key=lambda subject: subject.span.key)


def shown_subjects(view: View, with_remedy: bool = False) -> list[Subject]:
    return [each for each in subjects(view.accesses(), view.kernels, with_remedy) if view.shows(each.span)]


def on_line(found: Iterable[Subject], line: int) -> list[Subject]:
    return [each for each in found if each.span.line <= line <= each.span.file.position(each.span.end)[0]]


def innermost(found: Iterable[Subject], offset: int) -> list[Subject]:
    """Several where one span both loads and stores, or is a macro that makes several accesses."""
    around = [each for each in found if each.span.start <= offset < each.span.end]
    shortest = min((subject.span.end - subject.span.start for subject in around), default=0)
    return [subject for subject in around if subject.span.end - subject.span.start == shortest]


def _multiply_adds(kernels: Iterable[Kernel]) -> Iterator[Subject]:
    seen = set()
    for kernel in kernels:
        for node in kernel.operations(MatrixOp):
            product = node.subject
            if isinstance(product, MatrixOp) and product.kind == "multiply-add" and node.site.span.key not in seen:
                seen.add(node.site.span.key)
                yield Subject(node.site.span, partial(_explain_multiply_add, kernel, product, node.site.span))


def _explain_multiply_add(kernel: Kernel, product: MatrixOp, span: Span) -> Document:
    line, column = span.file.position(span.start)
    document = matrices.explain_product(kernel, product)
    return structs.replace(document, place=f"{span.file.path}:{line}:{column}", source=span.text)
