"""Which of a project's files include which, open or not, whatever `#if` says."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import islice

from lanewise.engine import Cancelled
from lanewise.engine.includers import (
    HOST_SOURCES,
    IMPORTED_NAME,
    MAX_ENTRIES,
    PLAIN_HEADERS,
    imported_files,
    nearest_first,
)
from lanewise.frontends.dispatch import COMPILED, SUFFIXES, language_of
from lanewise.queries.names.streams import Place, Text
from lanewise.queries.names.units import Unit
from lanewise.queries.view import View
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import identity
from lanewise.source.spans import SourceFile

_INCLUDE = re.compile(r'#[ \t]*include(?:_next)?[ \t]*["<]([^">\n]+)[">]')
_ENDINGS = tuple({*[end for end, name in SUFFIXES.items() if name not in COMPILED], *PLAIN_HEADERS, *HOST_SOURCES})


class Project:
    """It knows each file by its identity, so that a link and its target are one."""

    def __init__(self, files: FileStore, root: str, view: View, cancelled: Callable[[], bool]) -> None:
        self.root = root
        self._cancelled = cancelled
        self.text_of = cache(lambda file: Text(files.outline(file)))
        self._view = view
        self._overlay = files.overlay
        self._store = FileStore()  # What is only searched is not worth keeping.
        self._store.overlay = files.overlay
        entries = list(islice(nearest_first(root, root), MAX_ENTRIES))
        self.is_whole = len(entries) < MAX_ENTRIES
        read = [view.file, *(source for checked in view.checked for source in checked.sources.values())]
        self._read = {identity(source.path): source for source in reversed(read)}
        listed = (path for path in (*entries, *files.overlay) if path.lower().endswith(_ENDINGS))
        self._paths = {identity(path): path for path in listed} | {key: each.path for key, each in self._read.items()}
        self._units: dict[str, Unit] = {}

    def replace(self, file: SourceFile) -> None:
        """From now on, that path has this text."""
        self._read[identity(file.path)] = file
        self._units.clear()

    def place_at(self, file: SourceFile, start: int, name: str) -> Place | None:
        return next((place for place in self.text_of(file).places(name) if place.span.start == start), None)

    def units_with(self, file: SourceFile) -> list[Unit]:
        """One for each file that includes this one and that nothing includes."""
        own = identity(file.path)
        above = _closure([own], lambda key: self._includers.get(key, ()))
        return [self._unit(key) for key in [key for key in above if key not in self._includers] or [own]]

    def others(self, name: str, known: Iterable[SourceFile]) -> Iterator[SourceFile]:
        """The files that have this word, apart from those that are known."""
        keys = self._paths.keys() - {identity(file.path) for file in known}
        return (file for key in sorted(keys) if (file := self._file(key)) and name in file.text)

    def holds(self, file: SourceFile) -> bool:
        inside = (os.path.join(self.root, ""), os.path.join(identity(self.root), ""))
        return file.path.startswith(inside) or identity(file.path).startswith(inside)

    def _unit(self, entry: str) -> Unit:
        if entry not in self._units:
            self.go_on()
            files = [file for key in _closure([entry], lambda key: self._included[key]) if (file := self._file(key))]
            language = language_of(files[0].path, files[0].text) if files else None
            language = self._view.language if files and files[0] in self._view.readings else language
            self._units[entry] = Unit(files, language or "cuda", self._inclusions(files), self.text_of)
        return self._units[entry]

    def _inclusions(self, files: list[SourceFile]) -> dict[str, list[Place]]:
        found: dict[str, list[Place]] = {}
        for file in (file for file in files if _may_include_in_a_block(file)):
            for segment, site in self.text_of(file).includes:
                written = _INCLUDE.match(segment.span.text)
                is_inside = site.text == "}" or site.stream.parent(site.index) >= 0
                for key in self._resolved(file.path, written[1]) if written and is_inside else ():
                    found.setdefault(self._paths[key], []).append(site)
        return found

    def _file(self, key: str) -> SourceFile | None:
        try:
            return self._read.get(key) or self._read.setdefault(key, self._store.read(self._paths[key]))
        except UnreadableFile:
            return None

    @cached_property
    def _included(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, path in self._paths.items():
            self.go_on()
            written = self._written_in(key, path)
            found[key] = list(
                dict.fromkeys(each for name in written for each in self._resolved(path, name) if each != key)
            )
        for checked in self._view.checked:  # An analysis also knows preludes, and names that macros give.
            own = identity(checked.file.path)
            found[own] += (key for key in map(identity, checked.sources) if key != own)
        return found

    @cached_property
    def _includers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, included in self._included.items():
            for each in included:
                found.setdefault(each, []).append(key)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, path in self._paths.items():
            found.setdefault(os.path.basename(path).lower(), []).append(key)
        return found

    def _written_in(self, key: str, path: str) -> tuple[str, ...]:
        if key in self._read or path in self._overlay:
            return _includes(file) if (file := self._file(key)) else ()
        try:
            status = os.stat(path)
        except OSError:
            return ()
        return _saved_includes(path, status.st_mtime_ns, status.st_size)

    def _resolved(self, includer: str, written: str) -> list[str]:
        """The file beside its includer, or else all that an include folder could supply."""
        written = written.replace("\\", "/")
        namesakes = self._by_name.get(os.path.basename(written).lower(), [])
        if len(namesakes) > 1 or not namesakes:
            beside = os.path.normpath(os.path.join(os.path.dirname(includer), written))
            if os.path.isfile(beside) and identity(beside) in self._paths:
                return [identity(beside)]
        ending = os.sep + re.sub(r"^(?:\.\.?/)+", "", written).replace("/", os.sep).lower()
        return [key for key in namesakes if self._paths[key].lower().endswith(ending)] or namesakes

    def go_on(self) -> None:
        """Raises `Cancelled`."""
        if self._cancelled():
            raise Cancelled


def _closure(start: list[str], following: Callable[[str], Iterable[str]]) -> list[str]:
    found, seen = list(start), set(start)
    for key in found:
        new = [each for each in dict.fromkeys(following(key)) if each not in seen]
        seen.update(new)
        found += new
    return found


@lru_cache(MAX_ENTRIES)
def _saved_includes(path: str, *stamp: int) -> tuple[str, ...]:
    try:
        return _includes(FileStore().read(path))
    except UnreadableFile:
        return ()


def _includes(file: SourceFile) -> tuple[str, ...]:
    modules = IMPORTED_NAME.findall(file.text) if language_of(file.path) == "slang" else ()
    spellings = (f"{each}.slang" for name in modules for each in dict.fromkeys([name, name.replace("_", "-")]))
    return *_INCLUDE.findall(file.text), *spellings, *imported_files(file.path, file.text)


def _may_include_in_a_block(file: SourceFile) -> bool:
    return 0 <= file.text.find("{") < file.text.rfind("include")
