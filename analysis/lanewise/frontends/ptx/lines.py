"""Where instructions came from, by `.loc`."""

import os
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePath
from typing import TypeAlias

from msgspec import Struct

from lanewise.findings import Related
from lanewise.frontends.ptx.module import Module, Position
from lanewise.frontends.ptx.names import callee_name
from lanewise.frontends.ptx.statements import statement_at
from lanewise.ir.sites import Site
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.spans import SourceFile, Span

MAX_FRAMES = 6  # Of a library, shown from each end.
_MAIN_SOURCES = (".cu", ".cpp", ".cc")
_LIBRARY_FOLDERS = frozenset({"include", "site-packages", "dist-packages", "third_party"})

Calls: TypeAlias = tuple[tuple[Site, str], ...]  # Outermost first, each as in `Context.callee`.


class _Written(Struct, frozen=True):
    """The `Locator` of one statement."""

    place: Span

    def span(self, start: int, end: int) -> Span:
        return self.place

    def editable(self, start: int, end: int) -> Span | None:
        return None


class Lines:
    """The `Locator` of a module's sites, each of which is one whole instruction."""

    def __init__(self, module: Module, files: FileStore, follow: bool) -> None:
        self._module = module
        self._files = files
        self._positions = module.positions if follow else {}
        self._open = cache(self._read)
        self._lies_with = cache(self._lies_with_kernels)
        self._is_own = cache(self._is_users_own)
        self._homes = cache(self._folders_of)
        self._calls_to = cache(self._own_calls)
        self._spans: dict[int, Span] = {}
        # Many instructions have equal spans, so these go by identity.
        self._behind: dict[int, tuple[Span, list[Position]]] = {}

    def site(self, start: int, end: int) -> Site:
        return Site(self, start, end)

    def span(self, start: int, end: int) -> Span:
        """The innermost line that is the user's own."""
        if start not in self._spans:
            written, frames = Span(self._module.file, start, end), self._frames(start)
            own = ((at, self._place(each)) for at, each in enumerate(frames) if self._is_own(each))
            depth, span = next(((at, span) for at, span in own if span), (len(frames), written))
            self._spans[start], self._behind[id(span)] = span, (written, frames[:depth])
        return self._spans[start]

    def editable(self, start: int, end: int) -> Span | None:
        return None

    def calls(self, start: int) -> Calls:
        """The user's own statements that lead to the line that an instruction is shown on."""
        position = self._positions.get(start)
        while position is not None and not self._is_own(position):
            position = position.caller
        return self._calls_to(position) if position and position.caller else ()

    def _own_calls(self, position: Position) -> Calls:
        found, caller = [], position.caller
        while caller is not None:
            if self._is_own(caller) and (place := self._place(caller)):
                name = callee_name(self._module, position.function)
                found.append((Site(_Written(place), 0, 0), f"`{name}`" if name else "a function"))
            position, caller = caller, caller.caller
        return tuple(found[::-1])

    def behind(self, span: Span) -> list[Related]:
        if id(span) not in self._behind or self._behind[id(span)][0] is span:
            return []
        written, frames = self._behind[id(span)]
        shown = (
            frames[::-1]
            if len(frames) <= 2 * MAX_FRAMES
            else frames[: -MAX_FRAMES - 1 : -1] + frames[MAX_FRAMES - 1 :: -1]
        )
        related = [Related(place, "through this line of a library") for place in filter(None, map(self._place, shown))]
        first = written.text.splitlines()[0]
        return [*related, Related(Span(written.file, written.start, written.start + len(first)), "compiled to this")]

    def sources(self) -> list[SourceFile]:
        """The user's own. Their comments can suppress findings."""
        numbers = (each for each in self._module.files if self._positions and self._lies_with(each, self._kernel_files))
        return list(filter(None, map(self._open, numbers)))

    def _frames(self, start: int) -> list[Position]:
        """Innermost first."""
        frames, position = [], self._positions.get(start)
        while position is not None:
            frames.append(position)
            position = position.caller
        return frames

    def _place(self, position: Position) -> Span | None:
        file = self._open(position.file)
        return statement_at(file, position.line, position.column) if file else None

    def _path(self, number: int) -> str | None:
        name = self._module.files.get(number, "")
        if not name or not name.isprintable():
            return None
        beside = os.path.dirname(self._module.file.path)
        paths = [os.path.abspath(os.path.join(folder, name)) for folder in (beside, "")]
        return next(filter(self._files.exists, paths), None)

    def _read(self, number: int) -> SourceFile | None:
        with suppress(UnreadableFile):
            return self._files.read(path) if (path := self._path(number)) else None
        return None

    @cached_property
    def _kernel_files(self) -> frozenset[int]:
        return frozenset(frames[-1].file for each in self._module.entries if (frames := self._frames(each.span.start)))

    def _is_users_own(self, position: Position) -> bool:
        """A library that brings a kernel of its own, as CUB does, is still a library to the others."""
        outermost = position
        while outermost.caller is not None:
            outermost = outermost.caller
        return self._lies_with(position.file, self._kernel_files & {outermost.file} or self._kernel_files)

    def _folders_of(self, kernel_files: frozenset[int]) -> set[PurePath]:
        """And those of the files that were compiled."""
        compiled = {each for each, name in self._module.files.items() if name.endswith(_MAIN_SOURCES)}
        return {PurePath(path).parent for path in filter(None, map(self._path, compiled | kernel_files))}

    def _lies_with_kernels(self, number: int, kernel_files: frozenset[int]) -> bool:
        folder, homes = PurePath(self._path(number) or "").parent, self._homes(kernel_files)
        inside = (folder.relative_to(home).parts for home in homes if folder.is_relative_to(home))
        return any(map(_LIBRARY_FOLDERS.isdisjoint, inside))
