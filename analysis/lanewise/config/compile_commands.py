"""Reads defines, include paths and architectures from compile_commands.json. No command is ever run."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import cache, cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.compiler_flags import SYSTEM_FOLDER, harmless
from lanewise.config.document import Build, Language, Options, Value
from lanewise.config.errors import ConfigError
from lanewise.config.options import absolute
from lanewise.config.records import records
from lanewise.hardware.figures import SubgroupSize
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import identity

MAX_BYTES = 512 * 2**20

# Each spelling of an option that takes a value, and what it means. Longer spellings come before their prefixes.
_OPTIONS = {
    "--define-macro": "define", "--D": "define", "-D": "define", "/D": "define",
    "--undefine-macro": "undefine", "--undef-macro": "undefine", "--U": "undefine", "-U": "undefine",
    "--include-path": "folder", "--include-directory": "folder", "-iquote": "folder", "-I": "folder", "/I": "folder",
    "-include-pch": "other", "--pre-include": "prelude", "-include": "prelude", "/FI": "prelude",
    "--x": "language", "-x": "language", "-lang": "language",
    "--gpu-architecture": "architecture", "-arch": "architecture", "--generate-code": "code", "-gencode": "code",
    "--cuda-gpu-arch": "offload", "--offload-arch": "offload", "--amdgpu-target": "offload",
    "--no-cuda-gpu-arch": "no offload", "--no-offload-arch": "no offload",
    "--compiler-options": "host", "-Xcompiler": "host",
    "-o": "output", "-Fo": "output", "/Fo": "output",
}  # fmt: skip
_LANGUAGES: dict[str, Language] = {
    "cu": "cuda",
    "cuda": "cuda",
    "hip": "hip",
    "glsl": "glsl",
    "hlsl": "hlsl",
    "slang": "slang",
}
_COMPILERS = re.compile(r"(nvcc|hipcc|glslc|glslang|dxc|slangc)", re.IGNORECASE)
_PREPROCESSING = "define", "undefine", "folder", "prelude"
_ARCHITECTURE = re.compile(r"\b(?:(?:sm|compute|lto)_(?=[1-9])|(?=gfx))([0-9]{2,3}[af]?|gfx[0-9]{2,3}[0-9a-f])\b")
_WAVE_OPTIONS: dict[str, SubgroupSize] = {"-mwavefrontsize64": 64, "-mno-wavefrontsize64": 32}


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
        self._builds: dict[str, list[Build]] = {}
        try:
            if os.path.getsize(path) > MAX_BYTES:
                raise ConfigError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB", path)
            with open(path, encoding="utf-8-sig", errors="replace") as stream:
                entries = [msgspec.json.decode(raw, type=_Entry) for _, raw in records(path, stream.read())]
        except (OSError, msgspec.MsgspecError, RecursionError, ConfigError) as error:
            complaint = error.message if isinstance(error, ConfigError) else error
            raise ConfigError(
                f"{complaint}; `compile-commands = false` in lanewise.toml leaves it unread", path
            ) from error
        # There may be very many entries, but they lie in few folders.
        real_folder = cache(lambda directory, folder: identity(_located(directory, folder)))
        for entry in entries:
            entry.directory = absolute(os.path.dirname(path), entry.directory)
            folder, name = os.path.split(entry.file.replace("\\", "/"))
            file = os.path.join(real_folder(entry.directory, folder), os.path.normcase(name))
            self._entries.setdefault(identity(file) if os.path.islink(file) else file, []).append(entry)

    def builds(self, path: str) -> list[Build]:
        """The different ways in which a file is compiled, named after their outputs."""
        if (real := identity(path)) not in self._builds:
            builds: dict[bytes, Build] = {}
            names: set[str] = set()
            for number, entry in enumerate(self._entries.get(real, []), 1):
                output, build = _read_command(self._arguments(entry), entry.directory)
                name = os.path.basename(entry.output or output).partition(".")[0]
                name = name if name and name not in names else f"command {number}"
                names.add(name)
                key = msgspec.json.encode(replace(build, flags=()), order="sorted")
                builds[key] = replace(build, names=(*builds.get(key, build).names, name))
            self._builds[real] = list(builds.values())
        return self._builds[real]

    @cached_property
    def names(self) -> set[str]:
        """Of all the builds that a GPU's compiler makes."""
        compiled = (
            path
            for path, entries in self._entries.items()
            if any(_COMPILERS.search(entry.command or " ".join(entry.arguments[:3])) for entry in entries)
        )
        return {name for path in compiled for build in self.builds(path) for name in build.names}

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
                arguments += self._split(self._files.read(_located(entry.directory, name)).text)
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


