"""`lanewise inspect`: what hover shows, for each memory access."""

import json
import os
import re
import sys
from argparse import Namespace

from msgspec.structs import replace

from lanewise.config.resolver import ALWAYS_SHOWN
from lanewise.engine import Engine
from lanewise.queries.subjects import subjects
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.spans import Span
from lanewise.views.accesses import access_views
from lanewise.views.document import Document
from lanewise.views.html import as_html
from lanewise.views.text import as_text
from lanewise_server.cli.overrides import overrides_from
from lanewise_server.cli.selection import Selection
from lanewise_server.cli.terminal import CLEAN, UsageError, display_base, printable, shown_path


def run(arguments: Namespace) -> int:
    name, line = _split_place(arguments.place)
    path, base, files = os.path.abspath(name), display_base([name]), FileStore()
    try:
        files.read(path)
    except UnreadableFile as error:
        raise UsageError(str(error)) from error
    selection = Selection([path], files, overrides_from(arguments))
    job = selection.job(selection.entry_for(path))
    if not job.resolution.settings:
        raise selection.unknown_variant([job])
    analysis = Engine(files).analyse(job.path, job.resolution.settings)
    for notice in analysis.findings:
        if notice.rule in ALWAYS_SHOWN:
            print(f"hint[{notice.rule}]: {printable(notice.full_message)}", file=sys.stderr)

    def is_wanted(span: Span) -> bool:
        if line is None:
            return job.path == path or span.file.path == path
        return span.file.path == path and span.line <= line <= span.file.position(span.end)[0]

    kernels = [kernel for variant in analysis.variants for kernel in variant.kernels]
    views = [view for view in access_views(kernels) if is_wanted(view.span)]
    if arguments.output_format == "json":
        records = [view.record() | {"path": shown_path(view.span.file.path, base)} for view in views]
        print(json.dumps({"accesses": records}, indent=2))
        return CLEAN
    html = arguments.output_format == "html"
    documents = [each.explain() for each in subjects(views, kernels, with_remedy=html) if is_wanted(each.span)]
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


def _split_place(place: str) -> tuple[str, int | None]:
    """A column may follow the line, as it does in a finding."""
    match = re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place)
    return (match[1], int(match[2])) if match and not os.path.exists(place) else (place, None)
