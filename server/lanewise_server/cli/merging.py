"""Adds up the reports of a file's variants, to what one analysis of them all would give."""

from collections.abc import Iterable

from msgspec.structs import replace

from lanewise.engine.analysis import add_sites
from lanewise.engine.status import over_builds
from lanewise.engine.unused_settings import in_all
from lanewise_server.cli.report import Diagnostic, FileReport


def merged(reports: Iterable[FileReport]) -> FileReport:
    """It keeps one finding for each cause, however many reports there are."""
    remaining = iter(reports)
    first = next(remaining)
    whole = replace(first, sites=dict(first.sites), programs=dict(first.programs))
    groups = {key: _Group(each) for key, each in _by_cause(first).items()}
    sources = set(first.sources)
    for report in remaining:
        found = _by_cause(report)
        groups = {key: group for key, group in groups.items() if key in found or not group.worst.unanimous}
        for key, each in found.items():
            if key in groups:
                groups[key].add(each)
            elif not each.unanimous:
                groups[key] = _Group(each)
        add_sites(whole.sites, report.sites.items())
        for entries, count in report.programs.items():
            whole.programs[entries] = max(count, whole.programs.get(entries, 0))
        sources.update(report.sources)
        whole.work += report.work
        whole.statuses = over_builds([*whole.statuses, *report.statuses])
        whole.usage = in_all(whole.usage, report.usage)
        if whole.failure is None:
            whole.failure, whole.traceback = report.failure, report.traceback
    return replace(whole, diagnostics=_distinct(group.whole() for group in groups.values()), sources=sorted(sources))


def labelled(report: FileReport, variant: str) -> FileReport:
    """One variant's report, as it reads among those of others."""

    def named(each: Diagnostic) -> Diagnostic:
        labels = [name if name.startswith(variant) else f"{variant}, {name}" for name in each.holds_for] or [variant]
        return each if each.unanimous or not variant else replace(each, holds_for=tuple(labels), witness=variant)

    return replace(report, diagnostics=list(map(named, report.diagnostics)))


class _Group:
    """The findings of one cause."""

    def __init__(self, first: Diagnostic) -> None:
        self.worst = first
        self._labels = dict.fromkeys(first.holds_for)

    def add(self, other: Diagnostic) -> None:
        if other.severity > self.worst.severity:
            self.worst, self._labels = other, {}
        if other.severity is self.worst.severity:
            self._labels.update(dict.fromkeys(other.holds_for))
        if new := [each for each in other.missing if each not in self.worst.missing]:
            related = [*self.worst.related, (other.place, other.message)]
            self.worst = replace(self.worst, missing=(*self.worst.missing, *new), related=related)

    def whole(self) -> Diagnostic:
        return replace(self.worst, holds_for=tuple(self._labels))


def _by_cause(report: FileReport) -> dict[object, Diagnostic]:
    return {(each.rule, each.cause, each.borrowed): each for each in report.diagnostics[::-1]}


def _distinct(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Two causes may read the same. What a borrowed kernel gives, one that is in use may give too."""
    found = sorted(diagnostics, key=lambda each: each.order)
    own = {(each.rule, each.place) for each in found if each.borrowed is None}
    kept = (each for each in found if each.borrowed is None or (each.rule, each.place) not in own)
    return list({(each.place, each.full_message): each for each in kept}.values())
