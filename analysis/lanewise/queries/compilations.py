"""Checks saved CUDA files through their PTX, and carries what that showed across the edits until the next save."""

import logging
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanewise.compiling.orders import Compiler, Failed, Order, Outcome
from lanewise.engine import Analysis, Cancelled, Engine
from lanewise.engine.comments import suppressions
from lanewise.engine.dependencies import digest
from lanewise.findings import Finding, Severity
from lanewise.queries import provisional_findings
from lanewise.queries.view import Checked, failure, line_key, whole_line
from lanewise.source.files import FileStore, UnreadableFile

logger = logging.getLogger(__name__)


class _Compilation(Struct, eq=False):
    basis: Checked  # Of the source, as it was saved.
    stamp: bytes
    orders: list[Order]
    is_asked: bool = False
    outcomes: list[Outcome] | None = None
    awaits_analysis: bool = False
    checked: Checked | None = None


class Compilations:
    def __init__(self, engine: Engine, cancelled: Callable[[], bool]) -> None:
        self.compiler: Compiler | None = None
        # Has a file compiled elsewhere, in place of any earlier orders for it. `receive` takes the answer.
        self.ask: Callable[[str, bytes, list[Order]], None] = lambda path, stamp, orders: None
        self._engine = engine
        self._cancelled = cancelled
        self._disk = FileStore()
        self._compilations: dict[str, _Compilation] = {}
        self._latest: dict[str, Checked] = {}  # Of the source, as it is now.

    def best(self, source: Checked) -> Checked:
        """The analysis through PTX if that is of this very text, and else the source's own."""
        if self.compiler is None or source.resolution is None or source.resolution.excluded:
            return source
        path = source.file.path
        earlier, self._latest[path] = self._latest.get(path, source), source
        if earlier is not source and earlier.resolution == source.resolution:
            _amend(source, earlier.added, earlier.refuted)
        own = self._compilations.get(path)
        if (own is None or own.basis is not source) and self._is_saved(source):
            own = self._compilations[path] = _begun(source)
        if own is None or not own.orders:
            return source
        if not own.is_asked and own.basis is source:
            own.is_asked = True
            self.ask(path, own.stamp, own.orders)
        shown = own.checked if own.checked and own.basis is source else source
        shown.awaits_ptx = own.awaits_analysis
        return shown

    def receive(self, path: str, stamp: bytes, outcomes: list[Outcome]) -> None:
        if (own := self._compilations.get(path)) and own.stamp == stamp and own.outcomes != outcomes:
            own.outcomes, own.awaits_analysis = outcomes, True

    def disk_changed(self) -> None:
        """The compiler reads headers that we do not."""
        for each in self._compilations.values():
            each.is_asked = False

    def is_compiling(self, source: Checked) -> bool:
        own = self._compilations.get(source.file.path)
        return own is not None and bool(own.orders)

    def forget(self, path: str) -> None:
        self._latest.pop(path, None)
        if self._compilations.pop(path, None):
            self.ask(path, b"", [])

    def analyse(self, shown: Checked, reported: Callable[[Analysis], list[Finding]]) -> None:
        """The PTX that `shown` waits for. Raises `Cancelled`."""
        own = self._compilations[shown.file.path]
        basis, outcomes = own.basis, own.outcomes or []
        try:
            own.checked = self._through_ptx(own, outcomes, reported)
        except Cancelled:
            raise
        except Exception as error:
            logger.exception("The analysis of the PTX of %s failed", basis.file.path)
            findings = [*basis.findings, failure(basis.file, f"{type(error).__name__}: {error}")]
            own.checked = Checked(basis.file, findings, basis.resolution, basis.analysis)
        own.awaits_analysis = shown.awaits_ptx = False
        _lend_fixes(basis, own.checked)
        ours, theirs = ({line_key(each) for each in checked.findings} for checked in (basis, own.checked))
        _amend(
            self._latest[basis.file.path],
            [each for each in own.checked.findings if line_key(each) not in ours],
            [each for each in basis.findings if line_key(each) not in theirs],
        )

    def _through_ptx(
        self, own: _Compilation, outcomes: list[Outcome], reported: Callable[[Analysis], list[Finding]]
    ) -> Checked:
        from lanewise.compiling.builds import first_failure, with_ptx

        basis, files = own.basis, self._engine.files
        assert basis.resolution
        path = basis.file.path
        edited = {name: file.text for name, file in basis.sources.items() if files.read(name) is not file}
        variants = with_ptx(path, basis.resolution.settings, dict(zip(own.orders, outcomes, strict=True)))
        analysis = self._engine.analyse(path, variants, self._cancelled, files.with_text(edited))
        checked = Checked(analysis.file, reported(analysis), basis.resolution, analysis)
        if failed := first_failure(outcomes):
            checked.findings.append(_refusal(failed, checked))
        return checked

    def _is_saved(self, source: Checked) -> bool:
        unsaved = (file for path, file in source.sources.items() if path in self._engine.files.overlay)
        try:
            return all(self._disk.read(file.path).text == file.text for file in unsaved)
        except UnreadableFile:
            return False


def _begun(source: Checked) -> _Compilation:
    from lanewise.compiling.builds import orders_for  # It loads the CUDA front end.

    orders = orders_for(source.file, source.resolution.settings if source.resolution else [])
    return _Compilation(source, digest([orders, [file.text for file in source.sources.values()]]), orders)


def _refusal(failed: Failed, checked: Checked) -> Finding:
    file = checked.sources.get(failed.path)
    place = whole_line(file, failed.line) if file else whole_line(checked.file, 1)
    return Finding("needs-configuration", Severity.ERROR, f"Not checked through PTX: {failed.reason}.", place)


def _lend_fixes(source: Checked, compiled: Checked) -> None:
    """Only the source's own findings have fixes, and they are verified on the source."""
    fixable = {line_key(each): each for each in source.findings if each.propose}
    for at, finding in enumerate(compiled.findings):
        if twin := fixable.get(line_key(finding)):
            compiled.findings[at] = replace(finding, propose=twin.propose)
            compiled.source_findings[compiled.findings[at]] = source, twin


def _amend(source: Checked, added: Sequence[Finding], refuted: Sequence[Finding]) -> None:
    spans = (span for each in added for span in (each.span, *(other.span for other in each.related)))
    others = {span.file.path: span.file for span in spans}
    files, comments = others | source.sources, suppressions(source.sources.values())
    moved = (each for _, each in provisional_findings.moved(added, files))
    source.added = [replace(each, propose=None) for each in moved if not any(one.covers(each) for one in comments)]
    source.refuted = [each for _, each in provisional_findings.moved(refuted, files)]
    source.is_compiled = True
