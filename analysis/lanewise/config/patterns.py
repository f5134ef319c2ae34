"""Patterns as in .gitignore."""

import os
from collections.abc import Iterable
from contextlib import suppress


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._prefix = os.path.join(folder, "")
        self._spec = GitIgnoreSpec.from_lines(lines, backend="simple")

    @classmethod
    def lenient(cls, folder: str, lines: Iterable[str]) -> "Patterns":
        """Passes over lines that are no patterns, as git does."""
        valid = []
        for line in lines:
            with suppress(ValueError):
                cls(folder, [line])
                valid.append(line)
        return cls(folder, valid)

    def verdict(self, path: str, is_folder: bool = False) -> bool | None:
        """True if a pattern matches, False if a `!` pattern takes the path back, None if no pattern speaks of it."""
        if not path.startswith(self._prefix):
            return None
        return self._spec.check_file(path.removeprefix(self._prefix) + "/" * is_folder).include


def exact_pattern(folder: str, path: str) -> str:
    """The pattern that matches this one file."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    return "/" + GitIgnoreSpecPattern.escape(os.path.relpath(path, folder).replace(os.sep, "/"))
