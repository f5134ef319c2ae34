"""The settings of a file, from compile commands, lanewise.toml and the caller, which win in that order."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from math import prod
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.document import FILE_NAME, Build, Options, Pipeline, Section
from lanewise.config.errors import BadValue, ConfigError
from lanewise.config.matrices import Axis, axes_of, combinations, open_axes
from lanewise.config.options import absolute, for_architectures, merge, overruled, spread
from lanewise.config.selectors import selector
from lanewise.config.settings import Settings
from lanewise.config.variants import Choice, Crossing
from lanewise.findings import Finding, Severity
from lanewise.hardware.figures import Target
from lanewise.hardware.targets import TargetError, load_target, target_names
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import folders_upwards, identity
from lanewise.source.spans import SourceFile

if TYPE_CHECKING:
    from lanewise.config.compile_commands import CompileCommands
    from lanewise.config.pipelines import Pipelines
    from lanewise.config.project import Project

MAX_VARIANTS = 100_000
ALWAYS_SHOWN = frozenset({"needs-configuration", "incomplete-analysis"})


class Overrides(Struct, frozen=True, kw_only=True):
    """What the command line or the editor says. Paths are absolute."""

    options: Options = Options()
    variant: str | None = None  # A name, or a selector.
    kernels: tuple[str, ...] = ()  # Patterns. Empty: all.
    pipelines: tuple[str, ...] = ()  # Used in place of those that lanewise.toml names.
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
    conditions_met: frozenset[str] = frozenset()  # Those under `when` that some variant meets.
    set_by_pipelines: frozenset[str] = frozenset()

    def sampled(self, most: int) -> "Resolution":
        """With so many of its variants, far apart and at different rows of the last axis."""
        count = len(self.settings)
        if count <= most:
            return self
        picks = dict.fromkeys(
            min(number * count // most + number % (count // most), count - 1) for number in range(most)
        )
        return replace(self, settings=[replace(self.settings[at], sampled_from=count) for at in picks])

    def reported(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings of the chosen rules, with the chosen severities."""
        return [
            replace(finding, severity=self.severities[finding.rule]) if finding.rule in self.severities else finding
            for finding in findings
            if finding.rule in self.rules
        ]


class _Named(Struct, frozen=True):
    settings: Settings
    names: tuple[str | None, ...]  # Those that a user is offered.
    labels: tuple[str, ...]  # Those that a selector sees.


class _Spread(Struct, frozen=True):
    """All the variants of a file. There may be thousands, and an editor asks at every keystroke."""

    inputs: object
    targets: dict[str, Target]
    named: list[_Named]
    names: list[str]
    conditions_met: frozenset[str]
    set_by_pipelines: frozenset[str]


