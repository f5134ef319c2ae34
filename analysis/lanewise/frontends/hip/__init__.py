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
    return _at_both_sizes(translation, request) if language.architecture.is_wave_open else translation


def _at_both_sizes(wide: Translation, request: Request) -> Translation:
    def amended(edited: Request) -> Translation | None:
        made = wide.amended(edited)
        return made and _at_both_sizes(made, edited)

    narrow = replace(request.apart("narrow"), settings=replace(request.settings, subgroup_size=32), probe=None)
    return replace(wide, at_other_size=cache(lambda: translate(narrow)), amended=amended)


def _language(request: Request) -> Hip:
    if named := architectures.named(request.settings):
        return Hip(named)
    return Hip(architectures.implied(request.settings, lambda each: entry.expand(request, Hip(each), request.file)))
