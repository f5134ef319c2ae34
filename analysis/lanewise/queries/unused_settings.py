"""The constants and kernels that lanewise.toml names and an open file lacks, if they are meant for no other file."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from lanewise.config.keys import kernel_patterns, key_place, set_names
from lanewise.engine import Analysis
from lanewise.engine.includers import MAX_ENTRIES, nearest_first
from lanewise.engine.unused_settings import RULE, complaint, complaint_of_pattern, usage_of
from lanewise.findings import Finding
from lanewise.frontends.dispatch import language_of
from lanewise.rules.core.grading import graded

if TYPE_CHECKING:
    from lanewise.config.project import Project


def unused_in_settings(analysis: Analysis, project: "Project", variant: str | None) -> Iterator[Finding]:
    if any(each.settings.sampled_from for each in analysis.variants):
        return  # Another variant may have them.
    path, known = analysis.file.path, usage_of(analysis.variants, ())
    taken = {name for each in analysis.variants for name in each.translation.settable.names}
    for number, section in enumerate(project.sections(path)):
        names = [name for name in set_names(section, variant) if name not in taken]
        patterns = [each for each in kernel_patterns(section, variant) if each not in known.matched]
        if (names or patterns) and _is_alone(project, path, number, frozenset(_read_by(analysis))):
            usages = [usage_of(analysis.variants, names)]
            messages = {name: complaint(name, usages) for name in names}
            messages |= {pattern: complaint_of_pattern(pattern, usages) for pattern in patterns}
            yield from (graded(RULE, text, key_place(project, section, key)) for key, text in messages.items() if text)


def _read_by(analysis: Analysis) -> Iterator[str]:
    yield analysis.file.path
    yield from (source.path for each in analysis.variants for source in each.translation.sources)


@lru_cache(16)
def _is_alone(project: "Project", path: str, number: int, read: frozenset[str]) -> bool:
    """Whether this one of the file's sections applies to nothing else."""
    section, entries = project.sections(path)[number], nearest_first(os.path.dirname(path), project.folder)
    others = (each for each in islice(entries, MAX_ENTRIES) if language_of(each) and each not in read)
    is_shared = any(own is section for each in others for own in project.sections(each))
    return not is_shared and next(entries, None) is None
