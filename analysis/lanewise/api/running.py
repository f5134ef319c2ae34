"""Checks a kernel, runs its launch once, and hands back the buffers only if every number in them is sure."""

import os
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lanewise.api.arguments import Argument, Arguments
from lanewise.api.choosing import one_build, one_kernel
from lanewise.api.errors import CannotRun, KernelFault
from lanewise.api.verdicts import sure_outcome
from lanewise.config.description import Description, described_by
from lanewise.config.document import Language, Options, Value
from lanewise.config.errors import BadValue, ConfigError, unknown_name
from lanewise.config.kernels import KernelSettings
from lanewise.config.options import anchor, as_list, target_complaint
from lanewise.config.resolver import Overrides, Resolver
from lanewise.config.settings import Call
from lanewise.emulate.setups import Setup, Unfit
from lanewise.engine import Engine, Variant, unused_settings
from lanewise.engine.emulation import with_contents
from lanewise.frontends.dispatch import language_of
from lanewise.ir.program import Program
from lanewise.rules.registry import COST_RULES, RULE_NAMES
from lanewise.source.files import FileStore, UnreadableFile

MAX_STEPS = 200_000_000

Path = str | os.PathLike[str]


def run(
    path: Path,
    *,
    args: Mapping[str, Argument],
    grid: int | str | Sequence[int | str] | None = None,
    workgroup_size: int | Sequence[int] | None = None,
    kernel: str | None = None,
    defines: Mapping[str, Value] | None = None,
    set: Mapping[str, Value] | None = None,
    include_dirs: Sequence[Path] = (),
    prelude: Sequence[Path] = (),
    assume: Sequence[str] = (),
    target: Path | None = None,
    subgroup_size: int | None = None,
    dynamic_shared_bytes: int | None = None,
    tensor_map: Mapping[str, str] | None = None,
    cluster: int | Sequence[int] | None = None,
    language: Language | None = None,
    variant: str | None = None,
    ignore: Sequence[str] = (),
    config: Path | None = None,
    max_steps: int = MAX_STEPS,
) -> dict[str, NDArray[Any]]:
    """Runs one launch of a kernel on the CPU, and returns a new array for each array in `args`.

    `args` has the kernel's buffers and scalars by name. The other keywords are the keys of lanewise.toml, and win over
    it. Raises `KernelFault` for an error finding, and `CannotRun` for whatever cannot be computed.
    """
    __tracebackhide__ = True  # For pytest, whose user needs the findings and not our frames.
    arguments = Arguments(args)
    given = {
        "grid": grid,
        "workgroup-size": workgroup_size,
        "shape": arguments.shapes,
        "defines": defines or {},
        "set": {**(set or {}), **arguments.values},
        "include-dirs": include_dirs,
        "prelude": prelude,
        "assume": assume,
        "target": target,
        "subgroup-size": subgroup_size,
        "dynamic-shared-bytes": dynamic_shared_bytes,
        "tensor-map": tensor_map or {},
        "cluster": cluster,
        "language": language,
    }
    try:
        overrides = Overrides(
            options=_options(given),
            variant=variant,
            ignore=rule_names(ignore),
            config=_absolute(config) if config else None,
        )
        return _run(_absolute(path), overrides, Call(kernel or ""), arguments, max_steps)
    except (ConfigError, UnreadableFile) as error:
        raise CannotRun(str(error)) from None
    except (CannotRun, KernelFault) as error:
        raise error.with_traceback(None) from None


def _run(path: str, overrides: Overrides, call: Call, arguments: Arguments, limit: int) -> dict[str, NDArray[Any]]:
    files, resolver = stores()
    engine = Engine(files)
    file, resolution = files.read(path), resolver.resolve(path, overrides)
    settings = one_build(file, resolution, overrides.variant, call)
    if not settings.language and not language_of(path, file.text):
        raise CannotRun(f"Cannot tell the language of {path}: name it with `language=`.")
    # The arrays are the only shapes, and the caller's own comparison stands for a formula.
    shapes = described_by(overrides.options).shapes
    tables = [replace(each, description=each.description.without_data()) for each in settings.kernels]
    if "<" in call.kernel:  # A table makes the instantiation that it names, if the source makes none.
        tables.append(KernelSettings(pattern=call.kernel))
    settings = replace(
        settings, description=settings.description.without_data() | Description(shapes=shapes), kernels=tuple(tables)
    )
    variant = engine.translated(file, settings)
    entry = one_kernel(variant.translation, call, arguments.arrays)
    _require_used(variant, overrides.options)
    assert entry.program is not None
    setup = _setup(entry.program, arguments)
    variant.translation.entries = [entry]
    rules = [name for name in RULE_NAMES if name in resolution.rules and name not in COST_RULES]
    analysis = engine.judged(file, variant, rules, partial(with_contents, setup, limit))
    return arguments.results(sure_outcome(entry.name, analysis, resolution, limit))


@cache
def stores() -> tuple[FileStore, Resolver]:
    """Kept between calls, so that a header is read once while it stays the same."""
    files = FileStore()
    return files, Resolver(files, RULE_NAMES)


def _options(given: Mapping[str, object]) -> Options:
    try:
        options = msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), Options)
        described_by(options)
    except msgspec.ValidationError as error:
        complaint, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"`{key.replace('-', '_')}: {complaint}" if key else complaint) from None
    except BadValue as error:
        raise ValueError(error.message) from None
    for name in as_list(options.target):
        if mistake := target_complaint(name, os.getcwd()):
            raise ValueError(mistake)
    return anchor(options, os.getcwd())


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping | Sequence):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"a setting cannot be a {type(value).__name__}")


def rule_names(names: Sequence[str]) -> list[str]:
    rules = [names] if isinstance(names, str) else list(names)
    for name in rules:
        if name not in RULE_NAMES:
            raise ValueError(unknown_name("rule", name, RULE_NAMES))
    return rules


def _absolute(path: Path) -> str:
    return os.path.abspath(os.fspath(path))


def _require_used(variant: Variant, options: Options) -> None:
    usage = unused_settings.usage_of([variant], options.set)
    for name in options.set:
        if message := unused_settings.complaint(name, [usage]):
            raise CannotRun(message)


def _setup(program: Program, arguments: Arguments) -> Setup:
    if program.launch.grid is None:
        raise CannotRun(f"Nothing gives the grid of `{program.name}`: give it with `grid=`.")
    if not program.workgroup_size_known:
        raise CannotRun(f"Nothing gives the workgroup's size for `{program.name}`: give it with `workgroup_size=`.")
    try:
        setup = Setup(program, {}, arguments.contents)
    except Unfit as error:
        raise CannotRun(f"`{program.name}` cannot be launched: {error}.") from None
    arguments.require_fit(setup)
    return setup
