"""What the rules about device limits share."""

from collections.abc import Hashable, Iterable, Iterator

from lanewise.findings import Finding, Related
from lanewise.hardware.figures import Target
from lanewise.hardware.targets import known_targets
from lanewise.ir.nodes import Access, Operation, TensorTile, Tile
from lanewise.ir.operations import MatrixDeclared, MatrixOp
from lanewise.ir.program import Quota
from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix
from lanewise.rules.core import witnesses
from lanewise.rules.core.grading import Avoidable, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import sentence


def candidates(kernel: Kernel) -> Iterable[Target]:
    """The devices of which one must take the kernel. Lazy: the first nearly always does."""
    return [kernel.target] if kernel.target else known_targets()


def matrix_types(kernel: Kernel) -> dict[Matrix, Site]:
    """Each matrix type that the kernel uses, and where it first does."""
    found: dict[Matrix, Site] = {}
    for matrix, site in _mentions(kernel):
        found.setdefault(matrix, site)
    return found


def past_quota(quota: Quota) -> str:
    """Follows a figure that is above it."""
    if not quota.is_default:
        return f"but `{quota.name}` is {quota.most:,}"
    return f"but `{quota.name}` is {quota.most:,} unless the host asks for more; if it does, say so with `--set`"


def limit_finding(
    kernel: Kernel,
    rule: str,
    site: Site,
    message: str,
    *,
    certain: bool,
    defaults: frozenset[str],
    related: Iterable[Related] = (),
    cause: Hashable = None,
) -> Finding:
    """`certain`: it rests neither on an estimate nor on the host."""
    premises = [*witnesses.defaults(kernel, defaults), *[Avoidable()] * (not certain)]
    return graded(rule, f"{sentence(message)}.", site.span, premises, related=related, cause=cause)


def _mentions(kernel: Kernel) -> Iterator[tuple[Matrix, Site]]:
    used: list[tuple[Matrix, Site]] = []
    for node in kernel.simulation.live:
        if isinstance(node, Operation) and isinstance(node.subject, MatrixDeclared):
            yield node.subject.matrix, node.site
        elif isinstance(node, Operation) and isinstance(node.subject, MatrixOp):
            used.append((node.subject.result, node.site))
        elif isinstance(node, Access) and isinstance(node.shape, Tile | TensorTile):
            used.append((node.shape.matrix, node.site))
    yield from used
