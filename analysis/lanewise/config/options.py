"""Lays options over one another, and spreads targets, subgroup sizes and architectures into analyses."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar, cast

from msgspec.structs import replace

from lanewise.config.description import described_by, parse_extents
from lanewise.config.document import KernelOptions, Options, Value
from lanewise.config.errors import BadValue, unknown_name
from lanewise.config.kernels import Extent, KernelSettings, narrowness
from lanewise.config.settings import Settings
from lanewise.hardware.amd import generation_of, is_amd, target_of
from lanewise.hardware.figures import Target
from lanewise.hardware.targets import load_target, target_names

_T = TypeVar("_T")
_O = TypeVar("_O", bound=Options)
_K = TypeVar("_K", bound=KernelOptions)


def merge(layers: Iterable[Options]) -> Options:
    """Later layers win. Tables and lists of paths or conditions add up."""
    merged = Options()
    for layer in layers:
        kernels = {name: _over(merged.kernels.get(name, own), own) for name, own in layer.kernels.items()}
        merged = replace(
            _over(merged, layer),
            language=layer.language or merged.language,
            defines=merged.defines | layer.defines,
            include_dirs=layer.include_dirs + merged.include_dirs,
            prelude=merged.prelude + layer.prelude,
            target=_given(layer.target, merged.target),
            subgroup_size=_given(layer.subgroup_size, merged.subgroup_size),
            kernels=merged.kernels | kernels,
        )
    return merged


def _over(earlier: _K, later: KernelOptions) -> _K:
    return replace(
        earlier,
        set=earlier.set | later.set,
        assume=list(dict.fromkeys(earlier.assume + later.assume)),
        workgroup_size=later.workgroup_size or earlier.workgroup_size,
        dynamic_shared_bytes=_given(later.dynamic_shared_bytes, earlier.dynamic_shared_bytes),
        grid=_given(later.grid, earlier.grid),
        shape=earlier.shape | later.shape,
        tensor_map=earlier.tensor_map | later.tensor_map,
        cluster=_given(later.cluster, earlier.cluster),
        computes=_given(later.computes, earlier.computes),
    )


def overruled(options: Options, given: Options) -> Options:
    """The caller's own options win over a kernel's table too."""
    merged = merge([options, given])
    return replace(merged, kernels={name: _over(own, given) for name, own in merged.kernels.items()})


def validate(options: Options, folder: str) -> None:
    """What the types cannot tell. Raises `BadValue`."""
    for target in as_list(options.target):
        if complaint := target_complaint(target, folder):
            raise BadValue(complaint, "target", target)
    for name, table in (("", options), *options.kernels.items()):
        _kernel_settings(name, table).description.check_ranks()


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
    meant = [each for each in target_names() if name.lower() in _other_names(load_target(each))]
    if meant:
        return f"unknown target `{name}`; did you mean {' or '.join(f'`{each}`' for each in meant)}?"
    return unknown_name("target", name, target_names())


def _other_names(target: Target) -> list[str]:
    """Of its models and its architecture: `h100`, `sm_90a`, `gfx942`."""
    models = re.findall(r"\b[a-z]+\d+[a-z]?\b", target.description.lower())
    architectures = [f"sm_{target.cuda_arch}{suffix}" for suffix in ("", "a") if target.cuda_arch]
    return [*models, *architectures, *filter(None, [target.amd_arch])]


def absolute(folder: str, path: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path.replace("\\", "/"))))


def spread(labels: list[str], options: Options, load_target: Callable[[str], Target]) -> Iterator[Settings]:
    """The settings for each target and subgroup size."""
    targets = [load_target(name) for name in dict.fromkeys(as_list(options.target))]
    sizes = list(dict.fromkeys(as_list(cast("int | list[int] | None", options.subgroup_size))))
    every = _kernel_settings("", options)
    shared = Settings(
        language=options.language,
        defines=defined(options.defines),
        undefined=frozenset([name for name, value in options.defines.items() if value is False]),
        include_dirs=tuple(dict.fromkeys(options.include_dirs)),
        prelude=tuple(dict.fromkeys(options.prelude)),
        values=every.values,
        assume=every.assume,
        workgroup_size=every.workgroup_size,
        dynamic_shared_bytes=every.dynamic_shared_bytes,
        description=every.description,
        kernels=tuple(
            [_kernel_settings(name, options.kernels[name]) for name in sorted(options.kernels, key=narrowness)]
        ),
    )
    for target in targets or (None,):
        offered = (target.subgroup.size, *target.subgroup.other_sizes) if target else ()
        for size in [size for size in sizes if size in offered] or sizes or (None,):
            device = [target.name] if target and len(targets) > 1 else []
            width = [f"subgroup {size}"] if len(sizes) > 1 else []
            yield replace(shared, variant=", ".join(labels + device + width) or None, target=target, subgroup_size=size)


def _kernel_settings(pattern: str, options: KernelOptions) -> KernelSettings:
    size, room = options.workgroup_size, options.dynamic_shared_bytes
    sides: list[Extent] = [*(parse_extents(size, "workgroup-size", 3) if size is not None else ()), 1, 1, 1]
    return KernelSettings(
        pattern=pattern,
        values=spelled_values(options.set),
        assume=tuple(options.assume),
        workgroup_size=None if size is None else (sides[0], sides[1], sides[2]),
        dynamic_shared_bytes=parse_extents(room, "dynamic-shared-bytes", 1)[0] if isinstance(room, str) else room,
        description=described_by(options),
    )


def for_architectures(settings: Settings, architectures: Sequence[str]) -> Iterator[tuple[str, Settings]]:
    """The settings for each that the target could run, with its label if there are several."""
    chosen = [each for each in architectures if _can_run(settings.target, each)]
    if not chosen or ("__CUDA_ARCH__" in settings.defines and not is_amd(chosen[-1])):
        yield "", settings
        return
    for each in chosen:
        if is_amd(each):
            name, built = each, replace(settings, amd_arch=each, target=settings.target or target_of(each))
        else:
            name, built = f"sm_{each}", replace(settings, cuda_arch=each)
        label = name if len(architectures) > 1 else ""
        yield label, replace(built, variant=", ".join(filter(None, [settings.variant, label])) or None)


def _can_run(target: Target | None, architecture: str) -> bool:
    """A later device takes plain code, but code for "90a" or "100f" stays within its generation."""
    if is_amd(architecture):
        return not (target and target.amd_arch) or generation_of(target.amd_arch) is generation_of(architecture)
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


def defined(macros: Mapping[str, Value]) -> dict[str, str]:
    return {name: "1" if value is True else str(value) for name, value in macros.items() if value is not False}


def spelled_values(values: Mapping[str, Value]) -> dict[str, str]:
    return {name: spelled(value) for name, value in values.items()}


def spelled(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
