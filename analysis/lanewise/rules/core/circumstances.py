"""Says which launch and which calls a fault was found under, where its place alone does not."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from lanewise.findings import Finding, Proposal, Related
from lanewise.ir import nodes as ir
from lanewise.ir.program import Routine
from lanewise.ir.sites import Context, Site, chain
from lanewise.rules.core.grading import Avoidable, Inferred, Premise, Unsure, graded, regraded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import COST_RULES, COVERAGE_RULES

MAX_CALLS = 4
_OF_LENGTHS = ("out-of-bounds", "uninitialized-read")
# These are about types and instructions, which no size of the workgroup changes.
_FOR_ANY_BLOCK = frozenset(
    {"matrix-type-mismatch", "invalid-address-space", "invalid-matrix-layout", "discarded-result"}
    | {"unsupported-shape", "unsupported-instruction"}
)


def fault(
    kernel: Kernel,
    rule: str,
    message: str,
    nodes: Sequence[ir.Node],
    premises: Sequence[Premise],
    *,
    at: Site | None = None,
    related: Iterable[Related] = (),
    propose: Callable[[], Iterable[Proposal]] | None = None,
    cause: object = None,
    by_subgroup: bool = False,
) -> Finding:
    """On the last of the nodes, unless `at` says where. `by_subgroup`: it rests on which lanes share a subgroup."""
    site: Site = at or nodes[-1].site  # type: ignore[attr-defined]
    calls = _calls(kernel, getattr(nodes[-1], "context", None))[-MAX_CALLS:]
    related = [*related, *(Related(call.span, f"{name} is called here") for name, call in calls)]
    if kernel.program.block_may_be_foreign:
        premises = [*premises, Avoidable("The host may choose this block only for another architecture.")]
    finding = graded(rule, message, site.span, premises, related=related, propose=propose, cause=cause)
    parts = [*_launch(kernel, nodes, by_subgroup)]
    if calls:
        parts.append(f"through {', '.join(f'{name} (line {call.span.line})' for name, call in calls)}")
    where = f" Found in `{kernel.program.name}`, {', '.join(parts)}." if parts else ""
    return replace(finding, message=finding.message + where)


def calls_around(kernel: Kernel, context: Context | None) -> list[Context]:
    """The statements whose calls lead to a place, outermost first."""
    sites = {site for _, site in _calls(kernel, context)}
    return [statement for statement in chain(context) if statement.site in sites]


def under_inference(kernel: Kernel, finding: Finding) -> Finding:
    """What was inferred supports no error, whichever rule found it."""
    program = kernel.program
    premises: list[Premise] = [Inferred(f"{name} = {value}") for name, value in program.guessed.items()]
    # Another length gives another pitch, and we made up how several lengths relate.
    numbers = sum(map(str.isdecimal, program.guessed.values()))
    if (premises and finding.rule in COST_RULES) or (numbers > 1 and finding.rule in _OF_LENGTHS):
        premises.append(Unsure())
    if program.inferred_folders:
        premises.append(Inferred(f"the headers in {', '.join(f'`{each}`' for each in program.inferred_folders)}"))
    if program.is_block_inferred and finding.rule not in _FOR_ANY_BLOCK:
        premises.append(Inferred(f"a block of {program.shape}"))
    return regraded(finding, premises) if premises and finding.rule not in COVERAGE_RULES else finding


def _launch(kernel: Kernel, nodes: Sequence[ir.Node], by_subgroup: bool) -> Iterable[str]:
    program = kernel.program
    builtins = {each.name for node in nodes for each in kernel.behind(node) if isinstance(each, ir.Builtin)}
    sizes = []
    if by_subgroup or builtins - {"group_id", "group_count"}:
        sizes.append(f"a workgroup of {program.shape}")
    if (by_subgroup or builtins & {"lane", "subgroup"}) and program.possible_subgroup_sizes != (32,):
        sizes.append(f"{program.dialect.subgroup_noun}s of {program.subgroup_size}")
    return [f"with {' and '.join(sizes)}"] if sizes else []


def _calls(kernel: Kernel, context: Context | None) -> list[tuple[str, Site]]:
    """Each function that was entered, outermost first, with the statement that called it."""
    statements = chain(context)
    if not kernel.program.routines:
        return [(each.callee, each.site) for each in statements if each.callee]
    owners = [kernel.once(_routine_of, statement.site) for statement in statements]
    steps = zip(statements, pairwise(owners), strict=False)
    return [(f"`{inner.name}`", each.site) for each, (outer, inner) in steps if inner and inner is not outer]


def _routine_of(kernel: Kernel, site: Site) -> Routine | None:
    around = (each for each in kernel.program.routines if each.site.start <= site.start < each.site.end)
    return max(around, key=lambda each: each.site.start, default=None)
