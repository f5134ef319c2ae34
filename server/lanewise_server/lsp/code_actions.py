"""Verified fixes first, then fix-all, the missing settings, suppression, and pinning a formula."""

import os
from collections.abc import Iterator

from lanewise.config.resolver import ALWAYS_SHOWN
from lanewise.findings import Finding, Fix
from lanewise.queries import actions
from lanewise.queries.view import Checked
from lanewise_server.lsp import formulas
from lanewise_server.lsp.messages import FIX_ALL, REWRITE
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.question import Question, Turn

QUICK_FIX = "quickfix"


def code_actions(question: Question) -> list[Json]:
    view = question.view
    found = [(checked, finding) for checked, finding in view.findings() if view.shows(finding.span)]
    here = [pair for pair in found if _is_wanted(question, QUICK_FIX) and _is_selected(question, pair[1])]
    here.sort(key=lambda pair: -pair[1].severity)
    asked_by_kind = question.params["context"].get("only") and any(finding.propose for _, finding in found)
    if any(finding.propose for _, finding in here) or (asked_by_kind and _is_wanted(question, FIX_ALL)):
        _wait_to_verify(question)
    offered = [action for checked, finding in here for action in _fixes(question, checked, finding)]
    if _is_wanted(question, FIX_ALL) and (offered or asked_by_kind):
        offered += _fix_all(question)
    offered += (action for checked, finding in here for action in _supply(question, checked, finding))
    suppressible = (finding for _, finding in here if finding.rule not in ALWAYS_SHOWN)
    offered += (_quick_fix(question, each, actions.suppress(each, view.language)) for each in suppressible)
    offered += formulas.actions(question) if _is_wanted(question, REWRITE) else ()
    return list({(action["title"], str(action.get("edit"))): action for action in offered}.values())


def fix_all_edit(question: Question) -> Json:
    _wait_to_verify(question)
    return question.wire.edit(actions.fix_everything(question.workspace, question.view))


def _wait_to_verify(question: Question) -> None:
    """A fix is held to the launches too, and a hover should not wait for that."""
    if any(each.analysis and each.analysis.has_launches for each in question.view.checked):
        question.wait_for(Turn.AFTER_LAUNCHES)


def _fixes(question: Question, checked: Checked, finding: Finding) -> Iterator[Json]:
    for number, fix in enumerate(actions.fixes(question.workspace, checked, finding)):
        action = _quick_fix(question, finding, fix)
        if not fix.safe:
            action["title"] += f" (unsafe: {fix.caveat})"
        yield action | {"isPreferred": number == 0 and fix.safe}


def _fix_all(question: Question) -> Iterator[Json]:
    action = {"title": "Apply all safe lanewise fixes", "kind": FIX_ALL}
    if question.wire.client.resolves_edits:
        yield action | {"data": {"uri": question.wire.uri(question.view.file.path)}}
    elif edits := actions.fix_everything(question.workspace, question.view):
        yield action | {"edit": question.wire.edit(edits)}


def _supply(question: Question, checked: Checked, finding: Finding) -> Iterator[Json]:
    fix = actions.supply(checked, finding, question.workspace.root(checked.file.path))
    if not fix:
        return
    file = fix.edits[0].span.file
    if os.path.exists(file.path):
        yield _quick_fix(question, finding, fix)
    elif question.wire.client.creates_files:
        yield _quick_fix(question, finding, fix) | {"edit": question.wire.edit(fix.edits, created=file)}


def _quick_fix(question: Question, finding: Finding, fix: Fix) -> Json:
    wire = question.wire
    return {
        "title": fix.title,
        "kind": QUICK_FIX,
        "diagnostics": [wire.diagnostic(finding)],
        "edit": wire.edit(fix.edits),
    }


def _is_selected(question: Question, finding: Finding) -> bool:
    """By whole lines, since a cursor is seldom exactly on a finding."""
    file, selection = question.view.file, question.span
    return finding.span.line <= file.position(selection.end)[0] and selection.line <= file.position(finding.span.end)[0]


def _is_wanted(question: Question, kind: str) -> bool:
    only = question.params["context"].get("only")
    return not only or any(f"{kind}.".startswith(f"{asked}.") for asked in only)
