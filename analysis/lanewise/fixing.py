"""Applies a file's fixes one after another, until none is left."""

from collections.abc import Callable

from msgspec import Struct

from lanewise.config.resolver import Resolution
from lanewise.engine import Engine
from lanewise.findings import Finding, Fix
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, SourceFile, apply_edits

MAX_FIXES = 200


class Fixed(Struct, frozen=True):
    fixes: list[Fix]  # In order. Each one's edits are to the text that those before it left.
    texts: dict[str, str]  # The new text of each file that changed.


def fix_all(
    files: FileStore,
    path: str,
    resolution: Resolution,
    *,
    unsafe: bool = False,
    may_edit: Callable[[str], bool] = lambda path: True,
    cancelled: Callable[[], bool] = lambda: False,
) -> Fixed:
    """Faults before costs. Changes neither the disk nor `files`."""
    scratch = files.with_text({})
    engine = Engine(scratch)
    fixed = Fixed([], {})
    stuck: set[tuple[str, str, str]] = set()  # Verifying is dear, so a finding without a fix is passed over for a time.

    def next_fix() -> Fix | None:
        analysis = engine.analyse(path, resolution.settings, cancelled)
        findings = resolution.reported(analysis.findings)
        for finding in sorted(findings, key=lambda finding: (_identity(finding) in stuck, -finding.severity)):
            for fix in engine.fixes(analysis, finding, cancelled):
                if (fix.safe or unsafe) and all(may_edit(edit.span.file.path) for edit in fix.edits):
                    return with_own_line_ends(fix)
            stuck.add(_identity(finding))
        return None

    while len(fixed.fixes) < MAX_FIXES and (fix := next_fix()):
        fixed.fixes.append(fix)
        for file, edits in edits_by_file(fix).items():
            scratch.overlay[file.path] = fixed.texts[file.path] = apply_edits(file.text, edits)
    return fixed


def with_own_line_ends(fix: Fix) -> Fix:
    edits = tuple(Edit(edit.span, edit.span.file.with_own_line_ends(edit.text)) for edit in fix.edits)
    return Fix(fix.title, edits, fix.safe)


def edits_by_file(fix: Fix) -> dict[SourceFile, list[Edit]]:
    grouped: dict[SourceFile, list[Edit]] = {}
    for edit in fix.edits:
        grouped.setdefault(edit.span.file, []).append(edit)
    return grouped


def _identity(finding: Finding) -> tuple[str, str, str]:
    return finding.rule, finding.message, finding.span.text
