"""Decides whether a fix that holds in one build is safe in all: other values, variants, subgroup sizes, includers."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from msgspec.structs import replace

from lanewise.config.errors import ConfigError
from lanewise.config.settings import Settings
from lanewise.engine.analysis import Analysis, Variant
from lanewise.engine.includers import is_header
from lanewise.engine.reach import Reach
from lanewise.engine.surroundings import Surroundings
from lanewise.engine.trials import Candidate, Trials, home_of
from lanewise.findings import Basis, Proposal, Severity
from lanewise.frontends.dispatch import language_of
from lanewise.frontends.translation import Translation
from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import identity
from lanewise.source.spans import SourceFile, Span

MAX_INCLUDERS = 8
MAX_NAMED = 3
# Where a macro that means this makes no difference to a kernel, no other meaning would.
_ANYTHING = "lanewise_any_value"


class Safety:
    def __init__(
        self,
        analysis: Analysis,
        files: FileStore,
        surroundings: Surroundings,
        trials: Trials,
        analyse: Callable[[str, Sequence[Settings]], Analysis],
        translate: Callable[[Settings], Translation],
        spend: Callable[[int], None],
        affords: Callable[[int], bool],
    ) -> None:
        """`affords`: whether so many more variants can be analysed, before an edit and after it."""
        self._analysis = analysis
        self._files = files
        self._surroundings = surroundings
        self._trials = trials
        self._analyse = analyse
        self._translate = translate
        self._spend = spend
        self._affords = affords
        self._includers = cache(self._find_includers)
        self._reach = cache(self._make_reach)
        self._open_values = cache(self._find_open_values)

    def judge(self, batch: Sequence[Candidate]) -> None:
        """Gives a caveat to each that is not proved safe. The cheapest tests come first."""
        for candidate in _still_safe(batch):
            caveat = self.foreseen(candidate.proposal, candidate.home) or self._of_unseen_uses(candidate)
            candidate.fix = replace(candidate.fix, caveat=caveat)
        for paths in dict.fromkeys(map(self._shared_paths, _still_safe(batch))):
            group = [each for each in batch if self._shared_paths(each) == paths]
            for build in self._includers(paths)[0]:
                self._try(build, group, f"it does not hold for {os.path.basename(build.file.path)}")
        for build in self._other_variants if _still_safe(batch) else ():
            self._try(build, batch, "it does not hold for every variant")
        simulated = [each for each in _still_safe(batch) if each.proposal.basis is Basis.SIMULATION]
        for build in self._other_subgroup_sizes if simulated else ():
            self._try(build, simulated, f"it does not hold for subgroups of {build.variants[0].settings.subgroup_size}")

    def foreseen(self, proposal: Proposal, home: Span | None) -> str:
        """A caveat that takes no trial to find."""
        if (basis := proposal.basis) is Basis.SPELLING:
            return ""
        left_out = self._left_out.get(home, "") if basis is Basis.SIMULATION else ""
        return self._of_values(basis, home) or left_out or self._of_many_variants()

    def _shared_paths(self, candidate: Candidate) -> frozenset[str]:
        """The files whose includers may feel its edits. None can see into an entry point that is no template."""
        if candidate.home in self._plain_entries:
            return frozenset()
        return frozenset(edit.span.file.path for edit in candidate.fix.edits)

    @cached_property
    def _plain_entries(self) -> set[Span]:
        programs = (kernel.program for kernel in self._analysis.kernels)
        spans = (
            each.routines[0].site.span for each in programs if each.routines and each.name == each.routines[0].name
        )
        return {span for span in spans if span.file is self._analysis.file}

    def _try(self, build: Analysis, batch: Sequence[Candidate], caveat: str) -> None:
        batch = _still_safe(batch)
        for failed in set(batch).difference(self._trials.passing(build, batch, must_mend=False)):
            failed.fix = replace(failed.fix, caveat=caveat)

    def _of_values(self, basis: Basis, home: Span | None) -> str:
        programs = [each.program for each in self._analysis.kernels if home in (None, home_of(each))]
        if guessed := [name for program in programs for name in program.guessed]:
            return f"the value of `{guessed[0]}` is only inferred"
        if any(program.inferred_folders for program in programs):
            return "the folder of its headers is only inferred"
        if basis in (Basis.CONTROL_FLOW, Basis.SIMULATION) and any(each.is_block_inferred for each in programs):
            return "the block's size is only inferred"
        return "" if basis is Basis.CONTROL_FLOW else self._open_values(basis is Basis.DECLARATION)

    def _of_many_variants(self) -> str:
        return "" if self._affords_rest else f"it was not tried on the file's {len(self._rest):,} other variants"

    def _of_unseen_uses(self, candidate: Candidate) -> str:
        paths = self._shared_paths(candidate)
        builds, others, caveat = self._includers(paths)
        # That basis has read every use in this build's own files.
        if caveat or (candidate.proposal.basis is Basis.DECLARATION and not builds and not others):
            return caveat
        use = self._reach(paths).unseen(candidate.fix.edits)
        return f"`{use.text}` is also used at {os.path.basename(use.file.path)}:{use.line}, unchecked" if use else ""

    @cached_property
    def _left_out(self) -> dict[object, str]:
        """By entry point, and under None for any: what to say of code that the preprocessor took out of it."""
        found: dict[object, str] = {}
        for kernel in self._analysis.kernels:
            for span in kernel.left_out_of(kernel.program.routines):
                if span in kernel.inactive:
                    caveat = f"the code at line {span.line + 1} is left out of this build, and may need the old layout"
                    found = {None: caveat, kernel.program.routines[0].site.span: caveat} | found
        return found

    def _find_open_values(self, sizes_only: bool) -> str:
        """Lowers again without all that a build or the host may set, and sees whether that makes a difference."""
        for variant in self._analysis.variants:
            settings, programs = variant.settings, variant.translation.programs
            macros = _settable_macros(variant)
            bare = replace(settings, defines=settings.defines | dict.fromkeys(macros, _ANYTHING), values={})
            tables = [replace(each, values={}) for each in settings.kernels]
            tables = tables if sizes_only else [replace(each, workgroup_size=None) for each in tables]
            bare = replace(bare, kernels=tuple(tables), workgroup_size=bare.workgroup_size if sizes_only else None)
            others = programs if bare == settings else self._translate(bare).programs
            describe = _sizes if sizes_only else _contents
            regions = (region for program in others for region in program.memory.shared)
            names = [name for each in (regions if sizes_only else others) for name in sorted(each.defaults)]
            if names or list(map(describe, programs)) != list(map(describe, others)):
                names = list(dict.fromkeys(names or [*macros, *settings.values]))
                values = " or ".join(f"`{name}`" for name in names) if 0 < len(names) <= MAX_NAMED else "a setting"
                return f"another build may give {values} another value"
        return ""

    def _find_includers(self, paths: frozenset[str]) -> tuple[list[Analysis], list[SourceFile], str]:
        """Other builds that read these files, other files that do, and why they are not all known."""
        entry = self._analysis.file.path
        if any(not paths.isdisjoint(variant.settings.prelude) for variant in self._analysis.variants):
            return [], [], "other files may have the same prelude"
        found = self._surroundings.includers(entry, paths, self._spend) if paths else set()
        if found is None:
            is_entry = paths == {entry} and not is_header(self._analysis.file)
            return [], [], "" if is_entry else "there are too many files to search for what includes it"
        try:
            others = [self._files.read(path) for path in sorted(found) if identity(path) != identity(entry)]
            entries = [file.path for file in others if language_of(file.path) and not is_header(file)]
            if len(entries) > MAX_INCLUDERS:
                return [], [], f"{len(entries)} other files include what it edits"
            builds = {path: self._surroundings.settings(path) for path in entries}
            if (count := sum(map(len, builds.values()))) > MAX_INCLUDERS and not self._affords(count):
                return [], [], f"{count:,} other builds include what it edits"
            return [self._analyse(*each) for each in builds.items()], others, ""
        except (ConfigError, UnreadableFile) as error:
            return [], [], f"a file that includes what it edits could not be checked ({error})"

    def _make_reach(self, paths: frozenset[str]) -> Reach:
        builds, others, _ = self._includers(paths)
        return Reach([self._analysis, *self._other_variants, *builds], others)

    @cached_property
    def _other_variants(self) -> list[Analysis]:
        return [self._analyse(self._analysis.file.path, self._rest)] if self._rest else []

    @cached_property
    def _rest(self) -> list[Settings]:
        """The variants that were not analysed."""
        path, analysed = self._analysis.file.path, {each.settings.variant for each in self._analysis.variants}
        return [each for each in self._surroundings.settings(path) if each.variant and each.variant not in analysed]

    @cached_property
    def _affords_rest(self) -> bool:
        return not self._rest or self._affords(len(self._rest))

    @cached_property
    def _other_subgroup_sizes(self) -> list[Analysis]:
        """A size at which the kernel already has another error is not one that it is meant for."""
        builds = (self._analyse(self._analysis.file.path, [settings]) for settings in self._resized())
        return [build for build in builds if _errors(build) <= _errors(self._analysis)]

    def _resized(self) -> Iterator[Settings]:
        for variant in self._analysis.variants:
            programs = variant.translation.programs
            sizes = {size for each in programs for size in each.possible_subgroup_sizes if size != each.subgroup_size}
            options = [replace(variant.settings, subgroup_size=size) for size in sorted(sizes)]
            if options and (
                any(map(_names_subgroups, programs))
                or list(map(_contents, programs)) != list(map(_contents, self._translate(options[0]).programs))
            ):
                yield from options


def _still_safe(batch: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in batch if each.fix.safe and each.proposal.basis is not Basis.SPELLING]


def _settable_macros(variant: Variant) -> list[str]:
    """Those with a value that is given by the settings, or under `#ifndef`."""
    expansion = variant.translation.expansion
    if expansion is None:
        return []
    defaults = (
        each for each in expansion.definitions if each.name in expansion.overridable and each.parameters is None
    )
    given = (name for name in variant.settings.defines if name.isidentifier())
    return list(dict.fromkeys([*(each.name for each in defaults if each.body), *given]))


def _sizes(program: Program) -> list[int | None]:
    return [None if program.guessed else region.size for region in program.memory.shared]


def _contents(program: Program) -> list[object]:
    nodes = (node.value if isinstance(node, ir.Const) else type(node) for node in walk(program.body))
    return [
        program.workgroup_size_known and not program.is_block_inferred,
        program.workgroup_size,
        _sizes(program),
        *nodes,
    ]


def _names_subgroups(program: Program) -> bool:
    return any(
        isinstance(node, ir.SubgroupOp) or (isinstance(node, ir.Builtin) and node.name in ("lane", "subgroup"))
        for node in walk(program.body)
    )


def _errors(analysis: Analysis) -> set[tuple[str, object]]:
    return {(each.rule, each.span.key) for each in analysis.findings if each.severity is Severity.ERROR}
