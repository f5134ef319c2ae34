"""The HLSL front end."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.hlsl.language import Hlsl
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Hlsl())
