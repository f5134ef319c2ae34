"""Tells a file's language, and hands it to that front end. Each is imported only when it is needed."""

import re
from importlib import import_module
from os.path import splitext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.config.settings import Settings
    from lanewise.frontends.translation import Request, Translation
    from lanewise.source.spans import SourceFile

_STAGES = ".comp .mesh .task .vert .frag .geom .tesc .tese .rgen .rchit .rahit .rmiss .rint .rcall"
_ENTRY_FILES = {
    **dict.fromkeys(_STAGES.split(), "glsl"),
    ".glsl": "glsl",
    ".hlsl": "hlsl",
    ".compute": "hlsl",
    ".slang": "slang",
    ".wgsl": "wgsl",
    ".metal": "metal",
    ".cu": "cuda",
    ".hip": "hip",
    ".ptx": "ptx",
    ".spv": "spirv",
    ".spvasm": "spirv",
}
_HEADERS = {".glslh": "glsl", ".hlsli": "hlsl", ".slangh": "slang", ".cuh": "cuda"}

SUFFIXES = _ENTRY_FILES | _HEADERS
CPP_LANGUAGES = "cuda", "hip"  # Their files hold the host's C++ too.
HEADER_SUFFIXES = frozenset(_HEADERS)
COMPILED = frozenset({"spirv", "ptx"})  # The languages that compilers write.

# For endings that settle nothing: a `.comp` file may hold HLSL, and a `.h` file anything.
_MARKS = {
    "glsl": re.compile(r"^[ \t]*#[ \t]*(version|extension)\b|\blocal_size_x|\bgl_[A-Z]", re.MULTILINE),
    "hlsl": re.compile(r"\[\s*numthreads\s*\(|\bgroupshared\b", re.IGNORECASE),
    "wgsl": re.compile(r"@compute\b|\bvar<(workgroup|storage)\b"),
    "metal": re.compile(r"<metal_\w+>|\[\[\s*(kernel|thread_position_in_\w+)\b|\bthreadgroup_barrier\b"),
    # Code for both includes CUDA's headers too.
    "hip": re.compile(
        r'\A(?!.*include *[<"]cuda)(?=.*include *[<"](hip|rocwmma)/).*\b(__global__|__device__|ROCWMMA_KERNEL)\b',
        re.DOTALL,
    ),
    "cuda": re.compile(r"\b__(global|device|shared)__\b"),
    "ptx": re.compile(r"^\s*\.target\s+sm_\d", re.MULTILINE),
    "spirv": re.compile(r"^\s*OpCapability\b", re.MULTILINE),
}


def language_of(path: str, text: str | None = None) -> str | None:
    language = SUFFIXES.get(splitext(path)[1].lower())
    if text is None or language not in (None, "glsl"):
        return language
    candidates = ("glsl", "hlsl") if language else _MARKS
    return next((name for name in candidates if _MARKS[name].search(text)), language)


def builds(file: "SourceFile", settings: "Settings") -> "list[Settings]":
    """The settings of each build that the source itself names."""
    if settings.entry_points or not file.path.lower().endswith(".compute"):
        return [settings]
    from lanewise.frontends.hlsl import unity

    return unity.builds(file, settings)


def translate(request: "Request") -> "Translation":
    package = request.settings.language or language_of(request.file.path, request.file.text) or "glsl"
    # Only the source has the expression that a probe asks about.
    if package == "cuda" and request.settings.ptx and request.probe is None:
        package = "compiled"
    result: Translation = import_module(f"lanewise.frontends.{package}").translate(request)
    return result
