"""What is wrong with the settings, in words that say how to mend it."""

from collections.abc import Iterable


class ConfigError(Exception):
    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class BadValue(Exception):
    """The text of one setting is wrong. Whoever gave it knows where it stands."""

    def __init__(self, message: str, *words: str) -> None:
        super().__init__(message, *words)
        self.message = message
        self.words = words  # Those by which its line in lanewise.toml can be found.


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A message that names the nearest right name, or else all of them."""
    from difflib import get_close_matches

    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1) or [other for other in names if name.lower() in other]
    if len(nearest) == 1:
        return f"unknown {kind} `{name}`; did you mean `{nearest[0]}`?"
    return f"unknown {kind} `{name}`; " + (f"choose from {', '.join(nearest or names)}" if names else "there is none")
