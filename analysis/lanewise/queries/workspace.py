"""The files that an editor has open, each analysed again only when something that it rests on has changed."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from msgspec.structs import replace

from lanewise.compiling.orders import Compiler
from lanewise.config.document import FILE_NAME, Language, Options
from lanewise.config.errors import ConfigError
from lanewise.config.resolver import Overrides, Resolution, Resolver
from lanewise.config.settings import Settings
from lanewise.engine import Analysis, Cancelled, Engine
from lanewise.engine.includers import find_includer, is_header
from lanewise.findings import Finding, Related, Severity
from lanewise.frontends.dispatch import CPP_LANGUAGES, language_of
from lanewise.queries import edited_kernel, provisional_findings
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.compilations import Compilations
from lanewise.queries.origins import Tracer, forget_traces
from lanewise.queries.previews import Preview
from lanewise.queries.recent_files import RecentFiles
from lanewise.queries.unused_settings import unused_in_settings
from lanewise.queries.view import Checked, View, failure, whole_line
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.changes import changed_part
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import folders_upwards, identity
from lanewise.source.spans import SourceFile, Span

logger = logging.getLogger(__name__)

MAX_VARIANTS = 12  # That are analysed at each keystroke.


class RecordingStore(FileStore):
    """Notes the paths that were looked for in vain, since a file that appears there changes the analysis."""

    def __init__(self) -> None:
        super().__init__()
        self.absent: set[str] = set()

    def exists(self, path: str) -> bool:
        found = super().exists(path)
        if not found:
            self.absent.add(path)
        return found


class OpenFile:
    """One version of an open file, and what its text says that it is."""

    def __init__(self, file: SourceFile, editors_language: str | None) -> None:
        self.is_settings = os.path.basename(file.path) == FILE_NAME
        evident = None if self.is_settings else language_of(file.path, file.text)
        # The editor's word counts only where the file itself says nothing, so that the command line agrees.
        self.told_language = None if evident else cast(Language | None, editors_language)
        self.language = evident or editors_language
        self.is_header = is_header(file)


class Workspace:
    def __init__(self, cancelled: Callable[[], bool] = lambda: False) -> None:
        self.files = RecordingStore()
        self.engine = Engine(self.files)
        self.cancelled = cancelled
        self.compilations = Compilations(self.engine, cancelled)
        self.folders: Sequence[str] = ()
        self.variants: Sequence[str] = ()  # A file is analysed as the first of these that it has.
        self.target: str | None = None
        self.before_analysis: Callable[[], None] = lambda: None
        self.after_edited_kernel: Callable[[], None] = lambda: None
        self.on_provisional: Callable[[View], None] = lambda view: None
        self._resolver = Resolver(self.files, RULE_NAMES)
        self._open: dict[str, OpenFile] = {}
        self._includers: dict[str, str | None] = {}
        self._checked: dict[str, Checked] = {}
        self._recent = RecentFiles()
        self._edited_kernels: dict[str, edited_kernel.EditedKernel] = {}
        self._edit: tuple[str, int] | None = None  # Where the last one began, until its kernel has been checked.

    def edit(self, path: str, text: str, language: str | None = None) -> None:
        if path not in self._open:
            self.disk_changed()
        elif (old := self.files.read(path).text) != text:
            self._edit = path, changed_part(old, text)[0]
        self.files.overlay.keep_apart(path, text)
        self._open[path] = OpenFile(self.files.read(path), language)

    def close(self, path: str) -> None:
        self.files.overlay.pop(path, None)
        self._open.pop(path, None)
        self._includers.pop(path, None)
        self._edited_kernels.pop(path, None)
        self._recent.forget(path)
        for unneeded in self._checked.keys() - self._open.keys() - set(self._includers.values()):
            del self._checked[unneeded]
            self.engine.forget(unneeded)
            self.compilations.forget(unneeded)

    def compile_with(self, compiler: Compiler | None) -> None:
        if compiler != self.compilations.compiler:
            self.compilations.compiler = compiler
            for path in self._checked:
                self.compilations.forget(path)
            self._checked.clear()

    def disk_changed(self) -> None:
        """A header that nothing included gets another search. Other changes are noticed without being announced."""
        self._includers = {header: includer for header, includer in self._includers.items() if includer}
        self.compilations.disk_changed()

    def view(self, path: str) -> View:
        """Of an open file, as it is now, without waiting for its launches. Raises `Cancelled`."""
        view = self.background_view(path)
        self._recent.use(path, view.checked)
        for checked in view.checked:
            if checked.is_put_away and checked.resolution:
                checked.become(self._analyse(checked.file, checked.resolution))
        return view

    def background_view(self, path: str) -> View:
        """Likewise, for its findings alone."""
        return View(self.files.read(path), self._open[path].language, self._speaking_for(path))

    def put_away(self) -> bool:
        """The analyses that have not been asked for lately, while no query is under way. False: there were none."""
        spare = [each for each in self._recent.spare(self._checked) if not self.compilations.is_compiling(each)]
        for checked in spare:
            checked.put_away()
            self.engine.forget(checked.file.path)
            forget_traces()
        return bool(spare)

    def partial_view(self, path: str, offset: int | None) -> View | None:
        """While a file's analysis is under way: its text alone, or the kernel that a place in it bears on."""
        file, language = self.files.read(path), self._open[path].language
        if self._open[path].is_header or not language or assembly_of(language):
            return None
        if offset is None:
            return View(file, language, [])
        resolution = self._resolve(path)
        variant = self.engine.focused(file, resolution.settings, (path, offset), self.cancelled)
        if variant is None:
            return None
        analysis = self.engine.examined(file, [variant], self.cancelled)
        return View(file, language, [Checked(file, resolution.reported(analysis.findings), resolution, analysis)])

    def run_launches(self, checked: Checked) -> None:
        """Completes an analysis in place, so that what was worked out from it is kept. Raises `Cancelled`."""
        if checked.awaits_launches and checked.analysis and checked.resolution:
            self._launch(checked, checked.analysis, checked.resolution)
        if checked.awaits_ptx and checked.resolution:
            self.before_analysis()
            self.compilations.analyse(checked, partial(self._reported, resolution=checked.resolution))

    def _launch(self, checked: Checked, begun: Analysis, resolution: Resolution) -> None:
        self.before_analysis()
        try:
            checked.analysis = self.engine.launched(begun, self.cancelled)
            checked.findings = self._reported(checked.analysis, resolution)
        except Cancelled:
            raise
        except Exception as error:
            logger.exception("A launch of %s failed", checked.file.path)
            checked.findings = [*checked.quick, failure(checked.file, f"{type(error).__name__}: {error}")]
        checked.awaits_launches = False

    def every_build(self, path: str) -> Resolution:
        """Whatever the editor has chosen. Raises `ConfigError`."""
        return self._resolver.resolve(path)

    def tracer(self, view: View) -> Tracer:
        return Tracer(self.engine, view.checked, self.cancelled)

    def root(self, path: str) -> str:
        """The innermost workspace folder that holds a file, or else the file's own folder."""
        own, roots = os.path.dirname(path), set(map(identity, self.folders))
        return next((folder for folder in folders_upwards(own) if identity(folder) in roots), own)

    def _speaking_for(self, path: str) -> list[Checked]:
        own = self._open[path]
        if own.is_settings:
            return self._check_settings(path)
        if not own.is_header:
            return [self._check(path)] if own.language else []
        header = self.files.read(path)
        if includers := [checked for checked in map(self._check, self._entries()) if checked.readings(header)]:
            return includers
        if not own.language:  # A plain C++ header, which is ours only while an open kernel reads it.
            return []
        # A `.h` file that only looks like a shader's is more likely the host's.
        entry = self._includer(path) or (path if language_of(path) or own.language in CPP_LANGUAGES else None)
        return [self._check(entry)] if entry else []

    def _entries(self) -> list[str]:
        return [path for path, file in self._open.items() if file.language and not file.is_header]

    def _check_settings(self, path: str) -> list[Checked]:
        """Its own errors, and those that show only when it is applied to an open file."""
        file, entries = self.files.read(path), [each for each in self._entries() if self._is_governed(each, path)]
        try:
            self._resolver.project(os.path.dirname(path))
            for entry in entries:
                self._resolve(entry)
        except ConfigError as error:
            if place := self._place_of(error):
                return [self._unanalysed(file, [_misconfigured(place, error.message)])]
        found = [finding for entry in entries for finding in self._check(entry).findings if finding.span.file is file]
        return [self._unanalysed(file, found)] if found else []

    def _is_governed(self, entry: str, settings: str) -> bool:
        folders = folders_upwards(os.path.dirname(entry))
        return next(filter(self.files.exists, (os.path.join(each, FILE_NAME) for each in folders)), None) == settings

    def _includer(self, header: str) -> str | None:
        known = self._includers.get(header)
        if header not in self._includers or (known and not self._includes(known, header)):
            self.before_analysis()
            known = find_includer(header, self.files, lambda path: self._resolve(path).settings, self.root(header))
            known = self._includers[header] = known if known and self._includes(known, header) else None
        return known

    def _includes(self, path: str, header: str) -> bool:
        return self.files.exists(path) and bool(self._check(path).readings(self.files.read(header)))

    def _check(self, path: str) -> Checked:
        file = self.files.read(path)
        known = self._checked.get(path)
        try:
            resolution = self._resolve(path)
        except ConfigError as error:
            return self._unanalysed(file, self._refusal(file, error))
        if not (known and known.resolution == resolution and self._is_current(known)):
            known = self._checked[path] = self._analyse(file, resolution)
        return self.compilations.best(known)

    def _resolve(self, path: str) -> Resolution:
        language = self._open[path].told_language if path in self._open else None
        overrides = Overrides(options=Options(target=self.target, language=language))
        resolution = self._resolver.resolve(path, overrides)
        chosen = self._chosen(resolution)
        resolution = self._resolver.resolve(path, replace(overrides, variant=chosen)) if chosen else resolution
        return resolution.sampled(MAX_VARIANTS)

    def _analyse(self, file: SourceFile, resolution: Resolution) -> Checked:
        self.before_analysis()
        self.files.absent.clear()
        # Someone who has SPIR-V assembly open is looking at it, and its source may not even exist.
        configurations = [replace(settings, follow_debug_lines=False) for settings in resolution.settings]
        earlier = self._checked.get(file.path)
        preview = Preview(self.engine, file, resolution, earlier, self._show)
        try:
            if preview.by_tokens(self._has_same_headers):
                if self._edited_kernels.pop(file.path, None) or edited_kernel.is_worthwhile(earlier):
                    self.after_edited_kernel()
            elif self._check_edited_kernel(file, resolution, configurations):
                preview.cancel()
            analysis = self.engine.examined(file, preview.lowered(configurations, self.cancelled), self.cancelled)
        except Cancelled:
            raise
        except Exception as error:
            logger.exception("The analysis of %s failed", file.path)
            self.engine.forget(file.path)
            return Checked(file, [failure(file, f"{type(error).__name__}: {error}")], resolution)
        checked = Checked(file, self._reported(analysis, resolution), resolution, analysis)
        self._edited_kernels.pop(file.path, None)
        forget_traces()
        checked.provisional = preview.at_round_sizes
        checked.absent |= self.files.absent
        checked.awaits_launches = analysis.has_launches and not resolution.excluded
        if checked.awaits_launches:  # A comment may be there for what a launch will find.
            checked.findings = resolution.reported(analysis.findings)
        checked.quick = checked.findings
        if checked.awaits_launches and earlier and (earlier.analysis or earlier.is_put_away):
            checked.findings = provisional_findings.without_flicker(
                checked.quick, earlier.quick, earlier.findings, checked.sources
            )
        return checked

    def _check_edited_kernel(self, file: SourceFile, resolution: Resolution, configurations: list[Settings]) -> bool:
        """Shows the edited kernel's findings first. False: the file is quick enough without that."""
        earlier = self._checked.get(file.path)
        if resolution.excluded or not edited_kernel.is_worthwhile(earlier):
            return False
        if file.path not in self._edited_kernels or self._edited_kernels[file.path].resolution != resolution:
            self._edited_kernels[file.path] = edited_kernel.EditedKernel(self.engine, resolution, earlier)
        if self._edit and self._edit[0] == file.path:
            edited = self._edited_kernels[file.path]
            edited.revise(file, configurations, self._edit, self.cancelled, self._show)
            self._edit = None
            self.after_edited_kernel()
        return True

    def _show(self, provisional: Checked) -> None:
        self.on_provisional(View(provisional.file, None, [provisional]))

    def _reported(self, analysis: Analysis, resolution: Resolution) -> list[Finding]:
        if resolution.excluded:
            return []
        project = resolution.project
        unused = unused_in_settings(analysis, project, self._chosen(resolution)) if project else ()
        return resolution.reported([*analysis.findings, *analysis.unused_suppressions, *unused])

    def _chosen(self, resolution: Resolution) -> str | None:
        return next((name for name in self.variants if name in resolution.variant_names), None)

    def _is_current(self, checked: Checked) -> bool:
        return self.files.read(checked.file.path) is checked.file and self._has_same_headers(checked)

    def _has_same_headers(self, checked: Checked) -> bool:
        try:
            headers = (source for source in checked.sources.values() if source is not checked.file)
            unchanged = all(self.files.read(source.path) is source for source in headers)
        except UnreadableFile:
            return False
        return unchanged and not any(map(self.files.exists, checked.absent))

    def _unanalysed(self, file: SourceFile, findings: list[Finding]) -> Checked:
        """The same object for as long as it says the same, since a new one is reported."""
        known = self._checked.get(file.path)
        said = [(each.span, each.message) for each in findings]
        if not (known and known.file is file and said == [(each.span, each.message) for each in known.findings]):
            known = self._checked[file.path] = Checked(file, findings)
        return known

    def _refusal(self, file: SourceFile, error: ConfigError) -> list[Finding]:
        """One for the file that goes unchecked, and then one where the error is."""
        place = self._place_of(error)
        brief = ConfigError(error.message, error.path and os.path.basename(error.path), error.line)
        related = (Related(place, error.message),) if place else ()
        own = replace(_misconfigured(whole_line(file, 1), f"not analysed: {brief}"), related=related)
        return [own, _misconfigured(place, error.message)] if place else [own]

    def _place_of(self, error: ConfigError) -> Span | None:
        try:
            return whole_line(self.files.read(error.path), error.line or 1) if error.path else None
        except UnreadableFile:
            return None


def _misconfigured(place: Span, message: str) -> Finding:
    return Finding("needs-configuration", Severity.ERROR, message, place)
