"""`lanewise target`: the list of targets, or a device file made from vulkaninfo's output."""

import sys
from argparse import Namespace

import msgspec

from lanewise.hardware.targets import FORMAT_VERSION, load_target, tables_from_vulkaninfo, target_names
from lanewise.source.files import FileStore, UnreadableFile, decode
from lanewise_server.cli.terminal import CLEAN, UsageError, read_standard_input


def run(arguments: Namespace) -> int:
    if arguments.from_vulkaninfo is not None:
        sys.stdout.buffer.write(_device_file(arguments.from_vulkaninfo))
        return CLEAN
    width = max(map(len, target_names()))
    for name in target_names():
        print(f"{name:{width}}  {load_target(name).description}")
    return CLEAN


def _device_file(path: str) -> bytes:
    try:
        text = decode(path, read_standard_input() if path == "-" else FileStore().read_bytes(path))
        return msgspec.toml.encode({"version": FORMAT_VERSION, **tables_from_vulkaninfo(text)})
    except UnreadableFile as error:
        raise UsageError(str(error)) from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error
