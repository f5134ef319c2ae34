"""Narrows a file down to the one build and the one kernel that a call means."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lanewise.api.errors import CannotRun, problems
from lanewise.config.errors import unknown_name
from lanewise.config.resolver import Resolution
from lanewise.config.settings import Call, Settings
from lanewise.findings import Severity
from lanewise.frontends.dispatch import builds
from lanewise.frontends.problems import listed
from lanewise.frontends.translation import Entry, Translation
from lanewise.ir.nodes import Const
from lanewise.source.spans import SourceFile


def one_build(file: SourceFile, resolution: Resolution, variant: str | None, call: Call) -> Settings:
    if not resolution.settings:
        raise CannotRun(f"There is an {unknown_name('variant', variant or '', resolution.variant_names)}")
    found = [build for settings in resolution.settings for build in builds(file, settings)]
    found = [each for each in found if any(map(call.means, each.entry_points))] or found
    if len(found) > 1:
        names = listed([each.variant or "" for each in found])
        raise CannotRun(f"The file is built in several ways, so choose one with `variant=`: {names}.")
    return replace(found[0], call=call)


def one_kernel(translation: Translation, call: Call, arrays: Collection[str]) -> Entry:
    entries = [each for each in translation.entries if call.means(each.name)]
    if not entries:
        names = list(dict.fromkeys(each.name for each in translation.entries))
        message = f"There is an {unknown_name('kernel', call.kernel, names)}" if call.kernel else "It has no kernel."
        raise CannotRun(message, problems(translation.findings))
    for problem in translation.expansion.problems if translation.expansion else ():
        if problem.kind != "missing-include":
            raise CannotRun(f"The preprocessor stops: {problem.message}.", problems(translation.findings))
    taking = [each for each in entries if each.program and {v.name for v in each.program.launch.views} == {*arrays}]
    if not taking:
        raise _none_takes(translation, entries)
    ready = [each for each in taking if _is_ready(each)] or taking[:1]
    if len(names := list(dict.fromkeys(each.name for each in ready))) > 1:
        raise CannotRun(f"Several kernels take these arguments, so choose one with `kernel=`: {listed(names)}.")
    if len(ready) > 1 and len(set(map(_identity, ready))) > 1:
        raise CannotRun(
            f"The file launches `{names[0]}` in several ways: give all its arguments, with `grid=`,"
            " `workgroup_size=` and `dynamic_shared_bytes=`."
        )
    return ready[0]


def _none_takes(translation: Translation, entries: Sequence[Entry]) -> CannotRun:
    if translation.refusals:
        return CannotRun(f"No kernel takes `args`: {max(translation.refusals, key=lambda r: r.progress).message}")
    errors = [each for each in translation.findings if each.severity is Severity.ERROR]
    return CannotRun(
        f"`{entries[0].name}` cannot be run with these arguments.", problems(errors or translation.findings)
    )


def _is_ready(entry: Entry) -> bool:
    return entry.program is not None and entry.program.workgroup_size_known


def _identity(entry: Entry) -> object:
    """Launches that differ only in what the caller gave are one."""
    from lanewise.ir.printer import listing

    assert entry.program is not None
    grid = [size.value if isinstance(size, Const) else None for size in entry.program.launch.grid or ()]
    return listing(entry.program), *grid, *[region.size for region in entry.program.memory.shared]
