"""The pieces of a file that have a layout to explain: memory accesses, shared arrays and products."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct, structs

from lanewise.config.resolver import ALWAYS_SHOWN
from lanewise.findings import Finding, Severity
from lanewise.ir.nodes import Region
from lanewise.ir.operations import MatrixOp
from lanewise.queries.origins import Tracer
from lanewise.queries.view import View
from lanewise.queries.wording import in_settings
from lanewise.rules.core.kernel import Kernel
from lanewise.source.spans import Span
from lanewise.views import matrices, vectors
from lanewise.views.accesses import AccessView
from lanewise.views.document import Document
from lanewise.views.explain import explain_access
from lanewise.views.values import explain_region


class Subject(Struct, frozen=True, eq=False):
    span: Span
    explain: Callable[[], Document]
    traced: Kernel | None = None
    excess: float = 0  # As in `AccessView`.
    findings: tuple[Finding, ...] = ()  # The worst first.

    @property
    def badness(self) -> tuple[int, float]:
        """A hint counts for no more than its cost."""
        return max((each.severity for each in self.findings), default=Severity.HINT), max(self.excess, 1)

    def told(self, shown: Container[Finding] = ()) -> Document:
        """With its findings, but for those that are `shown` already."""
        faults = tuple(in_settings(each.full_message) for each in self.findings if each not in shown)
        return structs.replace(self.explain(), faults=faults)


def subjects(
    accesses: Iterable[AccessView], kernels: Sequence[Kernel], tracer: Tracer, with_remedy: bool = False
) -> list[Subject]:
    """In reading order. `with_remedy` adds the best padding or swizzle to the explanation of a conflict."""
    found = [
        *(
            Subject(access.span, partial(_explain_access, access, tracer, with_remedy), access.kernel, access.excess)
            for access in accesses
        ),
        *(Subject(use.node.site.span, partial(vectors.explain_product, use)) for use in vectors.products(kernels)),
        *_multiply_adds(kernels),
    ]
    return sorted(found, key=lambda subject: subject.span.key)


def shown_subjects(view: View, tracer: Tracer, with_remedy: bool = False) -> list[Subject]:
    found = subjects(view.accesses(), view.kernels, tracer, with_remedy)
    return [each for each in found if view.shows(each.span)]


def with_findings(found: Iterable[Subject], view: View) -> list[Subject]:
    """The worst first, and otherwise in their order. A finding goes to the innermost subject that holds it."""
    found = list(found)
    own: dict[Subject, list[Finding]] = {each: [] for each in found}
    for _, finding in sorted(view.findings(), key=lambda pair: -pair[1].severity):
        if view.shows(finding.span) and finding.rule not in ALWAYS_SHOWN:
            holders = [
                each for each in found if each.span.start <= finding.span.start <= finding.span.end <= each.span.end
            ]
            for subject in innermost(holders, finding.span.start)[:1]:
                own[subject].append(finding)
    subjects = (structs.replace(each, findings=tuple(findings)) for each, findings in own.items())
    return sorted(subjects, key=lambda each: each.badness, reverse=True)


def shared_arrays(kernels: Iterable[Kernel], tracer: Tracer) -> list[Subject]:
    """Each at its declarator, as the first kernel that has it fills it."""
    found: dict[Span, Subject] = {}
    for kernel in kernels:
        for region in kernel.program.memory.shared:
            if region.site and (span := region.site.span) not in found:
                found[span] = Subject(span, partial(_explain_array, kernel, region, span, tracer), kernel)
    return list(found.values())


def explained(found: Sequence[Subject]) -> list[Document]:
    """A kernel at a time, since few traces are kept."""
    documents = {each: each.told() for each in sorted(found, key=lambda each: id(each.traced))}
    return [placed(documents[each], each.span) for each in found]


def on_line(found: Iterable[Subject], line: int) -> list[Subject]:
    return [each for each in found if is_on_line(each.span, line)]


def is_on_line(span: Span, line: int) -> bool:
    return span.line <= line <= span.file.position(span.end)[0]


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


def _explain_access(access: AccessView, tracer: Tracer, with_remedy: bool) -> Document:
    return explain_access(access, with_remedy).having(tracer.of_access(access))


def _explain_array(kernel: Kernel, region: Region, span: Span, tracer: Tracer) -> Document:
    return placed(explain_region(kernel, region).having(tracer.of_array(kernel, region)), span)


def _explain_multiply_add(kernel: Kernel, product: MatrixOp, span: Span) -> Document:
    return placed(matrices.explain_product(kernel, product), span)


def placed(document: Document, span: Span) -> Document:
    line, column = span.file.position(span.start)
    return structs.replace(document, place=f"{span.file.path}:{line}:{column}", source=span.text)
