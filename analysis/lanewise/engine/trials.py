"""Tries edits on a build, many at once where they cannot affect each other, so that the cost stays linear."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lanewise.engine.analysis import Analysis, Compared, cause_of
from lanewise.engine.comparison import Change, place, surplus
from lanewise.findings import Finding, Fix, Outcome, Proposal
from lanewise.rules.core.kernel import Kernel
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, Occupied, Span

if TYPE_CHECKING:
    from lanewise.rules.core.trials import Trial


class Candidate(Struct, eq=False):
    finding: Finding
    proposal: Proposal
    fix: Fix  # As reviewed so far.
    home: Span | None  # The entry point that holds all its edits, and so the only one that they can reach.
    trials: tuple[int, ...] = ()  # Those that it passed. Candidates with equal ones hold together.


class Batch:
    """Candidates that are independent, or that make the very same edits."""

    def __init__(self) -> None:
        self.candidates: list[Candidate] = []
        self._edits: set[tuple[Edit, ...]] = set()
        self._occupied = Occupied()
        # By home: the kind of its candidates and what they claim. None: one of them must be alone there.
        self._claims: dict[Span | None, tuple[str, set[Hashable]] | None] = {}

    def admit(self, candidate: Candidate) -> bool:
        proposal, home = candidate.proposal, candidate.home
        if proposal.fix.edits not in self._edits:
            others = self._claims if home is None else {home, None} & self._claims.keys()
            is_apart = all(self._allows(other, proposal) for other in others)
            if not is_apart or not all(self._occupied.is_free(edit.span) for edit in proposal.fix.edits):
                return False
            self._edits.add(proposal.fix.edits)
            for edit in proposal.fix.edits:
                self._occupied.take(edit.span)
            if held := self._claims.setdefault(home, (proposal.kind, set()) if proposal.claims else None):
                held[1].update(proposal.claims)
        self.candidates.append(candidate)
        return True

    def _allows(self, home: Span | None, proposal: Proposal) -> bool:
        held = self._claims[home]
        return bool(held and proposal.claims and held[0] == proposal.kind and held[1].isdisjoint(proposal.claims))


def batches(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    made: list[Batch] = []
    for candidate in candidates:
        if not any(batch.admit(candidate) for batch in made):
            made.append(Batch())
            made[-1].admit(candidate)
    return [batch.candidates for batch in made]


class Trials:
    def __init__(
        self, files: FileStore, compare: Callable[[Analysis, Change, list[Finding]], Iterable[Compared]]
    ) -> None:
        """`compare` ends with all that a change bears on, and may begin with only the kernels of these findings."""
        self._files = files
        self._compare = compare
        self._numbers = count()

    def passing(self, build: Analysis, batch: Sequence[Candidate], must_mend: bool) -> list[Candidate]:
        """Those that break nothing. Where it is not plain which of several failed, each half is tried again."""
        if not batch:
            return []
        passed, groups = self._tried(build, batch, must_mend)
        return passed + [each for group in groups for each in self.passing(build, group, must_mend)]

    def _tried(
        self, build: Analysis, batch: Sequence[Candidate], must_mend: bool
    ) -> tuple[list[Candidate], Sequence[list[Candidate]]]:
        """Those that pass, and the groups that are to be tried again."""
        change = Change((edit for each in batch for edit in each.fix.edits), self._files)
        for compared in self._compare(build, change, [each.finding for each in batch if must_mend]):
            fixes, suspects = _verdict(compared, change, batch, must_mend)
            if compared.left_alone is None and 2 * len(fixes) <= len(batch):  # The rest go on by themselves.
                return [], [list(fixes), *_halves(batch, suspects)]
        number = next(self._numbers)
        for candidate, fix in fixes.items():
            candidate.fix, candidate.trials = fix, (*candidate.trials, number)
        return list(fixes), _halves(batch, suspects)


def home_of(kernel: Kernel) -> Span | None:
    return kernel.program.routines[0].site.span if kernel.program.routines else None


def _verdict(
    compared: Compared, change: Change, batch: Sequence[Candidate], must_mend: bool
) -> tuple[dict[Candidate, Fix], set[Candidate]]:
    """The fixes that pass, as reviewed, and the suspects."""
    unmended, suspects = _blame(compared.before, compared.after, change, batch, must_mend)
    if must_mend and compared.left_alone:
        unmended |= {each for each in batch if (each.finding.rule, cause_of(each.finding)) in compared.left_alone}
    pairs: defaultdict[Span | None, list[tuple[Kernel, Kernel]]] = defaultdict(list)
    for pair in zip(compared.before.kernels, compared.after.kernels, strict=False):
        for home in {None, home_of(pair[0])}:
            pairs[home].append(pair)
    fixes = {}
    for candidate in (each for each in batch if each not in unmended and each not in suspects):
        written = tuple([change.written[edit] for edit in candidate.fix.edits])
        outcomes = [Outcome(*pair, written, change.is_new) for pair in pairs[candidate.home]]
        if not all(map(candidate.proposal.keeps, outcomes)):
            suspects.add(candidate)
        elif fix := _reviewed(candidate, outcomes):
            fixes[candidate] = fix
    return fixes, suspects - unmended


def _blame(
    before: Analysis, after: Analysis, change: Change, batch: Sequence[Candidate], must_mend: bool
) -> tuple[set[Candidate], set[Candidate]]:
    """Those whose findings remain, and those that may have caused a new one."""
    if len(before.kernels) != len(after.kernels) or after.accesses - after.resolved > before.accesses - before.resolved:
        return set(), set(batch)
    targets: defaultdict[object, set[Candidate]] = defaultdict(set)
    homes: defaultdict[Span | None, set[Candidate]] = defaultdict(set)
    for each in batch:
        homes[each.home and change.moved(each.home)].add(each)
        if must_mend:
            targets[change.place(each.finding.rule, each.finding.span)].add(each)
    unmended: set[Candidate] = set()
    blamed: set[Span | None] = set()
    for finding in surplus(before, after, change, [each.finding for each in batch] if must_mend else []):
        owners = targets.get(place(finding.rule, finding.span), set())
        # Of two findings on one line, it is not plain which remains.
        if len({each.fix.edits for each in owners}) == 1:
            unmended |= owners
        else:
            blamed.update([home for home in homes if home and home.holds(finding.span)] or homes, [None])
    return unmended, {each for home in blamed for each in homes[home]}


def _reviewed(candidate: Candidate, outcomes: list[Outcome]) -> Fix | None:
    fix: Fix | None = candidate.fix
    for outcome in outcomes:
        fix = fix and candidate.proposal.review(fix, outcome)
        if fix and fix.safe and any(map(_changes_outputs, outcome.before.trials, outcome.after.trials)):
            fix = replace(fix, caveat="it changes what the kernel computes")
    return fix


def _changes_outputs(before: "Trial", after: "Trial") -> bool:
    return before.outcome is not None and after.outcome is not None and before.outcome.differs_from(after.outcome)


def _halves(batch: Sequence[Candidate], suspects: set[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
    """Of the suspects that had company. One that was alone in its kernels has failed."""
    company: defaultdict[Span | None, dict[tuple[Edit, ...], int]] = defaultdict(dict)
    is_local = all(each.home for each in batch)
    for each in batch:
        edits = company[each.home if is_local else None]
        edits.setdefault(each.fix.edits, len(edits))
    halves: tuple[list[Candidate], list[Candidate]] = [], []
    for each in filter(suspects.__contains__, batch):
        edits = company[each.home if is_local else None]
        if len(edits) > 1:
            halves[2 * edits[each.fix.edits] >= len(edits)].append(each)
    return halves
