"""Replaces files whole or not at all, and keeps their modes and owners."""

import errno
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lanewise_server.cli.terminal import UsageError


def write_atomically(contents: Mapping[str, bytes], replacing: Mapping[str, bytes] | None = None) -> None:
    """Replaces no file until all are ready. Those in `replacing` must still hold just those bytes."""
    targets = {path: os.path.realpath(path) for path in contents}  # A link stays a link.
    scratch = {path: os.path.join(os.path.dirname(to), f".{os.urandom(8).hex()}.tmp") for path, to in targets.items()}
    path = ""
    try:
        for path, data in contents.items():
            _prepare(scratch[path], targets[path], data)
        for path, data in (replacing or {}).items():
            with open(targets[path], "rb") as current:
                if current.read() != data:
                    raise UsageError(f"{path} changed while it was being checked, so no file was changed")
        for path in contents:
            os.replace(scratch[path], targets[path])
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for leftover in scratch.values():
            with suppress(OSError):
                os.remove(leftover)


def is_within(path: str, folder: str) -> bool:
    """Once links are followed."""
    return Path(path).resolve().is_relative_to(Path(folder).resolve())


def _prepare(scratch: str, target: str, data: bytes) -> None:
    old = os.stat(target) if os.path.exists(target) else None
    if old and not (stat.S_ISREG(old.st_mode) and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only, or not a regular file")
    with open(scratch, "xb") as stream:
        if old:
            _copy_permissions(old, scratch)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _copy_permissions(old: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # Only root may give a file away.
            os.chown(path, old.st_uid, old.st_gid)
    os.chmod(path, stat.S_IMODE(old.st_mode))
