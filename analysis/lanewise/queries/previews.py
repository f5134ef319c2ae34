"""The first findings that are shown of an edited file, before its whole analysis."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import starmap

from lanewise.config.resolver import Resolution
from lanewise.config.settings import Settings
from lanewise.engine import Analysis, Engine, Variant
from lanewise.findings import Finding
from lanewise.ir.operations import LeftOut
from lanewise.queries.provisional_findings import in_present_texts, moved, of_round_sizes, without_flicker
from lanewise.queries.unentered_arms import unentered_arms
from lanewise.queries.view import Checked
from lanewise.simulate.same_slices import are_same
from lanewise.source.changes import changed_part
from lanewise.source.files import FileStore
from lanewise.source.limits import LimitExceeded
from lanewise.source.spans import SourceFile

# With less, the whole analysis comes soon enough.
WORTH_WORK = 5_000  # As in `Analysis.work`.
WORTH_STEPS = 6_000  # Of the other runs, where the file has to be lowered first.


class Preview:
    """It shows the first of these that applies: the same tokens, the same slices, or what round sizes find."""

    def __init__(
        self,
        engine: Engine,
        file: SourceFile,
        resolution: Resolution,
        earlier: Checked | None,
        show: Callable[[Checked], None],
    ) -> None:
        is_edit = earlier is not None and earlier.file is not file and earlier.resolution == resolution
        self._engine = engine
        self._file = file
        self._resolution = resolution
        self._earlier = earlier if is_edit and not resolution.excluded else None  # None: nothing is left to show.
        self._show = show
        self.at_round_sizes: list[Finding] = []

    def cancel(self) -> None:
        self._earlier = None

    def by_tokens(self, has_same_headers: Callable[[Checked], bool]) -> bool:
        """Before the file is lowered. True: it has been shown."""
        earlier = self._earlier
        if not earlier or not earlier.expansions or not _has_same_tokens(earlier.file, self._file, self._engine.files):
            return False
        return has_same_headers(earlier) and self._show_again(earlier)

    def lowered(self, configurations: Sequence[Settings], cancelled: Callable[[], bool]) -> list[Variant]:
        """The whole file's variants, once the first findings have been shown."""
        lower, earlier = partial(self._engine.lowered, self._file, configurations, cancelled), self._earlier
        if not earlier or not earlier.analysis or not _is_worthwhile(earlier.analysis):
            return lower(keeps_steps=True)
        may_amend = not self._touches_ours(earlier)
        lower = partial(lower, is_again=may_amend)
        if may_amend and (amended := self._engine.amended(self._file, earlier.variants, cancelled)):
            self._show_first(earlier, amended, cancelled)
        elif _has_slow_runs(earlier.analysis):
            if not (unentered := unentered_arms(earlier, self._file)):
                self._show_first(earlier, variants := lower(keeps_steps=True), cancelled)
                return variants
            self._show_round_sizes(earlier, lower(unentered=unentered), cancelled)
        return lower(keeps_steps=True)

    def _show_first(self, earlier: Checked, variants: list[Variant], cancelled: Callable[[], bool]) -> None:
        if not (_has_same_slices(earlier.variants, variants) and self._show_again(earlier)):
            self._show_round_sizes(earlier, variants, cancelled)

    def _show_round_sizes(self, earlier: Checked, variants: list[Variant], cancelled: Callable[[], bool]) -> None:
        analysis = self._engine.examined(self._file, variants, cancelled, quick=True)
        executed = (node for kernel in analysis.kernels for node in kernel.simulation.executions)
        if any(isinstance(getattr(node, "subject", None), LeftOut) for node in executed):
            return
        analysis = in_present_texts(analysis)
        self.at_round_sizes = self._resolution.reported(of_round_sizes(analysis.findings))
        shown = Checked(self._file, [], self._resolution, analysis)
        shown.findings = without_flicker(self.at_round_sizes, earlier.provisional, earlier.findings, shown.sources)
        self._show(shown)

    def _show_again(self, earlier: Checked) -> bool:
        """False: the edit touched a comment of ours, or the place of a finding."""
        if self._touches_ours(earlier):
            return False
        shown = Checked(self._file, [], self._resolution, earlier.analysis)
        shown.sources[self._file.path] = self._file
        shown.findings = [finding for _, finding in moved(earlier.shown, shown.sources)]
        if len(shown.findings) < len(earlier.shown):
            return False
        self.at_round_sizes = [finding for _, finding in moved(earlier.provisional, shown.sources)]
        self._show(shown)
        self.cancel()
        return True

    def _touches_ours(self, earlier: Checked) -> bool:
        """A comment that lanewise reads."""
        start, old_end, new_end = changed_part(earlier.file.text, self._file.text)
        return _is_ours(earlier.file.text, start, old_end) or _is_ours(self._file.text, start, new_end)


def _is_worthwhile(earlier: Analysis) -> bool:
    """A small file's first findings had better be its last, but before a launch they cannot be."""
    return earlier.work >= WORTH_WORK or earlier.has_launches


def _has_slow_runs(earlier: Analysis) -> bool:
    simulations = (kernel.simulation for kernel in earlier.kernels if kernel.simulation.runs)
    return sum(each.steps - each.steps // len(each.runs) for each in simulations) > WORTH_STEPS


def _has_same_tokens(old: SourceFile, file: SourceFile, files: FileStore) -> bool:
    try:
        return files.outline(old).has_tokens_of(files.outline(file))
    except LimitExceeded:
        return False


def _is_ours(text: str, start: int, end: int) -> bool:
    return "lanewise" in text[text.rfind("\n", 0, start) + 1 : end] + text[end:].partition("\n")[0]


def _has_same_slices(earlier: Sequence[Variant], variants: Sequence[Variant]) -> bool:
    """The edit moves no address, and changes no barrier or matrix operation."""
    return len(earlier) == len(variants) and all(map(_runs_alike, earlier, variants))


def _runs_alike(old: Variant, new: Variant) -> bool:
    ones, others = old.translation.programs, new.translation.programs
    said, says = ([finding.message for finding in each.translation.findings] for each in (old, new))
    pairs = zip(map(old.slice_of, ones), map(new.slice_of, others), strict=True)
    return said == says and len(ones) == len(others) and all(starmap(are_same, pairs))
