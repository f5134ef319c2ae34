"""The files that an editor has open, each analysed again only when something that it rests on has changed."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from lanewise.config.document import FILE_NAME, Language, Options
from lanewise.config.errors import ConfigError
from lanewise.config.resolver import Overrides, Resolution, Resolver
from lanewise.engine import Analysis, Cancelled, Engine
from lanewise.findings import Finding, Fix, Related, Severity
from lanewise.frontends.dispatch import language_of, symbols
from lanewise.frontends.translation import Request, Symbol
from lanewise.queries.includers import find_includer, is_header
from lanewise.rules.kernel import Kernel
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.source_map import Expansion
from lanewise.source.spans import SourceFile, Span
from lanewise.views.accesses import AccessView, access_views
from lanewise.views.document import Document

logger = logging.getLogger(__name__)


class Checked:
    """An entry file, and what came of analysing it. Without an analysis, the one finding says why."""

    def __init__(
        self,
        files: FileStore,
        file: SourceFile,
        findings: list[Finding],
        resolution: Resolution | None = None,
        analysis: Analysis | None = None,
    ) -> None:
        self._files = files
        self.file = file
        self.resolution = resolution
        self.analysis = analysis
        self.findings = findings
        self.fixes: dict[Finding, list[Fix]] = {}  # Those that have been verified so far.
        self.values: dict[tuple[str, int], tuple[Span, Document] | None] = {}  # Those probed so far, by place.
        self.variants = analysis.variants if analysis else []
        read = (source for variant in self.variants for source in variant.translation.sources)
        self.sources = {source.path: source for source in (file, *read)}

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for variant in self.variants for kernel in variant.kernels]

    @cached_property
    def accesses(self) -> list[AccessView]:
        return access_views(self.kernels)

    @cached_property
    def symbols(self) -> list[Symbol]:
        """As the first variant declares them."""
        return symbols(Request(self.file, self.variants[0].settings, self._files, {})) if self.variants else []

    @property
    def expansions(self) -> list[Expansion]:
        return [variant.translation.expansion for variant in self.variants if variant.translation.expansion]


class View:
    """An open file, with the analyses that speak for it: its own, or for a header those of files that include it."""

    def __init__(self, file: SourceFile, language: str | None, checked: list[Checked]) -> None:
        self.file = file
        self.checked = checked
        variants = (variant for each in checked for variant in each.variants)
        self.language = next((variant.translation.language for variant in variants), language)

    def findings(self) -> list[tuple[Checked, Finding]]:
        """Those in other files too. What several includers found is listed once."""
        found = ((each, finding) for each in reversed(self.checked) for finding in each.findings)
        unique = {(finding.span.key, finding.rule, finding.message): (each, finding) for each, finding in found}
        return [unique[key] for key in sorted(unique)]

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for each in self.checked for kernel in each.kernels]

    def accesses(self) -> list[AccessView]:
        views = self.checked[0].accesses if len(self.checked) == 1 else access_views(self.kernels)
        return [view for view in views if view.span.file is self.file]


class OpenFile:
    """One version of an open file, and what its text says that it is."""

    def __init__(self, file: SourceFile, editors_language: str | None) -> None:
        evident = None if os.path.basename(file.path) == FILE_NAME else language_of(file.path, file.text)
        # The editor's word counts only where the file itself says nothing, so that the command line agrees.
        self.told_language = None if evident else cast(Language | None, editors_language)
        self.language = evident or editors_language
        self.is_header = is_header(file)


class Workspace:
    def __init__(self, cancelled: Callable[[], bool] = lambda: False) -> None:
        self.files = FileStore()
        self.engine = Engine(self.files)
        self.cancelled = cancelled
        self.folders: Sequence[str] = ()
        self.variants: Sequence[str] = ()  # A file is analysed as the first of these that it has.
        self.target: str | None = None
        self.before_analysis: Callable[[], None] = lambda: None
        self._resolver = Resolver(self.files, RULE_NAMES)
        self._open: dict[str, OpenFile] = {}
        self._includers: dict[str, str | None] = {}
        self._checked: dict[str, Checked] = {}

    def edit(self, path: str, text: str, language: str | None = None) -> None:
        if path not in self._open:
            self.disk_changed()
        self.files.overlay[path] = text
        self._open[path] = OpenFile(self.files.read(path), language)

    def close(self, path: str) -> None:
        self.files.overlay.pop(path, None)
        self._open.pop(path, None)
        self._includers.pop(path, None)
        self._forget(self._checked.keys() - self._open.keys() - set(self._includers.values()))

    def disk_changed(self) -> None:
        """Changes to files that were read are noticed anyway. This is for files that were looked for in vain."""
        self._includers = {header: includer for header, includer in self._includers.items() if includer}
        self._forget([path for path, checked in self._checked.items() if _misses_a_header(checked)])

    def view(self, path: str) -> View:
        """Of an open file, as it is now. Raises `Cancelled`."""
        return View(self.files.read(path), self._open[path].language, self._speaking_for(path))

    def root(self, path: str) -> str:
        """The innermost workspace folder that holds a file, or else the file's own folder."""
        holding = (folder for folder in self.folders if path.startswith(os.path.join(folder, "")))
        return max(holding, key=len, default=os.path.dirname(path))

    def _speaking_for(self, path: str) -> list[Checked]:
        own = self._open[path]
        if not own.is_header:
            return [self._check(path)] if own.language else []
        entries = [other for other, file in self._open.items() if file.language and not file.is_header]
        if includers := [checked for checked in map(self._check, entries) if path in checked.sources]:
            return includers
        if not own.language:  # A plain C++ header, which is ours only while an open kernel reads it.
            return []
        # A `.h` file that only looks like a shader's is more likely the host's.
        entry = self._includer(path) or (path if language_of(path) or own.language == "cuda" else None)
        return [self._check(entry)] if entry else []

    def _includer(self, header: str) -> str | None:
        known = self._includers.get(header)
        if header not in self._includers or (known and not self._includes(known, header)):
            self.before_analysis()
            known = find_includer(header, self.files, lambda path: self._resolve(path).settings, self.root(header))
            known = self._includers[header] = known if known and self._includes(known, header) else None
        return known

    def _includes(self, path: str, header: str) -> bool:
        return self.files.exists(path) and header in self._check(path).sources

    def _check(self, path: str) -> Checked:
        file = self.files.read(path)
        known = self._checked.get(path)
        try:
            resolution = self._resolve(path)
        except ConfigError as error:
            finding = self._misconfigured(file, error)
            if not (known and known.file is file and [each.message for each in known.findings] == [finding.message]):
                known = self._checked[path] = Checked(self.files, file, [finding])
            return known
        if not (known and known.resolution == resolution and all(map(self._unchanged, known.sources.values()))):
            known = self._checked[path] = self._analyse(file, resolution)
        return known

    def _resolve(self, path: str) -> Resolution:
        language = self._open[path].told_language if path in self._open else None
        overrides = Overrides(options=Options(target=self.target, language=language))
        resolution = self._resolver.resolve(path, overrides)
        chosen = next((name for name in self.variants if name in resolution.variant_names), None)
        return self._resolver.resolve(path, replace(overrides, variant=chosen)) if chosen else resolution

    def _analyse(self, file: SourceFile, resolution: Resolution) -> Checked:
        self.before_analysis()
        try:
            analysis = self.engine.analyse(file.path, resolution.settings, self.cancelled)
        except Cancelled:
            raise
        except Exception as error:
            logger.exception("The analysis of %s failed", file.path)
            self.engine.forget(file.path)
            return Checked(self.files, file, [failure(file, f"{type(error).__name__}: {error}")], resolution)
        findings = (
            [] if resolution.excluded else resolution.reported([*analysis.findings, *analysis.unused_suppressions])
        )
        return Checked(self.files, file, findings, resolution, analysis)

    def _unchanged(self, source: SourceFile) -> bool:
        try:
            return self.files.read(source.path) is source
        except UnreadableFile:
            return False

    def _misconfigured(self, file: SourceFile, error: ConfigError) -> Finding:
        related: tuple[Related, ...] = ()
        if error.path and error.line:
            related = (Related(_line(self.files.read(error.path), error.line), error.message),)
        return Finding("needs-configuration", Severity.ERROR, f"not analysed: {error}", _line(file, 1), related)

    def _forget(self, paths: Collection[str]) -> None:
        for path in paths:
            del self._checked[path]
            self.engine.forget(path)


def failure(file: SourceFile, cause: str) -> Finding:
    message = f"not analysed, because of a fault in lanewise ({cause})"
    return Finding("incomplete-analysis", Severity.WARNING, message, _line(file, 1))


def _line(file: SourceFile, number: int) -> Span:
    number = min(number, len(file.line_starts))
    start = file.line_starts[number - 1]
    return Span(file, start, start + len(file.line(number)))


def _misses_a_header(checked: Checked) -> bool:
    return any(missing.key == "include-dirs" for finding in checked.findings for missing in finding.missing)
