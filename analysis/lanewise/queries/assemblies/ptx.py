"""PTX."""

from lanewise.frontends.ptx.navigation import Mention, index_of
from lanewise.frontends.translation import Symbol
from lanewise.queries.assemblies.answers import Assembly
from lanewise.source.spans import SourceFile, Span


def _mentions(file: SourceFile, offset: int) -> list[Mention]:
    index = index_of(file)
    return index.mentions_of(found) if (found := index.mention_at(offset)) else []


def _definitions(file: SourceFile, offset: int) -> list[Span]:
    """A register is declared along with hundreds of others, so it is the instructions that write it that tell."""
    mentions = _mentions(file, offset)
    return [each.span for each in mentions if each.is_written] or [each.declared.span for each in mentions[:1]]


def _variable(file: SourceFile, offset: int) -> tuple[Span, Symbol] | None:
    found = index_of(file).mention_at(offset)
    if found is None or not found.declared.is_register or found.span == found.declared.span:
        return None
    made = found.span if found.is_written else found.declared.span
    return found.span, Symbol(found.span.text, "variable", made, type=found.declared.type)


ASSEMBLY = Assembly(
    comment="//",
    definitions=_definitions,
    references=lambda file, offset: [each.span for each in _mentions(file, offset)],
    variable=_variable,
)
