"""The one way in: analyse a file, verify a fix, ask for a value."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, structs

from lanewise.analysis import Analysis, Variant, count_accesses, merge
from lanewise.comments import suppressions, values_set
from lanewise.config.settings import Settings
from lanewise.findings import Finding, Fix, Severity
from lanewise.frontends.dispatch import symbols, translate
from lanewise.frontends.translation import Request, Symbol, Translation
from lanewise.ir.operations import Probe
from lanewise.ir.program import Program
from lanewise.rules import registry
from lanewise.rules.kernel import Kernel
from lanewise.rules.needs_configuration import placeholders
from lanewise.simulate.explore import outline, simulate
from lanewise.simulate.machine import Cancelled
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.trace import Executed
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, SourceFile, Span, apply_edits
from lanewise.verification import mends

__all__ = ["Analysis", "Cancelled", "Engine", "Probed", "Variant"]

MAX_LANES = 4096
MAX_PROPOSALS = 16
# Front ends limit how deeply source may nest; each level takes several frames in every later pass.
RECURSION_LIMIT = 20_000


def _never() -> bool:
    return False


class Probed(Struct):
    span: Span
    program: Program
    executions: list[Executed]  # Distinct, earliest first. The expression is each one's only operand.


class Engine:
    def __init__(self, files: FileStore) -> None:
        self.files = files
        self._memories: dict[str, dict[object, dict[str, object]]] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))

    def analyse(
        self, path: str, configurations: Sequence[Settings], cancelled: Callable[[], bool] = _never
    ) -> Analysis:
        return self._analyse(self.files, path, configurations, cancelled)

    def fixes(self, analysis: Analysis, finding: Finding, cancelled: Callable[[], bool] = _never) -> list[Fix]:
        """Those that leave the finding gone and no new one, best first."""
        fixes, families = [], set()
        for _, proposal in zip(range(MAX_PROPOSALS), finding.propose() if finding.propose else (), strict=False):
            if proposal.family in families:
                continue
            after = self._edited(analysis, proposal.fix.edits, cancelled)
            if not mends(analysis, after, finding, proposal.fix.edits):
                continue
            if fix := proposal.confirm(analysis.kernels, after.kernels) if proposal.confirm else proposal.fix:
                fixes.append(fix)
                families |= {proposal.family} - {""}
        return fixes

    def probe(
        self, analysis: Analysis, path: str, offset: int, cancelled: Callable[[], bool] = _never
    ) -> Probed | None:
        """The values of the innermost integer expression at a place, in the first kernel that evaluates it."""
        for number, variant in enumerate(analysis.variants):
            translation = translate(self._request(self.files, analysis.file, number, variant.settings, (path, offset)))
            for program in translation.programs:
                relevance = Relevance(program)
                if not any(isinstance(getattr(node, "subject", None), Probe) for node in relevance.units):
                    continue
                kernel, _ = _kernel(relevance, variant.settings, translation, cancelled)
                executions = [
                    each for node in kernel.operations(Probe) for each in kernel.simulation.executions.get(node, ())
                ]
                if executions:
                    return Probed(executions[0].node.site.span, program, executions)
        return None

    def symbols(self, analysis: Analysis) -> list[Symbol]:
        """As the first variant declares them."""
        return symbols(self._request(self.files, analysis.file, 0, analysis.variants[0].settings))

    def forget(self, path: str) -> None:
        self._memories.pop(path, None)

    def _edited(self, analysis: Analysis, edits: tuple[Edit, ...], cancelled: Callable[[], bool]) -> Analysis:
        if edits not in analysis.edited:
            texts = {
                file.path: apply_edits(file.text, [edit for edit in edits if edit.span.file.path == file.path])
                for file in {edit.span.file for edit in edits}
            }
            configurations = [variant.settings for variant in analysis.variants]
            if len(analysis.edited) >= MAX_PROPOSALS:
                del analysis.edited[next(iter(analysis.edited))]
            analysis.edited[edits] = self._analyse(
                self.files.with_text(texts), analysis.file.path, configurations, cancelled
            )
        return analysis.edited[edits]

    def _analyse(
        self, files: FileStore, path: str, configurations: Sequence[Settings], cancelled: Callable[[], bool]
    ) -> Analysis:
        file = files.read(path)
        variants: list[Variant] = []
        labelled: list[tuple[str, Finding]] = []
        for number, settings in enumerate(configurations):
            variant = Variant(settings, translate(self._request(files, file, number, settings)), [])
            variants.append(variant)
            labelled += _findings(variant, (settings.variant or "") if len(configurations) > 1 else "", cancelled)
        findings = merge(labelled)
        sources = {each.path: each for variant in variants for each in (file, *variant.translation.sources)}
        comments = suppressions(sources.values())
        # A comment in a header may be there for another file that includes it.
        unused = [each for each in comments if each.span.file.path == path and not any(map(each.covers, findings))]
        return Analysis(
            file,
            variants,
            [finding for finding in findings if not any(each.covers(finding) for each in comments)],
            [each.as_unused() for each in unused],
            *count_accesses(kernel for variant in variants for kernel in variant.kernels),
        )

    def _request(
        self, files: FileStore, file: SourceFile, number: int, settings: Settings, probe: tuple[str, int] | None = None
    ) -> Request:
        memory = self._memories.setdefault(file.path, {}).setdefault(number, {})
        if written := values_set(file):
            settings = structs.replace(settings, values=written | settings.values)
        return Request(file, settings, files, memory, probe)


def _findings(variant: Variant, label: str, cancelled: Callable[[], bool]) -> Iterator[tuple[str, Finding]]:
    translation = variant.translation
    yield from ((label, finding) for finding in translation.findings)
    instances = Counter(program.site.span.key for program in translation.programs)
    for program in translation.programs:
        if cancelled():
            raise Cancelled
        kernel, findings = _kernel(Relevance(program), variant.settings, translation, cancelled)
        variant.kernels.append(kernel)
        name = ", ".join(filter(None, [label, program.name if instances[program.site.span.key] > 1 else ""]))
        yield from ((name, finding) for finding in findings)


def _kernel(
    relevance: Relevance, settings: Settings, translation: Translation, cancelled: Callable[[], bool]
) -> tuple[Kernel, Iterator[Finding]]:
    program = relevance.program
    kernel = Kernel(outline(relevance), settings.target, translation.sources)
    if request := placeholders(kernel.simulation):
        return kernel, iter([request])
    if not program.workgroup_size_known:
        return kernel, iter(())
    if not 0 < program.lanes <= MAX_LANES:
        return kernel, registry.check(kernel, ["workgroup-size"])
    kernel = Kernel(simulate(relevance, cancelled), settings.target, translation.sources)
    findings = registry.check(kernel)
    if translation.missing_definitions and program.defaults:
        # Nobody has configured this shader, so its defaults are not to be believed either.
        return kernel, (each for each in findings if each.severity is Severity.ERROR)
    return kernel, findings
