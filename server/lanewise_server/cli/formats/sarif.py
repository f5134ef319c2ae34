"""Findings as SARIF 2.1.0, for code scanning services."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import lanewise_server
from lanewise.engine.status import KernelStatus
from lanewise.findings import Severity
from lanewise.rules.dispatch.modules import page
from lanewise.source.paths import repository_root
from lanewise_server.cli.baseline import fingerprint
from lanewise_server.cli.report import Diagnostic, Place, Remedy, Report

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "note"}
_ROOT = "SRCROOT"
_FINGERPRINT = "ruleAndLine/v1"


def render(report: Report) -> Iterator[str]:
    # Code scanning places results from the root of the repository, wherever the command ran.
    root = Path(repository_root(os.getcwd()) or os.getcwd())
    diagnostics = report.diagnostics
    rules = sorted({diagnostic.rule for diagnostic in diagnostics})
    failures = [
        {
            "level": "error",
            "message": _message(file.failure or ""),
            "locations": [{"physicalLocation": {"artifactLocation": _artifact(file.path, root)}}],
        }
        for file in report.failed
    ]
    run = {
        "tool": {"driver": {"name": "lanewise", "version": lanewise_server.__version__, "rules": [*map(_rule, rules)]}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": failures}],
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "artifacts": [
            {
                "location": _artifact(file.path, root),
                "properties": {"accesses": file.accesses, "resolved": file.resolved},
            }
            for file in report.checked
        ],
        "properties": {"kernels": [_kernel(row, root) for row in report.statuses]},
        "results": [
            _result(diagnostic, rules.index(diagnostic.rule), root) | {"partialFingerprints": {_FINGERPRINT: identity}}
            for diagnostic, identity in zip(diagnostics, _identities(diagnostics, root), strict=True)
        ],
    }
    yield json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _identities(diagnostics: list[Diagnostic], root: Path) -> Iterator[str]:
    """As a baseline knows a finding, so that it stays the same when lines or the checkout move. Twins are numbered."""
    seen: Counter[str] = Counter()
    for path, rule, code in map(fingerprint, diagnostics):
        digest = hashlib.sha256(json.dumps([_artifact(path, root)["uri"], rule, code]).encode()).hexdigest()[:32]
        seen[digest] += 1
        yield f"{digest}:{seen[digest]}"


def _rule(name: str) -> dict[str, object]:
    text = page(name)
    summary = {"text": text.partition("\n")[0]}
    return {
        "id": name,
        "shortDescription": summary,
        "fullDescription": summary,
        "help": {"text": text, "markdown": text},
    }


def _result(diagnostic: Diagnostic, rule_index: int, root: Path) -> dict[str, object]:
    return {
        "ruleId": diagnostic.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[diagnostic.severity],
        "message": _message(diagnostic.full_message),
        "locations": [_location(diagnostic.place, root)],
        "relatedLocations": [
            {"id": number, **_location(place, root), "message": _message(message)}
            for number, (place, message) in enumerate(diagnostic.related, 1)
        ],
        "fixes": [_fix(fix, root) for fix in diagnostic.fixes or ()],
    }


def _kernel(row: KernelStatus[Place], root: Path) -> dict[str, object]:
    return {
        "name": row.name,
        "location": _location(row.place, root),
        "status": row.status.label,
        "reasons": [{**_location(place, root), "message": _message(message)} for place, message in row.reasons],
    }


def _fix(fix: Remedy, root: Path) -> dict[str, object]:
    replacements: dict[str, list[object]] = {}
    for place, text in fix.edits:
        replacement = {"deletedRegion": _region(place), "insertedContent": {"text": text}}
        replacements.setdefault(place.path, []).append(replacement)
    changes = [
        {"artifactLocation": _artifact(path, root), "replacements": listed} for path, listed in replacements.items()
    ]
    return {
        "description": _message(fix.title),
        "artifactChanges": changes,
        "properties": {"safe": fix.safe, "caveat": fix.caveat},
    }


def _location(place: Place, root: Path) -> dict[str, object]:
    return {"physicalLocation": {"artifactLocation": _artifact(place.path, root), "region": _region(place)}}


def _region(place: Place) -> dict[str, int]:
    return {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }


def _artifact(path: str, root: Path) -> dict[str, str]:
    if not Path(path).is_relative_to(root):
        return {"uri": Path(path).as_uri()}
    return {"uri": quote(os.fsencode(Path(path).relative_to(root).as_posix())), "uriBaseId": _ROOT}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `{0}` is a placeholder and `[text](target)` a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
