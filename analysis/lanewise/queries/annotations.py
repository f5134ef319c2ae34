"""What is shown in the text without being asked for: costs, entry points' summaries, inactive code."""

import os
from collections import Counter

from lanewise.engine.analysis import count_accesses
from lanewise.engine.status import KernelStatus, Status, over_builds
from lanewise.memory.budget import shared_bytes, used_regions
from lanewise.queries.view import Checked, View
from lanewise.rules.kernel import Kernel
from lanewise.rules.wording import plural
from lanewise.source.source_map import Expansion
from lanewise.source.spans import SourceFile, Span

MAX_SUMMARIES = 3  # Of one entry point's variants and instantiations.


def costs(view: View) -> list[tuple[int, str]]:
    """Each cost, after its access or the statement that it ends. A load and a store in one place share a label."""
    labels: dict[int, list[str]] = {}
    for access in view.accesses():
        if access.label:
            end = access.span.end + view.file.text.startswith(";", access.span.end)
            labels.setdefault(end, []).append(access.label)
    return [(offset, ", ".join(dict.fromkeys(labels[offset]))) for offset in sorted(labels)]


def statuses(view: View) -> list[KernelStatus[Span]]:
    """Of the kernels that are written in the file."""
    rows = (row for checked in view.checked if checked.analysis for row in checked.analysis.statuses)
    return over_builds(row for row in rows if view.shows(row.place))


def summaries(view: View) -> list[tuple[Span, str]]:
    """For each entry point: why it is not wholly checked, and its variant, workgroup, shared bytes and accesses."""
    texts: dict[Span, list[str]] = {}
    for row in statuses(view):
        if row.status is not Status.CHECKED:
            name = "" if row.name == row.place.text else f" {row.name}"
            texts.setdefault(row.place, []).append(f"{row.status.label}{name}: {row.reasons[0][1]}")
    for checked in view.checked:
        for variant in checked.variants:
            for kernel in variant.kernels:
                if view.shows(span := kernel.program.site.span):
                    texts.setdefault(span, []).append(_summary(kernel, variant.settings.variant, span))
    found = []
    for span, repeated in texts.items():
        listed = list(dict.fromkeys(repeated))
        found += [(span, text) for text in listed[:MAX_SUMMARIES]]
        if len(listed) > MAX_SUMMARIES:
            found.append((span, f"and {len(listed) - MAX_SUMMARIES} more"))
    return [*found, *((Span(view.file, 0, 0), note) for each in view.checked[:1] for note in _notes(view, each))]


def inactive_lines(view: View) -> list[int]:
    """The lines, counted from 1, that `#if` leaves out of every variant."""
    left_out = [
        _left_out(checked.as_read(view.file), expansion) for checked in view.checked for expansion in checked.expansions
    ]
    return sorted(set.intersection(*left_out)) if left_out else []


def _left_out(file: SourceFile, expansion: Expansion) -> set[int]:
    """A header may be read twice, and its guard leaves it out only the second time."""
    times = Counter(
        line
        for span in expansion.inactive
        if span.file is file
        for line in range(span.line + 1, file.position(span.end)[0] + (span.end == len(file.text)))
    )
    readings = sum(include.path == file.path for include in expansion.includes)
    once = any(each.text == "once" and each.span.file is file for each in expansion.directives)
    return {line for line, count in times.items() if once or count >= readings}


def _summary(kernel: Kernel, variant: str | None, name: Span) -> str:
    program, simulation = kernel.program, kernel.simulation
    size = "x".join(map(str, program.workgroup_size)).removesuffix("x1").removesuffix("x1")
    accesses, resolved = count_accesses([kernel])
    parts = [
        variant,
        program.name if program.name != name.text else None,
        f"workgroup {size}" if program.workgroup_size_known else "workgroup size not known",
        f"{shared_bytes(used_regions(simulation)):,} shared bytes",
        f"{resolved} of {accesses} accesses resolved" if accesses else None,
    ]
    return " · ".join(filter(None, parts))


def _notes(view: View, checked: Checked) -> list[str]:
    if checked.file is not view.file:
        return [f"analysed through {', '.join(os.path.basename(each.file.path) for each in view.checked)}"]
    elsewhere = sum(not view.shows(finding.span) for finding in checked.findings)
    rows = checked.analysis.statuses if checked.analysis else []
    names = [row.name for row in rows if row.status is not Status.CHECKED and not view.shows(row.place)]
    more = f" and {len(names) - MAX_SUMMARIES} more" if len(names) > MAX_SUMMARIES else ""
    notes = [f"{plural(elsewhere, 'finding')} in included files"] if elsewhere else []
    return notes + [f"not wholly checked in included files: {', '.join(names[:MAX_SUMMARIES])}{more}"] * bool(names)
