"""Analyses a file under its settings, and answers questions about the result."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import count

from msgspec import Struct, structs

from lanewise.config.comments import unusable_in
from lanewise.config.settings import Settings
from lanewise.engine import unused_settings
from lanewise.engine.analysis import Analysis, Examined, Variant, count_accesses, merge, reading_order
from lanewise.engine.comments import settings_in, suppressions, values_set
from lanewise.engine.shapes import under_shape, with_listed_shapes
from lanewise.engine.status import over_builds, over_launches, places_in_use, status_of
from lanewise.engine.widths import at_both_sizes
from lanewise.explore.coverage import outline
from lanewise.explore.explorer import explore
from lanewise.findings import Finding, Severity
from lanewise.frontends.dispatch import builds, symbols, translate
from lanewise.frontends.translation import Request, Symbol, Translation
from lanewise.ir.operations import Probe
from lanewise.ir.program import Program
from lanewise.rules import registry
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.dispatch import quick_runs
from lanewise.rules.needs_configuration import placeholders
from lanewise.simulate.machine import Cancelled
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.trace import Executed
from lanewise.source.files import FileStore
from lanewise.source.spans import SourceFile, Span

MAX_LANES = 4096
# Front ends limit how deeply source may nest; each level takes several frames in every later pass.
RECURSION_LIMIT = 20_000


Launcher = Callable[[Kernel, list[Finding]], list[Finding]]  # Adds to the quick run's findings.


def never() -> bool:
    return False


class Probed(Struct):
    span: Span
    program: Program
    executions: list[Executed]  # Distinct, earliest first. The expression is each one's only operand.


class Engine:
    def __init__(self, files: FileStore, *, are_files_fixed: bool = False) -> None:
        self.files = files
        self._are_files_fixed = are_files_fixed
        self._memories: dict[str, dict[object, dict[str, object]]] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))

    def analyse(
        self,
        path: str,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
    ) -> Analysis:
        """`files`: other texts than the engine's own."""
        return self.launched(self.begin(path, configurations, cancelled, files), cancelled)

    def begin(
        self,
        path: str,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
        on_provisional: Callable[[Analysis], None] | None = None,
    ) -> Analysis:
        """All but whole launches. `on_provisional` is first given what round sizes alone show."""
        file = (files or self.files).read(path)
        return self.examined(file, self.lowered(file, configurations, cancelled, files), cancelled, on_provisional)

    def lowered(
        self,
        file: SourceFile,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
    ) -> list[Variant]:
        """The first half of `begin`."""
        numbers = count()

        def lower(settings: Settings) -> Variant:
            _go_on(cancelled)
            request = self._request(files or self.files, file, next(numbers), settings)
            return Variant(request.settings, translate(structs.replace(request, go_on=partial(_go_on, cancelled))), [])

        variants = (lower(build) for settings in configurations for build in builds(file, settings))
        return [each for variant in variants for each in with_listed_shapes(variant, lower)]

    def focused(
        self, file: SourceFile, configurations: Sequence[Settings], edit: tuple[str, int], cancelled: Callable[[], bool]
    ) -> Variant | None:
        """In place of `lowered`: the first kernel that the text at a path and an offset bears on."""
        for number, settings in enumerate(build for each in configurations for build in builds(file, each)):
            request = self._request(self.files, file, number, settings)
            translation = translate(structs.replace(request, focus=edit, go_on=partial(_go_on, cancelled)))
            if entries := [each for each in translation.entries if each.program][:1]:
                return Variant(request.settings, structs.replace(translation, entries=entries), [])
            if translation.has_focus:
                break
        return None

    def examined(
        self,
        file: SourceFile,
        variants: Sequence[Variant],
        cancelled: Callable[[], bool] = never,
        on_provisional: Callable[[Analysis], None] | None = None,
    ) -> Analysis:
        """The second half."""
        slices = cache(Relevance)
        if on_provisional:
            on_provisional(_analysis(file, [_run(each, _Effort(cancelled, slices, quick=True)) for each in variants]))
        return _analysis(file, [_run(each, _Effort(cancelled, slices)) for each in variants])

    def launched(self, begun: Analysis, cancelled: Callable[[], bool] = never) -> Analysis:
        """The rest of what `begin` began. If it is cancelled, it can be asked for again."""
        if not begun.has_launches:
            return begun
        return _analysis(begun.file, [_launched(variant, cancelled) for variant in begun.variants])

    def translate(self, file: SourceFile, settings: Settings) -> Translation:
        """With these settings alone: not those of its comments."""
        return translate(Request(file, settings, self.files, {}))

    def translated(self, file: SourceFile, settings: Settings, files: FileStore | None = None) -> Variant:
        """The first half of `analyse`, for one who chooses among the kernels before they run."""
        request = self._request(files or self.files, file, 0, settings)
        return Variant(request.settings, translate(request), [])

    def judged(self, file: SourceFile, variant: Variant, rules: Sequence[str], launcher: Launcher) -> Analysis:
        """The second half, with the caller's own launch in place of those that we would choose."""
        quick = _run(variant, _Effort(never, Relevance, rules=rules))
        examined = [
            structs.replace(each, findings=launcher(each.kernel, each.findings)) if each.kernel and each.ran else each
            for each in quick.examined
        ]
        return _analysis(file, [_variant(variant.settings, variant.translation, examined)])

    def probe(self, analysis: Analysis, path: str, offset: int, cancelled: Callable[[], bool] = never) -> Probed | None:
        """The values of the innermost integer expression at a place, in the first kernel that evaluates it."""
        for number, variant in enumerate(analysis.variants):
            translation = translate(self._request(self.files, analysis.file, number, variant.settings, (path, offset)))
            for program in translation.programs:
                relevance = Relevance(program)
                if not any(isinstance(getattr(node, "subject", None), Probe) for node in relevance.units):
                    continue
                kernel, _, _ = _kernel(relevance, variant.settings, translation, _Effort(cancelled, Relevance))
                executions = [
                    each for node in kernel.operations(Probe) for each in kernel.simulation.executions.get(node, ())
                ]
                if executions:
                    return Probed(executions[0].node.site.span, program, executions)
        return None

    def probed_programs(self, analysis: Analysis, path: str, offset: int) -> Iterator[tuple[Kernel, Program]]:
        """Each kernel that ran, with its program again, in which the variable at a place has a `Probe`."""
        for number, variant in enumerate(analysis.variants):
            request = self._request(self.files, analysis.file, number, variant.settings, (path, offset))
            entries = translate(structs.replace(request, probes_variable=True)).entries
            for entry, each in zip(entries, variant.examined, strict=False):
                if entry.program and each.kernel and each.ran and entry.name == each.entry.name:
                    yield each.kernel, entry.program

    def symbols(self, analysis: Analysis) -> list[Symbol]:
        """As the first variant declares them."""
        return symbols(self._request(self.files, analysis.file, 0, analysis.variants[0].settings))

    def forget(self, path: str) -> None:
        self._memories.pop(path, None)

    def _request(
        self, files: FileStore, file: SourceFile, number: int, settings: Settings, probe: tuple[str, int] | None = None
    ) -> Request:
        memory = self._memories.setdefault(file.path, {}).setdefault(number, {})
        if written := values_set(file):
            settings = structs.replace(settings, values=written | settings.values)
        return Request(file, settings, files, memory, probe, are_files_fixed=self._are_files_fixed)


