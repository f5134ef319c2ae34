"""Finds the fixes of findings: tries what their rules propose, best first, and judges whether each is safe."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.engine.analysis import Analysis, Compared
from lanewise.engine.comparison import Change
from lanewise.engine.core import Engine, never
from lanewise.engine.narrowing import comparisons
from lanewise.engine.safety import Safety
from lanewise.engine.surroundings import Surroundings
from lanewise.engine.trials import Candidate, Trials, batches, home_of
from lanewise.findings import Finding, Fix, Proposal
from lanewise.frontends.translation import Translation
from lanewise.source.spans import Edit, Span

MAX_PROPOSALS = 16
# What may be spent on one file, in units of `Analysis.work`: a fixed part, and so many times its own analysis.
FIXED_WORK, ANALYSES = 2_000_000, 24
MOST_WORK, LEAST_ANALYSES = 3_000_000, 2  # A file that takes seconds to analyse gets fewer.
WORK_A_PROPOSAL = 100
KEPT_ANALYSES = 4

# Is called between trials, to collect garbage. Whoever gives one asks only once, so no trial is kept for later.
Tidy: TypeAlias = Callable[[], None]


class Verified(Struct):
    fixes: dict[Finding, list[Fix]]  # Best first. A finding that is absent was not tried to the end.
    together: dict[Fix, tuple[int, ...]]  # Fixes with equal values were verified with each other.


class _Spent(Exception):
    pass


def verify(
    engine: Engine,
    analysis: Analysis,
    findings: Iterable[Finding],
    surroundings: Surroundings | None = None,
    *,
    allowance: int | None = None,
    only_safe: bool = False,
    cancelled: Callable[[], bool] = never,
    tidy: Tidy | None = None,
) -> Verified:
    """A fix leaves its finding gone, and no new one. `only_safe`: unsafe ones may be missing."""
    one = analysis.work + WORK_A_PROPOSAL * len(analysis.findings)
    work = min(FIXED_WORK + ANALYSES * one, max(MOST_WORK, LEAST_ANALYSES * one)) if allowance is None else allowance
    surroundings = surroundings or Surroundings(engine.files)
    return _Verifier(engine, analysis, surroundings, work, cancelled, tidy).run(findings, only_safe)


class _Search:
    """Through one finding's proposals. Past an unsafe one it goes on, for a safe one that edits no more places."""

    def __init__(
        self,
        proposals: Iterable[Proposal],
        may_hold: Callable[[Proposal], bool],
        is_sure_unsafe: Callable[[Proposal], bool],
    ) -> None:
        self.found: list[Candidate] = []
        self._is_sure_unsafe = is_sure_unsafe
        self._proposals = islice(filter(may_hold, filter(self._is_wanted, proposals)), MAX_PROPOSALS)

    def next(self) -> Proposal | None:
        return next(self._proposals, None)

    def accept(self, candidate: Candidate) -> None:
        rival = self._rival(candidate.proposal)
        if rival is None or candidate.fix.safe:
            self.found = [each for each in self.found if each is not rival] + [candidate]

    def _is_wanted(self, proposal: Proposal) -> bool:
        rival = self._rival(proposal)
        return rival is None or (
            not rival.fix.safe
            and len(proposal.fix.edits) <= len(rival.fix.edits)
            and not self._is_sure_unsafe(proposal)
        )

    def _rival(self, proposal: Proposal) -> Candidate | None:
        return next((each for each in self.found if proposal.family and each.proposal.family == proposal.family), None)


