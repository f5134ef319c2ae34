"""How far each kernel was checked. It follows from the hints as they were found, whoever suppresses them."""

from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from lanewise.findings import Finding
from lanewise.frontends.translation import Entry
from lanewise.rules.registry import COVERAGE_RULES
from lanewise.source.spans import Span

Where = TypeVar("Where", bound=Hashable)  # A `Span`, or what a front door makes of one.
MAX_REASONS = 16
_NOT_LOWERED = "The source is not valid, so it was not run: correct the errors that are reported in it."


class Status(IntEnum):
    CHECKED = 0
    PARTIAL = 1
    SKIPPED = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class KernelStatus(Struct, Generic[Where], frozen=True):
    name: str
    place: Where
    status: Status
    reasons: tuple[tuple[Where, str], ...] = ()
    borrowed: bool = False  # As in `Entry`.


def status_of(entry: Entry, findings: Iterable[Finding], *, ran: bool) -> KernelStatus[Span]:
    """`findings` are those of its rules. Of a kernel that did not run, each says why."""
    reasons = [(each.span, each.message) for each in entry.reasons]
    reasons += [
        (each.span, each.message) for each in findings if each.rule in COVERAGE_RULES or each.undecided or not ran
    ]
    if not ran and not reasons:
        reasons.append((entry.span, _NOT_LOWERED))
    status = Status.SKIPPED if not ran else Status.PARTIAL if reasons else Status.CHECKED
    return KernelStatus(entry.name, entry.span, status, _bounded(reasons), entry.borrowed)


def over_launches(rows: Iterable[KernelStatus[Where]]) -> list[KernelStatus[Where]]:
    """One row for each instantiation of one build. If any of its launches ran, it was not skipped."""
    return [
        _joined(group, Status.PARTIAL if len({each.status for each in group}) > 1 else group[0].status)
        for group in _grouped(rows)
    ]


def over_builds(rows: Iterable[KernelStatus[Where]]) -> list[KernelStatus[Where]]:
    """One row for each instantiation, at its worst. A borrowed kernel gives way to a build that uses it."""
    rows = list(rows)
    used = places_in_use(rows)
    kept = (row for row in rows if not (row.borrowed and row.place in used))
    return [_joined(group, max(each.status for each in group)) for group in _grouped(kept)]


def places_in_use(rows: Iterable[KernelStatus[Where]]) -> set[Where]:
    return {row.place for row in rows if not row.borrowed}


def _grouped(rows: Iterable[KernelStatus[Where]]) -> Iterable[list[KernelStatus[Where]]]:
    groups: dict[tuple[str, Where], list[KernelStatus[Where]]] = {}
    for row in rows:
        groups.setdefault((row.name, row.place), []).append(row)
    return groups.values()


def _joined(group: list[KernelStatus[Where]], status: Status) -> KernelStatus[Where]:
    worst_first = sorted(group, key=lambda row: -row.status)
    return replace(group[0], status=status, reasons=_bounded(each for row in worst_first for each in row.reasons))


def _bounded(reasons: Iterable[tuple[Where, str]]) -> tuple[tuple[Where, str], ...]:
    return tuple(dict.fromkeys(reasons))[:MAX_REASONS]