class _Effort(Struct):
    cancelled: Callable[[], bool]
    slice_of: Callable[[Program], Relevance]
    quick: bool = False
    spent: int = 0  # Steps, on the kernels so far.
    rules: Sequence[str] = registry.RULE_NAMES


def _go_on(cancelled: Callable[[], bool]) -> bool:
    if cancelled():
        raise Cancelled
    return True


def _run(variant: Variant, effort: _Effort) -> Variant:
    settings, translation = variant.settings, variant.translation
    examined = [
        Examined(entry, *_kernel(effort.slice_of(entry.program), settings, translation, effort))
        if entry.program
        else Examined(entry)
        for entry in translation.entries
        if _go_on(effort.cancelled)
    ]
    examined = at_both_sizes(Variant(settings, translation, examined), partial(_run, effort=effort))
    return _variant(settings, translation, examined)


def _launched(variant: Variant, cancelled: Callable[[], bool]) -> Variant:
    from lanewise.engine.emulation import with_launches  # Few kernels need it, and it takes time to load.

    examined, spent = [], 0.0
    for each in variant.examined:
        if each.kernel and each.has_launch and _go_on(cancelled):
            examined.append(structs.replace(each, findings=with_launches(each.kernel, each.findings, cancelled, spent)))
            spent += sum(trial.steps for trial in each.kernel.trials)
        else:
            examined.append(each)
    examined = at_both_sizes(
        structs.replace(variant, examined=examined),
        lambda other: _launched(_run(other, _Effort(cancelled, Relevance)), cancelled),
    )
    return _variant(variant.settings, variant.translation, examined)


def _variant(settings: Settings, translation: Translation, examined: list[Examined]) -> Variant:
    statuses = over_launches(status_of(each.entry, each.findings, ran=each.ran) for each in examined)
    return Variant(settings, translation, examined, statuses)