def _read_command(arguments: list[str], folder: str) -> tuple[str, Build]:
    """The output's name and the build. A launcher such as ccache may come before the compiler."""
    found = (_COMPILERS.match(os.path.basename(word.replace("\\", "/"))) for word in arguments[:3])
    compiler = next((match[1].lower() for match in found if match), "")
    language: Language | None = "hlsl" if compiler == "dxc" else None
    if compiler == "glslang" and "-D" in arguments:  # Alone, it says that the source is HLSL.
        language, arguments = "hlsl", [word for word in arguments if word != "-D"]
    values: dict[str, list[str]] = {meaning: [] for meaning in _OPTIONS.values()}
    defines: dict[str, Value] = {}
    options = list(_options(arguments[1:], compiler))
    # nvcc puts the host compiler's options before its own, for device code too.
    options[:0] = [each for meaning, value in options if meaning == "host" for each in _host_options(value)]
    for meaning, value in options:
        values[meaning].append(value)
        if meaning == "define":
            name, equals, body = value.partition("=")
            defines[name] = body if equals else "" if compiler in ("glslc", "glslang", "slangc") else "1"
        elif meaning == "undefine":
            defines[value] = False
    folders = [_located(folder, path) for path in values["folder"]]
    architectures = _architectures(options)
    if compiler == "hipcc" or any(each.startswith("gfx") for each in architectures):
        language = "hip"
    given = Options(
        subgroup_size=next((_WAVE_OPTIONS[word] for word in reversed(arguments) if word in _WAVE_OPTIONS), None),
        language=_LANGUAGES.get("".join(values["language"][-1:]), language),
        defines=defines,
        include_dirs=[path for path in folders if not _is_toolkit(path)],
        prelude=[path for name in values["prelude"] for path in _first_found(name, [folder, *folders])],
    )
    return "".join(values["output"][-1:]), Build(given, architectures, flags=_flags(arguments[1:], folder))


def _flags(arguments: list[str], folder: str) -> tuple[str, ...]:
    found = []
    for flag in harmless(arguments):
        if not flag.startswith(SYSTEM_FOLDER):
            found.append(flag)
            continue
        paths = (_located(folder, path) for path in _listed(flag.removeprefix(SYSTEM_FOLDER)))
        found += [SYSTEM_FOLDER + path for path in paths if not _is_toolkit(path)]
    return tuple(found)


def _is_toolkit(folder: str) -> bool:
    """What the CUDA toolkit declares is built in, and a compiler has its own."""
    return os.path.exists(os.path.join(folder, "cuda_runtime.h"))


def _architectures(options: list[tuple[str, str]]) -> tuple[str, ...]:
    """Those that the source is compiled for. `native`, `all` and `all-major` name none."""
    last: list[str] = []  # Of `-arch`, which nvcc takes once.
    found: list[str] = []
    for meaning, value in options:
        if meaning == "architecture":
            last = _ARCHITECTURE.findall(value)
        elif meaning == "code":  # What follows `code=` is made from the PTX of `arch=`.
            found += _ARCHITECTURE.findall(" ".join(re.findall(r"\barch=([^,]*)", value)))
        elif meaning == "offload":
            found += _ARCHITECTURE.findall(value)
        elif meaning == "no offload":
            found = [] if value == "all" else [each for each in found if each not in _ARCHITECTURE.findall(value)]
    return tuple(sorted({*last, *found}, key=lambda each: (len(each.rstrip("af")), each)))


def _host_options(value: str) -> Iterator[tuple[str, str]]:
    """nvcc splits the value at commas, and then a shell splits it at spaces."""
    text = " ".join(_listed(value))
    try:
        words = shlex.split(text.replace("\\", "/") if os.name == "nt" else text)
    except ValueError:
        words = text.split()
    return (each for each in _options(words, "host") if each[0] in _PREPROCESSING)


def _listed(value: str) -> list[str]:
    """nvcc's lists. Commas in quotes or after a backslash do not split one."""
    return [part.replace("\\,", ",") for part in re.findall(r'(?:"[^"]*"|\\,|[^,])+', value)]


def _located(folder: str, path: str) -> str:
    """As written, unless `..` follows a link and so leads somewhere else than it seems to."""
    written = absolute(folder, path)
    if ".." not in path:
        return written
    joined = os.path.join(folder, path.replace("\\", "/"))
    return written if identity(joined) == identity(written) else identity(joined)


def _options(arguments: list[str], compiler: str) -> Iterator[tuple[str, str]]:
    """Each known option's meaning and value, whether that is attached, follows `=`, or is the next word."""
    words = iter(arguments)
    for word in words:
        spelling = next((spelling for spelling in _OPTIONS if word.startswith(spelling)), None)
        if spelling is None or (word.startswith("/") and compiler not in ("dxc", "host")):
            continue
        if compiler == "glslang" and spelling == "-x":  # Its output in hexadecimal.
            continue
        value = word.removeprefix(spelling).removeprefix("=") or next(words, "")
        listed = compiler == "nvcc" and _OPTIONS[spelling] in _PREPROCESSING
        if listed:
            yield from ((_OPTIONS[spelling], part) for part in _listed(value))
        else:
            yield _OPTIONS[spelling], value


def _first_found(name: str, folders: list[str]) -> list[str]:
    return [path for folder in folders if os.path.isfile(path := _located(folder, name))][:1]