class Resolver:
    """Keeps what it has read until that changes. Raises `ConfigError`."""

    def __init__(self, files: FileStore, rule_names: Collection[str]) -> None:
        self._files = files
        self._rule_names = rule_names
        self._projects: dict[str, Project] = {}
        self._databases: dict[str, tuple[object, CompileCommands]] = {}
        self._devices: dict[str, tuple[SourceFile, Target]] = {}
        self._pipelines: dict[str, Pipelines] = {}
        self._spreads: dict[str, _Spread] = {}

    def resolve(self, path: str, overrides: Overrides = NO_OVERRIDES) -> Resolution:
        project = self.project(os.path.dirname(path), overrides.config)
        sections = project.sections(path) if project else []
        variants = self._spread(path, project, sections, overrides)
        return Resolution(
            settings=_selected(variants.named, overrides.variant),
            variant_names=variants.names,
            conditions_met=variants.conditions_met,
            set_by_pipelines=variants.set_by_pipelines,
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

    def is_built_as(self, language: str, path: str, config: str | None = None) -> bool:
        """By some compile command."""
        database = self._database(path, self.project(os.path.dirname(path), config))
        return database is not None and any(build.options.language == language for build in database.builds(path))

    def _spread(self, path: str, project: "Project | None", sections: list[Section], overrides: Overrides) -> _Spread:
        database = self._database(path, project)
        lists = [self._pipelines_in(each) for each in overrides.pipelines or (project.pipelines if project else ())]
        inputs = project, database, lists, overrides.options, overrides.kernels
        known = self._spreads.get(path)
        if known and known.inputs == inputs and all(self._target(name) is t for name, t in known.targets.items()):
            return known
        builds = database.builds(path) if database else []
        pipelines = _pipelines_of(path, lists, builds, database)
        crossing = Crossing(builds, sections, pipelines)
        choices = [(choice, _axes(choice, overrides.options)) for choice in crossing.choices()]
        if sum(_count(choice, axes, overrides.options) for choice, axes in choices) > MAX_VARIANTS:
            message = f"{path} has more variants than the limit of {MAX_VARIANTS:,}"
            raise ConfigError(message, project.file.path if project else None)
        targets: dict[str, Target] = {}
        load = cache(lambda name: targets.setdefault(name, self._target(name)))
        named = [each for choice, axes in choices for each in _multiplied(choice, axes, overrides, load)]
        by_kind = zip(*(each.names for each in named), strict=True)
        names = [name for name in dict.fromkeys(chain(*by_kind)) if name]
        given = frozenset(name for each in pipelines for name in each.set)
        known = self._spreads[path] = _Spread(inputs, targets, named, names, frozenset(crossing.met), given)
        return known

    def _database(self, path: str, project: "Project | None") -> "CompileCommands | None":
        database = _find_database(path, project)
        if database is None:
            return None
        from lanewise.config.compile_commands import CompileCommands

        status = os.stat(database)
        stamp = status.st_mtime_ns, status.st_size
        if database not in self._databases or self._databases[database][0] != stamp:
            self._databases[database] = stamp, CompileCommands(database, self._files)
        return self._databases[database][1]

    def _pipelines_in(self, path: str) -> "Pipelines":
        from lanewise.config.pipelines import Pipelines

        file = self._read(path)
        if path not in self._pipelines or self._pipelines[path].file is not file:
            self._pipelines[path] = Pipelines(file)
        return self._pipelines[path]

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


def _pipelines_of(
    path: str, lists: Sequence["Pipelines"], builds: Sequence[Build], database: "CompileCommands | None"
) -> list[Pipeline]:
    for each in lists:
        if each.sourceless_builds:
            each.require_builds(each.sourceless_builds, database.names if database else ())
    names = dict.fromkeys(name for build in builds for name in build.names)
    return [pipeline for each in lists for pipeline in each.of(path, names)]


def _axes(choice: Choice, given: Options) -> list[Axis]:
    return open_axes((axes_of(layer.matrix) for layer in (*choice.sections, *choice.own)), merge([*choice.own, given]))


def _count(choice: Choice, axes: list[Axis], given: Options) -> int:
    """At most, since a target may lack a subgroup size or an architecture."""
    options = merge([*choice.sections, *choice.own, given])
    others = options.target, options.subgroup_size, list(choice.build.architectures)
    return prod(len(axis.rows) for axis in axes) * prod(len(each) or 1 for each in others if isinstance(each, list))


def _multiplied(
    choice: Choice, axes: list[Axis], overrides: Overrides, load_target: Callable[[str], Target]
) -> Iterator[_Named]:
    base = merge([choice.build.options, *choice.sections, *choice.own])
    first = [name for name in (choice.build_label, choice.name) if name]
    selections = tuple(filter(None, [overrides.kernels, tuple(filter(None, [choice.kernel]))]))
    for labels, values in combinations(axes):
        options = overruled(merge([base, values]), overrides.options)
        for settings in spread(first + labels, options, load_target):
            for label, built in for_architectures(settings, choice.build.architectures):
                names = choice.build_label, choice.name, settings.variant, label, built.variant
                seen = (*choice.build.names, choice.name, *(built.variant or "").split(", "))
                yield _Named(
                    replace(
                        built,
                        selections=selections,
                        passed_over=choice.passed_over,
                        has_all_defines=choice.has_all_defines,
                        compiler_flags=choice.build.flags,
                    ),
                    names,
                    tuple(filter(None, seen)),
                )


def _selected(named: list[_Named], wanted: str | None) -> list[Settings]:
    """A variant's own name needs no quoting, whatever is in it."""
    if wanted is None or (exact := [each.settings for each in named if wanted in each.names]):
        return [each.settings for each in named] if wanted is None else exact
    try:
        admits = selector(wanted).admits
    except BadValue:
        return []
    return [each.settings for each in named if admits(each.labels, each.settings.defines, each.settings.values)]
