"""Notes all that an analysis asks of the world outside its settings, so that its result can be known to still hold."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import TypeAlias

import msgspec

from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.spans import SourceFile

Question: TypeAlias = tuple[str, ...]  # The name of a method, and its arguments.
Dependencies: TypeAlias = dict[Question, bytes]  # With a digest of each answer.


class WatchedFiles(FileStore):
    """Another store's files. Unsaved text is the caller's own, and is not noted."""

    def __init__(self, files: FileStore, dependencies: Dependencies) -> None:
        vars(self).update(vars(files))
        self._files = files
        self._dependencies = dependencies

    def read(self, path: str) -> SourceFile:
        try:
            return self._files.read(path)
        finally:
            self._note("read", path)

    def read_bytes(self, path: str) -> bytes:
        self._note("read_bytes", path)
        return self._files.read_bytes(path)

    def exists(self, path: str) -> bool:
        self._note("exists", path)
        return self._files.exists(path)

    def in_saved_case(self, folder: str, relative: str) -> str:
        self._note("in_saved_case", folder, relative)
        return self._files.in_saved_case(folder, relative)

    def nearest_holder(self, root: str, folder: str, relative: str) -> str | None:
        self._note("nearest_holder", root, folder, relative)
        return self._files.nearest_holder(root, folder, relative)

    def with_text(self, texts: Mapping[str, str]) -> FileStore:
        return WatchedFiles(self._files.with_text(texts), self._dependencies)

    def _note(self, *question: str) -> None:
        if question not in self._dependencies and question[1] not in self.overlay:
            self._dependencies[question] = answer(question, self._files) or b""


def answer(question: Question, files: FileStore) -> bytes | None:
    """None: it is not about the files alone."""
    try:
        match question:
            case ("read", path):
                return _digest_of(files.read(path))
            case ("read_bytes", path):
                return digest(files.read_bytes(path))
            case ("exists", path):
                return digest(files.exists(path))
            case ("in_saved_case", folder, relative):
                return digest(files.in_saved_case(folder, relative))
            case ("nearest_holder", root, folder, relative):
                return digest(files.nearest_holder(root, folder, relative))
    except UnreadableFile as error:
        return digest(str(error))
    return None


def holds(dependencies: Iterable[tuple[Question, bytes]], ask: Callable[[Question], bytes | None]) -> bool:
    return all(ask(question) == noted for question, noted in dependencies)


def digest(value: object) -> bytes:
    """Of plain values. Their `repr` stands for text that is no valid Unicode, as a path may be."""
    try:
        data = msgspec.msgpack.encode(value, order="deterministic")
    except UnicodeEncodeError:
        data = repr(value).encode()
    return blake2b(data, digest_size=16).digest()


@lru_cache(maxsize=256)
def _digest_of(file: SourceFile) -> bytes:
    return digest(file.text)
