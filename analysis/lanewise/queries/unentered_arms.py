"""The arms of branches that round sizes did not enter before an edit, and so most likely will not after it."""

from collections.abc import Iterator

from lanewise.frontends.translation import Arm
from lanewise.ir.nodes import If
from lanewise.queries.provisional_findings import mover
from lanewise.queries.view import Checked
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.relevance import Unit
from lanewise.simulate.trace import SKIPPED, TAKEN
from lanewise.source.spans import SourceFile, Span

WORTH_SHARE = 0.2  # Of the programs. With less, lowering twice costs more than the first findings gain.


def unentered_arms(earlier: Checked, file: SourceFile) -> set[Arm]:
    """At their places in the file's new text. Empty: too little would be left out."""
    arms = [each for kernel in earlier.kernels for each in _arms_of(kernel)]
    entered = {(test, outcome) for test, outcome, _, is_entered in arms if is_entered}
    spared = [(test, outcome, unit) for test, outcome, unit, _ in arms if (test, outcome) not in entered]
    total = sum(len(kernel.simulation.relevance.order) for kernel in earlier.kernels)
    if sum(unit.last - unit.first for _, _, unit in spared) < WORTH_SHARE * total:
        return set()
    now = mover(earlier.sources | {file.path: file})
    return {(span.key, outcome) for test, outcome, _ in spared if (span := now(test))}


def _arms_of(kernel: Kernel) -> Iterator[tuple[Span, bool, Unit, bool]]:
    """Each with its test and outcome, and whether it has to stay. Those that leave decide what runs after them."""
    for run in (each for each in kernel.simulation.runs if each.world is each.world.base):
        for branch, visits in run.visits.items():
            node = branch.unit.node
            if isinstance(node, If) and node.site:
                for outcome, other, arm in zip((True, False), (SKIPPED, TAKEN), branch.unit.arms, strict=True):
                    stays = visits.outcomes != {other} or visits.first.term.scattered or bool(arm.escapes)
                    yield node.site.span, outcome, arm, stays
