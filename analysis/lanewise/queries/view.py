"""Kept analyses, and what is worked out from them on request."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lanewise.config.resolver import Resolution
from lanewise.engine import Analysis, Variant
from lanewise.engine.analysis import WORK_A_KERNEL
from lanewise.engine.comments import values_set
from lanewise.findings import Finding, Fix, Missing, Severity
from lanewise.frontends.translation import Symbol
from lanewise.rules.core.kernel import Kernel
from lanewise.source.paths import identity
from lanewise.source.source_map import Expansion
from lanewise.source.spans import SourceFile, Span
from lanewise.views.accesses import AccessView, access_views
from lanewise.views.document import Document

if TYPE_CHECKING:
    from lanewise.infer.formulas import Inference


class Checked:
    """An entry file, and what came of analysing it. Without an analysis, the one finding says why."""

    def __init__(
        self,
        file: SourceFile,
        findings: list[Finding],
        resolution: Resolution | None = None,
        analysis: Analysis | None = None,
    ) -> None:
        self.file = file
        self.resolution = resolution
        self.analysis = analysis
        self.findings = findings
        self.provisional: list[Finding] = []  # What round sizes alone showed, if that was asked for.
        self.quick: list[Finding] = []  # What all but whole launches showed.
        self.awaits_launches = False  # So `findings` has a guess at what they will show.
        self.awaits_ptx = False  # It has been made, and is yet to be analysed.
        self.is_compiled = False  # An earlier text was checked through its PTX,
        self.added: list[Finding] = []  # which showed these too,
        self.refuted: list[Finding] = []  # and not these.
        self.source_findings: dict[Finding, tuple[Checked, Finding]] = {}  # They have the fixes.
        self.fixes: dict[Finding, list[Fix]] = {}  # Those that have been verified so far.
        self.suggestions: dict[Finding, list[Missing]] = {}  # Those that have been worked out so far.
        self.values: dict[tuple[str, int], tuple[Span, Document, bool] | None] = {}  # Those probed so far, by place.
        self.variables: dict[tuple[str, int], Document | None] = {}  # Likewise, for what they hold.
        self.descriptors: dict[tuple[str, int], tuple[Span, int] | None] = {}  # Likewise, for their bits.
        self.inferences: dict[Kernel, Inference] = {}  # Those made so far.
        self.absent: set[str] = set()  # Paths at which a header was looked for in vain.
        read = (source for variant in self.variants for source in variant.translation.sources)
        self.sources = {source.path: source for source in (file, *read)}
        self.language = next((variant.translation.language for variant in self.variants), None)
        self.is_put_away = False

    def put_away(self) -> None:
        """Lets go of all but what its diagnostics need."""
        bare = Checked(self.file, _without_fixes(self.findings), self.resolution)
        bare.quick, bare.absent, bare.sources = _without_fixes(self.quick), self.absent, self.sources
        bare.language, bare.defines, bare.work_beside_a_kernel = self.language, self.defines, self.work_beside_a_kernel
        bare.is_put_away = True
        self.become(bare)

    def become(self, other: "Checked") -> None:
        """In place, since a new object would be reported."""
        self.__dict__ = vars(other)

    @cached_property
    def defines(self) -> dict[str, str]:
        """The macros that the compiler or the settings give to any variant."""
        macros = (each for expansion in self.expansions for each in expansion.macros.items())
        return {name: macro.body for name, macro in macros if macro.origin != "source"}

    @cached_property
    def work_beside_a_kernel(self) -> int:
        """Of the quick runs of all kernels but the slowest."""
        work = Counter[str]()
        for kernel in self.kernels:
            work[kernel.program.name] += WORK_A_KERNEL + kernel.simulation.steps
        return work.total() - max(work.values(), default=0)

    @property
    def shown(self) -> list[Finding]:
        """With what the last PTX showed. Only the next can tell that a comment suppresses nothing."""
        if not self.is_compiled:
            return self.findings
        refuted = set(map(line_key, self.refuted))
        kept = [each for each in self.findings if line_key(each) not in refuted and each.rule != "unused-suppression"]
        known = set(map(line_key, kept))
        return [*kept, *(each for each in self.added if line_key(each) not in known)]

    @property
    def variants(self) -> list[Variant]:
        return self.analysis.variants if self.analysis else []

    def readings(self, file: SourceFile) -> list[SourceFile]:
        """The sources that are this text of this file, under whichever of its paths."""
        alike = (source for source in self.sources.values() if source.text == file.text)
        return [source for source in alike if source is file or identity(source.path) == identity(file.path)]

    def as_read(self, file: SourceFile) -> SourceFile:
        """The file under the path that this analysis knows it by."""
        return file if self.sources.get(file.path) is file else next(iter(self.readings(file)), file)

    @property
    def kernels(self) -> list[Kernel]:
        return self.analysis.kernels if self.analysis else []

    @cached_property
    def accesses(self) -> list[AccessView]:
        return access_views(self.kernels)

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self.variants[0].translation.symbols() if self.variants else []

    @cached_property
    def symbols_by_name(self) -> dict[str, list[Symbol]]:
        named: dict[str, list[Symbol]] = {}
        for symbol in self.symbols:
            named.setdefault(symbol.name, []).append(symbol)
        return named

    @cached_property
    def macro_lines(self) -> set[tuple[str, int]]:
        """The path and line of everything that the first variant read as part of a `#define`."""
        spans = (macro.segment.span for expansion in self.expansions[:1] for macro in expansion.definitions)
        return {
            (span.file.path, line) for span in spans for line in range(span.line, span.file.position(span.end)[0] + 1)
        }

    @property
    def given(self) -> dict[str, str]:
        """The values that comments and the first variant's settings give to constants and arguments."""
        return values_set(self.file) | (self.variants[0].settings.values if self.variants else {})

    @property
    def expansions(self) -> list[Expansion]:
        return [variant.translation.expansion for variant in self.variants if variant.translation.expansion]


