"""One file can have many paths. It is read under the one that named it, and compared by its identity."""

import os
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Self


def imported_file(name: str, importer: str) -> str:
    """What `#import name` reads: a file with the same ending, as shaders for the web have it."""
    return name + os.path.splitext(importer)[1]


def identity(path: str) -> str:
    """Equal for paths that differ only by symbolic links or, on Windows, by case."""
    return os.path.normcase(path if "\0" in path else os.path.realpath(path))


class Overlay(MutableMapping[str, str]):
    """Unsaved texts, each found under any path of its file."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[str, str]] = {}  # By path as given, the newest last: identity and text.

    def given_path(self, path: str) -> str | None:
        """The path under which this one's text was given: itself, or else the newest of the same file."""
        return path if path in self._entries else next(reversed(self._paths_of(path)), None)

    def keep_apart(self, path: str, text: str) -> None:
        """Leaves the file's other paths their own texts, as an editor does that has it open twice."""
        self._entries.pop(path, None)
        self._entries[path] = identity(path), text

    def copy(self) -> "Overlay":
        overlay = Overlay()
        overlay._entries = dict(self._entries)
        return overlay

    def __getitem__(self, path: str) -> str:
        return self._entries[self.given_path(path) or path][1]

    def __setitem__(self, path: str, text: str) -> None:
        for each in [*self._paths_of(path), path]:
            self.keep_apart(each, text)

    def __delitem__(self, path: str) -> None:
        del self._entries[self.given_path(path) or path]

    def __ior__(self, texts: Mapping[str, str]) -> Self:
        self.update(texts)
        return self

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _paths_of(self, path: str) -> list[str]:
        wanted = identity(path) if self._entries else None
        return [each for each, (file, _) in self._entries.items() if file == wanted]


def folders_upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def repository_root(folder: str) -> str | None:
    return next((each for each in folders_upwards(folder) if os.path.exists(os.path.join(each, ".git"))), None)
