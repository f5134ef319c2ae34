"""Analyses an edited text again, but only the kernels that the edits make a difference to."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from lanewise.engine import running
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

WORTH_A_SAMPLE = 3  # If the edits may reach so many times its kernels.
GROWTH = 4  # Of the number of kernels, from one comparison to the next.


def comparisons(
    engine: Engine, build: Analysis, change: Change, findings: Iterable[Finding], cancelled: Callable[[], bool]
) -> Iterator[Compared]:
    """The last is of every kernel that changes. Most edits fail, so fewer come first: those of these findings."""
    rerun = _Rerun(engine, build, change, cancelled)
    reached = _within_reach(build, [each.span for each in change.written])
    few = _sample([each for each in build.examined if each in reached and each.ran], findings)
    if few and (twins := rerun.some(few)):
        yield rerun.compared(twins, is_last=False)
    twins = rerun.some(reached) if 0 < len(reached) < len(build.examined) else None
    if twins is None:
        lowered = rerun.lowered(build.variants)
        if len(build.kernels) < 2 or not _are_alike(build.variants, lowered):
            after = engine.launched(engine.examined(rerun.file, lowered, cancelled), cancelled)
            yield Compared(build, after, frozenset())
            return
        twins = [_twins(*pair, _differs) for pair in zip(build.variants, lowered, strict=True)]
    count, total = GROWTH, sum(len(each.old.examined) for each in twins)
    while 2 * count < total:
        yield rerun.compared(twins, is_last=False, most=count)
        count *= GROWTH
    yield rerun.compared(twins, is_last=True)


def _sample(kernels: list[Examined], findings: Iterable[Finding]) -> set[Examined]:
    """Those with these findings and, of many, a few more, which may take another way through the same code."""
    proposers = {each.propose for each in findings}
    few = {each for each in kernels if any(finding.propose in proposers for finding in each.findings)}
    few.update(kernels[:GROWTH] if few and len(kernels) > GROWTH**2 else ())
    return few if WORTH_A_SAMPLE * len(few) <= len(kernels) else set()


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


class _Twins(Struct):
    """Kernels of one variant, before and after."""

    old: Variant
    new: Variant
    done: list[Examined] = []  # The first of the new ones, once they have run.


class _Rerun:
    """Of one build, after one change."""

    def __init__(self, engine: Engine, build: Analysis, change: Change, cancelled: Callable[[], bool]) -> None:
        self.file = change.files.read(build.file.path)
        self._engine = engine
        self._build = build
        self._files = change.files
        self._cancelled = cancelled

    def lowered(self, variants: Iterable[Variant]) -> list[Variant]:
        return self._engine.lowered(self.file, [each.settings for each in variants], self._cancelled, self._files)

    def some(self, chosen: Set[Examined]) -> list[_Twins] | None:
        """The others are not even lowered. None: that changes these, as kernels share budgets and settings."""
        old = [_narrowed(each, chosen) for each in self._build.variants if not chosen.isdisjoint(each.examined)]
        if not chosen <= {each for variant in old for each in variant.examined}:  # A name may read as a glob.
            return None
        new = list(map(_without_requests, self.lowered(old)))
        return [_twins(*pair) for pair in zip(old, new, strict=True)] if _are_alike(old, new) else None

    def compared(self, twins: list[_Twins], *, is_last: bool, most: int = sys.maxsize) -> Compared:
        before, after = [], []
        for each in twins:
            if due := each.new.examined[len(each.done) : most]:
                each.done += running.run_and_launch(replace(each.new, examined=due), self._cancelled)
            before.append(running.with_statuses(each.old, each.old.examined[: len(each.done)]))
            after.append(running.with_statuses(each.new, each.done.copy()))
            most -= len(each.done)
        narrowed = gathered(self._build.file, before)
        others = set(self._build.examined).difference(narrowed.examined)
        left_alone = frozenset((finding.rule, cause_of(finding)) for each in others for finding in each.findings)
        return Compared(narrowed, gathered(self.file, after), left_alone if is_last else None)


def _twins(
    old: Variant, new: Variant, is_wanted: Callable[[Kernel, Entry], bool] = lambda kernel, entry: True
) -> _Twins:
    """Each new kernel starts with the budgets that the old one had."""
    pairs = zip(old.examined, new.translation.entries, strict=True)
    kept = {each: entry for each, entry in pairs if each.kernel and is_wanted(each.kernel, entry)}
    fresh = [replace(each, entry=entry, kernel=None, findings=[], ran=False) for each, entry in kept.items()]
    return _Twins(replace(old, examined=list(kept)), replace(new, examined=fresh))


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
