"""Makes one analysis of the variants of a file, with what its comments suppress taken out."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import structs

from lanewise.config.comments import unusable_in
from lanewise.engine import unused_settings
from lanewise.engine.analysis import Analysis, Variant, count_accesses, merge, reading_order
from lanewise.engine.comments import settings_in, suppressions
from lanewise.engine.shapes import under_shape
from lanewise.engine.status import over_builds, places_in_use
from lanewise.findings import Finding, Severity
from lanewise.rules.core.grading import Notice, graded
from lanewise.source.spans import SourceFile, Span


def gathered(file: SourceFile, variants: list[Variant]) -> Analysis:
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
