"""Looks nearby in the repository for headers that no setting leads to, and says which kernels rest on them."""

import os
import re
from collections.abc import Callable

from msgspec.structs import replace

from lanewise.findings import Missing
from lanewise.frontends.cfamily.lowering import Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.problems import listed
from lanewise.frontends.translation import Request
from lanewise.ir.printer import listing
from lanewise.source.paths import repository_root
from lanewise.source.preprocessor import Expansion
from lanewise.source.spans import Span

MAX_ROUNDS = 4  # A header that is found may lack others.
_OF_THE_SYSTEM = re.compile(r"<\w+(\.h)?>")

_Found = dict[str, tuple[str, Span]]  # By a header's name: its folder, and where it is included.


def with_found_headers(
    unit: Unit,
    attempts: list[Attempt],
    expand: Callable[[Request], Expansion],
    read: Callable[[Request, Expansion], Unit],
) -> tuple[Unit, list[Attempt]]:
    """The file as it reads with them, if a kernel lacks anything and any is found."""
    request, expansion = unit.request, unit.document.expansion
    if request.settings.call or (attempts and not any(map(_lacks_something, attempts))):
        return unit, attempts
    found: _Found = {}
    request = request.apart("found headers")
    for _ in range(MAX_ROUNDS):
        if not (more := _found(request, expansion)).keys() - found:
            break
        found = more | found
        folders = (*request.settings.include_dirs, *[folder for folder, _ in more.values()])
        settings = replace(request.settings, include_dirs=tuple(dict.fromkeys(folders)))
        expansion = expand(request := replace(request, settings=settings))
    # To read the kernels of such a library would take many seconds, and show next to nothing.
    is_futile = any(each.header[1:].startswith(unit.language.opaque_headers) for each in expansion.includes)
    if not found or is_futile or any(problem.kind in ("error", "limit") for problem in expansion.problems):
        return unit, attempts
    other = read(request, expansion)
    other.found_headers = found
    return other, other.language.entries(other)


def mark(unit: Unit, attempts: list[Attempt], before: list[Attempt]) -> None:
    """A kernel that reads the same without those headers owes them nothing."""
    own = {_meaning(each) for each in before if not _lacks_something(each)}
    here = os.path.dirname(unit.request.file.path)
    folders = list(dict.fromkeys(os.path.relpath(folder, here) for folder, _ in unit.found_headers.values()))
    place = next(iter(unit.found_headers.values()))[1]
    clause = f"{listed(list(unit.found_headers))} came from {listed(folders)}, which we inferred: confirm that with -I"
    needs = {Missing("include-dirs", name, folder): (place, clause) for name, (folder, _) in unit.found_headers.items()}
    for attempt in attempts:
        if attempt.program is not None and not (own and _meaning(attempt) in own):
            attempt.program.inferred_folders = tuple(folders)
            attempt.problems.needs = needs | attempt.problems.needs


def _lacks_something(attempt: Attempt) -> bool:
    problems, program = attempt.problems, attempt.program
    is_open = program is None or program.is_block_inferred or not program.workgroup_size_known
    return is_open or bool(problems.undefined or problems.calls or problems.foreign or problems.unread)


def _meaning(attempt: Attempt) -> object:
    program = attempt.program
    return program and (listing(program), program.grid, *[each.size for each in program.memory.shared])


def _found(request: Request, expansion: Expansion) -> _Found:
    found: _Found = {}
    missing = (each for each in expansion.problems if each.kind == "missing-include")
    for problem in (each for each in missing if not _OF_THE_SYSTEM.fullmatch(each.header)):
        name, start = problem.header[1:-1].replace("\\", "/"), os.path.dirname(problem.span.file.path)
        if (root := repository_root(start)) and (folder := request.files.nearest_holder(root, start, name)):
            found.setdefault(name, (folder, problem.span))
    return found
