"""Languages that compilers write. Their names need no preprocessor, so each answers from one file's text."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from lanewise.frontends.dispatch import COMPILED
from lanewise.frontends.translation import Symbol
from lanewise.queries.assemblies.answers import Assembly
from lanewise.source.spans import SourceFile, Span


def assembly_of(language: str | None) -> Assembly | None:
    return import_module(f"{__name__}.{language}").ASSEMBLY if language in COMPILED else None
