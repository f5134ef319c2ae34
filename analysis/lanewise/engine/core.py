"""Analyses a file under its settings, and answers questions about the result."""

import sys
from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from itertools import chain, count

from msgspec import Struct, structs

from lanewise.config.settings import Settings
from lanewise.engine import running
from lanewise.engine.analysis import Analysis, Variant
from lanewise.engine.comments import values_set
from lanewise.engine.gathering import gathered
from lanewise.engine.running import Effort, go_on
from lanewise.engine.shapes import with_listed_shapes
from lanewise.explore.explorer import explore
from lanewise.findings import Finding
from lanewise.frontends.dispatch import builds, translate
from lanewise.frontends.translation import Arm, Request, Translation
from lanewise.ir.mentions import with_probes
from lanewise.ir.operations import is_probe
from lanewise.ir.program import Program
from lanewise.rules import registry
from lanewise.rules.core.kernel import Kernel
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.trace import Executed
from lanewise.source.files import FileStore
from lanewise.source.spans import SourceFile, Span

# Front ends limit how deeply source may nest; each level takes several frames in every later pass.
RECURSION_LIMIT = 20_000


Launcher = Callable[[Kernel, list[Finding]], list[Finding]]  # Adds to the quick run's findings.


def never() -> bool:
    return False


class Probed(Struct):
    span: Span
    program: Program
    executions: list[Executed]  # Distinct, earliest first. The expression is each one's only operand.


