"""The project around a file: what else includes its sources, and how those files are built."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from itertools import chain

from msgspec.structs import replace

from lanewise.config.errors import ConfigError
from lanewise.config.resolver import NO_OVERRIDES, Overrides, Resolver
from lanewise.config.settings import Settings
from lanewise.engine.dependencies import Dependencies, Question, digest
from lanewise.engine.includers import MAX_ENTRIES, included_names, nearest_first
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import identity, repository_root

WORK_A_SOURCE, CHARACTERS_A_WORK = 5, 4000


class Surroundings:
    """It reads a project's files once, so it must not outlive a change to their `#include` lines."""

    def __init__(self, files: FileStore, overrides: Overrides = NO_OVERRIDES, folder: str | None = None) -> None:
        """`folder` is the one that the user works in."""
        self._files = files
        self._overrides = replace(overrides, variant=None, kernels=())
        self._folder = folder
        self._resolver = Resolver(files, RULE_NAMES)
        self._indices: dict[str, dict[str, list[str]] | None] = {}
        self._dependencies: Dependencies | None = None

    def watched(self, dependencies: Dependencies) -> "Surroundings":
        """The same, noting what it is asked."""
        other = copy(self)
        other._dependencies = dependencies
        return other

    def settings(self, path: str) -> list[Settings]:
        self._note("settings", path)
        return self._resolver.resolve(path, self._overrides).settings

    def includers(self, entry: str, paths: Iterable[str], spend: Callable[[int], None]) -> set[str] | None:
        """The files that may include one of these, at any remove. None: the project is too large to search."""
        root, pending = self._root(os.path.dirname(entry)), sorted(paths)
        if root not in self._indices:
            self._indices[root] = self._index(root, spend)
        self._note("includers", entry, *pending)
        if (index := self._indices[root]) is None:
            return None
        found: set[str] = set()
        while pending:
            path = pending.pop()
            new = {each for name in (path, identity(path)) for each in index.get(_key(name), ())} - found
            found |= new
            pending += new
        return found

    def answer(self, question: Question) -> bytes:
        """To a question that it may have noted."""
        try:
            match question:
                case ("settings", path):
                    return digest(self.settings(path))
                case ("includers", entry, *paths):
                    return digest(self.includers(entry, paths, lambda work: None))
        except (UnreadableFile, ConfigError) as error:
            return digest(str(error))
        return b""

    def _note(self, *question: str) -> None:
        if (dependencies := self._dependencies) is not None and question not in dependencies:
            dependencies[question] = b""  # Answering asks it again.
            dependencies[question] = self.answer(question)

    def _root(self, folder: str) -> str:
        """The repository, or else the outermost of the folders that are known to be the user's."""
        project = self._resolver.project(folder, self._overrides.config)
        known = [each for each in (folder, self._folder, project and project.folder) if each]
        around = (each for each in known if os.path.join(folder, "").startswith(os.path.join(each, "")))
        return repository_root(folder) or min(around, key=len)

    def _index(self, root: str, spend: Callable[[int], None]) -> dict[str, list[str]] | None:
        index: defaultdict[str, list[str]] = defaultdict(list)
        unsaved = [path for path in self._files.overlay if not os.path.exists(path)]
        for number, path in enumerate(chain(unsaved, nearest_first(root, root))):
            if number > MAX_ENTRIES:
                return None
            scratch = FileStore()  # What is only searched is not worth keeping.
            scratch.overlay = self._files.overlay
            names, length = included_names(path, scratch)
            spend(1 + WORK_A_SOURCE * (length > 0) + length // CHARACTERS_A_WORK)
            for name in names:
                index[_key(name)].append(path)
        return index


def _key(path: str) -> str:
    """Wider than any way of naming a file: in another case, or as a Slang module."""
    return re.sub(r"\.slang$", "", os.path.basename(path).lower()).replace("-", "_")
