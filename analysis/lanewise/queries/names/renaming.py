"""Renames all of a name's mentions, or refuses with the reason."""

import re
from collections.abc import Iterator
from itertools import chain

from lanewise.queries import navigation
from lanewise.queries.as_written.vocabulary import vocabulary
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.assemblies.answers import Assembly
from lanewise.queries.builtins import builtins
from lanewise.queries.names.doubts import doubts, pastings, where
from lanewise.queries.names.mentions import Mentions, mentions_of
from lanewise.queries.names.project import Project
from lanewise.queries.names.settings import defined_by_settings, named_by_settings, preludes_among
from lanewise.queries.view import View
from lanewise.queries.workspace import Workspace
from lanewise.source.limits import LimitExceeded
from lanewise.source.spans import Edit, SourceFile, Span, apply_edits

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ID = re.compile(r"%[A-Za-z0-9_]+")
_COMPILERS_OWN = re.compile(
    r"""gl_ | GL_ | SV_ | __ | subgroup[A-Z] | Wave[A-Z]
    | Interlocked[A-Z] | atomic(?:Add|Sub|Min|Max|And|Or|Xor|CAS|Exch)
    | (?:[iubd]|(?:b?f|[iu])\d+)? (?:vec[234]|mat[234](?:x[234])?) $
    | (?:float|half|double|bool|u?(?:int|char|short|long)) [1-4] (?:x[1-4])? $""",
    re.VERBOSE,
)


class Refused(Exception):
    """Its message is a sentence for the user."""


def references(workspace: Workspace, view: View, offset: int, with_declaration: bool) -> list[Span]:
    if assembly := assembly_of(view.language):
        left_out = [] if with_declaration else navigation.definitions(view, offset)
        return [span for span in assembly.references(view.file, offset) if span not in left_out]
    try:
        found, _ = _found(workspace, view, offset)
    except Refused:
        return []
    declaring = set() if with_declaration else {each.place for each in found.declarations}
    return [place.span for place in found.places if place not in declaring]


def prepare(workspace: Workspace, view: View, offset: int) -> Span:
    """The name that would be renamed. Raises `Refused` if no new name could make that safe."""
    if assembly := assembly_of(view.language):
        spans = _renamable_ids(workspace, view, assembly, offset)
    else:
        spans = [place.span for place in _renamable(workspace, view, offset)[0].places]
    return next(span for span in spans if view.shows(span) and span.start <= offset <= span.end)


def rename(workspace: Workspace, view: View, offset: int, new: str) -> list[Edit]:
    """Raises `Refused`."""
    if assembly := assembly_of(view.language):
        return _rename_id(workspace, view, assembly, offset, new)
    found, project = _renamable(workspace, view, offset)
    old, edits = found.places[0].text, [Edit(place.span, new) for place in found.places]
    if new == old:
        return []
    if not _NAME.fullmatch(new):
        raise Refused("The new name has to be letters, digits and `_`, and cannot start with a digit.")
    refusals = chain(
        (f"`{new}` belongs to the language" for unit in found.units if _is_reserved(new, unit.language, view.file)),
        defined_by_settings(workspace, new, [unit.files for unit in found.units]),
        pastings(new, found),
        _clashes(project, edits, new),
    )
    for clause in refusals:
        raise Refused(f"Cannot rename `{old}` to `{new}`: {clause}.")
    return edits


def _found(workspace: Workspace, view: View, offset: int) -> tuple[Mentions, Project]:
    name = navigation.name_at(view, offset)
    if not (name and view.language) or _is_keyword(name.span.text, view.language):
        raise Refused("There is no name here.")
    project = Project(workspace.files, workspace.root(view.file.path), view, workspace.cancelled)
    try:
        if not (place := project.place_at(view.file, name.span.start, name.span.text)):
            raise Refused("There is no name here.")
        return mentions_of(place, project), project
    except LimitExceeded as error:
        raise Refused(f"Cannot search for the name: {error}.") from error


def _renamable(workspace: Workspace, view: View, offset: int) -> tuple[Mentions, Project]:
    found, project = _found(workspace, view, offset)
    name = found.places[0].text
    # A variable may hide a built-in, but a function adds to its overloads and a macro replaces it.
    may_extend = any(each.kind in ("function", "macro", "type") for each in found.declarations)
    is_own = may_extend and any(_is_reserved(name, unit.language, view.file) for unit in found.units)
    refusals = chain(
        ["the language has that name too, and its uses cannot be told from this one's"] * is_own,
        named_by_settings(workspace, name, [unit.files for unit in found.units]),
        preludes_among(workspace, {place.stream.file for place in found.places}),
        doubts(found, project),
    )
    for clause in refusals:
        raise Refused(f"Cannot rename `{name}`: {clause}.")
    return found, project


def _clashes(project: Project, edits: list[Edit], new: str) -> Iterator[str]:
    """The edits are made, and then the new name must have just the mentions that the old one had."""
    expected: dict[tuple[str, int], Span] = {}
    edited: dict[str, SourceFile] = {}
    for file in dict.fromkeys(edit.span.file for edit in edits):
        own = [edit for edit in edits if edit.span.file is file]
        project.replace(edited.setdefault(file.path, SourceFile(file.path, apply_edits(file.text, own))))
        growth = len(new) - len(own[0].span.text)
        expected |= {(file.path, edit.span.start + growth * number): edit.span for number, edit in enumerate(own)}
    path, start = next(iter(expected))
    origin = project.place_at(edited[path], start, new)
    after = mentions_of(origin, project) if origin else Mentions()
    spans = [place.span for place in after.places]
    for span in spans:
        if (span.file.path, span.start) not in expected:
            yield f"it would be confused with the `{new}` at {where(span)}"
    for key in expected.keys() - {(span.file.path, span.start) for span in spans}:
        yield f"at {where(expected[key])}, `{new}` would mean something else"
    yield from doubts(after, project)


def _is_keyword(word: str, language: str) -> bool:
    words = vocabulary(language)
    return word in words.keywords | words.qualifiers | words.introducers


def _is_reserved(name: str, language: str, file: SourceFile) -> bool:
    words = vocabulary(language)
    is_offered = name in builtins(language, file) or any(each.text == name for each in words.names)
    return is_offered or name in words.reserved or bool(_COMPILERS_OWN.match(name))


def _renamable_ids(workspace: Workspace, view: View, assembly: Assembly, offset: int) -> list[Span]:
    if not assembly.has_ids:
        raise Refused("Names in this language cannot be renamed.")
    if not (spans := assembly.references(view.file, offset)):
        raise Refused("There is no id here.")
    for clause in named_by_settings(workspace, spans[0].text, [[view.file]]):
        raise Refused(f"Cannot rename `{spans[0].text}`: {clause}.")
    return spans


def _rename_id(workspace: Workspace, view: View, assembly: Assembly, offset: int, new: str) -> list[Edit]:
    spans, new = _renamable_ids(workspace, view, assembly, offset), f"%{new.removeprefix('%')}"
    if not _ID.fullmatch(new):
        raise Refused("An id is `%` and then letters, digits and `_`.")
    for match in _ID.finditer(view.file.text) if new != spans[0].text else ():
        if match[0] == new and (taken := assembly.references(view.file, match.start())):
            raise Refused(f"Cannot rename `{spans[0].text}` to `{new}`: {where(taken[0])} has that id.")
    return [Edit(span, new) for span in spans]
