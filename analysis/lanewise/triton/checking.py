"""Checks one launch of a kernel that Triton has compiled."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lanewise.api.errors import CannotRun, Problem, RunError, problems
from lanewise.api.running import stores
from lanewise.api.verdicts import ORDERING_RULES, sure_outcome
from lanewise.config.errors import ConfigError
from lanewise.config.resolver import Overrides
from lanewise.config.settings import Call, Settings
from lanewise.emulate.setups import Setup, Unfit
from lanewise.engine import Analysis, Engine
from lanewise.engine.emulation import with_contents
from lanewise.engine.status import Status
from lanewise.findings import Finding, Severity
from lanewise.hardware.figures import Target
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import COST_RULES, COVERAGE_RULES, RULE_NAMES
from lanewise.triton.parameters import Parameters
from lanewise.triton.tensors import memory_of

# Outside Gluon, only the compiler decides where in shared memory each lane goes.
_LAYOUT_RULES = ("bank-conflict", "overlapping-store")
# It places the barriers and fences too, and some releases leave out those that devices do without.
_AUTHORS_ORDERING_RULES = ("global-race",)


@dataclass(frozen=True, slots=True)
class Options:
    target: Target
    ignore: list[str]
    max_steps: int


@dataclass(eq=False)
class Launch:
    """What one launch showed."""

    kernel: str
    status: str = Status.CHECKED.label
    findings: list[Problem] = field(default_factory=list)
    error: RunError | None = None  # Why it has no outputs.
    config: Any = None  # The `triton.Config`, of a kernel that is autotuned.
    _arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    _memories: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict, repr=False)

    @property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """A new array for each that was passed, by its parameter's name. Raises `error`."""
        __tracebackhide__ = True
        self.require_result()
        return {
            name: np.ndarray(array.shape, array.dtype, self._memories[name], strides=array.strides).copy()
            for name, array in self._arrays.items()
        }

    def require_result(self) -> None:
        __tracebackhide__ = True
        if self.error:
            under = f" Its configuration is {self.config}." if self.config else ""
            raise type(self.error)(self.error.message + under, self.error.findings)

    def write_back(self) -> None:
        """Into the arguments, as a device would."""
        changed = [name for name, array in self._arrays.items() if (memory_of(array) != self._memories[name]).any()]
        for name in (each for each in changed if not self._arrays[each].flags.writeable):
            raise CannotRun(f"`{self.kernel}` writes `{name}`, which is read-only.")
        for name in changed:
            memory_of(self._arrays[name])[:] = self._memories[name]


def checked(compiled: Any, arguments: Mapping[str, Any], grid: Sequence[int], options: Options) -> Launch:
    parameters, name = Parameters(compiled, arguments, grid), compiled.name
    launch = Launch(name, _arrays=parameters.arrays, _memories=parameters.memories_after(None))
    if not all(grid):
        return launch
    try:
        resolution = stores()[1].resolve(_source_of(compiled), Overrides(ignore=options.ignore))
    except ConfigError as error:
        raise CannotRun(str(error)) from None
    analysis = _analysis(compiled, parameters, options, [each for each in RULE_NAMES if each in resolution.rules])
    launch.findings = problems(resolution.reported(analysis.findings))
    launch.status = max([each.status for each in analysis.statuses], default=Status.SKIPPED).label
    ordering = ORDERING_RULES if compiled.src.fn.is_gluon() else _AUTHORS_ORDERING_RULES
    try:
        outcome = sure_outcome(name, analysis, resolution, options.max_steps, ordering)
        launch._memories = parameters.memories_after(outcome)
    except RunError as error:
        launch.error = error.with_traceback(None)
        if isinstance(error, CannotRun) and launch.status == Status.CHECKED.label:
            launch.status = Status.PARTIAL.label
    return launch


def _source_of(compiled: Any) -> str:
    return os.path.abspath(str(compiled.src.fn.fn.__code__.co_filename))


def _relocated(ptx: str, source: str) -> str:
    """Triton's cache goes by a kernel's text, so its PTX may name the place of another copy of the project."""
    first = re.search(r'\.file\s+1\s+"([^"]+)"', ptx)
    if first is None or first[1] == source:
        return ptx
    old, new = os.path.dirname(first[1]), os.path.dirname(source)

    def moved(named: re.Match[str]) -> str:
        beside = os.path.join(new, os.path.relpath(named[2], old))
        path = source if named[2] == first[1] else beside if os.path.isfile(beside) else named[2]
        return f'{named[1]}"{path}"'

    return re.sub(r'(\.file\s+\d+\s+)"([^"]+)"', moved, ptx)


def _analysis(compiled: Any, parameters: Parameters, options: Options, rules: list[str]) -> Analysis:
    path = next(path for path in compiled.metadata_group.values() if path.endswith(".ptx"))
    files = stores()[0].with_text({path: _relocated(compiled.asm["ptx"], _source_of(compiled))})
    settings = Settings(
        language="ptx",
        target=options.target,
        dynamic_shared_bytes=compiled.metadata.shared,
        description=parameters.description,
        call=Call(passed=parameters.passed),
    )
    engine, file = Engine(files), files.read(path)
    variant = engine.translated(file, settings)
    launcher = partial(_with_launch, parameters, options.max_steps)
    if compiled.src.fn.is_gluon():
        return engine.judged(file, variant, rules, launcher)
    rules = [each for each in rules if each not in _LAYOUT_RULES]
    return engine.judged(file, variant, rules, lambda *given: list(filter(_is_the_authors, launcher(*given))))


def _with_launch(parameters: Parameters, limit: int, kernel: Kernel, quick: list[Finding]) -> list[Finding]:
    """A load that lacks its mask leaves a real tensor here, and so can fault though its value is dropped."""
    try:
        setup = Setup(kernel.program, {}, parameters.contents)
    except Unfit as error:
        raise CannotRun(f"`{kernel.program.name}` cannot be launched: {error}.") from None
    return [
        replace(each, severity=Severity.ERROR) if each.rule == "out-of-bounds" and each not in quick else each
        for each in with_contents(setup, limit, kernel, quick)
    ]


def _is_the_authors(finding: Finding) -> bool:
    """Other hints tell of the spare copies of a block that the compiler gives to idle lanes."""
    return finding.severity > Severity.HINT or finding.undecided or finding.rule in COVERAGE_RULES + COST_RULES
