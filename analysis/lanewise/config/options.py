"""Lays options over one another, and spreads matrices, targets, subgroup sizes and architectures into analyses."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import TypeVar, cast

from msgspec.structs import replace

from lanewise.config.description import described_by
from lanewise.config.document import Matrix, Options, Value
from lanewise.config.errors import unknown_name
from lanewise.config.settings import Settings
from lanewise.hardware.targets import Target, target_names

_T = TypeVar("_T")
_O = TypeVar("_O", bound=Options)


def merge(layers: Iterable[Options]) -> Options:
    """Later layers win. Tables and lists of paths or conditions add up."""
    merged = Options()
    for layer in layers:
        merged = Options(
            language=layer.language or merged.language,
            defines=merged.defines | layer.defines,
            include_dirs=layer.include_dirs + merged.include_dirs,
            prelude=merged.prelude + layer.prelude,
            set=merged.set | layer.set,
            assume=merged.assume + layer.assume,
            target=_given(layer.target, merged.target),
            workgroup_size=layer.workgroup_size or merged.workgroup_size,
            subgroup_size=_given(layer.subgroup_size, merged.subgroup_size),
            dynamic_shared_bytes=_given(layer.dynamic_shared_bytes, merged.dynamic_shared_bytes),
            grid=_given(layer.grid, merged.grid),
            shape=merged.shape | layer.shape,
            computes=_given(layer.computes, merged.computes),
        )
    return merged


def anchor(options: _O, folder: str) -> _O:
    """The options with their paths, which are relative to a folder, made absolute."""
    targets = [name if name in target_names() else absolute(folder, name) for name in as_list(options.target)]
    return replace(
        options,
        include_dirs=[absolute(folder, path) for path in options.include_dirs],
        prelude=[absolute(folder, path) for path in options.prelude],
        target=None if options.target is None else targets,
    )


def target_complaint(name: str, folder: str) -> str | None:
    if name in target_names() or os.path.isfile(absolute(folder, name)):
        return None
    if name.endswith((".toml", ".txt", ".json")):
        return f"cannot find the device file `{name}`"
    return unknown_name("target", name, target_names())


def absolute(folder: str, path: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path.replace("\\", "/"))))


def combinations(matrices: Iterable[Matrix], fixed: Options) -> Iterator[tuple[list[str], Options]]:
    """Each combination's labels and values. A name that `fixed` gives a value does not vary."""
    axes: dict[tuple[str, str], list[Value]] = {}
    for matrix in matrices:
        axes |= {("defines", name): values for name, values in matrix.defines.items() if name not in fixed.defines}
        axes |= {("set", name): values for name, values in matrix.set.items() if name not in fixed.set}
    for values in product(*axes.values()):
        tables: dict[str, dict[str, Value]] = {"defines": {}, "set": {}}
        for (table, name), value in zip(axes, values, strict=True):
            tables[table][name] = value
        labels = [f"{name}={_spelled(value)}" for (_, name), value in zip(axes, values, strict=True)]
        yield labels, Options(defines=tables["defines"], set=tables["set"])


def spread(labels: list[str], options: Options, load_target: Callable[[str], Target]) -> Iterator[Settings]:
    """The settings for each target and subgroup size."""
    targets = [load_target(name) for name in dict.fromkeys(as_list(options.target))]
    sizes = list(dict.fromkeys(as_list(cast("int | list[int] | None", options.subgroup_size))))
    x, y, z, *_ = *as_list(options.workgroup_size), 1, 1, 1
    shared = Settings(
        language=options.language,
        defines={name: "1" if v is True else str(v) for name, v in options.defines.items() if v is not False},
        undefined=frozenset([name for name, value in options.defines.items() if value is False]),
        include_dirs=tuple(dict.fromkeys(options.include_dirs)),
        prelude=tuple(dict.fromkeys(options.prelude)),
        values={name: _spelled(value) for name, value in options.set.items()},
        assume=tuple(options.assume),
        workgroup_size=(x, y, z) if options.workgroup_size else None,
        dynamic_shared_bytes=options.dynamic_shared_bytes,
        description=described_by(options),
    )
    for target in targets or (None,):
        offered = (target.subgroup.size, *target.subgroup.other_sizes) if target else ()
        for size in [size for size in sizes if size in offered] or sizes or (None,):
            device = [target.name] if target and len(targets) > 1 else []
            width = [f"subgroup {size}"] if len(sizes) > 1 else []
            yield replace(shared, variant=", ".join(labels + device + width) or None, target=target, subgroup_size=size)


def for_architectures(settings: Settings, architectures: Sequence[str]) -> Iterator[tuple[str, Settings]]:
    """The settings for each that the target could run, with its label if there are several."""
    chosen = [each for each in architectures if _can_run(settings.target, each)]
    if not chosen or "__CUDA_ARCH__" in settings.defines:
        yield "", settings
        return
    for each in chosen:
        label = f"sm_{each}" if len(architectures) > 1 else ""
        yield (
            label,
            replace(settings, cuda_arch=each, variant=", ".join(filter(None, [settings.variant, label])) or None),
        )


def _can_run(target: Target | None, architecture: str) -> bool:
    """A later device takes plain code, but code for "90a" or "100f" stays within its generation."""
    if target is None or target.cuda_arch is None:
        return True
    number = int(architecture.rstrip("af"))
    if architecture.isdigit():
        return number <= target.cuda_arch
    return number // 10 == target.cuda_arch // 10


def as_list(value: _T | list[_T] | None) -> list[_T]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _given(value: _T | None, otherwise: _T | None) -> _T | None:
    return otherwise if value is None else value


def _spelled(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
