"""The one table that turns what a finding's witness assumed into its severity and its last sentences."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct, structs

from lanewise.findings import Finding, Missing, Proposal, Related, Severity
from lanewise.source.spans import Span

MAX_NAMED_VALUES = 3


class Value(Struct, frozen=True):
    """A ragged or small size, a mode, or a workgroup of a grid that is not known."""

    name: str
    value: int


class OtherThan(Struct, frozen=True):
    """A mode whose round value shows the fault, where this one does not."""

    name: str
    value: int


class Null(Struct, frozen=True):
    name: str


class Data(Struct, frozen=True):
    by_lane: bool = False


class Default(Struct, frozen=True):
    """Of a specialization constant."""

    name: str
    value: int


class Inferred(Struct, frozen=True):
    """A setting that nobody gave, and that we worked out or guessed."""

    what: str


class LargeCount(Struct, frozen=True):
    """The kernel's own constants bound the index, and that bound is too high."""

    names: tuple[str, ...]


class Avoidable(Struct, frozen=True):
    """The host, the device or the use of the value may still spare it."""

    why: str = ""


class Waste(Struct, frozen=True):
    times: float  # The ideal.
    repeated: bool  # It is in a loop, or moves a matrix.


class Contract(Struct, frozen=True):
    """Nothing in the kernel bounds a value, so it is the host's to keep."""

    what: str


class Unsure(Struct, frozen=True):
    """Something that we could not compute may rule it out."""

    why: str = ""
    leaves_unchecked: bool = False  # A real fault at the same place would look no different.


class Harmless(Struct, frozen=True):
    """It cannot change a result."""

    why: str = ""


class Notice(Struct, frozen=True):
    """It is no fault: advice, or something that was not checked."""


Premise: TypeAlias = (
    Value
    | OtherThan
    | Null
    | Data
    | Default
    | Inferred
    | LargeCount
    | Avoidable
    | Waste
    | Contract
    | Unsure
    | Harmless
    | Notice
)

# With no premise, the witness needs only what the source, the launch or the settings give, or round sizes: an error.
_TABLE: dict[type, Severity] = {
    **dict.fromkeys((Value, OtherThan, Null, Data, Default, Inferred, LargeCount, Avoidable), Severity.WARNING),
    **dict.fromkeys((Contract, Unsure, Harmless, Notice), Severity.HINT),
}
WASTE, REPEATED_WASTE = 4, 2  # The multiples of the ideal from which a cost is a warning.


def severity(premises: Iterable[Premise]) -> Severity:
    return min(map(_severity, premises), default=Severity.ERROR)


def graded(
    rule: str,
    message: str,
    span: Span,
    premises: Sequence[Premise] = (),
    *,
    related: Iterable[Related] = (),
    propose: Callable[[], Iterable[Proposal]] | None = None,
    cause: Hashable = None,
    missing: Iterable[Missing] = (),
    past_limit: bool = False,
) -> Finding:
    text = " ".join(filter(None, [message, *_sentences(list(dict.fromkeys(premises)))]))
    return Finding(
        rule,
        severity(premises),
        text,
        span,
        tuple(related),
        propose,
        cause,
        missing=tuple(missing),
        past_limit=past_limit,
        undecided=any(isinstance(each, Unsure) and each.leaves_unchecked for each in premises),
    )


def regraded(finding: Finding, premises: Sequence[Premise]) -> Finding:
    """With premises that its rule did not know of."""
    text = " ".join(filter(None, [finding.message, *_sentences(list(premises))]))
    return structs.replace(finding, severity=min(finding.severity, severity(premises)), message=text)


def one_for_each_cause(findings: Iterable[tuple[object, Finding]]) -> Iterator[Finding]:
    """The first of the most severe, with the others as its related places."""
    groups: dict[object, list[Finding]] = {}
    for cause, finding in findings:
        groups.setdefault(cause, []).append(finding)
    for group in groups.values():
        first = max(group, key=lambda finding: finding.severity)
        others = {each.span.line: each for each in group[::-1] if each.span.line != first.span.line}
        echoes = tuple(Related(each.span, each.message) for each in reversed(others.values()))
        yield structs.replace(first, related=(*first.related, *echoes), echoes=tuple(each.span for each in echoes))


def _severity(premise: Premise) -> Severity:
    if isinstance(premise, Waste):
        return Severity.WARNING if premise.times >= (REPEATED_WASTE if premise.repeated else WASTE) else Severity.HINT
    return _TABLE[type(premise)]


def _sentences(premises: list[Premise]) -> Iterator[str]:
    if needs := [need for premise in premises if (need := _need(premise))]:
        more = ", among other values" if len(needs) > MAX_NAMED_VALUES else ""
        yield f"This takes {', '.join(needs[:MAX_NAMED_VALUES])}{more}."
    if defaults := [f"{each.name} = {each.value}" for each in premises if isinstance(each, Default)]:
        yield f"This takes the default{'s' * (len(defaults) > 1)} {', '.join(defaults[:MAX_NAMED_VALUES])}."
    if inferred := [each.what for each in premises if isinstance(each, Inferred)]:
        yield f"This takes {' and '.join(inferred)}, which we inferred."
    for premise in premises:
        match premise:
            case LargeCount(names) if not needs:
                count = " and ".join(f"`{name}`" for name in names) or "a count in the data"
                yield f"This takes {count} to be large enough; `assume` can rule that out."
            case Contract(what):
                yield f"The host must see to it that {what}."
            case Avoidable(why) | Unsure(why) | Harmless(why):
                yield why


def _need(premise: Premise) -> str:
    match premise:
        case Value(name, value):
            return f"{name} = {value}"
        case OtherThan(name, value):
            return f"particular values of `{name}`, unlike {value}"
        case Null(name):
            return f"a null `{name}`"
        case Data(by_lane):
            return "data that differs between lanes" if by_lane else "particular data"
    return ""
