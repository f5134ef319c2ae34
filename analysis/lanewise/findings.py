"""What the analysis reports."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, IntEnum, auto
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
    caveat: str = ""  # Why it is not safe, as a clause.

    @property
    def safe(self) -> bool:
        return not self.caveat


class Basis(Enum):
    """What shows that an edit does no harm. The engine tests whatever that leaves open."""

    SPELLING = auto()  # The new text means what the old did.
    CONTROL_FLOW = auto()  # An argument that holds for any values, about the calls that were followed.
    DECLARATION = auto()  # An array grows, and every use keeps its meaning. Only its size may do harm.
    SIMULATION = auto()  # The runs before and after agree, which says nothing of other values or other code.


class Outcome(Struct, frozen=True):
    """One kernel (`rules.kernel.Kernel`) before and after an edit."""

    before: Any
    after: Any
    written: tuple[Span, ...]  # Where the edit's new texts now stand.
    is_new: Callable[[Span], bool]  # Whether this edit, or one that is tried along with it, wrote a place.


def _unreviewed(fix: Fix, outcome: Outcome) -> Fix | None:
    return fix


def anything(outcome: Outcome) -> bool:
    return True


class Proposal(Struct, frozen=True, eq=False):
    """An edit that may mend a finding. The engine offers it only after analysing the edited text."""

    fix: Fix
    basis: Basis = Basis.SIMULATION
    # Sees each kernel that the edit may reach. It may retitle the fix, add a caveat, or refuse it.
    review: Callable[[Fix, Outcome], Fix | None] = _unreviewed
    family: str = ""  # Of the proposals of one family, only the first that holds is offered, and a safe one.
    # Proposals of one kind that claim different things cannot affect each other, and so can be tried together.
    kind: str = ""
    claims: frozenset[Hashable] = frozenset()
    # What each of those kernels must keep, before any review. An edit that is tried along with it may break that too.
    keeps: Callable[[Outcome], bool] = anything
    # A quick test of the edited text's programs (`ir.program.Program`), for guesses of which most fail.
    screen: Callable[[Sequence[Any]], bool] | None = None


class Missing(Struct, frozen=True):
    """A setting that the user has to supply."""

    key: str  # As in lanewise.toml: "defines", "set", "include-dirs", "workgroup-size", "dynamic-shared-bytes".
    name: str = ""
    suggestion: str = ""
    note: str = ""  # What it is, or what the suggestion rests on.
    alternatives: tuple[str, ...] = ()  # Other macros, of which a build may define one in its place.
    kernel: str = ""  # The table under `kernels` that it belongs in, where the file's kernels may differ in it.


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
    undecided: bool = False  # We could not tell whether it is a fault, so its kernel is not `checked`.
    holds_for: tuple[str, ...] = ()  # Variants and instantiations, where the file has several.
    unanimous: bool = False  # It says that no variant uses something, so each must agree.

    @property
    def full_message(self) -> str:
        return with_variants(self.message, self.holds_for)


def with_variants(message: str, holds_for: Sequence[str]) -> str:
    more = len(holds_for) - MAX_NAMED_VARIANTS
    names = [*holds_for[:MAX_NAMED_VARIANTS], *([f"and {more} more"] if more > 0 else [])]
    return f"{message} [in {'; '.join(names)}]" if names else message
