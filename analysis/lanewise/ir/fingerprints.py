"""Tells programs that mean the same, at the same places in the source, whatever settings they were lowered from."""

import pickle
from hashlib import blake2b
from types import SimpleNamespace

from lanewise.ir.sites import Site
from lanewise.ir.types import Record
from lanewise.source.spans import SourceFile, Span


def fingerprint(value: object, *, anywhere: bool = False) -> bytes | None:
    """Of IR, and plain values around it. Unequal ones prove nothing. None: it holds something else.

    `anywhere`: places in the source do not count.
    """
    digest = blake2b(digest_size=16)
    # Pickle walks a graph at the speed of C, and notes which nodes are shared. Nothing is ever loaded.
    walker = pickle.Pickler(SimpleNamespace(write=digest.update))
    walker.dispatch_table = {
        Site: lambda site: (tuple, (site.span.key,)),
        SourceFile: lambda file: (tuple, ((file.path, hash(file.text)),)),
        **dict.fromkeys((Site, Span) if anywhere else (), lambda place: (tuple, ())),
        # A front end's own kind also holds its syntax.
        **dict.fromkeys(_kinds_of(Record), _as_plain_record),
    }
    try:
        walker.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return None
    return digest.digest()


def _kinds_of(kind: type) -> list[type]:
    direct: list[type] = kind.__subclasses__()
    return [*direct, *(each for own in direct for each in _kinds_of(own))]


def _as_plain_record(record: Record) -> tuple[type[Record], tuple[object, ...]]:
    return Record, (record.name, record.fields, record.size, record.alignment)
