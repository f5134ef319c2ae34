"""Carries findings across an edit, so that nothing flickers while the slower runs are made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from lanewise.engine import Analysis
from lanewise.engine.gathering import gathered
from lanewise.findings import Finding
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.changes import Change
from lanewise.source.spans import SourceFile, Span


def of_round_sizes(findings: list[Finding]) -> list[Finding]:
    """One run cannot say what is left unchecked."""
    return [each for each in findings if each.rule not in COVERAGE_RULES]


def in_present_texts(analysis: Analysis) -> Analysis:
    """An amended program has most of its places in the text before the edit."""
    files = {each.path: each for variant in analysis.variants for each in variant.translation.sources}

    def now(findings: list[Finding]) -> list[Finding]:
        return [finding for _, finding in moved(findings, files)]

    variants = [
        replace(
            variant,
            translation=replace(variant.translation, findings=now(variant.translation.findings)),
            examined=[replace(each, findings=now(each.findings)) for each in variant.examined],
        )
        for variant in analysis.variants
    ]
    return gathered(analysis.file, variants)


def without_flicker(
    provisional: list[Finding],
    old_provisional: list[Finding],
    old_whole: list[Finding],
    files: Mapping[str, SourceFile],
) -> list[Finding]:
    """The other runs will most likely add and remove what they did before the edit, so nothing need flicker."""
    before, after = (dict(moved(each, files)) for each in (old_provisional, old_whole))
    added = {key: each for key, each in after.items() if key not in before}
    # The first edit has no provisional findings before it, but a grade that the other runs gave still tells.
    graded = {(each.rule, each.span.key) for each in added.values()}
    shown = [
        each
        for each in provisional
        if _key(each) in after or (_key(each) not in before and (each.rule, each.span.key) not in graded)
    ]
    return [*shown, *(added[key] for key in added.keys() - set(map(_key, shown)))]


def exchanged(
    shown: list[Finding], gone: list[Finding], new: list[Finding], files: Mapping[str, SourceFile]
) -> list[Finding]:
    """What was shown, at its present places, with some findings for others."""
    kept, fresh = dict(moved(shown, files)), {_key(each): each for each in new}
    for key, _ in moved(gone, files):
        kept.pop(key, None)
    return list((kept | fresh).values())


def _key(finding: Finding) -> object:
    return finding.rule, finding.severity, finding.span.key


def moved(findings: Sequence[Finding], files: Mapping[str, SourceFile]) -> Iterator[tuple[object, Finding]]:
    """At their places in the files' present texts. Those that the edit touched are gone."""
    now = mover(files)
    for finding in findings:
        if span := now(finding.span):
            related = tuple([replace(each, span=place) for each in finding.related if (place := now(each.span))])
            placed = replace(finding, span=span, related=related)
            yield _key(placed), placed


def mover(files: Mapping[str, SourceFile]) -> Callable[[Span], Span | None]:
    """What gives a span's place in the files' present texts, unless the edit touched it."""
    change_from = cache(lambda old: Change(old.text, files[old.path].text))

    def now(span: Span) -> Span | None:
        old, file = span.file, files.get(span.file.path)
        if old is file or file is None:
            return span if file else None
        shift = change_from(old).shift_of(span.start, span.end)
        return None if shift is None else Span(file, span.start + shift, span.end + shift)

    return now
