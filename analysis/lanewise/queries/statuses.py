"""Which of an open file's kernels were not wholly checked, and why."""

import os

from msgspec.structs import replace

from lanewise.config.document import FILE_NAME
from lanewise.engine.gathering import sample_notice
from lanewise.engine.status import KernelStatus, Status, over_builds
from lanewise.queries.view import Checked, View
from lanewise.queries.wording import in_settings
from lanewise.source.spans import Span


def statuses(view: View) -> list[KernelStatus[Span]]:
    """Those of included files too. A file that was not analysed at all is one skipped row."""
    rows = over_builds(row for checked in view.checked for row in _rows(checked))
    return [replace(row, reasons=tuple((span, in_settings(why)) for span, why in row.reasons)) for row in rows]


def headline(rows: list[KernelStatus[Span]]) -> str | None:
    """A few words for where room is short. None: all is checked."""
    unchecked = [row for row in rows if row.status is not Status.CHECKED]
    if not unchecked:
        return None
    verdict = "not checked" if all(row.status is Status.SKIPPED for row in unchecked) else "not fully checked"
    return verdict if len(rows) == 1 else f"{len(unchecked)} of {len(rows)} kernels {verdict}"


def _rows(checked: Checked) -> list[KernelStatus[Span]]:
    top, resolution = Span(checked.file, 0, 0), checked.resolution
    if resolution and resolution.excluded and resolution.project:
        settings = resolution.project.file
        start = max(settings.text.find("exclude"), 0)
        reason = Span(settings, start, start), f"`exclude` in {FILE_NAME} leaves this file out."
    elif checked.analysis:
        sampled = tuple((each.span, each.message) for each in sample_notice(checked.file, checked.variants))
        return [
            replace(row, status=max(row.status, Status.PARTIAL), reasons=row.reasons + sampled) if sampled else row
            for row in checked.analysis.statuses
        ]
    elif checked.findings:
        reason = checked.findings[-1].span, checked.findings[-1].message
    else:
        return []
    return [KernelStatus(os.path.basename(checked.file.path), top, Status.SKIPPED, (reason,))]
