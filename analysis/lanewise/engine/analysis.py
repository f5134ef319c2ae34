"""What the engine knows of one file, and how the findings of its variants and instantiations become one list."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct, structs

from lanewise.config.settings import Settings
from lanewise.engine.status import KernelStatus
from lanewise.explore.sizes import is_worth_running
from lanewise.findings import Finding, Related
from lanewise.frontends.translation import Entry, Translation
from lanewise.ir.program import Program
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.relevance import Relevance
from lanewise.source.spans import Edit, SourceFile, Span

AccessSite: TypeAlias = tuple[str, int, int, str]  # A span's key, and the kind of access.
WORK_A_FILE, WORK_A_KERNEL = 200, 200
EMULATED_STEPS = 8  # Take as long as one that is simulated.


class Examined(Struct, eq=False):
    """What the rules made of one entry point."""

    entry: Entry
    kernel: Kernel | None = None
    findings: list[Finding] = []
    ran: bool = False
    # What the file's earlier kernels had taken of its budgets, for the quick runs and for whole launches.
    steps_before: int = 0
    launch_steps_before: float = 0

    @property
    def has_launch(self) -> bool:
        """One that is to be run whole."""
        kernel = self.kernel if self.ran else None
        return kernel is not None and (is_worth_running(kernel.program.launch) or kernel.is_pipelined)

    @property
    def work(self) -> int:
        """Its share of `Analysis.work`."""
        if not self.kernel:
            return 0
        launches = sum(trial.outcome.steps for trial in self.kernel.trials if trial.outcome)
        return WORK_A_KERNEL + self.kernel.simulation.steps + int(launches) // EMULATED_STEPS


class Variant(Struct, eq=False):
    settings: Settings
    translation: Translation
    examined: list[Examined]
    statuses: list[KernelStatus[Span]] = []
    slices: dict[Program, Relevance] = {}  # Those that have been made so far.

    @property
    def kernels(self) -> list[Kernel]:
        return [each.kernel for each in self.examined if each.kernel]

    def slice_of(self, program: Program) -> Relevance:
        if program not in self.slices:
            self.slices[program] = Relevance(program)
        return self.slices[program]


class Analysis(Struct, eq=False):
    file: SourceFile
    variants: list[Variant]
    findings: list[Finding]
    unused_suppressions: list[Finding]
    accesses: int
    resolved: int
    statuses: list[KernelStatus[Span]] = []
    # Findings that only a borrowed kernel gives, with its place. They lapse if another file uses that kernel.
    borrowed: dict[Finding, Span] = {}
    # The analyses of edited texts: findings on one array propose the same edits.
    edited: dict[frozenset[Edit], "Compared"] = {}

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for variant in self.variants for kernel in variant.kernels]

    @property
    def examined(self) -> list[Examined]:
        return [each for variant in self.variants for each in variant.examined]

    @property
    def has_launches(self) -> bool:
        return any(each.has_launch for each in self.examined)

    @property
    def work(self) -> int:
        """About what it took, in a unit that repeats where time would not: a token read, or a step simulated."""
        expansions = (variant.translation.expansion for variant in self.variants)
        tokens = sum(len(each.tokens) if each else len(self.file.text) // 4 for each in expansions)
        return WORK_A_FILE + tokens + sum(each.work for each in self.examined)


class Compared(Struct, eq=False):
    """Some kernels of a build, before and after some edits."""

    before: Analysis
    after: Analysis
    # The rule and the cause of each finding of the other kernels. None: the edits may bear on those too.
    left_alone: frozenset[tuple[str, Hashable]] | None


def merge(labelled: Iterable[tuple[str, Finding]]) -> list[Finding]:
    """One finding for each cause: the most severe, naming the variants and instantiations that it holds for."""
    groups: dict[object, list[tuple[str, Finding]]] = {}
    for label, finding in labelled:
        groups.setdefault((finding.rule, cause_of(finding)), []).append((label, finding))
    merged = []
    for group in groups.values():
        worst = max((finding for _, finding in group), key=lambda finding: finding.severity)
        if worst.rule == "needs-configuration":
            worst = _all_that_is_missing([finding for _, finding in group])
        labels = tuple(dict.fromkeys(label for label, finding in group if label and finding.severity is worst.severity))
        merged.append(structs.replace(worst, holds_for=labels))
    # Calls of one function from two places have two causes, which may read the same.
    return sorted({(each.span.key, each.full_message): each for each in merged[::-1]}.values(), key=reading_order)


def cause_of(finding: Finding) -> Hashable:
    """Findings of one rule with equal causes are one. All that is missing is asked for at once."""
    if finding.rule == "needs-configuration":
        return None
    return finding.span.key if finding.cause is None else finding.cause


def reading_order(finding: Finding) -> tuple[tuple[str, int, int], str]:
    return finding.span.key, finding.rule


def _all_that_is_missing(findings: Sequence[Finding]) -> Finding:
    first, *others = {finding.message: finding for finding in findings}.values()
    missing = {(each.key, each.name, each.kernel): each for finding in findings for each in finding.missing}
    related = [*first.related, *(Related(other.span, other.message) for other in others)]
    message = " ".join(finding.message for finding in (first, *others[:1]))
    return structs.replace(first, message=message, related=tuple(related), missing=tuple(missing.values()))


def count_accesses(kernels: Iterable[Kernel]) -> tuple[int, int]:
    """Shared access sites, and those of them that were resolved wherever they are live."""
    sites = access_sites(kernels)
    return len(sites), sum(sites.values())


def access_sites(kernels: Iterable[Kernel]) -> dict[AccessSite, bool]:
    resolved: dict[AccessSite, bool] = {}
    for kernel in kernels:
        add_sites(resolved, _sites_of(kernel))
    return resolved


def add_sites(resolved: dict[AccessSite, bool], more: Iterable[tuple[AccessSite, bool]]) -> None:
    """A site is resolved only if it is so everywhere."""
    for site, is_resolved in more:
        resolved[site] = is_resolved and resolved.get(site, True)


def _sites_of(kernel: Kernel) -> Iterator[tuple[AccessSite, bool]]:
    for access in kernel.simulation.shared_accesses:
        is_known = access not in kernel.simulation.unresolved or access.site.span in kernel.covered
        yield (*access.site.span.key, access.kind), is_known or access in kernel.cleared
