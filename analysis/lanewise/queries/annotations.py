"""What is shown in the text without being asked for: costs, entry points' summaries, inactive code."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from lanewise.engine.analysis import count_accesses
from lanewise.engine.status import KernelStatus, Status
from lanewise.memory.budget import shared_bytes, used_regions
from lanewise.queries.statuses import headline, statuses
from lanewise.queries.view import Checked, View
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural
from lanewise.source.source_map import Expansion
from lanewise.source.spans import SourceFile, Span
from lanewise.views.accesses import AccessView
from lanewise.views.document import printable

MAX_SUMMARIES = 3  # Of one entry point's variants and instantiations.
MAX_REASON = 110  # Characters in a lens. A click gives the rest.


class Lens(Struct, frozen=True):
    span: Span
    text: str
    reason: tuple[Span, str] | None = None  # Of one that says that something was not checked.


def costs(view: View, *, everything: bool) -> list[tuple[int, str]]:
    """At the end of each line, its costs that are above their ideal. Where it has several accesses, each is named."""
    lines: dict[int, list[AccessView]] = {}
    for access in view.accesses():
        lines.setdefault(view.file.position(access.span.end)[0], []).append(access)
    found = []
    for line, accesses in sorted(lines.items()):
        shown = [each for each in accesses if each.label and (everything or each.excess > 1)]
        is_ambiguous = len({each.region and each.region.name for each in accesses}) > 1
        labels = dict.fromkeys(
            f"{printable(each.region.name)}: {each.label}" if is_ambiguous and each.region else f"{each.label}"
            for each in sorted(shown, key=lambda each: -each.excess)
        )
        if labels:
            found.append((view.file.line_starts[line - 1] + len(view.file.line(line)), " · ".join(labels)))
    return found


def lenses(view: View) -> list[Lens]:
    """At the top, what holds for the file. At each entry point, why it is not wholly checked, and its figures."""
    rows, top = statuses(view), Span(view.file, 0, 0)
    unchecked = [row for row in rows if row.status is not Status.CHECKED]
    found = [Lens(top, note) for each in view.checked[:1] for note in _notes(view, each)]
    if unchecked:
        reason = unchecked[0].reasons[0]
        found.insert(0, Lens(top, f"⚠ lanewise: {headline(rows)}. {_shortened(reason[1])}", reason))
    places: dict[Span, dict[str, Lens]] = {}
    for lens in _of_kernels(view, unchecked):
        places.setdefault(lens.span, {}).setdefault(lens.text, lens)
    for span, own in places.items():
        found += list(own.values())[:MAX_SUMMARIES]
        if len(own) > MAX_SUMMARIES:
            found.append(Lens(span, f"and {len(own) - MAX_SUMMARIES} more"))
    return found


def _of_kernels(view: View, unchecked: list[KernelStatus[Span]]) -> Iterator[Lens]:
    for row in unchecked:
        if view.shows(row.place) and row.place.text:
            name = "" if row.name == row.place.text else f" {row.name}"
            yield Lens(row.place, f"{row.status.label}{name}: {_shortened(row.reasons[0][1])}", row.reasons[0])
    for variant in (variant for checked in view.checked for variant in checked.variants):
        for kernel in variant.kernels:
            if view.shows(span := kernel.program.site.span):
                yield Lens(span, _summary(kernel, variant.settings.variant, span))


def _shortened(reason: str) -> str:
    return textwrap.shorten(reason, MAX_REASON, placeholder=" …")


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
    size = program.shape + " (inferred)" * bool(program.is_block_inferred or program.guessed)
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
    files = (finding.span.file for finding in checked.findings if not view.shows(finding.span))
    elsewhere = sum(file.path in checked.sources for file in files)
    return [f"{plural(elsewhere, 'finding')} in included files"] if elsewhere else []
