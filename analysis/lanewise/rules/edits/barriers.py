"""Where a missing barrier can go, how to write it there, and whether every lane is sure to reach it."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from msgspec.structs import replace

from lanewise.findings import Basis, Fix, Outcome, Proposal
from lanewise.ir.nodes import Access, Assign, Barrier, Declare, If, Unmodelled
from lanewise.ir.sites import Context, chain
from lanewise.ir.types import Scope
from lanewise.ir.uniformity import Gate, Spread, Uniformity
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.edits.insertion import insert_after, insert_before
from lanewise.source.scanning import DIRECTIVE, NAME, code_in, definitions
from lanewise.source.spans import Span

MAX_PLACES = 4
_JUMP = re.compile(r"\b(return|break|continue|goto|discard)\b")


def barriers_between(kernel: Kernel, earlier: Access, later: Access, narrow: bool) -> Iterator[Proposal]:
    """`narrow`: the lanes that race share a subgroup, at the size that was simulated."""
    program, (before, inner) = kernel.program, parting(earlier, later)
    narrow &= len(program.possible_subgroup_sizes) == 1
    statements = [program.dialect.subgroup_barrier if narrow else None, program.dialect.workgroup_barrier]
    # Outermost first, where a barrier runs least often and most lanes reach it; then the statements that hold both.
    places = [*inner, *reversed(chain(later.context)[: -len(inner) or None])]
    floors = [context.site.span for context in chain(earlier.context)]
    for statement in filter(None, dict.fromkeys(statements)):
        fixes = [insert_before(context, statement, floors) for context in places if context.in_braces][:MAX_PLACES]
        # Where lanes leave between the two, only a place straight after the first is reached by all.
        fixes += [insert_after(context, statement) for context in before[:1] if context.in_braces]
        fixes += [insert_before(context, statement, floors) for context in places if not context.in_braces][-2:]
        for fix in dict.fromkeys(fixes):
            yield Proposal(fix, Basis.CONTROL_FLOW, _review, "barrier", "barrier", _lines_between(before, inner, fix))


def parting(earlier: Access, later: Access) -> tuple[list[Context], list[Context]]:
    """The statements around each access, from the first one that does not hold both."""
    first, second = chain(earlier.context), chain(later.context)
    shared = next((n for n, (one, other) in enumerate(zip_longest(first, second)) if one is not other), len(first))
    shared = max(min(shared, len(first) - 1, len(second) - 1), 0)
    return first[shared:], second[shared:]


def _lines_between(before: list[Context], after: list[Context], fix: Fix) -> frozenset[tuple[str, int]]:
    """Where another barrier could mend the same race. Empty if that is not one stretch of text."""
    if not (before and after):
        return frozenset()
    first, last = before[0].site.span, after[0].site.span
    stretch = Span(first.file, first.start, last.end)
    if first.end > last.start or not all(stretch.holds(span) for span in (last, *(each.span for each in fix.edits))):
        return frozenset()
    start = first.line + (before[0].kind == "simple" and first.line < last.line)
    return frozenset((first.file.path, line) for line in range(start, last.file.position(last.end)[0] + 1))


def _review(fix: Fix, outcome: Outcome) -> Fix | None:
    kernel: Kernel = outcome.after
    by_line = kernel.once(_barriers_by_line)
    for span in outcome.written:
        lines = range(span.line, span.file.position(span.end)[0] + 1)
        for barrier in (each for line in lines for each in by_line.get(line, ()) if span.holds(each.site.span)):
            doubtful = _doubtful_gates(kernel, barrier, outcome)
            # The simulation takes data that guards a barrier as uniform, so it would not see this one diverge.
            if any(kernel.once(_uniformity).of_gate(gate) is Spread.BY_DATA for gate in doubtful):
                return None
            caveat = _of_gates(doubtful) or _of_other_builds(kernel, barrier)
            fix = replace(fix, caveat=fix.caveat or caveat)
    return fix


def _uniformity(kernel: Kernel) -> Uniformity:
    return Uniformity(kernel.program)


def _barriers_by_line(kernel: Kernel) -> dict[int, list[Barrier]]:
    found: dict[int, list[Barrier]] = {}
    for barrier in kernel.once(_uniformity).barriers:
        found.setdefault(barrier.site.span.line, []).append(barrier)
    return found


def _doubtful_gates(kernel: Kernel, barrier: Barrier, outcome: Outcome) -> set[Gate]:
    """Tests that may part the lanes. A correct run passes as one through those around a barrier of the author's."""
    uniformity = kernel.once(_uniformity)
    gates = uniformity.gates[barrier]
    doubtful = {gate for gate in gates if not uniformity.of_gate(gate).is_uniform_in(barrier.waits)}
    for other in uniformity.barriers if doubtful else ():
        binds = other.waits is Scope.WORKGROUP and other.participants is None and uniformity.gates[other] <= gates
        if binds and not outcome.is_new(other.site.span):
            doubtful -= uniformity.gates[other]
    return doubtful


