"""Finds the files that the paths on the command line stand for."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial

from lanewise.config.patterns import Patterns
from lanewise.config.resolver import Resolver
from lanewise.engine.includers import TOOL_FOLDERS
from lanewise.frontends.dispatch import language_of
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import folders_upwards
from lanewise_server.cli.terminal import UsageError

_CPP_SUFFIXES = ".cpp", ".cc", ".cxx"  # HIP is often kept in these.


class Discovery:
    def __init__(self, resolver: Resolver, config: str | None = None, exclude: Sequence[str] = ()) -> None:
        self._project = cache(partial(resolver.project, config=config))
        self._is_hip = partial(resolver.is_built_as, "hip", config=config)
        try:
            self._excluded = Patterns(os.getcwd(), exclude) if exclude else None
        except ValueError as error:
            raise UsageError(f"--exclude: {error}") from error

    def walk(self, folder: str) -> Iterator[str]:
        """The kernel sources under a folder. The folder itself is entered even if git ignores it."""
        pending = [(folder, _ignore_files_above(folder))]
        while pending:
            folder, ignores = pending.pop()
            ignores = _ignore_file(folder, ".gitignore") + ignores
            try:
                entries = list(os.scandir(folder))
            except OSError as error:
                raise UsageError(f"cannot list {folder}: {error.strerror}") from error
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in TOOL_FOLDERS and not self._left_out(entry.path, True, ignores):
                        pending.append((entry.path, ignores))
                elif self._is_source(entry.path) and entry.is_file() and not self._left_out(entry.path, False, ignores):
                    yield entry.path

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        project = self._project(os.path.dirname(path))
        by_project = project is not None and project.excludes(path, is_folder)
        return by_project or bool(self._excluded and self._excluded.verdict(path, is_folder))

    def _is_source(self, path: str) -> bool:
        if language_of(path, None) or (path.endswith(_CPP_SUFFIXES) and self._is_hip(path)):
            return True
        project = self._project(os.path.dirname(path))
        return project is not None and any(entry.language for entry in project.sections(path)[1:])

    def _left_out(self, path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
        verdicts = (patterns.verdict(path, is_folder) for patterns in ignores)
        return next((verdict for verdict in verdicts if verdict is not None), False) or self.excludes(path, is_folder)


def _ignore_files_above(folder: str) -> list[Patterns]:
    """Nearest first, up to the root of the repository. None of them count if they ignore the folder itself."""
    found: list[Patterns] = []
    for parent in folders_upwards(folder):
        if parent != folder:
            found += _ignore_file(parent, ".gitignore")
        if os.path.exists(os.path.join(parent, ".git")):
            found += _ignore_file(parent, ".git/info/exclude")
            return [patterns for patterns in found if parent == folder or not patterns.verdict(folder, is_folder=True)]
    return []


def _ignore_file(folder: str, name: str) -> list[Patterns]:
    try:
        text = FileStore().read(os.path.join(folder, name)).text
    except UnreadableFile:
        return []
    return [Patterns.lenient(folder, text.splitlines())]
