"""An editor spells a URI in its own way: `c++` or `c%2B%2B`, `C:` or `c%3A`."""

import os

from pygls.uris import to_fs_path

from lanewise.source.paths import identity


def path_of(uri: str) -> str | None:
    """With its links kept. None for what is no file."""
    try:
        path = to_fs_path(uri)
    except ValueError:
        return None
    return os.path.abspath(path) if path and "\0" not in path else None


def document_key(uri: str) -> str:
    """Equal for spellings of one path. A link and its target are two documents."""
    return os.path.normcase(path) if (path := path_of(uri)) else uri


def file_key(uri: str) -> str:
    """Equal for all URIs of one file."""
    return identity(path) if (path := path_of(uri)) else uri
