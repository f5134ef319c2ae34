"""The settings of a file, from compile commands, lanewise.toml and the caller, which win in that order."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.document import FILE_NAME, Options, Section, Variant
from lanewise.config.errors import ConfigError
from lanewise.config.options import absolute, combinations, for_architectures, merge, spread
from lanewise.config.settings import Settings
from lanewise.findings import Finding, Severity
from lanewise.hardware.targets import Target, TargetError, load_target, target_names
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import identity
from lanewise.source.spans import SourceFile

if TYPE_CHECKING:
    from lanewise.config.compile_commands import Build, CompileCommands
    from lanewise.config.project import Project

MAX_VARIANTS = 4096
ALWAYS_SHOWN = frozenset({"needs-configuration", "incomplete-analysis"})


class Overrides(Struct, frozen=True, kw_only=True):
    """What the command line or the editor says. Paths are absolute."""

    options: Options = Options()
    variant: str | None = None
    select: list[str] | None = None
    ignore: list[str] = []
    config: str | None = None  # Used in place of the nearest lanewise.toml.


NO_OVERRIDES = Overrides()


class Resolution(Struct, frozen=True, kw_only=True):
    settings: list[Settings]  # Empty if a variant was asked for that this file does not have.
    variant_names: list[str]  # All that `Overrides.variant` could name.
    excluded: bool
    rules: frozenset[str]
    severities: dict[str, Severity]
    project: "Project | None"

    def reported(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings of the chosen rules, with the chosen severities."""
        return [
            replace(finding, severity=self.severities[finding.rule]) if finding.rule in self.severities else finding
            for finding in findings
            if finding.rule in self.rules
        ]


class Resolver:
    """Keeps what it has read until that changes. Raises `ConfigError`."""

    def __init__(self, files: FileStore, rule_names: Collection[str]) -> None:
        self._files = files
        self._rule_names = rule_names
        self._projects: dict[str, Project] = {}
        self._databases: dict[str, tuple[object, CompileCommands]] = {}
        self._devices: dict[str, tuple[SourceFile, Target]] = {}

    def resolve(self, path: str, overrides: Overrides = NO_OVERRIDES) -> Resolution:
        project = self.project(os.path.dirname(path), overrides.config)
        sections = project.sections(path) if project else []
        named = list(islice(self._variants(path, project, sections, overrides.options), MAX_VARIANTS + 1))
        if len(named) > MAX_VARIANTS:
            message = f"{path} has more variants than the limit of {MAX_VARIANTS}"
            raise ConfigError(message, project.file.path if project else None)
        by_kind = zip(*(names for names, _ in named), strict=True)
        return Resolution(
            settings=[settings for names, settings in named if overrides.variant in (None, *names)],
            variant_names=[name for name in dict.fromkeys(chain(*by_kind)) if name],
            excluded=bool(project and project.excludes(path)),
            rules=self._rules([*sections, overrides]),
            severities={rule: Severity[level.upper()] for part in sections for rule, level in part.severity.items()},
            project=project,
        )

    def project(self, folder: str, config: str | None = None) -> "Project | None":
        """The lanewise.toml that governs a folder: the nearest one at or above it."""
        candidates = (os.path.join(parent, FILE_NAME) for parent in folders_upwards(folder))
        path = config or next(filter(self._files.exists, candidates), None)
        if path is None:
            return None
        from lanewise.config.project import Project

        file = self._read(path)
        if path not in self._projects or self._projects[path].file is not file:
            self._projects[path] = Project(file, self._rule_names)
        return self._projects[path]

    def _variants(
        self, path: str, project: "Project | None", sections: list[Section], given: Options
    ) -> Iterator[tuple[tuple[str | None, ...], Settings]]:
        """Each with the names that choose it."""
        builds = self._builds(path, project)
        variants: dict[str, list[Variant]] = {}
        for section in sections:
            for name, variant in section.variants.items():
                variants.setdefault(name, []).append(variant)
        choices: list[tuple[str, Options, Sequence[str], list[Variant]]]
        if len(builds) > 1 and not variants:
            choices = [(name, build.options, build.architectures, [*sections]) for name, build in builds.items()]
        else:
            common = _in_common([build.options for build in builds.values()])
            every = list(dict.fromkeys(each for build in builds.values() for each in build.architectures))
            choices = [(name, common, every, [*sections, *own]) for name, own in (variants or {"": []}).items()]
        for name, build, architectures, layers in choices:
            fixed = merge([*variants.get(name, ()), given])
            for labels, values in combinations((layer.matrix for layer in layers), fixed):
                options = merge([build, *layers, values, given])
                for settings in spread([name, *labels] if name else labels, options, self._target):
                    for label, built in for_architectures(settings, architectures):
                        yield (name, settings.variant, label, built.variant), built

    def _builds(self, path: str, project: "Project | None") -> "dict[str, Build]":
        database = _find_database(path, project)
        if database is None:
            return {}
        from lanewise.config.compile_commands import CompileCommands

        status = os.stat(database)
        stamp = status.st_mtime_ns, status.st_size
        if database not in self._databases or self._databases[database][0] != stamp:
            self._databases[database] = stamp, CompileCommands(database, self._files)
        return self._databases[database][1].builds(path)

    def _rules(self, layers: list[Section | Overrides]) -> frozenset[str]:
        rules = set(self._rule_names)
        for layer in layers:
            rules = (rules if layer.select is None else set(layer.select)) - set(layer.ignore)
        return ALWAYS_SHOWN | rules

    def _target(self, name: str) -> Target:
        try:
            if name in target_names():
                return load_target(name)
            file = self._read(name)
            if name not in self._devices or self._devices[name][0] is not file:
                self._devices[name] = file, load_target(name)
            return self._devices[name][1]
        except TargetError as error:
            raise ConfigError(str(error)) from error

    def _read(self, path: str) -> SourceFile:
        try:
            return self._files.read(path)
        except UnreadableFile as error:
            raise ConfigError(error.reason, path) from error


def folders_upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def repository_root(folder: str) -> str | None:
    return next((each for each in folders_upwards(folder) if os.path.exists(os.path.join(each, ".git"))), None)


def _find_database(path: str, project: "Project | None") -> str | None:
    wanted = project.document.compile_commands if project else True
    if project and isinstance(wanted, str):
        database = absolute(project.folder, wanted)
        if not os.path.isfile(database):
            raise ConfigError(f"cannot find `{wanted}`, which `compile-commands` names", project.file.path)
        return database
    candidates = (
        os.path.join(folder, *place, "compile_commands.json")
        for spelling in dict.fromkeys([path, identity(path)])
        for folder in folders_upwards(os.path.dirname(spelling))
        for place in ((), ("build",))
    )
    return next(filter(os.path.isfile, candidates), None) if wanted else None


def _in_common(builds: list[Options]) -> Options:
    """What every compile command of a file agrees on."""
    merged = merge(builds)
    agreed = {name: v for name, v in merged.defines.items() if all(b.defines.get(name) == v for b in builds)}
    return replace(merged, defines=agreed)
