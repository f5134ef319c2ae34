"""Compares the findings of a text before and after some edits."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from lanewise.engine.analysis import Analysis
from lanewise.findings import Finding, Severity
from lanewise.rules.registry import COST_RULES, COVERAGE_RULES
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, SourceFile, Span, apply_edits

Place: TypeAlias = tuple[str, str, int]  # A rule, a path and a line.


class Change:
    """Edits that do not overlap, and where they move things."""

    def __init__(self, edits: Iterable[Edit], files: FileStore) -> None:
        by_file: dict[SourceFile, list[Edit]] = {}
        for edit in sorted(set(edits), key=lambda edit: edit.span.key):
            by_file.setdefault(edit.span.file, []).append(edit)
        self.files = files.with_text({file.path: apply_edits(file.text, own) for file, own in by_file.items()})
        self.written: dict[Edit, Span] = {}
        self._old_ends: dict[str, list[int]] = {}
        self._new: dict[str, list[Span]] = {}
        for file, own in by_file.items():
            shift, edited = 0, self.files.read(file.path)
            for edit in own:
                start = edit.span.start + shift
                self.written[edit] = Span(edited, start, start + len(edit.text))
                shift += len(edit.text) - len(edit.span.text)
            self._old_ends[file.path] = [edit.span.end for edit in own]
            self._new[file.path] = [self.written[edit] for edit in own]

    def moved(self, span: Span) -> Span:
        """A place in the old text, in the new one."""
        if span.file.path not in self._new:
            return span
        return Span(self._new[span.file.path][0].file, *(self._offset(span.file.path, at) for at in span.key[1:]))

    def is_new(self, span: Span) -> bool:
        spans = self._new.get(span.file.path, [])
        number = bisect_right(spans, span.start, key=lambda each: each.start)
        return number > 0 and spans[number - 1].holds(span)

    def place(self, rule: str, span: Span) -> Place:
        return place(rule, self.moved(span))

    def _offset(self, path: str, offset: int) -> int:
        number = bisect_right(self._old_ends[path], offset)
        return offset + self._new[path][number - 1].end - self._old_ends[path][number - 1] if number else offset


def place(rule: str, span: Span) -> Place:
    # That rule stands on the largest array, which another may overtake.
    return rule, span.file.path, 0 if rule == "shared-memory-limit" else span.line


def surplus(before: Analysis, after: Analysis, change: Change, mended: Sequence[Finding]) -> list[Finding]:
    """The findings after a change that were not there before, or that should be gone."""
    proposers = {each.propose for each in mended}  # A copy with the user's severity has the same one.
    gone = {each for each in before.findings if each.propose in proposers}
    known = Counter(
        change.place(each.rule, each.span) for each in before.findings if each not in gone and _counts(each)
    )
    known.update(change.place(each.rule, span) for each in gone for span in each.echoes)
    hints = {change.place(each.rule, each.span) for each in gone if not _counts(each)}
    # An access that was wrong had no cost worth the name, and being slow is better than being wrong.
    repaired = {change.place(each.rule, each.span)[1:] for each in gone if each.rule not in COST_RULES}
    found = []
    for each in after.findings:
        where = place(each.rule, each.span)
        if where in hints:
            found.append(each)
        elif _counts(each) and not (each.rule in COST_RULES and where[1:] in repaired):
            known[where] -= 1
            found += [each] if known[where] < 0 else []
    return found


def _counts(finding: Finding) -> bool:
    return finding.severity > Severity.HINT or finding.rule in COVERAGE_RULES
