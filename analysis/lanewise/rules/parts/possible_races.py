"""The part of `missing-barrier` for accesses that may or may not meet."""

from functools import partial

from lanewise.findings import Finding, Related
from lanewise.ir.nodes import Access
from lanewise.memory.scatter import ScatterRace
from lanewise.rules.core.grading import Avoidable, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import verb
from lanewise.rules.edits.barriers import barriers_between


def of_scatter(kernel: Kernel, race: ScatterRace) -> Finding:
    scatter, other, name = race.scatter.node, race.other.node, race.scatter.region.name
    earlier, later = (scatter, other) if race.scatter_first else (other, scatter)
    message = (
        f"Line {scatter.site.span.line} {verb(scatter)} `{name}` where the data says, and line {other.site.span.line} "
        f"{verb(other)} all of it, with no barrier between. Unless the data keeps each lane to itself, they race."
    )
    return possible_race(kernel, message, earlier, later, f"this {verb(earlier)} `{name}`")


def possible_race(kernel: Kernel, message: str, earlier: Access, later: Access, of_earlier: str) -> Finding:
    related = (Related(earlier.site.span, of_earlier),)
    propose = partial(barriers_between, kernel, earlier, later, narrow=False)
    return graded("missing-barrier", message, later.site.span, [Avoidable()], related=related, propose=propose)
