"""What to show of an edited file after its round sizes have run, while the other runs are made."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from lanewise.engine import Analysis
from lanewise.findings import Finding
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.changes import changed_part
from lanewise.source.spans import SourceFile, Span

WORTH_STEPS = 6_000  # Of the other runs. With fewer, the whole analysis comes soon enough.


def is_worthwhile(earlier: Analysis | None) -> bool:
    simulations = (kernel.simulation for kernel in (earlier.kernels if earlier else ()) if kernel.simulation.runs)
    return sum(each.steps - each.steps // len(each.runs) for each in simulations) > WORTH_STEPS


def of_round_sizes(findings: list[Finding]) -> list[Finding]:
    """One run cannot say what is left unchecked."""
    return [each for each in findings if each.rule not in COVERAGE_RULES]


def steadied(
    sketch: list[Finding], old_sketch: list[Finding], old_whole: list[Finding], file: SourceFile
) -> list[Finding]:
    """The other runs will most likely add and remove what they did before the edit, so nothing need flicker."""
    before, after = (dict(_moved(each, file)) for each in (old_sketch, old_whole))
    shown = {key: each for key, each in _moved(sketch, file) if key in after or key not in before}
    return list(({key: each for key, each in after.items() if key not in before} | shown).values())


def _moved(findings: list[Finding], file: SourceFile) -> Iterator[tuple[object, Finding]]:
    """At their places in the file's present text. Those that the edit touched are gone."""
    change_from = cache(lambda old: changed_part(old.text, file.text))

    def moved(span: Span) -> Span | None:
        old = span.file
        if old is file or old.path != file.path:
            return span
        start, end, new_end = change_from(old)
        shift = new_end - end
        if span.end <= start:
            return Span(file, span.start, span.end)
        return Span(file, span.start + shift, span.end + shift) if span.start >= end else None

    for finding in findings:
        if span := moved(finding.span):
            related = tuple([replace(each, span=place) for each in finding.related if (place := moved(each.span))])
            yield (finding.rule, finding.severity, span.key), replace(finding, span=span, related=related)