class _Verifier:
    def __init__(
        self,
        engine: Engine,
        analysis: Analysis,
        surroundings: Surroundings,
        work: int,
        cancelled: Callable[[], bool],
        tidy: Tidy | None,
    ) -> None:
        self._engine = engine
        self._analysis = analysis
        self._work = work
        self._cancelled = cancelled
        self._tidy = tidy
        self._homes = list(dict.fromkeys(filter(None, map(home_of, analysis.kernels))))
        self._trials = Trials(engine.files, self._compare)
        self._safety = Safety(
            analysis,
            engine.files,
            surroundings,
            self._trials,
            self._analyse,
            self._translate,
            self._spend,
            self._affords,
        )

    def run(self, findings: Iterable[Finding], only_safe: bool) -> Verified:
        proposals = self._until_last_safe if only_safe else _proposals
        searches = {each: _Search(proposals(each), self._passes_screen, self._is_sure_unsafe) for each in findings}
        unfinished = dict(searches)
        try:
            while unfinished:
                for batch in batches(list(self._next_candidates(unfinished))):
                    passed = self._trials.passing(self._analysis, batch, must_mend=True)
                    self._safety.judge(passed)
                    for candidate in passed:
                        searches[candidate.finding].accept(candidate)
        except _Spent:
            pass
        verified = Verified({}, {})
        for finding, search in searches.items():
            if search.found or finding not in unfinished:
                found = sorted(search.found, key=lambda each: not each.fix.safe)
                verified.fixes[finding] = [_finished(each.fix, finding) for each in found]
                verified.together.update(zip(verified.fixes[finding], (each.trials for each in found), strict=True))
        return verified

    def _next_candidates(self, unfinished: dict[Finding, _Search]) -> Iterator[Candidate]:
        for finding, search in list(unfinished.items()):
            self._spend(WORK_A_PROPOSAL)
            if proposal := search.next():
                yield Candidate(finding, proposal, proposal.fix, self._home(proposal.fix.edits))
            else:
                del unfinished[finding]

    def _until_last_safe(self, finding: Finding) -> Iterator[Proposal]:
        """An unsafe one that comes before is still tried, since it may rule out one that edits more."""
        waiting = []
        for proposal in _proposals(finding):
            waiting.append(proposal)
            if not self._is_sure_unsafe(proposal):
                yield from waiting
                waiting.clear()

    def _is_sure_unsafe(self, proposal: Proposal) -> bool:
        return not proposal.fix.safe or bool(self._safety.foreseen(proposal, self._home(proposal.fix.edits)))

    def _passes_screen(self, proposal: Proposal) -> bool:
        if proposal.screen is None:
            return True
        self._spend(self._analysis.work // 2)
        analysis, files = self._analysis, Change(proposal.fix.edits, self._engine.files).files
        edited = (
            self._engine.translated(files.read(analysis.file.path), each.settings, files) for each in analysis.variants
        )
        return any(proposal.screen(variant.translation.programs) for variant in edited)

    def _home(self, edits: Sequence[Edit]) -> Span | None:
        return next((home for home in self._homes if all(home.holds(edit.span) for edit in edits)), None)

    def _compare(self, build: Analysis, change: Change, findings: list[Finding]) -> Iterator[Compared]:
        """Only the last that is taken is paid for."""
        if kept := build.edited.get(key := frozenset(change.written)):
            yield kept
            return
        self._spend(paid := build.work)
        if len(build.edited) >= (KEPT_ANALYSES if build.work < FIXED_WORK // KEPT_ANALYSES else 1):
            del build.edited[next(iter(build.edited))]
        if self._tidy:
            self._tidy()
        for compared in comparisons(self._engine, build, change, findings, self._cancelled):
            self._work, paid = self._work + paid - compared.before.work, compared.before.work
            if compared.left_alone is not None and not self._tidy:
                build.edited[key] = compared
            yield compared

    def _analyse(self, path: str, settings: Sequence[Settings]) -> Analysis:
        self._spend(self._analysis.work * len(settings) // len(self._analysis.variants))
        return Engine(self._engine.files).analyse(path, settings, self._cancelled)

    def _translate(self, settings: Settings) -> Translation:
        self._spend(self._analysis.work // len(self._analysis.variants) // 2)
        return self._engine.translate(self._analysis.file, settings)

    def _affords(self, variants: int) -> bool:
        return 2 * self._analysis.work * variants // len(self._analysis.variants) < self._work

    def _spend(self, work: int) -> None:
        self._work -= work
        if self._work < 0:
            raise _Spent


def _proposals(finding: Finding) -> Iterator[Proposal]:
    seen = set()
    for proposal in finding.propose() if finding.propose else ():
        if (key := (proposal.fix, proposal.review)) not in seen:
            seen.add(key)
            yield proposal


def _finished(fix: Fix, finding: Finding) -> Fix:
    """With the file's own line ends, and a title that names any other file that it edits."""
    edits = tuple([Edit(edit.span, edit.span.file.with_own_line_ends(edit.text)) for edit in fix.edits])
    others = sorted({edit.span.file.path for edit in edits} - {finding.span.file.path})
    where = f" (edits {', '.join(map(os.path.basename, others))})" if others else ""
    return replace(fix, title=fix.title + where, edits=edits)