def _of_gates(gates: set[Gate]) -> str:
    lines = [site.span.line for node, _ in gates if (site := getattr(node, "site", None))]
    where = f"the test at line {min(lines)}" if lines else "a test on the way"
    return f"all lanes must agree on {where}" if gates else ""


def _of_other_builds(kernel: Kernel, barrier: Barrier) -> str:
    """What was not lowered, and could keep lanes from the barrier or the barrier from compiling."""
    places = [context.site.span for context in chain(barrier.context)]
    routines = [each for each in kernel.program.routines if any(map(each.site.span.holds, places))]
    if shared := next((each for each in routines if not each.device_only), None):
        return f"`{shared.name}` is not for the device alone"
    if unread := kernel.once(_unread_exits):
        return f"lanes may leave at line {unread[0].site.span.line}, which we could not follow"
    gates = kernel.once(_uniformity).gates[barrier]
    left_out = kernel.left_out_of(routines)
    names = "|".join(_steering_names(kernel, gates)) if left_out else ""
    branches = sum(context.kind == "branch" for context in chain(barrier.context))
    is_folded = branches > sum(isinstance(node, If) and _is_around(node, barrier) for node, _ in gates)
    for span in left_out:
        code = DIRECTIVE.sub("", code_in(span)).strip()
        is_operand = span not in kernel.inactive and not code.endswith((";", "}"))
        if is_folded if is_operand else _may_steer(code, names):
            return f"the code at line {span.line + (span in kernel.inactive)} may keep lanes from it in another build"
    return ""


def _steering_names(kernel: Kernel, gates: frozenset[Gate]) -> set[str]:
    """The variables behind these tests. One that this build never assigns is not in the IR, only in the text."""
    steering = kernel.dataflow.sources(node.condition for node, _ in gates)
    names = {node.variable.name for node in steering if isinstance(node, Declare | Assign) and node.variable.name}
    pending = [site.span for node in (*steering, *(node for node, _ in gates)) if (site := getattr(node, "site", None))]
    while pending:
        span = pending.pop()
        for name in set(NAME.findall(code_in(span))) - names:
            names.add(name)
            pending += definitions(name, span, ())[:1]
    return names


def _unread_exits(kernel: Kernel) -> list[Unmodelled]:
    return [node for node in kernel.simulation.live if isinstance(node, Unmodelled) and node.may_leave]


def _is_around(test: If, barrier: Barrier) -> bool:
    branches = (context.site for context in chain(barrier.context) if context.kind == "branch")
    return any(test.site and site.start <= test.site.start < barrier.site.start < site.end for site in branches)


def _may_steer(code: str, names: str) -> bool:
    """Whether statements jump, assign one of these variables, or are only part of a statement."""
    is_whole = not code or (code.endswith((";", "}")) and code.count("{") == code.count("}"))
    assigns = names and re.search(rf"\b({names})\s*([-+*/%&|^]?=(?!=)|\+\+|--)", code)
    return bool(not is_whole or code.startswith("else") or _JUMP.search(code) or assigns)
