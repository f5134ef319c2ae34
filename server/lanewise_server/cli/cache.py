"""Keeps the report of each part between runs. An entry is plain data, and one that is not wholly right is ignored."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

import lanewise
import lanewise_server
from lanewise.engine.dependencies import Question, digest, holds
from lanewise_server.cli.jobs import Part
from lanewise_server.cli.report import FileReport

SUFFIX = ".lanewise"
DAY, KEPT_DAYS = 24 * 60 * 60, 30
MAX_BYTES = 256 * 2**20
_SEAL_BYTES = 16
_LIBRARIES = "numpy", "ml_dtypes", "tree_sitter"  # Whose versions may change a result.


class Entry(Struct):
    report: FileReport
    dependencies: list[tuple[Question, bytes]]


class Cache(Struct, frozen=True):
    folder: str

    def load(self, part: Part, ask: Callable[[Question], bytes]) -> FileReport | None:
        path = self._path(part)
        try:
            status = os.stat(path)
            if not 0 < status.st_size <= MAX_BYTES:  # A pipe has no size, and opening it would block.
                return None
            data = Path(path).read_bytes()
            if data[:_SEAL_BYTES] != _seal(path, data[_SEAL_BYTES:]):
                return None
            entry = msgspec.msgpack.decode(data[_SEAL_BYTES:], type=Entry)
        except (OSError, msgspec.MsgspecError):
            return None
        if not holds(entry.dependencies, ask):
            return None
        if status.st_mtime < time.time() - DAY:
            with suppress(OSError):
                os.utime(path)
        return entry.report

    def store(self, part: Part, entry: Entry) -> None:
        """A run goes on without it, where the folder cannot be written."""
        path = self._path(part)
        scratch = f"{path}.{os.getpid()}{SUFFIX}"
        with suppress(OSError, UnicodeEncodeError):
            data = msgspec.msgpack.encode(entry, enc_hook=str)  # Front ends have subclasses of str.
            if not os.path.isdir(self.folder):
                os.makedirs(self.folder, exist_ok=True)
                Path(self.folder, ".gitignore").write_text("*\n")
            with open(scratch, "xb") as stream:
                stream.write(_seal(path, data) + data)
            os.replace(scratch, path)

    def prune(self) -> None:
        """Once a day, it deletes the entries that no run has used for a month."""
        marker, now = Path(self.folder, f"pruned{SUFFIX}"), time.time()
        with suppress(OSError):
            if not marker.exists() or marker.stat().st_mtime < now - DAY:
                marker.touch()
                for entry in os.scandir(self.folder):
                    if entry.name.endswith(SUFFIX) and entry.stat().st_mtime < now - KEPT_DAYS * DAY:
                        os.remove(entry.path)

    def _path(self, part: Part) -> str:
        """A new text or release takes the place of the old one's entry."""
        job, resolution = part.job, part.job.resolution
        reported = resolution.settings, resolution.rules, resolution.severities
        fixes = job.allowance, sorted(job.known), sorted(part.wanted or ())
        key = os.getcwd(), job.path, reported, fixes, part.names, part.is_streamed
        return os.path.join(self.folder, digest(key).hex() + SUFFIX)


def default_folder() -> str:
    from platformdirs import user_cache_dir

    return os.path.join(user_cache_dir("lanewise"), "reports")


def _seal(path: str, data: bytes) -> bytes:
    """It fails for an entry that is damaged, or renamed, or that other code wrote."""
    return blake2b(os.path.basename(path).encode() + data, digest_size=_SEAL_BYTES, key=release()).digest()


@cache
def release() -> bytes:
    """Of all our code and data, since two commits may have one version number."""
    total = blake2b(sys.version.encode(), digest_size=32)
    for package in (lanewise, lanewise_server):
        for folder, folders, names in os.walk(package.__path__[0]):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for name in sorted(names):
                with open(os.path.join(folder, name), "rb", buffering=0) as stream:
                    total.update(name.encode() + stream.readall())
    installed = os.listdir(os.path.dirname(msgspec.__path__[0]))
    total.update(repr(sorted(name for name in installed if name.startswith(_LIBRARIES))).encode())
    return total.digest()