class Engine:
    def __init__(self, files: FileStore, *, are_files_fixed: bool = False) -> None:
        self.files = files
        self._are_files_fixed = are_files_fixed
        self._epoch = object()  # As in `Request`. Unless the files are fixed, each lowering of a file begins one.
        self._memories: dict[str, dict[object, dict[str, object]]] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))

    def analyse(
        self,
        path: str,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
    ) -> Analysis:
        """`files`: other texts than the engine's own."""
        return self.launched(self.begin(path, configurations, cancelled, files), cancelled)

    def begin(
        self,
        path: str,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
    ) -> Analysis:
        """All but whole launches."""
        file = (files or self.files).read(path)
        return self.examined(file, self.lowered(file, configurations, cancelled, files), cancelled)

    def lowered(
        self,
        file: SourceFile,
        configurations: Sequence[Settings],
        cancelled: Callable[[], bool] = never,
        files: FileStore | None = None,
        *,
        unentered: Set[Arm] = frozenset(),
        keeps_steps: bool = False,
        is_again: bool = False,
    ) -> list[Variant]:
        """The first half of `begin`. `is_again`: the files are as they just were. The others are as in `Request`."""
        if not is_again:
            self._begin_epoch()
        numbers = count()

        def lower(settings: Settings) -> Variant:
            go_on(cancelled)
            request = self._request(files or self.files, file, next(numbers), settings, cancelled)
            request = structs.replace(request, unentered=unentered, keeps_steps=keeps_steps)
            return Variant(request.settings, translate(request), [])

        variants = (lower(build) for settings in configurations for build in builds(file, settings))
        return [each for variant in variants for each in with_listed_shapes(variant, lower)]

    def amended(self, file: SourceFile, earlier: Sequence[Variant], cancelled: Callable[[], bool]) -> list[Variant]:
        """In place of `lowered`, for first findings: places may be in the earlier text. Empty: the edit is too wide."""
        self._begin_epoch()
        variants = []
        for number, variant in enumerate(earlier):
            translation = variant.translation.amended(
                self._request(self.files, file, number, variant.settings, cancelled)
            )
            if translation is None:
                return []
            variants.append(Variant(variant.settings, translation, []))
        return variants

    def focused(
        self, file: SourceFile, configurations: Sequence[Settings], edit: tuple[str, int], cancelled: Callable[[], bool]
    ) -> Variant | None:
        """In place of `lowered`: the first kernel that the text at a path and an offset bears on."""
        self._begin_epoch()
        for number, settings in enumerate(build for each in configurations for build in builds(file, each)):
            request = self._request(self.files, file, number, settings, cancelled)
            translation = translate(structs.replace(request, focus=edit))
            if entries := [each for each in translation.entries if each.program][:1]:
                return Variant(request.settings, structs.replace(translation, entries=entries), [])
            if translation.has_focus:
                break
        return None

    def examined(
        self,
        file: SourceFile,
        variants: Sequence[Variant],
        cancelled: Callable[[], bool] = never,
        *,
        quick: bool = False,
    ) -> Analysis:
        """The second half. `quick`: only what round sizes show."""
        rules = registry.FIRST_RULES if quick else registry.RULE_NAMES
        return gathered(file, [running.run(each, Effort(cancelled, quick, rules=rules)) for each in variants])

    def launched(self, begun: Analysis, cancelled: Callable[[], bool] = never) -> Analysis:
        """The rest of what `begin` began. If it is cancelled, it can be asked for again."""
        if not begun.has_launches:
            return begun
        return gathered(begun.file, [running.launched(variant, cancelled) for variant in begun.variants])

    def translate(self, file: SourceFile, settings: Settings) -> Translation:
        """With these settings alone: not those of its comments."""
        return translate(Request(file, settings, self.files, {}))

    def translated(self, file: SourceFile, settings: Settings, files: FileStore | None = None) -> Variant:
        """The first half of `analyse`, for one who chooses among the kernels before they run."""
        self._begin_epoch()
        request = self._request(files or self.files, file, 0, settings, never)
        return Variant(request.settings, translate(request), [])

    def judged(self, file: SourceFile, variant: Variant, rules: Sequence[str], launcher: Launcher) -> Analysis:
        """The second half, with the caller's own launch in place of those that we would choose."""
        examined = [
            structs.replace(each, findings=launcher(each.kernel, each.findings)) if each.kernel and each.ran else each
            for each in running.run(variant, Effort(never, rules=rules)).examined
        ]
        return gathered(file, [running.with_statuses(variant, examined)])

    def probe(self, analysis: Analysis, path: str, offset: int, cancelled: Callable[[], bool] = never) -> Probed | None:
        """The values of the innermost integer expression at a place, in the nearest kernel that evaluates it."""
        for program in self._probing(analysis, (path, offset), cancelled):
            relevance = Relevance(program, only_probes=True)
            probes = list(filter(is_probe, relevance.units))
            for is_quick in (True, False) if probes else ():
                found = explore(relevance, cancelled, quick=is_quick).executions
                if executions := [each for node in probes for each in found.get(node, ())]:
                    return Probed(executions[0].node.site.span, program, executions)
        return None

    def probed_programs(
        self, analysis: Analysis, path: str, offset: int, cancelled: Callable[[], bool] = never
    ) -> Iterator[tuple[Kernel, Program]]:
        """Each kernel that ran, with its program again, in which the variable at a place has a `Probe`."""
        return self._with_probe(analysis, (path, offset), cancelled, of_variable=True)

    def forget(self, path: str) -> None:
        self._memories.pop(path, None)

    def _probing(self, analysis: Analysis, place: tuple[str, int], cancelled: Callable[[], bool]) -> Iterator[Program]:
        named = [(variant, variant.translation.mentions_at(*place)) for variant in analysis.variants]
        if all(mentions is None for _, mentions in named):
            return iter(())
        copies = (
            with_probes(each.kernel.program, mentions)
            for variant, mentions in named
            if mentions
            for each in variant.examined
            if each.kernel and each.ran
        )
        probed = filter(None, copies)
        if first := next(probed, None):
            return chain([first], probed)
        return (program for _, program in self._with_probe(analysis, place, cancelled))

    def _with_probe(
        self, analysis: Analysis, place: tuple[str, int], cancelled: Callable[[], bool], *, of_variable: bool = False
    ) -> Iterator[tuple[Kernel, Program]]:
        """Where it takes a new lowering, the nearest of several kernels is lowered first, and alone."""
        for number, variant in enumerate(analysis.variants):
            request = self._request(self.files, analysis.file, number, variant.settings, cancelled)
            waiting = [each.kernel for each in variant.examined if each.kernel and each.ran]
            if _is_switched_off([kernel.program for kernel in waiting], *place):
                continue
            request = structs.replace(request, probe=place, probes_variable=of_variable)
            while waiting and (made := variant.translation.probed(request, waiting[0].program)):
                if made is not (first := waiting.pop(0)).program:
                    yield first, made
            for focus in (place, None) if len(variant.translation.kernel_names) > 1 else (None,):
                if not waiting:
                    break
                probed = translate(structs.replace(request, focus=focus))
                for program in probed.programs:
                    if kernel := next((each for each in waiting if each.program.name == program.name), None):
                        waiting.remove(kernel)
                        yield kernel, program

    def _begin_epoch(self) -> None:
        if not self._are_files_fixed:
            self._epoch = object()

    def _request(
        self, files: FileStore, file: SourceFile, number: int, settings: Settings, cancelled: Callable[[], bool]
    ) -> Request:
        memory = self._memories.setdefault(file.path, {}).setdefault(number, {})
        if written := values_set(file):
            settings = structs.replace(settings, values=written | settings.values)
        return Request(file, settings, files, memory, go_on=partial(go_on, cancelled), epoch=self._epoch)


def _is_switched_off(programs: list[Program], path: str, offset: int) -> bool:
    """By constants, in each of the programs that hold the function around it."""
    around = [program for program in programs if any(each.site.span.has(path, offset) for each in program.routines)]
    return bool(around) and all(any(each.site.span.has(path, offset) for each in program.dropped) for program in around)
