"""The names that a place can see, and the members of each."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from lanewise.queries.as_written.names import Name, Path
from lanewise.queries.as_written.vocabulary import builtin_name
from lanewise.queries.builtins import Builtin

MAX_PATHS = 100  # Followed for one completion.


class Scope:
    def __init__(self, own: Iterable[Name], builtins: Iterable[Builtin]) -> None:
        """The user's names come nearest first."""
        self._builtin_members: dict[str, list[Name]] = {}
        self._resolved: dict[Path, list[Name]] = {}
        free = []
        for builtin in builtins:
            name = builtin_name(builtin)
            self._builtin_members.setdefault(builtin.member_of or builtin.namespace, []).append(name)
            free += [] if builtin.member_of else [name]
        own = list(own)
        self._known = [*own, *free]
        used = [member for name in own if not name.text for path in name.types for member in self.members(path)]
        owners = [Name(owner, "namespace") for owner in self._builtin_members if owner]
        self.names = [name for name in (*own, *used, *free, *owners) if name.kind != "using"]

    def members(self, path: Path) -> list[Name]:
        owners = self._with_types(path)
        found = [member for owner in owners if owner.body for member in owner.body.names if member.kind != "using"]
        _index(found, self._by_text)  # A member's type may be named as it is inside its owner.
        return found + [member for owner in owners for member in self._builtin_members.get(owner.text, ())]

    def _with_types(self, path: Path) -> list[Name]:
        """What a path names, followed by its types, by their aliases' meanings and by their bases."""
        if path not in self._resolved and len(self._resolved) < MAX_PATHS:
            found = self._resolved[path] = []  # Ends a cycle.
            found += (each for name in self._named(path) for each in self._followed(name))
        return self._resolved.get(path, [])

    def _followed(self, name: Name) -> Iterator[Name]:
        yield name
        yield from {id(each): each for path in name.types for each in self._with_types(path)}.values()

    def _named(self, path: Path) -> list[Name]:
        """Several where `#if` gives a choice or a namespace is reopened. A variable hides its namesakes."""
        known = self._by_text.get(path[0], []) if len(path) == 1 else self.members(path[:-1])
        named = [name for name in known if name.text == path[-1]] or [Name(path[-1], "word")]
        return named[:1] if named[0].kind in ("variable", "using") else named[:]

    @cached_property
    def _by_text(self) -> dict[str, list[Name]]:
        return _index(self._known, {})


def _index(names: Iterable[Name], by_text: dict[str, list[Name]]) -> dict[str, list[Name]]:
    for name in names:
        by_text.setdefault(name.text, []).append(name)
    return by_text
