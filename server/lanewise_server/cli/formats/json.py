"""Findings for scripts."""

import json
from collections.abc import Iterator

import msgspec

from lanewise.engine.status import KernelStatus
from lanewise_server.cli.report import Diagnostic, Place, Report
from lanewise_server.cli.terminal import shown_path


def render(report: Report) -> Iterator[str]:
    document = {
        "findings": [_finding(diagnostic, report.base) for diagnostic in report.diagnostics],
        "files": [
            {
                "path": shown_path(file.path, report.base),
                "accesses": file.accesses,
                "resolved": file.resolved,
                "kernels": file.kernels,
            }
            for file in report.checked
        ],
        "kernels": [_kernel(row, report.base) for row in report.statuses],
        "failures": [{"path": shown_path(file.path, report.base), "message": file.failure} for file in report.failed],
        "baselined": report.baselined,
        "fixed": report.fixed,
    }
    yield json.dumps(document, indent=2)


def _finding(diagnostic: Diagnostic, base: str | None) -> dict[str, object]:
    return {
        "rule": diagnostic.rule,
        "severity": diagnostic.severity.label,
        "message": diagnostic.message,
        **_place(diagnostic.place, base),
        "related": [{**_place(place, base), "message": message} for place, message in diagnostic.related],
        "fixes": [
            {
                "title": fix.title,
                "safe": fix.safe,
                "caveat": fix.caveat,
                "edits": [{**_place(place, base), "text": text} for place, text in fix.edits],
            }
            for fix in diagnostic.fixes or ()
        ],
        "variants": diagnostic.holds_for,
        "missing": msgspec.to_builtins(diagnostic.missing),
    }


def _kernel(row: KernelStatus[Place], base: str | None) -> dict[str, object]:
    return {
        "name": row.name,
        "path": shown_path(row.place.path, base),
        "line": row.place.line,
        "status": row.status.label,
        "reasons": [{**_place(place, base), "message": message} for place, message in row.reasons],
    }


def _place(place: Place, base: str | None) -> dict[str, object]:
    return {
        "path": shown_path(place.path, base),
        "line": place.line,
        "column": place.column,
        "end_line": place.end_line,
        "end_column": place.end_column,
    }
