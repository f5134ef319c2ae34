"""Finds and reads devices. The built-in ones are files in `devices/`, in the format that users write."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from lanewise.hardware.figures import Target
from lanewise.source.files import FileStore, UnreadableFile

FORMAT_VERSION = 1
DEVICES = os.path.join(os.path.dirname(__file__), "devices")
DEFAULT_TARGET = "nvidia-hopper"
_DEFAULTS_BY_API = {"metal": "apple-m1", "hip": "amd-cdna3"}  # Where that device does not have the API.


class TargetError(ValueError):
    """A target that is not known, or a device file that cannot be used."""


def load_target(name: str) -> Target:
    """A built-in target, a device file (`.toml`), or a file of `vulkaninfo`'s output. Raises `TargetError`."""
    if name in target_names():
        return _built_in(name)
    if not os.path.isfile(name):
        raise TargetError(f"`{name}` is neither a target nor a file; the targets are {', '.join(target_names())}")
    return _load(name)


@cache
def target_names() -> tuple[str, ...]:
    return tuple(sorted(file.removesuffix(".toml") for file in os.listdir(DEVICES) if file.endswith(".toml")))


def default_target(api: str = "") -> Target:
    """Whose costs are shown when the user names no target."""
    return _built_in(_DEFAULTS_BY_API.get(api, DEFAULT_TARGET))


def known_targets() -> Iterator[Target]:
    """What a kernel with no target may be meant for, the default first. Each is read only when it is reached.

    A software device comes last, and with its fixed shapes alone: their multiples would excuse most mistaken shapes.
    """
    yield default_target()
    others = [name for name in target_names() if name != DEFAULT_TARGET]
    yield from (target for target in map(_built_in, others) if not target.software)
    yield from (_with_fixed_shapes(name) for name in others if _built_in(name).software)


def tables_from_vulkaninfo(text: str) -> dict[str, Any]:
    """Those of a device file. Raises `ValueError`."""
    from lanewise.hardware.vulkaninfo import device_tables  # Few runs need it.

    return device_tables(text.replace("\r\n", "\n"), _built_in)


@cache
def _with_fixed_shapes(name: str) -> Target:
    target = _built_in(name)
    matrices = {
        family: replace(listed, products=tuple(each for each in listed.products if not each.flexible))
        for family, listed in target.matrices.items()
    }
    return replace(target, matrices=matrices)


@cache
def _built_in(name: str) -> Target:
    return _load(os.path.join(DEVICES, f"{name}.toml"))


def _load(path: str) -> Target:
    try:
        tables, base = _read(path)
        stem = os.path.splitext(os.path.basename(path))[0]
        return _with_reserve(msgspec.convert({"name": stem, **tables}, Target), base)
    except UnreadableFile as error:
        raise TargetError(str(error)) from error
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise TargetError(f"{path}: {error}") from error


def _with_reserve(target: Target, base: str | None) -> Target:
    """Where workgroup scope is unlisted, so is the shared memory that it takes. The base's figure is an estimate."""
    own, listed = target.shared_memory.get("vulkan"), target.matrices.get("coopmat")
    if (
        not (base and own and listed and "workgroup-scope" in listed.unlisted)
        or own.reserved_bytes
        or own.reserved_basis
    ):
        return target
    borrowed = _built_in(base).shared_memory.get("vulkan")
    if borrowed is None or not borrowed.reserved_bytes:
        return target
    figures = replace(own, reserved_bytes=borrowed.reserved_bytes, reserved_basis="estimated")
    return replace(target, shared_memory=target.shared_memory | {"vulkan": figures})


def _read(path: str) -> tuple[dict[str, Any], str | None]:
    """A file's tables, over those that it inherits, and the target that it extends."""
    text = FileStore().read(path).text
    if path.endswith(".toml"):
        tables = msgspec.toml.decode(text)
        version = tables.pop("version", None)
        if version != FORMAT_VERSION:
            found = "has no version" if version is None else f"has version {version!r}"
            raise ValueError(f"this device file {found}; this release reads `version = {FORMAT_VERSION}`")
    else:
        tables = tables_from_vulkaninfo(text)
    base = tables.pop("extends", None)
    if base is None:
        return dict(tables), None
    if base not in target_names():
        raise ValueError(f"`extends` must be one of {', '.join(target_names())}")
    return _inherit(_read(os.path.join(DEVICES, f"{base}.toml"))[0], tables), base


def _inherit(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A table with figures is replaced whole. What was measured on the base is only an estimate here."""
    merged = dict(own)
    for key, table in base.items():
        if not isinstance(table, dict):
            continue
        if "basis" in table:
            merged.setdefault(key, table | {"basis": "estimated"} if table["basis"] == "measured" else table)
        elif isinstance(own.get(key, {}), dict):
            merged[key] = _inherit(table, own.get(key, {}))
    return merged
