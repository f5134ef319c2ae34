"""Whether a file has a name that `set` could give. To deny it wrongly is worse than to miss a misspelling."""

import os
import re
from contextlib import suppress
from functools import cache, partial

from lanewise.frontends.cfamily.lowering import Unit
from lanewise.frontends.cfamily.scopes import Lazy, Scope
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.walkers import names, statements
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.translation import Settable
from lanewise.source.files import UnreadableFile
from lanewise.source.scanning import code_in, whole
from lanewise.source.spans import Span

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')


def of(unit: Unit, *, is_whole: bool) -> Settable:
    """`is_whole`: every entry point was lowered, and nothing was missing."""
    survey = cache(partial(_survey, unit))
    expansion = unit.document.expansion

    def may_have(name: str) -> bool:
        if isinstance(declared := unit.globals.names.get(name), Lazy):
            _resolve(Walker(unit), declared)
        if name not in unit.asked:
            survey()
        if name in unit.asked:
            return True
        word = re.sub(r"\[\d*]|\.[xyzw]$", "", name).rpartition(".")[2]
        if not is_whole:
            lacks_header = any(problem.kind == "missing-include" for problem in expansion.problems)
            if word in unit.document.vocabulary or (lacks_header and not unit.language.has_host_code):
                return True
        seen: set[str] = set()
        return any(_mentions(unit, span, re.compile(rf"\b{re.escape(word)}\b"), seen) for span in expansion.inactive)

    return Settable(unit.asked, may_have)


def _survey(unit: Unit) -> None:
    """Lowering asks only for what it uses, and a declaration that nothing uses can be set too."""
    lo = Walker(unit)
    scopes = [] if unit.language.survey(lo) else [unit.globals]
    for scope in scopes:
        for entity in list(scope.names.values()):
            if isinstance(entity, Scope) and entity not in scopes:
                scopes.append(entity)
            elif isinstance(entity, Lazy):
                _resolve(lo, entity)


def _resolve(lo: Walker, declared: Lazy) -> None:
    with suppress(Unreadable, statements.TooLarge, RecursionError):
        names.resolved(lo, declared)


def _mentions(unit: Unit, span: Span, word: re.Pattern[str], seen: set[str]) -> bool:
    """In text that another build may have, or in a file that it includes."""
    if word.search(code_in(span)):
        return True
    files, folders = unit.request.files, (os.path.dirname(span.file.path), *unit.request.settings.include_dirs)
    for header in _INCLUDE.findall(span.text):
        for path in {os.path.normpath(os.path.join(folder, header)) for folder in folders} - seen:
            seen.add(path)
            with suppress(UnreadableFile):
                if files.exists(path) and _mentions(unit, whole(files.read(path)), word, seen):
                    return True
    return False
