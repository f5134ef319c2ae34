"""The words that each C-like language brings with it."""

import re
from functools import cache
from importlib import resources

from msgspec import Struct, toml

from lanewise.queries.as_written.names import Kind, Name
from lanewise.queries.builtins import Builtin

_RESULT_TYPE = re.compile(r"\w+")


class Vocabulary(Struct, frozen=True, eq=False):
    language: str
    keywords: frozenset[str]  # Of statements and expressions.
    qualifiers: frozenset[str]
    introducers: frozenset[str]  # Each comes before the name of a new type, block or namespace.
    names: tuple[Name, ...]
    reserved: frozenset[str]  # Further words of its own, too rare to offer.


_KINDS: dict[str, Kind] = {
    "keywords": "keyword",
    "qualifiers": "keyword",
    "introducers": "keyword",
    "types": "type",
    "variables": "variable",
    "functions": "function",
}


@cache
def vocabulary(language: str) -> Vocabulary:
    """A table's key lists the languages that have its words."""
    data = (resources.files(__package__) / "vocabulary.toml").read_bytes()
    tables = [table for key, table in toml.decode(data).items() if language in key.split()]
    words = {role: [word for table in tables for word in table.get(role, "").split()] for role in _KINDS}
    return Vocabulary(
        language,
        frozenset(words["keywords"]),
        frozenset(words["qualifiers"]),
        frozenset(words["introducers"]),
        tuple(Name(word, kind) for role, kind in _KINDS.items() for word in words[role]),
        frozenset(word for table in tables for word in table.get("reserved", "").split()),
    )


def builtin_name(builtin: Builtin) -> Name:
    signature = next(iter(builtin.signatures), "")
    result = _RESULT_TYPE.match(signature)
    return Name(builtin.name, builtin.kind, signature, ((result[0],),) if result else (), None, builtin.markdown)
