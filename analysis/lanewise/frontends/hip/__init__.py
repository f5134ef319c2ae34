"""The HIP front end: CUDA's, with AMD's waves, built-ins and libraries."""

from functools import cache

from msgspec.structs import replace

from lanewise.frontends.cfamily import entry
from lanewise.frontends.hip import architectures
from lanewise.frontends.hip.language import Hip
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    language = _language(request)
    translation = entry.translate(request, language)
    if language.architecture.is_wave_open:
        memory = request.memory.setdefault("narrow", {})
        assert isinstance(memory, dict)
        narrow = replace(request, settings=replace(request.settings, subgroup_size=32), memory=memory, probe=None)
        translation.at_other_size = cache(lambda: translate(narrow))
    return translation


def _language(request: Request) -> Hip:
    if named := architectures.named(request.settings):
        return Hip(named)
    return Hip(architectures.implied(request.settings, lambda each: entry.expand(request, Hip(each), request.file)))
