"""Findings as workflow commands, which GitHub Actions shows beside the code."""

import os
from collections.abc import Iterator

from lanewise.findings import Severity
from lanewise_server.cli.formats.text import summary
from lanewise_server.cli.report import Report
from lanewise_server.cli.terminal import printable, shown_path

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "notice"}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> Iterator[str]:
    # Annotations are placed from the root of the checkout, wherever the step runs.
    root = os.environ.get("GITHUB_WORKSPACE") or os.getcwd()
    for diagnostic in report.diagnostics:
        place = diagnostic.place
        path = shown_path(place.path, root)
        properties = {"title": f"lanewise ({diagnostic.rule})", "file": path, "line": place.line}
        properties["endLine"] = place.end_line
        if place.line == place.end_line:  # Columns are refused on a range of lines.
            properties |= {"col": place.column, "endColumn": place.end_column}
        lines = [f"{path}:{place.line}:{place.column}: {diagnostic.full_message}"]
        lines += [f"{shown_path(other.path, root)}:{other.line}: {message}" for other, message in diagnostic.related]
        yield _command(_COMMANDS[diagnostic.severity], properties, lines)
    for file in report.failed:
        yield _command("error", {"title": "lanewise", "file": shown_path(file.path, root)}, [file.failure or ""])
    yield from summary(report)


def _command(name: str, properties: dict[str, object], lines: list[str]) -> str:
    listed = ",".join(f"{key}={printable(str(value).translate(_PROPERTY))}" for key, value in properties.items())
    return f"::{name} {listed}::" + "%0A".join(printable(line.translate(_DATA)) for line in lines)
