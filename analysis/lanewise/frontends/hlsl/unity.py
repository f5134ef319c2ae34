"""Unity's `.compute` files, which name their own builds: `#pragma kernel Name MACRO MACRO=VALUE`."""

import os
import re
from contextlib import suppress

from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.frontends.translation import Request
from lanewise.source.files import UnreadableFile
from lanewise.source.paths import folders_upwards
from lanewise.source.scanning import code_of
from lanewise.source.spans import SourceFile, Span

_KERNEL = re.compile(r"^[ \t\ufeff]*#[ \t]*pragma[ \t]+kernel[ \t]+(\w+)([^\r\n]*)", re.MULTILINE)
_PACKAGE = re.compile(r'"name"\s*:\s*"([\w.-]+)"')
_KEYWORDS = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+multi_compile(?:_local)?[ \t]+([^\r\n]*)", re.MULTILINE)

# What Unity's compiler and its HLSLSupport.cginc define for Direct3D 11.
_MACROS = {"SHADER_STAGE_COMPUTE": "1", "UNITY_COMPILER_HLSL": "1", "SHADER_TARGET": "50"}
_MACROS |= {"CBUFFER_START(name)": "cbuffer name {", "CBUFFER_END": "};"}
_MACROS |= {f"UNITY_{name.upper()}": f"[{name}]" for name in ("unroll", "loop", "branch", "flatten", "fastopt")}


def macros(settings: Settings) -> dict[str, str]:
    has_api = any(name.startswith("SHADER_API_") for name in settings.defines)
    return _MACROS if has_api else _MACROS | {"SHADER_API_D3D11": "1"}


def include_roots(request: Request) -> dict[str, str]:
    """Unity finds `Assets/...` from the project's folder, and `Packages/NAME/...` in the package of that name."""
    roots: dict[str, str] = {}
    for folder in folders_upwards(os.path.dirname(request.file.path)):
        if os.path.basename(folder) in ("Assets", "Packages"):
            roots |= {f"{name}/": os.path.join(os.path.dirname(folder), name) for name in ("Assets", "Packages")}
        with suppress(UnreadableFile):
            manifest = os.path.join(folder, "package.json")
            if request.files.exists(manifest) and (name := _PACKAGE.search(request.files.read(manifest).text)):
                roots.setdefault(f"Packages/{name[1]}/", folder)
    return roots


def builds(file: SourceFile, settings: Settings) -> list[Settings]:
    """Kernels with the same macros share one."""
    code = code_of(file)
    kernels: dict[tuple[str, ...], list[str]] = {}
    for name, rest in _KERNEL.findall(code):
        kernels.setdefault(tuple(rest.split()), []).append(name)
    keywords = _default_keywords(code, settings)
    return [
        replace(
            settings,
            variant=", ".join(filter(None, [settings.variant, " ".join(own)])) or None,
            defines=keywords | settings.defines | dict(map(_definition, own)),
            entry_points=tuple(dict.fromkeys(names)),
        )
        for own, names in kernels.items()
    ] or [settings]


def declaration_of(file: SourceFile, name: str) -> Span:
    places = (match.span(1) for match in _KERNEL.finditer(code_of(file)) if match[1] == name)
    return Span(file, *next(places, (0, 0)))


def _definition(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name, value or "1"


def _default_keywords(code: str, settings: Settings) -> dict[str, str]:
    """Every build has one keyword of each set: here the first, unless the settings choose. `_` stands for none."""
    sets = [line.split() for line in _KEYWORDS.findall(code)]
    unchosen = [words for words in sets if words and settings.defines.keys().isdisjoint(words)]
    return {words[0]: "1" for words in unchosen if words[0].strip("_") and words[0] not in settings.undefined}
