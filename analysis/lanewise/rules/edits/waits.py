"""Edits that make a thread wait for its asynchronous work."""

import re
from collections.abc import Iterator

from lanewise.findings import Fix
from lanewise.ir.sites import Site
from lanewise.rules.core.wording import plural
from lanewise.source.spans import Edit, Span

_LEFT_IN_FLIGHT = re.compile(r"(?<![\w%.])([1-9])\s*(?=[>);])")


def inline_ptx(instructions: str) -> str:
    return f'asm volatile("{instructions}" ::: "memory");'


def shorter_waits(wait: Site) -> Iterator[Fix]:
    """Where it is written with the number of groups that may stay in flight."""
    span = wait.editable
    match = span and _LEFT_IN_FLIGHT.search(span.file.text, span.start, span.end)
    if span and match:
        for groups in dict.fromkeys([int(match[1]) - 1, 0]):
            title = f"Leave {plural(groups, 'group') if groups else 'no group'} in flight at line {span.line}"
            yield Fix(title, (Edit(Span(span.file, *match.span(1)), str(groups)),))