def _analysis(file: SourceFile, variants: list[Variant]) -> Analysis:
    found: defaultdict[Span | None, list[tuple[str, Finding]]] = defaultdict(list)
    for variant in variants:
        label = (variant.settings.variant or "") if len(variants) > 1 else ""
        for borrower, name, finding in _labelled(variant, label):
            found[borrower].append((name, under_shape(finding, variant.settings)))
    statuses = over_builds(row for variant in variants for row in variant.statuses)
    findings, borrowed = _merged(found, places_in_use(statuses))
    unused_comments = (structs.replace(each, unanimous=True) for each in _unused_settings(file, variants))
    findings = sorted([*findings, *unused_comments, *sample_notice(file, variants)], key=reading_order)
    sources = {each.path: each for variant in variants for each in (file, *variant.translation.sources)}
    comments = suppressions(sources.values())
    # A comment in a header may be there for another file that includes it.
    unused = [each for each in comments if each.span.file.path == file.path and not any(map(each.covers, findings))]
    if any(variant.settings.selections for variant in variants):
        unused = []  # It may be there for a kernel that is not selected.
    return Analysis(
        file,
        variants,
        [finding for finding in findings if not any(each.covers(finding) for each in comments)],
        [each.as_unused() for each in unused],
        *count_accesses(kernel for variant in variants for kernel in variant.kernels),
        statuses,
        borrowed,
    )


def _labelled(variant: Variant, label: str) -> Iterator[tuple[Span | None, str, Finding]]:
    """Each finding with its label, after the place of its kernel if that is borrowed."""
    translation = variant.translation
    yield from ((None, label, finding) for finding in translation.findings)
    instances = Counter(program.site.span.key for program in translation.programs)
    for examined in variant.examined:
        entry, findings = examined.entry, examined.findings
        if examined.ran and entry.missing_definitions and entry.program and entry.program.defaults:
            # Nobody has configured this shader, so its defaults are not to be believed either.
            findings = [each for each in findings if each.severity is Severity.ERROR]
        name = ", ".join(filter(None, [label, entry.name if instances[entry.span.key] > 1 else ""]))
        if entry.program and not entry.program.routines:  # No edit of a source changes what was compiled from it.
            findings = [structs.replace(each, propose=None) for each in findings]
        for finding in (*entry.findings, *findings):
            if behind := translation.behind(finding.span):
                finding = structs.replace(finding, related=(*finding.related, *behind))
            yield entry.span if entry.borrowed else None, name, finding


def _kernel(
    relevance: Relevance, settings: Settings, translation: Translation, effort: _Effort
) -> tuple[Kernel, list[Finding], bool]:
    """Also whether it ran."""
    program = relevance.program
    inactive = translation.expansion.inactive if translation.expansion else ()
    kernel = Kernel(outline(relevance), settings.target, translation.sources, inactive)
    if request := placeholders(kernel.simulation):
        return kernel, [request], False
    if not program.workgroup_size_known:
        return kernel, [], False
    if not 0 < program.lanes <= MAX_LANES:
        return kernel, list(quick_runs.check(kernel, ["workgroup-size"])), False
    simulation = explore(relevance, effort.cancelled, quick=effort.quick, spent=effort.spent)
    effort.spent += simulation.steps
    kernel = Kernel(simulation, settings.target, translation.sources, inactive)
    return kernel, list(quick_runs.check(kernel, effort.rules)), True


def _merged(
    found: dict[Span | None, list[tuple[str, Finding]]], in_use: set[Span]
) -> tuple[list[Finding], dict[Finding, Span]]:
    """All findings, and those of them that a borrowed kernel alone gives."""
    findings, borrowed = merge(found.get(None, [])), {}
    known = {(each.rule, each.span) for each in findings}
    for place, labelled in found.items():
        for finding in merge(labelled) if place is not None and place not in in_use else ():
            if place is not None and (finding.rule, finding.span) not in known:
                known.add((finding.rule, finding.span))
                borrowed[finding] = place
    return [*findings, *borrowed], borrowed


def sample_notice(file: SourceFile, variants: list[Variant]) -> Iterator[Finding]:
    if variants and (total := variants[0].settings.sampled_from):
        message = (
            f"This file has {total:,} variants, and only a sample of them is checked as you type. "
            "Pick a variant to see it alone; `lanewise check` checks them all."
        )
        yield graded("incomplete-analysis", message, Span(file, 0, len(file.line(1))), [Notice()])


def _unused_settings(file: SourceFile, variants: list[Variant]) -> Iterator[Finding]:
    names = [span for span, _ in settings_in(file)]
    usages = [unused_settings.usage_of(variants, [span.text for span in names])] if names else []
    for span in names:
        if message := unused_settings.complaint(span.text, usages):
            yield graded(unused_settings.RULE, message, span)
    for span, advice in unusable_in(file):
        yield graded(unused_settings.RULE, f"This comment is not used: {advice}", span)
