"""The edits to offer for a finding."""

import re
from difflib import SequenceMatcher
from itertools import pairwise

from lanewise.config.supply import supplying_edit
from lanewise.engine.fixing import fix_all
from lanewise.engine.surroundings import Surroundings
from lanewise.engine.verification import verify
from lanewise.findings import Finding, Fix
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.suggestions import Suggester
from lanewise.queries.view import Checked, View
from lanewise.queries.workspace import Workspace
from lanewise.source.spans import Edit, SourceFile, Span


def fixes(workspace: Workspace, checked: Checked, finding: Finding) -> list[Fix]:
    """Verified, and best first. Editors ask on every move of the cursor, so they are kept."""
    checked, finding = checked.source_findings.get(finding, (checked, finding))
    if checked.analysis and finding.propose and finding not in checked.fixes:
        workspace.before_analysis()
        project = _surroundings(workspace, checked)
        verified = verify(workspace.engine, checked.analysis, [finding], project, cancelled=workspace.cancelled)
        checked.fixes[finding] = verified.fixes.get(finding, [])
    return checked.fixes.get(finding, [])


def fix_everything(workspace: Workspace, view: View) -> list[Edit]:
    """What `lanewise check --fix` would do to this file. It may run on saving, so it touches no other."""
    path, text = view.file.path, view.file.text
    workspace.before_analysis()
    for checked in view.checked:
        if checked.resolution and checked.findings:
            files = workspace.files.with_text({path: text})
            fixed = fix_all(
                files,
                checked.file.path,
                checked.resolution,
                _surroundings(workspace, checked),
                may_edit=path.__eq__,
                cancelled=workspace.cancelled,
            )
            text = fixed.texts.get(path, text)
    return _difference(view.file, text)


def supply(workspace: Workspace, checked: Checked, finding: Finding, *, is_outline: bool = False) -> Edit | None:
    """Writes the entry of lanewise.toml that the finding asks for. An outline has no suggestions, which take time."""
    if not (finding.missing and checked.resolution and checked.variants):
        return None
    root, project = workspace.root(checked.file.path), checked.resolution.project
    if not is_outline and finding not in checked.suggestions:
        workspace.before_analysis()
        suggester = Suggester(workspace.engine, project.folder if project else root, workspace.cancelled)
        lacking = (each for each in checked.variants if any(found.missing for found in each.translation.findings))
        settings = next(lacking, checked.variants[0]).settings
        checked.suggestions[finding] = suggester.completed(checked.file, settings, finding.missing)
    missing = checked.suggestions.get(finding) or finding.missing
    return supplying_edit(checked.file.path, missing, checked.resolution, root)


def suppress(finding: Finding, language: str | None) -> Fix:
    """A comment on a line of its own above the finding, or at the top of the file if that would split a macro."""
    file, line = finding.span.file, finding.span.line
    if line > 1 and file.line(line - 1).rstrip().endswith("\\"):
        comment = comments_before(file, 1, [f"ignore-file {finding.rule}"], language)
        return Fix(f"Ignore {finding.rule} in this file", (comment,))
    comment = comments_before(file, line, [f"ignore {finding.rule}"], language)
    return Fix(f"Ignore {finding.rule} on this line", (comment,))


def _surroundings(workspace: Workspace, checked: Checked) -> Surroundings:
    return Surroundings(workspace.files, folder=workspace.root(checked.file.path))


def _difference(file: SourceFile, text: str) -> list[Edit]:
    """Edits of whole lines, so that the others keep the editor's marks."""
    old, new = ([*each.line_starts, len(each.text)] for each in (file, SourceFile(file.path, text)))
    old_lines = [file.text[start:end] for start, end in pairwise(old)]
    new_lines = [text[start:end] for start, end in pairwise(new)]
    return [
        Edit(Span(file, old[first], old[end]), "".join(new_lines[new_first:new_end]))
        for kind, first, end, new_first, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        if kind != "equal"
    ]


def comments_before(file: SourceFile, line: int, directives: list[str], language: str | None) -> Edit:
    start, opener = file.line_starts[line - 1], own.comment if (own := assembly_of(language)) else "//"
    indentation = re.split(r"[^ \t]", file.line(line), maxsplit=1)[0]
    text = "".join(f"{indentation}{opener} lanewise: {each}\n" for each in directives)
    return Edit(Span(file, start, start), file.with_own_line_ends(text))
