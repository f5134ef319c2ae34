"""Checks the edited kernel alone, while the rest of a large file keeps the findings that it had."""

from collections.abc import Callable, Sequence

from lanewise.config.resolver import Resolution
from lanewise.config.settings import Settings
from lanewise.engine import Analysis, Engine
from lanewise.findings import Finding, Severity
from lanewise.queries import provisional_findings
from lanewise.queries.view import Checked
from lanewise.source.spans import SourceFile

WORTH_WORK = 30_000  # As in `Analysis.work`, of the other kernels. With less, the whole analysis comes soon enough.
_OF_THE_FILE = frozenset({"needs-configuration", "unused-setting"})  # They speak for all its kernels at once.


def is_worthwhile(earlier: Checked | None) -> bool:
    """With no earlier analysis, the first was still running when the edit came."""
    return earlier is None or earlier.work_beside_a_kernel > WORTH_WORK


class EditedKernel:
    """What is shown of a file between two whole analyses."""

    def __init__(self, engine: Engine, resolution: Resolution, earlier: Checked | None) -> None:
        self._engine = engine
        self.resolution = resolution
        self._shown = list(earlier.findings) if earlier else []
        self._own: dict[str, list[Finding]] = {}  # Those of them that each kernel gave.
        for variant in reversed(earlier.variants if earlier else ()):
            self._own |= {each.entry.name: resolution.reported(each.findings) for each in variant.examined if each.ran}

    def revise(
        self,
        file: SourceFile,
        configurations: Sequence[Settings],
        edit: tuple[str, int],
        cancelled: Callable[[], bool],
        show: Callable[[Checked], None],
    ) -> None:
        """Shows what round sizes make of the first kernel that the edit bears on, and then all its runs."""
        variant = self._engine.focused(file, configurations, edit, cancelled)
        if variant is None:
            return
        name = variant.translation.programs[0].name

        def replace(analysis: Analysis, *, is_whole: bool) -> None:
            checked = Checked(file, [], self.resolution, analysis)
            found = [each for each in self.resolution.reported(analysis.findings) if each.rule not in _OF_THE_FILE]
            old = self._own.get(name, [])
            # An error needs only round sizes, so one that they no longer show is gone.
            gone = [
                each for each in old if each.rule not in _OF_THE_FILE and (is_whole or each.severity is Severity.ERROR)
            ]
            new = found if is_whole else provisional_findings.of_round_sizes(found)
            checked.findings = self._shown = provisional_findings.exchanged(self._shown, gone, new, checked.sources)
            self._own[name] = provisional_findings.exchanged(old, gone, new, checked.sources)
            show(checked)

        for is_whole in (False, True):
            replace(self._engine.examined(file, [variant], cancelled, quick=not is_whole), is_whole=is_whole)
