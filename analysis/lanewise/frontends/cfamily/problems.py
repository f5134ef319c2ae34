"""Gathers what is missing or cannot be read, to say each once."""

from collections.abc import Callable, Iterator

from lanewise.findings import Finding, Missing, Related, Severity
from lanewise.ir.sites import Site
from lanewise.source.spans import Span

MAX_NAMED = 8
MAX_CLAUSES = 3
MAX_EXPLAINED = 32
SYNTAX_ERROR = "code that does not parse"


class Problems:
    def __init__(self) -> None:
        self.undefined: dict[str, Site] = {}
        self.calls: dict[str, Site] = {}  # Of functions that are not declared.
        self.foreign: dict[str, Site] = {}  # Undefined names that belong to a library.
        self.needs: dict[Missing, tuple[Span, str]] = {}  # With a clause that says what is wrong and what to supply.
        self.unread: dict[Span, str] = {}  # With what could not be read.
        self.past_limits: dict[Span, str] = {}  # With the limit that is passed there.

    def absorb(self, other: "Problems") -> None:
        self.undefined |= other.undefined
        self.calls |= other.calls
        self.foreign |= other.foreign
        self.needs |= other.needs
        self.unread |= other.unread
        self.past_limits |= other.past_limits

    def give_up(self, span: Span, what: str, *, past_limit: bool = False) -> None:
        (self.past_limits if past_limit else self.unread).setdefault(span, what)

    def findings(self, includes: list[tuple[Span, str]], switches_for: Callable[[str], list[str]]) -> list[Finding]:
        """`includes` were not found, which matters only if names are left undefined."""
        limits = {span: what if "limit" in what else f"{what} (a limit)" for span, what in self.past_limits.items()}
        found = self._configuration_finding(includes, switches_for), self._reading_finding(), _unfollowed(limits, True)
        return [finding for finding in found if finding is not None]

    def _configuration_finding(
        self, includes: list[tuple[Span, str]], switches_for: Callable[[str], list[str]]
    ) -> Finding | None:
        clauses, missing = list(self.needs.values()), list(self.needs)
        if self.undefined:
            self.undefined |= self.calls  # Where macros are missing, these are likely to be more of them.
            span = includes[0][0] if includes else next(iter(self.undefined.values())).span
            for clause, settings in reversed(list(_remedies(list(self.undefined), includes, switches_for))):
                clauses.insert(0, (span, clause))
                missing = settings + missing
        if not clauses:
            return None
        related = [Related(site.span, f"`{name}` is used here.") for name, site in self.undefined.items()]
        related += [Related(span, _sentence(clause)) for span, clause in clauses if span != clauses[0][0]]
        message = " ".join(map(_sentence, list(dict.fromkeys(clause for _, clause in clauses))[:MAX_CLAUSES]))
        return Finding(
            "needs-configuration",
            Severity.HINT,
            message,
            clauses[0][0],
            tuple(related[:MAX_NAMED]),
            missing=tuple(missing),
        )

    def _reading_finding(self) -> Finding | None:
        for name, site in self.calls.items():
            if name not in self.undefined:
                self.unread[site.span] = f"the call to `{name}`"
        if self.foreign:
            self.unread[next(iter(self.foreign.values())).span] = f"the use of {listed(list(self.foreign))}"
        return _unfollowed(self.unread, False)


def _unfollowed(places: dict[Span, str], past_limit: bool) -> Finding | None:
    if not places:
        return None
    (span, what), *others = places.items()
    more = f" and {len(others)} more {'place' if len(others) == 1 else 'places'}" if others else ""
    message = f"Could not follow {what}{more}, so what depends on that is not checked."
    related = tuple(Related(span, f"Could not follow {what}.") for span, what in others[:MAX_NAMED])
    cause = span.key, past_limit
    return Finding("incomplete-analysis", Severity.HINT, message, span, related, cause=cause, past_limit=past_limit)


def _remedies(
    names: list[str], includes: list[tuple[Span, str]], switches_for: Callable[[str], list[str]]
) -> Iterator[tuple[str, list[Missing]]]:
    if includes:
        headers = [header for _, header in includes]
        clause = f"{_subject(names)} not defined: give the folder of {listed(headers)} with -I"
        yield clause, [Missing("include-dirs", header) for header in headers]
        return
    switches = {name: switches_for(name) for name in names[:MAX_EXPLAINED]}
    if plain := [name for name in names if not switches.get(name)]:
        clause = f"{_subject(plain)} not defined: give {'it' if len(plain) == 1 else 'them'} with -D"
        yield f"{clause} or under `defines` in lanewise.toml", [Missing("defines", str(name)) for name in plain]
    if hidden := [name for name in names if switches.get(name)]:
        choices = list(dict.fromkeys(switch for name in hidden for switch in switches[name]))
        clause = f"{_subject(hidden)} left out by `#if`: define what your build does of {listed(choices)}"
        yield clause, [Missing("defines", switch) for switch in choices[:MAX_NAMED]]


def _subject(names: list[str]) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def listed(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names[:MAX_NAMED]]
    if len(names) > MAX_NAMED:
        quoted.append(f"{len(names) - MAX_NAMED} more")
    return quoted[0] if len(quoted) == 1 else f"{', '.join(quoted[:-1])} and {quoted[-1]}"
