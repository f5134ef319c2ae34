"""Reads defines and include paths from compile_commands.json. No command is ever run."""

import os
import re
import shlex
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from lanewise.config.document import Language, Options, Value
from lanewise.config.errors import ConfigError
from lanewise.config.options import absolute
from lanewise.source.files import FileStore, UnreadableFile

MAX_BYTES = 512 * 2**20

# Each spelling of an option that takes a value, and what it means. Longer spellings come before their prefixes.
_OPTIONS = {
    "--define-macro": "define", "--D": "define", "-D": "define", "/D": "define",
    "--undefine-macro": "undefine", "--undef-macro": "undefine", "--U": "undefine", "-U": "undefine",
    "--include-path": "folder", "--include-directory": "folder", "-iquote": "folder", "-I": "folder", "/I": "folder",
    "-include-pch": "other", "--pre-include": "prelude", "-include": "prelude", "/FI": "prelude",
    "--x": "language", "-x": "language", "-lang": "language",
    "--gpu-architecture": "architecture", "--generate-code": "architecture", "-gencode": "architecture",
    "-arch": "architecture", "--cuda-gpu-arch": "architecture", "--offload-arch": "architecture",
    "-o": "output", "-Fo": "output", "/Fo": "output",
}  # fmt: skip
_LANGUAGES: dict[str, Language] = {"cu": "cuda", "cuda": "cuda", "glsl": "glsl", "hlsl": "hlsl", "slang": "slang"}
_COMPILERS = re.compile(r"(nvcc|glslc|glslang|dxc|slangc)", re.IGNORECASE)


class _Entry(Struct):
    directory: str
    file: str
    arguments: list[str] = []
    command: str = ""
    output: str = ""


class CompileCommands:
    def __init__(self, path: str, files: FileStore) -> None:
        self._path = path
        self._files = files
        self._entries: dict[str, list[_Entry]] = {}
        self._builds: dict[str, dict[str, Options]] = {}
        try:
            if os.path.getsize(path) > MAX_BYTES:
                raise ConfigError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB", path)
            with open(path, encoding="utf-8-sig", errors="replace") as stream:
                entries = msgspec.json.decode(stream.read(), type=list[_Entry])
        except (OSError, msgspec.MsgspecError, RecursionError) as error:
            raise ConfigError(f"{error}; `compile-commands = false` in lanewise.toml leaves it unread", path) from error
        for entry in entries:
            entry.directory = absolute(os.path.dirname(path), entry.directory)
            self._entries.setdefault(os.path.normcase(absolute(entry.directory, entry.file)), []).append(entry)

    def builds(self, path: str) -> dict[str, Options]:
        """The different ways in which a file is compiled, named after their outputs."""
        if path not in self._builds:
            entries = self._entries.get(os.path.normcase(path)) or self._entries.get(os.path.realpath(path), [])
            builds: dict[str, Options] = {}
            for number, entry in enumerate(entries, 1):
                output, options = _read_command(self._arguments(entry), entry.directory)
                name = os.path.basename(entry.output or output).partition(".")[0]
                if options not in builds.values():
                    builds[name if name and name not in builds else f"command {number}"] = options
            self._builds[path] = builds
        return self._builds[path]

    def _arguments(self, entry: _Entry) -> list[str]:
        """The command's words, with response files read in."""
        arguments = []
        words = iter(entry.arguments or self._split(entry.command))
        for word in words:
            if not word.startswith("@") and word not in ("--options-file", "-optf"):
                arguments.append(word)
                continue
            name = word[1:] if word.startswith("@") else next(words, "")
            try:
                arguments += self._split(self._files.read(absolute(entry.directory, name)).text)
            except UnreadableFile:
                continue  # The build has not written it yet. What it would supply is then reported as missing.
        return arguments

    def _split(self, command: str) -> list[str]:
        if os.name == "nt":  # There a backslash escapes only a quote.
            command = re.sub(r'\\(?!")', "/", command)
        try:
            return shlex.split(command)
        except ValueError as error:
            raise ConfigError(f"cannot read a command: {error}", self._path) from error


def _read_command(arguments: list[str], folder: str) -> tuple[str, Options]:
    """The output's name and the options. A launcher such as ccache may come before the compiler."""
    found = (_COMPILERS.match(os.path.basename(word.replace("\\", "/"))) for word in arguments[:3])
    compiler = next((match[1].lower() for match in found if match), "")
    language: Language | None = "hlsl" if compiler == "dxc" else None
    if compiler == "glslang" and "-D" in arguments:  # Alone, it says that the source is HLSL.
        language, arguments = "hlsl", [word for word in arguments if word != "-D"]
    values: dict[str, list[str]] = {meaning: [] for meaning in _OPTIONS.values()}
    defines: dict[str, Value] = {}
    for meaning, value in _options(arguments[1:], compiler):
        values[meaning].append(value)
        if meaning == "define":
            name, equals, body = value.partition("=")
            defines[name] = body if equals else "" if compiler in ("glslc", "glslang", "slangc") else "1"
        elif meaning == "undefine":
            defines[value] = False
    if numbers := re.findall(r"(?:sm|compute)_(\d{2,3})", " ".join(values["architecture"])):
        defines.setdefault("__CUDA_ARCH__", max(map(int, numbers)) * 10)
    folders = [absolute(folder, path) for path in values["folder"]]
    return "".join(values["output"][-1:]), Options(
        language=_LANGUAGES.get("".join(values["language"][-1:]), language),
        defines=defines,
        # What the CUDA toolkit declares is built in.
        include_dirs=[path for path in folders if not os.path.exists(os.path.join(path, "cuda_runtime.h"))],
        prelude=[path for name in values["prelude"] for path in _first_found(name, [folder, *folders])],
    )


def _options(arguments: list[str], compiler: str) -> Iterator[tuple[str, str]]:
    """Each known option's meaning and value, whether that is attached, follows `=`, or is the next word."""
    words = iter(arguments)
    for word in words:
        spelling = next((spelling for spelling in _OPTIONS if word.startswith(spelling)), None)
        if spelling is None or (word.startswith("/") and compiler != "dxc"):
            continue
        if compiler == "glslang" and spelling == "-x":  # Its output in hexadecimal.
            continue
        value = word.removeprefix(spelling).removeprefix("=") or next(words, "")
        listed = compiler == "nvcc" and _OPTIONS[spelling] in ("define", "undefine", "folder", "prelude")
        for part in re.split(r"(?<!\\),", value) if listed and '"' not in value else [value]:
            yield _OPTIONS[spelling], part.replace("\\,", ",")


def _first_found(name: str, folders: list[str]) -> list[str]:
    return [path for folder in folders if os.path.isfile(path := absolute(folder, name))][:1]
