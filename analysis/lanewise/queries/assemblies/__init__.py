"""Languages that compilers write. Their names need no preprocessor, so each answers from one file's text."""

from importlib import import_module

from lanewise.frontends.dispatch import COMPILED
from lanewise.queries.assemblies.answers import Assembly


def assembly_of(language: str | None) -> Assembly | None:
    return import_module(f"{__name__}.{language}").ASSEMBLY if language in COMPILED else None
