"""Where nothing chose between two subgroup sizes, an error has to arise with both."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from lanewise.engine.analysis import Examined, Variant, cause_of
from lanewise.findings import Finding, Severity
from lanewise.rules.core.grading import Avoidable, regraded


def at_both_sizes(variant: Variant, examine: Callable[[Variant], Variant]) -> list[Examined]:
    """`examine` does to another translation what was done to this one. Few files have an error, and so need it."""
    if (translate := variant.translation.at_other_size) is None:
        return variant.examined
    other = cache(lambda: examine(Variant(variant.settings, translate(), [])))

    def judged(examined: Examined, finding: Finding) -> Finding:
        program = examined.entry.program
        if finding.severity is not Severity.ERROR or not program or len(program.possible_subgroup_sizes) < 2:
            return finding
        if _arises(finding, examined, other()):
            return finding
        size = f"{program.dialect.subgroup_noun}s of {program.subgroup_size}"
        return regraded(finding, [Avoidable(f"This takes {size}: name a target, or the subgroup size, to be sure.")])

    return [replace(each, findings=[judged(each, finding) for finding in each.findings]) for each in variant.examined]


def _arises(finding: Finding, own: Examined, other: Variant) -> bool:
    """Code that the other build leaves out is meant for this size alone."""
    twins = [each for each in other.examined if each.entry.span.key == own.entry.span.key]
    expansion = other.translation.expansion
    if not twins or (expansion and any(span.holds(finding.span) for span in expansion.inactive)):
        return True
    errors = (each for twin in twins for each in twin.findings if each.severity is Severity.ERROR)
    return any(
        each.rule == finding.rule and (each.span.key == finding.span.key or cause_of(each) == cause_of(finding))
        for each in errors
    )
