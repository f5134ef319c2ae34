"""Findings for people: with source excerpts, or one line each."""

import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from lanewise.engine.status import KernelStatus, Status
from lanewise.findings import Severity
from lanewise_server.cli.report import Diagnostic, Place, Report
from lanewise_server.cli.terminal import counted, printable, shown_path

_WIDTH = 160  # Of an excerpt, in characters.
_MAX_NAMED_KERNELS = 10
_BOLD, _FRAME, _HELP = "1", "1;34", "1;32"
_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.HINT: "1;36"}


def full(diagnostics: Iterable[Diagnostic], base: str | None, colour: bool) -> Iterator[str]:
    printer = _Printer(base, colour)
    for diagnostic in diagnostics:
        yield from printer.full(diagnostic)
        yield ""


def concise(report: Report, colour: bool) -> Iterator[str]:
    printer = _Printer(report.base, colour)
    for diagnostic in report.diagnostics:
        yield f"{printer.location(diagnostic.place)}: {printer.headline(diagnostic)}"
    yield from summary(report)


def summary(report: Report) -> Iterator[str]:
    diagnostics, checked = report.diagnostics, report.checked
    severities = Counter(each.severity for each in diagnostics)
    found = ", ".join(counted(severities[level], level.label) for level in sorted(severities, reverse=True))
    known = f" ({report.baselined} more in the baseline)" if found else f" but {report.baselined} in the baseline"
    if report.fixed:
        yield f"Applied {counted(report.fixed, 'fix', 'fixes')}."
    yield f"Checked {counted(len(checked), 'file')}: {found or 'no findings'}{known if report.baselined else ''}."
    accesses, resolved = sum(file.accesses for file in checked), sum(file.resolved for file in checked)
    if checked:
        gaps = sum(file.resolved < file.accesses for file in checked)
        unchecked = f"; the rest, in {counted(gaps, 'file')}, went unchecked" if gaps else ""
        total = counted(accesses, "shared-memory access", "shared-memory accesses")
        yield f"Resolved {resolved} of {total}{unchecked}."
    yield from _statuses(report)
    if idle := sum(not file.kernels for file in checked):
        yield f"No kernel was analysed in {counted(idle, 'file')}."
    if report.failed:
        yield f"{counted(len(report.failed), 'file')} could not be checked or fixed."


def _statuses(report: Report) -> Iterator[str]:
    rows = report.statuses
    counts = Counter(row.status for row in rows)
    if rows:
        yield f"Kernels: {', '.join(f'{counts[status]} {status.label}' for status in sorted(counts))}."
    alike: dict[tuple[Place, Status], list[KernelStatus[Place]]] = {}
    for row in sorted(rows, key=lambda row: -row.status):
        if row.status is not Status.CHECKED:
            alike.setdefault((row.place, row.status), []).append(row)
    for row, *others in list(alike.values())[:_MAX_NAMED_KERNELS]:
        name = textwrap.shorten(row.name, 60, placeholder="...>") if "<" in row.name else row.name
        more = f" and {len(others)} more of it" if others else ""
        where = f"{shown_path(row.place.path, report.base)}, line {row.place.line}"
        reason = textwrap.shorten(row.reasons[0][1], _WIDTH, placeholder=" ...")
        yield printable(f"  {row.status.label} {name}{more} ({where}): {reason}")
    if rest := sum(map(len, list(alike.values())[_MAX_NAMED_KERNELS:])):
        yield f"  and {rest} more, which --output-format json lists."


def fixable(report: Report) -> Iterator[str]:
    diagnostics = report.diagnostics
    safe = sum(any(fix.safe for fix in each.fixes or ()) for each in diagnostics)
    unsafe = sum(bool(each.fixes) for each in diagnostics) - safe
    if safe or unsafe:
        ways = [f"{safe} with --fix"] * bool(safe) + [f"{unsafe} with --fix --unsafe-fixes"] * bool(unsafe)
        yield f"Fixable: {', '.join(ways)}."
    if untried := sum(each.may_have_fix and each.fixes is None for each in diagnostics):
        yield f"{counted(untried, 'more finding' if safe or unsafe else 'finding')} may have a fix: try --diff."


class _Printer:
    def __init__(self, base: str | None, colour: bool) -> None:
        self._base = base
        self._colour = colour

    def full(self, diagnostic: Diagnostic) -> Iterator[str]:
        places = [diagnostic.place, *(place for place, _ in diagnostic.related)]
        gutter = len(str(max(place.line for place in places)))
        yield self.headline(diagnostic)
        yield from self._excerpt(diagnostic.place, gutter, "^", _COLOURS[diagnostic.severity])
        for place, message in diagnostic.related:
            yield f"{self._paint('note', _BOLD)}: {printable(message)}"
            yield from self._excerpt(place, gutter, "-", _FRAME)
        for fix in diagnostic.fixes or ():
            title = fix.title if fix.safe else f"{fix.title} ({fix.caveat})"
            yield f"{self._paint('fix' if fix.safe else 'unsafe fix', _HELP)}: {printable(title)}"

    def headline(self, diagnostic: Diagnostic) -> str:
        label = self._paint(f"{diagnostic.severity.label}[{diagnostic.rule}]", _COLOURS[diagnostic.severity])
        return f"{label}: {printable(diagnostic.full_message)}"

    def location(self, place: Place) -> str:
        return f"{printable(shown_path(place.path, self._base))}:{place.line}:{place.column}"

    def _excerpt(self, place: Place, gutter: int, mark: str, style: str) -> Iterator[str]:
        yield f"{' ' * gutter}{self._paint('-->', _FRAME)} {self.location(place)}"
        start = place.column - 1
        if start >= len(place.code):
            return
        end = place.end_column - 1 if place.end_line == place.line else len(place.code.rstrip())
        left = start - _WIDTH // 4 if start > _WIDTH * 3 // 4 else 0
        code = place.code[: left + _WIDTH]
        before = "..." * bool(left) + _displayed(code[left:start])
        marked = _displayed(code[start:end])
        after = _displayed(code[max(start, end) :]) + "..." * (len(code) < len(place.code))
        yield f"{self._paint(f'{place.line:>{gutter}} |', _FRAME)} {before}{marked}{after}".rstrip()
        marks = self._paint(mark * max(1, _columns(marked)), style)
        yield f"{self._paint(' ' * gutter + ' |', _FRAME)} {' ' * _columns(before)}{marks}"

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._colour else text


def _displayed(code: str) -> str:
    return printable(code.replace("\t", "    "))


def _columns(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
