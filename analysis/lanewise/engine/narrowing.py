"""Analyses an edited text again, but only the kernels that the edits make a difference to."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import zip_longest

from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.engine.analysis import Analysis, Compared, Examined, Variant, cause_of
from lanewise.engine.comparison import Change
from lanewise.engine.core import Engine
from lanewise.engine.gathering import gathered
from lanewise.findings import Finding
from lanewise.frontends.translation import Entry
from lanewise.ir.fingerprints import fingerprint
from lanewise.ir.program import Program, Routine
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.scanning import directive_at
from lanewise.source.spans import Span

WORTH_A_SAMPLE = 3  # Times as many kernels as show the findings.


def comparisons(
    engine: Engine, build: Analysis, change: Change, findings: Iterable[Finding], cancelled: Callable[[], bool]
) -> Iterator[Compared]:
    """The last is of every kernel that changes. Most edits fail, so one of these findings' kernels may come first."""
    rerun, reached = (
        _Rerun(engine, build, change, cancelled),
        _within_reach(build, [each.span for each in change.written]),
    )
    proposers = {each.propose for each in findings}
    showing = {each for each in reached if any(finding.propose in proposers for finding in each.findings)}
    if 0 < WORTH_A_SAMPLE * len(showing) <= sum(each.ran for each in reached) and (sample := rerun.of_some(showing)):
        yield replace(sample, left_alone=None)
    yield (0 < len(reached) < len(build.examined) and rerun.of_some(reached)) or rerun.of_all()


def _within_reach(build: Analysis, places: Sequence[Span]) -> set[Examined]:
    """All, unless every edit is to the code of an entry point. One of those may call another."""
    functions = {each: [routine.site.span for routine in _routines(each)] for each in build.examined}
    edited = {own[0] for own in functions.values() if own and any(map(own[0].holds, places))}
    if any(_is_in_directive(place) or not any(home.holds(place) for home in edited) for place in places):
        return set(functions)
    return {each for each, own in functions.items() if not edited.isdisjoint(own)}


def _routines(examined: Examined) -> Sequence[Routine]:
    return examined.entry.program.routines if examined.entry.program else ()


def _is_in_directive(place: Span) -> bool:
    """A macro outlives the function that defines it."""
    directive = directive_at(place)
    return directive is not None and "#" in place.file.text[directive.start : place.start]


class _Rerun:
    """Of one build, after one change."""

    def __init__(self, engine: Engine, build: Analysis, change: Change, cancelled: Callable[[], bool]) -> None:
        self._engine = engine
        self._build = build
        self._files = change.files
        self._file = change.files.read(build.file.path)
        self._cancelled = cancelled

    def of_all(self) -> Compared:
        """Every kernel is lowered, and those that come out as they were are not run."""
        old = self._build.variants
        new = self._lowered(each.settings for each in old)
        if len(self._build.kernels) < 2 or not _are_alike(old, new):
            return Compared(self._build, self._analysed(new), frozenset())
        return self._compared(old, new, _differs)

    def of_some(self, chosen: Set[Examined]) -> Compared | None:
        """The others are not even lowered. None: that changes these, as kernels share budgets and settings."""
        old = [_narrowed(each, chosen) for each in self._build.variants if not chosen.isdisjoint(each.examined)]
        if not chosen <= {each for variant in old for each in variant.examined}:  # A name may read as a glob.
            return None
        new = self._lowered(each.settings for each in old)
        return self._compared(old, map(_without_requests, new)) if _are_alike(old, new) else None

    def _lowered(self, settings: Iterable[Settings]) -> list[Variant]:
        return self._engine.lowered(self._file, list(settings), self._cancelled, self._files)

    def _analysed(self, variants: Sequence[Variant]) -> Analysis:
        return self._engine.launched(self._engine.examined(self._file, variants, self._cancelled), self._cancelled)

    def _compared(
        self,
        old: Iterable[Variant],
        new: Iterable[Variant],
        is_wanted: Callable[[Kernel, Entry], bool] = lambda kernel, entry: True,
    ) -> Compared:
        before, after = [], []
        for one, other in zip(old, new, strict=True):
            pairs = zip(one.examined, other.translation.entries, strict=True)
            twins = {each: entry for each, entry in pairs if each.kernel and is_wanted(each.kernel, entry)}
            # Each starts with the budgets that its twin had.
            fresh = [replace(each, entry=entry, kernel=None, findings=[], ran=False) for each, entry in twins.items()]
            before.append(replace(one, examined=list(twins)))
            after.append(Variant(other.settings, replace(other.translation, entries=list(twins.values())), fresh))
        narrowed = gathered(self._build.file, before)
        others = set(self._build.examined).difference(narrowed.examined)
        left_alone = frozenset((finding.rule, cause_of(finding)) for each in others for finding in each.findings)
        return Compared(narrowed, self._analysed(after), left_alone)


def _narrowed(variant: Variant, chosen: Set[Examined]) -> Variant:
    """Settings go by names, so it keeps every launch of an instantiation that is chosen."""
    names = {each.entry.name for each in variant.examined if each in chosen}
    templates = {name.partition("<")[0] for name in names}
    others = (each.entry.name for each in variant.examined if each.entry.name not in names)
    patterns = {name if (template := name.partition("<")[0]) in templates else template for name in others}
    settings = replace(variant.settings, passed_over=(*variant.settings.passed_over, *sorted(patterns - templates)))
    return replace(
        variant, settings=settings, examined=[each for each in variant.examined if settings.wants(each.entry.name)]
    )


def _without_requests(variant: Variant) -> Variant:
    """What a file lacks is said once, at the first kernel that lacks it. The entries' own reasons are compared."""
    findings = [each for each in variant.translation.findings if each.rule not in COVERAGE_RULES]
    return replace(variant, translation=replace(variant.translation, findings=findings))


def _are_alike(before: Sequence[Variant], after: Sequence[Variant]) -> bool:
    def outline(entry: Entry) -> object:
        return entry.name, entry.program and entry.program.workgroup_size, [each.message for each in entry.reasons]

    old = [[outline(each.entry) for each in variant.examined] for variant in before]
    return old == [list(map(outline, variant.translation.entries)) for variant in after]


def _differs(kernel: Kernel, entry: Entry) -> bool:
    meanings = kernel.once(_own_meanings)
    return None in meanings or any(old != new for old, new in zip_longest(meanings, _meanings(entry.program)))


def _own_meanings(kernel: Kernel) -> list[bytes | None]:
    return list(_meanings(kernel.program))


def _meanings(program: Program | None) -> Iterator[bytes | None]:
    """Of a program, and of the one with open sizes that may be run in its place."""
    while program is not None:
        yield fingerprint(replace(program, launch=replace(program.launch, with_open_sizes=None)), anywhere=True)
        program = program.launch.with_open_sizes and program.launch.with_open_sizes()
