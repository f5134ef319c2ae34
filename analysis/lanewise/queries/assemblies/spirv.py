"""SPIR-V assembly."""

import re

from lanewise.frontends.spirv import hover, navigation
from lanewise.frontends.translation import Symbol
from lanewise.queries.assemblies.answers import Assembly
from lanewise.queries.assemblies.spirv_completion import place_at
from lanewise.source.spans import SourceFile, Span


def _variable(file: SourceFile, offset: int) -> tuple[Span, Symbol] | None:
    ids = (Span(file, *each.span()) for each in re.finditer(r"%\w+", file.text) if each.start() <= offset < each.end())
    return next(((span, Symbol(span.text, "variable", span)) for span in ids), None)


ASSEMBLY = Assembly(
    comment=";",
    definitions=lambda file, offset: list(filter(None, [navigation.definition(file, offset)])),
    references=navigation.references,
    variable=_variable,
    describe=hover.hover,
    completion_place=place_at,
    has_ids=True,
)