class View:
    """An open file, with the analyses that speak for it: its own, or for a header those of files that include it."""

    def __init__(self, file: SourceFile, language: str | None, checked: list[Checked]) -> None:
        self.file = checked[0].as_read(file) if checked else file
        self.readings = {file, *(source for each in checked for source in each.readings(file))}
        self.checked = checked
        self.language = next((each.language for each in checked if each.language), language)

    @property
    def awaits_launches(self) -> bool:
        return any(each.awaits_launches or each.awaits_ptx for each in self.checked)

    def shows(self, span: Span) -> bool:
        return span.file in self.readings

    def other_paths(self) -> list[str]:
        """Of every other file that was read."""
        read = (source for each in self.checked for source in each.sources.values())
        return list(dict.fromkeys(source.path for source in read if source not in self.readings))

    def defines(self) -> dict[str, str]:
        return {name: body for each in self.checked for name, body in each.defines.items()}

    def findings(self) -> list[tuple[Checked, Finding]]:
        """Those in other files too. What several includers found is listed once."""
        found = [(each, finding) for each in reversed(self.checked) for finding in each.shown]
        files = {file: identity(file.path) for file in {finding.span.file for _, finding in found}}
        unique = {(files[f.span.file], f.span.start, f.span.end, f.rule, f.message): (each, f) for each, f in found}
        return [unique[key] for key in sorted(unique)]

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for each in self.checked for kernel in each.kernels]

    def accesses(self) -> list[AccessView]:
        views = self.checked[0].accesses if len(self.checked) == 1 else access_views(self.kernels)
        return [view for view in views if self.shows(view.span)]


def _without_fixes(findings: list[Finding]) -> list[Finding]:
    """What proposes a fix holds on to its kernel."""
    return [replace(each, propose=None) for each in findings]


def line_key(finding: Finding) -> object:
    """Equal for one fault, as the source and its PTX show it."""
    return finding.rule, finding.severity, finding.span.file.path, finding.span.line


def failure(file: SourceFile, cause: str) -> Finding:
    message = f"not analysed, because of a fault in lanewise ({cause})"
    return Finding("incomplete-analysis", Severity.WARNING, message, whole_line(file, 1))


def whole_line(file: SourceFile, number: int) -> Span:
    number = max(min(number, len(file.line_starts)), 1)
    start = file.line_starts[number - 1]
    return Span(file, start, start + len(file.line(number)))
