"""What `run` raises."""

from collections.abc import Iterable
from dataclasses import dataclass

from lanewise.findings import Finding


@dataclass(frozen=True, slots=True)
class Problem:
    """A finding, as `lanewise check` reports it."""

    rule: str
    severity: str
    message: str
    path: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.severity}[{self.rule}]: {self.message}"


class RunError(Exception):
    """The launch gave no result."""

    def __init__(self, message: str, findings: Iterable[Problem] = ()) -> None:
        self.message = message
        self.findings = list(findings)
        super().__init__(message, self.findings)

    def __str__(self) -> str:
        return "\n".join([self.message, *map(str, self.findings)])


class KernelFault(RunError):
    """The kernel is wrong, as its `findings` say."""


class CannotRun(RunError):
    """Something is missing, is past a limit, or cannot be computed."""


def problems(findings: Iterable[Finding]) -> list[Problem]:
    return [
        Problem(each.rule, each.severity.label, each.message, file.path, *file.position(each.span.start))
        for each in findings
        for file in [each.span.file]
    ]
