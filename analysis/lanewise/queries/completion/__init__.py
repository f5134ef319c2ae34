"""What may complete the word being typed. It reads the present text, however broken, and waits for no analysis.

An editor may accept the first offer when its user meant only to end the line. So an offer never changes a character
that was typed, and a word that may be finished comes before any that would lengthen it.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec import Struct

from lanewise.queries.as_written.names import Name
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.completion import cfamily
from lanewise.source.files import FileStore

MAX_OFFERS = 200


class Completion(Struct, frozen=True):
    typed: str  # The part of the word before the cursor.
    names: list[Name]  # Best first.
    is_member: bool


def complete(
    files: FileStore, path: str, offset: int, language: str, headers: Sequence[str], defines: Mapping[str, str]
) -> Completion | None:
    """None where no name belongs. `headers` and `defines` are what the last analysis read beside the file."""
    if assembly := assembly_of(language):
        place = assembly.completion_place(files.read(path), offset)
    else:
        place = cfamily.place_at(files, path, offset, language, headers, defines)
    if not place:
        return None
    matching: dict[str, Name] = {}
    for name in place.names:
        if name.text.startswith(place.typed):
            matching.setdefault(name.text, name)
    if matching and place.typed and place.takes_any_word:
        matching.setdefault(place.typed, Name(place.typed, "word"))
    finished = [matching.pop(place.typed)] if place.typed in matching else []
    longer = (name for name in matching.values() if not place.wants_type or name.may_begin_declaration)
    return Completion(place.typed, [*finished, *islice(longer, MAX_OFFERS)], place.is_member)
