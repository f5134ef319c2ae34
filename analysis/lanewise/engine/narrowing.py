"""Analyses an edited text again, but only the kernels that the edits make a difference to."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from lanewise.engine.analysis import Analysis, Compared, Examined, Variant, cause_of
from lanewise.engine.comparison import Change
from lanewise.engine.core import Engine
from lanewise.engine.gathering import gathered
from lanewise.frontends.translation import Entry
from lanewise.ir.fingerprints import fingerprint
from lanewise.ir.program import Program
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.scanning import directive_at
from lanewise.source.spans import Span


def compared(engine: Engine, build: Analysis, change: Change, cancelled: Callable[[], bool]) -> Compared:
    file = change.files.read(build.file.path)

    def lowered(spared: tuple[str, ...]) -> list[Variant]:
        settings = [replace(each.settings, passed_over=each.settings.passed_over + spared) for each in build.variants]
        return engine.lowered(file, settings, cancelled, change.files)

    spared = _out_of_reach(build, [edit.span for edit in change.written])
    variants = lowered(spared)
    if spared and not _are_alike(build.variants, variants):
        variants = lowered(spared := ())
    before = build
    if spared or (len(build.kernels) > 1 and _are_alike(build.variants, variants)):
        old, new = zip(
            *[_changed(*pair, bool(spared)) for pair in zip(build.variants, variants, strict=True)], strict=True
        )
        before, variants = gathered(build.file, list(old)), list(new)
    after = engine.launched(engine.examined(file, variants, cancelled), cancelled)
    return Compared(before, after, frozenset(_left_alone(build, before)))


def _out_of_reach(build: Analysis, places: Sequence[Span]) -> tuple[str, ...]:
    """The names of the kernels that need not even be lowered, since every edit is to the code of another."""
    entries = [each for variant in build.variants for each in variant.translation.entries]
    homes = {each.program.routines[0].site.span for each in entries if each.program and each.program.routines}
    edited = {home for home in homes if any(map(home.holds, places))}
    if any(_is_in_directive(place) or not any(home.holds(place) for home in edited) for place in places):
        return ()
    reached = {_name(each) for each in entries if _runs_any(each, edited)}
    return tuple(dict.fromkeys(_name(each) for each in entries if _name(each) not in reached))


def _is_in_directive(place: Span) -> bool:
    """A macro outlives the function that defines it."""
    directive = directive_at(place)
    return directive is not None and "#" in place.file.text[directive.start : place.start]


def _name(entry: Entry) -> str:
    return entry.name.partition("<")[0]


def _runs_any(entry: Entry, functions: set[Span]) -> bool:
    """One entry point may call another."""
    return entry.program is not None and any(each.site.span in functions for each in entry.program.routines)


def _wanted(old: Variant, new: Variant) -> list[Examined]:
    return [each for each in old.examined if new.settings.wants(each.entry.name)]


def _are_alike(before: Sequence[Variant], after: Sequence[Variant]) -> bool:
    """Kernels share a budget and may share a block size, so passing over some can change the others."""

    def outline(entry: Entry) -> object:
        return entry.name, entry.program and entry.program.workgroup_size, [each.message for each in entry.reasons]

    return len(before) == len(after) and all(
        [outline(each.entry) for each in _wanted(old, new)] == list(map(outline, new.translation.entries))
        for old, new in zip(before, after, strict=True)
    )


def _changed(old: Variant, new: Variant, is_partial: bool) -> tuple[Variant, Variant]:
    """Both, with only the kernels that differ. Each new one starts with the budget that its twin had."""
    pairs = zip(_wanted(old, new), new.translation.entries, strict=True)
    kept = [(each, entry) for each, entry in pairs if each.kernel and (is_partial or not _is_same(each.kernel, entry))]
    # What a file lacks is said once, at the first kernel that lacks it. The entries' reasons have shown it unchanged.
    findings = [each for each in new.translation.findings if not (is_partial and each.rule in COVERAGE_RULES)]
    return replace(old, examined=[each for each, _ in kept]), Variant(
        new.settings,
        replace(new.translation, entries=[entry for _, entry in kept], findings=findings),
        [
            Examined(entry, steps_before=each.steps_before, launch_steps_before=each.launch_steps_before)
            for each, entry in kept
        ],
    )


def _is_same(kernel: Kernel, entry: Entry) -> bool:
    meanings = kernel.once(_own_meanings)
    return None not in meanings and all(old == new for old, new in zip_longest(meanings, _meanings(entry.program)))


def _own_meanings(kernel: Kernel) -> list[bytes | None]:
    return list(_meanings(kernel.program))


def _meanings(program: Program | None) -> Iterator[bytes | None]:
    """Of a program, and of the one with open sizes that may be run in its place."""
    while program is not None:
        yield fingerprint(replace(program, launch=replace(program.launch, with_open_sizes=None)), anywhere=True)
        program = program.launch.with_open_sizes and program.launch.with_open_sizes()


def _left_alone(build: Analysis, narrowed: Analysis) -> Iterator[tuple[str, Hashable]]:
    kept = {each for variant in narrowed.variants for each in variant.examined}
    others = (each for variant in build.variants for each in variant.examined if each not in kept)
    return ((finding.rule, cause_of(finding)) for each in others for finding in each.findings)
