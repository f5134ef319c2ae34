"""`// lanewise: ignore RULE`, `ignore-file RULE` and `set NAME=VALUE`."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from lanewise.config.comments import directives, is_of_c_family, span_of
from lanewise.findings import Finding, Severity
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.spans import SourceFile, Span

_SETTING = re.compile(r"([\w.\[\]]+)\s*=\s*([^\s,]+)")
_RULE_LIST = re.compile(r"\s*([\w-]+(?:\s*,\s*[\w-]+|\s+\w+-[\w-]+)*)")


class Suppression(Struct, frozen=True):
    span: Span
    rule: str | None  # None: every rule.
    lines: range | None  # None: the whole file.
    takes_statement: bool  # All of the one that starts on the next line. Only a language with `;` shows where it ends.

    def covers(self, finding: Finding) -> bool:
        if self.rule not in (None, finding.rule) or finding.span.file.path != self.span.file.path:
            return False
        if self.lines is None or finding.span.line in self.lines:
            return True
        return self.takes_statement and _begins_statement(self.lines, finding)

    def as_unused(self) -> Finding:
        if self.rule is None or self.rule in RULE_NAMES:
            message = f"No {f'`{self.rule}` ' if self.rule else ''}finding is left for this comment to suppress."
        else:
            message = f"There is no rule `{self.rule}`, so this comment suppresses nothing."
        cause = self.span.key, self.rule
        return Finding("unused-suppression", Severity.HINT, message, self.span, cause=cause, unanimous=True)


def values_set(file: SourceFile) -> dict[str, str]:
    return {name.text: value for name, value in settings_in(file)}


def settings_in(file: SourceFile) -> Iterator[tuple[Span, str]]:
    """Each name that a comment sets, with its value."""
    for comment in directives(file, "set"):
        for match in _SETTING.finditer(file.text, *comment.span(2)):
            yield Span(file, *match.span(1)), match[2]


def suppressions(files: Iterable[SourceFile]) -> list[Suppression]:
    found = []
    for file in files:
        for match in directives(file, "ignore", "ignore-file"):
            span = span_of(file, match)
            lines = range(span.line, span.line + 2) if match[1] == "ignore" else None
            listed = _RULE_LIST.match(match[2])
            rules: list[str | None] = re.findall(r"[\w-]+", listed[1]) if listed else [None]
            found += [Suppression(span, rule, lines, is_of_c_family(match)) for rule in rules]
    return found


def _begins_statement(lines: range, finding: Finding) -> bool:
    """The finding is further down in a statement that starts on the line after the comment."""
    file, line = finding.span.file, finding.span.line
    between = range(lines[-1], line)
    return 0 < len(between) <= 8 and not any(re.search(r"[;{}]|^\s*$", file.line(number)) for number in between)
