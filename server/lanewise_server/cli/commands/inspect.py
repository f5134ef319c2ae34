"""`lanewise inspect`: what hover shows, for each memory access and shared array, and what each kernel computes."""

import json
import os
import re
import sys
from argparse import Namespace
from functools import partial

from msgspec.structs import replace

from lanewise.config.resolver import ALWAYS_SHOWN
from lanewise.engine import Engine
from lanewise.engine.core import never
from lanewise.queries import formulas
from lanewise.queries.descriptors import descriptor_at
from lanewise.queries.instructions import instructions
from lanewise.queries.origins import Tracer
from lanewise.queries.subjects import Subject, explained, shared_arrays, subjects
from lanewise.queries.variables import variable_at
from lanewise.queries.view import Checked, View
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.spans import Span
from lanewise.views.document import Document, Origins
from lanewise.views.html import as_html
from lanewise.views.text import as_text
from lanewise_server.cli.arguments import wants_compiling
from lanewise_server.cli.overrides import overrides_from
from lanewise_server.cli.selection import Selection
from lanewise_server.cli.terminal import CLEAN, UsageError, display_base, printable, shown_path


def run(arguments: Namespace) -> int:
    name, line, column = _split_place(arguments.place)
    path, base, files = os.path.abspath(name), display_base([name]), FileStore()
    try:
        files.read(path)
    except UnreadableFile as error:
        raise UsageError(str(error)) from error
    selection = Selection([path], files, overrides_from(arguments))
    job = selection.job(selection.entry_for(path))
    if not job.resolution.settings:
        raise selection.unknown_variant([job])
    if wants_compiling(arguments):
        from lanewise_server.cli.compiling import compiled

        (job,), failures = compiled([job], files, arguments)
        if failures:
            raise UsageError(failures[job.path])
    engine = Engine(files)
    # A line of a compiled module is the module's own.
    analysis = engine.analyse(
        job.path, [replace(each, follow_debug_lines=not line) for each in job.resolution.settings]
    )
    for notice in analysis.findings:
        if notice.rule in ALWAYS_SHOWN:
            print(f"hint[{notice.rule}]: {printable(notice.full_message)}", file=sys.stderr)

    def is_wanted(span: Span) -> bool:
        if line is None:
            return job.path == path or span.file.path == path
        return span.file.path == path and span.line <= line <= span.file.position(span.end)[0]

    checked = Checked(analysis.file, analysis.findings, job.resolution, analysis)
    view, tracer = View(files.read(path), None, [checked]), Tracer(engine, [checked], never)
    accesses = [each for each in checked.accesses if is_wanted(each.span)]
    holders = [each for each in shared_arrays(checked.kernels, tracer) if is_wanted(each.span)]
    descriptors: list[Subject] = []
    if line and column and line <= len(view.file.line_starts):
        offset = view.file.line_starts[line - 1] + min(column - 1, len(view.file.line(line)))
        holders += filter(None, [variable_at(view, offset, tracer)])
        descriptors += filter(None, [descriptor_at(view, offset, tracer)])
    kernels = [each for each in formulas.unpinned(view) if is_wanted(each.span)]
    if arguments.output_format == "json":
        held = {each: tracer.of_access(each) for each in sorted(accesses, key=lambda each: id(each.kernel))}
        report = {
            "accesses": [each.record() | _at(each.span, base) | _holds(held[each]) for each in accesses],
            "variables": [
                _at(each.span, base) | {"name": each.span.text} | _holds(document.origins)
                for each, document in zip(holders, explained(holders), strict=True)
            ],
            "formulas": [_at(each.span, base) | formulas.record(each, never) for each in kernels],
        }
        print(json.dumps(report, indent=2))
        return CLEAN
    html = arguments.output_format == "html"
    found = [
        *(Subject(each.span, partial(formulas.explain, each, never), each.kernel) for each in kernels),
        *holders,
        *(each for each in subjects(accesses, checked.kernels, tracer, with_remedy=html) if is_wanted(each.span)),
        *instructions(checked.kernels, tracer, is_wanted),
        *descriptors,
    ]
    documents = explained(sorted(found, key=lambda each: each.span.key))
    documents = [replace(document, place=shown_path(document.place, base)) for document in documents]
    if html:
        sys.stdout.buffer.write(as_html(documents, arguments.place).encode(errors="replace"))
    else:
        _print_text(documents, arguments.place, fold=line is None)
    return CLEAN


def _print_text(documents: list[Document], place: str, fold: bool) -> None:
    documents = [replace(document, place=printable(document.place)) for document in documents]
    text = "\n\n".join(as_text(document, fold=fold).rstrip() for document in documents)
    for line in (text or f"No memory access was analysed in {place}.").split("\n"):
        print(printable(line))


def _at(span: Span, base: str | None) -> dict[str, object]:
    line, column = span.file.position(span.start)
    return {"path": shown_path(span.file.path, base), "line": line, "column": column}


def _holds(origins: Origins | None) -> dict[str, object]:
    return {"holds": origins and origins.record()}


def _split_place(place: str) -> tuple[str, int | None, int | None]:
    """A column may follow the line, as it does in a finding."""
    match = re.fullmatch(r"(.+?):(\d{1,9})(?::(\d{1,9}))?:?", place)
    if not match or os.path.exists(place):
        return place, None, None
    return match[1], int(match[2]), int(match[3]) if match[3] else None
