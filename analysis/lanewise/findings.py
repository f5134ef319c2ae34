"""What the analysis reports."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from typing import Any

from msgspec import Struct

from lanewise.source.spans import Edit, Span

MAX_NAMED_VARIANTS = 3


class Severity(IntEnum):
    HINT = 0
    WARNING = 1
    ERROR = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class Related(Struct, frozen=True):
    span: Span
    message: str


class Fix(Struct, frozen=True):
    title: str
    edits: tuple[Edit, ...]
    safe: bool = True


class Proposal(Struct, frozen=True):
    """An edit that may mend a finding. The engine offers it only after analysing the edited text."""

    fix: Fix
    # A further test on the kernels (`rules.kernel.Kernel`) before and after. It may retitle the fix, or refuse it.
    confirm: Callable[[Sequence[Any], Sequence[Any]], Fix | None] | None = None
    # Of the proposals of one family, only the first that holds is offered.
    family: str = ""


class Missing(Struct, frozen=True):
    """A setting that the user has to supply."""

    key: str  # As in lanewise.toml: "defines", "set", "include-dirs", "workgroup-size", "dynamic-shared-bytes".
    name: str = ""
    suggestion: str = ""


class Finding(Struct, frozen=True, eq=False):
    rule: str
    severity: Severity
    message: str
    span: Span
    related: tuple[Related, ...] = ()
    propose: Callable[[], Iterable[Proposal]] | None = None  # Best first. Called on request only.
    cause: Hashable = None  # Findings of a rule with equal causes are one finding. None: the span is the cause.
    echoes: tuple[Span, ...] = ()  # Other places that show the same fault, and may still once this one is mended.
    missing: tuple[Missing, ...] = ()
    past_limit: bool = False  # It says that the file is too large or too deeply nested, which fails a run.
    holds_for: tuple[str, ...] = ()  # Variants and instantiations, where the file has several.

    @property
    def full_message(self) -> str:
        if not self.holds_for:
            return self.message
        more = len(self.holds_for) - MAX_NAMED_VARIANTS
        names = [*self.holds_for[:MAX_NAMED_VARIANTS], *([f"and {more} more"] if more > 0 else [])]
        return f"{self.message} [in {'; '.join(names)}]"
