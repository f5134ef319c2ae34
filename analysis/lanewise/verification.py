"""Whether an edit mends a finding and breaks nothing."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from lanewise.analysis import Analysis
from lanewise.findings import Finding, Severity
from lanewise.rules.registry import COST_RULES, COVERAGE_RULES
from lanewise.source.spans import LINE_END, Edit, Span


def mends(before: Analysis, after: Analysis, finding: Finding, edits: Sequence[Edit]) -> bool:
    if after.accesses - after.resolved > before.accesses - before.resolved:
        return False
    target = _moved(finding, edits)
    known = Counter(_moved(each, edits) for each in before.findings if each is not finding and _counts(each))
    known.update(_moved(structs.replace(finding, span=span), edits) for span in finding.echoes)
    for each in filter(_counts, after.findings):
        place = (each.rule, each.span.file.path, each.span.line)
        # An access that was wrong had no cost worth the name, and being slow is better than being wrong.
        if each.rule in COST_RULES and finding.rule not in COST_RULES and place[1:] == target[1:]:
            continue
        known[place] -= 1
        if known[place] < 0:
            return False
    return _counts(finding) or all(
        (each.rule, each.span.file.path, each.span.line) != target for each in after.findings
    )


def _counts(finding: Finding) -> bool:
    return finding.severity > Severity.HINT or finding.rule in COVERAGE_RULES


def _moved(finding: Finding, edits: Sequence[Edit]) -> tuple[str, str, int]:
    """Its rule, its path, and the line that it is on once the edits are made."""
    span = finding.span
    earlier = (edit for edit in edits if edit.span.file.path == span.file.path and edit.span.end <= span.start)
    return finding.rule, span.file.path, span.line + sum(_line_change(edit.span, edit.text) for edit in earlier)


def _line_change(span: Span, text: str) -> int:
    return len(LINE_END.findall(text)) - len(LINE_END.findall(span.text))
