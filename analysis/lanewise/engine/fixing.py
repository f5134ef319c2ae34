"""Applies a file's fixes in rounds, until none is left."""

from collections.abc import Callable

from msgspec import Struct

from lanewise.config.resolver import Resolution
from lanewise.engine.core import Engine
from lanewise.engine.surroundings import Surroundings
from lanewise.engine.verification import Tidy, verify
from lanewise.findings import Finding, Fix
from lanewise.rules.evidence.costly import is_out_of_proportion
from lanewise.rules.registry import COST_RULES
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, SourceFile, apply_edits

MAX_ROUNDS = 200


class Fixed(Struct, frozen=True):
    rounds: list[list[Fix]]  # The edits of each are to the text that those before it left.
    texts: dict[str, str]  # The new text of each file that changed.


def fix_all(
    files: FileStore,
    path: str,
    resolution: Resolution,
    surroundings: Surroundings,
    *,
    unsafe: bool = False,
    may_edit: Callable[[str], bool] = lambda path: True,
    cancelled: Callable[[], bool] = lambda: False,
    tidy: Tidy | None = None,
) -> Fixed:
    """Faults before costs. Changes neither the disk nor `files`."""
    scratch = files.with_text({})
    engine = Engine(scratch)
    fixed = Fixed([], {})

    def next_round() -> list[Fix]:
        """The best fix of the gravest finding, and those that were verified together with it."""
        analysis = engine.analyse(path, resolution.settings, cancelled)
        findings = resolution.reported(analysis.findings)
        for severity in sorted({each.severity for each in findings}, reverse=True):
            chosen = [each for each in findings if each.severity is severity]
            verified = verify(
                engine, analysis, chosen, surroundings, only_safe=not unsafe, cancelled=cancelled, tidy=tidy
            )
            allowed = ([fix for fix in fixes if is_allowed(fix, each)] for each, fixes in verified.fixes.items())
            best = [fixes[0] for fixes in allowed if fixes]
            if best:
                together = (fix for fix in best if verified.together[fix] == verified.together[best[0]])
                return list({fix.edits: fix for fix in together}.values())
        return []

    def is_allowed(fix: Fix, finding: Finding) -> bool:
        # The settings may have lowered a cost to a hint, which its rule cannot know.
        is_too_much = finding.rule in COST_RULES and is_out_of_proportion(fix, finding.severity)
        return (unsafe or (fix.safe and not is_too_much)) and all(may_edit(edit.span.file.path) for edit in fix.edits)

    while len(fixed.rounds) < MAX_ROUNDS and (fixes := next_round()):
        fixed.rounds.append(fixes)
        for file, edits in edits_by_file(fixes).items():
            scratch.overlay[file.path] = fixed.texts[file.path] = apply_edits(file.text, edits)
    return fixed


def edits_by_file(fixes: list[Fix]) -> dict[SourceFile, list[Edit]]:
    grouped: dict[SourceFile, list[Edit]] = {}
    for edit in (edit for fix in fixes for edit in fix.edits):
        grouped.setdefault(edit.span.file, []).append(edit)
    return grouped
